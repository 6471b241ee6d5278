"""A run warns when a state or a converter leaves its range in a way that can change a result."""

import re

import numpy as np
import pytest

import nmc
from nmc.dialects.neuron import OutputOp
from support import ROOT
from support import loihi_networks as nets
from support.commands import call

GRAPH = {
    "dt_ms": 1,
    "populations": [
        {"name": "x", "size": 2, "model": "input"},
        {"name": "h", "size": 1, "model": "if", "params": {"threshold": 1}},
    ],
    "connections": [{"pre": "x", "post": "h", "weight": [[-0.5, 0.6]]}],
}
ENGINES = "native", "reference"


def inhibited(then_excited):
    """The second sample sinks for 3,000 steps."""
    x = np.zeros((2, 4800, 2), np.uint8)
    x[0, :, 1] = x[1, :3000, 0] = 1
    x[1, 3000:, 1] = then_excited
    return x


def warned(caplog):
    found = re.findall(r"'(\S+)' left its range at step (\d+) of sample (\d+)", caplog.text)
    caplog.clear()
    return [(layer, int(step), int(sample)) for layer, step, sample in found]


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("target", ["loihi2", "custom_asic"])
def test_a_sunken_voltage_warns_once_its_neuron_fires(target, engine, caplog):
    model, x = nmc.load(GRAPH), inhibited(True)
    program = nmc.compile(model, target)
    probed = program.run(x, engine=engine, probes=["h:saturation"])
    first = int(probed["h:saturation"][1].argmax())
    assert warned(caplog) == [("h", pytest.approx(first, abs=1), 1)] and first
    assert probed["h"][1].sum() > model.run(x)[1].sum()

    assert not program.run(inhibited(False), engine=engine)[1].any()
    assert not warned(caplog)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_stream_warns_once_and_counts_steps_from_its_start(engine, caplog):
    program, x = nmc.compile(nmc.load(GRAPH), "loihi2"), inhibited(True)
    program.run(x, engine=engine, threads=2)
    expected, stream = warned(caplog), program.stream(engine=engine)
    for chunk in np.split(x, 16, axis=1):
        stream.feed(chunk)
    assert len(expected) == 1 and warned(caplog) == expected


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_truenorth_warns_of_its_deepest_voltage_but_not_of_a_floor(engine, caplog):
    nmc.compile(nmc.load(GRAPH), "truenorth").run(inhibited(True), engine=engine)
    assert [(layer, sample) for layer, _, sample in warned(caplog)] == [("h", 1)]
    floored = nmc.compile(nmc.load(GRAPH, v_floor=-2), "truenorth")
    assert floored.run(inhibited(True), engine=engine)[1].any() and not warned(caplog)


def test_the_command_warns_of_a_stored_artifact(tmp_path, capsys):
    nmc.compile(nmc.load(GRAPH), "loihi2").save(tmp_path / "out")
    np.save(tmp_path / "x.npy", inhibited(True))
    words = "run", tmp_path / "out", "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy"
    done = call(capsys, "nmc", *words)
    assert done.code == 0 and "a state of layer 'h' left its range at step" in done.err


@pytest.mark.parametrize("engine", ENGINES)
def test_a_current_that_wraps_warns_at_once(engine, caplog):
    ops = nets.spikes(1), nets.cuba("h", 1, tier=1, du=0, dv=0, vth=131071)
    synapse = nets.dense("x", "h", np.array([[-254]]), exponent=7)
    model = nmc.Model(nets.module(*ops, synapse, OutputOp("y", "h", (1,))))
    results = model.run(np.ones((9, 1)), engine=engine, probes=["h:overflow"])
    assert warned(caplog) == [("h", results["h:overflow"].argmax(), 0)]


@pytest.mark.parametrize("engine", ENGINES)
def test_an_adc_that_clips_warns(engine, caplog):
    quiet = np.eye(8, dtype=np.uint8)[None]
    graph = {
        "dt_ms": 1,
        "populations": [
            {"name": "x", "size": 8, "model": "input"},
            {"name": "h", "size": 2, "model": "if"},
        ],
        "connections": [{"pre": "x", "post": "h", "weight": 0.4}],
    }
    program = nmc.compile(nmc.load(graph), "memxbar", calibrate=quiet, options={"ideal": True})
    assert program.run(quiet, engine=engine).any() and not warned(caplog)
    quiet[0, 5] = 1
    program.run(quiet, engine=engine)
    assert "the ADC" in caplog.text and warned(caplog) == [("h.adc", 5, 0)]


def test_cairo_warns_of_a_state_at_its_limit(caplog):
    graph = GRAPH | {"connections": [{"pre": "x", "post": "h", "weight": [[-1.0, 0.6]]}]}
    program = nmc.compile(nmc.load(graph), "casm", options={"input_max": 255})
    x = np.zeros((1, 4000, 2), np.uint8)
    x[0, :, 0] = 255
    program.run(x[:, :2])
    assert not warned(caplog)
    program.run(x)
    assert [layer for layer, _, _ in warned(caplog)] == ["h"]


@pytest.mark.parametrize("target", ["loihi1", "loihi2", "spinnaker", "custom_asic"])
def test_an_ordinary_run_is_quiet(target, caplog):
    folder = ROOT / "examples/digits"
    program = nmc.compile(nmc.load(folder / "digits.nir", dt=1e-3, reset="zero"), target)
    assert program.run(np.load(folder / "inputs.npy")).sum() > 1000 and not warned(caplog)
