"""The HDF5 file that lava-dl's netx reads, written only where it gives the same spikes."""

import importlib
import io
import math
from pathlib import Path
from typing import Any

import numpy as np

from ...dialects.arrays import Shape
from ...dialects.loihi import set_bits
from ...dialects.neuron import InputOp, NetworkOp, Projection
from .netx_clocks import add_clocks
from .netx_layers import Inexpressible, Layer, as_chain
from .processes import message_bits

FILE = "network.net"
_COMPRESS_FROM = 1 << 12


def write(network: NetworkOp, folder: Path) -> dict[str, Any]:
    """Say how to feed the file, or why there is none."""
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


def _check_weights(layer: Layer) -> None:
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


def _datasets(layer: Layer) -> dict[str, Any]:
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


def _save(path: Path, input_shape: Shape, layers: list[Layer]) -> None:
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
