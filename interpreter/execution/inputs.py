"""Checking what a user passes against an input's port."""

from collections.abc import Mapping, Sequence
from itertools import combinations, permutations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...dialects.arrays import Shape, Tensor
from ...dialects.ports.networks import Port
from ...support.diagnostics import NmcError, suggest

_LARGEST_EXACT = 2**24


def in_order(ports: Sequence[Port], x: Any) -> list[Any]:
    names = [port.name for port in ports]
    if not hasattr(x, "keys"):
        if len(names) > 1:
            raise NmcError(f"expected the inputs {', '.join(names)} by name, found one array")
        return [x][: len(names)]
    by_name: Mapping[Any, Any] = x
    for name in by_name:
        if name not in names:
            raise NmcError(f"the model has no input '{name}'", hint=suggest(str(name), names))
    for name in names:
        if name not in by_name:
            raise NmcError(f"input '{name}' is missing; expected {', '.join(names)}")
    return [by_name[name] for name in names]


def as_numbers(port: Port, given: ArrayLike) -> Tensor:
    try:
        x = np.asarray(given)
    except ValueError:
        raise NmcError(f"expected input '{port.name}' to have rows of equal length") from None
    if x.dtype.kind not in "biuf":
        raise NmcError(
            f"expected real numbers in input '{port.name}', found {x.dtype}",
            hint="count events into frames with nmc.bin_events" if x.dtype.names else None,
        )
    return x


def step_shapes(port: Port) -> list[Shape]:
    """The shapes that one step may have, the most preferred first."""
    if not port.shape:
        return [(), (1,)]
    shapes = [port.shape]
    while shapes[-1][:1] == (1,):
        shapes.append(shapes[-1][1:])
    # A lone number per step comes last, so that [time, 1] is never read as [batch, time].
    return sorted(dict.fromkeys([*shapes, (port.size,)]), key=lambda shape: not shape)


def has_batch_axis(port: Port, shapes: list[Shape], found: Shape) -> bool:
    for shape in shapes:
        leading = len(found) - len(shape)
        if leading in (1, 2) and found[leading:] == shape:
            return leading == 2
    step = ", ".join(map(str, port.shape))
    raise NmcError(
        f"expected input '{port.name}' of shape [batch, time, {step}] or [time, {step}], "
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
    if x.dtype.kind == "b" or not x.size:
        return x
    if port.range is None:
        return _finite(port, x) if x.dtype.kind == "f" else x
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
        raise NmcError(f"{expected}, found {x[whole != x][0]}")
    return x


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
