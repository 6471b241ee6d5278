"""From a legalised float model to an integer graph."""

from dataclasses import dataclass
from typing import ClassVar

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import dce
from xdsl.utils.exceptions import VerifyException

from ...dialects import nn, tosa
from ...dialects.functions import function_from, returned
from ...dialects.meta import add_note, module_of
from ...dialects.ports.tensors import record_ports, tensor_ports
from ...dialects.tosa.ports import Coding, set_codings
from ...interpreter.execution.engines import tensor_function
from ...lowering.quantise.calibration import require_calibration, tensor_samples
from ...lowering.quantise.judging import Deviation
from ...lowering.rewriting import Pass, apply_patterns
from ...lowering.tensor.constants import constant_of
from ...support.diagnostics import NmcError, log
from . import arithmetic, moves, products, tables
from .chains import is_root_divisor
from .graph import Graph, full
from .legalisation import refuse_obstacles, tensor_models
from .writer import Counts, Writer

_TRIAL_ROWS = 8
_WORRYING_ERROR = 0.2


def require_samples(module: ModuleOp) -> None:
    need = "an integer TOSA graph takes its scales from"
    require_calibration(module, need, hint="give --calibrate X.npy")


def _convert(graph: Graph, op: Operation) -> Counts:
    match op:
        case nn.FusedOp() if len(op.inputs) == 1:
            return tables.function(graph, op)
        case nn.MatmulOp():
            return products.matmul(graph, op)
        case nn.MaxPool2dOp():
            return products.max_pool(graph, op)
        case nn.MulOp():
            return arithmetic.multiply(graph, op)
        case nn.DivOp():
            return arithmetic.divide(graph, op)
        case nn.SelectOp():
            return arithmetic.select(graph, op)
        case nn.BinaryOp():
            return arithmetic.aligned(graph, op)
        case nn.ReduceOp():
            return arithmetic.reduce(graph, op)
        case nn.ConcatOp():
            return moves.concat(graph, op)
        case nn.SliceOp():
            return moves.part(graph, op)
        case nn.ReshapeOp() | nn.TransposeOp() | nn.BroadcastOp():
            return moves.move(graph, op)
        case _:
            raise NmcError(
                f"{op.name} has no integer form", op, hint="run --legalise-for-tosa first"
            )


def _write_ops(graph: Graph, function: FuncOp) -> None:
    absorbed: set[Operation] = set()
    for op in list(function.body.ops)[:-1]:
        if op in absorbed or constant_of(op.results[0]) is not None or is_root_divisor(op):
            continue
        graph.new.location = op.location
        try:
            if isinstance(op, nn.Conv2dOp | nn.LinearOp):
                absorbed.update((after := products.epilogue_of(op)).ops)
                graph.define(after.result, products.weighted(graph, op, after))
            else:
                graph.define(op.results[0], _convert(graph, op))
        except VerifyException as error:
            raise NmcError(f"TOSA cannot express {op.name}: {error}", op) from None


def _report(model: FuncOp, lowered: FuncOp, weight_errors: list[float]) -> None:
    """Measures the whole graph, since a range that suits no format shows only there."""
    x, name = tensor_samples(model, _TRIAL_ROWS), model.sym_name.data
    if weight_errors:
        text = f"weights rounded to int8 by channel, off by at most {max(weight_errors):.2%} (RMS)"
        add_note(model, "rounding", name, text)
    answers = (tensor_function(function, "reference")(x, 1) for function in (model, lowered))
    for port, expected, found in zip(tensor_ports(model)[1], *answers, strict=True):
        error = Deviation.between(expected, found).relative
        text = f"off by {error:.2%} (RMS) on calibration data, with activations in int8 and int16"
        add_note(model, "rounding", port.name, f"{text}, which clip beyond that data's range")
        if error > _WORRYING_ERROR:
            log.warning("warning: '%s' is %s", port.name, text)


@dataclass
class _ToIntegers(RewritePattern):
    """Matches a whole function, since a format depends on all that reads a value."""

    precise: bool

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: FuncOp, rewriter: PatternRewriter, /) -> None:
        if op not in tensor_models(module := module_of(op)):
            return
        if not op.args:
            raise NmcError("expected a model with an input, found none", op)
        refuse_obstacles(op)
        require_samples(module)
        block = Block()
        graph = Graph(op, Writer(Builder(InsertPoint.at_end(block)), op.location), self.precise)
        convolves = any(isinstance(inner, nn.Conv2dOp) for inner in op.body.ops)
        for index, value in enumerate(op.args):
            is_image = convolves and len(nn.shape_of(value)) == 4 and not self.precise
            format = graph.formats.of(value, 8 if is_image else graph.bits_for(value))
            type = tosa.tensor(nn.shape_of(value) or (1,), format.bits)
            graph.counts[value] = full(block.insert_arg(type, index), format)
        _write_ops(graph, op)
        results = [graph.stored(value) for value in returned(op)]
        lowered = function_from(op.sym_name.data, block, [result.value for result in results])
        record_ports(op, lowered)
        set_codings(
            lowered,
            [
                Coding(x.format.scale, x.format.zero, tuple(range(len(tosa.shape_of(x.value)))))
                for x in (*(graph.counts[value] for value in op.args), *results)
            ],
        )
        _report(op, lowered, graph.weight_errors)
        rewriter.replace(op, lowered)


@dataclass(frozen=True)
class ConvertNnToTosa(Pass):
    """Turn a legalised tensor model into integer TOSA, with scales from the calibration data.

    Products take int8, and what lies between other ops is int16. With `precise`, so is every
    result of a product that no other product reads.
    """

    name = "convert-nn-to-tosa"
    exact: ClassVar[bool] = False
    precise: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, _ToIntegers(self.precise))
        if left := next((x for x in op.walk() if x.dialect_name() in ("nn", "ssm")), None):
            raise NmcError(f"{self.name} takes only tensor models, but found {left.name}", left)
        dce(op)
