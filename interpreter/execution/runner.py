"""Choosing the executable for a module's level and an engine, and running it on a user's arrays."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeGuard

import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ...dialects.arrays import Tensor
from ...dialects.composite import without_composites
from ...dialects.device import is_partitioned, is_step
from ...dialects.functions import entry_points
from ...dialects.models import networks_in, only_model
from ...dialects.neuron import InputOp, NetworkOp, ProbeOp
from ...dialects.neuron.sources import PACE
from ...dialects.ports.interface import (
    MACHINE,
    check_program,
    is_scalar_program,
    scalar_dtypes,
    scalar_ports,
)
from ...dialects.ports.networks import Port
from ...dialects.ports.tensors import has_tensor_ports, is_batched, tensor_ports
from ...support.diagnostics import NmcError, UsageError, suggest
from ...support.plugins import named_entries
from .executable import Executable, Function
from .inputs import as_arguments, as_samples, in_order, over_time
from .partitioned import Partitioned
from .pieces import BRIEF, RESULTS, run_in_pieces
from .sparse import Listed, Signal, are_events, frames, listed_inputs


def runnable(module: ModuleOp) -> Operation:
    """The one op of a module that is there to be run."""
    unnamed = (op for op in module.ops if "sym_name" not in op.properties)
    ops = [*entry_points(module), *(op for op in unnamed if op.dialect_name() != "nmc")]
    if len(ops) != 1:
        found = ", ".join(op.name for op in ops) or "none"
        raise NmcError(f"expected one function or network to run, found {found}", module)
    return ops[0]


def takes_tensors(op: Operation) -> TypeGuard[FuncOp]:
    """Whether `op` is a tensor model at some level, rather than a model over time."""
    return isinstance(op, FuncOp) and has_tensor_ports(op) and not is_step(op)


class Engine(Protocol):
    """A module in the entry-point group `nmc.engines`. It runs models of shared ops alone."""

    def over_time(self, op: FuncOp | NetworkOp, opt_level: int) -> Executable: ...
    def on_tensors(self, op: FuncOp, opt_level: int) -> Function: ...
    def on_scalars(self, op: FuncOp, opt_level: int) -> Function: ...


def _engine(name: str, opt_level: int) -> Callable[[], Engine]:
    """Check the engine's name and level, and give a function that imports it when needed."""
    if name not in (known := named_entries("nmc.engines")):
        raise UsageError(f"there is no engine '{name}'", hint=suggest(name, known))
    if opt_level not in range(4):
        raise UsageError(f"expected an optimisation level in 0..3, found {opt_level}")
    return known[name].load


def _simulator(op: Operation, hook: str) -> Callable[[Any], Any] | None:
    """A function of the backend's simulator that `op` asks for, from the group `nmc.simulators`.

    An op asks by its `nmc.machine`, an attribute, its dialect, or that of an op within it. The
    hooks are `function` and `executable` for a whole model, `launch` for a launched program, and
    `expanded`, which rewrites a network in shared ops.
    """
    known, marks = named_entries("nmc.simulators"), [*op.attributes, op.dialect_name()]
    if isinstance(machine := op.attributes.get(MACHINE), StringAttr):
        if machine.data not in known:
            raise NmcError(f"there is no machine '{machine.data}'", op)
        marks.insert(0, machine.data)
    if isinstance(op, NetworkOp):
        marks += dict.fromkeys(inner.dialect_name() for inner in op.body.ops)
    hooks = (getattr(known[mark].load(), hook, None) for mark in marks if mark in known)
    return next(filter(None, hooks), None)


def scalar_function(op: FuncOp, engine: str = "native", opt_level: int = 2) -> Function:
    """Prepare a scalar program. Its arrays are [calls], each in the type of its port."""
    load = _engine(engine, opt_level)
    if simulate := _simulator(op, "function"):
        return simulate(op)
    check_program(op)
    return load().on_scalars(op, opt_level)


def tensor_function(op: FuncOp, engine: str = "native", opt_level: int = 2) -> Function:
    """Prepare a tensor model, leaving it as it is."""
    load = _engine(engine, opt_level)
    if simulate := _simulator(op, "function"):
        return simulate(op)
    if is_partitioned(op):
        return _partitioned(op, engine, opt_level).as_function()
    return load().on_tensors(op, opt_level)


def _partitioned(op: FuncOp, engine: str, opt_level: int) -> Partitioned:
    def on_device(program: Operation) -> Function:
        if simulate := _simulator(program, "launch"):
            return simulate(program)
        raise NmcError(f"no engine can run {program.name}", program)

    return Partitioned(
        op,
        lambda part: tensor_function(part, engine, opt_level),
        on_device,
        lambda network: executable(network, engine, opt_level),
    )


def executable(op: Operation, engine: str = "native", opt_level: int = 2) -> Executable:
    """Prepare a model function, a network, a step or a loop-level function, leaving it as it is."""
    load = _engine(engine, opt_level)
    if takes_tensors(op):
        raise NmcError("expected a model over time, found a tensor model", op)
    if is_scalar_program(op):
        raise NmcError("expected a model over time, found a scalar program", op)
    if simulate := _simulator(op, "executable"):
        return simulate(op)
    if is_step(op):
        return _partitioned(op, engine, opt_level)
    if not isinstance(op, FuncOp | NetworkOp):
        raise NmcError(f"expected a func.func or a neuron.network to run, found {op.name}", op)
    if isinstance(op, NetworkOp) and not op.all(InputOp):
        (op := op.clone()).pace()
    return load().over_time(expanded(op) if isinstance(op, NetworkOp) else op, opt_level)


def expanded(network: NetworkOp) -> NetworkOp:
    """The network in shared ops alone: itself, or a copy that its backend has spelt out."""
    expand = _simulator(network, "expanded")
    return expand(network) if expand else network


def input_ports(module: ModuleOp) -> tuple[Port, ...]:
    if is_scalar_program(model := only_model(without_composites(module))[1]):
        return scalar_ports(model)[0]
    return tensor_ports(model)[0] if takes_tensors(model) else executable(model, "reference").inputs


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

    def run(self, x: Any, threads: int = 1, steps: int | None = None, result: str = "dense") -> Any:
        """Map [batch, time, *shape] or [time, *shape] to float32 results laid out alike.

        Several inputs go in a dict by name, and several results come back in one. `Model.run` has
        the other forms that each may take.
        """
        signals, batched = self.signals(x, steps)
        (batch, length), own = signals[0].shape[:2], self.executable
        is_plain = result == "dense" and not (own.lists or isinstance(signals[0], Listed))
        if not is_plain or batch * length * own.work > BRIEF:
            if result not in RESULTS:
                raise UsageError(f"there is no result '{result}'", hint=suggest(result, RESULTS))
            return self._gathered(run_in_pieces(own, signals, result, threads), result, batched)
        answers: list[Any] = own.advance_signals(signals, self.latency, None, threads, listed=False)
        if self.latency:
            for index, port in enumerate(self.outputs):
                answers[index] = answers[index][:, port.lag : port.lag + length]
        return self.named(answers, batched)

    def signals(self, x: Any, steps: int | None) -> tuple[Sequence[Signal], bool]:
        """As `checked`, where the inputs may also be events, or none."""
        if steps is not None and not (np.asarray(steps).dtype.kind in "iu" and 0 < steps < 2**31):
            raise UsageError(f"expected a whole number of steps from 1 to 2^31 - 1, found {steps}")
        if x is None:
            if needed := [p.name for p in self.inputs if not (p.optional or p.name == PACE)]:
                raise UsageError(f"expected the input {', '.join(needed)}", hint="give --input")
            if steps is None:
                raise UsageError("a run with no input needs a length", hint="give --steps")
            return [Listed.silent((1, int(steps), port.size)) for port in self.inputs], False
        if are_events(x):
            return listed_inputs(self.inputs, in_order(self.inputs, x), steps)
        arrays, batched = self.checked(x)
        if steps is not None and steps != (found := arrays[0].shape[1]):
            raise UsageError(f"expected an input of {steps} steps, found {found}")
        return arrays, batched

    def as_frames(self, x: Any, steps: int | None = None) -> dict[str, Tensor]:
        """Inputs in any form that `run` takes, as arrays by name."""
        signals, batched = self.signals(x, steps)
        return {
            port.name: frames(each).reshape(each.shape[not batched : 2] + port.shape)
            for port, each in zip(self.inputs, signals, strict=True)
        }

    def _gathered(self, answers: list[Any], result: str, batched: bool) -> Any:
        if result == "dense":
            return self.named(answers, batched)
        if result == "counts":
            totals = named_results(self, self.named(answers, batched))
            return _for_user(self.outputs, [y[:, 0] if batched else y[0] for y in totals.values()])
        for index, port in enumerate(self.outputs):
            if port.name in self._summed:
                rows, wires = np.divmod((y := answers[index]).cells, y.shape[2])
                cells = rows * port.size + wires % port.size
                answers[index] = Listed.summed((*y.shape[:2], port.size), cells, y.values)
        return _for_user(self.outputs, [y.events(batched) for y in answers])

    def checked(self, x: Any) -> tuple[list[Tensor], bool]:
        """Each input as [batch, time, ...], within its range; and whether `x` had a batch axis."""
        if self.inputs[0].name == PACE and not hasattr(x, "keys") and np.shape(x)[-1:] != (1,):
            raise UsageError("this network takes no input", hint="give --steps alone")
        return over_time(self.inputs, x)

    def named(self, answers: Sequence[Tensor], batched: bool) -> Any:
        """[batch, time, size] arrays as the user gets them."""
        results: list[Tensor] = []
        for index, port in enumerate(self.executable.outputs):
            y = np.ascontiguousarray(answers[index])
            y = y if y.shape[2:] == port.shape else y.reshape(y.shape[:2] + port.shape)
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
    """A single result as an array, or several as a dict by name."""
    if len(results) == 1:
        return results[0]
    return {port.name: y for port, y in zip(ports, results, strict=True)}


def runner_of(module: ModuleOp, engine: str = "native") -> Runner | TensorRunner | ScalarRunner:
    if is_scalar_program(model := runnable(module := without_composites(module))):
        return ScalarRunner(model, engine)
    return TensorRunner(model, engine) if takes_tensors(model) else Runner(module, engine)


def runner_over_time(module: ModuleOp) -> Runner:
    """One that is quick to make, for its ports and its checks."""
    if not isinstance(runner := runner_of(module, "reference"), Runner):
        raise UsageError("only a model over time has steps, counts or events")
    return runner


def named_inputs(runner: Runner, x: Any) -> dict[str, Tensor]:
    """The checked inputs by name, each as [batch, time, *shape]."""
    pairs = zip(runner.inputs, runner.checked(x)[0], strict=True)
    return {port.name: array.reshape(*array.shape[:2], *port.shape) for port, array in pairs}


def named_results(runner: Runner | TensorRunner | ScalarRunner, y: Any) -> dict[str, Tensor]:
    """What `runner.run` gave, as a dict by name even if there is one result."""
    return {runner.outputs[0].name: y} if len(runner.outputs) == 1 else y


def _probes_of_copies(op: Operation) -> set[str]:
    found: set[str] = set()
    for network in networks_in(op):
        copied = {x.symbol for x in network.all(InputOp) if x.copies is not None}
        found |= {probe.port for probe in network.all(ProbeOp) if probe.watched in copied}
    return found
