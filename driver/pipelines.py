"""A whole compilation as one list of passes: the shared ones, `prepare-for-target`, a backend's."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec

from ..backends.registry import get_backend
from ..support.diagnostics import UsageError
from . import telemetry
from .pass_manager import Instrument, PassManager

if TYPE_CHECKING:
    from ..backends.interface import Config
    from ..targets import Target


def configure(
    target: str | os.PathLike[str] | Target,
    opt_level: int,
    approximate: bool,
    features: Sequence[str],
    options: Mapping[str, Any] | None,
    debug_info: bool = False,
) -> Config:
    """Check a request for a target, given by name or path, or as a module records it."""
    from ..targets import Target, built_in_targets
    from ..targets.manifest import resolve_target

    target = target if isinstance(target, Target) else os.fspath(target)
    request = {
        "target": target if isinstance(target, str) else None,
        "opt_level": opt_level,
        "approximate": approximate,
        "feature": tuple(features),
        "option": tuple(f"{key}={value}" for key, value in (options or {}).items()),
    }
    if isinstance(target, str):
        target = _built_in(target) if target in built_in_targets() else resolve_target(target)
    elif features:
        # The same request may have switched them off already.
        known = {name for each in built_in_targets() for name in _built_in(each).features}
        off = {f"-{name}" for name in known - target.features}
        features = [feature for feature in features if feature not in off]
    config = get_backend(target.family).configure(
        target,
        opt_level=opt_level,
        debug_info=debug_info,
        approximate=approximate,
        features=features,
        options=options,
    )
    return replace(config, request=request)


@cache
def _built_in(name: str) -> Target:
    """A search may estimate thousands of models for one target."""
    from ..targets import load_target

    return load_target(name)


def own_target(module: ModuleOp) -> Target | None:
    """The target that a user's IR records."""
    from ..targets.manifest import check_named_files, recorded_target

    check_named_files(module)
    return recorded_target(module)


def settings_of(texts: Iterable[str]) -> dict[str, str]:
    """A backend's options, from `key=value` each."""
    for text in (texts := list(texts)):
        if "=" not in text:
            raise UsageError(f"expected --option key=value, found '{text}'")
    return dict(text.split("=", 1) for text in texts)


def shared_passes(probes: Sequence[str] = (), target: Target | None = None) -> list[ModulePass]:
    """The passes that come first for every backend, at every optimisation level.

    For a `target` that is split over a chip and an NPU, a step stays ops until `split-step`.
    """
    from xdsl.transforms.canonicalize import CanonicalizePass
    from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination

    from ..lowering.composites import LowerComposites
    from ..lowering.neuron.delays import JoinDelays
    from ..lowering.neuron.lifting import LiftNeurons
    from ..lowering.neuron.probes import AddProbes
    from ..lowering.neuron.simplify import FoldProjections, RemoveDeadNeurons
    from ..lowering.neuron.ssm_to_neuron import ConvertSsmToNeuron
    from ..lowering.tensor.constants import FoldBatchNorm, FoldConstants
    from ..lowering.tensor.decompose import DiscretiseSsm
    from ..lowering.tensor.fusion import FuseElementwise
    from ..targets.manifest import is_split

    recorded = [AddProbes.of(probes)] if probes else []
    as_network = [
        ConvertSsmToNeuron(partial=True),
        *recorded,
        FoldProjections(),
        JoinDelays(),
        RemoveDeadNeurons(),
    ]
    lifts = target is not None and not get_backend(target.family).integer_neurons
    return [
        LowerComposites(),
        *[LiftNeurons()] * lifts,
        CanonicalizePass(),
        DiscretiseSsm(),
        FoldConstants(),
        *(recorded if target and is_split(target) else as_network),
        CommonSubexpressionElimination(),
        FoldBatchNorm(),
        FuseElementwise(),
    ]


@dataclass(frozen=True)
class PrepareForTarget(ModulePass):
    """Record the target as its features and options leave it, and let its backend refuse the model.

    It stands between the shared passes and a backend's. Without `target`, it takes the module's.
    Each `option` is a quoted `key=value`.
    """

    name = "prepare-for-target"
    exact: ClassVar[bool] = True
    needs: ClassVar[None] = None
    leaves: ClassVar[Sequence[str]] = ()
    target: str | None = None
    opt_level: int = 2
    approximate: bool = False
    feature: tuple[str, ...] = ()
    option: tuple[str, ...] = ()
    config: Any = field(default=None, init=False, compare=False, repr=False)
    """The `Config` that the other fields come to, where a whole pipeline has worked that out."""

    @classmethod
    def of(cls, config: Config) -> Self:
        object.__setattr__(step := cls(**config.request), "config", config)
        return step

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        from ..dialects.models import networks_in
        from ..lowering.neuron.delays import split_delays
        from ..lowering.neuron.plasticity import check_learning
        from ..lowering.quantise.calibration import calibrate_unfed
        from ..lowering.set_target import set_target
        from ..targets import target_of

        config: Config = self.config or configure(
            self.target or own_target(op) or target_of(op),
            *(self.opt_level, self.approximate, self.feature, settings_of(self.option)),
        )
        telemetry.count_graph(op)
        set_target(op, config.target)
        backend = get_backend(config.target.family)
        check_learning(op, config.target, backend.learning_rules, backend.learns_in_software)
        for network in () if backend.keeps_rules else networks_in(op):
            network.draw_synapses()
            network.pace()
            calibrate_unfed(network)
        if not backend.synaptic_delays:
            split_delays(op)
        backend.validate(op, config)


@dataclass(frozen=True)
class Pipeline(PassManager):
    """Passes among which there may be a whole compilation."""

    @classmethod
    def of(cls, passes: Iterable[ModulePass], module: ModuleOp, *, named: bool = False) -> Self:
        """Passes for a module, with each `lower-to-x` spelt out. The others may be `named`."""
        whole, required = list[ModulePass](), list[ModulePass]()
        for step in passes:
            if isinstance(step, LowerTo):
                whole += step.passes(_target_after(whole), module)
            else:
                whole.append(step)
                required += [step] * named
        return cls(whole, required)

    @classmethod
    def compiling(
        cls,
        config: Config,
        shared: Sequence[ModulePass] | None = None,
        backend: Sequence[ModulePass] | None = None,
    ) -> Self:
        """What `nmc compile` runs. Either half may be replaced."""
        from ..lowering.set_target import SetTarget

        return cls(
            [
                # It comes first so that IR which is cut off early still says where it is bound.
                SetTarget.of(config.request.get("target"), config.target),
                *(shared_passes(target=config.target) if shared is None else shared),
                PrepareForTarget.of(config),
                *(get_backend(config.target.family).passes(config) if backend is None else backend),
            ]
        )

    def with_added(self, passes: Sequence[ModulePass], after: str | None) -> Self:
        """With more passes, behind the one called `after`, or else before the backend's."""
        if after is not None and not passes:
            raise UsageError(f"there is no pass to add after {after}", hint="give --add-pass")
        return self.adding(passes, self.index(after or PrepareForTarget.name) + 1)

    def shared_with(self, *others: Pipeline) -> int:
        """How many first passes it has in common with pipelines for other options."""
        rows = zip(self.passes, *(other.passes for other in others), strict=False)
        differing = (
            index
            for index, (step, *rest) in enumerate(rows)
            if not isinstance(step, PrepareForTarget) and any(other != step for other in rest)
        )
        return next(differing, len(self.passes))

    def cut(self, start_after: str | None, stop_after: str | None, module: ModuleOp) -> Self:
        start = 0 if start_after is None else self.index(start_after) + 1
        stop = len(self.passes) if stop_after is None else self.index(stop_after) + 1
        if stop < start:
            raise UsageError(f"{stop_after} comes before {start_after}, so nothing lies between")
        rest, target = self.between(start, stop), _target_after(self.passes[:start])
        if target is None:
            return rest
        # The passes that follow must not take the IR for another chip than they were made for.
        if (recorded := own_target(module)) is None or recorded.name != target.name:
            return rest.adding([_last_set_target(self.passes[:start])], 0)
        return rest

    def run(self, module: ModuleOp, instruments: Sequence[Instrument] = ()) -> None:
        steps = (x for x in (*self.earlier, *self.passes) if isinstance(x, PrepareForTarget))
        config = next((step.config for step in steps), None)
        with telemetry.compiling(module, config) if config else nullcontext():
            super().run(module, instruments)


def _last_set_target(passes: Sequence[ModulePass]) -> Any:
    steps: list[Any] = [step for step in passes if step.name == "set-target"]
    return next((step for step in reversed(steps) if step.manifest), None)


def _target_after(passes: Sequence[ModulePass]) -> Target | None:
    return (step := _last_set_target(passes)) and step.manifest


def run_passes(
    module: ModuleOp, passes: Iterable[ModulePass], instruments: Sequence[Instrument] = ()
) -> None:
    """Run passes, verifying after each. One for another level is skipped."""
    Pipeline.of(passes, module).run(module, instruments)


def _setting(values: Sequence[object]) -> object:
    return ",".join(map(str, values)) if len(values) > 1 else values[0] if values else True


@dataclass(frozen=True)
class LowerTo(ModulePass):
    """The shared passes, then a backend's. Options: target, opt-level, approximate, and its own."""

    backend: ClassVar[str]
    settings: Mapping[str, Any] = field(default_factory=dict[str, Any])

    @classmethod
    def from_spec(cls, spec: ArgSpec) -> Self:
        given = spec.normalize_parameter_names().parameters
        return cls({key: _setting(values) for key, values in given.items()})

    def passes(self, earlier: Target | None, module: ModuleOp) -> list[ModulePass]:
        """Its passes for a module, unless an `earlier` pass is to record another target there."""
        from ..lowering.select_function import SelectFunction
        from ..targets.manifest import families_of, resolve_target

        options = dict(self.settings)
        name, function = options.pop("target", None), options.pop("function", None)
        given = (earlier or own_target(module)) if name is None else str(name)
        given = given or get_backend(self.backend).info.default_target
        target = resolve_target(given) if isinstance(given, str) else given
        if self.backend not in families_of(target):
            raise UsageError(
                f"{target.name} is of the {target.family} family, so {self.name} cannot serve it"
            )
        if not isinstance(approximate := options.pop("approximate", False), int):
            raise UsageError(f"expected approximate to be true or false, found '{approximate}'")
        level, features = options.pop("opt_level", 2), str(options.pop("feature", ""))
        config = configure(
            given, level, bool(approximate), features.replace(",", " ").split(), options
        )
        return [
            *([SelectFunction(str(function))] if function else []),
            *Pipeline.compiling(config).passes[earlier is given :],
            *get_backend(target.family).load_time_passes(),
        ]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        run_passes(op, [self])


def lower_to(backend: str, alias: str | None = None) -> type[LowerTo]:
    name = f"lower-to-{alias or backend}"
    members = {"name": name, "backend": backend, "__doc__": LowerTo.__doc__}
    return type("LowerTo", (LowerTo,), members)
