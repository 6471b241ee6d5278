"""The reference engine: its entry points, and the interpreters of tensor and scalar functions."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects import cf, scf
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.traits import IsTerminator

from ..dialects.arrays import Tensor
from ..dialects.functions import callees, is_tensor_model, returned
from ..dialects.loops import dtype_of
from ..dialects.neuron import NetworkOp
from ..dialects.ports.interface import FAULTS, MOST_CALLS, scalar_dtypes
from ..dialects.ports.loops import is_loop_level
from ..dialects.ports.tensors import arena_size, tensor_ports
from ..support.diagnostics import NmcError
from .arithmetic import function_of
from .evaluation import can_evaluate, evaluate
from .execution.executable import Executable, Function
from .loops import LoopInterpreter, Machine
from .model import ModelInterpreter
from .network import NetworkInterpreter

_Values: TypeAlias = dict[SSAValue, Any]
_Running: TypeAlias = Generator[tuple[str, list[Any]], list[Any], list[Any]]
"""Yields each call that it makes, so that deep recursion needs no deep Python stack."""

_DIVIDES = {f"arith.{name}i" for name in ("divs", "divu", "floordivs", "ceildivs", "ceildivu")}


def over_time(op: FuncOp | NetworkOp, opt_level: int) -> Executable:
    if isinstance(op, NetworkOp):
        return NetworkInterpreter(op)
    return LoopInterpreter(op) if is_loop_level(op) else ModelInterpreter(op)


def on_tensors(function: FuncOp, opt_level: int) -> Function:
    """Interprets a tensor model, a sample and an op at a time."""
    one = _tensor_level(function) if is_tensor_model(function) else _loop_level(function)

    def run(inputs: Sequence[Tensor], threads: int) -> list[Tensor]:
        answers = [one(sample) for sample in zip(*inputs, strict=True)] if inputs else [one(())]
        return [np.stack(answer) for answer in zip(*answers, strict=True)]

    return run


def _loop_level(function: FuncOp) -> Callable[[Sequence[Tensor]], list[Tensor]]:
    machine, size = Machine([function, *callees(function)]), arena_size(function)

    @np.errstate(all="ignore")
    def one(sample: Sequence[Tensor]) -> list[Tensor]:
        # Memory starts as NaN, so that code which reads what it has not written shows.
        results = [np.full(port.shape, np.nan, np.float32) for port in tensor_ports(function)[1]]
        flat = [np.reshape(x, -1) for x in (*sample, *results)]
        machine.run(function.body.blocks[0], [*flat, np.full(size, -1, np.int8)], {})
        return results

    return one


def _tensor_level(function: FuncOp) -> Callable[[Sequence[Tensor]], list[Tensor]]:
    *ops, _ = function.body.ops
    for op in ops:
        if not can_evaluate(op):
            raise NmcError(f"expected an op on tensors in a tensor model, found {op.name}", op)
    results = returned(function)
    last_reader = {value: op for op in function.body.ops for value in op.operands}

    def one(sample: Sequence[Tensor]) -> list[Tensor]:
        values: dict[SSAValue, Tensor] = dict(zip(function.args, sample, strict=True))
        for op in ops:
            computed = evaluate(op, [values[value] for value in op.operands])
            values.update(zip(op.results, computed, strict=True))
            for value in set(op.operands):
                if last_reader[value] is op:
                    del values[value]
        return [values[value] for value in results]

    return one


def _fault(status: int, op: Operation) -> NmcError:
    return NmcError(f"the program stopped at {FAULTS[status]}", op, code="FAULT")


class _ScalarInterpreter:
    def __init__(self, function: FuncOp) -> None:
        self._bodies = {f.sym_name.data: f.body for f in (function, *callees(function))}
        self._entry = function
        self._functions = {
            op: function_of(op)
            for body in self._bodies.values()
            for op in body.walk()
            if op.dialect_name() in ("arith", "math")
        }

    def call(self, arguments: Sequence[Any]) -> list[Any]:
        stack, answer = [self._region(self._entry.body, arguments, {})], None
        while True:
            try:
                name, given = next(stack[-1]) if answer is None else stack[-1].send(answer)
            except StopIteration as done:
                stack.pop()
                if not stack:
                    return done.value
                answer = done.value
                continue
            if len(stack) == MOST_CALLS:
                raise _fault(2, self._entry)
            stack.append(self._region(self._bodies[name], given, {}))
            answer = None

    def _region(self, region: Region, arguments: Sequence[Any], values: _Values) -> _Running:
        block: Block | None = region.first_block
        given = list(arguments)
        while block is not None:
            values.update(zip(block.args, given, strict=True))
            for op in block.ops:
                given = [values[value] for value in op.operands]
                if op.has_trait(IsTerminator):
                    block, given = _successor(op, given)
                else:
                    values.update(
                        zip(op.results, (yield from self._op(op, given, values)), strict=True)
                    )
        return given

    def _op(self, op: Operation, given: list[Any], values: _Values) -> _Running:
        if op in self._functions:
            if op.name in _DIVIDES or op.name in ("arith.remsi", "arith.remui"):
                overflows = op.name in _DIVIDES and op.name[-2] == "s" and given[1] == -1
                if given[1] == 0 or (overflows and given[0] == np.iinfo(given[0].dtype).min):
                    raise _fault(1, op)
            return [np.asarray(self._functions[op](*given), dtype_of(op.results[0].type))]
        match op:
            case CallOp():
                return (yield op.callee.string_value(), given)
            case cf.AssertOp():
                if not given[0]:
                    raise _fault(3, op)
                return []
            case scf.IfOp():
                return (yield from self._region(op.regions[not given[0]], (), values))
            case scf.IndexSwitchOp():
                cases = dict(zip(op.cases.get_values(), op.case_regions, strict=True))
                return (
                    yield from self._region(cases.get(int(given[0]), op.default_region), (), values)
                )
            case scf.ForOp():
                (counter, stop, step), carried = given[:3], given[3:]
                while counter < stop:
                    carried = yield from self._region(op.body, [counter, *carried], values)
                    counter = np.asarray(counter + step)
                return carried
            case scf.WhileOp():
                while (given := (yield from self._region(op.before_region, given, values)))[0]:
                    given = yield from self._region(op.after_region, given[1:], values)
                return given[1:]
            case _:
                raise NmcError(f"the reference engine cannot run {op.name}", op)


def _successor(op: Operation, given: list[Any]) -> tuple[Block | None, list[Any]]:
    if isinstance(op, cf.ConditionalBranchOp):
        split = 1 + len(op.then_arguments)
        return (op.then_block, given[1:split]) if given[0] else (op.else_block, given[split:])
    if isinstance(op, cf.SwitchOp):
        values = dict(zip(op.operands, given, strict=True))
        cases = [*op.case_values.get_values()] if op.case_values else []
        if given[0] not in cases:
            return op.default_block, [values[value] for value in op.default_operands]
        at = cases.index(given[0])
        return op.case_blocks[at], [values[value] for value in op.case_operand[at]]
    return (op.successors[0] if op.successors else None), given


def on_scalars(function: FuncOp, opt_level: int) -> Function:
    """Interprets a scalar program as it is written, with scf and cf alike."""
    interpreter, dtypes = _ScalarInterpreter(function), scalar_dtypes(function)[1]

    @np.errstate(all="ignore")
    def run(inputs: Sequence[Tensor], threads: int) -> list[Tensor]:
        calls = zip(*inputs, strict=True) if inputs else [()]
        answers = [interpreter.call([*map(np.asarray, call)]) for call in calls]
        return [
            np.array([answer[k] for answer in answers], dtype) for k, dtype in enumerate(dtypes)
        ]

    return run
