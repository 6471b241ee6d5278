"""Making a scalar program give a status where it would otherwise crash."""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.dialects import arith, cf
from xdsl.dialects.builtin import FunctionType, i32
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects.loops import dtype_of
from ...dialects.ports.interface import MOST_CALLS
from ...dialects.scalar import Scalar

_SIGNED = arith.DivSIOp | arith.FloorDivSIOp | arith.CeilDivSIOp
_DIVISIONS = _SIGNED | arith.RemSIOp | arith.DivUIOp | arith.RemUIOp | arith.CeilDivUIOp


def guard(functions: Sequence[FuncOp]) -> None:
    """Give functions in `cf` form a last argument, their depth, and a last result, their status."""
    for function in functions:
        _Guards(function).add()


def leave_if(failed: Block, wrong: Scalar, status: Scalar, before: Operation) -> None:
    """Split the block at `before`, and branch to `failed` with `status` if `wrong` holds."""
    block = before.parent
    assert block is not None
    rest = block.split_before(before)
    block.add_op(cf.ConditionalBranchOp(wrong.value, failed, [status.value], rest, []))


class _Guards:
    def __init__(self, function: FuncOp) -> None:
        self._function, self._entry = function, function.body.blocks[0]
        self._depth = self._entry.insert_arg(i32, len(self._entry.args))
        self._failed = Block(arg_types=[i32])

    def add(self) -> None:
        function, results = self._function, [*self._function.function_type.outputs]
        ops = [op for block in function.body.blocks for op in block.ops]
        depth = Scalar(Builder(InsertPoint.before(ops[0])), self._depth)
        deeper = depth + 1
        leave_if(self._failed, deeper > MOST_CALLS, depth.like(2), ops[0])
        for op in ops:
            self._guard(op, deeper)
        builder = Builder(InsertPoint.at_end(self._failed))
        zeros = [Scalar.constant(builder, 0, type).value for type in results]
        builder.insert(ReturnOp(*zeros, self._failed.args[0]))
        function.body.add_block(self._failed)
        function.function_type = FunctionType.from_lists(self._entry.arg_types, [*results, i32])
        function.arg_attrs = function.res_attrs = None

    def _guard(self, op: Operation, deeper: Scalar) -> None:
        builder = Builder(InsertPoint.before(op))
        operands = [Scalar(builder, value) for value in op.operands]
        if isinstance(op, ReturnOp):
            op.operands = [*op.operands, Scalar.constant(builder, 0, i32).value]
        elif isinstance(op, cf.AssertOp):
            leave_if(self._failed, operands[0].equals(0), Scalar.constant(builder, 3, i32), op)
            Rewriter.erase_op(op)
        elif isinstance(op, CallOp):
            call = CallOp(op.callee, [*op.operands, deeper.value], [*op.result_types, i32])
            status = Scalar(builder, builder.insert(call).results[-1])
            leave_if(self._failed, status.differs(0), status, op)
            Rewriter.replace_op(op, [], call.results[:-1])
        elif isinstance(op, _DIVISIONS):
            x, y = operands
            wrong = y.equals(0)
            if isinstance(op, _SIGNED):
                least = -(2 ** (8 * dtype_of(x.type).itemsize - 1)) if str(x.type) != "i1" else -1
                wrong = wrong | (x.equals(least) & y.equals(-1))
            elif isinstance(op, arith.RemSIOp):
                # The remainder by -1 is 0, but x86 traps on it for the least number.
                op.operands[1] = y.equals(-1).select(1, y).value
            leave_if(self._failed, wrong, Scalar.constant(builder, 1, i32), op)
