import subprocess

import nir
import numpy as np
import pytest

import nmc
from nmc.dialects.models import networks_in
from nmc.dialects.neuron import Projection
from support import architectures as nets
from support import command, data, oracle
from support.manifests import write_manifest
from support.models import braille_copies, nmnist, random_graph
from support.spikes import assert_spikes_near


def braille():
    return nmc.load(
        data("braille/braille_noDelay_bias_zero.nir"), exporter="nir", dt=1e-4, reset="zero"
    )


def count_error(program, model, x):
    chip, exact = program.run(x).sum(axis=1), model.run(x).sum(axis=1)
    assert exact.sum() > 0
    return abs(chip - exact).sum() / exact.sum()


def spikes(shape, rate=0.2, seed=0):
    return (np.random.default_rng(seed).random(shape) < rate).astype(np.uint8)


def dense(weight, bias=None, threshold=1.0):
    linear = nir.Linear(weight) if bias is None else nir.Affine(weight, bias)
    graph = nets.chain(
        weight.shape[1:], {"fc": linear, "lif": nets.lif(weight.shape[:1], threshold=threshold)}
    )
    return nmc.load(graph, dt=nets.DT, reset="zero")


def widths(program):
    return [op.bits for op in networks_in(program.module)[0].all(Projection) if op.pre != "clock"]


@pytest.mark.slow
@pytest.mark.parametrize(("tuned", "least"), [(False, 0.90), (True, 0.97)])
def test_braille_keeps_its_class(tuned, least):
    model, x = braille(), braille_copies(1000, seed=1)
    options = {"opt_level": 3, "calibrate": braille_copies(200, seed=0)} if tuned else {}
    expected = model.run(x).sum(axis=1).argmax(axis=1)
    assert len(set(expected)) == 7
    found = nmc.compile(model, "loihi2", **options).run(x).sum(axis=1).argmax(axis=1)
    assert np.mean(found == expected) >= least


@pytest.mark.slow
def test_lava_agrees_with_a_calibrated_wide_artifact(tmp_path):
    python, x = oracle("lava"), braille_copies(2, seed=1)
    nmc.compile(braille(), "loihi2", opt_level=3, calibrate=braille_copies(50, seed=0)).save(
        tmp_path / "out"
    )
    np.save(tmp_path / "x.npy", x)
    subprocess.run(
        [python, "out/run.py", "x.npy", "lava.npy"], cwd=tmp_path, check=True, timeout=300
    )
    command(
        "nmc", "run", "out", "--input", "x.npy", "--output", "nmc.npy", cwd=tmp_path, check=True
    )
    np.testing.assert_array_equal(np.load(tmp_path / "lava.npy"), np.load(tmp_path / "nmc.npy"))
    assert_spikes_near(np.load(tmp_path / "lava.npy"), braille().run(x), 0.05)


@pytest.mark.slow
@pytest.mark.parametrize(("bits", "least"), [(8, 99.5), (4, 99)])
def test_the_cnn_keeps_its_accuracy(bits, least):
    model, (x, labels) = (
        nmc.load(data("cnn/cnn_sinabs.nir"), exporter="nir", dt=1, reset="zero"),
        nmnist("test100"),
    )
    program = nmc.compile(
        model, "loihi2", calibrate=nmnist("train200")[0], options={"weight_bits": bits}
    )
    assert set(widths(program)) == {bits}
    assert 100 * np.mean(program.run(x).sum(axis=1).argmax(axis=1) == labels) >= least


@pytest.mark.slow
@pytest.mark.parametrize("target", ["loihi1", "loihi2"])
def test_compensation_beats_plain_rounding_on_correlated_inputs(target):
    rng = np.random.default_rng(0)
    model = dense(rng.normal(0.02, 0.1, (40, 96)), rng.normal(0, 0.05, 40))
    sample, x = (np.repeat(spikes((40, 60, 12), seed=seed), 8, axis=2) for seed in (1, 2))
    plain, fitted = (
        count_error(
            nmc.compile(model, target, calibrate=data, options={"weight_bits": 4}), model, x
        )
        for data in (None, sample)
    )
    assert fitted < 0.5 * plain


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_calibration_holds_on_graphs_of_every_kind(seed):
    graph, x = random_graph(seed, conv=seed % 2 == 1)
    model = nmc.load(graph, dt=nets.DT, reset="zero")
    sample, other = (spikes((16, *x.shape[1:]), x.mean(), k) for k in (1, 2))
    assert (
        count_error(nmc.compile(model, "loihi2", opt_level=3, calibrate=sample), model, other)
        < 0.05
    )


@pytest.mark.slow
@pytest.mark.parametrize(("target", "rows"), [("loihi1", 0), ("loihi2", slice(None))])
@pytest.mark.parametrize("outlier", [300, -300])
def test_an_outlier_weight_does_not_silence_a_layer(target, rows, outlier):
    weight = np.random.default_rng(0).normal(0.03, 0.05, (20, 30))
    weight[rows, 0] = outlier
    model, (sample, x) = dense(weight), spikes((2, 16, 80, 30))
    sample[:, 1:, 0] = x[:, :-1, 0] = 0
    assert count_error(nmc.compile(model, target, options={"weight_bits": 8}), model, x) > 0.5
    assert count_error(nmc.compile(model, target), model, x) < 0.1
    assert count_error(nmc.compile(model, target, calibrate=sample), model, x) < 0.06


def test_measured_headroom_prevents_an_overflow():
    model = dense(np.random.default_rng(0).normal(0, 1, (8, 16)), threshold=100.0)
    x = spikes((4, 50, 16), 0.9) * np.uint8(200)

    def overflows(**options):
        return (
            nmc.compile(model, "loihi2", **options)
            .run(x, probes=["lif:overflow"])["lif:overflow"]
            .sum()
        )

    assert overflows() > 0
    assert overflows(calibrate=x) == 0
    assert count_error(nmc.compile(model, "loihi2", calibrate=x), model, x) < 0.05


def test_wide_weights_leave_the_voltage_room_to_sink():
    weight = np.random.default_rng(0).normal(0, 0.01, (8, 64)) - 0.01
    x = spikes((4, 80, 64), 0.9)
    model = dense(weight, threshold=0.25)
    assert model.run(x, probes=["lif:voltage"])["lif:voltage"].min() < -20 * 0.25
    program = nmc.compile(model, "loihi2", calibrate=x, options={"weight_bits": 14})
    assert not program.run(x, probes=["lif:saturation"])["lif:saturation"].any()


def test_pruned_weights_stay_zero():
    rng = np.random.default_rng(0)
    weight = rng.normal(0.05, 0.1, (20, 40)) * (rng.random((20, 40)) < 0.5)
    program = nmc.compile(
        dense(weight), "loihi2", calibrate=spikes((8, 50, 40)), options={"weight_bits": 3}
    )
    (stored,) = networks_in(program.module)[0].all(Projection)
    assert stored.weights.values.any()
    assert not stored.weights.values[weight == 0].any()


def test_precision_is_bought_only_with_spare_memory_and_only_where_it_helps(tmp_path):
    weight = np.random.default_rng(0).normal(0, 0.5, (32, 64))

    def slices(model, kib):
        manifest = write_manifest(
            tmp_path, core_memory_kib=kib, mesh={"width": 1, "height": 1, "cores_per_tile": 1}
        )
        program = nmc.compile(model, manifest, opt_level=3)
        assert program.manifest["resources"]["chips"] == 1
        return len(widths(program))

    assert slices(dense(weight), kib=16) == 2
    assert slices(dense(weight), kib=3) == 1
    assert slices(dense(np.sign(weight) / 4), kib=16) == 1


def test_a_program_with_a_host_stage_is_calibrated_too():
    rng = np.random.default_rng(0)
    layers = {
        "a": nir.Linear(rng.normal(0.05, 0.2, (16, 12))),
        "hidden": nets.lif((16,)),
        "b": nir.Linear(rng.normal(0.1, 0.2, (4, 16))),
        "out": nets.lif((4,)),
    }
    graph = nets.chain((12,), layers)
    graph.nodes["out"] = nir.LI(np.full(4, 1e-3), np.full(4, 10.0), np.zeros(4))
    model, (sample, x) = nmc.load(graph, dt=nets.DT, reset="zero"), spikes((2, 16, 60, 12))
    program = nmc.compile(
        model, "loihi2", opt_level=3, calibrate=sample, options={"keep_on_host": True}
    )
    assert len(program.manifest["stages"]) == 2
    assert count_error(program, model, x) < 0.02
