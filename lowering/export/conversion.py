"""The steps from `nn` and `ssm` to a dialect of another toolchain."""

from abc import ABC
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block as Body
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination

from ...dialects import nn, ssm
from ...dialects.canonical import TENSOR_PATTERNS
from ...dialects.functions import function_from, is_tensor_model
from ...dialects.meta import notes, to_attribute
from ...dialects.models import only_model
from ...dialects.nn import shape_of
from ...dialects.ports.exports import COUNT, Block, is_exported, mark_exported
from ...dialects.ports.tensors import record_ports, record_step_ports, remember_batch
from ...dialects.tensors import Tensors
from ...support.diagnostics import NmcError, UsageError
from ..rewriting import Pass, apply_patterns, require_lowered
from ..tensor.decompose import decompose
from ..tensor.recurrence import Scan, step_of, unroll
from ..tensor.writing import apply_rules
from .batching import Batching
from .writer import Writer

CHUNK = 64


def _over_time(model: FuncOp, block: Block, writer: type[Writer]) -> FuncOp:
    recur, takes, gives = ssm.unpack_model(model)
    rows, leading = block.batch, (block.batch, block.steps)
    shapes = [(rows, *shape_of(state)) for state in recur.states]
    body = Body(arg_types=[nn.tensor((*leading, *shape_of(x))) for x in takes.values()])
    new, inputs = writer(InsertPoint.at_end(body), recur.location), body.args

    def argument(shape: Sequence[int]) -> SSAValue:
        return body.insert_arg(nn.tensor(shape), len(body.args))

    def step(new: Writer, t: SSAValue, carried: Sequence[SSAValue]) -> list[SSAValue]:
        now = [new.reshape(new.take(x, 1, t), (rows, *shape_of(x)[2:])) for x in inputs]
        given = zip(recur.body.block.args, (*now, *carried[len(gives) :]), strict=True)
        batching = Batching(new, rows, dict(given))
        batching.copy(op for op in model.body.ops if isinstance(op, nn.ConstantOp))
        batching.copy(list(recur.body.ops)[:-1])
        outputs = [
            new.put(into, new.reshape(batching.whole(y), (rows, 1, *shape_of(y))), 1, t)
            for into, y in zip(carried, gives.values(), strict=False)
        ]
        return [*outputs, *map(batching.whole, recur.next_states)]

    states = [*map(argument if block.resumes else new.zeros, shapes)]
    live = body.insert_arg(COUNT, len(body.args)) if block.resumes else None
    blank = [new.zeros((*leading, *shape_of(y))) for y in gives.values()]
    results = new.loop(block.steps, live, [*blank, *states], step)
    function = function_from(
        model.sym_name.data, body, results if block.resumes else results[: len(gives)]
    )
    record_step_ports(model, function)
    return function


def _scan(new: Writer, op: Scan) -> Sequence[SSAValue] | None:
    axis, shape = op.time_axis, shape_of(op.output)
    if shape[axis] == 1:
        return unroll(new, op)
    step = step_of(new, op)

    def turn(new: Writer, t: SSAValue, carried: Sequence[SSAValue]) -> list[SSAValue]:
        y, state = step(new, [new.take(x, axis, t) for x in op.per_step], carried[1])
        return [new.put(carried[0], y, axis, t), state]

    return new.loop(shape[axis], None, [new.zeros(shape), op.initial], turn)


def _simpler(new: Tensors, op: Operation) -> Sequence[SSAValue] | None:
    """Neither target slices backwards, nor has more than one axis before an image."""
    match op:
        case nn.SliceOp() if op.indices.step < 0:
            return [new.gather(op.input, np.array(op.indices), op.dimension)]
        case nn.Conv2dOp() | nn.PoolOp() if len(shape := shape_of(op.input)) != 4:
            images = new.reshape(op.input, (-1, *(1, *shape)[-3:]))
            y = new.insert(type(op).of(images, *op.operands[1:], **op.properties)).result
            return [new.reshape(y, shape_of(op.result))]
        case _:
            return None


@dataclass
class _Signature(RewritePattern):
    owner: "Export"

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: FuncOp, rewriter: PatternRewriter, /) -> None:
        owner = self.owner
        if is_tensor_model(op):
            if (owner.batch, owner.steps, owner.chunk) != (1, 0, CHUNK):
                raise UsageError(
                    "batch, steps and chunk are for models over time",
                    hint="a tensor model is exported with the shapes that it declares",
                )
            record_ports(op, op)
            mark_exported(op, None)
        else:
            block = Block(owner.batch, owner.steps or owner.chunk, not owner.steps)
            rewriter.replace(op, op := _over_time(op, block, owner.writer))
            mark_exported(op, block)
        op.sym_name = StringAttr(owner.entry) if owner.entry else op.sym_name


@dataclass(frozen=True)
class Export(Pass, ABC):
    """A model over time takes `batch` samples, and whole runs of `steps` or a `chunk` at a time."""

    writer: ClassVar[type[Writer]]
    entry: ClassVar[str | None] = None
    """The name that the function must have."""

    batch: int = 1
    steps: int = 0
    chunk: int = CHUNK

    def prepare(self, module: ModuleOp) -> None:
        """Runs once loops are written, before their ops are translated."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if min(self.batch, self.chunk, self.steps + 1) < 1:
            raise UsageError("expected a batch, steps and a chunk of at least 1")
        if self.steps and self.chunk != CHUNK:
            raise UsageError("steps fixes the length of a run, so it has no chunk")
        if is_exported(model := only_model(op)[1]):
            self._check(op)
            return
        for inner in model.walk():
            if inner.dialect_name() not in ("func", "nn", "ssm") or inner.name == "ssm.neurons":
                hint = "run --convert-neuron-to-nn first" if "neuron" in inner.name else None
                raise NmcError(f"{self.name} cannot lower {inner.name}", inner, hint=hint)
        if is_tensor_model(model):
            remember_batch(model)
        decompose(op, nn.SoftmaxOp, nn.AvgPool2dOp, ssm.CausalConvOp, ssm.DelayOp)
        apply_patterns(op, _Signature(self))
        apply_rules(op, self._loops, _simpler, *TENSOR_PATTERNS)
        self.prepare(op)
        # Constants come last, since a translation may read them.
        apply_rules(op, self._translated, _simpler)
        apply_rules(op, self._constants)
        require_lowered(op, self.name, "nn", "ssm")
        CommonSubexpressionElimination().apply(ctx, op)

    def _check(self, module: ModuleOp) -> None:
        """Refuse a model that was exported to the other dialect."""
        for op in only_model(module)[1].walk():
            if op.dialect_name() not in ("func", *self.writer.DIALECTS):
                raise NmcError(f"{self.name} cannot lower {op.name}", op)

    def _loops(self, new: Tensors, op: Operation) -> Sequence[SSAValue] | None:
        return _scan(self.writer(new.builder, op.location), op) if isinstance(op, Scan) else None

    def _translated(self, new: Tensors, op: Operation) -> Sequence[SSAValue] | None:
        if not isinstance(op, nn.TensorOp) or isinstance(op.parent_op(), nn.FusedOp):
            return None
        result = self.writer(new.builder, op.location).translate(op)
        return None if result is None else [result]

    def _constants(self, new: Tensors, op: Operation) -> Sequence[SSAValue] | None:
        if not isinstance(op, nn.ConstantOp):
            return None
        return [self.writer(new.builder, op.location).constant(op.value.values)]


class _EraseOurs(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if op.dialect_name() == "nmc":
            rewriter.erase(op)


@dataclass(frozen=True)
class StripNmc(Pass):
    """Drop the `nmc` ops, which other tools do not know. Notes become a module attribute."""

    name = "strip-nmc"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if lines := [f"{n.kind.data}: {n.subject.data}: {n.text.data}" for n in notes(op)]:
            op.attributes["nmc.notes"] = to_attribute(lines)
        apply_patterns(op, _EraseOurs())
