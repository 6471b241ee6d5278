"""The last word on whether a mapping fits its target."""

from dataclasses import dataclass

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.arrays import Tensor
from ...dialects.core import CoreOp
from ...dialects.levels import MAPPED
from ...dialects.neuron import Conv, Dense, NetworkOp, Population, Projection, Sparse, Weights
from ...support.diagnostics import NmcError
from ...targets import target_of
from ..rewriting import ChipPass
from .layout import Layout, read_layout
from .resources import refusal


def fan_out(weights: Weights) -> Tensor:
    """The number of weights other than zero out of each source."""
    if isinstance(weights, Dense):
        return np.count_nonzero(weights.values, axis=0)
    if isinstance(weights, Conv):
        kernel = weights.values.reshape(weights.groups, -1, *weights.values.shape[1:])
        per_tap = np.count_nonzero(kernel, axis=1).reshape(-1, *kernel.shape[3:])
        rows, columns = (
            (weights.taps(a)[:, :, None] == np.arange(weights.image[1 + a])).sum(axis=0)
            for a in (0, 1)
        )
        return (rows.T @ per_tap @ columns).reshape(-1)
    assert isinstance(weights, Sparse)
    counts = np.zeros(weights.shape[1], np.int64)
    for _, span in weights.blocks():
        counts += np.bincount(
            weights.sources.values[span][weights.values[span] != 0], minlength=counts.size
        )
    return counts


def exceeded(op: Population, need: int, limit: int, what: str, key: str, hint: str) -> NmcError:
    return NmcError(
        f"a neuron of '{op.symbol}' needs {need} {what}, but the limit is {limit} ({key})",
        op,
        code=f"{key.upper()}_EXCEEDED",
        hint=hint,
    )


@dataclass(frozen=True)
class CheckResources(ChipPass):
    """Recount a placed network against every limit of its target. `max_chips` overrides one."""

    name = "check-resources"
    needs, leaves = (MAPPED,), ()
    max_chips: int | None = None

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        _check_neurons(network)
        layout = read_layout(network)
        allocation = layout.allocation
        if not allocation.fits:
            index = int(np.argmax((allocation.usage / allocation.capacity).max(axis=1)))
            names = ", ".join(f"'{tile.population}'" for tile in allocation.cores[index].tiles)
            raise refusal(
                f"the core of {names}",
                allocation.usage[index],
                allocation.capacity[index],
                network.all(CoreOp)[index],
            )
        self._check_chips(layout)

    def _check_chips(self, layout: Layout) -> None:
        wiring, chips = layout.allocation.wiring, layout.board.chips
        if (limit := self.max_chips or wiring.target.mesh.max_chips) is None or chips <= limit:
            return
        names = [tile.population for core in layout.allocation.cores for tile in core.tiles]
        largest = max(wiring.populations, key=names.count)
        raise NmcError(
            f"the network needs {len(layout.sites)} cores on {chips} chips, but the limit is "
            f"{limit} (max_chips); '{largest}' takes the most, {names.count(largest)}",
            wiring.populations[largest],
            code="MAX_CHIPS_EXCEEDED",
            hint="allow more with --option max_chips=N, or run it in parts with --option "
            "segments=true",
        )


def _check_neurons(network: NetworkOp) -> None:
    able = target_of(network).capabilities
    incoming, outgoing = network.incoming(), network.outgoing()
    for op in network.all(Population):
        ins, outs = incoming[op.symbol], outgoing[op.symbol]
        if (limit := able.max_fan_in) and (
            need := _most([x.weights.fan_in() for x in ins])
        ) > limit:
            raise exceeded(op, need, limit, "synapses in", "max_fan_in", "run --split-fan-in first")
        if (limit := able.max_fan_out) and (need := widest(outs)) > limit:
            hint = "run --split-fan-out first"
            raise exceeded(op, need, limit, "synapses out", "max_fan_out", hint)
        need = max((edge.longest_delay for edge in ins), default=0)
        if (limit := able.max_delay_ticks) and need > limit:
            hint = "run --relay-delays first"
            raise exceeded(op, need, limit, "ticks of delay", "max_delay_ticks", hint)
    for edge in network.all(Projection):
        if edge.bits is not None and edge.bits not in able.weight_precisions:
            raise NmcError(
                f"'{edge.post}' has {edge.bits}-bit weights, but the target stores "
                f"{able.weight_precisions} (weight_precisions)",
                edge,
                code="UNSUPPORTED_PRECISION",
                hint="run --slice-weights first",
            )


def widest(edges: list[Projection]) -> int:
    """The most synapses out of any one source of these projections."""
    return _most([fan_out(edge.weights) for edge in edges])


def _most(counts: list[Tensor]) -> int:
    """The greatest total of any neuron, over a count for each projection."""
    return int(np.sum(counts, axis=0).max()) if counts else 0
