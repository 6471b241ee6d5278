"""Interprets the `nn` and `ssm` level. Each value has a leading batch axis, of 1 for constants."""

import math
from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import TypeAlias

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ..dialects import nn, ssm
from ..dialects.arrays import Tensor
from ..dialects.neuron.models import OUTPUT
from ..dialects.neuron.projections import over_history
from ..dialects.ports.tensors import step_ports
from ..support.diagnostics import NmcError
from .arithmetic import Update, softmax
from .evaluation import can_evaluate, evaluate
from .execution.executable import Interpreter, State
from .kernels import convolve, max_pool, sum_pool

Kernel: TypeAlias = Callable[..., Sequence[Tensor]]


@singledispatch
def kernel_of(op: Operation) -> Kernel:
    """The function from an op's operands to its results. Most take a sample at a time."""
    if not can_evaluate(op):
        raise NmcError(f"the reference engine cannot run {op.name}", op)

    def run(*operands: Tensor) -> list[Tensor]:
        samples = range(max(map(len, operands)))
        results = [evaluate(op, [x[k % len(x)] for x in operands]) for k in samples]
        return [np.stack(result) for result in zip(*results, strict=True)]

    return run


@kernel_of.register
def constant(op: nn.ConstantOp) -> Kernel:
    return lambda: [op.value.values[None]]


@kernel_of.register
def elementwise(op: nn.AddOp | nn.MulOp) -> Kernel:
    function, rank = np.add if isinstance(op, nn.AddOp) else np.multiply, len(op.result_shape())

    def run(*operands: Tensor) -> list[Tensor]:
        a, b = (np.expand_dims(x, tuple(range(1, rank + 2 - x.ndim))) for x in operands)
        return [function(a, b)]

    return run


@kernel_of.register
def linear(op: nn.LinearOp) -> Kernel:
    shape = op.result_shape()

    def run(x: Tensor, weights: Tensor) -> list[Tensor]:
        rows = x.reshape(1 if len(weights) == 1 else len(x), -1, x.shape[-1])
        return [(rows @ weights.swapaxes(1, 2)).reshape(-1, *shape)]

    return run


@kernel_of.register
def reshape(op: nn.ReshapeOp) -> Kernel:
    shape = op.result_shape()

    def run(x: Tensor) -> list[Tensor]:
        return [x.reshape(-1, *shape)]

    return run


@kernel_of.register
def conv2d(op: nn.Conv2dOp) -> Kernel:
    window, groups = op.window, op.groups.value.data

    def run(x: Tensor, kernels: Tensor) -> list[Tensor]:
        if len(kernels) == 1:
            return [convolve(x, kernels[0], window, groups)]
        samples = [convolve(x[i % len(x)], k, window, groups) for i, k in enumerate(kernels)]
        return [np.stack(samples)]

    return run


@kernel_of.register
def pool(op: nn.SumPool2dOp | nn.AvgPool2dOp) -> Kernel:
    window = op.window
    divisor = math.prod(window.size) if isinstance(op, nn.AvgPool2dOp) else 1

    def run(x: Tensor) -> list[Tensor]:
        return [sum_pool(x, window) / divisor]

    return run


@kernel_of.register
def maximum(op: nn.MaxPool2dOp) -> Kernel:
    window = op.window

    def run(x: Tensor) -> list[Tensor]:
        return [max_pool(x, window)]

    return run


@kernel_of.register
def probabilities(op: nn.SoftmaxOp) -> Kernel:
    axis = 1 + op.axis.value.data % len(op.result_shape())

    def run(x: Tensor) -> list[Tensor]:
        return [softmax(x, axis)]

    return run


@kernel_of.register
def neurons(op: ssm.NeuronsOp) -> Kernel:
    update, shape = Update(op.model, op.params), nn.shape_of(op.input)

    def run(*operands: Tensor) -> list[Tensor]:
        flat = (x.reshape(len(x), -1).astype(update.dtype, copy=False) for x in operands)
        x, *others = np.broadcast_arrays(*flat)
        results = update(x, others)
        keys = (OUTPUT, *update.states)
        return [results[key].astype(np.float32, copy=False).reshape(-1, *shape) for key in keys]

    return run


def _line(x: Tensor, history: Tensor) -> Tensor:
    """A signal and its history, as [batch, age, ...]."""
    line = np.empty((max(len(x), len(history)), 1 + history.shape[1], *x.shape[1:]), np.float32)
    line[:, 0], line[:, 1:] = x, history
    return line


@kernel_of.register
def delayed_linear(op: ssm.DelayedLinearOp) -> Kernel:
    matrix = over_history(op.weights, op.delays, 0, 1 + nn.shape_of(op.history)[0]).matrix()

    def run(x: Tensor, history: Tensor) -> list[Tensor]:
        line = _line(x, history)
        return [(line.reshape(len(line), -1) @ matrix.T).astype(np.float32), line[:, :-1]]

    return run


@kernel_of.register
def delay(op: ssm.DelayOp) -> Kernel:
    shape = nn.shape_of(op.input)
    elements = np.arange(math.prod(shape))

    def run(x: Tensor, history: Tensor) -> list[Tensor]:
        line = _line(x, history)
        delayed = line.reshape(*line.shape[:2], -1)[:, op.steps.values, elements]
        return [delayed.reshape(-1, *shape), line[:, :-1]]

    return run


class ModelInterpreter(Interpreter):
    def __init__(self, function: FuncOp) -> None:
        recur, _, gives = ssm.unpack_model(function)
        self.inputs, self.outputs = step_ports(function)
        self._recur, self._gives = recur, list(gives.values())
        outside = [op for op in function.body.ops if isinstance(op, nn.ConstantOp)]
        self._ops = [(op, kernel_of(op)) for op in [*outside, *recur.body.ops][:-1]]

    def _new_memory(self, batch: int) -> list[Tensor]:
        return [np.zeros((batch, *nn.shape_of(arg)), np.float32) for arg in self._recur.states]

    def _run(
        self, inputs: Sequence[Tensor], ticks: int, state: State, results: list[Tensor]
    ) -> None:
        batch, steps = inputs[0].shape[:2]
        for tick in range(ticks):
            given = [np.zeros((batch, *port.shape), np.float32) for port in self.inputs]
            if tick < steps:
                for step, x in zip(given, inputs, strict=True):
                    step[:] = x[:, tick].reshape(step.shape)
            values: dict[SSAValue, Tensor] = dict(
                zip(self._recur.body.block.args, (*given, *state.memory), strict=True)
            )
            for op, kernel in self._ops:
                computed = kernel(*(values[operand] for operand in op.operands))
                values.update(zip(op.results, computed, strict=True))
            state.memory = [values[value] for value in self._recur.next_states]
            for result, value in zip(results, self._gives, strict=True):
                result[:, tick] = values[value].reshape(-1, result.shape[2])
