"""The `spinnaker` dialect: software neurons and STDP, synaptic rows, keys and routing tables."""

from __future__ import annotations

from abc import ABC
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self, TypeAlias

import numpy as np
from xdsl.dialects.builtin import DictionaryAttr, StringAttr, SymbolRefAttr, i32, i64
from xdsl.ir import Attribute, Dialect
from xdsl.irdl import IRDLOperation, irdl_attr_definition, irdl_op_definition, prop_def, traits_def
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.traits import HasParent
from xdsl.utils.exceptions import VerifyException

from ..support.diagnostics import NmcError
from . import syntax
from .arrays import Array, Tensor
from .core import CoreOp
from .neuron import Conv, InFixedPoint, NetworkOp, NeuronModel, Population, Projection
from .neuron.definitions import WAIT
from .neuron.library import rested
from .neuron.models import BINARY, OUTPUT, POTENTIAL, THRESHOLD, Range, Values, require_within
from .neuron.rules import REWARD, SPIKE, WEIGHT, Clock, Rule
from .neuron.weights import Matrix
from .scalar import Scalar
from .syntax import Int, Ints, integer, integers, require_one_of, value_of

FRACTION_BITS = 15
DECAY_BITS = 30
STATE: Range = (-(2**31), 2**31 - 1)
WEIGHT_BITS = 16
MOST_WEIGHT = 2**WEIGHT_BITS - 1
MOST_SHIFT = 15

TRACE_BITS = 20
"""The fractional bits of a trace, and the size of the larger amplitude."""
_DECAY, _AMPLITUDE = (0, 1 << DECAY_BITS), (-(1 << TRACE_BITS), 1 << TRACE_BITS)

INDEX_BITS = 8
"""The low bits of a key, and of a synaptic word, name a neuron of a core."""
CORE_NEURONS = 1 << INDEX_BITS
WORD_BITS = 32
WORD = (1 << WORD_BITS) - 1
LINKS = ((1, 0), (1, 1), (0, 1), (-1, 0), (-1, -1), (0, -1))
"""East, north-east, north, west, south-west and south. A route has a bit each, then one a core."""
LOCAL = len(LINKS)
"""The heading of a packet that starts on the chip."""

Chip: TypeAlias = tuple[int, int]
Row: TypeAlias = tuple[int, int, int]

DELAY_SLOTS = 32


@dataclass(frozen=True, init=False)
class Cell(NeuronModel, ABC):
    """A current and a voltage that both decay. It fires above `threshold`.

    For `refractory` ticks after a spike, its voltage stays as it is.
    """

    OPTIONAL: ClassVar = ("floor", "refractory")
    RING: ClassVar[int]
    """The most that a slot of a ring buffer holds."""
    reset: StringAttr

    @classmethod
    def of(cls, reset: str = "zero") -> Self:
        return cls.new([StringAttr(reset)])

    @property
    def output_range(self) -> Range:
        return BINARY

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return "current", "voltage", *["wait"] * ("refractory" in params)

    def fire(self, voltage: Scalar, state: Values, params: Values) -> Values:
        fired, waiting = voltage > params["threshold"], dict[str, Scalar]()
        if "refractory" in params:
            fired &= (free := state["wait"] <= 0)
            voltage = free.select(voltage, state["voltage"])
            waiting["wait"] = rested(fired, state, params)
        rest = voltage - params["threshold"] if self.reset.data == "subtract" else 0
        voltage = fired.select(rest, voltage)
        if "floor" in params:
            voltage = voltage.at_least(params["floor"])
        return {OUTPUT: fired, "voltage": voltage, **waiting}

    def verify(self) -> None:
        super().verify()
        require_one_of("reset", self.reset.data, ("zero", "subtract"))

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<reset {self.reset.data}>")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            parser.parse_keyword("reset")
            return [StringAttr(parser.parse_identifier())]


def leaked(value: Scalar, keep: Scalar, added: Scalar) -> tuple[Scalar, Scalar]:
    """`value * keep + added`, rounded to nearest and clipped, and whether it was clipped."""
    total = ((value.to(i64) * keep.to(i64) + (1 << DECAY_BITS - 1)) >> DECAY_BITS) + added.to(i64)
    held = total.at_least(STATE[0]).at_most(STATE[1])
    return held.to(i32), held.differs(total)


class _FixedPoint(Cell, ABC):
    NUMBER: ClassVar[Attribute] = i32
    REQUIRED: ClassVar = ("decay", "shift", "syn_decay", "threshold")
    RANGES: ClassVar[Mapping[str, Range]] = {
        "decay": (0, 1 << DECAY_BITS),
        "syn_decay": (0, 1 << DECAY_BITS),
        "shift": (0, MOST_SHIFT),
    }
    RING: ClassVar = MOST_WEIGHT

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        current, first = leaked(state["current"], params["syn_decay"], x << params["shift"])
        voltage, second = leaked(state["voltage"], params["decay"], current)
        return {**self.fire(voltage, state, params), "current": current, "overflow": first | second}


@irdl_attr_definition
class Fixed(_FixedPoint):
    """A neuron in s16.15, whose ring buffers hold whatever can arrive. `shift` scales them."""

    name = "spinnaker.fixed"
    FAULTS: ClassVar = ("overflow",)


@irdl_attr_definition
class Saturating(_FixedPoint):
    """A neuron in s16.15, whose excitatory and inhibitory ring buffers each stop at 65,535."""

    name = "spinnaker.saturating"
    FAULTS: ClassVar = ("overflow", "saturation")
    ACCUMULATOR: ClassVar = "buffers"

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return *super().states(params), "buffers"

    def accumulate(self, total: Scalar, amount: Scalar) -> Scalar:
        excitation, inhibition = _halves(total)
        excitation = (excitation + amount.at_least(0)).at_most(self.RING)
        inhibition = (inhibition - amount.at_most(0)).at_most(self.RING)
        return excitation | (inhibition << WEIGHT_BITS)

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        excitation, inhibition = _halves(state["buffers"])
        return {
            **super().update(excitation - inhibition, state, params),
            "buffers": x.like(0),
            "saturation": excitation.equals(self.RING) | inhibition.equals(self.RING),
        }


def _halves(buffers: Scalar) -> tuple[Scalar, Scalar]:
    """The excitatory and the inhibitory slot, which share the engines' one accumulator."""
    return buffers & MOST_WEIGHT, (buffers >> WEIGHT_BITS) & MOST_WEIGHT


@irdl_attr_definition
class Float(Cell):
    """SpiNNaker 2's neuron in float32. `scale` is the current that a weight of 1 brings."""

    name = "spinnaker.float"
    REQUIRED: ClassVar = ("decay", "scale", "syn_decay", "threshold")
    RANGES: ClassVar[Mapping[str, Range]] = {"decay": (0, 1), "syn_decay": (0, 1)}
    # Up to here, float32 adds integers exactly in any order.
    RING: ClassVar = 2**24 - 1

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        current = state["current"] * params["syn_decay"] + x * params["scale"]
        return {
            **self.fire(state["voltage"] * params["decay"] + current, state, params),
            "current": current,
        }


class TwoCurrents(Cell, ABC):
    """A cell whose excitatory and inhibitory currents each have a decay, as in IF_curr_exp.

    No synapse could bring its constants through them, so the voltage starts at `v_init` and gains
    `drift` at each tick. With `_wait` it does nothing for that many ticks, until its tier starts.
    """

    CURRENTS: ClassVar = ("i_exc", "i_inh")
    DECAYS: ClassVar = ("decay", "syn_decay", "inh_decay")
    LEVELS: ClassVar = ("drift", "threshold", "v_init")
    OPTIONAL: ClassVar = (WAIT,)

    @property
    def inputs(self) -> tuple[str, ...]:
        return "excitation", "inhibition"

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return *self.CURRENTS, "voltage", "wait", "_age"

    def started(self, state: Values, params: Values) -> Values:
        """The voltage and the rest that a tick starts from, and the next age."""
        age, first = state["_age"], params.get(WAIT, 0)
        return {
            "voltage": (age > first).select(state["voltage"], params["v_init"]),
            "wait": (age < first).select(1, state["wait"]),
            "_age": (age + 1).at_most(first + 1),
        }


@irdl_attr_definition
class Currents(TwoCurrents):
    """The neuron with two currents, in floats and before its weights are rounded."""

    name = "spinnaker.currents"
    REQUIRED: ClassVar = (*TwoCurrents.DECAYS, *TwoCurrents.LEVELS, "refractory")
    RANGES: ClassVar[Mapping[str, Range]] = dict.fromkeys(TwoCurrents.DECAYS, (0, 1))

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        now = self.started(state, params)
        i_exc = state["i_exc"] * params["syn_decay"] + x
        i_inh = state["i_inh"] * params["inh_decay"] + state["inhibition"]
        voltage = now["voltage"] * params["decay"] + (i_exc + i_inh + params["drift"])
        results = {
            "i_exc": i_exc,
            "i_inh": i_inh,
            POTENTIAL: voltage,
            THRESHOLD: params["threshold"],
        }
        return {**now, **self.fire(voltage, now, params), **results}


@irdl_attr_definition
class FixedCurrents(TwoCurrents):
    """The neuron with two currents in s16.15. `shift` scales its ring buffers."""

    name = "spinnaker.fixed_currents"
    NUMBER: ClassVar[Attribute] = i32
    REQUIRED: ClassVar = (*Currents.REQUIRED, "shift")
    RANGES: ClassVar[Mapping[str, Range]] = {
        **dict.fromkeys(TwoCurrents.DECAYS, _DECAY),
        "shift": (0, MOST_SHIFT),
    }
    RING: ClassVar = MOST_WEIGHT
    FAULTS: ClassVar = ("overflow",)

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        now, shift = self.started(state, params), params["shift"]
        i_exc, first = leaked(state["i_exc"], params["syn_decay"], x << shift)
        i_inh, second = leaked(state["i_inh"], params["inh_decay"], state["inhibition"] << shift)
        added = i_exc.to(i64) + i_inh.to(i64) + params["drift"].to(i64)
        voltage, third = leaked(now["voltage"], params["decay"], added)
        results = {"i_exc": i_exc, "i_inh": i_inh, "overflow": first | second | third}
        return {**now, **self.fire(voltage, now, params), **results}


def _times(trace: Scalar, amplitude: int) -> Scalar:
    return ((trace.to(i64) * amplitude) >> TRACE_BITS).to(i32)


class FixedRule(Rule, ABC):
    """An amplitude times 2^exponent is a change of weight in s16.15.

    A synapse sends the nearest whole weight and keeps the `rest`, so that small changes add up.
    """

    NUMBER: ClassVar[Attribute] = i32
    RANGES: ClassVar = {
        "a_plus": _AMPLITUDE,
        "a_minus": _AMPLITUDE,
        "exponent": (-62, 14),
        "decay_plus": _DECAY,
        "decay_minus": _DECAY,
        "w_min": (-MOST_WEIGHT, MOST_WEIGHT),
        "w_max": (-MOST_WEIGHT, MOST_WEIGHT),
    }
    SETTINGS: ClassVar[tuple[str, ...]] = tuple(RANGES)
    PRE: ClassVar = ("trace",)
    POST: ClassVar = ("trace",)
    SYNAPSE: ClassVar[tuple[str, ...]] = ("rest",)

    @property
    def bounds(self) -> tuple[float, float]:
        return self["w_min"], self["w_max"]

    def decayed(self, value: Scalar, key: str, added: Scalar) -> Scalar:
        return leaked(value, value.like(self[key]), added)[0]

    def pre(self, given: Values, clock: Clock) -> Values:
        trace = self.decayed(given["trace"], "decay_plus", given[SPIKE] << TRACE_BITS)
        return {"trace": trace, SPIKE: given[SPIKE], "gain": _times(trace, self["a_plus"])}

    def post(self, given: Values, clock: Clock) -> Values:
        spike = given[SPIKE] << TRACE_BITS
        trace = self.decayed(given["trace"], "decay_minus", spike)
        return {**given, "trace": trace, "loss": _times(trace - spike, self["a_minus"])}

    def changed(self, state: Values, *changes: Scalar) -> Values:
        """The weight after each of the changes in turn, held within its bounds."""
        fine = (state[WEIGHT].to(i64) << FRACTION_BITS) + state["rest"].to(i64)
        power = self["exponent"]
        for change in (change.to(i64) for change in changes):
            fine += change << power if power >= 0 else (change + (1 << -power - 1)) >> -power
            fine = fine.at_least(self["w_min"] << FRACTION_BITS)
            fine = fine.at_most(self["w_max"] << FRACTION_BITS)
        weight = (fine + (1 << FRACTION_BITS - 1)) >> FRACTION_BITS
        return {WEIGHT: weight, "rest": fine - (weight << FRACTION_BITS)}


@irdl_attr_definition
class FixedStdp(FixedRule):
    """`#neuron.stdp` with fixed-point traces."""

    name = "spinnaker.stdp"
    KIND: ClassVar = "stdp"
    stored: DictionaryAttr

    def synapse(self, pre: Values, post: Values, state: Values, clock: Clock) -> Values:
        return self.changed(state, 0 - pre[SPIKE] * post["loss"], post[SPIKE] * pre["gain"])


@irdl_attr_definition
class FixedRewardedStdp(FixedRule):
    """`#neuron.r_stdp` with fixed-point traces and eligibility."""

    name = "spinnaker.r_stdp"
    KIND: ClassVar = "r_stdp"
    RANGES: ClassVar = {**FixedRule.RANGES, "decay_eligibility": _DECAY}
    SETTINGS: ClassVar = tuple(RANGES)
    SYNAPSE: ClassVar = ("rest", "eligibility")
    REWARDED: ClassVar = True
    stored: DictionaryAttr

    def synapse(self, pre: Values, post: Values, state: Values, clock: Clock) -> Values:
        pairs = (post[SPIKE] * pre["gain"]).to(i64) - (pre[SPIKE] * post["loss"]).to(i64)
        eligibility = self.decayed(state["eligibility"], "decay_eligibility", pairs)
        change = post[REWARD].to(i64) * eligibility.to(i64)
        return {**self.changed(state, change), "eligibility": eligibility}


FIXED_RULES = {rule.KIND: rule for rule in (FixedStdp, FixedRewardedStdp)}


@irdl_op_definition
class KeysOp(IRDLOperation):
    """The first key of each core of a population, or of each 256 wires of an input."""

    name = "spinnaker.keys"
    source = prop_def(SymbolRefAttr)
    bases = prop_def(Array)
    traits = traits_def(HasParent(NetworkOp))
    assembly_format = "$source custom<ArrayOrNumber>($bases) attr-dict"
    custom_directives = (syntax.ArrayOrNumber,)

    def __init__(self, source: str, bases: Array) -> None:
        super().__init__(properties={"source": SymbolRefAttr(source), "bases": bases})

    def verify_(self) -> None:
        bases = self.bases.values
        if bases.dtype != np.int64 or bases.ndim != 1:
            raise VerifyException(f"expected a list of i64, found {bases.dtype} {bases.shape}")
        require_within("keys", bases, (0, WORD))
        if (wrong := bases[bases % CORE_NEURONS != 0]).size:
            raise VerifyException(f"expected multiples of {CORE_NEURONS}, found {wrong[0]}")


class ChipTable(IRDLOperation, ABC):
    """Rows of a key, one more word, and a route in as many words as it takes, lowest first."""

    position = prop_def(Ints)
    capacity = prop_def(Int)
    words = prop_def(Array)
    traits = traits_def(HasParent(NetworkOp))
    assembly_format = "`at` $position `capacity` $capacity custom<ArrayOrNumber>($words) attr-dict"
    custom_directives = (syntax.ArrayOrNumber,)

    @classmethod
    def of(cls, chip: Chip, capacity: int, rows: Iterable[Row]) -> Self:
        listed = list(rows)
        shifts = range(0, max([1, *(row[2].bit_length() for row in listed)]), WORD_BITS)
        words = [[key, other, *(route >> k & WORD for k in shifts)] for key, other, route in listed]
        array = Array.of(np.array(words, np.int64).reshape(-1, 2 + len(shifts)))
        return cls.create(
            properties={"position": integers(chip), "capacity": integer(capacity), "words": array}
        )

    @property
    def chip(self) -> Chip:
        x, y = self.position.get_values()
        return x, y

    @property
    def rows(self) -> list[Row]:
        return [
            (key, other, sum(word << WORD_BITS * k for k, word in enumerate(route)))
            for key, other, *route in self.words.values.tolist()
        ]

    def verify_(self) -> None:
        words, position = self.words.values, list(self.position.get_values())
        if len(position) != 2 or min(position) < 0:
            raise VerifyException(f"expected a chip at [x, y], found {position}")
        if words.dtype != np.int64 or words.ndim != 2 or words.shape[1] < 3:
            raise VerifyException(
                f"expected rows of 3 or more i64, found {words.dtype} {words.shape}"
            )
        require_within("words", words, (0, WORD))


@irdl_op_definition
class CrossingsOp(ChipTable):
    """Every multicast tree that crosses a chip, as [first key, heading, route].

    The heading is the link by which the packet left the chip before, or 6 if it starts here.
    """

    name = "spinnaker.crossings"

    def verify_(self) -> None:
        super().verify_()
        require_within("headings", self.words.values[:, 1], (0, LOCAL))
        if np.any(np.diff(keys := self.words.values[:, 0]) <= 0) or np.any(keys % CORE_NEURONS):
            raise VerifyException(f"expected rising keys, each a multiple of {CORE_NEURONS}")


@irdl_op_definition
class RouterOp(ChipTable):
    """A routing table of [key, mask, route]. The first entry that matches a packet routes it.

    A packet that matches none goes straight on, or is dropped if it starts on this chip.
    """

    name = "spinnaker.router"

    def verify_(self) -> None:
        super().verify_()
        words, most = self.words.values, value_of(self.capacity)
        if len(words) > most:
            raise VerifyException(f"the router holds {most} entries, found {len(words)}")
        if (wrong := words[words[:, 0] & ~words[:, 1] != 0]).size:
            raise VerifyException(
                f"the key {wrong[0, 0]:#x} has bits outside its mask {wrong[0, 1]:#x}"
            )


def fullest_buffers(matrices: Iterable[Matrix], size: int) -> Tensor:
    """What each neuron's fuller ring buffer receives if every source fires in every step."""
    signed, unsigned = np.zeros(size), np.zeros(size)
    for matrix in matrices:
        ones = np.ones(matrix.shape[1])
        signed, unsigned = signed + matrix @ ones, unsigned + abs(matrix) @ ones
    return (unsigned + abs(signed)) / 2


def extremes(op: Projection) -> list[Matrix]:
    """The weights that fill its target's ring buffers most: for those that learn, the bounds."""
    if op.is_reward:
        return []
    if (rule := op.rule) is None:
        return [op.weights.matrix()]
    present, (low, high) = (op.weights.matrix() != 0).astype(np.float64), rule.bounds
    return [present * bound for bound in (min(low, 0), max(high, 0)) if bound]


def greatest_input(edges: Iterable[Projection], size: int) -> float:
    return float(fullest_buffers((m for edge in edges for m in extremes(edge)), size).max())


@irdl_op_definition
class RowsOp(Projection):
    """Synaptic rows of one receptor: weights of 16 bits, all excitatory or all inhibitory.

    Only rows that learn, or bring a reward, may mix the two.
    """

    name = "spinnaker.rows"
    HAS_DELAYS: ClassVar = True

    def verify_(self) -> None:
        super().verify_()
        if isinstance(self.weights, Conv):
            raise VerifyException("expected dense or sparse weights: rows share no kernel")
        if not self.weights.is_integer or self.bits != WEIGHT_BITS or self.exponent:
            raise VerifyException(f"expected integer weights, bits {WEIGHT_BITS} and no exponent")
        require_within("a delay", (self.delay, self.longest_delay), (1, DELAY_SLOTS))
        low, high = self.weights.array.bounds
        require_within("weights", (low, high), (-MOST_WEIGHT, MOST_WEIGHT))
        if low < 0 < high and not self.is_plastic:
            raise VerifyException(f"expected weights of one sign, found {low} and {high}")


def _suits_receptor(op: Projection) -> bool:
    low, high = op.weights.array.bounds
    return high <= 0 if op.receptor else low >= 0


@irdl_op_definition
class NeuronsOp(Population):
    """A population of SpiNNaker's neurons, or of a model in fixed point. A core runs up to 256."""

    name = "spinnaker.neurons"
    NEEDS_TIER: ClassVar = True

    def verify_(self) -> None:
        if not isinstance(self.model, Cell | InFixedPoint) or isinstance(self.model, Currents):
            raise VerifyException(
                "expected #spinnaker.fixed, .fixed_currents, .saturating, .float or a model in "
                f"fixed point, found {self.model}"
            )
        super().verify_()

    @classmethod
    def verify_network(cls, network: NetworkOp) -> None:
        sources, incoming = network.sources, network.incoming()
        for edge in network.all(RowsOp):
            model, signal = getattr(sources[edge.post], "model", None), sources[edge.pre].signal
            if isinstance(model, TwoCurrents) and (edge.is_plastic or not _suits_receptor(edge)):
                raise NmcError(
                    "expected fixed weights of 0 or more into receptor 0, and of 0 or less into "
                    "receptor 1",
                    edge,
                )
            if signal.range != BINARY and not isinstance(model, InFixedPoint):
                raise NmcError(
                    f"a packet carries one spike, but @{edge.pre} gives {signal.text}", edge
                )
        for op in network.all(NeuronsOp):
            need = greatest_input(incoming[op.symbol], op.size)
            if isinstance(op.model, Fixed | Float | FixedCurrents) and need > op.model.RING:
                raise NmcError(
                    f"a ring buffer of @{op.symbol} can receive {need:.0f}, but holds "
                    f"{op.model.RING}",
                    op,
                )
        for core in network.all(CoreOp):
            if len(core.tiles) != 1 or core.tiles[0].neurons.size > CORE_NEURONS:
                raise NmcError(f"expected one tile of at most {CORE_NEURONS} neurons", core)
        keys = Counter(key for op in network.all(KeysOp) for key in op.bases.values.tolist())
        chips = Counter(op.chip for op in network.all(ChipTable))
        for counts, what in ((keys, "senders have the key"), (chips, "tables are for the chip")):
            if twice := [item for item, count in counts.items() if count > 1]:
                raise NmcError(f"two {what} {twice[0]}", network)


DIALECT = Dialect(
    "spinnaker",
    [NeuronsOp, RowsOp, KeysOp, CrossingsOp, RouterOp],
    [Fixed, Saturating, Float, Currents, FixedCurrents, FixedStdp, FixedRewardedStdp],
)
