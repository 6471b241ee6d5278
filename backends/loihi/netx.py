"""What Lava's processes compute exactly, and the HDF5 file that lava-dl's netx builds them from.

The file is written only where it gives the same spikes.
"""

import importlib
import io
import itertools
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...dialects.arrays import Shape, Tensor
from ...dialects.loihi import CompartmentsOp, SynapsesOp, set_bits
from ...dialects.loihi.neurons import (
    DECAY_UNIT,
    PARAMETER_RANGES,
    STATE_LIMIT,
    STATE_SHIFT,
    AtrLif,
    Cuba,
)
from ...dialects.neuron import (
    Conv,
    InputOp,
    NetworkOp,
    OutputOp,
    Population,
    Projection,
    Signal,
    Source,
)
from ...dialects.neuron.models import BINARY
from ...dialects.window import Window
from ...lowering.neuron import algebra

# Lava holds a convolution's geometry in int8, and doubles the padding.
_LARGEST_GEOMETRY = 63
SHARED_FIELDS = ("du", "dv", "vth")
"""Lava's LIF has one of each for all its neurons."""

LARGEST_WEIGHT = 254
_LARGEST_MATRIX = 1 << 25
_NETX_BIAS_EXP = 6

_MOST_CLOCKS = 512

FILE = "network.net"
_COMPRESS_FROM = 1 << 12


def needs_arrays(op: Population) -> bool:
    model = op.model
    return isinstance(model, Cuba | AtrLif) and any(np.ptp(op.param(key)) for key in model.SHARED)


def message_bits(signal: Signal) -> int:
    """Lava's num_message_bits: 0 for plain spikes, else whole bytes of payload."""
    assert signal.range is not None
    low, high = signal.range
    if signal.range == BINARY:
        return 0
    return -(-(max(high, -low - 1).bit_length() + (low < 0)) // 8) * 8


def fits_conv(conv: Conv, source: Signal) -> bool:
    """Whether Lava's Conv takes this geometry, and its 24-bit sum can never wrap."""
    assert source.range is not None
    window = conv.window
    geometry = (*window.extent, *window.stride, *window.padding, *window.dilation, conv.groups)
    reach = int(np.abs(conv.values.astype(np.int64)).sum(axis=(1, 2, 3)).max())
    return (
        window.padding[:2] == window.padding[2:]
        and max(geometry) <= _LARGEST_GEOMETRY
        and reach * max(map(abs, source.range)) < STATE_LIMIT
    )


class Inexpressible(Exception):
    """The reason why no netx file could give the same spikes."""


@dataclass
class NetxLayer:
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


def as_chain(network: NetworkOp) -> list[NetxLayer]:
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

    layers: list[NetxLayer] = []
    for previous, op in itertools.pairwise(path):
        if not (isinstance(op, CompartmentsOp) and isinstance(op.model, Cuba)):
            raise Inexpressible(f"nmc writes only Lava's LIF to netx, and '{op.symbol}' is not one")
        if needs_arrays(op):
            raise Inexpressible(
                f"netx builds Lava's LIF, which has one du, dv and vth, and '{op.symbol}' has more"
            )
        edges = [edge for edge in incoming[op.symbol] if isinstance(edge, SynapsesOp)]
        if not all(edge.delay for edge in edges):
            raise Inexpressible(f"netx leaves it to the user to feed '{op.symbol}'")
        forward = [edge for edge in edges if edge.pre == previous.symbol]
        loops = [edge for edge in edges if edge.pre == op.symbol]
        biases = [edge for edge in edges if edge.pre in clocks]
        layer = None if loops else _convolutional(op, forward, biases, previous, layers[-1:])
        layers.append(layer or _dense(op, forward, loops, biases))
    return layers


def _is_clock(op: CompartmentsOp, incoming: list[Projection]) -> bool:
    return not incoming and op.size == 1 and isinstance(op.model, Cuba) and always_fires(op)


def always_fires(op: Population) -> bool:
    """Whether the bias alone takes each neuron over its threshold at every tick."""
    return bool(np.all(bias_of(op) > op.param("vth") * 2**STATE_SHIFT))


def bias_of(op: Population) -> Tensor:
    """Each neuron's bias, in the units of its voltage."""
    mantissa, exponent = (
        op.param(key) if key in op.params else np.zeros(op.size)
        for key in ("bias_mant", "bias_exp")
    )
    return mantissa * 2**exponent


def _fields(op: CompartmentsOp, shape: Shape) -> dict[str, Tensor]:
    bias = bias_of(op) / 2**_NETX_BIAS_EXP
    if np.any(bias % 1) or bias.min() < -4096 or bias.max() > 4095:
        raise Inexpressible(f"the bias of '{op.symbol}' does not fit netx's fixed exponent of 6")
    fields = {key: op.param(key) for key in ("du", "dv", "vth")} | {"bias": bias}
    return {key: values.astype(np.int32).reshape(shape) for key, values in fields.items()}


def _scaled(values: Tensor, exponent: int) -> Tensor:
    whole = values.astype(np.int32)
    return whole << exponent if exponent >= 0 else whole >> -exponent


def _integer_weights(op: SynapsesOp, values: Tensor) -> Tensor:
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
    for op in (part for edge in biases for part in edge.by_delay()):
        drives[op.delay] = drives.get(op.delay, 0) + _scaled(_matrix(op)[:, 0], op.exponent)
    return drives


def _dense(
    op: CompartmentsOp,
    forward: list[SynapsesOp],
    loops: list[SynapsesOp],
    biases: list[SynapsesOp],
) -> NetxLayer:
    weight = np.zeros_like(_matrix(forward[0]), np.int32)
    ticks = np.ones(weight.shape, np.int8)
    for edge in forward:
        part, (*pairs, _, delays) = _integer_weights(edge, _matrix(edge)), edge.synapses()
        if np.any((weight[*pairs] != 0) & (ticks[*pairs] != delays)):
            raise Inexpressible(
                f"netx has one synapse per pair of neurons, and '{op.symbol}' needs several delays"
            )
        weight += part
        ticks[*pairs] = delays
    layer = NetxLayer(
        op.symbol, (op.size,), weight, _fields(op, (op.size,)), drives=_drives(biases)
    )
    layer.ticks = ticks if ticks.max() > 1 else None
    if loops:
        if layer.ticks is not None or any(edge.longest_delay > 1 for edge in loops):
            raise Inexpressible(f"netx cannot delay the synapses of the recurrent '{op.symbol}'")
        parts = (_integer_weights(edge, _matrix(edge)) for edge in loops)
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
    before: list[NetxLayer],
) -> NetxLayer | None:
    """The layer as a netx convolution, or None where that would not be exact."""
    edge, conv = forward[0], forward[0].weights
    if len(forward) > 1 or edge.delay > 1 or not isinstance(conv, Conv):
        return None
    if before and before[0].shape != conv.image:
        return None
    # Without groups, so that a clock channel can reach every output.
    kernel = _integer_weights(edge, algebra.ungrouped(conv))
    drives = {start: row.reshape(len(kernel), -1) for start, row in _drives(biases).items()}
    if not fits_conv(Conv.of(kernel, conv.image, conv.window), source.signal):
        return None
    if any(np.any(rows != rows[:, :1]) for rows in drives.values()):
        return None
    layer = NetxLayer(
        op.symbol, conv.result, kernel, _fields(op, conv.result), conv.window, conv.image
    )
    layer.drives = {start: rows[:, 0] for start, rows in drives.items()}
    return layer


def add_clocks(layers: list[NetxLayer]) -> list[int]:
    """Turn every drive into synapses. Gives the first tick of each extra input unit needed.

    netx's own bias starts at tick 0, before a layer's first input arrives. So a constant input
    comes from *clock* units one layer earlier, which start firing just in time.
    """
    for index in reversed(range(1, len(layers))):
        before = layers[index - 1]
        for start in _wire_from_before(layers[index], math.prod(before.shape[1:])):
            _add_unit(before, start)
    first = layers[0]
    plain = first.window is None and first.ticks is None
    if len(layers) == 1 or not plain or not _starts_itself(first):
        return _wire_from_before(first, 1)
    _wire_within(first)
    second = layers[1]
    unheard = first.shape[0] - second.weight.shape[1]
    second.weight = _grown(second.weight, axis=1, count=unheard)
    if second.ticks is not None:
        second.ticks = _grown(second.ticks, axis=1, fill=1, count=unheard)
    return []


def _pieces(layer: NetxLayer, amounts: Tensor) -> list[Tensor]:
    """Legal weights that add up to `amounts`."""
    count = -(-int(np.abs(amounts).max()) // LARGEST_WEIGHT)
    if count > _MOST_CLOCKS:
        raise Inexpressible(f"the bias of '{layer.name}' would need {count} clock units")
    pieces: list[Tensor] = []
    for _ in range(count):
        pieces.append(np.clip(amounts, -LARGEST_WEIGHT, LARGEST_WEIGHT))
        amounts = amounts - pieces[-1]
    return pieces


def _grown(values: Tensor, axis: int = 0, fill: int = 0, count: int = 1) -> Tensor:
    widths = [(0, count if each == axis else 0) for each in range(values.ndim)]
    return np.pad(values, widths, constant_values=fill)


def _starts_itself(layer: NetxLayer) -> bool:
    """Whether a unit's own bias can carry it over the layer's threshold at once."""
    return layer.fields["vth"].flat[0] + 2 <= PARAMETER_RANGES["bias_mant"][1]


def _add_unit(layer: NetxLayer, start: int) -> None:
    """Append a unit that fires at every tick from `start`, with the layer's own parameters."""
    fields = {key: int(layer.fields[key].flat[-1]) for key in SHARED_FIELDS}
    push = fields["vth"] + 2 - fields["vth"] % 2
    if start and (push << STATE_SHIFT) * DECAY_UNIT >= STATE_LIMIT * (fields["du"] + 1):
        raise Inexpressible(f"a clock unit's current would wrap in '{layer.name}'")
    if not start and not _starts_itself(layer):
        raise Inexpressible(f"no bias can start a clock unit at the threshold of '{layer.name}'")
    layer.shape = (layer.shape[0] + 1, *layer.shape[1:])
    layer.weight = _grown(layer.weight)
    if layer.recurrent is not None:
        layer.recurrent = _grown(_grown(layer.recurrent), axis=1)
    if layer.ticks is not None:
        layer.ticks = _grown(layer.ticks, fill=1)
    for key, value in (fields | {"bias": 0 if start else push}).items():
        layer.fields[key] = _grown(layer.fields[key], fill=value)
    layer.drives = {tick: _grown(amounts) for tick, amounts in layer.drives.items()}
    if start:
        layer.drive(start, _grown(np.zeros(layer.shape[0] - 1, np.int32), fill=push))


def _wire_from_before(layer: NetxLayer, unit_size: int) -> list[int]:
    """Add synapses from new units of the layer before, and give the tick at which each starts."""
    starts: list[int] = []
    for arrival, amounts in sorted(layer.drives.items()):
        for piece in _pieces(layer, amounts):
            column = layer.weight.shape[1]
            if layer.window is None:
                layer.weight = _grown(layer.weight, axis=1, count=unit_size)
                layer.weight[:, column] = piece
            else:
                tap = inner_tap(Conv.of(layer.weight, layer.image, layer.window))
                if tap is None:
                    raise Inexpressible(f"the padding of '{layer.name}' leaves no tap for a bias")
                layer.weight = _grown(layer.weight, axis=1)
                layer.weight[:, column, tap[0], tap[1]] = piece
                layer.image = (layer.image[0] + 1, *layer.image[1:])
            if layer.ticks is not None:
                layer.ticks = _grown(layer.ticks, axis=1, fill=arrival, count=unit_size)
            starts.append(arrival - 1 if layer.ticks is None else 0)
    layer.drives = {}
    return starts


def _wire_within(layer: NetxLayer) -> None:
    """Feed the drives over recurrent synapses, from a relay of units that ends at tick 0."""
    while layer.drives:
        arrival = max(layer.drives)
        for piece in _pieces(layer, layer.drives.pop(arrival)):
            if layer.recurrent is None:
                layer.recurrent = np.zeros(layer.shape * 2, np.int32)
            _add_unit(layer, arrival - 1)
            layer.recurrent[: piece.size, -1] = piece


def write(network: NetworkOp, folder: Path) -> dict[str, Any]:
    """Write the netx file. Gives an entry that says how to feed it, or why there is none."""
    if any(op.is_plastic for op in network.all(Projection)):
        return {"file": None, "reason": "netx has no learning"}
    try:
        layers = as_chain(network)
        clock_starts = add_clocks(layers)
        for layer in layers:
            _check_weights(layer)
    except Inexpressible as reason:
        return {"file": None, "reason": str(reason)}
    shape = layers[0].image or layers[0].weight.shape[1:]
    _save(folder / FILE, shape, layers)
    entry = {
        "file": FILE,
        "input_shape": list(shape),
        "input_message_bits": message_bits(network.all(InputOp)[0].signal),
        "clock_inputs": clock_starts,
    }
    if clock_starts:
        entry["note"] = (
            f"the last {len(clock_starts)} input {'channels' if layers[0].image else 'units'} "
            "carry biases: each must spike at every tick from the one listed in clock_inputs"
        )
    return entry


def _check_weights(layer: NetxLayer) -> None:
    """Follow netx's optimize_weight_bits, then Lava's clipping, and refuse any change."""
    blocks = [layer.weight, *([] if layer.recurrent is None else [layer.recurrent])]
    low, high = min(int(w.min()) for w in blocks), max(int(w.max()) for w in blocks)
    signed = low < 0 <= high
    if low < -256 or high > 255 - signed:
        raise Inexpressible(
            f"netx has no weight exponent, and the weights of '{layer.name}' span {low}..{high}"
        )
    if layer.window is not None:
        return
    if low == high == 0:
        raise Inexpressible(f"netx cannot scale the weights of '{layer.name}', which are all zero")

    room = min(
        (254 if signed else 255) / high if high > 0 else math.inf,
        256 / -low if low < 0 else math.inf,
    )
    shift = math.floor(math.log2(room))
    used = set_bits(np.array([set_bits(w) for w in blocks]))
    bits = 8 + signed - shift - min(8, (used & -used).bit_length() - 1)
    if bits > 8:
        raise Inexpressible(f"netx would give the weights of '{layer.name}' 9 bits; Loihi has 8")
    # Lava infers the sign mode again, for each matrix alone.
    if any(w.max() <= 0 and int(w.min()) << shift < -255 for w in blocks):
        raise Inexpressible(
            f"netx would scale an inhibitory weight of '{layer.name}' to -256, which Lava clips"
        )


def _datasets(layer: NetxLayer) -> dict[str, Any]:
    kind = "dense" if layer.recurrent is None else "dense_rec"
    datasets: dict[str, Any] = {
        "type": np.bytes_(kind if layer.window is None else "conv"),
        "shape": np.array(layer.shape),
        "weight": layer.weight.astype(np.int16),
        "neuron/type": np.bytes_("CUBA"),
        "neuron/iDecay": np.asarray(layer.fields["du"].flat[0] + 1),
        "neuron/vDecay": np.asarray(layer.fields["dv"].flat[0]),
        "neuron/vThMant": np.asarray(layer.fields["vth"].flat[0]),
    }
    if layer.fields["bias"].any():
        datasets["bias"] = layer.fields["bias"].T
    if layer.recurrent is not None:
        datasets["weight_rec"] = layer.recurrent.astype(np.int16)
    if layer.ticks is not None:
        datasets["delay"] = layer.ticks - 1
    if layer.window is not None:
        datasets["stride"] = np.array(layer.window.stride)
        datasets["padding"] = np.array(layer.window.padding[:2])
        datasets["dilation"] = np.array(layer.window.dilation)
        datasets["groups"] = np.array(1)
    return datasets


def _save(path: Path, input_shape: Shape, layers: list[NetxLayer]) -> None:
    groups: list[dict[str, Any]] = [{"type": np.bytes_("input"), "shape": np.array(input_shape)}]
    for index, layer in enumerate(layers):
        if index and layer.window is None and layers[index - 1].window is not None:
            groups.append({"type": np.bytes_("flatten")})
        groups.append(_datasets(layer))
    h5py: Any = importlib.import_module("h5py")
    # In memory, since HDF5 can crash when it closes a file that it could not write.
    with h5py.File(content := io.BytesIO(), "w") as file:
        for index, datasets in enumerate(groups):
            for key, values in datasets.items():
                compression = "gzip" if values.size >= _COMPRESS_FROM else None
                file.create_dataset(
                    f"layer/{index}/{key}", data=values, track_times=False, compression=compression
                )
    path.write_bytes(content.getbuffer())
