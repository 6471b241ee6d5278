"""TOSA artifacts on Arm's reference model, bit for bit, and through Vela."""

import subprocess

import numpy as np
import pytest

import nmc
from support import ROOT, oracle
from support import tosa as models
from support.commands import call
from support.tensors import normal, results_of
from support.tosa import arm, compiled, errors, on_reference_model, vela


@pytest.fixture(autouse=True)
def _tools():
    oracle("tosa")


def check_bits(program, folder, x):
    """On `x`, and on inputs that saturate."""
    program.save(folder)
    x = [np.concatenate([a, a[:1] * 1e3]) for a in x]
    ours, theirs = results_of(nmc.load(folder), x), on_reference_model(folder, x)
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cnn", "mobilenet", "s4d", "mamba", "attention"])
def test_model(tmp_path, name):
    rng = np.random.default_rng(1)
    model, shape = getattr(models, name)(rng)
    program, x = compiled(model, [normal(rng, 64, *shape)]), [normal(rng, 3, *shape)]
    assert max(errors(program, model, x)) < 0.08
    check_bits(program, tmp_path, x)
    for on_cpu, on_npu in vela(tmp_path, "ethos-u55-128", "ethos-u85-256"):
        assert on_cpu == 0 and on_npu > 5


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 3])
@pytest.mark.parametrize("name", models.OPS)
def test_op(tmp_path, name, seed):
    model, x, allowed = models.op_case(name, seed)
    program = compiled(model, x)
    assert max(errors(program, model, x)) < allowed
    check_bits(program, tmp_path, x)


@pytest.mark.slow
@pytest.mark.parametrize("name", models.ODD_CASES)
def test_odd_model(tmp_path, name):
    model, x, _ = models.odd_case(name)
    check_bits(compiled(model, x), tmp_path, [a[:1] for a in x])


@pytest.mark.oracle
def test_tosa_opt_takes_the_pipelines_output(tmp_path, capsys):
    done = call(capsys, "nmc-opt", ROOT / "tests/golden/tensors.mlir", "--lower-to-tosa")
    (tmp_path / "model.mlir").write_text(done.out)
    assert [on_cpu for on_cpu, _ in vela(tmp_path, "ethos-u55-128")] == [0]
    assert "tosa.conv2d" in arm("tosa-opt", "model.mlir", folder=tmp_path)


@pytest.mark.oracle
def test_the_script_refuses_a_damaged_model(tmp_path):
    nmc.compile(ROOT / "tests/golden/tensors.mlir", "tosa").save(tmp_path)
    (tmp_path / "model.mlir").write_text("module {}")
    np.save(tmp_path / "x.npy", np.ones((1, 1, 4, 4)))
    command = [oracle("tosa"), "run.py", "x.npy", "y.npy"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "model.mlir has changed" in done.stderr
    assert not (tmp_path / "y.npy").exists()
