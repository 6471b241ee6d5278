"""Prints what four published networks keep of their float results on Loihi 2, and at what cost."""

import logging
import sys
from pathlib import Path

import numpy as np

import nmc

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support import DATA, published, stimuli

# The inputs that are scored, and those that calibrate.
NETWORKS = {"keywords": (1000, 100), "gestures": (200, 32), "speck_gestures": (100, 32)}


def row(name, inputs, score):
    network = getattr(published, name)()
    model = nmc.load(network.net, **network.arguments())
    x, sample = inputs(model)
    exact, cells = model.run(x), []
    declared = {"input_min": int(x.min()), "input_max": int(x.max())}
    for request in ({"options": declared}, {"opt_level": 3, "calibrate": sample}):
        program = nmc.compile(model, "loihi2", **request)
        cells += [score(program.run(x), exact), program.manifest["resources"]["cores"]]
    print(f"| {name} | {' | '.join(map(str, cells))} |", flush=True)


def same_class(found, exact):
    return f"{np.mean(found.sum(axis=1).argmax(axis=1) == exact.sum(axis=1).argmax(axis=1)):.1%}"


def main():
    if not DATA.exists():
        sys.exit("this needs the trained weights: set NMC_DATA to their folder")
    logging.getLogger("nmc").setLevel(logging.ERROR)
    print("| Network | Default | Cores | `-O3 --calibrate` | Cores |\n|---|--:|--:|--:|--:|")
    for name, counts in NETWORKS.items():

        def inputs(model, name=name, counts=counts):
            return (stimuli.varied(model, name, count, seed) for seed, count in enumerate(counts))

        row(name, inputs, same_class)
    row(
        "primate",
        lambda _: (stimuli.cortex(50, seed) for seed in (0, 1)),
        lambda found, exact: f"{stimuli.r_squared(found, exact):.4f}",
    )


if __name__ == "__main__":
    main()
