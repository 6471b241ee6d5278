"""Where in a module's source an op is called from, and what that code calls its tensors."""

import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any, NamedTuple

# Where a module's attributes lie. The last is SpikingJelly's.
_TABLES = "_parameters", "_buffers", "_memories"


class Site(NamedTuple):
    module: Any
    """The innermost one that is running."""
    path: str
    frames: Sequence[FrameType]
    """The nearest frames of the module's own code."""

    @property
    def key(self) -> Hashable:
        return self.path, *((frame.f_code, frame.f_lasti) for frame in self.frames[:1])

    def word(self, x: Any, *, variables: bool) -> str | None:
        """The attribute or field that holds a tensor, or with `variables` a variable that does."""
        scopes = [frame.f_locals for frame in self.frames]
        tables = [table for value in (self.module, *_values(scopes)) for table in _tables(value)]
        own = (scope for scope, frame in zip(scopes, self.frames, strict=True) if _is_own(frame))
        names = (
            key
            for table in (*tables, *(own if variables else ()))
            for key, value in table.items()
            if value is x
        )
        return next(map(str, names), None)


class Sites:
    """Reads the stack, as far up as the frame that made this."""

    def __init__(self, module: Any, top: FrameType | None) -> None:
        self._module, self._top = module, top
        self._paths = {id(part): path for path, part in module.named_modules()}

    def here(self) -> Site:
        frames = list(self._frames())
        firsts = (x.f_locals.get(x.f_code.co_varnames[0]) for x in frames if x.f_code.co_argcount)
        owner = next((x for x in firsts if id(x) in self._paths), self._module)
        return Site(owner, self._paths[id(owner)], frames[:2])

    def _frames(self) -> Iterator[FrameType]:
        frame = sys._getframe()  # pyright: ignore[reportPrivateUsage]
        while (frame := frame.f_back) and frame is not self._top:
            if _is_own(frame) or frame.f_code.co_name == "forward":
                yield frame


def _is_own(frame: FrameType) -> bool:
    return not str(frame.f_globals.get("__name__")).startswith(("torch.", "nmc."))


def _values(scopes: Sequence[Mapping[str, Any]]) -> Iterator[Any]:
    return (value for scope in scopes for value in scope.values())


def _tables(x: Any) -> list[Mapping[str, Any]]:
    own: Mapping[str, Any] = getattr(x, "__dict__", {})
    if "_modules" in own:
        return [*(own.get(key, {}) for key in _TABLES), own]
    return [x._asdict()] if hasattr(x.__class__, "_asdict") else [x] if x.__class__ is dict else []
