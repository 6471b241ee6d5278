"""From func, arith, scf, cf and write-once memrefs to `casm` in SSA form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects import arith, cf, func, memref, scf
from xdsl.dialects.builtin import IndexType, IntegerType, MemRefType, ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.post_order import PostOrderIterator
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.utils.hints import isa

from ...dialects import loops
from ...dialects.arrays import Array
from ...dialects.casm import ops as casm
from ...dialects.levels import LOOPS
from ...dialects.neuron.models import Range
from ...lowering.rewriting import Pass, apply_patterns
from ...support.diagnostics import NmcError
from . import arithmetic
from .arithmetic import POINTER, Number, Writer, bits_of, new_block, range_of
from .write_once.step import is_generated, known_range, wrap_scalar_program

_RING = arith.AddiOp | arith.SubiOp | arith.MuliOp | arith.TruncIOp
_CONTROL = scf.ForOp | scf.IfOp | scf.WhileOp | scf.IndexSwitchOp | scf.YieldOp | scf.ConditionOp
_BRANCHES = cf.BranchOp | cf.ConditionalBranchOp | cf.SwitchOp | cf.AssertOp
_OTHERS = func.FuncOp | func.CallOp | func.ReturnOp | memref.LoadOp | memref.StoreOp | loops.TableOp
_ASSERTION_FAULT = 3


class _Function:
    """Translates ops in the order in which they run, since each needs its operands' intervals."""

    def __init__(self, function: func.FuncOp, tables: dict[Array, str]) -> None:
        self.out, self.tables, self.generated = Writer(), tables, is_generated(function)
        self.values: dict[SSAValue, Number] = {}
        self.is_entry, first = function.sym_name.data == casm.MAIN, function.body.blocks[0]
        self.arguments = first.args
        blocks = [*PostOrderIterator(first)][::-1]
        self.labels = {block: new_block("block") for block in blocks[1:]}
        for block in blocks:
            if block is not first:
                self.out.start(self.labels[block])
            self._arguments(block.args)
            self._block(block)
        self.result = self.out.function(function.sym_name.data)

    def _range(self, value: SSAValue) -> Range:
        if isa(value.type, MemRefType):
            return POINTER
        return known_range(value) or range_of(value.type)

    def _arguments(self, values: Sequence[SSAValue]) -> list[Number]:
        """Arguments of the current block, which stand for `values`."""
        self.values |= {value: self.out.argument(self._range(value)) for value in values}
        return self._get(values)

    def _get(self, values: Sequence[SSAValue]) -> list[Number]:
        return [self.values[value] for value in values]

    def _block(self, block: Block) -> list[Number]:
        """Translate a block's ops, and give the operands of its terminator."""
        given: list[Number] = []
        for op in block.ops:
            self.out.location = op.location
            self._op(op, given := self._get(op.operands))
        return given

    def _define(self, value: SSAValue, number: Number) -> None:
        """Bind a value, wrapped to its type unless a sum or product with room reads it."""
        waits = isinstance(value.get_user_of_unique_use(), _RING)
        if known := known_range(value):
            number = number.within(*known)
        elif self.generated and isinstance(value.type, IndexType):
            # Our own loops count cells, of which no machine has 2^63.
            number = number.within(*range_of(value.type))
        if not waits or max(-number.low, number.high) > 2**100:
            number = number.wrapped(bits := bits_of(value.type), signed=bits > 1)
        self.values[value] = number

    def _op(self, op: Operation, given: list[Number]) -> None:
        out = self.out
        match op:
            case func.ReturnOp() if self.is_entry:
                # Cairo's convention: give back the output builtin's pointer, advanced.
                out.give(self.values[self.arguments[-1]] + given[0])
            case func.ReturnOp():
                out.give(*given)
            case func.CallOp():
                results = out.call(op.callee.string_value(), given, [*map(self._range, op.results)])
                self.values.update(zip(op.results, results, strict=True))
            case loops.TableOp():
                name = self.tables.setdefault(op.value, f"nmc.table{len(self.tables)}")
                self.values[op.results[0]] = out.address(name)
            case memref.LoadOp():
                table, limits = op.memref.owner, self._range(op.res)
                if isinstance(table, loops.TableOp):
                    limits = int(table.value.bounds[0]), int(table.value.bounds[1])
                self.values[op.res] = out.load(given[0] + given[1], limits)
            case memref.StoreOp():
                out.insert(casm.StoreOp(out.value(given[0]), out.value(given[1] + given[2])))
            case scf.YieldOp() | scf.ConditionOp():
                pass
            case scf.ForOp():
                self._for(op, given)
            case scf.WhileOp():
                self._while(op, given)
            case scf.IfOp():
                self._regions(op, given[:1], [op.true_region, op.false_region])
            case scf.IndexSwitchOp():
                tests = [(given[0] - case).select(0, 1) for case in op.cases.get_values()]
                self._regions(op, tests, [*op.case_regions, op.default_region])
            case cf.AssertOp():
                out.require(given[0], _ASSERTION_FAULT)
            case cf.BranchOp():
                out.jump(self.labels[op.successor], given)
            case cf.ConditionalBranchOp():
                ways = (op.then_block, op.then_arguments), (op.else_block, op.else_arguments)
                self._edges(given[:1], ways)
            case cf.SwitchOp():
                cases = op.case_values.get_values() if op.case_values else ()
                ways = [*zip(op.case_blocks, op.case_operand, strict=True)]
                tests = [(given[0] - case).select(0, 1) for case in cases]
                self._edges(tests, [*ways, (op.default_block, op.default_operands)])
            case _:
                self._define(op.results[0], arithmetic.lowered(out, op, given))

    def _choose(self, tests: Sequence[Number], write: Callable[[int], None]) -> None:
        """Write the way of the first test that holds, and a last way for when none does."""
        for way, test in enumerate(tests):
            self.out.branch(test, then := new_block("then"), other := new_block("else"))
            self.out.start(then)
            write(way)
            self.out.start(other)
        write(len(tests))

    def _edges(
        self, tests: Sequence[Number], ways: Sequence[tuple[Block, Sequence[SSAValue]]]
    ) -> None:
        self._choose(tests, lambda k: self.out.jump(self.labels[ways[k][0]], self._get(ways[k][1])))

    def _regions(self, op: Operation, tests: Sequence[Number], regions: Sequence[Region]) -> None:
        join = new_block("join")

        def write(way: int) -> None:
            self.out.jump(join, self._block(regions[way].block) if regions[way].blocks else ())

        self._choose(tests, write)
        self.out.start(join)
        self._arguments(op.results)

    def _for(self, op: scf.ForOp, given: list[Number]) -> None:
        out, (start, stop, step, *first), body = self.out, given, op.body.block
        head, again, done = map(new_block, ("loop", "body", "done"))
        limits = start.low, max(start.high, stop.high + max(step.high, 1) - 1)
        if step.low < 1:
            out.require(step.at_least(1), _ASSERTION_FAULT)
        # A counter that is sure to meet its bound needs no comparison, only a difference.
        meets = step.operand == 1
        if meets and not self.generated:
            stop = stop.at_least(start).select(stop, start)
        out.jump(head, [start, *first])
        out.start(head)
        counter, carried = out.argument(limits), self._arguments(op.results)
        out.branch(stop - counter if meets else 1 - counter.at_least(stop), again, done)
        out.start(again)
        inside = counter.within(start.low, max(start.low, stop.high - 1))
        self.values.update(zip(body.args, [inside, *carried], strict=True))
        following = self._block(body)
        out.jump(head, [counter + step, *following])
        out.start(done)

    def _while(self, op: scf.WhileOp, given: list[Number]) -> None:
        out, before, after = self.out, op.before_region.block, op.after_region.block
        head, again, done = map(new_block, ("loop", "body", "done"))
        out.jump(head, given)
        out.start(head)
        self._arguments(before.args)
        condition, *passed = self._block(before)
        for values in (after.args, op.results):
            self.values.update(zip(values, passed, strict=True))
        out.branch(condition, again, done)
        out.start(again)
        out.jump(head, self._block(after))
        out.start(done)


def _refuse_others(functions: Sequence[func.FuncOp]) -> None:
    def is_integer(value: SSAValue) -> bool:
        return isa(loops.element_of(value.type), IntegerType | IndexType)

    refused: dict[str, Operation] = {}
    for op in (op for function in functions for op in function.walk()):
        arguments = (x for region in op.regions for block in region.blocks for x in block.args)
        if not all(map(is_integer, (*op.operands, *op.results, *arguments))):
            refused.setdefault(f"floats in {op.name}", op)
        elif not isinstance(op, _CONTROL | _BRANCHES | _OTHERS) and not arithmetic.has_rule(op):
            refused.setdefault(op.name, op)
    if refused:
        raise NmcError(
            f"the field has no code for: {', '.join(refused)}",
            next(iter(refused.values())),
            code="UNSUPPORTED_OP",
            hint="write the program in integers",
        )


@dataclass
class LowerFunction(RewritePattern):
    """Turns a `func.func` into a `casm.func`."""

    tables: dict[Array, str]
    """The name of each table that has been met."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: func.FuncOp, rewriter: PatternRewriter, /) -> None:
        if op.body.blocks:
            rewriter.replace(op, _Function(op, self.tables).result)


@dataclass(frozen=True)
class ConvertToCasm(Pass):
    """Turn a scalar program, or write-once loops, into `casm` in SSA form.

    Each value gets an interval. One that may leave its type is wrapped as that type says.
    """

    name = "convert-to-casm"
    needs, leaves = (LOOPS,), ("casm",)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _refuse_others([f for f in op.ops if isinstance(f, func.FuncOp) and f.body.blocks])
        wrap_scalar_program(op)
        apply_patterns(op, LowerFunction(tables := {}))
        users = (x for x in op.walk() if isinstance(x, casm.CallOp | casm.AddressOp))
        used = {(x.callee if isinstance(x, casm.CallOp) else x.table).string_value() for x in users}
        if arithmetic.DIVIDE in used:
            op.body.block.add_op(arithmetic.division_routine())
        op.body.block.add_ops([casm.TableOp(name, values) for values, name in tables.items()])
        if arithmetic.POWERS in used:
            op.body.block.add_op(casm.TableOp(arithmetic.POWERS, Array.of(1 << np.arange(64))))
