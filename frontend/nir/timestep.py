"""Guesses the length of a step where no exporter's marks give it, and checks that it is stable."""

import math

import numpy as np

from ...dialects.arrays import Tensor
from ..notes import Notes
from .graph import Graph, Node

_USUAL = 1e-4
TIME_CONSTANTS = ("tau", "tau_syn", "tau_mem")
NOISE = 1e-6
"""The relative error of a parameter that has been through float32 a few times."""


def guess_dt(graph: Graph, notes: Notes) -> float:
    dt, reason = _guess(graph, min((tau for tau, _, _ in check_positive(graph)), default=math.inf))
    notes.add("dt", f"{dt:g} s, {reason}; set it with --dt")
    return dt


def check_positive(graph: Graph) -> list[tuple[float, Node, str]]:
    """Gives each node's least value of each time constant, the shortest first."""
    constants = [
        (float(node.numbers(key, finite=False).min()), node, key)
        for node in graph.nodes.values()
        for key in TIME_CONSTANTS
        if key in node.fields
    ]
    for tau, node, key in constants:
        if tau <= 0:
            raise node.error(f"expected '{key}' above 0, found {tau:g}")
    return sorted(constants, key=lambda constant: constant[0])


def check_stable(graph: Graph, dt: float, notes: Notes, called: str | None = None) -> None:
    """Refuse a step at which forward Euler never decays. `called` is what the user knows it as."""
    for tau, node, key in check_positive(graph):
        if not _is_stable(dt, tau):
            raise node.error(
                f"{key} = {tau:.3g} s is too short for {called or f'dt = {dt:g} s'}: expected "
                f"dt/{key} below 2, found {dt / tau:.3g}, at which the state never decays",
                "pass the --dt of training"
                if called
                else f"--dt {_rounded_down(tau):g} or less works",
            )
        if dt / tau > 1 + NOISE:
            notes.add(
                node.name, f"dt/{key} = {dt / tau:.3g} is meant, though the decay is negative"
            )


def _is_stable(dt: float, tau: float) -> bool:
    return dt / tau < 2 * (1 - NOISE)


def _rounded_down(value: float) -> float:
    digits, exponent = f"{value:.5e}".split("e")
    return float(f"{digits[0]}e{exponent}")


def _guess(graph: Graph, shortest: float) -> tuple[float, str]:
    implied = np.concatenate([_implied_steps(node) for node in graph.nodes.values()])
    if implied.size:
        dt = float(f"{implied[0]:.2g}")
        if dt > 0 and np.allclose(implied, dt, rtol=1e-4, atol=0) and _is_stable(dt, shortest):
            return dt, "as the neurons' r implies"
    delays = [graph.nodes[name].numbers("delay") for name in graph.named("Delay")]
    if shortest >= 1 and not any(np.any((delay > 0) & (delay < 1)) for delay in delays):
        return 1.0, "as time seems to be counted in steps"
    return _USUAL, "the usual step"


def _implied_steps(node: Node) -> Tensor:
    """Exporters that want a gain of 1 write r = tau/dt, or r = 1/dt where there is no leak."""
    key = next((key for key in ("tau", "tau_mem") if key in node.fields), None)
    if key is None and node.kind != "IF":
        return np.zeros(0)
    r = node.numbers("r", finite=False).astype(np.float64).reshape(-1)
    tau = node.numbers(key, finite=False).reshape(-1) if key else np.ones(1)
    if r.size != tau.size and 1 not in (r.size, tau.size):
        return np.zeros(0)
    with np.errstate(all="ignore"):
        steps = tau / r
    return steps[np.isfinite(steps) & (r != 1)]
