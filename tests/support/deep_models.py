"""Files of many small layers, in a chain or side by side, whose sizes and parameters all differ."""

import itertools
import json

import numpy as np

INPUTS = 16


def _layers(count, chained):
    """Each one's name, source, weights and time constant. Sums of quarters are exact."""
    rng, before = np.random.default_rng(0), ("x", INPUTS)
    for name in (f"p{k}" for k in range(count)):
        (source, inputs), size = before, int(rng.integers(8, 40))
        weights = np.zeros((size, inputs))
        # The strong synapse keeps the two thousandth layer active.
        for weight in (-0.25, 0.25, 1.75):
            weights[np.arange(size), rng.integers(0, inputs, size)] = weight
        yield name, source, weights, round(rng.uniform(0.01, 0.03), 4)
        before = (name, size) if chained else before


def spikes(steps=20):
    return (np.random.default_rng(1).random((1, steps, INPUTS)) < 0.4).astype(np.uint8)


def description(folder, count, chained=True):
    populations, connections = [{"name": "x", "size": INPUTS, "model": "input"}], []
    for name, source, weights, tau in _layers(count, chained):
        params = {"tau_ms": 1000 * tau, "v_threshold": 1}
        populations.append({"name": name, "size": len(weights), "model": "lif", "params": params})
        connections.append({"pre": source, "post": name, "weight": weights.tolist()})
    graph = {"dt_ms": 1, "populations": populations, "connections": connections}
    (path := folder / f"{count}.json").write_text(json.dumps(graph))
    return path


def onnx_layers(folder, count):
    """A chain of dense layers with ReLU, all of one size."""
    import onnx
    from onnx import helper, numpy_helper

    rng, names = np.random.default_rng(0), ["x", *(f"p{k}" for k in range(count))]
    nodes, arrays = [], []
    for source, name in itertools.pairwise(names):
        weights = np.eye(INPUTS)[rng.permutation(INPUTS)] * 0.9 + rng.normal(0, 0.01, (INPUTS,) * 2)
        for key, values in {"w": weights, "b": rng.uniform(0, 0.2, INPUTS)}.items():
            arrays.append(numpy_helper.from_array(values.astype(np.float32), name + key))
        nodes.append(helper.make_node("Gemm", [source, f"{name}w", f"{name}b"], [f"{name}z"]))
        nodes.append(helper.make_node("Relu", [f"{name}z"], [name]))
    takes, gives = ([helper.make_tensor_value_info(names[k], 1, [1, INPUTS])] for k in (0, -1))
    graph = helper.make_graph(nodes, "layers", takes, gives, arrays)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, path := folder / f"{count}.onnx")
    return path
