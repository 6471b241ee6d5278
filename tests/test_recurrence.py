"""Scans written a step at a time as `nn` ops, against the scans themselves."""

import numpy as np
import pytest

import nmc
from nmc.lowering.tensor.recurrence import UnrollScan
from nmc.lowering.tensor.rewriting import rewrite_tensors
from support.op_cases import CASES
from support.tensors import assert_close, results_of, tensor_model


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CASES if name.endswith("_scan")])
def test_an_unrolled_scan_matches_the_scan(name):
    for seed in range(4):
        write, arrays, _ = CASES[name](np.random.default_rng(seed))
        model = tensor_model(write, *(x.shape for x in arrays))
        rewrite_tensors(module := model.module.clone(), UnrollScan())
        assert not any(op.name.endswith("scan") for op in module.walk())
        found = results_of(nmc.Model(module), arrays, engine="reference")
        assert_close(found, results_of(model, arrays, engine="reference"))
