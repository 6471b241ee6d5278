"""All that a module can change as it runs, and putting it back.

A deep copy would not do: it shares closures with the original, fails on tensors that have a
gradient, and lets a class decide what to leave out.
"""

import functools
import inspect
import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from types import CellType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from types import SimpleNamespace as Namespace
from typing import Any, NamedTuple

import numpy as np

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "torch"}
_INSTALLED = sysconfig.get_path("purelib")
# Members of these read as the owner's own attributes. The last is SpikingJelly's.
_TABLES = ("._modules", "._parameters", "._buffers", "._memories")
PLAIN: tuple[type, ...] = (bool, int, float, complex, str, bytes, type(None), np.generic)


class Member(NamedTuple):
    path: str
    value: Any
    set: Callable[[Any], None] | None = None


def members(torch: Any, module: Any) -> Iterator[Member]:
    """Each value that the module's code can reach, nearest first."""
    pending, seen = deque([Member("self", module)]), dict[int, Any]()
    while pending:
        yield (member := pending.popleft())
        if not isinstance(member.value, PLAIN) and id(member.value) not in seen:
            seen[id(member.value)] = member.value
            pending += _inside(torch, member.path, member.value)


def _namespace(x: Any) -> dict[str, Any]:
    return getattr(x, "__dict__", {})


def _is_library(x: Any) -> bool:
    return str(x.__module__).partition(".")[0] in _LIBRARIES


def _inside(torch: Any, path: str, x: Any) -> Iterator[Member]:
    kind: Any = type(x)  # pyright: ignore[reportUnknownVariableType]
    if issubclass(kind, dict):
        owner, dot, last = path.rpartition(".")
        for key, value in list(x.items()):
            name = f"{owner}.{key}" if dot + last in _TABLES else f"{path}[{key!r}]"
            yield Member(name, value, functools.partial(x.__setitem__, key))
    elif issubclass(kind, list | deque | tuple | set):
        yield from (Member(f"{path}[{k}]", value) for k, value in enumerate(list(x)))
    elif kind is MethodType:
        yield from (Member(path, part) for part in (x.__self__, x.__func__))
    elif kind is functools.partial:
        yield from (Member(path, part) for part in (x.func, x.args, x.keywords))
    elif kind in (staticmethod, classmethod, property):
        yield Member(path, x.fget if kind is property else x.__func__)
    elif kind is CellType:
        with suppress(ValueError):
            yield Member(path, x.cell_contents, functools.partial(setattr, x, "cell_contents"))
    elif kind is FunctionType:
        yield from _captured(x)
    elif issubclass(kind, type):
        yield from (Member(path, base) for base in x.__bases__)
        for key, value in [] if _is_library(x) else list(_namespace(x).items()):
            if callable(value) or not key.startswith("__"):
                yield Member(f"{x.__name__}.{key}", value, functools.partial(setattr, x, key))
    if _has_attributes(torch, kind):
        for key, value in list(_namespace(x).items()):
            yield Member(f"{path}.{key}", value, functools.partial(_namespace(x).__setitem__, key))
        for slot in (
            slot for base in inspect.getmro(x.__class__) for slot in _namespace(base).values()
        ):
            if type(slot) is MemberDescriptorType and not _is_library(slot.__objclass__):
                with suppress(AttributeError):
                    name, write = f"{path}.{slot.__name__}", functools.partial(slot.__set__, x)
                    yield Member(name, slot.__get__(x), write)
        yield Member(path, kind)


def _has_attributes(torch: Any, kind: Any) -> bool:
    """Loggers, files and the like are not the module's, and are left alone."""
    if issubclass(kind, type | ModuleType):
        return False
    return issubclass(kind, (torch.nn.Module, Namespace, FunctionType)) or not _is_library(kind)


def _captured(function: Any) -> Iterator[Member]:
    code, scope = function.__code__, function.__globals__
    yield from map(Member, code.co_freevars, function.__closure__ or ())
    yield Member(function.__name__, (function.__defaults__, function.__kwdefaults__))
    if not code.co_filename.startswith(_INSTALLED) and not _is_library(function):
        for name in (name for name in code.co_names if name in scope):
            yield Member(name, scope[name], functools.partial(scope.__setitem__, name))


def has_content(torch: Any, x: Any) -> bool:
    """Whether it is a dense tensor, and not one of the fakes that an export leaves behind."""
    is_dense = isinstance(x, torch.Tensor) and x.layout == torch.strided
    is_dense = is_dense and not x.is_quantized and not x.is_nested
    return is_dense and x.untyped_storage().device.type != "meta"


def bytes_of(torch: Any, storage: Any) -> Any:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def _undo(torch: Any, x: Any) -> Callable[[], None] | None:
    """A function that gives a container or an array its present content again."""
    kind: Any = type(x)  # pyright: ignore[reportUnknownVariableType]
    if has_content(torch, x):
        data = x.data
        memory = bytes_of(torch, data.untyped_storage())
        content = memory.clone()

        def rewrite() -> None:
            if not memory.equal(content):
                memory.copy_(content)
            if not x.is_set_to(data):
                x.data = data

        return rewrite
    if kind is np.ndarray and x.flags.writeable:
        return functools.partial(np.copyto, x, x.copy())
    if issubclass(kind, type) and not _is_library(x):
        names = set(_namespace(x))

        def prune() -> None:
            for name in _namespace(x).keys() - names:
                delattr(x, name)

        return prune
    if not issubclass(kind, dict | list | deque | set):
        return None

    def listed() -> list[Any]:
        return [part for pair in x.items() for part in pair] if issubclass(kind, dict) else [*x]

    items = listed()

    def refill() -> None:
        if [*map(id, listed())] != [*map(id, items)]:
            x.clear()
            if issubclass(kind, dict):
                for key, value in zip(items[::2], items[1::2], strict=True):
                    x[key] = value
            else:
                (x.update if issubclass(kind, set) else x.extend)(items)

    return refill


@contextmanager
def preserved(torch: Any, module: Any) -> Generator[None]:
    """Whatever the module does to itself inside is undone."""
    found = list(members(torch, module))
    values = [member.value for member in found]
    values += [_namespace(x) for x in values if _has_attributes(torch, x.__class__)]
    undoings = [_undo(torch, x) for x in {id(x): x for x in values}.values()]
    try:
        yield
    finally:
        for undo in filter(None, undoings):
            undo()
        now = {(path, id(value)) for path, value, _ in members(torch, module)}
        for path, value, write in found:
            if write and (path, id(value)) not in now:
                write(value)
