"""`nmc export MODEL -o NAME.py`."""

import runpy
import subprocess
from unittest.mock import MagicMock

import numpy as np
import pytest

import nmc
from nmc.dialects.neuron import Drawn
from support import command, oracle
from support.brains import BRAINS, counts, shrunk


def built(model, folder):
    """A simulator that has recorded what the script asks of it."""
    nmc.load(model).to_pynn(folder / "net.py")
    runpy.run_path(folder / "net.py")["build"](sim := MagicMock(__name__="recorder"))
    return sim


def test_the_microcircuit_keeps_its_rules_and_draws_nothing(tmp_path, monkeypatch):
    monkeypatch.delattr(Drawn, "pairs")
    nmc.load(BRAINS / "microcircuit.yaml").to_pynn(path := tmp_path / "net.py")
    assert len(text := path.read_text()) < 40_000
    assert text.count(" FixedTotalNumberConnector(") == 55 and "Connector(45499806," in text
    assert "'normal_clipped', mu=-14.05, sigma=1.405" in text and "Poisson(rate=12800.0)" in text


def test_cuba_has_the_parameters_of_its_file(tmp_path):
    sim = built(BRAINS / "cuba.yaml", tmp_path)
    times = {"tau_m": 20, "tau_syn_E": 5, "tau_syn_I": 10, "tau_refrac": 4.9}
    levels = {"v_rest": -49, "v_reset": -60, "v_thresh": -50, "cm": 20}
    assert sim.IF_curr_exp.call_args.kwargs == pytest.approx(times | levels, 1e-4)
    assert sim.StaticSynapse.call_args.kwargs == pytest.approx({"weight": -9, "delay": 0.1}, 1e-4)
    assert sim.Projection.call_args.kwargs == {"receptor_type": "inhibitory"}
    assert sim.FixedProbabilityConnector.call_args.args == (0.02,)
    first = sim.Population.call_args.kwargs["initial_values"]["v"]
    assert first.shape == (800,) and -60 <= first.min() < -59 and -51 < first.max() <= -50


def test_names_stay_text_and_a_matrix_is_parted_by_sign(tmp_path):
    name = "a'\"]\\{0}é"
    populations = [{"name": "x", "size": 2, "model": "input"}, {"name": name, "size": 1}]
    connection = {"pre": "x", "post": name, "weight": [[0.5, -0.25]], "delay_ms": 2}
    sim = built({"dt_ms": 1, "populations": populations, "connections": [connection]}, tmp_path)
    assert sim.Population.call_args.kwargs["label"] == name
    rows = [call.args[0].tolist() for call in sim.FromListConnector.call_args_list]
    assert rows == [[[1, 0, -0.25, 2]], [[0, 0, 0.5, 2]]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("current_lif", "conductance_lif"), "is no LIF with current synapses"),
        (("weight: -9", "weight: 9"), "of 0 or less into the other"),
    ],
)
def test_what_pynn_lacks_is_refused(change, message, tmp_path):
    with pytest.raises(nmc.NmcError, match=message):
        nmc.load(shrunk("cuba", tmp_path, 40, change)).to_pynn(tmp_path / "net.py")
    assert not (tmp_path / "net.py").exists()


@pytest.mark.oracle
@pytest.mark.parametrize(("name", "by"), [("cuba", 8), ("brunel", 50), ("microcircuit", 200)])
def test_nest_fires_at_nmc_s_rate(name, by, tmp_path):
    path, script, y = shrunk(name, tmp_path, by), tmp_path / "net.py", tmp_path / "y.npz"
    assert command("nmc", "export", path, "-o", script).returncode == 0
    subprocess.run([oracle("nest"), script, "--steps", "2000", "-o", y], check=True)
    found, expected = np.concatenate([*np.load(y).values()]), counts(path, 2000)
    assert expected.sum() > 500 and abs(found.sum() / expected.sum() - 1) < 0.1


@pytest.mark.oracle
def test_the_virtual_board_maps_a_small_microcircuit(tmp_path):
    nmc.load(shrunk("microcircuit", tmp_path, 60)).to_pynn(script := tmp_path / "net.py")
    run = [oracle("spynnaker"), script, "--steps", "1", "--virtual-board"]
    done = subprocess.run(run, capture_output=True, text=True)
    assert done.returncode == 0 and "mapped on a virtual board" in done.stdout, done.stderr[-2000:]
