"""The steps that every export shares, from `nn` and `ssm` to a dialect of another toolchain."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from xdsl.context import Context
from xdsl.dialects import math
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir import Block as Body
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination

from ..dialects import nn, ssm
from ..dialects.arrays import Tensor
from ..dialects.canonical import TENSOR_PATTERNS
from ..dialects.functions import function_from, is_tensor_model
from ..dialects.meta import notes, to_attribute
from ..dialects.models import only_model
from ..dialects.nn import shape_of
from ..dialects.ports.exports import COUNT, Block, is_exported, mark_exported
from ..dialects.ports.tensors import record_ports, record_step_ports, remember_batch
from ..dialects.scalar import Scalar, call
from ..dialects.syntax import integer, integers
from ..dialects.tensors import Tensors
from ..support.diagnostics import NmcError, UsageError
from .rewriting import Pass, apply_patterns, require_lowered
from .tensor.decompose import decompose
from .tensor.recurrence import Scan, UnrollScan, step_of
from .tensor.rewriting import rewrite_tensors

CHUNK = 64


class Writer(Tensors, ABC):
    """Writes a target's loops and constants, beside `nn` ops that are converted later."""

    DIALECTS: ClassVar[tuple[str, ...]]

    @abstractmethod
    def loop(
        self,
        count: int,
        live: SSAValue | None,
        initial: Sequence[SSAValue],
        body: Callable[[Self, SSAValue, Sequence[SSAValue]], Sequence[SSAValue]],
    ) -> Sequence[SSAValue]:
        """Carry tensors through `count` runs of `body`, or `live` (a tensor<i32>) if fewer."""

    @abstractmethod
    def take(self, x: SSAValue, axis: int, index: SSAValue) -> SSAValue:
        """The entry at a loop's index. The axis stays, with size 1."""

    @abstractmethod
    def put(self, into: SSAValue, x: SSAValue, axis: int, index: SSAValue) -> SSAValue:
        """The inverse of `take`."""

    @abstractmethod
    def constant(self, values: Tensor) -> SSAValue: ...

    def inside(self, block: Body) -> Self:
        return type(self)(InsertPoint.at_end(block), self.location)


def known_places(op: nn.GatherOp) -> Tensor | None:
    """A gather's indices as i32 from the start of the axis, if they are constants."""
    known = nn.constant_value(op.indices)
    return None if known is None else np.asarray(known.values.astype(np.int32) % op.entries)


def place_of(index: Scalar, entries: int) -> tuple[Scalar, Scalar]:
    """Whether an f32 index names an entry, and a place that is safe to read either way."""
    inside = (index.like(-entries) <= index) & (index < entries)
    valid = inside & index.equals(call(math.FloorOp, index))
    return valid, valid.select((index < 0).select(index + entries, index), index.like(0))


class Batching:
    """Copies ops. Those that do not depend on a sample's values stay as they are."""

    def __init__(self, new: Tensors, rows: int, given: Mapping[SSAValue, SSAValue]) -> None:
        """`given` maps values of one sample to those of the batch."""
        self._new, self._rows = new, rows
        self._copies, self._batched = dict(given), set(given)

    def copy(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            self._new.location = op.location
            if self._batched.isdisjoint(op.operands):
                self._new.insert(op.clone(self._copies))
            else:
                results = self._at_once(op) or self._row_by_row(op)
                self._copies.update(zip(op.results, results, strict=True))
                self._batched.update(op.results)

    def whole(self, value: SSAValue) -> SSAValue:
        """The value for each sample, even if all share it."""
        return self._new.broadcast(self._copies[value], (self._rows, *shape_of(value)))

    def _aligned(self, value: SSAValue, rank: int) -> SSAValue:
        if value not in self._batched:
            return self._copies[value]
        ones = [1] * (rank - len(shape := shape_of(value)))
        return self._new.reshape(self._copies[value], (self._rows, *ones, *shape))

    def _at_once(self, op: Operation) -> Sequence[SSAValue] | None:
        operands, changes = [self._copies[v] for v in op.operands], dict[str, Attribute]()
        only_first = self._batched.isdisjoint(op.operands[1:])
        match op:
            case nn.ElementwiseOp() | nn.BroadcastOp() | nn.MatmulOp():
                operands = [self._aligned(v, len(shape_of(op.result))) for v in op.operands]
            case nn.ReshapeOp() | nn.LinearOp() | nn.Conv2dOp() | nn.PoolOp() if only_first:
                pass
            case nn.TransposeOp():
                changes["order"] = integers([0, *(axis + 1 for axis in op.order.get_values())])
            case nn.SliceOp() | nn.ReduceOp() | nn.SoftmaxOp() | nn.GatherOp() if only_first:
                changes["axis"] = integer(op.dimension + 1)
            case nn.GatherOp() if op.input not in self._batched and not op.dimension:
                pass
            case nn.ConcatOp():
                operands, changes["axis"] = [*map(self.whole, op.inputs)], integer(op.dimension + 1)
            case ssm.SequenceOp():
                own = [*op.per_step, op.initial]
                shared = [value for value in op.operands if value not in own]
                if len(own) + len(shared) != len(op.operands) or self._batched.intersection(shared):
                    return None
                operands = [self.whole(v) if v in own else self._copies[v] for v in op.operands]
            case _:
                return None
        types = [nn.tensor((self._rows, *shape_of(value))) for value in op.results]
        return self._like(op, operands, types, changes)

    def _row_by_row(self, op: Operation) -> Sequence[SSAValue]:
        new = self._new

        def row(value: SSAValue, k: int) -> SSAValue:
            if value not in self._batched:
                return self._copies[value]
            return new.reshape(new.slice(self._copies[value], 0, k, k + 1), shape_of(value))

        rows = [
            self._like(op, [row(value, k) for value in op.operands], op.result_types, {})
            for k in range(self._rows)
        ]
        return [
            new.concat([new.reshape(y, (1, *shape_of(y))) for y in results], 0)
            for results in zip(*rows, strict=True)
        ]

    def _like(
        self,
        op: Operation,
        operands: Sequence[SSAValue],
        types: Sequence[Attribute],
        changes: dict[str, Attribute],
    ) -> Sequence[SSAValue]:
        copy = type(op).create(
            operands=operands,
            result_types=types,
            properties=op.properties | changes,
            regions=[region.clone() for region in op.regions],
        )
        return self._new.insert(copy).results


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


@dataclass
class ScanToLoop(RewritePattern):
    """Writes a scan as the target's loop, which fills the output a step at a time."""

    writer: type[Writer]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Scan, rewriter: PatternRewriter, /) -> None:
        new = self.writer(rewriter)
        axis, shape = op.time_axis, shape_of(op.output)
        step = step_of(new, op)

        def iteration(new: Writer, t: SSAValue, carried: Sequence[SSAValue]) -> list[SSAValue]:
            y, state = step(new, [new.take(x, axis, t) for x in op.per_step], carried[1])
            return [new.put(carried[0], y, axis, t), state]

        rewriter.replace(
            op, [], new.loop(shape[axis], None, [new.zeros(shape), op.initial], iteration)
        )


class BackwardSliceToGather(RewritePattern):
    """Neither target slices backwards."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.SliceOp, rewriter: PatternRewriter, /) -> None:
        if op.indices.step < 0:
            places = np.array(op.indices)
            rewriter.replace(op, [], [Tensors(rewriter).gather(op.input, places, op.dimension)])


class OneBatchAxis(RewritePattern):
    """Gives a convolution or a pool exactly one axis before its images."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.Conv2dOp | nn.PoolOp, rewriter: PatternRewriter, /) -> None:
        if len(shape := shape_of(op.input)) != 4:
            new = Tensors(rewriter)
            images = new.reshape(op.input, (-1, *(1, *shape)[-3:]))
            y = new.insert(type(op).of(images, *op.operands[1:], **op.properties)).result
            rewriter.replace(op, [], [new.reshape(y, shape_of(op.result))])


@dataclass
class ConvertConstant(RewritePattern):
    """Writes a constant as the target's own."""

    writer: type[Writer]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: nn.ConstantOp, rewriter: PatternRewriter, /) -> None:
        rewriter.replace(op, [], [self.writer(rewriter).constant(op.value.values)])


@dataclass
class FixSignature(RewritePattern):
    """Gives a model static shapes, and a loop over time if it takes steps."""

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

    @abstractmethod
    def conversions(self) -> Sequence[RewritePattern]:
        """From `nn` ops to the target's. They may write `nn` ops, which are converted in turn."""

    def prepare(self, module: ModuleOp) -> None:
        """Runs once loops are written, before their ops are converted."""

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
        decompose(op, nn.SoftmaxOp, nn.AvgPool2dOp, ssm.CausalConvOp, ssm.HistoryOp)
        apply_patterns(op, FixSignature(self))
        simpler = BackwardSliceToGather(), OneBatchAxis()
        rewrite_tensors(op, UnrollScan(1), ScanToLoop(self.writer), *simpler, *TENSOR_PATTERNS)
        self.prepare(op)
        rewrite_tensors(op, *self.conversions(), *simpler)
        # Constants come last, since a conversion may read them.
        rewrite_tensors(op, ConvertConstant(self.writer))
        require_lowered(op, self.name, "nn", "ssm")
        CommonSubexpressionElimination().apply(ctx, op)

    def _check(self, module: ModuleOp) -> None:
        """Refuse a model that was exported to the other dialect."""
        for op in only_model(module)[1].walk():
            if op.dialect_name() not in ("func", *self.writer.DIALECTS):
                raise NmcError(f"{self.name} cannot lower {op.name}", op)


class EraseOurs(RewritePattern):
    """Drops an op of the `nmc` dialect."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if op.dialect_name() == "nmc":
            rewriter.erase(op)


@dataclass(frozen=True)
class StripNmc(Pass):
    """Drop the `nmc` ops, which other tools do not know. Notes become a module attribute."""

    name = "strip-nmc"
    leaves = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if lines := [f"{n.kind.data}: {n.subject.data}: {n.text.data}" for n in notes(op)]:
            op.attributes["nmc.notes"] = to_attribute(lines)
        apply_patterns(op, EraseOurs())
