"""No command writes over a file that it reads."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from support.commands import call

GRAPH = """dt_ms: 1
populations:
  - {name: x, model: input, size: 2}
  - {name: y, model: if, size: 2}
connections:
  - {source: x, target: y, weights: WEIGHTS}
"""
RUN = "nmc run network.yaml -i x.npy"


@pytest.fixture
def folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.ones((1, 5, 2), np.uint8))
    np.save("w.npy", np.eye(2, dtype=np.float32))
    save_file({"w": np.eye(2, dtype=np.float32)}, "w.safetensors")
    for name, weights in ("network.yaml", "w.npy"), ("safe.yaml", "w.safetensors"):
        (tmp_path / name).write_text(GRAPH.replace("WEIGHTS", weights))
    os.link("x.npy", "hard.npy")
    os.link("x.npy", "x.html")
    os.symlink("network.yaml", "network.html")
    for link in "soft.npy", "link.nir":
        os.symlink("w.npy", link)
    for words in "compile network.yaml -t loihi2 -o out", "export network.yaml -o net.nir":
        assert call(capsys, "nmc", *words.split()).code == 0
    os.link("network.yaml", "network.mlir")
    shutil.copy("net.nir", "ir.mlir.bin")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "words",
    [
        *(
            f"{RUN} -o {name}"
            for name in ("x.npy", "hard.npy", "w.npy", "soft.npy", "out/../x.npy")
        ),
        *(f"{RUN} -o y.npy --profile-jsonl {name}" for name in ("network.yaml", "w.npy", "x.npy")),
        "nmc run safe.yaml -i x.npy -o y.npy --profile-jsonl w.safetensors",
        "nmc run out -i x.npy -o out/arrays/0.npy",
        "nmc compile net.nir -t cpu -o new --calibrate x.npy --profile-jsonl x.npy",
        "nmc verify net.nir -t cpu -i x.npy --reference w.npy --profile-jsonl w.npy",
        "nmc export net.nir -o net.nir",
        "nmc export network.yaml -o link.nir",
        "nmc report out -i x.npy -o x.html",
        "nmc report out -i x.npy -o network.html",
        "nmc estimate network.yaml -t loihi2 -i x.npy --sanafe .",
        "nmc-opt network.yaml -o network.mlir",
        "nmc-opt net.nir --emit nir -o net.nir",
        "nmc-opt ir.mlir.bin -o ir.mlir",
        "nmc-opt net.nir --calibrate x.npy --profile-jsonl x.npy",
    ],
)
def test_a_file_that_is_read_is_kept(folder, capsys, words):
    before, done = contents(folder), call(capsys, *words.split())
    assert done.code == 2 and "will not write over it" in done.err
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("name", "message"), [("hard.npy", "will not write over it"), ("y.csv", "expected a .npy")]
)
def test_an_artifacts_script_keeps_them_too(folder, capsys, name, message):
    assert call(capsys, "nmc", "compile", "net.nir", "-t", "wasm", "-o", "web").code == 0
    before, words = contents(folder), [sys.executable, "-B", "web/run.py", "x.npy", name]
    assert message in subprocess.run(words, capture_output=True, text=True).stderr
    assert contents(folder) == before


def test_two_outputs_cannot_share_a_file(folder, capsys):
    done = call(capsys, *f"{RUN} -o y.npy --profile-jsonl y.npy".split())
    assert done.code == 2 and "name the same file" in done.err


def test_earlier_outputs_are_replaced_and_profiles_grow(folder, capsys):
    sizes = []
    for _ in range(2):
        assert call(capsys, *f"{RUN} -o y.npy --profile-jsonl p.jsonl".split()).code == 0
        sizes.append(len(list(map(json.loads, (folder / "p.jsonl").read_text().splitlines()))))
    assert 0 < 2 * sizes[0] == sizes[1] and np.load("y.npy").any()
