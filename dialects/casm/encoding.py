"""Instructions over cells as Cairo 0 bytecode, and as the text that assembles to it."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from xdsl.dialects.builtin import LocationAttr, ModuleOp

from ...support.diagnostics import NmcError
from .instructions import PRIME, TOP, Cell, Instruction, Operand
from .ops import MAIN, FunctionOp, TableOp

_UNUSED = Cell("fp", -1)
_DST_FP, _OP0_FP, _IMMEDIATE, _OP1_FP, _OP1_AP, _ADD, _MUL = (1 << k for k in range(7))
_JUMP_ABS, _JUMP_REL, _JNZ, _AP_ADD, _AP_NEXT, _CALL, _RET, _ASSERT = (1 << k for k in range(7, 15))


class Line(NamedTuple):
    """A line of the listing, and the words that it stands for."""

    text: str
    words: tuple[int, ...] = ()
    location: LocationAttr | None = None


def _words(flags: int, dst: Cell, op0: Cell, op1: Operand, through: bool) -> tuple[int, ...]:
    """With `through`, op1 is an offset from the pointer in op0."""
    flags |= _DST_FP * (dst.register == "fp") | _OP0_FP * (op0.register == "fp")
    if isinstance(op1, Cell):
        flags, offset, rest = flags | (_OP1_FP if op1.register == "fp" else _OP1_AP), op1.offset, ()
    elif through:
        offset, rest = op1, ()
    else:
        flags, offset, rest = flags | _IMMEDIATE, 1, (op1 % PRIME,)
    offsets = (dst.offset, op0.offset, offset)
    return (flags << 48 | sum((x + 2**15) << 16 * k for k, x in enumerate(offsets)), *rest)


def _lines(each: Instruction, pc: int, target: int, name: str) -> Iterator[Line]:
    def line(text: str, flags: int, *parts: Operand, through: bool = False) -> Line:
        dst, op0, op1 = parts
        if not (isinstance(dst, Cell) and isinstance(op0, Cell)):
            raise NmcError(f"casm.{each.kind} needs a cell where it has a number", each.location)
        if flags & _ASSERT and each.outputs == (TOP,):
            text, flags = f"{text}, ap++", flags | _AP_NEXT
        return Line(f"    {text};", _words(flags, dst, op0, op1, through), each.location)

    def computed(dst: Operand, op0: Operand, sign: str, op1: Operand) -> Line:
        shown = f"({op1})" if isinstance(op1, int) and op1 < 0 else op1
        flags = _ASSERT | (_ADD if sign == "+" else _MUL)
        return line(f"{dst} = {op0} {sign} {shown}", flags, dst, op0, op1)

    match each.kind, *each.inputs, *each.outputs:
        case ("label",):
            yield Line(f"  {name}:")
        case "mov", x, to:
            yield line(f"{to} = {x}", _ASSERT, to, _UNUSED, x)
        case "add" | "mul", x, y, to:
            yield computed(to, x, "+" if each.kind == "add" else "*", y)
        case "sub" | "div", x, y, to:
            # The VM solves for the one cell that has no value yet.
            yield computed(x, to, "+" if each.kind == "sub" else "*", y)
        case "address", here, to:
            yield computed(to, here, "+", target - pc)
        case "load" | "store", pointer, int(offset), cell:
            text = f"{cell} = [{pointer} {'-' if offset < 0 else '+'} {abs(offset)}]"
            yield line(text.replace(" + 0]", "]"), _ASSERT, cell, pointer, offset, through=True)
        case "reserve", count:
            yield line(f"ap += {count}", _AP_ADD, _UNUSED, _UNUSED, count)
        case ("jump",):
            yield line(f"jmp {name}", _JUMP_REL, _UNUSED, _UNUSED, target - pc)
        case "branch", test:
            yield line(f"jmp {name} if {test} != 0", _JNZ, test, _UNUSED, target - pc)
        case ("call",):
            yield line(f"call {name}", _CALL | _JUMP_REL, TOP, Cell("ap", 1), target - pc)
        case ("return",):
            yield line("ret", _RET | _JUMP_ABS, Cell("fp", -2), _UNUSED, _UNUSED)
        case "fail", status:
            yield line(f"[ap] = {status}, ap++", _ASSERT | _AP_NEXT, TOP, _UNUSED, status)
            yield line("[ap - 1] = 0", _ASSERT, Cell("ap", -1), _UNUSED, 0)
        case _:
            raise NmcError(f"this {each.kind} is no instruction of Cairo's", each.location)


def _layout(
    parts: list[FunctionOp | TableOp], places: Mapping[tuple[str, str], int]
) -> tuple[list[Line], dict[tuple[str, str], int]]:
    """The lines, given where each symbol and label lies, and where they then do lie."""
    lines, found, pc = list[Line](), dict[tuple[str, str], int](), 0

    def name(key: tuple[str, str]) -> str:
        word = re.sub(r"\W", "_", key[1].replace("$", "at"), flags=re.ASCII)
        return f"{'_' * word[:1].isdigit()}{word}_{places.get(key, 0)}"

    symbols = {op.sym_name.data for op in parts}
    for op in parts:
        found["", symbol := op.sym_name.data] = pc
        lines += [Line(""), Line(f"{name(('', symbol))}:")]
        if isinstance(op, TableOp):
            numbers: list[int] = op.value.values.tolist()
            lines += [Line(f"    dw {x};", (x % PRIME,)) for x in numbers]
            pc += len(numbers)
            continue
        for each in op.code:
            target = each.targets[0] if each.targets else ""
            key = "" if each.kind in ("call", "address") and target in symbols else symbol, target
            if each.kind == "label":
                found[key] = pc
            new = [*_lines(each, pc, places.get(key, 0), name(key))]
            lines += new
            pc += sum(len(line.words) for line in new)
    return lines, found


def assemble(module: ModuleOp) -> list[Line]:
    """The whole program: its entry first, then the other functions, then the tables."""
    functions = [op for op in module.ops if isinstance(op, FunctionOp)]
    functions.sort(key=lambda function: function.symbol != MAIN)
    if not functions or functions[0].symbol != MAIN:
        raise NmcError(f"expected a casm.func @{MAIN}", module, hint="run --convert-to-casm first")
    for function in (function for function in functions if not function.is_allocated):
        message = f"@{function.symbol} is still in SSA form"
        raise NmcError(message, function, hint="run --casm-allocate-slots first")
    parts = [*functions, *(op for op in module.ops if isinstance(op, TableOp))]
    return _layout(parts, _layout(parts, {})[1])[0]
