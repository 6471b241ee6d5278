"""The ONNX importer on whole models, and on files that are wrong."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import nmc
from nmc.dialects.meta import notes
from nmc.frontend import onnx as onnx_importer
from nmc.frontend import torch as torch_importer
from support import command, page_at

X = np.random.default_rng(0).normal(size=(2, 4, 6)).astype(np.float32)


def model_of(graph, opset=18, **weights):
    header = f'<ir_version: 9, opset_import: ["": {opset}, "mine": 1]>'
    model = onnx.parser.parse_model(f"{header} net {graph}")
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    return model


def linear(shape="2, 4, 6"):
    return model_of(
        f"(float[{shape}] x) => (float[] y) {{ [fc] y = MatMul(x, w) }}", w=X[0].T.copy()
    )


def test_the_docs_list_the_ops():
    text = page_at("onnx-and-pytorch.md").read_text()
    for heading, importer in (("ONNX ops", onnx_importer), ("ATen ops", torch_importer)):
        listed = text.split(f"## {heading}\n")[1].split("```")[1].split()
        assert listed == sorted(importer.SUPPORTED)


def test_shape_arithmetic_and_sequences_leave_no_trace():
    proto = model_of(
        """(float[n, 4, 6] x) => (float[n, m] y) {
            shape = Shape<end = 1>(x)
            big = Add(shape, huge)
            same = Sub(big, huge)
            target = Concat<axis = 0>(same, rest)
            parts = SplitToSequence<axis = 1, keepdims = 0>(x)
            last = SequenceAt(parts, at)
            pair = SequenceConstruct(last, last)
            joined = ConcatFromSequence<axis = 1, new_axis = 1>(pair)
            y = Reshape(joined, target)
        }""",
        huge=np.array([2**40]),
        rest=np.array([-1]),
        at=np.array(-1),
    )
    model = nmc.load(proto, example=X)
    (expected,) = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"x": X})
    np.testing.assert_array_equal(model.run(X), expected)
    assert "nn.constant" not in str(model)


def test_old_opsets_broadcast_from_an_axis():
    graph = "(float[2, 4, 6] x) => (float[] y) { y = Add<broadcast = 1, axis = 1>(x, b) }"
    model = nmc.load(model_of(graph, 6, b=X[0, :, 0]))
    np.testing.assert_array_equal(model.run(X), X + X[0, :, :1])


def test_ops_know_their_node_and_ports_their_name(tmp_path):
    onnx.save(linear(), path := tmp_path / "net.onnx")
    model = nmc.load(path)
    (op,) = (op for op in model.module.walk() if op.name == "nn.linear")
    assert str(nmc.NmcError("", op)).startswith(f"{path}: error: node 'fc'")
    np.testing.assert_allclose(model.run({"x": X}), X @ X[0].T, atol=1e-5)


def test_an_open_batch_is_assumed_and_stays_free():
    model = nmc.load(linear("n, 4, 6"))
    assert [note.kind.data for note in notes(model.module)] == ["assumed"]
    np.testing.assert_allclose(model.run(X), X @ X[0].T, atol=1e-5)


@pytest.mark.parametrize(
    "body",
    [
        "y = Softmax<axis = 0>(x)",
        "y = CumSum(x, zero)",
        "t = Transpose(x) s = MatMul(x, t) y = MatMul(s, x)",
        "y = ReduceMax<axes = [0]>(x)",
        "s = Shape<end = 1>(x) n = Squeeze(s) r = Range(zero, n, one) y = Gather(w, r)",
    ],
)
def test_an_open_first_axis_that_is_no_batch_needs_an_example(body):
    constants = {"zero": np.array(0), "one": np.array(1), "w": X[1]}
    proto = model_of(f"(float[n, 6] x) => (float[] y) {{ {body} }}", 17, **constants)
    with pytest.raises(nmc.NmcError, match=r"(?s)is no batch.*example="):
        nmc.load(proto)
    (expected,) = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"x": X[0]})
    np.testing.assert_allclose(nmc.load(proto, example=X[0]).run(X[0]), expected, 1e-5, 1e-6)


def test_a_batch_that_is_folded_into_another_axis_is_still_one():
    body = "r = Reshape(x, rows) p = Softmax(r) s = Shape(x) y = Reshape(p, s)"
    proto = model_of(f"(float[n, 4, 6] x) => (float[] y) {{ {body} }}", rows=np.array([-1, 6]))
    (expected,) = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"x": X})
    np.testing.assert_allclose(nmc.load(proto).run(X), expected, 1e-5)


def test_other_open_axes_need_an_example():
    with pytest.raises(nmc.NmcError, match=r"(?s)\[n, time, 6\].*example=.*--shape"):
        nmc.load(linear("n, time, 6"))
    with pytest.raises(nmc.NmcError, match=r"found \[2, 4, 5\]"):
        nmc.load(linear("n, time, 6"), example=X[..., :5])
    with pytest.raises(nmc.NmcError, match="no input 'z'"):
        nmc.load(linear("n, time, 6"), example={"z": X})
    for example in (X, (X,), {"x": X}):
        assert nmc.load(linear("n, time, 6"), example=example).run(X).shape == (2, 4, 4)


def test_the_command_takes_open_shapes_from_its_input(tmp_path):
    onnx.save(linear("n, time, 6"), tmp_path / "net.onnx")
    np.save(tmp_path / "x.npy", X)
    done = command("nmc", "run", "net.onnx", "--input", "x.npy", "--output", "y.npy", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), X @ X[0].T, atol=1e-5)


def test_all_unsupported_ops_are_listed_at_once():
    graph = "(float[2, 2] x) => (float[] y) { a = Det(x) b = Det(x) c = mine.Relu(a) y = Acos(b) }"
    with pytest.raises(nmc.NmcError, match=re.escape("Acos (1), Det (2), mine.Relu (1)")):
        nmc.load(model_of(graph))


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("(int64[2] x) => (int64[] y) { y = Add(x, k) }", "16777217 has no exact value"),
        ("(uint8[2] x) => (uint8[] y) { y = Add(x, x) }", "wraps round"),
        ("(float16[2] x) => (float16[] y) { y = Relu(x) }", "float16"),
        ("(float[2] x, int64[1] s) => (float[] y) { y = Reshape(x, s) }", "depends on the input"),
        ("(float[2] x) => (float[] y) { y = Relu(z) }", "nothing gives 'z'"),
        ("(float[2, 3] x) => (float[] y) { [fc] y = MatMul(x, x) }", "node 'fc': MatMul: cannot"),
        ("(float[1, 1, 4] x) => (float[] y) { y = MaxPool(x) }", "'kernel_shape' is missing"),
    ],
)
def test_refusals_name_the_cause(graph, message):
    with pytest.raises(nmc.NmcError, match=message):
        nmc.load(model_of(graph, k=np.array(2**24 + 1)))


def test_integers_that_may_outgrow_f32_are_reported():
    sums = nmc.load(model_of("(int64[2] x) => (int64[] y) { y = Add(x, x) }"))
    assert [note.subject.data for note in notes(sums.module)] == ["integers"]
    lookup = nmc.load(model_of("(int64[2] x) => (float[] y) { y = Gather(w, x) }", w=X[0]))
    assert not notes(lookup.module)
    with pytest.raises(nmc.NmcError):
        lookup.run(np.array([0, 2**24 + 1]))


def test_the_remainder_of_an_integer_that_f32_has_rounded_is_nan():
    graph = "(int64[2] x) => (int64[] y) { p = Mul(x, k) y = Mod(p, n) }"
    found = nmc.load(model_of(graph, k=np.array(1000003), n=np.array(97))).run(np.array([-5, 101]))
    np.testing.assert_array_equal(found, [-5 * 1000003 % 97, np.nan])


def test_external_data_stays_in_the_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    path = folder / "net.onnx"
    onnx.save(linear(), path, save_as_external_data=True, location="w.data", size_threshold=0)
    np.testing.assert_allclose(nmc.load(path).run(X), X @ X[0].T, atol=1e-5)
    outside = (folder / "w.data").rename(tmp_path / "w.data")
    (folder / "link").symlink_to(outside)
    (folder / "short").write_bytes(b"1234")
    proto = onnx.load(path, load_external_data=False)
    escapes = dict.fromkeys(("../w.data", str(outside), "link"), "outside the model's folder")
    for location, message in (escapes | {"w.data": "not beside", "short": "cut short"}).items():
        proto.graph.initializer[0].external_data[0].value = location
        path.write_bytes(proto.SerializeToString())
        with pytest.raises(nmc.NmcError, match=message):
            nmc.load(path)


def test_damaged_files_are_refused_or_read(tmp_path):
    data, path, refused = linear().SerializeToString(), tmp_path / "net.onnx", 0
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 0x85]) + data[at + 1 :]):
            path.write_bytes(damaged)
            try:
                nmc.load(path)
            except nmc.NmcError:
                refused += 1
    assert refused > len(data)
