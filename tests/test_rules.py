"""Connection rules, distributions and Poisson sources: what they draw, and how they are refused."""

import hashlib
import tracemalloc

import numpy as np
import pytest
from scipy import stats

import nmc
from nmc.dialects.neuron import Drawn, NetworkOp, Projection
from nmc.dialects.neuron.distributions import Distribution
from support import ROOT

BRAINS = ROOT / "examples" / "brains"
ENGINES = "native", "reference"


def pair(connection, sources=60, targets=50, **top):
    """An input that feeds integrators, so that a run shows the synapses."""
    return {
        "dt_ms": 1,
        "seed": 3,
        "populations": [
            {"name": "a", "size": sources, "model": "input"},
            {"name": "b", "size": targets, "model": "integrator"},
        ],
        "connections": [{"pre": "a", "post": "b", **connection}],
        **top,
    }


def arrivals(model, sources=60, steps=12, **options):
    """[source, delay, target]: what one spike of each source brings."""
    x = np.zeros((sources, steps, sources), np.uint8)
    x[range(sources), 0, range(sources)] = 1
    return np.diff(model.run(x, **options), axis=1, prepend=0)


def network(model):
    return next(op for op in model.module.ops if isinstance(op, NetworkOp))


def matrix(rule, amount, shape=(300, 200), seed=1):
    return Drawn.of(shape, rule, amount, seed, Distribution.constant(1)).matrix().toarray()


@pytest.mark.parametrize("chance", [0.01, 0.2, 0.7])
def test_each_pair_is_joined_by_chance(chance):
    joined = matrix("probability", chance)
    assert set(np.unique(joined)) == {0, 1}
    for axis in (0, 1):
        degrees, spread = joined.sum(axis), joined.shape[axis] * chance * (1 - chance)
        assert degrees.mean() == pytest.approx(joined.shape[axis] * chance, rel=0.12)
        assert degrees.var() == pytest.approx(spread, rel=0.3)


@pytest.mark.parametrize("degree", [0, 1, 30, 150, 200])
def test_each_target_has_its_indegree_of_distinct_sources(degree):
    joined = matrix("indegree", degree)
    assert (np.count_nonzero(joined, axis=1) == degree).all() and joined.max() <= 1
    assert not 0 < degree < 200 or stats.chisquare(joined.sum(0)).pvalue > 1e-3


def test_a_total_is_drawn_with_replacement():
    joined = matrix("total", 30_000)
    assert joined.sum() == 30_000
    assert np.mean(joined > 0) == pytest.approx(1 - np.exp(-0.5), abs=0.01)


def test_a_rule_of_many_blocks_leaves_out_no_source():
    rule = Drawn.of((1500, 4000), "indegree", 1000, 1, Distribution.constant(1))
    assert len([*rule.pairs()]) > 1 and (rule.fan_in() == 1000).all()
    assert rule.matrix().sum(axis=0).min() > 280


@pytest.mark.parametrize(
    ("rule", "amount", "digest"),
    [
        ("probability", 0.1, "50cb0efa0af8"),
        ("probability", 0.6, "70f5bf7a70e8"),
        ("indegree", 9, "0a47fb42df96"),
        ("total", 900, "8a41e97ffad1"),
    ],
)
def test_a_stored_rule_gives_the_same_synapses_in_every_release(rule, amount, digest):
    weights = Drawn.of((40, 70), rule, amount, 5, Distribution("normal", 1, 0.5, low=0.5))
    delays = weights.delays(Distribution("uniform", 0, 9))
    found = np.stack([(64 * x.matrix().toarray()).round() for x in (weights, delays)])
    assert hashlib.sha256(found.astype("<i4").tobytes()).hexdigest()[:12] == digest


def test_a_stored_poisson_source_gives_the_same_spikes_in_every_release():
    model = nmc.load("""neuron.network @net dt 0.001 {
      neuron.population @a : counts<2, 0 to 15> = #neuron.poisson<most 15, seed 3>
        with(index = array<2xf32: [0, 1]>, mean = 2.0)
      neuron.output "y" = @a : <2> }""")
    assert model.run(steps=8).T.tolist() == [[1, 3, 3, 0, 4, 1, 2, 1], [2, 1, 3, 1, 3, 1, 0, 2]]


def test_a_bound_draws_again_and_does_not_clip():
    values = Distribution("normal", 0, 1, low=-0.5, high=2).draw(np.random.RandomState(0), 20_000)
    assert stats.kstest(values, stats.truncnorm(-0.5, 2).cdf).pvalue > 1e-3


@pytest.mark.parametrize("pattern", [{"probability": 0.3}, {"indegree": 7}, {"total": 800}])
def test_a_rule_gives_the_same_synapses_wherever_it_is_drawn(pattern, tmp_path):
    drawn = {"weight": {"uniform": [1, 2]}, "delay_ms": {"normal": [4, 2], "min": 1, "max": 9}}
    model = nmc.load(pair({"pattern": pattern, **drawn}))
    nmc.compile(model, "cpu").save(tmp_path)
    written_out = nmc.compile(model, "cpu", add_passes="draw-synapses")
    stored = nmc.load(tmp_path)
    assert "drawn<" in str(stored) and "drawn<" not in str(written_out)
    (op,), expected = network(written_out).all(Projection), np.zeros((60, 12, 50), np.float32)
    targets, sources, weights, delays = op.synapses()
    expected[sources, delays, targets] = weights
    assert set(range(1, 9)) <= set(delays) and weights.min() >= 1
    for each in (model, nmc.load(str(model)), stored, written_out):
        for engine in ENGINES:
            np.testing.assert_array_equal(arrivals(each, engine=engine), expected)


def test_the_seed_and_the_names_decide_the_draws():
    def pairs(weight=1, **top):
        model = nmc.load(pair({"pattern": {"probability": 0.3}, "weight": weight}, **top))
        return network(model).rules[0].weights.matrix().toarray() != 0

    assert (pairs() == pairs({"uniform": [1, 2]})).all() and (pairs() != pairs(seed=4)).any()
    twice = pair({"pattern": {"probability": 0.3}})
    twice["connections"] *= 2
    first, second = network(nmc.load(twice)).rules
    assert first.weights != second.weights


def test_the_microcircuit_compiles_without_drawing_a_synapse(tmp_path):
    tracemalloc.start()
    (program := nmc.compile(BRAINS / "microcircuit.yaml", "cpu")).save(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 2.98e8 < program.manifest["resources"]["synapses"] < 3e8 and peak < 10**8
    assert len(network(nmc.load(tmp_path)).rules) == 55


@pytest.mark.parametrize("pattern", ["all_to_all", "one_to_one"])
def test_distributions_stand_for_the_synapses_of_a_fixed_pattern(pattern):
    drawn = {"weight": {"normal": [5, 1]}, "delay": {"uniform": ["2 ms", "6 ms"]}}
    found = arrivals(nmc.load(pair({"pattern": pattern, **drawn}, 60, 60)))
    weights = found[found != 0]
    assert weights.size == (60 if pattern == "one_to_one" else 3600)
    assert abs(weights.mean() - 5) < 0.4 and abs(weights.std() - 1) < 0.3
    assert np.flatnonzero(found.any(axis=(0, 2))).tolist() == [2, 3, 4, 5, 6]


def test_the_synapses_of_a_rule_learn_even_from_zero():
    description = pair(
        {"pattern": {"indegree": 7}, "weight": 0, "plasticity": {"rule": "stdp", "w_max": 1}}
    )
    description["populations"][1] |= {"model": "if", "params": {"bias": 0.3}}
    _, learned = nmc.load(description).learn(np.eye(40, 1) @ np.ones((1, 60)))
    assert (np.count_nonzero(learned["a->b"], axis=1) == 7).all()


def test_delays_of_zero_in_a_loop_become_one_step():
    loop = {"pre": "b", "post": "b", "pattern": {"indegree": 9}, "delay_ms": {"uniform": [0, 3]}}
    description = pair({"weight": 1})
    description["connections"].append(loop)
    delays = network(nmc.load(description)).rules[0].synapses().delays
    assert np.bincount(delays) / delays.size == pytest.approx([0, 1 / 2, 1 / 3, 1 / 6], abs=0.06)


@pytest.mark.parametrize("mean", [0.01, 2, 50])
def test_poisson_counts_are_independent_and_alike_on_both_engines(mean):
    source = {"size": 500, "model": "poisson", "params": {"rate": 1000 * mean}}
    model = nmc.load({"dt_ms": 1, "populations": {"a": source, "b": source}})
    native, reference = (model.run(steps=400, engine=engine) for engine in ENGINES)
    np.testing.assert_array_equal(y := native["a"], reference["a"])
    counts = np.bincount(y.astype(int).ravel())
    expected = stats.poisson.pmf(range(counts.size), mean) * y.size
    common = expected > 5
    assert stats.chi2.sf(((counts - expected) ** 2 / expected)[common].sum(), common.sum()) > 1e-3
    for a, b in ((y[1:], y[:-1]), (y[:, 1:], y[:, :-1]), (y, native["b"])):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.01


@pytest.mark.parametrize(
    ("model", "params"),
    [("cuba_lif", {"tau_syn_ms": 2, "r": 1}), ("cuba_lif", {"tau_syn_ms": 10, "r": 1}),
     ("current_lif", {"tau_exc_ms": 2, "tau_inh_ms": 7})],
)  # fmt: skip
def test_exact_integration_follows_the_solution(model, params):
    cell = {"name": "b", "size": 1, "model": model, "params": {"tau_ms": 10, **params}}
    receptor = {"receptor": "excitation"} if model == "current_lif" else {}
    description = pair({"weight": 0.5, **receptor}, 1, integration="exact")
    description["populations"][1] = cell
    voltage = nmc.load(description).run(np.eye(30, 1), probes=["b:voltage"])["b:voltage"][:, 0]
    t, tau = np.arange(1, 31), params.get("tau_syn_ms", 2)
    rise = t / 10 if tau == 10 else tau / (tau - 10) * np.expm1(t / 10 - t / tau)
    np.testing.assert_allclose(voltage, 0.5 * rise * np.exp(-t / 10), rtol=1e-5)


@pytest.mark.parametrize("file", ["cuba.yaml", "cuba.nmc"])
def test_cuba_needs_no_input_and_fires_at_its_published_rate(file):
    model = nmc.load(BRAINS / file)
    assert "neuron.input" not in str(model)
    counts = np.concatenate([*model.run(steps=10_000, result="counts").values()])
    assert 5 < counts.mean() < 6.3
    with pytest.raises(nmc.NmcError, match="takes no input"):
        model.run(np.zeros((5, 4000)))


def test_the_language_draws_as_descriptions_do():
    model = nmc.load("""
        model net(x: f32[time, 60], dt = 1e-3, seed = 7) {
          noise = poisson(50, rate=uniform(100, 300))
          b = integrator(connect(x, 50, normal(2, 1, min=1), indegree=5, delay=uniform(1, 4)))
          c = lif(0.3 * noise, tau=0.02, method="exact", refractory=0.01, v_init=uniform(0, 1))
          return b, c
        }""")
    x = np.ones((1, 200, 60)) * (np.arange(200) == 0)[:, None]
    y, same = (model.run(x, engine=engine) for engine in ENGINES)
    assert np.flatnonzero(np.diff(y["b"][0], axis=0).any(axis=1)).tolist() == [0, 1, 2, 3]
    assert y["b"][0, -1].min() >= 5 and y["c"].sum() > 100 and (y["c"] == same["c"]).all()
    assert min(np.diff(np.flatnonzero(train)).min(initial=10) for train in y["c"][0].T) == 10


def test_a_neuron_of_ones_own_may_still_be_called_poisson():
    text = "neuron poisson(x) { return x > 1 }\nmodel m(x: f32[time, 1]) { return poisson(x) }"
    assert nmc.load(text).run([[0.5], [2]]).tolist() == [[0], [1]]


@pytest.mark.parametrize(
    ("connection", "message"),
    [
        ({"pattern": {"probability": 1.5}}, "probability as a number in 0..1"),
        ({"pattern": {"indegree": 61}}, "0..60, the number of sources"),
        ({"pattern": {"total": 2.5}}, "whole number"),
        ({"pattern": {"probability": 0.1, "indegree": 3}}, "expected one of probability"),
        ({"pattern": {"probabilty": 0.1}}, "did you mean 'probability'"),
        ({"pattern": {"indegree": 3}, "weight": [1, 2]}, "one number or a distribution"),
        ({"weight": {"uniform": [2, 1]}}, "a low end and then a high one"),
        ({"weight": {"normal": [0, -1]}}, "deviation of 0 or more"),
        ({"weight": {"normal": [0, 1], "min": 4}}, "keep 1% or more"),
        ({"weight": {"normal": [0, 1, 2]}}, "expected either"),
        ({"weight": {"normal": ["1 ms", "2 ms"]}}, "without a unit of time"),
        ({"weight": {"uniform": [0, 1e39]}}, "finite 32-bit"),
        ({"delay_ms": {"uniform": [-1, 2]}}, "expected delays of 0 to"),
        ({"delay": {"uniform": ["1 ms", 2]}}, "one unit on all"),
        ({"pattern": {"total": 9}, "delay_ms": {"uniform": [1, 4]}, "plasticity": "stdp"}, "share"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_cause(connection, message):
    with pytest.raises(nmc.NmcError) as error:
        nmc.load(pair(connection))
    assert message in str(error.value) and "connections[0]" in str(error.value)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ({"model": "poisson"}, "expected the key 'rate'"),
        ({"model": "poisson", "params": {"rate": -1}}, "expected a rate of 0 to"),
        ({"model": "poisson", "params": {"rate": 1e6}}, "64 spikes a step"),
        ({"model": "poisson", "params": {"rate": 1}}, "found the Poisson source"),
        ({"model": "izhikevich", "integration": "exact"}, "linear in their states"),
    ],
)
def test_a_wrong_population_is_refused_with_its_cause(cell, message):
    description = pair({"weight": 1})
    description["populations"][1] = {"name": "b", "size": 50, **cell}
    with pytest.raises(nmc.NmcError, match=message):
        nmc.load(description)


@pytest.mark.parametrize("target", ["cpu", "loihi2"])
def test_a_network_beyond_memory_is_refused_before_it_is_built(target):
    cells = {"size": 10**6, "params": {"tau_ms": 20, "bias": 0.1}}
    rule = {"pre": "a", "post": "a", "pattern": {"probability": 0.9}, "delay_ms": 1}
    model = nmc.load({"populations": {"a": cells}, "connections": [rule]})
    with pytest.raises(nmc.NmcError, match=r"needs [\d,]{5,}\.\d GB of memory"):
        nmc.compile(model, target).run(steps=1, result="counts")
