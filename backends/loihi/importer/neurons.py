"""A netx layer's neurons, as the Lava process that netx would build for them."""

import math
from collections.abc import Mapping

import numpy as np

from ....dialects.arrays import Array, Shape, Tensor
from ....dialects.loihi.neurons import (
    DECAY_UNIT,
    GRADED,
    PARAMETER_RANGES,
    STATE_SHIFT,
    Cuba,
    Delta,
    Graded,
    Rf,
    RfIz,
    Sigma,
    SigmaDelta,
)
from ....dialects.neuron import NeuronModel, PopulationOp
from ....support.diagnostics import suggest
from .reading import Layer

SPIKE_EXP = 6
"""A graded spike counts in 64ths, as in netx by default."""
_SCALED = tuple(bound >> (SPIKE_EXP + STATE_SHIFT) for bound in GRADED)
_KINDS = "CUBA", "LOIHI", "SDNN", "RF_PHASE", "RF_IZHIKEVICH"
_LAVA_IGNORES = "SLAYER trains with it and Lava ignores it, so the file could mean two things"


def population(layer: Layer, shape: Shape) -> PopulationOp:
    model, fields = _neurons(layer, shape)
    params = {
        key: Array.per_neuron(_each(layer, key, x, shape), np.int32) for key, x in fields.items()
    }
    return PopulationOp(layer.name, shape, model, params, tier=0)


def is_readout(op: PopulationOp) -> bool:
    """SLAYER marks a layer whose voltage is the result by a threshold that it cannot reach."""
    return op.model == Cuba() and op.params["vth"].bounds[0] > PARAMETER_RANGES["vth"][1]


def _each(layer: Layer, key: str, values: Tensor | int, shape: Shape) -> Tensor:
    """One number, or one for each neuron or channel, or an image as Lava lays it out."""
    values, size = np.asarray(values), math.prod(shape)
    if values.ndim == 3 and values.shape == shape[::-1]:
        return values.T
    if values.size not in (1, shape[0], size):
        raise layer.error(
            f"expected '{key}' to have one value, or {shape[0]}, found shape {list(values.shape)}"
        )
    return values if values.size == 1 else np.repeat(values, size // values.size)


def _neurons(layer: Layer, shape: Shape) -> tuple[NeuronModel, Mapping[str, Tensor | int]]:
    is_input = layer.text("type") == "input"
    biased = layer.flag("bias") and not is_input
    if not any(key.startswith("neuron/") for key in layer.entries) and not biased:
        return Graded(), {}
    if (kind := layer.text("neuron/type")) not in _KINDS:
        raise layer.error(f"netx builds no '{kind}' neurons", suggest(kind, _KINDS))
    for key in ("neuron/gradedSpike", "neuron/wgtExp", "neuron/weight_exp"):
        if layer.flag(key):
            raise layer.error(f"'{key}' is set. {_LAVA_IGNORES}")
    if "neuron/refDelay" in layer and layer.integers("neuron/refDelay").max() > 1:
        raise layer.error(f"it has a refractory period, 'neuron/refDelay'. {_LAVA_IGNORES}")
    if kind in ("CUBA", "LOIHI"):
        du, dv = (layer.integers(f"neuron/{k}Decay", (0, DECAY_UNIT)) for k in "iv")
        fields = {
            "du": du - 1,
            "dv": dv,
            "vth": layer.integers("neuron/vThMant", Cuba.RANGES["vth"]),
        }
        if biased:
            bias = layer.integers("bias", PARAMETER_RANGES["bias_mant"])
            return Cuba(), fields | {"bias_mant": bias, "bias_exp": STATE_SHIFT}
        return Cuba(), fields
    if kind == "SDNN" and not layer.flag("neuron/sigma_output"):
        return _sigma_delta(layer, is_input, biased)
    if biased:
        raise layer.error(f"it has a bias, which Lava's {kind} neurons of this kind cannot take")
    if kind == "SDNN":
        return Sigma(), {}
    turns = (-DECAY_UNIT, DECAY_UNIT)
    return (Rf if kind == "RF_PHASE" else RfIz)(), {
        "sin_decay": layer.integers("neuron/sinDecay", turns),
        "cos_decay": layer.integers("neuron/cosDecay", turns),
        "vth": layer.integers("neuron/vThMant", PARAMETER_RANGES["vth"]) << STATE_SHIFT,
        "state_exp": STATE_SHIFT,
    }


def _sigma_delta(
    layer: Layer, is_input: bool, biased: bool
) -> tuple[NeuronModel, Mapping[str, Tensor | int]]:
    shift = SPIKE_EXP + STATE_SHIFT
    fields = {
        "vth": layer.integers("neuron/vThMant", (0, _SCALED[1])) << shift,
        "state_exp": STATE_SHIFT,
    }
    if is_input:
        return Delta(), fields | {"spike_exp": SPIKE_EXP}
    if "neuron/activation" in layer and (name := layer.text("neuron/activation")) != "relu":
        raise layer.error(f"its activation is '{name}', but Lava applies a ReLU whatever it is")
    bias = {"bias": layer.integers("bias", (_SCALED[0], _SCALED[1])) << shift} if biased else {}
    return SigmaDelta(), fields | bias | {"relu": 1}
