"""Putting the products of a tensor model into int8."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects import nn, ssm
from ...dialects.arrays import Tensor
from ...dialects.device import is_step
from ...dialects.functions import is_tensor_model
from ...dialects.levels import STATIC
from ...dialects.meta import add_note
from ...dialects.ports.tensors import remember_batch
from ...dialects.tensors import Tensors
from ...support.formatting import counted
from ..neuron import algebra
from ..rewriting import Pass, apply_patterns
from ..tensor.constants import FoldConstants
from ..tensor.decompose import decompose
from ..tensor.fusion import KEEPS_VALUES, FuseElementwise, Product, has_int8_operands
from .calibration import is_calibrated, observe
from .formats import FixedPoint, Integers
from .quantiser import Quantiser
from .rounding import Block


def _origin(value: SSAValue) -> SSAValue:
    """The value before any ops that only move its elements, where rounding costs least."""
    while isinstance(op := value.owner, KEEPS_VALUES) and op.input.has_one_use():
        value = op.input
    return value


def _narrowed(new: Tensors, value: SSAValue, counts: dict[SSAValue, SSAValue]) -> SSAValue:
    if value not in counts:
        op = value.owner
        assert isinstance(op, KEEPS_VALUES)
        inner = _narrowed(new, op.input, counts)
        return new.insert(op.clone({op.input: inner})).result
    return counts[value]


def _round_activations(function: FuncOp, scales: dict[SSAValue, float]) -> dict[SSAValue, SSAValue]:
    """Round each value to int8, in counts of its scale. Returns the rounded values."""
    counts: dict[SSAValue, SSAValue] = {}
    for value, scale in scales.items():
        maker, readers = value.owner, list(value.uses)
        made = isinstance(maker, Operation)
        at = InsertPoint.after(maker) if made else InsertPoint.at_start(function.body.block)
        if not made and is_step(function):
            # A state may not be read before the chip's stage that its next value follows.
            at = InsertPoint.before(next(op for op in function.body.ops if value in op.operands))
        new = Tensors(at, maker.location if made else function.location)
        counts[value] = new.apply("to_int8", new.mul(value, 1 / scale))
        # Elementwise readers, such as a residual sum, take the same 8 bits: no floats are stored.
        if made and all(isinstance(use.operation, Product | nn.ElementwiseOp) for use in readers):
            back = new.mul(counts[value], scale)
            for use in readers:
                if not isinstance(use.operation, Product):
                    use.operation.operands[use.index] = back
    return counts


def _round_constant(op: Product, index: int, values: Tensor) -> tuple[Tensor, Tensor, float]:
    """Integers, their unit as it broadcasts to the product, and the error of the weights."""
    is_matmul = isinstance(op, nn.MatmulOp)
    is_input, axis = index == 0 and not is_matmul, index - 2 if is_matmul else 0
    rows = values[None] if is_input else np.moveaxis(values, axis, 0)
    block = Block.of(algebra.dense(rows.reshape(len(rows), -1)))
    result = Quantiser([block], Integers.symmetric(8)).quantise()
    whole, units = result.weights[0].values.reshape(rows.shape), 1 / result.scale
    if is_input:
        return whole[0], units.reshape(()), 0
    units = units.reshape(-1, *[1] * (values.ndim - 1))
    units = np.moveaxis(units, 0, axis) if is_matmul else units[:, 0]
    return np.moveaxis(whole, 0, axis), units, result.deviation().relative


@dataclass
class RoundOperands(RewritePattern):
    """Give a product int8 operands, and record the unit of its result."""

    products: set[Operation]
    scales: Mapping[SSAValue, float]
    """Of each operand that is not a constant."""
    counts: dict[SSAValue, SSAValue]
    units: dict[Operation, Tensor] = field(default_factory=dict[Operation, Tensor])
    worst_error: float = 0.0

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Product, rewriter: PatternRewriter, /) -> None:
        if op not in self.products:
            return
        new, unit = Tensors(InsertPoint.before(op), op.location), np.ones(())
        for index, value in enumerate(list(op.operands)):
            if (known := nn.constant_value(value)) is None:
                op.operands[index] = _narrowed(new, value, self.counts)
                unit = unit * self.scales[value]
            else:
                whole, units, error = _round_constant(op, index, known.values)
                op.operands[index], unit = new.value(whole), unit * units
                self.worst_error = max(self.worst_error, error)
        self.units[op] = unit
        rewriter.notify_op_modified(op)


@dataclass
class RescaleResult(RewritePattern):
    """Multiply the integer sums of a product by their unit."""

    units: Mapping[Operation, Tensor]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Product, rewriter: PatternRewriter, /) -> None:
        if op in self.units:
            readers = {use.operation for use in op.result.uses}
            real = Tensors(InsertPoint.after(op), op.location).mul(op.result, self.units[op])
            rewriter.replace_uses_with_if(op.result, real, lambda use: use.operation in readers)


def _quantise(function: FuncOp) -> None:
    products = [
        op for op in function.body.ops if isinstance(op, Product) and not has_int8_operands(op)
    ]
    origins = {
        v: _origin(v) for op in products for v in op.operands if nn.constant_value(v) is None
    }
    if not origins:
        return
    remember_batch(function)
    seen = observe(function, list(origins))
    by_origin = {origin: FixedPoint.symmetric(seen[v], 8).scale for v, origin in origins.items()}
    scales = {value: by_origin[origin] for value, origin in origins.items()}
    rounding = RoundOperands(set(products), scales, _round_activations(function, by_origin))
    apply_patterns(function, rounding)
    apply_patterns(function, RescaleResult(rounding.units))
    text = (
        f"the operands of {counted(len(products), 'product')} rounded to int8; weights are off by "
        f"at most {rounding.worst_error:.2%} (RMS), and activations clip beyond the "
        "calibration data"
    )
    add_note(function, "rounding", function.sym_name.data, text)


@dataclass(frozen=True)
class QuantiseTensors(Pass):
    """Give each product of a tensor model int8 operands, if the module has calibration data.

    Weights have a scale for each output, and activations one for each tensor. Sums are exact, and
    all other ops stay in f32.
    """

    name = "quantise-tensors"
    needs, leaves = (STATIC,), ()
    exact: ClassVar[bool] = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if is_calibrated(op):
            decompose(op, ssm.ScanOp)
            FoldConstants().apply(ctx, op)
            for function in list(op.ops):
                if is_tensor_model(function):
                    _quantise(function)
            FuseElementwise().apply(ctx, op)
