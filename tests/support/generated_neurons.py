"""Two layers of a neuron in `.nmc`: one of the library's, or a seeded random one."""

import numpy as np

import nmc

SIZES = 24, 16, 6
LIBRARY = {
    "refractory": ("refractory_lif({}, tau=0.02, refractory=0.004)", 1),
    "adaptive": ("adaptive_lif({}, tau=TAU, tau_adapt=0.2, rise=0.2)", 1),
    "current": ("adaptive_current_lif({}, tau=TAU, tau_adapt=0.1, a=0.5, b=0.3)", 1),
    "resonator": ("resonate_and_fire({}, tau=0.05, frequency=30)", 1),
    "sigma_delta": ("sigma_delta({}, threshold=0.5)", 1),
    "izhikevich": ("izhikevich({} + 2)", 25),
    "adex": ("adex({}, tau=0.01, tau_adapt=0.1, a=0.2, b=3, threshold=0)", 150),
}
"""Each call, and the size of the weights that make it fire. TAU differs between neurons."""


def two_layers(call, gain=1, definitions="", seed=1):
    random = np.random.default_rng(seed)

    def layer(source, inputs, outputs, gain):
        weights = random.normal(0.25, 1, (outputs, inputs)) * gain / np.sqrt(inputs)
        tau = random.uniform(0.01, 0.05, outputs).round(4).tolist()
        return call.format(f"linear({source}, {weights.round(4).tolist()})").replace(
            "TAU", str(tau)
        )

    return nmc.load(f"""{definitions}
        model net(x: f32[time, {SIZES[0]}], dt = 1e-3) {{
          a = {layer("x", *SIZES[:2], gain)}
          b = {layer("a", *SIZES[1:], 1.5 * gain)}
          return b
        }}""")


def spikes(seed, samples=8, steps=300, rate=0.15):
    return (np.random.default_rng(seed).random((samples, steps, SIZES[0])) < rate).astype("f")


_DRIVES = [
    "x",
    "i",
    "2 * tanh(i)",
    "i / (1 + abs(u))",
    "i * (2 - v) / 2",
    "2 * x / (1 + exp(-3 * (v + 0.2)))",
    "i / sqrt(0.5 + u * u)",
    "log(1 + exp(2 * i)) - 0.7",
    "maximum(i, -0.2) + floor(4 * x) / 8",
]
_BENDS = ["0", "0.1 * v * v", "-0.05 * v ** 3", "0.02 * exp(4 * (v - 0.8))", "-0.1 * u * v"]
_SLOW = [
    "0.999 * u + 0.01 * z",
    "0.95 * u + 0.2 * z",
    "0.9 * u + 0.1 * v",
    "0.99 * u + 0.01 * v * v",
    "u + (tanh(v) - u) * dt / tau",
]
_LEVELS = ["1", "1 + 0.5 * u", "0.8 + log(1 + abs(u))", "1.5 - exp(-u * u) / 2"]
_RESETS = ["v * (1 - s)", "v - s", "select(s, -0.3, v)", "select(s, 0.2 * u, v)"]
_TIMERS = [
    ("wait > 0", "maximum(select(s, 3, wait - 1), 0)"),
    ("wait > 0", "select(s, 0.003, wait - dt)"),
    ("wait > 0.0001", "0.002 * s + (1 - s) * maximum(wait - dt, 0)"),
    ("wait > 1", "0"),
]


def random_neuron(seed):
    """Its voltage is in units of its own, from a thousandth to a thousand."""
    random = np.random.default_rng(seed)
    drive, bend, slow, level, reset, (waits, timer) = (
        options[random.integers(len(options))]
        for options in (_DRIVES, _BENDS, _SLOW, _LEVELS, _RESETS, _TIMERS)
    )
    unit = 10.0 ** random.integers(-3, 4)
    text = f"""neuron own(x, tau) {{
      state i
      state held = {-0.1 * unit * random.integers(2)}
      state u
      state z
      state wait
      v = held / {unit}
      i = {random.choice([0.5, 0.8])} * i + 0.5 * x
      u = {slow}
      kept = {random.choice(["0.999", "exp(-dt / tau)"])} * v
      v = select({waits}, v, maximum(kept + {bend} + {drive}, -3))
      s = v > {level}
      held = minimum({reset}, 3) * {unit}
      z = 1 * s
      wait = {timer}
      return s
    }}"""
    return two_layers("own({}, tau=TAU)", 1, text, seed)
