"""The part of StableHLO that nmc writes, in the generic syntax that every release of it reads."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseIntOrFPElementsAttr,
    DictionaryAttr,
    TensorType,
    f32,
    i1,
    i32,
    i64,
)
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import (
    Attribute,
    Dialect,
    Operation,
    ParametrizedAttribute,
    Region,
    SpacedOpaqueSyntaxAttribute,
    SSAValue,
)
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, Pure
from xdsl.utils import str_enum
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from .arrays import Shape
from .dense import dense_values
from .meta import from_attribute, to_attribute
from .nn import shape_of
from .syntax import Int, Ints
from .window import Window, convolved_shape


class Direction(str_enum.StrEnum):
    EQ, NE, LT, LE, GT, GE = "EQ", "NE", "LT", "LE", "GT", "GE"


class Precision(str_enum.StrEnum):
    DEFAULT, HIGH, HIGHEST = "DEFAULT", "HIGH", "HIGHEST"


@irdl_attr_definition
class DirectionAttr(EnumAttribute[Direction], SpacedOpaqueSyntaxAttribute):
    """How `stablehlo.compare` compares."""

    name = "stablehlo.comparison_direction"


@irdl_attr_definition
class PrecisionAttr(EnumAttribute[Precision], SpacedOpaqueSyntaxAttribute):
    """Below `HIGHEST`, an accelerator may round the operands of a product to fewer bits."""

    name = "stablehlo.precision"


class _Axes(ParametrizedAttribute):
    """Named axes or lists of them. An empty list is left out."""

    KEYS: ClassVar[tuple[str, ...]]

    @classmethod
    def of(cls, **axes: int | Sequence[int]) -> Self:
        kept = {k: v for k, v in axes.items() if isinstance(v, int) or len(v)}
        return cls.new([to_attribute(kept)])

    def axes(self, key: str) -> Shape:
        found: int | list[int] = from_attribute(self.parameters[0]).get(key, [])
        return (found,) if isinstance(found, int) else tuple(found)

    def print_parameters(self, printer: Printer) -> None:
        entries = from_attribute(self.parameters[0]).items()
        printer.print_string(f"<{', '.join(f'{key} = {axes}' for key, axes in entries)}>")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        def entry() -> tuple[str, int | list[int]]:
            key = parser.parse_keyword_in(cls.KEYS)
            parser.parse_punctuation("=")
            axes = parser.parse_optional_comma_separated_list(
                parser.Delimiter.SQUARE, parser.parse_integer
            )
            return key, parser.parse_integer() if axes is None else axes

        entries = parser.parse_comma_separated_list(parser.Delimiter.ANGLE, entry)
        return cls.of(**dict(entries)).parameters


@irdl_attr_definition
class DotAxes(_Axes):
    """The axes that `stablehlo.dot_general` pairs up, and those that it sums over."""

    name = "stablehlo.dot"
    KEYS: ClassVar = tuple(
        f"{side}_{role}_dimensions"
        for role in ("batching", "contracting")
        for side in ("lhs", "rhs")
    )
    entries: DictionaryAttr


@irdl_attr_definition
class GatherAxes(_Axes):
    """Which axes of `stablehlo.gather` are indexed, and where the others go."""

    name = "stablehlo.gather"
    KEYS: ClassVar = ("offset_dims", "collapsed_slice_dims", "start_index_map", "index_vector_dim")
    entries: DictionaryAttr


@irdl_attr_definition
class ConvAxes(ParametrizedAttribute):
    """The layout of `stablehlo.convolution`. This subset has PyTorch's alone."""

    name = "stablehlo.conv"

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string("<[b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1]>")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        for token in "< [ b , f , 0 , 1 ] x [ o , i , 0 , 1 ] -> [ b , f , 0 , 1 ] >".split():  # noqa: SIM905
            parser.parse_characters(token, ", as the only layout here is NCHW with OIHW")
        return []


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
        """The shape of the result. It checks the operands, too."""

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


@irdl_op_definition
class ReshapeOp(HloOp):
    """The same elements in row-major order, under another shape."""

    name = "stablehlo.reshape"

    def result_shape(self) -> Shape:
        size = math.prod(dims(self.inputs[0]))
        expect(math.prod(dims(self.result)) == size, f"a result of {size} elements")
        return dims(self.result)


@irdl_op_definition
class BroadcastInDimOp(HloOp):
    """Axis k of the operand becomes axis `broadcast_dimensions[k]`, and the rest repeat."""

    name = "stablehlo.broadcast_in_dim"
    broadcast_dimensions = prop_def(Ints)

    def result_shape(self) -> Shape:
        axes, shape = self.broadcast_dimensions.get_values(), dims(self.result)
        given = dims(self.inputs[0])
        rising = list(axes) == [axis for axis in range(len(shape)) if axis in axes]
        expect(rising and len(axes) == len(given), "a rising axis of the result for each axis")
        fits = all(size in (1, shape[axis]) for size, axis in zip(given, axes, strict=True))
        expect(fits, f"{list(given)} to fit {list(shape)}")
        return shape


@irdl_op_definition
class TransposeOp(HloOp):
    """Axis k of the result is axis `permutation[k]` of the operand."""

    name = "stablehlo.transpose"
    permutation = prop_def(Ints)

    def result_shape(self) -> Shape:
        shape, order = dims(self.inputs[0]), self.permutation.get_values()
        expect(sorted(order) == list(range(len(shape))), f"each of the {len(shape)} axes once")
        return tuple(shape[axis] for axis in order)


@irdl_op_definition
class SliceOp(HloOp):
    """`start:limit:stride` along each axis."""

    name = "stablehlo.slice"
    start_indices = prop_def(Ints)
    limit_indices = prop_def(Ints)
    strides = prop_def(Ints)

    @property
    def spans(self) -> list[tuple[int, int, int]]:
        lists = [a.get_values() for a in (self.start_indices, self.limit_indices, self.strides)]
        rank = len(dims(self.inputs[0]))
        expect({*map(len, lists)} == {rank}, f"{rank} starts, limits and strides")
        return list(zip(lists[0], lists[1], lists[2], strict=True))

    def result_shape(self) -> Shape:
        for (start, limit, stride), size in zip(self.spans, dims(self.inputs[0]), strict=True):
            inside = 0 <= start < limit <= size and stride > 0
            expect(inside, f"a slice within an axis of {size}, found {start}:{limit}:{stride}")
        return tuple(len(range(*span)) for span in self.spans)


@irdl_op_definition
class ConcatenateOp(HloOp):
    """Joins tensors along an axis."""

    name = "stablehlo.concatenate"
    ARITY: ClassVar = None
    dimension = prop_def(Int)

    def result_shape(self) -> Shape:
        axis, shapes = self.dimension.value.data, [*map(dims, self.inputs)]
        expect(all(0 <= axis < len(shape) for shape in shapes), f"operands with an axis {axis}")
        others = {(s[:axis], s[axis + 1 :]) for s in shapes}
        elements = {type_of(value).element_type for value in self.inputs}
        expect(len(others) == len(elements) == 1, f"operands that differ only in axis {axis}")
        return (*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :])


def _check_window(whole: SSAValue, sizes: Shape, starts: Sequence[SSAValue]) -> None:
    shape = dims(whole)
    expect([v.type for v in starts] == [INDEX] * len(shape), f"{len(shape)} starts of {INDEX}")
    fits = len(sizes) == len(shape) and all(0 < a <= b for a, b in zip(sizes, shape, strict=True))
    expect(fits, f"a slice that fits {list(shape)}, found {list(sizes)}")


@irdl_op_definition
class DynamicSliceOp(HloOp):
    """A slice whose starts are operands. They are clamped so that it fits."""

    name = "stablehlo.dynamic_slice"
    ARITY: ClassVar = None
    slice_sizes = prop_def(Ints)

    def result_shape(self) -> Shape:
        _check_window(self.inputs[0], self.slice_sizes.get_values(), self.inputs[1:])
        return self.slice_sizes.get_values()


@irdl_op_definition
class DynamicUpdateSliceOp(HloOp):
    """The first operand, with the second in place of a `dynamic_slice`."""

    name = "stablehlo.dynamic_update_slice"
    ARITY: ClassVar = None

    def result_shape(self) -> Shape:
        expect(len(self.inputs) > 1, "a tensor and an update")
        whole, update, *starts = self.inputs
        expect(type_of(update).element_type == self.result_element(), "an update of the same type")
        _check_window(whole, dims(update), starts)
        return dims(whole)


@irdl_op_definition
class GatherOp(HloOp):
    """Replaces one axis by the entries that the indices name. They are clamped to the axis."""

    name = "stablehlo.gather"
    ARITY: ClassVar = 2
    dimension_numbers = prop_def(GatherAxes)
    slice_sizes = prop_def(Ints)

    @staticmethod
    def plan(shape: Shape, indices: Shape, axis: int) -> tuple[GatherAxes, Shape]:
        """The dimension numbers and the slice sizes."""
        after = range(axis + len(indices), len(shape) + len(indices) - 1)
        axes = GatherAxes.of(
            offset_dims=[*range(axis), *after],
            collapsed_slice_dims=[axis],
            start_index_map=[axis],
            index_vector_dim=len(indices),
        )
        return axes, (*shape[:axis], 1, *shape[axis + 1 :])

    @property
    def axis(self) -> int:
        return (*self.dimension_numbers.axes("start_index_map"), -1)[0]

    def result_shape(self) -> Shape:
        (shape, indices), axis = map(dims, self.inputs), self.axis
        expect(type_of(self.inputs[1]).element_type == i32, "indices of i32")
        found = self.dimension_numbers, self.slice_sizes.get_values()
        plain = 0 <= axis < len(shape) and found == self.plan(shape, indices, axis)
        expect(plain, "a gather of whole entries along one axis")
        return (*shape[:axis], *indices, *shape[axis + 1 :])


@irdl_op_definition
class ReturnOp(IRDLOperation):
    """Ends a region with its results."""

    name = "stablehlo.return"
    values = var_operand_def(TensorType)
    traits = traits_def(IsTerminator(), Pure())


def ending(region: Region) -> Operation:
    last = region.block.last_op
    expect(isinstance(last, ReturnOp), "the region to end in stablehlo.return")
    assert last is not None
    return last


def _sides(padding: DenseIntOrFPElementsAttr, rank: int) -> Shape:
    """Top, left, bottom and right, of a padding that leaves all but the last two axes alone."""
    expect(padding.type == TensorType(i64, (rank, 2)), f"a padding of tensor<{rank}x2xi64>")
    pairs = dense_values(padding)
    expect(not pairs[:-2].any(), "padding in the last two axes alone")
    return tuple(map(int, pairs[-2:].T.flat))


@irdl_op_definition
class DotGeneralOp(HloOp):
    """Sums products over the contracting axes. Gives the batching axes, then each side's others."""

    name = "stablehlo.dot_general"
    ARITY: ClassVar = 2
    dot_dimension_numbers = prop_def(DotAxes)
    precision_config = opt_prop_def(ArrayAttr[PrecisionAttr])

    def roles(self, side: int) -> tuple[Shape, Shape, Shape]:
        """The batching, free and contracting axes of an operand."""
        batching, contracting = map(self.dot_dimension_numbers.axes, DotAxes.KEYS[side::2])
        axes = range(len(shape_of(self.inputs[side])))
        free = tuple(axis for axis in axes if axis not in batching + contracting)
        expect(sorted(batching + free + contracting) == list(axes), "axes that exist, each once")
        return batching, free, contracting

    def result_shape(self) -> Shape:
        lhs, rhs = (
            [[dims(x)[axis] for axis in axes] for axes in self.roles(side)]
            for side, x in enumerate(self.inputs)
        )
        expect(lhs[::2] == rhs[::2], f"paired axes of equal size, found {lhs[::2]} and {rhs[::2]}")
        return (*lhs[0], *lhs[1], *rhs[1])


@irdl_op_definition
class ConvolutionOp(HloOp):
    """Cross-correlates [N, C, H, W] with an [outputs, C / groups, rows, columns] kernel."""

    name = "stablehlo.convolution"
    ARITY: ClassVar = 2
    window_strides = prop_def(Ints)
    padding = prop_def(DenseIntOrFPElementsAttr)
    rhs_dilation = prop_def(Ints)
    dimension_numbers = prop_def(ConvAxes)
    feature_group_count = prop_def(Int)
    batch_group_count = prop_def(Int)
    precision_config = opt_prop_def(ArrayAttr[PrecisionAttr])

    @property
    def window(self) -> Window:
        stride, dilation = self.window_strides.get_values(), self.rhs_dilation.get_values()
        return Window(dims(self.inputs[1])[2:], stride, _sides(self.padding, 2), dilation)

    def result_shape(self) -> Shape:
        image, kernel = map(shape_of, self.inputs)
        expect(len(image) == len(kernel) == 4, "images and a kernel of 4 axes")
        expect(self.batch_group_count.value.data == 1, "one batch group")
        return convolved_shape(image, kernel, self.window, self.feature_group_count.value.data)


class Reduction(HloOp, ABC):
    """Takes a tensor and an initial value. In this subset, the region adds or takes the maximum."""

    ARITY: ClassVar = 2
    body = region_def("single_block")

    @property
    def kind(self) -> str:
        block, scalar = self.body.block, TensorType(f32, ())
        first, last = block.first_op, ending(self.body)
        assert first is not None
        plain = (
            first.name in ("stablehlo.add", "stablehlo.maximum")
            and block.arg_types == (scalar, scalar)
            and set(first.operands) == set(block.args)
            and tuple(last.operands) == tuple(first.results)
        )
        expect(plain, "a region that gives the sum or the maximum of its two arguments")
        return first.name.removeprefix("stablehlo.")

    def verify_(self) -> None:
        super().verify_()
        shape_of(self.inputs[0])
        expect(self.kind and not shape_of(self.inputs[1]), "an initial value of tensor<f32>")


@irdl_op_definition
class ReduceOp(Reduction):
    """Combines the elements along some axes, which the result lacks."""

    name = "stablehlo.reduce"
    dimensions = prop_def(Ints)

    def result_shape(self) -> Shape:
        shape, axes = dims(self.inputs[0]), self.dimensions.get_values()
        kept = tuple(size for axis, size in enumerate(shape) if axis not in axes)
        expect(len(kept) + len(axes) == len(shape), "axes that exist, each once")
        return kept


@irdl_op_definition
class ReduceWindowOp(Reduction):
    """Combines each window of the last two axes of four. Padding holds the initial value."""

    name = "stablehlo.reduce_window"
    window_dimensions = prop_def(Ints)
    window_strides = prop_def(Ints)
    padding = prop_def(DenseIntOrFPElementsAttr)

    @property
    def window(self) -> Window:
        size, stride = self.window_dimensions.get_values(), self.window_strides.get_values()
        expect(size[:2] == stride[:2] == (1, 1), "a window over the last two axes alone")
        return Window(size[2:], stride[2:], _sides(self.padding, 4))

    def result_shape(self) -> Shape:
        expect(len(shape := dims(self.inputs[0])) == 4, "images of 4 axes")
        return (*shape[:2], *self.window.output(shape[2:]))


@irdl_op_definition
class WhileOp(IRDLOperation):
    """Carries its operands through the second region for as long as the first gives true."""

    name = "stablehlo.while"
    initial = var_operand_def(TensorType)
    final = var_result_def(TensorType)
    cond = region_def("single_block")
    body = region_def("single_block")

    def verify_(self) -> None:
        types = tuple(self.operand_types)
        expect(tuple(self.result_types) == types, "results of the operands' types")
        expect(
            self.cond.block.arg_types == self.body.block.arg_types == types,
            "both regions to take the operands' types",
        )
        answer = tuple(ending(self.cond).operand_types)
        expect(answer == (TensorType(i1, ()),), "the condition to give one tensor<i1>")
        expect(tuple(ending(self.body).operand_types) == types, "the body to give what it takes")


DIALECT = Dialect(
    "stablehlo",
    [
        ConstantOp,
        *ELEMENTWISE.values(),
        CompareOp,
        SelectOp,
        ConvertOp,
        ReshapeOp,
        BroadcastInDimOp,
        TransposeOp,
        SliceOp,
        ConcatenateOp,
        DynamicSliceOp,
        DynamicUpdateSliceOp,
        GatherOp,
        DotGeneralOp,
        ConvolutionOp,
        ReduceOp,
        ReduceWindowOp,
        WhileOp,
        ReturnOp,
    ],
    [DirectionAttr, PrecisionAttr, DotAxes, GatherAxes, ConvAxes],
)
