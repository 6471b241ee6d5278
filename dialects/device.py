"""The `device` dialect: the one op by which a model hands part of its work to a device.

A partitioned model is a function on tensors. Each `device.launch` in it is a stage, and so is each
run of the host's own ops between them.

A model over time is partitioned as a function of one step, marked `nmc.step_states = N`. Its last N
results are its last N arguments at the next step, and start at zero. To passes on tensors it is a
tensor model like any other.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeGuard

from xdsl.dialects.builtin import StringAttr, TensorType
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Dialect, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import IsolatedFromAbove, NoTerminator
from xdsl.utils.exceptions import VerifyException

from ..support.diagnostics import NmcError
from . import nn
from .arrays import Shape
from .functions import function_from, name_ports, returned
from .meta import from_attribute, to_attribute
from .neuron import InputOp, NetworkOp, OutputOp, ProbeOp
from .neuron.models import Range
from .neuron.recorders import before_pooling
from .syntax import shape_text

HOST, CHIP = "host", "chip"
REASON = "reason"
"""The attribute that says why an op is kept off a device, or why a launch is a stage of its own."""
_STATES = "nmc.step_states"


@irdl_op_definition
class LaunchOp(IRDLOperation):
    """Runs the one program in its region on a device: the `chip`, the `host`, or a backend's own.

    A network takes an operand for each of its inputs, and gives a result for each output. In a
    tensor model it runs from rest over [..., steps, *shape], and each row of the leading axes is a
    run of its own. In a function of one step it takes one step, and keeps its state.
    """

    name = "device.launch"

    inputs = var_operand_def(TensorType)
    outputs = var_result_def(TensorType)
    device = prop_def(StringAttr)
    body = region_def("single_block")

    traits = traits_def(IsolatedFromAbove(), NoTerminator())
    assembly_format = (
        "$inputs `on` $device attr-dict-with-keyword `:` functional-type($inputs, $outputs) $body"
    )

    @classmethod
    def of(
        cls,
        program: Operation,
        operands: Sequence[SSAValue],
        device: str = CHIP,
        shapes: Iterable[Shape] = (),
    ) -> Self:
        """The results have `shapes`, unless the program is a network, whose outputs give them."""
        if isinstance(program, NetworkOp):
            leading = _leading(program, operands)
            shapes = [(*leading, *port.shape) for port in program.all(OutputOp)]
        return cls.create(
            operands=operands,
            result_types=[nn.tensor(shape) for shape in shapes],
            properties={"device": StringAttr(device)},
            regions=[Region(Block([program]))],
        )

    @property
    def program(self) -> Operation:
        block = self.body.block
        if block.first_op is None or block.first_op is not block.last_op:
            raise VerifyException("expected the region to hold one program, such as a network")
        return block.first_op

    @property
    def network(self) -> NetworkOp:
        network = self.program
        assert isinstance(network, NetworkOp)
        return network

    @property
    def input_ports(self) -> list[InputOp]:
        return self.network.all(InputOp)

    @property
    def output_ports(self) -> list[OutputOp]:
        return self.network.all(OutputOp)

    @property
    def leading(self) -> Shape:
        """A network's axes of rows, then that of steps. Within one step there are none."""
        return _leading(self.network, self.inputs)

    def verify_(self) -> None:
        nn.check_static([*self.inputs, *self.outputs])
        if not isinstance(self.program, NetworkOp):
            return
        leading = self.leading
        if is_step(self.parent_op()) == bool(leading):
            port = self.input_ports[0]
            axes = "" if leading else "..., steps, "
            raise VerifyException(
                f"expected [{axes}{shape_text(port.given.shape)}] for @{port.symbol}, "
                f"found {shape_text(nn.shape_of(self.inputs[0]))}"
            )
        expected = [(*leading, *port.shape) for port in self.output_ports]
        if expected != list(map(nn.shape_of, self.outputs)) or (leading and not expected):
            shapes = ", ".join(map(shape_text, expected)) or "the network has none"
            raise VerifyException(f"expected a result for each output: {shapes}")
        self._check_signals()
        if not leading:
            self._check_earlier_stages()

    def _check_signals(self) -> None:
        for port, value in zip(self.input_ports, self.inputs, strict=True):
            if launches_network(sender := value.owner):
                output = sender.output_ports[sender.outputs.index(value)]
                sent = sender.network.source(output.watched).signal
                # A chip's input narrows a real signal, and a run then enforces that range.
                if sent.range and port.clipped is None and not port.given.holds(sent):
                    message = f"@{port.symbol} carries {sent.text}, found {port.given.text}"
                    raise NmcError(message, port)

    def _check_earlier_stages(self) -> None:
        dt, probes = self.network.dt.value.data, {op.port: op for op in self.network.all(ProbeOp)}
        earlier: Operation | None = self
        while (earlier := earlier.prev_op) is not None:
            if launches_network(earlier):
                if len(steps := {dt, earlier.network.dt.value.data}) > 1:
                    raise VerifyException(f"expected one dt in all stages, found {sorted(steps)}")
                for name in probes.keys() & {op.port for op in earlier.network.all(ProbeOp)}:
                    raise NmcError(f"a second result is called '{name}'", probes[name])


def _leading(network: NetworkOp, operands: Sequence[SSAValue]) -> Shape:
    if len(ports := network.all(InputOp)) != len(operands) or not ports:
        raise VerifyException(
            f"expected an operand for each of {len(ports)} inputs, found {len(operands)}"
        )
    found: set[Shape] = set()
    for port, shape in zip(ports, map(nn.shape_of, operands), strict=True):
        step = port.given.shape
        if shape[-len(step) :] != step:
            raise VerifyException(
                f"expected [..., steps, {shape_text(step)}] for @{port.symbol}, "
                f"found {shape_text(shape)}"
            )
        found.add(shape[: -len(step)])
    if len(found) > 1:
        raise VerifyException(f"expected the same rows and steps throughout, found {sorted(found)}")
    return found.pop()


DIALECT = Dialect("device", [LaunchOp])


def launches_network(op: object) -> TypeGuard[LaunchOp]:
    return isinstance(op, LaunchOp) and isinstance(op.program, NetworkOp)


def launch_around(op: Operation) -> LaunchOp | None:
    while not isinstance(parent := op.parent_op(), LaunchOp | None):
        op = parent
    return parent


def runs_on_host(network: NetworkOp) -> bool:
    return (launch := launch_around(network)) is not None and launch.device.data == HOST


def reason_of(op: Operation) -> str | None:
    return reason.data if isinstance(reason := op.attributes.get(REASON), StringAttr) else None


def is_partitioned(op: Operation | None) -> TypeGuard[FuncOp]:
    return isinstance(op, FuncOp) and any(
        isinstance(inner, LaunchOp) for block in op.body.blocks for inner in block.ops
    )


def computing_ops(function: FuncOp) -> list[Operation]:
    ops = (op for block in function.body.blocks for op in block.ops)
    return [op for op in ops if not isinstance(op, nn.ConstantOp | ReturnOp)]


def stages_of(function: FuncOp) -> list[list[Operation]]:
    """Each launch alone, and the runs of the host's ops between them, less constants."""
    stages: list[list[Operation]] = []
    for op in computing_ops(function):
        if not stages or isinstance(op, LaunchOp) or isinstance(stages[-1][0], LaunchOp):
            stages.append([])
        stages[-1].append(op)
    return stages


def is_step(op: Operation | None) -> TypeGuard[FuncOp]:
    return isinstance(op, FuncOp) and _STATES in op.attributes


def mark_step(function: FuncOp, states: int) -> None:
    function.attributes[_STATES] = to_attribute(states)


def state_count(function: FuncOp) -> int:
    """The states of a step. A tensor model has none."""
    count: Any = from_attribute(function.attributes[_STATES]) if is_step(function) else 0
    takes, gives = function.function_type.inputs.data, function.function_type.outputs.data
    if count != 0 and not (isinstance(count, int) and 0 < count < min(len(takes), len(gives))):
        raise NmcError(f"expected {_STATES} to leave an input and an output", function)
    if takes[len(takes) - count :] != gives[len(gives) - count :]:
        raise NmcError("expected each state to be followed by one of its type", function)
    return count


def step_inputs(function: FuncOp) -> Sequence[SSAValue]:
    return function.args[: len(function.args) - state_count(function)]


def step_outputs(function: FuncOp) -> Sequence[SSAValue]:
    results = returned(function)
    return results[: len(results) - state_count(function)]


def next_states(function: FuncOp) -> dict[SSAValue, SSAValue]:
    states = function.args[len(step_inputs(function)) :]
    return dict(zip(states, returned(function)[len(step_outputs(function)) :], strict=True))


def timing(step: FuncOp) -> tuple[dict[Operation, int], int]:
    """The tick at which each op starts on step 0, and that at which the last output answers it.

    A network starts as soon as its operands answer step 0. Other ops wait for all before them.
    """
    starts: dict[Operation, int] = {}
    lags, latest = dict.fromkeys(step_inputs(step), 0), 0
    for op in step.body.ops:
        if not launches_network(op):
            starts[op] = latest
            lags |= dict.fromkeys(op.results, latest)
            continue
        starts[op], sources = max(lags.get(v, latest) for v in op.inputs), op.network.sources
        for value, port in zip(op.outputs, op.output_ports, strict=True):
            lags[value] = starts[op] + sources[port.watched].lag
            latest = max(latest, lags[value])
    return starts, max((lags.get(value, latest) for value in step_outputs(step)), default=0)


def input_ranges(step: FuncOp) -> dict[SSAValue, Range]:
    """What each input may carry, so that every network that reads it, even pooled, can take it."""
    ranges: dict[SSAValue, Range] = {}
    roots = {value: value for value in step_inputs(step)}
    for op in filter(launches_network, step.body.ops):
        fed, sources = dict[str, SSAValue](), op.network.sources
        for port, value in zip(op.input_ports, op.inputs, strict=True):
            if (root := roots.get(value)) is not None:
                fed[port.symbol] = root
                if port.clipped is None and (own := port.given.range):
                    low, high = ranges.get(root, own)
                    ranges[root] = max(low, own[0]), min(high, own[1])
        for port, value in zip(op.output_ports, op.outputs, strict=True):
            if (first := before_pooling(sources[port.watched], sources).symbol) in fed:
                roots[value] = fed[first]
    return ranges


class NetworkStage(NamedTuple):
    """One of several networks that run in a row.

    Its input @name reads the model's input of that name, or else an earlier stage's output: the one
    that `reads` gives for the name, or by default "@name".
    """

    network: NetworkOp
    device: str = CHIP
    reason: str | None = None
    reads: Mapping[str, str] = {}


def launch_in_sequence(
    stages: Iterable[NetworkStage], inputs: Mapping[str, SSAValue]
) -> tuple[list[LaunchOp], dict[str, SSAValue]]:
    """A launch for each stage, and the value of each of their outputs by name."""
    launches: list[LaunchOp] = []
    outputs: dict[str, SSAValue] = {}
    for network, device, reason, reads in stages:
        operands: list[SSAValue] = []
        for port in network.all(InputOp):
            name = port.symbol
            if (value := inputs.get(name) or outputs.get(reads.get(name, f"@{name}"))) is None:
                raise NmcError(f"no input or earlier stage gives @{name}", port)
            operands.append(value)
        op = LaunchOp.of(network, operands, device)
        op.location = network.location
        if reason:
            op.attributes[REASON] = StringAttr(reason)
        outputs.update(zip((port.port for port in op.output_ports), op.outputs, strict=True))
        launches.append(op)
    return launches, outputs


def step_function(
    name: str, inputs: Mapping[str, Shape], stages: Iterable[NetworkStage], results: Sequence[str]
) -> FuncOp:
    """A model over time that is made of networks alone, and gives their outputs in `results`."""
    block = Block(arg_types=[nn.tensor(shape) for shape in inputs.values()])
    launches, outputs = launch_in_sequence(stages, dict(zip(inputs, block.args, strict=True)))
    block.add_ops(launches)
    results = [name for name in results if name in outputs]
    function = function_from(name, block, [outputs[name] for name in results])
    name_ports(function, list(inputs), results)
    mark_step(function, 0)
    return function
