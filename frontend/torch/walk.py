"""Converting an exported program's calls one by one, following views and writes in place."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from ..tracing.indexing import places, put, stack, take
from ..tracing.ports import declare_inputs
from ..tracing.recurrent import check_steps
from ..tracing.terms import Term, Trace, refuse_unsupported
from . import arithmetic, complexes, layers, layout, recurrent
from .program import Call, Graph, Program, Ref, TensorInfo


class View(NamedTuple):
    """A tensor that shares the memory of `base`, and that `take` computes from it."""

    base: str
    take: Callable[[Term], Any]
    certain: bool
    """A reshape copies or not, depending on strides."""


class Memory:
    """The values of a program by name, and which of them are views of which."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.weights: set[str] = set()
        self._views: dict[str, View] = {}
        self._viewers: dict[str, list[str]] = defaultdict(list)
        self._doubtful: set[str] = set()
        self._stale: set[str] = set()

    def read(self, name: str) -> Any:
        if name in self._doubtful:
            raise ValueError(
                f"'{name}' may or may not share memory with a tensor that was changed in place; "
                "clone() that tensor first"
            )
        chain = [name]
        while chain[-1] in self._stale:
            chain.append(self._views[chain[-1]].base)
        for stale in reversed(chain[:-1]):
            view = self._views[stale]
            self.values[stale] = view.take(self.values[view.base])
            self._stale.remove(stale)
        if name not in self.values:
            raise ValueError(f"nothing gives '{name}', or it is a result that nmc does not compute")
        return self.values[name]

    def add_view(self, name: str, view: View) -> None:
        if name in self._views or name in self._viewers or name == view.base:
            raise ValueError(f"'{name}' is defined twice")
        self._views[name] = view
        self._viewers[view.base].append(name)

    def write(self, name: str, value: Term) -> None:
        steps: list[View] = []
        root = name
        while root in self._views and self._views[root].certain:
            steps.append(self._views[root])
            root = steps[-1].base
        origin = root
        while origin in self._views:
            origin = self._views[origin].base
        if origin in self.weights:
            raise ValueError(
                f"it changes '{origin}', which the module keeps between calls; export it after "
                "calling eval(), with any state as an input and an output"
            )
        if steps:
            where = places(whole := self.read(root))
            for view in reversed(steps):
                where = view.take(where)
            value = put(whole, where.array, value)
        self.values[root] = value
        self._invalidate(origin, root)

    def _invalidate(self, origin: str, written: str) -> None:
        pending = [(origin, False)]
        while pending:
            name, follows = pending.pop()
            if name != written:
                (self._stale if follows else self._doubtful).add(name)
            follows = follows or name == written
            pending += [
                (v, follows and self._views[v].certain) for v in self._viewers.get(name, ())
            ]


_CONVERTERS = (
    arithmetic.CONVERTERS
    | complexes.CONVERTERS
    | layers.CONVERTERS
    | layout.CONVERTERS
    | recurrent.CONVERTERS
)
_CHECKS = ("_assert_scalar", "_assert_tensor_metadata", "sym_constrain_range_for_size")
_SCAN = "higher_order.scan"
_WRAPPERS = ("higher_order.wrap_with_set_grad_enabled", "higher_order.wrap_with_autocast")
SUPPORTED = frozenset({*_CONVERTERS, *layout.FACTORIES} - {layout.PICKED})


def _pure(op: str) -> str:
    """`add` for `add_`, which writes its result into its first operand."""
    return op.removesuffix("_") if not op.endswith("__") else op


def is_supported(op: str) -> bool:
    return _pure(op) in SUPPORTED or op in (
        *_CHECKS,
        *_WRAPPERS,
        *arithmetic.ON_SIZES,
        _SCAN,
        layout.PICKED,
    )


def refuse_unknown(program: Program) -> None:
    unknown = [call for call in program.graph.walk() if not is_supported(call.op)]
    homes = {call.op: call.within[-1][0] for call in reversed(unknown) if call.within}
    refuse_unsupported(
        Counter(call.op for call in unknown),
        program.file,
        "docs/guides/onnx-and-pytorch.md lists those that it does"
        + "; a program saved after run_decompositions() needs fewer"
        * program.file.endswith(".pt2"),
        homes,
    )


def write(program: Program, example: Any, trace: Trace) -> dict[str, SSAValue]:
    memory = Memory()
    for text in program.assumed:
        trace.notes.add(program.name, text)
    terms = declare_inputs(trace, program.inputs, example)
    memory.values |= zip(trace.inputs, terms, strict=True)
    memory.values |= {name: Term(trace, array) for name, array in program.weights.items()}
    if not program.stateless:
        memory.weights |= {name for name in program.weights if not name.startswith("c_lifted")}
    _Frame(trace, memory, program.graph, "").run()
    outputs: dict[str, SSAValue] = {}
    for name, ref in program.outputs.items():
        with trace.node(name, "output"):
            value = memory.read(ref.name)
            if isinstance(value, complexes.Pair):
                raise ValueError("expected real numbers, found complex ones")
            outputs[name] = (value if isinstance(value, Term) else Term(trace, value)).ssa
    return outputs


def _apply(convert: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
    try:
        return convert(*args, **kwargs)
    except TypeError as error:
        if "argument" not in str(error):
            raise
        form = ", ".join([f"{len(args)} operands", *(f"{key}=" for key in kwargs)])
        raise ValueError(f"nmc does not import its form with {form}") from error


def _same(x: Term) -> Term:
    return x


def _part(take: Callable[[Term], Any], index: int, x: Term) -> Term:
    return take(x)[index]


class _Frame:
    """A graph, whose names get `prefix` in the memory that all graphs share."""

    def __init__(self, trace: Trace, memory: Memory, graph: Graph, prefix: str) -> None:
        self.trace, self.memory, self.graph, self.prefix = trace, memory, graph, prefix
        self.parts: dict[str, list[Any]] = {}
        """For a result of several parts, the name of each in the memory."""

    def run(self) -> None:
        for call in self.graph.calls:
            with self.trace.node(self.prefix + call.name, call.op):
                self._label(call)
                if call.op in _WRAPPERS:
                    self._bind(call, self._inline(call))
                elif call.op == _SCAN:
                    self._bind(call, self._scan(call))
                elif call.op == "operator.getitem":
                    self._alias(call.results[0], self.parts[call.args[0].name][call.args[1]])
                elif call.op not in _CHECKS:
                    self._convert(call)

    def _label(self, call: Call) -> None:
        trace = self.trace
        trace.scope, kind = call.within[-1] if call.within else ("", "")
        trace.labels.kinds[trace.scope], trace.round = kind.rpartition(".")[2], call.rounds
        for name, word in call.names.items():
            if isinstance(term := self.memory.read(name), Term):
                term.call(word)
        for name, first in call.firsts.items():
            if isinstance(term := self.memory.read(name), Term) and term.known is None:
                trace.firsts[term.ssa] = first

    def _value(self, arg: Any) -> Any:
        if isinstance(arg, Ref):
            return self.memory.read(self.prefix + arg.name)
        return [*map(self._value, arg)] if arg.__class__ is list else arg

    def _alias(self, name: str, source: str) -> None:
        if name and source in self.memory.values:
            self.memory.values[self.prefix + name] = self.memory.read(source)
            self.memory.add_view(self.prefix + name, View(source, _same, True))

    def _bind(self, call: Call, parts: list[str]) -> None:
        if call.unpack:
            for name, part in zip(call.results, parts, strict=False):
                self._alias(name, part)
        else:
            self.parts[call.results[0]] = parts + [""] * 4

    def _inline(self, call: Call) -> list[str]:
        at = next(k for k, arg in enumerate(call.args) if isinstance(arg, Graph))
        if call.op.endswith("autocast") and call.args[2]:
            raise ValueError("nmc computes in float32; export the model without autocast")
        inner = _Frame(self.trace, self.memory, call.args[at], f"{self.prefix}{call.name}.")
        for name, arg in zip(inner.graph.inputs, call.args[at + 1 :], strict=True):
            inner._alias(name, self.prefix + arg.name)
        inner.run()
        return [
            inner.prefix + ref.name if isinstance(ref, Ref) else "" for ref in inner.graph.outputs
        ]

    def _scan(self, call: Call) -> list[str]:
        """Unroll it: the body takes what is carried, a step of each sequence, and the others."""
        body, (carried, sequences, others) = call.args[0], self._value(call.args[1:4])
        check_steps(steps := sequences[0].shape[0])
        rows: list[list[Term]] = []
        for step in range(steps):
            inner = _Frame(self.trace, self.memory, body, f"{self.prefix}{call.name}.{step}.")
            given = [*carried, *(take(x, np.array(step), 0) for x in sequences), *others]
            self.memory.values |= zip((inner.prefix + x for x in body.inputs), given, strict=True)
            inner.run()
            results = inner._value(body.outputs)
            carried = results[: len(carried)]
            rows.append(results[len(carried) :])
        results = [*carried, *(stack(each, 0) for each in zip(*rows, strict=True))]
        names = [f"{self.prefix}{call.name}[{k}]" for k in range(len(results))]
        self.memory.values.update(zip(names, results, strict=True))
        return names

    def _convert(self, call: Call) -> None:
        op, name = _pure(call.op), self.prefix + (call.results[0] if call.results else call.name)
        args = self._value(call.args)
        kwargs = {key: self._value(arg) for key, arg in call.kwargs.items() if key != "out"}
        written = call.kwargs.get("out") or (call.args[0] if op != call.op else None)
        facts = None if call.unpack or not call.results else self.graph.facts.get(call.results[0])
        if call.op in arithmetic.ON_SIZES:
            self.memory.values[name] = arithmetic.ON_SIZES[call.op](*args)
            return
        if op not in layout.FACTORIES and complexes.is_involved(op, args):
            if written:
                raise ValueError("complex values cannot be changed in place")
            value = complexes.convert(op, _CONVERTERS[op], args, kwargs)
            self.memory.values[name] = (
                _conformed(value, facts) if facts and isinstance(value, Term) else value
            )
            if op in layout.VIEWS or op in ("real", "imag", "view_as_complex", "view_as_real"):
                self.memory.add_view(name, View(self.prefix + call.args[0].name, _same, False))
            return
        result: Any
        if op in layout.FACTORIES:
            result = Term(self.trace, layout.make(op, args, facts.dtype if facts else None))
        else:
            if isinstance(args[0], int | float):
                args[0] = args[1].lift(args[0])
            result = _apply(_CONVERTERS[op], args, kwargs)

        def again(x: Term) -> Any:
            return _CONVERTERS[op](x, *args[1:], **kwargs)

        if not isinstance(result, Term):
            parts = [f"{self.prefix}{call.name}[{k}]" for k in range(len(result))]
            self.memory.values.update(zip(parts, result, strict=True))
            for k, part in enumerate(parts if op in layout.VIEWS else ()):
                base = self.prefix + call.args[0].name
                self.memory.add_view(part, View(base, partial(_part, again, k), True))
            self._bind(call, parts)
            return
        if facts is not None:
            result = _conformed(result, facts)
        if written and op not in layout.VIEWS:
            self.memory.write(target := self.prefix + written.name, result)
            self._alias(call.results[0], target)
            return
        self.memory.values[name] = result
        if op in layout.VIEWS or op in layout.RESHAPES:
            base = self.prefix + call.args[0].name
            self.memory.add_view(name, View(base, again, op in layout.VIEWS or self._dense(call)))
        elif op in layout.SHARING and self._shares(op, call, args, kwargs, result):
            self.memory.add_view(name, View(self.prefix + call.args[0].name, _same, True))

    def _dense(self, call: Call) -> bool:
        return (facts := self.graph.facts.get(call.args[0].name)) is not None and facts.contiguous

    def _shares(
        self, op: str, call: Call, args: list[Any], kwargs: dict[str, Any], y: Term
    ) -> bool:
        """Whether an op that may give its operand itself does."""
        if op == "contiguous":
            return self._dense(call)
        copies = op == "to" and (
            kwargs.get("copy") or [x for x in args if type(x) is bool][1:] == [True]
        )
        return y.dtype == args[0].dtype and not copies


def _conformed(result: Term, facts: TensorInfo) -> Term:
    """In the type that PyTorch gives, and checked against its shape."""
    if len(facts.sizes) != result.ndim or any(
        isinstance(size, int) and size != found
        for size, found in zip(facts.sizes, result.shape, strict=True)
    ):
        raise ValueError(f"expected a result of shape {facts.sizes}, found {list(result.shape)}")
    return result.astype(facts.dtype)
