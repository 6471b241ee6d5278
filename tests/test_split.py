"""One model over a chip and an NPU, or a chip and the host."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import nmc
from nmc.support.diagnostics import NmcError, UsageError
from support import oracle, relu_networks, split_models
from support.architectures import chain, conv, lif, pool
from support.split_models import frames

ROOT = Path(__file__).parent.parent
SPLIT = "loihi2+npu"
X, SAMPLES = frames(3, 24, seed=1), frames(4, 24)


@cache
def compiled(name, target=SPLIT, probes=("b",), **options):
    model = split_models.model(name)
    return nmc.compile(model, target, calibrate=SAMPLES, options=options, probes=probes)


def places(program):
    return [stage["place"] for stage in program.manifest["stages"]]


def float_spikes(name):
    text = split_models.source(name)
    return nmc.load(text[: text.rindex("return")] + "return b }").run(X, engine="reference")


def error(found, expected):
    return abs(found - expected).sum() / abs(expected).sum()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [
        ("frames", SPLIT, "npu chip npu"),
        ("recurrent", "npu+loihi2", "npu chip npu"),
        ("pooled", SPLIT, "npu chip npu chip npu"),
        ("scanned", "loihi2", "host chip host"),
    ],
)
def test_a_spiking_model_follows_the_float_one_and_streams(name, target, expected, tmp_path):
    program = compiled(name, target, **({} if target == "loihi2" else {"int8": False}))
    assert places(program) == expected.split()
    assert any("graded spikes" in entry["text"] for entry in program.manifest["approximations"])
    program.save(tmp_path)
    assert (tmp_path / "run.py").exists() == (target == "loihi2")
    loaded = nmc.load(tmp_path)
    y, spikes = loaded.run(X, engine="reference"), float_spikes(name)
    assert spikes.sum() > 40
    assert error(y["b"].sum(1), spikes.sum(1)) < 0.1
    assert (
        error(y["output"].sum(1), split_models.model(name).run(X, engine="reference").sum(1)) < 0.2
    )
    stream = loaded.stream(engine="reference")
    parts = [*(stream.feed(chunk) for chunk in np.split(X, [1, 1, 2, 9], axis=1)), stream.flush()]
    for key, whole in y.items():
        np.testing.assert_array_equal(np.concatenate([part[key] for part in parts], 1), whole)


def test_the_readout_answers_the_spikes_of_its_own_step():
    text = """model m(x: f32[time, 2], dt = 1e-3) {
      a = if(relu(x), threshold=1.1)
      b = if(2 * a)
      return late = li(delay(b, 1) + x, decay=0.5), b
    }"""
    x = np.random.default_rng(0).integers(-1, 2, (2, 12, 2)).astype(np.float32)
    expected = nmc.load(text).run(x, engine="reference")
    assert expected["b"].any()
    for target in ("loihi2", SPLIT):
        program = nmc.compile(nmc.load(text), target, calibrate=x)
        assert program.manifest["latency_steps"] == 2
        for key, found in program.run(x).items():
            np.testing.assert_allclose(found, expected[key], atol=1e-6)


def test_input_beyond_the_calibration_clips_and_never_wraps():
    model = nmc.load("model m(x: f32[time, 3], dt = 1e-3) { return if(relu(x), threshold=0.9) }")
    program = nmc.compile(model, "loihi2", calibrate=np.full((1, 4, 3), [1, 0.01, 0.02]))
    x = np.linspace(1, 4, 30).reshape(10, 3)
    assert program.run(x, engine="reference").all()


def test_a_loop_behind_the_chip_runs_in_int8():
    text = """model m(x: f32[time, 2], dt = 1e-3) {
      feedback h: f32[2]
      h = tanh(linear(h, [[0.5, 0.1], [-0.2, 0.4]]) + if(x, threshold=1.1))
      return h
    }"""
    model, x = nmc.load(text), np.random.default_rng(0).integers(0, 2, (2, 12, 2))
    program = nmc.compile(model, SPLIT, calibrate=x)
    assert 0 < error(program.run(x, engine="reference"), model.run(x, engine="reference")) < 0.02


@pytest.mark.slow
def test_the_user_moves_convolutions_between_layers_of_a_nir_graph():
    rng = np.random.default_rng(0)
    kernels = rng.normal(0.1, 0.3, (4, 2, 3, 3)), rng.normal(0.1, 0.3, (3, 4, 3, 3))
    layers = [conv(kernels[0], 8), lif((4, 8, 8)), pool(2), conv(kernels[1], 4), lif((3, 4, 4))]
    graph = chain((2, 8, 8), {f"n{k}": layer for k, layer in enumerate(layers)})
    model = nmc.load(graph, dt=1e-4, reset="zero")
    expected = model.run(X, engine="reference").sum(1)
    assert expected.sum() > 100
    program = nmc.compile(model, SPLIT, calibrate=SAMPLES, options={"npu": "n3", "int8": False})
    assert places(program) == ["npu", "chip", "npu", "chip"]
    assert error(program.run(X, engine="reference").sum(1), expected) < 0.1


def test_a_network_with_probes_splits_too():
    text = """model m(x: f32[time, 2], dt = 1e-3) {
      feedback a: f32[2]
      a = lif(linear(x, [[1, 0.5], [0.2, 0.7]]) - 0.5 * delay(a, 2), decay=0.5)
      probe a:voltage
      return y = linear(a, [[1, -2]])
    }"""
    model, x = nmc.load(text), np.random.default_rng(0).random((2, 30, 2))
    assert "neuron.network" in str(model)
    program = nmc.compile(model, SPLIT, calibrate=x, options={"int8": False})
    assert places(program) == ["npu", "chip", "npu"]
    found, expected = program.run(x, engine="reference"), model.run(x, engine="reference")
    assert all(error(found[key], expected[key]) < 0.15 for key in ("y", "a:voltage"))


def test_a_tensor_model_keeps_its_convolutions_on_the_npu(tmp_path):
    def body(t, x):
        return [t.dense(t.relu(t.dense(t.flat(t.relu(t.conv(x, 4))), 16)), 5)]

    model, x = relu_networks.build(body, shape=(2, 8, 8)), frames(64, 1)[:, 0]
    settings = {"calibrate": x, "approximate": True}
    assert nmc.compile(model, SPLIT, **settings).manifest["stages"][1]["populations"][-2:] == [
        "relu1",
        "relu2",
    ]
    nmc.compile(model, SPLIT, options={"npu": "conv2d"}, **settings).save(tmp_path)
    program = nmc.load(tmp_path)
    first, chip, _ = program.manifest["stages"]
    assert places(program) == ["npu", "chip", "npu"]
    assert first["simulated"]["multiply_adds"] > 0
    assert "relu1" not in chip["populations"]
    assert (tmp_path / "stage0/commands.jsonl").exists()
    assert (tmp_path / "stage1/network.json").exists()
    assert "no run.py" in (tmp_path / "README.txt").read_text()
    assert error(program.run(x[:8]), model.run(x[:8], engine="reference")) < 0.08


def test_a_scan_goes_on_the_chip_or_stays_on_the_npu():
    text = """model m(u: f32[20, 2]) {
      y = gelu(scan(u, [[0.9, 0.5], [0.8, 0.3]], ones([2, 2]), ones([2, 2])))
      return scan(y, [[0.7], [0.2]], ones([2, 1]), ones([2, 1]))
    }"""
    model, u = nmc.load(text), np.random.default_rng(0).normal(size=(8, 20, 2))
    program = nmc.compile(model, SPLIT, calibrate=u, options={"npu": "scan2"})
    assert places(program) == ["npu", "chip", "npu"]
    assert error(program.run(u, engine="reference"), model.run(u, engine="reference")) < 0.01


def test_the_host_runs_only_what_the_user_allows():
    text = "model m(x: f32[time, 2], dt = 1e-3) { return lif(x ** x, decay=0.9) }"
    x = np.random.default_rng(0).random((2, 9, 2)) + 0.5
    with pytest.raises(NmcError, match="the NPU has no pow"):
        nmc.compile(nmc.load(text), SPLIT, calibrate=x)
    program = nmc.compile(nmc.load(text), SPLIT, calibrate=x, options={"host": True})
    assert places(program)[0] == "host"
    assert "chip" in places(program)


def test_refusals_name_the_cause():
    model = split_models.model("frames")
    with pytest.raises(NmcError, match="NEEDS_CALIBRATION: 'a' reads real numbers"):
        nmc.compile(model, SPLIT)
    with pytest.raises(UsageError, match="no op or layer 'conv'"):
        nmc.compile(model, SPLIT, options={"npu": "conv"})
    with pytest.raises(NmcError, match="nothing in this model can run on the chip"):
        nmc.compile(model, SPLIT, options={"npu": "a,b"})
    for target, cause in (
        ("loihi2+loihi1", "one chip and one NPU"),
        ("cpu+npu", "only a spiking chip"),
        ("loihi2+npuu", "no target 'npuu'"),
    ):
        with pytest.raises(UsageError, match=cause):
            nmc.compile(model, target)


def test_paths_may_hold_a_plus(tmp_path):
    npu = shutil.copy(ROOT / "targets/npu.toml", tmp_path / "c++.toml")
    chip = shutil.copy(ROOT / "targets/loihi2.toml", tmp_path / "a+b.toml")
    model = nmc.load("model m(x: f32[time, 2], dt = 1e-3) { return exp(if(x)) }")
    options = {"input_max": 1}
    assert places(nmc.compile(model, chip, options=options))[-1] == "host"
    program = nmc.compile(model, f"{npu}+{chip}", options=options)
    assert (program.manifest["target"], places(program)[-1]) == (SPLIT, "npu")
    with pytest.raises(NmcError, match="whole numbers from 0 to 1"):
        program.run(np.full((3, 2), 2), engine="reference")


def in_lava(folder, x, tmp_path):
    np.savez(tmp_path / "x.npz", **x)
    words = [oracle("lava"), folder / "run.py", tmp_path / "x.npz", tmp_path / "y.npz"]
    subprocess.run(words, check=True, timeout=300)
    return np.load(tmp_path / "y.npz")


@pytest.mark.slow
def test_lava_runs_the_stage_between_two_on_the_npu(tmp_path):
    oracle("lava")
    compiled("frames", probes=("b", "input1")).save(tmp_path / "out")
    y = nmc.load(tmp_path / "out").run(X[:1])
    assert y["b"].sum() > 10
    assert y["input1"].min() < 0 < y["input1"].max()
    found = in_lava(tmp_path / "out/stage1", {"input1": y["input1"]}, tmp_path)
    np.testing.assert_array_equal(found["b"], y["b"])


@pytest.mark.oracle
def test_lava_and_numpy_run_a_step_with_the_host(tmp_path):
    oracle("lava")
    compiled("scanned", "loihi2").save(tmp_path / "out")
    y, found = (
        nmc.load(tmp_path / "out").run(X[:1]),
        in_lava(tmp_path / "out", {"x": X[:1]}, tmp_path),
    )
    assert y["b"].sum() > 10
    np.testing.assert_allclose(found["output"], y["output"], atol=1e-5)
