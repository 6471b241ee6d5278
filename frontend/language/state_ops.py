"""The functions that have state: scans, neurons and delays."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import ssm
from ...dialects.arrays import Array
from ...dialects.tensors import Value
from ...support.diagnostics import NmcError
from .. import dynamics
from .builder import ModelBuilder, function
from .values import Constant, Several, System


def _sequences(b: ModelBuilder, *values: Any) -> Sequence[Any]:
    """Over time, a scan sees a sequence of one step."""
    if b.dt is None:
        return values
    return [None if x is None else b.reshape(x, (1, *b.shape(x))) for x in values]


def _scanned(b: ModelBuilder, y: SSAValue, final: SSAValue, state: Value | None) -> Several:
    if b.dt is not None:
        y = b.reshape(y, b.shape(y)[1:])
        if state is None:
            b.carry(final)
    return Several((y, final), optional=True)


@function("scan")
def scan(
    b: ModelBuilder,
    u: Value,
    A: System,
    B: System,
    C: System,
    D: Value | None = None,
    transition: str | None = None,
    step: Value | None = None,
    method: str = "zoh",
    state: System | None = None,
) -> Several:
    parts: list[Any] = [A, B, C, state]
    if any(not isinstance(x, SSAValue) and np.iscomplexobj(x) for x in parts):
        if transition not in (None, "complex"):
            raise NmcError(f"expected real numbers for a {transition} transition")
        transition = "complex"
        parts = [x.astype(np.complex128) if isinstance(x, np.ndarray) else x for x in parts]
    (u,) = _sequences(b, u)
    y, final = b.scan(
        transition or "diagonal",
        u,
        parts[0],
        parts[1],
        parts[2],
        D,
        state=parts[3],
        step=step,
        method=method,
    )
    return _scanned(b, y, final, state)


@function("selective_scan")
def selective_scan(
    b: ModelBuilder,
    x: Value,
    dt: Value,
    A: Value,
    B: Value,
    C: Value,
    D: Value | None = None,
    state: Value | None = None,
    trapezoid: Value | None = None,
    rotation: Value | None = None,
    mimo: bool = False,
) -> Several:
    x, dt, into, out, trapezoid, rotation = _sequences(b, x, dt, B, C, trapezoid, rotation)
    y, final = b.selective_scan(
        x, dt, A, into, out, D, state=state, trapezoid=trapezoid, rotation=rotation, mimo=mimo
    )
    return _scanned(b, y, final, state)


@function("causal_conv")
def causal_conv(b: ModelBuilder, x: Value, weight: Value, state: Value | None = None) -> Several:
    (x,) = _sequences(b, x)
    return _scanned(b, *b.causal_conv(x, weight, state), state)


@function("delay")
def delay(b: ModelBuilder, x: Value, steps: Constant) -> Value:
    b.step_length()
    whole, moved = dynamics.whole_steps(np.broadcast_to(steps, shape := b.shape(x)), 1)
    if moved:
        raise NmcError("expected whole steps")
    if not whole.any():
        return x
    history = b.argument((int(whole.max()), *shape))
    op = b.insert(ssm.DelayOp(b.value(x), history, Array.per_neuron(whole, np.int32)))
    b.next_states[history] = op.next_history
    return op.output


def _register_neurons(kind: str) -> None:
    @function(kind)
    def layer(b: ModelBuilder, x: Value, name: str | None = None, **given: Any) -> Value:
        dt, shape = b.step_length(), b.shape(x)
        if name in b.layers:
            raise NmcError(f"a second layer or input is called '{name}'")
        wish = name or b.wish or kind
        name = b.layer_name(wish)
        rule = {key: given.pop(key) for key in ("reset", "max_spikes") if key in given}
        model, params = dynamics.neurons(kind, given, shape, dt, replace(b.options, **rule))
        states = [b.argument(shape) for _ in model.states(params)]
        op = b.insert(ssm.NeuronsOp(name, b.value(x), states, model, params))
        b.next_states.update(zip(states, op.next_states, strict=True))
        b.layers[name] = op.output
        return op.output

    keywords = dict.fromkeys(dynamics.PARAMETERS[kind], "Constant")
    keywords |= {"reset": "str", "max_spikes": "int"} if dynamics.fires(kind) else {}
    vars(layer)["__signature__"] = inspect.Signature(
        [
            *list(inspect.signature(layer).parameters.values())[:2],
            *(
                inspect.Parameter(
                    key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=check
                )
                for key, check in (keywords | {"name": "str"}).items()
            ),
        ]
    )


for _kind in dynamics.PARAMETERS:
    _register_neurons(_kind)
