"""Sources of random spikes."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import f32, i32
from xdsl.dialects.math import ExpOp
from xdsl.ir import Attribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from .. import noise
from ..arrays import Array, Shape, Tensor
from ..scalar import Scalar, call
from ..syntax import Int, integer, value_of
from .models import OUTPUT, NeuronModel, Range, Values, require_within

MOST_MEAN = 64
"""Beyond this many spikes a step, the chance of none is too small for f32."""
_MOST_SPIKES, _TAIL = 256, 1e-7
_EXACT_BITS = 24
_GOLDEN = 0x9E3779B1 - 2**32


@irdl_attr_definition
class Poisson(NeuronModel):
    """A count of spikes at each step, from a Poisson distribution of `mean` that ends at `most`.

    It takes no input. The count is a function of the `seed`, the neuron's `index` and the step, so
    it is the same in every sample, on both engines, and on any number of threads.
    """

    name = "neuron.poisson"
    REQUIRED: ClassVar = ("mean", "index")
    RANGES: ClassVar = {"mean": (0, MOST_MEAN), "index": (0, 2**_EXACT_BITS)}
    most: Int
    seed: Int

    @staticmethod
    def of(mean: Tensor, shape: Shape, seed: int) -> tuple[Poisson, dict[str, Array]]:
        """The model and its parameters."""
        peak = float(mean.max())
        require_within("the mean spikes of a step", mean, (0, MOST_MEAN))
        require_within("the size of a Poisson source", math.prod(shape), (1, 2**_EXACT_BITS))
        most, term, below = 0, math.exp(-peak), math.exp(-peak)
        while not most or below < 1 - _TAIL:
            most += 1
            below += (term := term * peak / most)
        index = Array.of(np.arange(math.prod(shape), dtype=np.float32))
        params = {"mean": Array.per_neuron(mean), "index": index}
        return Poisson(integer(most), integer(seed)), params

    @property
    def output_range(self) -> Range:
        return 0, value_of(self.most)

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        # One f32 would stop counting steps at 2^24.
        return "_steps", "_laps"

    def verify(self) -> None:
        super().verify()
        require_within("most", value_of(self.most), (1, _MOST_SPIKES))
        require_within("the seed", value_of(self.seed), (0, 2**32 - 1))

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        seed, mean = value_of(self.seed) - 2**31, params["mean"]
        step = (state["_laps"].to(i32) << _EXACT_BITS) + state["_steps"].to(i32)
        word = noise.bits(params["index"].to(i32) * _GOLDEN + seed, step + seed)
        chance = (word & (2**_EXACT_BITS - 1)).to(f32) * 2.0**-_EXACT_BITS
        # The inverse of the distribution, without a branch. One `mean` for all folds to constants.
        term = below = call(ExpOp, 0 - mean)
        spikes = (below <= chance).to(i32)
        for count in range(1, value_of(self.most)):
            below += (term := term * mean * (1 / count))
            spikes += (below <= chance).to(i32)
        return {
            OUTPUT: spikes,
            "_steps": ((step + 1) & (2**_EXACT_BITS - 1)).to(f32),
            "_laps": ((step + 1) >> _EXACT_BITS).to(f32),
        }

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<most {value_of(self.most)}, seed {value_of(self.seed)}>")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            parser.parse_keyword("most")
            most = parser.parse_integer()
            parser.parse_punctuation(",")
            parser.parse_keyword("seed")
            return integer(most), integer(parser.parse_integer())
