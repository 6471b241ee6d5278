"""Small models for the TOSA target, and Arm's tools on its artifacts."""

import re
import subprocess

import numpy as np

import nmc
from nmc.dialects.window import Window

from . import oracle
from .op_cases import BINARY, CASES
from .tensors import normal, numbered, results_of, tensor_model

TARGET = "specification_version=1.0 level=8k profiles=pro_int extensions=int16"


def layer(ops, rng, x, outputs, taps=3, stride=1, groups=1):
    inputs = ops.shape(x)[1] // groups
    kernel = normal(rng, outputs, inputs, taps, taps) * (2 / inputs) ** 0.5 / taps
    steps = {"stride": (stride, stride), "padding": [taps // 2] * 4, "groups": groups}
    return ops.conv2d(x, kernel, normal(rng, outputs) / 4, **steps)


def cnn(rng):
    """A residual network that ends in a flattened image."""

    def write(ops, x):
        x = ops.apply("relu", layer(ops, rng, x, 8, 5, 2))
        x = ops.pool2d("max", x, Window((3, 3), (2, 2), (1, 1, 1, 1)))
        y = layer(ops, rng, ops.apply("relu", layer(ops, rng, x, 8)), 8)
        x = ops.pool2d("avg", ops.apply("relu", ops.add(x, y)), Window((2, 2), (2, 2)))
        return ops.linear(ops.reshape(x, (1, -1)), normal(rng, 10, 72), normal(rng, 10))

    return tensor_model(write, (1, 3, 24, 24)), (1, 3, 24, 24)


def mobilenet(rng):
    """An inverted residual block with ReLU6, hard swish, and squeeze and excitation."""

    def write(ops, x):
        x = layer(ops, rng, ops.div(ops.sub(x, normal(rng, 3, 1, 1)), 1.5), 8, 3, 2)
        x = ops.mul(x, ops.div(ops.clip(ops.add(x, 3.0), 0.0, 6.0), 6.0))
        y = ops.clip(layer(ops, rng, x, 24, 1), 0.0, 6.0)
        y = ops.clip(layer(ops, rng, y, 24, 3, groups=24), 0.0, 6.0)
        gate = ops.apply("relu", layer(ops, rng, ops.reduce("mean", y, (2, 3), keep=True), 8, 1))
        y = ops.mul(y, ops.apply("sigmoid", layer(ops, rng, gate, 24, 1)))
        x = ops.add(x, layer(ops, rng, y, 8, 1))
        return ops.softmax(ops.linear(ops.reduce("mean", x, (2, 3)), normal(rng, 10, 8)))

    return tensor_model(write, (1, 3, 16, 16)), (1, 3, 16, 16)


def s4d(rng, steps=12):
    a = -0.5 + 1j * np.pi * np.tile(np.arange(4), (6, 1))
    b, c = np.ones_like(a), normal(rng, 6, 4) + 1j * normal(rng, 6, 4)
    step = np.geomspace(0.002, 0.2, 6)

    def write(ops, u):
        return ops.apply("gelu", ops.scan("complex", u, a, b, c, step=step)[0])

    return tensor_model(write, (1, steps, 6)), (1, steps, 6)


def mamba(rng, steps=8):
    def write(ops, u):
        def project(x, outputs):
            return ops.linear(x, normal(rng, outputs, inputs := ops.shape(x)[-1]) / inputs**0.5)

        v = ops.rms_norm(u)
        x = ops.apply("silu", ops.causal_conv(project(v, 16), normal(rng, 16, 4) / 2)[0])
        dt, a = ops.apply("softplus", project(x, 16)), -np.abs(normal(rng, 16, 4))
        y = ops.selective_scan(x, dt, a, project(x, 4), project(x, 4), normal(rng, 16))[0]
        return project(ops.mul(y, ops.apply("silu", project(v, 16))), 8)

    return tensor_model(write, (1, steps, 8)), (1, steps, 8)


def attention(rng):
    def write(ops, x):
        y = ops.layer_norm(x, normal(rng, 16), normal(rng, 16))
        q, k, v = (ops.linear(y, normal(rng, 16, 16) / 4) for _ in range(3))
        return ops.add(x, ops.matmul(ops.softmax(ops.mul(ops.matmul(q, ops.swap(k)), 0.25)), v))

    return tensor_model(write, (1, 6, 16)), (1, 6, 16)


OPS = [*CASES]
# Products take 8 bits. Of functions, the steps of floor and round and the pole of log fare worst.
_ALLOWED = dict.fromkeys(["matmul", "linear", "conv2d", "conv1d", "pools"], 0.04) | {"unary": 0.1}


def op_case(name, seed):
    """A model, one sample of its inputs, and the error allowed. Odd seeds have more inputs."""
    write, arrays, _ = CASES[name](np.random.default_rng(seed))
    count = len(arrays) if seed % 2 and name not in ("conv2d", "conv1d", "layout") else 1

    def results(ops, *inputs):
        values = write(ops, *inputs, *map(ops.value, arrays[count:]))
        if name == "binary":
            del values[BINARY.index("pow") : BINARY.index("fmod") + 1]
        return values

    model = tensor_model(results, *(x.shape for x in arrays[:count]))
    return model, [x[None] for x in arrays[:count]], _ALLOWED.get(name, 0.01)


def _dead_channels(ops, x):
    kernel = np.array([0, 1e-12, 1, 0]).reshape(4, 1, 1, 1) * np.ones((1, 3, 2, 2))
    y = ops.conv2d(x, kernel, np.array([1, 2, 0, 0]), stride=(3, 4))
    return y, ops.add(ops.apply("relu", ops.sub(y, 1e3)), y)


def _masks(ops, x):
    later = np.triu(np.ones((6, 6)), 1)
    return ops.softmax(ops.add(x, later * -3e38)), ops.softmax(ops.apply("select", later, -1e9, x))


def _dense_block(ops, x):
    rng = np.random.default_rng(0)
    for _ in range(2):
        x = ops.concat([x, ops.apply("relu", layer(ops, rng, x, 4))], 1)
    leaky = ops.apply("select", ops.apply("greater", x, 0.0), x, ops.mul(x, 0.1))
    return ops.mul(ops.pad(leaky, [(1, 2), (0, 1)]), normal(rng, 11, 1, 1))


def _quotients(ops, x):
    signed = ops.add(x, np.resize([9.0, -9.0], 6))
    power = ops.add(ops.reduce("mean", ops.mul(x, x), keep=True), 1e-6)
    return ops.div(x, signed), ops.mul(x, ops.apply("pow", power, -0.5)), ops.div(2.0, signed)


def _truth_values(ops, x):
    above = ops.apply("greater", x, other := ops.swap(x))
    at_most = ops.sub(1.0, above)
    return ops.apply("select", at_most, x, ops.mul(other, 0.999)), ops.apply("equal", above, 0.0)


ODD_CASES = {
    "truth_values": (_truth_values, 0.002),
    "dead_channels": (_dead_channels, 0.02),
    "masks": (_masks, 0.002),
    "dense_block": (_dense_block, 0.04),
    "quotients": (_quotients, 0.002),
    "shared_ports": (lambda ops, x: (x, y := ops.mul(x, -2.0), y, ops.value(np.ones(2))), 0.001),
    "scalar": (lambda ops, x: ops.apply("tanh", ops.reduce("mean", x, (0, 1, 2, 3))), 0.04),
    "far_from_zero": (lambda ops, x: ops.apply("log", ops.add(ops.mul(x, 1e-3), 1.01)), 0.03),
    "clip_off_zero": (lambda ops, x: ops.mul(ops.clip(x, 0.5, 0.7), ops.clip(x, -9, -0.5)), 0.002),
}


def odd_case(name):
    write, allowed = ODD_CASES[name]
    x = normal(np.random.default_rng(0), 8, 1, 3, 6, 6)
    return tensor_model(write, x.shape[1:]), [x], allowed


def compiled(model, arrays, **options):
    calibration = dict(zip(numbered("x", arrays), arrays, strict=True))
    return nmc.compile(model, "tosa", calibrate=calibration, **options)


def errors(program, model, arrays):
    """For each result, relative to the float model's, which must not be silent."""
    expected = results_of(model, arrays, engine="reference")
    assert all(y.any() for y in expected)
    pairs = zip(results_of(program, arrays), expected, strict=True)
    return [float(np.linalg.norm(ours - y) / np.linalg.norm(y)) for ours, y in pairs]


def arm(tool, *arguments, folder):
    command = [oracle("tosa").with_name(tool), *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, (done.stderr + done.stdout)[-2000:]
    return done.stdout


def on_reference_model(folder, arrays):
    np.savez(folder / "x.npz", **dict(zip(numbered("x", arrays), arrays, strict=True)))
    arm("python", "run.py", "x.npz", "y.npz", folder=folder)
    with np.load(folder / "y.npz") as results:
        return list(results.values())


def vela(folder, *accelerators):
    """For each accelerator, the operators that Vela's report puts on the CPU and on the NPU."""
    checks = f"--tosa-attach-target={TARGET}", "--tosa-validate"
    arm("tosa-opt", "model.mlir", *checks, "-o", "valid.mlir", folder=folder)
    arm("tosa-translate", "--serialize", "valid.mlir", "-o", "model.tosa", folder=folder)
    for accelerator in accelerators:
        flags = "--accelerator-config", accelerator, "--output-format", "raw"
        report = arm("vela", "model.tosa", *flags, folder=folder)
        yield [int(re.search(rf"{side} operators = (\d+)", report)[1]) for side in ("CPU", "NPU")]
