"""Interprets blocks of ops. Each value has one more first axis, of samples, or of 1 if shared."""

from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import TypeAlias

import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError

Kernel: TypeAlias = Callable[..., Sequence[Tensor]]
"""Takes an op's operands, then the values that its regions `capture`."""
Spans: TypeAlias = Sequence[slice]


@singledispatch
def kernel_of(op: Operation) -> Kernel:
    raise NmcError(f"no engine can run {op.name} in an exported model", op)


def captured(op: Operation) -> list[SSAValue]:
    """The values from outside that an op's regions read."""
    read = (value for region in op.regions for inner in region.walk() for value in inner.operands)
    return list(dict.fromkeys(value for value in read if not op.is_ancestor(value.owner)))


class Routine:
    """A block as a function of its arguments and of what the op around it captures."""

    def __init__(self, block: Block) -> None:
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
    """A loop's index or bound."""
    if len(x) > 1 and (x != x[0]).any():
        raise NmcError("expected loops and slices that do not depend on a model's inputs")
    return int(x[0])


def for_all(samples: int, x: Tensor) -> Tensor:
    return x if len(x) == samples else np.broadcast_to(x, (samples, *x.shape[1:]))


def updated(whole: Tensor, part: Tensor, spans: Spans) -> Tensor:
    result = np.array(for_all(max(len(whole), len(part)), whole))
    result[:, *spans] = part
    return result


def each_sample(function: Callable[[Tensor, Tensor], Tensor], x: Tensor, y: Tensor) -> Tensor:
    """`function` takes many samples of `x`, and one of `y`."""
    if len(y) == 1:
        return function(x, y[0])
    return np.concatenate([function(x[k % len(x)][None], one) for k, one in enumerate(y)])


def product(lhs: Tensor, rhs: Tensor) -> Tensor:
    """Of matrices. Where all samples share `rhs`, it is read once."""
    if len(rhs) == 1 and rhs.size == rhs.shape[-2] * rhs.shape[-1]:
        rows = lhs.reshape(-1, lhs.shape[-1]) @ rhs.reshape(rhs.shape[-2:])
        return rows.reshape(*lhs.shape[:-1], -1)
    return lhs @ rhs
