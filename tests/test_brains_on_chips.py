"""Networks of rules, with Poisson sources or with no input, on chips and in the tools."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

import nmc
from nmc.dialects.models import networks_in
from nmc.dialects.neuron import Population, Projection
from support import command, oracle
from support.brains import BRAINS, counts, shrunk

ONE_CURRENT = (
    ("current_lif", "cuba_lif"),
    ("tau_exc_ms: 5, tau_inh_ms: 10", "tau_syn_ms: 5, r: 1"),
    ("receptor: excitation, ", ""),
    ("receptor: inhibition, ", ""),
    (", delay_ms: 0.1", ""),
)
FED = """model fed(x: f32[time, 20], dt = 1e-3) {
  e = connect(x, 30, 1.5, indegree=8)
  i = connect(x, 30, WEIGHT, indegree=4)
  y = current_lif(e, i, tau=0.02, tau_exc=0.003, tau_inh=0.01, refractory=0.003, v_leak=-49,
                  threshold=-50, v_reset=-60, v_init=uniform(-60, -50))
  return y
}"""
SOURCES = """model noisy(dt = 1e-3) {
  y = lif(connect(poisson(20, 100), 16, 0.25, indegree=6), tau=0.02)
  return y
}"""
X = np.random.default_rng(0).random((5, 200, 20)) < 0.05


def saved(model, target, folder, **options):
    nmc.compile(model, target, **options).save(folder)
    return nmc.load(folder)


def assert_near(found, expected, share):
    assert expected.sum() > 100 and abs(found.sum() / expected.sum() - 1) < share


@pytest.mark.slow
@pytest.mark.parametrize("target", ["spinnaker", "loihi2"])
def test_cuba_fires_at_its_rate(target, tmp_path):
    found = counts(saved(BRAINS / "cuba.yaml", target, tmp_path), 10_000)
    assert_near(found, counts(BRAINS / "cuba.yaml", 10_000), 0.1)
    assert 5.1 < found.mean() < 6.3


@pytest.mark.slow
@pytest.mark.parametrize("target", ["spinnaker", "loihi2"])
@pytest.mark.parametrize("rest", ["refractory_ms: 5, ", ""])
def test_one_current_and_no_delays(target, rest, tmp_path):
    path = shrunk("cuba", tmp_path, 40, *ONE_CURRENT, ("refractory_ms: 5, ", rest))
    assert_near(counts(nmc.compile(path, target), 2000), counts(path, 2000), 0.05)


def test_two_currents_wait_for_their_input_and_keep_their_voltages(tmp_path):
    model, probes = nmc.load(FED.replace("WEIGHT", "-1")), ["y:voltage", "y:i_inh"]
    program = saved(model, "spinnaker", tmp_path, probes=probes)
    found, expected = program.run(X[0, :60]), model.run(X[0, :60], probes=probes)
    assert program.manifest["latency_steps"] == 1 and expected["y"].sum() > 20
    same = (found["y"] == expected["y"]).all(axis=0)
    assert same.mean() > 0.9
    for probe in probes:
        np.testing.assert_allclose(found[probe][:, same], expected[probe][:, same], atol=0.01)


def test_a_receptor_takes_one_sign():
    with pytest.raises(nmc.NmcError, match="of 0 or less into the other"):
        nmc.compile(FED.replace("WEIGHT", "uniform(-1, 1)"), "spinnaker")


def test_currents_that_do_more_than_add_are_not_matched():
    model = """neuron shunted([exc, inh]) {
      state v
      state a
      state b
      a = 0.8 * a + exc
      b = 0.9 * b + inh
      v = 0.9 * v + a + b + a * b
      spike = v > 1
      v = select(spike, 0, v)
      return spike
    }
    model m(x: f32[time, 4]) {
      return shunted(connect(x, 3, 1, indegree=2), connect(x, 3, -1, indegree=2))
    }"""
    nmc.compile(model.replace(" + a * b", ""), "spinnaker")
    with pytest.raises(nmc.NmcError, match="is no LIF with a current for each"):
        nmc.compile(model, "spinnaker")


@pytest.mark.parametrize("target", ["spinnaker", pytest.param("loihi2", marks=pytest.mark.slow)])
def test_poisson_sources_stay_on_the_host_with_the_same_draws(target, tmp_path):
    program = saved(SOURCES, target, tmp_path)
    found, expected = program.run(steps=200), nmc.load(SOURCES).run(steps=200)
    assert [stage["place"] for stage in program.manifest["stages"]] == ["host", "chip"]
    assert expected.sum() > 100 and (found != expected).sum() < 0.1 * expected.sum()


def test_the_host_s_script_makes_the_same_draws(tmp_path):
    saved(SOURCES, "spinnaker", tmp_path)
    code = (
        "import host_stage, numpy as np, pathlib; x = {'_steps': np.zeros((1, 200, 1))}; "
        "np.save('y.npy', *host_stage.run(pathlib.Path('stage0').resolve(), x).values())"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    model, found = nmc.load(SOURCES), np.load(tmp_path / "y.npy")[0]
    probe = f"{networks_in(model.module)[0].all(Population)[0].symbol}:spikes"
    expected = model.run(steps=200, probes=[probe])[probe]
    assert expected.sum() > 300 and np.array_equal(found, expected)


@pytest.mark.parametrize("target", ["mcu", "linalg"])
def test_a_target_without_a_host_refuses_poisson_sources(target):
    with pytest.raises(nmc.NmcError, match="is a Poisson source, whose spikes this target cannot"):
        nmc.compile(SOURCES, target)


def test_a_rule_gives_a_chip_the_same_synapses():
    def pairs(program):
        edges = networks_in(program.module)[0].all(Projection)
        return {(op.receptor, *p) for op in edges for p in zip(*op.synapses()[:2], strict=True)}

    model = nmc.load(FED.replace("WEIGHT", "-1"))
    assert len(own := pairs(nmc.compile(model, "cpu"))) == 360
    assert pairs(nmc.compile(model, "spinnaker")) == own


def test_estimate_and_export_know_rules_and_networks_with_no_input(tmp_path):
    ruled = "model m(x: f32[time, 9]) { return lif(connect(x, 5, 1, indegree=2), tau=0.02) }"
    assert nmc.estimate(ruled, "loihi2").fits
    assert nmc.estimate(SOURCES, "spinnaker", steps=50).cost.events["synapse"] > 100
    with pytest.raises(nmc.NmcError, match="a NIR graph needs an input"):
        nmc.load(SOURCES).to_nir(tmp_path / "noisy.nir")


@pytest.mark.slow
def test_verify_judges_a_network_with_no_input_by_its_rates(tmp_path):
    result = nmc.verify(shrunk("cuba", tmp_path, 40), "spinnaker", steps=1000)
    assert result.ok and result.loss < 0.05 and "rate" in result.loss_measure
    assert result.steps == 1000 and result.layers[0].spikes > 50


@pytest.mark.slow
def test_the_report_draws_the_rasters_of_a_run_with_no_input(tmp_path):
    path = shrunk("brunel", tmp_path, 10)
    done = command("nmc", "compile", path, "--target", "cpu", "-o", out := tmp_path / "out")
    assert "1,250 neurons, 1,250 Poisson sources, 157,500 synapses" in done.stdout
    assert command("nmc", "report", out, "--steps", 5000).returncode == 0
    page, spikes = (out / "report.html").read_text(), counts(path, 5000)[:1000].sum()
    assert f"{spikes / 500:.3g} Hz, from {spikes:,.0f} spikes" in page and len(page) < 500_000
    assert len(re.findall(r"M\d+\.5 \d+\.5h0", page)) > 10_000


@pytest.mark.slow
def test_nest_runs_the_artifact_s_script_for_some_steps(tmp_path):
    program = saved(shrunk("cuba", tmp_path, 40), "spinnaker", out := tmp_path / "out")
    script = [oracle("nest"), out / "run.py", "--steps", "1000", tmp_path / "y.npz"]
    subprocess.run(script, check=True, capture_output=True)
    found, expected = np.load(tmp_path / "y.npz"), program.run(steps=1000)
    for name, y in expected.items():
        assert y.sum() > 20 and (found[name].sum(0) == y.sum(0)).mean() > 0.95
    assert json.loads((out / "manifest.json").read_text())["pynn"] == {"file": "run.py"}


@pytest.mark.slow
def test_a_cluster_gives_every_kind_of_result(tmp_path):
    from distributed import LocalCluster

    model, product = nmc.load(FED.replace("WEIGHT", "-1")), "model m(x: f32[3]) { return x * 2 }"
    settings = {"processes": False, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, protocol="tcp", **settings) as cluster:
        address = cluster.scheduler_address
        events = np.array([(0, 1, 2), (3, 5, 7)], [(k, int) for k in ("sample", "step", "neuron")])
        cases = [(model, x, None) for x in (X, X[0])] + [(model, events, 90)]
        for subject, x, steps in [*cases, (nmc.load(SOURCES), None, 90)]:
            for result in ("dense", "counts", "events"):
                here = subject.run(x, steps=steps, result=result)
                there = subject.run(x, steps=steps, result=result, scheduler=address)
                assert np.count_nonzero(here) > 10
                np.testing.assert_array_equal(there, here, strict=True)
        rows = np.arange(15).reshape(5, 3)
        np.testing.assert_array_equal(nmc.load(product).run(rows, scheduler=address), 2 * rows)
        np.save(x := tmp_path / "x.npy", X)
        (path := tmp_path / "fed.nmc").write_text(FED.replace("WEIGHT", "-1"))
        done = cluster.scheduler.n_tasks
        command("nmc", "run", path, "-i", x, "-o", y := tmp_path / "y.npy", "--scheduler", address)
        assert cluster.scheduler.n_tasks > done and np.array_equal(np.load(y), model.run(X))
