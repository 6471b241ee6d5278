"""Interpreting a model that has been exported to another toolchain. Both engines use this.

Each value has one more first axis: of samples, or of size 1 if all samples share it.
"""

import importlib
from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import Protocol, TypeAlias

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from ...dialects.arrays import Tensor
from ...dialects.ports.exports import signature_of
from ...interpreter.execution.executable import Executable, Function, State
from ...support.diagnostics import NmcError

Spans: TypeAlias = Sequence[slice]

_ELEMENTS = 1 << 20


class Kernel(Protocol):
    """Takes an op's operands, then the values that its regions capture. Gives its results."""

    def __call__(self, *x: Tensor) -> Sequence[Tensor]: ...


class Compute(Protocol):
    """A kernel for an op with one result."""

    def __call__(self, *x: Tensor) -> Tensor: ...


@singledispatch
def kernel_of(op: Operation) -> Kernel:
    raise NmcError(f"no engine can run {op.name} in an exported model", op)


def captured(op: Operation) -> list[SSAValue]:
    """The values from outside that an op's regions read."""
    read = (value for region in op.regions for inner in region.walk() for value in inner.operands)
    return list(dict.fromkeys(value for value in read if not op.is_ancestor(value.owner)))


class Routine:
    """A block as a function of its arguments and of what the op around it captures."""

    def __init__(self, block: Block, kernel_of: Callable[[Operation], Kernel] = kernel_of) -> None:
        *ops, last = block.ops
        owner = block.parent_op()
        assert owner is not None
        self._takes, self._gives = [*block.args, *captured(owner)], list(last.operands)
        reads = {op: [*op.operands, *captured(op)] for op in block.ops}
        last_reader = {value: op for op, values in reads.items() for value in values}
        self._steps = [
            (op, kernel_of(op), reads[op], {v for v in reads[op] if last_reader[v] is op})
            for op in ops
        ]

    def __call__(self, *given: Tensor) -> list[Tensor]:
        values: dict[SSAValue, Tensor] = dict(zip(self._takes, given, strict=True))
        for op, kernel, reads, spent in self._steps:
            try:
                results = kernel(*[values[value] for value in reads])
                values.update(zip(op.results, results, strict=True))
            except (ValueError, IndexError, KeyError, TypeError) as error:
                raise NmcError(f"{op.name} does not fit its operands: {error}", op) from None
            for value in spent:
                del values[value]
        return [values[value] for value in self._gives]


def shared_number(x: Tensor) -> int:
    """The one number that all samples share, such as a loop's index or bound."""
    if len(x) > 1 and (x != x[0]).any():
        raise NmcError("expected loops and slices that do not depend on a model's inputs")
    return int(x[0])


def for_all(samples: int, x: Tensor) -> Tensor:
    return x if len(x) == samples else np.broadcast_to(x, (samples, *x.shape[1:]))


def joined(parts: Sequence[Tensor], axis: int) -> Tensor:
    return np.concatenate([for_all(max(map(len, parts)), part) for part in parts], axis)


def updated(whole: Tensor, part: Tensor, spans: Spans) -> Tensor:
    result = np.array(for_all(max(len(whole), len(part)), whole))
    result[:, *spans] = part
    return result


def each_sample(function: Callable[[Tensor, Tensor], Tensor], x: Tensor, y: Tensor) -> Tensor:
    """Apply `function`, which takes many samples of `x` and one of `y`, to all samples."""
    if len(y) == 1:
        return function(x, y[0])
    return np.concatenate([function(x[k % len(x)][None], one) for k, one in enumerate(y)])


def product(lhs: Tensor, rhs: Tensor) -> Tensor:
    """The matrix product for each sample. Where all samples share `rhs`, it is read once."""
    if len(rhs) == 1 and rhs.size == rhs.shape[-2] * rhs.shape[-1]:
        rows = lhs.reshape(-1, lhs.shape[-1]) @ rhs.reshape(rhs.shape[-2:])
        return rows.reshape(*lhs.shape[:-1], -1)
    return lhs @ rhs


def in_chunks(kernel: Kernel, inputs: Sequence[Tensor], width: int) -> list[Tensor]:
    """Run a kernel on a few samples at a time, to bound memory. A sample takes `width` elements."""
    samples, most = max(map(len, inputs), default=1), max(1, _ELEMENTS // width)
    parts: list[list[Tensor]] = []
    for first in range(0, samples, most):
        results = kernel(*(x[first : first + most] if len(x) > 1 else x for x in inputs))
        parts.append([for_all(min(most, samples - first), y) for y in results])
    return [np.concatenate(result) for result in zip(*parts, strict=True)]


def function(model: FuncOp) -> Function:
    for name in ("stablehlo", "linalg"):
        importlib.import_module(f"{__name__}.{name}")
    signature_of(model)
    try:
        routine = Routine(model.body.block)
    except VerifyException as error:
        raise NmcError(str(error), model) from None

    @np.errstate(all="ignore")
    def run(inputs: Sequence[Tensor], threads: int) -> list[Tensor]:
        return in_chunks(routine, inputs, 1 + sum(x[0].size for x in inputs))

    return run


class ExportedExecutable(Executable):
    """Fills the function's fixed block of samples and steps as often as it takes."""

    def __init__(self, model: FuncOp) -> None:
        _, self.inputs, self.outputs, block, self._states = signature_of(model)
        assert block is not None
        self._block, self._function = block, function(model)
        self.resumes = block.resumes

    def _new_memory(self, batch: int) -> list[Tensor]:
        groups = -(-batch // self._block.batch)
        return [np.zeros((groups, *shape), np.float32) for shape in self._states]

    def _advance(
        self, inputs: Sequence[Tensor], ticks: int, state: State | None, threads: int
    ) -> list[Tensor]:
        rows, steps, batch = self._block.batch, self._block.steps, len(inputs[0])
        if not self._block.resumes and (state is not None or ticks > steps):
            raise NmcError(
                f"this model was exported for whole runs of up to {steps} steps, "
                f"so it cannot {'stream' if state else f'take {ticks}'}",
                hint="without --option steps, it takes any number",
            )
        state = state or self.new_state(batch)
        results = [np.empty((batch, ticks, port.size), np.float32) for port in self.outputs]
        for first in range(0, ticks, steps):
            live, given = min(steps, ticks - first), list[Tensor]()
            for port, x in zip(self.inputs, inputs, strict=True):
                part = x[:, first : first + steps].astype(np.float32)
                padding = (0, -batch % rows), (0, steps - part.shape[1]), (0, 0)
                given.append(np.pad(part, padding).reshape(-1, rows, steps, *port.shape))
            count = [np.array([live], np.int32)] * self._block.resumes
            answers = self._function([*given, *state.memory, *count], threads)
            for result, y in zip(results, answers, strict=False):
                whole = y.reshape(-1, steps, result.shape[2])
                result[:, first : first + live] = whole[:batch, :live]
            state.memory = answers[len(results) :]
        return results


def executable(model: FuncOp) -> Executable:
    return ExportedExecutable(model)
