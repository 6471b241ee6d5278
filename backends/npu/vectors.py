"""Kernels that stream tiles through the vector unit: formulas, reductions and windows."""

import math
from collections.abc import Sequence

from ...dialects.arrays import Shape
from ...dialects.window import Window
from ...lowering.loops.views import View, merged
from .commands import Part
from .launch import Launch
from .schedule import Schedule
from .tiling import Operand, Reach, Tiling

# Tiles of about this many elements hide the DMA's latency, and yet start and end a kernel soon.
_ELEMENTS = 4096


def streaming(
    launch: Launch, shape: Shape, operands: Sequence[Operand]
) -> tuple[Tiling, Schedule] | None:
    """The fastest axes whole and part of one more, as large as is useful and fits."""
    buffers, count = launch.wish.buffers or 2, math.prod(shape)
    largest = max((operand.view for operand in operands), key=lambda view: view.size)
    wanted = launch.wish.tile_m or max(1, _ELEMENTS * count // max(largest.size, count))
    while wanted:
        tile, left = [1] * len(shape), wanted
        for axis in (axis for axis in reversed(largest.order) if axis < len(shape)):
            tile[axis], left = max(1, min(shape[axis], left)), left // shape[axis]
        tiling = Tiling(shape, tuple(tile), buffers)
        if tiling.fits(operands, launch.machine):
            return tiling, Schedule(tile_m=math.prod(tile), buffers=buffers)
        wanted = 0 if launch.wish.tile_m else wanted // 2
    return None


def map_into(launch: Launch, formula: str, result: View, *sources: View) -> View:
    views = [view.broadcast(result.shape).transpose(*result.order) for view in (result, *sources)]
    loops = merged(views[0].shape, [view.strides for view in views])
    shape = tuple(size for size, _ in loops)
    first, *others = (
        View(view.buffer, shape, tuple(strides[k] for _, strides in loops), view.offset)
        for k, view in enumerate(views)
    )
    operands = [launch.operand(first, "store"), *map(launch.operand, others)]
    if (found := streaming(launch, shape, operands)) is None:
        raise launch.too_large("this elementwise op")
    with launch.kernel(found[0], operands, found[1]) as walk, walk.open(len(shape), operands):
        walk.commands.vector(formula, *map(walk.__getitem__, operands))
    return result


def copied(launch: Launch, view: View) -> View:
    return map_into(launch, "", launch.new(view.shape, launch.element(view)), view)


def reduced(launch: Launch, view: View, kind: str) -> View:
    """Along the last axis. A row too long for the scratchpad is taken in halves."""
    result, rank = launch.new(view.shape[:-1], order=view.pick(-1, 0).order), len(view.shape) - 1
    operands = [launch.operand(result, "store"), launch.operand(view, whole=range(rank + 1))]
    if (found := streaming(launch, result.shape, operands)) is None:
        if (length := view.shape[-1]) < 4 or launch.wish.tile_m:
            raise launch.too_large("this reduction")
        halves = view.slice(-1, 0, length // 2), view.slice(-1, length // 2, length - length // 2)
        formula = "add $0 $1" if kind == "sum" else "maximum $0 $1"
        return map_into(launch, formula, result, *(reduced(launch, half, kind) for half in halves))
    with launch.kernel(found[0], operands, found[1]) as walk, walk.open(rank, operands):
        walk.commands.reduce(kind, *map(walk.__getitem__, operands))
    return result


def softmax(launch: Launch, view: View, axis: int) -> View:
    """Each row crosses the DMA once each way, if it fits the scratchpad."""
    result, rows = launch.new(view.shape), view.move(axis, -1)
    shape, moved = rows.shape[:-1], result.move(axis, -1)
    given = launch.operand(rows, whole=range(len(rows.shape)))
    operands = [given, launch.operand(moved, "store"), Operand(View.new(shape), role="keep")]
    if (found := streaming(launch, shape, operands)) is None:
        peak = reduced(launch, rows, "max").repeat(-1, 1)
        powers = map_into(launch, "sub $0 $1; exp $2", launch.new(rows.shape), rows, peak)
        map_into(launch, "div $0 $1", moved, powers, reduced(launch, powers, "sum").repeat(-1, 1))
        return result
    with launch.kernel(found[0], operands, found[1]) as walk, walk.open(len(shape), operands):
        (x, y, each), commands = map(walk.__getitem__, operands), walk.commands
        spread = each.axes(*range(len(shape)), None)
        commands.reduce("max", each, x)
        commands.vector("sub $0 $1; exp $2", y, x, spread)
        commands.reduce("sum", each, y)
        commands.vector("div $0 $1", y, y, spread)
    return result


def windowed(
    launch: Launch, view: View, window: Window, kind: str, filters: View | None = None
) -> View:
    """The `sum` or `max` of each window, or its `dot` with the [channels, *taps] of `filters`."""
    shape = (*view.shape[:-2], *window.output(view.shape[-2:]))
    result, rank = (
        launch.new(
            shape,
            launch.element(view) if kind == "max" else "f32",
            view.order if all(view.strides) else None,
        ),
        len(shape),
    )
    reach = {
        rank - 2 + k: Reach(window.stride[k], window.extent[k], window.padding[k]) for k in (0, 1)
    }
    fill = "lowest" if kind == "max" else "zero"
    operands = [
        launch.operand(result, "store"),
        launch.operand(view, reach=reach, fill=fill, whole=range(rank)),
    ]
    if filters is not None:
        spread = filters.repeat(1, 1).repeat(1, 1)
        operands.append(launch.operand(spread.broadcast((*[1] * (rank - 3), *spread.shape))))
    if (found := streaming(launch, shape, operands)) is None:
        raise launch.too_large("this window")
    with launch.kernel(found[0], operands, found[1]) as walk, walk.open(rank, operands):
        y, patches, *weights = map(walk.__getitem__, operands)
        for k, axis in enumerate(reach):
            patches: Part = patches.taps(
                axis, walk.sizes[axis], window.stride[k], window.size[k], window.dilation[k]
            )
        walk.commands.reduce(kind, y, patches, *weights)
    return result
