"""A model over time, written as one step. All its state starts at zero."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Self

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DictionaryAttr,
    FloatAttr,
    StringAttr,
    TensorType,
    f64,
)
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsTerminator, Pure
from xdsl.utils.exceptions import VerifyException

from ...support.diagnostics import NmcError
from .. import syntax
from ..arrays import Array, Shape
from ..functions import name_ports, port_names
from ..neuron.definitions import parse_model, print_model
from ..neuron.models import STARTED, NeuronModel
from ..neuron.network import check_step, parse_step, print_step
from ..nn import shape_of, tensor


def over_time(shape: Shape) -> TensorType:
    """The type of a value that has the given shape at each step of each sample."""
    return tensor((DYNAMIC_INDEX, DYNAMIC_INDEX, *shape))


@irdl_op_definition
class RecurOp(IRDLOperation):
    """Runs its region once per step over [batch, time, ...] tensors.

    The region takes one step of each operand, then the state. It yields one step of each result,
    then the next state. `dt` is the length of a step in seconds.
    """

    name = "ssm.recur"
    inputs = var_operand_def(TensorType)
    outputs = var_result_def(TensorType)
    dt = prop_def(FloatAttr)
    body = region_def("single_block")
    traits = traits_def(Pure())

    def __init__(
        self, inputs: Sequence[SSAValue], types: Sequence[Attribute], dt: float, body: Region
    ) -> None:
        properties = {"dt": FloatAttr(dt, f64)}
        super().__init__(
            operands=[inputs], result_types=[types], properties=properties, regions=[body]
        )

    @property
    def states(self) -> Sequence[BlockArgument]:
        return self.body.block.args[len(self.inputs) :]

    @property
    def yielded(self) -> Sequence[SSAValue]:
        last = self.body.block.last_op
        if not isinstance(last, YieldOp):
            raise VerifyException("expected the region to end in ssm.yield")
        return last.operands

    @property
    def next_states(self) -> Sequence[SSAValue]:
        return self.yielded[len(self.outputs) :]

    def verify_(self) -> None:
        check_step(self.dt)
        args, yielded = self.body.block.args, self.yielded
        if not self.inputs or len(args) < len(self.inputs):
            raise VerifyException("expected at least one operand, and a region argument for each")
        if len(yielded) != len(self.outputs) + len(self.states):
            raise VerifyException(
                f"expected {len(self.outputs)} results and {len(self.states)} states "
                f"to be yielded, found {len(yielded)} values"
            )
        if any(min(shape_of(arg), default=1) < 1 for arg in args):
            raise VerifyException("expected region arguments of static, non-empty shape")
        pairs = [*zip(self.inputs, args, strict=False), *zip(self.outputs, yielded, strict=False)]
        for whole, step in pairs:
            if whole.type != (expected := over_time(shape_of(step))):
                raise VerifyException(f"expected {expected}, found {whole.type}")
        for state, following in zip(self.states, self.next_states, strict=True):
            if state.type != following.type:
                raise VerifyException(f"a state of {state.type} is followed by {following.type}")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.inputs, printer.print_operand)
        print_step(printer, self.dt)
        printer.print_string(" -> ")
        printer.print_list(self.result_types, printer.print_attribute)
        printer.print_string(" ")
        printer.print_region(self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        inputs = syntax.parse_operands(parser)
        dt = parse_step(parser)
        parser.parse_punctuation("->")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        return cls(inputs, types, dt, parser.parse_region())


@irdl_op_definition
class YieldOp(IRDLOperation):
    """Ends a step with its results, then the next state."""

    name = "ssm.yield"
    values = var_operand_def(TensorType)
    traits = traits_def(IsTerminator(), HasParent(RecurOp), Pure())

    def __init__(self, values: Sequence[SSAValue]) -> None:
        super().__init__(operands=[values])

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.values, printer.print_operand)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls(syntax.parse_operands(parser))


@irdl_op_definition
class NeuronsOp(IRDLOperation):
    """One step of a named layer: from its inputs and states, its output and next states."""

    name = "ssm.neurons"
    input = operand_def(TensorType)
    others = var_operand_def(TensorType)
    output = result_def(TensorType)
    next_states = var_result_def(TensorType)
    layer = prop_def(StringAttr)
    model = prop_def(NeuronModel)
    parameters = prop_def(DictionaryAttr)
    traits = traits_def(Pure())

    def __init__(
        self,
        layer: str,
        input: SSAValue,
        others: Sequence[SSAValue],
        model: NeuronModel,
        params: Mapping[str, Array],
    ) -> None:
        """`others` are any further inputs, and then the states."""
        super().__init__(
            operands=[input, others],
            result_types=[input.type, [value.type for value in others[len(model.inputs) - 1 :]]],
            properties={
                "layer": StringAttr(layer),
                "model": model,
                "parameters": syntax.dictionary(params),
            },
        )

    @property
    def inputs(self) -> Sequence[SSAValue]:
        return self.operands[: len(self.model.inputs)]

    @property
    def states(self) -> Sequence[SSAValue]:
        return self.operands[len(self.model.inputs) :]

    @property
    def params(self) -> dict[str, Array]:
        return syntax.arrays_of(self.parameters)

    def verify_(self) -> None:
        self.model.check(self.params, shape_of(self.input))
        names = self.model.states(self.params)
        if len(self.inputs) < len(self.model.inputs):
            raise VerifyException(f"expected the inputs {list(self.model.inputs)}")
        if not len(names) == len(self.states) == len(self.next_states):
            why = f"; {STARTED} marks that the first values are set" * (STARTED in names)
            raise VerifyException(
                f"expected the states {list(names)}, found {len(self.states)}{why}"
            )
        for value in (*self.others, *self.results):
            if value.type != self.input.type:
                raise VerifyException(f"expected {self.input.type} throughout, found {value.type}")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.layer)
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_operand)
        printer.print_string(" = ")
        print_model(printer, self, self.model, self.parameters)
        syntax.print_extra(printer, self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        layer = parser.parse_str_literal()
        input, *others = syntax.parse_operands(parser)
        parser.parse_punctuation("=")
        model, params = parse_model(parser)
        op = cls(layer, input, others, model, syntax.arrays_of(params))
        op.attributes = syntax.parse_extra(parser)
        return op


def model_function(
    name: str, inputs: Sequence[str], outputs: Sequence[str], dt: float, step: Block
) -> FuncOp:
    """A function with named ports that runs `step` over time."""

    assert step.last_op is not None
    takes = [over_time(shape_of(arg)) for arg in step.args[: len(inputs)]]
    gives = [over_time(shape_of(value)) for value in step.last_op.operands[: len(outputs)]]
    function = FuncOp(name, (takes, gives))
    name_ports(function, inputs, outputs)
    recur = RecurOp(function.args, gives, dt, Region(step))
    function.body.block.add_ops([recur, ReturnOp(*recur.outputs)])
    return function


def has_recur(root: Operation) -> bool:
    return any(isinstance(op, RecurOp) for op in root.walk())


def unpack_model(function: FuncOp) -> tuple[RecurOp, dict[str, SSAValue], dict[str, SSAValue]]:
    """A model function's one `ssm.recur`, with the per-step value of each input and output."""

    ops = [op for block in function.body.blocks for op in block.ops if op.name != "nn.constant"]
    match ops:
        case [RecurOp() as recur, ReturnOp() as done] if tuple(recur.inputs) == tuple(
            function.args
        ) and all(value.owner is recur for value in done.operands):
            yielded = dict[SSAValue, SSAValue](zip(recur.outputs, recur.yielded, strict=False))
            steps = [yielded[value] for value in done.operands]
            takes, gives = port_names(function)
            return (
                recur,
                dict(zip(takes, recur.body.block.args, strict=False)),
                dict(zip(gives, steps, strict=True)),
            )
        case _:
            raise NmcError(
                f"expected @{function.sym_name.data} to pass its arguments to one ssm.recur "
                f"and return its results, found {', '.join(op.name for op in ops) or 'no body'}",
                function,
            )


def with_outputs(function: FuncOp, outputs: Mapping[str, SSAValue]) -> FuncOp:
    """A copy of a model function whose outputs are these values of its step."""
    recur, inputs, _ = unpack_model(function)
    step = Block(arg_types=recur.body.block.arg_types)
    copies = dict[SSAValue, SSAValue](zip(recur.body.block.args, step.args, strict=True))
    constants = [op for op in function.body.ops if op.name == "nn.constant"]
    step.add_ops([op.clone(copies) for op in (*constants, *recur.body.ops)])
    assert step.last_op is not None
    step.last_op.operands = [copies[value] for value in (*outputs.values(), *recur.next_states)]
    return model_function(function.sym_name.data, [*inputs], [*outputs], recur.dt.value.data, step)
