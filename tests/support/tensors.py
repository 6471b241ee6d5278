"""Writing a tensor model in a few lines, and running it every way."""

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint

import nmc
from nmc.dialects import nn
from nmc.dialects.functions import function_from, name_ports
from nmc.dialects.tensors import Scans


def tensor_model(write, *shapes):
    """`write(ops, *inputs)` gives the results. The ports are x0, x1… and y0, y1…"""
    block = Block(arg_types=[nn.tensor(shape) for shape in shapes])
    results = write(Scans(InsertPoint.at_end(block)), *block.args)
    results = [results] if isinstance(results, SSAValue) else list(results)
    function = function_from("model", block, results)
    name_ports(function, numbered("x", shapes), numbered("y", results))
    return nmc.Model(ModuleOp([function]))


def numbered(prefix, items):
    return [f"{prefix}{k}" for k in range(len(items))]


def results_of(model, arrays, **options):
    y = model.run(dict(zip(numbered("x", arrays), arrays, strict=True)), **options)
    return list(y.values()) if isinstance(y, dict) else [y]


def assert_close(found, expected, tolerance=1e-5):
    """Relative to the largest expected value, which must not be 0."""
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == np.shape(theirs)
        scale = np.abs(theirs).max()
        assert scale > 0
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale)


def normal(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)
