"""ONNX's own node test cases, made ready for a compiler of static shapes."""

import functools
import warnings

import numpy as np
import onnx
from onnx import numpy_helper

_REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
# The inputs that decide shapes or positions, which a real model holds as constants.
CONSTANT_INPUTS = {
    **{f"Reduce{name}": [1] for name in _REDUCTIONS.split()},
    **{op: [0] for op in ("ConstantOfShape", "If", "NonZero")},
    **{op: [1] for op in ("CastLike", "CumProd", "CumSum", "Expand", "OneHot", "Reshape", "Split")},
    **{op: [1] for op in ("ScatterElements", "ScatterND", "SplitToSequence", "Squeeze", "Tile")},
    **{op: [1] for op in ("Trilu", "Unsqueeze", "Upsample")},
    **{op: [4] for op in ("GRU", "LSTM", "RNN")},
    "Dropout": [1, 2],
    "Loop": [0, 1],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Resize": [1, 2, 3],
    "Slice": [1, 2, 3, 4],
}


@functools.cache
def node_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        return [case for case in collect_testcases() if len(case.model.graph.node) == 1]


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def bound(case):
    """The model with its shape-like inputs as constants, its other inputs, and its outputs."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    given, expected = case.data_sets[0]
    inputs = {port.name: as_array(x) for port, x in zip(model.graph.input, given, strict=False)}
    for node in model.graph.node:
        for index in CONSTANT_INPUTS.get(node.op_type, ()):
            if index < len(node.input) and (name := node.input[index]) in inputs:
                tensor = numpy_helper.from_array(np.asarray(inputs.pop(name)), name)
                model.graph.initializer.append(tensor)
    return model, inputs, [as_array(y) for y in expected]
