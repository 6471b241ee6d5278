"""Files and ports: between the arrays that a user holds and what travels on the chip's wires."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import stage_files
from stage_files import RunError, check_destination, has_batch_axis
from stage_files import save as write_outputs

Entry = dict[str, Any]


def load_network(folder: Path, name: str = "network.json") -> Entry:
    return stage_files.load_document(folder / name)


def load_array(folder: Path, entry: Any) -> Any:
    """An array that network.json names, or the lone number that stands in its place."""
    return stage_files.load_array(folder, entry) if isinstance(entry, dict) else entry


def read_inputs(path: Path, network: Entry) -> dict[str, np.ndarray]:
    loaded, names = stage_files.load(path), [port["name"] for port in network["inputs"]]
    if isinstance(loaded, dict):
        return loaded
    if len(names) > 1:
        raise RunError(f"expected the inputs {', '.join(names)} by name in a .npz, found one array")
    return {names[0]: loaded}


def _counts(port: Entry, x: np.ndarray) -> np.ndarray:
    name, (low, high) = port["name"], port["range"]
    if x.dtype.kind not in "biuf":
        raise RunError(f"expected real numbers in input '{name}', found {x.dtype}")
    x = x.astype(np.float64)
    if np.isnan(x).any():
        raise RunError(f"expected numbers in input '{name}', found NaN")
    counts = np.clip(np.rint(x), low, high)
    if not port["clipped"] and (wrong := x[counts != x]).size:
        raise RunError(
            f"expected whole numbers from {low} to {high} in input '{name}', found {wrong[0]:g}"
        )
    return counts.astype(np.int32)


def to_wires(
    network: Entry, inputs: Mapping[str, Any]
) -> tuple[dict[str, np.ndarray], tuple[int, ...]]:
    """Each input as int32 [batch, time, wires], and the leading axes that the results will have."""
    names = [port["name"] for port in network["inputs"]]
    if set(inputs) != set(names):
        raise RunError(f"expected the inputs {', '.join(names)}, found {', '.join(inputs)}")
    wires, batched = {}, False
    for port in network["inputs"]:
        x, size = np.asarray(inputs[port["name"]]), math.prod(port["shape"])
        has_batch = has_batch_axis(port, x.shape)
        batched |= has_batch
        x = _counts(port, x if has_batch else x[None])
        leading = x.shape[:2]
        if port["copies"]:
            x = x.reshape(*leading, 1, size) > np.arange(port["copies"])[:, None]
            size *= port["copies"]
        wires[port["name"]] = x.reshape(*leading, size).astype(np.int32, copy=False)
    found = {name: x.shape[:2] for name, x in wires.items()}
    if len(set(found.values())) > 1:
        raise RunError(f"expected the same batch and time in all inputs, found {found}")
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
    if "probe" not in result:
        return values.reshape(*leading, *result["shape"])
    source = next(
        e for e in network["inputs"] + network["neurons"] if e["name"] == result["source"]
    )
    if source.get("copies"):
        return values.reshape(*leading, source["copies"], *source["shape"]).sum(axis=len(leading))
    origin = {key: load_array(folder, entry) for key, entry in source.get("origin", {}).items()}
    shape = tuple(origin.get("shape", source["shape"]))
    unit = np.float32(origin.get(f"{result['probe']}_unit", 1))
    offset = np.float32(origin.get(f"{result['probe']}_offset", 0))
    whole = np.full((*values.shape[:2], math.prod(shape)), np.nan, np.float32)
    whole[..., np.atleast_1d(origin.get("indices", np.arange(values.shape[2])))] = (
        values * unit + offset
    )
    return whole.reshape(*leading, *shape)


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
    wires, leading = to_wires(network, read_inputs(source, network))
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
    write_outputs(destination, outputs)


def main(own_file: str, simulate: Callable, install: str, batched: bool = False) -> None:
    """All of `python run.py X Y` but the simulator.

    `simulate(chip, inputs)` gets the content of `own_file` and one sample, as [ticks, wires] by
    name. It gives [ticks, neurons] by population and variable; the spikes are "output".
    With `batched` it is called once, and every array has the batch as its first axis.
    """

    def with_paths(folder: Path, source: Path, destination: Path) -> None:
        run(folder, own_file, simulate, source, destination, batched)

    stage_files.main(with_paths, "[batch, time, *shape]", install=install)
