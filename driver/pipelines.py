"""Whole pipelines, and the pass runner, which checks levels and verifies after each pass."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec
from xdsl.utils.exceptions import DiagnosticException

from ..backends.registry import get_backend
from ..dialects.levels import levels_of
from ..dialects.text import new_context, verify
from ..support.diagnostics import NmcError, UsageError, log
from . import telemetry
from .levels import applies, check_left

if TYPE_CHECKING:
    from ..backends.interface import Config
    from ..targets import Target

Observer: TypeAlias = Callable[[ModulePass, ModuleOp, float], None]
"""Called after each pass, with the seconds that it took."""


def run_passes(
    module: ModuleOp,
    passes: Iterable[ModulePass],
    observers: Sequence[Observer] = (),
    *,
    required: Sequence[ModulePass] = (),
    earlier: Sequence[ModulePass] = (),
) -> None:
    """Run passes, verifying after each. One for another level is skipped, unless it is `required`.

    `earlier` are the passes of the same pipeline that have had their turn.
    """
    context, levels, seen = new_context(), levels_of(module), list(earlier)
    for step in passes:
        seen.append(step)
        if isinstance(step, LowerTo):
            step.run(module, observers)
            levels = levels_of(module)
            continue
        if not applies(step, module, levels, seen, required=any(step is x for x in required)):
            continue
        log.info("%s", step.name)
        start = time.perf_counter()
        try:
            _apply(step, context, module)
        except NmcError as error:
            error.locate(module)
            raise
        except DiagnosticException as error:
            raise NmcError(f"{step.name}: {error}", module) from None
        try:
            verify(module)
        except NmcError as error:
            error.message += f" (after {step.name})"
            raise
        check_left(step, module, levels, levels := levels_of(module))
        seconds = time.perf_counter() - start
        telemetry.record("timer", "pass.run_ms", 1000 * seconds, module, step.name)
        for observer in observers:
            observer(step, module, seconds)


def _apply(step: ModulePass, context: Context, module: ModuleOp) -> None:
    # Asked by name, so that IR without neurons need not load their dialect.
    if not any(op.name == "neuron.model" for op in module.ops):
        return step.apply(context, module)
    from ..dialects.neuron.definitions import following_models

    with following_models(module):
        step.apply(context, module)


def shared_passes(probes: Sequence[str] = (), target: Target | None = None) -> list[ModulePass]:
    """The passes that come first for every backend, at every optimisation level.

    For a `target` that is split over a chip and an NPU, a step stays ops until `split-step`.
    """
    from xdsl.transforms.canonicalize import CanonicalizePass
    from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination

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
        *[LiftNeurons()] * lifts,
        CanonicalizePass(),
        DiscretiseSsm(),
        FoldConstants(),
        *(recorded if target and is_split(target) else as_network),
        CommonSubexpressionElimination(),
        FoldBatchNorm(),
        FuseElementwise(),
    ]


def prepare(module: ModuleOp, config: Config) -> None:
    """Record the target in a module whose shared passes have run, and let the backend refuse it."""
    from ..lowering.neuron.delays import split_delays
    from ..lowering.neuron.plasticity import check_learning
    from ..lowering.set_target import set_target

    telemetry.count_graph(module)
    set_target(module, config.target)
    backend = get_backend(config.target.family)
    check_learning(module, config.target, backend.learning_rules, backend.learns_in_software)
    if not backend.synaptic_delays:
        split_delays(module)
    backend.validate(module, config)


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

    def run(self, module: ModuleOp, observers: Sequence[Observer] = ()) -> None:
        from ..lowering.select_function import SelectFunction
        from ..targets import load_target, recorded_target
        from ..targets.manifest import check_named_files, families_of, resolve_target

        backend, options = get_backend(self.backend), dict(self.settings)
        name, function = options.pop("target", None), options.pop("function", None)
        if name is None:
            check_named_files(module)
        target = recorded_target(module) if name is None else resolve_target(str(name))
        target = target or load_target(backend.info.default_target)
        if self.backend not in families_of(target):
            raise UsageError(
                f"{target.name} is of the {target.family} family, so {self.name} cannot serve it"
            )
        if not isinstance(approximate := options.pop("approximate", False), int):
            raise UsageError(f"expected approximate to be true or false, found '{approximate}'")
        backend = get_backend(target.family)
        config = backend.configure(
            target,
            opt_level=options.pop("opt_level", 2),
            approximate=bool(approximate),
            options=options,
        )
        chosen = [SelectFunction(str(function))] if function else []
        with telemetry.compiling(module, config):
            run_passes(module, [*chosen, *shared_passes(target=target)], observers)
            prepare(module, config)
            run_passes(module, [*backend.passes(config), *backend.load_time_passes()], observers)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self.run(op)


def lower_to(backend: str, alias: str | None = None) -> type[LowerTo]:
    name = f"lower-to-{alias or backend}"
    members = {"name": name, "backend": backend, "__doc__": LowerTo.__doc__}
    return type("LowerTo", (LowerTo,), members)
