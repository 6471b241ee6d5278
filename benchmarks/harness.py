"""What workloads share: finding peers, taking turns, checking results, and the table's rows."""

import contextlib
import ctypes
import importlib
import math
import os
import platform
import re
import subprocess
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from support import DATA, ORACLES, ROOT

BASELINES = Path(os.environ.get("NMC_BASELINES", ROOT.parent / "shared" / "baselines"))
PEERS = Path(__file__).parent / "peers"
HEADER = (
    "| Workload | Peer | Peer, ms/sample | nmc, ms/sample | nmc against the peer | Check |\n"
    "|---|---|--:|--:|---|---|"
)


class Missing(Exception):
    """A peer or its data is not on this machine."""


class Disagreement(Exception):
    """The contenders did not compute the same thing, so their times mean nothing."""


def machine():
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.machine()


def data(relative):
    if not (DATA / relative).exists():
        raise Missing(f"needs {relative}: set NMC_DATA to the folder of real models")
    return DATA / relative


def oracle(name):
    if not (ORACLES / name / "ready").exists():
        raise Missing(f"needs the {name} environment, which `make bench` builds")
    return ORACLES / name / "bin" / "python"


def baseline(file, *options):
    """A hand-written C file, built for this processor and loaded."""
    if not (BASELINES / file).exists():
        raise Missing(f"needs {file}: set NMC_BASELINES to its folder")
    compiler, flags = os.environ.get("CC", "gcc"), ["-O3", "-march=native", "-shared", "-fPIC"]
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/baseline.so"
        try:
            subprocess.check_call([compiler, *flags, *options, BASELINES / file, "-o", library])
        except (OSError, subprocess.CalledProcessError):
            raise Missing(f"{compiler} could not build {file}") from None
        return ctypes.CDLL(library)


def timed(call, at_least=0.2):
    """A contender: one turn calls `call` for `at_least` seconds, and gives its best time."""

    def turn():
        best, deadline = math.inf, time.perf_counter() + at_least
        while best == math.inf or time.perf_counter() < deadline:
            start = time.perf_counter()
            call()
            best = min(best, time.perf_counter() - start)
        return best

    return turn


def best_of(rounds, *contenders):
    """The best time of each. They take turns, so that a change in load reaches them all."""
    return np.min([[turn() for turn in contenders] for _ in range(rounds)], axis=0)


class Peers(NamedTuple):
    """Contenders that one script in peers/ serves, in an oracle's environment."""

    oracle: str
    script: str
    names: Sequence[str]
    arguments: Sequence[object] = ()


@contextlib.contextmanager
def serving(group, folder):
    """Starts the group's script in a folder. Gives a function that has one of them take a turn."""

    def turn(name):
        with contextlib.suppress(BrokenPipeError):
            os.write(worker.stdin.fileno(), f"{name}\n".encode())
        if not (answer := worker.stdout.readline()):
            raise Disagreement(f"{name} stopped with an error")
        return float(answer)

    command = [oracle(group.oracle), PEERS / group.script, *map(str, group.arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, **pipes) as worker:
        yield turn


def against_peers(title, rounds, ours, x, groups, arrays=None):
    """A row for each peer. Its folder holds x.npy, and an .npz file for each of `arrays`."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        np.save(f"{folder}/x.npy", x)
        for name, content in (arrays or {}).items():
            np.savez(f"{folder}/{name}.npz", **content)
        peers = {}
        for group in groups:
            try:
                turn = stack.enter_context(serving(group, folder))
            except Missing as reason:
                yield remark(title, f"skipped: {reason}")
                continue
            for name in group.names:
                peers[name] = partial(turn, name)
                peers[name]()  # Some compile in their first turn.
        counts = ours().sum(axis=1)
        *times, seconds = best_of(rounds, *peers.values(), timed(ours))
        for name, theirs in zip(peers, times, strict=True):
            check = compare(counts, np.load(f"{folder}/{name}.npy"), tolerance=0.02)
            yield row(title, name, theirs, seconds, len(x), check)


def compare(ours, theirs, tolerance):
    """Check two arrays of spikes, allowing `tolerance` of the peer's count to differ."""
    total = int(theirs.sum())
    if ours.shape != theirs.shape:
        raise Disagreement(f"shapes {ours.shape} and {theirs.shape}")
    differing = int(np.abs(ours.astype(np.int64) - theirs.astype(np.int64)).sum())
    verdict = f"{differing:,} of {total:,} spikes differ"
    if not total or differing > tolerance * total:
        raise Disagreement(verdict)
    return verdict


def same_rate(ours, theirs):
    """Check the mean rates of two draws of a random network."""
    verdict = f"{ours:.2f} Hz, and {theirs:.2f}"
    if not abs(ours - theirs) < 0.1 * theirs:
        raise Disagreement(verdict)
    return verdict


def close(ours, theirs, tolerance):
    """Check two arrays of real numbers."""
    error, scale = np.abs(ours - theirs).max(), np.abs(theirs).max()
    verdict = f"off by {error:.1e} on values up to {scale:.3g}"
    if not error <= tolerance < scale:
        raise Disagreement(verdict)
    return verdict


def package(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        raise Missing(f"needs {name}, which `make bench` installs") from None


def row(title, peer, peer_seconds, seconds, samples, check):
    times = (_three_digits(1e3 * value / samples) for value in (peer_seconds, seconds))
    if seconds < peer_seconds:
        ratio = f"{_three_digits(peer_seconds / seconds)}x as fast"
    else:
        ratio = f"{_three_digits(seconds / peer_seconds)}x the time"
    return f"| {' | '.join((title, peer, *times, ratio, check))} |"


def remark(title, text):
    return f"| {title} | | | | | {text} |"


def _three_digits(value):
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"
