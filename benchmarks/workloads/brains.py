"""CUBA and Brunel's network against Brian2, and the larger one on two threads."""

import tempfile
from functools import partial

import harness
import numpy as np

import nmc
from support import ROOT

from .threads import on_two

TITLE = "Large sparse networks"
FOLDER, STEPS = ROOT / "examples" / "brains", 10_000
NAMES = {"cuba": "CUBA", "brunel": "Brunel"}


def measure(rounds):
    for name, title in NAMES.items():
        model, title = nmc.load(FOLDER / f"{name}.yaml"), f"{title}, 1 s"

        def ours(threads=1, model=model):
            counts = model.run(steps=STEPS, result="counts", threads=threads)
            return np.concatenate([*counts.values()])

        group = harness.Peers("brian2", "brian2_brains.py", ["Brian2 standalone"], [name, STEPS])
        with tempfile.TemporaryDirectory() as folder, harness.serving(group, folder) as turn:
            rate, peer = ours().mean(), partial(turn, *group.names)
            times = harness.best_of(rounds, peer, harness.timed(ours))
            check = harness.same_rate(rate, np.load(f"{folder}/{group.names[0]}.npy").mean())
        yield harness.row(title, *group.names, *times, 1, check)
    yield on_two(title, ours, 1, 2 * rounds)
