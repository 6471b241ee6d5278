"""Small seeded models of each kind, with inputs that keep every layer busy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ...dialects.arrays import Tensor
from ...driver.api import Inputs


@dataclass(frozen=True)
class Sample:
    """A `Model`, or anything that `nmc.load` reads, and inputs for it."""

    model: Any
    x: Inputs


# These fit the smallest chips: at most 16 inputs and 8 outputs, and decays that are bit shifts.
_LAYERS = {
    "feedforward": """
        hidden = if(linear(x, {first}))
        out = if(linear(hidden, {second}))
        return out""",
    "recurrent": """
        feedback hidden: f32[16]
        hidden = lif(linear(x, {first}) + linear(hidden, {loop}), decay=0.875)
        out = lif(linear(hidden, {second}), decay=0.875)
        return out""",
    "synaptic": """
        hidden = cuba_lif(linear(x, 0.5 * {first}), decay=0.875, syn_decay=0.5)
        out = cuba_lif(linear(hidden, 0.5 * {second}), decay=0.875, syn_decay=0.5)
        return out""",
    "convolution": """
        hidden = if(conv2d(x, {kernel}))
        out = if(linear(flatten(hidden), {second}))
        return out""",
    "delays": """
        hidden = if(linear(delay(x, 1), {first}))
        out = if(linear(delay(hidden, 3), {second}) + linear(hidden, {side}))
        return out""",
    "two_outputs": """
        hidden = if(linear(x, {first}))
        out = if(linear(hidden, {second}))
        early = if(linear(x, {short}))
        return out, early""",
}
_WEIGHTS = {
    "first": ((16, 12), 0.08, 0.12),
    "second": ((4, 16), 0.07, 0.12),
    "loop": ((16, 16), -0.01, 0.12),
    "kernel": ((4, 1, 3, 3), 0.1, 0.12),
    "side": ((4, 16), 0.0, 0.06),
    "short": ((3, 12), 0.08, 0.12),
}
KINDS = (*_LAYERS, "tensor")
_SAMPLES, _STEPS = 4, 48


def _normal(rng: np.random.Generator) -> Callable[[tuple[int, ...], float, float], Any]:
    return lambda shape, mean, spread: rng.normal(mean, spread, shape).round(5).tolist()


def _spikes(rng: np.random.Generator, shape: tuple[int, ...]) -> Tensor:
    """Bursts, so that an answer that comes a step late does not look right."""
    rates = rng.uniform(0.2, 0.9, (_SAMPLES, 1, *shape))
    bursts = rng.random((_SAMPLES, _STEPS, *(1,) * len(shape))) < 0.6
    return (rng.random((_SAMPLES, _STEPS, *shape)) < rates * bursts).astype(np.float32)


@cache
def sample_of(kind: str) -> Sample:
    rng = np.random.default_rng(7)
    draw = _normal(rng)
    if kind == "tensor":
        text = f"""model tensor(x: f32[8, 12]) {{
            hidden = relu(linear(x, {draw((16, 12), 0.05, 0.3)}, {draw((16,), 0, 0.1)}))
            return out = linear(hidden, {draw((4, 16), 0.05, 0.3)}, {draw((4,), 0, 0.1)})
        }}"""
        return Sample(text, rng.random((8, 12), np.float32))
    shape = (1, 4, 4) if kind == "convolution" else (12,)
    body = _LAYERS[kind].format(**{name: draw(*spec) for name, spec in _WEIGHTS.items()})
    sizes = ", ".join(map(str, shape))
    return Sample(
        f"model {kind}(x: f32[time, {sizes}], dt = 1e-3) {{{body}\n}}", _spikes(rng, shape)
    )


def wide_network(neurons: int) -> Sample:
    """A network of more than this many neurons, none of which can be left out."""
    rng = np.random.default_rng(7)
    draw = _normal(rng)
    text = f"""model wide(x: f32[time, 2], dt = 1e-3) {{
        hidden = if(linear(x, {draw((neurons, 2), 0.5, 0.05)}))
        out = if(linear(hidden, {draw((1, neurons), 1 / neurons, 0.1 / neurons)}))
        return out
    }}"""
    return Sample(text, _spikes(rng, (2,)))


def wide_tensors(values: int) -> Sample:
    """A tensor model whose input alone holds more than this many values."""
    rng, rows = np.random.default_rng(7), values // 12 + 1
    weights = _normal(rng)((4, 12), 0, 0.3)
    text = f"model wide(x: f32[{rows}, 12]) {{ return linear(x, {weights}) }}"
    return Sample(text, rng.random((rows, 12), np.float32))
