"""Running a module on arrays as users hold them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ...dialects.arrays import Tensor
from ...dialects.models import networks_in
from ...dialects.neuron import InputOp, ProbeOp
from ...dialects.ports.networks import Port
from ...dialects.ports.scalars import is_scalar_program, scalar_dtypes, scalar_ports
from ...dialects.ports.tensors import is_batched, tensor_ports
from ...support.diagnostics import UsageError
from .engines import executable, runnable, scalar_function, takes_tensors, tensor_function
from .inputs import as_arguments, as_samples, over_time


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
        self.latency = max((port.lag for port in self.outputs), default=0)

    def run(self, x: Any, threads: int = 1) -> Any:
        """Map [batch, time, *shape] or [time, *shape] to float32 results laid out alike.

        Several inputs go in a dict by name, and several results come back in one.
        """
        arrays, batched = over_time(self.inputs, x)
        answers = self.executable.advance(arrays, extra_steps=self.latency, threads=threads)
        if self.latency:
            steps, pairs = arrays[0].shape[1], zip(self.outputs, answers, strict=True)
            answers = [y[:, port.lag : port.lag + steps] for port, y in pairs]
        return self.named(answers, batched)

    def checked(self, x: Any) -> tuple[list[Tensor], bool]:
        """Each input as [batch, time, ...], within its range; and whether `x` had a batch axis."""
        return over_time(self.inputs, x)

    def named(self, answers: Sequence[Tensor], batched: bool) -> Any:
        """[batch, time, size] arrays as the user gets them."""
        results: list[Tensor] = []
        for port, y in zip(self.executable.outputs, answers, strict=True):
            y = np.ascontiguousarray(y).reshape(y.shape[:2] + port.shape)
            y = y.sum(axis=2) if port.name in self._summed else y
            results.append(y if batched else y[0])
        return _for_user(self.outputs, results)


class TensorRunner:
    """Runs a tensor model on the shapes that it declares, or on several samples of them."""

    latency = 0

    def __init__(self, function: FuncOp, engine: str = "native", opt_level: int = 2) -> None:
        self.inputs, self.outputs = tensor_ports(function)
        self.batched = is_batched(function)
        self.function = tensor_function(function, engine, opt_level)

    def run(self, x: Any, threads: int = 1) -> Any:
        if threads < 1:
            raise UsageError(f"expected at least 1 thread, found {threads}")
        samples, layout = as_samples(self.inputs, self.batched, x)
        answers = map(layout.restore, self.function(samples, threads))
        return _for_user(self.outputs, [y if y.flags.writeable else y.copy() for y in answers])

    def samples(self, x: Any) -> list[Tensor]:
        """Each input as float32 [samples, *shape]."""
        return as_samples(self.inputs, self.batched, x)[0]


class ScalarRunner:
    """Calls a scalar program once for each element of its arguments."""

    latency = 0

    def __init__(self, function: FuncOp, engine: str = "native", opt_level: int = 2) -> None:
        self.inputs, self.outputs = scalar_ports(function)
        self._dtypes = scalar_dtypes(function)[0]
        self.function = scalar_function(function, engine, opt_level)

    def run(self, x: Any, threads: int = 1) -> Any:
        arguments = self.arguments(x)
        shape = arguments[0].shape if arguments else ()
        answers = self.function([argument.reshape(-1) for argument in arguments], threads)
        return _for_user(self.outputs, [y.reshape(shape) for y in answers])

    def arguments(self, x: Any) -> list[Tensor]:
        """Arrays of one shape, each in its argument's type."""
        return as_arguments(self.inputs, self._dtypes, x)


def _for_user(ports: Sequence[Port], results: list[Tensor]) -> Any:
    """One result is an array, and several are a dict by name."""
    if len(results) == 1:
        return results[0]
    return {port.name: y for port, y in zip(ports, results, strict=True)}


def runner_of(module: ModuleOp, engine: str = "native") -> Runner | TensorRunner | ScalarRunner:
    if is_scalar_program(model := runnable(module)):
        return ScalarRunner(model, engine)
    return TensorRunner(model, engine) if takes_tensors(model) else Runner(module, engine)


def named_inputs(runner: Runner, x: Any) -> dict[str, Tensor]:
    """Checked, and each as [batch, time, *shape]."""
    pairs = zip(runner.inputs, runner.checked(x)[0], strict=True)
    return {port.name: array.reshape(*array.shape[:2], *port.shape) for port, array in pairs}


def named_results(runner: Runner | TensorRunner | ScalarRunner, y: Any) -> dict[str, Tensor]:
    """`y` is what its `run` gave."""
    return {runner.outputs[0].name: y} if len(runner.outputs) == 1 else y


def _probes_of_copies(op: Operation) -> set[str]:
    found: set[str] = set()
    for network in networks_in(op):
        copied = {x.symbol for x in network.all(InputOp) if x.copies is not None}
        found |= {probe.port for probe in network.all(ProbeOp) if probe.watched in copied}
    return found
