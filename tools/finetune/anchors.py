"""How the forward pass follows the parameters from one compilation to the next.

A compilation takes far longer than a step of training. So it is an anchor: the forward pass is
exactly the compiled program while the parameters stay, and follows them as they move.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.arrays import Tensor
from ...dialects.models import networks_in
from ...dialects.neuron import InputOp, Source
from .compiling import Compiled
from .dataflow import Constant, Dataflow, Value, torch
from .grids import Grid, is_coarse
from .parameters import Arrays
from .steps import Choice
from .twin import INPUT, LAYER, PARAMETER, Likeness, twin_of

Values: TypeAlias = Mapping[str, Value]
Senders: TypeAlias = dict[tuple[str, str], tuple[Source, Tensor | float]]
_SLIGHT, SOON = 0.03, 10
_SEEDS = 2**20, 2**30
"""Training draws its chips from these, so those that a user numbers from 0 are new to it."""


class Batch(NamedTuple):
    """Each input as [steps * samples, size]. A tensor model has one step."""

    inputs: Values
    steps: int
    samples: int
    fused: bool = False


class Anchor:
    """`latent` are the parameters from which the compiled ones were rounded."""

    PATIENCE: ClassVar[tuple[float, int]] = 0.25, 100
    """How far weights may move, and the steps that must pass, before it is compiled again."""

    def __init__(self, compiled: Compiled, latent: Arrays, surrogate: Choice) -> None:
        self.compiled, self.job = compiled, compiled.job
        self.latent, self.surrogate = latent, surrogate
        self._starts = {name: Constant(values) for name, values in latent.items()}
        self._twins: dict[bool, Dataflow] = {}

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def use_surrogate(self, surrogate: Choice) -> None:
        self.surrogate, self._twins = surrogate, {}

    @property
    def grids(self) -> Mapping[str, Grid]:
        return {}

    def is_due(self, name: str, moved: Value, age: int) -> Value:
        """Whether to compile again, once a parameter has `moved` by a share in so many steps."""
        if self.compiled.arrays is self.latent and is_coarse(self.grids.get(name)):
            return moved > _SLIGHT
        share, steps = self.PATIENCE if self.follows(name) else (_SLIGHT, SOON)
        return moved > (share if age >= steps else np.inf)

    def follows(self, name: str) -> bool:
        """Whether a change of this parameter shows in the forward pass at once."""
        return True

    def start(self, name: str, device: object) -> Value:
        return self._starts[name].on(device)

    def held(self, name: str, device: object) -> Value:
        """A parameter as the compiled program has it."""
        return self._held[name].on(device)

    @cached_property
    def _held(self) -> dict[str, Constant]:
        arrays = self.compiled.arrays | {name: grid.held for name, grid in self.grids.items()}
        return {name: Constant(values.astype(np.float32)) for name, values in arrays.items()}

    def rounded(self, name: str, values: Value) -> Value:
        """A parameter as the target would hold it now."""
        grid = self.grids.get(name)
        return grid.round(values, self.start(name, values.device)) if grid else values

    def senders(self) -> Senders:
        """The compiled inputs and spiking layers, each with the spikes in a value of 1."""
        return senders_in(self.compiled.networks)

    def _likeness(self) -> Likeness:
        return Likeness()

    def twin(
        self, given: Mapping[Any, Value], values: Values, batch: Batch, layers: bool
    ) -> dict[Any, Value]:
        if layers not in self._twins:
            job, like = self.job, self._likeness()
            self._twins[layers] = twin_of(job.module, job.places, self.surrogate, like, layers)
        return run_twin(self._twins[layers], given, values, batch)

    def observe(self, values: Values, batch: Batch) -> dict[Any, Value]:
        """What the target does with a batch. An analogue one is another chip each time."""
        return {}

    def follow(
        self, seen: Mapping[Any, Value], values: Values, batch: Batch, layers: bool
    ) -> dict[Any, Value]:
        """The results that were `seen`, with gradients; and with `layers`, each layer's output."""
        return self.twin({}, values, batch, layers)

    def forward(self, values: Values, batch: Batch, layers: bool) -> dict[Any, Value]:
        return self.follow(self.observe(values, batch), values, batch, layers)


def run_twin(
    flow: Dataflow, given: Mapping[Any, Value], values: Values, batch: Batch
) -> dict[Any, Value]:
    given = {**given, **{(INPUT, name): x for name, x in batch.inputs.items()}}
    given |= {(PARAMETER, name): value for name, value in values.items()}
    found = flow.run(given, batch.steps, batch.samples, fused=batch.fused)
    return {key: y.expand(batch.steps * batch.samples, *y.shape[1:]) for key, y in found.items()}


def senders_in(module: ModuleOp | None) -> Senders:
    sources = (
        (op for network in networks_in(module) for op in network.all(Source)) if module else ()
    )
    return {
        (INPUT if isinstance(op, InputOp) else LAYER, op.symbol): (op, 1.0)
        for op in sources
        if isinstance(op, InputOp) or (op.signal.range and op.signal.range[0] == 0)
    }


def fresh_seed() -> int:
    return int(torch.randint(*_SEEDS, ()))


class InFloats(Anchor):
    """The target computes the float model."""

    PATIENCE = np.inf, 0
