"""xDSL's `tosa` dialect, with the integer ops that it lacks and the limits of TOSA 1.0."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self, cast

import numpy as np
from xdsl.dialects import tosa as upstream
from xdsl.dialects.builtin import (
    I32,
    I64,
    BoolAttr,
    BytesAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntAttr,
    IntegerAttr,
    IntegerType,
    TensorType,
    i32,
)
from xdsl.dialects.tosa import TOSA, NanModeAttr, RoundingMode, RoundingModeAttr
from xdsl.ir import Attribute, Dialect, Operation, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from .arrays import Shape, Tensor
from .nn import broadcast_shape
from .window import Window

# Level 8k.
MAX_RANK, MAX_WINDOW, MAX_TENSORS, MAX_BYTES = 6, 8192, 64, 2**31 - 1

UPSTREAM = {op.name: op for op in upstream.TOSA.operations}


@irdl_attr_definition
class ShapeType(ParametrizedAttribute, TypeAttribute):
    """A list of sizes that is known when compiling: `!tosa.shape<4>`."""

    name = "tosa.shape"
    rank: IntAttr

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{self.rank.data}>")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            return [IntAttr(parser.parse_integer(allow_negative=False))]


def tensor(shape: Sequence[int], bits: int) -> TensorType:
    return TensorType(IntegerType(bits), shape)


def _integers(type: Attribute) -> tuple[Shape, int] | None:
    # An unrolled scan asks this very often, and xDSL's `isa` is slow.
    if not isinstance(type, TensorType):
        return None
    known = cast(TensorType, type)
    shape, element = known.get_shape(), known.element_type
    bits = cast(IntegerType, element).bitwidth if isinstance(element, IntegerType) else 0
    return (shape, bits) if bits in (8, 16, 32) and min(shape, default=0) >= 0 else None


def _described(value: SSAValue) -> tuple[Shape, int]:
    if (found := _integers(value.type)) is None:
        raise VerifyException(f"expected a static tensor of i8, i16 or i32, found {value.type}")
    return found


def shape_of(value: SSAValue) -> Shape:
    return _described(value)[0]


def bits_of(value: SSAValue, *allowed: int) -> int:
    if (bits := _described(value)[1]) not in (allowed or (bits,)):
        expected = " or ".join(f"i{width}" for width in allowed)
        raise VerifyException(f"expected a tensor of {expected}, found {value.type}")
    return bits


def integer_type(bits: int) -> np.dtype[Any]:
    return np.dtype(f"<i{bits // 8}")


def numbers(attr: DenseArrayBase[IntegerType], count: int) -> Shape:
    if len(values := attr.get_values()) != count:
        raise VerifyException(f"expected {count} numbers, found {list(values)}")
    return values


def constant_value(value: SSAValue) -> Tensor | None:
    if isinstance(op := value.owner, ConstShapeOp):
        return np.frombuffer(op.values.data.data, "<i8")
    if isinstance(op, ConstOp):
        flat = np.frombuffer(op.values.data.data, integer_type(bits_of(value)))
        return flat.reshape(shape_of(value))
    return None


def required_constant(value: SSAValue, role: str, shape: Shape | None = None) -> Tensor:
    if (known := constant_value(value)) is None:
        raise VerifyException(f"expected {role} to be a constant")
    if shape is not None and known.shape != shape:
        raise VerifyException(f"expected {role} of shape {list(shape)}, found {list(known.shape)}")
    return known


def check_zero_point(point: SSAValue, bits: int) -> None:
    bits_of(point, bits)
    if required_constant(point, "a zero point", (1,)).item() and bits != 8:
        raise VerifyException(f"only i8 may have a zero point other than 0, found i{bits}")


class TosaOp(IRDLOperation, ABC):
    """Prints in generic form, the only one that every release of Arm's tools reads.

    Where xDSL has an op of the same name, its syntax is still read, and on anything but integers
    it still decides what is valid.
    """

    output = result_def(TensorType)
    traits = traits_def(Pure())

    @abstractmethod
    def infer(self) -> tuple[Shape, int]:
        """The shape and the bits of the result. Checks the operands, too."""

    @classmethod
    def of(cls, *operands: SSAValue, bits: int = 32, **properties: Attribute) -> Self:
        """Build the op. `bits` is the result's width where the operands do not decide it."""
        untyped = cls.create(
            operands=operands, properties=properties, result_types=[tensor((), bits)]
        )
        try:
            result = tensor(*untyped.infer())
        finally:
            untyped.drop_all_references()
        return cls.create(operands=operands, properties=properties, result_types=[result])

    def verify_(self) -> None:
        if self.name in UPSTREAM and not _on_integers(self):
            twin = _as(UPSTREAM[self.name], self)
            try:
                return twin.verify()
            finally:
                twin.drop_all_references()
        shape, bits = self.infer()
        if tensor(shape, bits) != self.output.type:
            raise VerifyException(
                f"expected result {tensor(shape, bits)}, found {self.output.type}"
            )
        if len(shape) > MAX_RANK or 0 in shape or math.prod(shape) * bits // 8 > MAX_BYTES:
            raise VerifyException(
                f"level 8k allows {MAX_RANK} axes and 1 to {MAX_BYTES} bytes, "
                f"found {self.output.type}"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        if cls.name not in UPSTREAM:
            parser.raise_error(f'expected the generic form, "{cls.name}"(...)')
        if not _on_integers(theirs := UPSTREAM[cls.name].parse(parser)):
            return theirs
        ours = _as(cls, theirs)
        theirs.drop_all_references()
        return ours


def _on_integers(op: Operation) -> bool:
    return all(map(_integers, (*op.operand_types, *op.result_types)))


def _as(kind: type[Operation], op: Operation) -> Operation:
    return kind.create(
        operands=op.operands,
        result_types=op.result_types,
        properties=op.properties,
        attributes=op.attributes,
    )


@irdl_op_definition
class ConstOp(TosaOp):
    """A tensor known at compile time."""

    name = "tosa.const"
    values = prop_def(DenseIntOrFPElementsAttr)

    @classmethod
    def holding(cls, values: Any, bits: int) -> Self:
        array = np.asarray(values, integer_type(bits))
        type = TensorType(IntegerType(bits), array.shape)
        dense = DenseIntOrFPElementsAttr(type, BytesAttr(array.tobytes()))
        return cls.create(properties={"values": dense}, result_types=[type])

    def infer(self) -> tuple[Shape, int]:
        shape, bits = shape_of(self.output), bits_of(self.output)
        size = math.prod(shape) * bits // 8
        if self.values.get_type() != self.output.type or len(self.values.data.data) != size:
            raise VerifyException(f"expected the {size} bytes of a {self.output.type}")
        return shape, bits


@irdl_op_definition
class ConstShapeOp(IRDLOperation):
    """Sizes or offsets, one for each axis."""

    name = "tosa.const_shape"
    values = prop_def(DenseIntOrFPElementsAttr)
    output = result_def(ShapeType)
    traits = traits_def(Pure())

    def __init__(self, sizes: Sequence[int]) -> None:
        data = BytesAttr(np.asarray(sizes, "<i8").tobytes())
        dense = DenseIntOrFPElementsAttr(TensorType(IndexType(), [len(sizes)]), data)
        super().__init__(
            properties={"values": dense}, result_types=[ShapeType(IntAttr(len(sizes)))]
        )

    def verify_(self) -> None:
        expected = TensorType(IndexType(), [rank := self.output.type.rank.data])
        if self.values.get_type() != expected or len(self.values.data.data) != 8 * rank:
            raise VerifyException(f"expected the values of a {expected}")


SHIFTS = 2, 62


class UnaryOp(TosaOp, ABC):
    input = operand_def(TensorType)

    def infer(self) -> tuple[Shape, int]:
        return shape_of(self.input), bits_of(self.input, 32)


@irdl_op_definition
class RescaleOp(UnaryOp):
    """`((x - input_zp) * multiplier + 2^(shift - 1) >> shift) + output_zp`, saturated."""

    name = "tosa.rescale"
    input = operand_def(TensorType)
    multiplier = operand_def(TensorType)
    shift = operand_def(TensorType)
    input_zp = operand_def(TensorType)
    output_zp = operand_def(TensorType)
    scale32 = prop_def(BoolAttr)
    rounding_mode = prop_def(
        RoundingModeAttr, default_value=RoundingModeAttr(RoundingMode.SINGLE_ROUND)
    )
    per_channel = prop_def(BoolAttr)
    input_unsigned = prop_def(BoolAttr)
    output_unsigned = prop_def(BoolAttr)

    def infer(self) -> tuple[Shape, int]:
        shape = shape_of(self.input)
        count = shape[-1:] if self.per_channel.value.data else (1,)
        bits_of(self.multiplier, 32 if self.scale32.value.data else 16)
        bits_of(self.shift, 8)
        if (least := required_constant(self.multiplier, "a multiplier", count).min()) < 0:
            raise VerifyException(f"expected a multiplier of at least 0, found {least}")
        shifts = required_constant(self.shift, "a shift", count)
        if (wrong := shifts[(shifts < SHIFTS[0]) | (shifts > SHIFTS[1])]).size:
            raise VerifyException(f"expected a shift in {SHIFTS[0]}..{SHIFTS[1]}, found {wrong[0]}")
        if not (self.input_unsigned.value.data or self.output_unsigned.value.data):
            check_zero_point(self.input_zp, bits_of(self.input))
            check_zero_point(self.output_zp, bits_of(self.output))
        return shape, bits_of(self.output)


@irdl_op_definition
class ClampOp(UnaryOp):
    """Limits each element to `min_val`..`max_val`."""

    name = "tosa.clamp"
    min_val = prop_def(IntegerAttr | FloatAttr)
    max_val = prop_def(IntegerAttr | FloatAttr)
    nan_mode = opt_prop_def(NanModeAttr)

    def infer(self) -> tuple[Shape, int]:
        bits, low, high = bits_of(self.input, 8, 16), self.min_val, self.max_val
        if not (isa(low, IntegerAttr) and low.type == high.type == IntegerType(bits)):
            raise VerifyException(f"expected limits of type i{bits}")
        if low.value.data > high.value.data:
            raise VerifyException(f"expected min_val <= max_val, found {low} and {high}")
        return shape_of(self.input), bits


@irdl_op_definition
class TableOp(UnaryOp):
    """Looks i8 up among 256 entries, or interpolates i16 between 513, giving 7 bits more."""

    name = "tosa.table"
    input = operand_def(TensorType)
    table = operand_def(TensorType)

    def infer(self) -> tuple[Shape, int]:
        bits = bits_of(self.table, bits_of(self.input, 8, 16))
        entries = required_constant(self.table, "a table", (256 if bits == 8 else 513,))
        steps = np.diff(entries.astype(np.int64))
        if steps.min() < -(2**15) or steps.max() >= 2**15:
            raise VerifyException("expected adjacent entries whose difference fits i16")
        return shape_of(self.input), 8 if bits == 8 else 32


@irdl_op_definition
class AbsOp(UnaryOp):
    """The magnitude."""

    name = "tosa.abs"


@irdl_op_definition
class ClzOp(UnaryOp):
    """The number of leading zero bits."""

    name = "tosa.clz"


class BinaryOp(TosaOp, ABC):
    input1 = operand_def(TensorType)
    input2 = operand_def(TensorType)
    WIDTHS: ClassVar[tuple[int, ...]] = (32,)

    def infer(self) -> tuple[Shape, int]:
        bits_of(self.input2, bits_of(self.input1, *self.WIDTHS))
        first, second = shape_of(self.input1), shape_of(self.input2)
        if len(first) != len(second):
            raise VerifyException(f"expected equal ranks, found {len(first)} and {len(second)}")
        return broadcast_shape(first, second), 32


@irdl_op_definition
class AddOp(BinaryOp):
    """The sum, which must fit i32."""

    name = "tosa.add"


@irdl_op_definition
class SubOp(BinaryOp):
    """The difference, which must fit i32."""

    name = "tosa.sub"


@irdl_op_definition
class MulOp(BinaryOp):
    """The product in i32. One of i32 operands may be shifted right, with rounding."""

    name = "tosa.mul"
    input1 = operand_def(TensorType)
    input2 = operand_def(TensorType)
    shift = operand_def(TensorType)
    WIDTHS: ClassVar[tuple[int, ...]] = (8, 16, 32)

    def infer(self) -> tuple[Shape, int]:
        bits_of(self.shift, 8)
        most = 63 if bits_of(self.input1) == 32 else 0
        if not 0 <= (shift := required_constant(self.shift, "a shift", (1,)).item()) <= most:
            raise VerifyException(f"expected a shift in 0..{most}, found {shift}")
        return super().infer()


@irdl_op_definition
class MaximumOp(BinaryOp):
    """The greater of each pair."""

    name = "tosa.maximum"
    nan_mode = opt_prop_def(NanModeAttr)


@irdl_op_definition
class MinimumOp(BinaryOp):
    """The lesser of each pair."""

    name = "tosa.minimum"
    nan_mode = opt_prop_def(NanModeAttr)


@irdl_op_definition
class LeftShiftOp(BinaryOp):
    """Shifts left by 0 to 31 bits."""

    name = "tosa.logical_left_shift"


@irdl_op_definition
class RightShiftOp(BinaryOp):
    """Shifts right by 0 to 31 bits, keeping the sign, and with `round` rounding a half up."""

    name = "tosa.arithmetic_right_shift"
    round = prop_def(BoolAttr)


def checked_axis(axis: IntegerAttr[I32], value: SSAValue) -> int:
    if not 0 <= axis.value.data < len(shape_of(value)):
        raise VerifyException(f"{value.type} has no axis {axis.value.data}")
    return axis.value.data


class ReduceOp(TosaOp, ABC):
    input = operand_def(TensorType)
    axis = prop_def(IntegerAttr[I32])
    WIDTHS: ClassVar[tuple[int, ...]] = (32,)

    def infer(self) -> tuple[Shape, int]:
        shape, axis = shape_of(self.input), checked_axis(self.axis, self.input)
        return (*shape[:axis], 1, *shape[axis + 1 :]), bits_of(self.input, *self.WIDTHS)


@irdl_op_definition
class ReduceSumOp(ReduceOp):
    """The sum along an axis, which stays, with size 1."""

    name = "tosa.reduce_sum"


@irdl_op_definition
class ReduceMaxOp(ReduceOp):
    """The greatest value along an axis, which stays, with size 1."""

    name = "tosa.reduce_max"
    nan_mode = opt_prop_def(NanModeAttr)
    WIDTHS: ClassVar[tuple[int, ...]] = (8, 16, 32)


def sizes_of(value: SSAValue, rank: int | None = None, least: int = 1) -> Shape:
    sizes = tuple(required_constant(value, "a shape", None if rank is None else (rank,)).tolist())
    if min(sizes, default=least) < least:
        raise VerifyException(f"expected numbers of at least {least}, found {list(sizes)}")
    return sizes


@irdl_op_definition
class IdentityOp(TosaOp):
    """A copy."""

    name = "tosa.identity"
    input = operand_def(TensorType)

    def infer(self) -> tuple[Shape, int]:
        return shape_of(self.input), bits_of(self.input)


@irdl_op_definition
class ReshapeOp(TosaOp):
    """The same elements in row-major order, under another shape."""

    name = "tosa.reshape"
    input = operand_def(TensorType)
    shape = operand_def(ShapeType)

    def infer(self) -> tuple[Shape, int]:
        if math.prod(shape := sizes_of(self.shape)) != math.prod(shape_of(self.input)):
            raise VerifyException(f"cannot reshape {self.input.type} to {list(shape)}")
        return shape, bits_of(self.input)


@irdl_op_definition
class TransposeOp(TosaOp):
    """Axis k of the result is axis `perms[k]` of the operand."""

    name = "tosa.transpose"
    input = operand_def(TensorType)
    perms = prop_def(DenseArrayBase[I32])

    @property
    def order(self) -> Shape:
        return self.perms.get_values()

    def infer(self) -> tuple[Shape, int]:
        if sorted(self.order) != list(range(len(shape := shape_of(self.input)))):
            raise VerifyException(
                f"expected each of the {len(shape)} axes once, found {list(self.order)}"
            )
        return tuple(shape[axis] for axis in self.order), bits_of(self.input)


@irdl_op_definition
class SliceOp(TosaOp):
    """The block of `size` elements from `start` on."""

    name = "tosa.slice"
    input = operand_def(TensorType)
    start = operand_def(ShapeType)
    size = operand_def(ShapeType)

    def infer(self) -> tuple[Shape, int]:
        shape = shape_of(self.input)
        start, size = sizes_of(self.start, len(shape), 0), sizes_of(self.size, len(shape))
        if any(a + n > whole for a, n, whole in zip(start, size, shape, strict=True)):
            raise VerifyException(f"{list(size)} from {list(start)} on leaves {self.input.type}")
        return size, bits_of(self.input)


@irdl_op_definition
class TileOp(TosaOp):
    """Repeats the whole tensor along each axis."""

    name = "tosa.tile"
    input = operand_def(TensorType)
    multiples = operand_def(ShapeType)

    def infer(self) -> tuple[Shape, int]:
        times = sizes_of(self.multiples, len(shape := shape_of(self.input)))
        return tuple(n * k for n, k in zip(shape, times, strict=True)), bits_of(self.input)


@irdl_op_definition
class ReverseOp(TosaOp):
    """Flips an axis."""

    name = "tosa.reverse"
    input = operand_def(TensorType)
    axis = prop_def(IntegerAttr[I32])

    def infer(self) -> tuple[Shape, int]:
        checked_axis(self.axis, self.input)
        return shape_of(self.input), bits_of(self.input)


@irdl_op_definition
class ConcatOp(TosaOp):
    """Joins tensors along an axis."""

    name = "tosa.concat"
    inputs = var_operand_def(TensorType)
    axis = prop_def(IntegerAttr[I32])

    def infer(self) -> tuple[Shape, int]:
        if not 1 <= len(self.inputs) <= MAX_TENSORS:
            raise VerifyException(
                f"level 8k joins 1 to {MAX_TENSORS} tensors, found {len(self.inputs)}"
            )
        axis, bits = checked_axis(self.axis, self.inputs[0]), bits_of(self.inputs[0])
        shapes = [shape_of(value) for value in self.inputs if bits_of(value, bits)]
        if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
            raise VerifyException(f"expected shapes that differ only in axis {axis}")
        return (*shapes[0][:axis], sum(s[axis] for s in shapes), *shapes[0][axis + 1 :]), bits


def _axes(value: SSAValue, rank: int) -> Shape:
    if len(shape := shape_of(value)) != rank:
        raise VerifyException(f"expected {rank} axes, found {value.type}")
    return shape


def leftover(window: Window, image: Shape) -> Shape:
    """The rows and columns of the padded image that lie past the last window."""
    padded = (image[a] + window.padding[a] + window.padding[a + 2] for a in (0, 1))
    return tuple((n - k) % s for n, k, s in zip(padded, window.extent, window.stride, strict=True))


class WindowOp(TosaOp, ABC):
    input = operand_def(TensorType)
    pad = prop_def(DenseArrayBase[I64])
    stride = prop_def(DenseArrayBase[I64])

    @abstractmethod
    def taps(self) -> tuple[Shape, Shape]:
        """The window's size and dilation."""

    @property
    def window(self) -> Window:
        (size, dilation), (top, bottom, left, right) = self.taps(), numbers(self.pad, 4)
        return Window(size, numbers(self.stride, 2), (top, left, bottom, right), dilation)

    def positions(self) -> Shape:
        """The result's shape without its channels."""
        shape, window = _axes(self.input, 4), self.window
        spans = (k * d for k, d in zip(window.size, window.dilation, strict=True))
        if (most := max(*spans, *window.stride, *window.padding)) > MAX_WINDOW:
            raise VerifyException(
                f"level 8k allows windows, strides and padding up to {MAX_WINDOW}, found {most}"
            )
        image = window.output(shape[1:3])
        if any(spare := leftover(window, shape[1:3])):
            raise VerifyException(
                f"expected the last window to end with the padded input, found {list(spare)} left"
            )
        return shape[0], *image


class ConvolutionOp(WindowOp, ABC):
    input = operand_def(TensorType)
    weight = operand_def(TensorType)
    bias = operand_def(TensorType)
    input_zp = operand_def(TensorType)
    weight_zp = operand_def(TensorType)
    dilation = prop_def(DenseArrayBase[I64])
    acc_type = prop_def(Attribute)

    @abstractmethod
    def channels(self) -> tuple[int, int]:
        """The input and the output channels of the weights."""

    def infer(self) -> tuple[Shape, int]:
        check_zero_point(self.input_zp, bits_of(self.input, 8))
        check_zero_point(self.weight_zp, bits_of(self.weight, 8))
        bits_of(self.bias, 32)
        positions, (inputs, outputs) = self.positions(), self.channels()
        if self.acc_type != i32:
            raise VerifyException(f"expected an acc_type of i32, found {self.acc_type}")
        if shape_of(self.input)[3] != inputs or shape_of(self.bias) not in ((outputs,), (1,)):
            raise VerifyException(
                f"expected {inputs} input channels and {outputs} biases, "
                f"found {self.input.type} and {self.bias.type}"
            )
        return (*positions, outputs), 32


@irdl_op_definition
class Conv2dOp(ConvolutionOp):
    """Cross-correlates with [outputs, rows, columns, inputs] weights, and adds the bias."""

    name = "tosa.conv2d"

    def taps(self) -> tuple[Shape, Shape]:
        return _axes(self.weight, 4)[1:3], numbers(self.dilation, 2)

    def channels(self) -> tuple[int, int]:
        return shape_of(self.weight)[3], shape_of(self.weight)[0]


@irdl_op_definition
class DepthwiseConv2dOp(ConvolutionOp):
    """Filters each channel alone, with [rows, columns, inputs, outputs for each] weights."""

    name = "tosa.depthwise_conv2d"

    def taps(self) -> tuple[Shape, Shape]:
        return _axes(self.weight, 4)[:2], numbers(self.dilation, 2)

    def channels(self) -> tuple[int, int]:
        *_, inputs, each = shape_of(self.weight)
        return inputs, inputs * each


@irdl_op_definition
class MaxPool2dOp(WindowOp):
    """The greatest value in each window."""

    name = "tosa.max_pool2d"
    kernel = prop_def(DenseArrayBase[I64])
    nan_mode = opt_prop_def(NanModeAttr)

    def taps(self) -> tuple[Shape, Shape]:
        return numbers(self.kernel, 2), (1, 1)

    def infer(self) -> tuple[Shape, int]:
        window = self.window
        if any(pad >= size for pad, size in zip(window.padding, window.size * 2, strict=True)):
            raise VerifyException("expected less padding than the window's size")
        return (*self.positions(), shape_of(self.input)[3]), bits_of(self.input, 8, 16)


@irdl_op_definition
class MatmulOp(TosaOp):
    """Multiplies [batch, rows, inner] by [batch, inner, columns], less their zero points."""

    name = "tosa.matmul"
    a = operand_def(TensorType)
    b = operand_def(TensorType)
    a_zp = operand_def(TensorType)
    b_zp = operand_def(TensorType)

    def infer(self) -> tuple[Shape, int]:
        check_zero_point(self.a_zp, bits_of(self.a, 8))
        check_zero_point(self.b_zp, bits_of(self.b, 8))
        (batch, rows, inner), other = _axes(self.a, 3), _axes(self.b, 3)
        if other[:2] != (batch, inner):
            raise VerifyException(f"cannot multiply {self.a.type} and {self.b.type}")
        return (batch, rows, other[2]), 32


_OURS: list[type[Operation]] = [
    AbsOp,
    AddOp,
    ClampOp,
    ClzOp,
    LeftShiftOp,
    MaximumOp,
    MinimumOp,
    MulOp,
    ReduceMaxOp,
    ReduceSumOp,
    RescaleOp,
    RightShiftOp,
    SubOp,
    TableOp,
    ConstOp,
    ConstShapeOp,
    ConcatOp,
    IdentityOp,
    ReshapeOp,
    ReverseOp,
    SliceOp,
    TileOp,
    TransposeOp,
    Conv2dOp,
    DepthwiseConv2dOp,
    MatmulOp,
    MaxPool2dOp,
]
DIALECT = Dialect(
    "tosa",
    [*{op.name: op for op in (*TOSA.operations, *_OURS)}.values()],
    [*TOSA.attributes, ShapeType],
)
