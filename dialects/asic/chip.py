"""The parameters from which a chip's Verilog is built."""

from dataclasses import dataclass, fields

from xdsl.dialects.builtin import IntAttr, StringAttr
from xdsl.utils.exceptions import VerifyException

from ..neuron.models import BINARY, Range, require_within
from .models import Gate, Neuron, Relay, Soma, signed_range

MOST_ENTRIES = 2**20
LONGEST_DELAY = 1023
SHIFTS: Range = (0, 30)
_DECAYS = {"if": (), "lif": ("decay",), "cuba_lif": ("decay", "syn_decay")}
_RANGES = {
    "floor": BINARY,
    "weight_bits": (2, 16),
    "payload_bits": (0, 24),
    "delay": (1, LONGEST_DELAY),
    **dict.fromkeys(("neurons", "axons", "words", "routes"), (1, MOST_ENTRIES)),
}


@dataclass(frozen=True)
class Chip:
    model: str
    reset: str
    floor: int
    weight_bits: int
    sum_bits: int
    state_bits: int
    decay_bits: int
    payload_bits: int
    """0 for binary spikes."""
    delay: int
    lanes: int
    """The weights in a word of the crossbar. The sizes that follow are those of each core."""
    neurons: int
    axons: int
    words: int
    routes: int

    def check(self) -> None:
        for field in fields(self):
            if type(value := getattr(self, field.name)) is not field.type:
                kind = "a word" if field.type is str else "a whole number"
                raise VerifyException(f"expected '{field.name}' to be {kind}, found {value}")
        if self.model not in _DECAYS:
            raise VerifyException(f"expected the model if, lif or cuba_lif, found {self.model}")
        if self.lanes not in (1 << power for power in range(7)):
            raise VerifyException(f"expected lanes to be a power of 2 to 64, found {self.lanes}")
        for key, legal in _RANGES.items():
            require_within(f"'{key}'", getattr(self, key), legal)
        for soma in self.somas:
            soma.verify()

    @property
    def value_bits(self) -> int:
        """The width of the signed value in a packet."""
        return max(2, self.payload_bits)

    @property
    def carried(self) -> Range:
        return signed_range(self.value_bits) if self.payload_bits else BINARY

    @property
    def neuron(self) -> Neuron:
        widths = (self.sum_bits, self.state_bits, self.decay_bits)
        return Neuron(StringAttr(self.reset), *map(IntAttr, widths))

    @property
    def gate(self) -> Gate:
        return Gate(IntAttr(self.sum_bits), IntAttr(self.state_bits))

    @property
    def relay(self) -> Relay:
        return Relay(IntAttr(self.sum_bits), IntAttr(self.value_bits))

    @property
    def somas(self) -> tuple[Soma, ...]:
        """The models that the chip has, in the order of their `kind` field."""
        return (self.neuron, self.gate, self.relay)[: 3 if self.payload_bits else 2]

    def parameters(self, soma: object) -> tuple[str, ...]:
        """Those that the chip stores for one of its models."""
        if not isinstance(soma, Neuron):
            return ("threshold",) * isinstance(soma, Gate)
        switches = ("subtract",) * (self.reset == "both") + ("floor",) * self.floor
        return ("threshold", *_DECAYS[self.model], *switches)
