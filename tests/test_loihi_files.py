"""Writing Loihi artifacts and reading them back, without Lava."""

import json
import time
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest

from nmc.artifact import store
from nmc.backends.loihi import files
from nmc.dialects.arrays import Array
from nmc.dialects.loihi import SynapsesOp
from nmc.dialects.neuron import OutputOp, Sparse
from nmc.dialects.syntax import integer
from nmc.dialects.text import to_text
from nmc.interpreter.execution.runner import Runner
from nmc.support.diagnostics import NmcError
from support import loihi_networks as networks
from support.loihi_networks import cuba, dense, spikes


def write(module, folder):
    folder.mkdir(exist_ok=True)
    return files.write(module.body.block.first_op, folder)["netx"]


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("make", [networks.extremes, networks.formats, networks.odd_ports])
def test_round_trip(tmp_path, make):
    module, _ = make()
    module.body.block.first_op.sources.popitem()[1].rescale("voltage", 0.1, 0.3)
    write(module, tmp_path)
    before, after = (sorted(to_text(m).splitlines()) for m in (module, files.read(tmp_path)))
    assert before == after


def test_kernels_that_lava_cannot_convolve_become_sparse(tmp_path):
    module, x = networks.convolutions()
    write(module, tmp_path)
    connections = json.loads((tmp_path / "network.json").read_text())["connections"]
    assert [entry["process"] for entry in connections] == [
        "Conv",
        "Sparse",
        "DelaySparse",
        "Sparse",
    ]
    before, after = (Runner(m, "reference").run(x)["b"] for m in (module, files.read(tmp_path)))
    assert before.any()
    np.testing.assert_array_equal(before, after)


def test_files_hold_no_time_and_no_name_of_the_model(tmp_path):
    write(networks.conv_chain()[0], tmp_path / "first")
    time.sleep(1.1)  # HDF5 would count whole seconds
    write(files.read(tmp_path / "first"), tmp_path / "second")
    assert contents(tmp_path / "first") == contents(tmp_path / "second")
    write(networks.odd_ports()[0], tmp_path / "odd")
    others = {path.name for path in contents(tmp_path / "odd") if not path.stem.isdigit()}
    scripts = {path.name for path in Path(files.__file__).parent.glob("scripts/*.py")}
    assert others == {
        "network.json",
        "lava_ports.py",
        "stage_files.py",
        "model_inputs.py",
        *scripts,
    }


def test_large_sparse_weights_are_not_copied(tmp_path):
    size, fan_in = 20_000, 100
    sources = np.tile(np.arange(fan_in, dtype=np.int32), size)
    starts = np.arange(size + 1, dtype=np.int32) * fan_in
    weights = Sparse(
        *map(Array.of, (np.full(sources.size, 2, np.int16), sources, starts)), integer(size)
    )
    module = networks.module(
        spikes(size),
        cuba("n", size),
        SynapsesOp("x", "n", weights, 1, 0, 8),
        OutputOp("y", "n", (size,)),
    )
    tracemalloc.start()
    netx = write(module, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weights.values.nbytes
    assert "full matrices" in netx["reason"]


def leaves(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from leaves(child)


def test_edits_never_crash(tmp_path):
    write(networks.convolutions()[0], tmp_path)
    path = tmp_path / "network.json"
    document = json.loads(path.read_text())
    del document["connections"][2:], document["netx"]
    refused = 0
    for node, key in list(leaves(document)):
        kept = node[key]
        for node[key] in (None, "text", -1, 1e300, [[]]):
            store.save_document(path, document)
            try:
                files.read(tmp_path)
            except NmcError:
                refused += 1
        node[key] = kept
    assert refused > 400

    document["neurons"][0]["parameters"]["dv"] = 4096
    store.save_document(path, document)
    with pytest.raises(NmcError, match=r"network\.json.*expected 'dv' in 0\.\.4095, found 4096"):
        files.read(tmp_path)


def one_layer(*synapses):
    return networks.module(spikes(2), cuba("n", 1), *synapses, OutputOp("y", "n", (1,)))


@pytest.mark.parametrize(
    ("synapses", "reason"),
    [
        ([("x", [[254, -2]], 1, 1)], "span -4..508"),
        ([("x", [[3, 1]], 1, -1)], "fractional weights"),
        ([("x", [[254, -2]], 1, 0), ("x", [[0, 1]], 1, 0)], "9 bits"),
        ([("x", [[-128, -2]], 1, 0)], "to -256, which Lava clips"),
        ([("x", [[0, 0]], 1, 0)], "all zero"),
        ([("x", [[2, 2]], 1, 0), ("x", [[2, 0]], 2, 0)], "several delays"),
        ([("x", [[2, 2]], 1, 0), ("n", [[2]], 2, 0)], "cannot delay"),
        ([("n", [[2]], 1, 0)], "chains only"),
    ],
)
def test_no_netx_file_unless_it_is_exact(tmp_path, synapses, reason):
    netx = write(one_layer(*(dense(pre, "n", *rest) for pre, *rest in synapses)), tmp_path)
    assert netx["file"] is None and reason in netx["reason"]
    assert not (tmp_path / "network.net").exists()


def test_netx_keeps_convolutions(tmp_path):
    write(networks.conv_chain()[0], tmp_path)
    with h5py.File(tmp_path / "network.net") as file:
        kinds = [layer["type"][()].decode() for layer in file["layer"].values()]
    assert kinds == ["input", "conv", "conv", "flatten", "dense_rec"]
