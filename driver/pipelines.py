"""Whole pipelines, and the pass runner, which checks levels and verifies after each pass."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec
from xdsl.utils.exceptions import DiagnosticException

from ..backends.registry import get_backend
from ..dialects.functions import entry_points
from ..dialects.levels import FIXED_POINT, LOOPS, MAPPED, NETWORK, STATIC, TARGET, TENSOR, levels_of
from ..dialects.text import SUBSETS, new_context, verify
from ..support.diagnostics import NmcError, UsageError, log
from ..support.plugins import installed
from . import telemetry

if TYPE_CHECKING:
    from ..backends.interface import Config
    from ..targets import Target

Observer: TypeAlias = Callable[[ModulePass, ModuleOp, float], None]
"""Called after each pass, with the seconds that it took."""

_ORDER = TENSOR, NETWORK, FIXED_POINT, MAPPED, TARGET, LOOPS
_TO_NETWORK = "convert-ssm-to-neuron"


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
        if not _applies(step, module, levels, seen, required=any(step is x for x in required)):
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
        _check_left(step, module, levels, levels := levels_of(module))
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


def _applies(
    step: ModulePass,
    module: ModuleOp,
    levels: set[str],
    seen: Sequence[ModulePass],
    *,
    required: bool,
) -> bool:
    """Whether a pass takes the module. A pipeline skips one that does not, unless it needed it."""
    needs = _declared(step, "needs")
    if needs is None or not levels or not levels.isdisjoint(needs):
        return True
    first = _passes_toward(needs[0], module, levels)
    if not required and not _was_left_out(first, needs, module, seen):
        return False
    raise NmcError(
        f"{step.name} needs IR at the level {_listed(needs, 'or')}, "
        f"but this is at {_listed(_in_order(levels), 'and')}",
        next(iter(entry_points(module)), module),
        code="WRONG_LEVEL",
        hint=f"run {_listed([f'--{name}' for name in first], 'and')} first"
        if first
        else "no pass leads there from here: run it earlier, or on another kind of model",
    )


def _declared(step: ModulePass, key: str) -> Sequence[str] | None:
    """A pass's `needs` or `leaves`. A misspelt level would have it skipped for ever."""
    given: Sequence[str] | None = getattr(step, key, None)
    if isinstance(given, str) or (key == "needs" and given is not None and not given):
        raise NmcError(
            f"expected the {key} of {step.name} to list levels, found {given!r}",
            hint=f'as in {key} = ("{given or NETWORK}",)',
        )
    known = (*_ORDER, STATIC)
    for level in given or ():
        if level not in known and level not in installed().all_dialects | SUBSETS:
            raise NmcError(
                f"{step.name} {key} the level '{level}', but there is none of that name",
                hint=f"give {', '.join(map(repr, known))} or a chip's dialect",
            )
    return given and tuple(given)


def _was_left_out(
    first: Sequence[str], needs: Sequence[str], module: ModuleOp, seen: Sequence[ModulePass]
) -> bool:
    """Whether a pipeline lacks the passes that lead to a level, and this model needs them."""
    if first[:1] == [_TO_NETWORK] and _could_be_network(module):
        return True
    return (
        bool(first)
        and needs[0] in (FIXED_POINT, MAPPED)
        and not any(set(needs) & set(_declared(step, "leaves") or ()) for step in seen)
        and _has_chip_network(module)
    )


def _check_left(step: ModulePass, module: ModuleOp, before: set[str], after: set[str]) -> None:
    leaves = _declared(step, "leaves")
    if leaves is not None and (stray := after - before - {TARGET, STATIC, *leaves}):
        raise NmcError(
            f"{step.name} left IR at the level {_listed(_in_order(stray), 'and')}, "
            "which it does not declare",
            module,
            code="WRONG_LEVEL",
        )


def _in_order(levels: set[str]) -> list[str]:
    """The levels in the order of lowering, with a chip's dialect in place of `TARGET`."""
    chips = sorted(levels - {*_ORDER, STATIC})
    return [x for x in _ORDER if x in levels and not (chips and x == TARGET)] + chips


def _listed(words: Sequence[str], last: str) -> str:
    return f" {last} ".join(filter(None, (", ".join(words[:-1]), words[-1])))


def _has_chip_network(module: ModuleOp) -> bool:
    from ..dialects.device import runs_on_host
    from ..dialects.models import networks_in

    return not all(map(runs_on_host, networks_in(module)))


def _could_be_network(module: ModuleOp) -> bool:
    from ..lowering.neuron.ssm_to_neuron import why_no_network

    functions = (op for op in module.ops if isinstance(op, FuncOp))
    return any(_is_over_time(op) and not why_no_network(op) for op in functions)


def _is_over_time(root: Operation) -> bool:
    return any(op.name == "ssm.recur" for op in root.walk())


def _passes_toward(goal: str, module: ModuleOp, levels: set[str]) -> list[str]:
    """The passes that lead from these levels to `goal`. None do if it lies behind."""
    over_time = TENSOR in levels and _is_over_time(module)
    if goal in (NETWORK, FIXED_POINT, MAPPED):
        steps = {
            TENSOR: _TO_NETWORK if over_time else "convert-ann-to-snn",
            NETWORK: "quantise",
            FIXED_POINT: "partition",
        }
        if goal == MAPPED and TARGET in levels:
            return [steps[FIXED_POINT]]
        start = max((_ORDER.index(level) for level in levels & steps.keys()), default=len(_ORDER))
        return [steps[level] for level in _ORDER[start : _ORDER.index(goal)]]
    if goal == STATIC and over_time:
        return ["fix-steps"]
    if goal in (TENSOR, STATIC) or TARGET in levels:
        return []
    # Steps between levels are named convert-a-to-b.
    source = "nn" if TENSOR in levels and not over_time else "neuron"
    known = [name for name in installed().all_passes if name.endswith(f"-to-{goal}")]
    names = [name for name in known if name.startswith("convert-")]
    chosen = [name for name in names if name == f"convert-{source}-to-{goal}"] or names
    return [_TO_NETWORK] * (over_time and bool(chosen) and "-neuron-" in chosen[0]) + chosen[:1]
