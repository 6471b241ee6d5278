"""A model runs no code of its own, and reads no file outside its folder unless that is allowed."""

import json
import os
import pickle
import shutil

import h5py
import numpy as np
import pytest
from onnx import TensorProto
from safetensors.numpy import save_file

import nmc
from nmc.frontend.mamba import Checkpoint
from support import ROOT
from support.commands import call
from support.files import GRAPH, MODEL, W, onnx_model, write_nir, write_stored

X = np.ones((4, 2))


@pytest.fixture
def folders(tmp_path):
    """The model's own, and one beside it whose name starts alike."""
    for folder in (pair := (tmp_path / "model", tmp_path / "model2")):
        folder.mkdir()
    return pair


def only_if_allowed(read, outside, monkeypatch):
    with pytest.raises(nmc.NmcError, match=r"(?s)outside the model's folder.*NMC_ALLOWED_FOLDERS"):
        read()
    monkeypatch.setenv("NMC_ALLOWED_FOLDERS", f"{outside / 'other'}{os.pathsep}{outside}")
    return read()


def naming(kind, name):
    if kind != "onnx":
        return {"nmc": MODEL, "yaml": GRAPH}[kind].replace("w.npy", name).encode()
    tensor = (model := onnx_model()).graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": name, "offset": "128"}.items():
        tensor.external_data.add(key=key, value=value)
    return model.SerializeToString()


@pytest.mark.parametrize("way", ["../model2/w.npy", "absolute", "link.npy", "linked/w.npy"])
@pytest.mark.parametrize("kind", ["nmc", "yaml", "onnx"])
def test_weights_outside(folders, monkeypatch, kind, way):
    own, outside = folders
    np.save(outside / "w.npy", W)
    (own / "link.npy").symlink_to(outside / "w.npy")
    (own / "linked").symlink_to(outside)
    name = str(outside / "w.npy") if way == "absolute" else way
    (path := own / f"m.{kind}").write_bytes(naming(kind, name))
    model = only_if_allowed(lambda: nmc.load(path), outside, monkeypatch)
    assert model.run(X, engine="reference")[0].tolist() == [1, 2, 2]


def test_a_side_file_outside(folders, monkeypatch):
    own, outside = folders
    write_stored(outside / "m.mlir")
    text = (outside / "m.mlir").read_text()
    for name in ("../model2/m.mlir.bin", outside / "m.mlir.bin"):
        (own / "m.mlir").write_text(text.replace("m.mlir.bin", str(name)))
        with pytest.raises(nmc.NmcError, match="must lie beside the module"):
            nmc.load(own / "m.mlir")
    (own / "m.mlir").write_text(text)
    os.mkfifo(own / "m.mlir.bin")
    with pytest.raises(nmc.NmcError, match="regular file"):
        nmc.load(own / "m.mlir")
    (own / "m.mlir.bin").unlink()
    (own / "m.mlir.bin").symlink_to(outside / "m.mlir.bin")
    model = only_if_allowed(lambda: nmc.load(own / "m.mlir"), outside, monkeypatch)
    assert model.run(X, engine="reference")[0, :3].tolist() == [1, 2, 2]


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_hdf5_data_outside(folders, way):
    own, outside = folders
    key = "node/nodes/w/weight"
    for folder in folders:
        write_nir(folder / "m.nir")
    W.tofile(outside / "w.raw")
    with h5py.File(own / "m.nir", "a") as file:
        del file[key]
        if way == "link":
            file[key] = h5py.ExternalLink(outside / "m.nir", key)
        elif way == "storage":
            file.create_dataset(key, W.shape, "f4", external=str(outside / "w.raw"))
        else:
            layout = h5py.VirtualLayout(W.shape, "f4")
            layout[:] = h5py.VirtualSource(outside / "m.nir", key, W.shape)
            file.create_virtual_dataset(key, layout)
    with h5py.File(own / "m.nir") as file:
        np.testing.assert_array_equal(file[key], W)
    with pytest.raises(nmc.NmcError, match="stored in place"):
        nmc.load(own / "m.nir")


def checkpoint(folder, shard):
    (folder / "config.json").write_text('{"model_type": "mamba"}')
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"w": shard}}))
    return folder


def test_a_shard_outside(folders, monkeypatch):
    own, outside = folders
    save_file({"w": W}, shard := outside / "a.safetensors")
    for name in ("../model2/a.safetensors", str(shard)):
        with pytest.raises(nmc.NmcError, match="files of the same folder"):
            nmc.load(checkpoint(own, name))
    (checkpoint(own, shard.name) / shard.name).symlink_to(shard)
    read = only_if_allowed(lambda: Checkpoint(own), outside, monkeypatch)
    np.testing.assert_array_equal(read.weight("w", 3, 2), W)


def test_a_revision_in_the_hub_cache_reaches_its_blobs(tmp_path):
    (revision := tmp_path / "snapshots" / "0a1b").mkdir(parents=True)
    (tmp_path / "blobs").mkdir()
    save_file({"w": W}, tmp_path / "blobs" / "9f")
    (checkpoint(revision, "a.safetensors") / "a.safetensors").symlink_to("../../blobs/9f")
    np.testing.assert_array_equal(Checkpoint(revision).weight("w", 3, 2), W)


def test_a_recorded_manifest_names_no_file_outside(folders, capsys, monkeypatch):
    own, outside = folders
    (faults := outside / "faults.csv").write_text("private\n")
    text = f'name = "x"\nfamily = "memxbar"\n[crossbar]\nfault_map = "{faults}"\n'
    (own / "x.toml").write_text(text)
    model = shutil.copy(ROOT / "examples/language/motion.nmc", own)
    assert not call(capsys, "nmc-opt", model, "--target", own / "x.toml", "-o", own / "m.mlir").code
    error = call(capsys, "nmc-opt", own / "m.mlir", "--lower-to-memxbar").err
    assert "outside the model's folder" in error and "private" not in error
    monkeypatch.setenv("NMC_ALLOWED_FOLDERS", str(outside))
    assert "private" in call(capsys, "nmc-opt", own / "m.mlir", "--lower-to-memxbar").err


class Marker:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_nothing_is_unpickled_or_evaluated(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    np.save("w.npy", np.array([Marker()]))
    np.savez("w.npz", np.array([Marker()]))
    code = "__import__('os').mkdir('ran')"
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {code}}}".encode()
    files = {f"p.{suffix}": pickle.dumps(Marker()) for suffix in ("npy", "pt", "pt2", "nir", "csv")}
    files["h.npy"] = b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header
    files["tag.yaml"] = b"name: !!python/object/apply:os.mkdir [ran]"
    files["code.yaml"] = GRAPH.replace("w.npy", f'"{code}"').encode()
    files["code.nmc"] = MODEL.replace('load("w.npy")', code).encode()
    files |= {"m.nmc": MODEL.encode(), "m.yaml": GRAPH.replace("w.npy", "w.npz").encode()}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    motion = ROOT / "examples/language/motion.nmc"
    runs = [(name, "x.npy") for name in files]
    runs += [(motion, name) for name in ("w.npy", "w.npz", "p.npy", "p.csv", "h.npy")]
    for model, x in runs:
        done = call(capsys, "nmc", "run", model, "-i", x, "-o", "y.npz")
        assert done.code == 1 and "internal error" not in done.err
    assert not (tmp_path / "ran").exists()
    pickle.loads(files["p.pt"])
    assert (tmp_path / "ran").exists()
