"""Reading the `casm` of format 1, whose ops named their variables and labels in attributes."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

from xdsl.dialects.builtin import ArrayAttr, IntAttr, ModuleOp, StringAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, region_def
from xdsl.parser import Parser
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.exceptions import VerifyException

from ...support.diagnostics import NmcError
from ..casm import ops
from ..casm.instructions import Cell, Instruction, parse_fields, parse_operand

_FIELDS = "symbols", "inputs", "outputs"
_COMPUTED = ops.MovOp, ops.AddOp, ops.SubOp, ops.MulOp, ops.DivOp, ops.AndOp, ops.SelectOp
_OTHERS = "load", "store", "address", "reserve", "label", "jump", "branch", "call", "return", "fail"
_BY_KIND: dict[str, Any] = {op.name.removeprefix("casm."): op for op in _COMPUTED}


def _encoded(item: Any) -> Attribute:
    if isinstance(item, str | int):
        return StringAttr(item) if isinstance(item, str) else IntAttr(item)
    return ArrayAttr([*map(_encoded, item)])


def _decoded(item: Any) -> Any:
    return item.data if isinstance(item.data, str | int) else Cell(*map(_decoded, item))


def _parse(parser: Parser) -> dict[str, Attribute]:
    parts = parse_fields(
        parser, lambda: parser.parse_optional_identifier() or parse_operand(parser)
    )
    return dict(zip(_FIELDS, map(_encoded, parts), strict=True))


class _InstructionOp(IRDLOperation):
    symbols = prop_def(ArrayAttr)
    inputs = prop_def(ArrayAttr)
    outputs = prop_def(ArrayAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls(properties=_parse(parser))


@irdl_op_definition
class _FunctionOp(IRDLOperation):
    name = "casm.func"

    sym_name = prop_def(StringAttr)
    arguments = prop_def(ArrayAttr[StringAttr])
    body = region_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = {"sym_name": parser.parse_symbol_name(), "arguments": _parse(parser)["inputs"]}
        return cls(properties=properties, regions=[parser.parse_region()])


def _define(name: str) -> type[Operation]:
    return irdl_op_definition(type("InstructionOp", (_InstructionOp,), {"name": name}))


OPS = _FunctionOp, *(_define(f"casm.{kind}") for kind in (*_BY_KIND, *_OTHERS))


def _record(op: Any) -> Instruction:
    """Its operands may be variables, which are strings."""
    targets, inputs, outputs = (tuple(map(_decoded, op.properties[key])) for key in _FIELDS)
    return Instruction(op.name.removeprefix("casm."), targets, inputs, outputs, op.location)


def _blocks(code: Sequence[Instruction]) -> dict[str | int, list[Any]]:
    """By label. Each ends in a jump, a branch with both its ways, or an exit."""
    blocks: dict[str | int, list[Any]] = {-1: (block := list[Any]())}
    for at, each in enumerate(code):
        ended = bool(block) and (block[-1].kind == "branch" or not block[-1].falls_through)
        if each.kind == "label":
            block += [] if ended else [Instruction("jump", each.targets)]
            block = blocks[each.targets[0]] = [each]
        elif not ended:
            block.append(each)
            if each.kind == "branch" and len(each.targets) == 1:
                block[-1] = each._replace(targets=(*each.targets, at))
                block = blocks[at] = []
    return blocks


class _Ssa:
    """A variable that is written in several places becomes a block argument where their paths join.

    The arguments are made on demand, and each way into their block is then given its value.
    """

    def __init__(self, parameters: Sequence[str], code: Sequence[Instruction]) -> None:
        listed = _blocks(code)
        self.blocks = {label: Block() for label in listed}
        self.body, self.entry = Region([*self.blocks.values()]), self.blocks[-1]
        writes = Counter([*parameters, *(x for each in code for x in each.outputs)])
        self.once: dict[Any, SSAValue | None] = {x: None for x, n in writes.items() if n == 1}
        self.values = {block: dict[Any, SSAValue]() for block in self.body.blocks}
        self.ways = {block: list[Block]() for block in self.body.blocks}
        self.pending: list[tuple[Block, Any]] = []
        self._write(self.entry, parameters)
        order = [-1]
        for label in order:
            for target in listed[label][-1].targets:
                order += [] if self.ways[self.blocks[target]] else [target]
                self.ways[self.blocks[target]].append(self.blocks[label])
        for label in order:
            self._fill(self.blocks[label], listed[label])
        for block in [block for block in self.body.blocks if not block.ops]:
            self.body.erase_block(block)
        for block, variable in self.pending:
            self.ways[block] = [self._jump_from(way, block) for way in self.ways[block]]
            for way in self.ways[block]:
                assert way.last_op
                way.last_op.operands = *way.last_op.operands, self._read(way, variable)

    def _write(self, block: Block, names: Sequence[Any], op: Operation | None = None) -> None:
        """Without an op, the values are new arguments of the block."""
        values = op.results if op else [block.insert_arg(ops.felt, len(block.args)) for _ in names]
        for name, value in zip(names, values, strict=True):
            (self.once if name in self.once else self.values[block])[name] = value

    def _read(self, block: Block, x: Any) -> SSAValue:
        if isinstance(x, int):
            Rewriter.insert_op(constant := ops.ConstantOp(x), InsertPoint.at_start(self.entry))
            return constant.result
        while x not in self.once and x not in self.values[block] and len(self.ways[block]) == 1:
            (block,) = self.ways[block]
        if x not in self.once and x not in self.values[block] and block is not self.entry:
            self._write(block, [x])
            self.pending.append((block, x))
        if (value := self.once.get(x) or self.values[block].get(x)) is None:
            raise VerifyException(f"the variable {x} may be read before it is written")
        return value

    def _jump_from(self, way: Block, block: Block) -> Block:
        """A branch carries no values, so its edge gets a block of its own."""
        if not isinstance(branch := way.last_op, ops.BranchOp):
            return way
        self.body.insert_block_before(edge := Block([ops.JumpOp(block)]), block)
        branch.successors[[*branch.successors].index(block)] = edge
        self.values[edge], self.ways[edge] = {}, [way]
        return edge

    def _fill(self, block: Block, code: Sequence[Any]) -> None:
        for kind, targets, inputs, outputs, location in code:
            offset = inputs[1] if kind in ("load", "store") else 0
            x = [self._read(block, x) for x in inputs[:: 2 if kind in ("load", "store") else 1]]
            match kind:
                case "label":
                    self._write(block, outputs)
                    continue
                case "load":
                    op = ops.LoadOp(x[0], offset)
                case "store":
                    op = ops.StoreOp(x[1], x[0], offset)
                case "address":
                    op = ops.AddressOp(targets[0])
                case "call":
                    op = ops.CallOp(targets[0], x, len(outputs))
                case "jump":
                    op = ops.JumpOp(self.blocks[targets[0]], x)
                case "branch":
                    op = ops.BranchOp(x[0], self.blocks[targets[0]], self.blocks[targets[1]])
                case _:
                    op = {"return": ops.ReturnOp, "fail": ops.FailOp, **_BY_KIND}[kind](*x)
            op.location = location or op.location
            block.add_op(op)
            self._write(block, outputs, op)


def _upgraded(old: _FunctionOp) -> ops.FunctionOp:
    name, code = old.sym_name.data, [*map(_record, old.body.block.ops)]
    has_cells = any(isinstance(x, Cell) for each in code for x in each.inputs + each.outputs)
    if has_cells or name == "nmc.here" or any(each.kind == "reserve" for each in code):
        return ops.FunctionOp.of(name, code)
    return ops.FunctionOp(name, _Ssa([x.data for x in old.arguments], code).body)


def upgrade(module: ModuleOp) -> None:
    for old in [op for op in module.ops if isinstance(op, _FunctionOp)]:
        try:
            (new := _upgraded(old)).location = old.location
        except (VerifyException, LookupError, ValueError, TypeError, AttributeError) as error:
            raise NmcError(f"this casm.func of format 1 is not valid: {error}", old) from None
        Rewriter.replace_op(old, new)
