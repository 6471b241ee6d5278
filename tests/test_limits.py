"""Files beyond the stated limits, cut short or holding no numbers are refused by name."""

import io
import json
import re
import resource
import struct
import zipfile

import h5py
import nir
import numpy as np
import pytest
from onnx import TensorProto, helper

import nmc
from nmc.driver import api
from nmc.frontend.language import syntax
from nmc.support import limits, reading
from support import ROOT, command, peer
from support.commands import call
from support.files import GRAPH, MODEL, W, onnx_model, write_each_format, write_nir

MOTION = ROOT / "examples" / "language" / "motion.nmc"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.ones((4, 2), np.uint8))


def refusal(capsys, file, *words):
    done = call(capsys, "nmc", *(words or ("run", file, "-i", "x.npy", "-o", "y.npz")))
    assert done.code == 1 and str(file) in done.err, done.err
    assert "internal error" not in done.err and "Traceback" not in done.err
    return done.err


def test_the_page_states_every_limit():
    rows = re.findall(
        r"\| `(MAX_\w+)` \| (\d+)\^?(\d*) ", (ROOT / "docs/reference/limits.md").read_text("utf-8")
    )
    stated = {name: int(base) ** int(power or 1) for name, base, power in rows}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}


def doubling(first, each):
    return first + "\n" + "".join(each.format(k + 1, k) + "\n" for k in range(50))


def network(line):
    return f"neuron.network @n dt 1.0 {{\n neuron.input @x : spikes<1>\n{line}\n}}"


BODY = "model m(x: f32[time, 2], dt = 1e-3) {{\n return {}\n}}"
TEXTS = [
    ("nmc", "model m(x: f32[100000, 100000]) { return x }", "2^30 elements"),
    ("nmc", BODY.format("broadcast(x, [99999, 99999, 2])"), "at most 2147483648 elements"),
    ("nmc", BODY.format(f"reshape(x, {[1] * 40 + [2]})"), "at most 32 axes"),
    ("nmc", BODY.format("delay(x, 100000)"), "65536"),
    ("nmc", BODY.format("lif(x, tau=1e-5)"), "'tau' of at least one step"),
    ("nmc", BODY.format("x * 1e999"), "finite"),
    ("nmc", BODY.format("x + " + "[" * 99 + "1" + "]" * 99), "64 levels"),
    ("nmc", BODY.format("relu(" * 50_000 + "x" + ")" * 50_000), "8,192 levels"),
    ("nmc", BODY.format("(" * 50_000), "8,192 levels"),
    ("nmc", BODY.format("-" * 50_000 + "x"), "8,192 levels"),
    ("nmc", BODY.format("(x" + "\n + x" * 9000 + ")"), "8,192 levels"),
    ("nmc", BODY.format("x" + "[:]" * 9000), "8,192 levels"),
    ("nmc", "a = 1\n" + "a = exp(a) * a\n" * 70_000, "at most 131,072"),
    ("yaml", "populations:\n" + "- {name: a, size: 1}\n" * 140_000, "at most 131,072"),
    ("json", json.dumps({"populations": [0] * 140_000}), "at most 131,072"),
    ("mlir", "#a = affine_map<(d0, d1) -> (d0" + " + d1" * 50_000 + ")>", "64 levels"),
    ("mlir", "func.return\n" * (2**20 + 2), "at most 1,048,576"),
    ("nmc", doubling("a0 = [1]", "a{0} = [a{1}, a{1}]"), "names copy"),
    ("yaml", GRAPH.replace("size: 3", "size: 1e12"), "2^30"),
    ("yaml", GRAPH.replace("size: 3", "size: 1e9").replace("w.npy", "1"), "2^29 synapses"),
    ("yaml", GRAPH.replace("w.npy", "1, delay_ms: 1e9"), "65536 steps"),
    ("yaml", GRAPH.replace("w.npy", "nan"), "finite"),
    ("yaml", GRAPH.replace("model: li", "params: {tau_ms: 0.01}"), "at least one step"),
    ("yaml", doubling("a0: &a0 [1]", "a{0}: &a{0} [*a{1}, *a{1}]"), "aliases copy"),
    ("yaml", "metadata: " + "[" * 65 + "]" * 65, "64 levels"),
    ("json", "[" * 100_000, "64 levels"),
    ("mlir", network("neuron.input @y : spikes<99999x99999>"), "1073741824 elements"),
    ("mlir", network("neuron.projection @x -> @x delay 99999 dense<1x1xf32: [1.0]>"), "65536"),
    ("mlir", "%0 = nn.constant array<99999x99999xf32: [1.0]>", "found 1"),
    ("mlir", '%0 = nn.constant array<1xf32: "AADAfw==">', "NaN"),
    ("mlir", "%0 = arith.constant dense<1.0> : tensor<99999x99999xf32>", "fill at most"),
    ("mlir", "builtin.module {" * 65 + "}" * 65, "64 levels"),
    ("mlir", "func.func private @f(" + "tuple<" * 3000, "64 levels"),
    ("mlir", doubling("#a0 = [1]", "#a{0} = [#a{1}, #a{1}]"), "aliases copy"),
    ("mlir", doubling("!a0 = i1", "!a{0} = tuple<!a{1}, !a{1}>"), "aliases copy"),
]


@pytest.mark.parametrize(("suffix", "text", "cause"), TEXTS, ids=range(len(TEXTS)))
def test_an_absurd_model(capsys, tmp_path, suffix, text, cause):
    (tmp_path / f"m.{suffix}").write_text(text)
    assert cause in refusal(capsys, f"m.{suffix}")


def test_numbers_strings_and_comments_are_no_ops(monkeypatch):
    monkeypatch.setattr(syntax, "MAX_OPS", 5)
    monkeypatch.setattr(syntax, "MAX_EXPRESSION_DEPTH", 6)
    rows = ",\n".join(["[-1e-3, -.5]  # a - (b + (c\n"] * 40)
    text = 'note = "' + "(+" * 9 + '"\n' + BODY.format(f"linear(x, [{rows}]) * 2")
    assert nmc.load(text).run(np.ones((1, 2)), engine="reference").shape == (1, 40)
    with pytest.raises(nmc.NmcError, match="at most 5"):
        nmc.load(text.replace("* 2", "* 2, y = -x, z = -x"))


CHIP = 'name = "a"\nfamily = "loihi"\n[mesh]\n'
SETTINGS = [
    ("--target", CHIP + "width = 1000\nheight = 1000\n", "1048576 cores"),
    ("--target", CHIP + "width = " + "9" * 5000, "digits"),
    ("--target", "a = " + "[" * 100_000, "64 levels"),
    ("--target", "a." * 100_000 + "b = 1", "64 levels"),
    ("--target", CHIP[:-3], "TOML"),
    ("--schedule", "[" * 100_000, "64 levels"),
    ("--schedule", '{"format_version": 1, "backend": "cpu", "shapes": {"a": [1e999]}}', "infinity"),
    ("--schedule", '{"format_version": 1, "back', "Unterminated"),
]


@pytest.mark.parametrize(("flag", "text", "cause"), SETTINGS, ids=range(len(SETTINGS)))
def test_an_absurd_manifest_or_schedule(capsys, tmp_path, flag, text, cause):
    (tmp_path / "s.txt").write_text(text)
    words = "compile", MOTION, "-o", "out", "--target", "cpu", flag, "s.txt"
    assert cause in refusal(capsys, "s.txt", *words)


@pytest.mark.parametrize("name", ["m.nmc", "m.yaml", "m.mlir", "m.onnx", "x.csv"])
def test_a_file_that_is_too_large_is_not_read(capsys, name):
    with open(name, "wb") as file:
        file.truncate(limits.MAX_MODEL_BYTES + 1)
    words = ("run", MOTION, "-i", name, "-o", "y.npz") if name == "x.csv" else ()
    assert "too large" in refusal(capsys, name, *words)


def test_a_stream_is_read_no_further_than_its_limit():
    stream = io.BytesIO(bytes(8 << 20))
    with pytest.raises(nmc.NmcError, match="at most 1 MiB"):
        reading.read_stream(stream, 1 << 20)
    assert stream.tell() < 4 << 20


@pytest.mark.parametrize("shape", [(10**6, 10**6, 2), (10**12, 0, 2), (-1, 2)])
@pytest.mark.parametrize("name", ["w.npy", "w.npz"])
def test_an_array_that_declares_an_absurd_shape(capsys, tmp_path, name, shape):
    header = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    (tmp_path / "w.npy").write_bytes(header.getvalue() + bytes(8))
    with zipfile.ZipFile("w.npz", "w") as archive:
        archive.write("w.npy")
    (tmp_path / "m.nmc").write_text(MODEL.replace("w.npy", name))
    for model, x in (("m.nmc", "x.npy"), (MOTION, name)):
        assert str(list(shape)) in refusal(capsys, name, "run", model, "-i", x, "-o", "y.npz")


@pytest.mark.parametrize("name", ["x.npz", "m.pt2"])
def test_an_archive_that_expands_hugely(capsys, tmp_path, name):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", bytes(1000))
        archive.getinfo("a.npy").file_size = 10**11
    words = ("run", MOTION, "-i", name, "-o", "y.npz") if name == "x.npz" else ()
    assert "would expand to 100,000,000,000" in refusal(capsys, name, *words)


def test_an_absurd_nir_file(capsys, monkeypatch):
    write_nir("m.nir")
    with h5py.File("m.nir", "a") as file:
        del file["node/nodes/w/weight"]
        file.create_dataset("node/nodes/w/weight", (10**6, 10**6), "f4", chunks=(9, 9))
    assert "found shape (1000000, 1000000)" in refusal(capsys, "m.nir")
    write_nir("m.nir", np.zeros((2**21, 2), np.float32))
    monkeypatch.setattr(reading, "MAX_EXPANDED_BYTES", 2**20)
    monkeypatch.setattr(reading, "MAX_EXPANSION", 50)
    assert "would expand" in refusal(capsys, "m.nir")
    write_nir("m.nir", after=nir.Delay(np.full(3, 1e9)))
    assert "65536 steps" in refusal(capsys, "m.nir")
    write_nir("m.nir", after=nir.LI(np.full(3, 1e-6), np.ones(3), np.zeros(3)))
    assert "dt/tau below 2" in refusal(capsys, "m.nir")


def test_an_absurd_onnx_file(capsys, tmp_path):
    def refused(model):
        (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
        return refusal(capsys, "m.onnx")

    (model := onnx_model()).graph.input[0].type.tensor_type.shape.dim[0].dim_value = 10**12
    assert "at most 2147483648 elements" in refused(model)
    (model := onnx_model()).graph.initializer[0].dims[0] = 10**12
    assert "1000000000000" in refused(model)
    (model := onnx_model()).graph.initializer.append(
        helper.make_tensor("shape", TensorProto.INT64, [2], [10**6, 10**6])
    )
    model.graph.node.append(helper.make_node("Expand", ["one", "shape"], ["many"]))
    model.graph.initializer.append(helper.make_tensor("one", TensorProto.FLOAT, [], [1]))
    assert "at most 2147483648 elements" in refused(model)
    model = onnx_model()
    for k in range(40):
        calls = [helper.make_node(f"f{k + 1}", [x], [y], domain="own") for x, y in ("ab", "bc")]
        model.functions.append(helper.make_function("own", f"f{k}", ["a"], ["c"], calls, []))
    model.graph.node.append(helper.make_node("f0", ["x"], ["z"], domain="own"))
    assert "its functions expand to" in refused(model)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_weights_that_are_no_numbers(capsys, tmp_path, value):
    for model in set(write_each_format(tmp_path, np.where(W == 2, value, W)).values()):
        assert re.search("NaN|finite", refusal(capsys, model))


def test_each_format_cut_short(capsys, tmp_path):
    for name, model in write_each_format(tmp_path, W).items():
        whole = (path := tmp_path / name).read_bytes()
        assert nmc.load(model).run(np.ones((4, 2)), engine="reference").any()
        for length in (0, 7, len(whole) // 2, len(whole) - 3):
            path.write_bytes(whole[:length])
            if length or name != "m.mlir":
                refusal(capsys, name, "run", model, "-i", "x.npy", "-o", "y.npz")
        path.write_bytes(whole)


@pytest.mark.slow
def test_a_pt2_file_cut_short_or_with_infinite_weights(capsys, tmp_path):
    torch, path = peer("torch"), tmp_path / "m.pt2"
    layer = torch.nn.Linear(2, 3)
    layer.weight.data[0, 0] = torch.inf
    torch.export.save(torch.export.export(layer, (torch.ones(4, 2),)), path)
    assert "infinity" in refusal(capsys, "m.pt2")
    path.write_bytes(path.read_bytes()[:-300])
    assert "cut short" in refusal(capsys, "m.pt2")


def test_an_absurd_safetensors_header(capsys, tmp_path):
    entry = {"dtype": "F32", "shape": [10**6, 10**6], "data_offsets": [0, 4 * 10**12]}
    header = json.dumps({"w": entry}).encode()
    (tmp_path / "w.safetensors").write_bytes(struct.pack("<Q", len(header)) + header)
    (tmp_path / "m.nmc").write_text(MODEL.replace("w.npy", "w.safetensors"))
    assert "w.safetensors: cannot read it" in refusal(capsys, "m.nmc")


@pytest.mark.parametrize(("error", "cause"), [(MemoryError, "memory"), (RecursionError, "deeply")])
def test_running_out_after_reading(capsys, monkeypatch, error, cause):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(api, "runner_for", fail)
    assert cause in refusal(capsys, MOTION)


@pytest.mark.slow
def test_under_a_cap_of_4_gb(tmp_path):
    text = GRAPH.replace("size: 3", "size: 1000000").replace("w.npy", "1, delay_ms: 9")
    (tmp_path / "m.yaml").write_text(text)

    def run(steps):
        np.save("x.npy", np.ones((steps, 2), np.uint8))
        return command(
            *("nmc", "run", "m.yaml", "-i", "x.npy", "-o", "y.npy", "--threads", 2),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30)),
        )

    assert (done := run(12)).returncode == 0, done.stderr
    assert np.load("y.npy")[9].tolist() == [2] * 10**6
    done = run(2000)
    assert done.returncode == 1 and "m.yaml: error: out of memory" in done.stderr
