"""Any neuron model in fixed point: against the float model, in both engines, and in `verify`."""

import numpy as np
import pytest

import nmc
from support.commands import call
from support.generated_neurons import LIBRARY, random_neuron, spikes, two_layers

CHIPS = "loihi2", "custom_asic", "spinnaker2"


def count_error(found, wanted):
    """Over each neuron's total, of spikes or of the size of real numbers."""
    found, wanted = (abs(y).sum(axis=(0, 1)) for y in (found, wanted))
    assert wanted.sum() > 100
    return abs(found - wanted).sum() / wanted.sum()


def on_chip(model, target, **settings):
    program = nmc.compile(model, target, **settings)
    assert "device.launch" not in str(program)
    return program


def single(body, weights="[[1]]", dt=1e-3):
    return nmc.load(f"""neuron own(x) {{
      {body}
    }}
    model net(x: f32[time, {len(eval(weights)[0])}], dt = {dt}) {{
      a = own(linear(x, {weights}))
      return a
    }}""")


@pytest.mark.slow
@pytest.mark.parametrize(("index", "name"), list(enumerate(LIBRARY)))
def test_the_library_keeps_its_counts(index, name):
    model, x = two_layers(*LIBRARY[name]), spikes(0)
    program = on_chip(model, CHIPS[index % 3], calibrate=spikes(1, 4, 100) if index % 2 else None)
    found = program.run(x)
    assert count_error(found, model.run(x)) < 0.05
    np.testing.assert_array_equal(program.run(x[:1, :80], engine="reference"), found[:1, :80])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_random_neurons_keep_their_counts(seed):
    model, x = random_neuron(seed), spikes(0, 4, 600)
    program = on_chip(model, CHIPS[seed % 3], calibrate=spikes(1, 4, 100) if seed % 2 else None)
    assert count_error(program.run(x), model.run(x)) < 0.05


@pytest.mark.parametrize(
    "function",
    [
        "tanh(u)",
        pytest.param("exp(u)", marks=pytest.mark.slow),
        pytest.param("1 / (1 + exp(-8 * u))", marks=pytest.mark.slow),
        pytest.param("log(u + 4.5)", marks=pytest.mark.slow),
        pytest.param("sqrt(abs(u))", marks=pytest.mark.slow),
        pytest.param("2 + sin(9 * u)", marks=pytest.mark.slow),
        pytest.param("floor(u) / (5 + u)", marks=pytest.mark.slow),
    ],
)
def test_a_table_follows_its_function(function):
    model = single(f"u = x / 32 - 4\n return {function}")
    x = np.arange(256, dtype=np.float32).reshape(1, -1, 1)
    wanted, found = (
        model.run(x),
        on_chip(model, "custom_asic", calibrate=x).run(x, engine="reference"),
    )
    np.testing.assert_allclose(found, wanted, rtol=2e-3, atol=1e-3 * np.median(abs(wanted)))


@pytest.mark.slow
@pytest.mark.parametrize("period", [0.003, 0.004, 0.007, 0.01])
def test_a_timer_in_seconds_runs_out_in_the_step_that_float_rounding_chose(period):
    model = single(f"""state left
      spike = (x > 0) * (left <= 0)
      left = maximum(select(spike, {period}, left - dt), 0)
      return spike""")
    x = np.ones((1, 100, 1), np.float32)
    wanted = model.run(x, engine="reference")
    assert 5 < wanted.sum() < 30
    np.testing.assert_array_equal(on_chip(model, "loihi2").run(x, engine="reference"), wanted)


def test_a_slow_decay_keeps_its_time_constant():
    model = single("state v\n v = 0.999 * v + x * x\n return v")
    x = np.zeros((1, 3000, 1), np.float32)
    x[0, :100] = 1
    np.testing.assert_allclose(on_chip(model, "custom_asic").run(x), model.run(x), rtol=0.01)


DRIFTING = """state v
  state fatigue
  fatigue = fatigue + 0.0123 * x * x
  v = 0.5 * v + x
  return v * v > 1 + fatigue / 100"""


@pytest.mark.parametrize("engine", ["reference", "native"])
def test_a_run_reports_a_state_that_leaves_its_range(caplog, engine):
    x = np.ones((1, 800, 1), np.float32)
    program = on_chip(single(DRIFTING), "custom_asic", calibrate=x[:, :8])
    program.run(x[:, :100], engine=engine)
    assert "left its range" not in caplog.text
    program.run(x, engine=engine)
    assert "a state of layer 'a' left its range at step" in caplog.text


@pytest.mark.slow
def test_verify_names_the_state_that_loses_most():
    x = np.ones((1, 2000, 1), np.float32)
    result = nmc.verify(single(DRIFTING), "custom_asic", x, calibrate=x[:, :8])
    assert [(each.layer, each.state) for each in result.states] == [("a", "fatigue"), ("a", "v")]
    assert result.states[0].error > 0.5 and result.states[1].error < 0.01
    assert "the state that loses most: 'fatigue' of 'a'" in str(result)
    assert "saturation: 'a'" in str(result)


def test_a_model_that_diverges_is_refused():
    model = single("state v\n v = v * v + 2 + x\n return v > 1")
    with pytest.raises(nmc.NmcError, match="'a' reaches infinity or NaN on random input"):
        nmc.compile(model, "loihi2")


def test_a_rounding_that_changes_the_layer_is_refused():
    # Neither 8 nor 14 bits hold the small weight beside the two that cancel.
    model = single(
        "state v\n v = v + x\n s = v * v > 1\n v = v * (1 - s)\n return s", "[[9000, -9000, 0.1]]"
    )
    x = np.ones((1, 300, 3), np.float32)
    with pytest.raises(nmc.NmcError, match=r"ROUNDING_CHANGES_LAYER.*counts on the calibration"):
        nmc.compile(model, "custom_asic", calibrate=x)


@pytest.mark.slow
def test_costs_and_the_report_cover_it(tmp_path, capsys):
    def own(states):
        lines = "".join(f"state s{k}\n" for k in range(states))
        lines += "".join(f"s{k} = 0.5 * s{k} + x * x\n" for k in range(states))
        return single(f"{lines}return {' + '.join(f's{k}' for k in range(states))} > 1")

    programs = [on_chip(own(states), "loihi2") for states in (2, 5)]
    few, many = (nmc.estimate(own(n), "loihi2", x=np.ones((1, 20, 1))) for n in (2, 5))
    assert few.fits and many.cost.events["neuron_update"] >= 20 and many.cost.energy_j > 0
    small, large = (program.manifest["resources"] for program in programs)
    assert large["memory_bits"] - small["memory_bits"] == 3 * 24
    programs[1].save(tmp_path / "out")
    assert call(capsys, "nmc", "report", tmp_path / "out").code == 0
    assert "@own in fixed point" in (tmp_path / "out" / "report.html").read_text("utf-8")
