"""Ops of a step that read a signal's earlier steps."""

import math
from abc import ABC
from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import TensorType
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from ...support.limits import MAX_DELAY
from .. import syntax
from ..arrays import Array, Shape
from ..neuron.projections import check_delays
from ..neuron.weights import Dense, Sparse, Weights
from ..nn import shape_of, tensor


class HistoryOp(IRDLOperation, ABC):
    """Takes a signal and its history, newest first. Gives its result, then the next history."""

    input = operand_def(TensorType)
    history = operand_def(TensorType)
    output = result_def(TensorType)
    next_history = result_def(TensorType)

    @property
    def inputs(self) -> Sequence[SSAValue]:
        return (self.input,)

    @property
    def states(self) -> Sequence[SSAValue]:
        return (self.history,)

    def check_types(self, depth: float, result: Shape) -> None:
        if self.history.type != (expected := tensor((int(depth), *shape_of(self.input)))):
            raise VerifyException(f"expected a history of {expected}, found {self.history.type}")
        if tuple(self.result_types) != (tensor(result), expected):
            raise VerifyException(f"expected results of {tensor(result)} and {expected}")


def _parse_operands(parser: Parser) -> tuple[SSAValue, SSAValue]:
    input = syntax.parse_operand(parser)
    parser.parse_punctuation(",")
    return input, syntax.parse_operand(parser)


@irdl_op_definition
class DelayOp(HistoryOp):
    """Gives each element as it was `steps` steps ago, then the next history (newest first)."""

    name = "ssm.delay"
    steps = prop_def(Array)
    traits = traits_def(Pure())

    def __init__(self, input: SSAValue, history: SSAValue, steps: Array) -> None:
        types = [input.type, history.type]
        super().__init__(operands=[input, history], result_types=types, properties={"steps": steps})

    def verify_(self) -> None:
        shape, steps, (least, most) = shape_of(self.input), self.steps.values, self.steps.bounds
        if steps.dtype.kind != "i" or least < 0 or most > MAX_DELAY:
            raise VerifyException(f"expected whole steps in 0..{MAX_DELAY}, found {least}..{most}")
        if steps.shape not in ((), (tensor(shape).element_count(),)):
            raise VerifyException(f"expected one delay or one per element, found {steps.size}")
        self.check_types(most, shape)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_operand)
        printer.print_string(" steps ")
        syntax.print_array(printer, self.steps)
        syntax.print_extra(printer, self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = _parse_operands(parser)
        parser.parse_keyword("steps")
        op = cls(*operands, syntax.parse_array(parser))
        op.attributes = syntax.parse_extra(parser)
        return op


@irdl_op_definition
class DelayedLinearOp(HistoryOp):
    """A matrix product in which each weight has a delay, then the next history (newest first).

    `y[i]` is the sum of `weights[i, j] * x[j]`, with each `x[j]` as it was `delays[i, j]` steps
    ago. It reads its input as a vector.
    """

    name = "ssm.delayed_linear"
    weights = prop_def(Weights)
    delays = prop_def(Weights)
    traits = traits_def(Pure())

    def __init__(self, input: SSAValue, history: SSAValue, weights: Weights, delays: Weights):
        super().__init__(
            operands=[input, history],
            result_types=[tensor(weights.shape[:1]), history.type],
            properties={"weights": weights, "delays": delays},
        )

    def verify_(self) -> None:
        check_delays(self.weights, self.delays)
        (rows, columns), size = self.weights.shape, math.prod(shape_of(self.input))
        if columns != size:
            raise VerifyException(f"expected weights of {size} columns, found {columns}")
        self.check_types(self.delays.bounds[1], (rows,))

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_operand)
        for key, matrix in (("weights", self.weights), ("delays", self.delays)):
            printer.print_string(f" {key} ")
            syntax.print_short(printer, matrix)
        syntax.print_extra(printer, self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, matrices = _parse_operands(parser), list[Weights]()
        for key in ("weights", "delays"):
            parser.parse_keyword(key)
            matrices.append(syntax.parse_short(parser, (Dense, Sparse)))
        op = cls(*operands, *matrices)
        op.attributes = syntax.parse_extra(parser)
        return op
