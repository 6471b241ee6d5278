"""Rounding to a chip's numbers keeps what a layer does, or says that it cannot."""

import logging
import re

import nir
import numpy as np
import pytest

import nmc
from nmc.lowering.quantise.rounding import diffused
from support import architectures
from support.relu_networks import build
from support.spikes import assert_spikes_near

CHIPS = ["loihi1", "loihi2", "custom_asic", "spinnaker", "spinnaker2", "truenorth", "casm"]
ALWAYS_ACCEPT = ("loihi2", "custom_asic")


def layer(weight, model="if", **params):
    weight = np.asarray(weight, np.float32)
    return nmc.load(
        {
            "dt_ms": 1,
            "populations": [
                {"name": "x", "size": weight.shape[1], "model": "input"},
                {
                    "name": "h",
                    "size": len(weight),
                    "model": model,
                    "params": {"threshold": 1, **params},
                },
            ],
            "connections": [{"pre": "x", "post": "h", "weight": weight.tolist()}],
            "outputs": ["h"],
        }
    )


def spikes(steps, width, rate, seed=0):
    return (np.random.default_rng(seed).random((steps, width)) < rate).astype(np.uint8)


def slow_inhibition():
    """Excitation comes last, so that the layer is not silent throughout."""
    weight, x = np.full((4, 204), -0.04), spikes(1600, 204, 0.35)
    weight[:, 200:], x[:500, 200:], x[500:, :200] = 0.02, 0, 0
    return layer(weight, "cuba_lif", tau_ms=20, tau_syn_ms=50), x


def one_large_weight(size=-50):
    weight, x = np.random.default_rng(0).uniform(-0.05, 0.065, (16, 60)), spikes(1000, 60, 0.2)
    weight[:, 0], x[:, 0] = size, 0
    return layer(weight, "lif", tau_ms=20), x


def small_weights():
    return layer(np.full((4, 2000), 0.0002)), spikes(300, 2000, 0.1)


def small_bias(bias=0.002):
    """The sixth spike of each neuron is due just after the end."""
    weight = np.random.default_rng(0).normal(0, 1, (8, 20))
    return layer(weight, bias=bias), np.zeros((3000, 20), np.uint8)


@pytest.mark.parametrize(
    "target",
    [t if t in ALWAYS_ACCEPT else pytest.param(t, marks=pytest.mark.slow) for t in CHIPS],
)
@pytest.mark.parametrize("make", [slow_inhibition, one_large_weight, small_weights, small_bias])
def test_awkward_layers_keep_their_counts(make, target):
    model, x = make()
    expected = model.run(x)
    assert expected.sum() > 30
    if target == "truenorth":
        with pytest.raises(nmc.NmcError, match=r"DECAY|FAN_IN|ROUNDING_CHANGES_LAYER"):
            nmc.compile(model, target)
    else:
        assert_spikes_near(nmc.compile(model, target).run(x), expected, 0.05)


@pytest.mark.parametrize("target", ALWAYS_ACCEPT)
@pytest.mark.parametrize("told", ["nothing", "a bound", "a sample", "a quiet sample"])
def test_nothing_wraps_when_all_sources_of_one_sign_fire(target, told):
    weight = np.random.default_rng(0).normal(0, 0.02, (6, 600))
    most, sample = 1 if told in ("nothing", "a quiet sample") else 7, spikes(20, 600, 0.002)
    how = {
        "nothing": {},
        "a bound": {"options": {"input_max": most}},
        "a sample": {"calibrate": sample * most},
        "a quiet sample": {"calibrate": sample},
    }[told]
    program = nmc.compile(layer(weight, "cuba_lif", tau_ms=10, tau_syn_ms=10), target, **how)
    worst = np.concatenate([weight > 0, weight < 0])[:, None].repeat(150, axis=1) * most
    found = program.run(worst, probes=["h", "h:overflow"], engine="reference")
    assert found["h"].any() and not found["h:overflow"].any()


def test_the_errors_of_equal_weights_cancel_along_each_row_and_sign():
    wanted = np.concatenate([np.tile([1.3, -0.4], 50), np.full(40, 2.6), [0.3, 0.4, 1.4]])
    whole = diffused(wanted, np.array([100, 0, 40, 3]))
    for part in (slice(0, 100, 2), slice(1, 100, 2), slice(100, 140)):
        assert abs(np.cumsum(whole[part] - wanted[part])).max() <= 0.5 + 1e-9
    assert whole[140:].tolist() == [0, 0, 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "make", "words"),
    [
        ("loihi2", lambda: one_large_weight(-1e5), "without wrapping"),
        ("spinnaker", lambda: one_large_weight(-1e5), "ring buffer"),
        ("casm", lambda: one_large_weight(-1e9), "largest weight"),
        ("truenorth", small_bias, "fall silent on its bias alone: its bias is about 0.002"),
    ],
)
def test_a_gross_change_is_refused_or_warned_of(target, make, words, caplog):
    model, x = make()
    with pytest.raises(nmc.NmcError, match=f"ROUNDING_CHANGES_LAYER.*'h'.*{words}"):
        nmc.compile(model, target)
    program = nmc.compile(model, target, approximate=True)
    assert words in caplog.text and words in str(program.manifest["approximations"])
    assert program.run(x).sum() != pytest.approx(model.run(x).sum(), rel=0.25)


def test_a_chosen_precision_warns_and_verify_always_runs(caplog):
    model, x = one_large_weight()
    assert nmc.compile(model, "loihi2", options={"weight_bits": 5}).run(x).sum() == 0
    assert "rounding: h: once rounded, it would fall silent" in caplog.text
    result = nmc.verify(one_large_weight(-1e5)[0], "loihi2", x[:200])
    assert result.failures and result.culprit.layer == "h"


def drawn(seed):
    """A layer with some of the awkward traits, its input, and how that is declared."""
    rng = np.random.default_rng(seed)
    traits = "outliers", "slow", "inhibition", "counts", "bias", "equal"
    has = dict(zip(traits, rng.random(6) < 0.4, strict=True))
    width, size, rate = int(rng.choice([20, 100, 240, 900])), 12, rng.uniform(0.05, 0.4)
    most = int(rng.integers(2, 9)) if has["counts"] else 1
    x = spikes(1500, width, rate, seed) * rng.integers(1, most + 1, (1500, width), np.uint8)
    model, params, memory, leak = "if", {}, 1, 0
    if has["slow"] or rng.random() < 0.5:
        model, params = "lif", {"tau_ms": rng.uniform(5, 100)}
        leak = 1 / params["tau_ms"]
    if has["slow"]:
        model, params["tau_syn_ms"] = "cuba_lif", (memory := rng.uniform(10, 100))
    weight = 1 + rng.normal(0, 0 if has["equal"] else rng.uniform(0.5, 3), (size, width))
    weight *= (leak + rng.uniform(0.01, 0.1)) / (memory * width * x.mean())
    if has["inhibition"]:
        weight[:, 1 : width // 2] = -rng.uniform(1, 20) * abs(weight[:, 1 : width // 2])
        weight[:, width // 2 :] *= 2
        x[100:, 1 : width // 2] = 0
    if has["outliers"]:
        weight[rng.random(size) < 0.8, 0] = rng.choice([-1, 1]) * 10 ** rng.uniform(0, 2.5) / memory
        x[1:, 0] = 0
    if has["bias"]:
        params["bias"] = (leak + rng.uniform(0.004, 0.01)) / memory
        x[rng.choice([0, 300]) :] = 0
    return layer(weight, model, **params), x, {"input_max": most}


@pytest.mark.parametrize(
    ("target", "seeds"),
    [
        ("loihi2", range(20, 26)),
        *(
            pytest.param(t, range(26, 32 if t == "casm" else 56), marks=pytest.mark.slow)
            for t in CHIPS
        ),
    ],
)
def test_drawn_layers_lose_nothing_in_silence(target, seeds, caplog):
    kept = 0
    for seed in seeds:
        model, x, options = drawn(seed)
        caplog.clear()
        try:
            with caplog.at_level(logging.WARNING, "nmc"):
                program = nmc.compile(model, target, options=options)
        except nmc.NmcError:
            continue
        expected = model.run(x).sum()
        if program.run(x).sum() == pytest.approx(expected, rel=0.1, abs=12):
            kept += expected > 50
        elif "once rounded" not in caplog.text:
            # No format holds every voltage. It is for the run to say when one saturates.
            assert "'h' left its range" in caplog.text, seed
    # TrueNorth has no decays, and few axons.
    assert kept >= len(seeds) * (0.01 if target == "truenorth" else 0.6)


@pytest.mark.parametrize(
    ("make", "target"),
    [(one_large_weight, "memxbar"), (small_bias, "dynaps"), (small_bias, "neurogrid")],
)
def test_an_analogue_chip_refuses_a_layer_that_it_would_silence(make, target, caplog):
    model, x = make()
    with pytest.raises(nmc.NmcError, match="ROUNDING_CHANGES_LAYER"):
        nmc.compile(model, target)
    assert nmc.compile(model, target, approximate=True).run(x).sum() < 0.5 * model.run(x).sum()
    assert "once rounded" in caplog.text


def test_an_approximation_that_silences_a_layer_is_named(caplog):
    """As in Sinabs's converted networks, whose neurons fire several times and keep the rest."""
    rng, nodes = np.random.default_rng(0), {}
    for k, width in enumerate((100, 40, 40, 40)):
        nodes[f"w{k}"] = nir.Linear(rng.normal(1.5 / width, 3 / width**0.5 / (1 + k), (40, width)))
        nodes[f"n{k}"] = nir.IF(np.ones(40), np.ones(40))
    nodes["w0"].weight *= 20
    graph = architectures.chain((100,), nodes)
    model = nmc.load(graph, dt=1, reset="subtract", max_spikes=100, v_floor=-1)
    nmc.compile(model, "loihi1", approximate=True)
    assert re.search(r"may fall silent.* not rounding.* by firing once a step", caplog.text)
    caplog.clear()
    nmc.compile(nmc.load(graph, dt=1, v_floor=-100, reset="zero"), "loihi1", approximate=True)
    assert "floor is dropped" in caplog.text and "silent" not in caplog.text


def test_a_relu_layer_that_is_lost_beside_an_outlier_is_named(caplog):
    rng = np.random.default_rng(0)
    x = rng.random((64, 32), np.float32)
    weight = rng.normal(0, 0.1, (32, 8)).astype(np.float32)
    weight[0], x[:, 0] = -500, 0
    model = build(lambda t, x: [t.relu(t.matmul(x, t.value(weight)))], 2, (32,))
    with pytest.raises(nmc.NmcError, match=r"ROUNDING_CHANGES_LAYER.*off by 100% of their spread"):
        nmc.compile(model, "akida", calibrate=x)
    nmc.compile(model, "akida", calibrate=x, approximate=True)
    assert "once rounded" in caplog.text
    nmc.compile(model, "loihi2", calibrate=x, approximate=True)
    assert "which changes what it does" in caplog.text
