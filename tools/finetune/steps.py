"""A neuron model's step as torch calls: exactly, or with a gradient through its spikes."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import f32, i1
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ...dialects.arrays import Array
from ...dialects.loops import dtype_of
from ...dialects.neuron import NeuronModel
from ...dialects.neuron.models import OUTPUT, POTENTIAL, THRESHOLD, Step
from ...dialects.scalar import predicate_of
from ...interpreter.arithmetic import Update, function_of
from ...support.diagnostics import NmcError
from .dataflow import Call, Constant, Node, Value, torch

Surrogate: TypeAlias = Callable[[Value], Value]
"""A function of the voltage less the threshold, whose gradient stands for that of a spike."""
Choice: TypeAlias = Surrogate | float
"""A surrogate, or the height of the usual one."""


class _Follow(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, own: Value, true: Value) -> Value:
        return true.detach()

    @staticmethod
    def backward(context: Any, gradient: Value) -> tuple[Value, None]:
        return gradient, None


def follow(own: Value, true: Value) -> Value:
    """The value of `true`, with the gradient of `own`."""
    return _Follow.apply(own, true)


def converted(x: Value, dtype: object) -> Value:
    return x.to(dtype)


def type_of(type: Attribute) -> Any:
    return getattr(torch, dtype_of(type).name)


def _on_unsigned(function: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def apply(a: Value, b: Value) -> Value:
        return function(a.long() & 0xFFFFFFFF, b.long() & 0xFFFFFFFF).to(a.dtype)

    return apply


def _quotient(a: Value, b: Value) -> Value:
    return torch.div(a, b, rounding_mode="trunc")


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(("addi", "addf"), torch.add),
    **dict.fromkeys(("subi", "subf"), torch.sub),
    **dict.fromkeys(("muli", "mulf"), torch.mul),
    **dict.fromkeys(("minsi", "minimumf"), torch.minimum),
    **dict.fromkeys(("maxsi", "maximumf"), torch.maximum),
    **{name: getattr(torch, name) for name in ("floor", "ceil", "sqrt", "exp", "log", "tanh")},
    **{name: getattr(torch, name) for name in ("erf", "sin", "cos")},
    "divf": torch.div,
    "negf": torch.neg,
    "absf": torch.abs,
    "powf": torch.pow,
    "roundeven": torch.round,
    "divsi": _quotient,
    "floordivsi": torch.floor_divide,
    "remsi": torch.fmod,
    "divui": _on_unsigned(_quotient),
    "remui": _on_unsigned(torch.fmod),
    "shrui": _on_unsigned(torch.bitwise_right_shift),
    "shrsi": torch.bitwise_right_shift,
    "shli": torch.bitwise_left_shift,
    "andi": torch.bitwise_and,
    "ori": torch.bitwise_or,
    "xori": torch.bitwise_xor,
    "select": torch.where,
}
_CASTS = {"extsi", "extui", "trunci", "sitofp", "uitofp", "fptosi"}


def _test(value: SSAValue) -> tuple[str, SSAValue, SSAValue] | None:
    """The relation and the two sides, if the value is a comparison."""
    if not isinstance(op := value.owner, arith.CmpfOp | arith.CmpiOp):
        return None
    return predicate_of(op)[-2:], op.lhs, op.rhs


def _node(op: Operation, nodes: Mapping[SSAValue, Node]) -> Node:
    kind, operands = op.name.partition(".")[2], [nodes[value] for value in op.operands]
    if isinstance(op, arith.ConstantOp):
        return Constant(function_of(op)())
    if test := _test(op.results[0]):
        return Call(getattr(torch, test[0]), *operands)
    if kind in _CASTS:
        return Call(converted, operands[0], type_of(op.results[0].type))
    # Steps clip by comparing and choosing, which takes several times as long as a clamp.
    test = _test(op.cond) if isinstance(op, arith.SelectOp) else None
    if test and test[0] in ("lt", "gt") and tuple(op.operands[1:]) == test[:0:-1]:
        clamp = torch.clamp_min if test[0] == "lt" else torch.clamp_max
        return Call(clamp, operands[2], operands[1])
    if kind not in _FUNCTIONS:
        raise NmcError(f"a neuron's step uses {op.name}, which cannot be trained through")
    return Call(_FUNCTIONS[kind], *operands)


@lru_cache(maxsize=64)
def step_of(model: NeuronModel, params: tuple[str, ...]) -> Step:
    return model.step(params, expand=False)


def block_nodes(block: Block, arguments: Sequence[Node]) -> dict[SSAValue, Node]:
    nodes = dict[SSAValue, Node](zip(block.args, arguments, strict=True))
    for op in block.ops:
        nodes[op.results[0]] = _node(op, nodes)
    return nodes


def exact_step(step: Step, arguments: Sequence[Node]) -> dict[str, Node]:
    """The step's results, from its inputs, states and parameters."""
    nodes = block_nodes(step.block, arguments)
    return {key: nodes[value] for key, value in step.results.items()}


@dataclass(frozen=True)
class Arctangent:
    """The usual surrogate. Its slope is halved at `width` / π from the threshold."""

    width: float = 1.0
    height: float = 1.0

    def __call__(self, x: Value) -> Value:
        return torch.atan(x * (math.pi / self.width)) * (self.height / math.pi)


def surrogate_for(choice: Choice, model: NeuronModel, params: Mapping[str, Array]) -> Surrogate:
    """The usual one is as wide as the way from rest to the threshold, in the model's units."""
    if callable(choice):
        return choice
    update, size = Update(model, params), max((a.values.size for a in params.values()), default=1)
    zeros = np.zeros((1, size), np.float32)
    with np.errstate(all="ignore"):
        results = update(zeros, [zeros] * (len(update.inputs) + len(update.states) - 1))
    start = params["v_init"].values if "v_init" in params else [*model.initial.values(), 0][0]
    return Arctangent(float(np.mean(abs(results.get(THRESHOLD, 0) - start))) or 1.0, choice)


def spike(surrogate: Surrogate, excess: Value, fired: Value) -> Value:
    return follow(surrogate(excess).expand_as(fired), fired)


def _below_zero(x: Value) -> Value:
    return x - x.detach().clamp_min(0)


def soft_step(
    step: Step, arguments: Sequence[Node], surrogate: Surrogate, forced: Node | None
) -> dict[str, Node]:
    """A float step whose output, as a number, has a gradient. It may be `forced` to other values.

    What a spike only selects, as a reset does, passes no gradient on to the spike.
    """
    nodes = dict[SSAValue, Node](zip(step.block.args, arguments, strict=True))
    output, driven = (
        step.results[OUTPUT],
        set[SSAValue](step.block.args[: len(step.inputs) + len(step.states)]),
    )
    fed = set[SSAValue](step.block.args[: len(step.inputs)])

    def number(value: SSAValue) -> Node:
        return Call(converted, nodes[value], torch.float32)

    def soft(value: SSAValue) -> Node:
        if isinstance(op := value.owner, arith.AndIOp):
            return Call(torch.mul, *map(soft, op.operands))
        test = _test(value)
        # A neuron may fire on its last voltage. Then no comparison sees this step's input.
        if not test or test[0] in ("eq", "ne") or value not in (fed if output in fed else driven):
            return number(value)
        sides = (nodes[side] for side in test[1:][:: 1 if test[0][0] == "g" else -1])
        smooth = Call(operator.call, surrogate, Call(torch.sub, *sides))
        return smooth if value is output else Call(follow, smooth, number(value))

    def sent() -> Node:
        if output.type == f32:
            return nodes[output] if forced is None else Call(follow, nodes[output], forced)
        fired = forced or number(output)
        if output.type == i1:
            return Call(follow, soft(output), fired)
        if POTENTIAL not in step.results:
            return fired
        excess = Call(torch.sub, *(nodes[step.results[key]] for key in (POTENTIAL, THRESHOLD)))
        return Call(spike, surrogate, Call(_below_zero, excess), fired)

    spikes: Node | None = None
    for op in step.block.ops:
        result = op.results[0]
        for reached in (fed, driven):
            reached.update(op.results if reached.intersection(op.operands) else ())
        if isinstance(op, arith.UIToFPOp) and op.input is output:
            nodes[result] = spikes = spikes or sent()
        elif result is output and forced and result.type != f32:
            nodes[result] = Call(converted, forced, type_of(result.type))
        else:
            nodes[result] = _node(op, nodes)
    return {key: nodes[value] for key, value in step.results.items()} | {OUTPUT: spikes or sent()}
