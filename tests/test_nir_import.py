"""The importer against an independent run of the same graph, and its refusals."""

import itertools
import random

import h5py
import nir
import numpy as np
import pytest

import nmc
from nmc.dialects import meta, ssm
from nmc.dialects.text import to_text
from nmc.frontend.nir import ImportOptions, import_nir
from nmc.support.diagnostics import UsageError
from support import nir_semantics
from support.models import DT, random_graph

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(0.1, 0.5, shape)


def between(low, high, shape=5):
    return RNG.uniform(low, high, shape)


def spikes(*shape, steps=30):
    return (np.random.default_rng(1).random((2, steps, *shape)) < 0.4).astype(np.uint8)


def ports(shape, out=None):
    return {"input": nir.Input(np.array(shape)), "output": nir.Output(np.array(out or shape))}


def wired(nodes, *paths):
    edges = [edge for path in paths for edge in itertools.pairwise(path.split())]
    return nir.NIRGraph(nodes, edges, type_check=False)


def chain(shape, *nodes, out=None):
    named = {f"n{index}": node for index, node in enumerate(nodes)}
    return wired(ports(shape, out) | named, " ".join(["input", *named, "output"]))


def lif(size=5, **fields):
    usual = {"tau": 8 * DT, "r": 8.0, "v_leak": 0.0, "v_threshold": 1.0}
    return nir.LIF(**{key: np.full(size, value) for key, value in (usual | fields).items()})


def affine(outputs=5, inputs=5):
    return nir.Affine(normal(outputs, inputs), normal(outputs) / 4)


def delay(steps, size=5):
    return nir.Delay(np.full(size, steps) * DT)


def imported(source, **options):
    module = import_nir(source, ImportOptions(**{"dt": DT, "reset": "zero"} | options))
    module.verify()
    return module


def run(source, x, **options):
    return nmc.Model(imported(source, **options)).run(x, engine="reference")


def notes(module):
    return {note.subject.data: f"{note.kind.data}: {note.text.data}" for note in meta.notes(module)}


def check(graph, x, source=None, **options):
    expected, found = nir_semantics.run(graph, x, DT, **options), run(source or graph, x, **options)
    if not isinstance(expected, dict):
        expected, found = {"": expected}, {"": found}
    assert list(found) == sorted(expected)
    for name, values in expected.items():
        assert values.std() > 0.01
        np.testing.assert_allclose(found[name], values, rtol=1e-4, atol=1e-4)


def written(graph, folder):
    nir.write(folder / "net.nir", graph)
    return folder / "net.nir"


LEAKY = {"r": between(3, 6), "v_leak": between(-0.3, 0.3)}
CUBA = {"tau_syn": between(2, 4) * DT, "tau_mem": between(4, 9) * DT, "w_in": between(1, 2)}
FIRING = {"v_threshold": between(0.6, 1.2), "v_reset": between(-0.3, 0.2)}
PAIR = np.array([2, 2])
NODES = {
    "Linear": ([5], nir.Linear(normal(3, 5))),
    "Linear on the last axis": ([4, 5], affine(3)),
    "Affine": ([5], affine(3)),
    "Scale": ([2, 3], nir.Scale(normal(2, 3))),
    "Conv1d": ([4, 11], nir.Conv1d(11, normal(6, 2, 3), 2, 1, 2, 2, normal(6))),
    "Conv1d same": ([2, 9], nir.Conv1d(9, normal(3, 2, 4), 1, "same", 1, 1, normal(3))),
    "Conv2d": (
        [4, 8, 9],
        nir.Conv2d((8, 9), normal(2, 2, 3, 5), (2, 1), (1, 2), (2, 1), 2, normal(2)),
    ),
    "Conv2d same": ([1, 6, 6], nir.Conv2d((6, 6), normal(2, 1, 2, 3), 1, "same", 1, 1, normal(2))),
    "Conv2d valid": (
        [1, 8, 8],
        nir.Conv2d((8, 8), normal(2, 1, 3, 5), 1, "valid", 1, 1, normal(2)),
    ),
    "SumPool2d": ([2, 5, 6], nir.SumPool2d(np.array([2, 3]), PAIR, np.array([0, 1]))),
    "AvgPool2d": ([2, 6, 6], nir.AvgPool2d(PAIR, PAIR, PAIR // 2)),
    "Flatten": ([2, 3, 4], nir.Flatten(np.array([2, 3, 4]), 0)),
    "Flatten from 1": ([2, 3, 4], nir.Flatten(np.array([2, 3, 4]))),
    "Delay": ([5], delay([0, 1, 4, 2, 1])),
    "Threshold": ([5], nir.Threshold(np.array([0.5, 1, -1, 0, 2]))),
    "I": ([5], nir.I(between(1, 2) / DT)),
    "IF": ([5], nir.IF(r=between(0.3, 0.9) / DT, **FIRING)),
    "LI": ([5], nir.LI(tau=between(4, 9) * DT, **LEAKY)),
    "LIF": ([5], nir.LIF(tau=between(4, 9) * DT, **LEAKY, **FIRING)),
    "CubaLI": ([5], nir.CubaLI(**CUBA, **LEAKY)),
    "CubaLIF": ([5], nir.CubaLIF(**CUBA, **LEAKY, **FIRING)),
}


@pytest.mark.parametrize("name", NODES)
def test_node(name, tmp_path):
    shape, node = NODES[name]
    out = nir_semantics.run(chain(shape, node), spikes(*shape), DT).shape[2:]
    graph = chain(shape, node, out=out)
    check(graph, spikes(*shape))
    check(graph, spikes(*shape), written(graph, tmp_path))


@pytest.mark.parametrize(
    "options",
    [{"reset": "subtract"}, {"v_floor": -0.2}, {"reset": "subtract", "max_spikes": 3}],
    ids=str,
)
def test_options_change_the_neurons_but_not_a_threshold(options):
    weight = np.random.default_rng(2).normal(0.1, 1.3, (5, 5))
    graph = chain([5], nir.Linear(weight), NODES["LIF"][1])
    check(graph, spikes(5), **options)
    assert not np.array_equal(run(graph, spikes(5), **options), run(graph, spikes(5)))
    check(chain([5], nir.Linear(weight), NODES["Threshold"][1]), spikes(5), **options)


PARTS = {"a": lif(), "b": lif(), "u": affine(), "v": affine(), "w": affine(), "d": delay(2)}
WIRINGS = {
    "recurrent bias": ["input u a output", "a w a"],
    "self edge": ["input u a output", "a a"],
    "delay after the weights": ["input u a output", "a w d a"],
    "delay before the weights": ["input u a output", "a d w a"],
    "two layers in a loop": ["input u a v b output", "b w a"],
    "loop back into the weights": ["input u a output", "a u"],
    "weights shared with the output": ["input u a w output", "w a"],
    "input joins the loop": ["input a w a", "input w", "a output"],
    "loop within a loop": ["input u a v b w u", "b v", "b output"],
    "back edge behind a back edge": ["input u a v u", "v b v", "b output"],
    "branches": ["input u a output", "input v b output", "input d output"],
}


@pytest.mark.parametrize("name", WIRINGS)
def test_wiring(name):
    used = " ".join(WIRINGS[name]).split()
    graph = wired(ports([5]) | {k: v for k, v in PARTS.items() if k in used}, *WIRINGS[name])
    check(graph, spikes(5))


@pytest.mark.parametrize("seed", range(6))
def test_random_graph_in_any_order(seed):
    graph, x = random_graph(seed, conv=seed % 3 == 0)
    check(graph, x)
    nodes, edges = (random.Random(seed).sample(v, len(v)) for v in ([*graph.nodes], graph.edges))
    shuffled = nir.NIRGraph({name: graph.nodes[name] for name in nodes}, edges, type_check=False)
    assert to_text(imported(shuffled)) == to_text(imported(graph))


def test_nested_graphs(tmp_path):
    inner = wired(ports([5]) | {"lif": lif(), "w": affine()}, "input lif output", "lif w lif")
    graph = chain([5], affine(), chain([5], inner, affine(), lif()))
    check(graph, spikes(5), written(graph, tmp_path))
    layers = [op for op in imported(graph).walk() if isinstance(op, ssm.NeuronsOp)]
    assert [op.layer.data for op in layers] == ["n1.n0.lif", "n1.n2"]
    assert nmc.NmcError("", layers[0]).node == "n1.n0.lif"


def test_several_ports_and_edges_into_a_nested_graph():
    five = np.array([5])
    ends = {
        "y": nir.Input(five),
        "x": nir.Input(five),
        "q": nir.Output(five),
        "p": nir.Output(five),
    }
    inner = wired(ends | {k: PARTS[k] for k in "auv"}, "x u a p", "y v a", "v q")
    graph = wired(ends | {"g": inner}, "x g.y", "y g.x", "g.p p", "g.q q")
    check(graph, {"x": spikes(5), "y": spikes(5)[::-1]})
    with pytest.raises(nmc.NmcError, match=r"expected one Input in it, found 2\n.*'g.x'"):
        imported(wired(ends | {"g": inner}, "x g", "g.p p", "g.q q"))


def test_neurons_that_no_input_reaches():
    nodes = ports([5]) | {"clock": lif(v_leak=1.5), "w": affine(), "a": lif()}
    check(wired(nodes, "input a output", "clock w a"), spikes(5))


def test_a_loop_of_linear_nodes_keeps_its_own_state():
    half = nir.Affine(np.array([[0.5]]), np.array([1.0]))
    y = run(wired(ports([1]) | {"w": half}, "input w output", "w w"), np.ones((1, 3, 1)))
    assert y.ravel().tolist() == [1.5, 2.25, 2.625]


@pytest.mark.slow
def test_a_long_loop_needs_no_deep_recursion():
    graph = chain([1], lif(1), *[nir.Scale(np.ones(1))] * 2000)
    graph.edges.append(("n2000", "n0"))
    assert sum(op.name == "nn.mul" for op in imported(graph).walk()) == 4000


def test_consecutive_delays_are_rounded_once():
    graph = chain([5], *[delay(0.4)] * 5)
    np.testing.assert_array_equal(run(graph, spikes(5)), run(chain([5], delay(2)), spikes(5)))
    assert notes(imported(graph))["n0"].startswith("rounding")
    assert not notes(imported(chain([5], nir.Delay(np.full(5, 3e-4, np.float32)))))


def test_shapes_are_adapted_where_the_meaning_is_plain():
    weight, conv = nir.Linear(normal(18, 12)), NODES["Conv2d same"][1]
    explicit = chain([12], weight, lif(18), affine(36, 18))
    implicit = chain([3, 4], weight, lif((2, 3, 3)), explicit.nodes["n2"], conv, lif(()), out=[7])
    image = nir_semantics.run(explicit, spikes(12), DT).reshape(2, -1, 1, 6, 6)
    expected = nir_semantics.run(chain([1, 6, 6], conv, lif((2, 6, 6))), image, DT)
    assert expected.any()
    np.testing.assert_array_equal(run(implicit, spikes(3, 4)), expected)
    assert "not the declared 7" in notes(imported(implicit))["output"]


@pytest.mark.parametrize(
    ("node", "dt"),
    [
        (lif(tau=0.01, r=9.999997), 1e-3),
        (nir.IF(r=np.full(5, 500.0), v_threshold=np.ones(5)), 2e-3),
        (nir.IF(r=np.ones(5), v_threshold=np.ones(5)), 1),
        (lif(tau=10, r=1), 1),
        (lif(tau=0.01, r=1), 1e-4),
        (lif(tau=0.01, r=7), 1e-4),
        (lif(tau=0.01, r=0.1), 1e-4),
    ],
)
def test_assumed_options_are_noted(node, dt):
    module = imported(chain([5], node), dt=None, reset=None)
    assert [op.dt.value.data for op in module.walk() if isinstance(op, ssm.RecurOp)] == [dt]
    assert "--dt" in notes(module)["dt"]
    assert "--reset" in notes(module)["reset"]


def test_doubtful_parameters_are_noted():
    assert "negative" in notes(imported(chain([5], lif(tau=DT / 1.5))))["n0"]
    assert "v_reset" in notes(imported(chain([5], lif(v_reset=0.1)), reset="subtract"))["n0"]
    no_leak = chain([5], lif(tau=np.inf, r=np.inf))
    assert "snnTorch" in notes(imported(no_leak, exporter="nir"))["n0"]
    assert run(no_leak, np.full((1, 6, 5), 0.4))[0, :, 0].tolist() == [0, 0, 1, 0, 0, 1]


@pytest.mark.parametrize(
    "options",
    [
        {"dt": 0},
        {"dt": np.nan},
        {"dt": "1"},
        {"reset": "soft"},
        {"max_spikes": 0},
        {"max_spikes": 1.5},
        {"v_floor": np.inf},
    ],
    ids=str,
)
def test_bad_options(options):
    with pytest.raises(UsageError, match=f"expected {next(iter(options))}"):
        ImportOptions(**options)


BAD_GRAPHS = {
    "'n0'.*expects 4 inputs, found shape 5": chain([5], affine(3, 4)),
    "'n0'.*input of shape 5, found shape 4": chain([5], lif(4)),
    "'n0'.*expected 1 input channels.*found shape 3x6x7": chain([3, 6, 7], NODES["Conv2d same"][1]),
    "'n0'.*window does not fit": chain([1, 2, 2], NODES["Conv2d valid"][1]),
    "'n0'.*'tau' above 0, found -1": chain([5], lif(tau=-1.0)),
    "'n0'.*'v_leak', found NaN": chain([5], lif(v_leak=np.nan)),
    "'n0'.*'r', found infinity": chain([5], lif(r=np.inf)),
    "'n0'.*'scale' to fit float32": chain([5], nir.Scale(np.full(5, 1e60))),
    "'n0'.*below 2, found 4.*\n.*--dt 2e-05": chain([5], lif(tau=DT / 4)),
    "'n0'.*delays of 0 to .* found -1": chain([5], delay(-1)),
    "'input'.*found 0x3": chain([0, 3]),
    "'input'.*found 100000x100000": chain([100_000, 100_000]),
    "found no node 'lfi'": wired(ports([5]) | {"lif": lif()}, "input lfi output"),
    "'output'.*edge into this Output": wired(ports([5]) | {"lif": lif()}, "input lif"),
    "'input'.*no edge into an Input": wired(ports([5]), "input output input"),
    "'output'.*one edge from 'input', found 2": wired(ports([5]), "input output", "input output"),
    "at least one Input": wired({"lif": lif(), "output": ports([5])["output"]}, "lif output"),
    "at least one Output": wired({"lif": lif(), "input": ports([5])["input"]}, "input lif"),
    "'a'.*expected shape 5 from 'w' too, found 3": wired(
        ports([5]) | {"a": lif(), "w": affine(3)}, "input a output", "a w a"
    ),
}


@pytest.mark.parametrize("message", BAD_GRAPHS)
def test_bad_graph(message, tmp_path):
    with pytest.raises(nmc.NmcError, match=f"net.nir: error: .*{message}"):
        imported(written(BAD_GRAPHS[message], tmp_path))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("nodes/n0/weight", None, "'n0'.*field 'weight', found bias"),
        ("nodes/n0/weight", "heavy", "'n0'.*found the text 'heavy'"),
        ("nodes/n0/weight", np.ones(5), "'n0'.*weight of 2 axes"),
        ("nodes/n0/weight", np.ones((5, 5), complex), "'n0'.*complex"),
        ("nodes/n0/weight", h5py.ExternalLink("other.h5", "/w"), "'n0'.*found a link"),
        ("nodes/n0/weight", (10**6, 10**6), "'n0'.*to fit a file of"),
        ("nodes/n0/weight", np.empty(0, h5py.vlen_dtype("f4")), "'n0'.*numbers or text"),
        ("nodes/n0/bias", np.ones(3), "'n0'.*bias of 5 values"),
        ("nodes/n0/type", "Afine", "'n0'.*found 'Afine'\n.*'Affine'"),
        ("nodes/n0", np.ones(3), "'n0'.*to be a group"),
        ("edges", np.ones(3), "pairs of names"),
        ("edges", None, "expected the entry 'edges'"),
    ],
)
def test_bad_entry(key, value, message, tmp_path):
    path = written(chain([5], affine()), tmp_path)
    with h5py.File(path, "r+") as file:
        del file["node"][key]
        if isinstance(value, tuple):
            file["node"].create_dataset(key, value, "f4", chunks=(8, 8))
        elif value is not None:
            file["node"][key] = value
    with pytest.raises(nmc.NmcError, match=f"net.nir: error: .*{message}"):
        imported(path)


def test_bad_file(tmp_path):
    path = written(chain([5], affine()), tmp_path)
    whole = path.read_bytes()
    for content, message in ((whole[:2000], "cut short"), (b"text", "HDF5"), (b"", "empty")):
        path.write_bytes(content)
        with pytest.raises(nmc.NmcError, match=f"net.nir: error: .*{message}"):
            imported(path)
    with pytest.raises(nmc.NmcError, match="No such file"):
        imported(tmp_path / "absent.nir")
    with pytest.raises(nmc.NmcError, match="expected a path or a NIRGraph, found int"):
        imported(3)
