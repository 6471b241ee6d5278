"""Feeding a user's arrays to compiled code, whose ports interface.json describes."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import model_inputs
import numpy as np
import stage_files


def _over_time(interface: dict, x: Any, machine) -> list:
    inputs, batched = stage_files.over_time(x, interface["inputs"])
    answers = []
    for sample in zip(*inputs, strict=True):
        machine.reset()
        answers.append(machine.step(sample, len(sample[0])))
    return [np.stack(y) if batched else y[0] for y in zip(*answers, strict=True)]


def _on_tensors(interface: dict, x: Any, machine) -> list:
    inputs, layout = stage_files.as_samples(x, interface)
    results = machine.step(inputs, len(inputs[0]) if inputs else 1)
    return list(map(layout.restore, results))


def _on_scalars(interface: dict, x: Any, machine) -> list:
    ports, dtypes = (
        stage_files.ports_of(interface["inputs"]),
        (p["dtype"] for p in interface["inputs"]),
    )
    inputs = model_inputs.as_arguments(ports, dtypes, x)
    shape = inputs[0].shape if inputs else ()
    results = machine.step([each.reshape(-1) for each in inputs], math.prod(shape))
    return [y.reshape(shape) for y in results]


def _run(folder: Path, source: Path, destination: Path, load: Callable) -> None:
    interface = stage_files.load_document(folder / "interface.json")
    names = [port["name"] for port in interface["outputs"]]
    stage_files.check_destination(destination, len(names))
    feed = {"time": _over_time, "tensors": _on_tensors, "scalars": _on_scalars}[interface["kind"]]
    results = feed(interface, stage_files.load(source), load(folder, interface))
    stage_files.save(destination, dict(zip(names, results, strict=True)))


def main(load: Callable, *errors: type) -> None:
    """`load(folder, interface)` gives an object with `reset()` and `step(arrays, count)`."""
    stage_files.main(partial(_run, load=load), "the inputs", *errors)
