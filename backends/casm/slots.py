"""Frame-slot allocation, for memory in which a cell is written only once.

A variable that is written at most once in a call gets a slot at fp. One that is written in a loop
takes a fresh cell at ap each time, and all ways into a block agree on how far below ap it lies.
"""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import Rewriter

from ...dialects.casm.functions import MAIN, FunctionOp, Instruction, refuse_block_arguments
from ...dialects.casm.operands import TOP, Cell, Operand
from ...lowering.rewriting import Pass
from ...support.diagnostics import NmcError
from .flow import ENTRY, Code, Flow, variables
from .window import BITWISE, Layout, Window, packed

_HERE = "nmc.here"
_CELLS_OF_AN_AND = 5


class _Allocator:
    def __init__(self, function: FunctionOp, masking: Collection[str], coalesce: bool) -> None:
        self.flow, self.masking, self.coalesce = Flow(function.code), masking, coalesce
        self.hidden = [BITWISE] * (function.symbol in masking)
        self.live, self.entries = self.flow.live_in(), self.flow.entries()
        if unset := self.live[ENTRY] - {*function.parameters}:
            raise NmcError(f"{min(unset)} may be read before it is written", function)
        looping = [each for name in self.flow.in_loops() for each in self.flow.blocks[name]]
        self.moving = {x for each in looping for x in each.outputs if isinstance(x, str)}
        written = [x for each in self.flow.code for x in each.outputs if isinstance(x, str)]
        self.moving |= {*function.parameters} & {*written} | _rewritten(self.flow)
        stored = (each.inputs[2 * (each.kind == "store") :] for each in looping if _stores(each))
        self.numbers = sorted({x for xs in stored for x in xs if isinstance(x, int) and coalesce})
        lasting = dict.fromkeys([*(x for x in written if x not in self.moving), *self.numbers])
        self.slots: dict[Operand, Cell] = {x: Cell("fp", k) for k, x in enumerate(lasting)}
        arguments = packed([*function.parameters, *self.hidden])
        self.frame: dict[str, Cell | int] = {x: Cell("fp", -2 - k) for x, k in arguments.items()}
        self.frame |= {x: slot for x, slot in self.slots.items() if isinstance(x, str)}
        self.cheapest: dict[str, Layout] = {}

    def _carried(self, live: Collection[str]) -> list[str]:
        return [*sorted(self.moving.intersection(live)), *self.hidden]

    def allocate(self, layouts: Mapping[str, Layout]) -> Code:
        self.layouts = {
            name: layouts.get(name, packed(self._carried(self.live[name])))
            for name, count in self.entries.items()
            if count > 1
        }
        self.labels, self.aside = (f"${k}" for k in itertools.count()), list[Instruction]()
        self.windows = {ENTRY: (first := Window({**self.frame}))}
        first.emit("reserve", [len(self.slots)])
        for number in self.numbers:
            first.push(number, self.slots[number])
        for name, layout in self.layouts.items():
            self.windows[name] = Window(self.frame | {x: Cell("ap", -k) for x, k in layout.items()})
        for name in self.flow.order:
            for at, each in enumerate(self.flow.blocks[name]):
                self.windows[name].location = each.location
                if each.kind == "call":
                    self._call(self.windows[name], each, self._live_after(name, at))
                else:
                    self._write(self.windows[name], each)
        code = [each for name in self.flow.blocks for each in self.windows[name].code] + self.aside
        return [
            each
            for each, following in zip(code, [*code[1:], Instruction("")], strict=True)
            if (each.kind, following.kind, each.targets) != ("jump", "label", following.targets)
        ]

    def _live_after(self, name: str, at: int) -> set[str]:
        live = {x for target in self.flow.successors(name) for x in self.live[target]}
        for each in reversed(self.flow.blocks[name][at + 1 :]):
            live = live.difference(each.outputs).union(variables(each))
        return live

    def _go(self, window: Window, target: str) -> None:
        if target in self.layouts:
            self.cheapest[target] = window.cheapest_layout(self._carried(self.live[target]))
            window.arrange(self.layouts[target])
        else:
            self.windows[target] = window.copy()
        window.emit("jump", (), None, target)

    def _write(self, window: Window, each: Instruction) -> None:
        kind, x, result = each.kind, each.inputs, each.outputs[0] if each.outputs else ""
        to, place = self.slots.get(result, TOP), None

        def cell(operand: Operand) -> Cell:
            return window.cell(self.slots.get(operand, operand))

        match kind:
            case "label":
                window.emit(kind, (), None, *each.targets)
            case "jump":
                self._go(window, each.targets[0])
            case "branch":
                self._branch(window, cell(x[0]), *each.targets)
            case "return":
                for value in (*x, *self.hidden):
                    window.push(value)
                window.emit(kind)
            case "fail":
                window.emit(kind, x)
            case "store":
                window.emit(kind, [cell(x[0]), x[1], cell(x[2])])
            case "mov":
                free = self.coalesce and to == TOP
                place = window.place(x[0]) if free else window.push(x[0], to)
            case "and":
                used = window.bitwise_used
                for k, value in enumerate(x):
                    window.emit("store", [BITWISE, used + k, cell(value)])
                place = window.emit("load", [BITWISE, used + 2], to)
                window.bitwise_used += _CELLS_OF_AN_AND
            case "select":
                then, join = next(self.labels), next(self.labels)
                window.emit("branch", [cell(x[0])], None, then)
                (other := window.copy()).push(x[2], to)
                other.emit("jump", (), None, join)
                window.code += [*other.code, Instruction("label", targets=(then,))]
                place = window.push(x[1], to)
                window.emit("label", (), None, join)
            case "address":
                window.emit("call", (), None, _HERE)
                window.ap += 2
                place = window.emit(kind, [Cell("ap", window.ap - 1)], to, *each.targets)
            case _:
                if kind in ("add", "mul") and isinstance(window.place(x[0]), int):
                    x = x[::-1]
                place = window.emit(kind, [cell(x[0]), x[1]], to)
        if place is not None and isinstance(result, str):
            window.places[result] = place

    def _branch(self, window: Window, test: Cell, then: str, otherwise: str) -> None:
        if then in self.layouts:
            (edge := window.copy()).emit("label", (), None, detour := next(self.labels))
            self._go(edge, then)
            self.aside, then = self.aside + edge.code, detour
        else:
            self.windows[then] = window.copy()
        window.emit("branch", [test], None, then)
        self._go(window, otherwise)

    def _call(self, window: Window, each: Instruction, live: set[str]) -> None:
        """A callee moves ap by an unknown amount, so cells at ap that must outlast it are copied.

        That takes a frame of its own around the call, whose fp still reaches them afterwards.
        """
        hidden = [BITWISE] * (each.targets[0] in self.masking)
        results = [*(x for x in each.outputs if isinstance(x, str)), *hidden]
        kept = {
            x: place
            for x in self._carried(live)
            if x not in results
            and isinstance(place := window.places[x], Cell)
            and place.register == "ap"
        }
        given: Sequence[Cell] = [window.push(x) for x in (*each.inputs, *hidden)]
        if kept:
            around = Window({}, location=each.location)
            around.emit("label", (), None, label := next(self.labels))
            for cell in given:
                around.push(Cell("fp", cell.offset - window.ap - 2))
            around.emit("call", (), None, *each.targets)
            for cell in kept.values():
                around.push(Cell("fp", cell.offset - window.ap - 2))
            around.emit("return")
            self.aside += around.code
            window.emit("call", (), None, label)
        else:
            window.emit("call", (), None, *each.targets)
        window.ap, window.bitwise_used = 0, 0 if hidden else window.bitwise_used
        window.places |= {x: Cell("ap", -k) for x, k in packed([*results, *kept]).items()}
        for x in results:
            if x in self.slots:
                window.places[x] = window.push(x, self.slots[x])


def _stores(each: Instruction) -> bool:
    return each.kind in ("store", "and")


def _rewritten(flow: Flow) -> set[str]:
    """The variables that some path writes twice."""
    before, twice = {name: set[str]() for name in flow.blocks}, set[str]()
    for name in flow.order:
        for x in (x for each in flow.blocks[name] for x in each.outputs if isinstance(x, str)):
            (twice if x in before[name] else before[name]).add(x)
        for target in flow.successors(name):
            before[target] |= before[name]
    return twice


def _masking(functions: Sequence[FunctionOp]) -> set[str]:
    """The functions that take the bitwise builtin's pointer last, and give it back."""
    code, found = {f.symbol: f.code for f in functions}, {MAIN}
    while more := {
        name
        for name in code.keys() - found
        if any(x.kind == "and" or (x.kind == "call" and x.targets[0] in found) for x in code[name])
    }:
        found |= more
    return found


@dataclass(frozen=True)
class AllocateSlots(Pass):
    """Give each variable a cell: a slot of the frame, or in a loop a fresh cell at each turn.

    With `coalesce`, copies within loops cost nothing, a loop's values stay where they were
    computed, and the numbers that loops store get slots.
    """

    name = "casm-allocate-slots"
    coalesce: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = [f for f in op.ops if isinstance(f, FunctionOp)]
        if any(function.is_allocated for function in functions):
            return
        masking = _masking(functions)
        if any(each.kind == "address" for function in functions for each in function.code):
            here = FunctionOp(_HERE, (), [Instruction("return")])
            op.body.block.insert_op_after(here, functions[-1])
        for function in functions:
            refuse_block_arguments(function)
            code = (allocator := _Allocator(function, masking, self.coalesce)).allocate({})
            if self.coalesce:
                code = allocator.allocate(allocator.cheapest)
            new = FunctionOp(function.symbol, (), code[not allocator.slots and len(code) > 2 :])
            new.location = function.location
            Rewriter.replace_op(function, new)
