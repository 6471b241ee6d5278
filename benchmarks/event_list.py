"""Reading a long CSV list of events, beside np.loadtxt: python benchmarks/event_list.py"""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import nmc
from nmc.driver.data_files import read_inputs

EVENTS, SHAPE, WIDTH = 4_200_000, (2, 34, 34), 10_000


def write(path):
    rng = np.random.default_rng(0)
    columns = [rng.integers(0, size, EVENTS) for size in SHAPE]
    rows = np.c_[*columns, np.sort(rng.integers(10**7, 2 * 10**7, EVENTS))]
    np.savetxt(path, rows, "%d", ",", header="p,y,x,t", comments="")


def with_nmc(path):
    model = nmc.load("model m(x: f32[time, 2, 34, 34], dt = 1e-3) { return x }")
    return read_inputs(path, model, WIDTH)


def with_numpy(path):
    columns = np.loadtxt(path, np.int64, delimiter=",", skiprows=1).T
    return nmc.bin_events(dict(zip("pyxt", columns, strict=True)), SHAPE, WIDTH)


def measured(job, path):
    start, result = time.process_time(), job(path)
    return result, time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def alone(job, path):
    """In a process of its own, so that the peak of memory is this job's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(measured, job, path).result()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        alone(write, path := Path(folder) / "events.csv")
        frames, seconds, peak = alone(with_nmc, path)
        expected, their_seconds, their_peak = alone(with_numpy, path)
        assert frames.sum() == EVENTS and np.array_equal(frames, expected)
        print(
            f"{path.stat().st_size / 1e6:.0f} MB: {seconds:.1f} s and {peak / 2**20:.2f} GiB, "
            f"{seconds / their_seconds:.1f}x and {peak / their_peak:.2f}x of np.loadtxt's"
        )
