"""From a tensor model to loops: a kernel for each op, called on planned buffers."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ...dialects import nn, ssm
from ...dialects.device import LaunchOp
from ...dialects.functions import is_tensor_model, port_names, returned
from ...dialects.levels import LOOPS, STATIC
from ...dialects.neuron.models import OUTPUT
from ...dialects.nn import shape_of
from ...dialects.ports.tensors import record_ports, remember_batch
from ...dialects.scalar import Scalar
from ...support.diagnostics import NmcError
from ..loops.tuned import loop_choices
from ..loops.views import Buffer, View
from ..rewriting import Pass, apply_patterns
from ..tensor.constants import FoldConstants
from ..tensor.decompose import DiscretiseSsm, decompose
from ..tensor.fusion import FuseElementwise, is_depthwise, product_under
from . import products, winograd
from .products import Epilogue, depthwise, pooled, reduced
from .program import COPY, Formula, Program, gathered, joined, map_into, mapped, reshaped
from .scans import scanned, selectively_scanned


class _Lowering:
    def __init__(self, function: FuncOp, lanes: int) -> None:
        self.program = Program(function.sym_name.data, lanes, loop_choices(function))
        self.views: dict[SSAValue, View] = {arg: View.new(shape_of(arg)) for arg in function.args}
        *ops, _ = function.body.ops
        held_back = set(map(product_under, ops))
        for op in ops:
            if op not in held_back:
                self.views.update(zip(op.results, self._lower(op), strict=True))
        buffers = [self.views[arg].buffer for arg in function.args]
        for value in returned(function):
            buffers.append(self._result_buffer(self.views[value], buffers))
        takes, gives = port_names(function)
        self.function = self.program.finish([*zip([*takes, *gives], buffers, strict=True)])
        record_ports(function, self.function)

    def _result_buffer(self, view: View, taken: Sequence[Buffer]) -> Buffer:
        """The buffer of a result: that of the op that makes it if possible, or else a copy."""
        own = view.buffer not in taken and view.buffer.values is None
        if own and view.is_row_major and view.size == view.buffer.size:
            return view.buffer
        map_into(self.program, COPY, [result := View.new(view.shape)], view)
        return result.buffer

    def _lower(self, op: Operation) -> Sequence[View]:
        if isinstance(op, nn.ElementwiseOp) and (product := product_under(op)):
            others = [None if v.owner is product else self.views[v] for v in op.operands]
            return [self._product(product, Epilogue(Formula.of(op), others))]
        operands = [self.views[value] for value in op.operands]
        match op:
            case nn.ConstantOp():
                return [View.of(op.value.values)]
            case nn.TensorOp():
                return [self._tensor(op, operands)]
            case ssm.ScanOp():
                return scanned(self.program, op, operands)
            case ssm.SelectiveScanOp():
                return selectively_scanned(self.program, op, operands)
            case ssm.NeuronsOp():
                return self._neurons(op, operands)
            case _:
                hint = (
                    "`nmc run` runs it between the host's parts"
                    if isinstance(op, LaunchOp)
                    else None
                )
                raise NmcError(f"there is no kernel for {op.name}", op, hint=hint)

    def _tensor(self, op: nn.TensorOp, operands: Sequence[View]) -> View:
        program, x, shape = self.program, operands[0], shape_of(op.result)
        match op:
            case nn.ElementwiseOp():
                return mapped(program, Formula.of(op), *operands)
            case nn.ReshapeOp():
                return reshaped(program, x, shape)
            case nn.BroadcastOp() | nn.TransposeOp() | nn.SliceOp():
                return x.seen_by(op)
            case nn.ConcatOp():
                return joined(program, operands, op.dimension, shape)
            case nn.GatherOp():
                return gathered(program, x, operands[1], op.dimension)
            case nn.ReduceOp():
                kind = "add" if isinstance(op, nn.ReduceSumOp) else "maximumf"
                return reduced(program, x, op.dimension, kind)
            case nn.SumPool2dOp() | nn.MaxPool2dOp():
                kind = "add" if isinstance(op, nn.SumPool2dOp) else "maximumf"
                return pooled(program, x, op.window, kind)
            case nn.Conv2dOp() if is_depthwise(op):
                return depthwise(program, x, operands[1], op.window)
            case _:
                return self._product(op, None)

    def _product(self, op: Operation, epilogue: Epilogue | None) -> View:
        if not isinstance(op, nn.Conv2dOp | nn.LinearOp | nn.MatmulOp):
            raise NmcError(f"there is no kernel for {op.name}", op)
        x, weights = (self.views[value] for value in op.operands)
        if isinstance(op, nn.Conv2dOp):
            groups = op.groups.value.data
            if winograd.pays(self.program, x, weights, op.window, groups):
                return winograd.convolved(self.program, x, weights, op.window, epilogue)
            return products.convolved(self.program, x, weights, op.window, groups, epilogue)
        weights = weights.transpose(1, 0) if isinstance(op, nn.LinearOp) else weights
        if len(x.shape) == 1:
            return products.multiplied(self.program, x.repeat(0, 1), weights, epilogue).pick(0, 0)
        return products.multiplied(self.program, x, weights, epilogue)

    def _neurons(self, op: ssm.NeuronsOp, operands: Sequence[View]) -> list[View]:
        shape, names, states = shape_of(op.input), list(op.params), op.model.states(op.params)
        if f32 != op.model.NUMBER:
            raise NmcError(f"expected neurons of floats among tensor ops, found {op.model}", op)

        def compute(x: Scalar, *rest: Scalar) -> list[Scalar]:
            held = dict(zip((*op.model.inputs[1:], *states), rest, strict=False))
            results = op.model.update(x, held, dict(zip(names, rest[len(held) :], strict=True)))
            return [results[key] for key in (OUTPUT, *states)]

        arrays = [array.values for array in op.params.values()]
        params = [View.of(x.reshape(shape) if x.ndim else x) for x in arrays]
        results = [View.new(shape) for _ in op.results]
        map_into(self.program, Formula((op.model, *names), compute), results, *operands, *params)
        return results


@dataclass
class ModelToCalls(RewritePattern):
    """Replaces a tensor model by calls of kernels. It is matched whole, to plan its memory."""

    lanes: int

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if is_tensor_model(op):
            lowering = _Lowering(op, self.lanes)
            rewriter.replace(op, [lowering.function, *lowering.program.kernels.values()])


@dataclass(frozen=True)
class ConvertNnToLoops(Pass):
    """Replace each tensor model by a function that calls kernels over scf, arith and vector.

    It takes flat inputs, room for the outputs, and an arena in which its buffers are planned.
    """

    name = "convert-nn-to-loops"
    needs, leaves = (STATIC,), (LOOPS,)

    lanes: int = 16
    """How many floats a vector holds. It changes results only by the order of long sums."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self.check_ranges(lanes=(1, 64))
        if not (models := [model for model in op.ops if is_tensor_model(model)]):
            return
        for model in models:
            remember_batch(model)
        decompose(op, nn.SoftmaxOp, nn.AvgPool2dOp, ssm.CausalConvOp, ssm.HistoryOp)
        for step in (DiscretiseSsm(), FoldConstants(), FuseElementwise()):
            step.apply(ctx, op)
        apply_patterns(op, ModelToCalls(self.lanes))
