"""A model over time as a tensor model that takes some steps, from given states to the next."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects import nn, ssm
from ...dialects.arrays import Array
from ...dialects.canonical import TENSOR_PATTERNS
from ...dialects.functions import function_from, name_ports, returned
from ...dialects.levels import ANY_NETWORK, TENSOR
from ...dialects.meta import CalibrationOp, calibration_of, module_of
from ...dialects.nn import shape_of
from ...dialects.ports.tensors import keeps_rows
from ...dialects.syntax import dictionary
from ...dialects.tensors import Tensors
from ...support.diagnostics import NmcError, UsageError
from ..rewriting import Pass, apply_patterns
from .rewriting import rewrite_tensors


def one_step(model: FuncOp) -> FuncOp:
    """Takes [1, *shape] for each input and then the states, and gives the like."""
    recur, takes, gives = ssm.unpack_model(model)
    types = [nn.tensor((1, *shape_of(value))) for value in takes.values()]
    block = Block(arg_types=[*types, *(state.type for state in recur.states)])
    new = Tensors(InsertPoint.at_end(block))
    copies: dict[SSAValue, SSAValue] = {
        old: new.reshape(arg, shape_of(old))
        for old, arg in zip(recur.body.block.args, block.args, strict=True)
    }
    outside = [op for op in model.body.ops if isinstance(op, nn.ConstantOp)]
    block.add_ops([op.clone(copies) for op in [*outside, *recur.body.ops][:-1]])
    outputs = [new.reshape(copies[value], (1, *shape_of(value))) for value in gives.values()]
    results = [*outputs, *(copies[value] for value in recur.next_states)]
    function = function_from(model.sym_name.data, block, results)
    function.location = model.location
    rewrite_tensors(ModuleOp([function]), *TENSOR_PATTERNS)
    function.detach()
    return function


def widened(step: FuncOp, states: int, steps: int) -> FuncOp | None:
    """What `one_step` gave, for many steps at once. That needs all state to be that of scans."""
    inputs, results = step.args[: len(step.args) - states], returned(step)
    following = dict[SSAValue, SSAValue](
        zip(step.args[len(inputs) :], results[len(results) - states :], strict=True)
    )

    def longer(value: SSAValue) -> tuple[int, ...]:
        return steps, *shape_of(value)[1:]

    block = Block(arg_types=[nn.tensor(longer(v)) if v in inputs else v.type for v in step.args])
    new, timed = Tensors(InsertPoint.at_end(block)), set[SSAValue](inputs)
    copies: dict[SSAValue, SSAValue] = dict(zip(step.args, block.args, strict=True))
    for op in list(step.body.ops)[:-1]:
        spread, stretched = list[SSAValue](), list[SSAValue]()
        if isinstance(op, ssm.SequenceOp) and following.get(op.initial) is op.final:
            fixed = set(op.operands) - set(op.per_step)
            private = op.initial.has_one_use() and op.final.has_one_use()
            if op.time_axis or not private or not timed.isdisjoint(fixed):
                return None
            del following[op.initial]
            spread, stretched = [*op.per_step], [op.output]
        elif not timed.isdisjoint(op.operands):
            if not keeps_rows(op, timed):
                return None
            spread, stretched = [*op.operands] * isinstance(op, nn.ConcatOp), [*op.results]
        operands = [
            new.broadcast(copies[v], longer(v)) if v in spread else copies[v] for v in op.operands
        ]
        copy = type(op).create(
            operands=operands,
            result_types=[nn.tensor(longer(v)) if v in stretched else v.type for v in op.results],
            properties=op.properties,
            regions=[region.clone() for region in op.regions],
        )
        copy.location = op.location
        block.add_op(copy)
        copies.update(zip(op.results, copy.results, strict=True))
        timed.update(stretched)
    if following:
        return None
    count = len(results) - states
    outputs = [new.broadcast(copies[value], longer(value)) for value in results[:count]]
    return function_from(
        step.sym_name.data, block, [*outputs, *map(copies.__getitem__, results[count:])]
    )


@dataclass
class TakeStepsAtOnce(RewritePattern):
    """Replaces a model over time by a tensor model that takes `steps` of them, from rest."""

    steps: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: FuncOp, rewriter: PatternRewriter, /) -> None:
        if not ssm.has_recur(op):
            return
        recur, takes, gives = ssm.unpack_model(op)
        if (wide := widened(one_step(op), len(recur.states), self.steps)) is None:
            raise NmcError("a step feeds back what no scan holds, so steps cannot run at once", op)
        given = wide.args[: len(takes)]
        block = Block(arg_types=[nn.tensor((1, *shape_of(value))) for value in given])
        new = Tensors(InsertPoint.at_end(block), op.location)
        values = [new.reshape(arg, shape_of(arg)[1:]) for arg in block.args]
        values += [new.zeros(shape_of(state)) for state in recur.states]
        copies = dict[SSAValue, SSAValue](zip(wide.args, values, strict=True))
        block.add_ops([inner.clone(copies) for inner in list(wide.body.ops)[:-1]])
        results = [new.reshape(copies[v], (1, *shape_of(v))) for v in returned(wide)[: len(gives)]]
        function = function_from(op.sym_name.data, block, results)
        name_ports(function, [*takes], [*gives])
        rewriter.replace(op, function)


@dataclass
class CutSamples(RewritePattern):
    """Keeps the first `steps` of each calibration sample, in the shape of the new model's input."""

    steps: int

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: CalibrationOp, rewriter: PatternRewriter, /) -> None:
        cut: dict[str, Array] = {}
        for name, samples in calibration_of(module_of(op)).items():
            batch, time, _ = samples.values.shape
            if time < self.steps:
                raise NmcError(
                    f"expected calibration data of at least {self.steps} steps, found {time}"
                )
            cut[name] = Array.of(samples.values[:, : self.steps].reshape(batch, 1, -1))
        op.samples = dictionary(cut)
        rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class FixSteps(Pass):
    """Turn a model over time whose state is all in scans into a tensor model of [1, steps, ...]."""

    name = "fix-steps"
    needs, leaves = (TENSOR, *ANY_NETWORK), (TENSOR,)
    steps: int

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.steps < 1:
            raise UsageError(f"expected at least 1 step, found {self.steps}")
        if any(isinstance(model, FuncOp) and ssm.has_recur(model) for model in op.ops):
            apply_patterns(op, TakeStepsAtOnce(self.steps))
            apply_patterns(op, CutSamples(self.steps))
        rewrite_tensors(op, *TENSOR_PATTERNS)
