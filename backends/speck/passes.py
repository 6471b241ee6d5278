"""From a float network to Speck: its kernels and pools, its ops, and a core for each layer."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.utils.exceptions import VerifyException

from ...dialects import speck
from ...dialects.arrays import Shape
from ...dialects.levels import FIXED_POINT, NETWORK
from ...dialects.meta import add_note
from ...dialects.neuron import Conv, InputOp, Lif, NetworkOp, Population, Projection, Source
from ...dialects.speck import CORES, Memory, memory_for
from ...dialects.syntax import integer
from ...lowering.analysis.rest import is_clock
from ...lowering.builders import NetworkBuilder
from ...lowering.neuron import algebra
from ...lowering.neuron.networks import ROLE
from ...lowering.rewriting import ChipPass
from ...support.diagnostics import NmcError
from ...support.limits import MAX_SPIKES
from ..chips import ChipConversion, unsupported_parameter
from .kernels import factored

_POOL = StringAttr("pool")
_PARAMETERS = "threshold", "floor", "bias", "v_init"
_ASYNCHRONOUS = (
    "Speck takes each event as it comes, so this clocked run gives its spikes only roughly"
)


def _refusal(op: Source | Projection, message: str, hint: str | None = None) -> NmcError:
    return NmcError(message, op, code="UNSUPPORTED_LAYER", hint=hint)


@dataclass(frozen=True)
class FindKernels(ChipPass):
    """Write each layer's weights as a sum pool of 1, 2 or 4 and one square kernel.

    A dense layer is a kernel as large as its input. A pool becomes a population that passes on
    every spike, so that rounding treats the kernel as the chip stores it.
    """

    name = "speck-find-kernels"
    needs, leaves = (NETWORK,), ()

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        sources, incoming, images = network.sources, network.incoming(), dict[str, Shape]()
        for op in network.all(Projection):
            if op.longest_delay and not is_clock(sources[op.pre]):
                raise _refusal(
                    op, f"'{op.pre}' -> '{op.post}' has a delay or a loop, which Speck lacks"
                )
            if isinstance(op.weights, Conv):
                images.setdefault(op.pre, op.weights.image)
        new = NetworkBuilder(network, rewriter)
        for op in network.step_order():
            if isinstance(op, InputOp) or is_clock(op):
                images.setdefault(op.symbol, _as_image(op.signal.shape))
                continue
            edges = [edge for edge in incoming[op.symbol] if not is_clock(sources[edge.pre])]
            if len(edges) != 1:
                message = f"'{op.symbol}' has {len(edges)} sources, but a core has one kernel"
                raise _refusal(op, message, "sums of branches, as in a residual block, do not fit")
            if op.attributes.get(ROLE) == _POOL:
                images[op.symbol] = op.signal.shape
            else:
                images[op.symbol] = _factor(edges[0], op, sources, images, new, rewriter)


def _as_image(shape: Shape) -> Shape:
    return (
        shape
        if len(shape) == 3
        else (1, *shape)
        if len(shape) == 2
        else (int(np.prod(shape)), 1, 1)
    )


def _factor(
    edge: Projection,
    op: Source,
    sources: dict[str, Source],
    images: dict[str, Shape],
    new: NetworkBuilder,
    rewriter: PatternRewriter,
) -> Shape:
    """Replace the projection into a layer, and give the layer's shape on its core."""
    source, image = sources[edge.pre], images[edge.pre]
    is_core = not isinstance(source, InputOp) and source.attributes.get(ROLE) != _POOL
    own = images.get(op.symbol, _as_image(op.signal.shape))
    results = list(dict.fromkeys([own, (op.size, 1, 1)]))
    found = factored(algebra.real_weights(edge), image, results, speck.POOLS if is_core else (1,))
    if found is None:
        raise _refusal(edge, f"the weights into '{op.symbol}' are no kernel that a core could hold")
    try:
        speck.check_geometry(found.conv)
    except VerifyException as error:
        raise _refusal(edge, f"'{op.symbol}' does not suit a core: {error}") from None
    if found.pool > 1:
        assert source.signal.range is not None
        passing = Lif.of("subtract", min(source.signal.range[1] * found.pool**2, MAX_SPIKES))
        pool = new.population(f"{edge.pre}.pool", found.conv.image, passing, threshold=1)
        pool.attributes[ROLE], pool.location = _POOL, edge.location
        new.projection(source, pool, speck.pooling(image, found.pool, np.float32))
        source = pool
    rewriter.replace(edge, edge.changed(pre=source.symbol, weights=found.conv, exponent=0))
    return found.conv.result


@dataclass(frozen=True)
class ConvertNeuronToSpeck(ChipConversion):
    """Turn rounded layers into Speck's, with one threshold, and a bias for each channel."""

    name = "convert-neuron-to-speck"
    needs, leaves = (FIXED_POINT,), ("speck",)

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        sources, outgoing = network.sources, network.outgoing()
        for clock in filter(is_clock, sources.values()):
            for edge in outgoing[clock.symbol]:
                if edge.delay > 1 or not isinstance(op := sources[edge.post], Population):
                    raise _refusal(
                        edge, f"the bias of '{edge.post}' starts late, which Speck's cannot"
                    )
                # A bias that is missing from the first step alone is a lower first voltage.
                bias = algebra.times(algebra.real_weights(edge), np.ones(clock.size))
                op.set_params(
                    bias=op.param("bias") + bias, v_init=op.param("v_init") - bias * edge.delay
                )
                rewriter.erase(edge)
            rewriter.erase(clock)
        super().rewrite(network, rewriter)
        add_note(network, "rounding", network.sym_name.data, _ASYNCHRONOUS)

    def population(self, op: Population, network: NetworkOp) -> Population:
        if op.attributes.get(ROLE) == _POOL:
            return speck.NeuronsOp(op.symbol, op.signal.shape, speck.Pool())
        firing, other = op.model.firing, unsupported_parameter(op, *_PARAMETERS)
        if firing is None or other or firing.reset not in ("subtract", "zero"):
            raise _refusal(op, f"'{op.symbol}' has {other or op.model}, which Speck's neurons lack")
        # The chip fires on reaching its threshold, and subtracts that same number.
        exceeds = firing.max_spikes == 1 and firing.reset == "zero"
        floor = op.param("floor") if "floor" in op.params else speck.STATE[0]
        fields = {
            "threshold": np.maximum(np.rint(op.param("threshold")) + exceeds, 1),
            "floor": np.maximum(floor, speck.STATE[0]),
            **{key: np.rint(op.param(key)) for key in {"bias", "v_init"} & {"bias", *op.params}},
        }
        return speck.NeuronsOp.replacing(op, speck.IntegrateAndFire.of(*firing), fields)

    def projection(self, op: Projection, network: NetworkOp) -> Projection:
        weights, target = op.weights, network.source(op.post)
        if not isinstance(weights, Conv):
            message = f"'{op.post}' has several thresholds within a channel, but a core has one"
            raise _refusal(op, message, "for other weights, run --speck-find-kernels first")
        if target.attributes.get(ROLE) == _POOL:
            weights = speck.pooling(weights.image, weights.window.size[0])
        return speck.SynapsesOp(op.pre, op.post, weights, op.delay, op.exponent, op.bits)


@dataclass(frozen=True)
class AssignCores(ChipPass):
    """Give each layer a core whose kernel memory and neuron memory both hold it."""

    name = "speck-assign-cores"
    needs, leaves = ("speck",), ()

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        incoming = network.incoming()
        layers = [op for op in network.all(speck.NeuronsOp) if not speck.is_pool(op)]
        needs = {op: memory_for(speck.kernel_of(incoming[op.symbol][0])) for op in layers}
        if len(layers) > len(CORES):
            message = f"it has {len(layers)} layers, but Speck has {len(CORES)} cores"
            raise NmcError(message, layers[len(CORES)], code="CORE_LIMIT_EXCEEDED")
        options = {
            op: {k for k, core in enumerate(CORES) if core.holds(needs[op])} for op in layers
        }
        # By Hall's theorem, all fit unless some layers have fewer cores between them than they are.
        for count in range(1, len(layers) + 1):
            for group in combinations(layers, count):
                if len(cores := set[int]().union(*(options[op] for op in group))) < count:
                    raise _too_large({op: needs[op] for op in group}, len(cores))
        from scipy.optimize import linear_sum_assignment

        costs = [[(k not in options[op]) * 1e3 + k for k in range(len(CORES))] for op in layers]
        for op, core in zip(layers, linear_sum_assignment(costs)[1].tolist(), strict=True):
            op.attributes[speck.CORE] = integer(core)
            rewriter.notify_op_modified(op)


def _too_large(needs: dict[speck.NeuronsOp, Memory], cores: int) -> NmcError:
    def text(memory: Memory) -> str:
        return f"{memory.kernel:,} kernel and {memory.neuron:,} neuron entries"

    wanted = "; ".join(f"'{op.symbol}' needs {text(need)}" for op, need in needs.items())
    largest = (x for x in dict.fromkeys(CORES) if not any(y != x and y.holds(x) for y in CORES))
    limit = (
        f"only {cores} cores hold any of those"
        if cores
        else f"a core holds at most {', or '.join(map(text, largest))}"
    )
    return NmcError(
        f"{wanted}, but {limit}",
        next(iter(needs)),
        code="CORE_LIMIT_EXCEEDED",
        hint="features, taps, rows and columns each count as the next power of two",
    )
