"""Runs that are large or long: results and inputs as events, pieces, threads and closed loops."""

import itertools
import logging
import signal
import subprocess

import numpy as np
import pytest
from xdsl.context import Context

import nmc
from nmc.dialects.loops import BarrierOp
from nmc.dialects.models import networks_in
from nmc.dialects.neuron import Projection
from nmc.interpreter.execution import pieces, runner
from nmc.lowering.loops import team
from nmc.lowering.loops.conversion import ConvertNeuronToLoops
from nmc.lowering.loops.synapses import rows_for
from nmc.runtime import stream
from support import BIN, ROOT, command

DIGITS, CUBA = ROOT / "examples" / "digits", ROOT / "examples" / "brains" / "cuba.yaml"


def digits(target=None):
    model = nmc.load(DIGITS / "digits.nir", dt=1e-3, reset="zero")
    return nmc.compile(model, target) if target else model, np.load(DIGITS / "inputs.npy")[:5]


def as_events(x):
    places = np.nonzero(flat := x.reshape(*x.shape[:2], -1))
    return np.rec.fromarrays([*places, flat[places]], names="sample,step,neuron,value")


def mixed(layers=1):
    """Every way in which a projection can reach a population that a team shares, or cannot."""
    lif, rng = {"params": {"tau_ms": 20, "v_init": {"uniform": [0, 1]}}}, np.random.default_rng(0)
    populations = {
        "x": {"size": 300, "model": "input"},
        "noise": {"size": 700, "model": "poisson", "params": {"rate": 900}},
        "small": {"size": 40, **lif},
        "sum": {"size": 700, "model": "li", "params": {"tau_ms": 3}},
    }
    connections, last = [], "x"
    for name in (f"a{k}" for k in range(layers)):
        size, populations[name] = populations[last]["size"], {"size": 700, **lif}
        drawn = {"weight": {"normal": [0, 0.1]}, "delay_ms": {"uniform": [1, 6]}}
        connections += [
            {"pre": last, "post": name, "weight": rng.normal(0, 0.05, (700, size))},
            {"pre": "noise", "post": name, "weight": 0.06, "pattern": "one_to_one"},
            {"pre": name, "post": name, "pattern": {"indegree": 50}, **drawn},
            {"pre": "small", "post": name, "pattern": {"probability": 0.1}, **drawn},
            {"pre": name, "post": "small", "weight": 0.02, "pattern": {"total": 2000}},
            {"pre": "sum", "post": name, "weight": 0.01, "pattern": "one_to_one", "delay_ms": 2},
            {"pre": name, "post": "sum", "weight": 0.3, "pattern": {"indegree": 9}},
        ]
        last = name
    top = {"dt_ms": 1, "seed": 1, "outputs": [last, "small", "sum"], "weight_rows": "targets"}
    return nmc.load({"populations": populations, "connections": connections, **top})


@pytest.mark.parametrize("engine", ["native", "reference"])
@pytest.mark.parametrize("target", [None, "loihi2"])
def test_counts_and_events_say_what_the_dense_result_does(engine, target):
    model, x = digits(target)
    options = {"engine": engine, "probes": ["hidden:voltage", "hidden:spikes"]}
    dense, counts, events = (model.run(x, result=k, **options) for k in pieces.RESULTS)
    for name, y in dense.items():
        y = np.nan_to_num(y)
        assert np.count_nonzero(y) > 20 and events[name].tolist() == as_events(y).tolist()
        np.testing.assert_allclose(counts[name], y.sum(axis=1), rtol=1e-5, atol=1e-4)
    assert model.run(x[0], result="events", engine=engine).dtype.names == (
        "step",
        "neuron",
        "value",
    )


def test_the_events_of_an_image_name_its_neurons_in_order():
    model = nmc.load("""model m(x: f32[time, 1, 6, 6]) {
        return if(conv2d(x, reshape([0.3, 0.5, 0.7], [3, 1, 1, 1]) * ones([3, 1, 2, 2]))) }""")
    x = np.random.default_rng(0).random((2, 9, 1, 6, 6)) < 0.2
    assert (
        model.run(as_events(x), steps=9, result="events").tolist()
        == as_events(model.run(x)).tolist()
    )


@pytest.mark.parametrize("engine", ["native", "reference"])
@pytest.mark.parametrize("target", [None, "loihi2", "spinnaker"])
def test_events_as_input_give_what_their_frames_do(engine, target):
    model, x = digits(target)
    shuffled = np.random.default_rng(0).permutation(as_events(x))
    y = model.run(shuffled, steps=x.shape[1], engine=engine)
    assert y.any() and np.array_equal(y, model.run(x))


def test_events_never_become_frames():
    wide = {"a": {"size": 2**20, "model": "input"}, "b": {"size": 1, "model": "if"}}
    model = nmc.load(
        {"populations": wide, "connections": [{"pre": "a", "post": "b", "weight": 0.6}]}
    )
    events = np.rec.fromarrays(
        [[5, 5, 999_999, 999_999], [3, 3, 0, 2**20 - 1]], names="step,neuron"
    )
    assert model.run(events, result="events").tolist() == [(5, 0, 1), (999_999, 0, 1)]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"step": [0], "neuron": [64]}, {}, "from 0 to 63, found 64"),
        ({"step": [0.5], "neuron": [1]}, {}, "whole number"),
        ({"step": [9], "neuron": [1]}, {"steps": 9}, "found one at step 9"),
        ({"step": [0], "neuron": [1], "valeu": [1]}, {}, "no field 'valeu'"),
        ({"step": [0], "neuron": [1], "value": [np.nan]}, {}, "NaN"),
        ({"step": [0], "neuron": [1]}, {"result": "count"}, "no result 'count'"),
        ({"step": [0], "neuron": [1]}, {"steps": 0}, "whole number of steps"),
        (None, {"steps": 5}, "expected the input"),
    ],
)
def test_a_wrong_run_is_refused(columns, options, message):
    events = columns and np.rec.fromarrays([*columns.values()], names=[*columns])
    with pytest.raises(nmc.NmcError, match=message):
        digits()[0].run(events, **options)


def test_an_input_that_was_only_implied_may_be_left_out():
    model = nmc.load({"populations": {"a": {"size": 2, "model": "if", "params": {"bias": 0.3}}}})
    assert np.array_equal(y := model.run(steps=9), model.run(np.zeros((9, 2)))) and y.sum() == 4


def test_a_dense_result_beyond_memory_is_refused():
    with pytest.raises(nmc.NmcError, match="GB of memory") as error:
        nmc.load(CUBA).run(steps=2 * 10**9)
    assert "counts or events" in error.value.hint


@pytest.mark.parametrize("room", [1, 7, 33])
def test_pieces_add_up_to_one_run(monkeypatch, caplog, room):
    program, x = digits("loihi2")
    whole = {result: program.run(x, result=result) for result in pieces.RESULTS}
    for module in (pieces, runner, stream):
        monkeypatch.setattr(module, "BRIEF", room * program._runner("native", ()).executable.work)
    monkeypatch.setattr(pieces, "_GROWTH", 1)
    monkeypatch.setattr(pieces, "_BETWEEN_REPORTS", -1)
    with caplog.at_level(logging.INFO, "nmc"):
        for (result, y), threads in itertools.product(whole.items(), (1, 2)):
            assert np.array_equal(program.run(x, result=result, threads=threads), y)
        assert np.array_equal(np.concatenate([*program.stream().through([x])], 1), whole["dense"])
    assert caplog.messages.count("100% of the run") == 7 < len(caplog.messages) / 2


def test_a_tensor_model_takes_a_large_batch_in_pieces(monkeypatch, caplog):
    monkeypatch.setattr(pieces, "_BETWEEN_REPORTS", -1)
    x = np.arange(3000.0).reshape(1000, 3)
    with caplog.at_level(logging.INFO, "nmc"):
        assert np.array_equal(nmc.load("model m(x: f32[3]) { return 2 * x }").run(x), 2 * x)
    assert "0% of the run" in caplog.messages and caplog.messages[-1] == "100% of the run"


@pytest.mark.parametrize(("layers", "drawn"), [(1, False), (1, True), (5, False)])
def test_threads_share_a_sample_and_change_nothing(monkeypatch, layers, drawn):
    x = np.random.default_rng(1).random((150, 300)) < 0.1
    passes = "draw-synapses" if drawn else None
    alone = nmc.compile(model := mixed(layers), "cpu", add_passes=passes).run(x)
    monkeypatch.setattr(team, "_LEAST_WORK", 1)
    monkeypatch.setattr("nmc.runtime.native.calls.largest_team", lambda: 20)
    program = nmc.compile(model, "cpu", add_passes=passes)
    ConvertNeuronToLoops(team=True).apply(Context(), loops := program.module.clone())
    assert any(isinstance(op, BarrierOp) for op in loops.walk())
    for threads in (1, 2, 3, 19):
        for name, y in program.run(x, threads=threads).items():
            assert np.count_nonzero(y) > 100 and np.array_equal(y, alone[name])
    for name, y in model.run(x[:25], engine="reference").items():
        np.testing.assert_allclose(alone[name][:25], y, atol=1e-5)


@pytest.mark.parametrize("passes", [None, "draw-synapses"])
@pytest.mark.parametrize("threads", [1, 2])
def test_long_delays_arrive_on_time_from_a_short_ring(monkeypatch, passes, threads):
    monkeypatch.setattr(team, "_LEAST_WORK", 1)
    rule = {"pre": "x", "post": "a", "pattern": {"probability": 0.2}, "weight": {"uniform": [1, 2]}}
    model = nmc.load(
        {
            "populations": {"x": {"size": 30, "model": "input"}, "a": {"size": 2000, "model": "i"}},
            "connections": [rule | {"delay_ms": {"uniform": ends}} for ends in ([2, 50], [0, 11])],
        }
    )
    program = nmc.compile(model, "cpu", add_passes=passes)
    assert rows_for(next(iter(networks_in(program.module))).all(Projection)) == 8
    x = np.random.default_rng(0).random((120, 30)) < 0.1
    expected = model.run(x, engine="reference")
    assert expected[-1].min() > 10
    np.testing.assert_allclose(program.run(x, threads=threads), expected, rtol=1e-5)


def test_the_command_runs_without_input_and_reads_its_own_events(tmp_path):
    command(
        "nmc",
        "run",
        CUBA,
        "--steps",
        300,
        "--result",
        "events",
        "-o",
        tmp_path / "y.npz",
        check=True,
    )
    assert np.array_equal(
        np.load(tmp_path / "y.npz")["inhibitory"],
        nmc.load(CUBA).run(steps=300, result="events")["inhibitory"],
    )
    (relay := tmp_path / "relay.nmc").write_text("model m(x: f32[time, 3]) { return if(2 * x) }")
    (tmp_path / "x.csv").write_text("step,neuron,value\n4,2,1\n1,0,1\n")
    arguments = "--input", tmp_path / "x.csv", "--result", "events", "-o", tmp_path / "y.csv"
    command("nmc", "run", relay, *arguments, check=True)
    assert (tmp_path / "y.csv").read_text() == "step,neuron,value\n1,0,1.0\n4,2,1.0\n"
    assert nmc.read_inputs(tmp_path / "y.csv", nmc.load(relay), steps=6).sum(axis=1).tolist() == [
        0,
        1,
        0,
        0,
        1,
        0,
    ]


def test_ctrl_c_stops_a_run_that_would_take_hours():
    script = (
        "import logging, sys, nmc; logging.basicConfig(level='INFO', stream=sys.stdout); "
        f"nmc.load({str(CUBA)!r}).run(steps=2 * 10**9, result='counts', threads=2)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([BIN / "python", "-c", script], **pipes) as run:
        assert any("% of the run" in line for line in run.stdout)
        run.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in run.communicate(timeout=60)[1]


@pytest.mark.parametrize("target", [None, "loihi2"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("probes", [[], ["hidden:voltage"]])
def test_a_closed_loop_takes_the_quick_way_and_keeps_its_checks(monkeypatch, target, dtype, probes):
    program, x = digits(target)
    x, loop, slow = x[0].astype(dtype), program.stream(probes=probes), []
    advance = stream.Stream._advance
    monkeypatch.setattr(stream.Stream, "_advance", lambda *a: slow.append(1) or advance(*a))
    parts = [loop.feed(step[None]) for step in x[:-1]]
    assert len(slow) < 5
    wrong = [x[:1, :5], x[None, :1], x[0], "x", None]
    wrong += (
        [np.full_like(x[:1], value) for value in (np.nan, np.inf)] if x.dtype.kind == "f" else []
    )
    if target and x.dtype.kind in "fi":
        wrong.append(x[:1] + dtype(0.5 if x.dtype.kind == "f" else -2))
    for chunk in wrong:
        with pytest.raises(nmc.NmcError):
            loop.feed(chunk)
    parts += [loop.feed(x[-1:]), loop.flush()]
    whole = program.run(x, probes=probes)
    for name, y in whole.items() if probes else [(None, whole)]:
        joined = np.concatenate([part[name] if probes else part for part in parts])
        assert y.any() and np.array_equal(joined, y, equal_nan=True)


def test_a_closed_loop_reads_a_chunk_as_it_is_laid_out():
    model, x = digits()
    x, loop = np.ascontiguousarray(x[:2].transpose(1, 0, 2)[:, :, None], np.float32), model.stream()
    others = {
        4: np.asfortranarray,
        6: lambda a: a.astype(">f4"),
        8: lambda a: a.repeat(2, -1)[..., ::2],
    }
    parts = [loop.feed(others.get(k, np.copy)(step)) for k, step in enumerate(x)]
    y = model.run(x[:, :, 0].transpose(1, 0, 2))
    assert y.any() and np.array_equal(np.concatenate(parts, axis=1), y)


def test_a_network_of_rules_streams():
    model, x = mixed(), np.random.default_rng(1).random((40, 300)) < 0.1
    loop = model.stream()
    parts = [loop.feed({"x": step[None]}) for step in x]
    for name, y in model.run(x).items():
        assert y.any() and np.array_equal(np.concatenate([part[name] for part in parts]), y)
