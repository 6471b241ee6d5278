"""A diagonal system as neurons of one complex state each, and its numbers in fixed point."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron.weights import sparse_module
from ...dialects.ssm import mode
from ..quantise.formats import Integers

# What the calibration data reaches is this much below the limit: 8 times for an input, whose
# extremes vary most, and 4 times for a state, a spike and a sum.
_INPUT_LEVELS, _FEWEST_INPUT_LEVELS, _PEAK = 2**12, 2**7, 2**21
_FRACTION_BITS = 7


@dataclass(frozen=True)
class Modes:
    """`h = a h + into u`, then `y = out_of Re(c h)`, in each group. Both matrices are real."""

    a: Tensor
    c: Tensor
    into: Tensor
    out_of: Tensor

    @staticmethod
    def of(a: Tensor, b: Tensor, c: Tensor) -> "Modes":
        """From complex A [groups, states], B [.., states, inputs] and C [.., outputs, states].

        A neuron takes and gives one real number. So with several inputs, or several outputs, the
        real and the imaginary weights each get a copy of the state.
        """

        def parts(matrix: Tensor) -> list[tuple[Tensor, Any]]:
            if matrix.shape[2] == 1:
                return [(np.ones(matrix.shape), matrix[..., 0])]
            both = [(np.real(matrix), 1), (np.imag(matrix), 1j)]
            return both if both[1][0].any() else both[:1]

        pairs = [(into, out_of) for into in parts(b) for out_of in parts(c.swapaxes(1, 2))]
        return Modes(
            np.tile(a, len(pairs)),
            np.hstack([np.broadcast_to(i[1] * o[1], a.shape) for i, o in pairs]),
            np.hstack([into for (into, _), _ in pairs]),
            np.hstack([out_of for _, (out_of, _) in pairs]).swapaxes(1, 2),
        )

    def peaks(self, u: Tensor) -> tuple[Tensor, Tensor]:
        """The largest state of each neuron and the largest outputs, for [rows, time, inputs]."""
        given = u.reshape(*u.shape[:2], len(self.a), -1).transpose(1, 2, 3, 0)
        a, c = (x.astype(np.complex64)[..., None] for x in (self.a, self.c))
        into, out_of = self.into.astype(np.float32), self.out_of.astype(np.float32)
        h = np.zeros((*self.a.shape, len(u)), np.complex64)
        states, outputs = np.zeros(self.a.shape), np.zeros(self.out_of.shape[:2])
        for step in given:
            h = a * h + into @ step
            states = np.maximum(states, np.abs(h).max(axis=2))
            outputs = np.maximum(outputs, np.abs(out_of @ np.real(c * h)).max(axis=2))
        return states, outputs


class Whole(NamedTuple):
    """A matrix of `values * 2^exponent` for each group."""

    values: Tensor
    bits: int
    exponent: int = 0

    def slices(self) -> list["Whole"]:
        """The whole part and the fraction, each at the width of a synapse.

        `slice-weights` would narrow a small fraction, which then needs an exponent that chips lack.
        """
        if not self.exponent:
            return [self]
        whole, bits = np.rint(self.values * 2.0**self.exponent), self.bits + self.exponent
        return [
            Whole(whole, bits),
            Whole(self.values - whole / 2.0**self.exponent, bits, self.exponent),
        ]

    @property
    def matrix(self) -> Any:
        sparse = sparse_module()
        return sparse.csr_array(
            sparse.block_diag([*map(sparse.csr_array, self.values.astype(np.int32))])
        )


@dataclass(frozen=True)
class FixedModes:
    """An input counts in `input_unit`, and an output in `output_unit`."""

    a: Tensor
    c: Tensor
    into: Whole
    out_of: Whole
    input_unit: Tensor
    output_unit: Tensor

    @staticmethod
    def of(modes: Modes, u: Tensor, bits: int) -> "FixedModes":
        """Scaled for the calibration data `u`, with synapses of `bits`."""
        states, outputs = modes.peaks(u)
        largest = _nonzero(np.abs(u).max(axis=(0, 1))).reshape(len(modes.a), -1)
        into, input_unit, state_unit = _drive(modes.into, largest, states, bits)
        # The least that a spike may stand for, with `c` at its largest.
        scale = 2**mode.OUTPUT_SHIFT * modes.c * state_unit
        spike_unit = _nonzero(np.abs(scale)) / mode.LARGEST_COEFFICIENT
        worth = modes.out_of * np.where(scale == 0, 0, spike_unit)[:, None]
        lone = worth.shape[1] == 1
        width = bits if lone else 2 * bits - 1
        output_unit = np.maximum(
            np.abs(worth).max(axis=2) / Integers.symmetric(width).high, outputs / _PEAK
        )
        weights = worth / (output_unit := _nonzero(output_unit))[..., None]
        if lone:
            # Rounding up leaves `c` a little smaller, which makes the weight exact.
            weights = np.ceil(weights - 1e-9)
            spike_unit = np.maximum(weights[:, 0], 1) * output_unit
        a, c = map(_coefficients, (modes.a * 2**mode.STATE_SHIFT, scale / spike_unit))
        out_of = Whole(np.rint(weights), width)
        return FixedModes(a, c, into, out_of, input_unit.ravel(), output_unit.ravel())


def _drive(
    matrix: Tensor, largest: Tensor, states: Tensor, bits: int
) -> tuple[Whole, Tensor, Tensor]:
    """The input weights, and what a count stands for in each input and in each state."""
    strongest = _nonzero(np.abs(matrix * largest[:, None]).max(axis=2))
    room = _PEAK / np.maximum(states / strongest, 1)
    # A state that sums many steps leaves less room for the digits of each.
    levels = np.clip(room.min(axis=1) / 4, _FEWEST_INPUT_LEVELS, _INPUT_LEVELS)[:, None]
    gain = np.clip(np.floor(room / levels), 1, Integers.symmetric(bits).high)
    input_unit, state_unit = largest / levels, strongest / levels / gain
    fraction = 0 if matrix.shape[2] == 1 else min(_FRACTION_BITS, bits - 1)
    weights = matrix * input_unit[:, None] / state_unit[..., None] * 2**fraction
    return Whole(np.rint(weights), bits + fraction, -fraction), input_unit, state_unit


def _nonzero(sizes: Tensor) -> Tensor:
    """What the data never moved is taken to be as large as the largest that it did."""
    return np.where(sizes > 0, sizes, sizes.max() or 1).astype(np.float64)


def _coefficients(z: Tensor) -> Tensor:
    held = Integers.within(mode.LARGEST_COEFFICIENT)
    return held.nearest(np.real(z)) + 1j * held.nearest(np.imag(z))
