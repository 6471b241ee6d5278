"""The quantiser and the number formats that all targets share."""

import numpy as np
import pytest

from nmc.lowering.neuron import algebra
from nmc.lowering.quantise.formats import FixedPoint, Integers, NumberFormat
from nmc.lowering.quantise.quantiser import Quantiser
from nmc.lowering.quantise.rounding import Block, Statistics
from nmc.targets import load_target

WEIGHTS = np.array([[0.7, -0.2, 0.0], [0.0, 0.0, 0.0], [0.01, 0.02, -0.035]], np.float32)


def quantised(kind=Quantiser, weights=WEIGHTS, bits=4):
    return kind([Block.of(algebra.dense(weights))], Integers.symmetric(bits)).quantise()


def test_each_output_s_largest_weight_fills_the_range():
    result = quantised()
    assert result.weights[0].values.tolist() == [[7, -2, 0], [0, 0, 0], [2, 4, -7]]
    np.testing.assert_allclose(result.scale, [10, 10, 200], rtol=1e-6)
    assert str(quantised(bits=2).deviation()).endswith("2 of 5 lost")


def test_a_scale_shrinks_until_the_rounded_sum_fits():
    class Summing(Quantiser):
        def limit(self):
            return 8 / 3

        def excess(self, result, attempt):
            return np.where(result.weights[0].values.sum(axis=1) > 8, 2, 1)

    result = quantised(Summing, np.ones((1, 3), np.float32))
    assert result.weights[0].values.tolist() == [[1, 1, 1]]


def test_clipping_lowers_the_error_beside_an_outlier():
    class Clipping(Quantiser):
        def factors(self):
            return np.geomspace(1, 4, 9)

    weights = np.random.default_rng(0).normal(size=(4, 2000)).astype(np.float32)
    weights[:, 0] = 12
    plain, clipped = (quantised(kind, weights).deviation() for kind in (Quantiser, Clipping))
    assert clipped.relative < 0.7 * plain.relative


def test_statistics_lower_the_error_on_sources_that_vary_together():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 4)) @ rng.normal(size=(4, 32))
    weights = rng.normal(size=(8, 32)).astype(np.float32)
    block = Block.of(algebra.dense(weights))
    (statistics := Statistics(block, len(x))).add(x)
    statistics.finish(centred=False)
    plain, fitted = (
        np.linalg.norm(x @ (result.weights[0].values / result.scale[:, None] - weights).T)
        for result in (quantised(weights=weights), Quantiser([block], Integers(-7, 7)).quantise())
    )
    assert fitted < 0.5 * plain


@pytest.mark.parametrize(
    "fit",
    [
        lambda x: FixedPoint.symmetric(x, 8),
        lambda x: FixedPoint.affine(x, 8, x.min(), x.max()),
        lambda x: FixedPoint.unsigned(x, 8),
    ],
)
def test_a_fitted_format_keeps_zero_and_errs_by_about_half_a_step(fit):
    x = np.random.default_rng(0).uniform(-1, 3, 1000)
    format = fit(x)
    assert format.encode(0.0) == format.zero
    assert format.scale < 6 / 254
    assert abs(format.scale * (format.encode(x) - format.zero) - x).max() < format.scale


def test_a_manifest_without_numbers_has_its_family_s():
    loihi = NumberFormat(8, 9, 16, 18, 63, decay_bits=12, truncation=1 / 64)
    older = load_target("loihi1").model_copy(update={"numbers": None})
    assert NumberFormat.named("loihi2").narrowed_to(older) == loihi
