"""Feeding a user's arrays to compiled code, whose ports interface.json describes."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import stage_files
from stage_files import RunError


def _over_time(interface: dict, source: Path, machine) -> list:
    named, batched = stage_files.read_inputs(source, interface["inputs"])
    answers = []
    for sample in zip(*named.values(), strict=True):
        machine.reset()
        answers.append(machine.step(sample, len(sample[0])))
    return [np.stack(y) if batched else y[0] for y in zip(*answers, strict=True)]


def _on_tensors(interface: dict, source: Path, machine) -> list:
    inputs, layout = stage_files.read_tensors(source, interface)
    results = machine.step(inputs, len(inputs[0]) if inputs else 1)
    return [stage_files.as_given(y, *layout) for y in results]


def _on_scalars(interface: dict, source: Path, machine) -> list:
    given, ports = stage_files.load(source), interface["inputs"]
    names = [port["name"] for port in ports]
    if not isinstance(given, dict):
        columns = np.moveaxis(given, -1, 0) if len(names) > 1 and given.ndim else [given]
        given = dict(zip(names, columns, strict=False)) if len(columns) == len(names) else {}
    if set(given) != set(names):
        raise RunError(f"expected {', '.join(names)}, by name or along the last axis")
    with np.errstate(all="ignore"):
        inputs = [given[port["name"]].astype(port["dtype"]) for port in ports]
    for name, x in zip(names, inputs, strict=True):
        if x.dtype.kind != "f" and np.any(x != given[name]):
            raise RunError(f"expected whole numbers that fit {x.dtype} in '{name}'")
    shape = np.broadcast_shapes(*(x.shape for x in inputs))
    flat = [np.broadcast_to(x, shape).reshape(-1) for x in inputs]
    return [y.reshape(shape) for y in machine.step(flat, math.prod(shape))]


def _run(folder: Path, source: Path, destination: Path, load: Callable) -> None:
    interface = stage_files.load_document(folder / "interface.json")
    names = [port["name"] for port in interface["outputs"]]
    stage_files.check_destination(destination, len(names))
    feed = {"time": _over_time, "tensors": _on_tensors, "scalars": _on_scalars}[interface["kind"]]
    results = feed(interface, source, load(folder, interface))
    stage_files.save(destination, dict(zip(names, results, strict=True)))


def main(load: Callable, *errors: type) -> None:
    """`load(folder, interface)` gives an object with `reset()` and `step(arrays, count)`."""
    stage_files.main(partial(_run, load=load), "the inputs", *errors)
