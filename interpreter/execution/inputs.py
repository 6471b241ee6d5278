"""Checking the arrays that a user passes against a model's ports.

This file is also copied into artifacts for their run.py, so it needs only numpy and Python 3.10.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, permutations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from ...dialects.arrays import Shape, Tensor
    from ...dialects.ports.networks import Port

if TYPE_CHECKING or __package__:
    from ...support.diagnostics import NmcError, suggest
else:

    def suggest(word: str, choices: Iterable[str]) -> str:
        return f"choose from: {', '.join(choices)}"

    class NmcError(Exception):
        def __init__(self, message: str, hint: str | None = None) -> None:
            super().__init__(f"{message}\n  hint: {hint}" if hint else message)


_LARGEST_EXACT = 2**24


def in_order(ports: Sequence[Port], x: Any) -> list[Any]:
    if not hasattr(x, "keys"):
        if len(ports) > 1:
            listed = ", ".join(port.name for port in ports)
            raise NmcError(f"expected the inputs {listed} by name, found one array")
        return [x] * len(ports)
    names = [port.name for port in ports]
    by_name: Mapping[Any, Any] = x
    for name in by_name:
        if name not in names:
            raise NmcError(f"the model has no input '{name}'", hint=suggest(str(name), names))
    for name in names:
        if name not in by_name:
            raise NmcError(f"input '{name}' is missing; expected {', '.join(names)}")
    return [by_name[name] for name in names]


def _as_numbers(port: Port, given: Any) -> Tensor:
    try:
        x = np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)
    except ValueError:
        raise NmcError(f"expected input '{port.name}' to have rows of equal length") from None
    if x.dtype.kind not in "biuf":
        raise NmcError(
            f"expected real numbers in input '{port.name}', found {x.dtype}",
            hint="count events into frames with nmc.bin_events" if x.dtype.names else None,
        )
    return x


def over_time(ports: Sequence[Port], x: Any) -> tuple[list[Tensor], bool]:
    """Each input as [batch, time, ...], within its range; and whether `x` had a batch axis."""
    arrays: list[Tensor] = []
    batched = False
    for index, given in enumerate(in_order(ports, x)):
        array = _as_numbers(port := ports[index], given)
        has_batch = _has_batch_axis(port.name, port.shape, array.shape)
        arrays.append(checked_values(port, array if has_batch else array[None]))
        batched |= has_batch
    if len(arrays) > 1:
        require_same_steps(ports, arrays)
    return arrays, batched


def require_same_steps(ports: Sequence[Port], arrays: Sequence[Tensor]) -> None:
    for index in range(1, len(arrays)):
        if (found := arrays[index].shape[:2]) != (first := arrays[0].shape[:2]):
            raise NmcError(
                f"expected the same batch and time in all inputs, found {first} in "
                f"'{ports[0].name}' and {found} in '{ports[index].name}'"
            )


def _step_shapes(shape: Shape) -> list[Shape]:
    """The shapes that one step may have, the most preferred first."""
    if not shape:
        return [(), (1,)]
    shapes = [shape]
    while shapes[-1][:1] == (1,):
        shapes.append(shapes[-1][1:])
    # A lone number per step comes last, so that [time, 1] is never read as [batch, time].
    return sorted(dict.fromkeys([*shapes, (math.prod(shape),)]), key=lambda shape: not shape)


@functools.lru_cache(256)
def _has_batch_axis(name: str, declared: Shape, found: Shape) -> bool:
    for shape in (shapes := _step_shapes(declared)):
        leading = len(found) - len(shape)
        if leading in (1, 2) and found[leading:] == shape:
            return leading == 2
    step = ", ".join(map(str, declared))
    raise NmcError(
        f"expected input '{name}' of shape [batch, time, {step}] or [time, {step}], "
        f"found {list(found)}",
        hint=_layout_hint(shapes, found),
    )


def _layout_hint(shapes: list[Shape], found: Shape) -> str | None:
    if found in shapes:
        return "add a time axis, even for a single step"
    orders = [
        order
        for shape in shapes
        if shape and len(found) - len(shape) in (1, 2)
        for order in permutations(range(len(found)))
        if tuple(found[axis] for axis in order[-len(shape) :]) == shape
    ]
    if not orders:
        return None
    order = min(orders, key=lambda order: sum(a > b for a, b in combinations(order, 2)))
    if len(found) == 2:
        return f"its transpose, {list(found[::-1])}, would fit: each row must be one step"
    return f"x.transpose{order} would fit, as {[found[axis] for axis in order]}"


def checked_values(port: Port, x: Tensor) -> Tensor:
    """`x` with every value in the port's range, or an error that shows one that is not."""
    if port.unit and x.size:
        return _within_scale(port, _finite(port, x))
    if x.dtype.kind == "b" or not x.size:
        return x
    if port.range is None:
        return _finite(port, x) if x.dtype.kind == "f" else x
    if x.dtype.char == "B" and port.range[0] <= 0 and port.range[1] >= 255:
        return x
    low, high = max(port.range[0], -_LARGEST_EXACT), min(port.range[1], _LARGEST_EXACT)
    least, most = 0 if x.dtype.kind == "u" else x.min().item(), x.max().item()
    if most != most:
        raise NmcError(f"expected numbers in input '{port.name}', found NaN")
    whole = np.rint(x) if x.dtype.kind == "f" else x
    inside = low <= least and most <= high
    if port.clipped:
        return whole if inside else np.clip(whole.astype(np.float64), low, high)
    expected = f"expected whole numbers from {low} to {high} in input '{port.name}'"
    if not inside:
        raise NmcError(
            f"{expected}, found {most if most > high else least}",
            hint=None if low == -high - 1 else "declare the range with --option input_max=N",
        )
    if whole is not x and not np.array_equal(whole, x):
        raise NmcError(
            f"{expected}, found {x[whole != x][0]}",
            hint="real numbers need a scale: compile with typical inputs as --calibrate",
        )
    return x


def _within_scale(port: Port, x: Tensor) -> Tensor:
    if (largest := float(np.abs(x).max())) > (limit := port.unit * (port.most + 0.5)):
        raise NmcError(
            f"expected numbers within ±{limit:.4g} in input '{port.name}', found {largest:.4g}",
            hint="its scale comes from --calibrate, so compile with data like this",
        )
    return x


def as_counts(port: Port, x: Tensor) -> Tensor:
    """What travels on the wires for these values."""
    if not port.unit:
        return x
    return np.clip(np.rint(x.astype(np.float32) / np.float32(port.unit)), -port.most, port.most)


def on_copies(counts: Tensor, copies: int, *, as_bits: bool) -> Tensor:
    """[batch, time, ...] counts as spikes on [batch, time, copies, elements]."""
    counts, ranks = (
        counts.reshape(*counts.shape[:2], 1, math.prod(counts.shape[2:])),
        np.arange(copies)[:, None],
    )
    return counts.astype(np.int32) >> ranks & 1 != 0 if as_bits else counts > ranks


def _finite(port: Port, x: Tensor) -> Tensor:
    with np.errstate(over="ignore"):
        single = x.astype(np.float32, copy=False)
    if not (finite := np.isfinite(single)).all():
        found = x[~finite][0]
        raise NmcError(
            f"expected finite 32-bit numbers in input '{port.name}', "
            f"found {'NaN' if np.isnan(found) else found}"
        )
    return single


class Layout(NamedTuple):
    """How the samples of a tensor model were given, so that results can be laid out alike."""

    extra_axes: int = 0
    """Beyond those declared: 1 for an axis of samples, or -1 for one row of a batch."""
    rows: int | None = None
    """The size of the first axis, unless that is as declared."""

    def restore(self, y: Tensor) -> Tensor:
        """Lay out a [samples, *shape] result as the inputs were given."""
        if self.extra_axes:
            return y if self.extra_axes > 0 else y[0, 0]
        return y[0] if self.rows is None else y.reshape(-1, *y.shape[2:])[: self.rows]


def as_samples(ports: Sequence[Port], batched: bool, x: Any) -> tuple[list[Tensor], Layout]:
    """Each input of a tensor model as float32 [samples, *shape].

    Samples lie along one more leading axis. If the model is `batched`, they may lie along its first
    axis instead, in any number, and a last, partial batch repeats earlier rows.
    """
    given = list(zip(ports, map(_as_numbers, ports, in_order(ports, x)), strict=True))
    if len(layouts := {_layout(port, batched, a.shape) for port, a in given} or {Layout()}) > 1:
        found = ", ".join(f"{list(a.shape)} in '{port.name}'" for port, a in given)
        raise NmcError(f"expected the same samples in all inputs, found {found}")
    return [_samples(port, array) for port, array in given], layouts.pop()


def _layout(port: Port, batched: bool, found: Shape) -> Layout:
    shape = port.shape
    if 0 in found:
        raise NmcError(f"expected at least one sample in '{port.name}', found {list(found)}")
    if found == shape:
        return Layout()
    if found and found[1:] == shape:
        return Layout(1, found[0])
    if batched and len(found) == len(shape) and found[1:] == shape[1:]:
        return Layout(0, found[0])
    if batched and found == shape[1:]:
        return Layout(-1)
    expected = ["batch", *shape[1:]] if batched else shape
    same_numbers = sorted(found[batched:]) == sorted(shape[batched:])
    raise NmcError(
        f"expected input '{port.name}' of shape [{', '.join(map(str, expected))}], "
        f"found {list(found)}",
        hint="its axes may be in another order" if same_numbers else None,
    )


def _samples(port: Port, x: Tensor) -> Tensor:
    """One input as float32 [samples, *shape]. NaN and infinity pass, unless used as indices."""
    if x.dtype.kind in "iu" and max(-int(x.min()), int(x.max())) > _LARGEST_EXACT:
        raise NmcError(
            f"input '{port.name}' holds integers beyond ±2^24, which f32 rounds",
            hint="convert it to floats if that is acceptable",
        )
    with np.errstate(over="ignore"):
        x = np.asarray(checked_values(port, x) if port.range else x, np.float32)
    if x.size % (size := math.prod(port.shape)):
        x = np.resize(x, -(-x.size // size) * size)
    return x.reshape(-1, *port.shape)


def as_arguments(ports: Sequence[Port], dtypes: Iterable[Any], x: Any) -> list[Tensor]:
    """A scalar program's arguments, of one shape. Several come by name, or along the last axis."""
    if len(ports) > 1 and not hasattr(x, "keys"):
        table = _as_numbers(ports[0], x)
        if table.shape[-1:] != (len(ports),):
            raise NmcError(
                f"expected {len(ports)} arguments along the last axis, "
                f"found shape {list(table.shape)}"
            )
        x = {port.name: table[..., k] for k, port in enumerate(ports)}
    given = map(_converted, ports, in_order(ports, x), dtypes)
    try:
        return [*np.broadcast_arrays(*given)]
    except ValueError:
        raise NmcError("expected arguments whose shapes broadcast") from None


def _converted(port: Port, given: Any, dtype: Any) -> Tensor:
    with np.errstate(all="ignore"):
        values: Tensor = (x := _as_numbers(port, given)).astype(dtype)
    if values.dtype.kind != "f" and (wrong := x[values != x]).size:
        raise NmcError(
            f"expected whole numbers that fit {dtype} in '{port.name}', found {wrong[0]}"
        )
    return values
