"""What our passes are made of: patterns that keep locations, and a check that a level is gone."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import VerifyException

from ..dialects.device import is_partitioned, runs_on_host
from ..dialects.levels import ANY_NETWORK, levels_of
from ..dialects.models import networks_in
from ..dialects.neuron import NetworkOp, Result
from ..dialects.nn import FusedOp
from ..support.diagnostics import NmcError, UsageError, fill_locations
from ..support.garbage import rarely_collected


@dataclass
class _Located(RewritePattern):
    """Gives new ops, and errors, the location of the op that was matched."""

    inner: RewritePattern

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        location = op.location
        stamp = partial(fill_locations, location=location)
        rewriter.operation_insertion_handler.append(stamp)
        try:
            self.inner.match_and_rewrite(op, rewriter)
        except NmcError as error:
            error.locate(location)
            raise
        except VerifyException as error:
            raise NmcError(str(error), location).with_traceback(error.__traceback__) from None
        finally:
            rewriter.operation_insertion_handler.remove(stamp)


def apply_pattern(pattern: RewritePattern, op: Operation) -> None:
    _Located(pattern).match_and_rewrite(op, PatternRewriter(op))


@rarely_collected()
def apply_patterns(
    root: Operation, *patterns: RewritePattern, repeat: bool = False, reverse: bool = False
) -> None:
    """Walk the ops within `root` once, or with `repeat` until no pattern applies."""
    applier = GreedyRewritePatternApplier(list(patterns), dce_enabled=False)
    walker = PatternRewriteWalker(_Located(applier), apply_recursively=repeat, walk_reverse=reverse)
    for region in root.regions:
        walker.rewrite_region(region)


def require_lowered(module: ModuleOp, pass_name: str, *illegal: str) -> None:
    """Fail on any op left whose dialect or name is `illegal`, but for the host's own."""
    for op in module.walk():
        if op.name in illegal or op.dialect_name() in illegal:
            if is_partitioned(op.parent_op()) or isinstance(op.parent_op(), FusedOp):
                continue
            raise NmcError(f"{pass_name} cannot lower {op.name}", op)


def add_to(
    network: NetworkOp, rewriter: PatternRewriter, ops: Sequence[Operation], like: Operation
) -> None:
    """Add ops to a network, before its results, with the location of `like`."""
    for op in ops:
        op.location = like.location
    first = next(iter(network.all(Result)), None)
    rewriter.insert(
        ops, InsertPoint.before(first) if first else InsertPoint.at_end(network.body.block)
    )


@dataclass(frozen=True)
class Pass(ModulePass, ABC):
    """A pass that says which levels it works between, and whether it keeps a model's results."""

    needs: ClassVar[Sequence[str] | None] = None
    """The levels that it takes, or None for any. It is refused where the module is at none."""
    leaves: ClassVar[Sequence[str] | None] = None
    """The other levels that it may bring the module to, or None if it does not say."""
    exact: ClassVar[bool] = True
    """Results stay the same, up to the order in which floats are summed."""

    def is_exact(self) -> bool:
        """Override this in place of `exact` where the answer depends on the options."""
        return self.exact

    def takes(self, levels: set[str]) -> bool:
        return self.needs is None or not levels.isdisjoint(self.needs)

    def check_ranges(self, **ranges: tuple[int, int]) -> None:
        """Refuse an option that is given and lies outside its range."""
        for key, (low, high) in ranges.items():
            if (value := getattr(self, key)) is not None and not low <= value <= high:
                raise UsageError(f"expected {key} in {low}..{high}, found {value}")


@dataclass(frozen=True)
class PatternPass(Pass, ABC):
    """A pass that applies rewrite patterns to every op of the module."""

    repeat: ClassVar[bool] = False
    """Apply them until none matches, and not just once to each op."""

    @abstractmethod
    def patterns(self, module: ModuleOp) -> Sequence[RewritePattern]:
        """The patterns, given whatever they need to know of the whole module."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, *self.patterns(op), repeat=self.repeat)


@dataclass(frozen=True)
class Pipeline(Pass, ABC):
    """A name for several passes in a row."""

    @abstractmethod
    def passes(self) -> Sequence[ModulePass]: ...

    def is_exact(self) -> bool:
        return all(step.is_exact() for step in self.passes() if isinstance(step, Pass))

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for step in self.passes():
            step.apply(ctx, op)


@dataclass(frozen=True)
class NetworkPass(Pass, ABC):
    """A pass on each network. It gives `patterns`, or overrides `rewrite` to see the graph."""

    needs: ClassVar[Sequence[str] | None] = ANY_NETWORK
    repeat: ClassVar[bool] = False
    """Apply the patterns until none matches, and not just once to each op."""
    keeps_rules: ClassVar[bool] = False
    """It knows connection rules. Otherwise their synapses are drawn before it sees them."""

    def patterns(self, network: NetworkOp) -> Sequence[RewritePattern]:
        """The patterns, given whatever they need to know of the whole network."""
        raise NotImplementedError

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        apply_patterns(network, *self.patterns(network), repeat=self.repeat)

    def accepts(self, network: NetworkOp) -> bool:
        return True

    @rarely_collected()
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # No walker here: the one that `rewrite` starts may erase ops that this one has listed.
        for network in networks_in(op):
            if op.is_ancestor(network) and self.takes(levels_of(network)) and self.accepts(network):
                apply_pattern(_OnNetwork(self), network)


@dataclass(frozen=True)
class Simplification(NetworkPass, ABC):
    """A network pass that is not worth drawing synapses for. It passes over one that has rules."""

    def accepts(self, network: NetworkOp) -> bool:
        return not network.rules


@dataclass(frozen=True)
class ChipPass(NetworkPass, ABC):
    """A network pass that leaves the host's stages alone."""

    def accepts(self, network: NetworkOp) -> bool:
        return not runs_on_host(network)


@dataclass
class _OnNetwork(RewritePattern):
    owner: NetworkPass

    @property
    def label(self) -> str:
        return f"{type(self.owner).__name__}.rewrite"

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: NetworkOp, rewriter: PatternRewriter, /) -> None:
        if not self.owner.keeps_rules:
            op.draw_synapses()
        self.owner.rewrite(op, rewriter)
