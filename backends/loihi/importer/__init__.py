"""Imports lava-dl's netx files as networks of integers, as docs/guides/netx.md says."""

import math
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from ....dialects.arrays import Array, Shape, Tensor, narrowest_integer
from ....dialects.loihi import set_bits
from ....dialects.loihi.neurons import SUM_LIMIT
from ....dialects.meta import add_notes
from ....dialects.neuron import (
    Conv,
    Dense,
    InputOp,
    NetworkOp,
    OutputOp,
    PopulationOp,
    ProbeOp,
    ProjectionOp,
    Signal,
    Source,
    Weights,
)
from ....dialects.neuron.models import BINARY, Range
from ....dialects.syntax import shape_text
from ....dialects.text import verify
from ....dialects.window import Window
from ....lowering.neuron import algebra
from ....lowering.quantise.input_range import UNDECLARED
from ....support.diagnostics import NmcError, file_location
from ....support.limits import MAX_DELAY
from .neurons import is_readout, population
from .reading import Layer, read_layers

_INPUT, _OUTPUT = "input", "output"
_COUNTS: Range = (0, 255)
_SUMS: Range = (-SUM_LIMIT, SUM_LIMIT - 1)
_WEIGHTS: Range = (-256, 255)
_IMAGES, _MATRICES = ("conv", "pool"), ("dense", "dense_rec", "dense_comp")


def import_netx(path: Path, dt: float, shape: Shape | None) -> ModuleOp:
    """`shape` is the input's, for a file that leaves it open."""
    chain = _Chain(shape)
    for layer in read_layers(str(path)):
        try:
            chain.add(layer)
        except VerifyException as error:
            raise layer.error(str(error)) from None
    network = NetworkOp(path.stem, dt, chain.finished())
    network.location = file_location(str(path))
    verify(module := ModuleOp([network]))
    add_notes(module, (("assumed", *note) for note in chain.notes.items()))
    return module


class _Chain:
    """The layers so far. Each connection takes a tick, as in Lava."""

    def __init__(self, shape: Shape | None) -> None:
        self.ops, self.notes = list[Operation](), dict[str, str]()
        self._shape = shape
        """Of the signal that the next layer reads, if that is known."""
        self._last: Source | None = None
        self._late: Tensor | None = None
        """The delay of each neuron of the last layer, which the next synapses take on."""

    def add(self, layer: Layer) -> None:
        kind = layer.text("type")
        if kind == "input" and self._last is None:
            self._add_input(layer)
        elif kind in (*_IMAGES, *_MATRICES):
            self._add_layer(layer, kind)
        elif kind != "flatten":
            hint = f"nmc reads a first layer 'input', then {', '.join((*_MATRICES, *_IMAGES))}"
            raise layer.error(f"netx builds no '{kind}' layer here", f"{hint} and flatten")

    def finished(self) -> list[Operation]:
        if not isinstance(last := self._last, PopulationOp):
            raise NmcError("expected at least one layer of neurons, found none")
        if self._late is not None:
            raise NmcError("the last layer delays its own spikes, which Lava cannot", last)
        if not is_readout(last):
            return [*self.ops, OutputOp(_OUTPUT, last.symbol, last.signal.shape)]
        self.notes[last.symbol] = "its voltage is the output, as its threshold is out of reach"
        return [*self.ops, ProbeOp(_OUTPUT, last.symbol, "voltage")]

    def _put(self, layer: Layer, op: Source | ProjectionOp) -> None:
        op.location = layer.location
        self.ops.append(op)

    def _add_input(self, layer: Layer) -> None:
        if "shape" in layer or "neuron/type" in layer:
            self._shape = layer.sizes("shape")
        if "neuron/type" in layer and self._shape:
            self._put(layer, InputOp(_INPUT, Signal.of(self._shape, _SUMS)))
            self._put(layer, neurons := population(layer, self._shape))
            wires = algebra.diagonal(1, neurons.size)
            self._put(layer, _projection(_INPUT, layer.name, wires).changed(delay=0))
            self._last = neurons
            if "weight" in layer or "bias" in layer:
                weight, bias = (
                    layer.integers(key).flat[0] if key in layer else usual
                    for key, usual in (("weight", 64), ("bias", 0))
                )
                text = f"it takes whole numbers, as in Lava; SLAYER's were {weight} * x + {bias}"
                self.notes[layer.name] = text

    def _add_layer(self, layer: Layer, kind: str) -> None:
        shape = layer.sizes("shape")
        neurons = population(layer, shape if kind in _IMAGES else (math.prod(shape),))
        keys = ["weight/real", "weight/imag"] if "weight/real" in layer else ["weight"]
        if len(keys) > len(neurons.model.inputs):
            raise layer.error("it has complex weights, but its neurons do not resonate")
        parts = [
            self._kernel(layer, key, shape)
            if kind in _IMAGES
            else _matrix(layer, key, neurons.size)
            for key in keys
        ]
        source = self._source(layer, parts[0], neurons)
        own, late = _delays(layer, kind, neurons, source.size)
        self._put(layer, neurons)
        for receptor, weights in enumerate(parts):
            op = _projection(source.symbol, layer.name, weights).changed(receptor=receptor)
            self._put(layer, _delayed(op, own, self._late))
        if kind == "dense_rec":
            weights = _matrix(layer, "weight_rec", neurons.size)
            self._put(layer, _projection(layer.name, layer.name, weights))
        if late is not None:
            text = "its delays hold back the spikes that leave it, as in SLAYER and unlike Lava"
            self.notes[layer.name] = text
        self._last, self._shape, self._late = neurons, neurons.signal.shape, late

    def _source(self, layer: Layer, weights: Weights, neurons: PopulationOp) -> Source:
        shape = self._shape or (weights.image if isinstance(weights, Conv) else weights.shape[1:])
        if weights.shape[1] != math.prod(shape):
            found = f"found {weights.shape[1]}"
            raise layer.error(f"expected weights for inputs of {shape_text(shape)}, {found}")
        if self._last is not None:
            return self._last
        limits = _COUNTS if neurons.signal.range == BINARY else _SUMS
        self._put(layer, port := InputOp(_INPUT, Signal.of(shape, limits)))
        if limits == _COUNTS:
            port.attributes[UNDECLARED] = UnitAttr()
        return port

    def _kernel(self, layer: Layer, key: str, shape: Shape) -> Conv:
        kernel = layer.integers(key, _WEIGHTS)
        if kernel.ndim < 4 or kernel.size != math.prod(kernel.shape[:4]) or len(shape) != 3:
            found = f"{shape_text(kernel.shape)} and {shape_text(shape)}"
            raise layer.error(
                f"expected a kernel of four axes and an image of three, found {found}"
            )
        kernel, pools = kernel.reshape(kernel.shape[:4]), layer.text("type") == "pool"
        stride, padding, dilation = (
            layer.pair("stride"),
            layer.pair("padding", 0),
            layer.pair("dilation"),
        )
        window = Window(kernel.shape[2:], stride, padding * 2, dilation)
        groups = shape[0] if pools else layer.sizes("groups")[0]
        channels = len(kernel[0]) * groups
        spans = [(shape[1 + a] - 1) * stride[a] + window.extent[a] - 2 * padding[a] for a in (0, 1)]
        if self._shape is None and max(stride) > 1:
            raise layer.error(
                "the file does not give the size of its input, and a stride leaves that open",
                f"give it, as in --shape {shape_text((channels, *spans))}",
            )
        image = self._shape or (channels, *spans)
        image = (*[1] * (3 - len(image)), *image)
        if pools and len(image) == 3:
            # SLAYER fills the last window with zeros.
            ends = (
                padding[a] + max(0, min(stride[a] - 1, spans[a] - image[1 + a])) for a in (0, 1)
            )
            window = Window(window.size, stride, (*padding, *ends), dilation)
            kernel = np.tile(kernel, (image[0], 1, 1, 1))
        if (conv := Conv.of(kernel, image, window, groups)).result != shape:
            raise layer.error(
                f"its kernel turns {shape_text(image)} into {shape_text(conv.result)}, "
                f"but its 'shape' is {shape_text(shape)}"
            )
        return conv


def _matrix(layer: Layer, key: str, rows: int) -> Dense:
    values = layer.integers(key, _WEIGHTS)
    if values.size % rows or (values.ndim > 1 and len(values) != rows):
        raise layer.error(f"expected '{key}' to have {rows} rows, found {shape_text(values.shape)}")
    return Dense(Array.of(values.reshape(rows, -1)))


def _projection(pre: str, post: str, weights: Weights) -> ProjectionOp:
    """The same integers in the fewest bits."""
    values = weights.values.astype(np.int32)
    used = set_bits(values) or 1
    values = values >> (exponent := (used & -used).bit_length() - 1)
    low, high = (int(end(values, initial=0)) for end in (np.min, np.max))
    narrow = weights.with_values(values.astype(narrowest_integer(low, high)))
    return ProjectionOp(pre, post, narrow, 1, exponent, max(2, max(high, ~low).bit_length() + 1))


def _delays(
    layer: Layer, kind: str, neurons: PopulationOp, sources: int
) -> tuple[Tensor | None, Tensor | None]:
    """The delays of its synapses, which broadcast to a matrix; and those of its neurons' spikes."""
    if not layer.flag("delay"):
        return None, None
    steps, size = layer.integers("delay", (0, MAX_DELAY // 4)), neurons.size
    if kind not in _IMAGES and kind != "dense_rec":
        if steps.shape == (size, sources):
            return steps, None
        if steps.ndim < 2 and steps.size in (1, size, sources):
            return steps.reshape(-1, 1) if steps.size == size else steps.reshape(1, -1), None
    elif steps.ndim < 2 and steps.size in (1, neurons.signal.shape[0], size):
        return None, np.repeat(steps, size // steps.size)
    raise layer.error(
        f"expected a delay for each of {size} neurons, found {shape_text(steps.shape)}"
    )


def _delayed(op: ProjectionOp, *parts: Tensor | None) -> ProjectionOp:
    if not (given := [steps for steps in parts if steps is not None]):
        return op
    if not any(np.ptp(steps) for steps in given):
        return op.changed(delay=op.delay + sum(int(steps.flat[0]) for steps in given))
    synapses = op.synapses()
    each = (np.broadcast_to(x, op.weights.shape)[synapses.targets, synapses.sources] for x in given)
    return op.holding(synapses._replace(delays=sum(each, synapses.delays)))
