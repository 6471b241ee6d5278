"""From a legalised float model to an integer graph."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import dce
from xdsl.utils.exceptions import VerifyException

from ...dialects import nn, tosa
from ...dialects.arrays import Tensor
from ...dialects.functions import function_from, returned
from ...dialects.levels import STATIC
from ...dialects.meta import add_note, module_of
from ...dialects.ports.exports import Coding, set_codings
from ...dialects.ports.tensors import record_ports, tensor_ports
from ...interpreter.execution.runner import tensor_function
from ...lowering.quantise.calibration import require_calibration, tensor_samples
from ...lowering.quantise.formats import FixedPoint
from ...lowering.quantise.judging import Deviation
from ...lowering.rewriting import Pass, apply_patterns
from ...lowering.tensor.constants import constant_of
from ...support.diagnostics import NmcError, log
from . import products
from .graph import ROOM, WIDE_HEADROOM, Counts, Graph, Writer, feeds_product, full
from .legalisation import (
    apply_chain,
    is_root_divisor,
    limits_of,
    number_of,
    refuse_obstacles,
    tensor_models,
)

_ALIGNED: dict[type[nn.BinaryOp], type[tosa.BinaryOp]] = {
    nn.AddOp: tosa.AddOp,
    nn.SubOp: tosa.SubOp,
    nn.GreaterOp: tosa.SubOp,
    nn.EqualOp: tosa.SubOp,
    nn.MaximumOp: tosa.MaximumOp,
    nn.MinimumOp: tosa.MinimumOp,
}
# A divisor counts as at least this part of the smallest that was seen.
_SMALLEST_DIVISOR = 1 / 16


def _shared(graph: Graph, *values: SSAValue, room: float = ROOM / 2) -> list[Counts]:
    """The values in one 32-bit format. One that is in 32 bits already is left so, if it can be."""
    scale = (max(map(graph.reach, values)) or 1) / room
    own = (graph.counts[value].format for value in values if value in graph.counts)
    fitting = (
        format for format in own if format.bits == 32 and scale / 4 <= format.scale <= scale * 16
    )
    to = next(fitting, FixedPoint(32, scale))
    return [graph.formatted(value, to) for value in values]


def aligned(graph: Graph, op: nn.BinaryOp) -> Counts:
    """Convert a sum, difference, comparison or extreme, whose operands need the same scale."""
    new, (x, y) = graph.new, _shared(graph, op.lhs, op.rhs, room=ROOM / 4)
    result = new.binary(kind := _ALIGNED[type(op)], x.value, y.value)
    if isinstance(op, nn.GreaterOp | nn.EqualOp):
        # Equal numbers may have been rounded apart, by half a count each.
        counts = (graph.counts[v].format.scale for v in op.operands if v in graph.counts)
        slack = min(math.ceil(sum(counts) / 2 / x.format.scale) + 1, ROOM)
        if isinstance(op, nn.GreaterOp):
            result = new.binary(tosa.SubOp, result, slack)
        else:
            result = new.binary(tosa.SubOp, slack + 1, new.op(tosa.AbsOp, result))
        return Counts(new.limited(result, 0, 1), FixedPoint(32, 1), 1)
    adds = kind in (tosa.AddOp, tosa.SubOp)
    return Counts(result, x.format, x.bound + y.bound if adds else max(x.bound, y.bound))


def select(graph: Graph, op: nn.SelectOp) -> Counts:
    """`y + (x - y) * chosen`, since Ethos-U55 has no truth values."""
    new = graph.new
    if (known := constant_of(op.condition)) is not None:
        chosen = new.constant(known != 0, 32)
    else:
        flag = graph.exact(op.condition)
        chosen = new.convert(flag, FixedPoint(32, flag.format.scale)).value
        if not isinstance(op.condition.owner, nn.GreaterOp | nn.EqualOp) or flag.bound > 1:
            # A 0 that was computed, as 1 - 1 is, may be a few counts off.
            size = new.binary(tosa.SubOp, new.op(tosa.AbsOp, chosen), int(flag.bound) >> 13)
            chosen = new.limited(size, 0, 1)
    x, y = _shared(graph, op.if_true, op.if_false, room=ROOM / 4)
    change = new.binary(tosa.MulOp, new.binary(tosa.SubOp, x.value, y.value), chosen)
    return Counts(new.binary(tosa.AddOp, y.value, change), x.format, max(x.bound, y.bound))


def multiply(graph: Graph, op: nn.MulOp) -> Counts:
    for value, other in ((op.lhs, op.rhs), (op.rhs, op.lhs)):
        if (factor := number_of(other) or 0) > 0 and value.type == op.result.type:
            x = graph.exact(value)
            return replace(x, format=replace(x.format, scale=x.format.scale * factor))
    x, y = graph.narrow(op.lhs, 16), graph.narrow(op.rhs, 16)
    product = graph.new.binary(tosa.MulOp, x.value, y.value)
    return Counts(product, FixedPoint(32, x.format.scale * y.format.scale), x.bound * y.bound)


def divide(graph: Graph, op: nn.DivOp) -> Counts:
    """`x / y` or `x / sqrt(y)`. A table takes the leading bits of y, and a shift its magnitude."""
    new, x, maker = graph.new, graph.narrow(op.lhs, 16), op.rhs.owner
    root, divisor = 1, op.rhs
    if isinstance(maker, nn.SqrtOp) and is_root_divisor(maker):
        root, divisor = 2, maker.input
    y, seen = graph.exact(divisor), graph.formats.seen.get(divisor)
    size, scale = new.convert(y, FixedPoint(32, y.format.scale)).value, y.format.scale
    sign = None if seen and seen.low >= 0 else new.limited(size, -1, 1)
    least = max(1, int((seen.nearest_zero if seen else 0) * _SMALLEST_DIVISOR**root / scale))
    size = new.binary(tosa.MaximumOp, size if sign is None else new.op(tosa.AbsOp, size), least)
    lift = octaves = new.binary(tosa.SubOp, new.op(tosa.ClzOp, size), 1)
    if root == 2:
        octaves = new.binary(tosa.RightShiftOp, lift, 1)
        lift = new.binary(tosa.AddOp, octaves, octaves)
    leading = new.rescale(new.binary(tosa.LeftShiftOp, size, lift), 2.0**-16, 16)
    first, most = 2 ** (15 - root), (31 - least.bit_length()) // root
    entries = 32767 * (first / np.maximum(np.arange(-256, 257) * 128, first)) ** (1 / root)
    inverse = new.op(tosa.TableOp, leading, new.constant(np.rint(entries), 16))
    inverse = inverse if sign is None else new.binary(tosa.MulOp, inverse, sign)
    product = new.binary(tosa.MulOp, x.value, new.rescale(inverse, 2.0**-7, 16))
    quotient = new.binary(tosa.RightShiftOp, product, new.binary(tosa.SubOp, most, octaves))
    unit = x.format.scale * 2**most / 32767 / (scale * first * 2**16) ** (1 / root)
    return Counts(quotient, FixedPoint(32, unit), x.bound * 32767)


def reduce(graph: Graph, op: nn.ReduceOp) -> Counts:
    new, count = graph.new, nn.shape_of(op.input)[op.dimension]
    if isinstance(op, nn.ReduceSumOp):
        (x,) = _shared(graph, op.input, room=ROOM / 2 / count)
        x = Counts(new.along(tosa.ReduceSumOp, op.dimension, x.value), x.format, x.bound * count)
    else:
        x = graph.stored(op.input)
        x = x.moved(new.along(tosa.ReduceMaxOp, op.dimension, x.value))
    return x.moved(new.reshape(x.value, nn.shape_of(op.result)))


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
    entries = new.op(tosa.TableOp, index, new.constant(np.rint(y / scale), 16))
    return Counts(
        entries, FixedPoint(32, scale / 128), float(np.abs(np.rint(y / scale)).max()) * 128
    )


def looked_up(graph: Graph, op: nn.FusedOp) -> Counts:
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


def concat(graph: Graph, op: nn.ConcatOp) -> Counts:
    formats = [graph.counts[value].format for value in op.inputs if value in graph.counts]
    bits = 8 if all(format.bits == 8 for format in formats) else graph.bits_for(op.result)
    alike = len(formats) == len(op.inputs) and len(set(formats)) == 1 and formats[0].bits == bits
    to = formats[0] if alike else graph.formats.of(op.result, bits)
    parts = {value: graph.formatted(value, to) for value in dict.fromkeys(op.inputs)}
    joined = graph.new.concat([parts[value].value for value in op.inputs], op.dimension)
    return Counts(joined, to, max(part.bound for part in parts.values()))


def part(graph: Graph, op: nn.SliceOp) -> Counts:
    """TOSA's slice has no step. Rows of that length are formed, and their first column kept."""
    new, x, axis, kept = graph.new, graph.stored(op.input), op.dimension, op.indices
    count, step, shape = len(kept), abs(kept.step), nn.shape_of(op.input)
    y = new.slice(x.value, axis, min(kept[0], kept[-1]), (count - 1) * step + 1)
    if step > 1:
        before, after = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        filler = new.constant(
            np.zeros((*shape[:axis], step - 1, *shape[axis + 1 :])), x.format.bits
        )
        rows = new.reshape(new.concat([y, filler], axis), (before, count, step, after))
        y = new.reshape(new.slice(rows, 2, 0, 1), nn.shape_of(op.result))
    return x.moved(new.along(tosa.ReverseOp, axis, y) if kept.step < 0 else y)


def move(graph: Graph, op: nn.ReshapeOp | nn.TransposeOp | nn.BroadcastOp) -> Counts:
    new, shape = graph.new, nn.shape_of(op.result)
    if isinstance(op, nn.ReshapeOp):
        x = graph.exact(op.input)
        return x.moved(new.reshape(x.value, shape))
    x = graph.stored(op.input)
    if isinstance(op, nn.TransposeOp):
        return x.moved(new.transpose(x.value, op.order.get_values()))
    return x.moved(new.broadcast(x.value, shape))


_TRIAL_ROWS = 8
_WORRYING_ERROR = 0.2


def require_samples(module: ModuleOp) -> None:
    need = "an integer TOSA graph takes its scales from"
    require_calibration(module, need, hint="give --calibrate X.npy")


def _convert(graph: Graph, op: Operation) -> Counts:
    match op:
        case nn.FusedOp() if len(op.inputs) == 1:
            return looked_up(graph, op)
        case nn.MatmulOp():
            return products.matmul(graph, op)
        case nn.MaxPool2dOp():
            return products.max_pool(graph, op)
        case nn.MulOp():
            return multiply(graph, op)
        case nn.DivOp():
            return divide(graph, op)
        case nn.SelectOp():
            return select(graph, op)
        case nn.BinaryOp():
            return aligned(graph, op)
        case nn.ReduceOp():
            return reduce(graph, op)
        case nn.ConcatOp():
            return concat(graph, op)
        case nn.SliceOp():
            return part(graph, op)
        case nn.ReshapeOp() | nn.TransposeOp() | nn.BroadcastOp():
            return move(graph, op)
        case _:
            raise NmcError(
                f"{op.name} has no integer form", op, hint="run --legalise-for-tosa first"
            )


def _write_ops(graph: Graph, function: FuncOp) -> None:
    absorbed: set[Operation] = set()
    for op in list(function.body.ops)[:-1]:
        if op in absorbed or constant_of(op.results[0]) is not None or is_root_divisor(op):
            continue
        graph.new.location = op.location
        try:
            if isinstance(op, nn.Conv2dOp | nn.LinearOp):
                absorbed.update((after := products.epilogue_of(op)).ops)
                graph.define(after.result, products.weighted(graph, op, after))
            else:
                graph.define(op.results[0], _convert(graph, op))
        except VerifyException as error:
            raise NmcError(f"TOSA cannot express {op.name}: {error}", op) from None


def _report(model: FuncOp, lowered: FuncOp, weight_errors: list[float]) -> None:
    """Note each result's error on calibration data, and warn where it is large."""
    x, name = tensor_samples(model, _TRIAL_ROWS), model.sym_name.data
    if weight_errors:
        text = f"weights rounded to int8 by channel, off by at most {max(weight_errors):.2%} (RMS)"
        add_note(model, "rounding", name, text)
    answers = (tensor_function(function, "reference")(x, 1) for function in (model, lowered))
    for port, expected, found in zip(tensor_ports(model)[1], *answers, strict=True):
        error = Deviation.between(expected, found).relative
        text = f"off by {error:.2%} (RMS) on calibration data, with activations in int8 and int16"
        add_note(model, "rounding", port.name, f"{text}, which clip beyond that data's range")
        if error > _WORRYING_ERROR:
            log.warning("warning: '%s' is %s", port.name, text)


@dataclass
class _ToIntegers(RewritePattern):
    """Matches a whole function, since a format depends on all that reads a value."""

    precise: bool

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: FuncOp, rewriter: PatternRewriter, /) -> None:
        if op not in tensor_models(module := module_of(op)):
            return
        if not op.args:
            raise NmcError("expected a model with an input, found none", op)
        refuse_obstacles(op)
        require_samples(module)
        block = Block()
        graph = Graph(op, Writer(Builder(InsertPoint.at_end(block)), op.location), self.precise)
        convolves = any(isinstance(inner, nn.Conv2dOp) for inner in op.body.ops)
        for index, value in enumerate(op.args):
            is_image = convolves and len(nn.shape_of(value)) == 4 and not self.precise
            format = graph.formats.of(value, 8 if is_image else graph.bits_for(value))
            type = tosa.tensor(nn.shape_of(value) or (1,), format.bits)
            graph.counts[value] = full(block.insert_arg(type, index), format)
        _write_ops(graph, op)
        results = [graph.stored(value) for value in returned(op)]
        lowered = function_from(op.sym_name.data, block, [result.value for result in results])
        record_ports(op, lowered)
        set_codings(
            lowered,
            [
                Coding(x.format.scale, x.format.zero, tuple(range(len(tosa.shape_of(x.value)))))
                for x in (*(graph.counts[value] for value in op.args), *results)
            ],
        )
        _report(op, lowered, graph.weight_errors)
        rewriter.replace(op, lowered)


@dataclass(frozen=True)
class ConvertNnToTosa(Pass):
    """Turn a legalised tensor model into integer TOSA, with scales from the calibration data.

    Products take int8, and what lies between other ops is int16. With `precise`, so is every
    result of a product that no other product reads.
    """

    name = "convert-nn-to-tosa"
    needs, leaves = (STATIC,), ("tosa",)
    exact: ClassVar[bool] = False
    precise: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, _ToIntegers(self.precise))
        if left := next((x for x in op.walk() if x.dialect_name() in ("nn", "ssm")), None):
            raise NmcError(f"{self.name} takes only tensor models, but found {left.name}", left)
        dce(op)
