"""Questions and small edits that several passes have for a network."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.arrays import Tensor
from ...dialects.levels import NETWORK, levels_of
from ...dialects.neuron import (
    AlwaysOn,
    NetworkOp,
    Poisson,
    Population,
    PopulationOp,
    Projection,
    ProjectionOp,
    Source,
)
from ...dialects.ssm import NeuronsOp
from ...support.diagnostics import NmcError
from ..analysis.rest import is_clock
from ..rewriting import add_to
from . import algebra

ROLE = "nmc.role"
"""On a population that a backend added. The manifest counts the neurons of each role."""


def is_balanced(network: NetworkOp) -> bool:
    return any(op.tier is not None for op in network.all(Population))


def is_committed(network: NetworkOp) -> bool:
    """Whether a chip's numbers or timing are already built in, so that float rewrites must stop."""
    return NETWORK not in levels_of(network)


def rounded_layers(network: NetworkOp) -> set[str]:
    """The populations whose weights are integers already."""
    return {op.post for op in network.all(Projection) if op.bits}


def has_neurons(network: NetworkOp) -> bool:
    """Whether any population is more than a linear filter or a clock."""
    own = (op for op in network.all(Population) if not is_clock(op))
    return any(op.model.firing or not op.model.LINEAR for op in own)


def has_chip_ops(network: NetworkOp) -> bool:
    """Whether some backend has already turned it into its own dialect."""
    return any(op.dialect_name() not in ("neuron", "core") for op in network.body.ops)


def refuse_poisson(layers: Iterable[Population | NeuronsOp]) -> None:
    """For a target that has no host beside it, and other arithmetic than the draws need."""
    for op in layers:
        if isinstance(op.model, Poisson):
            raise NmcError(
                f"'{op.symbol if isinstance(op, Population) else op.layer.data}' is a Poisson "
                "source, whose spikes this target cannot draw",
                op,
                code="UNSUPPORTED_NEURON_MODEL",
                hint="make it an input, or choose cpu, wasm or a chip that has a host",
            )


def _clock_of(network: NetworkOp) -> Source | None:
    with suppress(KeyError):  # Each layer may ask, and by its usual name it is found at once.
        if is_clock(named := network.source("clock")):
            return named
    return next(filter(is_clock, network.all(Source)), None)


def drive(
    network: NetworkOp,
    rewriter: PatternRewriter,
    target: Population,
    values: Tensor,
    start: int,
    receptor: int = 0,
) -> None:
    """Add `values` to a population's input at every step from `start` on."""
    if not values.any():
        return
    clock = _clock_of(network)
    if clock is None:
        clock = PopulationOp(network.fresh_name("clock"), (1,), AlwaysOn())
        add_to(network, rewriter, [clock], network)
    column = np.zeros((target.size, clock.size), np.float32)
    column[:, 0] = values
    add_to(
        network,
        rewriter,
        [
            ProjectionOp(
                clock.symbol, target.symbol, algebra.dense(column), start, receptor=receptor
            )
        ],
        target,
    )
