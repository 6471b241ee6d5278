"""Max pools as neurons: one input for each tap of the window, of which they take the greatest."""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import ArrayAttr, StringAttr, f32
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects.arrays import Tensor
from ...dialects.levels import NETWORK
from ...dialects.neuron import (
    Conv,
    InputOp,
    Lif,
    MaxPoolOp,
    NetworkOp,
    PooledLif,
    Population,
    PopulationOp,
    Projection,
    ProjectionOp,
    Source,
    Sum,
    Weights,
)
from ...dialects.neuron.library import MOST_TAPS, tap_names
from ...dialects.neuron.models import BINARY, INPUT
from ...dialects.neuron.recorders import Recorder, before_pooling
from ...dialects.scalar import Scalar, call
from ...dialects.syntax import integer
from ...dialects.window import Window
from ..analysis.graphs import feeders, reachable
from ..rewriting import ChipPass, add_to
from . import algebra
from .gates import as_gate, assume_spikes
from .models import define, outlined
from .networks import drive, has_neurons
from .ssm_to_neuron import as_image


def _summing(pool: MaxPoolOp, kernel: Tensor) -> Conv:
    image = as_image(pool.operand_shape)
    kernels = np.tile(kernel.astype(np.float32), (image[0], 1, 1, 1))
    return Conv.of(kernels, image, pool.window, image[0])


def _taps(pool: MaxPoolOp, *, may_be_negative: bool) -> list[Weights]:
    """For each place in the window, the weights that pick it."""
    size = pool.window.size
    taps = [_summing(pool, one.reshape(size)) for one in np.eye(math.prod(size))]
    if not (may_be_negative and any(pool.window.padding)):
        return list(taps)
    # Padding must never win, so a tap that lies on it takes the nearest place within the image.
    (channels, height, width), whole = taps[0].image, taps[0]
    rows, columns = (
        np.where(under >= 0, under, under.max(axis=1, keepdims=True))
        for under in (whole.taps(0), whole.taps(1))
    )
    planes = np.arange(channels)[:, None, None] * height * width
    return [
        algebra.selection(
            (planes + rows[:, i, None] * width + columns[:, j]).ravel(), whole.shape[1]
        )
        for i, j in np.ndindex(*size)
    ]


def _add_taps(op: Population, taps: int, rewriter: PatternRewriter) -> None:
    """Give any neurons further inputs, the greatest of which adds to their first."""
    definition, held = outlined(op, f"{op.symbol}_pooled"), len(op.model.inputs)
    block = definition.body.block
    builder, x = Builder(InsertPoint.at_start(block)), block.args[0]
    users = list(x.uses)
    added = [Scalar(builder, block.insert_arg(f32, held + index)) for index in range(taps)]
    total: SSAValue = (
        Scalar(builder, x) + reduce(lambda a, b: call(arith.MaximumfOp, a, b), added)
    ).value
    for use in users:
        use.operation.operands[use.index] = total
    taken = {name.data for name in (*definition.states, *definition.parameters)}
    names = [f"{name}_" if name in taken else name for name in tap_names(held + taps - 1)[-taps:]]
    own = ["rest" if name == INPUT else name for name in op.model.inputs]
    definition.receptors = ArrayAttr(map(StringAttr, [*own, *names]))
    op.model = define(definition, op, rewriter)


@dataclass
class PoolToNeurons(RewritePattern):
    options: "ConvertPoolsToNeurons"
    network: NetworkOp

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: MaxPoolOp, rewriter: PatternRewriter, /) -> None:
        network, fits = self.network, math.prod(op.window.size) <= MOST_TAPS
        source = (sources := network.sources)[op.watched]
        if self.options.spiking_inputs:
            assume_spikes(source)
        is_current = not (source.signal.range or isinstance(before_pooling(op, sources), InputOp))
        if fits and is_current and (edge := self._into_neurons(op)):
            self._fuse(op, source, edge, rewriter)
            return
        # Neurons of its own cost a tick, which a loop does not have.
        if op.symbol in reachable([op.watched], feeders(network)):
            return
        pool = PopulationOp(op.symbol, op.signal.shape, Sum())
        if source.signal.range == BINARY:
            as_gate(pool, 0.5)
            edges = [ProjectionOp(op.watched, op.symbol, _summing(op, np.ones(op.window.size)))]
        elif not fits and self.options.graded and max(op.window.size) <= MOST_TAPS:
            for half in self._halves(op, rewriter):
                self.match_and_rewrite(half, rewriter)
            return
        elif fits and self.options.graded:
            taps = _taps(op, may_be_negative=(source.signal.range or (-1, 1))[0] < 0)
            edges = [
                ProjectionOp(op.watched, op.symbol, weights, receptor=index)
                for index, weights in enumerate(taps, 1)
            ]
        else:
            return
        rewriter.replace(op, [pool, *edges], [])
        if not pool.model.firing:
            _add_taps(pool, len(edges), rewriter)

    def _halves(self, op: MaxPoolOp, rewriter: PatternRewriter) -> list[MaxPoolOp]:
        """Replace it by a pool within each row of the window, and then one over the rows."""
        (height, width), (down, across) = op.window.size, op.window.stride
        top, left, bottom, right = op.window.padding
        name, window = (
            self.network.fresh_name(f"{op.symbol}.rows"),
            Window((1, width), (1, across), (0, left, 0, right)),
        )
        first = MaxPoolOp(name, op.watched, op.operand_shape, window)
        window = Window((height, 1), (down, 1), (top, 0, bottom, 0))
        second = MaxPoolOp(op.symbol, name, first.signal.shape, window)
        rewriter.replace(op, [first, second], [])
        return [first, second]

    def _into_neurons(self, op: MaxPoolOp) -> Projection | None:
        """The projection that takes each maximum to one neuron, if that is all that reads them."""
        outs = self.network.out_of(op.symbol)
        if len(outs) != 1 or any(x.watched == op.symbol for x in self.network.all(Recorder)):
            return None
        factors, target = algebra.as_diagonal(outs[0].weights), self.network.source(outs[0].post)
        assert isinstance(target, Population)
        is_simple = not (outs[0].receptor or outs[0].delays or isinstance(target.model, PooledLif))
        learns = any(edge.is_plastic for edge in self.network.into(target.symbol))
        gain = min(target.param("gain").min(), target.param("syn_gain").min())
        is_rising = (
            factors is not None and factors.min() > 0 and (gain > 0 or not target.model.LINEAR)
        )
        return outs[0] if is_simple and is_rising and not learns else None

    def _fuse(
        self, op: MaxPoolOp, source: Source, edge: Projection, rewriter: PatternRewriter
    ) -> None:
        network, outer = self.network, algebra.real_weights(edge)
        target = network.source(edge.post)
        assert isinstance(target, Population)
        taps = [algebra.compose(outer, tap) for tap in _taps(op, may_be_negative=True)]
        edges = [
            edge.changed(pre=op.watched, weights=weights, exponent=0, receptor=index)
            for index, weights in enumerate(taps, len(target.model.inputs))
        ]
        readers = [x for x in network.all(Recorder) if x.watched == op.watched]
        is_private = len(readers) == 1 and not network.out_of(op.watched)
        if is_private and isinstance(source, Population) and source.model.only_sums:
            # A bias that all taps share is added once, after the maximum.
            first, *others = (algebra.times(tap, source.param("bias")) for tap in taps)
            if all(np.array_equal(first, other) for other in others):
                drive(network, rewriter, target, first, edge.delay)
                source.set_params(bias=None)
        if self.options.lif and isinstance(target.model, Lif):
            target.model = PooledLif(target.model, integer(len(taps)))
        else:
            _add_taps(target, len(taps), rewriter)
        add_to(network, rewriter, edges, edge)
        rewriter.erase(edge)
        rewriter.erase(op)


@dataclass(frozen=True)
class ConvertPoolsToNeurons(ChipPass):
    """Turn max pools into neurons, for a chip that can program them.

    A pool of spikes is a neuron that fires on any of them. A pool of the currents before a layer
    becomes further inputs of that layer: of a `#neuron.pooled_lif` with `lif`, and else of a model
    of its own. With `graded` spikes any other becomes a layer. `spiking_inputs` holds a pooled
    input to 0 and 1. A window of more than 16 taps is pooled by rows first, if it is no more than
    16 each way.
    """

    name = "convert-pools-to-neurons"
    needs, leaves = (NETWORK,), ()
    lif: bool = False
    graded: bool = False
    spiking_inputs: bool = False

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        return [PoolToNeurons(self, network)] * has_neurons(network)
