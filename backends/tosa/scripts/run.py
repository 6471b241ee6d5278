"""Run model.mlir on Arm's TOSA reference model: python run.py X.npy Y.npy

It needs `pip install tosa-tools==2026.11.0`.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

sys.dont_write_bytecode = True
INSTALL = "run: pip install tosa-tools==2026.11.0"
try:
    import export_driver
    import numpy as np
    from stage_files import RunError, read_unchanged
except ModuleNotFoundError as missing:
    sys.exit(f"error: {missing}; {INSTALL}")

TARGET = "specification_version=1.0 level=8k profiles=pro_int extensions=int16"


def call(folder: Path, name: str, *arguments: str) -> None:
    places = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    if not (tool := shutil.which(name, path=places)):
        raise RunError(f"{name} is not installed; {INSTALL}")
    done = subprocess.run([tool, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RunError(f"{name} failed: {(done.stderr or done.stdout).strip()[:1000]}")


def encode(port: dict, x: np.ndarray) -> np.ndarray:
    if np.isnan(x).any():
        raise RunError(f"input '{port['name']}' holds NaN, which no integer stands for")
    limits = np.iinfo(port["dtype"])
    counts = np.rint(np.atleast_1d(x).astype(np.float64) / port["scale"]) + port["zero_point"]
    counts = np.clip(counts, limits.min, limits.max).astype(port["dtype"])
    return np.ascontiguousarray(counts.transpose(port["order"]))


def decode(port: dict, counts: np.ndarray) -> np.ndarray:
    values = (counts.astype(np.float64) - port["zero_point"]) * port["scale"]
    return values.astype(np.float32).transpose(np.argsort(port["order"])).reshape(port["shape"])


def load(folder: Path, model: str, signature: dict):
    # After an edit, the scales of the ports may no longer hold.
    read_unchanged(Path(__file__).resolve().parent / "model.mlir")
    (folder / "model.mlir").write_text(model, encoding="utf-8")
    checks = f"--tosa-attach-target={TARGET}", "--tosa-validate"
    call(folder, "tosa-opt", "model.mlir", *checks, "-o", "valid.mlir")
    call(folder, "tosa-translate", "--serialize", "valid.mlir", "-o", "model.tosa")
    takes = {f"TosaInput_{k}": port for k, port in enumerate(signature["inputs"])}
    gives = {f"TosaOutput_{k}": port for k, port in enumerate(signature["outputs"])}
    test = {"tosa_file": "model.tosa"}
    for side, names in (("ifm", takes), ("ofm", gives)):
        test |= {f"{side}_name": list(names), f"{side}_file": [f"{name}.npy" for name in names]}
    (folder / "test.json").write_text(json.dumps(test), encoding="utf-8")

    def run(arrays: list) -> list:
        for (name, port), x in zip(takes.items(), arrays, strict=True):
            np.save(folder / f"{name}.npy", encode(port, x))
        call(folder, "tosa_reference_model", "--test_desc", "./test.json")
        return [decode(port, np.load(folder / f"{name}.npy")) for name, port in gives.items()]

    return run


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        export_driver.main(partial(load, Path(scratch)))
