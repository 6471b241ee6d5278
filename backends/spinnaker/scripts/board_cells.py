"""PyNN's parameters for a population, chosen for what sPyNNaker 7.4 makes of them on a board.

The board holds each in s16.15, works out the decays itself, and takes a tick as

    current = syn_decay * current + share * input
    voltage = voltage + leak * (current * tau_m / cm - voltage)

So the leak is also the input's gain, and a neuron must have one. The voltage is an average of
`current * tau_m / cm`, which is kept within range. Each neuron's scale goes into its threshold.
"""

import chip_ports
import numpy as np

ONE = 2**15
MOST_WEIGHT = 2**16 - 1
LEAST_LEAK = 2
"""In steps of 2^-15. The board's exponential gives no leak between this and none."""
LEAST_THRESHOLD = 32
"""In steps of 2^-15. A tick's rounding adds up to one."""


def _held(value):
    return np.rint(value * ONE) / ONE


def _decay(tau):
    """The board's `exp(-1 / tau)`, before it is cut to 15 bits.

    It rounds the exponent down, looks up its sixteenths, and takes a parabola for the rest.
    """
    coarse, fine = np.divmod(np.floor(ONE / tau) / ONE, 1 / 16)
    parabola = (5294 + fine * (4293434720 - fine * 2081624032)) / 2**32
    return np.exp(-coarse / 16) * (1 - parabola)


def _synapses(syn_decay):
    """The time constant, and the share of an input that the current takes up."""
    steps = np.maximum(1, np.rint(-np.log(np.maximum(syn_decay, 1e-5)) * ONE))
    # At an integer of steps, the share of a slow synapse would pass 1 and wrap round.
    tau = _held(ONE / (steps + 0.1))
    return tau, tau * (1 - _decay(tau))


def _membranes(leak):
    """The time constant, and the leak that the board makes of it."""
    tau = _held(-1 / np.log1p(-(leak - 0.01) / ONE))
    return tau, 1 - np.floor(_decay(tau) * ONE) / ONE


def parameters(name, cells, filtered, load):
    """The cells' parameters; by receptor, the PyNN weight of a stored weight of 1; a ring buffer's
    size; and the first voltage.

    `filtered` has the decay of each receptor with a current. `load` is the most that can reach one
    receptor of a neuron in a tick, in stored weights.
    """
    threshold = cells["threshold"] / cells["scale"]
    synapses = [*map(_synapses, filtered.values())] or [(1.0, 1.0)] * 2
    (tau_exc, share), (tau_inh, inh_share) = synapses
    tau_syn = np.maximum(tau_exc, tau_inh)
    # A steady input gives tau_syn times its own current, which must leave a bit to spare.
    shift = int(np.clip(14 - np.ceil(np.log2(np.max(tau_syn))), 0, 14))
    unit = 2.0 ** (shift - 15 - np.ceil(np.log2(max(1, load / MOST_WEIGHT))))
    resistance = np.maximum(1, 2.0 ** (14 - shift) / np.maximum(tau_syn, 1))
    leak = np.maximum(np.rint((1 - cells["decay"]) * ONE), LEAST_LEAK)
    if filtered:
        # More leak gives a finer voltage. Here it loses as much as rounding up gains.
        steps = np.maximum(abs(threshold) * unit * share * resistance, 1)
        leak = np.maximum(leak, np.rint(np.sqrt(ONE / 2 / steps)))
    tau_m, leak = _membranes(leak)
    cm = np.ceil(tau_m / resistance * ONE) / ONE
    volts = unit * share * tau_m / cm * leak
    steps = threshold * volts * ONE
    if ((steps > 0) & (steps < LEAST_THRESHOLD)).any():
        raise chip_ports.RunError(
            f"on a board, a threshold of '{name}' would be {steps[steps > 0].min():.2g} steps of "
            f"its voltage, where {LEAST_THRESHOLD} are needed: its input is too large beside it"
        )
    # PyNN's cells fire at the threshold, and ours only above it.
    v_thresh = np.clip(np.floor(steps) + 1, -(2**31), 2**31 - 1) / ONE
    values = {"tau_m": tau_m, "cm": cm, "v_thresh": v_thresh}
    values |= {"tau_syn_E": tau_exc, "tau_syn_I": tau_inh} if filtered else {}
    units = {"excitatory": unit, "inhibitory": unit * (share / inh_share)}
    drift, first = (cells.get(key, 0) / cells["scale"] for key in ("drift", "v_init"))
    values |= {"i_offset": drift * unit * share} if "drift" in cells else {}
    # sPyNNaker takes the next power of two, and then has room for twice that.
    return values, units, 0.99 * 2.0**shift, first * volts
