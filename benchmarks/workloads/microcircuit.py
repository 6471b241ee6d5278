"""The cortical microcircuit at full size: its rates, its memory, and its speed against NEST."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness
import numpy as np
import yaml

import nmc

from .brains import FOLDER

TITLE = "Microcircuit"
FILE, DROPPED, STEPS, THREADS = FOLDER / "microcircuit.yaml", 5000, 10_000, 2
PUBLISHED = 0.903, 2.965, 4.414, 5.876, 7.569, 8.633, 1.105, 7.829
FIRST_RUN = f"""
import resource, time
start = time.perf_counter()
import nmc
(model := nmc.load({str(FILE)!r})).run(steps=1, threads={THREADS})
print(time.perf_counter() - start)
model.run(steps={DROPPED + STEPS}, result="events", threads={THREADS})
print(1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def circuit():
    """What the example says, as arrays for the peer."""
    description = yaml.safe_load(FILE.read_text())
    cells, sources = description["populations"][:8], description["populations"][8:]
    names, rows = [cell["name"] for cell in cells], []
    for each in description["connections"][8:]:
        # The example says why its delays are a step longer than the paper's.
        means = each["weight"]["normal"][0], each["delay_ms"]["normal"][0] - 0.1
        ends = names.index(each["pre"]), names.index(each["post"])
        rows.append([*ends, each["pattern"]["total"], *means])
    rates = [float(source["params"]["rate"]) for source in sources]
    return {"sizes": [cell["size"] for cell in cells], "rates": rates, "connections": rows}


def worst(rates, others):
    error = np.abs(np.divide(rates, others) - 1).max()
    if not error <= 0.1:
        raise harness.Disagreement(f"rates of {np.round(rates, 2)} for {np.round(others, 2)}")
    return f"{error:.1%}"


def measure(rounds):
    built, peak = map(float, subprocess.check_output([sys.executable, "-c", FIRST_RUN]).split())
    model, arrays = nmc.load(FILE), circuit()
    events = model.run(steps=DROPPED + STEPS, result="events", threads=THREADS).values()
    rates = np.array([np.sum(each["step"] >= DROPPED) for each in events]) / arrays["sizes"]
    yield harness.remark(
        TITLE,
        f"built in {built:.0f} s, and run in {peak / 1e9:.1f} GB; "
        f"rates within {worst(rates, PUBLISHED)} of the published ones",
    )

    def ours(threads):
        """As for the peer, the first half second is left out."""
        times = [time.perf_counter()]
        for steps in (DROPPED, DROPPED + STEPS):
            model.run(steps=steps, result="events", threads=threads)
            times.append(time.perf_counter())
        return np.diff(times, 2).item()

    group = harness.Peers("nest", "nest_microcircuit.py", ["NEST"], [THREADS, DROPPED, STEPS])
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/circuit.npz", **arrays)
        with harness.serving(group, folder) as turn:
            # A time that is a difference has no best, so these are medians.
            turns = [(turn("NEST"), ours(THREADS), ours(1)) for _ in range(min(rounds, 3))]
        theirs, two, one = np.median(turns, axis=0)
        counts = np.split(np.load(f"{folder}/NEST.npy")[0], np.cumsum(arrays["sizes"])[:-1])
        nest = json.loads(Path(folder, "nest.json").read_text())
    check = (
        f"rates within {worst(rates, [*map(np.mean, counts)])}; NEST took {nest['built']:.0f} s "
        f"to build, and {nest['bytes'] / 1e9:.1f} GB"
    )
    yield harness.row(f"{TITLE}, 1 s, two threads", "NEST on two", theirs, two, 1, check)
    first, second = (model.run(steps=1000, result="counts", threads=k) for k in (1, THREADS))
    check = harness.compare(*(np.concatenate([*y.values()]) for y in (second, first)), tolerance=0)
    yield harness.row(f"{TITLE}, 1 s, two threads", "nmc on one", one, two, 1, check)
