"""The engines against each other, against sums worked out here, and on bad input."""

from typing import ClassVar

import numpy as np
import pytest
import scipy.sparse
from xdsl.dialects.builtin import ModuleOp, i32
from xdsl.irdl import irdl_attr_definition

from nmc.dialects import text
from nmc.dialects.arrays import Array
from nmc.dialects.neuron import (
    AlwaysOn,
    Conv,
    Dense,
    InputOp,
    Integrator,
    Lif,
    NetworkOp,
    NeuronModel,
    OutputOp,
    PopulationOp,
    ProbeOp,
    ProjectionOp,
    Signal,
    Sparse,
    Sum,
)
from nmc.dialects.ports.networks import Port
from nmc.dialects.text import verify
from nmc.dialects.window import Window
from nmc.interpreter.execution.runner import Runner
from nmc.lowering.loops.conversion import ConvertNeuronToLoops
from nmc.support.diagnostics import NmcError

ENGINES = "native", "reference"
both_engines = pytest.mark.parametrize("engine", ENGINES)


@irdl_attr_definition
class Wrapping(NeuronModel):
    """Integers, with a hash of all input so far that overflows and shows any wrong bit."""

    name = "test.wrapping"
    NUMBER: ClassVar = i32
    REQUIRED: ClassVar = ("threshold",)

    @property
    def output_range(self):
        return -3, 3

    def states(self, params):
        return "voltage", "hash"

    def update(self, x, state, params):
        voltage = (state["voltage"] * 3 >> 2) + x
        output = (voltage >> 3).at_least(-3).at_most(3)
        fired = (voltage > params["threshold"]) | (voltage < -20)
        mixed = state["hash"] * 1103515245 + x
        return {
            "output": fired.select(output, x.like(0)),
            "voltage": fired.select(0, voltage),
            "hash": mixed,
            "fired": fired,
            "digest": (mixed >> 16) + (mixed & 0xFFFF),
            "high": x >> 16,
            "low": x & 0xFFFF,
        }


def module_of(*ops):
    module = ModuleOp([NetworkOp("net", 1.0, ops)])
    verify(module)
    return module


def parse(source):
    return text.parse(text.new_context(), source, "test.mlir")


def lowered(module, lanes=16):
    """The loop level, printed and parsed back."""
    module = module.clone()
    ConvertNeuronToLoops(lanes).apply(text.new_context(), module)
    return parse(text.to_text(module))


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_array_equal(found[name], expected[name], err_msg=name, strict=True)


def random_conv(rng, image, draw):
    groups = rng.choice([g for g in (1, 1, 2, 3, image[0]) if image[0] % g == 0]).item()
    size, stride, dilation = (tuple(rng.integers(1, top, 2).tolist()) for top in (6, 4, 3))
    padding = rng.integers(0, 3, 4).tolist()
    for axis in (0, 1):
        missing = (size[axis] - 1) * dilation[axis] + 1 - image[1 + axis]
        padding[axis] += max(missing, 0) // 2
        padding[axis + 2] += -(-max(missing, 0) // 2)
    run = rng.choice([1, 3, 8, 19, 37] if groups < 4 else [1, 2]).item()
    kernel = draw((groups * run, image[0] // groups, *size))
    return Conv.of(kernel, image, Window(size, stride, tuple(padding), dilation), groups)


def random_network(seed, whole):
    """Dyadic weights keep float sums exact, so that their order cannot matter."""
    rng = np.random.default_rng(seed)

    def draw(shape):
        values = rng.integers(-6, 9, shape)
        return (values * 4).astype(np.int16) if whole else (values / 8).astype(np.float32)

    def connect(pre, post, delay=0, weights=None):
        shape = sizes[post], sizes[pre]
        if weights is None and rng.random() < 0.5:
            weights = Dense(Array.of(draw(shape)))
        elif weights is None:
            weights = Sparse.of(scipy.sparse.csr_array(draw(shape) * (rng.random(shape) < 0.3)))
        ops.append(ProjectionOp(pre, post, weights, delay, rng.integers(-3, 1).item()))

    def populate(name, shape):
        size = sizes[name] = int(np.prod(shape))
        if whole:
            model, params = Wrapping(), {"threshold": Array.of(rng.integers(8, 30, size), np.int32)}
        else:
            model = Lif.of(rng.choice(["zero", "subtract"]).item(), rng.choice([1, 1, 3]).item())
            params = {
                "threshold": Array.of(rng.integers(2, 9, size) / 4, np.float32),
                "decay": Array.of(0.9, np.float32),
                "syn_decay": Array.of(rng.random(size) / 2, np.float32),
                "floor": Array.of(-1, np.float32),
            }
        ops.append(PopulationOp(name, shape, model, params))
        ops.append(OutputOp(name, name, shape))
        ops.append(ProbeOp(f"{name}.state", name, "digest" if whole else "voltage"))

    image = (rng.choice([1, 2, 6]).item(), *rng.integers(3, 8, 2).tolist())
    sizes = {"image": int(np.prod(image)), "side": rng.choice([1, 13, 64, 150]).item(), "on": 1}
    ops = [
        InputOp("image", Signal.of(image, (0, 200))),
        InputOp("side", Signal.of((sizes["side"],), (-2, 2) if whole else None)),
        PopulationOp("on", (1,), AlwaysOn()),
        OutputOp("echo", "image", image),
    ]
    first = random_conv(rng, image, draw)
    second = random_conv(rng, first.result, draw)
    populate("a", first.result)
    populate("b", second.result)
    populate("c", (rng.choice([7, 33, 131, 300]).item(),))
    connect("image", "a", 0, first)
    connect("a", "b", rng.integers(3).item(), second)
    for pre, post, delay in [("b", "c", 0), ("c", "c", 1), ("side", "c", 3), ("c", "a", 2)]:
        connect(pre, post, delay)
    connect("on", "b", 2)
    x = {
        "image": rng.poisson(0.4, (3, 14, *image)).astype(np.uint8),
        "side": rng.integers(-2, 3, (3, 14, sizes["side"])) / (1 if whole else 2),
    }
    x["image"][0, 9].flat[0] = 200
    return module_of(*ops), x


@pytest.mark.parametrize("whole", [False, True], ids=["f32", "i32"])
@pytest.mark.parametrize("seed", range(8))
def test_engines_agree_on_random_networks(seed, whole):
    module, x = random_network(seed, whole)
    before = text.to_text(module)
    expected = Runner(module, "reference").run(x)
    assert all(expected[name].any() for name in "abc")
    assert 0.05 < np.mean([np.mean(expected[name] != 0) for name in "abc"]) < 0.95
    native = Runner(module, opt_level=(2, 2, 3, 0, 1)[seed % 5])
    assert_same(native.run(x), expected)
    assert_same(native.run({name: x[name].astype(np.float32) for name in x}, threads=2), expected)
    assert_same(native.run(x, threads=7), expected)
    assert text.to_text(module) == before


@pytest.mark.slow
@pytest.mark.parametrize(("whole", "lanes"), [(False, 16), (True, 4)])
def test_the_printed_loop_level_runs_on_both_engines(whole, lanes):
    module, x = random_network(1, whole)
    x = {name: values[:1, :5] for name, values in x.items()}
    expected = Runner(module, "reference").run(x)
    assert all(expected[name].any() for name in "abc")
    module = lowered(module, lanes)
    for engine in ENGINES:
        assert_same(Runner(module, engine).run(x), expected)


MODEL = """
func.func @f(%x: tensor<?x?x1x4x4xf32>) -> (tensor<?x?x2xf32>, tensor<?x?x1x2x2xf32>) {
  %y, %pooled = ssm.recur %x dt 1.0 -> tensor<?x?x2xf32>, tensor<?x?x1x2x2xf32> {
  ^bb0(%a: tensor<1x4x4xf32>, %v: tensor<2xf32>, %past: tensor<2x2xf32>):
    %k = nn.constant array<1x1x2x2xf32: [1, -0.5, 0.25, 1]>
    %c = nn.conv2d %a, %k padding [1, 0, 0, 1] : tensor<1x4x4xf32>
    %p = nn.avg_pool2d %c size [2, 2] : tensor<1x2x2xf32>
    %flat = nn.reshape %p : tensor<4xf32>
    %w = nn.constant array<2x4xf32: [1, -1, 0.5, 0, 0.25, 0.5, -0.5, 0.5]>
    %b = nn.linear %flat, %w : tensor<2xf32>
    %bias = nn.constant array<2xf32: [0.125, -0.25]>
    %s = nn.add %b, %bias : tensor<2xf32>
    %d, %past1 = ssm.delay %s, %past steps array<2xi32: [2, 0]>
    %z, %v1 = ssm.neurons "l" %d, %v = #neuron.lif<reset subtract> with(threshold = 1.0)
    ssm.yield %z, %p, %v1, %past1
  }
  func.return %y, %pooled : tensor<?x?x2xf32>, tensor<?x?x1x2x2xf32>
}
"""


def model_function():
    x = np.random.default_rng(0).integers(0, 2, (3, 14, 1, 4, 4))
    return parse(MODEL), {"input": x}


def test_engines_agree_on_a_model_function():
    module, x = model_function()
    expected = Runner(module, "reference").run(x)
    assert 0.1 < expected["output0"].mean() < 0.9
    assert_same(Runner(module).run(x), expected)


@both_engines
@pytest.mark.parametrize("make", [model_function, lambda: random_network(1, True)])
def test_advancing_in_chunks_equals_one_run(engine, make):
    module, x = make()
    program = Runner(module, engine).executable
    inputs = [x[port.name] for port in program.inputs]
    expected = program.advance(inputs, extra_steps=3)
    state, parts = program.new_state(3), []
    for start, stop, extra in [(0, 1, 0), (1, 1, 0), (1, 6, 0), (6, 14, 1), (14, 14, 2)]:
        chunk = [values[:, start:stop].astype(np.float32) for values in inputs]
        parts.append(program.advance(chunk, extra_steps=extra, state=state, threads=1 + start % 2))
        for values in chunk:
            values[:] = 1
    assert state.tick == 17
    for whole, *pieces in zip(expected, *parts, strict=True):
        assert whole.any()
        np.testing.assert_array_equal(np.concatenate(pieces, axis=1), whole)
    with pytest.raises(NmcError, match="holds 2 samples, found a batch of 3"):
        program.advance(inputs, state=program.new_state(2))


@both_engines
def test_convolutions_equal_their_matrices(engine):
    rng = np.random.default_rng(5)

    def draw(shape):
        return rng.integers(-9, 9, shape).astype(np.float32)

    convs = [random_conv(rng, (6, 5, 7), draw) for _ in range(12)]
    ops = [InputOp("x", Signal.of((6, 5, 7)))]
    for k, conv in enumerate(convs):
        ops += [PopulationOp(f"p{k}", conv.result, Sum()), ProjectionOp("x", f"p{k}", conv)]
        ops.append(OutputOp(str(k), f"p{k}", conv.shape[:1]))
    x = draw((4, 210))
    expected = {str(k): x @ conv.matrix().T for k, conv in enumerate(convs)}
    assert_same(Runner(module_of(*ops), engine).run(x), expected)


@both_engines
def test_convolutions_of_different_shapes_share_a_target(engine):
    kernel = np.arange(1, 5, dtype=np.float32)
    convs = [
        Conv.of(kernel[:2].reshape(2, 1, 1, 1), (1, 2, 4), Window((1, 1))),
        Conv.of(kernel.reshape(4, 1, 1, 1), (1, 2, 4), Window((1, 1), (1, 2))),
    ]
    ops = [
        InputOp("x", Signal.of((8,))),
        PopulationOp("p", (16,), Sum()),
        OutputOp("y", "p", (16,)),
    ]
    module = module_of(*ops, *(ProjectionOp("x", "p", conv) for conv in convs))
    x = np.arange(16.0).reshape(2, 8)
    expected = sum(x @ conv.matrix().T for conv in convs)
    np.testing.assert_array_equal(Runner(module, engine).run(x), expected)


@both_engines
@pytest.mark.parametrize(("scale", "exponent"), [(1, -7), (64, -2), (2**23 + 1, -30), (3, 9)])
def test_integer_sums_round_down_then_wrap(engine, scale, exponent):
    rng = np.random.default_rng(3)
    weights = rng.integers(-255, 256, (19, 70)) * scale
    x = rng.integers(-(2**23), 2**23, (6, 70))
    module = module_of(
        InputOp("x", Signal.of((70,), (-(2**23), 2**23))),
        PopulationOp("p", (19,), Wrapping(), {"threshold": Array.of(0, np.int32)}),
        ProjectionOp("x", "p", Dense(Array.of(weights)), exponent=exponent),
        *(ProbeOp(key, "p", key) for key in ("high", "low", "fired")),
    )
    exact = (x.astype(object) @ weights.T.astype(object)) * 2 ** (30 + exponent) // 2**30
    found = Runner(module, engine).run(x)
    assert np.array_equal(found["high"], (exact + 2**31) % 2**32 // 2**16 - 2**15)
    assert np.array_equal(found["low"], exact % 2**16)
    assert set(found["fired"].flat) <= {0, 1}


@both_engines
@pytest.mark.parametrize("level", [lambda module: module, lowered], ids=["neuron", "loops"])
def test_lags_copies_and_probe_units(engine, level):
    origin = {"shape": Array.of([2, 2], np.int32), "indices": Array.of([3, 0], np.int32)}
    late = PopulationOp("late", (2,), Integrator(), tier=2, origin=origin)
    late.rescale("voltage", [2, 4], 0.5)
    module = module_of(
        InputOp("x", Signal.of((3, 2), (0, 1)), copies=3, clipped=True),
        late,
        ProjectionOp("x", "late", Dense(Array.of(np.tile(np.eye(2), 3), np.int8)), delay=2),
        OutputOp("wires", "x", (3, 2)),
        OutputOp("total", "late", (2,)),
        ProbeOp("v", "late", "voltage"),
    )
    runner = Runner(level(module), engine)
    assert runner.inputs == (Port("x", (2,), (0, 3), 0),)
    assert runner.outputs[2] == Port("v", (2, 2), None, 2)
    y = runner.run([[1.2, 9], [-4, 1.8]])
    assert y["wires"].tolist() == [[[1, 1], [0, 1], [0, 1]], [[0, 1], [0, 1], [0, 0]]]
    assert y["total"].tolist() == [[1, 3], [1, 5]]
    np.testing.assert_array_equal(y["v"][1], [[20.5, np.nan], [np.nan, 2.5]])


def echo(shape, range=None, engine="reference"):
    ops = InputOp("x", Signal.of(shape, range)), OutputOp("y", "x", shape)
    return Runner(module_of(*ops), engine)


@both_engines
def test_layouts_and_types_of_input(engine):
    runner = echo((1, 2, 3), (0, 5), engine)
    x = np.random.default_rng(0).integers(0, 2, (4, 5, 1, 2, 3))
    forms = [x.astype(dtype) for dtype in (bool, "u1", "i1", ">u2", ">f4", "f2", "f8")]
    forms += [np.asfortranarray(x), x.reshape(4, 5, 2, 3), x.reshape(4, 5, 6), x.tolist(), {"x": x}]
    for form in forms:
        np.testing.assert_array_equal(runner.run(form), x.astype(np.float32), strict=True)
    for part in (x[0], x[:0], x[:, :0], x[0, :0], x[::-1, ::2]):
        np.testing.assert_array_equal(runner.run(part), part.astype(np.float32), strict=True)
    single = echo((1,), engine=engine)
    shapes = [(5, 1), (4, 5), (5,)]
    assert [single.run(np.ones(shape)).shape for shape in shapes] == [(5, 1), (4, 5, 1), (5, 1)]


@pytest.mark.parametrize(
    ("limits", "x", "message"),
    [
        (None, np.ones((4, 2, 5)), r"\[batch, time, 2\] or \[time, 2\], found \[4, 2, 5\]"),
        (None, [[1, np.nan]], "found NaN"),
        (None, [[1, 1e300]], "finite"),
        (None, [["a", "b"]], "real numbers"),
        (None, [[1, 2], [3]], "equal length"),
        (None, {"xx": [[1, 1]]}, "no input 'xx'\n.*did you mean 'x'"),
        (None, {}, "'x' is missing"),
        ((0, 3), [[1, np.nan]], "found NaN"),
        ((0, 3), [[1, 0.5]], "whole numbers from 0 to 3 in input 'x', found 0.5"),
        ((0, 3), [[1, 4]], "found 4\n.*--option input_max=N"),
        ((0, 3), [[-1, 0]], "found -1"),
    ],
)
def test_bad_input_is_refused(limits, x, message):
    with pytest.raises(NmcError, match=message):
        echo((2,), limits).run(x)


def test_bad_requests_are_refused():
    module, x = random_network(0, False)
    runner = Runner(module, "reference")
    for message, attempt in {
        "by name": lambda: runner.run(x["image"]),
        "same batch and time": lambda: runner.run(x | {"side": x["side"][:, 1:]}),
        "at least 1 thread": lambda: runner.run(x, threads=0),
        "did you mean 'native'": lambda: Runner(module, "nativ"),
        "found none": lambda: Runner(ModuleOp([])),
    }.items():
        with pytest.raises(NmcError, match=message):
            attempt()
