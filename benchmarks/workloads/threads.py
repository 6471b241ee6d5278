"""A batch on two threads, against the same on one."""

import os
from functools import partial

import harness
import numpy as np

import nmc

from . import cnn, recurrent

TITLE = "Two threads"


def on_two(title, run, samples, calls):
    one, two = (partial(run, threads=threads) for threads in (1, 2))
    check = harness.compare(two(), one(), tolerance=0)
    # On a shared host, one core is at its best far more often than two are at once.
    turns = [harness.timed(call, at_least=0) for call in (one, two)]
    times = np.median([[turn() for turn in turns] for _ in range(calls)], axis=0)
    return harness.row(f"{title}, two threads", "nmc on one", *times, samples, check)


def measure(rounds):
    if (os.cpu_count() or 1) < 2:
        raise harness.Missing("needs two cores")
    program = nmc.compile(recurrent.model(), "cpu")
    yield on_two(
        f"{recurrent.TITLE}, batch 64", partial(program.run, recurrent.inputs(64)), 64, 20 * rounds
    )
    yield on_two(cnn.TITLE, partial(cnn.program().run, cnn.inputs()), 64, 20 * rounds)
