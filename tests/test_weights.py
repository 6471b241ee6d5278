"""Reading weight files, and asking for extras."""

import json
import struct

import numpy as np
import pytest
from safetensors.numpy import save_file

import nmc
from nmc.frontend.weights import read_weights
from nmc.support.plugins import require

W = np.array([[1.5, -2, 0.25]], np.float32)


def write_all(folder):
    np.save(folder / "w.npy", W)
    np.savez_compressed(folder / "w.npz", w=W)
    save_file({"w": W.astype(np.float16)}, folder / "w.safetensors")
    return {"w.npy": "", "w.npz": "w", "w.safetensors": "w"}


def test_each_format_is_read(tmp_path):
    for file, name in write_all(tmp_path).items():
        np.testing.assert_array_equal(read_weights(tmp_path / file)[name], W, strict=True)


def test_bfloat16_becomes_float32(tmp_path):
    header = json.dumps({"w": {"dtype": "BF16", "shape": [1, 3], "data_offsets": [0, 6]}}).encode()
    data = struct.pack("<Q", len(header)) + header + W.view("<u2")[:, 1::2].tobytes()
    (path := tmp_path / "w.safetensors").write_bytes(data)
    np.testing.assert_array_equal(read_weights(path)["w"], W, strict=True)


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    for file in write_all(tmp_path):
        data = (path := tmp_path / file).read_bytes()
        for length in range(0, len(data), 3):
            path.write_bytes(data[:length])
            with pytest.raises(nmc.NmcError, match="cannot read it"):
                read_weights(path)


def test_pickles_are_refused(tmp_path):
    np.save(tmp_path / "w.npy", np.array([{}]))
    with pytest.raises(nmc.NmcError, match="not an array of numbers"):
        read_weights(tmp_path / "w.npy")
    with pytest.raises(nmc.NmcError, match="a pickle can run code"):
        read_weights(tmp_path / "w.pt")


def test_a_missing_extra_gives_the_command_that_installs_it():
    with pytest.raises(nmc.NmcError, match=r"(?s)not installed.*pip install 'nmc\[onnx\]'"):
        require("nmc_has_no_such_package.part", "onnx")
