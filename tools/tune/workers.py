"""Evaluating in processes of their own, so that a hang or a crash costs one candidate alone.

They run on this machine, or on a Dask cluster whose workers have nmc. Messages are pickled, but
only between a worker and the process that started it.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue

from ...driver.cluster import Cluster
from .search import Candidate, Evaluate, Outcome

# Starting a worker and its first reference take time that is no candidate's fault.
_START_SECONDS = 60


class _Worker:
    def __init__(self, evaluate: bytes) -> None:
        paths = os.pathsep.join(filter(None, sys.path))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
        )
        self._waiting, self._stopped = evaluate, False

    def _stop(self) -> None:
        self._stopped = True
        self.process.kill()

    def _exchange(self, message: bytes, seconds: float) -> Outcome:
        assert self.process.stdin and self.process.stdout
        (timer := threading.Timer(seconds, self._stop)).start()
        try:
            self.process.stdin.write(message)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            status = self.close()
            crashed = f"it crashed its worker, with status {status}"
            return Outcome(error=f"it took over {seconds:g} s" if self._stopped else crashed)
        finally:
            timer.cancel()

    def run(self, candidate: Candidate, seconds: float) -> Outcome:
        first, self._waiting = self._waiting, b""
        if first and (ready := self._exchange(first, _START_SECONDS + seconds)).error:
            self.close()
            return ready
        return self._exchange(pickle.dumps(candidate), seconds)

    def close(self) -> int:
        self.process.kill()
        for pipe in filter(None, (self.process.stdin, self.process.stdout)):
            with suppress(OSError):
                pipe.close()
        return self.process.wait()


class Workers:
    """Worker processes, started as needed and then kept. `evaluate` is a pickled `Evaluate`."""

    def __init__(self, evaluate: bytes, seconds: float) -> None:
        self._evaluate, self._seconds = evaluate, seconds
        self._idle, self._all = SimpleQueue[_Worker](), list[_Worker]()

    def run(self, candidate: Candidate) -> Outcome:
        try:
            worker = self._idle.get_nowait()
        except Empty:
            self._all.append(worker := _Worker(self._evaluate))
        outcome = worker.run(candidate, self._seconds)
        if worker.process.poll() is None:
            self._idle.put(worker)
        return outcome

    def close(self) -> None:
        for worker in self._all:
            worker.process.kill()
            worker.process.wait()


class LocalPool:
    def __init__(self, evaluate: Evaluate, seconds: float, jobs: int) -> None:
        self._workers = Workers(pickle.dumps(evaluate), seconds)
        self._threads = ThreadPoolExecutor(jobs)

    def map(self, candidates: Sequence[Candidate]) -> Iterator[Outcome]:
        return self._threads.map(self._workers.run, candidates)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._workers.close()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _serve() -> None:
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    # Whatever an evaluation prints must not reach the answers.
    os.dup2(2, 1)
    evaluate: Evaluate = pickle.load(sys.stdin.buffer)
    answers.write(pickle.dumps(Outcome()))
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            answers.write(pickle.dumps(evaluate(pickle.load(sys.stdin.buffer))))


_WORKERS: dict[str, Workers] = {}
"""In a Dask worker, the processes of each run."""


def _evaluate(run: str, evaluate: bytes, seconds: float, candidate: bytes) -> Outcome:
    return _WORKERS.setdefault(run, Workers(evaluate, seconds)).run(pickle.loads(candidate))


def _end(run: str) -> None:
    if workers := _WORKERS.pop(run, None):
        workers.close()


class ClusterPool:
    """Evaluates candidates on a cluster. With `in_turn`, one runs at a time."""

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


if __name__ == "__main__":
    _serve()
