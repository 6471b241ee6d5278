"""Applying patterns to ops on tensors."""

from abc import ABC
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.transforms.dead_code_elimination import RemoveUnusedOperations

from ..rewriting import PatternPass, apply_patterns


class _RemoveUnusedTensors(RemoveUnusedOperations):
    """xDSL's pattern, kept from the ops of scalar programs and of chips."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if op.dialect_name() in ("nn", "ssm"):
            super().match_and_rewrite(op, rewriter)


def rewrite_tensors(module: ModuleOp, *patterns: RewritePattern) -> None:
    """Rewrite until no pattern applies, and drop the tensors that are left unused."""
    apply_patterns(module, _RemoveUnusedTensors(), *patterns, repeat=True)


@dataclass(frozen=True)
class TensorPass(PatternPass, ABC):
    """A pass that applies its patterns until none matches, and drops unused tensors."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rewrite_tensors(op, *self.patterns(op))
