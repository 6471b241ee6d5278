"""Feeding a user's arrays to the function in model.mlir, whose shapes signature.json gives."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import stage_files
from stage_files import RunError


def _on_tensors(signature: dict, x: Any, start: Callable) -> list:
    (inputs, layout), call = stage_files.as_samples(x, signature), start()
    answers = [call(sample) for sample in zip(*inputs, strict=True)] if inputs else [call(())]
    return [layout.restore(np.stack(y)) for y in zip(*answers, strict=True)]


def _over_time(signature: dict, x: Any, start: Callable) -> list:
    (inputs, batched), block = stage_files.over_time(x, signature["inputs"]), signature["over_time"]
    (batch, time), rows, steps = inputs[0].shape[:2], block["batch"], block["steps"]
    if time > steps and not block["resumes"]:
        raise RunError(f"this model was exported for up to {steps} steps, found {time}")
    results = [np.empty((batch, time, *port["shape"]), np.float32) for port in signature["outputs"]]
    call = start()
    for row in range(0, batch, rows):
        states = [np.zeros(shape, np.float32) for shape in signature["states"]]
        for first in range(0, time, steps):
            span = np.s_[row : row + rows, first : first + steps]
            used, live = inputs[0][span].shape[:2]
            given = [np.zeros((rows, steps, *x.shape[2:]), np.float32) for x in inputs]
            for part, x in zip(given, inputs, strict=True):
                part[:used, :live] = x[span]
            answers = call([*given, *states, *[np.int32(live)] * block["resumes"]])
            for result, y in zip(results, answers, strict=False):
                result[span] = y[:used, :live]
            states = answers[len(results) :]
    return results if batched else [y[0] for y in results]


def _run(folder: Path, source: Path, destination: Path, load: Callable) -> None:
    signature = stage_files.load_document(folder / "signature.json")
    names = [port["name"] for port in signature["outputs"]]
    stage_files.check_destination(destination, len(names))
    model = (folder / "model.mlir").read_text(encoding="utf-8-sig", errors="replace")
    feed = _over_time if signature["over_time"] else _on_tensors
    results = feed(signature, stage_files.load(source), lambda: load(model, signature))
    stage_files.save(destination, dict(zip(names, results, strict=True)))


def main(load: Callable) -> None:
    """`load(text, signature)` gives a function from a list of arrays to a list of arrays."""
    stage_files.main(partial(_run, load=load), "the inputs")
