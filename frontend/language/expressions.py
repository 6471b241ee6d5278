"""Evaluating an expression, which adds its ops to the model."""

import inspect
import math
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from ...support.diagnostics import NmcError, suggest
from ..weights import pick
from . import random_ops, state_ops, tensor_ops, values
from .builder import FUNCTIONS, ModelBuilder
from .syntax import Node, Source, kind_of

_LIBRARIES = state_ops, tensor_ops
"""Importing these fills `FUNCTIONS`."""
_INFIX = {"+": "add", "-": "sub", "*": "mul", "/": "div", "@": "matmul", "**": "pow"}
_WORDS = {
    "true": True,
    "false": False,
    "none": None,
    "pi": math.pi,
    "True": True,
    "False": False,
    "None": None,
}
_OPERANDS = {"call": slice(1, None), "keyword": slice(1, None)}


def name_of(token: Node) -> str:
    """A name in Unicode's NFC form, since editors differ in how they encode an accent."""
    return unicodedata.normalize("NFC", str(token))


@lru_cache(maxsize=256)
def parameters(body: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    return dict(list(inspect.signature(body).parameters.items())[1:])


def usage(function: str, body: Callable[..., Any]) -> str:
    listed = (k if p.default is p.empty else f"{k}=" for k, p in parameters(body).items())
    return f"{function}({', '.join(listed)})"


class Scope:
    """The names that are defined so far, and the evaluation of expressions over them."""

    def __init__(self, source: Source, builder: ModelBuilder, names: dict[str, Any]) -> None:
        self.source, self.builder, self.names = source, builder, names

    def evaluate(self, root: Node, wanted_name: str | None = None) -> Any:
        """The value of an expression, which may be `Several`.

        It uses no recursion, since calls may nest thousands deep.
        """
        results: list[Any] = []
        pending: list[tuple[Node, int | None]] = [(root, None)]
        while pending:
            node, start = pending.pop()
            if node is None or isinstance(node, str):
                results.append(node and self._token(node))
            elif start is None:
                if kind_of(node) == "call":
                    self._check_function(node.children[0])
                pending.append((node, len(results)))
                operands = node.children[_OPERANDS.get(kind_of(node), slice(None))]
                pending += [(child, None) for child in reversed(operands)]
            else:
                self.builder.wanted_name = wanted_name if node is root else None
                value = self._combine(node, results[start:])
                if node is not root and isinstance(value, values.Several):
                    with self.source.blaming(node):
                        value = values.single(value)
                results[start:] = [value]
        return results[0]

    def single(self, node: Node, wanted_name: str | None = None) -> Any:
        with self.source.blaming(node):
            return values.single(self.evaluate(node, wanted_name))

    def _token(self, token: Node) -> Any:
        match kind_of(token):
            case "NUMBER" if token.endswith("j"):
                return complex(token)
            case "NUMBER":
                return int(token) if token.isdigit() and len(token) < 18 else float(token)
            case "STRING":
                return token[1:-1]
            case "ELLIPSIS":
                return ...
            case "NAME" if (name := name_of(token)) in self.names or name in _WORDS:
                return self.names.get(name, _WORDS.get(name))
            case "NAME":
                hint = suggest(token, self.names)
                if self.builder.dt is not None and not hint.startswith("did"):
                    hint += f". To read its last step, declare 'feedback {token}: f32[...]' first"
                raise self.source.error(token, f"'{token}' is not defined", hint)
            case _:
                return token

    def _functions(self, wanted: str) -> Mapping[str, Callable[..., Any]]:
        if wanted in FUNCTIONS:
            return FUNCTIONS
        from .neurons import library

        return {**FUNCTIONS, **random_ops.FUNCTIONS, **library(), **self.builder.own_neurons}

    def _check_function(self, name: Node) -> None:
        if name_of(name) not in (known := self._functions(name)):
            raise self.source.error(
                name, f"there is no function '{name}'", suggest(name.lower(), known)
            )

    def _combine(self, node: Node, given: list[Any]) -> Any:
        first, *rest = node.children
        match kind_of(node):
            case "call":
                return self._call(first, name_of(first), rest, given)
            case "infix":
                function = _INFIX.get(rest[0], str(rest[0]))
                return self._call(rest[0], function, (first, rest[1]), given[::2])
            case "negative" if type(given[1]) in (int, float):
                return -given[1]
            case "negative":
                return self._call(first, "neg", rest, given[1:])
            case "keyword":
                return given[0]
            case "list":
                with self.source.blaming(node):
                    return values.Listed(given[1:], len(self.source.text))
            case "range":
                bounds = (given[0], given[2], given[-1] if len(given) > 3 else None)
                with self.source.blaming(node):
                    return slice(*(None if n is None else values.integer(n) for n in bounds))
            case _:
                self.builder.location = self.source.location(rest[0])
                with self.source.blaming(rest[0]):
                    return self._index(given[0], given[2:])

    def _call(self, at: Node, function: str, nodes: Sequence[Node], given: list[Any]) -> Any:
        if (body := self._functions(function).get(function)) is None:
            hint = "a model compares with greater(x, y) and equal(x, y)"
            raise self.source.error(at, f"only a neuron's step has '{function}'", hint)
        known, error = parameters(body), self.source.error
        places = [key for key, p in known.items() if p.kind is not p.KEYWORD_ONLY]
        arguments: dict[str, Any] = {}
        seen: list[str] = []
        named = False
        for node, value in zip(nodes, given, strict=True):
            if kind_of(node) == "keyword":
                key, named = str(node.children[0]), True
                if key not in known:
                    raise error(node, f"{function} has no argument '{key}'", suggest(key, known))
                if key in seen:
                    raise error(node, f"{function} is given '{key}' twice")
            elif named:
                raise error(node, "expected a name for this argument, as the one before has")
            elif len(seen) == len(places):
                message = f"{function} takes at most {len(places)} in order, found {len(nodes)}"
                raise error(node, f"too many arguments: {message}", usage(function, body))
            else:
                key = places[len(seen)]
            seen.append(key)
            if value is not None or known[key].default is not None:
                check = values.CHECKS[known[key].annotation.removesuffix(" | None")]
                try:
                    arguments[key] = check(value)
                except NmcError as wrong:
                    raise error(node, f"{function}, '{key}': {wrong.message}", wrong.hint) from None
        if missing := [k for k, p in known.items() if p.default is p.empty and k not in seen]:
            raise error(at, f"{function} lacks the argument '{missing[0]}'", usage(function, body))
        self.builder.location = self.source.location(at)
        with self.source.blaming(at, f"{function}: "):
            return body(self.builder, **arguments)

    def _index(self, x: Any, subscripts: list[Any]) -> Any:
        if hasattr(x, "keys") and len(subscripts) == 1:
            return pick(x, values.CHECKS["str"](subscripts[0]))
        x, b = values.system(x), self.builder
        items: list[Any] = [
            s if s is ... or s is None or isinstance(s, slice) else values.integer(s)
            for s in subscripts
        ]
        if values.is_constant(x):
            return x[tuple(items)]
        shape = b.shape(x)
        used = sum(item is not ... and item is not None for item in items)
        if used > len(shape) or items.count(...) > 1:
            raise NmcError(f"too many subscripts for shape {list(shape)}")
        rest = items.index(...) if ... in items else len(items)
        items[rest : rest + 1] = [slice(None)] * (len(shape) - used)
        kept: list[int] = []
        axis = 0
        for item in items:
            if item is None:
                kept.append(1)
                continue
            if not isinstance(item, int):
                x = b.slice(x, axis, item.start, item.stop, 1 if item.step is None else item.step)
                kept.append(b.shape(x)[axis])
            elif -shape[axis] <= item < shape[axis]:
                x = b.slice(x, axis, item, item + 1 or None)
            else:
                raise NmcError(f"expected an index below {shape[axis]}, found {item}")
            axis += 1
        return b.reshape(x, kept)
