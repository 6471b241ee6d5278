"""Each op on seeded random shapes: against outside software, and from engine to engine."""

import os

import numpy as np
import pytest

import nmc
from nmc.lowering.kernels import program, winograd
from nmc.runtime.native import calls
from nmc.runtime.native.jit import host_lanes
from support import peer
from support.op_cases import CASES, UNARY
from support.tensors import assert_close, normal, results_of, tensor_model

SEEDS = range(int(os.environ.get("NMC_SEEDS", 4)))


def built(name, seed):
    """At odd seeds, all operands but the first are constants."""
    write, arrays, outside = CASES[name](np.random.default_rng(seed))
    given, fixed = (arrays[:1], arrays[1:]) if seed % 2 else (arrays, [])
    model = tensor_model(lambda ops, *x: write(ops, *x, *fixed), *(x.shape for x in given))
    return model, given, arrays, outside


@pytest.mark.oracle
@pytest.mark.parametrize("name", CASES)
def test_both_engines_match_outside_software(name):
    torch = peer("torch")
    for seed in SEEDS:
        model, given, arrays, outside = built(name, seed)
        tensors = [torch.from_numpy(np.array(x, np.float64)) for x in arrays]
        expected = [np.asarray(y, np.float64) for y in outside(torch, *tensors)]
        assert_close(results_of(model, given, engine="reference"), expected, 2e-5)
        assert_close(results_of(nmc.compile(model), given), expected, 2e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_narrow_vectors_and_printed_loops_match_the_reference(name):
    model, given, *_ = built(name, 101)
    lowered = nmc.compile(model, backend_passes="convert-nn-to-loops{lanes=4}")
    text = str(lowered)
    assert "nn." not in text
    found = results_of(nmc.load(text), given)
    assert_close(found, results_of(model, given, engine="reference"), 2e-5)


QUICK = ("conv2d", "mamba1_scan")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in CASES]
)
def test_a_team_gives_the_bits_of_one_thread(name, monkeypatch):
    monkeypatch.setattr(calls, "largest_team", lambda: 3)
    monkeypatch.setattr(program, "_WORTH_A_TEAM", 0)
    for seed, least in enumerate((0, 200)):
        monkeypatch.setattr(program, "_WORTH_SHARING", least)
        monkeypatch.setattr(program, "_ENOUGH_TURNS", 256 if seed else 4)
        model, given, *_ = built(name, seed)
        alone = results_of(model, given, threads=1)
        assert_close(alone, results_of(model, given, engine="reference"), 2e-5)
        assert_close(results_of(model, given, threads=3), alone, 0)


def in_loops(model, lanes):
    return nmc.load(str(nmc.compile(model, backend_passes=f"convert-nn-to-loops{{lanes={lanes}}}")))


def residual(kernel, shape, padding):
    def write(ops, x):
        y = ops.conv2d(x, kernel, padding=padding)
        return ops.apply("add", y, x) if ops.shape(y) == shape else y

    return tensor_model(write, shape)


@pytest.mark.parametrize(
    ("shape", "outputs", "padding"),
    [((1, 40, 9, 7), 40, (1, 1, 1, 1)), ((3, 33, 6, 11), 50, (0, 2, 0, 0))],
)
def test_winograd_rounds_no_worse_and_keeps_infinities(shape, outputs, padding):
    rng = np.random.default_rng(0)
    x, kernel = normal(rng, *shape), normal(rng, outputs, shape[1], 3, 3)
    model = residual(kernel, shape, padding)
    fast, plain = in_loops(model, 8), in_loops(model, 4)
    assert "unfold" in str(fast) and "unfold" not in str(plain)
    margins = (0, 0), (0, 0), padding[::2], padding[1::2]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, margins), (3, 3), (2, 3))
    exact = np.einsum("nchwij,ocij->nohw", windows, kernel, dtype=np.float64)
    exact += x if exact.shape == shape else 0
    errors = [np.std(each.run(x) - exact) for each in (fast, model, plain)]
    assert max(errors[:2]) <= errors[2] < 1e-5

    x[0, 3, 2, 2], x[0, 5, -1, -1], x[0, 0, 0, 5] = np.inf, -np.inf, np.nan
    expected = plain.run(x)
    assert np.isposinf(expected).any() and np.isneginf(expected).any()
    np.testing.assert_allclose(fast.run(x), expected, atol=1e-4)


@pytest.mark.parametrize("blocks", [8, pytest.param(50, marks=pytest.mark.slow)])
def test_bands_of_rows_or_images_change_no_bit(blocks, monkeypatch):
    rng, shape = np.random.default_rng(0), (5, 32, 9, 8)
    x, kernel = normal(rng, *shape), normal(rng, 32, 32, 3, 3)
    whole = residual(kernel, shape, (1, 1, 1, 1)).run(x, threads=1)
    monkeypatch.setattr(winograd, "_BAND_FLOATS", 0)
    monkeypatch.setattr(winograd, "_FEWEST_IN_BAND", blocks)
    monkeypatch.setattr(program, "_WORTH_A_TEAM", 0)
    model = residual(kernel, shape, (1, 1, 1, 1))
    assert_close([whole], [model.run(x, engine="reference")])
    assert_close([model.run(x, threads=2), in_loops(model, host_lanes()).run(x)], [whole] * 2, 0)


def test_whole_weights_keep_their_exact_sums():
    rng, shape = np.random.default_rng(0), (1, 64, 8, 8)
    model = residual(rng.integers(100, 128, (64, 64, 3, 3)).astype("f"), shape, (1, 1, 1, 1))
    x = rng.integers(128, 256, shape)
    expected = model.run(x, engine="reference")
    assert 2**23 < expected.max() < 2**24
    np.testing.assert_array_equal(model.run(x), expected)


def test_a_wide_scan_is_shared_by_blocks_of_channels():
    rng = np.random.default_rng(0)
    a, (b, c), x = rng.random((512, 3), np.float32), normal(rng, 2, 512, 3), normal(rng, 999, 512)
    model = tensor_model(lambda ops, x: ops.scan("diagonal", x, a, b, c), x.shape)
    assert_close(results_of(model, [x], threads=2), results_of(model, [x], engine="reference"))


def test_a_long_scan_takes_steps_of_any_size():
    rng, (time, channels, states) = np.random.default_rng(0), (40, 128, 4)
    dt, a = np.abs(normal(rng, time, channels)) / 9, -np.abs(normal(rng, channels, states))
    dt[3, 70], dt[20, 5], a[9, 1], a[100, 2] = 500, 1e4, -3e3, 0
    arrays = [normal(rng, time, channels), dt, a, *normal(rng, 2, time, states)]
    model = tensor_model(lambda ops, *x: ops.selective_scan(*x), *(x.shape for x in arrays))
    pairs = zip(
        results_of(model, arrays), results_of(model, arrays, engine="reference"), strict=True
    )
    for found, expected in pairs:
        scale = np.abs(expected).max(axis=int(expected.shape[0] != time), keepdims=True)
        np.testing.assert_allclose(found / scale, expected / scale, rtol=0, atol=1e-5)


def test_functions_keep_their_digits_and_special_values_over_the_whole_range():
    sizes = np.concatenate([np.geomspace(1e-44, 3e38, 4000), np.linspace(0, 110, 4000)])
    x = np.concatenate([sizes, -sizes, [np.inf, -np.inf, np.nan]]).astype(np.float32)
    model = tensor_model(lambda ops, x: [ops.apply(name, x) for name in UNARY], x.shape)
    pairs = zip(results_of(model, [x]), results_of(model, [x], engine="reference"), strict=True)
    for name, (native, reference) in zip(UNARY, pairs, strict=True):
        floor = 3e-7 if name == "gelu" else 1e-36
        np.testing.assert_allclose(native, reference, rtol=1e-6, atol=floor, err_msg=name)
