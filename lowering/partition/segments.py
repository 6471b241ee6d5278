"""Cutting a network that is too large for its chips into parts that run on them in sequence."""

import logging
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.device import HOST, launch_around
from ...dialects.levels import TENSOR
from ...dialects.meta import module_of
from ...dialects.models import networks_in, stage_of
from ...dialects.neuron import NetworkOp, Projection
from ...support.diagnostics import NmcError, log
from ...targets import target_of
from ..mapping.layout import read_allocation
from ..mapping.passes import MeasureActivity, Pack, Partition
from ..mapping.relays import RelayDelays
from ..mapping.resources import chips_needed
from ..neuron.networks import is_balanced
from ..neuron.timing import BalanceDelays
from ..rewriting import ChipPass
from .networks import Group, cut, units


@dataclass(frozen=True)
class SplitSegments(ChipPass):
    """Cut a network that needs more than `max_chips`, or its target's, into stages that each fit.

    Each candidate is really mapped, so the other options must be those of the passes that follow:
    balance-delays, relay-delays, partition and pack.
    """

    name = "split-segments"
    leaves = (TENSOR,)
    max_chips: int | None = None
    approximate: bool = False
    longest: int | None = None
    in_order: bool = False
    partitioner: str = "metis"

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        limit = self.max_chips or target_of(network).mesh.max_chips
        if limit is None or is_balanced(network) or (need := self._chips(network)) <= limit:
            return
        reason = f"the network needs {need} chips, but the limit is {limit} (max_chips)"
        segments = 1
        while need > limit:
            parts = self._longest_fit(network, limit, need)
            network = cut(network, rewriter, [Group(part, reason=reason) for part in parts])[1]
            segments, need = segments + 1, self._chips(network)
        log.warning("in %d segments: %s", segments, reason)

    def _longest_fit(self, network: NetworkOp, limit: int, need: int) -> Sequence[list[str]]:
        """The sources of a first part that fits, and the others. The whole takes `need` chips."""
        sources = network.sources
        # A partial sum has no range yet, so it cannot wait in a buffer.
        sums = [
            (op.pre, op.post) for op in network.all(Projection) if not sources[op.pre].signal.range
        ]
        ordered = units(network, sums)

        def parts(count: int) -> list[list[str]]:
            return [
                [n for unit in part for n in unit] for part in (ordered[:count], ordered[count:])
            ]

        fitting, failing = 0, len(ordered)
        while failing - fitting > 1:
            count = (fitting + failing) // 2
            if (chips := self._chips(network, parts(count))) <= limit:
                fitting = count
            else:
                failing, need = count, chips
        if not fitting:
            names = ", ".join(f"'{name}'" for name in ordered[0])
            raise NmcError(
                f"a segment of only {names} needs {need} chips, but the limit is {limit} "
                "(max_chips), and a layer or loop cannot be cut",
                sources[ordered[0][0]],
                code="MAX_CHIPS_EXCEEDED",
                hint=f"allow more with --option max_chips={need}",
            )
        return parts(fitting)

    def _chips(self, network: NetworkOp, parts: Sequence[list[str]] = ()) -> int:
        """The chips that the network, or the first of its `parts`, takes in a trial mapping."""
        copy: ModuleOp = module_of(network).clone()
        trial, context = networks_in(copy)[stage_of(network)], Context()
        if parts:
            trial = cut(trial, PatternRewriter(trial), list(map(Group, parts)))[0]
        with _unlogged():
            BalanceDelays(self.approximate).apply(context, copy)
            # The other stages still run, to feed this one its calibration data, but are not mapped.
            for other in networks_in(copy):
                if other is not trial and (launch := launch_around(other)):
                    launch.device = StringAttr(HOST)
            for step in (
                RelayDelays(self.longest),
                MeasureActivity(),
                Partition(self.in_order, self.partitioner),
                Pack(self.in_order),
            ):
                step.apply(context, copy)
        allocation = read_allocation(trial)
        return chips_needed(allocation.wiring.kinds, [core.kind for core in allocation.cores])


@contextmanager
def _unlogged() -> Generator[None]:
    """Hide the warnings of a trial mapping, which the real passes will repeat."""

    def only_progress(record: logging.LogRecord) -> bool:
        return record.levelno < logging.WARNING

    log.addFilter(only_progress)
    try:
        yield
    finally:
        log.removeFilter(only_progress)
