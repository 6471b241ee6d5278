"""Populations as NIR's neurons: forward Euler, undone."""

import numpy as np

from ....dialects.arrays import Shape, Tensor
from ....dialects.neuron import Population
from ....support.diagnostics import NmcError
from .. import metadata
from .writing import Fields

# The rate that stands for no leak where NIR needs a time constant. In float32, 1 - rate is 1.
_NO_LEAK = 2.0**-30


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
    """What only the metadata says of a population."""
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
