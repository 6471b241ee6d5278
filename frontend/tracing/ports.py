"""Choosing the shapes of a model's inputs, and checking that an open first axis is a batch.

Such a model is imported with one row and run once for each. That is right only if its rows do not
affect each other, and so is wrong for an axis of time or tokens.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects.arrays import Shape, Tensor
from ...dialects.nn import shape_of
from ...dialects.ports.tensors import follow_rows
from ...interpreter.evaluation import evaluate
from ...support.diagnostics import NmcError, UsageError, suggest
from ..options import ImportOptions
from .terms import Term, Trace

Writer: TypeAlias = Callable[[Trace], Mapping[str, SSAValue]]
_ROWS = 3


class Input(NamedTuple):
    name: str
    sizes: Sequence[int | str] | None
    """An open size is its name, or "" if it has none."""
    dtype: np.dtype[Any]


def declare_inputs(trace: Trace, inputs: Sequence[Input], example: Any) -> list[Term]:
    given = _example_shapes([port.name for port in inputs], example)
    if trace.time_axis is not None:
        inputs = [_with_few_steps(trace, port, given.pop(port.name, None)) for port in inputs]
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


def _with_few_steps(trace: Trace, port: Input, example: Shape | None) -> Input:
    """An input to be rolled up. An open time gets the trace's length, and an open batch is 1."""
    sizes, time = [*(port.sizes or [""] * len(example or ()))], trace.time_axis or 0
    if not -len(sizes) <= time < len(sizes):
        raise UsageError(
            f"input '{port.name}', of shape {_text(sizes)}, has no axis {time}", trace.file
        )
    time %= len(sizes)
    if isinstance(sizes[time], str):
        trace.open.append(port.name)
    batch = batch_axis(len(sizes), time)
    # An example may have the source's order of axes or nmc's. Both end in the features.
    own: dict[int | None, int] = dict(enumerate(example or (), len(sizes) - len(example or ())))
    own |= {time: trace.length, batch: 1}
    return port._replace(
        sizes=[own.get(k, n) if isinstance(n, str) else n for k, n in enumerate(sizes)]
    )


def batch_axis(rank: int, time: int) -> int | None:
    """For a file's input: the first other axis, but that [time, features] has none."""
    return None if rank <= 2 and not time else int(not time)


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
    """An input's shape, from an example that may hold several samples or lack the batch axis."""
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


def traced(file: str, name: str, write: Writer, options: ImportOptions) -> ModuleOp:
    """Import a model. `write` declares its inputs in a trace, and returns its outputs."""
    if options.step:
        raise UsageError("step=True is for a torch.nn.Module, but this model is not one", file)
    if options.time_axis is not None:
        from ..rolling import roll_file

        return roll_file(file, name, write, options)
    outputs = write(trace := Trace(file))
    ports = (*trace.block.args, *outputs.values())
    if trace.open and all(shape_of(value)[:1] == (1,) for value in ports):
        try:
            results = write(several := Trace(file, _ROWS))
        except NmcError:  # the source cannot take more than one row either
            return trace.finish(name, outputs)
        if not _is_batch(trace, [*outputs.values()], several, [*results.values()]):
            raise NmcError(
                f"the first axis of '{trace.open[0]}' is open, and is no batch: its rows affect "
                "each other, or differ by their position",
                file,
                hint="give its size, with example= in Python or --shape on the command line",
            )
    return trace.finish(name, outputs)


def _is_batch(
    one: Trace, outputs: Sequence[SSAValue], several: Trace, results: Sequence[SSAValue]
) -> bool:
    rowed = [arg for arg in several.block.args if shape_of(arg)[0] == _ROWS]
    if (follow_rows(several.block.ops, rowed) or set()).issuperset(results):
        return True
    # Attention folds a batch into other axes, where only running it can follow the rows.
    rng = np.random.default_rng(0)
    given = [rng.standard_normal(shape_of(arg), np.float32) for arg in several.block.args]
    # 0 and 1 serve as tokens and as masks.
    given = [
        (x > -0.5).astype(x.dtype) if dtype.kind != "f" else x
        for x, dtype in zip(given, several.inputs.values(), strict=True)
    ]
    rows = [run_trace(one, ([x[k % len(x)]] for x in given), outputs) for k in range(_ROWS)]
    for together, *parts in zip(run_trace(several, given, results), *rows, strict=True):
        apart = np.concatenate(parts)
        error = 1e-4 * np.abs(apart[np.isfinite(apart)]).max(initial=0)
        if apart.shape != together.shape or not np.allclose(together, apart, 0, error, True):
            return False
    return True


def run_trace(trace: Trace, inputs: Iterable[object], outputs: Sequence[SSAValue]) -> list[Tensor]:
    values = dict[SSAValue, Tensor](zip(trace.block.args, map(np.asarray, inputs), strict=True))
    last_reader = {value: op for op in trace.block.ops for value in op.operands}
    for op in trace.block.ops:
        values.update(zip(op.results, evaluate(op, [values[v] for v in op.operands]), strict=True))
        for value in set(op.operands).difference(outputs):
            if last_reader[value] is op:
                del values[value]
    return [values[value] for value in outputs]
