"""Ops that compute each element from the same element of their broadcast operands."""

from abc import ABC, abstractmethod

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import TensorType, f32, f64
from xdsl.irdl import irdl_op_definition, operand_def

from ..arrays import Shape
from ..scalar import Scalar, call
from .base import TensorOp, broadcast_shape, shape_of


class ElementwiseOp(TensorOp, ABC):
    @abstractmethod
    def element(self, *operands: Scalar) -> Scalar:
        """One element of the result, as `arith` and `math` ops. Lowerings take the meaning here."""

    def result_shape(self) -> Shape:
        return broadcast_shape(*map(shape_of, self.operands))


class BinaryOp(ElementwiseOp, ABC):
    lhs = operand_def(TensorType)
    rhs = operand_def(TensorType)

    @staticmethod
    @abstractmethod
    def formula(x: Scalar, y: Scalar) -> Scalar: ...

    def element(self, *operands: Scalar) -> Scalar:
        return self.formula(*operands)


@irdl_op_definition
class AddOp(BinaryOp):
    """The elementwise sum, broadcasting as numpy does."""

    name = "nn.add"

    @staticmethod
    def formula(x: Scalar, y: Scalar) -> Scalar:
        return x + y


@irdl_op_definition
class SubOp(BinaryOp):
    """The difference."""

    name = "nn.sub"

    @staticmethod
    def formula(x: Scalar, y: Scalar) -> Scalar:
        return x - y


@irdl_op_definition
class MulOp(BinaryOp):
    """The elementwise product, broadcasting as numpy does."""

    name = "nn.mul"

    @staticmethod
    def formula(x: Scalar, y: Scalar) -> Scalar:
        return x * y


@irdl_op_definition
class DivOp(BinaryOp):
    """The quotient."""

    name = "nn.div"

    @staticmethod
    def formula(x: Scalar, y: Scalar) -> Scalar:
        return x / y


@irdl_op_definition
class PowOp(BinaryOp):
    """The first operand to the power of the second."""

    name = "nn.pow"

    @staticmethod
    def formula(x: Scalar, y: Scalar) -> Scalar:
        return call(math.PowFOp, x, y)


@irdl_op_definition
class FmodOp(BinaryOp):
    """The exact remainder of a division that rounds toward zero, as C's `fmodf`."""

    name = "nn.fmod"

    @staticmethod
    def formula(x: Scalar, y: Scalar) -> Scalar:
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

    @staticmethod
    def formula(x: Scalar, y: Scalar) -> Scalar:
        return call(arith.MaximumfOp, x, y)


@irdl_op_definition
class MinimumOp(BinaryOp):
    """The lesser of each pair."""

    name = "nn.minimum"

    @staticmethod
    def formula(x: Scalar, y: Scalar) -> Scalar:
        return call(arith.MinimumfOp, x, y)


@irdl_op_definition
class GreaterOp(BinaryOp):
    """1 where the first operand exceeds the second, and 0 elsewhere."""

    name = "nn.greater"

    @staticmethod
    def formula(x: Scalar, y: Scalar) -> Scalar:
        return (x > y).select(1, x.like(0))


@irdl_op_definition
class EqualOp(BinaryOp):
    """1 where the operands are equal, and 0 elsewhere."""

    name = "nn.equal"

    @staticmethod
    def formula(x: Scalar, y: Scalar) -> Scalar:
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
