"""Ops that compute each element from the same element of their broadcast operands."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Self

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import TensorType, f32, f64
from xdsl.ir import Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsolatedFromAbove, IsTerminator, Pure
from xdsl.utils.exceptions import VerifyException

from .. import syntax
from ..arrays import Shape
from ..scalar import Scalar, call
from .base import ConstantOp, TensorOp, broadcast_shape, shape_of, tensor


class ElementwiseOp(TensorOp, ABC):
    SCALAR_OP: ClassVar[Callable[..., Operation]]
    """The `arith` or `math` op that it applies, unless it has a `formula` of its own."""

    @abstractmethod
    def element(self, *operands: Scalar) -> Scalar:
        """One element of the result, as `arith` and `math` ops. Lowerings inline these."""

    def result_shape(self) -> Shape:
        return broadcast_shape(*map(shape_of, self.operands))


class BinaryOp(ElementwiseOp, ABC):
    lhs = operand_def(TensorType)
    rhs = operand_def(TensorType)

    def formula(self, x: Scalar, y: Scalar) -> Scalar:
        return call(self.SCALAR_OP, x, y)

    def element(self, *operands: Scalar) -> Scalar:
        return self.formula(*operands)


@irdl_op_definition
class AddOp(BinaryOp):
    """The elementwise sum, broadcasting as numpy does."""

    name = "nn.add"

    def formula(self, x: Scalar, y: Scalar) -> Scalar:
        return x + y


@irdl_op_definition
class SubOp(BinaryOp):
    """The difference."""

    name = "nn.sub"

    def formula(self, x: Scalar, y: Scalar) -> Scalar:
        return x - y


@irdl_op_definition
class MulOp(BinaryOp):
    """The elementwise product, broadcasting as numpy does."""

    name = "nn.mul"

    def formula(self, x: Scalar, y: Scalar) -> Scalar:
        return x * y


@irdl_op_definition
class DivOp(BinaryOp):
    """The quotient."""

    name = "nn.div"

    def formula(self, x: Scalar, y: Scalar) -> Scalar:
        return x / y


@irdl_op_definition
class PowOp(BinaryOp):
    """The first operand to the power of the second."""

    name = "nn.pow"
    SCALAR_OP: ClassVar = math.PowFOp


@irdl_op_definition
class FmodOp(BinaryOp):
    """The exact remainder of a division that rounds toward zero, as C's `fmodf`."""

    name = "nn.fmod"

    def formula(self, x: Scalar, y: Scalar) -> Scalar:
        # Long division. A digit of 28 bits times an f32 is exact in f64, and ten span any quotient.
        sizes = call(math.AbsFOp, x), call(math.AbsFOp, y)
        rest, divisor = (size.emit(arith.ExtFOp(size.value, f64)) for size in sizes)
        for digit in reversed(range(10)):
            unit = divisor * 2.0 ** (28 * digit)
            rest = rest - call(math.FloorOp, rest / unit) * unit
        rest = x.emit(arith.TruncFOp(rest.value, f32))
        return (sizes[0] < sizes[1]).select(x, (x < 0).select(rest * -1, rest))


@irdl_op_definition
class MaximumOp(BinaryOp):
    """The greater of each pair."""

    name = "nn.maximum"
    SCALAR_OP: ClassVar = arith.MaximumfOp


@irdl_op_definition
class MinimumOp(BinaryOp):
    """The lesser of each pair."""

    name = "nn.minimum"
    SCALAR_OP: ClassVar = arith.MinimumfOp


@irdl_op_definition
class GreaterOp(BinaryOp):
    """1 where the first operand exceeds the second, and 0 elsewhere."""

    name = "nn.greater"

    def formula(self, x: Scalar, y: Scalar) -> Scalar:
        return (x > y).select(1, x.like(0))


@irdl_op_definition
class EqualOp(BinaryOp):
    """1 where the operands are equal, and 0 elsewhere."""

    name = "nn.equal"

    def formula(self, x: Scalar, y: Scalar) -> Scalar:
        return x.equals(y).select(1, x.like(0))


@irdl_op_definition
class SelectOp(ElementwiseOp):
    """The second operand where the first is not 0, and the third elsewhere."""

    name = "nn.select"
    condition = operand_def(TensorType)
    if_true = operand_def(TensorType)
    if_false = operand_def(TensorType)

    def element(self, *operands: Scalar) -> Scalar:
        condition, if_true, if_false = operands
        return condition.differs(0).select(if_true, if_false)


class UnaryOp(ElementwiseOp, ABC):
    input = operand_def(TensorType)

    def formula(self, x: Scalar) -> Scalar:
        return call(self.SCALAR_OP, x)

    def element(self, *operands: Scalar) -> Scalar:
        return self.formula(*operands)


@irdl_op_definition
class AbsOp(UnaryOp):
    """The magnitude."""

    name = "nn.abs"
    SCALAR_OP: ClassVar = math.AbsFOp


@irdl_op_definition
class ExpOp(UnaryOp):
    """`e` to the power of each element."""

    name = "nn.exp"
    SCALAR_OP: ClassVar = math.ExpOp


@irdl_op_definition
class LogOp(UnaryOp):
    """The natural logarithm."""

    name = "nn.log"
    SCALAR_OP: ClassVar = math.LogOp


@irdl_op_definition
class SqrtOp(UnaryOp):
    """The square root."""

    name = "nn.sqrt"
    SCALAR_OP: ClassVar = math.SqrtOp


@irdl_op_definition
class SinOp(UnaryOp):
    """The sine."""

    name = "nn.sin"
    SCALAR_OP: ClassVar = math.SinOp


@irdl_op_definition
class CosOp(UnaryOp):
    """The cosine."""

    name = "nn.cos"
    SCALAR_OP: ClassVar = math.CosOp


@irdl_op_definition
class TanhOp(UnaryOp):
    """The hyperbolic tangent."""

    name = "nn.tanh"
    SCALAR_OP: ClassVar = math.TanhOp


@irdl_op_definition
class ErfOp(UnaryOp):
    """The error function."""

    name = "nn.erf"
    SCALAR_OP: ClassVar = math.ErfOp


@irdl_op_definition
class FloorOp(UnaryOp):
    """Rounds down."""

    name = "nn.floor"
    SCALAR_OP: ClassVar = math.FloorOp


@irdl_op_definition
class RoundOp(UnaryOp):
    """Rounds to the nearest integer, and a half to the even one."""

    name = "nn.round"
    SCALAR_OP: ClassVar = math.RoundEvenOp


@irdl_op_definition
class ReluOp(UnaryOp):
    """`max(x, 0)`."""

    name = "nn.relu"

    def formula(self, x: Scalar) -> Scalar:
        return x.at_least(0)


@irdl_op_definition
class SigmoidOp(UnaryOp):
    """`1 / (1 + exp(-x))`."""

    name = "nn.sigmoid"

    def formula(self, x: Scalar) -> Scalar:
        return x.like(1) / (call(math.ExpOp, 0 - x) + 1)


@irdl_op_definition
class SiluOp(UnaryOp):
    """`x * sigmoid(x)`."""

    name = "nn.silu"

    def formula(self, x: Scalar) -> Scalar:
        return x / (call(math.ExpOp, 0 - x) + 1)


@irdl_op_definition
class GeluOp(UnaryOp):
    """`x * (1 + erf(x / sqrt(2))) / 2`."""

    name = "nn.gelu"

    def formula(self, x: Scalar) -> Scalar:
        return x * 0.5 * (call(math.ErfOp, x * 0.5**0.5) + 1)


@irdl_op_definition
class SoftplusOp(UnaryOp):
    """`log(1 + exp(x))`, without overflow."""

    name = "nn.softplus"

    def formula(self, x: Scalar) -> Scalar:
        return x.at_least(0) + call(math.Log1pOp, call(math.ExpOp, 0 - call(math.AbsFOp, x)))


@irdl_op_definition
class ToInt8Op(UnaryOp):
    """Rounds as `nn.round` does, and saturates to -128..127. A target may store it in a byte."""

    name = "nn.to_int8"

    def formula(self, x: Scalar) -> Scalar:
        return call(math.RoundEvenOp, x).at_least(-128).at_most(127)


@irdl_op_definition
class FusedOp(ElementwiseOp):
    """Applies its region to each element. The region's elementwise ops act on `tensor<f32>`."""

    name = "nn.fused"
    inputs = var_operand_def(TensorType)
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove())

    @property
    def steps(self) -> Sequence[Operation]:
        return list(self.body.block.ops)[:-1]

    @property
    def yielded(self) -> SSAValue:
        if not isinstance(last := self.body.block.last_op, YieldOp):
            raise VerifyException("expected the region to end in nn.yield")
        return last.value

    def element(self, *operands: Scalar) -> Scalar:
        values: dict[SSAValue, Scalar] = dict(zip(self.body.block.args, operands, strict=True))
        for op in self.steps:
            if isinstance(op, ConstantOp):
                values[op.result] = operands[0].like(op.value.values.item())
            else:
                assert isinstance(op, ElementwiseOp)
                values[op.result] = op.element(*(values[value] for value in op.operands))
        return values[self.yielded]

    def verify_(self) -> None:
        if not self.inputs or self.body.block.arg_types != (tensor(()),) * len(self.inputs):
            raise VerifyException("expected operands, and an argument of tensor<f32> for each")
        shape_of(self.yielded)
        for op in self.steps:
            if not isinstance(op, ElementwiseOp | ConstantOp) or shape_of(op.result):
                raise VerifyException(f"expected elementwise ops on tensor<f32>, found {op.name}")
        super().verify_()

    def print(self, printer: Printer) -> None:
        super().print(printer)
        printer.print_string(" ")
        printer.print_region(self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = super().parse(parser)
        body: Region = parser.parse_region()
        op.add_region(body)
        return op


@irdl_op_definition
class YieldOp(IRDLOperation):
    """Ends an `nn.fused` with the element that it gives."""

    name = "nn.yield"
    value = operand_def(TensorType)
    traits = traits_def(IsTerminator(), HasParent(FusedOp), Pure())

    def __init__(self, value: SSAValue) -> None:
        super().__init__(operands=[value])

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.value)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls(syntax.parse_operand(parser))
