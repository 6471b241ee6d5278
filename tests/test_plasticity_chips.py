"""Learning through a chip's passes, and on Loihi."""

import re

import numpy as np
import pytest

import nmc
from nmc.dialects.loihi.neurons import Cuba
from nmc.dialects.neuron import Projection
from nmc.driver.pipelines import run_passes
from nmc.lowering.neuron.timing import BalanceDelays
from nmc.support.diagnostics import NmcError
from support.learning import inputs_of, layer, spikes, two_layers
from support.manifests import write_manifest


def test_the_ticks_that_balancing_adds_change_no_weight():
    model, x = nmc.load(two_layers()), inputs_of(two_layers())
    run_passes(module := model.module.clone(), [BalanceDelays()])
    balanced = nmc.Model(module)
    assert "tier 1" in str(balanced)
    expected, found = (m.learn(x, engine="reference")[1] for m in (model, balanced))
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-6)


def mean_over_seeds(module, x):
    (op,) = (op for op in module.walk() if isinstance(op, Projection) and op.rule)
    runs = []
    for seed in range(6):
        op.attributes["plasticity"] = op.rule.of(**(op.rule.settings | {"seed": seed}))
        runs.append(nmc.Model(module).learn(x, engine="reference")[1]["x->h"])
    return np.mean(runs, axis=0)


def taught(rule, delay=0):
    """Source k arrives at step `k + delay`, and a teacher fires all targets at 20 + delay."""
    description = layer(rule, 0.05, {"delay_ms": delay}, inputs=41, size=2)
    description["populations"][1]["params"] = {"decay": 0}
    description["populations"].append({"name": "z", "size": 1, "model": "input"})
    description["connections"].append({"pre": "z", "post": "h", "weight": 2})
    x = {"x": np.eye(42 + delay, 41), "z": np.eye(42 + delay, 1, -20 - delay)}
    if rule["rule"] == "r_stdp":
        x["r"] = np.eye(42 + delay, 2, -41 - delay)
    return nmc.load(description), x


@pytest.mark.slow
@pytest.mark.parametrize("target", [pytest.param("loihi1", marks=pytest.mark.slow), "loihi2"])
@pytest.mark.parametrize(("rule", "delay"), [("stdp", 0), ("stdp", 70), ("r_stdp", 3)])
def test_loihi_s_window_is_the_model_s(target, rule, delay):
    model, x = taught({"rule": rule, "a_plus": 0.02, "a_minus": 0.03, "w_max": 0.1}, delay)
    expected = model.learn(x, engine="reference")[1]["x->h"] - 0.05
    found = mean_over_seeds(nmc.compile(model, target).module, x) - 0.05
    np.testing.assert_array_equal(np.sign(found), np.sign(expected))
    np.testing.assert_allclose(found[:, 20:22], expected[:, 20:22], rtol=0.15)
    assert np.linalg.norm(found - expected) < 0.12 * np.linalg.norm(expected)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"opt_level": 3}, {"opt_level": 0, "calibrate": True}])
def test_loihi_learns_much_as_floats_do(options):
    model, x = nmc.load(two_layers()), inputs_of(two_layers(), steps=200)
    options = options | ({"calibrate": x} if "calibrate" in options else {})
    program = nmc.compile(model, "loihi2", **options)
    exact, found = (m.learn(x, engine="reference")[1] for m in (model, program))
    for edge in two_layers()["connections"][:3]:
        name = f"{edge['pre']}->{edge['post']}"
        changes = ((weights[name] - edge["weight"]).ravel() for weights in (exact, found))
        assert np.corrcoef(*changes)[0, 1] > 0.8, name


@pytest.mark.slow
def test_a_host_stage_may_follow_learning(tmp_path):
    model = nmc.load("""model m(x: f32[time, 6], dt = 1e-3) {
      h = lif(linear(x, 0.3 * ones([4, 6]), plasticity="stdp"), decay=0.9)
      return softmax(li(linear(h, ones([2, 4])), decay=0.9)) }""")
    nmc.compile(model, "loihi2").save(tmp_path / "out")
    alone = nmc.compile(layer("stdp"), "loihi2").learn(spikes(200, 6), engine="reference")[1]
    found = nmc.load(tmp_path / "out").learn(spikes(200, 6))[1]["x->h"]
    np.testing.assert_array_equal(found, alone["x->h"])
    assert np.ptp(found) > 0.02


def test_the_seed_changes_the_rounding():
    programs = (nmc.compile(layer("stdp"), "loihi2", options={"learning_seed": k}) for k in (0, 1))
    first, second = (p.learn(spikes(99, 6), engine="reference")[1]["x->h"] for p in programs)
    assert 0 < abs(first - second).max() < 0.08


def test_weights_that_start_at_zero_are_mapped():
    zero, full = (nmc.compile(layer("stdp", w), "loihi2").manifest["resources"] for w in (0, 0.3))
    for key in ("stored_synapses", "synapses", "input_axons"):
        assert zero[key] == full[key] > 0, key


def test_other_bounds_need_approximate():
    description = layer({"rule": "stdp", "w_min": 0.1, "w_max": 0.5})
    with pytest.raises(NmcError, match=r"within 0.1..0.5, but Loihi's bounds"):
        nmc.compile(description, "loihi2")
    assert "bounds become 0..0.5" in str(nmc.compile(description, "loihi2", approximate=True))


LEARNING = {"on_chip_learning": True, "on_chip_plasticity_rules": ["stdp"], "graded_spike_bits": 24}
UNEVEN = layer("stdp", neurons={"threshold": [1, 1, 1, 2]})
RECURRENT = layer("stdp")
RECURRENT["connections"].append({"pre": "h", "post": "h", "delay_ms": 3, "plasticity": "stdp"})


@pytest.mark.parametrize(
    ("description", "limits", "options", "message"),
    [
        (layer("stdp"), {"max_fan_in": 4}, {}, "cannot be summed in parts"),
        (RECURRENT, {"max_fan_out": 3}, {}, "cannot be dealt out over repeaters"),
        (layer("stdp", neurons={"r": -1}), {}, {}, "gain is not above 0"),
        (layer("stdp"), {}, {"calibrate": 2 * spikes(1, 30, 6)}, "anything but 0 and 1"),
        (layer("stdp", [1] * 4, inputs=4), {}, {}, "joins every pair"),
        (layer({"rule": "stdp", "a_plus": 1e-7}), {}, {}, "a_plus is too small"),
        (UNEVEN, {"per_neuron_thresholds": False}, {}, "their thresholds differ"),
        (layer({"rule": "r_stdp"}), {}, {}, "learns by r_stdp, but .* has stdp"),
    ],
)
def test_no_pass_changes_learning_silently(description, limits, options, message, tmp_path):
    with pytest.raises(NmcError, match=message):
        nmc.compile(description, write_manifest(tmp_path, **LEARNING, **limits), **options)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (r"x_impulse = \d+", "x_impulse = 128", "'x_impulse' in 0..127"),
        (r"plus_mant = \d", "plus_mant = 1.5", "whole number"),
        ("w_max = 255", "w_max = 200", "expected the bounds 0..255"),
        (r"seed = \d+, ", "", "needs the setting 'seed'"),
        ("seed =", "sead =", "no setting 'sead'"),
        ("delay 1", "delay 2", "with delay 1 and bits 8"),
        ("w_max = 255, w_min = 0", "w_max = 0, w_min = -255", "mantissas in -255..0"),
        (r"#loihi.stdp<[^>]*>", '"stdp"', "expected #loihi.stdp"),
        (r"#loihi.stdp<[^>]*>", "3", "expected"),
        ("@x : spikes<6>", "@x : counts<6, 0 to 3>", "expected spikes on synapses that learn"),
    ],
)
def test_the_verifier_holds_a_rule_to_the_chip(old, new, message):
    printed = str(nmc.compile(layer("stdp"), "loihi2"))
    assert str(nmc.load(printed)) == printed
    with pytest.raises(NmcError, match=message):
        nmc.load(re.sub(old, new, printed))


def test_a_rule_learns_alike_into_neurons_that_add_synapses_in_order(monkeypatch):
    model, x = nmc.load(str(nmc.compile(layer("stdp"), "loihi2"))), spikes(2, 80, 6, rate=0.15)
    monkeypatch.setattr(Cuba, "ACCUMULATOR", "voltage")
    monkeypatch.setattr(Cuba, "accumulate", lambda _, total, w: (total + w * 64).at_most(36000))
    (y, weights), (other_y, other) = (model.learn(x, engine=e) for e in ("native", "reference"))
    np.testing.assert_array_equal(y, other_y)
    np.testing.assert_array_equal(weights["x->h"], other["x->h"])
    assert y.sum() > 50 and np.ptp(weights["x->h"]) > 0.02
