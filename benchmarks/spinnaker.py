"""nmc's SpiNNaker mapper against sPyNNaker's: python benchmarks/spinnaker.py [--cpu]

Both map the same network of 10,000 neurons, on one core. --cpu counts CPU time, for a busy machine.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.sparse
from xdsl.dialects.builtin import ModuleOp

import nmc
from nmc.backends.spinnaker import SpinnakerBackend
from nmc.dialects import neuron
from nmc.dialects.arrays import Array
from nmc.dialects.text import new_context
from nmc.driver import api

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from harness import Missing, machine, oracle

clock = time.process_time if "--cpu" in sys.argv else time.perf_counter
LAYERS, SIZE, FAN_IN, ROUNDS = 10, 1000, 50, 3


def network():
    """Each layer hears the one before it, itself, and one other, through random synapses."""
    rng, names = np.random.default_rng(0), ["input", *(f"layer{k}" for k in range(LAYERS))]
    ops = [neuron.InputOp("input", neuron.Signal.of((SIZE,), (0, 1)))]
    params = {"decay": Array.of(0.9, np.float32), "threshold": Array.of(1, np.float32)}
    for k, name in enumerate(names[1:]):
        ops.append(neuron.PopulationOp(name, (SIZE,), neuron.Lif.of(), params))
        for pre, delay in ((names[k], 0), (name, 1), (names[1 + (3 * k + 5) % LAYERS], LAYERS)):
            matrix = scipy.sparse.random_array((SIZE, SIZE), density=FAN_IN / SIZE, rng=rng)
            matrix.data = rng.normal(0.02, 0.1, matrix.nnz).astype(np.float32)
            ops.append(neuron.ProjectionOp(pre, name, neuron.Sparse.of(matrix), delay))
    ops.append(neuron.OutputOp("output", names[-1], (SIZE,)))
    return nmc.Model(ModuleOp([neuron.NetworkOp("layers", 1e-3, ops)]))


def ours(model, folder):
    start = clock()
    program = nmc.compile(model, "spinnaker")
    program.save(folder)
    whole = clock() - start
    module, context = program.module.clone(), new_context()
    for op in list(next(op for op in module.ops if isinstance(op, neuron.NetworkOp)).body.ops):
        if not isinstance(op, neuron.Source | neuron.Projection | neuron.OutputOp):
            op.detach()
    steps = SpinnakerBackend().mapping_passes(api.configure("spinnaker", 2, False, (), None))
    start = clock()
    for step in steps:
        step.apply(context, module)
    mapping, written = clock() - start, json.loads((folder / "spinnaker.json").read_text())
    tables = [len(router["entries"]) for router in written["routers"]]
    return {"mapping": mapping, "whole": whole, "cores": len(written["cores"]), "tables": tables}


def theirs(folder):
    script = Path(__file__).parent / "peers" / "spynnaker_mapper.py"
    command = [oracle("spynnaker"), script, folder, *sys.argv[1:]]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def main():
    model = network()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "out"
        rounds = [(ours(model, folder), theirs(folder)) for _ in range(ROUNDS)]
    print(f"{machine()}, best of {ROUNDS}\n\n| | nmc | sPyNNaker | Ratio |\n|---|--:|--:|--:|")
    for key, title in (("mapping", "Mapping, s"), ("whole", "With the cores' data, s")):
        own, peer = (min(run[key] for run in runs) for runs in zip(*rounds, strict=True))
        print(f"| {title} | {own:.3f} | {peer:.3f} | {peer / own:.1f}x as fast |")
    own, peer = rounds[0]
    print(f"| Cores | {own['cores']} | {peer['cores']} | |")
    for title, total in (("Largest table", max), ("All entries", sum)):
        print(f"| {title} | {total(own['tables'])} | {total(peer['tables'])} | |")


if __name__ == "__main__":
    try:
        main()
    except Missing:
        sys.exit("error: this needs sPyNNaker: run `make oracles`")
