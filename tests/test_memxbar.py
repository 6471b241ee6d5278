"""The crossbar backend, as users meet it."""

import json
import shutil

import numpy as np
import pytest

import nmc
from nmc.backends.memxbar import files
from nmc.support.diagnostics import NmcError, UsageError
from support import ROOT, data
from support.commands import call
from support.models import DT, braille_copies, nmnist, random_graph

DIGITS = ROOT / "examples" / "digits"
AGED = {"time": 30 * 86400, "stuck": 0.01}
RNG = np.random.default_rng(0)
WEIGHTS = RNG.normal(0, 1, (20, 150)) * RNG.uniform(0.1, 1, (20, 1))
X = RNG.random((64, 150), np.float32)


def manifest(folder, **crossbar):
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in crossbar.items())
    head = 'name = "mine"\nfamily = "memxbar"\n[capabilities]\nanalog = true\n[crossbar]\n'
    (path := folder / "mine.toml").write_text(head + lines)
    return path


def linear(target="memxbar", **options):
    model = nmc.load(f"model m(x: f32[64, 150]) {{ return linear(x, {WEIGHTS.tolist()}) }}")
    return nmc.compile(model, target, options={"dac_range": 1, **options})


def run(program, x=X):
    return program.run(x, engine="reference")


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def rounded(weights):
    units = abs(weights).reshape(len(weights), -1).max(axis=1) / 63
    units = units.reshape(-1, *[1] * (weights.ndim - 1))
    return np.rint(weights / units) * units


@pytest.fixture(scope="module")
def fine(tmp_path_factory):
    """ADCs wide enough to lose nothing."""
    return manifest(tmp_path_factory.mktemp("fine"), adc_bits=20)


def digits():
    model = nmc.load(DIGITS / "digits.nir", dt=1e-3, reset="zero")
    return model, np.load(DIGITS / "inputs.npy"), np.load(DIGITS / "labels.npy")


def test_ideal_devices_give_the_quantised_product(fine):
    expected = np.rint(X * 127) / 127 @ rounded(WEIGHTS).T
    assert error(run(linear(fine, ideal=True)), expected) < 1e-6


def test_narrow_adcs_round_each_partial_sum(tmp_path):
    linear(ideal=True).save(tmp_path)
    program = nmc.load(tmp_path)
    (op,) = files.layers_in(program.module)
    arrays, expected = op.arrays, np.zeros((len(X), 20))
    for k, (rows, pairs) in enumerate(zip(arrays.rows, arrays.pairs, strict=True)):
        levels = np.loadtxt(tmp_path / f"stage1/maps/array{k}.csv", delimiter=",") * 7 / 25
        sums = np.rint(X * 127)[:, rows] @ np.rint(levels[:, ::2] - levels[:, 1::2])
        codes = np.clip(np.rint(sums / arrays.steps[k]), -127, 127)
        np.add.at(expected.T, pairs // 2, (codes * arrays.steps[k] * arrays.scales[k]).T)
    assert len(arrays) == 4
    assert error(run(program), expected) < 1e-6 < error(expected, X @ WEIGHTS.T) < 0.1


def test_ideal_convolution(fine):
    kernel, x = RNG.normal(0, 1, (6, 20, 3, 3)), RNG.integers(-99, 99, (2, 40, 7, 7))
    text = (
        "model m(x: f32[2, 40, 7, 7]) {{ return conv2d(x, {}, stride=2, padding=1, groups=2) }}"
    ).format
    program = nmc.compile(nmc.load(text(kernel.tolist())), fine, calibrate=x, options={"ideal": 1})
    assert error(run(program, x), run(nmc.load(text(rounded(kernel).tolist())), x)) < 1e-6


def test_matmuls_on_either_side(fine):
    left, right = RNG.integers(-63, 64, (3, 4)), RNG.integers(-63, 64, (5, 2))
    left[:, 0], right[0], x = 63, 63, RNG.integers(-127, 128, (2, 4, 5))
    body = f"return a = matmul({left.tolist()}, x), b = matmul(x, {right.tolist()})"
    model = nmc.load(f"model m(x: f32[2, 4, 5]) {{ {body} }}")
    program = nmc.compile(model, fine, calibrate=x, options={"ideal": True})
    assert program.manifest["resources"]["arrays"] == 2
    np.testing.assert_array_equal(run(program, x)["a"], left @ x)
    np.testing.assert_array_equal(run(program, x)["b"], x @ right)


def test_ideal_devices_give_the_spikes_of_the_quantised_network(fine):
    model, x, _ = digits()
    result = nmc.verify(model, fine, x[:20], options={"ideal": True}, draws=1)
    stages = {stage.name: stage for stage in result.stages}
    assert 0 < stages["quantise-for-crossbars"].loss < 0.1
    assert stages["artifact"].loss == stages["quantise-for-crossbars"].loss
    assert all(layer.spikes > 100 for layer in result.layers)


@pytest.mark.parametrize(
    ("flaw", "compensation"),
    [
        ({"drift": 1, "time": AGED["time"]}, "compensate_drift"),
        ({"wire_ohms": 10}, "compensate_wires"),
        ({"stuck": 0.01}, "remap_faults"),
        ({"programming_noise": 1}, "scale_columns"),
    ],
)
def test_each_compensation_fights_its_flaw(fine, flaw, compensation):
    on, off = (
        error(run(linear(fine, ideal=True, **flaw, **{compensation: state})), X @ WEIGHTS.T)
        for state in (True, False)
    )
    assert on < 0.7 * off


def test_options_override_the_manifest(tmp_path):
    target = manifest(tmp_path, seed=3, time=1e5, compensate_drift=False)
    same = run(linear(seed=3, time=1e5, compensate_drift=False))
    np.testing.assert_array_equal(run(linear(target)), same)
    assert error(run(linear(target, seed=0)), same) > 0.01


@pytest.mark.parametrize("option", [{"stuck": 2}, {"time": -1}, {"time": "nan"}, {"seed": "x"}])
def test_bad_options(option):
    with pytest.raises(UsageError, match="bad value"):
        linear(**option)


def test_a_fault_map_lives_in_the_ir(tmp_path, fine):
    path = tmp_path / "faults.csv"
    path.write_text("Array;Row;Column;State\r\n0;127;0;ON\r\n\r\n99;0;0;off\r\n", "utf-8-sig")
    ignored, remapped = (
        linear(fine, ideal=True, fault_map=path, remap_faults=state) for state in (False, True)
    )
    path.unlink()
    sound = run(linear(fine, ideal=True))
    assert np.flatnonzero(abs(run(nmc.load(str(ignored))) - sound).max(axis=0)).tolist() == [0]
    assert error(run(remapped), sound) < 1e-6


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0,128,0,on", r"line 1: expected row in 0\.\.127"),
        ("0,1,2,on\n0,-1,2,on", "line 2: expected array,row,column"),
        ("0,1,2,on\n0,1,2,off", "both off and on"),
        (None, "cannot read"),
    ],
)
def test_bad_fault_maps(tmp_path, content, message):
    if content:
        (tmp_path / "faults.csv").write_text(content)
    with pytest.raises(NmcError, match=message):
        linear(fault_map=tmp_path / "faults.csv")


def test_refusals(tmp_path):
    with pytest.raises(NmcError, match="need 4 arrays, but max_arrays is 3"):
        linear(manifest(tmp_path, max_arrays=3))
    with pytest.raises(NmcError, match="need a range"):
        nmc.compile(nmc.load("model m(x: f32[1, 2]) { return linear(x, [[1, 2]]) }"), "memxbar")
    with pytest.raises(NmcError, match="constant weights"):
        nmc.compile(nmc.load("model m(x: f32[2, 2]) { return matmul(x, x) }"), "memxbar")


def test_a_run_derives_from_the_maps(tmp_path):
    linear().save(folder := tmp_path / "out")
    before, stage = run(nmc.load(folder)), folder / "stage1"
    for name in ("maps/array0.csv", "spice/array0.cir"):
        shutil.copytree(folder, copy := tmp_path / name[:3])
        (copy / "stage1" / name).write_text("0\n")
        with pytest.raises(NmcError, match="has changed"):
            nmc.load(copy)
    np.savetxt(stage / "maps/array0.csv", np.zeros((128, 64)), delimiter=",")
    after = run(nmc.load(folder, allow_edits=True))
    assert error(after[:, :10], before[:, :10]) > 0.3
    np.testing.assert_array_equal(after[:, 10:], before[:, 10:])


@pytest.mark.slow
def test_noise_is_the_same_however_it_is_run():
    model, x, _ = digits()
    program, x = nmc.compile(model, "memxbar"), x[:6]
    expected = run(program, x)
    assert expected.sum() > 50
    np.testing.assert_array_equal(program.run(x, threads=2), expected)
    np.testing.assert_array_equal(run(program, x[4:]), expected[4:])
    stream = program.stream()
    parts = [stream.feed(x[:, :5]), stream.feed(x[:, 5:])]
    np.testing.assert_array_equal(np.concatenate(parts, axis=1), expected)


@pytest.mark.slow
def test_verify_draws_several_chips():
    def verify(**options):
        model = nmc.load(f"model m(x: f32[64, 150]) {{ return linear(x, {WEIGHTS.tolist()}) }}")
        return nmc.verify(model, "memxbar", X, calibrate=X, **options)

    result = verify(draws=3, options={"seed": 4})
    draws = result.draws
    assert draws.seeds == [4, 5, 6]
    assert draws.losses[2] == verify(draws=1, options={"seed": 6}).loss
    assert result.loss == pytest.approx(np.mean(draws.losses))
    assert 0 < draws.spread == pytest.approx(np.std(draws.losses, ddof=1))
    assert "over 3 device draws" in str(result)
    with pytest.raises(UsageError, match="do not vary"):
        nmc.verify(digits()[0], "cpu", digits()[1], draws=2)


def test_report_and_estimate(capsys, tmp_path):
    model = DIGITS / "digits.nir", "--dt", 1e-3, "--reset", "zero", "--target", "memxbar"
    assert "in 7 arrays" in call(capsys, "nmc", "compile", *model, "-o", tmp_path).out
    assert "it takes 7 arrays" in call(capsys, "nmc", "estimate", *model).out
    assert call(capsys, "nmc", "report", tmp_path).code == 0
    assert '<section id="crossbars"' in (tmp_path / "report.html").read_text("utf-8")


def check_accuracy(model, x, labels, sample, engine):
    def accuracy(options):
        program = model
        if options is not None:
            program = nmc.compile(model, "memxbar", calibrate=sample, options=options)
        return np.mean(program.run(x, engine=engine).sum(axis=1).argmax(axis=1) == labels)

    exact = accuracy(None)
    assert exact - accuracy({}) <= 0.0201
    lost = exact - accuracy({**AGED, "compensate": False})
    assert lost > 0.05
    assert exact - accuracy(AGED) <= lost / 2


def test_digit_accuracy():
    model, x, labels = digits()
    check_accuracy(model, x, labels, None, "reference")


@pytest.mark.slow
def test_cnn_accuracy():
    (x, labels), model = (
        nmnist("test100"),
        nmc.load(data("cnn/cnn_sinabs.nir"), exporter="nir", dt=1),
    )
    check_accuracy(model, x[::10], labels[::10], nmnist("train200")[0][::50], "native")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["dense", "conv", "braille"])
def test_other_networks_stay_near(kind):
    if kind == "braille":
        source, x = data("braille/braille_noDelay_bias_zero.nir"), braille_copies(20, seed=0)
    else:
        source, x = random_graph(1, conv=kind == "conv")
    model = nmc.load(source, exporter="nir", dt=DT, reset="zero")
    found = run(nmc.compile(model, "memxbar", calibrate=x), x).sum(axis=1)
    expected = run(model, x).sum(axis=1)
    assert abs(found - expected).sum() < 0.25 * expected.sum()
