"""What goes out as NIR comes back with the same spikes, and the `nir` package reads it."""

import nir
import numpy as np
import pytest

import nmc
from nmc.interpreter.execution.runner import input_ports
from support import DATA, ROOT, data, nir_semantics
from support.commands import call

REAL = sorted(str(path.relative_to(DATA)) for path in DATA.rglob("*.nir")) or ["lif/lif_norse.nir"]
RNG = np.random.default_rng(0)


def inputs_of(model, steps=30, scale=1.0):
    rng = np.random.default_rng(1)
    ports = input_ports(model.module)
    return {p.name: scale * (rng.random((2, steps, *p.shape)) < 0.4) for p in ports}


def results(model, x):
    y = model.run(x, engine="reference")
    return y if isinstance(y, dict) else {"": y}


def round_trip(model, path, x=None, **options):
    x = inputs_of(model) if x is None else x
    model.to_nir(path, **options)
    graph = nir.read(path)
    expected, found = results(model, x), results(nmc.load(path), x)
    assert expected.keys() == found.keys()
    for name, y in expected.items():
        assert y.std() > 0 and found[name].shape == y.shape
        np.testing.assert_allclose(found[name], y, rtol=1e-5, atol=1e-5)
    return graph


def kinds(graph):
    return sorted(type(node).__name__ for node in graph.nodes.values())


def language(tmp_path, header, body, **shapes):
    np.savez(tmp_path / "w.npz", **{k: RNG.normal(0.1, 0.5, s) for k, s in shapes.items()})
    loads = "".join(f'{key} = load("w.npz", "{key}")\n' for key in shapes)
    (tmp_path / "m.nmc").write_text(f"{loads}model m({header}) {{\n{body}\n}}")
    return nmc.load(tmp_path / "m.nmc", dt=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("optimise", [False, True])
@pytest.mark.parametrize("name", REAL)
def test_real_models(name, optimise, tmp_path):
    reset = "subtract" if "subtract" in name else None
    model = nmc.load(
        data(name), exporter="nir", reset=reset, dt=1e-6 if "norse_vec" in name else None
    )
    faint = "norse_vec" in name or "old_braille" in name
    x = inputs_of(model, 8 if "cnn" in name or "old_conv" in name else 100, 1000 if faint else 4)
    model.to_nir(tmp_path / "out.nir", optimise=optimise)
    graph, again = nir.read(tmp_path / "out.nir"), nmc.load(tmp_path / "out.nir")
    # Some of these models never fire at their output, so every layer is compared.
    probes = [name for name, node in graph.nodes.items() if hasattr(node, "v_threshold")]
    expected, found = (m.run(x, engine="reference", probes=probes) for m in (model, again))
    assert any(y.any() for y in expected.values())
    assert all(np.array_equal(found[key].ravel(), y.ravel()) for key, y in expected.items())
    if reset is None:
        (port,), dt = x.values(), graph.metadata["nmc_dt"]
        apart = nir_semantics.trace(graph, port, dt)
        assert all(np.mean(apart[key].ravel() == expected[key].ravel()) > 0.999 for key in probes)


@pytest.mark.oracle
def test_the_structure_survives(tmp_path):
    path = data("cnn/cnn_sinabs.nir")
    nmc.load(path, exporter="nir").to_nir(tmp_path / "out.nir")
    exported = [kind.replace("Linear", "Affine") for kind in kinds(nir.read(tmp_path / "out.nir"))]
    assert sorted(exported) == kinds(nir.read(path))


@pytest.mark.parametrize(
    ("shape", "layer", "kernel", "kind"),
    [
        ("4, 7, 8", "conv2d(x, K, b, stride=2, padding=1)", (4, 4, 3, 3), "Conv2d"),
        ("4, 7, 8", "conv2d(x, K, b, groups=2, dilation=[1, 2])", (4, 2, 3, 3), "Conv2d"),
        ("4, 7, 8", "conv2d(x, K, b)", (4, 4, 3, 5), "Conv2d"),
        ("4, 7, 8", "conv2d(x, K, b)", (4, 4, 3, 2), "Affine"),
        ("4, 7, 8", "conv2d(x, K, b, padding=[1, 0])", (4, 4, 3, 1), "Conv2d"),
        ("4, 7, 8", 'conv2d(x, K, b, padding="same")', (4, 4, 2, 2), "Conv2d"),
        ("1, 4, 6, 6", "conv2d(x, K, b)", (4, 4, 3, 3), "Conv2d"),
        ("4, 9", "conv1d(x, K, b, stride=2, padding=[2, 0])", (4, 4, 3), "Conv1d"),
        ("36", "conv2d(reshape(x, [4, 3, 3]), K, b)", (4, 4, 2, 2), "Affine"),
        ("4, 4, 4", "avg_pool2d(x, 2) + K", (4, 2, 2), "AvgPool2d"),
        ("3, 5", "linear(x, K, b)", (4, 5), "Affine"),
    ],
)
def test_weights(shape, layer, kernel, kind, tmp_path):
    model = language(tmp_path, f"x: f32[time, {shape}]", f"return if({layer})", K=kernel, b=4)
    assert kind in kinds(round_trip(model, tmp_path / "out.nir"))


@pytest.mark.parametrize(
    "neurons",
    [
        'lif(x, tau=0.007, r=9, v_leak=0.2, bias=0.1, reset="subtract", floor=-0.1)',
        "lif(x, decay=[1, 0.5, 0], threshold=0.4, v_reset=-0.3)",
        'if(x * 3.3, max_spikes=4, reset="subtract")',
        "cuba_lif(x - 0.3, decay=1, syn_decay=0.6)",
        "cuba_li(x, tau=0.01, tau_syn=0.003, bias=[1, 2, 3])",
        "integrator(delay(x + 1, [0, 2, 5]))",
    ],
)
def test_neurons_need_no_flags_to_come_back(neurons, tmp_path):
    round_trip(language(tmp_path, "x: f32[time, 3]", f"return {neurons}"), tmp_path / "out.nir")


@pytest.mark.parametrize(
    ("body", "unusual"),
    [
        ("z = lif(x + linear(delay(z, 2), R, b), decay=0.8)", False),
        ("a = lif(x + linear(z, R), decay=0.8); z = if(linear(a, S) + x)", False),
        ("a = lif(linear(z, R, b), decay=0.8, threshold=0.2); z = if(linear(a, S) + x)", True),
        ("z = 0.5 * z + linear(x, R, b)", False),
    ],
)
def test_loops(body, unusual, tmp_path):
    text = f"feedback z: f32[6]\n{body}\nreturn z, late = delay(z, 1) + u"
    model = language(tmp_path, "x: f32[time, 6], u: f32[time, 6]", text, R=(6, 6), S=(6, 6), b=6)
    graph = round_trip(model, tmp_path / "out.nir")
    assert ("nmc_late_edges" in graph.metadata) == unusual
    x = inputs_of(model)
    np.testing.assert_allclose(results(nmc.load(graph), x)["z"], results(model, x)["z"], atol=1e-5)


def test_a_converted_network(tmp_path, capsys):
    body = "return linear(relu(linear(relu(linear(x, A, b)), B)), C)"
    model = language(tmp_path, "x: f32[1, 8]", body, A=(16, 8), b=16, B=(12, 16), C=(3, 12))
    np.save(tmp_path / "x.npy", RNG.random((200, 8)))
    command = "export", tmp_path / "m.nmc", "-o", tmp_path / "out.nir"
    assert "--approximate" in call(capsys, "nmc", *command).err
    flags = "--calibrate", tmp_path / "x.npy", "--approximate", "--option", "steps=24"
    done = call(capsys, "nmc", *command, *flags)
    assert done.code == 0 and "runs for 24 steps" in done.err and "after it, the host" in done.err
    extras, x = nir.read(tmp_path / "out.nir").metadata, np.load(tmp_path / "x.npy")[:20]
    y = x
    for part in (extras["nmc_before"], tmp_path / "out.nir", extras["nmc_after"]):
        y = nmc.load(part).run(y, engine="reference")
    expected = model.run(x, engine="reference")
    assert np.abs(y - expected).mean() < 0.25 * expected.std(axis=0).mean()


def test_the_commands_write_the_same_bytes(tmp_path, capsys):
    source = ROOT / "examples" / "digits" / "digits.nir", "--reset", "subtract"
    done = call(capsys, "nmc", "export", *source, "-o", tmp_path / "a.nir")
    assert done.code == 0 and "reset by subtraction is only in the metadata" in done.err
    assert call(capsys, "nmc-opt", *source, "--emit", "nir", "-o", tmp_path / "b.nir").code == 0
    assert (tmp_path / "a.nir").read_bytes() == (tmp_path / "b.nir").read_bytes()
    assert "reset zero" in str(nmc.load(tmp_path / "a.nir", reset="zero"))


def test_refusals(tmp_path):
    model = language(tmp_path, "x: f32[time, 1, 4, 4]", "return softmax(if(max_pool2d(x, 2)))")
    with pytest.raises(nmc.NmcError, match=r"no node for neuron\.max_pool .*neuron\.softmax"):
        model.to_nir(tmp_path / "out.nir")
    program = nmc.compile(ROOT / "examples" / "digits" / "digits.nir", "loihi2")
    with pytest.raises(nmc.NmcError, match="a chip's numbers"):
        program.to_nir(tmp_path / "out.nir")
    assert not (tmp_path / "out.nir").exists()
