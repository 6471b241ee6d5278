"""What a core can hold, as vectors over five resources, and what storing a synapse costs."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError
from ...targets import Capabilities, Target

BITS_PER_KIB = 8192
STANDARD = "standard"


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

        def group(count: Any) -> Tensor:
            bits = count * entry_bits + able.synapse_header_bits
            return np.ceil(bits / able.synapse_word_bits) * able.synapse_word_bits * (count > 0)

        if (size := able.synapse_group_size) is None:
            return group(entries)
        return entries // size * group(size) + group(entries % size)

    def cheaper_form(self, filled: Tensor, length: int, entry_bits: float) -> tuple[Tensor, Tensor]:
        """The entries and bits of lists with `filled` of `length` weights other than zero."""
        dense = np.where(filled > 0, self.list_bits(length, entry_bits), 0)
        if not self.able.supports_sparse:
            return np.where(filled > 0, length, 0), dense
        return filled, np.minimum(dense, self.list_bits(filled, entry_bits + index_bits(length)))

    def neuron_bits(self, neurons: int, shared: int, varying: int) -> float:
        """Neurons with `shared` parameters stored once, and `varying` ones stored for each."""
        parameters = 8 * self.able.parameter_bytes * (shared + varying * neurons)
        return neurons * self.able.neuron_mem_kib_per * BITS_PER_KIB + parameters


def synapse_limits(target: Target) -> tuple[float, float]:
    """The synapses, and the distinct sources, that one neuron can surely have."""
    able, capacity = target.capabilities, largest_first(core_kinds(target))[0].capacity
    storage = Storage(able)
    lone = float(storage.list_bits(1, storage.entry_bits(None, able.max_delay_ticks or 64)))
    by_memory = (capacity[MEMORY] - storage.neuron_bits(1, 8, 0)) / lone if lone else math.inf
    return min(able.max_fan_in or math.inf, capacity[SYNAPSES], np.floor(by_memory)), capacity[
        AXONS_IN
    ]


def carries_sums(target: Target) -> bool:
    """Whether a spike can carry a partial sum exactly."""
    return target.capabilities.graded_spike_bits >= 16 and not target.capabilities.analog
