"""Running a module over a sequence, in each of the ways that modules deal with time."""

import inspect
import math
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError
from ..rolling import Axes
from .state import inferring, members

Place: TypeAlias = int | slice | None
"""One of a call's results, several, or None for all as they are."""
_RESETS = "reset_mem", "reset_states", "reset_state", "reset"
"""What modules call the method that returns them to their first state."""
_LEAP = 2**4 * math.lcm(*range(1, 31))
"""Far ahead for a counter, and a whole number of turns for one that indexes a ring."""


class ModuleError(NmcError):
    """The module's own code raised an exception."""


@dataclass(frozen=True)
class Caller:
    """Calls a module with `arguments`, of which those called `inputs` run over time."""

    torch: Any
    module: Any
    arguments: Mapping[str, Any]
    inputs: Sequence[str]
    axes: Axes
    stepwise: bool
    """It is called once a step. The inputs then have time as a first axis that it does not see."""
    passes: Mapping[str, Place] = field(default_factory=dict[str, Place])
    """For each parameter that is a state, where its next value lies among the results."""
    merged: bool = False
    """It takes its first two axes as one."""
    by_name: bool = False

    @property
    def example(self) -> list[Any]:
        return [self.arguments[name] for name in self.inputs]

    def size(self, axis: int | None) -> int:
        return 1 if axis is None else self.example[0].shape[axis]

    def resized(self, axis: int | None, size: int) -> "Caller":
        """With an example that is cut or repeated along an axis."""
        if axis is None:
            return self
        picked = self.torch.arange(size) % self.size(axis)
        return self.given([x.index_select(axis, picked.to(x.device)) for x in self.example])

    def given(self, inputs: Sequence[Any]) -> "Caller":
        return replace(
            self, arguments={**self.arguments, **dict(zip(self.inputs, inputs, strict=True))}
        )

    @contextmanager
    def from_rest(self) -> Generator[None]:
        """Inside, the module is reset. Afterwards it is as it was."""
        torch = self.torch
        try:
            with inferring(torch, self.module), torch.no_grad(), torch.random.fork_rng([]):
                self._reset()
                yield
        except NmcError:
            raise
        except Exception as error:  # this runs the user's own code
            reason = str(error).strip().partition("\n")[0]
            message = f"it fails on the example: {type(error).__name__}: {reason}"
            raise ModuleError(message, f"<{type(self.module).__name__}>") from error

    def _reset(self) -> None:
        """Children first, so that a parent has the last word."""
        torch, random = self.torch, self.torch.get_rng_state()
        stored = [
            (x, x.detach().clone()) for x in (*self.module.parameters(), *self.module.buffers())
        ]
        for part in reversed([*self.module.modules()]):
            for method in filter(inspect.ismethod, (getattr(part, x, None) for x in _RESETS)):
                if (needs := _needs(method)) in ([], ["batch"], ["batch_size"]):
                    method(*[self.size(self.axes.batch)] * len(needs))
                    break
        # To some, a reset is a fresh draw of their weights.
        drew = not torch.equal(random, torch.get_rng_state())
        for x, trained in stored:
            is_weight = isinstance(x, torch.nn.Parameter) or (drew and len(x.unique()) > 1)
            if is_weight and x.shape == trained.shape and not torch.equal(x, trained):
                x.data.copy_(trained)

    def run(self, leap: bool = False) -> dict[str, Any]:
        """The results by name. With `leap`, the module's counters jump far ahead halfway."""
        if not self.stepwise:
            outer = self.example[0].shape[:2]
            given = self.given([x.flatten(0, 1) for x in self.example]) if self.merged else self
            results = self._named(self._stacked(self.call(given.arguments)))
            split = (key for key, y in results.items() if y.shape[:1] == (math.prod(outer),))
            return results | {key: results[key].unflatten(0, outer) for key in split if self.merged}
        before, rows = self._counters() if leap else {}, list[dict[str, Any]]()
        for step, result in enumerate(self._steps()):
            # A copy, since a module may go on to change its result in place.
            rows.append({key: y.clone() for key, y in self._named(result).items()})
            if leap and step == self.size(0) // 2:
                now = self._counters()
                for path, value, write in list(members(self.torch, self.module)):
                    if write and path in before and now.get(path, before[path]) != before[path]:
                        write(value + (_LEAP if value.__class__ is int else 2**20))
        return {key: self.torch.stack([row[key] for row in rows]) for key in rows[0]}

    def _counters(self) -> dict[str, float]:
        """The plain numbers that the module holds, and its tensors with no axes."""
        found = members(self.torch, self.module)
        return {
            path: float(x)
            for path, x, _ in found
            if x.__class__ in (int, float)
            or (self.torch.is_tensor(x) and not x.ndim and not x.is_complex())
        }

    def longest_queue(self) -> int:
        """The length of the longest list of tensors that a step changes."""
        queues = [x for _, x, _ in members(self.torch, self.module) if x.__class__ in (list, deque)]
        with self.from_rest():
            before = [list(x) for x in queues]
            self.resized(0, 1).run()
            pairs = zip(before, queues, strict=True)
            return max(
                (len(old) for old, new in pairs if [*map(id, old)] != [*map(id, new)]), default=0
            )

    def call(self, arguments: Mapping[str, Any]) -> Any:
        return self.module(**arguments) if self.by_name else self.module(*arguments.values())

    def _steps(self) -> Iterator[Any]:
        state = {key: x for key, x in self.arguments.items() if key not in self.inputs}
        state = self.torch.utils._pytree.tree_map_only(self.torch.Tensor, self.torch.clone, state)
        for step in zip(*(x.unbind(0) for x in self.example), strict=True):
            given = dict(zip(self.inputs, step, strict=True))
            result = self.call({**self.arguments, **state, **given})
            parts = parts_of(result)
            for key, at in self.passes.items():
                state[key] = (
                    result
                    if at is None
                    else tuple(parts[at])
                    if isinstance(at, slice)
                    else parts[at]
                )
            # A cell may give its states alone. The first is then its output too.
            others = [y for k, y in enumerate(parts) if k not in self._state_places(len(parts))]
            yield (others or parts[:1]) if self.passes else result

    def _state_places(self, count: int) -> set[int]:
        places = (range(count)[slice(None) if at is None else at] for at in self.passes.values())
        return {k for at in places for k in ([at] if isinstance(at, int) else at)}

    def _stacked(self, result: Any) -> Any:
        """With each list that has a tensor for every step as one tensor."""
        torch, steps = self.torch, self.size(self.axes.time)

        def is_steps(x: Any) -> bool:
            return x.__class__ is list and len(x) == steps and all(map(torch.is_tensor, x))

        def stacked(x: Any) -> Any:
            return torch.stack(x) if is_steps(x) and len({y.shape for y in x}) == 1 else x

        return torch.utils._pytree.tree_map(stacked, result, is_leaf=is_steps)

    def _named(self, result: Any) -> dict[str, Any]:
        leaves = self.torch.utils._pytree.tree_flatten_with_path(result)[0]
        found = [(path, y) for path, y in leaves if self.torch.is_tensor(y)]
        if not found:
            message = (
                f"expected tensors, or lists or dicts of them, found a {type(result).__name__}"
            )
            raise NmcError(message, f"<{type(self.module).__name__}>")
        named: dict[str, Any] = {}
        for k, (path, y) in enumerate(found):
            keys = [str(key).strip("[].'") for key in path]
            is_named = keys and not keys[0].isdigit()
            named[".".join(keys) if is_named else f"output{k if found[1:] else ''}"] = y
        return named


def answer_once(
    torch: Any, module: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Tensor]:
    """The results of a module that knows nothing of time."""
    given = kwargs or dict(zip(map(str, range(len(args))), args, strict=True))
    caller = Caller(torch, module, given, list(given), Axes(0, None), False, by_name=bool(kwargs))
    with caller.from_rest():
        return {key: y.numpy(force=True) for key, y in caller.run().items()}


def parts_of(result: Any) -> list[Any]:
    return list(result) if issubclass(result.__class__, tuple | list) else [result]


def _needs(method: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(method).parameters.values()
    return [x.name for x in parameters if x.default is x.empty and "VAR" not in x.kind.name]
