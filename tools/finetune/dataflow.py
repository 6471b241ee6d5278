"""A computation over time as a graph of torch calls.

Only the calls that lie on a loop through time run a step after another. All others take every step
at once, so a signal is [steps * batch, ...]. What no signal reaches is computed once.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ...dialects.arrays import Shape
from ...lowering.analysis.graphs import strongly_connected
from ...support.plugins import require

torch: Any = require("torch", "torch")
Value: TypeAlias = Any
"""A torch tensor."""

_numbers = itertools.count()


class Node:
    varies = True
    """Whether it is a signal, with a value for each step and sample."""

    def __init__(self) -> None:
        self.number = next(_numbers)

    @property
    def reads(self) -> list[Node]:
        return []


class Given(Node):
    """A value that each run is given under `key`."""

    def __init__(self, key: Hashable, *, varies: bool = True) -> None:
        super().__init__()
        self.key, self.varies = key, varies


class Constant(Node):
    varies = False

    def __init__(self, values: ArrayLike) -> None:
        super().__init__()
        self._copies: dict[object, Value] = {}
        self._values = values

    def on(self, device: object) -> Value:
        if device not in self._copies:
            # A tensor that was made for inference could not be used in training afterwards.
            with torch.inference_mode(False):
                self._copies[device] = torch.from_numpy(np.array(self._values)).to(device)
        return self._copies[device]


class Call(Node):
    """`function` of `arguments`, of which those that are no nodes are passed as they are."""

    def __init__(self, function: Callable[..., Value], *arguments: Any) -> None:
        super().__init__()
        self.function, self.arguments = function, arguments
        self.varies = any(node.varies for node in self.reads)

    @property
    def reads(self) -> list[Node]:
        return [argument for argument in self.arguments if isinstance(argument, Node)]


class Past(Node):
    """Its `source` as it was `steps` ago, or zeros before that. The source may be set later."""

    source: Node

    def __init__(self, shape: Shape, steps: int = 1, dtype: object = torch.float32) -> None:
        super().__init__()
        self.shape, self.steps, self.dtype = shape, steps, dtype

    @property
    def reads(self) -> list[Node]:
        return [self.source]


class Dataflow:
    """The nodes that `results` need, in the order in which they run."""

    def __init__(self, results: Mapping[Any, Node]) -> None:
        self._results = dict(results)
        pending, found = list(results.values()), set[Node]()
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                pending += node.reads
        self._groups = strongly_connected({node: node.reads for node in _in_order(found)})
        last = {read: k for k, group in enumerate(self._groups) for x in group for read in x.reads}
        self._last_read = last | dict.fromkeys(results.values(), len(self._groups))
        self._loops = {
            index: _Loop(group, [node for node in group if self._last_read[node] > index])
            for index, group in enumerate(self._groups)
            if len(group) > 1 or group[0] in group[0].reads
        }

    def run(
        self, given: Mapping[Any, Value], steps: int, batch: int, *, fused: bool = False
    ) -> dict[Any, Value]:
        """With `fused`, the body of each loop goes through `torch.compile`."""
        device, values = next(iter(given.values())).device, dict[Node, Value]()
        for index, group in enumerate(self._groups):
            match node := group[0]:
                case _ if index in self._loops:
                    values |= self._loops[index].run(values, steps, batch, device, fused)
                case Given():
                    values[node] = given[node.key]
                case Constant():
                    values[node] = node.on(device)
                case Call():
                    values[node] = node.function(*_arguments(node, values))
                case _:
                    assert isinstance(node, Past)
                    whole = values[node.source].expand(steps * batch, *node.shape)
                    values[node] = later(whole, node.steps * batch)
            for read in (read for each in group for read in each.reads):
                if self._last_read[read] == index:
                    values.pop(read, None)
        return {key: values[node] for key, node in self._results.items()}


def later(signal: Value, rows: int) -> Value:
    """A signal moved back by so many rows, with zeros before it."""
    kept = max(0, len(signal) - rows)
    return torch.cat([signal.new_zeros(len(signal) - kept, *signal.shape[1:]), signal[:kept]])


def _in_order(nodes: Iterable[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: node.number)


def _arguments(call: Call, values: Mapping[Node, Value]) -> list[Any]:
    return [values[each] if isinstance(each, Node) else each for each in call.arguments]


class _Loop:
    """Nodes that feed each other through time, as one Python function of a step."""

    def __init__(self, group: Sequence[Node], needed: Sequence[Node]) -> None:
        calls = [node for node in _in_order(group) if isinstance(node, Call)]
        self._pasts = [node for node in _in_order(group) if isinstance(node, Past)]
        outside = _in_order({read for node in calls for read in node.reads} - set(group))
        self._fixed = [node for node in outside if not node.varies]
        self._signals = [node for node in outside if node.varies]
        self._needed = needed
        self._kept = _in_order({*needed, *(node.source for node in self._pasts)})
        self._plain = [x for node in calls for x in node.arguments if not isinstance(x, Node)]
        takes = [*self._fixed, *self._signals, *self._pasts]
        names = {node: f"v{index}" for index, node in enumerate([*takes, *calls])}
        plain = [f"p{index}" for index in range(len(self._plain))]
        lines, unused = (
            [f"def step({', '.join([*plain, *(names[x] for x in takes)])}):"],
            iter(plain),
        )
        for index, node in enumerate(calls):
            listed = (names[x] if isinstance(x, Node) else next(unused) for x in node.arguments)
            lines.append(f" {names[node]} = f{index}({', '.join(listed)})")
        lines.append(f" return [{', '.join(names[node] for node in self._kept)}]")
        self._code = "\n".join(lines), tuple(node.function for node in calls)

    def run(
        self, values: Mapping[Node, Value], steps: int, batch: int, device: object, fused: bool
    ) -> dict[Node, Value]:
        step, rows = _function(*self._code, fused), list[Sequence[Value]]()
        fixed = [*self._plain, *(values[node] for node in self._fixed)]
        signals = [values[node].split(batch) for node in self._signals]
        zeros = [torch.zeros(batch, *x.shape, dtype=x.dtype, device=device) for x in self._pasts]
        places = [(node.steps, self._kept.index(node.source)) for node in self._pasts]
        for now in range(steps):
            past = [
                rows[now - age][place] if now >= age else zero
                for (age, place), zero in zip(places, zeros, strict=True)
            ]
            rows.append(step(*fixed, *[signal[now] for signal in signals], *past))
        columns = dict(zip(self._kept, zip(*rows, strict=True), strict=True))
        return {node: torch.cat(columns[node]) for node in self._needed}


@lru_cache(maxsize=256)
def _function(source: str, functions: tuple[Callable[..., Value], ...], fused: bool) -> Any:
    """Loops of one form share a function, so a new compilation needs no new `torch.compile`."""
    scope: dict[str, Any] = {f"f{index}": each for index, each in enumerate(functions)}
    exec(source, scope)
    return torch.compile(scope["step"]) if fused else scope["step"]
