"""Functions of one element."""

from abc import ABC, abstractmethod

from xdsl.dialects import math
from xdsl.dialects.builtin import TensorType
from xdsl.irdl import irdl_op_definition, operand_def

from ..scalar import Scalar, call
from .elementwise import ElementwiseOp


class UnaryOp(ElementwiseOp, ABC):
    input = operand_def(TensorType)

    @staticmethod
    @abstractmethod
    def formula(x: Scalar) -> Scalar: ...

    def element(self, *operands: Scalar) -> Scalar:
        return self.formula(*operands)


@irdl_op_definition
class AbsOp(UnaryOp):
    """The magnitude."""

    name = "nn.abs"

    @staticmethod
    def formula(x: Scalar) -> Scalar:
        return call(math.AbsFOp, x)


@irdl_op_definition
class ExpOp(UnaryOp):
    """`e` to the power of each element."""

    name = "nn.exp"

    @staticmethod
    def formula(x: Scalar) -> Scalar:
        return call(math.ExpOp, x)


@irdl_op_definition
class LogOp(UnaryOp):
    """The natural logarithm."""

    name = "nn.log"

    @staticmethod
    def formula(x: Scalar) -> Scalar:
        return call(math.LogOp, x)


@irdl_op_definition
class SqrtOp(UnaryOp):
    """The square root."""

    name = "nn.sqrt"

    @staticmethod
    def formula(x: Scalar) -> Scalar:
        return call(math.SqrtOp, x)


@irdl_op_definition
class SinOp(UnaryOp):
    """The sine."""

    name = "nn.sin"

    @staticmethod
    def formula(x: Scalar) -> Scalar:
        return call(math.SinOp, x)


@irdl_op_definition
class CosOp(UnaryOp):
    """The cosine."""

    name = "nn.cos"

    @staticmethod
    def formula(x: Scalar) -> Scalar:
        return call(math.CosOp, x)


@irdl_op_definition
class TanhOp(UnaryOp):
    """The hyperbolic tangent."""

    name = "nn.tanh"

    @staticmethod
    def formula(x: Scalar) -> Scalar:
        return call(math.TanhOp, x)


@irdl_op_definition
class ErfOp(UnaryOp):
    """The error function."""

    name = "nn.erf"

    @staticmethod
    def formula(x: Scalar) -> Scalar:
        return call(math.ErfOp, x)


@irdl_op_definition
class FloorOp(UnaryOp):
    """Rounds down."""

    name = "nn.floor"

    @staticmethod
    def formula(x: Scalar) -> Scalar:
        return call(math.FloorOp, x)


@irdl_op_definition
class RoundOp(UnaryOp):
    """Rounds to the nearest whole number, and a half to the even one."""

    name = "nn.round"

    @staticmethod
    def formula(x: Scalar) -> Scalar:
        return call(math.RoundEvenOp, x)


@irdl_op_definition
class ReluOp(UnaryOp):
    """`max(x, 0)`."""

    name = "nn.relu"

    @staticmethod
    def formula(x: Scalar) -> Scalar:
        return x.at_least(0)


@irdl_op_definition
class SigmoidOp(UnaryOp):
    """`1 / (1 + exp(-x))`."""

    name = "nn.sigmoid"

    @staticmethod
    def formula(x: Scalar) -> Scalar:
        return x.like(1) / (call(math.ExpOp, 0 - x) + 1)


@irdl_op_definition
class SiluOp(UnaryOp):
    """`x * sigmoid(x)`."""

    name = "nn.silu"

    @staticmethod
    def formula(x: Scalar) -> Scalar:
        return x / (call(math.ExpOp, 0 - x) + 1)


@irdl_op_definition
class GeluOp(UnaryOp):
    """`x * (1 + erf(x / sqrt(2))) / 2`."""

    name = "nn.gelu"

    @staticmethod
    def formula(x: Scalar) -> Scalar:
        return x * 0.5 * (call(math.ErfOp, x * 0.5**0.5) + 1)


@irdl_op_definition
class SoftplusOp(UnaryOp):
    """`log(1 + exp(x))`, without overflow."""

    name = "nn.softplus"

    @staticmethod
    def formula(x: Scalar) -> Scalar:
        return x.at_least(0) + call(math.Log1pOp, call(math.ExpOp, 0 - call(math.AbsFOp, x)))


@irdl_op_definition
class ToInt8Op(UnaryOp):
    """Rounds as `nn.round` does, and saturates to -128..127. A target may store it in a byte."""

    name = "nn.to_int8"

    @staticmethod
    def formula(x: Scalar) -> Scalar:
        return call(math.RoundEvenOp, x).at_least(-128).at_most(127)
