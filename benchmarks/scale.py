"""Compiles large sparse networks from .mlir, and prints time and peak memory against size."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

FAN_IN, FAR, REACH, INPUTS = 100, 10, 450, 1000


def write_network(path, neurons):
    """A recurrent layer: 90 synapses into each neuron from its neighbours, 10 from anywhere."""
    from xdsl.dialects.builtin import ModuleOp

    from nmc.artifact.printed_ir import write_module
    from nmc.dialects.arrays import Array
    from nmc.dialects.neuron import (
        InputOp,
        Lif,
        NetworkOp,
        OutputOp,
        PopulationOp,
        ProjectionOp,
        Signal,
        Sparse,
    )
    from nmc.dialects.syntax import integer

    rng, near = np.random.default_rng(0), FAN_IN - FAR
    sources = np.empty((neurons, FAN_IN), np.int32)
    for first in range(0, neurons, 10_000):
        own = np.arange(first, min(first + 10_000, neurons))[:, None]
        # One source from each of several disjoint ranges, so that all are distinct.
        near_width, far_width = 2 * REACH // near, (neurons - 2 * REACH) // FAR
        local = np.arange(near) * near_width + rng.integers(near_width, size=(own.size, near))
        far = 2 * REACH + np.arange(FAR) * far_width + rng.integers(far_width, size=(own.size, FAR))
        sources[own[:, 0]] = np.sort((own - REACH + np.hstack([local, far])) % neurons, axis=1)

    def sparse(values, sources, columns):
        starts = np.arange(neurons + 1, dtype=np.int32) * (sources.size // neurons)
        return Sparse(
            Array.of(values), Array.of(sources.ravel()), Array.of(starts), integer(columns)
        )

    weights = rng.standard_normal(sources.size, np.float32) * np.float32(0.05)
    feed = (np.arange(neurons) * INPUTS // neurons).astype(np.int32)
    params = {"decay": Array.per_neuron(0.9), "threshold": Array.per_neuron(1)}
    ops = [
        InputOp("input", Signal.of((INPUTS,), (0, 1))),
        PopulationOp("layer", (neurons,), Lif.of(), params),
        ProjectionOp("input", "layer", sparse(np.full(neurons, 0.2, np.float32), feed, INPUTS)),
        ProjectionOp("layer", "layer", sparse(weights, sources, neurons), delay=1),
        OutputOp("output", "layer", (neurons,)),
    ]
    write_module(ModuleOp([NetworkOp("large", 1e-3, ops)]), path)


def compile_once(model, target, out):
    """CPU seconds and peak megabytes, mapped files included."""
    nmc = Path(sys.executable).with_name("nmc")
    process = subprocess.Popen(
        [nmc, "compile", model, "--target", target, "-o", out], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"nmc compile failed on {model}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--neurons", type=int, default=1_000_000)
    parser.add_argument("--targets", nargs="+", default=["loihi1", "loihi2"])
    parser.add_argument("--write", type=Path, help="only write the network, to this file")
    args = parser.parse_args()
    if args.write:
        return write_network(args.write, args.neurons)
    print(
        "| Target | Neurons | Synapses | Cores | Chips | CPU s | Against a tenth | Peak MB | "
        "Allowed MB |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        models = {size: Path(folder, f"{size}.mlir") for size in (args.neurons // 10, args.neurons)}
        for size, model in models.items():
            # In a process of its own, since a child's peak memory starts from its parent's.
            subprocess.run(
                [sys.executable, __file__, "--neurons", str(size), "--write", model], check=True
            )
        for target in args.targets:
            before = None
            for size, model in models.items():
                seconds, peak = compile_once(model, target, out := Path(folder, "out"))
                used = json.loads((out / "manifest.json").read_text())["resources"]
                allowed = 4 * Path(f"{model}.bin").stat().st_size / 1e6 + 500
                ratio, before = f"{seconds / before:.1f}x" if before else "", seconds
                print(
                    f"| {target} | {size:,} | {size * (FAN_IN + 1):,} | {used['cores']:,} | "
                    f"{used['chips']} "
                    f"| {seconds:.1f} | {ratio} | {peak:,.0f} | {allowed:,.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
