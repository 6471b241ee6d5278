"""Replacing an op on tensors by others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.transforms.dead_code_elimination import RemoveUnusedOperations

from ...dialects.scans import Scans
from ..rewriting import apply_patterns

Rule: TypeAlias = Callable[[Scans, Operation], Sequence[SSAValue] | None]
"""Writes ops and gives the values that replace an op's results, or None to leave it."""


@dataclass
class _Replace(RewritePattern):
    rule: Rule

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if op.dialect_name() in ("nn", "ssm"):
            results = self.rule(Scans(rewriter, op.location), op)
            if results is not None:
                rewriter.replace(op, [], results)


class _RemoveUnusedTensors(RemoveUnusedOperations):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if op.dialect_name() in ("nn", "ssm"):
            super().match_and_rewrite(op, rewriter)


def apply_rules(module: ModuleOp, *rules: Rule | RewritePattern) -> None:
    """Rewrite until nothing applies, and drop what is left unused."""
    patterns = (rule if isinstance(rule, RewritePattern) else _Replace(rule) for rule in rules)
    apply_patterns(module, _RemoveUnusedTensors(), *patterns, repeat=True)
