"""The `.nmc` language, against numpy and scipy."""

import re

import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy import signal, special

import nmc
from nmc.frontend.language import random_ops
from nmc.frontend.language.builder import FUNCTIONS
from nmc.frontend.language.expressions import usage
from nmc.frontend.language.neurons import library
from nmc.interpreter.execution.runner import input_ports
from support import ROOT, page_at
from support.commands import call

MANUAL = page_at("language.md").read_text("utf-8")
EXAMPLES = ROOT / "examples" / "language"
RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def run(body, over_time=False, **inputs):
    shapes = {k: ["time", *x.shape[1:]] if over_time else x.shape for k, x in inputs.items()}
    header = ", ".join(f"{k}: f32[{', '.join(map(str, shape))}]" for k, shape in shapes.items())
    return nmc.load(f"model m({header}) {{\n{body}\n}}").run(inputs, engine="reference")


def close(found, expected):
    assert found.shape == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def correlate(x, kernel):
    return np.stack([signal.correlate(x, k, "valid")[0] for k in kernel])


X, Y, K = normal(2, 4, 6), normal(6), normal(3, 2, 3, 3)
CENTRED = X - X.mean(-1, keepdims=True)
EXPRESSIONS = {
    "1 - x * 2 / (y ** 2 + 1) - -x": 1 - X * 2 / (Y**2 + 1) + X,
    "-2 ** 2 * x @ y": -4 * X @ Y,
    "matmul(x, transpose(x, [0, 2, 1]))": X @ X.transpose(0, 2, 1),
    "softmax(relu(x))": special.softmax(np.maximum(X, 0), -1),
    "log_softmax(x, axis=0)": special.log_softmax(X, 0),
    "reduce_sum(x) + reduce_max(x)": X.sum(-1) + X.max(-1),
    "reduce_min(x, axis=[0, 2], keepdims=true)": X.min((0, 2), keepdims=True),
    "silu(x) + softplus(x)": X * special.expit(X) + np.logaddexp(X, 0),
    "gelu(x)": X * special.ndtr(X),
    "select(greater(x, y), clip(x, high=0.5), 0)": np.where(X > Y, np.minimum(X, 0.5), 0),
    "conv2d(x, k, [1, 2, 3])": correlate(X, K) + np.reshape([1, 2, 3], (3, 1, 1)),
    "conv2d(x, k, padding='same')": correlate(np.pad(X, [(0, 0), (1, 1), (1, 1)]), K),
    "conv2d(x, k, stride=[1, 2])": correlate(X, K)[..., ::2],
    "conv1d(x[:, 0], k[:, :, 0], padding=[2, 0])": correlate(
        np.pad(X[:, 0], [(0, 0), (2, 0)]), K[:, :, 0]
    ),
    "max_pool2d(x, 2)": X.reshape(2, 2, 2, 3, 2).max((2, 4)),
    "avg_pool1d(x, 3)": X.reshape(2, 4, 2, 3).mean(-1),
    "layer_norm(x, y, 1)": CENTRED / np.sqrt(X.var(-1, keepdims=True) + 1e-5) * Y + 1,
    "rms_norm(x, eps=0.1)": X / np.sqrt((X**2).mean(-1, keepdims=True) + 0.1),
    "batch_norm(x[0], y, y, y, 4, eps=0)": (X[0] - Y) / 2 * Y + Y,
    "flatten(reshape(x, [4, -1, 3]))": X.reshape(4, 12),
    "x[-1, none, ::-2, 1:5]": X[-1, None, ::-2, 1:5],
    "concat([slice(x, 1, 3), x[..., :1]])": X[..., [1, 2, 0]],
    "gather(x, [[3, 0]], axis=1)": X[:, [[3, 0]]],
    "pad(y, [1], [2], value=7)": np.pad(Y, (1, 2), constant_values=7),
}


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expressions(expression):
    close(run(f"return {expression}", x=X, y=Y, k=K), EXPRESSIONS[expression])


def test_several_results():
    y = run("a, b = split(x, [2, 4]); a = -a\nreturn a, rest = b, a * 2", x=X)
    assert list(y) == ["a", "rest", "output2"]
    close(np.concatenate([-y["a"], y["rest"]], -1), X)


@pytest.mark.parametrize("method", ["zoh", "bilinear"])
def test_a_dense_scan_matches_scipy(method):
    u, a, b, c = normal(20, 2), normal(3, 3) - 2 * np.eye(3), normal(3, 2), normal(4, 3)
    body = f"return scan(u, a, b, c, transition='dense', step=0.1, method='{method}')"
    ad, bd, *_ = signal.cont2discrete((a, b, c, np.zeros((4, 2))), 0.1, method)
    close(run(body, u=u, a=a, b=b, c=c), signal.dlsim((ad, bd, c @ ad, c @ bd, 1), u)[1])


@pytest.mark.parametrize("over_time", [False, True])
def test_a_complex_scan_matches_a_filter(over_time):
    u = normal(20, 1)
    y = run("return scan(u, [0.6 + 0.7j], [[1]], [[2j]])", over_time, u=u)
    close(y, (2j * signal.lfilter([1], [1, -0.6 - 0.7j], u, axis=0)).real)


def test_a_selective_scan_whole_in_chunks_and_over_time():
    x, dt, b, c, a = normal(8, 3), abs(normal(8, 3)), normal(8, 2), normal(8, 2), -abs(normal(3, 2))
    h, expected = np.zeros((3, 2)), []
    for t in range(8):
        h = np.exp(dt[t, :, None] * a) * h + np.outer(dt[t] * x[t], b[t])
        expected.append(h @ c[t] + 2 * x[t])
    whole = f"return selective_scan(x, dt, {a.tolist()}, B, C, 2)"
    chunks = f"""A = {a.tolist()}
        y, h = selective_scan(x[:3], dt[:3], A, B[:3], C[:3], 2)
        return concat([y, selective_scan(x[3:], dt[3:], A, B[3:], C[3:], 2, state=h)], 0)"""
    for body, over_time in ((whole, False), (chunks, False), (whole, True)):
        close(run(body, over_time, x=x, dt=dt, B=b, C=c), expected)


def test_neurons_and_feedback_follow_the_manual():
    x, w = abs(normal(50, 3)), normal(3, 3)
    body = f"""feedback z: f32[3]
        z = cuba_lif(x / 4 + z @ {w.tolist()}, tau=0.01, syn_decay=0.5, v_leak=0.2, v_reset=-1)
        probe z:voltage
        return z, late = delay(z, 2)"""
    i, v, z, spikes, voltages = 0, 0, np.zeros(3), [], []
    for step in x:
        i = 0.5 * i + step / 4 + z @ w
        z = (v := 0.9 * v + 0.1 * 0.2 + i) > 1
        v = np.where(z, -1, v)
        spikes.append(z), voltages.append(v)
    y = run(body, True, x=x)
    assert y["z"].any() and np.array_equal(y["z"], spikes)
    assert np.array_equal(y["late"][2:], spikes[:-2])
    close(y["z:voltage"], voltages)


def test_probes_beside_ops_that_no_network_holds():
    y = run("v = integrator(relu(x))\nprobe v:voltage\nreturn 2 * v", True, x=X[0])
    close(y["v:voltage"], np.maximum(X[0], 0).cumsum(0))


def test_probes_survive_printing_and_a_chip(tmp_path):
    x = np.zeros((20, 2))
    x[[2, 5, 11, 14], [0, 1, 1, 0]] = 1
    model = nmc.load(EXAMPLES / "motion.nmc")
    nmc.compile(str(model), "loihi2").save(tmp_path / "out")
    expected, found = (m.run(x, engine="reference") for m in (model, nmc.load(tmp_path / "out")))
    assert np.argwhere(found["direction"]).tolist() == [[5, 0], [14, 1]]
    np.testing.assert_allclose(found["direction:voltage"], expected["direction:voltage"], atol=0.02)


@pytest.mark.parametrize(
    "text",
    [*re.findall(r"(?s)```nmc\n(.*?)```", MANUAL), (EXAMPLES / "edges.nmc").read_text("utf-8")],
    ids=lambda text: re.search(r"model (\w+)", text)[1],
)
def test_the_manual(text, tmp_path, monkeypatch):
    shapes = {
        "fc1.weight": (16, 8),
        "fc1.bias": (16,),
        "fc2.weight": (3, 16),
        "recurrent": (16, 16),
    }
    np.savez(tmp_path / "weights.npz", **{key: normal(*shape) for key, shape in shapes.items()})
    monkeypatch.chdir(tmp_path)
    model = nmc.load(text)
    if "mixer" in text:
        assert text in (EXAMPLES / "mixer.nmc").read_text("utf-8")
        assert "ssm.selective_scan" in str(model)
        return
    steps = (40,) * ("time" in text)
    x = {p.name: RNG.integers(0, 2, steps + p.shape) for p in input_ports(model.module)}
    y = nmc.compile(model, "loihi2" if steps else "cpu").run(x, engine="reference")
    assert all(np.std(part) > 0 for part in (y.values() if isinstance(y, dict) else [y]))


def test_the_manual_lists_every_function():
    known = FUNCTIONS | random_ops.FUNCTIONS | library()
    assert [name for name in known if not re.search(f"`{name}[`(]", MANUAL)] == []
    for name, text in re.findall(r"\| (?:`\w+`, )*`(\w+)(\([\w=, ]*\))`", MANUAL):
        assert name + text == re.sub(", (v_init|name)=", "", usage(name, known[name]))


def test_weights_from_files(tmp_path):
    (folder := tmp_path / "model").mkdir()
    np.save(folder / "a.npy", Y), np.savez(folder / "b.npz", w=2 * Y)
    save_file({"w": 4 * Y}, folder / "c.safetensors")
    np.save(tmp_path / "outside.npy", Y)
    (folder / "link.npy").symlink_to(tmp_path / "outside.npy")

    def load(expression):
        (folder / "m.nmc").write_text(f"model m(x: f32[6]) {{ return x + {expression} }}")
        return nmc.load(folder / "m.nmc")

    model = load('load("a.npy") + load("b.npz")["w"] + load("c.safetensors", "w")')
    close(model.run(Y, engine="reference"), 8 * Y)
    for name in ("../outside.npy", "link.npy", tmp_path / "outside.npy"):
        with pytest.raises(nmc.NmcError, match="outside the model's folder"):
            load(f'load("{name}")')
    with pytest.raises(nmc.NmcError, match="did you mean 'w'"):
        load('load("b.npz")["ww"]')


def test_odd_text(tmp_path):
    deep = "neg(" * 2000 + "(" * 3000 + "re\u0301sultat" + ")" * 5000
    text = f"model 模型(入力: f32[6])\r\n{{\r\n\trésultat = 入力\r\n\treturn {deep}\r\n}}"
    (tmp_path / "m.NMC").write_bytes(text.encode("utf-8-sig"))
    close(nmc.load(tmp_path / "m.NMC").run({"入力": Y}, engine="reference"), Y)


def test_choosing_a_model(tmp_path, capsys):
    text = "model a(x: f32[6]) { return x }\nmodel b(x: f32[6]) { return -x }"
    (tmp_path / "m.nmc").write_text(text), np.save(tmp_path / "x.npy", Y)
    command = "run", tmp_path / "m.nmc", "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy"
    assert "--function" in call(capsys, "nmc", *command).err
    assert call(capsys, "nmc", *command, "--function", "b").code == 0
    close(np.load(tmp_path / "y.npy"), -Y)


def test_the_error_in_the_manual(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.nmc").write_text("model m(x: f32[2]) {\n  return sofmax(x)\n}")
    done = call(capsys, "nmc-opt", "net.nmc")
    assert done.code == 1 and f"```text\n{done.err}```" in MANUAL


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("return relu(^imag)", "did you mean 'image'"),
        ("return softmax(image, ^axes=0)", "did you mean 'axis'"),
        ("return ^matmul(image)", "lacks the argument 'y'"),
        ("return relu(image, ^1)", "too many arguments"),
        ("return image ^+ [1, 2]", "broadcast"),
        ("return image ^@ image", "cannot multiply"),
        ("return reshape(image, ^image)", "computed at run time"),
        ("return softmax(image, ^0.5)", "a whole number"),
        ("return image + ^[[1], [1, 2]]", "equal length"),
        ("return image ^* 1j", "real numbers"),
        ("return image * (1 ^/ 0)", "finite"),
        ("return image^[2]", "index below 2"),
        ("return image ^$ 2", "found '\\$'"),
        ("return image +^", "expected a value"),
        ("retrun ^image", "did you mean 'return'"),
        ("a, b = ^relu(image); return a", "expected 2 results"),
        ("return ^lif(image, decay=0.5)", "over time"),
        ("y = image ^}\nmodel n(x: f32[1]) { return x", "return"),
    ],
)
def test_errors_point_at_their_cause(line, message):
    column, line = line.index("^") + 1, line.replace("^", "")
    with pytest.raises(nmc.NmcError, match=message) as caught:
        nmc.load(f"model m(image: f32[2, 3]) {{\n{line}\n}}")
    assert caught.value.place == f"<text>:2:{column}"
    assert f"\n  {line.splitlines()[0]}\n  {' ' * (column - 1)}^" in str(caught.value)
