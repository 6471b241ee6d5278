"""Each op on seeded random shapes: against outside software, and from engine to engine."""

import os

import numpy as np
import pytest

import nmc
from support import peer
from support.op_cases import CASES, UNARY
from support.tensors import assert_close, results_of, tensor_model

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


def test_functions_keep_their_digits_and_special_values_over_the_whole_range():
    sizes = np.concatenate([np.geomspace(1e-44, 3e38, 4000), np.linspace(0, 110, 4000)])
    x = np.concatenate([sizes, -sizes, [np.inf, -np.inf, np.nan]]).astype(np.float32)
    model = tensor_model(lambda ops, x: [ops.apply(name, x) for name in UNARY], x.shape)
    pairs = zip(results_of(model, [x]), results_of(model, [x], engine="reference"), strict=True)
    for name, (native, reference) in zip(UNARY, pairs, strict=True):
        floor = 3e-7 if name == "gelu" else 1e-36
        np.testing.assert_allclose(native, reference, rtol=1e-6, atol=floor, err_msg=name)
