"""Values whose first axis counts rows that do not mix, such as a batch, and changing that count."""

from collections.abc import Collection, Iterable

from xdsl.ir import Operation, SSAValue

from .. import nn, ssm
from ..nn import shape_of


def keeps_rows(op: Operation, rowed: Collection[SSAValue]) -> bool:
    """Whether row k of each result depends on row k alone of the operands that are `rowed`."""
    flags = [value in rowed for value in op.operands]
    count = next(shape_of(value)[0] for value in op.operands if value in rowed)
    if any(shape_of(result)[:1] != (count,) for result in op.results):
        return False
    rank = len(shape_of(op.results[0]))

    def fits(value: SSAValue) -> bool:
        """Whether it broadcasts over the rows, or has them."""
        shape = shape_of(value)
        return len(shape) == rank if value in rowed else len(shape) < rank or shape[0] == 1

    def same_in_each_row(value: SSAValue) -> bool:
        return count == 1 or (
            isinstance(maker := value.owner, nn.BroadcastOp) and fits(maker.input)
        )

    match op:
        case nn.ElementwiseOp() | nn.BroadcastOp():
            return all(map(fits, op.operands))
        case nn.ReshapeOp():
            return True
        case nn.LinearOp():
            return rank > 1 and not flags[1]
        case nn.MatmulOp():
            return all(map(fits, op.operands)) if rank > 2 else not flags[1]
        case nn.Conv2dOp():
            return rank > 3 and not flags[1]
        case nn.PoolOp():
            return rank > 2
        case nn.TransposeOp():
            return op.order.get_values()[0] == 0
        case nn.ReduceOp() | nn.SoftmaxOp() | nn.SliceOp():
            return op.dimension > 0
        case nn.ConcatOp():
            return op.dimension > 0 and all(v in rowed or same_in_each_row(v) for v in op.inputs)
        case nn.GatherOp():
            return flags == ([True, False] if op.dimension else [False, True])
        case ssm.SequenceOp():
            own = {*op.per_step, op.initial}
            return op.time_axis > 0 and all(
                (value in rowed or same_in_each_row(value)) if value in own else value not in rowed
                for value in op.operands
            )
        case _:
            return False


def follow_rows(ops: Iterable[Operation], start: Iterable[SSAValue]) -> set[SSAValue] | None:
    """All the values that have the rows of `start`, or None if some op mixes them."""
    rowed = set(start)
    for op in ops:
        if op.results and not rowed.isdisjoint(op.operands):
            if not keeps_rows(op, rowed):
                return None
            rowed.update(op.results)
    return rowed
