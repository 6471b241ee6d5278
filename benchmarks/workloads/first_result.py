"""From a file to its first result, with no kernel cache, against a model a tenth of the size."""

import itertools
import logging
import os
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import harness
import numpy as np

import nmc
from support import deep_models

TITLE = "First result"
SIDE_BY_SIDE = partial(deep_models.description, chained=False)
CASES = [
    ("layers", deep_models.description, "cpu", (20, 200, 2000)),
    ("populations", SIDE_BY_SIDE, "cpu", (20, 200, 2000)),
    ("ONNX layers", deep_models.onnx_layers, "cpu", (20, 200, 2000)),
    ("layers", deep_models.description, "loihi2", (20, 200)),
    ("populations", SIDE_BY_SIDE, "spinnaker", (20, 200)),
    ("layers", deep_models.description, "memxbar", (20, 200)),
]


def joined(y):
    return np.concatenate([*y.values()], axis=-1) if isinstance(y, dict) else y


def first_result(path, target, checks):
    """Gives the seconds. The first time, it holds the result to the reference engine's."""
    is_tensor = path.suffix == ".onnx"
    x = deep_models.spikes(1).astype(np.float32) if is_tensor else deep_models.spikes()
    start = time.perf_counter()
    y = joined((program := nmc.compile(nmc.load(path), target)).run(x))
    seconds = time.perf_counter() - start
    if path not in checks:
        check = (
            partial(harness.close, tolerance=1e-4)
            if is_tensor
            else partial(harness.compare, tolerance=0)
        )
        checks[path] = check(y, joined(program.run(x, engine="reference")))
    return seconds


def measure(rounds):
    quiet = mock.patch.object(logging.getLogger("nmc"), "disabled", True)
    with mock.patch.dict(os.environ, NMC_CACHE="off"), quiet, tempfile.TemporaryDirectory() as own:
        for what, write, target, counts in CASES:
            paths, checks = [write(Path(own), count) for count in counts], {}
            turns = [partial(first_result, path, target, checks) for path in paths]
            turns[0]()  # Imports would flatter the ratio.
            times = harness.best_of(min(rounds, 2), *turns)
            for fewer, more in itertools.pairwise(range(len(counts))):
                title = f"{counts[more]:,} {what} on `{target}`, from file to first result"
                peer, check = f"{counts[fewer]:,} of them", checks[paths[more]]
                yield harness.row(title, peer, times[fewer], times[more], 1, check)
