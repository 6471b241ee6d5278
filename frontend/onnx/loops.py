"""ONNX's loops and recurrent layers, which are unrolled."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..tracing import functions, recurrent
from ..tracing.indexing import split, stack, take
from ..tracing.recurrent import Activation, Weights, check_steps
from ..tracing.terms import Term
from .reading import Converter, Node

Body: TypeAlias = Callable[[Sequence[Any]], list[Any]]
"""Converts a loop's graph once more, on these inputs."""

_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}


def loop(n: Node, body: Body) -> list[Any]:
    most, goes_on, *carried = n.inputs
    if most is None and goes_on is None:
        raise ValueError("it never ends")
    rows = list[list[Any]]()
    while (most is None or len(rows) < n.number(0)) and (goes_on is None or goes_on.array.item()):
        check_steps(len(rows) + 1)
        turn = n.constant(np.int64(len(rows))), goes_on or n.constant(np.True_)
        condition, *results = body([*turn, *carried])
        goes_on, carried = goes_on and condition, results[: len(carried)]
        rows.append(results[len(carried) :])
    return [*carried, *(stack(steps, 0) for steps in zip(*rows, strict=True))]


def scan(n: Node, body: Body) -> list[Any]:
    if n.opset < 9:
        if n.inputs[0] is not None or any(n.get("directions", ())):
            raise ValueError("before opset 9, its lengths and directions are not imported")
        # Each operand has a batch, and each sample is scanned by itself.
        samples = ([take(x, np.array(k), 0) for x in n.inputs[1:]] for k in range(n[1].shape[0]))
        each = [scan(replace(n, opset=9, inputs=inputs), body) for inputs in samples]
        return [stack(results, 0) for results in zip(*each, strict=True)]
    count = n.attributes["num_scan_inputs"]
    carried, given, rows = n.inputs[:-count], n.inputs[-count:], list[list[Any]]()

    def ways(side: str, count: int) -> list[tuple[int, int]]:
        axes, backward = (
            n.get(f"scan_{side}_{key}", [0] * count) for key in ("axes", "directions")
        )
        return [(axis, -1 if back else 1) for axis, back in zip(axes, backward, strict=True)]

    columns: list[list[Term]] = []
    for x, (axis, direction) in zip(given, ways("input", count), strict=True):
        check_steps(x.shape[axis])
        columns.append([take(x, np.array(k), axis) for k in range(x.shape[axis])[::direction]])
    for step in zip(*columns, strict=True):
        results = body([*carried, *step])
        carried = results[: len(carried)]
        rows.append(results[len(carried) :])
    outputs = zip(zip(*rows, strict=True), ways("output", len(rows[0])), strict=True)
    return [*carried, *(stack(steps[::direction], axis) for steps, (axis, direction) in outputs)]


def _activation(name: bytes | str, limit: float | None) -> Activation:
    kind = name.decode() if isinstance(name, bytes) else name
    if kind not in ("Sigmoid", "Tanh", "Relu"):
        raise ValueError(f"expected the activation Sigmoid, Tanh or Relu, found {kind}")
    return lambda x: (x if limit is None else functions.clip(x, -limit, limit)).apply(kind.lower())


def _recurrent(kind: str, n: Node) -> tuple[Term, ...]:
    batch_first, directions, size = bool(n.get("layout")), n[2].shape[0], n[2].shape[2]
    x, usual = n[0].swap(0, 1) if batch_first else n[0], _ACTIVATIONS[kind]
    if n.get("input_forget") or (n.optional(4) and (n[4].array != x.shape[0]).any()):
        raise ValueError("input_forget, and sequences that end early, are not imported")
    zeros = n.constant(np.zeros((directions, x.shape[1], size), np.float32))
    given = map(n.optional, (5, 6) if kind == "LSTM" else (5,))
    firsts = [zeros if h is None else h.swap(0, 1) if batch_first else h for h in given]
    names, runs = n.get("activations", usual * directions), list[Sequence[Term]]()
    for k in range(directions):
        w, r, bias, peepholes, *states = (
            each and take(each, np.array(k), 0)
            for each in (*map(n.optional, (1, 2, 3, 7)), *firsts)
        )
        assert w and r
        weights = Weights(w, r, *split(bias, bias.size // 2, 0) if bias else ())
        # What an LSTM reads from its cell is not clipped.
        limits = n.get("clip"), n.get("clip"), None
        own = [*map(_activation, names[k * len(usual) :][: len(usual)], limits)]
        if kind == "LSTM":
            cell = recurrent.lstm(weights, "iofc", own, peepholes)
        elif kind == "GRU":
            cell = recurrent.gru(weights, "zrn", own, not n.get("linear_before_reset"))
        else:
            cell = recurrent.plain(weights, own[0])
        backward = bool(k) or n.get("direction") == "reverse"
        y, last = recurrent.unrolled(cell, x, [*filter(None, states)], backward)
        runs.append((y, *last))
    ys, *lasts = zip(*runs, strict=True)
    y = stack(ys, 1)
    y = y.transpose((2, 0, 1, 3)) if batch_first else y
    return y, *(stack(last, int(batch_first)) for last in lasts)


def _insert(n: Node) -> list[Term]:
    items = list(n.inputs[0])
    items.insert(n.number(2, "", len(items)), n[1])
    return items


LOOPS = {"Loop": loop, "Scan": scan}
CONVERTERS: dict[str, Converter] = {
    **{kind: partial(_recurrent, kind) for kind in _ACTIVATIONS},
    "SequenceEmpty": lambda _: [],
    "SequenceInsert": _insert,
    "SequenceLength": lambda n: n.constant(np.int64(len(n.inputs[0]))),
}
