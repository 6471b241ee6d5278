"""ResNet-18 with its trained weights, against onnxruntime on the same ONNX file."""

import os
import tempfile
from functools import partial
from pathlib import Path

import harness
import numpy as np

import nmc

TITLE = "ResNet-18, batch 1"


def measure(rounds):
    runtime = harness.package("onnxruntime")
    for name in ("torch", "huggingface_hub"):
        harness.package(name)
    from support.resnet import export_onnx, resnet18

    def session(threads):
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
        return runtime.InferenceSession(path, options)

    with tempfile.TemporaryDirectory() as folder:
        try:
            path = export_onnx(resnet18(), Path(folder, "resnet18.onnx"))
        except OSError as error:
            raise harness.Missing(f"could not fetch the weights: {error}") from None
        sessions, program = {threads: session(threads) for threads in (1, 2)}, nmc.compile(path)
    x = np.random.default_rng(0).standard_normal((1, 3, 224, 224)).astype(np.float32)
    for threads, title in ((1, TITLE), (2, f"{TITLE}, two threads")):
        if threads > (os.cpu_count() or 1):
            raise harness.Missing("needs two cores")
        peer = partial(sessions[threads].run, None, {"input": x})
        ours = partial(program.run, x, threads=threads)
        check = harness.close(ours(), peer()[0], 1e-4)
        times = harness.best_of(rounds, harness.timed(peer), harness.timed(ours))
        yield harness.row(title, "onnxruntime", *times, 1, check)
