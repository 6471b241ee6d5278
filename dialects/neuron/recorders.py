"""Ops that read a whole source: outputs, probes, and stateless transforms such as softmax."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Self

from xdsl.dialects.builtin import StringAttr, SymbolRefAttr
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from .. import syntax
from ..arrays import Shape
from ..nn import check_axis, max_pooled_shape
from ..syntax import Int, Ints, integer, integers, shape_text, value_of
from ..window import Window
from .models import OUTPUT, Signal
from .sources import Source


class Recorder(IRDLOperation, ABC):
    """Something that watches the whole of a source, which passes must then keep as it is."""

    source = prop_def(SymbolRefAttr)

    @property
    @abstractmethod
    def port(self) -> str:
        """The name under which it gives what it sees."""

    @property
    def watched(self) -> str:
        return self.source.root_reference.data

    @property
    def variable(self) -> str:
        return OUTPUT


class Transform(Source, Recorder, ABC):
    """A stateless function of another source's signal, in the same step."""

    @property
    def port(self) -> str:
        return self.symbol

    @property
    @abstractmethod
    def operand_shape(self) -> Shape: ...

    def print_operand(self, printer: Printer) -> None:
        self.print_head(printer)
        printer.print_string(" = ")
        printer.print_attribute(self.source)

    @classmethod
    def parse_operand(cls, parser: Parser) -> tuple[str, Signal, str]:
        name, signal = cls.parse_head(parser)
        parser.parse_punctuation("=")
        return name, signal, parser.parse_symbol_name().data


class Result(Recorder, ABC):
    """Something that a run gives back under a name."""

    label = prop_def(StringAttr)

    @property
    def port(self) -> str:
        return self.label.data

    def print_head(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list((self.label, self.source), printer.print_attribute, " = ")

    @staticmethod
    def parse_head(parser: Parser) -> tuple[str, str]:
        label = parser.parse_str_literal()
        parser.parse_punctuation("=")
        return label, parser.parse_symbol_name().data


@irdl_op_definition
class OutputOp(Result):
    """A result of the model: the source's signal, under a shape of the same size."""

    name = "neuron.output"
    dims = prop_def(Ints)

    def __init__(self, label: str, source: str, shape: Shape) -> None:
        properties = {
            "label": StringAttr(label),
            "source": SymbolRefAttr(source),
            "dims": integers(shape),
        }
        super().__init__(properties=properties)

    @property
    def shape(self) -> Shape:
        return self.dims.get_values()

    def print(self, printer: Printer) -> None:
        self.print_head(printer)
        printer.print_string(f" : <{shape_text(self.shape)}>")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        label, source = cls.parse_head(parser)
        parser.parse_punctuation(":")
        with parser.in_angle_brackets():
            return cls(label, source, syntax.parse_shape(parser))


@irdl_op_definition
class ProbeOp(Result):
    """Records a variable of a population at each step, in the source model's units."""

    name = "neuron.probe"
    recorded = prop_def(StringAttr)

    def __init__(self, label: str, source: str, variable: str) -> None:
        properties = {
            "label": StringAttr(label),
            "source": SymbolRefAttr(source),
            "recorded": StringAttr(variable),
        }
        super().__init__(properties=properties)

    @property
    def variable(self) -> str:
        return self.recorded.data

    def print(self, printer: Printer) -> None:
        self.print_head(printer)
        printer.print_string(" ")
        printer.print_identifier_or_string_literal(self.variable)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls(*cls.parse_head(parser), parser.parse_identifier_or_str_literal())


@irdl_op_definition
class SoftmaxOp(Transform):
    """The softmax of a source, read in this op's shape, along `axis`."""

    name = "neuron.softmax"
    along = prop_def(Int)

    def __init__(self, name: str, source: str, shape: Shape, axis: int = -1) -> None:
        super().__init__(
            properties={
                "sym_name": StringAttr(name),
                "signal": Signal.of(shape),
                "source": SymbolRefAttr(source),
                "along": integer(axis),
            }
        )

    @property
    def axis(self) -> int:
        return value_of(self.along) % len(self.signal.shape)

    @property
    def operand_shape(self) -> Shape:
        return self.signal.shape

    def verify_(self) -> None:
        check_axis(value_of(self.along), self.signal.shape)
        if self.signal.range is not None:
            raise VerifyException(f"expected a real result, found {self.signal.text}")

    def print(self, printer: Printer) -> None:
        self.print_operand(printer)
        syntax.print_clause(printer, "axis", self.along)
        syntax.print_extra(printer, self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, signal, source = cls.parse_operand(parser)
        op = cls(name, source, signal.shape, value_of(syntax.parse_clause(parser, "axis"), -1))
        op.signal, op.attributes = signal, syntax.parse_extra(parser)
        return op


@irdl_op_definition
class MaxPoolOp(Transform):
    """The greatest value in each window of a source, read as `image`. It may keep the range."""

    name = "neuron.max_pool"
    image = prop_def(Ints)
    extent = prop_def(Ints)
    stride = prop_def(Ints)
    padding = prop_def(Ints)

    def __init__(self, name: str, source: str, image: Shape, window: Window) -> None:
        super().__init__(
            properties={
                "sym_name": StringAttr(name),
                "signal": Signal.of(max_pooled_shape(image, window)),
                "source": SymbolRefAttr(source),
                "image": integers(image),
                "extent": integers(window.size),
                "stride": integers(window.stride),
                "padding": integers(window.padding),
            }
        )

    @property
    def window(self) -> Window:
        return Window(self.extent.get_values(), self.stride.get_values(), self.padding.get_values())

    @property
    def operand_shape(self) -> Shape:
        return self.image.get_values()

    def verify_(self) -> None:
        if (shape := max_pooled_shape(self.operand_shape, self.window)) != self.signal.shape:
            raise VerifyException(f"expected shape {shape_text(shape)}, found {self.signal.text}")

    def print(self, printer: Printer) -> None:
        self.print_operand(printer)
        printer.print_string(f" over <{shape_text(self.operand_shape)}>")
        syntax.print_integers(printer, "size", self.extent)
        syntax.print_integers(printer, "stride", self.stride)
        syntax.print_integers(printer, "padding", self.padding)
        syntax.print_extra(printer, self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, signal, source = cls.parse_operand(parser)
        parser.parse_keyword("over")
        with parser.in_angle_brackets():
            image = syntax.parse_shape(parser)
        size = syntax.parse_integers(parser, "size").get_values()
        stride = syntax.parse_integers(parser, "stride", size).get_values()
        padding = syntax.parse_integers(parser, "padding", (0, 0, 0, 0)).get_values()
        op = cls(name, source, image, Window(size, stride, padding))
        op.signal, op.attributes = signal, syntax.parse_extra(parser)
        return op


def before_pooling(source: Source, sources: dict[str, Source]) -> Source:
    """The source whose values a chain of max pools passes on."""
    while isinstance(source, MaxPoolOp):
        source = sources[source.watched]
    return source
