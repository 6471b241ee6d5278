"""Running a module on arrays as users hold them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.arrays import Tensor
from ...dialects.models import networks_in
from ...dialects.neuron import InputOp, ProbeOp
from ...dialects.ports.scalars import is_scalar_program
from .engines import executable, runnable, takes_tensors
from .inputs import as_numbers, checked_values, has_batch_axis, in_order, step_shapes
from .scalar_runner import ScalarRunner
from .tensor_runner import TensorRunner


class Runner:
    """Runs the one model function, network or loop-level function of a module.

    A probe of an input that a chip takes on copies of its wires gives counts, or with `as_wires`
    the spikes on each copy.
    """

    def __init__(
        self,
        module: ModuleOp,
        engine: str = "native",
        opt_level: int = 2,
        *,
        as_wires: bool = False,
    ) -> None:
        model = runnable(module)
        self.executable = executable(model, engine, opt_level)
        self._summed = set[str]() if as_wires else _probes_of_copies(model)
        self.inputs = self.executable.inputs
        self.outputs = tuple(
            replace(port, shape=port.shape[1:], range=None) if port.name in self._summed else port
            for port in self.executable.outputs
        )
        self._step_shapes = [step_shapes(port) for port in self.inputs]
        self.latency = max((port.lag for port in self.outputs), default=0)
        self._ready_shape, self._ready_types = None, ""
        plain = not any(port.copies or port.origin for port in (*self.inputs, *self.outputs))
        if plain and len(self.inputs) == len(self.outputs) == 1 and not self._summed:
            low, high = self.inputs[0].range or (0, 255)
            self._ready_shape = self.inputs[0].shape or None
            self._ready_types = "?B" if low <= 0 and high >= 255 else "?"

    def run(self, x: Any, threads: int = 1) -> Any:
        """Map [batch, time, *shape] or [time, *shape] to float32 results laid out alike.

        Several inputs go in a dict by name, and several results come back in one.
        """
        if type(x) is np.ndarray and threads >= 1 and self._is_ready(x):
            return self._run_ready(x, threads)
        arrays, batched = self.checked(x)
        ticks = self.executable.advance(arrays, extra_steps=self.latency, threads=threads)
        steps = arrays[0].shape[1]
        answers = [
            y[:, port.lag : port.lag + steps] for port, y in zip(self.outputs, ticks, strict=True)
        ]
        return self.named(answers, batched)

    def _is_ready(self, x: Tensor) -> bool:
        """Whether `x` needs no check and no copy, which would show in the time of one sample."""
        return (
            x.shape[2:] == self._ready_shape
            and x.dtype.char in self._ready_types
            and x.size > 0
            and x.flags.c_contiguous
        )

    def _run_ready(self, x: Tensor, threads: int) -> Tensor:
        batch, steps = x.shape[:2]
        wires = x.view(np.uint8).reshape(batch, steps, -1)
        (y,) = self.executable.run_wires([wires], steps + self.latency, threads)
        y = np.ascontiguousarray(y[:, self.latency :]) if self.latency else y
        return y.reshape(batch, steps, *self.outputs[0].shape)

    def checked(self, x: Any) -> tuple[list[Tensor], bool]:
        """Each input as [batch, time, ...], within its range; and whether `x` had a batch axis."""
        given = list(map(as_numbers, self.inputs, in_order(self.inputs, x)))
        batched = [
            has_batch_axis(port, shapes, array.shape)
            for port, shapes, array in zip(self.inputs, self._step_shapes, given, strict=True)
        ]
        arrays = [
            checked_values(port, array if has_batch else array[None])
            for port, array, has_batch in zip(self.inputs, given, batched, strict=True)
        ]
        return arrays, any(batched)

    def named(self, answers: Sequence[Tensor], batched: bool) -> Any:
        """[batch, time, size] arrays as the user gets them."""
        results: dict[str, Tensor] = {}
        for port, y in zip(self.executable.outputs, answers, strict=True):
            y = np.ascontiguousarray(y).reshape(y.shape[:2] + port.shape)
            y = y.sum(axis=2) if port.name in self._summed else y
            results[port.name] = y if batched else y[0]
        return results[self.outputs[0].name] if len(results) == 1 else results


def runner_of(module: ModuleOp, engine: str = "native") -> Runner | TensorRunner | ScalarRunner:
    if is_scalar_program(model := runnable(module)):
        return ScalarRunner(model, engine)
    return TensorRunner(model, engine) if takes_tensors(model) else Runner(module, engine)


def _probes_of_copies(op: Operation) -> set[str]:
    found: set[str] = set()
    for network in networks_in(op):
        copied = {x.symbol for x in network.all(InputOp) if x.copies is not None}
        found |= {probe.port for probe in network.all(ProbeOp) if probe.watched in copied}
    return found
