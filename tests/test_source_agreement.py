"""Imported ops against PyTorch and onnxruntime, on seeded attributes and awkward values."""

import importlib
import os
import re

import numpy as np
import onnxruntime
import pytest

import nmc
from support import onnx_draws, peer
from support.draws import Draw
from support.exports import listed, need_toolchain, on_iree, outside, saved

pytestmark = pytest.mark.filterwarnings("ignore")
SEEDS = range(10 * int(os.environ.get("NMC_SEEDS", 4)))
TORCH_DRAWS = """unary activations binary divisions blends masks reductions norms pools convolutions
resizing padding layout writes factories products transforms"""
# What the docs say is refused.
LIMITS = "nmc does not import|nothing but padding|does not fit an axis|but onnxruntime"


def disagreement(source, example, inputs, expected, engine):
    try:
        found = listed(nmc.load(source, example=example).run(inputs, engine=engine))
    except nmc.NmcError as error:
        return None if re.search(LIMITS, str(error)) else str(error)
    for k, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        if ours.shape != theirs.shape:
            return f"result {k} has shape {ours.shape}, not {theirs.shape}"
        theirs = theirs.astype(np.float32)
        sizes = abs(theirs[np.isfinite(theirs)])
        floor = 2e-5 * min(1, sizes.max(initial=0)) + 1e-7
        if (wrong := ~np.isclose(ours, theirs, 1e-4, floor, equal_nan=True)).any():
            given = [x[wrong][:3] for x in inputs.values() if x.shape == wrong.shape]
            return f"result {k} has {ours[wrong][:3]}, not {theirs[wrong][:3]}, for {given}"
    return None


def assert_agree(cases):
    """`cases(seed)` gives the arguments of `disagreement`, or None if the source rejects it."""
    drawn = {seed: case for seed in SEEDS if (case := cases(seed))}
    drawn = {seed: case for seed, case in drawn.items() if all(y.size for y in case[3])}
    engines = {seed: "native" if Draw(seed).flag(0.3) else "reference" for seed in drawn}
    found = {seed: disagreement(*case, engines[seed]) for seed, case in drawn.items()}
    assert not (wrong := [f"seed {seed}: {text}" for seed, text in found.items() if text]), (
        "\n".join(wrong)
    )
    assert len(drawn) > len(SEEDS) / 3


def in_torch(function, arrays):
    torch = peer("torch")

    class Net(torch.nn.Module):
        def forward(self, x, y=None):
            return function(x) if y is None else function(x, y)

    tensors = tuple(torch.tensor(x) for x in arrays)
    try:
        results = Net()(*tensors)
    except (RuntimeError, IndexError, TypeError, ValueError):
        return None
    expected = [y.numpy() for y in (results if isinstance(results, tuple) else [results])]
    return Net().eval(), tensors, dict(zip("xy", map(np.asarray, arrays), strict=False)), expected


def in_onnxruntime(model, inputs):
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level, settings.intra_op_num_threads = 4, 1
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), settings)
        return model, None, inputs, session.run(None, inputs)
    except Exception:  # its errors have no common base
        return None


@pytest.mark.slow
@pytest.mark.parametrize("name", TORCH_DRAWS.split())
def test_drawn_calls_agree_with_pytorch(name):
    peer("torch")
    draws = importlib.import_module("support.torch_draws").DRAWS
    assert list(draws) == TORCH_DRAWS.split()
    assert_agree(lambda seed: in_torch(*draws[name](Draw(seed))))


@pytest.mark.slow
@pytest.mark.parametrize("name", onnx_draws.DRAWS)
def test_drawn_nodes_agree_with_onnxruntime(name):
    assert_agree(lambda seed: in_onnxruntime(*onnx_draws.DRAWS[name](Draw(seed))))


def test_pixels_and_shapes_that_the_standard_leaves_open():
    x, floats = np.arange(10, dtype=np.float32).reshape(1, 1, 10), onnx_draws.floats
    pool = {"kernel_shape": [3], "strides": [2], "auto_pad": "VALID", "ceil_mode": 1}
    for case, expected in (
        (onnx_draws.node("Resize", 10, [x], [floats(1, 1, 0.6)]), [0, 2, 4, 5, 7, 9]),
        (onnx_draws.node("MaxPool", 12, [x], **pool), [2, 4, 6, 8, 9]),
    ):
        model, _, inputs, (theirs,) = in_onnxruntime(*case)
        assert nmc.load(model).run(inputs).ravel().tolist() == theirs.ravel().tolist() == expected


@pytest.mark.oracle
def test_defaults_and_attributes_of_pytorch():
    functional = peer("torch").nn.functional
    for function, x in (
        (lambda x: functional.rms_norm(x, [3]), np.array([1e-5, -2e-5, 3e-5])),
        (lambda x: x.round(decimals=1), onnx_draws.floats(0.25, 0.35, -1.26)),
    ):
        *_, inputs, (expected,) = case = in_torch(function, [x])
        np.testing.assert_allclose(nmc.load(case[0], example=case[1]).run(inputs), expected, 1e-6)


def divisions(x, y):
    return x.fmod(y), x % y, x // y, x % 0.1, x // 0.1, x // 3


@pytest.mark.oracle
@pytest.mark.parametrize(
    "where",
    [
        "reference",
        "native",
        *(
            pytest.param(where, marks=pytest.mark.slow)
            for where in ("wasm", "npu", "stablehlo", "linalg", "XLA", "MLIR", "IREE")
        ),
    ],
)
def test_remainders_and_floor_division_are_exact(where, tmp_path):
    r = Draw(0)
    x, y = (
        np.r_[1, r.awkward(500)].astype(np.float32),
        np.r_[0.1, r.awkward(500)].astype(np.float32),
    )
    y = np.where(abs(y) < 1e-7, np.float32(0.3), y)  # PyTorch gives NaN once x / y overflows
    module, example, inputs, expected = in_torch(divisions, [x, y])
    assert [float(each[0]) for each in expected[1:3]] == [pytest.approx(0.1), 9]
    model, target = nmc.load(module, example=example), {"MLIR": "linalg"}.get(where, "stablehlo")
    if where in ("reference", "native"):
        found = model.run(inputs, engine=where)
    elif where == "IREE":
        found = dict(enumerate(on_iree(saved(model, target, tmp_path), [x, y])))
    elif where.isupper():
        need_toolchain(target)
        found = outside(saved(model, target, tmp_path), inputs)
    else:
        found = nmc.load(saved(model, where, tmp_path)).run(inputs)
    for ours, theirs in zip(listed(found), expected, strict=True):
        # A compiler may divide by multiplying, which shows once a quotient has lost its units.
        small = abs(theirs) < 2**21
        np.testing.assert_array_equal(ours[small], theirs[small])
        np.testing.assert_allclose(ours, theirs, 3e-7)


@pytest.mark.slow
def test_targets_in_whole_numbers_take_remainders_in_their_own(tmp_path):
    x = np.arange(-40, 40, dtype=np.float32) / 8
    module, example, inputs, expected = in_torch(lambda x: (x % -1.5, x // 0.75), [x])
    model = nmc.load(module, example=example)
    found = nmc.load(saved(model, "casm", tmp_path)).run(inputs)
    np.testing.assert_array_equal(listed(found), expected)
    found = nmc.load(saved(model, "tosa", tmp_path, calibrate=x[None])).run(inputs)
    assert np.isclose(listed(found), expected, 0, 0.1).mean() > 0.85
