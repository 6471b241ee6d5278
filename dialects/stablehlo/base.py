"""What the ops share, and those that act on each element."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, TensorType, f32, i1, i32
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ..arrays import Shape
from ..dense import dense_values
from .attributes import DirectionAttr

INDEX = TensorType(i32, ())


def type_of(value: SSAValue) -> TensorType:
    type = value.type
    if not isa(type, TensorType) or type.element_type not in (f32, i32, i1):
        raise VerifyException(f"expected a tensor of f32, i32 or i1, found {type}")
    if min(type.get_shape(), default=1) < 1:
        raise VerifyException(f"expected a static, non-empty shape, found {type}")
    return type


def dims(value: SSAValue) -> Shape:
    return type_of(value).get_shape()


def expect(holds: object, expected: str) -> None:
    if not holds:
        raise VerifyException(f"expected {expected}")


class HloOp(IRDLOperation, ABC):
    """An op with one result, whose type follows from the rest."""

    ARITY: ClassVar[int | None] = 1
    inputs = var_operand_def(TensorType)
    result = result_def(TensorType)
    traits = traits_def(Pure())

    @abstractmethod
    def result_shape(self) -> Shape:
        """Checks the operands, too."""

    def result_element(self) -> Attribute:
        return type_of(self.inputs[0]).element_type

    @classmethod
    def of(
        cls,
        *operands: SSAValue,
        like: Attribute = INDEX,
        regions: Sequence[Region] = (),
        **properties: Attribute,
    ) -> Self:
        """Build the op. `like` is the type of a result that the operands do not decide."""
        op = cls.create(operands=operands, properties=properties, result_types=[like])
        try:
            types = [TensorType(op.result_element(), op.result_shape())]
        finally:
            op.drop_all_references()
        return cls.create(
            operands=operands, properties=properties, result_types=types, regions=regions
        )

    def verify_(self) -> None:
        count = len([*map(type_of, self.inputs)])
        expect(count == self.ARITY or (count and self.ARITY is None), self._arity(count))
        shape = self.result_shape()
        expected = TensorType(self.result_element(), shape)
        expect(type_of(self.result) == expected, f"result {expected}, found {self.result.type}")

    def _arity(self, found: int) -> str:
        return f"{'some' if self.ARITY is None else self.ARITY} operands, found {found}"


@irdl_op_definition
class ConstantOp(HloOp):
    """A tensor known at compile time."""

    name = "stablehlo.constant"
    ARITY: ClassVar = 0
    value = prop_def(DenseIntOrFPElementsAttr)

    def result_shape(self) -> Shape:
        return dense_values(self.value).shape

    def result_element(self) -> Attribute:
        return self.value.get_element_type()


class ElementwiseOp(HloOp, ABC):
    ELEMENTS: ClassVar[tuple[Attribute, ...]] = (f32, i32)

    def result_shape(self) -> Shape:
        first = type_of(self.inputs[0])
        found = ", ".join(str(value.type) for value in self.inputs)
        expect(all(v.type == first for v in self.inputs), f"operands of one type, found {found}")
        allowed = " or ".join(map(str, self.ELEMENTS))
        expect(first.element_type in self.ELEMENTS, f"{allowed}, found {first}")
        return first.get_shape()


def _elementwise(name: str, arity: int, *elements: Attribute) -> type[ElementwiseOp]:
    members: dict[str, object] = {"name": f"stablehlo.{name}", "ARITY": arity, "ELEMENTS": elements}
    members["__annotations__"] = {"ARITY": ClassVar, "ELEMENTS": ClassVar}
    members["__doc__"] = f"StableHLO's `{name}` of each element."
    return irdl_op_definition(type(f"{name.title()}Op", (ElementwiseOp,), members))


_FUNCTIONS = ("abs", "exponential", "log", "log_plus_one", "logistic", "sqrt", "tanh")
ELEMENTWISE = {
    **{n: _elementwise(n, 2, f32, i32) for n in ("add", "subtract", "multiply")},
    **{n: _elementwise(n, 2, f32, i32) for n in ("maximum", "minimum")},
    **{n: _elementwise(n, 2, f32) for n in ("divide", "power", "remainder")},
    **{n: _elementwise(n, 1, f32) for n in (*_FUNCTIONS, "sine", "cosine")},
    **{n: _elementwise(n, 1, f32) for n in ("floor", "round_nearest_even")},
    "and": _elementwise("and", 2, i1),
}


@irdl_op_definition
class CompareOp(ElementwiseOp):
    """Compares each pair. Only `NE` holds for NaN."""

    name = "stablehlo.compare"
    ARITY: ClassVar = 2
    comparison_direction = prop_def(DirectionAttr)

    def result_element(self) -> Attribute:
        return i1


@irdl_op_definition
class SelectOp(HloOp):
    """The second operand where the first is true, and the third elsewhere."""

    name = "stablehlo.select"
    ARITY: ClassVar = 3

    def result_shape(self) -> Shape:
        condition, if_true, if_false = self.inputs
        expect(if_true.type == if_false.type, "two choices of one type")
        expect(
            condition.type == TensorType(i1, dims(if_true)), "a condition of i1 for each element"
        )
        return dims(if_true)

    def result_element(self) -> Attribute:
        return type_of(self.inputs[1]).element_type


@irdl_op_definition
class ConvertOp(HloOp):
    """The same numbers in the result's type. Floats round toward zero."""

    name = "stablehlo.convert"

    def result_shape(self) -> Shape:
        return dims(self.inputs[0])

    def result_element(self) -> Attribute:
        return type_of(self.result).element_type
