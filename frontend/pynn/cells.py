"""A population as one of PyNN's standard cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import Population, Projection
from ...lowering.analysis.currents import current_form, exciting_first
from ...support.diagnostics import NmcError
from ..dynamics import charge

_ELSEWHERE = "the artifact of --target spinnaker has a PyNN script that takes more"
# A decay near 1 is stored in f32, which leaves about five digits of its time constant.
_DIGITS = 5


class Cells(NamedTuple):
    """Times are in milliseconds, and voltages in the model's own units."""

    kind: str
    parameters: dict[str, Tensor]
    first_voltage: Tensor
    factors: list[float]
    """For each input of the model, the PyNN weight that a weight of 1 stands for."""


def rounded(values: Tensor | float, digits: int = _DIGITS) -> Tensor:
    size = np.abs(values, dtype=np.float64)
    scale = 10.0 ** (digits - 1 - np.floor(np.log10(np.where(size > 0, size, 1))))
    return np.rint(values * scale) / scale


def cells_of(op: Population, edges: Sequence[Projection], dt: float) -> Cells:
    """Cells whose exact solution over a step of `dt` is the population's step."""

    def refusal(lack: str, hint: str | None = None) -> NmcError:
        return NmcError(f"PyNN has no cell for '{op.symbol}', which {lack}", op, hint=hint)

    if (form := current_form(op)) is None or len(form.currents) > 2:
        raise refusal("is no LIF with current synapses, one spike a step and a fixed reset")
    own, currents = form.membrane, form.currents
    filtered = any(each.decay.any() for each in currents)
    decays = [decay := own["decay"], *(each.decay for each in currents if filtered)]
    if min(map(np.min, decays)) <= 0 or max(map(np.max, decays)) >= 1:
        raise refusal("has a decay that no time constant gives", _ELSEWHERE)
    if not (order := exciting_first(form, edges) if currents[1:] else (0, 0)):
        raise refusal("needs weights of 0 or more into one input, and of 0 or less into the other")
    offset, tau_m = op.units("voltage")[1], -dt / np.log(decay)
    gains = [each.gain / charge(decay, each.decay) if filtered else each.gain for each in currents]
    # The resistance takes up what differs among neurons. Without a current there is none.
    resistance = np.abs(gains[0]) if filtered else np.ones(())
    with np.errstate(all="ignore"):
        factors = [gain / resistance for gain in gains]
    if not all(np.isfinite(x).all() and np.allclose(x, x.flat[0], 1e-4) for x in factors):
        raise refusal("scales its input differently in each neuron", _ELSEWHERE)
    parameters = {
        "tau_m": rounded(tau_m),
        "cm": rounded(tau_m / resistance),
        "v_rest": rounded(own["drift"] / (1 - decay) + offset),
        "v_reset": rounded(own["v_reset"] + offset, 7),
        "v_thresh": rounded(own["threshold"] + offset, 7),
        "tau_refrac": own["refractory"] * dt,
    }
    if np.any(parameters["v_reset"] >= parameters["v_thresh"]):
        raise refusal("resets to its threshold or above")
    for key, index in zip(("tau_syn_E", "tau_syn_I"), order, strict=True) if filtered else ():
        parameters[key] = rounded(-dt / np.log(currents[index].decay))
    kind = "IF_curr_exp" if filtered else "IF_curr_delta"
    return Cells(
        kind, parameters, own["v_init"] + offset, [float(rounded(x.flat[0])) for x in factors]
    )
