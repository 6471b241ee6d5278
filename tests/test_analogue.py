"""What DYNAP-SE2 and Neurogrid share: clusters, strengths, mismatch, files and the commands."""

import json

import numpy as np
import pytest
from xdsl.dialects.builtin import StringAttr

import nmc
from nmc import conformance
from nmc.dialects.dynaps import MASKS
from nmc.dialects.neuron import Population, Projection
from nmc.lowering.analogue.sharing import THRESHOLD
from nmc.lowering.quantise.codebooks import fit_codebook, nearest
from nmc.support.diagnostics import NmcError
from support import models
from support.analogue import (
    DIGITS,
    emitted_tables,
    network,
    notes,
    read_tables,
    spikes,
)
from support.commands import call
from support.spikes import active_count_error

both = pytest.mark.parametrize("target", ["dynaps", "neurogrid"])
MODEL = [DIGITS / "digits_if.nir", "--dt", 1e-3, "--reset", "zero"]


def layer(size, **params):
    return nmc.Model(
        network({"x": 2, "a": size}, {("x", "a"): np.tile([0.5, 0.25], (size, 1))}, **params)
    )


def test_fitted_strengths_beat_powers_of_two():
    sizes = np.abs(np.random.default_rng(0).laplace(0, 1000, 5000))

    def error(strengths):
        levels = MASKS @ strengths
        return np.linalg.norm(levels[nearest(levels, sizes)] - sizes)

    even = min(error(step * 2 ** np.arange(4)) for step in range(100, 800, 10))
    assert error(fit_codebook(sizes, np.ones(sizes.size), MASKS, 2**20)) < even


@both
def test_a_few_time_constants_each_get_a_core(target):
    model, x = layer(12, decay=np.tile([0.5, 0.75, 1], 4)), spikes(2, 40, 2, rate=0.7)
    program = nmc.compile(model, target=target, options={"mismatch": 0})
    assert program.manifest["resources"]["cores"] == 3
    assert not program.manifest["approximations"]
    assert (
        active_count_error(program.run(x, engine="reference"), model.run(x, engine="reference"))
        == 0
    )


@pytest.mark.slow
@both
def test_clustering_is_rounding_within_5_percent_and_a_change_beyond(target):
    close, wide = (layer(64, decay=np.exp(-1 / np.geomspace(10, top, 64))) for top in (14, 1000))
    assert any(
        "clustered on 4 cores" in t for t in notes(nmc.compile(close, target=target), "rounding")
    )
    with pytest.raises(NmcError, match="SHARED_PARAMETERS"):
        nmc.compile(wide, target=target)
    program = nmc.compile(wide, target=target, approximate=True)
    assert any("clustered on 16 cores" in text for text in notes(program, "model"))


@both
def test_mismatch_has_its_spread_and_leaves_the_tables_nominal(target, tmp_path):
    model, drawn = layer(1000, decay=0.9), []
    for seed in (0, 1):
        nmc.compile(model, target=target, options={"seed": seed}).save(tmp_path / str(seed))
        ops = list(nmc.load(tmp_path / str(seed)).module.walk())
        (neurons,) = (op for op in ops if isinstance(op, Population))
        (synapses,) = (op for op in ops if isinstance(op, Projection))
        weights = synapses.weights.matrix().toarray() / [0.5, 0.25] / THRESHOLD
        leaks = np.log(neurons.param("decay")) / np.log(0.9)
        drawn.append(np.array([neurons.param("threshold") / THRESHOLD, leaks, *weights.T]))
        assert np.allclose(drawn[-1].mean(axis=1), 1, atol=0.015)
        assert np.allclose(drawn[-1].std(axis=1), 0.1, atol=0.01)
    assert np.abs(np.corrcoef(np.vstack(drawn)) - np.eye(8)).max() < 0.15
    assert read_tables(tmp_path / "0") == read_tables(tmp_path / "1")


@pytest.mark.parametrize(("target", "circuits"), [("dynaps", 2), ("neurogrid", 1)])
def test_only_neurogrid_shares_a_synapse_between_sources(target, circuits):
    weights = {("x", "a"): np.array([[0.5, 0.5], [0.5, 0.0]])}
    program = nmc.compile(nmc.Model(network({"x": 2, "a": 2}, weights)), target=target)
    (op,) = (op for op in program.module.walk() if isinstance(op, Projection))
    assert len(set(op.weights.matrix().toarray()[0])) == circuits


@pytest.mark.slow
@both
def test_relays_keep_a_delay_under_the_worst_mismatch(target):
    model = nmc.Model(network({"x": 200, "a": 200}, {("x", "a"): 20 * np.eye(200)}, delay=4))
    program, x = nmc.compile(model, target=target, options={"mismatch": 0.3}), spikes(1, 20, 200)
    assert np.array_equal(program.run(x, engine="reference")[:, 4:], x[:, :-4])


@pytest.mark.slow
@both
def test_every_level_of_optimisation_gives_the_same_spikes(target):
    model, x = layer(300), spikes(1, 20, 2)
    runs = [
        nmc.compile(model, target=target, opt_level=k).run(x, engine="reference") for k in (0, 2)
    ]
    assert runs[0].any()
    assert np.array_equal(*runs)


@both
def test_damaged_files_are_refused_and_resaved_ones_are_not(target, tmp_path):
    x, program = spikes(1, 20, 2), nmc.compile(layer(3), target=target)
    program.save(folder := tmp_path / "out")
    for path in sorted(folder.glob("*.csv")):
        text = path.read_text()
        for damage in ("", text + text, text.rstrip().rpartition("\n")[0], text.replace(",", ";")):
            path.write_text(damage)
            with pytest.raises(NmcError, match=path.name):
                nmc.load(folder, allow_edits=True)
        path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert np.array_equal(*(p.run(x, engine="reference") for p in (nmc.load(folder), program)))


@both
def test_learning_is_refused(target):
    model = layer(2)
    for op in model.module.walk():
        if isinstance(op, Projection):
            op.attributes["plasticity"] = StringAttr("stdp")
    with pytest.raises(NmcError, match=f"learns by stdp, but {target} has no learning"):
        nmc.compile(model, target=target, approximate=True)


@pytest.mark.slow
@both
def test_estimate_and_report(target, tmp_path, capsys):
    flags = [*MODEL, "--target", target, "--approximate"]
    estimate = json.loads(call(capsys, "nmc", "estimate", *flags, "--json").out)
    assert (estimate["fits"], estimate["cores"]) == (True, 2)
    assert call(capsys, "nmc", "compile", *flags, "-o", tmp_path / "out").code == 0
    assert call(capsys, "nmc", "report", tmp_path / "out").code == 0
    page = (tmp_path / "out" / "report.html").read_text()
    assert all(word in page for word in (target, "hidden", "classes", "vary by 10%"))


@pytest.mark.slow
@both
def test_the_classifier_loses_at_most_5_points_on_any_of_10_boards(target, capsys):
    data = ["--input", DIGITS / "inputs.npy", "--labels", DIGITS / "labels.npy"]
    flags = ["--target", target, "--draws", 10, "--json", *["--approximate"] * (target == "dynaps")]
    done = call(capsys, "nmc", "verify", *MODEL, *data, *flags)
    losses = json.loads(done.out)["draws"]["losses"]
    assert done.code == 0
    assert len(set(losses)) > 1
    assert max(losses) <= 0.05


@pytest.mark.slow
@both
@pytest.mark.parametrize("seed", range(2))
def test_random_graphs_stay_near_the_float_model(target, seed):
    graph, x = models.random_graph(seed, conv=bool(seed))
    model = nmc.load(graph, dt=1e-4, reset="zero")
    program = nmc.compile(model, target=target, approximate=True, options={"mismatch": 0})
    assert (
        active_count_error(program.run(x, engine="reference"), model.run(x, engine="reference"))
        < 0.25
    )


@pytest.mark.slow
@both
def test_without_mismatch_the_conformance_models_agree_closely(target):
    for case in conformance.cases(target, options={"mismatch": 0}, tolerance=0.125):
        if str(case).startswith("agreement") and case.kind != "tensor":
            assert case.run().status == "passed"


@both
def test_a_layer_takes_no_more_cores_than_it_fills(target):
    """On this loop, the mapper's tiles hold parts of several layers."""
    rng, sizes = np.random.default_rng(0), {"x": 4, "a": 16, "b": 16, "c": 16}
    pairs = ("xa", "ab", "ac", "ca", "cb", "cc")
    weights = {(a, b): 0.25 * (rng.random((sizes[b], sizes[a])) < 0.15) for a, b in pairs}
    assert len(emitted_tables(target, sizes, weights, core_size=4)["cores"]) == 12
