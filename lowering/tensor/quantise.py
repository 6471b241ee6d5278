"""Putting the products of a tensor model into int8."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects import nn, ssm
from ...dialects.arrays import Tensor
from ...dialects.functions import is_tensor_model
from ...dialects.meta import add_note, calibration_of
from ...dialects.ports.tensors import remember_batch
from ...dialects.stepping import is_step
from ...dialects.tensors import Tensors
from ..rewriting import Pass
from ..spiking.ranges import observe
from .constants import FoldConstants
from .decompose import decompose
from .epilogues import Product
from .fusion import FuseElementwise
from .int8 import KEEPS_VALUES, activation_scale, has_int8_operands, rounded_weights


def _origin(value: SSAValue) -> SSAValue:
    """Rounding commutes with moving elements, and costs least where they are made."""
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
    """Gives each value in counts of its scale."""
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
    """Whole numbers, their scale as it broadcasts to the product, and the weights' error."""
    if index == 0 and not isinstance(op, nn.MatmulOp):
        whole, unit = rounded_weights(values[None])
        return whole[0], unit.reshape(()), 0
    whole, units = rounded_weights(values, index - 2 if isinstance(op, nn.MatmulOp) else 0)
    error = float(np.linalg.norm(whole * units - values) / (np.linalg.norm(values) or 1))
    return whole, units if isinstance(op, nn.MatmulOp) else units[:, 0], error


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
    seen = observe(function, list(origins), 1)
    scales = {origin: activation_scale(seen[value]) for value, origin in origins.items()}
    counts = _round_activations(function, scales)
    errors, rescaled = list[float](), list[tuple[Product, Tensor]]()
    for op in products:
        new, scale = Tensors(InsertPoint.before(op), op.location), np.ones(())
        for index, value in enumerate(list(op.operands)):
            if (known := nn.constant_value(value)) is None:
                op.operands[index] = _narrowed(new, value, counts)
                scale = scale * scales[origins[value]]
            else:
                whole, units, error = _round_constant(op, index, known.values)
                op.operands[index], scale = new.value(whole), scale * units
                errors.append(error)
        rescaled.append((op, scale))
    for op, scale in rescaled:
        readers = list(op.result.uses)
        result = Tensors(InsertPoint.after(op), op.location).mul(op.result, scale)
        for use in readers:
            use.operation.operands[use.index] = result
    add_note(
        function,
        "rounding",
        function.sym_name.data,
        f"the operands of {len(products)} product{'s' * (len(products) > 1)} rounded to int8; "
        f"weights are off by at most {max(errors, default=0):.2%} (RMS), and activations clip "
        "beyond the calibration data",
    )


@dataclass(frozen=True)
class QuantiseTensors(Pass):
    """Give each product of a tensor model int8 operands, if the module has calibration data.

    Weights have a scale for each output, and activations one for each tensor. Sums are exact, and
    all other ops stay in f32.
    """

    name = "quantise-tensors"
    exact: ClassVar[bool] = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if calibration_of(op):
            decompose(op, ssm.ScanOp)
            FoldConstants().apply(ctx, op)
            for function in list(op.ops):
                if is_tensor_model(function):
                    _quantise(function)
            FuseElementwise().apply(ctx, op)
