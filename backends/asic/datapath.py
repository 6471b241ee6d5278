"""A pipelined datapath in Verilog for any block of integer `arith` ops.

Each wire is as wide as its range. A stage holds one multiplier of `MULTIPLIER_BITS`, or about two
adders in a row, and wider products are sums of such partial products.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType, i1
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.hints import isa

from ...dialects.neuron.models import Range
from ...dialects.scalar import predicate_of
from ...interpreter.arithmetic import function_of
from ...lowering.analysis.ranges import Interval
from ...support.diagnostics import NmcError

MULTIPLIER_BITS = 18
"""The signed operands that an FPGA's multiplier takes."""
# Delays, in about the time of one level of logic with its routing.
_GATE, _CARRY, _STAGE = 1, 2, 4
_LONG_CARRY = 40

# Every wire but a truth value is signed: one unsigned operand makes an expression unsigned.
_EXPRESSIONS = {
    "arith.addi": ("{0} + {1}", _CARRY),
    "arith.subi": ("{0} - {1}", _CARRY),
    "arith.shli": ("{0} <<< {1}", _STAGE),
    "arith.shrsi": ("{0} >>> {1}", _STAGE),
    "arith.minsi": ("{0} < {1} ? {0} : {1}", _CARRY + _GATE),
    "arith.maxsi": ("{0} > {1} ? {0} : {1}", _CARRY + _GATE),
    "arith.extsi": ("{0}", 0),
    "arith.trunci": ("{0}", 0),
}
_ON_TRUTHS_TOO = {
    "arith.andi": ("{0} & {1}", _GATE),
    "arith.ori": ("{0} | {1}", _GATE),
    "arith.xori": ("{0} ^ {1}", _GATE),
    "arith.select": ("{0} ? {1} : {2}", _GATE),
}
_RELATIONS = {"eq": "==", "ne": "!=", "slt": "<", "sle": "<=", "sgt": ">", "sge": ">="}


def signed_bits(limits: Range) -> int:
    return max(limits[1], -limits[0] - 1, 0).bit_length() + 1


def width_of(value: SSAValue, ranges: Mapping[SSAValue, Interval]) -> int:
    if not isa(value.type, IntegerType):
        raise NmcError(f"a datapath holds only integers, found {value.type}")
    bits = signed_bits((int(ranges[value].low.min()), int(ranges[value].high.max())))
    # The analysis is in doubles, which may have rounded a larger bound down.
    return min(bits + (bits > 53), value.type.bitwidth)


@dataclass(eq=False)
class _Wire:
    """Its value settles `time` into its `stage`. A constant has no stage, and its text as name."""

    name: str
    bits: int
    stage: int | None = None
    time: int = 0
    last: int = 0
    """The last stage that reads it."""

    def at(self, stage: int) -> str:
        self.last = max(self.last, stage)
        return self.name if self.stage in (None, stage) else f"{self.name}_{stage}"


def _constant(number: int, bits: int) -> _Wire:
    return _Wire(f"{bits}'sh{number % (1 << bits):x}", bits)


class Datapath(NamedTuple):
    """Its outputs answer its inputs `latency` cycles later, and it takes new ones in each."""

    text: str
    latency: int
    multipliers: int


class _Netlist:
    def __init__(self) -> None:
        self.wires: list[_Wire] = []
        self.lines: list[str] = []
        self.multipliers = 0
        self._made: dict[tuple[object, ...], _Wire] = {}

    def wire(self, text: str, operands: Sequence[_Wire], bits: int, delay: int) -> _Wire:
        """A new wire, in the earliest stage that has time for it."""
        if (key := (text, bits, *(x.name for x in operands))) in self._made:
            return self._made[key]
        stage = max(x.stage or 0 for x in operands)
        time = max((x.time for x in operands if x.stage == stage), default=0) + delay
        stage, time = (stage + 1, delay) if time > _STAGE else (stage, time)
        self._made[key] = wire = _Wire(f"w{len(self.wires)}", bits, stage, time)
        expression = text.format(*(x.at(stage) for x in operands))
        self.lines.append(f"wire signed [{bits - 1}:0] {wire.name} = {expression};")
        self.wires.append(wire)
        return wire

    def _limbs(self, x: _Wire) -> list[_Wire]:
        """Parts of `MULTIPLIER_BITS`, lowest first. Only the last one is ever negative."""
        size, limbs = MULTIPLIER_BITS - 1, list[_Wire]()
        while x.bits > MULTIPLIER_BITS:
            limbs.append(self.wire(f"{{0}} & {size + 1}'sh{(1 << size) - 1:x}", [x], size + 1, 0))
            x = self.wire(f"{{0}} >>> {size}", [x], x.bits - size, 0)
        return [*limbs, x]

    def product(self, a: _Wire, b: _Wire, bits: int) -> _Wire:
        parts: list[_Wire] = []
        for i, x in enumerate(self._limbs(a)):
            for j, y in enumerate(self._limbs(b)):
                if (shift := (i + j) * (MULTIPLIER_BITS - 1)) < bits:
                    self.multipliers += 1
                    part = self.wire(
                        "{0} * {1}", [x, y], min(x.bits + y.bits, bits - shift), _STAGE
                    )
                    parts.append(
                        self.wire(f"{{0}} <<< {shift}", [part], bits, 0) if shift else part
                    )
        while len(parts) > 1:
            parts = [*parts[2:], self.wire("{0} + {1}", parts[:2], bits, _delay(_CARRY, bits))]
        return parts[0] if parts[0].bits == bits else self.wire("{0}", parts, bits, 0)

    def result(self, op: Operation, operands: Sequence[_Wire], bits: int) -> _Wire:
        truths = any(value.type == i1 for value in (*op.operands, *op.results))
        if isinstance(op, arith.ConstantOp):
            return _constant(int(function_of(op)()), bits)
        if isinstance(op, arith.MuliOp) and not truths:
            return self.product(operands[0], operands[1], bits)
        if isinstance(op, arith.ExtUIOp) and truths:
            return self.wire("{{1'b0, {0}}}", operands, bits, 0)
        if isinstance(op, arith.CmpiOp) and op.lhs.type != i1 and predicate_of(op) in _RELATIONS:
            text, delay = f"{{0}} {_RELATIONS[predicate_of(op)]} {{1}}", _CARRY
        elif found := (_ON_TRUTHS_TOO if truths else _EXPRESSIONS | _ON_TRUTHS_TOO).get(op.name):
            text, delay = found
        else:
            raise NmcError(f"a datapath cannot hold {op.name}")
        if isinstance(op, arith.ShLIOp | arith.ShRSIOp) and operands[1].stage is None:
            delay = 0
        return self.wire(text, operands, bits, _delay(delay, max(x.bits for x in operands)))


def _delay(usual: int, bits: int) -> int:
    return usual + (usual == _CARRY and bits > _LONG_CARRY)


def write_datapath(
    name: str,
    block: Block,
    ranges: Mapping[SSAValue, Interval],
    inputs: Sequence[str],
    outputs: Mapping[str, SSAValue],
) -> Datapath:
    """A module with a port for each of the block's arguments, which must lie in their `ranges`.

    A stage's registers load only when a `valid` input has reached it.
    """
    needed, netlist = set(outputs.values()), _Netlist()
    for op in reversed(block.ops):
        if needed.intersection(op.results):
            needed.update(op.operands)
    # Inputs come from memories, so they are registered before any logic.
    given = zip(block.args, inputs, strict=True)
    wires: dict[SSAValue, _Wire] = {
        arg: _Wire(label, width_of(arg, ranges), 0, _STAGE) for arg, label in given
    }
    netlist.wires += wires.values()
    ports = ["input wire clk", "input wire valid"]
    ports += [f"input wire signed [{x.bits - 1}:0] {x.name}" for x in wires.values()]
    for op in block.ops:
        if (result := op.results[0]) in needed:
            bits, (low, high) = width_of(result, ranges), ranges[result]
            if low.min() == high.max() and bits <= 53:
                wires[result] = _constant(int(low.min()), bits)
            else:
                wires[result] = netlist.result(op, [wires[value] for value in op.operands], bits)
    latency = 1 + max(wires[value].stage or 0 for value in outputs.values())
    ports += [f"output wire signed [{wires[v].bits - 1}:0] {key}" for key, v in outputs.items()]
    ends = [f"assign {key} = {wires[value].at(latency)};" for key, value in outputs.items()]
    lines = [f"reg [{latency}:1] reached;"]
    loads: list[list[str]] = [[] for _ in range(latency)]
    for x in netlist.wires:
        if stages := range((x.stage or 0) + 1, x.last + 1):
            lines.append(f"reg signed [{x.bits - 1}:0] {', '.join(map(x.at, stages))};")
        for stage in stages:
            loads[stage - 1].append(f"    {x.at(stage)} <= {x.at(stage - 1)};")
    lines += [*netlist.lines, "always @(posedge clk) begin", "  reached <= {reached, valid};"]
    for stage, own in enumerate(loads):
        lines += [f"  if ({f'reached[{stage}]' if stage else 'valid'}) begin", *own, "  end"]
    header = ",\n".join(f"    {port}" for port in ports)
    body = "".join(f"  {line}\n" for line in (*lines, "end", *ends))
    text = f"module {name} (\n{header}\n);\n{body}endmodule\n"
    return Datapath(text, latency, netlist.multipliers)
