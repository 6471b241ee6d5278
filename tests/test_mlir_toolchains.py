"""What nmc exports, on XLA, IREE, and LLVM's mlir-opt and mlir-runner."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

import nmc
from support import BIN, ROOT, command, data, page_at, peer
from support.exports import (
    TARGETS,
    cnn,
    every_op,
    listed,
    mamba_block,
    need_toolchain,
    on_iree,
    outside,
    saved,
    script,
)
from support.models import braille_copies, random_graph
from support.op_cases import UNARY
from support.tensors import assert_close, tensor_model


@pytest.fixture(params=TARGETS)
def target(request):
    need_toolchain(request.param)
    return request.param


def braille():
    return nmc.load(
        data("braille/braille_noDelay_bias_zero.nir"), exporter="nir", dt=1e-4, reset="zero"
    )


def check(model, x, folder, tolerance=2e-5, **options):
    found = listed(outside(folder, x))
    assert_close(found, listed(nmc.load(folder).run(x)), tolerance)
    assert_close(found, listed(model.run(x, engine="reference", **options)), tolerance)
    return found


@pytest.mark.slow
def test_every_op(target, tmp_path):
    model, x = every_op(1)
    check(model, x, saved(model, target, tmp_path))


@pytest.mark.slow
def test_functions_keep_their_digits_and_special_values(target, tmp_path):
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 500), np.linspace(0, 12, 1500)])
    x = np.concatenate([sizes, -sizes, [np.inf, -np.inf, np.nan]]).astype(np.float32)
    model = tensor_model(lambda ops, x: [ops.apply(name, x) for name in UNARY], x.shape)
    found, expected = outside(saved(model, target, tmp_path), x), model.run(x, engine="reference")
    for name, y, reference in zip(UNARY, listed(found), listed(expected), strict=True):
        floor = 1e-6 if name == "gelu" else 1e-30
        np.testing.assert_allclose(y, reference, rtol=2e-6, atol=floor, err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize("make", [cnn, mamba_block])
def test_tensor_models(make, target, tmp_path):
    model, x = make()
    check(model, x, saved(model, target, tmp_path))


@pytest.mark.slow
def test_braille_gives_the_same_spikes(target, tmp_path):
    model, x, probes = braille(), braille_copies(6, seed=0), ["lif1.lif:spikes"]
    folder = saved(model, target, tmp_path, probes=probes, options={"batch": 4, "chunk": 100})
    assert all(y.sum() > 100 for y in check(model, x, folder, 0, probes=probes))


@pytest.mark.slow
def test_a_network_with_convolution_and_delays(target, tmp_path):
    graph, x = random_graph(3, conv=True)
    model = nmc.load(graph, dt=1e-4, reset="subtract")
    folder = saved(model, target, tmp_path, options={"steps": 60})
    check(model, x[0, :55], folder)
    done = script(folder, np.concatenate([x, x], 1))
    assert (done.returncode, done.stderr) == (
        1,
        "error: this model was exported for up to 60 steps, found 120\n",
    )


@pytest.mark.slow
def test_states_that_trade_places(target, tmp_path):
    model = nmc.load("""
    func.func @swap(%xs: tensor<?x?x2xf32>) -> tensor<?x?x2xf32> {
      %ys = ssm.recur %xs dt 1.0 -> tensor<?x?x2xf32> {
      ^step(%x: tensor<2xf32>, %a: tensor<2xf32>, %b: tensor<2xf32>, %c: tensor<2xf32>):
        %sum = nn.maximum %x, %c : tensor<2xf32>
        ssm.yield %c, %sum, %a, %b
      }
      func.return %ys : tensor<?x?x2xf32>
    }""")
    check(model, np.random.default_rng(0).random((1, 70, 2)), saved(model, target, tmp_path))


@pytest.mark.slow
def test_a_mamba_checkpoint_matches_transformers(target, tmp_path):
    torch, transformers = peer("torch"), peer("transformers")
    torch.manual_seed(0)
    sizes = {"vocab_size": 40, "hidden_size": 24, "state_size": 8, "num_hidden_layers": 2}
    config = transformers.Mamba2Config(**sizes, num_heads=6, head_dim=8, chunk_size=8, n_groups=1)
    model = transformers.Mamba2ForCausalLM(config).eval()
    ids = np.random.default_rng(0).integers(40, size=(3, 37))
    with torch.no_grad():
        for key, weight in model.named_parameters():
            weight.normal_(-1.5 if "A_log" in key else 1 if "norm" in key else 0, 0.3)
        model.save_pretrained(tmp_path / "checkpoint")
        logits = model(torch.tensor(ids), use_cache=False).logits.numpy()
    source = nmc.load(tmp_path / "checkpoint")
    folder = saved(source, target, tmp_path, options={"batch": 2, "chunk": 16})
    assert_close(check(source, ids, folder), [logits], 1e-4)


@pytest.mark.oracle
def test_run_py_refuses_a_damaged_model(target, tmp_path):
    model, x = cnn()
    path = saved(model, target, tmp_path) / "model.mlir"
    path.write_text(path.read_text().replace("x15x15x", "x15x14x", 1))
    done = script(path.parent, x)
    assert done.returncode == 1
    assert "refuses model.mlir" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.oracle
def test_mlir_opt_takes_what_nmc_opt_prints_or_writes(tmp_path):
    need_toolchain("linalg")
    words = "nmc-opt", ROOT / "examples/digits/digits.nir", "--dt", 1e-3, "--lower-to-linalg"
    path = tmp_path / "digits.mlir"
    assert command(*words, "-o", path).returncode == 0
    assert command(*words).stdout == path.read_text()
    assert list(tmp_path.iterdir()) == [path]
    passes = "--one-shot-bufferize=bufferize-function-boundaries", "--convert-linalg-to-loops"
    done = subprocess.run(["mlir-opt-22", path, *passes], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:2000]
    assert "memref.store" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(("make", "rows"), [(cnn, 2), (mamba_block, 1)])
def test_iree_runs_tensor_models(make, rows, tmp_path):
    model, x = make()
    found = on_iree(saved(model, "stablehlo", tmp_path), [x[:rows]])
    assert_close(found, [model.run(x[:rows], engine="reference")], 2e-5)


@pytest.mark.slow
def test_iree_runs_braille(tmp_path):
    model, x = braille(), braille_copies(1, seed=0).astype(np.float32)
    folder = saved(model, "stablehlo", tmp_path, options={"chunk": x.shape[1]})
    shapes = json.loads((folder / "signature.json").read_text())["states"]
    states = [np.zeros(shape, np.float32) for shape in shapes]
    found = on_iree(folder, [x, *states, np.int32(200)])[0]
    assert_close([found[:, :200]], [model.run(x[:, :200], engine="reference")], 0)
    assert not found[:, 200:].any()


@pytest.mark.slow
def test_the_commands_of_the_manual(tmp_path):
    for target in TARGETS:
        need_toolchain(target)
    folder = shutil.copytree(ROOT / "examples" / "digits", tmp_path / "digits")
    page = page_at("mlir-export.md").read_text("utf-8")
    commands = re.findall(r"(?s)```sh\n(.*?)```", page)[0]
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", commands], cwd=folder, env=environment, check=True)
    for name in ("ours", "xla"):
        classes = np.load(folder / f"{name}.npy").sum(1).argmax(1)
        assert np.mean(classes == np.load(folder / "labels.npy")) > 0.9
