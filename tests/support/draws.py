"""Seeded choices of attributes and of values that are awkward for arithmetic."""

import numpy as np

_AWKWARD = [0, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 2.5, 3, 6, 0.125, 0.35, 15, 20, 25, 88, 100, 250]
_EXTREME = [1e-30, 1e-8, 1e-3, 12345.678, 2.0**23 + 1, 2.0**24, 1e10, 1e30]


class Draw:
    def __init__(self, seed):
        self.seed, self.rng = seed, np.random.default_rng(seed)

    def integer(self, least, most):
        return int(self.rng.integers(least, most + 1))

    def flag(self, chance=0.5):
        return bool(self.rng.random() < chance)

    def pick(self, *choices):
        return choices[self.integer(0, len(choices) - 1)]

    def cycle(self, *choices):
        """Consecutive seeds take each in turn."""
        return choices[self.seed % len(choices)]

    def shape(self, least, most, longest):
        return [self.integer(1, longest) for _ in range(self.integer(least, most))]

    def axis(self, rank):
        return self.integer(-max(rank, 1), max(rank, 1) - 1)

    def axes(self, rank):
        chosen = self.rng.permutation(rank)[: self.integer(0, rank)]
        return [int(axis) - rank * self.flag() for axis in chosen]

    def scale(self):
        return self.pick(
            0.3, 1 / 3, 0.5, 0.6, 0.7, 0.75, 0.9, 1.0, 1.1, 1.2, 1.5, 1.7, 2.0, 2.1, 3.0
        )

    def normal(self, *shape):
        return np.asarray(self.rng.standard_normal(shape), np.float32)

    def ties(self, *shape):
        return np.asarray(self.rng.integers(-4, 5, shape) / 2, np.float32)

    def whole(self, *shape):
        return self.rng.integers(-50, 51, shape) * self.rng.choice([1, 1, 41], shape)

    def awkward(self, *shape, special=False):
        pool = [*_AWKWARD * 2, *_EXTREME, *abs(self.normal(20) * 3), *[np.inf, np.nan] * special]
        return (self.rng.choice(pool, shape) * self.rng.choice([-1, 1], shape)).astype(np.float32)
