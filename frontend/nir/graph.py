"""A NIR graph as it was read, and checked access to the fields of its nodes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from xdsl.dialects.builtin import NameLoc

from ...dialects.arrays import Shape, Tensor
from ...support.diagnostics import NmcError, node_location
from ...support.limits import MAX_NEURONS

Edge: TypeAlias = tuple[str, str]

_LEAKY = ("tau", "r", "v_leak")
_CUBA = ("tau_syn", "tau_mem", "r", "v_leak", "w_in")
_FIRING = ("v_threshold", "v_reset")
_CONV = ("weight", "bias", "stride", "padding", "dilation", "groups", "input_shape")
_POOL = ("kernel_size", "stride", "padding")
NEURON_FIELDS = {
    "Threshold": ("threshold",),
    "I": ("r",),
    "IF": ("r", *_FIRING),
    "LI": _LEAKY,
    "LIF": (*_LEAKY, *_FIRING),
    "CubaLI": _CUBA,
    "CubaLIF": (*_CUBA, *_FIRING),
}
FIELDS: dict[str, tuple[str, ...]] = {
    "Input": ("shape",),
    "Output": ("shape",),
    "Linear": ("weight",),
    "Affine": ("weight", "bias"),
    "Scale": ("scale",),
    "Conv1d": _CONV,
    "Conv2d": _CONV,
    "SumPool2d": _POOL,
    "AvgPool2d": _POOL,
    "Flatten": ("start_dim", "end_dim"),
    "Delay": ("delay",),
    **NEURON_FIELDS,
}
"""The fields that are read, for each type of node."""
PORT = "Port"
"""The kind that a nested graph's Input and Output nodes take once it is flattened."""


@dataclass(frozen=True)
class Node:
    file: str
    name: str
    kind: str
    fields: Mapping[str, Tensor | str]

    @property
    def location(self) -> NameLoc:
        return node_location(self.file, self.name)

    @property
    def membrane(self) -> str | None:
        """The field that holds the voltage's time constant."""
        return next((k for k in ("tau", "tau_mem") if k in FIELDS.get(self.kind, ())), None)

    def error(self, message: str, hint: str | None = None) -> NmcError:
        return NmcError(message, self.location, hint=hint)

    def numbers(self, key: str, default: float | None = None, *, finite: bool = True) -> Tensor:
        value = self.fields.get(key)
        if value is None:
            if default is None:
                found = ", ".join(sorted(self.fields)) or "no fields"
                raise self.error(f"expected {self.kind} to have the field '{key}', found {found}")
            return np.array(default)
        if isinstance(value, str):
            raise self.error(f"expected numbers in '{key}', found the text {value[:40]!r}")
        if not value.size:
            raise self.error(f"expected numbers in '{key}', found an empty array {value.shape}")
        if np.isnan(value).any():
            raise self.error(f"expected finite numbers in '{key}', found NaN")
        if finite and np.isinf(value).any():
            raise self.error(f"expected finite numbers in '{key}', found infinity")
        return value

    def single(self, key: str, values: Tensor) -> Tensor:
        """`values` in float32."""
        with np.errstate(over="ignore"):
            narrow = np.asarray(values, np.float32)
        if not np.isfinite(narrow).all():
            raise self.error(f"expected '{key}' to fit float32, found {np.abs(values).max():.3g}")
        return narrow

    def integers(self, key: str, count: int | None = None, default: int | None = None) -> Shape:
        """A short list of whole numbers. Given `count`, one number stands for them all."""
        values = self.numbers(key, default).reshape(-1).astype(np.float64)
        wrong_count = values.size not in (1, count) if count else values.size > 16
        if wrong_count or np.any(values % 1) or np.abs(values).max() > MAX_NEURONS:
            wanted = {None: "a few whole numbers", 1: "one whole number"}
            raise self.error(
                f"expected '{key}' to be {wanted.get(count, f'1 or {count} whole numbers')} "
                f"up to {MAX_NEURONS}, found {', '.join(f'{v:g}' for v in values[:17])}"
            )
        return tuple(int(v) for v in np.broadcast_to(values, count or values.size))

    def declared_shape(self, key: str) -> Shape | None:
        """A shape that the file may state, if it states a usable one."""
        try:
            shape = self.integers(key)
        except NmcError:
            return None
        return shape if min(shape) >= 1 and math.prod(shape) <= MAX_NEURONS else None


@dataclass(frozen=True)
class Nested:
    """A graph that may hold others. Its keys and edges use names local to it."""

    file: str
    name: str
    nodes: Mapping[str, Node | Nested]
    edges: list[Edge]
    dt: float | None = None
    late: frozenset[Edge] = frozenset()

    def error(self, message: str, hint: str | None = None) -> NmcError:
        return NmcError(message, place(self.file, self.name), hint=hint)


@dataclass(frozen=True)
class Graph:
    """A flat graph, with its nodes and edges in name order."""

    file: str
    nodes: Mapping[str, Node]
    edges: list[Edge]
    late: frozenset[Edge] = frozenset()
    """The edges that the file says cost a step."""
    dt: float | None = None
    """The step, in a file that nmc wrote."""

    def named(self, kind: str) -> list[str]:
        return [name for name, node in self.nodes.items() if node.kind == kind]

    @cached_property
    def neurons(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.kind in NEURON_FIELDS]

    @cached_property
    def firing(self) -> list[Node]:
        """The neurons that have a reset."""
        return [node for node in self.neurons if "v_threshold" in FIELDS[node.kind]]

    @cached_property
    def linear(self) -> list[Node]:
        return [node for node in self.nodes.values() if node.kind in ("Linear", "Affine")]

    def targets(self, name: str) -> list[Node]:
        """What a node feeds, through the ports of nested graphs."""
        found, pending, seen = list[Node](), [name], {name}
        while pending:
            for target in self._targets.get(pending.pop(), ()):
                if target.kind != PORT:
                    found.append(target)
                elif target.name not in seen:
                    seen.add(target.name)
                    pending.append(target.name)
        return found

    @cached_property
    def _targets(self) -> dict[str, list[Node]]:
        targets: dict[str, list[Node]] = {}
        for source, target in self.edges:
            targets.setdefault(source, []).append(self.nodes[target])
        return targets

    def before_outputs(self) -> list[str]:
        """The spiking layers that feed an Output."""
        fed = ((node.name, self.targets(node.name)) for node in self.firing)
        return [name for name, targets in fed if any(n.kind == "Output" for n in targets)]


def place(file: str, name: str) -> NameLoc | str:
    return node_location(file, name) if name else file


def joined(outer: str, inner: str) -> str:
    return f"{outer}.{inner}" if outer else inner
