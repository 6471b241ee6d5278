"""Feeding a stream many small chunks of one shape and type, at little more than their own cost.

Whatever is in doubt is left to the usual way, which also words the errors.
"""

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ..dialects.arrays import Tensor
from ..dialects.ports.networks import Port
from ..interpreter.execution.executable import Alarms, State, from_wires
from ..interpreter.execution.inputs import LARGEST_EXACT, in_order
from ..interpreter.execution.runner import Runner

_MOST_VALUES = 2**16


def _is_named(chunk: Any) -> bool:
    return type(chunk) is dict


def form_of(chunk: Any) -> Hashable | None:
    """What must stay the same from chunk to chunk, or None if it is not worth repeating."""
    arrays: dict[Any, Any] = chunk if _is_named(chunk) else {None: chunk}
    if all(type(x) is np.ndarray and 0 < x.size <= _MOST_VALUES for x in arrays.values()):
        return tuple((name, x.shape, x.dtype) for name, x in arrays.items())
    return None


def repeater(
    runner: Runner,
    chunk: Any,
    state: State,
    threads: int,
    alarms: Alarms,
    in_step: Callable[[list[Tensor]], list[Tensor]],
) -> Callable[[Any], Any] | None:
    """A function that feeds a chunk like this one, which was in order, or else gives None."""
    if any(port.unit or port.copies for port in runner.inputs):
        return None
    given, (checked, batched) = in_order(runner.inputs, chunk), runner.checked(chunk)
    buffers = [
        np.empty((*y.shape[:2], port.wires), np.uint8 if x.dtype.char in "?B" else np.float32)
        for port, x, y in zip(runner.inputs, given, checked, strict=True)
    ]
    if (bound := runner.executable.bind(buffers, state, threads, alarms)) is None:
        return None
    loaders, (advance, results, answers) = [*map(_loader, runner.inputs, given, buffers)], bound
    names, ports = [port.name for port in runner.inputs], runner.executable.outputs

    def load_all(chunk: Any) -> bool:
        is_alike = _is_named(chunk) and len(chunk) == len(names)
        return is_alike and all(load(chunk.get(k)) for k, load in zip(names, loaders, strict=True))

    def answer_all() -> Any:
        return runner.named(in_step([*map(from_wires, ports, answers())]), batched)

    load, answer = load_all if _is_named(chunk) else loaders[0], answer_all
    if results and len(results) == 1 and not ports[0].origin and ports == runner.outputs:
        answer = runner.named(results, batched).copy

    def feed(chunk: Any) -> Any:
        if load(chunk):
            advance()
            return answer()
        return None

    return feed


def _loader(port: Port, like: Tensor, buffer: Tensor) -> Callable[[Any], bool]:
    """Copies an array into `buffer`, and says whether it is like the first and within range."""
    shape, dtype, flat = like.shape, like.dtype, buffer.reshape(-1)
    view, is_valid = buffer.reshape(shape), _check(port, dtype, flat)
    view = view.view(bool) if dtype.kind == "b" else view

    def load(x: Any) -> bool:
        if type(x) is not np.ndarray or x.shape != shape or x.dtype != dtype:
            return False
        view[...] = x
        return is_valid is None or is_valid()

    return load


def _check(port: Port, dtype: np.dtype[Any], flat: Tensor) -> Callable[[], bool] | None:
    low, high = port.range or (-math.inf, math.inf)
    # `argmax` is quicker to call than `max`, and finds a NaN first.
    item, argmin, argmax, rounded = flat.item, flat.argmin, flat.argmax, np.empty_like(flat)
    if dtype.kind == "b" or (dtype.kind != "f" and not port.range):
        return None
    if dtype.char == "B":
        return None if high >= 255 else lambda: item(argmax()) <= high
    if not port.range:
        return lambda: low < item(argmin()) and item(argmax()) < high
    low, high = max(low, 1 - LARGEST_EXACT), min(high, LARGEST_EXACT - 1)
    return lambda: (
        low <= item(argmin())
        and item(argmax()) <= high
        and np.rint(flat, out=rounded).tobytes() == flat.tobytes()
    )
