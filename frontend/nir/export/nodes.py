"""Populations and weights as NIR's nodes. Forward Euler is undone to give time constants."""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ....dialects.arrays import Shape, Tensor
from ....dialects.neuron import Conv, Dense, Population, Projection
from ....lowering.neuron import algebra
from ....support.diagnostics import NmcError
from .. import metadata

Fields: TypeAlias = dict[str, Any]
"""A node's `type`, its arrays, and perhaps its `metadata`."""


# The rate that stands for no leak where NIR needs a time constant. In float32, 1 - rate is 1.
_NO_LEAK = 2.0**-30

_MOST_ENTRIES = 2**28


def neuron_node(op: Population, shape: Shape, dt: float) -> Fields:
    """The node for all of an integrator or a spiking population but its bias."""
    gain, drift, cuba = op.param("gain"), op.param("drift"), "syn_decay" in op.params
    fires = op.model.firing
    if not cuba:
        gain = gain * op.param("syn_gain")
    if not cuba and not drift.any() and np.all(op.param("decay") == 1):
        kind, arrays = "IF" if fires else "I", {"r": _narrowed(gain, dt)}
    else:
        tau = _time_constant(op, "decay", dt)
        rate = dt / tau.astype(np.float64)
        kind = "Cuba" * cuba + ("LIF" if fires else "LI")
        arrays = {"tau_mem" if cuba else "tau": tau}
        arrays |= {"r": _narrowed(gain, rate), "v_leak": _narrowed(drift, rate)}
    if cuba:
        arrays["tau_syn"] = tau = _time_constant(op, "syn_decay", dt)
        arrays["w_in"] = _narrowed(op.param("syn_gain"), dt / tau.astype(np.float64))
    extras: Fields = {}
    if "v_init" in op.params:
        extras[metadata.V_INIT] = op.param("v_init").astype(np.float32).reshape(shape)
    if fires:
        arrays["v_threshold"] = op.param("threshold").astype(np.float32)
        arrays["v_reset"] = op.param("v_reset").astype(np.float32)
        extras[metadata.RESET] = fires.reset
        if fires.max_spikes > 1:
            extras[metadata.MAX_SPIKES] = fires.max_spikes
        if "floor" in op.params:
            extras[metadata.V_FLOOR] = op.param("floor").astype(np.float32).reshape(shape)
    node: Fields = {"type": kind, **{key: array.reshape(shape) for key, array in arrays.items()}}
    return node | {"metadata": extras} if extras else node


def memoryless_node(gain: float, offset: Tensor | float, shape: Shape, dt: float) -> Fields:
    """`gain * x + offset`, as a neuron that forgets within a step."""
    return {
        "type": "LI",
        "tau": np.full(shape, dt),
        "r": np.full(shape, gain, np.float32),
        "v_leak": np.resize(np.asarray(offset, np.float32), shape),
    }


def beyond_nir(op: Population) -> list[str]:
    """The features of a population that NIR lacks, and that only the metadata records."""
    used = {
        "a first voltage other than 0": "v_init" in op.params,
        "a floor to the voltage": "floor" in op.params,
    }
    if op.model.firing:
        reset, max_spikes = op.model.firing
        used["reset by subtraction" if reset == "subtract" else f"the reset {reset}"] = (
            reset != "zero"
        )
        used["several spikes in a step"] = max_spikes > 1
    return [feature for feature, present in used.items() if present]


def _time_constant(op: Population, key: str, dt: float) -> Tensor:
    decay = op.param(key)
    if decay.max() > 1 or decay.min() <= -1:
        raise NmcError(f"'{op.symbol}' has a {key} beyond 1, which no time constant gives", op)
    tau = dt / np.maximum(1 - decay, _NO_LEAK)
    narrow = tau.astype(np.float32)
    return narrow if _same(1 - dt / narrow.astype(np.float64), decay) else tau


def _narrowed(product: Tensor, factor: Tensor | float) -> Tensor:
    """`product / factor`, in float32 unless only float64 gives the product back."""
    with np.errstate(over="ignore"):
        narrow = (exact := product / factor).astype(np.float32)
    return narrow if _same(narrow.astype(np.float64) * factor, product) else exact


def _same(first: Tensor, second: Tensor) -> bool:
    return np.array_equal(first.astype(np.float32), second.astype(np.float32))


@dataclass(frozen=True)
class Chain:
    """Nodes that follow one another, and the shape that comes out."""

    nodes: tuple[Fields, ...]
    shape: Shape

    def flattened(self, last: int = -1) -> "Chain":
        """With the axes up to `last` merged."""
        if (count := last % len(self.shape) + 1) == 1:
            return self
        node = {"type": "Flatten", "input_type": np.array(self.shape), "start_dim": 0}
        shape = (math.prod(self.shape[:count]), *self.shape[count:])
        return self.then(node | {"end_dim": last if last == -1 else count - 1}, shape)

    def then(self, node: Fields, shape: Shape) -> "Chain":
        return Chain((*self.nodes, node), shape)


def chain_of(op: Projection, shape: Shape) -> Chain:
    """The nodes of a projection. What is no scale, pool or convolution becomes a matrix."""
    start, weights = Chain((), shape), algebra.real_weights(op)
    if (factors := algebra.as_diagonal(weights)) is not None:
        scale = factors.astype(np.float32).reshape(shape)
        return start.then({"type": "Scale", "scale": scale}, shape)
    if isinstance(weights, Conv) and (chain := _sliding(weights, start)):
        return chain
    if math.prod(weights.shape) > _MOST_ENTRIES and not isinstance(weights, Dense):
        rows, columns = weights.shape
        raise NmcError(f"NIR holds these weights only as a full matrix, of {rows}x{columns}", op)
    matrix = weights.values if isinstance(weights, Dense) else weights.matrix().toarray()
    return start.flattened().then({"type": "Linear", "weight": matrix}, weights.shape[:1])


def _sliding(conv: Conv, chain: Chain) -> Chain | None:
    channels, rows, columns = conv.image
    along_a_line = rows == conv.result[1] == conv.window.size[0] == 1 and not conv.window.padding[0]
    if chain.shape[-2:] == (rows, columns) and len(chain.shape) >= 3:
        axes = 2
    elif along_a_line and chain.shape[-1:] == (columns,) and len(chain.shape) >= 2:
        axes = 1
    else:
        return None
    chain, window = chain.flattened(-1 - axes), conv.window
    result = (conv.result[0], *conv.result[-axes:])
    stride = np.array(window.stride[-axes:])
    plain = window.dilation == (1, 1) and window.padding[:2] == window.padding[2:]
    if axes == 2 and plain and conv.groups == channels == conv.result[0]:
        for kind, weight in (("SumPool2d", 1), ("AvgPool2d", 1 / math.prod(window.size))):
            if np.all(conv.values == np.float32(weight)):
                sizes = {"kernel_size": np.array(window.size), "stride": stride}
                padding = np.array(window.padding[:2])
                return chain.then({"type": kind, **sizes, "padding": padding}, result)
    if (square := _squared(conv, axes)) is None:
        return None
    kernel, padding = square
    numbers = {
        "input_shape": np.array(conv.image[-axes:]),
        "stride": stride,
        "padding": np.array(padding),
        "dilation": np.array(window.dilation[-axes:]),
    }
    node: Fields = {key: n if axes == 2 else int(n[0]) for key, n in numbers.items()}
    node |= {"weight": kernel, "groups": 1}
    node |= {"type": f"Conv{axes}d", "bias": np.zeros(result[0], np.float32)}
    return chain.then(node, result)


def _squared(conv: Conv, axes: int) -> tuple[Tensor, Shape] | None:
    """The kernel as one group, padded with zeros so that it is square and pads evenly."""
    window, chosen = conv.window, range(2 - axes, 2)

    def fit(axis: int, size: int) -> tuple[int, int, int] | None:
        spare, gap = size - window.size[axis], window.dilation[axis]
        for before in range(spare + 1):
            padding = window.padding[axis] + before * gap
            room = conv.image[1 + axis] + 2 * padding - (size - 1) * gap - 1
            if room // window.stride[axis] + 1 == conv.result[1 + axis]:
                return before, spare - before, padding
        return None

    least = max(window.size)
    for size in range(least, least + max(window.padding) + 2):
        if len(fits := [found for axis in chosen if (found := fit(axis, size))]) == axes:
            kernel = algebra.ungrouped(conv)
            kernel = kernel if axes == 2 else kernel[:, :, 0]
            widths = [(0, 0), (0, 0), *(found[:2] for found in fits)]
            return np.pad(kernel, widths), tuple(found[2] for found in fits)
    return None


def with_bias(chain: Chain, bias: Tensor) -> Chain | None:
    """The chain with `bias` added in its last node that has weights, if that can hold it."""
    nodes: list[Any] = list(chain.nodes)
    last = len(nodes) - 1 - (nodes[-1]["type"] == "Flatten")
    if nodes[last]["type"] == "Linear":
        nodes[last] = nodes[last] | {"type": "Affine", "bias": bias}
    elif nodes[last]["type"] in ("Conv1d", "Conv2d"):
        rows = bias.reshape(len(nodes[last]["bias"]), -1)
        if np.any(rows != rows[:, :1]):
            return None
        nodes[last] = nodes[last] | {"bias": rows[:, 0].copy()}
    else:
        return None
    return Chain(tuple(nodes), chain.shape)
