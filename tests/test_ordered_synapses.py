"""A model that adds its synapses one by one means the same on both engines as a plain loop."""

from typing import ClassVar

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp, i32
from xdsl.irdl import irdl_attr_definition

import nmc
from nmc.dialects.loihi.neurons import Graded
from nmc.dialects.neuron import (
    Conv,
    InputOp,
    NetworkOp,
    NeuronModel,
    OutputOp,
    PopulationOp,
    ProjectionOp,
    Signal,
    Sparse,
)
from nmc.dialects.text import verify
from nmc.dialects.window import Window
from nmc.lowering.neuron.algebra import dense


@irdl_attr_definition
class Clipped(NeuronModel):
    """It also loses 1 to each synapse, which shows a zero that was not skipped."""

    name = "test.clipped"
    NUMBER: ClassVar = i32
    ACCUMULATOR: ClassVar = "total"

    @property
    def output_range(self):
        return -50, 50

    def states(self, params):
        return ("total",)

    def accumulate(self, total, amount):
        return (total + amount - 1).at_least(-50).at_most(50)

    def update(self, x, state, params):
        return {"output": state["total"] + x, "total": state["total"] >> 1}


def network(edges, shape=(2, 3, 3)):
    ops = [
        InputOp("x", Signal.of((2, 4, 4), (-2, 3))),
        PopulationOp("image", (2, 3, 3), Graded()),
        PopulationOp("sum", shape, Clipped()),
        *edges,
        OutputOp("y", "sum", shape),
    ]
    verify(module := ModuleOp([NetworkOp("net", 1.0, ops)]))
    return nmc.Model(module)


def by_loops(edges, x):
    signals = {"x": x.reshape(len(x), -1)}
    signals["image"] = signals["x"] @ edges[0].weights.matrix().toarray().T
    signals["sum"], totals = np.zeros((len(x), 18), int), np.zeros(18, int)
    for tick in range(len(x)):
        for op in (op for op in edges[1:] if op.delay <= tick):
            columns = op.weights.matrix().toarray().T.astype(int) << op.exponent
            for amounts in signals[op.pre][tick - op.delay][:, None] * columns:
                totals = np.where(amounts, np.clip(totals + amounts - 1, -50, 50), totals)
        signals["sum"][tick], totals = totals, totals >> 1
    return signals["sum"]


@pytest.mark.parametrize("engine", ["reference", "native"])
def test_order_is_by_projection_and_then_by_source(engine):
    rng = np.random.default_rng(0)

    def draw(*shape):
        return rng.integers(-3, 4, shape).astype(np.int8)

    def conv():
        window = Window((2, 2), (1, 1), (0, 0, 0, 0), (1, 1))
        return Conv.of(draw(2, 2, 2, 2), (2, 4, 4), window)

    sparse = Sparse.of(dense(draw(18, 18)).matrix())
    edges = [
        ProjectionOp("x", "image", conv()),
        ProjectionOp("sum", "sum", sparse.with_values(sparse.values // 2), delay=2),
        ProjectionOp("image", "sum", dense(draw(18, 18))),
        ProjectionOp("x", "sum", conv(), delay=1, exponent=2),
    ]
    x = rng.integers(-2, 4, (3, 20, 2, 4, 4))
    expected = np.stack([by_loops(edges, sample) for sample in x])
    assert 0.05 < np.mean(abs(expected) == 50) < 0.8
    assert (by_loops([edges[0], *edges[:0:-1]], x[0]) != expected[0]).any()
    found = network(edges).run(x, engine=engine)
    np.testing.assert_array_equal(found.reshape(expected.shape), expected)


def test_a_right_shift_is_refused():
    edge = ProjectionOp("image", "sum", dense(np.ones((18, 18), np.int8)), exponent=-1)
    with pytest.raises(nmc.NmcError, match="exponent of 0 or more, found -1"):
        network([edge])


def test_the_accumulator_must_be_a_state(monkeypatch):
    monkeypatch.setattr(Clipped, "ACCUMULATOR", "charge")
    with pytest.raises(nmc.NmcError, match="one of its states, in i32, found 'charge'"):
        network([])
