"""Neurons that a `.nmc` file defines by their equations, and the library that is written so."""

import subprocess

import numpy as np
import pytest

import nmc
from support import ROOT, oracle
from support.spikes import assert_spikes_near

X = np.random.default_rng(0).uniform(0, 2, (600, 4)).astype(np.float32)
LAYERS = {
    "izhikevich": "izhikevich(12 * x)",
    "adex": "adex(40 * x, tau=0.01, tau_adapt=0.1, a=0.1, b=2)",
    "refractory_lif": "refractory_lif(0.5 * x, tau=0.01, refractory=0.003)",
    "adaptive_lif": "adaptive_lif(0.3 * x, tau=0.01, tau_adapt=0.05, rise=0.3)",
    "adaptive_current_lif": "adaptive_current_lif(0.3 * x, tau=0.01, tau_adapt=0.05, a=0.5, b=0.4)",
    "resonate_and_fire": "resonate_and_fire(0.8 * (x - 1), tau=0.02, frequency=40)",
    "conductance_lif": "conductance_lif(0.1 * x, inhibition=0.02 * (2 - x), tau=0.01, "
    "tau_exc=0.003, tau_inh=0.008, refractory=0.002, bias=5)",
}


def model(layer, before=""):
    return nmc.load(f"{before}\nmodel m(x: f32[time, 4], dt = 5e-4) {{\nreturn y = {layer}\n}}")


def own(body, parameters="", arguments="", method=""):
    return model(f"own(x{arguments})", f"neuron own(x{parameters}) {method} {{\n{body}\n}}")


@pytest.mark.oracle
def test_the_library_agrees_with_brian2(tmp_path):
    np.save(tmp_path / "x.npy", X)
    script = ROOT / "tests" / "support" / "brian2_neurons.py"
    subprocess.run([oracle("brian2"), "-P", script, "x.npy", "y.npz"], cwd=tmp_path, check=True)
    theirs = np.load(tmp_path / "y.npz")
    for name, layer in LAYERS.items():
        assert theirs[name].sum(axis=0).min() >= 4, name
        for engine in ("native", "reference"):
            np.testing.assert_array_equal(model(layer).run(X, engine=engine), theirs[name], name)


@pytest.mark.parametrize("name", LAYERS)
def test_the_library_prints_and_compiles(name, tmp_path):
    source = model(LAYERS[name])
    y = source.run(X, engine="reference")
    assert y.sum() > 15 and str(nmc.load(str(source))) == str(source)
    nmc.compile(source, "cpu").save(tmp_path / "out")
    np.testing.assert_array_equal(nmc.load(tmp_path / "out").run(X), y)


def test_sigma_delta_sends_its_sum_in_steps_of_at_least_its_threshold():
    y = model("sigma_delta(x - 1, threshold=1.5)").run(X)
    assert 0.05 < (y != 0).mean() < 0.5 and np.abs(y[y != 0]).min() >= 1.5
    assert np.abs(np.cumsum(X - 1 - y, axis=0)).max() < 1.5 + 1e-3


def test_coupled_equations_are_solved_exactly_for_each_neuron():
    body = "state c = c0\nstate v\ndc/dt = -c / fast\ndv/dt = (c + 3 - v) / 0.02\nreturn v"
    fast, first = np.array([1e-4, 1e-3, 5e-3, 0.05]), np.array([1, 2, 3, 4])
    given = f", fast={fast.tolist()}, c0={first.tolist()}"
    t = 5e-4 * np.arange(1, len(X) + 1)[:, None]
    slow = np.exp(-t / 0.02)
    expected = first * fast / (fast - 0.02) * (np.exp(-t / fast) - slow) + 3 * (1 - slow)
    np.testing.assert_allclose(own(body, ", fast, c0", given, "exact").run(X), expected, rtol=1e-4)


def test_a_lif_in_equations_goes_on_the_chip():
    body = "state v\ndv/dt = -v / tau\nv = v + x\ns = v > 1\nv = v * (1 - s)\nreturn s"
    text, spikes = f"neuron own(x, tau) {{\n{body}\n}}", X > 1
    source = model("own(0.3 * x, tau=0.01)", text)
    y = model("lif(0.3 * x, tau=0.01)").run(spikes)
    assert y.sum() > 100
    assert_spikes_near(source.run(spikes), y, 0.01)
    program = nmc.compile(source, "loihi2")
    assert "#loihi.cuba" in str(program)
    assert_spikes_near(program.run(spikes), y, 0.05)


def test_a_neuron_takes_several_inputs():
    text = "neuron gate([a, b, c], k = 1) {\nstate v\nv = v / 2 + a * b - c * k\nreturn v\n}"
    y, v = model("gate(x, x[0] + 1, c=3, k=2)", text).run(X), 0
    for t, x in enumerate(X[:50]):
        np.testing.assert_allclose(y[t], v := v / 2 + x * (x[0] + 1) - 6, atol=1e-5)
    with pytest.raises(nmc.NmcError, match="gate lacks the argument 'c'"):
        model("gate(x, x)", text)
    with pytest.raises(nmc.NmcError, match="the name 'a' is taken"):
        model("x", text.replace("b, c]", "a, c]"))


def described(kind, params, *connections, **more):
    """Four neurons behind the input `x`."""
    layers = {"x": {"size": 4, "model": "input"}, "y": {"size": 4, "model": kind, "params": params}}
    links = [{"pre": "x", "post": "y", "pattern": "one_to_one", **link} for link in connections]
    return nmc.load({"dt_ms": 0.5, "populations": layers, "connections": links, **more})


@pytest.mark.parametrize(
    ("kind", "params", "weight"),
    [
        ("Izhikevich", {}, 12),
        ("adex", {"tau_m": 10, "tau_w": "0.1 s", "a": 0.1, "b": 2}, 40),
        ("refractory_lif", {"tau_ms": 10, "refractory_ms": 3}, 0.5),
        ("adaptive_lif", {"tau": 10, "tau_adapt": 50, "rise": 0.3}, 0.3),
        ("adaptive_current_lif", {"tau": 10, "tau_adapt": 50, "a": 0.5, "b": 0.4}, 0.3),
        ("lif", {"tau_ms": 10, "refractory_ms": 3}, 0.5),
    ],
)
def test_a_description_has_the_same_neurons(kind, params, weight):
    graph = described(kind, params, {"weight": weight})
    expected = model(LAYERS["refractory_lif" if kind == "lif" else kind.lower()])
    y = nmc.load(str(graph)).run(X, engine="reference")
    np.testing.assert_array_equal(y, expected.run(X, engine="reference"))


def test_a_connection_names_the_input_that_it_feeds():
    params = {"tau": 10, "tau_exc": 3, "tau_inh": 8, "v_init": [-70, -65, -60, -55]}
    links = {"weight": 0.1, "receptor": "excitatory"}, {"weight": 0.03, "receptor": "inhibition"}
    probes = [{"target": "y", "kind": kind} for kind in ("g_exc", "g_inh", "v")]
    found = described("conductance_lif", params, *links, probes=probes).run(X)
    assert found["y"].sum() > 20
    np.testing.assert_allclose(found["y:g_exc"][0], 0.1 * X[0] * (1 - 0.5 / 3), rtol=1e-5)
    np.testing.assert_allclose(found["y:g_inh"][0], 0.03 * X[0] * (1 - 0.5 / 8), rtol=1e-5)
    np.testing.assert_allclose(found["y:voltage"][0], params["v_init"], atol=1.3)
    with pytest.raises(nmc.NmcError, match=r"(?s)several inputs.*receptor: inhibition"):
        described("conductance_lif", params, {"weight": 1})
    with pytest.raises(nmc.NmcError, match="has one input"):
        described("lif", {}, links[1])


@pytest.mark.parametrize("more", [{}, {"reset": "subtract", "max_spikes": 3}, {"tau_syn_ms": 2}])
def test_any_lif_has_a_refractory_period_and_a_first_voltage(more):
    params = {"tau_ms": 10, "v_rest": -60, "v_th": -50, "v_init": [-60, -60, -60, -40], **more}
    graph = described("lif", params | {"refractory_ms": [0, 1, 2.5, 4]}, {"weight": 50})
    y = graph.run(np.ones((41, 4)) * (np.arange(41) > 0)[:, None])
    assert y[0].astype(bool).tolist() == [False, False, False, True]
    assert [set(np.diff(np.flatnonzero(spikes))) for spikes in y.T] == [{1}, {2}, {5}, {8}]


def test_layers_share_a_definition_unless_their_steps_differ():
    layers = "izhikevich(izhikevich(izhikevich(x), d=2), c=[-65, -60, -55, -50])"
    assert str(model(layers)).count("neuron.model @izhikevich") == 2


def test_the_new_words_remain_names():
    text = "neuron = 2\nmodel m(x: f32[2]) {\nstate = x * neuron\nreturn state\n}"
    assert nmc.load(text).run([1, 2]).tolist() == [2, 4]


@pytest.mark.parametrize(
    ("body", "method", "words"),
    [
        ("state v\ndw/dt = x\nreturn v", "", "3:1: error: expected a state's derivative"),
        ("state v\ndv/dt = x\ndv/dt = 1\nreturn v", "", "a second equation for 'v'"),
        ("state v\ndv/dt = v * v\nreturn v", "exact", "linear in their states"),
        ("state v\ndv/dt = v * x\nreturn v", "exact", "linear in their states"),
        ("state v = x\nreturn v", "", "a first value that is a constant"),
        ("state v\nstate v\nreturn v", "", "'v' is defined already"),
        ("state output\nreturn x", "", "the name 'output' is taken"),
        ("_0 = 1\nreturn x", "", "cannot begin with an underscore"),
        ("return tan(x)", "", "a neuron has no function 'tan'"),
        ("return x @ x", "", "a neuron has no function 'matmul'"),
        ("return maximum(x)", "", "maximum takes 2"),
        ("return x ** 0.5", "", "a power of 1 to 8"),
        ("return x[0]", "", "no subscripts"),
        ("return x * [1, 2, 3]", "", "to fit \\[4\\] neurons"),
        ("return x * (1 / 0)", "", "not finite"),
        ("return 'a'", "", "expected"),
        ("y = x", "", "to end by returning one value"),
        ("return x", "exakt", "did you mean 'exact'"),
    ],
)
def test_a_wrong_neuron_is_refused(body, method, words):
    with pytest.raises(nmc.NmcError, match=words):
        own(body, method=method)


@pytest.mark.parametrize(
    ("layer", "words"),
    [
        ("adex(x, tau=0.01)", "3:12: error: adex: expected the parameter 'tau_adapt'"),
        ("refractory_lif(x, tau=0, refractory=1)", "3:12: error: refractory_lif: .* not finite"),
        ("izhikevic(x)", "did you mean 'izhikevich'"),
        ("izhikevich(x, e=1)", "has no argument 'e'"),
        ("x > 1", "only a neuron's step has '>'"),
    ],
)
def test_a_wrong_call_is_refused(layer, words):
    with pytest.raises(nmc.NmcError, match=words):
        model(layer)


@pytest.mark.parametrize("name", ["lambda", "name", "dt", "_k"])
def test_a_parameter_cannot_have_a_reserved_name(name):
    with pytest.raises(nmc.NmcError, match=f"the name '{name}' is taken"):
        own("return x", f", {name} = 1")
