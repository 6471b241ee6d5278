"""Where a model's weights and biases act in a compiled network, and in which units.

Nothing here knows a chip. A parameter is traced by converting the model with indices in place of
its values. Layers keep their names on a chip, and a layer's units are found by stepping it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.dialects.func import FuncOp

from ...dialects.arrays import Array, Tensor
from ...dialects.models import only_model
from ...dialects.neuron import Dense, InputOp, NetworkOp, Population, Projection, Source, Weights
from ...dialects.neuron.models import OUTPUT
from ...dialects.neuron.weights import Matrix, sparse_module
from ...dialects.ports.networks import bit_values
from ...dialects.syntax import value_of
from ...lowering.neuron import algebra
from ...lowering.neuron.ssm_to_neuron import network_of
from .collapse import run_alone
from .parameters import Arrays, Place, bias_gain, with_values

# It stands for 0 in a bias, which a conversion would drop.
_TINY = np.float32(1e-30)
_RUNGS = 24


class Use(NamedTuple):
    """A projection of the float network whose weights are the entries `places` - 1 of a parameter.

    A bias is a projection from no source, times its `gain`.
    """

    name: str
    pre: str | None
    post: str
    receptor: int
    delay: int
    places: Weights
    gain: Tensor | float = 1.0


def _network(module: ModuleOp) -> NetworkOp:
    model = only_model(module)[1]
    assert isinstance(model, FuncOp | NetworkOp)
    return network_of(model) if isinstance(model, FuncOp) else model


def trace(
    module: ModuleOp, places: Mapping[str, Place], arrays: Arrays
) -> tuple[NetworkOp, list[Use]]:
    """The model as a network that nothing has been folded in, and each use of its parameters."""
    plain = {
        name: np.full_like(values, _TINY) if places[name].kind == "bias" else values
        for name, values in arrays.items()
    }
    network, uses = _network(with_values(module, places, plain)), list[Use]()
    for name in (name for name in arrays if places[name].kind in ("weight", "bias")):
        numbered = np.arange(1, arrays[name].size + 1).reshape(arrays[name].shape)
        if numbered.size >= 2**24:
            continue
        traced = _network(with_values(module, places, plain | {name: numbered}))
        for old, new in zip(network.body.ops, traced.body.ops, strict=True):
            if isinstance(old, Projection) and isinstance(new, Projection):
                for op in new.by_delay() if old.weights != new.weights else ():
                    ends = op.pre, op.post, op.receptor, op.delay
                    uses.append(Use(name, *ends, op.weights, 2.0**op.exponent))
            elif isinstance(old, Population) and isinstance(new, Population):
                uses += _bias_uses(name, old, new)
    return network, uses


def _bias_uses(name: str, old: Population, new: Population) -> Iterator[Use]:
    for key in new.params:
        if (moved := np.rint(new.param(key) - old.param(key))).any():
            gain = bias_gain(old.model, old.params | {key: Array.of(np.float32(0))}, key)
            if gain is not None:
                column = Dense(Array.of(abs(moved).astype(np.float32)[:, None]))
                yield Use(name, None, old.symbol, 0, 0, column, gain * np.sign(moved))


@dataclass(frozen=True)
class Link:
    """A use as the chip has it: `post` receives `left @ weights @ right @ pre`, `delay` ticks late.

    `left` gives the model's units, and not yet the chip's.
    """

    use: Use
    pre: str | None
    post: str
    receptor: int
    delay: int
    left: Matrix
    right: Matrix


def _diagonal(values: Tensor | float, size: int) -> Matrix:
    return sparse_module().diags_array(
        np.broadcast_to(values, size).astype(np.float64), format="csr"
    )


def _kept(op: Population, size: int) -> Matrix:
    """From a layer of the model to the neurons that the chip has of it."""
    return algebra.selection(op.source_indices, size).matrix()


class Linker:
    """Follows the uses of parameters through the sums that a compilation has folded away."""

    def __init__(self, model: NetworkOp, stages: Sequence[NetworkOp]) -> None:
        self.sources, self.incoming, self.outgoing = (
            model.sources,
            model.incoming(),
            model.outgoing(),
        )
        self.homes = {op.symbol: stage for stage in stages for op in stage.all(Population)}
        self.layers = {
            name: op
            for name, stage in self.homes.items()
            if isinstance(op := stage.sources[name], Population)
            and name in self.sources
            and np.prod(op.source_shape) == self.sources[name].size
        }
        """The populations that stand for the model's, by name."""

    def links(self, use: Use) -> list[Link] | None:
        """None if a part of it cannot be followed."""
        found, gain = list[Link](), _diagonal(use.gain, self.sources[use.post].size)
        for post, receptor, later, left in self._targets(use.post, use.receptor, gain, ()):
            if post is None:
                return None
            op, stage = self.layers[post], self.homes[post].sources
            left = _kept(op, self.sources[post].size) @ left
            feeds = (
                [(None, 0, _diagonal(1, 1))] if use.pre is None else self._feeds(use.pre, stage, ())
            )
            for pre, earlier, right in feeds:
                if right is None:
                    return None
                ticks = use.delay + later + earlier + op.lag - (stage[pre].lag if pre else 0)
                if ticks < 0:
                    return None
                found.append(Link(use, pre, post, receptor, ticks, left, right))
        return found or None

    def _is_sum(self, name: str, path: Sequence[str]) -> bool:
        op = self.sources[name]
        edges = *self.incoming[name], *self.outgoing[name]
        return (
            isinstance(op, Population)
            and op.model.only_sums
            and name not in path
            and not any(e.delays for e in edges)
        )

    def _targets(
        self, name: str, receptor: int, left: Matrix, path: Sequence[str]
    ) -> Iterator[tuple[str | None, int, int, Matrix]]:
        if name in self.layers or not self._is_sum(name, path):
            yield name if name in self.layers else None, receptor, 0, left
            return
        for op in self.outgoing[name]:
            further = algebra.real_weights(op).matrix() @ left
            for post, at, delay, whole in self._targets(
                op.post, op.receptor, further, (*path, name)
            ):
                yield post, at, delay + op.delay, whole

    def _feeds(
        self, name: str, stage: Mapping[str, Source], path: Sequence[str]
    ) -> Iterator[tuple[str | None, int, Matrix | None]]:
        if name in stage or not self._is_sum(name, path):
            yield name, 0, self._reading(stage[name]) if name in stage else None
            return
        for op in self.incoming[name]:
            for pre, delay, right in self._feeds(op.pre, stage, (*path, name)):
                own = algebra.real_weights(op).matrix()
                yield pre, delay + op.delay, None if right is None else own @ right

    def _reading(self, op: Source) -> Matrix | None:
        """From what a source sends on the chip to the model's signal of that name."""
        size, layer = self.sources[op.symbol].size, self.layers.get(op.symbol)
        whole = _diagonal(1, size) if layer is None else _kept(layer, size).T
        if isinstance(op, InputOp):
            copies = value_of(op.copies)
            worth = op.unit * bit_values(copies) if op.unit else np.ones(max(copies, 1))
            whole = sparse_module().hstack([each * whole for each in worth], format="csr")
        elif isinstance(op, Population) and layer:
            whole = whole @ _diagonal(op.units(OUTPUT)[0], op.size)
        return whole if whole.shape[1] == op.size else None


def response(op: Population, variable: str, receptor: int, peak: float) -> Tensor:
    """How far one unit of input moves a variable of each neuron at rest, in the model's units."""
    ladder = peak / 2.0 ** np.arange(_RUNGS)
    ladder = ladder if f32 == op.model.NUMBER else np.rint(ladder)
    (results,) = run_alone(op, np.repeat(ladder[None, :, None], op.size, axis=2), receptor)
    is_quiet = (results[OUTPUT] == 0) | (variable == OUTPUT or not _spikes(op))
    # The two largest inputs that cause no spike, and so no reset.
    rung, each = is_quiet.argmax(axis=0).clip(max=_RUNGS - 2), np.arange(op.size)
    values = results[variable].astype(np.float64)
    with np.errstate(all="ignore"):
        slope = (values[rung, each] - values[rung + 1, each]) / (ladder[rung] - ladder[rung + 1])
    return slope * op.units(variable)[0]


def _spikes(op: Population) -> bool:
    return op.signal.range is not None and op.signal.range[0] == 0


def shared_variable(first: Population, second: Population) -> str | None:
    """What both have that input moves."""
    own, other = (op.model.step(op.params).results for op in (first, second))
    keys = "voltage", *first.model.states(first.params), *[OUTPUT] * (first.signal.range is None)
    return next((key for key in keys if key in own and key in other), None)
