"""Networks whose weights an analogue chip holds exactly, and its tables as plain rows."""

import csv
import tempfile
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp

import nmc
from nmc.backends.registry import get_backend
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
    Weights,
)
from nmc.dialects.neuron.weights import sparse_module
from nmc.driver.pipelines import run_passes
from nmc.lowering.analogue.sharing import THRESHOLD
from nmc.lowering.set_target import set_target
from nmc.targets import load_target

from . import ROOT

DIGITS = ROOT / "examples" / "digits"


def digits():
    """The IF classifier, its inputs and their labels."""
    model = nmc.load(DIGITS / "digits_if.nir", dt=1e-3, reset="zero")
    return model, np.load(DIGITS / "inputs.npy"), np.load(DIGITS / "labels.npy")


def network(sizes, weights, delay=0, **params):
    """The first of `sizes` is the input and the last the output. `weights` is by (pre, post)."""
    (first, wires), *layers = sizes.items()
    params = {key: Array.per_neuron(own) for key, own in ({"threshold": 1} | params).items()}
    ops = [InputOp(first, Signal.of((wires,), (0, 1)))]
    ops += [PopulationOp(name, (size,), Lif.of(), params) for name, size in layers]
    for (pre, post), own in weights.items():
        if not isinstance(own, Weights):
            own = Sparse.of(sparse_module().csr_array(own).astype(np.float32))
        ops.append(ProjectionOp(pre, post, own, delay))
    ops.append(OutputOp("y", layers[-1][0], (layers[-1][1],)))
    return ModuleOp([NetworkOp("net", 1e-3, ops)])


def synapses(sizes, weights):
    """Each weight in the chip's units, by the index of its source and its target."""
    starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
    found = {}
    for (pre, post), own in weights.items():
        own = (own.matrix() if isinstance(own, Weights) else sparse_module().csr_array(own)).tocoo()
        for row, column, value in zip(own.row, own.col, own.data, strict=True):
            if value:
                found[starts[pre] + column, starts[post] + row] = round(value * THRESHOLD)
    return found


def read_tables(folder):
    tables = {}
    for path in Path(folder).glob("*.csv"):
        rows = csv.DictReader(path.read_text().splitlines())
        tables[path.stem] = [{key: int(cell) for key, cell in row.items()} for row in rows]
    return tables


def emitted_tables(name, sizes, weights, core_size=None, **section):
    """Map a network as it stands, with a tick for each hop and every neuron kept."""
    target = load_target(name)
    changes = {name: getattr(target, name).model_copy(update=section)}
    if core_size:
        limit = {"max_neurons_per_core": core_size}
        changes["capabilities"] = target.capabilities.model_copy(update=limit)
    backend, module = get_backend(name), network(sizes, weights, delay=1)
    config = backend.configure(target.model_copy(update=changes))
    set_target(module, config.target)
    passes = backend.passes(config)
    run_passes(module, passes[[step.name for step in passes].index("partition") :])
    with tempfile.TemporaryDirectory() as folder:
        backend.emit(module, Path(folder), config)
        return read_tables(folder)


def edit(path, column, change, rows=slice(None)):
    head, *lines = (line.split(",") for line in path.read_text().splitlines())
    for cells in lines[rows]:
        cells[head.index(column)] = str(change(int(cells[head.index(column)])))
    path.write_text("".join(",".join(cells) + "\n" for cells in (head, *lines)))


def spikes(*shape, rate=0.3):
    return (np.random.default_rng(0).random(shape) < rate).astype(np.float32)


def notes(program, kind):
    return [note["text"] for note in program.manifest["approximations"] if note["kind"] == kind]
