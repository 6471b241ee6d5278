"""Translating a loop-level function, once in `cf` form, to LLVM IR text.

Every memref becomes a pointer that aliases no other, and tables become further arguments.
"""

import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial

import numpy as np
from xdsl.dialects import arith, cf, func, memref, vector
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, MemRefType, f32
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.utils.hints import isa

from ...dialects import loops
from ...dialects.loops import dtype_of, element_of, lanes_of
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import predicate_of
from ...support.diagnostics import NmcError
from .teams import BARRIER, TEAM

INSTRUCTIONS = {
    "arith.addi": "add",
    "arith.subi": "sub",
    "arith.muli": "mul",
    "arith.divsi": "sdiv",
    "arith.divui": "udiv",
    "arith.remsi": "srem",
    "arith.remui": "urem",
    "arith.andi": "and",
    "arith.ori": "or",
    "arith.xori": "xor",
    "arith.shli": "shl",
    "arith.shrsi": "ashr",
    "arith.shrui": "lshr",
    "arith.addf": "fadd",
    "arith.subf": "fsub",
    "arith.mulf": "fmul",
    "arith.divf": "fdiv",
    "arith.negf": "fneg",
}
CASTS = {
    "arith.extsi": "sext",
    "arith.extui": "zext",
    "arith.trunci": "trunc",
    "arith.sitofp": "sitofp",
    "arith.uitofp": "uitofp",
    "arith.bitcast": "bitcast",
    "arith.extf": "fpext",
    "arith.truncf": "fptrunc",
}
INTRINSICS = {
    "arith.minsi": "smin",
    "arith.maxsi": "smax",
    "arith.minui": "umin",
    "arith.maxui": "umax",
    "arith.minnumf": "minnum",
    "arith.maxnumf": "maxnum",
    "math.log": "log",
    "math.ceil": "ceil",
    "arith.minimumf": "minimum",
    "arith.maximumf": "maximum",
    "math.absf": "fabs",
    "math.exp": "exp",
    "math.sin": "sin",
    "math.cos": "cos",
    "math.powf": "pow",
    "math.roundeven": "nearbyint",
    "math.fma": "fmuladd",
    "vector.fma": "fmuladd",
    "math.floor": "floor",
    "math.sqrt": "sqrt",
    "math.ctpop": "ctpop",
    "math.cttz": "cttz",
}

_SCALARS = {"f32": "float", "f64": "double"}


@lru_cache
def llvm_type(type: Attribute, index: str = "i64") -> str:
    if isa(type, MemRefType):
        return "ptr"
    name = str(element_of(type))
    scalar, lanes = index if name == "index" else _SCALARS.get(name, name), lanes_of(type)
    return f"<{lanes} x {scalar}>" if lanes else scalar


def _literal(op: arith.ConstantOp) -> str:
    if isa(op.value, IntegerAttr):
        return str(op.value.value.data)
    if not isa(op.value, FloatAttr):
        raise NmcError(f"the native engine has no constants of {op.result.type}", op)
    rounded = np.array(op.value.value.data, dtype_of(op.result.type)).item()
    return f"0x{struct.pack('>d', rounded).hex()}"


class Translation:
    """`text` defines `@kernel`, which takes the function's arguments and then its `tables`.

    For a `team`, every function ends with the arguments `TEAM`. Otherwise its thread is alone.
    """

    def __init__(
        self,
        function: func.FuncOp,
        callees: Sequence[func.FuncOp] = (),
        index: str = "i64",
        writer: "type[FunctionWriter] | None" = None,
        team: bool = False,
    ) -> None:
        symbols = {op.sym_name.data: f"@callee{k}" for k, op in enumerate(callees)}
        symbols[function.sym_name.data] = "@kernel"
        writer = writer or FunctionWriter
        main = writer(function, "@kernel", symbols, index, team)
        parts = [main]
        parts += [writer(op, symbols[op.sym_name.data], symbols, index, team) for op in callees]
        for part in parts[1:]:
            if part.tables:
                raise NmcError("expected a kernel to take its tables as arguments", part.tables[0])
        declarations = dict.fromkeys(line for part in parts for line in part.declarations)
        self.tables, self.text = main.tables, "\n".join([*declarations, *(p.text for p in parts)])


class FunctionWriter:
    """One function as LLVM text. A backend may subclass it for its instruction set."""

    has_libm = True

    def __init__(
        self,
        function: func.FuncOp,
        symbol: str,
        callees: Mapping[str, str],
        index: str,
        team: bool = False,
    ) -> None:
        self._team = [TEAM] if team else []
        self._callees, self._type = callees, partial(llvm_type, index=index)
        blocks = list(function.body.blocks)
        ops = [op for block in blocks for op in block.ops]
        self.tables = [op for op in ops if isinstance(op, loops.TableOp)]
        self._labels = {block: f"b{number}" for number, block in enumerate(blocks)}
        self._names: dict[SSAValue, str] = {
            op.result: _literal(op) for op in ops if isinstance(op, arith.ConstantOp)
        }
        for op in ops:
            if isinstance(op, loops.TeamOp):
                names = ("%member", "%members") if team else ("0", "1")
                self._names.update(zip(op.results, names, strict=True))
        self._edges: dict[Block, list[tuple[Block, list[SSAValue]]]] = {b: [] for b in blocks}
        self._lines: list[str] = []
        self.declarations: dict[str, None] = {}
        for block in blocks:
            self._note_edges(block)
        for block in blocks:
            self._write_block(block)
        if team and any(isinstance(op, loops.BarrierOp | func.CallOp) for op in ops):
            # LLVM takes a `noalias` pointer to be out of a barrier's reach, unless it has escaped.
            self._lines[1:1] = [
                f'call void asm sideeffect "", "r"({self._typed(value)})'
                for value in function.args
                if isa(value.type, MemRefType)
            ]
        own = map(self._typed, (*function.args, *(op.result for op in self.tables)))
        arguments = ", ".join([*(x.replace("ptr ", "ptr noalias ") for x in own), *self._team])
        gives = function.function_type.outputs.data
        inlining = "" if gives else "noinline"
        head = f"define internal {self._struct(gives)} {symbol}({arguments}) {inlining} #0 {{"
        self.text = "\n".join([head, *self._lines, "}"])

    def _struct(self, types: Sequence[Attribute]) -> str:
        return f"{{{', '.join(map(self._type, types))}}}" if types else "void"

    def _name(self, value: SSAValue) -> str:
        return self._names.setdefault(value, f"%v{len(self._names)}")

    def _typed(self, value: SSAValue) -> str:
        return f"{self._type(value.type)} {self._name(value)}"

    def _temporary(self, expression: str) -> str:
        name = f"%t{len(self._lines)}"
        self._lines.append(f"{name} = {expression}")
        return name

    def _note_edges(self, block: Block) -> None:
        op = block.last_op
        if isinstance(op, cf.BranchOp):
            self._edges[op.successor].append((block, [*op.arguments]))
        elif isinstance(op, cf.ConditionalBranchOp):
            self._edges[op.then_block].append((block, [*op.then_arguments]))
            self._edges[op.else_block].append((block, [*op.else_arguments]))

    def _write_block(self, block: Block) -> None:
        self._lines.append(f"{self._labels[block]}:")
        for arg in block.args if self._edges[block] else ():
            choices = ", ".join(
                f"[{self._name(values[arg.index])}, %{self._labels[origin]}]"
                for origin, values in self._edges[block]
            )
            self._lines.append(f"{self._name(arg)} = phi {self._type(arg.type)} {choices}")
        for op in block.ops:
            if isinstance(op, func.CallOp) and op.results:
                both, type = self._temporary(self._statement(op)), self._struct(op.result_types)
                self._lines += [
                    f"{self._name(value)} = extractvalue {type} {both}, {k}"
                    for k, value in enumerate(op.results)
                ]
            elif not op.results:
                self._lines.append(self._statement(op))
            elif not isinstance(op, arith.ConstantOp | loops.TableOp | loops.TeamOp):
                self._lines.append(f"{self._name(op.results[0])} = {self._expression(op)}")

    def _address(self, op: Operation, base: SSAValue, *indices: SSAValue) -> str:
        if len(indices) != 1:
            raise NmcError(f"the native engine needs flat memrefs, found {base.type}", op)
        element = self._type(element_of(base.type))
        parts, pointer = self._index_parts(indices[0]), self._name(base)
        for part, flags in zip(parts, ("", "nuw") if parts[1:] else ("inbounds nuw",), strict=True):
            pointer = self._temporary(
                f"getelementptr {flags} {element}, ptr {pointer}, {self._typed(part)}"
            )
        # Left unsaid, a vector would be taken to be aligned to its whole size.
        return f"ptr {pointer}, align {dtype_of(base.type).itemsize}"

    def _statement(self, op: Operation) -> str:
        targets = ", ".join(f"label %{self._labels[block]}" for block in op.successors)
        match op:
            case memref.StoreOp() | vector.StoreOp():
                return f"store {self._typed(op.operands[0])}, {self._address(op, *op.operands[1:])}"
            case loops.PrefetchOp():
                element, operands = (
                    self._type(element_of(op.memref.type)),
                    map(self._typed, op.operands),
                )
                at = self._temporary(f"getelementptr {element}, {', '.join(operands)}")
                level = 0 if op.keep is None else 2
                self.declarations["declare void @llvm.prefetch.p0(ptr, i32, i32, i32)"] = None
                return f"call void @llvm.prefetch.p0(ptr {at}, i32 0, i32 {level}, i32 1)"
            case loops.BarrierOp():
                return BARRIER if self._team else ""
            case cf.BranchOp():
                return f"br {targets}"
            case cf.ConditionalBranchOp():
                return f"br {self._typed(op.cond)}, {targets}"
            case func.CallOp() if symbol := self._callees.get(op.callee.string_value()):
                arguments = ", ".join([*map(self._typed, op.operands), *self._team])
                return f"call {self._struct(op.result_types)} {symbol}({arguments})"
            case func.ReturnOp():
                type, built = self._struct(op.operand_types), "poison"
                for k, value in enumerate(op.operands):
                    built = self._temporary(
                        f"insertvalue {type} {built}, {self._typed(value)}, {k}"
                    )
                return f"ret {type} {built if op.operands else ''}"
            case _:
                raise NmcError(f"the native engine cannot compile {op.name}", op)

    def _expression(self, op: Operation) -> str:
        result, typed = self._type(op.results[0].type), [*map(self._typed, op.operands)]
        operands = ", ".join([*typed[:1], *map(self._name, op.operands[1:])])
        if op.name in INSTRUCTIONS:
            value = f"{INSTRUCTIONS[op.name]} {operands}"
            # A shift by too much gives some number, never a poison.
            varies = op.name.startswith("arith.sh") and not isinstance(
                op.operands[1].owner, arith.ConstantOp
            )
            return f"freeze {result} {self._temporary(value)}" if varies else value
        if op.name in CASTS:
            return f"{CASTS[op.name]} {operands} to {result}"
        if op.name in INTRINSICS:
            return self._call(op)
        match op:
            case arith.CmpiOp():
                return f"icmp {predicate_of(op)} {operands}"
            case arith.CmpfOp():
                return f"fcmp {predicate_of(op)} {operands}"
            case arith.SelectOp():
                return f"select {', '.join(typed)}"
            case arith.FPToSIOp() | arith.FPToUIOp():
                # A float out of range gives some number, never a poison that spreads to addresses.
                return f"freeze {result} {self._temporary(f'{op.name[6:]} {operands} to {result}')}"
            case arith.IndexCastOp() | loops.ConvertOp():
                return self._resized(op, operands)
            case arith.FloorDivSIOp() | arith.CeilDivSIOp() | arith.CeilDivUIOp():
                return self._rounded_quotient(op, result)
            case memref.LoadOp() | vector.LoadOp():
                return f"load {result}, {self._address(op, *op.operands)}"
            case memref.ViewOp():
                return f"getelementptr inbounds i8, {typed[0]}, {typed[1]}"
            case vector.ReductionOp():
                return self._reduction(op)
            case vector.BroadcastOp():
                one = self._temporary(f"insertelement {result} poison, {operands}, i32 0")
                mask = f"<{lanes_of(op.vector.type)} x i32> zeroinitializer"
                return f"shufflevector {result} {one}, {result} poison, {mask}"
            case loops.ExceedsOp():
                lanes = lanes_of(op.lhs.type)
                flags = self._temporary(f"fcmp ogt {operands}")
                bits = self._temporary(f"bitcast <{lanes} x i1> {flags} to i{lanes}")
                return f"icmp ne i{lanes} {bits}, 0"
            case loops.NonzeroOp():
                lanes, kind = lanes_of(op.input.type), dtype_of(op.input.type).kind
                test = "fcmp une" if kind == "f" else "icmp ne"
                flags = self._temporary(f"{test} {operands}, zeroinitializer")
                return self._bit_mask(flags, lanes)
            case _:
                raise NmcError(f"the native engine cannot compile {op.name}", op)

    def _bit_mask(self, flags: str, lanes: int) -> str:
        """A vector of flags as the bits of an i64."""
        bits = self._temporary(f"bitcast <{lanes} x i1> {flags} to i{lanes}")
        return f"{'zext' if lanes < 64 else 'bitcast'} i{lanes} {bits} to i64"

    def _index_parts(self, index: SSAValue) -> list[SSAValue]:
        """The index of an access, or its variable and its constant part."""
        return [index]

    def _reduction(self, op: vector.ReductionOp) -> str:
        kind = {"add": "fadd", "maximumf": "fmaximum"}.get(op.kind.data.value)
        if kind is None or op.acc is not None or op.dest.type != f32:
            raise NmcError("the native engine reduces only f32, by add or maximumf", op)
        callee = f"float @llvm.vector.reduce.{kind}.v{lanes_of(op.vector.type)}f32"
        start = ["float"] if kind == "fadd" else []
        self.declarations[
            f"declare {callee}({', '.join([*start, self._type(op.vector.type)])})"
        ] = None
        return f"call reassoc {callee}({'float -0.0, ' * len(start)}{self._typed(op.vector)})"

    def _call(self, op: Operation) -> str:
        type, lanes = op.results[0].type, lanes_of(op.results[0].type)
        suffix = f"{f'v{lanes}' if lanes else ''}{element_of(type)}".replace(
            "index", self._type(INDEX)
        )
        callee = f"{self._type(type)} @llvm.{INTRINSICS[op.name]}.{suffix}"
        types, arguments = [self._type(type)] * len(op.operands), [*map(self._typed, op.operands)]
        if op.name == "math.cttz":
            types, arguments = [*types, "i1"], [*arguments, "i1 false"]
        self.declarations[f"declare {callee}({', '.join(types)})"] = None
        return f"call {callee}({', '.join(arguments)})"

    def _resized(self, op: Operation, operand: str) -> str:
        before, after = (self._type(element_of(v.type)) for v in (op.operands[0], op.results[0]))
        if not after.startswith("i"):
            cast = "sitofp"
        else:
            cast = (
                "bitcast"
                if before == after
                else "trunc"
                if int(after[1:]) < int(before[1:])
                else "sext"
            )
        return f"{cast} {operand} to {self._type(op.results[0].type)}"

    def _rounded_quotient(self, op: Operation, type: str) -> str:
        """One step away from the truncated quotient, if something is left over on that side."""
        x, y = map(self._name, op.operands)
        sign, up = op.name[-2], "ceil" in op.name
        quotient, rest = (
            self._temporary(f"{sign}{name} {type} {x}, {y}") for name in ("div", "rem")
        )
        moves = self._temporary(f"icmp ne {type} {rest}, 0")
        if sign == "s":
            mixed = self._temporary(f"xor {type} {x}, {y}")
            side = self._temporary(f"icmp {'sge' if up else 'slt'} {type} {mixed}, 0")
            moves = self._temporary(f"and i1 {moves}, {side}")
        step = self._temporary(f"select i1 {moves}, {type} {1 if up else -1}, {type} 0")
        return f"add {type} {quotient}, {step}"
