"""Holding each pass to the levels that it declares."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ..dialects.functions import entry_points
from ..dialects.levels import FIXED_POINT, LOOPS, MAPPED, NETWORK, STATIC, TARGET, TENSOR
from ..support.diagnostics import NmcError
from ..support.plugins import installed

_ORDER = TENSOR, NETWORK, FIXED_POINT, MAPPED, TARGET, LOOPS
_TO_NETWORK = "convert-ssm-to-neuron"


def applies(step: ModulePass, module: ModuleOp, levels: set[str], *, required: bool) -> bool:
    """Whether a pass takes the module. A pipeline skips one that does not, unless `required`."""
    needs = getattr(step, "needs", None)
    if needs is None or not levels or not levels.isdisjoint(needs):
        return True
    first = _passes_toward(needs[0], module, levels)
    # No pipeline of ours leaves a network unconverted, so this is a slip in someone's own.
    if not required and not (first[:1] == [_TO_NETWORK] and _could_be_network(module)):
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


def check_left(step: ModulePass, module: ModuleOp, before: set[str], after: set[str]) -> None:
    leaves = getattr(step, "leaves", None)
    if leaves is not None and (stray := after - before - {TARGET, STATIC, *leaves}):
        raise NmcError(
            f"{step.name} left IR at the level {_listed(_in_order(stray), 'and')}, "
            "which it does not declare",
            module,
            code="WRONG_LEVEL",
        )


def _in_order(levels: set[str]) -> list[str]:
    """A chip's dialect says more than `TARGET` does."""
    chips = sorted(levels - {*_ORDER, STATIC})
    return [x for x in _ORDER if x in levels and not (chips and x == TARGET)] + chips


def _listed(words: Sequence[str], last: str) -> str:
    return f" {last} ".join(filter(None, (", ".join(words[:-1]), words[-1])))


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
