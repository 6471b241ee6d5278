"""Files as people save them give the results of clean ones."""

import json
import re

import numpy as np
import pytest
from safetensors.numpy import save_file

import nmc
from nmc.driver.api import working_copy
from nmc.driver.data_files import read_inputs
from nmc.targets import load_target
from nmc.tools.verify.labels import checked_labels
from support import ROOT
from support.commands import call
from support.files import MODEL, W, write_each_format, write_nir

X = np.array([[1, 0], [0, 1], [1, 1], [0, 0]], np.float32)
FORMS = {
    "bool": lambda x: x.astype(bool),
    "float64": lambda x: x.astype(np.float64),
    "float16": lambda x: x.astype(np.float16),
    "big-endian": lambda x: x.astype(">f4"),
    "big-endian integers": lambda x: x.astype(">i2"),
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, -1)[..., ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
}


def as_on_windows(path, encoding="utf-8-sig"):
    path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode(encoding))


def test_models_from_windows_under_awkward_names(tmp_path, capsys):
    (folder := tmp_path / "mes modèles (2)").mkdir()
    np.save(x := folder / "entrée 1.npy", X)
    x = x.rename(x.with_suffix(".NPY"))
    for name in set(write_each_format(folder, W).values()):
        expected = nmc.load(path := folder / name).run(X, engine="reference")
        assert expected[0, :3].tolist() == [1, 0, 1]
        if path.suffix not in (".nir", ".onnx"):
            as_on_windows(path)
        path = path.rename(folder / f"réseau final{path.suffix.upper()}")
        y = folder / "Résultat 1.NPY"
        done = call(capsys, "nmc", "run", path, "-i", x, "-o", y, "--engine", "reference")
        assert done.code == 0, done.err
        np.testing.assert_array_equal(np.load(y), expected)
        printed = call(capsys, "nmc-opt", path).out
        np.testing.assert_array_equal(nmc.load(printed).run(X, engine="reference"), expected)


def test_lines_that_end_in_a_carriage_return(tmp_path):
    motion = ROOT / "examples/language/motion.nmc"
    (tmp_path / "m.nmc").write_bytes(motion.read_bytes().replace(b"\n", b"\r"))
    assert str(nmc.load(tmp_path / "m.nmc")) == str(nmc.load(motion))


def test_weights_under_awkward_names(tmp_path):
    save_file({"couche é": W}, tmp_path / "poids é 1.SAFETENSORS")
    text = MODEL.replace('"w.npy"', '"poids é 1.SAFETENSORS", "couche é"').replace("x", "entrée")
    (path := tmp_path / "m.nmc").write_text(text, "utf-8")
    as_on_windows(path, "utf-16")
    np.testing.assert_array_equal(nmc.load(path).run({"entrée": X}, engine="reference"), X @ W.T)


def test_a_manifest_and_a_schedule_from_windows(tmp_path):
    (path := tmp_path / "ma puce é.TOML").write_bytes((ROOT / "targets/loihi2.toml").read_bytes())
    as_on_windows(path)
    assert load_target(str(path)) == load_target("loihi2")
    schedule = {"format_version": 1, "backend": "cpu", "options": {"events": False}}
    (path := tmp_path / "réglage 1.JSON").write_text(json.dumps(schedule, indent=1))
    as_on_windows(path)
    model = nmc.load(ROOT / "examples/language/motion.nmc")
    tuned = str(nmc.compile(model, schedule=path))
    assert tuned == str(nmc.compile(model, options={"events": False})) != str(nmc.compile(model))


@pytest.fixture(scope="module")
def layers():
    text = MODEL.replace('load("w.npy")', str(W.tolist()))
    return nmc.load(text), nmc.load(text.replace("time, 2], dt = 1e-3", "4, 2]"))


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_arrays_of_any_type_and_layout(tmp_path, layers, form):
    np.save(path := tmp_path / "x.npy", form(X))
    for model in layers:
        for x in (form(X), read_inputs(path, model)):
            for engine in ("native", "reference"):
                np.testing.assert_array_equal(model.run(x, engine=engine), X @ W.T)
            assert str(calibrated(model, x)) == str(calibrated(model, X))
    np.save(path, form(X[:, 0]))
    for labels in (form(X[:, 0]), path):
        assert checked_labels(labels, 4, 2).tolist() == [1, 0, 1, 0]
    weights = np.minimum(W, 1)
    write_each_format(tmp_path, weights)
    np.save(tmp_path / "w.npy", form(weights))
    np.savez(tmp_path / "w.npz", form(weights))
    write_nir(tmp_path / "m.nir", form(weights))
    for name in ("m.nmc", "m.yaml", "m.nir"):
        y = nmc.load(tmp_path / name).run(X[2:3], engine="reference")
        assert y.tolist() == [[1, 1, 2]]


def calibrated(model, x):
    return nmc.Model(working_copy(model, None, x))


@pytest.mark.parametrize(
    "text",
    [
        "1\n0\n2\n",
        "\ufeffLabel\r\n1\r\n0\r\n2\r\n",
        "étiquette\n1.0\n0.0\n2.0\n",
        "sample;label\n0;1\n1;0\n2;2\n",
        '"","label"\n"1",1\n"2",0\n"3",2\n',
        "file,class\na.wav,1\nb.wav,0\nc.wav,2\n",
    ],
)
def test_labels_from_a_spreadsheet(tmp_path, text):
    (path := tmp_path / "mes étiquettes.CSV").write_bytes(text.encode())
    assert checked_labels(path, 3, 3).tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a,b\n0,1\n1,0\n", "one column called 'label'"), ("0\n1\n7\n", "from 0 to 2, found 7")],
)
def test_doubtful_labels_are_refused_by_name(tmp_path, text, cause):
    (path := tmp_path / "labels.csv").write_text(text)
    with pytest.raises(nmc.NmcError, match=f"labels.csv: .*{re.escape(cause)}"):
        checked_labels(path, 3, 3)
