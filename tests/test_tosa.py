"""The TOSA target against the float model, and what it refuses."""

import json

import numpy as np
import pytest

import nmc
from nmc.dialects import tosa
from nmc.support.diagnostics import NmcError
from support import ROOT
from support import tosa as models
from support.commands import call
from support.tensors import normal, results_of, tensor_model
from support.tosa import ODD_CASES, compiled, errors, op_case


def built(name, samples=32, **options):
    rng = np.random.default_rng(0)
    model, shape = getattr(models, name)(rng)
    program = compiled(model, [normal(rng, samples, *shape)], **options)
    return program, model, [normal(rng, 4, *shape)]


def ops_of(program, kind):
    return [op for op in program.module.walk() if isinstance(op, kind)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "allowed"),
    [("cnn", 0.03), ("mobilenet", 0.03), ("s4d", 0.003), ("mamba", 0.08), ("attention", 0.03)],
)
def test_close_on_new_inputs(name, allowed):
    program, model, x = built(name)
    assert 0 < max(errors(program, model, x)) < allowed
    # Inputs far outside the calibration data saturate, and no sum overflows.
    assert all(np.isfinite(y).all() for y in results_of(program, [x[0] * 1e4]))


@pytest.mark.parametrize("name", models.OPS)
def test_op(name):
    model, x, allowed = op_case(name, 2)
    assert max(errors(compiled(model, x), model, x)) < allowed


@pytest.mark.parametrize("name", ODD_CASES)
def test_odd_model(name):
    model, x, allowed = models.odd_case(name)
    program = compiled(model, x)
    assert max(errors(program, model, x)) < allowed
    assert all(np.isfinite(y).all() for y in results_of(program, [a * 1e4 for a in x]))


@pytest.mark.parametrize("name", ["cnn", "mobilenet"])
def test_images_stay_channels_last(name):
    program = built(name)[0]
    assert not ops_of(program, tosa.TransposeOp)
    assert any(op.per_channel.value.data for op in ops_of(program, tosa.RescaleOp))


def test_O3_buys_precision():
    x = [normal(np.random.default_rng(0), 8, 1, 3, 8, 8)]

    def write(ops, x):
        return ops.apply("silu", models.layer(ops, np.random.default_rng(1), x, 8))

    model = tensor_model(write, (1, 3, 8, 8))
    coarse, fine = (errors(compiled(model, x, opt_level=k), model, x)[0] for k in (2, 3))
    assert fine < 0.8 * coarse


def test_a_slow_state_survives_many_steps():
    """In 8 bits, a decay of 0.999 would be none at all, and the result 5% off."""
    a, b, c = np.full((2, 1), 0.999), np.full((2, 1), 0.001), np.ones((2, 1))
    model = tensor_model(lambda ops, u: ops.scan("diagonal", u, a, b, c)[0], (100, 2))
    x = [1 + normal(np.random.default_rng(0), 2, 100, 2)]
    assert errors(compiled(model, x), model, x)[0] < 0.005


def test_artifact(tmp_path, capsys):
    program, _, (x,) = built("cnn")
    program.save(tmp_path / "out")
    manifest = json.loads((tmp_path / "out" / "manifest.json").read_text())
    (given,), (result,) = manifest["ports"].values()
    assert (given["dtype"], given["order"], result["dtype"]) == ("int8", [0, 2, 3, 1], "int8")
    assert [entry["kind"] for entry in manifest["approximations"]] == ["rounding"] * 2
    y = nmc.load(tmp_path / "out").run(x[:, 0])
    assert y.shape == (4, 10) and np.array_equal(y, program.run(x)[:, 0])
    counts = y / result["scale"] + result["zero_point"]
    np.testing.assert_allclose(counts, np.rint(counts), atol=1e-3)

    np.save(tmp_path / "x.npy", x)
    path = tmp_path / "out" / "model.mlir"
    run = "run", tmp_path / "out", "--input", tmp_path / "x.npy", "--output", tmp_path / "y.npy"
    source = path.read_text()
    for damaged in (source[: len(source) // 2], source.replace("0x", "0x00", 1), ""):
        path.write_text(damaged)
        done = call(capsys, "nmc", *run)
        assert done.code == 1 and "model.mlir" in done.err and "has changed" in done.err
    with pytest.raises(NmcError, match="holds NaN"):
        program.run(x * np.nan)


def test_every_stage_runs_and_parses_back(capsys):
    rng = np.random.default_rng(0)
    model, shape = models.mamba(rng, 3)
    x = normal(rng, 8, *shape)
    result = nmc.verify(model, "tosa", x, calibrate=x)
    stages = {stage.name: stage for stage in result.stages}
    assert result.ok and stages["convert-nn-to-tosa"].status == "differs"
    assert stages["artifact"].status == "exact"

    source = ROOT / "tests" / "golden" / "tensors.mlir"
    x = normal(rng, 3, 1, 4, 4)
    lowered = nmc.load(call(capsys, "nmc-opt", source, "--lower-to-tosa").out)
    assert np.array_equal(lowered.run(x), nmc.compile(source, "tosa").run(x))


def test_an_overflow_is_reported():
    ports = 'nmc.takes = [{name = "x", shape = [1]}], nmc.gives = [{name = "y", shape = [1]}]'
    coding = "{scale = 1.0, zero_point = 0, order = [0]}"
    model = nmc.load(f"""
    func.func @f(%x: tensor<1xi32>) -> tensor<1xi32>
        attributes {{{ports}, nmc.codings = [{coding}, {coding}]}} {{
      %y = "tosa.add"(%x, %x) : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
      func.return %y : tensor<1xi32>
    }}""")
    assert model.run([3.0]) == 6
    with pytest.raises(NmcError, match=r"tosa\.add meets an overflow"):
        model.run([2.0**30])


def test_refusals():
    model, shape = models.s4d(np.random.default_rng(0))
    with pytest.raises(NmcError, match="give --calibrate"):
        nmc.compile(model, "tosa")
    with pytest.raises(NmcError, match=r"(?s)12 steps, but at most 8.*max_steps=12"):
        compiled(model, [np.ones(shape)], options={"max_steps": 8})
    digits = nmc.load(ROOT / "examples/digits/digits.nir", dt=1e-3, reset="zero")
    with pytest.raises(NmcError, match="a spiking network or a model over time"):
        nmc.compile(digits, "tosa")

    def write(ops, x, y):
        return ops.apply("pow", x, y), ops.gather(np.arange(4), y)

    with pytest.raises(NmcError, match=r"nn\.pow has an .*; nn\.gather has indices"):
        compiled(tensor_model(write, (3,), (3,)), [np.ones(3), np.ones(3)])


def test_a_poor_fit_is_warned_of(caplog):
    model = tensor_model(lambda ops, x: ops.apply("sin", ops.mul(x, 1e4)), (50,))
    compiled(model, [normal(np.random.default_rng(0), 4, 50)])
    assert "'y0' is off by" in caplog.text
