"""One small layer, in every format that nmc reads."""

import itertools
import json

import nir
import numpy as np
import yaml
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import save_file

import nmc
from nmc.artifact.printed_ir import write_module

W = np.array([[1, 0], [0, 2], [1, 1]], np.float32)
MODEL = 'model m(x: f32[time, 2], dt = 1e-3) {\n  return linear(x, load("w.npy"))\n}\n'
GRAPH = """dt_ms: 1
populations: [{name: x, size: 2, model: input}, {name: y, size: 3, model: li}]
connections: [{pre: x, post: y, weight: w.npy}]
"""


def write_nir(path, weights=W, after=None):
    nodes = {"x": nir.Input(np.array([2])), "w": nir.Linear(weights)}
    nodes |= ({"n": after} if after else {}) | {"y": nir.Output(np.array([len(weights)]))}
    nir.write(path, nir.NIRGraph(nodes, [*itertools.pairwise(nodes)], type_check=False))


def onnx_model(weights=W):
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [4, 2])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [4, 3])
    product = helper.make_node("Gemm", ["x", "w"], ["y"], transB=1)
    graph = helper.make_graph([product], "m", [x], [y], [numpy_helper.from_array(weights, "w")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def write_stored(path):
    """IR whose weights are long enough for a side file."""
    rows = np.tile(W, (20, 1)).tolist()
    write_module(nmc.load(MODEL.replace('load("w.npy")', str(rows))).module, path)


def write_each_format(folder, weights):
    """Gives the model to load for each file."""
    np.save(folder / "w.npy", weights)
    np.savez_compressed(folder / "w.npz", w=weights)
    save_file({"w": weights}, folder / "w.safetensors")
    write_nir(folder / "m.nir", weights)
    (folder / "m.onnx").write_bytes(onnx_model(weights).SerializeToString())
    texts = {"m.nmc": MODEL, "m.yaml": GRAPH.replace("w.npy", "w.npz")}
    texts["m.json"] = json.dumps(yaml.safe_load(GRAPH.replace("w.npy", "w.safetensors")))
    for name, text in texts.items():
        (folder / name).write_text(text)
    models = {name: name for name in (*texts, "m.nir", "m.onnx")}
    if np.isfinite(weights).all():
        write_stored(folder / "m.mlir")
        models |= {"m.mlir": "m.mlir", "m.mlir.bin": "m.mlir"}
    return models | {"w.npy": "m.nmc", "w.npz": "m.yaml", "w.safetensors": "m.json"}
