"""Ruling out, with room to spare, each way in which lowering for a chip can refuse a network.

Every check raises `Uncertain` where it cannot, and the real passes then decide.
"""

from ...targets import Capabilities, Target
from ...targets.schema import NEURON_MODELS
from ..mapping.resources import (
    AXONS_IN,
    AXONS_OUT,
    MEMORY,
    NEURONS,
    SYNAPSES,
    link_mbps,
    synapse_limits,
)
from .links import Uncertain
from .sizing import Sizer
from .sketch import Node, Sketch

MARGIN = 2
"""The mapper is allowed this many times the tiles and axons that are expected."""
# A bias comes from a clock, as a constant and two pulses: five edges, each in up to five slices.
_CLOCK_EDGES, _CLOCK_SLICES = 5, 5
_LOOP_SHARE = 0.75
_SANE = 1e-9, 1e9


def check_neurons(op: Node, able: Capabilities, approximate: bool) -> None:
    name, bounds = op.symbol, {key: array.bounds for key, array in op.params.items()}
    decay, syn_decay = bounds.get("decay", (1, 1)), bounds.get("syn_decay", (0, 0))
    if not op.model.firing:
        if not op.model.only_sums and max(map(abs, decay)) > 0.99999:
            raise Uncertain(f"'{name}' may sum for ever, on the host")
        return
    in_range = min(*decay, *syn_decay) >= -1e-6 and max(*decay, *syn_decay) <= 1 + 1e-6
    plain = op.model.firing == ("zero", 1)
    if not approximate and not (plain and "floor" not in bounds and in_range):
        raise Uncertain(f"the chip may lack the reset, floor or decay of '{name}'")
    needed = 2 if "syn_decay" in bounds else int(decay != (1, 1))
    if not set(NEURON_MODELS[needed:]) & set(able.neuron_models):
        raise Uncertain(f"the chip may lack the neuron model of '{name}'")
    gap = bounds["threshold"][0] - bounds.get("v_reset", (0, 0))[1]
    gains = (bounds[key][0] for key in ("gain", "syn_gain") if key in bounds)
    if (
        min([gap, *gains]) < _SANE[0]
        or max(max(-low, high) for low, high in bounds.values()) > _SANE[1]
    ):
        raise Uncertain(f"'{name}' may be active at rest, or has extreme parameters")


def tiers_of(sketch: Sketch, longest_delay: int) -> dict[str, int]:
    """The tick of each source, where loops can be balanced and no delay needs a relay."""
    tiers = {link.pre: 0 for link in sketch.links} | dict.fromkeys(sketch.layers, 1)
    links = [link for name in sketch.layers for link in sketch.into(name)]
    for _ in range(len(tiers) + 1):
        before = dict(tiers)
        for link in links:
            tiers[link.post] = max(tiers[link.post], tiers[link.pre] + 1 - link.delay)
        if tiers == before:
            break
    else:
        raise Uncertain("a loop has more hops than steps of delay")
    if max(tiers.values()) + max([2, *(link.delay for link in links)]) > longest_delay:
        raise Uncertain("some delays may need relays")
    return tiers


def check_fans(sketch: Sketch, target: Target) -> None:
    synapses, axons = synapse_limits(target)
    for name in sketch.layers:
        fan_in = sum(link.fan_in for link in sketch.into(name))
        clocked = _CLOCK_EDGES * (name in sketch.biased) + sketch.late_biases[name]
        if fan_in + clocked * _CLOCK_SLICES > synapses or fan_in + clocked > axons:
            raise Uncertain(f"'{name}' may need partial sums")
        limit = target.capabilities.max_fan_out
        if limit and sum(link.fan_out for link in sketch.out_of(name)) > limit:
            raise Uncertain(f"'{name}' may need repeaters")


def check_mapping(sizer: Sizer, dt: float, allowed_cores: int | None) -> None:
    tiles = _most_tiles(sizer)
    if allowed_cores is not None and sum(tiles.values()) + 1 > allowed_cores:
        raise Uncertain(f"about {sizer.cores} cores are needed, and {allowed_cores} are allowed")
    clock_reach = sum(tiles[name] for name in sizer.sketch.biased & tiles.keys())
    if clock_reach > sizer.capacity[AXONS_OUT]:
        raise Uncertain("the biases may need too many axons")
    _check_storage(sizer)
    _check_bandwidth(sizer, tiles, clock_reach, dt)


def _check_storage(sizer: Sizer) -> None:
    """Doubt a chip that stores zeros, where two tiles in a core may take more than apart."""
    if (
        not sizer.able.supports_sparse
        and MARGIN * max(sizer.shares[SYNAPSES], sizer.shares[MEMORY]) > 1
    ):
        raise Uncertain("the chip stores zeros too, and its memory may bind")


def _most_tiles(sizer: Sizer) -> dict[str, int]:
    """An upper bound on each layer's tiles, if no neuron can run out of output axons."""
    sketch, limit, tiles = sizer.sketch, sizer.capacity[AXONS_OUT], dict[str, int]()
    # The mapper finds a loop's axons by trial, which is sure to settle only if they are few.
    # Failing that, it allows an axon for every synapse that closes a loop.
    unsettled = any(
        cut.shares[AXONS_OUT] > _LOOP_SHARE * cut.tiles and sizer.closing(name)
        for name, cut in sizer.cuts.items()
    )
    for name, cut in sizer.cuts.items():
        size = sketch.layers[name].size
        tiles[name] = min(size, MARGIN * cut.tiles + 1)
        closing = sizer.closing(name)
        reach = sum(
            k.fan_out
            if unsettled and k in closing
            else min(k.fan_out, tiles.get(k.post, MARGIN * sizer.cuts[k.post].tiles + 1))
            for k in sketch.out_of(name)
        )
        if reach > limit:
            raise Uncertain(f"a neuron of '{name}' may reach too many cores")
        if unsettled and reach:
            tiles[name] = min(size, tiles[name] + int(size // (limit // reach)))
    return tiles


def _check_bandwidth(sizer: Sizer, tiles: dict[str, int], clock_reach: int, dt: float) -> None:
    """Check that the packets would fit even if they all took the same link."""
    able = sizer.able
    if (limit := able.interconnect_bandwidth_mbps) is None:
        return
    axons = sum(
        min(
            link.shape[1] * min(link.fan_out, tiles[link.post]),
            sizer.capacity[AXONS_IN] * tiles[link.post],
        )
        for link in sizer.sketch.links
        if link.pre in sizer.cuts
    )
    packets = axons * min(1, able.default_spike_rate_hz * dt) + clock_reach
    if link_mbps(able, packets, dt) > limit:
        raise Uncertain("a link may run out of bandwidth")


def fewest_cores(sizer: Sizer) -> float:
    """A certain lower bound on the cores."""
    neurons = sum(op.size for op in sizer.sketch.layers.values())
    return neurons / sizer.capacity[NEURONS] if sizer.sketch.whole else 0
