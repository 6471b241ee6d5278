"""Files and ports: between the arrays that a user holds and what travels on the chip's wires."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import stage_files
from stage_files import RunError, check_destination

Entry = dict[str, Any]


def load_network(folder: Path, name: str = "network.json") -> Entry:
    return stage_files.load_document(folder / name)


def load_array(folder: Path, entry: Any) -> Any:
    """An array that network.json names, or the lone number that stands in its place."""
    return stage_files.load_array(folder, entry) if isinstance(entry, dict) else entry


def to_wires(network: Entry, inputs: Any) -> tuple[dict[str, np.ndarray], tuple[int, ...]]:
    """Each input as int32 [batch, time, wires], and the leading axes that the results will have."""
    (arrays, batched), wires = stage_files.over_time(inputs, network["inputs"]), {}
    for port, x in zip(network["inputs"], arrays, strict=True):
        leading, size = x.shape[:2], math.prod(port["shape"])
        if port["copies"]:
            x = stage_files.model_inputs.on_copies(x, port["copies"], as_bits="unit" in port)
            size *= port["copies"]
        wires[port["name"]] = x.reshape(*leading, size).astype(np.int32, copy=False)
    return wires, leading if batched else leading[1:]


def sizes(network: Entry) -> dict[str, int]:
    """The wires of each input and the neurons of each process."""
    return {
        entry["name"]: math.prod(entry["shape"]) * (entry.get("copies") or 1)
        for entry in network["inputs"] + network["neurons"]
    }


def from_wires(
    folder: Path, network: Entry, result: Entry, ticks: np.ndarray, leading: tuple[int, ...]
) -> np.ndarray:
    """Trim a [batch, ticks, size] recording by its lag. A probe gets the source model's units."""
    values = ticks[:, result["lag"] : result["lag"] + leading[-1]].astype(np.float32)
    sources = network["inputs"] + network["neurons"]
    source = next(entry for entry in sources if entry["name"] == result["source"])
    values *= np.float32(source.get("unit", 1))
    if "probe" in result and source.get("copies"):
        worth = np.ones(source["copies"], np.float32)
        if "unit" in source:
            worth = np.exp2(np.arange(worth.size, dtype=np.float32))
            worth[-1] *= -1
        return (worth @ values.reshape(*leading, worth.size, -1)).reshape(
            *leading, *source["shape"]
        )
    return stage_files.as_result(folder, result, source, values.reshape(*leading, values.shape[2]))


def run(
    folder: Path,
    own_file: str,
    simulate: Callable,
    source: Path,
    destination: Path,
    batched: bool = False,
) -> None:
    network, chip = load_network(folder), load_network(folder, own_file)
    results, size = network["results"], sizes(network)
    check_destination(destination, len(results))
    wires, leading = to_wires(network, stage_files.load(source))
    batch, steps = next(iter(wires.values())).shape[:2]
    ticks = steps + max((result["lag"] for result in results), default=0)
    recorded = [np.zeros((batch, ticks, size[result["source"]])) for result in results]
    padded = {name: np.pad(x, ((0, 0), (0, ticks - steps), (0, 0))) for name, x in wires.items()}
    for sample in ([slice(None)] if batched else range(batch)) if batch and steps else ():
        given = {name: x[sample] for name, x in padded.items()}
        seen = {name: {"output": x} for name, x in given.items()} | simulate(chip, given)
        for result, values in zip(results, recorded, strict=True):
            if (variable := result.get("probe", "output")) not in seen[result["source"]]:
                raise RunError(f"the simulator cannot record '{result['name']}'")
            values[sample] = seen[result["source"]][variable]
    outputs = {
        result["name"]: from_wires(folder, network, result, values, leading)
        for result, values in zip(results, recorded, strict=True)
    }
    stage_files.save(destination, outputs)


def main(own_file: str, simulate: Callable, install: str, batched: bool = False) -> None:
    """All of `python run.py X Y` but the simulator.

    `simulate(chip, inputs)` gets the content of `own_file` and one sample, as [ticks, wires] by
    name. It gives [ticks, neurons] by population and variable; the spikes are "output".
    With `batched` it is called once, and every array has the batch as its first axis.
    """

    def with_paths(folder: Path, source: Path, destination: Path) -> None:
        run(folder, own_file, simulate, source, destination, batched)

    stage_files.main(with_paths, "[batch, time, *shape]", install=install)
