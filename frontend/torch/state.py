"""Finding whether a module's result depends on its earlier calls. `torch.export` would drop that.

Comparing results would miss a membrane that the example leaves below its threshold. So the module
is called several times, and each tensor is numbered by how it was computed. A stateless module
gives its results the same numbers each time.

Whatever the calls change in the module is put back afterwards. A deep copy would not do: it shares
closures with the original, fails on tensors that have a gradient, and lets a class decide what to
leave out.
"""

import functools
import inspect
import sys
import sysconfig
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from types import CellType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from types import SimpleNamespace as Namespace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...support.diagnostics import NmcError
from .program import Program, Ref

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "torch"}
_INSTALLED = sysconfig.get_path("purelib")
# Members of these read as the owner's own attributes. The last is SpikingJelly's.
_TABLES = ("._modules", "._parameters", "._buffers", "._memories")
PLAIN: tuple[type, ...] = (bool, int, float, complex, str, bytes, type(None), np.generic)

# A log or a counter never settles. Such a module gets this many calls, or elements of work.
_MOST_CALLS, _MOST_WORK, _OP_WORK = 128, 2**27, 2**12
_LEAP = 2**24
_OVERWRITES = ("copy_", "fill_", "zero_")
_NEURONS = ("snntorch._neurons.", "spikingjelly.activation_based.neuron", "sinabs.layers.")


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
    """Whether to follow the attributes of this type. Those of loggers and files are not."""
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
    """On leaving, undo whatever the module has done to itself."""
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


@contextmanager
def inferring(torch: Any, module: Any) -> Generator[None]:
    with preserved(torch, module):
        module.eval()
        yield


def intercept(torch: Any, handler: Callable[..., Any]) -> Any:
    """A context in which `handler(op, args, kwargs)` stands in for each ATen op."""

    class Mode(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            return handler(op, args, kwargs or {})

    return Mode()


def written_by(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """The operands that an ATen op changes in place."""
    schema = op._schema.arguments
    given = {spec.name: x for spec, x in zip(schema, args, strict=False)} | dict(kwargs)
    return [given.get(spec.name) for spec in schema if spec.alias_info and spec.alias_info.is_write]


def copies_shape(op: str) -> bool:
    """Whether it takes nothing else from its first operand."""
    return op.endswith("_like") or op.startswith("new_")


class _Origin(NamedTuple):
    """How a tensor that depends on an input was computed."""

    number: int
    kept: frozenset[str] = frozenset()
    """Where the module kept the values from earlier inputs that went into it."""


class _Numbering:
    """Value numbering of tensors. Views share their storage's number; a constant's is a hash."""

    def __init__(self, torch: Any) -> None:
        self.torch, self.work = torch, 0
        self.origins: WeakKeyDictionary[Any, _Origin] = WeakKeyDictionary()
        self._constants: WeakKeyDictionary[Any, int] = WeakKeyDictionary()

    def is_dense(self, x: Any) -> bool:
        return has_content(self.torch, x)

    def leaves(self, tree: Any) -> list[Any]:
        return self.torch.utils._pytree.tree_leaves(tree)

    def _origins_of(self, values: Iterable[Any]) -> list[_Origin]:
        found = (self.origins.get(x.untyped_storage()) for x in values if self.is_dense(x))
        return [origin for origin in found if origin]

    def number(self, x: Any) -> Any:
        if isinstance(x, np.ndarray):
            return hash(x.tobytes())
        if not self.is_dense(x):
            return repr(x) if isinstance(x, PLAIN) else type(x).__name__
        if origin := self.origins.get(storage := x.untyped_storage()):
            content = origin.number
        elif (content := self._constants.get(storage)) is None:
            raw = bytes_of(self.torch, storage).numpy(force=True).tobytes()
            content = self._constants[storage] = hash(raw)
        return content, x.dtype, x.shape, x.stride(), x.storage_offset()

    def origin(self, values: list[Any]) -> _Origin:
        kept = frozenset[str]().union(*(origin.kept for origin in self._origins_of(values)))
        return _Origin(hash(tuple(map(self.number, values))), kept)

    def call(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name, written = op.overloadpacket.__name__, self.leaves(written_by(op, args, kwargs))
        # `v * 0` is a common way to reset.
        zeroes = name in ("mul", "mul_") and isinstance(args[1], int | float) and not args[1]
        erases = zeroes or name in _OVERWRITES
        erases = erases and (not written or args[0].nbytes == args[0].untyped_storage().nbytes())
        read = [name, *self.leaves((args[erases or copies_shape(name) :], kwargs))]
        origin = self.origin(read) if self._origins_of(read) else None

        result = op(*args, **kwargs)
        old = [x.untyped_storage() for x in self.leaves((args, kwargs)) if self.is_dense(x)]
        made = [
            x for x in filter(self.is_dense, self.leaves(result)) if x.untyped_storage() not in old
        ]
        for k, x in enumerate(filter(self.is_dense, made + written)):
            if zeroes or "empty" in name:
                x.zero_()
            self._constants.pop(storage := x.untyped_storage(), None)
            self.origins.pop(storage, None)
            if origin:
                self.origins[storage] = origin._replace(number=hash((origin.number, k)))
            self.work += x.numel()
        self.work += _OP_WORK
        return result

    def age(self, module: Any) -> dict[str, Any]:
        """Mark all that came from an input as left by an earlier one. Gives the module's state."""
        found, paths = list(members(self.torch, module)), dict[Any, str]()
        for path, x, _ in reversed(found):
            if self.is_dense(x):
                paths[x.untyped_storage()] = path
        for storage in list(self.origins):
            self.origins[storage] = _Origin(0, frozenset([paths.get(storage, "a tensor")]))
        self.work += len(found) * _OP_WORK // 16
        return {path: self.number(x) for path, x, _ in found}


def kept_state(torch: Any, module: Any, args: Any, kwargs: Any) -> list[str] | None:
    """Where a module keeps state, or None if it has none. Call this within `preserved`."""
    numbering, file = _Numbering(torch), f"<{type(module).__name__}>"

    def run() -> _Origin:
        a, k = torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, (args, kwargs))
        for index, x in enumerate(filter(numbering.is_dense, numbering.leaves((a, k))), 1):
            numbering.origins[x.untyped_storage()] = _Origin(index)
        with torch.no_grad(), torch.random.fork_rng([]), intercept(torch, numbering.call):
            result = module(*a, **k)
        return numbering.origin(numbering.leaves(result))

    start = state = numbering.age(module)
    try:
        first = run()
    except Exception as error:  # this runs the user's own code
        reason = str(error).strip().partition("\n")[0]
        message = f"it fails on the example: {type(error).__name__}: {reason}"
        raise NmcError(message, file) from error
    changed = list[str]()
    for calls in range(1, _MOST_CALLS):
        before, state = state, numbering.age(module)
        if calls > 1 and state == before:
            return None
        changed = [path for path, number in state.items() if start.get(path) != number]
        try:
            later = run()
        except Exception:  # it did not on its first call
            return changed
        if later != first:
            return sorted(later.kept or changed)
        if calls > 1 and numbering.work > _MOST_WORK:
            break
    _skip_ahead(members(torch, module), changed)
    numbering.age(module)
    try:
        later = run()
    except LookupError:  # a counter indexed a log
        return None
    return None if later == first else sorted(later.kept or changed)


def _skip_ahead(found: Iterable[Member], changed: Sequence[str]) -> None:
    """Bring about at once what a counter or a long queue would do only after many calls."""
    queues = {path.rpartition("[")[0] for path in changed}
    for path, value, write in list(found):
        if write and value.__class__ is int and path in changed:
            write(value + _LEAP)
        elif value.__class__ in (list, deque) and path in queues:
            value.reverse()


def refuse_single_steps(program: Program) -> None:
    """Refuse an exported program that holds a single step of a stateful neuron.

    The program has lost its state already, but still names the modules that ran. A neuron of these
    frameworks that meets its threshold just once took one step from rest. Over a sequence it does
    so at each step, and given a voltage as an input it tests that too.
    """
    varying, firings = {port.name for port in program.inputs}, Counter[tuple[str, ...]]()
    for call in program.graph.calls:
        given: list[Any] = [*call.args[copies_shape(call.op) :], *call.kwargs.values()]
        given += [x for arg in given if arg.__class__ is list for x in arg]
        if any(isinstance(x, Ref) and x.name in varying for x in given):
            varying.update(call.results)
            if call.op in ("gt", "ge"):
                firings.update(tuple(m) for m in call.within if m[1].startswith(_NEURONS))
    for (path, kind), count in firings.items():
        if count == 1:
            raise NmcError(
                f"it holds one step of '{path}', a {kind.rpartition('.')[2]}, whose result "
                "depends on its earlier calls; torch.export has dropped that state",
                program.file,
                hint="pass the module itself to nmc.load, or export one that loops over time",
            )
