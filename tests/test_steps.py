"""Models over time whose step holds any op on tensors."""

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.rewriter import InsertPoint

import nmc
from nmc.dialects import nn, ssm
from nmc.dialects.arrays import Array
from nmc.dialects.neuron import Lif
from nmc.dialects.tensors import Scans
from nmc.lowering.tensor.steps import one_step, widened
from support.tensors import assert_close, normal

RNG = np.random.default_rng(0)


def over_time(write, *shapes):
    """`write(ops, x, *states)` gives the output and the next states."""
    block = Block(arg_types=[nn.tensor(shape) for shape in shapes])
    block.add_op(ssm.YieldOp(write(Scans(InsertPoint.at_end(block)), *block.args)))
    return nmc.Model(ModuleOp([ssm.model_function("model", ["x"], ["y"], 1e-3, block)]))


def spiking(ops, x, voltage):
    params = {"threshold": Array.of(1, np.float32), "decay": Array.per_neuron(RNG.random(6))}
    return ops.insert(ssm.NeuronsOp("lif", x, [voltage], Lif.of(), params)).results


def gated(ops, x, h, voltage, history):
    gate = ops.apply("sigmoid", ops.add(x, ops.linear(h, normal(RNG, 6, 6))))
    spikes, voltage = spiking(ops, ops.mul(gate, x), voltage)
    late, history = ops.insert(ssm.DelayOp(spikes, history, Array.of(np.arange(6) % 3))).results
    h = ops.add(ops.mul(gate, h), late)
    return h, h, voltage, history


def scanned(ops, x, past, h):
    row, past = ops.causal_conv(ops.reshape(x, (1, 6)), normal(RNG, 6, 3), past)
    b, c = (ops.linear(row, normal(RNG, 2, 6)) for _ in "bc")
    y, h = ops.selective_scan(row, ops.apply("softplus", row), -RNG.random(6), b, c, state=h)
    return ops.reshape(ops.rms_norm(ops.concat([y, np.ones((1, 1))], 1)), (7,)), past, h


@pytest.mark.parametrize(
    ("write", "states", "widens"),
    [(gated, [(6,), (6,), (2, 6)], False), (scanned, [(2, 6), (6, 2)], True)],
)
def test_the_engines_and_a_stream_agree(write, states, widens):
    model, x = over_time(write, (6,), *states), 2 * normal(RNG, 2, 75, 6)
    step = one_step(model.module.body.block.first_op)
    assert (widened(step, len(states), 8) is not None) == widens
    expected, program = model.run(x, engine="reference"), nmc.compile(model)
    assert_close([program.run(x)], [expected], 1e-4)
    stream = program.stream()
    parts = [stream.feed(part) for part in np.split(x, [1, 12], axis=1)]
    assert_close([np.concatenate(parts, axis=1)], [expected], 1e-4)


def test_ops_that_only_move_and_add_become_synapses():
    def write(ops, x, voltage):
        turned = ops.reshape(ops.transpose(x, [1, 0]), (6,))
        parts = ops.gather(turned, np.array([5, -2])), ops.reduce("sum", x), np.ones(2)
        drive = ops.sub(ops.concat(parts, 0), ops.div(ops.slice(turned, 0, None, None, -1), 4.0))
        return spiking(ops, ops.matmul(drive, np.eye(6) / 2), voltage)

    model, x = over_time(write, (2, 3), (6,)), RNG.integers(0, 3, (2, 40, 2, 3))
    program, expected = nmc.compile(model), model.run(x, engine="reference")
    assert "neuron.network" in str(program)
    assert 0.05 < expected.mean() < 0.9
    np.testing.assert_array_equal(program.run(x), expected)
    np.testing.assert_array_equal(model.run(x), expected)
