"""akida.json and its arrays: each layer as a call of BrainChip's API, with its variables."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import IntAttr, ModuleOp
from xdsl.ir import Operation

from ...artifact.networks import (
    NETWORK,
    Document,
    describe_network,
    read_network,
    require_converted,
)
from ...artifact.store import ArrayStore, copy_scripts, load_document, save_document
from ...dialects import akida
from ...dialects.arrays import Array, Shape, Tensor
from ...dialects.models import networks_in
from ...dialects.neuron import Conv, NetworkOp, Population, Projection, Source
from ...dialects.window import Window
from ...interpreter.execution.runner import Runner
from ...lowering.neuron import algebra

LAYERS = "akida.json"
_TRIALS = 4


def write(module: ModuleOp, folder: Path) -> None:
    (network,), store = networks_in(module), ArrayStore(folder)
    require_converted(network)
    entries: list[Document] = []
    for source, weights, layer in akida.sequence_of(network):
        if isinstance(layer.model, akida.Maximum):
            entries[-1]["arguments"] |= {"pool_size": [2, 2], "pool_type": "Max"}
        else:
            entries.append(_describe(source, weights, layer, store))
    x, y = _trials(network)
    document = {
        "input_shape": x.shape[1:],
        "input_bits": akida.bits_of(akida.sequence_of(network)[0][0]),
        "layers": entries,
        "trials": {"inputs": store.save(Array.of(x)), "outputs": store.save(Array.of(y))},
    }
    save_document(folder / LAYERS, document)
    save_document(folder / NETWORK, describe_network(network))
    copy_scripts(folder, Path(__file__).parent / "scripts" / "build.py")


def _describe(source: Source, op: Projection, layer: Population, store: ArrayStore) -> Document:
    values, filters = op.weights.values.astype(np.int8), layer.signal.shape[0]
    arguments: dict[str, Any] = {"name": layer.symbol, "weights_bits": op.bits}
    if isinstance(op.weights, Conv):
        kind = "Input" * (akida.bits_of(source) == akida.IMAGE_BITS) + "Convolutional"
        window, stored = op.weights.window, values.transpose(2, 3, 1, 0)
        same = window.padding == akida.same_padding(op.weights.image, *_size_and_stride(window))
        arguments |= {"filters": filters, "kernel_size": window.size}
        arguments |= {"kernel_stride": window.stride, "padding": "Same" if same else "Valid"}
    else:
        kind, arguments["units"] = "FullyConnected", filters
        channels_last = values.reshape(filters, *source.signal.shape).transpose(2, 3, 1, 0)
        stored = channels_last.reshape(1, 1, -1, filters)
    variables: dict[str, Tensor] = {"weights": stored}
    arguments["activation"] = isinstance(layer.model, akida.Activation)
    if isinstance(layer.model, akida.Activation):
        arguments["act_bits"] = layer.model.bits.data
        for key, dtype in (("threshold", np.int32), ("act_step", np.float32)):
            variables[key] = layer.param(key).reshape(filters, -1)[:, 0].astype(dtype)
    saved = {key: store.save(Array.of(np.ascontiguousarray(x))) for key, x in variables.items()}
    return {"type": kind, "arguments": arguments, "variables": saved}


def _size_and_stride(window: Window) -> tuple[int, int]:
    return window.size[0], window.stride[0]


def _trials(network: NetworkOp) -> tuple[Tensor, Tensor]:
    """Random inputs and what nmc makes of them, channels last, for build.py to compare."""
    runner = Runner(ModuleOp([network.clone()]), "reference")
    port, rng = runner.inputs[0], np.random.default_rng(0)
    assert port.range is not None
    shape = _TRIALS, 1, *port.shape
    x = rng.integers(0, port.range[1] + 1, shape) * (rng.random(shape) < 0.3)
    y: Any = runner.run(x)
    x, y = (np.ascontiguousarray(np.moveaxis(values[:, 0], 1, -1)) for values in (x, y))
    return x.astype(np.uint8), y.astype(np.int32)


def read(folder: Path) -> ModuleOp:
    document = load_document(folder / LAYERS)

    def build(ports: Document, store: ArrayStore) -> Iterator[Operation]:
        source, (*grid, channels) = ports["inputs"][0]["name"], document["input_shape"]
        image: Shape = (channels, *grid)
        for entry in document["layers"]:
            given = entry["arguments"]
            variables = {key: store.load(x).values for key, x in entry["variables"].items()}
            weights, layer = _build(entry["type"], given, variables, source, image)
            source, image = layer.symbol, layer.signal.shape
            yield from (weights, layer)
            if "pool_size" in given:
                window = akida.pool_weights(image)
                yield akida.WeightsOp(source, source := f"{source}.pool", window, bits=1)
                maximum = akida.Maximum(IntAttr(given["act_bits"]))
                yield akida.LayerOp(source, image := window.result, maximum)

    return read_network(folder, build, blame=folder / LAYERS)


def _build(
    kind: str, given: Document, variables: dict[str, Tensor], source: str, image: Shape
) -> tuple[Operation, Population]:
    name, stored = given["name"], variables.pop("weights")
    if kind == "FullyConnected":
        matrix = stored.reshape(*image[1:], image[0], -1).transpose(3, 2, 0, 1)
        weights, shape = algebra.dense(matrix.reshape(len(matrix), -1)), (len(matrix), 1, 1)
    else:
        window = Window(stored.shape[:2], tuple(given["kernel_stride"]))
        if given["padding"] == "Same":
            padding = akida.same_padding(image, *_size_and_stride(window))
            window = Window(window.size, window.stride, padding)
        weights = Conv.of(np.ascontiguousarray(stored.transpose(3, 2, 0, 1)), image, window)
        shape = weights.result
    model = akida.Activation(IntAttr(given["act_bits"])) if given["activation"] else None
    params = {k: Array.per_neuron(np.repeat(v, math.prod(shape[1:]))) for k, v in variables.items()}
    return (
        akida.WeightsOp(source, name, weights, bits=given["weights_bits"]),
        akida.LayerOp(name, shape, model or akida.Potential(), params),
    )
