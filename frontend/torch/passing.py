"""For a module that takes its state and returns it: which result goes to which parameter."""

import inspect
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import FrameType
from typing import Any

from ...support.diagnostics import UsageError
from .calling import Caller, ModuleError, Place, parts_of


def passing_state(caller: Caller) -> Caller:
    """With its first input over time, and `passes` filled in. Other tensors become inputs too."""
    torch, file = caller.torch, f"<{type(caller.module).__name__}>"
    parameters = inspect.signature(caller.module.forward).parameters.values()
    named = [x for x in parameters if "VAR" not in x.kind.name and x.name not in caller.arguments]
    free = {x.name: None for x in named if x.default in (None, x.empty)}
    given = {key: x for key, x in caller.arguments.items() if key != caller.inputs[0]}
    candidates = [key for key, x in given.items() if not isinstance(x, bool | str)] + [*free]
    if not candidates:
        raise UsageError("with step=True, expected forward to take a state too", file)
    required = {x.name: torch.zeros(()) for x in named if x.default is x.empty}
    failure = None
    for start in (free, free | required, dict.fromkeys(free, torch.zeros(()))):
        started = replace(caller, arguments={**caller.arguments, **start})
        try:
            result, scope = _first_call(started)
        except ModuleError as error:
            failure = failure or error
            continue
        passes = _places(started, candidates, {key: key in required for key in free}, result, scope)
        more = [key for key, x in given.items() if key not in passes and getattr(x, "ndim", 0)]
        kept = {key: x if key in passes else None for key, x in start.items()}
        arguments = {**caller.arguments, **kept, **{key: given[key][None] for key in more}}
        return replace(caller, arguments=arguments, inputs=[*caller.inputs, *more], passes=passes)
    assert failure is not None
    failure.hint = "if it cannot start without a state, give the first: example=(x, v0)"
    raise failure


def _first_call(caller: Caller) -> tuple[Any, Mapping[str, Any]]:
    """What one call gives, and the variables and attributes of `forward` as it returns."""
    module, scope = caller.module, dict[str, Any]()
    code = getattr(inspect.unwrap(module.forward), "__code__", None)

    def watch(frame: FrameType, event: str, _: object) -> None:
        if event == "return" and frame.f_code is code:
            scope.clear()
            scope.update(frame.f_locals)

    arguments = {**caller.arguments, caller.inputs[0]: _lively(caller.torch, caller.example[0][0])}
    arguments = caller.torch.utils._pytree.tree_map_only(
        caller.torch.Tensor, caller.torch.clone, arguments
    )
    with caller.from_rest():
        before = sys.getprofile()
        sys.setprofile(watch)
        try:
            result = caller.call(arguments)
        finally:
            sys.setprofile(before)
        held = {f"self {key}": getattr(module, key, None) for key in arguments}
    return result, {**held, **scope}


def _lively(torch: Any, x: Any) -> Any:
    """In place of an example that may be all zeros, so that voltages differ from spikes."""
    return (
        torch.linspace(0.1, 0.9, x.numel()).reshape(x.shape).to(x) if x.is_floating_point() else x
    )


def _places(
    caller: Caller,
    names: Sequence[str],
    unset: Mapping[str, bool],
    result: Any,
    scope: Mapping[str, Any],
) -> dict[str, Place]:
    """By name, or else in order. `unset` says of each parameter not given if it is needed."""
    parts, found = parts_of(result), dict[str, Place]()
    for name in names:
        alike = [x for key, x in scope.items() if re.search(rf"(^|[_ ]){name}($|_)", key)]
        own = [scope.get(name), scope.get(f"self {name}")]
        for values in (own, alike):
            places = [k for k, part in enumerate(parts) if any(part is x for x in values)]
            if places and name not in found and places[-1] not in found.values():
                found[name] = places[-1]
    left = [name for name in names if name not in found]
    spare = [k for k in range(len(parts)) if k not in found.values()][1:]
    if len(names) == 1 and left:
        if isinstance(caller.module, caller.torch.nn.RNNCellBase) or len(parts) == 1:
            return {left[0]: None}
        is_several = spare[1:] and isinstance(caller.arguments[left[0]], tuple | list)
        if is_several:
            return {left[0]: slice(1, None)}
        spare = spare[-1:]
    elif len(left) > len(spare):
        # An option comes after the states, and a further input is given where a state need not be.
        open_ones = [name for name in left if name in unset]
        tensors = [name for name in left if getattr(caller.arguments[name], "ndim", 0)]
        left = (
            tensors
            if len(tensors) == len(spare) and not any(unset.values())
            else open_ones[: len(spare)] or left
        )
    swapped = _is_spikes(parts[-1]) and not _is_spikes(parts[0])
    if len(left) == len(spare) and not (left and swapped):
        return found | dict(zip(left, spare, strict=True))
    if found and not (left and spare):
        return found
    raise UsageError(
        f"it gives {len(parts)} results, and nothing says which are its next {', '.join(left)}",
        f"<{type(caller.module).__name__}>",
        hint="return each next state in a variable with its parameter's name, such as v or v_new",
    )


def _is_spikes(y: Any) -> bool:
    return hasattr(y, "ndim") and bool(((y == 0) | (y == 1)).all())
