"""An open first axis counts samples only if its rows do not affect each other.

A model is imported with one row and run once for each. That is wrong for an axis of time or tokens.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects.arrays import Tensor
from ...dialects.nn import shape_of
from ...dialects.ports.rows import follow_rows
from ...interpreter.evaluation import evaluate
from ...support.diagnostics import NmcError
from .trace import Trace

_ROWS = 3


def traced(file: str, name: str, write: Callable[[Trace], Mapping[str, SSAValue]]) -> ModuleOp:
    """The model that `write` declares the inputs of and gives the outputs of."""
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
    rows = [_run(one, ([x[k % len(x)]] for x in given), outputs) for k in range(_ROWS)]
    for together, *parts in zip(_run(several, given, results), *rows, strict=True):
        apart = np.concatenate(parts)
        error = 1e-4 * np.abs(apart[np.isfinite(apart)]).max(initial=0)
        if apart.shape != together.shape or not np.allclose(together, apart, 0, error, True):
            return False
    return True


def _run(trace: Trace, inputs: Iterable[object], outputs: Sequence[SSAValue]) -> list[Tensor]:
    values = dict[SSAValue, Tensor](zip(trace.block.args, map(np.asarray, inputs), strict=True))
    last_reader = {value: op for op in trace.block.ops for value in op.operands}
    for op in trace.block.ops:
        values.update(zip(op.results, evaluate(op, [values[v] for v in op.operands]), strict=True))
        for value in set(op.operands).difference(outputs):
            if last_reader[value] is op:
                del values[value]
    return [values[value] for value in outputs]
