"""The smallest model for each kind of fault that generated models have found."""

import subprocess

import nir
import numpy as np
import pytest

import nmc
from support import oracle


@pytest.mark.slow
def test_casm_keeps_the_pointers_of_a_reversed_view_inside_their_segment(tmp_path):
    python, x = oracle("cairo"), np.array([[1, 2, 3]], np.float32)
    model = nmc.load("model flip(x: f32[1, 3]) {\n return x[:, ::-1] + x\n}")
    nmc.compile(model, "casm").save(tmp_path / "out")
    np.save(tmp_path / "x.npy", x * x)
    subprocess.run([python, "out/run.py", "x.npy", "y.npy"], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), [[10, 8, 10]])


def one_layer():
    neurons = nir.IF(r=np.ones(2), v_threshold=np.ones(2))
    return nmc.load(nir.NIRGraph.from_list(nir.Linear(np.full((2, 3), 0.3)), neurons), dt=1)


def test_calibrating_on_little_data_waits_for_no_native_code(monkeypatch):
    monkeypatch.setattr("nmc.runtime.native.over_time", None)
    x = np.ones((2, 20, 3), np.uint8)
    program = nmc.compile(one_layer(), "loihi2", calibrate=x)
    assert program.manifest["lowering"]["calibrated"]
    assert program.run(x, engine="reference").mean() == 0.5


def test_a_binary_chip_says_what_to_do_about_signed_input():
    with pytest.raises(nmc.NmcError, match=r"no negative counts\n  hint: .* negated weights"):
        nmc.compile(one_layer(), "loihi1", options={"input_min": -1, "input_max": 1})
