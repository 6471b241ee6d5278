"""Running the samples of a verification on a Dask cluster. They are compared here."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects import text
from ...dialects.arrays import Tensor
from ...dialects.registry import new_context
from ...interpreter.execution.runner import Runner, TensorRunner, named_results, runner_of
from ..tune.cluster import Cluster

Samples: TypeAlias = Callable[[Sequence[Tensor]], list[Tensor]]
"""From an array for each input to one for each result, all with the samples first."""


@lru_cache(maxsize=64)
def _runner(model: bytes, engine: str) -> Any:
    return runner_of(text.parse(new_context(), model.decode(), "stage"), engine)


def _run(model: bytes, engine: str, arrays: Sequence[Tensor]) -> list[Tensor]:
    if isinstance(runner := _runner(model, engine), TensorRunner):
        return runner.function(arrays, 1)
    assert isinstance(runner, Runner)
    y = runner.run({port.name: x for port, x in zip(runner.inputs, arrays, strict=True)})
    return [named_results(runner, y)[port.name] for port in runner.outputs]


def on_cluster(cluster: Cluster, module: ModuleOp, engine: str) -> Samples:
    shared = cluster.share(text.to_text(module).encode()), engine

    def run(arrays: Sequence[Tensor]) -> list[Tensor]:
        count = len(arrays[0])
        size = math.ceil(count / max(1, sum(cluster.client.nthreads().values())))
        parts = ([x[first : first + size] for x in arrays] for first in range(0, count, size))
        return [np.concatenate(ys) for ys in zip(*cluster.map(_run, shared, parts), strict=True)]

    return run
