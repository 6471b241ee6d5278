"""Run model.mlir with LLVM's mlir-opt and mlir-runner: python run.py X.npy Y.npy

It wraps the model in a loop that reads arguments from a pipe and writes the results to another.
"""

import math
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
try:
    import export_driver
    import numpy as np
    from stage_files import RunError
except ModuleNotFoundError as missing:
    sys.exit(f"error: {missing}; run: pip install numpy")

PASSES = [
    "--one-shot-bufferize=bufferize-function-boundaries"
    " function-boundary-type-conversion=identity-layout-map",
    "--buffer-deallocation-pipeline",
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-loops",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-math-to-libm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]
FUNCTION = re.compile(r'func\.func @("(\\.|[^"\\])*"|[\w$.]+)')
# Calls read or write until all bytes have passed, and ends the program when a pipe closes.
TRANSFER = """
func.func private @{call}(i32, i64, i64) -> i64
func.func private @nmc.{call}(%start: index, %bytes: i64) {{
  %file = arith.constant {file} : i32
  %zero = arith.constant 0 : i64
  %first = arith.index_cast %start : index to i64
  %all = scf.while (%done = %zero) : (i64) -> i64 {{
    %more = arith.cmpi slt, %done, %bytes : i64
    scf.condition(%more) %done : i64
  }} do {{
  ^turn(%done: i64):
    %at = arith.addi %first, %done : i64
    %left = arith.subi %bytes, %done : i64
    %moved = func.call @{call}(%file, %at, %left) : (i32, i64, i64) -> i64
    %closed = arith.cmpi sle, %moved, %zero : i64
    scf.if %closed {{
      func.call @_exit(%file) : (i32) -> ()
    }}
    %next = arith.addi %done, %moved : i64
    scf.yield %next : i64
  }}
  return
}}
"""
MAIN = """
func.func private @_exit(i32)
func.func @nmc.main() {
  scf.while : () -> () {
    %always = arith.constant true
    scf.condition(%always)
  } do {
    func.call @nmc.serve() : () -> ()
    scf.yield
  }
  return
}
"""


def tool(name: str) -> str:
    if found := shutil.which(f"{name}-22") or shutil.which(name):
        return found
    raise RunError(f"{name} is not on the PATH; on Debian, run: apt-get install mlir-22-tools")


def shapes(signature: dict) -> tuple[list, list]:
    """The shape and the element type of each argument, and of each result."""
    block = signature["over_time"]
    leading = [block["batch"], block["steps"]] if block else []
    states = [(shape, "f32") for shape in signature["states"]]
    takes, gives = (
        [(leading + port["shape"], "f32") for port in signature[side]] + states
        for side in ("inputs", "outputs")
    )
    return takes + [([], "i32")] * bool(block and block["resumes"]), gives


def wrapped(model: str, takes: list, gives: list) -> str:
    # The model's own name may be one of the C library's, such as malloc.
    model = FUNCTION.sub("func.func @nmc.model", model, 1)
    lines, types = [], {}
    for prefix, values in (("x", takes), ("y", gives)):
        for k, (shape, element) in enumerate(values):
            value = f"%{prefix}{k}"
            types[value] = kind = f"<{'x'.join([*map(str, shape), element])}>"
            lines += [
                f"{value}.memory = memref.alloc() : memref{kind}",
                f"{value}.start = memref.extract_aligned_pointer_as_index {value}.memory"
                f" : memref{kind} -> index",
                f"{value}.bytes = arith.constant {4 * math.prod(shape)} : i64",
            ]
    xs, ys = ([value for value in types if value[1] == prefix] for prefix in "xy")
    for x in xs:
        lines += [
            f"func.call @nmc.read({x}.start, {x}.bytes) : (index, i64) -> ()",
            f"{x} = bufferization.to_tensor {x}.memory restrict writable"
            f" : memref{types[x]} to tensor{types[x]}",
        ]
    given, found = (", ".join(f"tensor{types[value]}" for value in side) for side in (xs, ys))
    lines.append(
        f"{', '.join(ys)} = func.call @nmc.model({', '.join(xs)}) : ({given}) -> ({found})"
    )
    for y in ys:
        lines += [
            f"bufferization.materialize_in_destination {y} in writable {y}.memory"
            f" : (tensor{types[y]}, memref{types[y]}) -> ()",
            f"func.call @nmc.write({y}.start, {y}.bytes) : (index, i64) -> ()",
        ]
    serve = "\n  ".join(["func.func @nmc.serve() {", *lines, "return\n}"])
    transfers = TRANSFER.format(call="read", file=0) + TRANSFER.format(call="write", file=1)
    body, brace, location = model.rpartition("\n}")
    return body + transfers + serve + MAIN + brace + location


def load(model: str, signature: dict):
    (takes, gives), runner = shapes(signature), tool("mlir-runner")
    libraries = sorted(Path(runner).resolve().parents[1].glob("lib/libmlir_c_runner_utils.*"))
    scratch = tempfile.TemporaryDirectory()
    lowered = Path(scratch.name, "lowered.mlirbc")
    done = subprocess.run(
        [
            tool("mlir-opt"),
            *PASSES,
            "--mlir-print-op-on-diagnostic=false",
            "--emit-bytecode",
            "-o",
            lowered,
        ],
        input=wrapped(model, takes, gives).encode(),
        stderr=subprocess.PIPE,
    )
    if done.returncode:
        raise RunError(
            f"mlir-opt refuses model.mlir: {done.stderr[:1000].decode(errors='replace')}"
        )
    command = [runner, lowered, "-O2", "-e", "nmc.main", "--entry-point-result=void"]
    command += [f"--shared-libs={path}" for path in libraries[:1]]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def call(arrays: list) -> list:
        process.stdin.write(b"".join(x.tobytes() for x in arrays))
        process.stdin.flush()
        results = []
        for shape, _ in gives:
            if len(data := process.stdout.read(size := 4 * math.prod(shape))) < size:
                raise RunError(f"mlir-runner stopped with code {process.wait()}")
            results.append(np.frombuffer(data, np.float32).reshape(shape))
        scratch.cleanup()
        return results

    return call


if __name__ == "__main__":
    export_driver.main(load)
