"""Recording the ATen calls of a module as it runs on real tensors.

Unlike `torch.export`, this lets a module keep state and branch on its own settings. Whatever the
input does not reach is computed by PyTorch, and becomes a constant.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NoReturn

import numpy as np

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError, node_location
from ..tracing.ports import Input
from .escapes import escaping
from .layout import PICKED
from .program import Call, Graph, Program, Ref, TensorInfo, dtype_named, op_name
from .sites import Site, Sites
from .state import copies_shape, has_content, intercept, written_by
from .walk import is_supported


@dataclass
class _Event:
    call: Call
    reads: list[Any]
    """The storages of its operands."""
    makes: list[Any]
    """Those of its results, and those that it writes to."""
    site: Hashable = None
    """The place in the source that it was called from."""
    operands: list[Any] = field(default_factory=list[Any])
    """Each as a `Ref` if it varies, and else as its values."""


@contextmanager
def unfused(torch: Any) -> Generator[None]:
    """MKL-DNN would run all steps of an LSTM as one op, and TorchScript would join several."""
    with torch.backends.mkldnn.flags(enabled=False), torch.jit.optimized_execution(False):
        yield


@cache
def _decompositions(torch: Any) -> Mapping[Any, Callable[..., Any]]:
    return torch._decomp._core_aten_decompositions_post_autograd()


class Recorder:
    def __init__(self, torch: Any, module: Any) -> None:
        self._torch, self.name = torch, type(module).__name__
        self._module, self._sites = module, Sites(module, None)
        self._events, self._inputs = list[_Event](), list[Input]()
        self._weights, self._facts = dict[str, Tensor](), dict[str, TensorInfo]()
        self._roots: dict[Any, tuple[Any, Ref]] = {}
        """For each storage that the input reaches, the tensor that first lay in it."""
        self._refs = defaultdict[Any, dict[Hashable, Ref]](dict)
        self._random, self._called = dict[Any, Call](), dict[Any, str]()
        """By storage: the call that drew a constant, and the parameter that it came from."""
        self._rules = _decompositions(torch)
        self.work = 0

    def record(
        self, inputs: Mapping[str, Any], run: Callable[[], Mapping[str, Any]], length: int
    ) -> Program:
        """The calls by which `run` turns these inputs, of so many steps, into its results."""
        for name, x in inputs.items():
            self._inputs.append(Input(name, list(x.shape), self._plain(x.dtype)))
            self._define(x, Ref(name))
        self._sites = Sites(self._module, inspect.currentframe())
        with (
            unfused(self._torch),
            escaping(self._torch, self._varies, self._refuse_number),
            self._mode(),
        ):
            results = run()
        outputs = {name: self._ref(y) for name, y in results.items()}
        self._count_rounds(length)
        calls = self._live({y.untyped_storage() for y in results.values()})
        graph = Graph(list(inputs), calls, [], self._facts)
        return Program(
            self.name, f"<{self.name}>", graph, self._weights, self._inputs, outputs, stateless=True
        )

    def _mode(self) -> Any:
        return intercept(self._torch, self._dispatch)

    def _tensors(self, tree: Any) -> list[Any]:
        return [x for x in self._torch.utils._pytree.tree_leaves(tree) if self._torch.is_tensor(x)]

    def _varies(self, x: Any) -> bool:
        return x.untyped_storage() in self._roots

    def _dispatch(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        name, site = op_name(str(op)), self._sites.here()
        label = f"{site.path or 'forward'}/{name}_{len(self._events)}"
        call = Call(label, name, [], {}, [], within=[(site.path, type(site.module).__name__)])
        operands = self._tensors((args[copies_shape(name) :], kwargs))
        if not all(has_content(self._torch, x) for x in operands):
            raise self._refusal(call, "nmc imports only dense tensors")
        written = self._tensors(written_by(op, args, kwargs))
        if not any(map(self._varies, operands)):
            # It is in no program, but it may be a loop's first round, and show the first states.
            self._events.append(_Event(call, [], [], (name, site.key), operands))
            return self._constant(op, call, operands, written, op(*args, **kwargs), site)
        with self._mode():
            if (result := self._in_other_ops(op, name, args, kwargs)) is not NotImplemented:
                return result
        for x in written:
            self._let_vary(x)
        keywords = {key: self._plain(x) for key, x in kwargs.items()}
        names = {self._ref(x).name: word for x in operands if (word := self._word(x, site))}
        call = call._replace(args=self._plain(args), kwargs=keywords, names=names)
        given = [self._weights.get(ref.name, ref) for ref in map(self._ref, operands)]
        result = op(*args, **kwargs)
        if not (made := self._tensors(result)):
            self._refuse_number()
        several = not self._torch.is_tensor(result)
        results = [f"{label}.{k}" if several else label for k in range(len(made))]
        for y, each in zip(made, results, strict=True):
            self._define(y, Ref(each))
        reads, makes = ([x.untyped_storage() for x in own] for own in (operands, made + written))
        call = call._replace(results=results, unpack=several)
        self._events.append(_Event(call, reads, makes, (name, site.key), given))
        return result

    def _in_other_ops(self, op: Any, name: str, args: Sequence[Any], kwargs: Any) -> Any:
        """Carry out an op that nmc does not import as it is by others, if that can be done."""
        torch = self._torch
        if name in ("index", "index_put_") and len(args[1]) == 1 and not any(args[3:]):
            x, (mask,) = args[:2]
            # `v[fired] -= 1` has a size that varies, so it is done for all, and kept for some.
            if mask.dtype == torch.bool and mask.shape == x.shape and self._varies(mask):
                return x.clone() if name == "index" else x.copy_(torch.where(mask, args[2], x))
        if name in ("as_strided", "as_strided_"):
            # Whatever reads the view finds its elements from the strides.
            with torch.utils._python_dispatch._disable_current_modes():
                return op(*args, **kwargs)
        if not is_supported(name) and op in self._rules:
            return self._rules[op](*args, **kwargs)
        if op.namespace not in ("aten", "prims") and not written_by(op, args, kwargs):
            # A library's own op may be written in Python.
            result = op.redispatch(
                torch._C.DispatchKeySet(torch._C.DispatchKey.CPU), *args, **kwargs
            )
            if any(map(self._varies, self._tensors(result))):
                return result
        return NotImplemented

    def _constant(
        self, op: Any, call: Call, operands: list[Any], written: list[Any], result: Any, site: Site
    ) -> Any:
        drawn = next(filter(None, (self._random.get(x.untyped_storage()) for x in operands)), None)
        word = next(filter(None, (self._word(x, site) for x in operands)), None)
        for y in filter(lambda y: has_content(self._torch, y), self._tensors(result)):
            if "empty" in call.op:
                y.zero_()
            is_random = self._torch.Tag.nondeterministic_seeded in op.tags
            # Sinabs fits a state to a new batch by picking rows at random. At rest, all are 0.
            if is_random or (drawn and (call.op != "index_select" or y.any())):
                self._random[y.untyped_storage()] = drawn or call
            if word and not written:
                self._called.setdefault(y.untyped_storage(), word)
        for x in written:
            self._refs.pop(x.untyped_storage(), None)
        return result

    def _word(self, x: Any, site: Site) -> str | None:
        return site.word(x, variables=self._varies(x)) or self._called.get(x.untyped_storage())

    def _refuse_number(self) -> NoReturn:
        raise NmcError(
            "it reads a value that depends on the input, to branch on it or as a plain number",
            node_location(f"<{self.name}>", self._sites.here().path or "forward"),
            hint="keep it a tensor, as in torch.where",
        )

    def _refusal(self, call: Call, reason: str) -> NmcError:
        return NmcError(f"{call.op}: {reason}", node_location(f"<{self.name}>", call.name))

    def _define(self, x: Any, ref: Ref) -> None:
        storage = x.untyped_storage()
        if storage not in self._roots:
            self._roots[storage], self._refs[storage] = (x.detach(), ref), {}
            self.work += x.numel()
        self._refs[storage].setdefault(_geometry(x), ref)
        self._facts[ref.name] = TensorInfo(self._plain(x.dtype), list(x.shape), x.is_contiguous())

    def _let_vary(self, x: Any) -> None:
        """Before the input is written into a constant."""
        if not self._varies(x):
            size = x.untyped_storage().nbytes() // x.element_size()
            whole = x if x.is_contiguous() and x.numel() == size else x.as_strided([size], [1], 0)
            self._define(whole, self._ref(whole))

    def _ref(self, x: Any) -> Ref:
        storage, known = x.untyped_storage(), self._refs[x.untyped_storage()]
        if (geometry := _geometry(x)) in known:
            return known[geometry]
        if not self._varies(x):
            self._plain(x.dtype)
            # PyTorch does not widen a product for a float64 that has no axes.
            values = (x.float() if x.is_floating_point() and not x.ndim else x).numpy(force=True)
            self._weights[name := f"constant {len(self._weights)}"] = values.copy()
            return known.setdefault(geometry, Ref(name))
        # This view was taken while its memory was still a constant.
        root, source = self._roots[storage]
        places = self._torch.zeros(storage.nbytes() // x.element_size(), dtype=self._torch.int64)
        places.as_strided(*_geometry(root)[:3]).copy_(
            self._torch.arange(root.numel()).view(root.shape)
        )
        name, picked = f"view {len(self._events)}", places.as_strided(*geometry[:3]).numpy()
        self._events.append(_Event(Call(name, PICKED, [source, picked], {}, [name]), [], [storage]))
        self._define(x, Ref(name))
        return Ref(name)

    def _plain(self, x: Any) -> Any:
        torch = self._torch
        if torch.is_tensor(x):
            return self._ref(x)
        if isinstance(x, torch.dtype):
            return dtype_named(str(x).removeprefix("torch."))
        if isinstance(x, (torch.device, torch.layout, torch.memory_format)):
            return None
        return [*map(self._plain, x)] if issubclass(x.__class__, list | tuple) else x

    def _live(self, needed: set[Any]) -> list[Call]:
        """The calls that reach a result. A log may use what nmc does not import."""
        calls: list[Call] = []
        for event in reversed(self._events):
            if not needed.isdisjoint(event.makes):
                needed.update(event.reads)
                calls.append(event.call)
        for storage, call in self._random.items():
            if storage in needed:
                raise self._refusal(call, "it draws random numbers, so no model gives its results")
        return calls[::-1]

    def _count_rounds(self, length: int) -> None:
        """Find the round of the loop over time in which each call was made, from its call site."""
        by_site, made = defaultdict[Hashable, list[_Event]](list), dict[str, int]()
        for event in (event for event in self._events if event.site):
            by_site[event.site].append(event)
        for events in by_site.values():
            each, rest = divmod(len(events), length)
            for k, event in enumerate(events if not rest or len(events) == length - 1 else ()):
                # A call that the first round lacks worked on a plain number there.
                # One that is made twice as often is so in each round, or in two loops.
                rounds = (k + 1,) if rest else (k // each, k % length)
                event.call = event.call._replace(rounds=rounds)
                made |= dict.fromkeys(event.call.results, k + 1 if rest else k // each)
        for events in (events for events in by_site.values() if not len(events) % length):
            each = len(events) // length
            for first, last in zip(events[:each], events[-each:], strict=True):
                pairs = zip(first.operands, last.operands, strict=False)
                firsts = {
                    now.name: np.asarray(then.detach().cpu() if hasattr(then, "cpu") else then)
                    for then, now in pairs
                    if isinstance(now, Ref) and not isinstance(then, Ref)
                    if made.get(now.name, length - 2) == length - 2
                }
                last.call = last.call._replace(firsts=firsts)

    def fires_in_a_loop(self, calls: int) -> str | None:
        """The module, if any, that carries a state round a loop within each of so many calls."""
        made = {
            name: x.call.rounds[0] for x in self._events if x.call.rounds for name in x.call.results
        }
        by_site = defaultdict[Hashable, list[_Event]](list)
        for event in (x for x in self._events if x.call.rounds and x.call.rounds[0] == calls - 1):
            by_site[event.site].append(event)
        repeated = [events for events in by_site.values() if len(events) > 1]
        fire = [
            x.call.within[0][0] for x, *_ in repeated if x.call.op in ("gt", "ge", "floor", "div")
        ]
        for first, second, *_ in repeated:
            path = first.call.within[0][0]
            steps = [
                [made.get(x.name) if isinstance(x, Ref) else None for x in pair]
                for pair in zip(first.operands, second.operands, strict=False)
            ]
            in_place = first.call.op.endswith("_") and first.makes == second.makes
            carries = in_place or [calls - 2, calls - 1] in steps
            if carries and any(x.startswith(path) for x in fire):
                return path
        return None


def _geometry(x: Any) -> tuple[Any, ...]:
    return tuple(x.shape), x.stride(), x.storage_offset(), x.dtype
