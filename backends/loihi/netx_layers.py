"""A network as the chain of layers that lava-dl's netx can build, if it is one."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np

from ...dialects.arrays import Shape, Tensor
from ...dialects.loihi import STATE_SHIFT, CompartmentsOp, Cuba, SynapsesOp, set_bits
from ...dialects.neuron import Conv, InputOp, NetworkOp, OutputOp, Projection, Source
from ...dialects.window import Window
from ...lowering.neuron import algebra
from .processes import fits_conv, needs_arrays

LARGEST_WEIGHT = 254
_LARGEST_MATRIX = 1 << 25
_NETX_BIAS_EXP = 6


class Inexpressible(Exception):
    """The reason why no netx file could give the same spikes."""


@dataclass
class Layer:
    """One netx layer. Its *units* are neurons if it is dense, and channels if it is convolutional.

    Weights have no exponent here, and the units on their first two axes.
    """

    name: str
    shape: Shape
    weight: Tensor
    fields: dict[str, Tensor]
    """du, dv, vth and bias, each in the layer's shape."""
    window: Window | None = None
    image: Shape = ()
    recurrent: Tensor | None = None
    ticks: Tensor | None = None
    """Each synapse's delay, unless all take one tick."""
    drives: dict[int, Tensor] = field(default_factory=dict[int, Tensor])
    """Input to each unit that begins at a tick and never ends."""

    def drive(self, start: int, amounts: Tensor) -> None:
        self.drives[start] = self.drives.get(start, np.zeros_like(amounts)) + amounts


def as_chain(network: NetworkOp) -> list[Layer]:
    inputs, outputs = network.all(InputOp), network.all(OutputOp)
    if len(inputs) != 1 or len(outputs) != 1:
        raise Inexpressible(
            f"netx takes one input and one output, found {len(inputs)} and {len(outputs)}"
        )
    sources, incoming = network.sources, network.incoming()
    clocks = {op.symbol for op in network.all(CompartmentsOp) if _is_clock(op, incoming[op.symbol])}
    path: list[Source] = [sources[outputs[0].watched]]
    while not isinstance(path[0], InputOp):
        name = path[0].symbol
        feeds = {op.pre for op in incoming[name]} - clocks - {name}
        if len(feeds) != 1:
            raise Inexpressible(f"netx builds chains only, and '{name}' has {len(feeds)} sources")
        if (previous := sources[feeds.pop()]) in path:
            raise Inexpressible(f"netx builds chains only, and '{name}' lies on a longer loop")
        path.insert(0, previous)
    if len(path) == 1:
        raise Inexpressible("there is no neuron between the input and the output")

    layers: list[Layer] = []
    for previous, op in itertools.pairwise(path):
        if not (isinstance(op, CompartmentsOp) and isinstance(op.model, Cuba)):
            raise Inexpressible(f"netx has no graded relay such as '{op.symbol}'")
        if needs_arrays(op):
            raise Inexpressible(
                f"netx builds Lava's LIF, which has one du, dv and vth, and '{op.symbol}' has more"
            )
        edges = [edge for edge in incoming[op.symbol] if isinstance(edge, SynapsesOp)]
        forward = [edge for edge in edges if edge.pre == previous.symbol]
        loops = [edge for edge in edges if edge.pre == op.symbol]
        biases = [edge for edge in edges if edge.pre in clocks]
        layer = None if loops else _convolutional(op, forward, biases, previous, layers[-1:])
        layers.append(layer or _dense(op, forward, loops, biases))
    return layers


def _is_clock(op: CompartmentsOp, incoming: list[Projection]) -> bool:
    if incoming or op.size != 1 or not isinstance(op.model, Cuba):
        return False
    return _bias(op)[0] > op.param("vth")[0] * 2**STATE_SHIFT


def _bias(op: CompartmentsOp) -> Tensor:
    mantissa, exponent = (
        op.param(key) if key in op.params else np.zeros(op.size)
        for key in ("bias_mant", "bias_exp")
    )
    return mantissa * 2**exponent


def _fields(op: CompartmentsOp, shape: Shape) -> dict[str, Tensor]:
    bias = _bias(op) / 2**_NETX_BIAS_EXP
    if np.any(bias % 1) or bias.min() < -4096 or bias.max() > 4095:
        raise Inexpressible(f"the bias of '{op.symbol}' does not fit netx's fixed exponent of 6")
    fields = {key: op.param(key) for key in ("du", "dv", "vth")} | {"bias": bias}
    return {key: values.astype(np.int32).reshape(shape) for key, values in fields.items()}


def _scaled(values: Tensor, exponent: int) -> Tensor:
    whole = values.astype(np.int32)
    return whole << exponent if exponent >= 0 else whole >> -exponent


def _whole_weights(op: SynapsesOp, values: Tensor) -> Tensor:
    if op.exponent < 0 and set_bits(values) % (1 << -op.exponent):
        raise Inexpressible(f"netx has no weight exponent, and '{op.post}' has fractional weights")
    return _scaled(values, op.exponent)


def _matrix(op: SynapsesOp) -> Tensor:
    if math.prod(op.weights.shape) > _LARGEST_MATRIX:
        raise Inexpressible(
            f"netx stores full matrices, and the one into '{op.post}' would have "
            f"{math.prod(op.weights.shape)} entries; nmc writes at most {_LARGEST_MATRIX}"
        )
    return op.weights.matrix().toarray()


def _drives(biases: list[SynapsesOp]) -> dict[int, Tensor]:
    drives: dict[int, Tensor] = {}
    for op in biases:
        drives[op.delay] = drives.get(op.delay, 0) + _scaled(_matrix(op)[:, 0], op.exponent)
    return drives


def _dense(
    op: CompartmentsOp,
    forward: list[SynapsesOp],
    loops: list[SynapsesOp],
    biases: list[SynapsesOp],
) -> Layer:
    by_delay: dict[int, Tensor] = {}
    for edge in forward:
        by_delay[edge.delay] = by_delay.get(edge.delay, 0) + _whole_weights(edge, _matrix(edge))
    weight = np.zeros(forward[0].weights.shape, np.int32)
    ticks = np.ones(weight.shape, np.int8)
    for delay, part in by_delay.items():
        if np.any((weight != 0) & (part != 0)):
            raise Inexpressible(
                f"netx has one synapse per pair of neurons, and '{op.symbol}' needs several delays"
            )
        weight += part
        ticks[part != 0] = delay
    layer = Layer(op.symbol, (op.size,), weight, _fields(op, (op.size,)), drives=_drives(biases))
    layer.ticks = ticks if ticks.max() > 1 else None
    if loops:
        if layer.ticks is not None or any(edge.delay > 1 for edge in loops):
            raise Inexpressible(f"netx cannot delay the synapses of the recurrent '{op.symbol}'")
        parts = (_whole_weights(edge, _matrix(edge)) for edge in loops)
        layer.recurrent = sum(parts, np.zeros((op.size, op.size), np.int32))
    return layer


def inner_tap(conv: Conv) -> tuple[int, int] | None:
    """A place in the kernel that never lies over padding."""
    rows, columns = (np.flatnonzero((conv.taps(axis) >= 0).all(axis=0)) for axis in (0, 1))
    return (int(rows[0]), int(columns[0])) if rows.size and columns.size else None


def _convolutional(
    op: CompartmentsOp,
    forward: list[SynapsesOp],
    biases: list[SynapsesOp],
    source: Source,
    before: list[Layer],
) -> Layer | None:
    """None where netx's convolution would not be exact; a full matrix may still be."""
    edge, conv = forward[0], forward[0].weights
    if len(forward) > 1 or edge.delay > 1 or not isinstance(conv, Conv):
        return None
    if before and before[0].shape != conv.image:
        return None
    # Without groups, so that a clock channel can reach every output.
    kernel = _whole_weights(edge, algebra.ungrouped(conv))
    drives = {start: row.reshape(len(kernel), -1) for start, row in _drives(biases).items()}
    if not fits_conv(Conv.of(kernel, conv.image, conv.window), source.signal):
        return None
    if any(np.any(rows != rows[:, :1]) for rows in drives.values()):
        return None
    layer = Layer(op.symbol, conv.result, kernel, _fields(op, conv.result), conv.window, conv.image)
    layer.drives = {start: rows[:, 0] for start, rows in drives.items()}
    return layer
