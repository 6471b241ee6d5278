"""ONNX's own node test cases, for every op that the importer claims."""

import numpy as np
import onnx
import onnxruntime
import pytest

import nmc
from nmc.frontend.onnx import SUPPORTED
from support import peer
from support.onnx_cases import as_array, bound, node_cases

LARGEST = np.finfo(np.float32).max
TYPES = {np.dtype(code) for code in "fd?bhiqBHIQ"}
# Their cases all take or give sequences. test_onnx_import.py has them inside a model.
ON_SEQUENCES = {op for op in SUPPORTED if "Sequence" in op}
# The case counts taps beyond the padding toward the average, which onnxruntime does not.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


def is_outside_the_limits(case):
    graph, values = case.model.graph, [as_array(v) for side in case.data_sets[0] for v in side]
    if not all(port.type.HasField("tensor_type") for port in (*graph.input, *graph.output)):
        return True
    wraps = graph.node[0].op_type in ("Add", "Mod", "Mul", "Sub")
    return "training" in case.name or any(
        v.dtype not in TYPES or not v.size or (wraps and v.dtype.itemsize < 4) for v in values
    )


def check(op, engine):
    passed = 0
    for case in (case for case in node_cases() if case.model.graph.node[0].op_type == op):
        proto, inputs, expected = bound(case)
        try:
            model = nmc.load(proto)
        except nmc.NmcError as error:
            assert is_outside_the_limits(case), f"{case.name}: {error}"
            continue
        if case.name == DISPUTED:
            expected = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, inputs)
        found = model.run(inputs, engine=engine)
        found = list(found.values()) if isinstance(found, dict) else [found]
        for y, wanted in zip(found, expected, strict=True):
            assert y.shape == wanted.shape, case.name
            # An infinite mask is imported as the largest f32.
            y, wanted = (np.clip(v.astype(float), -LARGEST, LARGEST) for v in (y, wanted))
            np.testing.assert_allclose(
                y, wanted, case.rtol, max(case.atol, 1e-6), err_msg=case.name
            )
        passed += 1
    assert passed or op in ON_SEQUENCES


CLAIMED = sorted(op for op in SUPPORTED if onnx.defs.has(op))


@pytest.mark.slow
@pytest.mark.parametrize("op", CLAIMED)
def test_cases_pass_on_the_reference_engine(op):
    check(op, "reference")


@pytest.mark.slow
@pytest.mark.parametrize("op", CLAIMED)
def test_cases_pass_on_the_native_engine(op):
    peer("onnxscript")  # Compiling every case is too slow for a plain `make test`.
    check(op, "native")
