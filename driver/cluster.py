"""Sharing the samples of a run over a Dask cluster, whose workers have the same nmc."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects import text
from ..dialects.arrays import Tensor
from ..interpreter.execution.executable import Alarms, counting_samples_from, raise_alarm
from ..interpreter.execution.runner import Runner, named_results, runner_of
from ..interpreter.execution.sparse import Listed, Signal
from ..support.diagnostics import NmcError
from ..support.plugins import require

_CONNECT_SECONDS = 10

Samples: TypeAlias = Callable[..., list[Tensor]]
"""From a signal for each input to an array for each result, all with the samples first."""


class Cluster:
    """A connection to a Dask scheduler, which gives the tasks of a lost worker to the others."""

    def __init__(self, address: str) -> None:
        distributed = require("distributed", "tune")
        try:
            self.client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
            self.client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise NmcError(f"found no Dask scheduler with workers at {address}: {error}") from None

    def share(self, data: bytes) -> Any:
        """Send data once, as a task, which unlike scattered data survives the loss of a worker."""
        return self.client.submit(bytes, data)

    def map(
        self, task: Callable[..., Any], shared: Sequence[Any], items: Iterable[Any]
    ) -> Iterator[Any]:
        futures = [self.client.submit(task, *shared, item, pure=False) for item in items]
        return (future.result() for future in futures)

    def close(self) -> None:
        self.client.close()


@lru_cache(maxsize=64)
def _runner(model: bytes, engine: str) -> Any:
    return runner_of(text.parse(text.new_context(), model.decode(), "stage"), engine)


def _run(
    model: bytes, engine: str, part: tuple[int, Sequence[Any]], *, threads: int, result: str
) -> tuple[list[Tensor], dict[str, tuple[int, int]]]:
    """The results of some samples, which come after the number of their first; and any alarms."""
    (first, signals), runner, alarms = part, _runner(model, engine), Alarms()
    with alarms, counting_samples_from(first):
        if isinstance(runner, Runner):
            given = {port.name: x for port, x in zip(runner.inputs, signals, strict=True)}
            named = named_results(runner, runner.run(given, threads, result=result))
            results = [named[port.name] for port in runner.outputs]
        else:
            results = runner.function(signals, threads)
        raised, alarms.raised = alarms.raised, {}
    for events in results if result == "events" else ():
        events["sample"] += first
    return results, raised


def on_cluster(cluster: Cluster, module: ModuleOp, engine: str) -> Samples:
    """A function that runs `module` on a cluster, with the samples shared among its workers."""
    shared = cluster.share(text.to_text(module).encode()), engine

    def run(signals: Sequence[Signal], threads: int = 1, result: str = "dense") -> list[Tensor]:
        count = max(1, len(signals[0]) if signals else 0)
        size = math.ceil(count / max(1, sum(cluster.client.nthreads().values())))
        parts = ((k, [_some(x, k, k + size) for x in signals]) for k in range(0, count, size))
        done = list(cluster.map(partial(_run, threads=threads, result=result), shared, parts))
        for subject, place in (alarm for _, raised in done for alarm in raised.items()):
            raise_alarm(subject, *place)
        return [np.concatenate(ys) for ys in zip(*(results for results, _ in done), strict=True)]

    return run


def _some(signal: Signal, first: int, stop: int) -> Signal:
    return signal[first:stop, :] if isinstance(signal, Listed) else signal[first:stop]


def over_time(
    remote: Samples, runner: Runner, x: Any, threads: int, steps: int | None, result: str
) -> Any:
    """What `runner.run` would give."""
    signals, batched = runner.signals(x, steps)
    results = remote(signals, threads, result)
    if not batched:
        fields = [key for key in results[0].dtype.names or () if key != "sample"]
        kept = np.dtype([(key, results[0].dtype[key]) for key in fields])
        results = [y[fields].astype(kept) if fields else y[0] for y in results]
    named = {port.name: y for port, y in zip(runner.outputs, results, strict=True)}
    return named if results[1:] else results[0]
