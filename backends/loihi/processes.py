"""Which of Lava's processes computes a population or a projection exactly."""

import numpy as np

from ...dialects.loihi import STATE_LIMIT, Cuba
from ...dialects.neuron import Conv, Population, Signal
from ...dialects.neuron.models import BINARY

# Lava holds a convolution's geometry in int8, and doubles the padding.
_LARGEST_GEOMETRY = 63
SHARED_FIELDS = ("du", "dv", "vth")
"""Lava's LIF has one of each for all its neurons."""


def needs_arrays(op: Population) -> bool:
    return isinstance(op.model, Cuba) and any(np.ptp(op.param(key)) for key in SHARED_FIELDS)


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
