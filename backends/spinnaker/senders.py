"""Who sends packets in a placed network, to which cores, and under which keys."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import InputOp, NetworkOp
from ...dialects.spinnaker.routing import CORE_NEURONS, Chip, KeysOp
from ...lowering.mapping.layout import Layout
from ...support.diagnostics import NmcError
from .mesh import FIRST_CORE

HOST_CHIP: Chip = (0, 0)
MONITOR = 0
"""The core that runs no neurons. On `HOST_CHIP`, it stands for the host."""


@dataclass(frozen=True, eq=False)
class Sender:
    """A core, or up to 256 wires of an input. Its neurons have consecutive keys and one tree."""

    source: str
    neurons: Tensor
    chip: Chip
    core: int
    targets: dict[Chip, int]
    """The bits of a route for the cores that hold a row for any of its neurons."""


def senders_of(layout: Layout) -> list[Sender]:
    """The inputs, then the cores, in the order in which they stand."""
    allocation, wiring = layout.allocation, layout.allocation.wiring
    wires = [
        Sender(op.symbol, np.arange(k, min(k + CORE_NEURONS, op.size)), HOST_CHIP, MONITOR, {})
        for op in wiring.network.all(InputOp)
        for k in range(0, op.size, CORE_NEURONS)
    ]
    chips, slots = layout.board.routers(layout.sites), layout.board.address(layout.sites)[:, 3]
    cores = [
        Sender(core.tiles[0].population, core.tiles[0].neurons, (x, y), MONITOR + 1 + slot, {})
        for core, (x, y), slot in zip(allocation.cores, chips.tolist(), slots.tolist(), strict=True)
    ]
    senders, owner = wires + cores, np.zeros(wiring.size, np.int32)
    for index, sender in enumerate(senders):
        owner[wiring.spans[sender.source].start + sender.neurons] = index
    for core, axons in zip(cores, allocation.axons, strict=True):
        for index in np.flatnonzero(np.bincount(owner[axons])).tolist():
            targets = senders[index].targets
            targets[core.chip] = targets.get(core.chip, 0) | 1 << FIRST_CORE + core.core
    return senders


def _aligned(blocks: Sequence[Sequence[Sender | None]]) -> list[Sender | None]:
    """Blocks end to end, each starting at a multiple of its size, so that one mask covers it."""
    slots: list[Sender | None] = []
    for block in sorted(blocks, key=len, reverse=True):
        slots += [*block, *[None] * ((1 << (len(block) - 1).bit_length()) - len(block))]
    return slots


def allocate(senders: Sequence[Sender]) -> dict[Sender, int]:
    """First keys that group senders by source, then by chip, then by their targets."""
    ordered = sorted(senders, key=lambda s: (s.source, s.chip, sorted(s.targets.items())))
    sources = [
        _aligned([list(group) for _, group in itertools.groupby(own, lambda s: s.chip)])
        for _, own in itertools.groupby(ordered, lambda s: s.source)
    ]
    return {sender: k * CORE_NEURONS for k, sender in enumerate(_aligned(sources)) if sender}


def keys_of(network: NetworkOp, senders: Sequence[Sender]) -> dict[Sender, int]:
    """The first keys that the IR records."""
    ops = {op.source.root_reference.data: op for op in network.all(KeysOp)}
    keys: dict[Sender, int] = {}
    for name, source in network.sources.items():
        own = [sender for sender in senders if sender.source == name]
        bases: list[int] = ops[name].bases.values.tolist() if name in ops else []
        if len(bases) != len(own):
            raise NmcError(
                f"expected {len(own)} keys for @{name}, found {len(bases)}",
                source,
                hint="run --spinnaker-allocate-keys first",
            )
        keys.update(zip(own, bases, strict=True))
    return keys
