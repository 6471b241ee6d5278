"""What a core can hold, as vectors over five resources, and the rules for filling it.

The mapper applies these rules to a network's weights, and `nmc estimate` to their shapes.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from xdsl.ir import Operation

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError
from ...targets import Capabilities, Target

BITS_PER_KIB = 8192
STANDARD = "standard"
LOOP_ATTEMPTS = 10
"""How often a loop is cut again, since its output axons are known only after the cut."""
USUAL_STATES = 2
"""`neuron_mem_kib_per` holds a current and a voltage."""
# A chip's dialect adds constants of its own, such as a bias, but never one for each neuron.
_PARAMETERS_PER_NEURON = 3
_Piece = TypeVar("_Piece")


@dataclass(frozen=True)
class Resource:
    name: str
    key: str
    code: str
    remedy: str


RESOURCES = (
    Resource(
        "neurons",
        "max_neurons_per_core",
        "MAX_NEURONS_EXCEEDED",
        "spread the population over more cores",
    ),
    Resource(
        "synapses", "max_synapses_per_core", "MAX_SYNAPSES_EXCEEDED", "prune the weights into it"
    ),
    Resource(
        "memory_bits",
        "core_memory_kib",
        "CORE_MEMORY_EXCEEDED",
        "prune the weights into it, or lower --option weight_bits",
    ),
    Resource(
        "input_axons",
        "max_input_axons_per_core",
        "MAX_FAN_IN_EXCEEDED",
        "pool or prune what feeds it",
    ),
    Resource(
        "output_axons",
        "max_output_axons_per_core",
        "MAX_FAN_OUT_EXCEEDED",
        "prune the projections out of it, or make them more local",
    ),
)
NEURONS, SYNAPSES, MEMORY, AXONS_IN, AXONS_OUT = range(len(RESOURCES))


@dataclass(frozen=True, eq=False)
class Kind:
    """A size of core, of which each chip has `count`."""

    name: str
    count: int
    capacity: Tensor


def core_kinds(target: Target) -> list[Kind]:
    """The kinds in the order of a chip's slots: those that the manifest lists, then the rest."""

    def capacity(*layers: object) -> Tensor:
        found = [
            next((v for layer in layers if (v := getattr(layer, r.key))), math.inf)
            for r in RESOURCES
        ]
        vector = np.array(found, np.float64)
        vector[MEMORY] = np.floor(vector[MEMORY] * BITS_PER_KIB)
        return vector

    kinds = [
        Kind(kind.name, kind.count, capacity(kind, target.capabilities)) for kind in target.cores
    ]
    rest = target.mesh.cores - sum(kind.count for kind in kinds)
    return [*kinds, Kind(STANDARD, rest, capacity(target.capabilities))] if rest else kinds


def largest_first(kinds: list[Kind]) -> list[Kind]:
    return sorted(kinds, key=lambda kind: (-kind.capacity).tolist())


def inventory(kinds: list[Kind]) -> Iterator[Kind]:
    """The cores of one chip after another, the largest of each first."""
    return itertools.cycle([kind for kind in largest_first(kinds) for _ in range(kind.count)])


def chips_needed(kinds: list[Kind], used: list[Kind]) -> int:
    return max(-(-used.count(kind) // kind.count) for kind in kinds)


def refusal(subject: str, need: Tensor, capacity: Tensor, at: Operation) -> NmcError:
    """The error for the resource that `need` exceeds most."""
    worst = int(np.argmax(need / capacity))
    resource = RESOURCES[worst]
    return NmcError(
        f"{subject} needs {need[worst]:.0f} {resource.name.replace('_', ' ')}, "
        f"but a core's limit is {capacity[worst]:.0f} ({resource.key})",
        at,
        code=resource.code,
        hint=resource.remedy,
    )


def index_bits(choices: int) -> int:
    return max(1, (choices - 1).bit_length())


@dataclass(frozen=True)
class Storage:
    """How a chip lays out synapses and neurons in a core's memory."""

    able: Capabilities

    def entry_bits(self, weight_bits: int | None, delay: int) -> float:
        """One weight with its delay. `syn_mem_kib_per` holds for the widest precision."""
        widest = max(self.able.weight_precisions)
        bits, stated = weight_bits or widest, self.able.syn_mem_kib_per
        whole = widest if stated is None else stated * BITS_PER_KIB
        entry = bits + whole - widest if whole >= widest else whole * bits / widest
        return entry + max(0, delay - 1).bit_length()

    def list_bits(self, entries: Any, entry_bits: float) -> Tensor:
        """The bits of lists of that many entries: in groups, each with a header and padded."""
        able = self.able

        def group(count: Any) -> Any:
            words = (count * entry_bits + able.synapse_header_bits) / able.synapse_word_bits
            # On a lone number numpy is many times slower.
            words = math.ceil(words) if isinstance(words, float) else np.ceil(words)
            return words * able.synapse_word_bits * (count > 0)

        if (size := able.synapse_group_size) is None:
            return group(entries)
        return entries // size * group(size) + group(entries % size)

    def cheaper_form(self, filled: Any, length: int, entry_bits: float) -> tuple[Tensor, Tensor]:
        """The entries and bits of lists with `filled` of `length` weights other than zero."""
        dense = (filled > 0) * self.list_bits(length, entry_bits)
        if not self.able.supports_sparse:
            return (filled > 0) * length, dense
        return filled, np.minimum(dense, self.list_bits(filled, entry_bits + index_bits(length)))

    def lists(
        self, filled: Any, counts: Any, neurons: int, entry_bits: float
    ) -> tuple[float, float]:
        """The entries and bits in a tile of `neurons`, where `counts` sources reach `filled`."""
        stored, bits = self.cheaper_form(filled, neurons, entry_bits)
        return float(np.dot(stored, counts)), float(np.dot(bits, counts))

    def tile_bits(self, neurons: float, varying: int) -> float:
        """The states and parameters of a tile whose neurons differ in `varying` parameters."""
        return self.neuron_bits(neurons, max(0, _PARAMETERS_PER_NEURON - varying), varying)

    def state_bits(self, neurons: float, more: int) -> float:
        """What `more` states or inputs take, in neurons whose model has more than the usual."""
        return neurons * more * self.able.neuron_mem_kib_per * BITS_PER_KIB / USUAL_STATES

    def neuron_bits(self, neurons: float, shared: int, varying: int) -> float:
        """Neurons with `shared` parameters stored once, and `varying` ones stored for each."""
        parameters = 8 * self.able.parameter_bytes * (shared + varying * neurons)
        return neurons * self.able.neuron_mem_kib_per * BITS_PER_KIB + parameters


def synapse_limits(target: Target) -> tuple[float, float]:
    """The synapses, and the distinct sources, that one neuron can surely have."""
    able, capacity = target.capabilities, largest_first(core_kinds(target))[0].capacity
    storage = Storage(able)
    lone = float(storage.list_bits(1, storage.entry_bits(None, able.max_delay_ticks or 64)))
    by_memory = (capacity[MEMORY] - storage.neuron_bits(1, 8, 0)) / lone if lone else math.inf
    synapses = min(able.max_fan_in or math.inf, capacity[SYNAPSES], np.floor(by_memory))
    return synapses, capacity[AXONS_IN]


def carries_sums(target: Target) -> bool:
    """Whether a spike can carry a partial sum exactly."""
    return target.capabilities.graded_spike_bits >= 16 and not target.capabilities.analog


def band_count(channels: int, taps: int, budget: int) -> int:
    """The partial sums of whole channels, each of `taps` synapses, that fit `budget` synapses."""
    return -(-channels // (budget // taps))


def first_fit(pieces: Iterable[tuple[_Piece, int]], budget: float) -> list[list[_Piece]]:
    """Group pieces, each given with its fan-in, into partial sums of at most `budget` inputs."""
    groups, room = list[list[_Piece]](), list[float]()
    for piece, width in pieces:
        index = next((i for i, left in enumerate(room) if width <= left), len(room))
        if index == len(room):
            groups.append([])
            room.append(budget)
        groups[index].append(piece)
        room[index] -= width
    return groups


def largest_tile(load: Callable[[int], float], most: int, guess: int, parts: int = 128) -> int:
    """The most neurons whose `load` on a core is at most 1, to within one in `parts`."""
    low, high, size, stride = 0, most, max(1, min(guess, most)), max(1, guess // parts)
    while high - low > (low // parts if high < most else 0):
        if (share := load(size)) <= 1:
            low, size = size, size + stride
        else:
            high, size = size - 1, size - stride if low else min(size - stride, int(size / share))
        stride = max(2 * stride, int(size * abs(1 - share) / 8))
        if not low < size <= high:
            size = (low + high + 1) // 2
    return low


def upstream_cores(axons: float, sources: int, capacity: Tensor | Sequence[float]) -> float:
    """The further cores that `sources` neurons need, to send to so many input axons."""
    return max(0, axons / capacity[AXONS_OUT] - sources / capacity[NEURONS])


def with_headroom(late_axons: Any, attempt: int) -> Any:
    """The output axons to allow in the next cut of a loop, since a finer cut needs more."""
    return late_axons * (1 + 0.06 * attempt)


def link_mbps(able: Capabilities, packets: float, dt: float) -> float:
    """The bandwidth that so many packets a step take."""
    return packets * able.bytes_per_event * 8 / dt / 1e6
