"""Carrying always-on sources through a netx chain as extra units.

netx's own bias starts at tick 0, before a layer's first input arrives. So each layer's constant
input comes over synapses, from *clock* units one layer earlier that start firing just in time.
"""

import math

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.loihi import DECAY_UNIT, PARAMETER_RANGES, STATE_LIMIT, STATE_SHIFT
from ...dialects.neuron import Conv
from .netx_layers import LARGEST_WEIGHT, Inexpressible, Layer, inner_tap
from .processes import SHARED_FIELDS

_MOST_CLOCKS = 512


def add_clocks(layers: list[Layer]) -> list[int]:
    """Turn every drive into synapses. Gives the first tick of each extra input unit needed."""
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


def _pieces(layer: Layer, amounts: Tensor) -> list[Tensor]:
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


def _starts_itself(layer: Layer) -> bool:
    """Whether a unit's own bias can carry it over the layer's threshold at once."""
    return layer.fields["vth"].flat[0] + 2 <= PARAMETER_RANGES["bias_mant"][1]


def _add_unit(layer: Layer, start: int) -> None:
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


def _wire_from_before(layer: Layer, unit_size: int) -> list[int]:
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


def _wire_within(layer: Layer) -> None:
    """Feed the drives over recurrent synapses, from a relay of units that ends at tick 0."""
    while layer.drives:
        arrival = max(layer.drives)
        for piece in _pieces(layer, layer.drives.pop(arrival)):
            if layer.recurrent is None:
                layer.recurrent = np.zeros(layer.shape * 2, np.int32)
            _add_unit(layer, arrival - 1)
            layer.recurrent[: piece.size, -1] = piece
