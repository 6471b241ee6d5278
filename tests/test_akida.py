"""The Akida backend, on nmc's own simulation. BrainChip's package is never run."""

import json
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest

import nmc
from nmc.artifact.store import save_document
from nmc.backends.akida import geometry
from nmc.dialects.neuron import Conv
from nmc.dialects.window import Window
from support import ROOT, akida_stand_in, models, peer
from support.commands import call
from support.relu_networks import SHAPES, build, inputs, mlp, pooled
from support.spikes import count_error

DIGITS = ROOT / "examples" / "digits"


def classic(t, x):
    """Both pools stay on the chip, and the second needs a convolution after it."""
    for width in (6, 8):
        x = t.pool2d("max", t.relu(t.conv(x, width)), Window((2, 2), (2, 2)))
    return [t.dense(t.flat(x), 5)]


def strided(t, x):
    """No kernel here is one of the chip's."""
    x = t.relu(t.conv2d(x, t.random(5, 2, 4, 2), stride=(2, 1), padding=(1, 0, 1, 0)))
    x = t.relu(t.conv2d(x, t.random(4, 5, 2, 2), dilation=(2, 2)))
    return [t.dense(t.flat(t.relu(t.conv(x, 4, 5, stride=2))), 5)]


def images(shape, count, seed=1):
    return np.random.default_rng(seed).normal(0.3, 1, (count, *shape)).astype(np.float32)


def compiled(body, shape=None, **options):
    shape = shape or SHAPES[body]
    model = build(body, 2, shape)
    return model, nmc.compile(model, "akida", calibrate=images(shape, 256), options=options)


def error(model, program, x):
    found, wanted = (y["y"] if isinstance(y, dict) else y for y in (program.run(x), model.run(x)))
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


def sequences(program):
    return [s["populations"] for s in program.manifest["stages"] if s["place"] == "chip"]


@pytest.mark.slow
@pytest.mark.parametrize("body", SHAPES, ids=lambda body: body.__name__)
def test_networks_of_every_shape_follow_the_float_model(body):
    assert error(*compiled(body), inputs(body, 32, seed=2)) < 0.25


def test_a_classic_cnn_is_one_sequence():
    model, program = compiled(classic, (3, 12, 12))
    assert sequences(program) == [
        ["conv1", "conv1.pool", "conv2", "conv2.pool", "conv2.copy", "dense3"]
    ]
    assert error(model, program, images((3, 12, 12), 32, seed=2)) < 0.15


def test_fewer_bits_cost_accuracy_and_are_reported():
    x, errors = inputs(mlp, 64, seed=2), []
    for weight_bits, act_bits in ((4, 4), (4, 2), (4, 1), (2, 1)):
        model, program = compiled(mlp, weight_bits=weight_bits, act_bits=act_bits)
        note = program.manifest["approximations"][1]["text"]
        assert re.match(f"weights rounded to {weight_bits} bits.*inputs of {act_bits} bit", note)
        errors.append(error(model, program, x))
    assert errors == sorted(errors) and errors[-1] < 1


def test_weights_of_one_bit_have_no_sign():
    def counting(t, x):
        return [t.linear(x, (t.random(5, 12) > 0) * 0.5)]

    with pytest.raises(nmc.NmcError, match="negative weights"):
        compiled(mlp, weight_bits=1)
    assert error(*compiled(counting, (12,), weight_bits=1), images((12,), 32, seed=2)) < 0.15


def test_an_embedded_kernel_computes_the_same():
    """Whatever else the chip's image holds."""
    rng, fitted = np.random.default_rng(0), {"chip": 0, "host": 0, "image": 0}
    for _ in range(250):
        size, stride, dilation = (tuple(rng.integers(1, top, 2).tolist()) for top in (5, 4, 3))
        window = Window(size, stride, tuple(rng.integers(0, 2, 4).tolist()), dilation)
        image, groups = (3, *rng.integers(7, 10, 2).tolist()), int(rng.choice([1, 3]))
        conv = Conv.of(rng.integers(-7, 8, (3, 3 // groups, *size), np.int8), image, window, groups)
        x = rng.integers(0, 16, image)
        margins = rng.integers(0, 3, (2, 2)) * (rng.random() < 0.7)
        frame = geometry.Frame.around(image, tuple(map(tuple, margins.tolist())))
        inner = geometry.convolution(frame, conv)
        found = {"host": geometry.from_host(conv, True), "image": geometry.on_image(conv)}
        for kind, pair in (found | {"chip": inner and (inner, margins.tolist())}).items():
            if pair:
                fit, sides = pair
                padded = np.pad(
                    x, [(0, 0), *np.maximum(sides, 0)], constant_values=9 * (kind == "chip")
                )
                given = padded[:, : fit.source.chip[1], : fit.source.chip[2]].ravel()
                sums = fit.embedded(conv).matrix() @ given
                assert sums[fit.result.places].tolist() == (conv.matrix() @ x.ravel()).tolist()
                fitted[kind] += 1
    assert min(fitted.values()) > 50


@pytest.mark.slow
@pytest.mark.parametrize(("body", "shape"), [(classic, (1, 12, 12)), (strided, (2, 13, 12))])
def test_the_script_builds_what_nmc_runs(body, shape, tmp_path, monkeypatch):
    model, program = compiled(body, shape)
    program.save(tmp_path / "out")
    x = images(shape, 8, seed=2)
    assert error(model, program, x) < 0.25
    np.testing.assert_array_equal(nmc.load(tmp_path / "out").run(x), program.run(x))
    monkeypatch.setitem(sys.modules, "akida", akida_stand_in)
    for script in (scripts := sorted(tmp_path.glob("out/*/build.py"))):
        main = runpy.run_path(str(script))["main"]
        assert main(tmp_path / "model.fbz") is None
    assert scripts and (tmp_path / "model.fbz").exists()

    (tmp_path / "model.fbz").unlink()
    monkeypatch.setattr(akida_stand_in.Model, "forward", lambda self, x: x)
    assert "not saved" in main(tmp_path / "model.fbz")
    assert not (tmp_path / "model.fbz").exists()


def test_the_run_is_of_the_files(tmp_path):
    compiled(mlp)[1].save(out := tmp_path / "out")
    before = nmc.load(out).run(x := inputs(mlp, 8))
    document = json.loads((path := out / "stage1" / "akida.json").read_text())
    document["layers"][0]["arguments"]["act_bits"] = 1
    save_document(path, document)
    assert not np.allclose(nmc.load(out, allow_edits=True).run(x), before)
    document["layers"][0]["arguments"]["weights_bits"] = 2
    save_document(path, document)
    with pytest.raises(nmc.NmcError, match="2-bit weights"):
        nmc.load(out, allow_edits=True)


def test_refusals():
    x, digits = (
        np.load(DIGITS / "inputs.npy"),
        nmc.load(DIGITS / "digits.nir", dt=1e-3, reset="zero"),
    )
    looped = nmc.load(models.random_graph(0)[0], dt=models.DT, reset="zero")
    for model, options, code in (
        (build(pooled), {}, "NEEDS_CALIBRATION"),
        (build(lambda t, x: [t.softmax(x)], 1, (4,)), {}, "UNSUPPORTED_OP"),
        (digits, {"calibrate": x}, "NEEDS_RATE_CODE"),
        (digits, {"approximate": True}, "NEEDS_CALIBRATION"),
        (looped, {"approximate": True}, "UNSUPPORTED_LOOP"),
    ):
        with pytest.raises(nmc.NmcError) as refusal:
            nmc.compile(model, "akida", **options)
        assert refusal.value.code == code


def test_a_spiking_classifier_keeps_its_accuracy(tmp_path, capsys):
    x, labels = np.load(DIGITS / "inputs.npy"), np.load(DIGITS / "labels.npy")
    model = nmc.load(DIGITS / "digits.nir", dt=1e-3, reset="zero")
    result = nmc.verify(model, "akida", x[50:], calibrate=x[:50], approximate=True)
    assert result.ok, result
    nmc.compile(model, "akida", calibrate=x[:50], approximate=True).save(tmp_path / "out")
    y, wanted = nmc.load(tmp_path / "out").run(x[50:]), model.run(x[50:])
    assert set(np.unique(y)) == {0, 1} and y.sum() == pytest.approx(wanted.sum(), rel=0.1)
    # A rate code keeps no timing, so only each neuron's count can agree.
    assert count_error(y, wanted) < 0.25
    assert np.mean(y.sum(1).argmax(1) == labels[50:]) >= 0.96
    assert call(capsys, "nmc", "report", tmp_path / "out", "-o", tmp_path / "r.html").code == 0
    assert "dense1" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.slow
def test_a_four_bit_cnn_loses_at_most_two_points(tmp_path):
    peer("torch"), peer("mlxtend")
    script = ROOT / "examples/mnist/cnn.py"
    flags = "--target", "akida", "--option", "image_layer=false", "-o", tmp_path / "out"
    printed = subprocess.check_output([sys.executable, "-B", script, *flags], text=True)
    exact, rounded = map(float, re.findall(r"accuracy: ([\d.]+)%", printed))
    assert exact > 95 and rounded >= exact - 2
    manifest = json.loads((tmp_path / "out" / "manifest.json").read_text())
    notes = [note["text"] for note in manifest["approximations"]]
    assert len(notes) == 4 and all(re.search("to 4 bits.*of 4 bits", text) for text in notes)
