"""nmc.estimate against nmc.compile: the error in cores, and the ratio of processor times."""

import logging
import sys
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import nir
import numpy as np

import nmc
from support import DATA
from support.architectures import (
    DT,
    chain,
    clustered,
    lif,
    mobilenet,
    neurobench_dvs,
    neurobench_gsc,
)


def feed_forward(*sizes, density=1):
    rng, layers = np.random.default_rng(0), {}
    for k, shape in enumerate(zip(sizes[1:], sizes, strict=False)):
        weight = rng.normal(0, shape[1] ** -0.5, shape) * (rng.random(shape) < density)
        layers[f"fc{k}"] = nir.Affine(weight.astype(np.float32), rng.normal(0, 0.05, shape[0]))
        layers[f"lif{k}"] = lif(shape[:1])
    return nmc.load(chain(sizes[:1], layers), exporter="nir", dt=DT)


NEED_DATA = {
    "N-MNIST CNN": lambda: nmc.load(DATA / "cnn/cnn_sinabs.nir", exporter="nir", dt=1),
    "NeuroBench keywords": lambda: nmc.load(neurobench_gsc(), exporter="nir", dt=DT),
    "NeuroBench gestures": lambda: nmc.load(neurobench_dvs(), exporter="nir", dt=DT),
}
GENERATED = {
    "MobileNet, 32x32": lambda: nmc.load(mobilenet(32), exporter="nir", dt=DT),
    "MobileNet, 64x64": lambda: nmc.load(mobilenet(64), exporter="nir", dt=DT),
    "Recurrent, 2,000 at 10%": lambda: nmc.load(clustered(2000, 1, 0.1), exporter="nir", dt=DT),
    "Recurrent, 3,000 at 3%": lambda: nmc.load(clustered(3000, 1, 0.03), exporter="nir", dt=DT),
    "Recurrent, 8,000 at 0.4%": lambda: nmc.load(clustered(8000, 1, 0.004), exporter="nir", dt=DT),
    "Recurrent, 4,096 in 8 clusters": lambda: nmc.load(
        clustered(4096, 8, 0.1, 0.001), exporter="nir", dt=DT
    ),
    "Recurrent, 4,096 in 16 clusters": lambda: nmc.load(clustered(), exporter="nir", dt=DT),
    "Recurrent, 6,000 in 60 clusters": lambda: nmc.load(
        clustered(6000, 60, 0.3, 0.0002), exporter="nir", dt=DT
    ),
    "Dense, 2312-3000-500-10": lambda: feed_forward(2312, 3000, 500, 10),
    "Dense, 10000-300-10": lambda: feed_forward(10000, 300, 10),
    "Sparse, 1000-4000-4000-10 at 5%": lambda: feed_forward(1000, 4000, 4000, 10, density=0.05),
}


def best(call, seconds):
    """The least processor time of a call, repeated for about `seconds`; and its result."""
    times = []
    while sum(times) < seconds:
        start = time.process_time()
        result = call()
        times.append(time.process_time() - start)
    return min(times), result


def main():
    logging.disable(logging.WARNING)
    print("| Network | Target | Cores | Estimate | Error | Method | Time, ms | As fast |")
    print("|---|---|--:|--:|--:|---|--:|--:|")
    for title, load in ((NEED_DATA if DATA.exists() else {}) | GENERATED).items():
        if not all(word in title for word in sys.argv[1:]):
            continue
        model = load()
        for target in ("loihi1", "loihi2"):
            try:
                slow, program = best(partial(nmc.compile, model, target), 0.6)
            except nmc.NmcError as error:
                assert not nmc.estimate(model, target).fits
                print(f"| {title} | {target} | `{error.code}` | the same | | | | |")
                continue
            fast, guess = best(partial(nmc.estimate, model, target), 0.15)
            cores = program.manifest["resources"]["cores"]
            print(
                f"| {title} | {target} | {cores} | {guess.cores} | {guess.cores / cores - 1:+.0%} "
                f"| {guess.method} | {1e3 * fast:,.1f} | {slow / fast:,.0f}x |",
                flush=True,
            )


if __name__ == "__main__":
    main()
