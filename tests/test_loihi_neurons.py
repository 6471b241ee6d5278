"""Loihi 2's neurons beyond LIF: Lava's other stock processes, and those that need microcode."""

import json

import numpy as np
import pytest

import nmc
from nmc.dialects.arrays import Array
from nmc.dialects.loihi import CompartmentsOp
from nmc.dialects.loihi.neurons import AtrLif, Rf, RfIz, SigmaDelta
from nmc.dialects.neuron import OutputOp, ProbeOp
from support import ROOT
from support import loihi_networks as nets
from support.lava_runs import agreed, run_script, written
from support.spikes import assert_spikes_near, count_error
from support.steps import Step

X = (np.random.default_rng(0).random((4, 80, 24)) < 0.25).astype(np.uint8)

KINDS = {
    "subtract": ({"reset": "subtract", "decay": 0.9}, "ATRLIF"),
    "late_subtract": ({"reset": "late_subtract", "decay": 0.8}, "ATRLIF"),
    "cuba": ({"reset": "late_subtract", "decay": 0.9, "syn_decay": 0.5, "bias": 0.05}, "ATRLIF"),
    "late_zero": ({"reset": "late_zero", "decay": 0.9}, "LIF"),
    "no leak": ({"reset": "subtract"}, None),
    "learnt decays": (
        {"reset": "late_subtract", "decay": np.linspace(0.6, 0.95, 16)},
        "ArrayATRLIF",
    ),
    "hold": ({"reset": "hold", "decay": 0.9}, None),
    "guarded": ({"reset": "guarded_subtract", "decay": 0.9}, None),
    "none": ({"reset": "none", "decay": 0.5}, None),
    "floor": ({"decay": 0.95, "floor": -0.25}, None),
    "several": ({"reset": "subtract", "threshold": 0.3, "max_spikes": 2**24, "floor": -1}, None),
    "several, then zero": ({"decay": 0.9, "threshold": 0.3, "v_reset": 0.1, "max_spikes": 3}, None),
}


def two_layers(settings):
    net = Step(24)
    hidden = net.lif("hidden", net.dense(net.x, 16), **settings)
    return net.model(out=net.lif("out", net.dense(hidden, 16), **settings))


def processes(folder):
    neurons = json.loads((folder / "network.json").read_text())["neurons"]
    return {entry["name"]: entry["process"] for entry in neurons}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_lif_stays_on_loihi2(tmp_path, kind):
    (settings, process), folder = KINDS[kind], tmp_path / "out"
    program = nmc.compile(model := two_layers(settings), "loihi2")
    program.save(folder)
    exact = model.run(X, engine="reference")
    assert exact.mean() > 0.05
    assert_spikes_near(nmc.load(folder).run(X, engine="reference"), exact, 0.03)
    if process:
        assert processes(folder)["out"] == process and "microcode" not in program.manifest
    else:
        own = program.manifest["microcode"]
        assert own["layers"] == ["hidden", "out"] and (folder / own["file"]).exists()
        assert "silicon needs microcode" in own["note"] and "no outside software" in own["note"]


def test_loihi1_has_none_of_them():
    with pytest.raises(nmc.NmcError, match="UNSUPPORTED_RESET"):
        nmc.compile(two_layers(KINDS["subtract"][0]), "loihi1")


@pytest.mark.oracle
@pytest.mark.parametrize("kind", ["cuba", "learnt decays", "several", "guarded"])
def test_lava_runs_them(tmp_path, kind):
    model, probes = two_layers(KINDS[kind][0]), ["hidden:voltage"]
    nmc.compile(model, "loihi2", probes=probes).save(tmp_path / "out")
    lava, exact = agreed(tmp_path / "out", X[:2, :40]), model.run(X[:2, :40], probes=probes)
    assert count_error(lava["out"], exact["out"]) < 0.05
    assert np.median(abs(lava["hidden:voltage"] - exact["hidden:voltage"])) < 0.03
    if KINDS[kind][1] is None:
        refusal = run_script(tmp_path / "out", X, "--hardware").stderr
        assert "the neurons of 'hidden' need microcode" in refusal


OWN = """
    neuron crossing(x, gain = 0.5) {
      state b
      state a
      turned = 0.85 * a - 0.4 * b + gain * x
      risen = 0.4 * a + 0.85 * b
      spike = (turned >= 0.3) * (risen >= 0) * (b < 0)
      a = turned
      b = risen
      return spike
    }
    neuron cubic(x) {
      state v
      v = 0.8 * v - 0.1 * v ** 3 + tanh(x)
      spike = v > 0.9
      v = select(spike, -0.2, v)
      return spike
    }"""
NEURONS = {
    "resonate_and_fire(drive, tau=0.02, frequency=40)": "RF_IZ",
    "crossing(drive)": "RF",
    "sigma_delta(drive, threshold=0.5)": "SigmaDelta",
    'resonate_and_fire(drive, tau=0.02, frequency=w["hertz"])': "Neuron0",
    "cubic(drive)": "Neuron0",
}


def written_as(tmp_path, neuron):
    rng = np.random.default_rng(1)
    first, second = (rng.normal(0.04, 0.25, (16, size)).astype(np.float32) for size in (24, 16))
    np.savez(tmp_path / "w.npz", first=first, second=second, hertz=np.linspace(20, 60, 16))
    (tmp_path / "net.nmc").write_text(f"""w = load("w.npz") {OWN}
        model net(x: f32[time, 24]) {{
          drive = linear(x, w["first"])
          hidden = {neuron}
          out = lif(linear(hidden, w["second"]), decay=0.9, threshold=0.5)
          probe hidden
          return out
        }}""")
    model = nmc.load(tmp_path / "net.nmc")
    nmc.compile(model, "loihi2").save(tmp_path / "out")
    return model


@pytest.mark.oracle
@pytest.mark.parametrize("neuron", NEURONS)
def test_a_neuron_is_a_stock_process_where_one_fits(tmp_path, neuron):
    exact = written_as(tmp_path, neuron).run(X, engine="reference")
    assert processes(tmp_path / "out")["hidden"] == NEURONS[neuron]
    lava = agreed(tmp_path / "out", X)
    assert exact["out"].mean() > 0.02 and count_error(lava["out"], exact["out"]) < 0.06
    assert abs(lava["hidden"]).sum() == pytest.approx(abs(exact["hidden"]).sum(), rel=0.03)


def stock_processes():
    """Each of Lava's other processes, driven in some neurons until its states clip."""
    rng, turning = np.random.default_rng(0), {"sin_decay": 1900, "vth": 40_000, "state_exp": 6}
    leaky = {"du": 3000, "dv": 30, "theta_0": 700, "v_init": -44_000, "bias_mant": -322}
    layers = {
        "atrlif": (AtrLif(), leaky, ["current", "voltage"]),
        "late": (AtrLif(), leaky | {"dv": 900, "late": 1, "bias_exp": 5}, ["voltage"]),
        "unit": (SigmaDelta(), {"vth": 300}, ["residue"]),
        "relu": (SigmaDelta(), {"vth": 640, "bias": 99, "state_exp": 6, "relu": 1}, ["act"]),
        "rf": (Rf(), turning | {"cos_decay": 3600}, ["real", "imag"]),
        "rf_iz": (RfIz(), turning | {"cos_decay": -3000}, ["real", "imag"]),
    }
    ops = [nets.spikes(10)]
    for name, (model, fields, probes) in layers.items():
        params = {key: Array.of(value, np.int32) for key, value in fields.items()}
        ops += [CompartmentsOp(name, (8,), model, params), OutputOp(name, name, (8,))]
        ops += [ProbeOp(f"{name}:{key}", name, key) for key in probes]
        for receptor in range(len(model.inputs)):
            weights = nets.mantissas(rng, 8, 10, low=-110)
            weights[:2] = [[254], [-256]]
            strong = weights * (np.arange(8) < 2)[:, None]
            edges = nets.dense("x", name, weights), nets.dense("x", name, strong, exponent=7)
            ops += [edge.changed(receptor=receptor) for edge in edges]
    return nets.module(*ops), (rng.random((2, 40, 10)) < 0.3).astype(np.uint8)


@pytest.mark.oracle
def test_stock_processes_bit_for_bit(tmp_path):
    folder, x, _ = written(tmp_path, stock_processes)
    lava = agreed(folder, x)
    assert len(lava) == 15 and all(np.count_nonzero(y) > 20 for y in lava.values())
    assert abs(lava["rf:real"]).max() == 2**23 - 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["late_subtract", "several"])
def test_partial_sums_before_them(tmp_path, kind):
    text = (ROOT / "targets/loihi2.toml").read_text().partition("[sources]")[0]
    (chip := tmp_path / "chip.toml").write_text(
        text.replace("analog =", "max_fan_in = 20\nanalog =")
    )
    program = nmc.compile(model := two_layers(KINDS[kind][0]), chip, opt_level=3, calibrate=X)
    assert "hidden.partial" in str(program)
    assert_spikes_near(program.run(X, engine="reference"), model.run(X, engine="reference"), 0.03)


@pytest.mark.slow
@pytest.mark.parametrize("decay", [0.9, 1])
def test_a_layer_that_subtracts_can_learn(tmp_path, decay):
    (tmp_path / "net.nmc").write_text(f"""
        model net(x: f32[time, 24]) {{
          drive = linear(x, {np.full((2, 24), 0.05).tolist()}, plasticity="stdp")
          return lif(drive, decay={decay}, reset="subtract")
        }}""")
    model = nmc.load(tmp_path / "net.nmc")
    found, exact = nmc.compile(model, "loihi2").run(X), model.run(X)
    assert exact.mean() > 0.1 and count_error(found, exact) < 0.1
