"""Settling the shapes of a model's inputs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...dialects.arrays import Shape
from ...support.diagnostics import NmcError, UsageError, suggest
from .terms import Term
from .trace import Trace


class Input(NamedTuple):
    name: str
    sizes: Sequence[int | str] | None
    """An open size is its name, or "" if it has none."""
    dtype: np.dtype[Any]


def declare_inputs(trace: Trace, inputs: Sequence[Input], example: Any) -> list[Term]:
    given = _example_shapes([port.name for port in inputs], example)
    bound: dict[str, int] = {}
    shapes = {
        p.name: _fitted(p, given[p.name], bound, trace.file) for p in inputs if p.name in given
    }
    terms: list[Term] = []
    for port in inputs:
        shape = shapes[port.name] if port.name in shapes else _default(trace, port, bound)
        with trace.node(port.name, "input"):
            terms.append(Term.input(trace, port.name, shape, port.dtype))
    return terms


def positional(example: Any) -> Sequence[Any]:
    """A tuple holds several inputs, and anything else is one."""
    return example if issubclass(example.__class__, tuple) else [example]


def _example_shapes(names: Sequence[str], example: Any) -> dict[str, Shape]:
    if example is None:
        return {}
    if hasattr(example, "keys"):
        named: Mapping[str, Any] = example
    else:
        values = positional(example)
        if len(values) > len(names):
            raise UsageError(
                f"expected examples of {', '.join(names)}; found {len(values)} of them"
            )
        named = dict(zip(names, values, strict=False))
    for name in named:
        if name not in names:
            raise UsageError(f"the model has no input '{name}'", hint=suggest(name, names))
    return {name: tuple(map(int, np.shape(value))) for name, value in named.items()}


def _fitted(port: Input, found: Shape, bound: dict[str, int], file: str) -> Shape:
    """An example may hold several samples, or lack the batch axis, as the input of a run may."""
    if (sizes := port.sizes) is None:
        return found
    if all(isinstance(size, int) for size in sizes):
        return tuple(map(int, sizes))
    shape = found[1:] if len(found) == len(sizes) + 1 else found
    shape = (1, *shape) if len(shape) == len(sizes) - 1 else shape
    shape = (sizes[0], *shape[1:]) if isinstance(sizes[0], int) else shape
    if len(shape) != len(sizes) or any(
        n != (size if isinstance(size, int) else bound.setdefault(size, n) if size else n)
        for size, n in zip(sizes, shape, strict=True)
    ):
        raise NmcError(
            f"expected an example of '{port.name}' with shape {_text(sizes)}, found {list(found)}",
            file,
        )
    return shape


def _default(trace: Trace, port: Input, bound: dict[str, int]) -> Shape:
    sizes = [bound.get(size, size) if isinstance(size, str) else size for size in port.sizes or ()]
    if sizes and isinstance(batch := sizes[0], str):
        trace.notes.add(port.name, "a batch of 1, since the model leaves it open")
        trace.open.append(port.name)
        sizes = [trace.rows, *(trace.rows if batch and n == batch else n for n in sizes[1:])]
    if port.sizes is None or any(isinstance(size, str) for size in sizes):
        shape = "no shape" if port.sizes is None else f"the open shape {_text(port.sizes)}"
        raise NmcError(
            f"input '{port.name}' has {shape}",
            trace.file,
            hint="give it one, with example= in Python or --shape on the command line",
        )
    return tuple(map(int, sizes))


def _text(sizes: Sequence[int | str]) -> str:
    return f"[{', '.join(str(size) or '?' for size in sizes)}]"
