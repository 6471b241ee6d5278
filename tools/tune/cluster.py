"""Sending evaluations, and batches of samples, to a Dask cluster whose workers have nmc."""

import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from ...support.diagnostics import NmcError
from ...support.extras import require
from .trials import Candidate, Evaluate, Outcome
from .workers import Workers

_CONNECT_SECONDS = 10
_WORKERS: dict[str, Workers] = {}
"""In a Dask worker, the processes of each run."""


class Cluster:
    """Dask gives the tasks of a lost worker to the others."""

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
        """Sent once. Unlike scattered data, a task can be done again when its worker is lost."""
        return self.client.submit(bytes, data)

    def map(
        self, task: Callable[..., Any], shared: Sequence[Any], items: Iterable[Any]
    ) -> Iterator[Any]:
        futures = [self.client.submit(task, *shared, item, pure=False) for item in items]
        return (future.result() for future in futures)

    def close(self) -> None:
        self.client.close()


def _evaluate(run: str, evaluate: bytes, seconds: float, candidate: bytes) -> Outcome:
    return _WORKERS.setdefault(run, Workers(evaluate, seconds)).run(pickle.loads(candidate))


def _end(run: str) -> None:
    if workers := _WORKERS.pop(run, None):
        workers.close()


class ClusterPool:
    """With `in_turn`, one evaluation runs at a time."""

    def __init__(self, evaluate: Evaluate, seconds: float, address: str, in_turn: bool) -> None:
        self._cluster, self._run, self._in_turn = Cluster(address), uuid.uuid4().hex, in_turn
        self._shared = self._run, self._cluster.share(pickle.dumps(evaluate)), seconds

    def map(self, candidates: Sequence[Candidate]) -> Iterator[Outcome]:
        items = list(map(pickle.dumps, candidates))
        for group in [[item] for item in items] if self._in_turn else [items]:
            yield from self._cluster.map(_evaluate, self._shared, group)

    def close(self) -> None:
        with suppress(OSError):
            self._cluster.client.run(_end, self._run, on_error="ignore")
        self._cluster.close()
