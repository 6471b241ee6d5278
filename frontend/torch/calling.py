"""Running a module over a sequence, in each of the ways that modules deal with time."""

import inspect
import math
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError
from ..rolling import Axes
from .state import inferring, members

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
    passes_state: bool = False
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
        weights = [(x, x.detach().clone()) for x in self.module.parameters()]
        for part in self.module.modules():
            methods = (getattr(part, name, None) for name in _RESETS)
            if method := next(filter(_takes_nothing, methods), None):
                method()
        # To some, a reset is a fresh draw of their weights.
        for x, trained in weights:
            x.copy_(trained)

    def run(self, leap: bool = False) -> dict[str, Any]:
        """The results by name. With `leap`, the module's counters jump far ahead halfway."""
        if not self.stepwise:
            outer = self.example[0].shape[:2]
            given = self.given([x.flatten(0, 1) for x in self.example]) if self.merged else self
            results = self._named(self._stacked(self._call(given.arguments)))
            split = (key for key, y in results.items() if y.shape[:1] == (math.prod(outer),))
            return results | {key: results[key].unflatten(0, outer) for key in split if self.merged}
        before, rows = self._counters() if leap else {}, list[dict[str, Any]]()
        for step, result in enumerate(self._steps()):
            # A copy, since a module may go on to change its result in place.
            rows.append({key: y.clone() for key, y in self._named(result).items()})
            if leap and step == self.size(0) // 2:
                for path, value, write in list(members(self.torch, self.module)):
                    if write and value.__class__ is int and before.get(path, value) != value:
                        write(value + _LEAP)
        return {key: self.torch.stack([row[key] for row in rows]) for key in rows[0]}

    def _counters(self) -> dict[str, int]:
        found = members(self.torch, self.module)
        return {path: value for path, value, _ in found if value.__class__ is int}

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

    def _call(self, arguments: Mapping[str, Any]) -> Any:
        return self.module(**arguments) if self.by_name else self.module(*arguments.values())

    def _steps(self) -> Iterator[Any]:
        state = {key: x for key, x in self.arguments.items() if key not in self.inputs}
        state = self.torch.utils._pytree.tree_map_only(self.torch.Tensor, self.torch.clone, state)
        for step in zip(*(x.unbind(0) for x in self.example), strict=True):
            given = dict(zip(self.inputs, step, strict=True))
            result = self._call({**self.arguments, **state, **given})
            if self.passes_state:
                result, state = self._split(result, list(state))
            yield result

    def _split(self, result: Any, names: list[str]) -> tuple[Any, dict[str, Any]]:
        """The output and the next state. A cell may give its state alone, which is both."""
        parts = list(result) if issubclass(result.__class__, tuple | list) else [result]
        if len(names) == 1 and isinstance(self.module, self.torch.nn.LSTMCell):
            return parts[0], {names[0]: result}
        if len(names) == 1 and len(parts) > 2 and not hasattr(self.arguments[names[0]], "shape"):
            return parts[0], {names[0]: tuple(parts[1:])}
        count = min(len(names), len(parts))
        outputs = parts[: max(1, len(parts) - count)]
        return outputs, dict(zip(names, parts[-count:], strict=False))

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


def _takes_nothing(method: Callable[..., Any] | None) -> bool:
    if not inspect.ismethod(method):
        return False
    parameters = inspect.signature(method).parameters.values()
    return all(x.default is not x.empty or "VAR" in x.kind.name for x in parameters)
