"""`nmc run` on camera recordings of two lengths: python benchmarks/long_recording.py"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

EVENTS_A_SECOND, LENGTHS = 1_000_000, (3, 30)
FLAGS = "--bin-width 1000 --crop 80,0,480,480 --downscale 4"
MODEL = """model m(x: f32[time, 2, 120, 120], dt = 1e-3) {
  return lif(sum_pool2d(x, 4), decay=0.9)
}"""
DECODE = "import faery, sys; sum(map(len, faery.events_stream_from_file(sys.argv[1])))"


def write(path, seconds):
    """Prophesee's DAT: a header, then a time and an address in 32 bits each."""
    rng, count = np.random.default_rng(0), EVENTS_A_SECOND // 10
    with path.open("wb") as file:
        file.write(b"% Version 2\n% Width 640\n% Height 480\n\x0c\x08")
        for start in range(0, seconds * 10**6, 10**5):
            p, y, x = (rng.integers(0, size, count) for size in (2, 480, 640))
            t = np.sort(rng.integers(start, start + 10**5, count))
            file.write(np.stack([t, p << 28 | y << 14 | x], axis=1).astype("<u4").tobytes())


def measured(*command):
    """The CPU seconds and the peak MiB of a process."""
    process = subprocess.Popen([*map(str, command)])
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**10


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        model, x, y = (Path(name) / file for file in ("m.nmc", "x.dat", "y.npy"))
        model.write_text(MODEL)
        for seconds in LENGTHS:
            write(x, seconds)
            nmc = Path(sys.executable).with_name("nmc")
            time, peak = measured(nmc, "run", model, "-i", x, "-o", y, *FLAGS.split())
            decoding = measured(sys.executable, "-c", DECODE, x)
            spikes = np.load(y, mmap_mode="r")
            assert len(spikes) == seconds * 1000 and spikes[-100:].any()
            print(
                f"{seconds} s, {x.stat().st_size / 1e6:.0f} MB: {time:.1f} s and {peak:.0f} MiB, "
                f"{time / decoding[0]:.1f}x and {peak / decoding[1]:.1f}x of faery's decoding alone"
            )
