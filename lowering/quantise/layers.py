"""A layer as the quantiser sees it, and the numbers that it must be written in."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Conv, NetworkOp, Population, Projection, Source, Weights
from ...dialects.neuron.models import reached_level
from ...dialects.neuron.signal import Range
from ..neuron import algebra
from ..neuron.networks import is_clock
from .input_range import expected_range


@dataclass(frozen=True)
class Grid:
    """The numbers that a chip can hold. Weights are multiples of 2^exponent."""

    bits: int
    exponent: int
    sum_bits: int
    state_bits: int
    per_neuron: bool
    wraps: bool = False
    """The sum and the current wrap, where otherwise they would saturate."""
    decay_bits: int = 30
    truncation: float = 0.0
    """The step in which a decaying state is rounded toward zero."""
    roomy: bool = False
    """The voltage has room to sink as far as lasting inhibition would take it."""
    fine_bias: bool = False
    """A bias has steps of 1, whatever the weights have."""

    @property
    def step(self) -> float:
        return 2.0**self.exponent

    @property
    def levels(self) -> int:
        # Beyond 8 bits a weight is sliced, and its upper slice must still fit after rounding.
        return 2 ** (self.bits - 1) - 2 ** max(0, self.bits - 8)

    @property
    def clock_exponent(self) -> int:
        """A bias errs the same way at every step, so narrow weights do not coarsen it."""
        return 0 if self.fine_bias or self.exponent <= 0 else 1

    @property
    def clock_step(self) -> float:
        return 2.0**self.clock_exponent

    @property
    def decay_step(self) -> float:
        return 2.0**-self.decay_bits


@dataclass(eq=False)
class Layer:
    """A population with its inputs. Neurons that share a kernel form a group and share a scale."""

    op: Population
    synapses: list[Projection]
    biases: list[Projection]
    sources: Mapping[str, Source]

    @staticmethod
    def of(network: NetworkOp, op: Population, incoming: list[Projection]) -> "Layer":
        sources = network.sources
        biases = [edge for edge in incoming if is_clock(sources[edge.pre])]
        return Layer(op, [edge for edge in incoming if edge not in biases], biases, sources)

    @property
    def groups(self) -> int:
        kernels = [len(op.weights.values) for op in self.synapses if isinstance(op.weights, Conv)]
        return math.gcd(*kernels) if kernels else self.op.size

    @property
    def steady_bias(self) -> Projection | None:
        """A bias that acts from the first step, and so can absorb a constant error."""
        return next((op for op in self.biases if not op.delay), None)

    @property
    def gain(self) -> Tensor:
        return self.op.param("gain") * self.op.param("syn_gain")

    @property
    def threshold(self) -> Tensor:
        """In units of summed input."""
        return reached_level(self.op.param("threshold")) / self.gain

    @property
    def shares_thresholds(self) -> bool:
        """Whether the neurons of each group have one threshold."""
        return bool(np.all(self.threshold == self.over_group(np.maximum, self.threshold)))

    def counts(self, op: Projection) -> Range:
        return expected_range(self.sources[op.pre])

    def reach(self, weights: Mapping[Projection, Weights]) -> Tensor:
        """How far up and how far down these synapses can move a step's sum, as [2, neurons]."""
        reach = np.zeros((2, self.op.size))
        for op, part in weights.items():
            size, net = (algebra.reduce_rows(part, np.add, each) for each in (abs, np.positive))
            low, high = self.counts(op)
            reach += ((high - low) * size + np.array([[1], [-1]]) * (high + low) * net) / 2
        return reach

    @cached_property
    def bias_reach(self) -> Tensor:
        """The same of the biases, each of which starts at its delay and never ends."""
        ordered = sorted(self.biases, key=lambda op: op.delay)
        levels = np.cumsum([np.zeros(self.op.size), *(self.total([op], 1) for op in ordered)], 0)
        return np.stack([levels.max(axis=0), -levels.min(axis=0)])

    @cached_property
    def extremes(self) -> Tensor:
        """The same of all its input, before rounding."""
        return self.reach({op: algebra.real_weights(op) for op in self.synapses}) + self.bias_reach

    @cached_property
    def strongest(self) -> Tensor:
        """Each neuron's largest excitatory weight and largest inhibitory one, as [2, neurons]."""
        found = [np.zeros((2, self.op.size))]
        for weights in map(algebra.real_weights, self.synapses):
            ends = (
                algebra.reduce_rows(weights, end, np.asarray) for end in (np.maximum, np.minimum)
            )
            found.append(np.stack([next(ends), -next(ends)]))
        return np.max(found, axis=0)

    def over_group(self, operation: np.ufunc, values: Tensor) -> Tensor:
        """Reduce over each group, and hand the result to each of its neurons."""
        reduced = operation.reduce(values.reshape(self.groups, -1), axis=1)
        return np.repeat(reduced, self.op.size // self.groups)

    def peak(self, edges: list[Projection]) -> Tensor:
        peaks = (algebra.reduce_rows(algebra.real_weights(op), np.maximum, abs) for op in edges)
        return np.max([np.zeros(self.op.size), *peaks], axis=0)

    def total(self, edges: list[Projection], power: int) -> Tensor:
        sums = (
            algebra.reduce_rows(algebra.real_weights(op), np.add, lambda w: w**power)
            for op in edges
        )
        return sum(sums, np.zeros(self.op.size))


def ratio(limit: float | Tensor, need: Tensor) -> Tensor:
    """The scale at which `need` reaches `limit`."""
    return np.divide(limit, need, out=np.full(need.shape, np.inf), where=need > 0)
