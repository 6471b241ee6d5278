"""Models and files of kinds that the generators in `support` do not produce."""

import runpy

import nir
import numpy as np
import pytest
from xdsl.context import Context

import nmc
from nmc.lowering.loops.conversion import ConvertNeuronToLoops
from support import command, nir_semantics

RNG = np.random.default_rng(0)


def chain(inputs, *layers):
    outputs = layers[-1].output_type["output"]
    return nir.NIRGraph.from_list(nir.Input(np.array([inputs])), *layers, nir.Output(outputs))


def integrate_and_fire(size):
    return nir.IF(r=np.ones(size), v_threshold=np.ones(size))


@pytest.mark.parametrize("target", ["loihi1", "loihi2"])
def test_a_sum_that_only_equals_a_threshold_does_not_fire(target):
    graph = chain(3, nir.Linear(np.ones((2, 3))), nir.Threshold(np.array([1.0, 2.0])))
    x = RNG.random((2, 60, 3)) < 0.5
    y = nmc.compile(nmc.load(graph, dt=1), target).run(x, engine="reference")
    np.testing.assert_array_equal(y, x.sum(axis=2, keepdims=True) > [1, 2])


@pytest.mark.parametrize("target", ["cpu", "loihi2"])
def test_a_pruned_layer_skips_its_zeros(target):
    weight = RNG.integers(-4, 8, (300, 300)) / 8 * (RNG.random((300, 300)) < 0.02)
    graph, x = (
        chain(300, nir.Linear(weight), integrate_and_fire(300)),
        RNG.random((2, 20, 300)) < 0.2,
    )
    program = nmc.compile(nmc.load(graph, dt=1), target)
    expected = nir_semantics.run(graph, x, 1)
    assert expected.mean() > 0.05
    np.testing.assert_array_equal(program.run(x), expected)
    ConvertNeuronToLoops().apply(Context(), program.module)
    assert "_starts" in str(program)


def test_run_py_gives_counts_for_an_input_on_copied_wires(tmp_path, monkeypatch):
    x = RNG.integers(0, 4, (2, 5, 3))
    model = nmc.load(chain(3, nir.Linear(np.eye(3)), integrate_and_fire(3)), dt=1)
    nmc.compile(model, "loihi1", calibrate=x, probes=["input"]).save(folder := tmp_path / "out")
    monkeypatch.syspath_prepend(folder)
    ports = runpy.run_path(str(folder / "lava_ports.py"))
    network = ports["load_network"](folder)
    wires, leading = ports["to_wires"](network, {"input": x})
    assert wires["input"].shape == (2, 5, 9)
    (probe,) = (entry for entry in network["results"] if "probe" in entry)
    counts = ports["from_wires"](folder, network, probe, wires["input"], leading)
    np.testing.assert_array_equal(counts, x.astype(np.float32), strict=True)


def test_a_damaged_table_of_strings_is_refused(tmp_path):
    nir.write(path := tmp_path / "net.nir", chain(3, integrate_and_fire(3)))
    data = bytearray(path.read_bytes())
    first_entry = data.index(b"GCOL") + 16
    data[first_entry : first_entry + 16] = bytes(16)
    path.write_bytes(data)
    # In a process of its own, since the HDF5 library would never return.
    done = command("nmc-opt", path, timeout=60)
    assert done.returncode == 1
    assert f"its table of strings breaks at byte {first_entry}" in done.stderr
