"""A core's neuron unit: a datapath for each kind of neuron, and the pipeline that joins them."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from xdsl.dialects.builtin import i1
from xdsl.ir import SSAValue

from ...dialects.asic import Chip
from ...dialects.neuron import NeuronModel
from ...dialects.neuron.fixed_point import signed_range
from ...dialects.neuron.models import OUTPUT, Range, Step
from ...lowering.analysis.ranges import Interval, value_ranges
from .datapath import Datapath, width_of, write_datapath

_HEAD = """`include "asic_config.vh"

// Takes a neuron in each cycle, and gives its results {latency} cycles later. `KINDS` has a bit for
// each datapath that this core needs.
module asic_soma #(
    parameter KINDS = ~0
) (
    input wire clk,
    input wire reset,
    input wire valid,
    input wire [`NEURONS_INDEX_BITS-1:0] index,
    input wire [`RECEPTORS*`SUM_BITS-1:0] sums,
    input wire [`STATE_WIDTH-1:0] state,
    input wire [`NEURONS_WIDTH-1:0] neuron,
    output wire busy,
    output wire done,
    output wire [`NEURONS_INDEX_BITS-1:0] done_index,
    output wire [`STATE_WIDTH-1:0] next_state,
    output wire [`SEEN_WIDTH-1:0] seen
);
  wire [`NEURONS_KIND_BITS+`NEURONS_INDEX_BITS-1:0] tag_0 = {{index, neuron[`NEURONS_KIND]}};
  reg [{latency}:1] filled;
  always @(posedge clk) filled <= reset ? 0 : {{filled, valid}};
  assign busy = |filled;
  assign done = filled[{latency}];
"""


class Bits(NamedTuple):
    first: int
    width: int
    signed: bool = True

    def of(self, vector: str) -> str:
        part = f"{vector}[{self.first + self.width - 1}:{self.first}]"
        return f"$signed({part})" if self.signed else f"$signed({{1'b0, {part}}})"


def _side_by_side(widths: Mapping[str, int], first: int = 0) -> dict[str, Bits]:
    starts = accumulate(widths.values(), initial=first)
    return {key: Bits(at, bits) for (key, bits), at in zip(widths.items(), starts, strict=False)}


class Kind:
    """A neuron model as the hardware has it, for parameters within `limits`."""

    def __init__(
        self, name: str, model: NeuronModel, limits: Mapping[str, Range], chip: Chip
    ) -> None:
        self.name, self.model, self.limits, self._chip = name, model, limits, chip

    @cached_property
    def _analysed(self) -> tuple[Step, dict[SSAValue, Interval]]:
        step, summed = self.model.step(self.limits), Interval.of(*signed_range(self._chip.sum_bits))
        return step, value_ranges(step, summed, [Interval.of(*x) for x in self.limits.values()])

    @cached_property
    def states(self) -> dict[str, Bits]:
        step, ranges = self._analysed
        args = zip(step.states, step.block.args[len(step.inputs) :], strict=False)
        return _side_by_side({key: width_of(arg, ranges) for key, arg in args})

    def seen(self, output_bits: int) -> dict[str, Bits]:
        """What a core shows of an update. A sum that has wrapped cannot tell of its `overflow`."""
        step, ranges = self._analysed
        hidden = {OUTPUT, *{"overflow"}.intersection(self.model.FAULTS)}
        shown = {k: v for k, v in step.results.items() if k not in hidden and k[0] != "_"}
        places = _side_by_side({k: width_of(v, ranges) for k, v in shown.items()}, output_bits)
        places = {key: bits._replace(signed=shown[key].type != i1) for key, bits in places.items()}
        return {OUTPUT: Bits(0, output_bits), **places}

    @cached_property
    def ports(self) -> dict[str, str]:
        """A Verilog name for each of the model's, which are the user's text."""
        step = self._analysed[0]
        keys = dict.fromkeys((*step.inputs, *step.params, *step.results))
        # A name that ends in `_2` could be that of a register.
        plain = re.compile(r"[A-Za-z_]*[A-Za-z][0-9]*")
        return {key: key if plain.fullmatch(key) else f"{k}x" for k, key in enumerate(keys)}

    @cached_property
    def datapath(self) -> Datapath:
        (step, ranges), ports = self._analysed, self.ports
        inputs = [f"in_{ports[key]}" for key in (*step.inputs, *step.states, *step.params)]
        kept = dict.fromkeys((*self.seen(1), *step.states))
        outputs = {f"out_{ports[key]}": step.results[key] for key in kept}
        return write_datapath(f"asic_{self.name}", step.block, ranges, inputs, outputs)

    def instance(self, number: int, params: Mapping[str, Bits], output_bits: int) -> list[str]:
        """Lines that drive the wires `state_NAME` and `seen_NAME`."""
        (step, ranges), ports, size = self._analysed, self.ports, self._chip.sum_bits
        given = {key: Bits(k * size, size).of("sums") for k, key in enumerate(step.inputs)}
        given |= {key: bits.of("state") for key, bits in self.states.items()}
        given |= {key: bits.of("neuron") for key, bits in params.items()}
        lines, links = list[str](), [".clk(clk)"]
        links.append(f".valid(valid && neuron[`NEURONS_KIND] == {number})")
        for key, arg in zip(given, step.block.args, strict=True):
            lines.append(
                f"wire signed [{width_of(arg, ranges) - 1}:0] in_{ports[key]} = {given[key]};"
            )
            links.append(f".in_{ports[key]}(in_{ports[key]})")
        vectors = {"state": self.states, "seen": self.seen(output_bits)}
        for key in vectors["state"] | vectors["seen"]:
            value = step.results[key]
            sign = "" if value.type == i1 else "signed "
            lines.append(f"wire {sign}[{width_of(value, ranges) - 1}:0] out_{ports[key]};")
            links.append(f".out_{ports[key]}(out_{ports[key]})")
        lines += [f"asic_{self.name} unit (", *(f"    {link}," for link in links)]
        lines[-1:] = lines[-1].removesuffix(","), ");"
        for vector, places in vectors.items():
            for key, bits in places.items():
                lines.append(
                    f"wire [{bits.width - 1}:0] {vector}_{ports[key]}_bits = out_{ports[key]};"
                )
            parts = ", ".join(f"{vector}_{ports[key]}_bits" for key in reversed(places))
            lines.append(f"assign {vector}{number} = {f'{{{parts}}}' if parts else 0};")
        return lines


def write_soma(kinds: Mapping[int, Kind], params: Sequence[Mapping[str, Bits]], bits: int) -> str:
    """The datapaths and `asic_soma`, whose output has `bits`. `params` places each kind's own.

    A result joins one chain of registers where its datapath ends, so all leave in order.
    """
    latency, lines = 1 + max(kind.datapath.latency for kind in kinds.values()), list[str]()
    for (number, kind), own in zip(kinds.items(), params, strict=True):
        lines += [
            f"wire [`STATE_WIDTH-1:0] state{number};",
            f"wire [`SEEN_WIDTH-1:0] seen{number};",
        ]
        lines += ["generate", f"  if (KINDS[{number}]) begin : {kind.name}_unit"]
        lines += [f"    {line}" for line in kind.instance(number, own, bits)]
        lines += ["  end else begin", f"    assign {{state{number}, seen{number}}} = 0;", "  end"]
        lines.append("endgenerate")
    loads, result = list[str](), "0"
    for stage in range(latency):
        for number, kind in kinds.items():
            if kind.datapath.latency == stage:
                chosen = f"tag_{stage}[`NEURONS_KIND] == {number}"
                result = f"{chosen} ? {{state{number}, seen{number}}} : {result}"
        lines.append(f"reg [`NEURONS_KIND_BITS+`NEURONS_INDEX_BITS-1:0] tag_{stage + 1};")
        loads.append(f"tag_{stage + 1} <= tag_{stage};")
        if result != "0":
            lines.append(f"reg [`STATE_WIDTH+`SEEN_WIDTH-1:0] result_{stage + 1};")
            loads.append(f"result_{stage + 1} <= {result};")
            result = f"result_{stage + 1}"
    lines += ["always @(posedge clk)", "  if (valid || busy) begin"]
    lines += [*(f"    {load}" for load in loads), "  end"]
    lines.append(f"assign done_index = tag_{latency}[`NEURONS_KIND_BITS+:`NEURONS_INDEX_BITS];")
    lines.append(f"assign {{next_state, seen}} = {result};")
    body = _HEAD.format(latency=latency) + "".join(f"  {line}\n" for line in lines)
    return "\n".join([*(kind.datapath.text for kind in kinds.values()), f"{body}endmodule\n"])
