"""A model of each kind, with inputs, for code that runs without nmc."""

import numpy as np

import nmc
from nmc.interpreter.execution.runner import input_ports

from . import ROOT
from .scalar_programs import example
from .tensors import normal, tensor_model

STEPPED = """
model gated(x: f32[time, 5]) {
  A = [[0.5, 0.9], [0.1, 0.2], [0.3, -0.4], [0.7, 0.6], [0.0, 0.8]]
  y = scan(x, A, ones([5, 2]), ones([5, 2]))
  return tanh(y) * sigmoid(x)
}
"""
KINDS = ["spiking", "branches", "tensors", "stepped", "scalars"]


def portable(kind):
    """The model, and one sample: [time, ...], or a batch, or the arguments of some calls."""
    rng = np.random.default_rng(0)
    if kind == "spiking":
        digits = ROOT / "examples" / "digits"
        model = nmc.load(digits / "digits.nir", dt=1e-3, reset="zero")
        return model, np.load(digits / "inputs.npy")[0].astype(np.float32)
    if kind == "branches":
        model = nmc.load(ROOT / "tests" / "golden" / "branches.mlir")
        return model, {
            p.name: rng.integers(0, 3, (40, *p.shape)) for p in input_ports(model.module)
        }
    if kind == "stepped":
        return nmc.load(STEPPED), normal(rng, 9, 5)
    if kind == "scalars":
        path, arguments, _ = example("binomial")
        return nmc.load(path), dict(zip("nk", arguments.T, strict=True))

    def write(ops, x):
        y = ops.apply("gelu", ops.conv2d(x, normal(rng, 7, 2, 3, 3), padding=(1, 1, 1, 1)))
        y = ops.apply("pow", ops.apply("abs", ops.apply("cos", ops.reshape(y, (1, 7, 25)))), 1.3)
        y = ops.selective_scan(y, y, -np.ones(25), *[ops.slice(y, 2, 0, 4)] * 2)[0]
        return ops.softmax(ops.reduce("max", y)), ops.apply("round", ops.reduce("sum", x))

    return tensor_model(write, (1, 2, 5, 5)), {"x0": normal(rng, 3, 2, 5, 5)}


def by_name(model, x):
    return x if isinstance(x, dict) else {input_ports(model.module)[0].name: x}


def assert_agrees(found, model, x):
    """`found` lists flat results. They equal those of `cpu`: exactly, if they are whole."""
    expected = model.run(x)
    expected = list(expected.values()) if isinstance(expected, dict) else [expected]
    for ours, theirs in zip(found, expected, strict=True):
        assert theirs.any()
        exact = not np.any(theirs % 1)
        np.testing.assert_allclose(
            np.ravel(ours), theirs.ravel(), rtol=0, atol=0 if exact else 2e-5
        )
