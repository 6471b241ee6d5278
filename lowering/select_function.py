"""Choosing one model of a module."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ..dialects.functions import KERNEL, callees, runnable_symbols
from ..support.diagnostics import NmcError, suggest
from .rewriting import Pass, apply_patterns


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
    leaves = ()
    function: str

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        models = runnable_symbols(op)
        if (chosen := models.pop(self.function, None)) is None:
            raise NmcError(
                f"there is no function @{self.function}", op, hint=suggest(self.function, models)
            )
        kept = callees(chosen) if isinstance(chosen, FuncOp) else []
        chosen.attributes.pop(KERNEL, None)
        for callee in kept:
            callee.attributes[KERNEL] = UnitAttr()
        apply_patterns(op, _Erase([inner for inner in models.values() if inner not in kept]))
