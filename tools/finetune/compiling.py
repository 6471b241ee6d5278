"""Compiling one model again and again, with other values for its parameters."""

import copy
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ...backends.interface import SEED, Config
from ...dialects.arrays import Array
from ...dialects.levels import NETWORK, STATIC, TENSOR, levels_of
from ...dialects.meta import calibration_of, drop_calibration, set_calibration
from ...dialects.models import networks_in, only_model
from ...dialects.neuron import Population, Projection
from ...dialects.text import verify
from ...driver.api import Inputs, Model, Program, pipeline_for, working_copy
from ...driver.pass_manager import after_each
from ...driver.pipelines import Pipeline
from ...interpreter.execution.runner import Runner, TensorRunner, runner_of
from ...lowering.quantise.calibration import takes_no_input
from ...lowering.tensor.fusion import unfuse
from ...support.diagnostics import NmcError, quietly
from .parameters import (
    Arrays,
    Kind,
    Layer,
    Place,
    find_parameters,
    layer_name,
    use_library_models,
    values_of,
    with_values,
)


@dataclass(frozen=True, eq=False)
class Job:
    """A float model, its parameters, and how it is compiled."""

    source: Model
    module: ModuleOp
    places: dict[str, Place]
    config: Config
    calibration: dict[str, Array]

    @classmethod
    def of(
        cls,
        source: Model,
        config: Config,
        calibrate: Inputs | None,
        function: str | None,
        kinds: Collection[Kind],
    ) -> Self:
        module = working_copy(source, function, calibrate)
        for network in networks_in(module):
            network.draw_synapses()
        calibration = calibration_of(module)
        drop_calibration(module)
        _check_trainable(module)
        if takes_no_input(only_model(module)[1]):
            raise NmcError("this network takes no input, so there are no samples to train it on")
        if isinstance(model := only_model(module)[1], FuncOp):
            unfuse(model)
        if {"decay", "threshold"}.intersection(kinds):
            use_library_models(module)
        if not (places := find_parameters(module, kinds)):
            raise NmcError("the model has no weights or biases to train", model)
        for op in module.walk():
            # Passes hand a location on as it is, so one of its own shows what became of an op.
            op.location = copy.copy(op.location)
        # Training is for roundings that change a layer, so they are not refused.
        return cls(source, module, places, replace(config, measuring=True), calibration)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @cached_property
    def first(self) -> Arrays:
        return values_of(self.module, self.places)

    @cached_property
    def runner(self) -> Runner | TensorRunner:
        """For the model's ports, and for checking inputs against them."""
        runner = runner_of(self.module, "reference")
        assert isinstance(runner, Runner | TensorRunner)
        return runner

    @property
    def is_over_time(self) -> bool:
        return isinstance(self.runner, Runner)

    def model(self, arrays: Arrays) -> Model:
        model = Model(with_values(self.module, self.places, arrays))
        model.options = self.source.options
        return model

    def pipeline(self, config: Config, verifies: bool = False) -> Pipeline:
        return replace(pipeline_for(self.module, config), verifies=verifies)

    def compile(self, arrays: Arrays) -> "Compiled":
        module, found = with_values(self.module, self.places, arrays), Compiled(self, arrays)
        if self.calibration:
            set_calibration(module, self.calibration)
        # On a large chip, verifying takes longer than the passes. Later only their result is.
        pipeline = self.pipeline(self.config, verifies=arrays is self.first)
        if self.config.varies:
            other = self.pipeline(self.config.drawn(self.config.options[SEED] + 1))
            found.same = pipeline.shared_with(other)
        else:
            found.same = len(pipeline.passes)
        pipeline.between(0, found.same).run(module, [after_each(found.watch)])
        found.undrawn = module.clone()
        pipeline.between(found.same).run(module)
        drop_calibration(module)
        verify(module)
        found.program = Program.of(module, self.config)
        return found


def _check_trainable(module: ModuleOp) -> None:
    if not levels_of(module) <= {TENSOR, STATIC, NETWORK} or any(
        op.name == "device.launch" for op in module.walk()
    ):
        raise NmcError(
            "training needs the float model, but this has been lowered",
            module,
            code="WRONG_LEVEL",
            hint="give the model that it was compiled from",
        )
    for op in module.walk():
        if isinstance(op, Layer) and f32 != op.model.NUMBER:
            raise NmcError(
                f"'{layer_name(op)}' counts in integers, and so has no gradient",
                op,
                hint="`nmc-opt --lift-neurons` gives the float model of a netx file",
            )
        if isinstance(op, Projection) and op.is_plastic:
            raise NmcError(f"the weights into '{op.post}' learn by a rule of their own", op)


@dataclass(eq=False)
class Compiled:
    """A program, with what was seen of the IR on the way to it."""

    job: Job
    arrays: Arrays
    program: Program = field(init=False)
    undrawn: ModuleOp = field(init=False)
    """The IR after the `same` passes that no seed reaches."""
    same: int = 0
    networks: ModuleOp | None = None
    """The last IR that held networks. A target may go on to code of another kind."""
    unscaled: dict[str, Population] = field(default_factory=dict[str, Population])
    """Each layer as it last was in the model's units, with whatever was approximated."""

    def watch(self, step: ModulePass, module: ModuleOp) -> None:
        if not networks_in(module):
            return
        self.networks = module.clone()
        for op in (op for network in networks_in(self.networks) for op in network.all(Population)):
            if f32 == op.model.NUMBER and not any(key.endswith("_unit") for key in op.origin):
                self.unscaled[op.symbol] = op

    @property
    def cores(self) -> int:
        return self.program.manifest["resources"]["cores"]

    def drawn(self, seed: int) -> ModuleOp:
        """The program for another analogue chip."""
        pipeline = self.job.pipeline(self.job.config.drawn(seed))
        with quietly():
            pipeline.between(self.same).run(module := self.undrawn.clone())
        drop_calibration(module)
        return module
