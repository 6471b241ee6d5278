"""The `neurogrid` dialect: Neurocores on a multicast tree, local arbors, and the daughterboard."""

import re
from typing import ClassVar

import numpy as np
from xdsl.ir import Dialect
from xdsl.irdl import irdl_attr_definition, irdl_op_definition
from xdsl.utils.exceptions import VerifyException

from .analogue import (
    LAST,
    SETTINGS,
    STRENGTHS,
    STRONGEST,
    Board,
    Numbering,
    Soma,
    check_network,
    find,
    meeting,
)
from .arrays import Tensor
from .neuron import NetworkOp, Population, Projection
from .neuron.weights import Matrix

NODES, SIDE, TYPES, ARBOR_REACH, TABLE_ENTRIES, MOST_REPEATS = 16, 256, 4, 15, 2**23, 8
SLOTS = SIDE * SIDE
ROOT, SOURCES = 0, 256
"""A packet names its source: a node, or beyond those a sheet of the host's input wires."""
EDGES = ("top", "bottom", "left", "right")
_SOURCE, _SLOT = {"source": (0, SOURCES - 1)}, {"slot": (0, SLOTS - 1)}
_CORE, _TYPE, _ROUTE = {"core": (0, LAST)}, {"type": (0, TYPES - 1)}, {"route": (0, 2**11 - 1)}


def follow(start: int, route: int) -> list[int]:
    """The nodes to which a route brings a packet. The children of node n are 2n + 1 and 2n + 2.

    After its leading 1, a route has a 1 for each step up, a 0, a bit for each step down (1 is to
    the right), and last a 1 to flood the subtree there, or a 0 to stop.
    """
    if not (parts := re.fullmatch("1(1*)0([01]*)([01])", f"{route:b}")):
        raise VerifyException(f"expected a route, found {route}")
    climbs, turns, floods = parts.groups()
    node = ((start + 1) >> len(climbs)) - 1
    for turn in turns if node >= ROOT else "":
        node = 2 * node + 1 + int(turn)
    if not ROOT <= node < NODES:
        raise VerifyException(f"the route {route} from node {start} leaves the tree")
    reached = [node]
    for parent in reached if floods == "1" else ():
        reached += range(2 * parent + 1, min(2 * parent + 3, NODES))
    return reached


def entry_node(source: int) -> int:
    """Where a source's packets enter the tree."""
    return source if source < NODES else ROOT


def catchment(slots: Tensor, arbor: Tensor) -> tuple[Tensor, Tensor]:
    """Pairs of an index into `slots` and an address whose events that neuron's arbor takes in."""
    top, bottom, left, right = map(int, arbor)
    rows: Tensor = slots[:, None, None] // SIDE + np.arange(top, bottom + 1)[:, None]
    columns: Tensor = slots[:, None, None] % SIDE + np.arange(left, right + 1)
    inside = (rows >= 0) & (rows < SIDE) & (columns >= 0) & (columns < SIDE)
    return np.nonzero(inside)[0], (rows * SIDE + columns)[inside]


@irdl_attr_definition
class Neuron(Soma):
    """`current = syn_decay * current + x`, then `voltage = decay * voltage + current + drive`.

    `x` sums the four shared synapses. Above `threshold` it fires, and resets to zero.
    """

    name = "neurogrid.neuron"


@irdl_op_definition
class NeuronsOp(Population):
    """Neurons, whose parameters are those of their Neurocores under mismatch."""

    name = "neurogrid.neurons"

    @classmethod
    def verify_network(cls, network: NetworkOp) -> None:
        check_network(network, BoardOp)


@irdl_op_definition
class SynapsesOp(Projection):
    """The events that a spike brings the target's shared synapses, times their strengths."""

    name = "neurogrid.synapses"


@irdl_op_definition
class BoardOp(Board):
    """The Neurocores' settings and the routing memories. With a `seed`, it is one particular board.

    A source multicasts each spike along its entry in `routes`. A core that `accepts` the source
    gives it to a synapse type at the same slot, and `arbors` spread that type's events to
    neighbours. The daughterboard's `table` turns a spike into events for any slot and type.
    """

    name = "neurogrid.board"
    MODEL: ClassVar = Neuron
    NEURONS: ClassVar = NeuronsOp
    SYNAPSES: ClassVar = SynapsesOp
    COLUMNS: ClassVar = {
        "cores": {
            "node": (0, NODES - 1),
            **SETTINGS,
            **dict.fromkeys(STRENGTHS, (-STRONGEST, STRONGEST)),
        },
        "neurons": {**_CORE, **_SLOT},
        "wires": {"source": (NODES, SOURCES - 1), **_SLOT},
        "arbors": {**_CORE, **_TYPE, **dict.fromkeys(EDGES, (-ARBOR_REACH, ARBOR_REACH))},
        "accepts": {**_CORE, **_SOURCE, **_TYPE},
        "routes": {**_SOURCE, **_ROUTE},
        "table": {
            **_SOURCE,
            **_SLOT,
            **_ROUTE,
            "target": _SLOT["slot"],
            **_TYPE,
            "repeats": (1, MOST_REPEATS),
        },
    }
    KEYS: ClassVar = {
        "cores": ("node",),
        "neurons": ("core", "slot"),
        "wires": ("source", "slot"),
        "arbors": ("core", "type"),
        "accepts": ("core", "source"),
        "routes": ("source",),
    }
    ROUTING: ClassVar = ("routes", "table")

    def verify_(self) -> None:
        super().verify_()
        if self.is_routed and (need := self.table("table")["repeats"].sum()) > TABLE_ENTRIES:
            raise VerifyException(f"expected at most {TABLE_ENTRIES} table entries, found {need}")

    def addresses(self) -> tuple[Tensor, Tensor]:
        """The source and slot that each wire's and neuron's packets carry."""
        wires, neurons = self.table("wires"), self.table("neurons")
        nodes = self.table("cores")["node"][neurons["core"]]
        return np.append(wires["source"], nodes), np.append(wires["slot"], neurons["slot"])

    def delivered(self, numbering: Numbering) -> Matrix:
        if (wires := len(self.arrays["wires"].values)) != numbering.wires:
            raise VerifyException(f"expected a place for {numbering.wires} wires, found {wires}")
        events = np.hstack([self._multicast_events(), self._table_events()])
        return meeting(self._synapses(), list(events), (numbering.size - wires, numbering.size))

    def _synapses(self) -> list[Tensor]:
        """Where each neuron's four synapses listen, and how strong they are."""
        neurons = self.table("neurons")
        arbors = self.table("arbors")
        factors = self.synapse_factors(TYPES)
        strengths = self.strengths()
        extents = np.zeros((len(strengths), TYPES, len(EDGES)), np.int64)
        extents[arbors["core"], arbors["type"]] = np.column_stack([arbors[key] for key in EDGES])
        parts = [np.zeros((3, 0), np.int64)]
        for core, kind in np.argwhere(strengths).tolist():
            own = np.flatnonzero(neurons["core"] == core)
            which, slots = catchment(neurons["slot"][own], extents[core, kind])
            drawn = np.rint(strengths[core, kind] * factors[own[which], kind]).astype(np.int64)
            parts.append(np.stack([_key(core, kind, slots), own[which], drawn]))
        return list(np.hstack(parts))

    def _multicast_events(self) -> Tensor:
        (sources, slots), nodes = self.addresses(), self.table("cores")["node"]
        reached = {s: follow(entry_node(s), r) for s, r in self.arrays["routes"].values.tolist()}
        parts = [np.zeros((3, 0), np.int64)]
        for core, source, kind in self.arrays["accepts"].values.tolist():
            if nodes[core] in reached.get(source, ()):
                own = np.flatnonzero(sources == source)
                parts.append(np.stack([_key(core, kind, slots[own]), own, np.ones_like(own)]))
        return np.hstack(parts)

    def _table_events(self) -> Tensor:
        table, (sources, slots) = self.table("table"), self.addresses()
        sender = find("a source", sources * SLOTS + slots, table["source"] * SLOTS + table["slot"])
        routes, which = np.unique(table["route"], return_inverse=True)
        ends = [follow(ROOT, int(route)) for route in routes]
        if any(len(nodes) > 1 for nodes in ends):
            raise VerifyException("expected each route of 'table' to end at one node")
        core = find("a node", self.table("cores")["node"], np.array(ends, np.int64).reshape(-1))
        return np.stack(
            [_key(core[which], table["type"], table["target"]), sender, table["repeats"]]
        )


def _key(core: Tensor | int, kind: Tensor | int, slot: Tensor) -> Tensor:
    return (core * TYPES + kind) * SLOTS + slot


DIALECT = Dialect("neurogrid", [NeuronsOp, SynapsesOp, BoardOp], [Neuron])
