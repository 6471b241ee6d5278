"""What goes into a runnable op and what comes out, in a form that outlives lowering."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr
from xdsl.ir import Attribute

from ..arrays import Array, Shape, Tensor
from ..meta import from_attribute, to_attribute
from ..neuron.models import OUTPUT, Range
from ..neuron.network import NetworkOp, learners_of
from ..neuron.recorders import OutputOp, Recorder, Result
from ..neuron.sources import OPTIONAL, InputOp, Population, Source
from ..syntax import value_of


@dataclass(frozen=True, eq=False)
class Origin:
    """Ties a probe to the source model: neuron j gives `value * unit + offset` at `indices[j]`."""

    unit: Tensor
    offset: Tensor
    indices: Tensor


@dataclass(frozen=True)
class Port:
    """An input or a result. A result answers input step t at tick `t + lag`."""

    name: str
    shape: Shape
    range: Range | None = None
    lag: int = 0
    clipped: bool = field(default=False, compare=False, repr=False)
    copies: int = field(default=0, compare=False, repr=False)
    origin: Origin | None = field(default=None, compare=False, repr=False)
    unit: float = field(default=0, compare=False, repr=False)
    most: int = field(default=0, compare=False, repr=False)
    """Real numbers travel as counts of a `unit`, and at most so many either way."""
    optional: bool = field(default=False, compare=False, repr=False)
    """The user did not declare this input, so a run may leave it silent."""
    listed: bool = field(default=False, compare=False, repr=False)
    """At the loop level, it can travel as a list of events."""

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def wires(self) -> int:
        """The number of values that the network itself takes or gives at each tick."""
        return self.origin.indices.size if self.origin else self.size * max(self.copies, 1)

    def to_attribute(self) -> DictionaryAttr:
        keys = ("name", "shape", "range", "lag", "clipped", "copies", "unit", "most", "listed")
        entries = {key: to_attribute(getattr(self, key)) for key in keys if getattr(self, key)}
        arrays = vars(self.origin) if self.origin else {}
        return DictionaryAttr(entries | {key: Array.of(array) for key, array in arrays.items()})

    @staticmethod
    def from_attribute(attr: Attribute) -> Port:
        if not isinstance(attr, DictionaryAttr):
            raise TypeError(f"expected a dictionary, found {attr}")
        arrays = {key: a.values for key, a in attr.data.items() if isinstance(a, Array)}
        plain = {key: from_attribute(a) for key, a in attr.data.items() if key not in arrays}
        limits = plain.get("range")
        return Port(
            plain.get("name", ""),
            tuple(plain.get("shape", ())),
            (limits[0], limits[1]) if limits else None,
            plain.get("lag", 0),
            plain.get("clipped", False),
            plain.get("copies", 0),
            Origin(**arrays) if arrays else None,
            plain.get("unit", 0),
            plain.get("most", 0),
            listed=plain.get("listed", False),
        )


def ports_attribute(ports: Iterable[Port]) -> ArrayAttr[DictionaryAttr]:
    return ArrayAttr([port.to_attribute() for port in ports])


def network_ports(network: NetworkOp) -> tuple[tuple[Port, ...], tuple[Port, ...]]:
    """The inputs and the results, each in the order of their ops."""
    sources = network.sources
    return (
        tuple(map(_input_port, network.all(InputOp))),
        tuple(_result_port(op, sources[op.watched]) for op in network.all(Result)),
    )


def weight_ports(network: NetworkOp) -> tuple[Port, ...]:
    """The learned weights, as [target, source]. A wire is a synapse, in the engines' order."""
    ports: list[Port] = []
    for learner in learners_of(network):
        op, (sources, targets, _) = learner.op, learner.synapses()
        unit = np.array(learner.rule.unit * 2.0**op.exponent, np.float32)
        places = targets.astype(np.int64) * op.weights.shape[1] + sources
        origin = Origin(unit, np.zeros((), np.float32), places)
        lag = network.source(op.post).lag + learner.rule.LAG
        ports.append(Port(learner.name, op.weights.shape, None, lag, origin=origin))
    return tuple(ports)


def bit_values(bits: int) -> Tensor:
    """What each bit of a number in two's complement is worth, or with no bits the number itself."""
    return np.append(2.0 ** np.arange(bits - 1), -(2.0 ** (bits - 1))) if bits else np.ones(1)


def _input_port(op: InputOp) -> Port:
    given = op.given
    if op.unit and op.counts:
        copies = value_of(op.copies)
        return Port(op.symbol, given.shape, copies=copies, unit=op.unit, most=op.counts[1])
    limits = given.range, op.lag, op.clipped is not None, value_of(op.copies)
    return Port(op.symbol, given.shape, *limits, optional=OPTIONAL in op.attributes)


def _result_port(op: Recorder, source: Source) -> Port:
    if isinstance(source, InputOp) and source.unit:
        worth = np.repeat(source.unit * bit_values(value_of(source.copies)), source.given.size)
        origin = Origin(worth, np.zeros(()), np.arange(source.size))
        return Port(op.port, source.signal.shape, origin=origin)
    if isinstance(op, OutputOp):
        if isinstance(source, Population) and f"{OUTPUT}_unit" in source.origin:
            origin = Origin(*source.units(OUTPUT), np.arange(source.size))
            return Port(op.port, op.shape, None, source.lag, origin=origin)
        return Port(op.port, op.shape, source.signal.range, source.lag)
    if not isinstance(source, Population):
        return Port(op.port, source.signal.shape, source.signal.range, source.lag)
    origin = Origin(*source.units(op.variable), source.source_indices) if source.origin else None
    return Port(op.port, source.source_shape, None, source.lag, origin=origin)
