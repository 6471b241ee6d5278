"""Graph descriptions in JSON and YAML."""

import json
import re

import numpy as np
import pytest
import yaml

import nmc
from nmc.interpreter.execution.runner import input_ports
from support import page_at
from support.spikes import assert_spikes_near

MANUAL = page_at("graphs.md").read_text("utf-8")
X = (np.random.default_rng(0).random((60, 3)) < 0.4).astype(np.float32)
W = np.array([[6.0, 0, 3], [-2, 9, 4]])


def graph(params=None, connection=None, **top):
    populations = [
        {"name": "in", "size": 3, "model": "input"},
        {"name": "out", "size": 2, "model": "LIF", "params": params or {}},
    ]
    connections = [{"pre": "in", "post": "out", "weight": W.tolist(), **(connection or {})}]
    return {"name": "net", "populations": populations, "connections": connections, **top}


def run(source, x=X):
    return nmc.load(source).run(x, engine="reference")


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump, dict])
@pytest.mark.parametrize("tau", [{"tau_m": 10}, {"tau_mem": 0.01}, {"Tau": "10 ms"}, {"beta": 0.9}])
def test_a_neuron_in_millivolts(tau, dump):
    params = {**tau, "v_rest": -65, "v_th": -50, "v_reset": -70}
    y = run(dump(graph(params, {"delay_ms": 2}, probes=[{"target": "out", "kind": "voltage"}])))
    v, spikes, voltages = np.full(2, -65.0), [], []
    for step in [*np.zeros((2, 3)), *X[:-2]]:
        v = v + (-65 - v) / 10 + W @ step
        spikes.append(v > -50), voltages.append(v := np.where(v > -50, -70, v))
    assert y["out"].any() and np.array_equal(y["out"], spikes)
    np.testing.assert_allclose(y["out:voltage"], voltages, atol=1e-4)


def test_the_forms_of_a_weight(tmp_path):
    np.savez(tmp_path / "w.npz", fc=W, other=-W)
    (tmp_path / "net.YML").write_text(yaml.safe_dump(graph({}, {"weight": "w.npz:fc"})))
    expected = run(graph())
    assert expected.std() and np.array_equal(run(tmp_path / "net.YML"), expected)
    assert np.array_equal(run(graph({}, {"weight": W.T}, weight_rows="sources")), expected)
    full = run(graph({}, {"weight": np.full((2, 3), 0.3)}))
    assert full.std() and np.array_equal(run(graph({}, {"weight": 0.3})), full)


def chain(first, second, **top):
    sizes = {"a": (3, "input"), "h": (2, "if"), "o": (2, "if")}
    return {
        "populations": {name: {"size": n, "model": model} for name, (n, model) in sizes.items()},
        "connections": [
            {"pre": "a", "post": "h", "weight": first},
            {"pre": "h", "post": "o", "weight": second},
        ],
        **top,
    }


def test_all_matrices_have_one_layout():
    first, square = np.array([[2, 0], [0, 0], [0, 0]]), np.array([[0, 2], [0, 0]])
    expected = np.c_[0 * X[:, 0], X[:, 0]]
    assert np.array_equal(run(chain(first, square, weight_rows="sources")), expected)
    assert np.array_equal(run(chain(first.T, square.T)), expected)
    with pytest.raises(nmc.NmcError, match="add the line 'weight_rows: sources'"):
        nmc.load(chain(first, square))
    with pytest.raises(nmc.NmcError, match="add the line 'weight_rows: targets'"):
        nmc.load(chain(first.T, square, weight_rows="sources"))


def timed(dt, tau, tau_syn=None, delay=None, **top):
    return graph({"tau": tau, "tau_syn": tau_syn}, {"delay": delay}, dt=dt, **top)


@pytest.mark.parametrize(
    ("bare", "explicit"),
    [
        (timed(0.1, 20, 0.5), timed("0.1 ms", "20 ms", "0.5 ms")),
        (timed(0.001, 1.0, delay=0.1), timed("1 ms", "1 s", delay="100 ms")),
        (timed(0.025, 20, delay=0.05), timed("25 us", "20 ms", delay="50 us")),
        (timed(1, 1e5), timed("1 ms", "100 s")),
        (timed("0.1 ms", 20, 0.5, 0), timed("0.1 ms", "20 ms", "0.5 ms")),
        (timed("1 ms", 2, delay=0.003), timed("1 ms", "2 s", delay="3 ms")),
        (timed("1 ms", 2, time_unit="s"), timed("1 ms", "2 s")),
        (timed(100, 900, time_unit="us"), timed("0.1 ms", "0.9 ms")),
        (timed(0.1, "20 ms"), timed("0.1 ms", "20 ms")),
        (timed(0.001, None), timed("1 ms", "20 ms")),
        (timed(1, None), timed("1 ms", "20 ms")),
    ],
)
def test_all_bare_times_have_one_unit(bare, explicit):
    found, expected = (
        [line for line in str(nmc.load(each)).splitlines() if "nmc.note" not in line]
        for each in (bare, explicit)
    )
    assert found == expected


@pytest.mark.parametrize("scale", [1e-6, 1e-3, 0.02, 0.1, 1, 30, 1000])
def test_with_a_bare_step_only_ratios_count(scale):
    expected = run(timed("1 ms", "20 ms", "4 ms", "3 ms"), X / 10)
    assert expected.std() and np.array_equal(
        run(timed(*(scale * t for t in (1, 20, 4, 3))), X / 10), expected
    )


def test_the_option_settles_a_bare_step():
    assert " dt 0.01 " in str(nmc.load(timed(0.01, "20 ms"), dt=0.01))


@pytest.mark.parametrize(
    "source",
    [
        timed("1 ms", 2),
        timed("0.1 ms", 0.5),
        timed("0.1 ms", "20 ms", delay=0.5),
        timed("1 ms", 20, 0.005),
        timed(0.001, 20),
        timed(1, 0.02),
        timed(1, 20, delay=0.002),
        timed(0.01, "20 ms"),
        timed(0.01, None),
        graph({"tau": 20}, {"plasticity": {"rule": "stdp", "tau_plus": 0.02}}),
    ],
)
def test_a_doubtful_unit_is_refused_with_the_line_to_add(source):
    with pytest.raises(nmc.NmcError, match="add the line 'time_unit: ms' or 'time_unit: s'"):
        nmc.load(source)


def test_a_ring_with_nothing_else_said(caplog):
    text = """
    populations: [{name: on, size: 3, model: IF}, {name: 007, size: 3, model: IF}]
    connections:
      - &link {pre: on, post: 007, weight: 2e0, pattern: one-to-one}
      - {<<: *link, pre: 007, post: on}
    """
    x = np.zeros((5, 3))
    x[2, 1] = 2
    assert np.argwhere(run(text, x)).tolist() == [[2, 1], [3, 1], [4, 1]]
    for assumed in ("on: the input 'input'", "007 -> on: a delay of one step", "outputs: 007"):
        assert assumed in caplog.text


@pytest.mark.parametrize("text", re.findall(r"(?s)```(?:yaml|json)\n(.*?)```", MANUAL))
def test_the_manual_on_a_chip(text):
    model = nmc.load(text)
    x = np.random.default_rng(0).random((200, *input_ports(model.module)[0].shape)) < 0.4
    expected, found = (m.run(x, engine="reference") for m in (model, nmc.compile(model, "loihi2")))
    if isinstance(found, dict):
        assert list(found) == ["motor", "hidden:voltage"]
        expected, found = expected["motor"], found["motor"]
    assert expected.sum() > 20
    assert_spikes_near(found, expected, 0.1)


LAUGHS = "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (graph(probs=[]), "did you mean 'probes'"),
        (graph({"treshold": 1}), "did you mean 'threshold'"),
        (graph({"tau": 5, "tau_m": 6}), "mean the same"),
        (graph({"tau": "0.1 ms"}), "at least one step"),
        (graph({"t_ref": "-3 ms"}), "of 0 to 65536 steps"),
        (graph({"v_th": [1, 2, 3]}), "fit \\[2\\] neurons"),
        (graph({}, {"post": "outt"}), "did you mean 'out'"),
        (graph({}, {"post": "in"}), "found the input"),
        (graph({}, {"weight": [[1, 2], [3, 4]]}), "2 rows"),
        (graph({}, {"weight": "heavy"}), "a number"),
        (graph({}, {"weight": "../w.npy"}), "outside"),
        (graph({}, {"delay_ms": -1}), "delays of 0"),
        (graph(probes=[{"target": "out", "kind": "voltge"}]), "did you mean 'voltage'"),
        ({"populations": [{"name": "a", "size": 1.5}]}, "whole number"),
        ({"populations": [{"name": "a", "size": 1, "model": "hodgkin_huxley"}]}, "choose from"),
        ({"populations": []}, "at least one population"),
        ("name: a\nname: b", "given twice"),
        ("name: a\npopulations: [", "<text>:2:15"),
        ("name: !!python/name:os.getcwd\n", "constructor"),
        ("name: &a [*a]\n", "alias holds itself"),
        pytest.param(LAUGHS, "aliases copy", id="aliases"),
        pytest.param('{"name": ' + "[" * 5000 + "]" * 5000 + "}", "too deeply", id="deep"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(nmc.NmcError, match=message):
        nmc.load(source)
