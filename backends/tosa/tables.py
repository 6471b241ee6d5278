"""A function of one element in integers: a clamp if it only clips, and otherwise a table."""

import numpy as np

from ...dialects import nn, tosa
from ...dialects.arrays import Tensor
from ...lowering.quantise.formats import FixedPoint
from .chains import apply_chain, limits_of
from .formats import WIDE_HEADROOM, feeds_product
from .graph import Graph, full
from .writer import Counts

# A table covers this much more on each side than the calibration data did.
_MARGIN = 0.75


def _defined(op: nn.FusedOp, x: Tensor) -> Tensor:
    """The function at evenly spaced points. A pole or a NaN takes a value from nearby."""
    y = apply_chain(op, x)
    if np.isinf(y).any():
        y = np.where(np.isinf(y), apply_chain(op, x + (x[1] - x[0]) / 8), y)
    if not (known := np.flatnonzero(~np.isnan(y))).size:
        return np.zeros_like(y)
    return y[known[np.minimum(np.searchsorted(known, np.arange(len(y))), len(known) - 1)]]


def _domain(graph: Graph, op: nn.FusedOp, limit: float) -> tuple[float, float]:
    """Where the input may lie, less the ends at which the function is flat."""
    seen, reach = graph.formats.seen[op.inputs[0]], graph.reach(op.inputs[0]) or 1
    margin = _MARGIN * max(seen.high - seen.low, seen.peak) or reach
    low = max(seen.low - margin, -reach if seen.low < 0 or not seen.peak else 0)
    high = min(seen.high + margin, reach if seen.high > 0 or not seen.peak else 0)
    for _ in range(3):
        y = np.clip(_defined(op, x := np.linspace(low, high, 4097)), -limit, limit)
        moved = [np.flatnonzero(np.abs(y - end) > np.abs(y).max() / 2**17) for end in (y[0], y[-1])]
        if all(places.size for places in moved):
            low, high = float(x[moved[0][0] - 1]), float(x[moved[1][-1] + 1])
    return (low, high) if low < high else (-reach, reach)


def _interpolated(graph: Graph, op: nn.FusedOp) -> Counts:
    new, x = graph.new, graph.exact(op.inputs[0])
    limit = WIDE_HEADROOM * graph.formats.seen[op.result].peak or 1
    low, high = _domain(graph, op, limit)
    # Move the middle of the domain to 0, so that all 512 segments serve it.
    step = max(high - low, max(-low, high) / 2**10) / 65535
    middle = round((low + 32768 * step) / step)
    if abs(middle) < 4096:
        step, middle = max(-low, high) / 32767, 0
        index = new.convert(x, FixedPoint(16, step)).value
    else:
        shifted = new.binary(tosa.SubOp, new.convert(x, FixedPoint(32, step)).value, middle)
        index = new.rescale(shifted, 1, 16)
    y = np.clip(_defined(op, (np.arange(-256, 257) * 128 + middle) * step), -limit, limit)
    scale = (max(float(np.abs(y).max()), float(np.abs(np.diff(y)).max()) * 1.001) or 1) / 32767
    looked_up = new.op(tosa.TableOp, index, new.constant(np.rint(y / scale), 16))
    return Counts(
        looked_up, FixedPoint(32, scale / 128), float(np.abs(np.rint(y / scale)).max()) * 128
    )


def function(graph: Graph, op: nn.FusedOp) -> Counts:
    new, x = graph.new, graph.exact(op.inputs[0])
    if limits := limits_of(op):
        bits = 8 if x.format.bits == 8 else graph.bits_for(op.result)
        reach = float(np.abs(np.clip([-x.reach, x.reach], *limits)).max())
        keeps = x.format.bits == bits and limits[0] <= 0 <= limits[1]
        x = x if keeps else new.convert(x, graph.formats.of(op.result, bits, reach))
        return graph.clipped(x, *limits)
    if x.format.bits > 8 or (graph.precise and not feeds_product(op.result)):
        return _interpolated(graph, op)
    y = _defined(op, (np.arange(-128, 128) - x.format.zero) * x.format.scale)
    to = graph.formats.of(op.result, 8, float(np.abs(y).max()))
    return full(new.op(tosa.TableOp, x.value, new.constant(to.encode(y), 8)), to)
