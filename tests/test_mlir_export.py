"""StableHLO and linalg, as nmc writes them, reads them back and runs them."""

import re

import numpy as np
import pytest
import scipy.sparse
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.rewriter import InsertPoint

import nmc
from nmc.dialects import neuron, nn, ssm
from nmc.dialects.arrays import Array
from nmc.dialects.tensors import Scans
from nmc.dialects.window import Window
from nmc.support.diagnostics import NmcError
from support import ROOT
from support.commands import call
from support.exports import TARGETS, cnn, every_op, listed, saved
from support.models import random_graph
from support.op_cases import CASES
from support.tensors import assert_close, normal, tensor_model

each_target = pytest.mark.parametrize("target", TARGETS)
MOTION = ROOT / "examples/language/motion.nmc"
PIXELS = np.random.default_rng(0).random((3, 70, 2)) < 0.4


@pytest.mark.slow
@each_target
def test_every_op_runs_from_the_file(target, tmp_path):
    model, x = every_op(0)
    found = nmc.load(saved(model, target, tmp_path)).run(x)
    assert_close(listed(found), listed(model.run(x, engine="reference")), 2e-5)


@pytest.mark.parametrize("name", CASES)
def test_every_op_takes_a_batch_as_the_step_of_a_model_over_time(name):
    seed = list(CASES).index(name)
    write, arrays, _ = CASES[name](np.random.default_rng(seed))
    given = arrays[:1] if seed % 2 else arrays
    block = Block(arg_types=[nn.tensor(x.shape) for x in given])
    y = write(Scans(InsertPoint.at_end(block)), *block.args, *arrays[len(given) :])
    block.add_op(done := ssm.YieldOp(y if isinstance(y, list | tuple) else [y]))
    takes, gives = (
        [f"{p}{k}" for k in range(len(v))] for p, v in (("x", given), ("y", done.values))
    )
    model = nmc.Model(ModuleOp([ssm.model_function("model", takes, gives, 1.0, block)]))
    x = {port: np.stack([a, a, a])[:, None] for port, a in zip(takes, given, strict=True)}
    x["x0"] = x["x0"] * np.array([1, 0.5, 0.75], np.float32).reshape(3, *[1] * (x["x0"].ndim - 1))
    program = nmc.compile(model, TARGETS[seed // 2 % 2], options={"batch": 2, "chunk": 2})
    assert_close(listed(program.run(x)), listed(model.run(x, engine="reference")), 2e-5)


@pytest.mark.slow
@each_target
def test_a_network_streams_with_any_batch_and_time(target, tmp_path):
    graph, x = random_graph(3, conv=True)
    model, probes = nmc.load(graph, dt=1e-4, reset="zero"), ["n1:voltage", "n0:spikes"]
    expected = model.run(x, probes=probes, engine="reference")
    options = {"batch": 3, "chunk": 16}
    program = nmc.load(saved(model, target, tmp_path, probes=probes, options=options))
    assert list(program.run(x)) == list(expected)
    assert_close(listed(program.run(x)), listed(expected))
    stream = program.stream()
    parts = [listed(stream.feed(x[1, a:b])) for a, b in ((0, 1), (1, 22), (22, 60))]
    joined = [np.concatenate(part) for part in zip(*parts, strict=True)]
    assert_close(joined, [y[1] for y in listed(expected)])


@each_target
def test_sparse_weights_counts_and_transforms(target):
    rng = np.random.default_rng(0)
    weights = normal(rng, 144, 300) * (rng.random((144, 300)) < 0.04 * rng.random((144, 1)))
    weights[0], weights[1] = normal(rng, 300), 0
    params = {key: Array.per_neuron(v) for key, v in (("threshold", 0.7), ("floor", -1.0))}
    ops = [
        neuron.InputOp("x", neuron.Signal.of((300,), (0, 3))),
        neuron.PopulationOp("cells", (144,), neuron.Lif.of("subtract", 4), params),
        neuron.ProjectionOp("x", "cells", neuron.Sparse.of(scipy.sparse.csr_array(weights)), 2, -1),
        neuron.MaxPoolOp("peaks", "cells", (1, 12, 12), Window((2, 2), (2, 2))),
        neuron.SoftmaxOp("odds", "peaks", (6, 6)),
        neuron.OutputOp("counts", "cells", (144,)),
        neuron.OutputOp("y", "odds", (36,)),
    ]
    model = nmc.Model(ModuleOp([neuron.NetworkOp("net", 1e-3, ops)]))
    program, x = nmc.compile(model, target), rng.integers(4, size=(2, 9, 300))
    assert not re.search("144x300|300x144", str(program))
    expected = model.run(x, engine="reference")
    assert set(expected["counts"].flat) == {0, 1, 2, 3, 4}
    assert_close(listed(program.run(x)), listed(expected))
    with pytest.raises(NmcError, match="whole numbers from 0 to 3"):
        program.run(x + 1)


@each_target
def test_fixed_steps_give_a_signature_without_state(target):
    model = nmc.load(MOTION)
    program = nmc.compile(model, target, options={"steps": 40, "batch": 2})
    assert re.search(r"@\w+\(%\w+: tensor<2x40x2xf32>\)", str(program))
    assert_close(listed(program.run(PIXELS[:, :33])), listed(model.run(PIXELS[:, :33])))
    with pytest.raises(NmcError, match="up to 40 steps, so it cannot take 70"):
        program.run(PIXELS)
    with pytest.raises(NmcError, match="cannot stream"):
        program.stream().feed(PIXELS[:, :3])
    with pytest.raises(NmcError, match="for models over time"):
        nmc.compile(cnn()[0], target, options={"steps": 4})


@each_target
def test_batch_rules_and_indices_outlive_the_export(target, tmp_path):
    table = normal(np.random.default_rng(0), 5, 3)
    model = tensor_model(lambda ops, ids: ops.gather(table, ids), (2, 4))
    program, ids = nmc.load(saved(model, target, tmp_path)), np.arange(12).reshape(3, 4) % 10 - 5
    for x in (ids, ids[0], np.stack([ids[:2]] * 3)):
        np.testing.assert_array_equal(program.run(x), table[x])
    with pytest.raises(NmcError, match="from -5 to 4"):
        program.run(ids + 1)
    computed = tensor_model(lambda ops, x: ops.gather(table[:, 0], ops.mul(x, 0.5)), (4,))
    found = nmc.compile(computed, target).run(np.array([2.0, 1, 10, -2]))
    np.testing.assert_array_equal(found, [table[1, 0], np.nan, np.nan, table[-1, 0]])


@each_target
def test_the_file_is_what_runs_and_damage_is_refused(target, tmp_path, caplog):
    model = tensor_model(lambda ops, x: ops.linear(x, np.array([[1.5, 2e10]])), (1, 2))
    path = saved(model, target, tmp_path) / "model.mlir"
    text, x = path.read_text(), np.array([[2.0, 0.0]])
    path.write_text(text.replace("1.5", "2.5"))
    assert nmc.load(path.parent, allow_edits=True).run(x).item() == 5
    assert "has changed since it was written" in caplog.text
    for damaged in (
        text[: len(text) // 2],
        "",
        text.replace("nmc.takes", "nmc.taken"),
        text.replace("shape = [1 : i64, 2", "shape = [1 : i64, 3"),
        re.sub(r"dense<\[.*?\]>", 'dense<"0x0000803F0000">', text),
        re.sub(r".*dense<\[.*\n", "", text),
    ):
        assert damaged != text
        path.write_text(damaged)
        with pytest.raises(NmcError, match=r"model\.mlir"):
            nmc.load(path.parent, allow_edits=True).run(x)


@pytest.mark.slow
@each_target
def test_printed_stages_continue_to_the_same_artifact(target, tmp_path):
    model = nmc.load(MOTION)
    whole = (saved(model, target, tmp_path) / "model.mlir").read_text()
    assert nmc.load(tmp_path / target).manifest["graph"] == "motion"
    for passes in ("convert-neuron-to-nn", None):
        stage = nmc.load(str(nmc.compile(model, target, backend_passes=passes)))
        assert_close(listed(stage.run(PIXELS)), listed(model.run(PIXELS)))
        assert (
            saved(stage, target, tmp_path, shared_passes=[]) / "model.mlir"
        ).read_text() == whole
    again = nmc.compile(nmc.load(whole), target)
    assert_close(listed(again.run(PIXELS)), listed(model.run(PIXELS)))
    with pytest.raises(NmcError, match="cannot lower"):
        nmc.compile(nmc.load(whole), TARGETS[target == TARGETS[0]])


@pytest.mark.slow
@each_target
@pytest.mark.parametrize("spiking", [True, False])
def test_the_commands_serve_these_targets(target, spiking, tmp_path, capsys):
    model, x = tmp_path / "model.nmc", tmp_path / "x.npy"
    network = MOTION.read_text().replace("probe direction:voltage", "")
    model.write_text(network if spiking else "model m(x: f32[1, 20, 2]) { return softmax(x) }")
    np.save(x, PIXELS[:1, :20])
    for words in (
        ["verify", model, "--target", target, "--input", x],
        ["estimate", model, "--target", target],
        ["compile", model, "--target", target, "-o", tmp_path / "out"],
        ["report", tmp_path / "out", "--input", x],
    ):
        done = call(capsys, "nmc", *words)
        assert done.code == 0, done.out + done.err


@each_target
def test_tensors_without_axes(target):
    model = tensor_model(lambda ops, x: ops.reshape(x, ()), (1, 1))
    back = tensor_model(lambda ops, x: [ops.reshape(x, (1, 1)), ops.reshape(x, (1,))], ())
    assert nmc.compile(model, target).run(np.array([[3.0]])).tolist() == 3
    assert [y.tolist() for y in listed(nmc.compile(back, target).run(np.float32(3)))] == [
        [[3]],
        [3],
    ]


def test_an_op_that_breaks_the_verifier_of_linalg_is_refused():
    text = str(nmc.compile(cnn()[0], "linalg"))
    with pytest.raises(NmcError, match="conv_2d_nchw_fchw"):
        nmc.load(text.replace("dense<1> : tensor<2xi64>", "dense<1> : tensor<3xi64>"))
