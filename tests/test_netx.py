"""netx files as models, against lava-dl's own reader under Lava."""

import os
import random
import subprocess

import h5py
import numpy as np
import pytest

import nmc
from support import ROOT, data, oracle
from support.commands import call
from support.damage import damaged
from support.lava_runs import ENGINES, agreed
from support.spikes import assert_spikes_near

SEEDS = int(os.environ.get("NMC_SEEDS", "1"))
CUBA = {"type": "CUBA", "iDecay": 2048, "vDecay": 700, "vThMant": 150, "refDelay": 1}
SDNN = {"type": "SDNN", "vThMant": 2, "activation": "relu"}
TURN = {"sinDecay": 1500, "cosDecay": 3500, "vThMant": 60}


def numbers(*shape, low=-20, high=40, step=2):
    return step * np.random.default_rng(shape).integers(low, high, shape).astype(np.float32)


def dense(rows, columns, neuron=CUBA, **more):
    layer = {"type": "dense", "shape": [rows], "weight": numbers(rows, columns), "neuron": neuron}
    return layer | more


def conv(shape, channels, **more):
    kernel = numbers(shape[0], channels, 3, 2)
    geometry = {"stride": [2, 1], "padding": [1, 0], "dilation": [1, 1], "groups": 1}
    return {"type": "conv", "shape": shape, "weight": kernel, "neuron": CUBA, **geometry, **more}


def resonating(rows, columns, kind):
    parts = {"real": numbers(rows, columns), "imag": numbers(rows, columns, high=20)}
    return dense(rows, columns, {"type": kind, **TURN}, weight=parts)


def extremes():
    weight = numbers(8, 12, low=-90, high=127)
    weight[0, :2] = -256, 254
    return weight


IMAGE = {"type": "input", "shape": [2, 6, 5]}
NETWORKS = {
    "delays": [
        dense(8, 12, weight=extremes(), delay=numbers(8, 12, low=0, high=20, step=1)),
        dense(7, 8, delay=numbers(7, low=0, high=9, step=1), bias=numbers(7, high=20, step=1)),
        dense(7, 7, type="dense_rec", weight_rec=numbers(7, 7, low=-30, high=20, step=1)),
    ],
    "images": [
        IMAGE,
        conv([4, 3, 4], 2, bias=numbers(4, high=10)),
        {"type": "flatten"},
        dense(5, 48, CUBA | {"iDecay": 4096, "vDecay": 4096}),
    ],
    "sigma_delta": [
        IMAGE | {"neuron": SDNN},
        conv([4, 3, 4], 2, neuron=SDNN, bias=numbers(4)),
        {"type": "flatten"},
        dense(3, 48, SDNN | {"sigma_output": True}, weight=numbers(3, 48, low=-3, high=4)),
    ],
    "resonators": [resonating(8, 12, "RF_PHASE"), resonating(6, 8, "RF_IZHIKEVICH")],
}


def saved(folder, layers):
    def put(group, entries):
        for key, value in entries.items():
            if isinstance(value, dict):
                put(group.create_group(key), value)
            else:
                group[key] = np.bytes_(value) if isinstance(value, str) else value

    with h5py.File(path := folder / "network.net", "w") as file:
        put(file.create_group("layer"), {str(k): layer for k, layer in enumerate(layers)})
    return path


def example(folder, name):
    shape = NETWORKS[name][0]["shape"] if NETWORKS[name][0]["type"] == "input" else [12]
    x = np.random.default_rng(0).random((60, *shape))
    return saved(folder, NETWORKS[name]), (x * 9 if name == "sigma_delta" else x < 0.2).astype(int)


def lava_gives(folder, path, x, bits=0):
    np.save(folder / "x.npy", x)
    script = ROOT / "tests/support/lava_netx.py"
    command = [oracle("lava"), "-I", script, path, folder / "x.npy", folder / "y.npy", str(bits)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    y = np.load(folder / "y.npy")
    assert np.count_nonzero(y) > 10 and len(np.unique(y)) > 1
    return y


@pytest.mark.oracle
@pytest.mark.parametrize("name", NETWORKS)
def test_both_engines_give_what_lava_gives(tmp_path, name):
    path, x = example(tmp_path, name)
    y = lava_gives(tmp_path, path, x)
    for engine in ENGINES:
        np.testing.assert_array_equal(nmc.load(path).run(x, engine=engine), y)


@pytest.mark.oracle
@pytest.mark.parametrize("name", ["mnist", "tiny", "pilotnet_sdnn"])
def test_lava_dls_own_files(tmp_path, name):
    path, rng = data(f"../cases/wild/lava_{name}.net"), np.random.default_rng(0)
    x = {
        "mnist": lambda: rng.random((60, 784)) < 0.1,
        "tiny": lambda: rng.integers(0, 70, (30, 3, 16, 16)),
        "pilotnet_sdnn": lambda: rng.integers(-64, 64, (2, 3, 66, 200)).repeat(11, axis=0),
    }[name]()
    y, model = lava_gives(tmp_path, path, x), nmc.load(path)
    np.testing.assert_array_equal(model.run(x), y)
    for target in ("wasm", "loihi2"):
        nmc.compile(model, target).save(tmp_path / target)
        np.testing.assert_array_equal(nmc.load(tmp_path / target).run(x), y)


@pytest.mark.parametrize("name", NETWORKS)
def test_loihi2_takes_the_integers_back(tmp_path, name):
    path, x = example(tmp_path, name)
    model = nmc.load(str(nmc.load(path)))
    program, y = nmc.compile(model, "loihi2"), model.run(x, engine="reference")
    assert y.any()
    if name == "images":
        assert "dv moved to the nearest" in str(program)
    np.testing.assert_array_equal(program.run(x, engine="reference"), y)


@pytest.mark.oracle
def test_lava_runs_input_neurons_that_came_back(tmp_path):
    path, x = example(tmp_path, "sigma_delta")
    nmc.compile(path, "loihi2").save(tmp_path / "out")
    np.testing.assert_array_equal(agreed(tmp_path / "out", x)["output"], nmc.load(path).run(x))


@pytest.mark.parametrize("name", NETWORKS)
def test_other_targets_get_floats_that_do_nearly_the_same(tmp_path, name):
    path, x = example(tmp_path, name)
    exact = nmc.load(path).run(x, engine="reference")
    lifted = nmc.compile(path, shared_passes="lift-neurons")
    assert "loihi" not in str(lifted)
    y = nmc.load(str(lifted)).run(x, engine="reference")
    if name == "sigma_delta":
        assert abs(y - exact).max() < 0.02 * abs(exact).max()
    else:
        assert exact.any() and np.mean(y != exact) < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("target", ["loihi1", "spinnaker", "custom_asic", "linalg", "nir"])
def test_it_moves_elsewhere(tmp_path, target):
    path, x = example(tmp_path, "delays")
    if target == "nir":
        nmc.load(path).to_nir(tmp_path / "moved.nir")
    moved = nmc.load(tmp_path / "moved.nir") if target == "nir" else nmc.compile(path, target)
    assert_spikes_near(moved.run(x), nmc.load(path).run(x), 0.1)


def test_the_file_that_nmc_writes_is_read_again(tmp_path):
    program = nmc.compile(ROOT / "examples/digits/digits.nir", "loihi2")
    program.save(tmp_path / "out")
    assert not program.manifest["netx"]["clock_inputs"]
    x, lag = np.load(ROOT / "examples/digits/inputs.npy")[:4], program.stream().latency_steps
    y = nmc.load(tmp_path / "out/network.net").run(x, engine="reference")
    assert y.any()
    np.testing.assert_array_equal(y[:, lag:], program.run(x, engine="reference")[:, :-lag])


def test_what_only_slayer_runs(tmp_path):
    """Pooling over an odd edge, delays on the spikes that leave it, and a voltage as the result."""
    instant = CUBA | {"iDecay": 4096, "vDecay": 4096, "vThMant": 100}
    geometry = {"stride": [2, 2], "padding": [0, 0], "dilation": [1, 1]}
    pool = {"type": "pool", "shape": [2, 3, 3], "weight": np.full((1, 1, 2, 2), 64), **geometry}
    late, readout = np.arange(18) % 4, dense(3, 18, instant | {"vThMant": 2**18 - 1})
    path = saved(tmp_path, [IMAGE, pool | {"neuron": instant, "delay": late}, readout])
    x = np.random.default_rng(0).random((20, 2, 6, 5)) < 0.4
    pooled = np.pad(x, [(5, 0), (0, 0), (0, 0), (0, 1)]).reshape(25, 2, 3, 2, 3, 2).sum((3, 5)) > 1
    seen = pooled.reshape(25, 18)[np.arange(3, 23)[:, None] - late, np.arange(18)]
    y = nmc.load(path).run(x, engine="reference")
    np.testing.assert_array_equal(y, 64 * seen @ readout["weight"].T)


def test_a_missing_input_size_is_asked_for(tmp_path, capsys):
    path = saved(tmp_path, NETWORKS["images"][1:])
    assert "--shape 2x5x5" in call(capsys, "nmc-opt", path).err
    assert "2x6x5" in str(nmc.load(path, example=np.zeros((2, 6, 5))))


@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        ([], "at least one layer"),
        ([dense(3, 4), dense(2, 5)], r"layer1.*expected weights for inputs of 3, found 5"),
        ([dense(3, 4, type="convT")], "no 'convT' layer"),
        ([dense(3, 4, CUBA | {"type": "ALIF"})], "no 'ALIF' neurons"),
        ([dense(3, 4, CUBA | {"gradedSpike": True})], "could mean two things"),
        ([dense(3, 4, {"type": "CUBA"})], "cut short: expected the entry 'neuron/iDecay'"),
        ([dense(3, 4, weight=np.full((3, 4), 0.25))], "whole numbers in -256..255, found 0.25"),
        ([dense(3, 4, bias=[1, 2])], "one value, or 3"),
        ([dense(3, 4, delay=[1, 2])], "a delay for each of 3 neurons"),
        ([IMAGE, conv([4, 3, 3], 2)], "turns 2x6x5 into 4x3x4"),
        ([dense(3, 4, weight={"real": numbers(3, 4), "imag": numbers(3, 4)})], "do not resonate"),
    ],
)
def test_the_cause_is_named(tmp_path, layers, cause):
    with pytest.raises(nmc.NmcError, match=cause):
        nmc.load(saved(tmp_path, layers))


@pytest.mark.parametrize("name", NETWORKS)
def test_any_damage_is_read_or_refused_by_the_files_name(tmp_path, name):
    refused = 0
    for seed in range(12 * SEEDS):
        rng, layers = random.Random(f"{name}{seed}"), [dict(layer) for layer in NETWORKS[name]]
        layer = rng.choice(layers)
        if "neuron" in layer and rng.random() < 0.3:
            layer["neuron"] = layer = dict(layer["neuron"])
        strays = 0, -1, 3, 2**30, np.nan, "x", [], [1, 2, 3], np.ones((2, 3, 1, 1)), {}
        if seed % 2:
            layer[rng.choice([*layer, "delay", "bias"])] = rng.choice(strays)
        path = saved(tmp_path, layers)
        if not seed % 2:
            path.write_bytes(damaged(path.name, path.read_bytes(), seed) or b"")
        try:
            nmc.load(path)
        except nmc.NmcError as refusal:
            assert str(path) in str(refusal)
            refused += 1
    assert refused
