"""Distributions of weights, delays and parameters, within bounds."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from xdsl.parser import AttrParser
from xdsl.utils.exceptions import VerifyException

from ..arrays import Tensor, format_number, parse_real

KINDS = "uniform", "normal"
# A normal one ends here, so that a delay has a greatest value. It loses two draws in a billion.
_DEVIATIONS = 6
_LEAST_MASS = 0.01
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Distribution:
    """Uniform from `a` to `b`, or normal with mean `a` and deviation `b`.

    A draw outside `low`..`high` is made again.
    """

    kind: str
    a: float
    b: float
    low: float = -math.inf
    high: float = math.inf

    @staticmethod
    def constant(value: float) -> Distribution:
        return Distribution("uniform", value, value)

    def __post_init__(self) -> None:
        if self.kind == "uniform" and not self.a <= self.b:
            raise VerifyException(f"expected a low end and then a high one, found {self}")
        if self.kind == "normal" and not self.b >= 0:
            raise VerifyException(f"expected a mean and a deviation of 0 or more, found {self}")
        least, most = self.bounds
        if not (least <= most and self.low <= self.high) or self._mass() < _LEAST_MASS:
            raise VerifyException(f"expected the bounds to keep 1% or more of {self}")
        if not max(-least, most) <= _LARGEST:
            raise VerifyException(f"expected finite 32-bit numbers, found {self}")

    def _mass(self) -> float:
        if self.kind == "uniform" or not self.b:
            return 1
        normal = NormalDist(self.a, self.b)
        return normal.cdf(self.high) - normal.cdf(self.low)

    @property
    def bounds(self) -> tuple[float, float]:
        reach = _DEVIATIONS * self.b
        ends = (self.a, self.b) if self.kind == "uniform" else (self.a - reach, self.a + reach)
        return max(ends[0], self.low), min(ends[1], self.high)

    @property
    def is_constant(self) -> bool:
        return self.bounds[0] == self.bounds[1]

    def scaled(self, factor: float, offset: float = 0) -> Distribution:
        """That of `factor * x + offset`, for a factor above 0."""
        a, b, low, high = (factor * x + offset for x in (self.a, self.b, self.low, self.high))
        return Distribution(
            self.kind, a, b if self.kind == "uniform" else factor * self.b, low, high
        )

    def at_least(self, low: float) -> Distribution:
        return replace(self, low=max(low, self.low))

    def draw(self, random: np.random.RandomState, count: int) -> Tensor:
        least, most = self.bounds
        if self.is_constant:
            return np.full(count, least)
        if self.kind == "uniform":
            return random.uniform(least, most, count)
        values = random.normal(self.a, self.b, count)
        outside = np.flatnonzero((values < least) | (values > most))
        while outside.size:
            values[outside] = again = random.normal(self.a, self.b, outside.size)
            outside = outside[(again < least) | (again > most)]
        return values

    def __str__(self) -> str:
        a, b, low, high = (format_number(float(x)) for x in (self.a, self.b, self.low, self.high))
        if self.kind == "uniform" and self.low <= self.a == self.b <= self.high:
            return a
        text = f"{self.kind}({a}, {b})" + f" min {low}" * (self.low > -math.inf)
        return text + f" max {high}" * (self.high < math.inf)

    @staticmethod
    def parse(parser: AttrParser) -> Distribution:
        if (kind := parser.parse_optional_keyword_in(KINDS)) is None:
            return Distribution.constant(parse_real(parser))
        with parser.in_parens():
            a = parse_real(parser)
            parser.parse_punctuation(",")
            b = parse_real(parser)
        low = parse_real(parser) if parser.parse_optional_keyword("min") else -math.inf
        high = parse_real(parser) if parser.parse_optional_keyword("max") else math.inf
        return Distribution(kind, a, b, low, high)
