"""Max pools, products, readouts and real input stay on a programmable chip."""

import subprocess
import sys

import numpy as np
import pytest

import nmc
from nmc.dialects.window import Window
from support import tool
from support.lava_runs import agreed
from support.spikes import count_error
from support.steps import Step

IMAGES = (np.random.default_rng(0).random((4, 40, 2, 6, 6)) < 0.3).astype(np.uint8)
HALVING, OVERLAPPING = Window((2, 2), (2, 2)), Window((3, 3), (2, 2), (1, 1, 1, 1))
CHIPS = [
    "loihi2",
    *(pytest.param(x, marks=pytest.mark.slow) for x in ("custom_asic", "spinnaker2")),
]


def conv(net, x, bias=0.0):
    kernel = net.rng.normal(0.04, 0.25, (2, 2, 3, 3)).astype(np.float32)
    return net.conv2d(x, kernel, np.float32([bias, -bias]), padding=(1, 1, 1, 1))


def spikes(net, name, x, **params):
    return net.lif(name, conv(net, x), decay=0.8, **params)


def pooled_spikes(net):
    return net.pool2d("max", spikes(net, "a", net.x), OVERLAPPING)


def pooled_input(net):
    return net.pool2d("max", net.x, HALVING)


def pooled_currents(net, window=HALVING):
    return net.lif("a", net.pool2d("max", conv(net, net.x, 0.1), window), "subtract", decay=0.8)


def padded_currents(net):
    return pooled_currents(net, OVERLAPPING)


def global_currents(net):
    return pooled_currents(net, Window((6, 6), (6, 6)))


def residual_and(net):
    first = spikes(net, "a", net.x, threshold=0.5)
    return net.mul(first, spikes(net, "b", first, threshold=0.5))


def residual_iand(net):
    first = spikes(net, "a", net.x, threshold=0.5)
    return net.mul(net.sub(1.0, spikes(net, "b", first)), first)


def gated_input(net):
    return net.mul(net.x, spikes(net, "a", net.x, threshold=0.5))


def pooled_counts(net):
    bursts = spikes(net, "a", net.x, reset="subtract", max_spikes=100, threshold=0.4)
    return net.pool2d("max", bursts, HALVING)


def gated_counts(net):
    first = spikes(net, "a", net.x, threshold=0.5)
    return net.mul(net.add(first, spikes(net, "b", first)), spikes(net, "c", net.x))


def classifier(body):
    net = Step(2, 6, 6)
    return net.model(out=net.lif("out", net.dense(body(net), 8, mean=0.1, spread=0.15), decay=0.9))


def on_chip(model, target, tmp_path, **request):
    """The program, as it is read back from its files. No part of it is left to the host."""
    (program := nmc.compile(model, target, **request)).save(tmp_path / "out")
    assert "stages" not in program.manifest
    return nmc.load(tmp_path / "out")


BINARY = [pooled_spikes, pooled_input, pooled_currents, padded_currents]
BINARY += [residual_and, residual_iand, gated_input]


@pytest.mark.slow
@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize("body", [*BINARY, global_currents, pooled_counts, gated_counts])
def test_pools_and_products(body, target, tmp_path):
    exact = (model := classifier(body)).run(IMAGES, engine="reference")
    assert 0.05 < exact.mean() < 0.97
    found = on_chip(model, target, tmp_path, opt_level=3).run(IMAGES, engine="reference")
    assert count_error(found, exact) < 0.04


@pytest.mark.parametrize("body", [pooled_spikes, residual_and, residual_iand])
def test_gates_of_spikes_are_exact_and_need_no_microcode(body, tmp_path):
    net = Step(2, 6, 6)
    model, probes = net.model(out=body(net)), ["a", "b"][: 1 + (body is not pooled_spikes)]
    (program := nmc.compile(model, "loihi2", probes=probes)).save(tmp_path / "out")
    assert "microcode" not in program.manifest and "stages" not in program.manifest
    y = program.run(IMAGES, engine="reference")
    if body is pooled_spikes:
        padded = np.pad(y["a"], [(0, 0)] * 3 + [(1, 1)] * 2)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (3, 4))
        expected = windows[:, :, :, ::2, ::2].max(axis=(-1, -2))
    else:
        expected = y["a"] * (y["b"] if body is residual_and else 1 - y["b"])
    assert 0.02 < expected.mean() < 0.98
    np.testing.assert_array_equal(y["out"], expected)


def test_counts_at_a_pooled_input_are_not_taken_for_spikes(tmp_path):
    counts, model = np.random.default_rng(0).poisson(0.4, IMAGES.shape), classifier(pooled_input)
    found = on_chip(model, "loihi2", tmp_path).run(counts, engine="reference")
    assert count_error(found, model.run(counts, engine="reference")) < 0.02


def decoder(readout):
    net = Step(2, 6, 6)
    summed = net.dense(net.lif("hidden", net.dense(net.x, 16, mean=0.02), decay=0.5), 3)
    params = {"li": {"decay": 0.9}, "cuba": {"decay": 0.9, "syn_decay": 0.7, "bias": 0.1}}
    return net.model(out=net.li("out", summed, **params[readout]) if readout in params else summed)


@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize("readout", ["li", "cuba", "linear"])
def test_readouts(readout, target, tmp_path):
    exact = (model := decoder(readout)).run(IMAGES, engine="reference")
    found = on_chip(model, target, tmp_path, opt_level=3).run(IMAGES, engine="reference")
    assert exact.std() > 0.3 and np.square(found - exact).mean() < 0.01 * exact.var()


def test_the_host_can_keep_them():
    net = Step(2, 6, 6)
    model = net.model(out=net.li("out", net.dense(pooled_spikes(net), 3), decay=0.9))
    program = nmc.compile(model, "loihi2", options={"keep_on_host": True})
    assert [stage["place"] for stage in program.manifest["stages"]] == ["chip", "host"]
    whole = nmc.compile(model, "loihi2").manifest["resources"]["neurons"]
    assert whole == program.manifest["resources"]["neurons"] + 18 + 3


@pytest.mark.slow
@pytest.mark.parametrize(
    "readout", ["total = integrator(counted)", "total = mean_so_far(counted)"], ids=["sum", "mean"]
)
def test_a_readout_without_a_leak_stays_on_the_host(readout, tmp_path, caplog):
    (tmp_path / "net.nmc").write_text(f"""
        neuron mean_so_far(x) {{
          state sum
          state steps
          sum = sum + x
          steps = steps + 1
          return sum / steps
        }}
        model net(x: f32[time, 2]) {{
          counted = lif(x, decay=0.5, threshold=0.75)
          {readout}
          return total
        }}""")
    model, x = nmc.load(tmp_path / "net.nmc"), np.random.default_rng(0).random((1500, 2)) < 0.5
    found = nmc.compile(model, "loihi2").run(x, engine="reference")
    assert "on the host: total: sums for ever" in caplog.text and found.max() > 0.4
    np.testing.assert_allclose(found, model.run(x, engine="reference"), 1e-6)


def test_beside_ops_that_only_the_host_has():
    net = Step(2, 6, 6)
    gated = net.mul(
        first := pooled_currents(net), net.lif("b", conv(net, first), decay=0.8, threshold=0.4)
    )
    last = net.lif("c", net.dense(gated, 8, mean=0.6), decay=0.9)
    model = net.model(out=net.apply("relu", net.dense(last, 4, mean=0.3)))
    program = nmc.compile(model, "loihi2")
    assert [stage["place"] for stage in program.manifest["stages"]] == ["chip", "host"]
    exact = model.run(IMAGES, engine="reference")
    assert exact.mean() > 0.1 and count_error(program.run(IMAGES, engine="reference"), exact) < 0.03


REAL = {
    "features": (20, lambda rng, shape: rng.normal(0, 1, shape), 1),
    "decibels": (40, lambda rng, shape: rng.uniform(-80, 0, shape), -40),
    "pixels": (
        784,
        lambda rng, shape: rng.integers(0, 256, shape) * (rng.random(shape) < 0.3),
        255,
    ),
    "intensities": (784, lambda rng, shape: rng.random(shape) * (rng.random(shape) < 0.3), 1),
    "samples": (8, lambda rng, shape: rng.integers(-(2**15), 2**15, shape), 2**14),
}


def listener(kind, recurrent=False):
    width, draw, size = REAL[kind]
    net = Step(width)
    drive = net.dense(
        net.x,
        32,
        mean=(0.5 if width < 100 else 1.2) / width / size,
        spread=0.6 / width**0.5 / abs(size),
    )
    if recurrent:
        drive = net.add(drive, net.dense(before := net.argument((32,)), 32, mean=0, spread=0.05))
    hidden = net.lif("hidden", drive, "late_subtract", decay=0.8)
    net.next_states |= {before: hidden} if recurrent else {}
    return net.model(out=hidden), *(
        draw(net.rng, (4, 40, width)).astype(np.float32) for _ in range(2)
    )


@pytest.mark.slow
@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize(
    ("kind", "recurrent"), [*((kind, False) for kind in REAL), ("features", True), ("pixels", True)]
)
def test_real_input(kind, recurrent, target, tmp_path):
    model, sample, x = listener(kind, recurrent)
    exact = model.run(x, engine="reference")
    found = on_chip(model, target, tmp_path, calibrate=sample).run(x, engine="reference")
    assert 0.03 < exact.mean() < 0.8 and count_error(found, exact) < (0.06 if recurrent else 0.04)


@pytest.mark.slow
def test_verify_counts_the_scale_as_rounding():
    model, sample, x = listener("features")
    assert nmc.verify(model, "loihi2", x, calibrate=sample).ok


def test_real_input_needs_data_like_it():
    model, sample, x = listener("features")
    with pytest.raises(nmc.NmcError, match=r"real numbers need a scale.*--calibrate"):
        nmc.compile(model, "loihi2").run(abs(x), engine="reference")
    with pytest.raises(nmc.NmcError, match="expected numbers within ±"):
        nmc.compile(model, "loihi2", calibrate=sample).run(100 * x, engine="reference")


@pytest.mark.oracle
def test_lava_runs_them_all(tmp_path):
    net = Step(2, 6, 6)
    first = pooled_currents(net)
    gated = net.mul(first, net.lif("b", conv(net, first), decay=0.8, threshold=0.5))
    model = net.model(out=net.li("out", net.dense(gated, 3), decay=0.9))
    x = (IMAGES * np.random.default_rng(1).uniform(0.5, 1.5, IMAGES.shape)).astype(np.float32)
    on_chip(model, "loihi2", tmp_path, calibrate=x, opt_level=3)
    exact = model.run(x[:2], engine="reference")
    error = np.square(agreed(tmp_path / "out", x[:2])["out"] - exact).mean()
    assert exact.std() > 0.3 and error < 0.02 * exact.var()


@pytest.mark.oracle
@pytest.mark.parametrize(("target", "needs"), [("custom_asic", "iverilog"), ("spinnaker2", "gcc")])
def test_a_chips_own_script_scales_real_input(target, needs, tmp_path):
    tool(needs)
    net = Step(6)
    hidden = net.lif("hidden", net.dense(net.x, 8, spread=0.5), decay=0.8)
    model = net.model(out=net.li("out", net.dense(hidden, 2), decay=0.9))
    np.save(
        tmp_path / "x.npy",
        x := np.random.default_rng(0).normal(0.2, 1, (2, 20, 6)).astype(np.float32),
    )
    expected = on_chip(model, target, tmp_path, calibrate=x).run(x, engine="reference")
    script = tmp_path / "out" / "run.py"
    subprocess.run([sys.executable, script, tmp_path / "x.npy", tmp_path / "y.npy"], check=True)
    assert expected.std() > 0.1
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, 1e-6)
