"""Handing the products of a tensor model to arrays."""

from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import nn
from ...dialects.arrays import Shape, Tensor
from ...dialects.device import LaunchOp
from ...dialects.levels import NETWORK, STATIC
from ...dialects.models import networks_in
from ...dialects.neuron import (
    Conv,
    InputOp,
    NetworkOp,
    OutputOp,
    PopulationOp,
    ProjectionOp,
    Signal,
    Sum,
    Weights,
)
from ...dialects.tensors import Tensors
from ...lowering.neuron import algebra
from ...lowering.partition.placement import Placement, TensorDevice, reasons_for, tensor_models


def _constant(value: SSAValue) -> Tensor | None:
    known = nn.constant_value(value)
    return None if known is None or known.is_all(0) else known.values


def _as_matrix(value: SSAValue) -> Tensor | None:
    known = _constant(value)
    if known is None or known.ndim < 2 or max(known.shape[:-2], default=1) > 1:
        return None
    return known.reshape(known.shape[-2:])


def _run(new: Tensors, name: str, x: SSAValue, weights: Weights, shape: Shape) -> SSAValue:
    """A network of one projection, which takes each vector or image as a sample of one step."""
    outputs, inputs = weights.shape
    ops = [
        InputOp(f"{name}.input", Signal.of((inputs,))),
        PopulationOp(name, (outputs,), Sum()),
        ProjectionOp(f"{name}.input", name, weights),
        OutputOp("output", name, (outputs,)),
    ]
    run = new.insert(LaunchOp.of(NetworkOp(name, 1.0, ops), [new.reshape(x, (-1, 1, inputs))]))
    for op in run.walk():
        op.location = run.location
    return new.reshape(run.outputs[0], shape)


def _weights(op: Operation) -> tuple[Weights, bool] | None:
    """The constant factor of a product, and whether that is its first operand."""
    if not isinstance(op, nn.LinearOp | nn.MatmulOp | nn.Conv2dOp):
        return None
    x, y = op.operands
    if isinstance(op, nn.Conv2dOp):
        if (kernel := _constant(y)) is None:
            return None
        return Conv.of(kernel, nn.shape_of(x)[-3:], op.window, op.groups.value.data), False
    if (matrix := _as_matrix(y)) is not None:
        matrix = matrix if isinstance(op, nn.LinearOp) else matrix.T
        return algebra.dense(np.ascontiguousarray(matrix)), False
    if isinstance(op, nn.MatmulOp) and (matrix := _as_matrix(x)) is not None:
        return algebra.dense(matrix), True
    return None


class _Crossbars(TensorDevice):
    def __init__(self, model: FuncOp) -> None:
        super().__init__(model)
        self.products = {op: found for op in self.ops() if (found := _weights(op))}
        self.notable = reasons_for(model.body.ops)

    @property
    def name(self) -> str:
        return "crossbars"

    def takes(self, op: Operation) -> bool:
        return op in self.products

    def why_not(self, op: Operation) -> str | None:
        return "is not a lone product with constant weights" if op in self.notable else None

    def why_nothing(self) -> tuple[str, Operation]:
        wanted = "a matmul or convolution with constant weights outside any scan"
        return f"expected {wanted}, found none", self.model

    def left_behind(self) -> list[tuple[str, str]]:
        return []  # An array is not meant to do more than products.

    def launch(self) -> None:
        first = len(networks_in(self.model))
        for number, (op, (weights, is_first)) in enumerate(self.products.items(), first):
            new, (x, y) = Tensors(InsertPoint.before(op), op.location), op.operands
            name, shape = f"layer{number}", nn.shape_of(op.results[0])
            if is_first:
                swapped = (*shape[:-2], shape[-1], shape[-2])
                result = new.swap(_run(new, name, new.swap(y), weights, swapped))
            else:
                result = _run(new, name, x, weights, shape)
            Rewriter.replace_op(op, [], [result])


@dataclass(frozen=True)
class PlaceOnCrossbars(Placement):
    """Launch each matmul and convolution with constant weights as a network of one projection."""

    name = "place-on-crossbars"
    needs, leaves = (STATIC,), (NETWORK,)

    def devices(self, module: ModuleOp) -> list[TensorDevice]:
        return list(map(_Crossbars, tensor_models(module)))
