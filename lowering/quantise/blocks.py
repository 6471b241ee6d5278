"""Weights with the statistics of their sources: how to round them, and what that costs."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...dialects.arrays import Tensor, narrowest_integer
from ...dialects.neuron import Conv, Dense, Projection, Sparse, Weights
from ..neuron import algebra
from .layers import Grid, Layer
from .rounding import rounded_rows

# Without data, a source is taken to fire in this share of steps, give or take as much.
_ASSUMED_RATE = 0.1
# Other data will differ from the sample, so no source counts as quite silent.
_DAMPING = 0.02
_PANEL = 64


class Products(NamedTuple):
    """For each neuron, the mean input through the exact weights w and the rounded ones q, and
    the second moments of the two.
    """

    w: Tensor
    q: Tensor
    ww: Tensor
    qw: Tensor
    qq: Tensor


class Block(ABC):
    """Projections into one layer that are rounded together.

    `mean` and `moments` describe the sources as the neurons feel them, smoothed over time.
    `moments` is a matrix where it was measured in full, or else its diagonal.
    """

    def __init__(self, edges: list[Projection], groups: int, width: int) -> None:
        self.edges, self.weights = edges, [algebra.real_weights(op) for op in edges]
        self.mean: Tensor = np.full((groups, width), _ASSUMED_RATE)
        self.moments: Tensor = self.mean**2

    def learn(self, mean: Tensor, moments: Tensor) -> None:
        full = moments.ndim == 3
        diagonal: Tensor = np.diagonal(moments, axis1=1, axis2=2) if full else moments
        damping = _DAMPING * max(float(diagonal.mean()), 1e-12)
        self.mean, self.moments = mean, moments + damping * (np.eye(len(mean.T)) if full else 1)

    @abstractmethod
    def rounded(self, scale: Tensor, grid: Grid) -> list[Weights]:
        """Each projection's weights times `scale`, in steps of the grid."""

    @abstractmethod
    def products(self, rounded: list[Weights]) -> Products: ...


class Table(Block):
    """Dense matrices side by side, or one kernel, as [groups, outputs, inputs]."""

    def __init__(self, edges: list[Projection]) -> None:
        first = edges[0].weights
        self.groups = first.groups if isinstance(first, Conv) else 1
        super().__init__(edges, self.groups, sum(op.weights.values[0].size for op in edges))
        self.exact = self._table(self.weights)
        self.repeats = first.shape[0] // len(first.values)

    def _table(self, parts: list[Weights]) -> Tensor:
        rows = np.hstack([part.values.reshape(len(part.values), -1) for part in parts])
        return rows.astype(np.float32, copy=False).reshape(self.groups, -1, rows.shape[1])

    @cached_property
    def _spreading(self) -> tuple[Tensor, Tensor]:
        """The inputs, strongest first, and how an error in each is best shared among the later."""
        order = np.argsort(-np.diagonal(self.moments, axis1=1, axis2=2).sum(axis=0), kind="stable")
        inverse = np.linalg.inv(self.moments[:, order[:, None], order])
        upper = np.linalg.cholesky(inverse).transpose(0, 2, 1)
        return order, upper / np.diagonal(upper, axis1=1, axis2=2)[:, :, None]

    def rounded(self, scale: Tensor, grid: Grid) -> list[Weights]:
        wanted = self.exact * (scale[:: self.repeats] / grid.step).reshape(self.groups, -1, 1)
        if self.moments.ndim == 3:
            table = _compensated(wanted, *self._spreading, grid.levels)
        else:
            lengths = np.full(wanted.shape[0] * wanted.shape[1], wanted.shape[2])
            table = rounded_rows(wanted.ravel(), lengths).reshape(wanted.shape)
            table = table.clip(-grid.levels, grid.levels)
        rows = table.astype(narrowest_integer(-grid.levels, grid.levels)).reshape(
            -1, table.shape[2]
        )
        ends = np.cumsum([weights.values[0].size for weights in self.weights])
        parts = zip(self.weights, np.split(rows, ends[:-1], axis=1), strict=True)
        return [weights.with_values(part.reshape(weights.values.shape)) for weights, part in parts]

    def products(self, rounded: list[Weights]) -> Products:
        w, q, mean = self.exact.astype(np.float64), self._table(rounded), self.mean[:, None]
        wm, qm = (
            t @ self.moments if self.moments.ndim == 3 else t * self.moments[:, None]
            for t in (w, q)
        )
        pairs = (w, mean), (q, mean), (wm, w), (qm, w), (qm, q)
        return Products(
            *(np.repeat(np.einsum("gri,gri->gr", a, b).ravel(), self.repeats) for a, b in pairs)
        )


def _compensated(wanted: Tensor, order: Tensor, shares: Tensor, levels: int) -> Tensor:
    """Round input by input, passing each error on to inputs that fire along with that one.

    This is the method of GPTQ (Frantar et al., 2023). A weight of zero stays zero.
    """
    values = np.ascontiguousarray(wanted[:, :, order].transpose(2, 0, 1))
    limits: Tensor = levels * (values != 0)
    for first in range(0, len(values), _PANEL):
        last = min(first + _PANEL, len(values))
        errors = np.empty_like(values[first:last])
        for i in range(first, last):
            rounded = np.clip(np.rint(values[i]), -limits[i], limits[i])
            errors[i - first], values[i] = values[i] - rounded, rounded
            values[i + 1 : last] -= shares[:, i, i + 1 : last].T[:, :, None] * errors[i - first]
        onward = shares[:, first:last, last:].transpose(0, 2, 1) @ errors.transpose(1, 0, 2)
        values[last:] -= onward.transpose(1, 0, 2)
    return values.transpose(1, 2, 0)[:, :, np.argsort(order)]


class Listing(Block):
    """One sparse projection, rounded a run of rows at a time."""

    def __init__(self, edge: Projection) -> None:
        super().__init__([edge], 1, edge.weights.shape[1])

    def rounded(self, scale: Tensor, grid: Grid) -> list[Weights]:
        (exact,) = self.weights
        assert isinstance(exact, Sparse)
        whole = np.empty(exact.values.shape, narrowest_integer(-grid.levels, grid.levels))
        lengths = np.diff(exact.starts.values)
        for rows, span in exact.blocks():
            wanted = exact.values[span] * np.repeat(scale[rows] / grid.step, lengths[rows])
            whole[span] = rounded_rows(wanted, lengths[rows]).clip(-grid.levels, grid.levels)
        return [exact.with_values(whole)]

    def products(self, rounded: list[Weights]) -> Products:
        (exact,), results = self.weights, list[list[Tensor]]()
        assert isinstance(exact, Sparse)
        for rows, span in exact.blocks():
            w, q = exact.values[span].astype(np.float64), rounded[0].values[span].astype(np.float64)
            mean, moment = (
                vector[0][exact.sources.values[span]] for vector in (self.mean, self.moments)
            )
            terms = w * mean, q * mean, w * w * moment, q * w * moment, q * q * moment
            results.append([exact.reduce_rows(np.add, rows, term) for term in terms])
        return Products(*map(np.concatenate, zip(*results, strict=True)))


def blocks_of(layer: Layer) -> list[Block]:
    dense = [op for op in layer.synapses if isinstance(op.weights, Dense)]
    apart = [
        Table([op]) if isinstance(op.weights, Conv) else Listing(op)
        for op in layer.synapses
        if op not in dense
    ]
    return [Table(dense), *apart] if dense else [*apart]
