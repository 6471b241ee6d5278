"""A large network's like layers share their code, and compute what they would by themselves."""

from unittest import mock

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

import nmc
from nmc.dialects import text
from nmc.dialects.arrays import Array
from nmc.dialects.neuron import (
    Dense,
    InputOp,
    Lif,
    NetworkOp,
    OutputOp,
    PopulationOp,
    ProjectionOp,
    Signal,
)
from nmc.interpreter.execution.runner import Runner
from nmc.lowering.loops import sketch
from nmc.lowering.loops.conversion import ConvertNeuronToLoops
from nmc.runtime.native import dispatch

X = (np.random.default_rng(0).random((2, 6, 12)) < 0.5).astype(np.uint8)


def network(count, shape):
    """Populations whose sizes and parameters all differ. Sums of eighths are exact."""
    rng, names = np.random.default_rng(count), [f"p{k}" for k in range(count)]
    sizes = {"x": 12, "last": 9} | {name: int(rng.integers(9, 17)) for name in names}
    ops = [InputOp("x", Signal.of((12,), (0, 1)))]
    for name in [*names, "last"]:
        params = {"threshold": rng.integers(6, 10) / 8, "decay": rng.uniform(0.5, 0.9)}
        arrays = {key: Array.of(value, np.float32) for key, value in params.items()}
        ops.append(PopulationOp(name, (sizes[name],), Lif.of(), arrays))
    edges = [*zip(["x", *names], [*names, "last"], strict=True)]
    if shape != "chain":
        edges = [edge for name in names for edge in (("x", name), (name, "last"))]
    for pre, post in edges:
        low, high = (-2, 6) if shape == "chain" else (-4, 5)
        weights = rng.integers(low, high, (sizes[post], sizes[pre])) / 8
        ops.append(ProjectionOp(pre, post, Dense(Array.of(weights, np.float32))))
    shown = [*names, "last"] if shape == "all shown" else ["last"]
    ops += [OutputOp(name, name, (sizes[name],)) for name in shown]
    return ModuleOp([NetworkOp("net", 1.0, ops)])


def in_loops(module, **options):
    ConvertNeuronToLoops(**options).apply(Context(), module := module.clone())
    return module


def spikes(runner):
    y = runner.run(X)
    return np.concatenate([*y.values()], -1) if isinstance(y, dict) else y


@pytest.mark.parametrize("shape", ["chain", "side by side"])
def test_the_code_does_not_grow_with_the_layers(shape):
    few, many = (sum(1 for _ in in_loops(network(count, shape)).walk()) for count in (20, 60))
    assert many == few


def test_like_layers_are_only_sketched():
    def built(count):
        with mock.patch.object(sketch, "copy_of", wraps=sketch.copy_of) as spy:
            in_loops(network(count, "chain"))
        return spy.call_count

    assert built(40) == built(20) > 0


def test_a_main_function_with_many_results_keeps_them_apart(monkeypatch):
    monkeypatch.setattr(dispatch, "MOST_ARGUMENTS", 4)
    module = network(20, "all shown")
    np.testing.assert_array_equal(spikes(Runner(module)), spikes(Runner(module, "reference")))


@pytest.mark.parametrize("shape", ["chain", "all shown"])
def test_shared_code_gives_the_same_spikes(shape):
    module = network(20, shape)
    expected = spikes(Runner(module, "reference"))
    assert 0.05 < expected.mean() < 0.95
    np.testing.assert_array_equal(spikes(Runner(module)), expected)


@pytest.mark.parametrize(("engine", "block"), [("native", 4), ("reference", 1)])
def test_shared_code_runs_once_printed(engine, block):
    module = network(5, "all shown")
    printed = text.to_text(in_loops(module, inline=0, block=block))
    assert "func.call" in printed
    found = spikes(Runner(text.parse(text.new_context(), printed, "net.mlir"), engine))
    np.testing.assert_array_equal(found, spikes(Runner(module, "reference")))


def test_an_edited_kernel_may_not_leave_a_result():
    module = in_loops(network(2, "chain"), inline=0)
    stores = (op for op in module.walk() if op.name == "memref.store")
    store = next(op for op in stores if not op.memref.type.has_static_shape())
    start = store.indices[0].owner.lhs.owner
    start.operands = [start.rhs, start.rhs]
    with pytest.raises(nmc.NmcError, match="leaves its memref"):
        Runner(module).run(X)
