"""Rounding to whole numbers so that the errors of a neuron's weights do not pile up."""

import numpy as np

from ...dialects.arrays import Tensor


def rounded_rows(wanted: Tensor, lengths: Tensor) -> Tensor:
    """The nearest whole numbers to flat rows of these `lengths`, unless they err mostly one way.

    That is so where many are alike. The row's weights of that sign then pass their errors on, so
    that any run of them keeps its sum.
    """
    whole = np.rint(wanted)
    lengths = lengths[lengths > 0]
    if lengths.max(initial=0) < 2:
        return whole
    starts, error = np.cumsum(lengths) - lengths, wanted - whole
    for side in (wanted > 0, wanted < 0):
        own = error * side
        total, power = np.add.reduceat(own, starts), np.add.reduceat(own * own, starts)
        # Three deviations of what unrelated errors would add up to.
        if (piled := (total**2 > 9 * power) & (abs(total) > 0.5)).any():
            chosen, runs = np.repeat(piled, lengths), lengths[piled]
            owed, firsts = np.cumsum(own[chosen], dtype=np.float64), np.cumsum(runs) - runs
            paid = np.rint(owed - np.repeat(np.append(0, owed)[firsts], runs))
            extra = np.diff(paid, prepend=0)
            extra[firsts] = paid[firsts]
            whole[chosen] += extra
    return whole


def level_for_bias(level: Tensor, bias: Tensor, fewest: int) -> Tensor:
    """The whole threshold just below `level` at which a `bias`, given in thresholds, is whole too.

    A bias errs the same way at every step. One of under `fewest` steps is left as it is, since the
    weights would lose too much.
    """
    steps = np.floor(level * abs(bias) + 1e-6)
    even = np.rint(np.divide(steps, abs(bias), out=np.zeros(steps.shape), where=steps > 0))
    return np.where((steps >= fewest) & (even >= 1), even, level)
