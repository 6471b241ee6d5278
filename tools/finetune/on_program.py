"""The anchor for a program that only nmc's engine can run."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ...dialects import nn
from ...dialects.arrays import Tensor
from ...dialects.device import launch_around
from ...dialects.neuron import Population, Projection
from ...driver.api import Model
from ...interpreter.execution.runner import named_results
from ...lowering.spiking.neurons import RATE
from .anchors import SOON, Anchor, Batch, Senders, Values, fresh_seed
from .compiling import Job
from .dataflow import Value, torch
from .grids import Grid, Lattice, best_steps
from .twin import LAYER, RESULT, Levels, Likeness


class OnProgram(Anchor):
    """For any other program. It runs on nmc's engine, and the float model says how that changes.

    There, each ReLU and each narrow weight is rounded to the levels that the program has for it.
    """

    PATIENCE = 0.1, SOON

    @cached_property
    def _made_from(self) -> dict[int, int]:
        """From the identity of a location to the index of the op that has it."""
        return {id(op.location): index for index, op in enumerate(self.job.module.walk())}

    @cached_property
    def _rates(self) -> dict[int, tuple[Population, Levels]]:
        """The neurons that stand for each ReLU, by its index."""
        ops, found = list(self.job.module.walk()), dict[int, tuple[Population, Levels]]()
        for op in self.compiled.program.module.walk():
            if not (isinstance(op, Population) and f"{RATE}_unit" in op.origin and op.signal.range):
                continue
            launch, index = launch_around(op), self._made_from.get(id(op.location))
            source = None if index is None else ops[index]
            while source and not isinstance(source, nn.ReluOp):
                source = source.results[0].get_user_of_unique_use() if source.results else None
            unit, steps = op.units(RATE)[0], launch.leading[-1] if launch and launch.leading else 1
            if source and not np.prod(nn.shape_of(source.result)) % unit.size:
                found[ops.index(source)] = op, Levels(unit / steps, steps * op.signal.range[1])
        return found

    def senders(self) -> Senders:
        return {(LAYER, f"relu@{k}"): (op, 1 / own.step) for k, (op, own) in self._rates.items()}

    @cached_property
    def _widths(self) -> dict[str, int]:
        """The levels either way of each weight that the program has in few bits."""
        ops, found = list(self.job.module.walk()), dict[str, int]()
        names: dict[object, str] = {ops[x.index]: name for name, x in self.job.places.items()}
        for op in self.compiled.program.module.walk():
            if not isinstance(op, Projection) or not op.bits or not 2 <= op.bits <= 5:
                continue
            source = ops[self._made_from.get(id(op.location), 0)]
            is_layer = isinstance(source, nn.LinearOp | nn.Conv2dOp)
            if is_layer and (name := names.get(source.operands[1].owner)):
                found[name] = max(found.get(name, 0), 2 ** (op.bits - 1) - 1)
        return found

    def _lattice(self, name: str, values: Tensor, most: int) -> Lattice:
        outputs = np.broadcast_to(
            np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1)), values.shape
        )
        scale = 1 / best_steps(values.ravel(), outputs.ravel(), most).reshape(values.shape)
        return Lattice(
            scale, np.rint(values * scale).clip(-most, most) / scale, outputs, 1, most, name, True
        )

    @cached_property
    def _lattices(self) -> dict[str, Grid]:
        return {
            name: self._lattice(name, self.compiled.arrays[name], most)
            for name, most in self._widths.items()
        }

    @property
    def grids(self) -> Mapping[str, Grid]:
        return self._lattices

    def _likeness(self) -> Likeness:
        return Likeness(levels={index: own for index, (_, own) in self._rates.items()})

    def observe(self, values: Values, batch: Batch) -> dict[Any, Value]:
        if self.job.config.varies:
            return run_program(
                self.job, Model(self.compiled.drawn(fresh_seed())), batch, "reference"
            )
        return run_program(self.job, self.compiled.program, batch)

    def follow(
        self, seen: Mapping[Any, Value], values: Values, batch: Batch, layers: bool
    ) -> dict[Any, Value]:
        found = self.twin({}, values, batch, layers)
        with torch.no_grad():
            held = {name: self.held(name, value.device) for name, value in values.items()}
            before = self.twin({}, held, batch, False)
        return found | {key: seen[key].view_as(y) + (found[key] - y) for key, y in before.items()}


def run_program(job: Job, program: Model, batch: Batch, engine: Any = "native") -> dict[Any, Value]:
    """What `nmc run` gives, as signals."""
    inputs, device = dict[str, Tensor](), next(iter(batch.inputs.values())).device
    for port in job.runner.inputs:
        x = (
            batch.inputs[port.name]
            .detach()
            .cpu()
            .numpy()
            .reshape(batch.steps, batch.samples, *port.shape)
        )
        inputs[port.name] = x.swapaxes(0, 1) if job.is_over_time else x[0]
    results, found = (
        named_results(job.runner, program.run(inputs, engine=engine)),
        dict[Any, Value](),
    )
    for name, y in results.items():
        y = np.ascontiguousarray(y.swapaxes(0, 1) if job.is_over_time else y)
        found[RESULT, name] = (
            torch.from_numpy(y).reshape(batch.steps * batch.samples, -1).to(device)
        )
    return found
