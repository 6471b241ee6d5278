"""What the native engine does for speed changes no result: blocks, neurons at rest, the cache."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

import nmc
from nmc.dialects.arrays import Array
from nmc.dialects.neuron import (
    Conv,
    Dense,
    InputOp,
    Lif,
    NetworkOp,
    OutputOp,
    PopulationOp,
    ProbeOp,
    ProjectionOp,
    Signal,
    Sparse,
)
from nmc.dialects.window import Window
from nmc.interpreter.execution.runner import Runner
from nmc.lowering.loops.conversion import ConvertNeuronToLoops
from nmc.runtime.native import jit
from support import ROOT


def eighths(rng, shape, low=-6):
    """Their sums are exact, in any order."""
    return (rng.integers(low, 9, shape) / 8).astype(np.float32)


def in_loops(module, lanes, block):
    ConvertNeuronToLoops(lanes, block).apply(Context(), module := module.clone())
    return module


def unleaky_layers(side, channels, model, params, probes=()):
    """Two convolutions and a sparse layer that only add up their input, then a readout."""
    rng, image = np.random.default_rng(side), (2, side, side + 2)
    first = Conv.of(eighths(rng, (channels, 2, 3, 3)), image, Window((3, 3), (2, 1), (1, 0, 1, 2)))
    window = Window((2, 3), (1, 1), (0, 2, 2, 2), (2, 2))
    second = Conv.of(eighths(rng, (8, channels // 2, 2, 3)) / 2, first.result, window, 2)
    shape = 320, second.shape[0]
    wiring = scipy.sparse.csr_array(eighths(rng, shape) * (rng.random(shape) < 0.02))
    layers = {
        "a": (first.result, first),
        "b": (second.result, second),
        "c": ((320,), Sparse.of(wiring)),
        "d": ((30,), Dense(Array.of(eighths(rng, (30, 320)) / 4))),
    }
    ops = [InputOp("x", Signal.of(image, (0, 3))), OutputOp("y", "d", (30,))]
    for pre, (name, (shape, weights)) in zip("xabc", layers.items(), strict=True):
        given = {
            key: Array.of(make(rng, np.prod(shape)), np.float32) for key, make in params.items()
        }
        ops += [PopulationOp(name, shape, model, given), ProjectionOp(pre, name, weights)]
    ops += [ProbeOp(variable, "a", variable) for variable in probes]
    x = rng.poisson(6 / side**2, (2, 40, *image)).clip(0, 3).astype(np.uint8)
    x[:, 20:28] = 0
    return ModuleOp([NetworkOp("net", 1.0, ops)]), x


ONE = {"threshold": lambda rng, size: 1}
UNLEAKY = {
    "zero": (16, 16, Lif.of(), ONE),
    "several runs to a band": (38, 12, Lif.of("subtract"), ONE),
    "bursts": (14, 8, Lif.of("subtract", 2), ONE | {"floor": lambda rng, size: -0.5}),
    "never at rest": (
        *(14, 6, Lif.of()),
        {
            "threshold": lambda rng, size: np.where(rng.random(size) < 0.004, -0.25, 1),
            "v_reset": lambda rng, size: np.where(rng.random(size) < 0.01, 1.5, 0),
            "floor": lambda rng, size: rng.integers(-8, 2, size) / 8,
        },
    ),
}


@pytest.mark.parametrize("case", UNLEAKY)
def test_neurons_at_rest_are_passed_over(case):
    module, x = unleaky_layers(*UNLEAKY[case])
    assert str(in_loops(module, 16, 1)).count("_settled: memref") == 3
    expected, model = Runner(module, "reference").run(x), nmc.Model(module)
    assert 0.02 < (expected > 0).mean() < 0.9
    np.testing.assert_array_equal(model.run(x), expected)
    if case == "bursts":
        stream = model.stream()
        parts = [stream.feed(x[:, :21]), stream.feed(x[:, 21:])]
        np.testing.assert_array_equal(np.concatenate(parts, 1), expected)


def test_such_neurons_can_be_probed():
    module, x = unleaky_layers(*UNLEAKY["bursts"], probes=["current", "voltage"])
    found, expected = Runner(module).run(x), Runner(module, "reference").run(x)
    for name in ("y", "current", "voltage"):
        assert expected[name].any()
        np.testing.assert_array_equal(found[name], expected[name])


@pytest.mark.slow
def test_passing_over_stays_within_its_buffers():
    module, x = unleaky_layers(*UNLEAKY["never at rest"])
    expected = Runner(module, "reference").run(x[0, :7])
    assert expected.any()
    found = Runner(in_loops(module, 16, 3), "reference").run(x[0, :7])
    np.testing.assert_array_equal(found, expected)


@pytest.mark.slow
@pytest.mark.parametrize(("lanes", "block"), [(8, 1), (16, 7), (4, 64)])
def test_no_length_of_block_changes_a_bit(lanes, block):
    rng, sizes = np.random.default_rng(0), {"x": 1100, "a": 150, "b": 500, "c": 140}
    ops = [InputOp("x", Signal.of((1100,))), OutputOp("y", "c", (140,))]
    ops.append(ProbeOp("v", "c", "voltage"))
    params = {"threshold": Array.of(1, np.float32), "decay": Array.of(0.9, np.float32)}
    ops += [PopulationOp(name, (sizes[name],), Lif.of(), params) for name in "cba"]
    for pre, post, delay in ("xa2", "ab0", "ba1", "bc3", "xc9", "cc1"):
        weights = Dense(Array.of(eighths(rng, (sizes[post], sizes[pre]), -8) / 8))
        ops.append(ProjectionOp(pre, post, weights, int(delay)))
    module, x = ModuleOp([NetworkOp("net", 1.0, ops)]), rng.random((3, 30, 1100))
    x = x < np.array([0.05, 0.3, 0.7])[:, None, None]
    x[1, :, 200:600] = x[2, 4] = False
    x = x.astype(np.uint8)
    x[:, ::7, ::3] *= 2
    expected = Runner(module, "reference").run(x)
    assert 0.02 < expected["y"].mean() < 0.5
    found = Runner(in_loops(module, lanes, block)).run(x, threads=2)
    for name in expected:
        np.testing.assert_array_equal(found[name], expected[name])


@pytest.mark.parametrize(
    ("channels", "window", "limits"),
    [
        (16, Window((3, 3), (2, 1), (1, 0, 1, 2)), (0, 3)),
        (43, Window((2, 3), (1, 1), (0, 2, 2, 2), (2, 2)), None),
    ],
)
def test_a_busy_convolution_gathers_the_same_bits_that_events_add(channels, window, limits):
    rng, image = np.random.default_rng(0), (3, 9, 13)
    conv = Conv.of(rng.normal(0, 0.2, (channels, 3, *window.size)).astype("f"), image, window)
    ops = [InputOp("x", Signal.of(image, limits)), ProjectionOp("x", "a", conv)]
    ops.append(PopulationOp("a", conv.result, Lif.of(), {"threshold": Array.of(1, np.float32)}))
    second = Conv.of(eighths(rng, (4, channels, 1, 1)), conv.result, Window((1, 1)))
    ops += [
        PopulationOp("b", second.result, Lif.of(), ops[-1].params),
        ProjectionOp("a", "b", second),
    ]
    ops += [OutputOp("y", "b", second.result), ProbeOp("v", "b", "voltage")]
    module = ModuleOp([NetworkOp("net", 1.0, ops + [ProbeOp("u", "a", "voltage")] * (not limits))])
    x = rng.integers(1, 4, (12, *image)) if limits else rng.normal(size=(12, *image))
    x *= rng.random(x.shape) < np.array([0.02, 1, 0.8] * 4)[:, None, None, None]
    wide, narrow = in_loops(module, 8, 1), in_loops(module, 4, 1)
    assert "_image" in str(wide) and "_image" not in str(narrow)
    expected = Runner(narrow).run(x)
    assert 0.02 < expected["y"].mean() < 0.9
    for found in (Runner(wide).run(x), Runner(module).run(x)):
        for name in expected:
            np.testing.assert_array_equal(found[name], expected[name])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NMC_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_kernel_is_compiled_once_for_a_program_version_and_cpu(folder, monkeypatch):
    digits, compiled, optimised = ROOT / "examples" / "digits", [], jit.optimised
    monkeypatch.setattr(jit, "optimised", lambda *args: compiled.append(1) or optimised(*args))

    def run(reset="zero"):
        model = nmc.load(digits / "digits.nir", dt=1e-3, reset=reset)
        return model.run(np.load(digits / "inputs.npy")[:2])

    first = run()
    assert first.any() and np.array_equal(run(), first) and len(compiled) == 1

    (stored,) = folder.iterdir()
    stored.write_bytes(stored.read_bytes()[:-9])
    assert np.array_equal(run(), first) and np.array_equal(run(), first) and len(compiled) == 2

    assert not np.array_equal(run("subtract"), first)
    monkeypatch.setattr(jit, "__version__", "99")
    run()
    monkeypatch.setattr(jit.llvm, "get_host_cpu_name", lambda: "generic")
    assert np.array_equal(run(), first)
    assert len(compiled) == 5 and len(list(folder.iterdir())) == 4


def test_writers_and_readers_share_the_cache(folder, monkeypatch):
    monkeypatch.setattr(jit, "_MOST_FILES", 6)

    def use(k):
        content = bytes([k % 11]) * 100_000
        return jit.cached([str(k % 11)], lambda: content) == content

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(use, range(400)))
    assert 0 < len(list(folder.iterdir())) < 11


@pytest.mark.parametrize("state", ["off", "a file", "open to others"])
def test_a_cache_that_cannot_be_trusted_is_left_alone(folder, monkeypatch, state):
    assert jit.cached(["key"], lambda: b"old") == jit.cached(["key"], lambda: b"new")
    if state == "open to others":
        os.chmod(folder, 0o777)
    else:
        monkeypatch.setenv("NMC_CACHE", state if state == "off" else str(next(folder.iterdir())))
    assert jit.cached(["key"], lambda: b"new") == b"new"


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:.*fork.*:RuntimeWarning")
def test_threads_work_after_a_fork():
    digits = ROOT / "examples" / "digits"
    model, x = (
        nmc.load(digits / "digits.nir", dt=1e-3, reset="zero"),
        np.load(digits / "inputs.npy"),
    )
    expected = model.run(x, threads=3)
    if not (child := os.fork()):
        try:
            os._exit(not np.array_equal(model.run(x, threads=3), expected))
        finally:
            os._exit(2)
    assert expected.any() and os.waitpid(child, 0)[1] == 0
