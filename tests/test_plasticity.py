"""Learning in floats: from both frontends, on both engines, and who refuses it."""

import subprocess

import numpy as np
import pytest

import nmc
from nmc.driver.pipelines import run_passes
from nmc.lowering.loops.conversion import ConvertNeuronToLoops
from nmc.support.diagnostics import NmcError
from nmc.targets import built_in_targets
from support import ROOT, tool
from support.commands import call
from support.learning import inputs_of, layer, spikes, two_layers

each_engine = pytest.mark.parametrize("engine", ["reference", "native"])


def text(body, inputs=""):
    return f"model m(x: f32[time, 2]{inputs}, dt = 1e-3) {{ {body} }}"


def assert_close(found, expected):
    assert found.keys() == expected.keys()
    for name in found:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-5, err_msg=name)


@each_engine
def test_the_window(engine):
    rule = "stdp(a_plus=0.01, a_minus=0.02, tau_plus=0.01, tau_minus=0.03, w_max=1)"
    model = nmc.load(f"""model m(x: f32[time, 41], z: f32[time, 1], dt = 1e-3) {{
      return lif(linear(x, 0.5 * ones([1, 41]), plasticity={rule}) + 9 * z, decay=0, threshold=5)
    }}""")
    _, weights = model.learn({"x": np.eye(41), "z": np.eye(41, 1, -20)}, engine=engine)
    lead = 20 - np.arange(41)
    expected = np.where(lead >= 0, 0.01 * np.exp(-lead / 10), -0.02 * np.exp(lead / 30))
    (found,) = weights.values()
    np.testing.assert_allclose(found[0] - 0.5, expected, atol=1e-6)


@each_engine
def test_the_example_strengthens_the_rewarded_cue(engine):
    cues, reward = np.zeros((1000, 2)), np.zeros((1000, 1))
    cues[10::400, 0] = cues[210::400, 1] = reward[20::400] = 1
    model = nmc.load(ROOT / "examples/language/conditioning.nmc")
    weights = model.learn({"cues": cues, "reward": reward}, engine=engine)[1]["cues->response"]
    gain = weights[0] - 1.1
    assert gain[0] == pytest.approx(3 * 0.05 * np.exp(-10 / 50), rel=0.01) and gain[1] < 0.002


def test_engines_samples_threads_and_reruns_agree():
    model, x = nmc.load(two_layers()), inputs_of(two_layers(), batch=3)
    y, weights = model.learn(x, threads=2)
    assert list(weights) == ["x->h", "h->h", "h->y"] and weights["x->h"].shape == (3, 5, 8)
    assert min(values.sum() for values in y.values()) > 50
    for _ in range(2):
        assert_close(model.run(x), y)
    for found, expected in zip(
        nmc.load(str(model)).learn(x, engine="reference"), (y, weights), strict=True
    ):
        assert_close(found, expected)
    alone = model.learn({name: values[2] for name, values in x.items()})[1]
    assert_close(alone, {name: values[2] for name, values in weights.items()})
    assert abs(weights["x->h"][0] - weights["x->h"][1]).max() > 0.02


@pytest.mark.slow
@each_engine
def test_the_loop_level_learns(engine):
    model, x = nmc.load(layer("stdp", 0.6)), spikes(25, 6, rate=0.3)
    expected = model.learn(x)[1]
    run_passes(module := model.module.clone(), [ConvertNeuronToLoops()])
    assert_close(nmc.load(str(nmc.Model(module))).learn(x, engine=engine)[1], expected)


@pytest.mark.slow
@each_engine
@pytest.mark.parametrize("target", [pytest.param("cpu", marks=pytest.mark.slow), "loihi2"])
def test_a_stream_learns_as_one_run_does(engine, target):
    program, x = nmc.compile(two_layers(), target), inputs_of(two_layers(), steps=60)
    stream = program.stream(engine=engine)
    with pytest.raises(NmcError, match="nothing has been learned yet"):
        stream.weights()
    parts = [stream.feed({k: v[:, a:b] for k, v in x.items()}) for a, b in [(0, 1), (1, 30)]]
    halfway = stream.weights()
    parts += [stream.feed({k: v[:, 30:] for k, v in x.items()}), stream.flush()]
    y, weights = program.learn(x, engine=engine)
    assert_close({name: np.concatenate([part[name] for part in parts], 1) for name in y}, y)
    assert_close(program.run(x, engine=engine), y)
    assert_close(stream.weights(), weights)
    assert (halfway["x->h"] != weights["x->h"]).any()


@each_engine
def test_one_to_one_weights_learn_from_zero_and_gain_no_neighbours(engine):
    description = layer("stdp", [0, 0, 0, 0], inputs=4)
    description["connections"].append({"pre": "x", "post": "h", "weight": [1.5] * 4})
    weights = nmc.compile(description).learn(spikes(100, 4), engine=engine)[1]["x->h"]
    np.testing.assert_array_equal(weights > 0, np.eye(4))


@pytest.mark.parametrize(
    "body",
    [
        'return lif(linear(x, zeros([2, 2]), plasticity="stdp") + x, decay=0.9)',
        'return lif(x + linear(x, ones([2, 2]), plasticity="stdp"), tau=0.01)',
        'return lif(linear(0.5 * x, ones([2, 2]), plasticity="stdp"), decay=0.9)',
        'h = if(linear(x, [[1, 0], [0, 0]], plasticity="stdp")); return if(linear(h, [[1, 0]]))',
        'unread = if(linear(x, [[1, 0]], plasticity="stdp")); probe unread; return if(x)',
        "return if(linear(x, [[1, 0]], plasticity=r_stdp(2 * x[:1] - x[1:])))",
        "return if(linear(x, [[1, 0]], plasticity=r_stdp(x[:1] - 0.2)))",
        "r = r_stdp(x, a_plus=1e-4); w = ones([2, 2]); "
        "return if(linear(x, w, plasticity=r) + linear(delay(x, 1), w, plasticity=r))",
    ],
)
def test_the_shared_passes_leave_learning_as_it_is(body):
    model, x = nmc.load(text(body)), spikes(80, 2, rate=0.3)
    expected = model.learn(x, engine="reference")[1]
    assert_close(nmc.compile(model).learn(x, engine="reference")[1], expected)
    assert all((values % 1).any() for values in expected.values())


@pytest.mark.parametrize(
    "rule",
    ["STDP", {"kind": "Stdp"}, {"stdp": {"tau_pre": "20 ms"}}, {"rule": "stdp", "w_max": 0.6}],
)
def test_spellings_of_the_default_rule(rule):
    expected = (
        "stdp<a_minus = 0.0063, a_plus = 0.006, tau_minus = 0.02, tau_plus = 0.02, w_max = 0.6"
    )
    description = layer("stdp")
    description["connections"][0]["plasticity"] = rule
    assert expected in str(nmc.load(description))


def test_a_bare_reward_rule_finds_or_adds_its_input():
    x = {"x": spikes(50, 2, rate=0.4), "reward": spikes(50, 1, seed=1)}
    body = 'return h = lif(linear(x, 0.3 * ones([4, 2]), plasticity="R-STDP"), tau=0.01)'
    models = layer("r_stdp", inputs=2), text(body, ", reward: f32[time, 1]")
    described, written = (nmc.load(m).learn(x, engine="reference")[1] for m in models)
    np.testing.assert_allclose(*described.values(), *written.values(), rtol=1e-6)
    assert np.ptp(described["x->h"]) > 0


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (layer("hebb"), "learns by hebb, but cpu has r_stdp, stdp"),
        (layer({"rule": "stdp", "a_pluss": 1}), "no parameter 'a_pluss'"),
        (layer({"rule": "stdp", "reward": "x"}), "stdp has no 'reward'"),
        (layer({"rule": "stdp", "tau_plus": 0}), "'tau_plus' above 0"),
        (layer({"rule": "stdp", "a_plus": 1e60}), "finite"),
        (layer({"rule": "stdp", "w_min": 1, "w_max": 0}), "w_min below w_max"),
        (layer({"rule": "stdp", "w_max": 0.1}), "beyond the bounds 0..0.1"),
        (layer({"rule": "r_stdp", "reward": "q"}), "no population 'q'"),
        (layer({"rule": "r_stdp", "reward_weight": [1, 2, 3]}), "each of 2 sources"),
        (text('return if(2 * linear(x, [[1, 1]], plasticity="stdp"))'), "spiking neurons directly"),
        (text('return if(linear(x, [[1, 1]], plasticity="r_stdp"))'), "input called 'reward'"),
        (text("return if(linear(x, [[1, 1]], plasticity=r_stdp(x)))"), "one reward or one for"),
        (text("return if(linear(x, [[1, 1]], plasticity=3))"), "expected a rule"),
        (text("return if(x + stdp())"), "found a learning rule"),
        (text('y = linear(x, [[1, 1]], plasticity="stdp"); return if(y), if(y)'), "found 2 pairs"),
        (
            text(
                "return if(linear(x, [[1, 1]], plasticity=r_stdp(x[:1])) "
                "+ linear(x, [[1, 1]], plasticity=r_stdp(x[1:])))"
            ),
            "the same reward",
        ),
    ],
)
def test_refusals(model, message):
    with pytest.raises(NmcError, match=message):
        nmc.compile(model)


@pytest.mark.parametrize("target", [*built_in_targets(), "loihi2+npu"])
@pytest.mark.parametrize("rule", ["stdp", "r_stdp"])
def test_a_target_learns_or_refuses_by_name(target, rule):
    description = layer({"rule": rule})
    try:
        program = nmc.compile(description, target, approximate=True)
    except NmcError as error:
        assert error.code == "UNSUPPORTED_PLASTICITY" and f"learns by {rule}, but" in str(error)
        assert target not in ("cpu", "loihi1", "loihi2")
        return
    assert target.startswith(("cpu", "loihi", "spinnaker"))
    weights = program.learn(inputs_of(description), engine="reference")[1]
    assert np.ptp(weights["x->h"]) > 0.01


def test_nir_has_no_place_for_a_rule(tmp_path):
    with pytest.raises(NmcError, match="learns by stdp, but NIR"):
        nmc.load(layer("stdp")).to_nir(tmp_path / "net.nir")


@pytest.mark.oracle
def test_an_object_file_learns_and_forgets_on_reset(tmp_path):
    model, x = nmc.load(layer({"rule": "stdp", "a_plus": 0.1})), spikes(100, 6)
    nmc.compile(model, options={"triple": "host", "prefix": "m"}).save(tmp_path / "out")
    (tmp_path / "main.c").write_text(f"""
        #include <stdio.h>
        #include "out/model.h"
        static m_state state;
        static float x[] = {{{", ".join(map(str, x.ravel()))}}}, y[400];
        int main(void) {{
          for (int k = 0; k < 2; k++) m_reset(&state), m_step(&state, 100, x, y);
          return !fwrite(y, sizeof y, 1, stdout);
        }}""")
    subprocess.run([tool("cc"), "main.c", "out/model.o", "-lm"], cwd=tmp_path, check=True)
    raw = subprocess.check_output(tmp_path / "a.out")
    expected = model.run(x).ravel()
    np.testing.assert_array_equal(np.frombuffer(raw, np.float32), expected)
    assert (nmc.load(layer(None)).run(x).ravel() != expected).any()


@pytest.mark.parametrize("target", ["cpu", pytest.param("loihi2", marks=pytest.mark.slow)])
def test_the_command_writes_the_weights(target, tmp_path, capsys):
    program, x = nmc.compile(two_layers(), target), inputs_of(two_layers(), steps=40)
    program.save(tmp_path / "out")
    np.savez(tmp_path / "x.npz", **x)
    run = "nmc", "run", tmp_path / "out", "-i", tmp_path / "x.npz", "-o", tmp_path / "y.npz"
    for wrong in ("w.npy", "y.npz"):
        assert call(capsys, *run, "--weights", tmp_path / wrong).code
    assert not (tmp_path / "y.npz").exists()
    assert call(capsys, *run, "--weights", tmp_path / "w.npz").code == 0
    for name, expected in zip("yw", program.learn(x, engine="reference"), strict=True):
        assert_close(dict(np.load(tmp_path / f"{name}.npz")), expected)


def test_a_fixed_model_has_no_weights_to_read():
    with pytest.raises(NmcError, match="no projection of this model learns"):
        nmc.load(layer(None)).learn(spikes(5, 6), engine="reference")


def test_a_rule_that_nmc_does_not_know_loads_but_does_not_run():
    with pytest.raises(NmcError, match="no learning rule 'hebb'"):
        nmc.load(layer("hebb")).run(spikes(5, 6))
