"""Scheduling the ops that are placed on the NPU, and turning them into its commands."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.ir import Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint
from xdsl.transforms.common_subexpression_elimination import cse
from xdsl.transforms.dead_code_elimination import region_dce
from xdsl.utils.hints import isa

from ...dialects import nn, npu, ssm
from ...dialects.device import LaunchOp
from ...dialects.levels import STATIC
from ...dialects.meta import to_attribute
from ...lowering.partition.placement import tensor_models
from ...lowering.rewriting import Pass, apply_patterns
from ...lowering.tensor.epilogues import Product, is_depthwise
from ...lowering.tensor.int8 import is_int8
from ...lowering.tensor.rewriting import rewrite_tensors
from ...support.diagnostics import NmcError, UsageError, suggest
from . import products, vectors
from .kernels import Kernels
from .launch import Launch
from .placement import machine_of, npu_runs
from .schedule import ATTRIBUTE, Choices, Schedule


def _runs(module: ModuleOp) -> list[list[Operation]]:
    return [run for function in tensor_models(module) for run in npu_runs(function)]


def _named(module: ModuleOp) -> dict[str, Operation]:
    """The ops that have a schedule, as product1, product2, ... and scan1, scan2, ..."""
    counts, named = Counter[str](), dict[str, Operation]()
    for op in (op for run in _runs(module) for op in run):
        is_product = isinstance(op, Product) and not is_depthwise(op)
        if is_product or isinstance(op, ssm.ScanOp | ssm.SelectiveScanOp):
            counts[kind := "product" if is_product else "scan"] += 1
            named[f"{kind}{counts[kind]}"] = op
    return named


def scheduled_ops(module: ModuleOp) -> dict[str, tuple[Operation, products.Product | None]]:
    """Each op that has a schedule by its name, with what the array is to do for it."""
    found: dict[Operation, products.Product] = {}
    for ops in _runs(module):
        _launched(ops, Counter(), found)[0].drop_all_references()
    return {name: (op, found.get(op)) for name, op in _named(module).items()}


def _launched(
    ops: Sequence[Operation],
    names: Counter[str],
    found: dict[Operation, products.Product] | None = None,
) -> tuple[LaunchOp, Sequence[SSAValue]]:
    """A launch for `ops`, and the values that its results stand for."""
    inside, launch = set(ops), Launch(machine_of(ops[0]))
    read = dict.fromkeys(v for op in ops for v in op.operands if v.owner not in inside)
    takes = [value for value in read if nn.constant_value(value) is None]
    gives = [v for op in ops for v in op.results if any(u.operation not in inside for u in v.uses)]
    kernels = Kernels(launch, names)
    for index, value in enumerate(takes):
        kernels.views[value] = launch.new(nn.shape_of(value), "i8" if is_int8(value) else "f32")
        launch.port(npu.InputOp, index, kernels.views[value])
    kernels.lower(ops)
    if found is not None:
        found.update(kernels.products)
    launch.name, launch.wish = "result", Schedule()
    views = [v if v.is_row_major else vectors.copied(launch, v) for v in map(kernels.view, gives)]
    for index, view in enumerate(views):
        launch.port(npu.OutputOp, index, view)
    program = npu.ProgramOp.create(
        properties={"machine": to_attribute(launch.machine.model_dump())},
        regions=[Region(launch.finish())],
    )
    op = LaunchOp.of(program, takes, npu.DEVICE, map(nn.shape_of, gives))
    op.location = program.location = ops[0].location
    return op, gives


@dataclass
class ApplyOptions(RewritePattern):
    """Adds the options to the schedule of an op on the NPU, where it leaves them open."""

    options: Schedule
    on_npu: set[Operation]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if op not in self.on_npu:
            return
        asked = self.options if isinstance(op, Product) else Schedule(buffers=self.options.buffers)
        if given := asked.given | Schedule.of(op).given:
            op.attributes[ATTRIBUTE] = Schedule(**given).to_attribute()
            rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class ScheduleNpu(Choices, Pass):
    """Give each product and scan on the NPU its `npu.schedule`: the one estimated to be fastest.

    What an op's own attribute or an option fixes is kept. Options apply to products, and `buffers`
    to all ops. Each of `ops` sets a key for one op, as in "product2.tile_m=32" or "scan1.hold=0".
    """

    name = "schedule-npu"
    needs, leaves = (STATIC,), ()
    ops: tuple[str, ...] = ()

    def _set_each(self, named: Mapping[str, Operation]) -> None:
        for entry in self.ops:
            setting, _, text = entry.partition("=")
            name, _, key = setting.partition(".")
            if name not in named:
                raise NmcError(f"the model has no '{name}'", hint=suggest(name, named))
            given = Schedule.of(named[name]).given | {key: int(text) if text.isdigit() else text}
            named[name].attributes[ATTRIBUTE] = to_attribute(given)
            Schedule.of(named[name])

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        try:
            wish = Schedule(**{k: value for k, value in asdict(self).items() if k != "ops"})
            self._set_each(_named(op) if self.ops else {})
        except NmcError as error:
            raise UsageError(error.message, hint=error.hint) from None
        runs = _runs(op)
        apply_patterns(op, ApplyOptions(wish, {inner for ops in runs for inner in ops}))
        for ops in runs:
            # Writing its commands records what the search chose for each op.
            _launched(ops, Counter())[0].drop_all_references()


@dataclass
class InsertLaunch(RewritePattern):
    """Puts a launch behind the last op of its run, and hands it the run's readers."""

    launches: dict[Operation, tuple[LaunchOp, Sequence[SSAValue]]]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if op in self.launches:
            launch, gives = self.launches[op]
            rewriter.insert(launch, InsertPoint.after(op))
            for old, new in zip(gives, launch.outputs, strict=True):
                rewriter.replace_all_uses_with(old, new)


@dataclass
class HoistConstant(RewritePattern):
    """Keeps one constant of each value, at the start of the program."""

    program: npu.ProgramOp
    kept: dict[int, SSAValue]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.ConstantOp, rewriter: PatternRewriter, /) -> None:
        assert isa(op.value, IntegerAttr)
        if (number := op.value.value.data) not in self.kept:
            kept = rewriter.insert(op.clone(), InsertPoint.at_start(self.program.body.block)).result
            self.kept[number], kept.name_hint = kept, f"c{number}".replace("-", "m")
        rewriter.replace(op, [], [self.kept[number]])


@dataclass(frozen=True)
class ConvertNnToNpu(Pass):
    """Replace each run of ops that are placed on the NPU by a `device.launch` of tiled loops."""

    name = "convert-nn-to-npu"
    needs, leaves = (STATIC,), ("npu",)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in tensor_models(op):
            names = Counter[str]()
            # Each launch is written before any is put in, while its inputs still show their types.
            launches = {ops[-1]: _launched(ops, names) for ops in npu_runs(function)}
            apply_patterns(function, InsertLaunch(launches))
            for launch, _ in launches.values():
                assert isinstance(launch.program, npu.ProgramOp)
                apply_patterns(launch.program, HoistConstant(launch.program, {}))
                cse(launch.program)
                region_dce(launch.program.body)
        rewrite_tensors(op)
