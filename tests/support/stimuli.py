"""Seeded inputs for the published networks, whose data sets are not at hand."""

import numpy as np


def words(count, seed):
    """Signed spikes on 20 channels, whose rates and signs change every 10 of 100 steps."""
    rng = np.random.default_rng(seed)
    rates, signs = rng.uniform(0, 0.4, (count, 10, 20)), rng.choice([-1, 1], (count, 10, 20))
    return ((rng.random((count, 100, 20)) < rates.repeat(10, 1)) * signs.repeat(10, 1)).astype("i1")


def cortex(count, seed):
    """96 channels whose rates change every 50 of 200 steps."""
    rng = np.random.default_rng(seed)
    rates = rng.uniform(0, 0.12, (count, 4, 96)).repeat(50, 1)
    return (rng.random(rates.shape) < rates).astype(np.uint8)


def waves(count, seed, size, steps):
    """What an event camera sees of a blob that moves in a circle."""
    rng, grid = np.random.default_rng(seed), np.linspace(0, 1, size)
    frames = np.empty((count, steps, 2, size, size), np.uint8)
    for frame in frames:
        phase = rng.uniform(0, 6.3) + rng.uniform(-15, 15) * np.linspace(0, 1, steps + 1)[:, None]
        across, down = (
            np.exp(
                -(((grid - rng.uniform(0.2, 0.8) - rng.uniform(0, 0.3) * turn(phase)) / width) ** 2)
            )
            for turn, width in zip((np.cos, np.sin), rng.uniform(0.05, 0.3, 2), strict=True)
        )
        change = np.diff(down[:, :, None] * across[:, None], axis=0) * rng.uniform(5, 40)
        frame[:] = rng.random(frame.shape, np.float32) < np.stack([change, -change], 1)
    return frames


# How to draw an input, and how many are drawn for each that is kept.
_DRAWS = {
    "keywords": (words, 2),
    "gestures": (lambda count, seed: waves(count, seed, 32, 40), 16),
    "speck_gestures": (lambda count, seed: waves(count, seed, 128, 16), 3),
}


def varied(model, name, count, seed):
    """Inputs that make the float model fire, spread over its classes as evenly as they come."""
    draw, surplus = _DRAWS[name]
    totals = model.run(x := draw(surplus * count, seed)).sum(axis=1)
    x, classes = x[totals.any(axis=1)], totals[totals.any(axis=1)].argmax(axis=1)
    earlier = [np.count_nonzero(classes[:index] == own) for index, own in enumerate(classes)]
    return x[np.argsort(earlier, kind="stable")[:count]]


def r_squared(found, expected):
    return 1 - np.square(found - expected).sum() / np.square(expected - expected.mean((0, 1))).sum()
