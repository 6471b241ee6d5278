"""Interprets an integer TOSA graph bit for bit, on many samples at once."""

import math
from collections.abc import Callable

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.dialects.tosa import RoundingMode
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from ...dialects import tosa
from ...dialects.arrays import Tensor
from ...dialects.functions import returned
from ...dialects.ports.exports import codings_of
from ...dialects.ports.tensors import tensor_ports
from ...interpreter.execution.executable import Function
from ...interpreter.kernels import convolve, max_pool
from ...support.diagnostics import NmcError
from ..export_simulator import Kernel, Routine, in_chunks, joined

_PLAIN: dict[type[Operation], Callable[..., Tensor]] = {
    tosa.AddOp: np.add,
    tosa.SubOp: np.subtract,
    tosa.MaximumOp: np.maximum,
    tosa.MinimumOp: np.minimum,
    tosa.AbsOp: np.abs,
    tosa.IdentityOp: np.asarray,
}


def _require(holds: object, op: Operation, what: str) -> None:
    if not holds:
        raise NmcError(f"{op.name} meets {what}, for which TOSA defines no result", op)


def _rescale(op: tosa.RescaleOp, x: Tensor, *constants: Tensor) -> Tensor:
    multiplier, shift, before, after = (c[0].astype(np.int64) for c in constants)
    unsigned = op.input_unsigned.value.data or op.output_unsigned.value.data
    if unsigned or op.rounding_mode.data != RoundingMode.SINGLE_ROUND:
        raise NmcError("expected a signed rescale with SINGLE_ROUND", op)
    x, half, limit = x - before, 1 << (shift - 1), 1 << (tosa.bits_of(op.output) - 1)
    if op.scale32.value.data:
        _require(((x >= -half) & (x < half)).all(), op, "a value too large for its shift")
    return np.clip(((x * multiplier + half) >> shift) + after, -limit, limit - 1)


def _table(x: Tensor, table: Tensor) -> Tensor:
    if len(table) == 256:
        return table[x + 128]
    index = (x + 32768) >> 7
    return (table[index] << 7) + (table[index + 1] - table[index]) * (x & 127)


def _channels_first(x: Tensor) -> Tensor:
    return np.moveaxis(x, -1, -3)


def _convolve(
    op: tosa.ConvolutionOp, x: Tensor, weight: Tensor, bias: Tensor, *points: Tensor
) -> Tensor:
    if max(len(weight), len(bias)) > 1:
        raise NmcError("expected constant weights and biases", op)
    # Doubles hold these sums exactly, and BLAS multiplies them.
    x, weight = (x - points[0]).astype(np.float64), (weight[0] - points[1]).astype(np.float64)
    if depthwise := isinstance(op, tosa.DepthwiseConv2dOp):
        weight = np.moveaxis(weight.reshape(*weight.shape[:2], -1, 1), 2, 0)
    groups = x.shape[-1] if depthwise else 1
    total = convolve(_channels_first(x), _channels_first(weight), op.window, groups)
    return np.moveaxis(total, -3, -1).astype(np.int64) + bias[0]


def _shift(op: tosa.LeftShiftOp | tosa.RightShiftOp, x: Tensor, by: Tensor) -> Tensor:
    _require(by.min() >= 0 and by.max() <= 31, op, "a shift outside 0..31")
    if isinstance(op, tosa.LeftShiftOp):
        return (x << by).astype(np.int32).astype(np.int64)
    return (x + (1 << by >> 1 if op.round.value.data else 0)) >> by


def _compute(op: Operation, x: Tensor, *rest: Tensor) -> Tensor:
    """Operands and the result are int64, with a first axis of samples that may broadcast."""
    match op:
        case tosa.RescaleOp():
            return _rescale(op, x, *rest)
        case tosa.ClampOp():
            return np.clip(x, op.min_val.value.data, op.max_val.value.data)
        case tosa.TableOp():
            return _table(x, rest[0][0])
        case tosa.ClzOp():
            return np.where(x < 0, 0, 32 - np.frexp(x)[1]).astype(np.int64)
        case tosa.MulOp():
            shift = rest[1].item()
            return (x * rest[0] + (1 << shift >> 1)) >> shift
        case tosa.LeftShiftOp() | tosa.RightShiftOp():
            return _shift(op, x, rest[0])
        case tosa.ReduceSumOp():
            return x.sum(op.axis.value.data + 1, keepdims=True)
        case tosa.ReduceMaxOp():
            return x.max(op.axis.value.data + 1, keepdims=True)
        case tosa.ConvolutionOp():
            return _convolve(op, x, *rest)
        case tosa.MaxPool2dOp():
            return np.moveaxis(max_pool(_channels_first(x), op.window), -3, -1).astype(np.int64)
        case tosa.MatmulOp():
            return ((x - rest[1]).astype(np.float64) @ (rest[0] - rest[2])).astype(np.int64)
        case tosa.ReshapeOp():
            return x.reshape(len(x), *tosa.shape_of(op.output))
        case tosa.TransposeOp():
            return x.transpose(0, *(axis + 1 for axis in op.order))
        case tosa.SliceOp():
            return x[:, *map(slice, rest[0][0], rest[0][0] + rest[1][0])]
        case tosa.TileOp():
            return np.tile(x, (1, *rest[0][0]))
        case tosa.ReverseOp():
            return np.flip(x, op.axis.value.data + 1)
        case tosa.ConcatOp():
            return joined((x, *rest), op.axis.value.data + 1)
        case _:
            return _PLAIN[type(op)](x, *rest)


def _check(function: FuncOp) -> None:
    ports = [port for side in tensor_ports(function) for port in side]
    values, codings = [*function.args, *returned(function)], codings_of(function)
    for op in list(function.body.ops)[:-1]:
        if not isinstance(op, tosa.TosaOp | tosa.ConstShapeOp):
            raise NmcError(f"expected an integer op of TOSA, found {op.name}", op)
    try:
        shapes = [tosa.shape_of(value) for value in values]
        for op in function.body.ops:
            if isinstance(op, tosa.TosaOp):
                op.infer()
    except VerifyException as error:
        raise NmcError(str(error), function) from None
    if len(ports) != len(values) or any(
        len(coding.order) != len(shape)
        or tuple(n for _, n in sorted(zip(coding.order, shape, strict=True)))
        != (port.shape or (1,))
        for port, coding, shape in zip(ports, codings, shapes, strict=True)
    ):
        raise NmcError("the ports that are listed differ from the function's own", function)


def _kernel_of(op: Operation) -> Kernel:
    if (known := tosa.constant_value(op.results[0])) is not None:
        return lambda *x: [known[None]]

    def run(*operands: Tensor) -> list[Tensor]:
        y = _compute(op, *(np.asarray(x, np.int64) for x in operands))
        if isinstance(op, tosa.BinaryOp | tosa.ReduceSumOp | tosa.ConvolutionOp | tosa.MatmulOp):
            _require(y.min() >= -(2**31) and y.max() < 2**31, op, "an overflow")
        return [y]

    return run


def function(model: FuncOp) -> Function:
    """Takes and gives floats, by the codings of the ports."""
    _check(model)
    (takes, gives), codings = tensor_ports(model), codings_of(model)
    routine = Routine(model.body.block, _kernel_of)
    computed = (op for op in model.body.ops if isinstance(op, tosa.TosaOp) and op.operands)
    widest = max((math.prod(tosa.shape_of(op.output)) for op in computed), default=1)

    def in_floats(*inputs: Tensor) -> list[Tensor]:
        counts: list[Tensor] = []
        for arg, port, coding, x in zip(model.args, takes, codings, inputs, strict=False):
            if np.isnan(x).any():
                raise NmcError(f"input '{port.name}' holds NaN, which no integer stands for")
            counts.append(
                coding.encode(x.reshape(len(x), *(port.shape or (1,))), tosa.bits_of(arg))
            )
        results = zip(routine(*counts), gives, codings[len(takes) :], strict=True)
        return [coding.decode(y).reshape(-1, *port.shape) for y, port, coding in results]

    return lambda inputs, threads: in_chunks(in_floats, inputs, widest)
