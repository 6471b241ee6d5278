"""Leaving SSA form and allocating frame slots, for memory in which a cell is written only once.

A variable that is written at most once in a call gets a slot at fp. One that is written in a loop
takes a fresh cell at ap each time, and all ways into a block agree on how far below ap it lies.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import LocationAttr, ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects.casm import ops as casm
from ...dialects.casm.instructions import TOP, Cell, Instruction
from ...dialects.casm.ops import FunctionOp, JumpOp, MovOp, reverse_postorder, successors
from ...lowering.rewriting import Pass, PatternPass, apply_patterns
from ...support.diagnostics import NmcError
from .optimisation import in_loops, ways_in

Operand: TypeAlias = str | int | Cell
"""A variable's name, a number or a cell."""
BITWISE = "$bitwise"
"""The variable that points into the bitwise builtin's segment."""
Layout: TypeAlias = dict[str, int]
"""How far below ap each variable lies when a block is entered."""
_DEEPEST = 128

_HERE = "nmc.here"
_CELLS_OF_AN_AND = 5


def _has_copies(jump: JumpOp) -> bool:
    """Whether each value is the argument itself, or a copy that comes after its last use."""
    pairs = zip(jump.arguments, jump.target.args, strict=True)
    awaited = [(value, argument) for value, argument in pairs if value is not argument]
    if not all(value.has_one_use() for value, _ in awaited):
        return False
    copies, read, op = dict(awaited), set[SSAValue](), jump.prev_op
    while copies and isinstance(op, MovOp):
        if copies.pop(op.result, None) in read:
            return False
        read.add(op.input)
        op = op.prev_op
    return not copies


class CopyArguments(RewritePattern):
    """Copies a jump's values one by one, each when its argument's old value is needed no more."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: JumpOp, rewriter: PatternRewriter, /) -> None:
        if _has_copies(op):
            return
        given: dict[SSAValue, SSAValue] = dict(zip(op.target.args, op.arguments, strict=True))
        pending: dict[SSAValue, SSAValue] = {
            to: value for to, value in given.items() if to is not value
        }
        while pending:
            read = set(pending.values())
            if unread := [to for to in pending if to not in read]:
                given |= {to: rewriter.insert(MovOp(pending.pop(to))).result for to in unread}
                continue
            # Only cycles are left. Saving one value opens its cycle.
            copy = rewriter.insert(MovOp(saved := next(iter(pending)))).result
            pending = {to: copy if value is saved else value for to, value in pending.items()}
        op.operands = [*given.values()]
        rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class DestructSsa(PatternPass):
    """Copy the values of each jump, in an order in which each copy can overwrite its argument.

    This is conventional SSA form. Only jumps carry values, so no copy lies on a path that does not
    need it.
    """

    name = "casm-destruct-ssa"
    needs, leaves = ("casm",), ()

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [CopyArguments()]


@dataclass
class Window:
    """Where each variable is. Cells of ap count from where ap was last unknown, not from ap."""

    places: dict[str, Cell | int]
    code: list[Instruction] = field(default_factory=list[Instruction])
    ap: int = 0
    bitwise_used: int = 0
    """Cells of the builtin that its pointer has yet to be advanced by."""
    location: LocationAttr | None = None

    def copy(self) -> Window:
        return replace(self, places={**self.places}, code=[])

    def place(self, x: Operand) -> Cell | int:
        return self.places[x] if isinstance(x, str) else x

    def emit(
        self, kind: str, inputs: Sequence[Operand] = (), to: Cell | None = None, *targets: str
    ) -> Cell:
        """Add an instruction, and give the cell that it wrote. `to` is relative to ap itself."""

        def now(x: Cell | int) -> Cell | int:
            if isinstance(x, Cell) and x.register == "ap":
                return Cell("ap", x.offset - self.ap)
            return x

        takes = tuple(now(self.place(x)) for x in inputs)
        self.code.append(Instruction(kind, targets, takes, (to,) if to else (), self.location))
        if to != TOP:
            return to or TOP
        self.ap += 1
        return Cell("ap", self.ap - 1)

    def cell(self, x: Operand) -> Cell:
        return place if isinstance(place := self.place(x), Cell) else self.push(x)

    def push(self, x: Operand, to: Cell = TOP) -> Cell:
        if x == BITWISE and self.bitwise_used:
            return self.emit("add", [x, self.bitwise_used], to)
        return self.emit("mov", [x], to)

    def depth(self, name: str) -> int | None:
        """How far below ap a variable's own value lies, if it is there."""
        place = self.places[name]
        if isinstance(place, int) or place.register == "fp":
            return None
        return None if name == BITWISE and self.bitwise_used else self.ap - place.offset

    def cheapest_layout(self, names: Sequence[str]) -> Layout:
        """The layout with fewest copies: it keeps what was computed since ap was last unknown."""
        fresh = {d: x for x in names if (d := self.depth(x)) and d <= min(self.ap, _DEEPEST)}
        copied = [x for x in names if x not in fresh.values()]
        return {x: depth + len(copied) for depth, x in fresh.items()} | packed(copied)

    def arrange(self, layout: Mapping[str, int]) -> None:
        """Copy as few variables as will give that layout."""
        names = sorted(layout, key=layout.__getitem__)
        for count in range(len(names) + 1):
            if count and layout[names[count - 1]] != count:
                break
            if all(self.depth(x) == layout[x] - count for x in names[count:]):
                for x in reversed(names[:count]):
                    self.push(x)
                return
        end = self.ap + layout[names[-1]]
        for x in reversed(names):
            self.push(x, Cell("ap", end - layout[x] - self.ap))
        self.emit("reserve", [end - self.ap])


def packed(names: Sequence[str]) -> Layout:
    return {name: len(names) - k for k, name in enumerate(names)}


class _Variables:
    """A function in conventional SSA form, where the copies for an argument share its variable."""

    def __init__(self, function: FunctionOp) -> None:
        self.order = reverse_postorder(function.entry)
        reached = set(self.order)
        self.blocks = [block for block in function.body.blocks if block in reached]
        self.ops = {
            block: [op for op in block.ops if not isinstance(op, casm.ConstantOp)]
            for block in self.blocks
        }
        values = (x for block in self.blocks for x in (*block.args, *_results(self.ops[block])))
        # The names sort in the order of definition, which is the order of the cells at a join.
        self._names: dict[SSAValue, str] = {value: f"v{k:09}" for k, value in enumerate(values)}
        for jump in (block.last_op for block in self.blocks):
            if isinstance(jump, casm.JumpOp):
                self._names.update(zip(jump.arguments, self.named(jump.target.args), strict=True))

    def named(self, values: Iterable[SSAValue]) -> list[str]:
        """The variables of those values that are no constants."""
        return [self._names[value] for value in values if value in self._names]

    def operands(self, op: Operation) -> list[Operand]:
        return [self._names.get(value) or casm.constant_of(value) or 0 for value in op.operands]

    def written(self, blocks: Iterable[Block]) -> list[str]:
        return [x for block in blocks for x in self.named(_results(self.ops[block]))]

    def live_before(self, ops: Sequence[Operation], live: Mapping[Block, set[str]]) -> set[str]:
        """What is read before it is written, from the last `ops` of a block onward."""
        needed = {x for target in ops[-1].successors for x in live[target]}
        for op in reversed(ops):
            if not isinstance(op, casm.JumpOp):
                needed.difference_update(self.named(op.results))
                needed.update(self.named(op.operands))
        return needed

    def live_in(self) -> dict[Block, set[str]]:
        live, changed = {block: set[str]() for block in self.blocks}, True
        while changed:
            changed = False
            for block in reversed(self.order):
                needed = self.live_before(self.ops[block], live)
                changed, live[block] = changed or needed != live[block], needed
        return live

    def rewritten(self) -> set[str]:
        """The variables that some path writes twice."""
        shared = {x for block in self.blocks for x in self.named(block.args)}
        before, twice = {block: set[str]() for block in self.blocks}, set[str]()
        for block in self.order:
            for x in filter(shared.__contains__, self.written([block])):
                (twice if x in before[block] else before[block]).add(x)
            for target in successors(block):
                before[target] |= before[block]
        return twice


def _results(ops: Iterable[Operation]) -> Iterator[SSAValue]:
    return (result for op in ops for result in op.results)


def _stored_numbers(ops: Iterable[Operation]) -> set[int]:
    """The numbers that are written to memory or to the bitwise builtin, which takes a cell."""
    stored = (x for op in ops if isinstance(op, casm.StoreOp | casm.AndOp) for x in op.operands)
    return {number for x in stored if (number := casm.constant_of(x)) is not None}


class _Allocator:
    def __init__(self, function: FunctionOp, masking: Collection[str], coalesce: bool) -> None:
        self.variables = variables = _Variables(function)
        self.masking, self.coalesce = masking, coalesce
        self.hidden = [BITWISE] * (function.symbol in masking)
        self.live, self.ways = variables.live_in(), ways_in(function)
        parameters, looping = variables.named(function.entry.args), in_loops(function)
        # Not from the blocks' own names, which a copy of the module loses.
        roles = ((block, "loop" if block in looping else "block") for block in variables.blocks)
        self.names = {block: f"{role}{k}" for k, (block, role) in enumerate(roles)}
        if not self.live[function.entry] <= {*parameters}:
            raise NmcError("some path uses a value that it does not define", function)
        self.moving = {*variables.written(looping)} | variables.rewritten()
        stored = _stored_numbers(op for block in looping for op in block.ops)
        self.numbers = sorted(stored) if coalesce else []
        written = variables.written(variables.blocks)
        lasting = dict.fromkeys([*(x for x in written if x not in self.moving), *self.numbers])
        self.slots: dict[Operand, Cell] = {x: Cell("fp", k) for k, x in enumerate(lasting)}
        arguments = packed([*parameters, *self.hidden])
        self.frame: dict[str, Cell | int] = {x: Cell("fp", -2 - k) for x, k in arguments.items()}
        self.frame |= {x: slot for x, slot in self.slots.items() if isinstance(x, str)}
        self.cheapest: dict[Block, Layout] = {}

    def _carried(self, live: Collection[str]) -> list[str]:
        return [*sorted(self.moving.intersection(live)), *self.hidden]

    def allocate(self, layouts: Mapping[Block, Layout]) -> list[Instruction]:
        self.layouts = {
            block: layouts.get(block, packed(self._carried(self.live[block])))
            for block, count in self.ways.items()
            if count > 1
        }
        self.labels, self.aside = (f"${k}" for k in itertools.count()), list[Instruction]()
        blocks = self.variables.blocks
        self.windows = {blocks[0]: (first := Window({**self.frame}))}
        first.emit("reserve", [len(self.slots)])
        for number in self.numbers:
            first.push(number, self.slots[number])
        for block, layout in self.layouts.items():
            self.windows[block] = Window(
                self.frame | {x: Cell("ap", -k) for x, k in layout.items()}
            )
        for block in self.variables.order:
            window, ops = self.windows[block], self.variables.ops[block]
            if window is not first:
                window.emit("label", (), None, self.names[block])
            for at, op in enumerate(ops):
                window.location = op.location
                if isinstance(op, casm.CallOp):
                    self._call(window, op, self.variables.live_before(ops[at + 1 :], self.live))
                else:
                    self._write(window, op)
        code = [each for block in blocks for each in self.windows[block].code] + self.aside
        return [
            each
            for each, following in zip(code, [*code[1:], Instruction("")], strict=True)
            if (each.kind, following.kind, each.targets) != ("jump", "label", following.targets)
        ]

    def _go(self, window: Window, target: Block) -> None:
        if target in self.layouts:
            self.cheapest[target] = window.cheapest_layout(self._carried(self.live[target]))
            window.arrange(self.layouts[target])
        else:
            self.windows[target] = window.copy()
        window.emit("jump", (), None, self.names[target])

    def _write(self, window: Window, op: Operation) -> None:
        kind, x = op.name.removeprefix("casm."), self.variables.operands(op)
        result = next(iter(self.variables.named(op.results)), "")
        to, place = self.slots.get(result, TOP), None

        def cell(operand: Operand) -> Cell:
            return window.cell(self.slots.get(operand, operand))

        match op:
            case casm.JumpOp():
                self._go(window, op.target)
            case casm.BranchOp():
                self._branch(window, cell(x[0]), op.if_nonzero, op.if_zero)
            case casm.ReturnOp():
                for value in (*x, *self.hidden):
                    window.push(value)
                window.emit(kind)
            case casm.FailOp():
                window.emit(kind, x)
            case casm.LoadOp():
                place = window.emit(kind, [cell(x[0]), op.offset.value.data], to)
            case casm.StoreOp():
                window.emit(kind, [cell(x[0]), op.offset.value.data, cell(x[1])])
            case casm.MovOp():
                free = self.coalesce and to == TOP
                place = window.place(x[0]) if free else window.push(x[0], to)
            case casm.AndOp():
                used = window.bitwise_used
                for k, value in enumerate(x):
                    window.emit("store", [BITWISE, used + k, cell(value)])
                place = window.emit("load", [BITWISE, used + 2], to)
                window.bitwise_used += _CELLS_OF_AN_AND
            case casm.SelectOp():
                then, join = next(self.labels), next(self.labels)
                window.emit("branch", [cell(x[0])], None, then)
                (other := window.copy()).push(x[2], to)
                other.emit("jump", (), None, join)
                window.code += [*other.code, Instruction("label", (then,))]
                place = window.push(x[1], to)
                window.emit("label", (), None, join)
            case casm.AddressOp():
                window.emit("call", (), None, _HERE)
                window.ap += 2
                place = window.emit(kind, [Cell("ap", window.ap - 1)], to, op.table.string_value())
            case _:
                if kind in ("add", "mul") and isinstance(window.place(x[0]), int):
                    x = x[::-1]
                place = window.emit(kind, [cell(x[0]), x[1]], to)
        if place is not None:
            window.places[result] = place

    def _branch(self, window: Window, test: Cell, then: Block, otherwise: Block) -> None:
        if then in self.layouts:
            (edge := window.copy()).emit("label", (), None, label := next(self.labels))
            self._go(edge, then)
            self.aside += edge.code
        else:
            self.windows[then], label = window.copy(), self.names[then]
        window.emit("branch", [test], None, label)
        self._go(window, otherwise)

    def _call(self, window: Window, op: casm.CallOp, live: set[str]) -> None:
        """A callee moves ap by an unknown amount, so cells at ap that must outlast it are copied.

        That takes a frame of its own around the call, whose fp still reaches them afterwards.
        """
        hidden = [BITWISE] * ((callee := op.callee.string_value()) in self.masking)
        results = [*self.variables.named(op.results), *hidden]
        kept = {
            x: place
            for x in self._carried(live)
            if x not in results
            and isinstance(place := window.places[x], Cell)
            and place.register == "ap"
        }
        given = [window.push(x) for x in (*self.variables.operands(op), *hidden)]
        if kept:
            around = Window({}, location=op.location)
            around.emit("label", (), None, label := next(self.labels))
            for cell in given:
                around.push(Cell("fp", cell.offset - window.ap - 2))
            around.emit("call", (), None, callee)
            for cell in kept.values():
                around.push(Cell("fp", cell.offset - window.ap - 2))
            around.emit("return")
            self.aside += around.code
            window.emit("call", (), None, label)
        else:
            window.emit("call", (), None, callee)
        window.ap, window.bitwise_used = 0, 0 if hidden else window.bitwise_used
        window.places |= {x: Cell("ap", -k) for x, k in packed([*results, *kept]).items()}
        for x in results:
            if x in self.slots:
                window.places[x] = window.push(x, self.slots[x])


def _masking(functions: Sequence[FunctionOp]) -> set[str]:
    """The functions that take the bitwise builtin's pointer last, and give it back."""
    found = {casm.MAIN}

    def masks(op: Operation) -> bool:
        calls = isinstance(op, casm.CallOp) and op.callee.string_value() in found
        return calls or isinstance(op, casm.AndOp)

    while more := [f for f in functions if f.symbol not in found and any(map(masks, f.walk()))]:
        found.update(function.symbol for function in more)
    return found


@dataclass
class AllocateFunction(RewritePattern):
    """Replaces a function in SSA form by its instructions."""

    masking: Collection[str]
    coalesce: bool

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: FunctionOp, rewriter: PatternRewriter, /) -> None:
        if op.is_allocated:
            return
        apply_patterns(op, CopyArguments())
        code = (allocator := _Allocator(op, self.masking, self.coalesce)).allocate({})
        if self.coalesce:
            code = allocator.allocate(allocator.cheapest)
        rewriter.replace(op, FunctionOp.of(op.symbol, code[not allocator.slots :]))


@dataclass(frozen=True)
class AllocateSlots(Pass):
    """Give each value a cell: a slot of the frame, or in a loop a fresh cell at each iteration.

    With `coalesce`, copies within loops cost nothing, a loop's values stay where they were
    computed, and the numbers that loops store get slots.
    """

    name = "casm-allocate-slots"
    needs, leaves = ("casm",), ()
    coalesce: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = [f for f in op.ops if isinstance(f, FunctionOp)]
        if any(isinstance(x, casm.AddressOp) for x in op.walk()):
            here = FunctionOp.of(_HERE, [Instruction("return")])
            op.body.block.insert_op_after(here, functions[-1])
        apply_patterns(op, AllocateFunction(_masking(functions), self.coalesce))
