"""A 700-512 LIF layer with a delay for each synapse, against hand-written C."""

import ctypes
from functools import partial
from pathlib import Path

import harness
import numpy as np

import nmc

from .recurrent import HIDDEN, INPUTS, STEPS, inputs, weights

TITLE = "A delay for each synapse"
BATCH = 8


def model(matrix, delays):
    populations = [
        {"name": "x", "size": INPUTS, "model": "input"},
        {"name": "y", "size": HIDDEN, "params": {"decay": 0.9, "threshold": 1}},
    ]
    connection = {"pre": "x", "post": "y", "weight": matrix.T, "delay_ms": delays.T}
    return nmc.load(
        {"dt_ms": 1, "populations": populations, "connections": [connection], "outputs": ["y"]}
    )


def measure(rounds):
    function = harness.baseline(Path(__file__).parents[1] / "peers" / "delays.c").layer
    function.argtypes, function.restype = [ctypes.c_void_p] * 4 + [ctypes.c_int] * 3, None
    matrix, x, y = weights()[0], inputs(BATCH), np.zeros((BATCH, STEPS, HIDDEN), np.uint8)
    for count in (8, 32, 64):
        delays = np.random.default_rng(0).integers(0, count, matrix.shape)
        places = (delays * HIDDEN + np.arange(HIDDEN)).astype(np.uint32)
        peer = partial(
            function, *(a.ctypes.data for a in (matrix, places, x, y)), BATCH, STEPS, count
        )
        ours = partial(nmc.compile(model(matrix, delays)).run, x)
        peer()
        verdict = harness.compare(ours(), y, 0.02)
        times = harness.best_of(rounds, harness.timed(peer), harness.timed(ours))
        yield harness.row(f"{TITLE}, of {count}", "Hand-written C", *times, BATCH, verdict)
