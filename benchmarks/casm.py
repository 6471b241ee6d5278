"""Steps of the Cairo VM, which are what a proof costs: python benchmarks/casm.py"""

from pathlib import Path

import numpy as np

import nmc
from nmc.backends.casm import simulator as casm
from nmc.interpreter.execution.runner import runnable

DIGITS = Path(__file__).resolve().parents[1] / "examples" / "digits"


def run(program, samples):
    """The results, and the mean steps of a run."""
    host, results = casm.host(runnable(program.module)), []
    for x in samples:
        host.reset()
        results += host.step([x], len(x))
    return np.stack(results), host.machine.steps / len(samples)


def main():
    model = nmc.load(DIGITS / "digits.nir", dt=1e-3, reset="zero")
    x, labels = np.load(DIGITS / "inputs.npy"), np.load(DIGITS / "labels.npy")
    programs = [nmc.compile(model, "casm", opt_level=level) for level in range(3)]
    steps = [run(program, x[:10])[1] for program in programs]
    for level, count in enumerate(steps):
        print(f"-O{level}: {count:,.0f} steps a sample, {count / steps[0]:.3f} of -O0")
    for active in (0, 16, 32, 64):
        frames = np.broadcast_to(np.arange(64) < active, (1, 12, 64))
        print(f"{active} input spikes: {run(programs[2], frames)[1] / 12:,.0f} steps a time step")
    for name, y in (("casm", run(programs[2], x)[0]), ("float", model.run(x))):
        print(f"{name}: accuracy {np.mean(y.sum(1).argmax(1) == labels):.0%}, {y.sum():.0f} spikes")


if __name__ == "__main__":
    main()
