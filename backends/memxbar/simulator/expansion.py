"""Replacing `xbar.synapses` by what its drawn devices compute.

Currents are integers of a small unit, so that both engines give every ADC the same code.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import DictionaryAttr, IntAttr
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ....dialects import noise, syntax, xbar
from ....dialects.arrays import Array, Tensor
from ....dialects.levels import FIXED_POINT, MAPPED, NETWORK
from ....dialects.neuron import (
    Conv,
    Dense,
    NetworkOp,
    NeuronModel,
    PopulationOp,
    ProjectionOp,
    Source,
    Sparse,
    Weights,
)
from ....dialects.neuron.models import BINARY
from ....dialects.neuron.network import fresh_name
from ....dialects.neuron.weights import Matrix, sparse_module
from ....lowering.rewriting import NetworkPass, apply_patterns
from . import READING, read_array

_CONDUCTANCE_BITS = 12
_MOST_DENSE = 1 << 22


class _Channels(NamedTuple):
    """The ADCs of a layer, with what each one reads and where its code goes."""

    weights: Matrix
    """[ADCs, inputs], in levels."""
    variances: Matrix
    outputs: Tensor
    steps: Tensor
    worth: Tensor
    """What a code adds to its output."""


# Solving the wires is slow, and one command may prepare the same network several times.
@lru_cache(maxsize=16)
def _channels(devices: xbar.Devices, contents: DictionaryAttr, inputs: int) -> _Channels:
    arrays = xbar.Arrays(**{key: a.values for key, a in syntax.arrays_of(contents).items()})
    scipy, parts = sparse_module(), list[tuple[Any, ...]]()
    for index in range(len(arrays)):
        read, rows, pairs = read_array(arrays, index, devices), arrays.rows, arrays.pairs
        driven, used = (np.flatnonzero(lines[index] != xbar.UNUSED) for lines in (rows, pairs))
        at = np.tile(np.arange(used.size), driven.size), rows[index, driven].repeat(used.size)
        blocks = (
            scipy.csr_array((values[np.ix_(driven, used)].ravel(), at), shape=(used.size, inputs))
            for values in (read.weights, read.variances)
        )
        steps = arrays.steps[index, used].astype(np.float64)
        worth = steps * arrays.scales[index, used] * read.gains[used]
        parts.append((*blocks, pairs[index, used] // devices.slices, steps, worth))
    weights, variances, *lists = zip(*parts, strict=True)
    return _Channels(scipy.vstack(weights), scipy.vstack(variances), *map(np.concatenate, lists))


def _integers(matrix: Matrix, like: Weights) -> Weights:
    """[ADCs, inputs], applied at each of the positions of `like`."""
    matrix = matrix.tocsr().rint().astype(np.int32)
    if isinstance(like, Conv):
        kernel = matrix.toarray().reshape(-1, like.image[0], *like.values.shape[2:])
        return Conv.of(kernel, like.image, like.window)
    if math.prod(matrix.shape) > _MOST_DENSE:
        return Sparse.of(matrix)
    return Dense(Array.of(matrix.toarray()))


def _identity(size: int) -> Sparse:
    return Sparse.of(sparse_module().eye_array(size, dtype=np.int32))


def _expanded(op: xbar.SynapsesOp, sources: dict[str, Source]) -> Sequence[Operation]:
    devices, (outputs, inputs) = op.devices, xbar.matrix_shape(op.weights)
    channels, positions = _channels(devices, op.contents, inputs), op.weights.shape[0] // outputs
    per_level = 2 ** (_CONDUCTANCE_BITS - (devices.levels - 1).bit_length())
    size, source, ops = channels.outputs.size * positions, sources[op.pre], list[Any]()

    def population(role: str, count: int, model: NeuronModel, **params: Any) -> str:
        arrays = {key: Array.per_neuron(values, np.int32) for key, values in params.items()}
        name = fresh_name(f"{op.post}.{role}", sources)
        ops.append(PopulationOp(name, (count,), model, arrays))
        sources[name] = ops[-1]
        return name

    steps = (channels.steps * per_level).repeat(positions)
    adc = population("adc", size, xbar.Adc(IntAttr(devices.adc_bits)), step=steps)
    ops.append(
        ProjectionOp(op.pre, adc, _integers(channels.weights * per_level, op.weights), op.delay)
    )
    if devices.read_noise:
        assert source.signal.range is not None
        squares, variances = op.pre, channels.variances * per_level**2
        if source.signal.range != BINARY:
            squares = population("square", source.size, xbar.Square())
            ops.append(ProjectionOp(op.pre, squares, _identity(source.size)))
        most = variances.sum(axis=1).max() * max(map(abs, source.signal.range)) ** 2
        gain = max(1, math.ceil(math.sqrt(most / 2**30)))
        keys = noise.keys(size, devices.seed, READING, devices.first)
        reads = population("noise", size, xbar.ReadNoise(), gain=gain, key=keys)
        ops.append(
            ProjectionOp(squares, reads, _integers(variances / gain**2, op.weights), op.delay)
        )
        ops.append(ProjectionOp(reads, adc, _identity(size)))
    targets = (channels.outputs[:, None] * positions + np.arange(positions)).ravel()
    sums = sparse_module().csr_array(
        (channels.worth.astype(np.float32).repeat(positions), (targets, np.arange(size))),
        shape=(op.weights.shape[0], size),
    )
    ops.append(ProjectionOp(adc, op.post, Sparse.of(sums)))
    return ops


@dataclass
class ExpandArrays(RewritePattern):
    """Replaces arrays by projections into ADCs, their read noise, and the sums of their codes."""

    sources: dict[str, Source]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: xbar.SynapsesOp, rewriter: PatternRewriter, /) -> None:
        rewriter.replace(op, _expanded(op, self.sources), [])


def expanded(network: NetworkOp) -> NetworkOp:
    """A copy of the network with its arrays expanded, which the engines can run."""
    copy = network.clone()
    apply_patterns(copy, ExpandArrays(copy.sources))
    return copy


@dataclass(frozen=True)
class ConvertXbarToNeuron(NetworkPass):
    """Draw the devices and solve the wires, giving projections into ADCs, as a run does."""

    name = "convert-xbar-to-neuron"
    needs, leaves = ("xbar",), (NETWORK, FIXED_POINT, MAPPED)

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        return [ExpandArrays(network.sources)]
