"""Format 1 had an op for each kind of stage. They parse here, and then become launches."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr, TensorType
from xdsl.ir import Block, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)
from xdsl.traits import NoTerminator

from ...support.diagnostics import NmcError, fill_locations
from .. import nn, syntax
from ..arrays import Array
from ..device import (
    CHIP,
    HOST,
    REASON,
    LaunchOp,
    NetworkStage,
    launch_in_sequence,
    reason_of,
    step_function,
)
from ..neuron import InputOp, NetworkOp, OutputOp, Source
from ..text import check_as_written, new_context, verify


@irdl_op_definition
class _Stages(IRDLOperation):
    """Inputs, buffers, networks that run in a row, and the order of their results."""

    name = "neuron.stages"
    sym_name = prop_def(StringAttr)
    body = region_def("single_block")
    traits = traits_def(NoTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, extra = parser.parse_symbol_name(), syntax.parse_extra(parser)
        return cls.create(
            properties={"sym_name": name}, attributes=extra, regions=[parser.parse_region()]
        )

    @property
    def inputs(self) -> list[InputOp]:
        return [op for op in self.body.ops if isinstance(op, InputOp)]

    def take_apart(self) -> tuple[list[NetworkStage], list[str]]:
        """The stages, and the names of the results: those listed, then any that fill no buffer."""
        networks = [op for op in self.body.ops if isinstance(op, NetworkOp)]
        buffers = {f"@{op.symbol}" for op in self.body.ops if isinstance(op, _Buffer)}
        listed = [op.label.data for op in self.body.ops if isinstance(op, _Result)]
        others = [x.port for op in networks for x in op.all(OutputOp) if x.port not in buffers]
        stages = [
            NetworkStage(x, HOST if HOST in x.attributes else CHIP, reason_of(x)) for x in networks
        ]
        for network in networks:
            network.detach()
            network.attributes = {
                k: v for k, v in network.attributes.items() if k not in (HOST, REASON)
            }
        return stages, list(dict.fromkeys([*listed, *others]))


@irdl_op_definition
class _Buffer(Source):
    name = "neuron.buffer"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, signal = cls.parse_head(parser)
        return cls.create(properties={"sym_name": StringAttr(name), "signal": signal})


@irdl_op_definition
class _Result(IRDLOperation):
    name = "neuron.result"
    label = prop_def(StringAttr)
    assembly_format = "$label attr-dict"


class _Offloaded(IRDLOperation):
    inputs = var_operand_def(TensorType)
    outputs = var_result_def(TensorType)
    traits = traits_def(NoTerminator())


@irdl_op_definition
class _Run(_Offloaded):
    """The launch of a network, or of its segments as a `neuron.stages`."""

    name = "neuron.run"
    body = region_def("single_block")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, extra = syntax.parse_operands(parser), syntax.parse_extra(parser)
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        return cls.create(
            operands=operands, attributes=extra, result_types=types, regions=[parser.parse_region()]
        )


@irdl_op_definition
class _NpuLaunch(_Offloaded):
    """A launch and its `npu.program` as one op."""

    name = "npu.launch"
    SUCCESSOR: ClassVar = "npu.program"
    machine = prop_def(DictionaryAttr)
    body = region_def("single_block")
    assembly_format = (
        "$inputs `on` $machine attr-dict-with-keyword `:` functional-type($inputs, $outputs) $body"
    )


@irdl_op_definition
class _NpuStream(_Offloaded):
    """A launch and its `npu.commands` as one op."""

    name = "npu.stream"
    SUCCESSOR: ClassVar = "npu.commands"
    machine = prop_def(DictionaryAttr)
    commands = prop_def(Array)
    constants = prop_def(ArrayAttr[Array])
    assembly_format = (
        "$inputs `on` $machine `,` $commands `,` $constants attr-dict-with-keyword "
        "`:` functional-type($inputs, $outputs)"
    )


OPS = _Stages, _Buffer, _Result, _Run, _NpuLaunch, _NpuStream


class _StagesToStep(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: _Stages, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op.parent_op(), _Run):
            inputs = {port.symbol: port.signal.shape for port in op.inputs}
            function = step_function(op.sym_name.data, inputs, *op.take_apart())
            fill_locations(function, op.location)
            rewriter.replace(op, function)


class _RunToLaunches(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: _Run, rewriter: PatternRewriter, /) -> None:
        if isinstance(inner := op.body.block.first_op, _Stages):
            names = [port.symbol for port in inner.inputs]
            inputs: dict[str, SSAValue] = dict(zip(names, op.inputs, strict=False))
            stages, results = inner.take_apart()
            launches, outputs = launch_in_sequence(stages, inputs)
            values = [outputs[name] for name in results if name in outputs]
            if [value.type for value in values] != list(op.result_types):
                raise NmcError("neuron.run: expected a result for each output", op)
            rewriter.replace(op, launches, values)
        else:
            rewriter.replace(op, _launch(op, CHIP, op.detach_region(0)))


class _ProgramToLaunch(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: _NpuLaunch | _NpuStream, rewriter: PatternRewriter, /) -> None:
        program = (
            new_context()
            .get_op(op.SUCCESSOR)
            .create(
                properties=op.properties,
                regions=[op.detach_region(region) for region in op.regions],
            )
        )
        program.location = op.location
        rewriter.replace(op, _launch(op, op.dialect_name() or "", Region(Block([program]))))


def _launch(old: _Offloaded, device: str, body: Region) -> LaunchOp:
    op = LaunchOp.create(
        operands=old.inputs,
        result_types=[nn.tensor(nn.shape_of(value)) for value in old.outputs],
        properties={"device": StringAttr(device)},
        attributes=old.attributes,
        regions=[body],
    )
    op.location = old.location
    return op


def upgrade(module: ModuleOp) -> None:
    check_as_written(module)
    verify(module)
    patterns: list[RewritePattern] = [_StagesToStep(), _RunToLaunches(), _ProgramToLaunch()]
    applier = GreedyRewritePatternApplier(patterns, dce_enabled=False)
    PatternRewriteWalker(applier, apply_recursively=False).rewrite_module(module)
    for op in module.walk():
        if isinstance(op, OPS):
            raise NmcError(f"expected {op.name} to stand in a neuron.stages", op)
