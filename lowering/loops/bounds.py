"""Making loop-level code that nmc did not just write stop where it would leave its memory."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeAlias

from xdsl.builder import Builder
from xdsl.dialects import arith, memref, vector
from xdsl.dialects.builtin import FunctionType, IndexType, IntegerAttr, MemRefType, i8, i32
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ...dialects.loops import TableOp, dtype_of, element_of, lanes_of
from ...dialects.ports.loops import Signature, is_loop_level
from ...dialects.ports.tensors import tensor_ports
from ...dialects.scalar import Scalar
from ...support.diagnostics import NmcError
from ...support.limits import MAX_LANES
from ..scalars.faults import leave_if

Fault: TypeAlias = tuple[Operation, str]
_Length: TypeAlias = Callable[[Builder], Scalar]
_INDEX = IndexType()
_SIGNED = arith.DivSIOp | arith.FloorDivSIOp | arith.CeilDivSIOp | arith.RemSIOp
_DIVISIONS = _SIGNED | arith.DivUIOp | arith.RemUIOp | arith.CeilDivUIOp


def check_bounds(main: FuncOp, kernels: Sequence[FuncOp]) -> list[Fault]:
    """Give functions in `cf` form a first argument, for one i32 that starts at 0.

    They return as soon as they have set it, to 1 more than the place of a fault in the list.
    """
    by_name = {kernel.sym_name.data: kernel for kernel in kernels if kernel is not main}
    for function in (*by_name.values(), main):
        _check_form(function, by_name if function is main else {})
    lengths, inputs = _ports(main)
    for value, op in _written(main, by_name).items():
        if value in inputs or isinstance(value.owner, TableOp):
            raise NmcError(f"{op.name} writes to an input or a table", op)
    faults: list[Fault] = []
    for function in (main, *by_name.values()):
        _Checks(function, lengths if function is main else _given_lengths(function), faults).add()
    return faults


def _ports(main: FuncOp) -> tuple[dict[SSAValue, _Length], Sequence[SSAValue]]:
    """The length of each memref that has no static one, and the arguments that are only read."""
    if not is_loop_level(main):
        if element_of(main.args[-1].type) != i8:
            raise NmcError("expected an arena of i8", main)
        return {}, main.args[: len(tensor_ports(main)[0])]
    signature, (_, ticks, steps, *rest) = Signature.of(main), main.args
    if any(port.listed for port in (*signature.inputs, *signature.outputs)):
        raise NmcError(
            "expected no port to be listed: the length of a list cannot be checked", main
        )

    def length(rows: SSAValue, wires: int, absent: SSAValue | None = None) -> _Length:
        def build(builder: Builder) -> Scalar:
            whole = Scalar(builder, rows) * wires
            return whole if absent is None else Scalar(builder, absent).differs(0).select(0, whole)

        return build

    lengths: dict[SSAValue, _Length] = {}
    for k, port in enumerate(signature.inputs):
        as_bytes, as_floats, in_bytes = rest[3 * k : 3 * k + 3]
        lengths[as_bytes] = length(steps, port.wires)
        lengths[as_floats] = length(steps, port.wires, in_bytes)
    inputs = [*lengths]
    for value, port in zip(rest[3 * len(signature.inputs) :], signature.outputs, strict=False):
        lengths[value] = length(ticks, port.wires)
    return lengths, inputs


def _unsized(values: Sequence[SSAValue]) -> list[SSAValue]:
    return [v for v in values if isa(v.type, MemRefType) and not v.type.has_static_shape()]


def _given_lengths(kernel: FuncOp) -> dict[SSAValue, _Length]:
    """Add a last argument for the length of each memref that has no static one."""
    entry = kernel.body.blocks[0]
    return {
        memory: partial(Scalar, value=entry.insert_arg(_INDEX, len(entry.args)))
        for memory in _unsized(entry.args)
    }


def _check_form(function: FuncOp, kernels: Mapping[str, FuncOp]) -> None:
    """Refuse what would hide from the checks which memory an access reaches."""
    if function.function_type.outputs.data or not function.body.blocks:
        raise NmcError("expected a function with a body and no results", function)
    for block in [*function.body.blocks][1:]:
        if any(isa(type, MemRefType) for type in block.arg_types):
            raise NmcError("a loop or a branch may not pass a memref on", function)
    for op in function.body.walk():
        if any(lanes_of(type) > MAX_LANES for type in op.result_types):
            raise NmcError(f"expected vectors of at most {MAX_LANES} lanes", op)
        gives_memory = any(isa(type, MemRefType) for type in op.result_types)
        if gives_memory and not isinstance(op, TableOp | memref.ViewOp):
            raise NmcError(f"the native engine takes no memref from {op.name}", op)
        if isinstance(op, CallOp):
            kernel = kernels.get(op.callee.string_value())
            if kernel is None or kernel.function_type.inputs.data != tuple(op.operand_types):
                raise NmcError("expected the model to call a kernel, with its arguments", op)


def _written(function: FuncOp, kernels: Mapping[str, FuncOp]) -> dict[SSAValue, Operation]:
    """The arguments and tables that are written to, each with an op that does so."""
    found: dict[SSAValue, Operation] = {}
    for op in function.body.walk():
        targets: list[SSAValue] = []
        if isinstance(op, memref.StoreOp | vector.StoreOp):
            targets = [op.operands[1]]
        elif isinstance(op, CallOp):
            inner = _written(kernel := kernels[op.callee.string_value()], {})
            targets = [v for v, arg in zip(op.operands, kernel.args, strict=True) if arg in inner]
        for target in targets:
            while isinstance(view := target.owner, memref.ViewOp):
                target = view.source
            found[target] = op
    return found


class _Checks:
    def __init__(
        self, function: FuncOp, lengths: Mapping[SSAValue, _Length], faults: list[Fault]
    ) -> None:
        self._function, self._lengths, self._faults = function, lengths, faults
        self._entry, self._failed = function.body.blocks[0], Block(arg_types=[i32])
        self._status = self._entry.insert_arg(MemRefType(i32, [1]), 0)

    def add(self) -> None:
        function = self._function
        for op in [op for block in function.body.blocks for op in block.ops]:
            try:
                self._check(op, Builder(InsertPoint.before(op)))
            except VerifyException as error:
                raise NmcError(f"{op.name}: {error}", op) from None
        builder = Builder(InsertPoint.at_end(self._failed))
        first = Scalar.constant(builder, 0, _INDEX).value
        builder.insert(memref.StoreOp.get(self._failed.args[0], self._status, [first]))
        builder.insert(ReturnOp())
        function.body.add_block(self._failed)
        function.function_type = FunctionType.from_lists(self._entry.arg_types, [])
        function.arg_attrs = None

    def _check(self, op: Operation, builder: Builder) -> None:
        if isinstance(op, memref.LoadOp | vector.LoadOp):
            self._access(op, builder, op.results[0], *op.operands)
        elif isinstance(op, memref.StoreOp | vector.StoreOp):
            self._access(op, builder, *op.operands)
        elif isinstance(op, memref.ViewOp):
            if element_of(op.source.type) != i8:
                raise VerifyException("expected a view of i8")
            width, at = dtype_of(op.result.type).itemsize, Scalar(builder, op.byte_shift)
            outside = self._outside(at, op.source, _elements(op.result) * width)
            self._stop_if(outside | (at & (width - 1)).differs(0), op, "leaves its memref")
        elif isinstance(op, _DIVISIONS):
            self._division(op, *(Scalar(builder, value) for value in op.operands))
        elif op.name.startswith("arith.sh") and isinstance(
            by := op.operands[1].owner, arith.ConstantOp
        ):
            bits = 1 if str(by.result.type) == "i1" else 8 * dtype_of(by.result.type).itemsize
            if not (isa(by.value, IntegerAttr) and 0 <= by.value.value.data < bits):
                raise VerifyException(f"expected a shift by less than {bits} bits")
        elif isinstance(op, CallOp):
            lengths = [self._length(memory, builder).value for memory in _unsized(op.operands)]
            op.operands = [self._status, *op.operands, *lengths]
            after = op.next_op
            assert after is not None
            builder = Builder(InsertPoint.before(after))
            first = Scalar.constant(builder, 0, _INDEX).value
            status = Scalar(builder, builder.insert(memref.LoadOp.get(self._status, [first])).res)
            leave_if(self._failed, status.differs(0), status, after)

    def _access(
        self, op: Operation, builder: Builder, data: SSAValue, memory: SSAValue, *at: SSAValue
    ) -> None:
        if len(at) != 1 or element_of(data.type) != element_of(memory.type):
            raise VerifyException(f"expected a flat memref of {element_of(data.type)}")
        outside = self._outside(Scalar(builder, at[0]), memory, lanes_of(data.type) or 1)
        self._stop_if(outside, op, "leaves its memref")

    def _outside(self, at: Scalar, memory: SSAValue, count: int) -> Scalar:
        return (at < 0) | (at > self._length(memory, at.builder) - count)

    def _length(self, memory: SSAValue, builder: Builder) -> Scalar:
        build = self._lengths.get(memory)
        return build(builder) if build else Scalar.constant(builder, _elements(memory), _INDEX)

    def _division(self, op: Operation, x: Scalar, y: Scalar) -> None:
        if str(x.type) == "i1" or lanes_of(x.type):
            raise VerifyException(f"the native engine does not divide {x.type}")
        wrong = y.equals(0)
        if isinstance(op, _SIGNED):
            wrong |= x.equals(-(2 ** (8 * dtype_of(x.type).itemsize - 1))) & y.equals(-1)
        self._stop_if(wrong, op, "divides by zero, or overflows")

    def _stop_if(self, wrong: Scalar, op: Operation, problem: str) -> None:
        self._faults.append((op, f"{op.name} {problem}"))
        leave_if(self._failed, wrong, Scalar.constant(wrong.builder, len(self._faults), i32), op)


def _elements(memory: SSAValue) -> int:
    if not (isa(memory.type, MemRefType) and memory.type.has_static_shape()):
        raise VerifyException(f"expected a memref of static shape, found {memory.type}")
    return memory.type.element_count()
