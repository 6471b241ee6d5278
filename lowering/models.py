"""Finding and choosing the model of a module."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ..dialects.functions import KERNEL, callees, entry_points
from ..dialects.meta import module_of
from ..dialects.neuron import (
    NetworkOp,
)
from ..support.diagnostics import NmcError, suggest
from .rewriting import Pass, apply_patterns


def models_in(module: ModuleOp) -> dict[str, Operation]:
    """The functions and networks of a module, by name."""
    names = ((op.properties.get("sym_name"), op) for op in entry_points(module))
    return {name.data: op for name, op in names if isinstance(name, StringAttr)}


def only_model(module: ModuleOp) -> tuple[str, Operation]:
    models = models_in(module)
    if len(models) != 1:
        raise NmcError(
            f"expected one function or network, found {', '.join(models) or 'none'}",
            module,
            hint="choose one with --function" if models else None,
        )
    return next(iter(models.items()))


def networks_in(op: Operation) -> list[NetworkOp]:
    return [inner for inner in op.walk() if isinstance(inner, NetworkOp)]


def stage_of(network: NetworkOp) -> int:
    """Its place among the networks of its module."""
    return networks_in(module_of(network)).index(network)


@dataclass
class _Erase(RewritePattern):
    ops: list[Operation]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if op in self.ops:
            rewriter.erase(op)


@dataclass(frozen=True)
class SelectFunction(Pass):
    """Keep only the function or network called `function`, and what it calls."""

    name = "select-function"
    function: str

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        names = ((inner.properties.get("sym_name"), inner) for inner in op.ops)
        models = {name.data: inner for name, inner in names if isinstance(name, StringAttr)}
        if (chosen := models.pop(self.function, None)) is None:
            raise NmcError(
                f"there is no function @{self.function}", op, hint=suggest(self.function, models)
            )
        kept = callees(chosen) if isinstance(chosen, FuncOp) else []
        chosen.attributes.pop(KERNEL, None)
        for callee in kept:
            callee.attributes[KERNEL] = UnitAttr()
        apply_patterns(op, _Erase([inner for inner in models.values() if inner not in kept]))
