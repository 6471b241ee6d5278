"""What `nmc tune` may change in Cairo code, and the steps that it then takes."""

from collections.abc import Mapping
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ...interpreter.execution.runner import Runner, TensorRunner, runnable, runner_of
from ..interface import Knob, Metrics, SearchSpace
from . import simulator as casm
from .simulator import Vm

_MENU = (
    "Carry more sums through each loop over the spikes, so that the list is walked less often.",
    "Carry fewer sums, so that a sparse layer adds fewer zeros.",
    "Copy longer blocks in place of the jumps to them.",
)


def search_space() -> SearchSpace:
    knobs = [
        Knob("tile", (None, 2, 4, 8, 16, 24, 48, 64, 96, 128), None),
        Knob("longest_copy", (0, 4, 12, 32, 96), 12),
    ]
    return SearchSpace(knobs, _MENU, "steps")


def measure(module: ModuleOp, x: Mapping[str, Any]) -> Metrics:
    """The VM's steps for a sample, on average. The bound is one step for each number written."""
    runner, host = runner_of(module), casm.host(runnable(module))
    assert isinstance(runner, Runner | TensorRunner)
    over_time = isinstance(runner, Runner)
    arrays, written = runner.checked(x)[0] if over_time else runner.samples(x), 0
    for sample in zip(*arrays, strict=True):
        host.reset()
        written += sum(y.size for y in host.step(sample, len(sample[0]) if over_time else 1))
    assert isinstance(host.machine, Vm)
    return {"latency": host.machine.steps / len(arrays[0]), "bound": written / len(arrays[0])}
