"""Models for the Cairo backend, and running many artifacts in one process of StarkWare's VM."""

import pickle
import subprocess

import nir
import numpy as np

import nmc
from nmc.backends.casm import simulator as casm
from nmc.interpreter.execution.runner import runnable

from . import ROOT, oracle
from .tensors import normal, tensor_model

DIGITS = ROOT / "examples" / "digits"
_BATCH = """
import json, pickle, sys
from pathlib import Path
jobs = pickle.load(sys.stdin.buffer)
sys.path.insert(0, jobs[0][0])
import numpy as np, run
answers = []
for folder, inputs in jobs:
    host = run.load(Path(folder), json.loads(Path(folder, "interface.json").read_text()))
    try:
        results = [y.tolist() for y in host.step([*map(np.array, inputs)], len(inputs[0]))]
    except run.Stopped as error:
        results = str(error)
    answers.append((results, host.machine.steps))
pickle.dump(answers, sys.stdout.buffer)
"""


def on_starkware(jobs):
    """For each folder and its inputs, as [count, ...]: the results as lists, and the steps."""
    plain = [(str(folder), [x.tolist() for x in inputs]) for folder, inputs in jobs]
    command = [oracle("cairo"), "-c", _BATCH]
    done = subprocess.run(command, input=pickle.dumps(plain), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)


def on_ours(program, inputs):
    """The same, on nmc's VM."""
    host = casm.host(runnable(program.module))
    return [y.tolist() for y in host.step(inputs, len(inputs[0]))], host.machine.steps


def lowered_until(name, model, **options):
    """The model as the backend's pass of that name leaves it."""
    from nmc.backends.casm import CasmBackend
    from nmc.driver.api import configure

    passes = CasmBackend().passes(configure("casm", 2, False, (), options.get("options")))
    last = [step.name for step in passes].index(name)
    return nmc.compile(model, "casm", backend_passes=passes[: last + 1], **options)


def classifier():
    return nmc.load(DIGITS / "digits.nir", dt=1e-3, reset="zero"), np.load(DIGITS / "inputs.npy")


def spiking(inputs, size, *, recurrent=False, readout=False, **options):
    rng, full = np.random.default_rng(0), lambda value: np.full(size, float(value))
    leak = {"r": full(5), "v_leak": full(0.1)}
    nodes = {
        "input": nir.Input(np.array([inputs])),
        "w": nir.Affine(rng.normal(1.2, 3, (size, inputs)) / inputs, rng.normal(0, 0.03, size)),
        "n": nir.CubaLIF(tau_syn=full(2e-3), tau_mem=full(5e-3), v_threshold=full(1), **leak),
        "output": nir.Output(np.array([size])),
    }
    edges = [("input", "w"), ("w", "n"), ("n", "v" if readout else "output")]
    if recurrent:
        nodes["back"] = nir.Linear(rng.normal(0, 0.5, (size, size)))
        edges += [("n", "back"), ("back", "n")]
    if readout:
        nodes |= {"v": nir.Linear(rng.normal(0, 1, (size, size))), "li": nir.LI(full(4e-3), **leak)}
        edges += [("v", "li"), ("li", "output")]
    graph = nir.NIRGraph(nodes, edges, type_check=False)
    return nmc.load(graph, **{"dt": 1e-3, "reset": "subtract"} | options)


def spikes(*shape, rate=0.3):
    return (np.random.default_rng(1).random(shape) < rate).astype(np.uint8)


def mlp():
    rng = np.random.default_rng(2)

    def write(ops, x):
        hidden = ops.apply("relu", ops.linear(x, normal(rng, 12, 8) / 3, normal(rng, 12) / 4))
        return ops.linear(hidden, normal(rng, 4, 12) / 3, normal(rng, 4))

    return tensor_model(write, (1, 8)), normal(rng, 32, 1, 8)


def scan(steps=10):
    rng = np.random.default_rng(3)
    a, b, c = rng.uniform(-0.9, 0.9, (2, 3)), normal(rng, 2, 3, 1), normal(rng, 2, 1, 3)
    model = tensor_model(lambda ops, x: ops.scan("diagonal", x, a, b, c)[0], (1, steps, 2))
    return model, normal(rng, 2, 1, steps, 2)
