"""What `nmc tune` may change in native code, and how it is timed."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.models import networks_in
from ...interpreter.execution.runner import runner_of
from ..interface import Knob, Metrics, SearchSpace

_MENU = (
    "Hold more sums in registers at once, so that each input is read fewer times.",
    "Hold fewer sums at once, so that none is spilled to memory.",
    "Unroll more rows, taps or states, so that the processor has independent work.",
    "Unroll less, so that the code is smaller and needs fewer registers.",
    "Where many inputs spike at each step, multiply whole matrices and list no events.",
)
_SECONDS, _FEWEST_RUNS = 0.2, 3


def search_space(module: ModuleOp) -> SearchSpace:
    spiking = bool(networks_in(module))
    knobs = [
        Knob("tile", (None, 1, 2, 3, 4, 6, 8, 12, 16) if spiking else (None, 1, 2, 3, 4, 8), None),
        Knob("unroll", (None, 1, 8, 64, 128) if spiking else (None, 2, 3, 4, 6, 8, 12, 16), None),
        *[Knob("events", (False, True), True)] * spiking,
    ]
    return SearchSpace(knobs, _MENU, "s", is_timed=True)


def _best_time(call: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < _FEWEST_RUNS or (sum(times) < _SECONDS and len(times) < 1000):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(module: ModuleOp, x: Mapping[str, Any]) -> Metrics:
    """Time a run on one thread. The bound is the time that it takes to read the inputs."""
    runner = runner_of(module)
    runner.run(x)
    flat = [np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in x.values()]
    bound = _best_time(lambda: [array.max(initial=0) for array in flat])
    return {"latency": _best_time(lambda: runner.run(x)), "bound": bound}
