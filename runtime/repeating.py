"""Feeding a stream many small chunks of one shape and type, at little more than their own cost.

Whatever is in doubt is left to the usual way, which also words the errors.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ..dialects.arrays import Tensor
from ..dialects.ports.networks import Port
from ..interpreter.execution.executable import Alarms, State, from_wires
from ..interpreter.execution.inputs import in_order
from ..interpreter.execution.runner import Runner

_MOST_VALUES = 2**16
_LARGEST, _LARGEST_WHOLE = float(np.finfo(np.float32).max), 2**22


def _is_named(chunk: Any) -> bool:
    return type(chunk) is dict


def form_of(chunk: Any) -> Hashable | None:
    """What must stay the same from chunk to chunk, or None if it is not worth repeating."""
    arrays: dict[Any, Any] = chunk if _is_named(chunk) else {None: chunk}
    if all(type(x) is np.ndarray and 0 < x.size <= _MOST_VALUES for x in arrays.values()):
        return tuple((name, x.shape, x.dtype) for name, x in arrays.items())
    return None


def _buffers(ports: Sequence[Port], given: Sequence[Tensor]) -> tuple[list[Tensor], Tensor]:
    """Room for each input. Those that could hold a wrong value lie in the first row of a guard."""
    are_safe = [
        x.dtype.char == "?" or (x.dtype.char == "B" and (port.range or (0, 255))[1] >= 255)
        for port, x in zip(ports, given, strict=True)
    ]
    size = sum(x.size for x, is_safe in zip(given, are_safe, strict=True) if not is_safe)
    guard, buffers, end = np.zeros((4, size), np.float32), list[Tensor](), 0
    for port, x, is_safe in zip(ports, given, are_safe, strict=True):
        if is_safe:
            buffers.append(np.empty_like(x, order="C"))
            continue
        own = guard[:, end : (end := end + x.size)]
        buffers.append(own[0].reshape(x.shape))
        own[1], own[2] = -_LARGEST, _LARGEST
        if port.range:
            own[1], own[2] = np.clip(port.range, -_LARGEST_WHOLE, _LARGEST_WHOLE)
            own[3] = 3 * _LARGEST_WHOLE
    return buffers, guard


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
    buffers, guard = _buffers(runner.inputs, given)
    wires = [x.reshape(*checked[0].shape[:2], -1) for x in buffers]
    if (bound := runner.executable.bind(wires, buffers[0], guard, state, threads, alarms)) is None:
        return None
    (advance, results, answers), ports = bound, runner.executable.outputs

    def answer_all() -> Any:
        return runner.named(in_step([*map(from_wires, ports, answers())]), batched)

    answer = answer_all
    if results and len(results) == 1 and not ports[0].origin and ports == runner.outputs:
        answer = runner.named(results, batched).copy
    form, steps, names = form_of(chunk), wires[0].shape[1], [port.name for port in runner.inputs]

    def by_name(x: Any) -> bool:
        if form_of(x) != form:
            return False
        for name, own in zip(names, buffers, strict=True):
            own[...] = x[name]
        return advance(buffers[0])

    def cast(x: Any) -> bool:
        if type(x) is not np.ndarray or x.shape != buffer.shape or x.dtype != dtype:
            return False
        buffer[...] = x
        return advance(buffer)

    buffer, dtype = buffers[0], given[0].dtype
    is_direct = dtype == buffer.dtype and given[0].flags.c_contiguous
    take = by_name if _is_named(chunk) else advance if is_direct else cast

    def feed(x: Any) -> Any:
        if not take(x):
            return None
        state.tick += steps
        return answer()

    # The native code points into these.
    vars(feed)["held"] = buffers, guard
    return feed
