"""Comparing two runs that should give the same."""

import numpy as np

from .trial import Results, require

FLOAT_ROUNDING = 1e-4
"""As a share of an output's largest value."""


def require_same_ports(found: Results, expected: Results, subject: str) -> None:
    shapes = [{name: y.shape for name, y in side.items()} for side in (found, expected)]
    require(shapes[0] == shapes[1], f"{subject} gives the outputs {shapes[0]}, not {shapes[1]}")


def require_same(found: Results, expected: Results, subject: str, basis: str) -> None:
    require_same_ports(found, expected, subject)
    for name, y in expected.items():
        wrong = ~(np.abs(found[name] - y) <= FLOAT_ROUNDING * np.abs(y).max())
        require(
            not wrong.any(),
            f"{subject} differs from {basis} in {wrong.sum()} of {wrong.size} values of '{name}'",
        )
