"""Handing the products of a tensor model to arrays."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import nn
from ...dialects.arrays import Shape, Tensor
from ...dialects.device import REASON, LaunchOp
from ...dialects.functions import is_tensor_model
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
from ...dialects.ports.tensors import remember_batch
from ...dialects.tensors import Tensors
from ...lowering.neuron import algebra
from ...lowering.partition.reasons import reasons_for
from ...lowering.rewriting import Pass
from ...support.diagnostics import NmcError

_ON_HOST = "is not a lone product with constant weights"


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


def _offloaded(op: Operation, name: str) -> SSAValue | None:
    if not isinstance(op, nn.LinearOp | nn.MatmulOp | nn.Conv2dOp):
        return None
    new, (x, y) = Tensors(InsertPoint.before(op), op.location), op.operands
    shape = nn.shape_of(op.result)
    if isinstance(op, nn.Conv2dOp):
        if (kernel := _constant(y)) is None:
            return None
        conv = Conv.of(kernel, nn.shape_of(x)[-3:], op.window, op.groups.value.data)
        return _run(new, name, x, conv, shape)
    if (matrix := _as_matrix(y)) is not None:
        matrix = matrix if isinstance(op, nn.LinearOp) else matrix.T
        return _run(new, name, x, algebra.dense(np.ascontiguousarray(matrix)), shape)
    if isinstance(op, nn.MatmulOp) and (matrix := _as_matrix(x)) is not None:
        swapped = (*shape[:-2], shape[-1], shape[-2])
        return new.swap(_run(new, name, new.swap(y), algebra.dense(matrix), swapped))
    return None


def _place(function: FuncOp) -> None:
    remember_batch(function)
    for op in list(function.body.ops):
        if (result := _offloaded(op, f"layer{len(networks_in(function))}")) is not None:
            constants = {v.owner for v in op.operands if isinstance(v.owner, nn.ConstantOp)}
            Rewriter.replace_op(op, [], [result])
            for constant in constants:
                if not constant.result.uses:
                    Rewriter.erase_op(constant)
    for op in reasons_for(function.body.ops):
        op.attributes[REASON] = StringAttr(_ON_HOST)
    if not networks_in(function):
        raise NmcError(
            "expected a matmul or convolution with constant weights outside any scan, found none",
            function,
            hint="use --target cpu",
        )


@dataclass(frozen=True)
class PlaceOnCrossbars(Pass):
    """Launch each matmul and convolution with constant weights as a network of one projection."""

    name = "place-on-crossbars"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in op.ops:
            if is_tensor_model(function):
                _place(function)
