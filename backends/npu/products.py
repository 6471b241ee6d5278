"""Matrix products and convolutions on the array, and the search for their schedules.

A bound ranks the candidates, and a replay times the best few.
"""

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...dialects import npu
from ...dialects.arrays import Shape
from ...dialects.window import Window
from ...lowering.loops.views import View
from . import timing as timing
from .launch import CHOICES, Launch, Schedule
from .tiling import Operand, Reach, Tiling

_R, _C = -3, -2

_FINALISTS, _REPLAYED_STEPS = 48, 400


@dataclass(frozen=True)
class ArrayProduct:
    """`x` is [*batch, inner, rows, columns], and `weights` [*batch, outputs, inner, *taps].

    `result` and the `others` that `formula` takes are [*batch, outputs, rows, columns], with None
    for the sums themselves. A matrix has one row of pixels and one tap.
    """

    launch: Launch
    x: View
    weights: View
    window: Window
    result: View
    formula: str
    others: Sequence[View | None]

    @cached_property
    def space(self) -> Shape:
        """The batch, outputs, rows, columns and inner channels."""
        return *self.result.shape, self.weights.shape[-3]

    @cached_property
    def _batch(self) -> int:
        return len(self.result.shape) - 3

    def _order(self, order: str) -> list[int]:
        batch = self._batch
        return [
            *range(batch),
            *(batch + k for k in ((0, 1, 2, 3) if order == "nmk" else (1, 2, 0, 3))),
        ]

    def operands(self, order: str, hold: int) -> list[Operand]:
        """The two factors, the sums, the result, and the other operands of the formula."""
        launch, window, axes = self.launch, self.window, self._order(order)
        x, reach = self.x.move(-3, -1).repeat(-4, 1), dict[int, Reach]()
        for k, axis in enumerate((_R, _C)):
            own = Reach(window.stride[k], window.extent[k], window.padding[k])
            padded = window.padding[k] or window.padding[k + 2]
            if own.extent == 1 and not padded:
                x = x.slice(axis, 0, self.space[axis], own.step)
            else:
                reach[axes.index(len(axes) + axis)] = own
        weights = self.weights.repeat(-4, 1).repeat(-4, 1)
        held = self._batch + (1 if order == "nmk" else 2) if hold else None
        rank = len(axes)
        factors = [
            launch.operand(
                x.transpose(*axes),
                reach=reach,
                whole=range(self._batch, rank),
                held=None if order == "nmk" else held,
            ),
            launch.operand(
                weights.transpose(*axes, -2, -1),
                whole=range(self._batch, rank + 2),
                held=held if order == "nmk" else None,
            ),
        ]
        result, *others = (
            view.repeat(-1, 1).transpose(*axes)
            for view in (self.result, *filter(None, self.others))
        )
        element = "i32" if factors[0].element == "i8" else "f32"
        sums = Operand(result, element, "keep", npu.ACCUMULATOR)
        return [*factors, sums, launch.operand(result, "store"), *map(launch.operand, others)]

    @property
    def formula_cost(self) -> int:
        steps = npu.parse_formula(self.formula, len(self.others))
        return timing.formula_cost(self.launch.machine, [step.name for step in steps])

    @property
    def key(self) -> Hashable:
        """A key for caching: all that its schedule depends on."""
        views = self.x, self.weights, self.result, *self.others
        layouts = (view and (view.shape, view.strides, self.launch.element(view)) for view in views)
        return *layouts, self.window, self.formula_cost, self.launch.wish

    def tile(self, choice: Schedule) -> Shape:
        """The tile's size along each axis. Pixels fill whole rows of the image first."""
        assert choice.tile_m and choice.tile_n and choice.tile_k
        columns = min(choice.tile_m, self.space[_C])
        tile = (*[1] * self._batch, choice.tile_n, choice.tile_m // columns, columns, choice.tile_k)
        return tuple(map(min, tile, self.space))

    def tiling(self, choice: Schedule) -> Tiling:
        axes = self._order(choice.order or "")
        shape, tile = (
            tuple(sizes[axis] for axis in axes) for sizes in (self.space, self.tile(choice))
        )
        return Tiling(shape, tile, choice.buffers or 1, choice.sum_buffers or 1)

    def write(self, choice: Schedule) -> None:
        assert choice.order and choice.dataflow
        operands, window = self.operands(choice.order, choice.hold or 0), self.window
        x, weights, sums, result, *others = operands
        n, r, c, k = (self._order(choice.order).index(self._batch + axis) for axis in range(4))
        with (
            self.launch.kernel(self.tiling(choice), operands, choice) as walk,
            walk.open(k, operands),
        ):
            commands = walk.commands
            with walk.open(k + 1, operands):
                patches = walk[x]
                for axis, taps, gap in zip((r, c), window.size, window.dilation, strict=True):
                    step = x.reach.get(axis, Reach()).step
                    patches = patches.taps(axis, walk.sizes[axis], step, taps, gap)
                factors = patches.axes(r, c, k, -2, -1), walk[weights].axes(k, -2, -1, n)
                into = walk[sums].axes(r, c, n), commands.code.index(walk.starts[k]).value
                commands.issue(npu.MatmulOp, *factors, *into, dataflow=choice.dataflow)
            sources = (sums if view is None else others.pop(0) for view in self.others)
            commands.vector(self.formula, *(walk[x].axes(n, r, c) for x in (result, *sources)))


def _splits(size: int, unit: int) -> list[int]:
    """Tile sizes worth trying: multiples of `unit` that leave little over, and 1."""
    blocks = -(-size // unit)
    even = {-(-blocks // parts) for parts in range(1, blocks + 1)}
    kept: list[int] = []
    for count in sorted(even | {1 << k for k in range(blocks.bit_length())}):
        if count <= 8 or not blocks % count or count >= 1.25 * kept[-1]:
            kept.append(count)
    return sorted({1, *(min(size, count * unit) for count in kept)})


def _candidates(product: ArrayProduct) -> Iterator[Schedule]:
    wish, machine = product.launch.wish, product.launch.machine
    outputs, rows, columns, inner = product.space[-4:]
    taps, sums = math.prod(product.window.size), (machine.accumulator_kib << 10) // 4
    pixels = {*_splits(columns, machine.array_rows), *(columns * n for n in _splits(rows, 1))}
    unit = machine.array_rows // math.gcd(machine.array_rows, taps)
    depths = {1, *(min(inner, depth) for depth in (4, *(unit << k for k in range(6))))}
    widths = _splits(outputs, machine.array_columns)
    for m, n in itertools.product(
        wish.options("tile_m", sorted(pixels)), wish.options("tile_n", widths)
    ):
        held = min(m, rows * columns) * min(n, outputs)
        if held * (slots := wish.sum_buffers or (2 if 2 * held <= sums else 1)) > sums:
            continue
        for k in wish.options("tile_k", sorted(depths)):
            flows = wish.options("dataflow", npu.DATAFLOWS)
            flow = min(
                (timing.array_cycles(machine, f, m, k * taps, n), i, f) for i, f in enumerate(flows)
            )[2]
            for order in wish.options("order", CHOICES["order"]):
                for hold in wish.options("hold", (0, 1) if k < inner else (0,)):
                    yield Schedule(m, n, k, order, flow, hold, wish.buffers or 2, slots)


class _Cost:
    """The cycles for which each unit is busy under a schedule."""

    def __init__(
        self, product: ArrayProduct, choice: Schedule, operands: Sequence[Operand], tiling: Tiling
    ) -> None:
        self.choice, self._operands, self._tiling = choice, operands, tiling
        self._machine = machine = product.launch.machine
        pieces = [
            [piece for piece in ((size // tile, tile), (1, size % tile)) if piece[1]]
            for size, tile in zip(product.space[-4:], product.tile(choice)[-4:], strict=True)
        ]
        self._array, taps = 0, math.prod(product.window.size)
        for piece in itertools.product(*pieces):
            counts, (n, r, c, k) = zip(*piece, strict=True)
            each = timing.array_cycles(machine, choice.dataflow or "", r * c, k * taps, n)
            self._array += math.prod((*product.space[:-4], *counts)) * each
        self._vector = timing.vector_cycles(machine, product.result.size, product.formula_cost)
        self._moves = {x: tiling.traffic(x, machine) for x in operands if x.role != "keep"}
        self._steps = math.prod(tiling.counts)

    @property
    def bound(self) -> float:
        """The busiest unit's time, with the first loads and the last store."""
        loads = [self._moves[x] for x in self._operands if x.role == "load"]
        last, store = self._moves[self._operands[3]]
        tiles = self._steps // self._tiling.counts[-1]
        array = self._array + (self._vector if self._tiling.sum_buffers == 1 else 0)
        first = sum(each for each, _ in loads)
        for k, x in enumerate(self._operands[:2]):
            # While a held factor arrives, the array may wait for both.
            if x.held is not None:
                share = self._tiling.iterations(x) / tiles
                array += max(0, loads[k][1] + (loads[1 - k][1] - self._array) * share)
        busiest = max(first + max(array, store, self._vector), sum(total for _, total in loads))
        return busiest + self._vector / tiles + last + 16 * self._steps

    def replayed(self) -> float:
        """The time of the first steps with tiles of average size, scaled to all of them."""
        tiling, latency = self._tiling, self._machine.dma_latency_cycles
        (_, _, sums, result, *_), counts = self._operands, tiling.counts
        tiles, loaded = self._steps // counts[-1], [x for x in self._operands if x.role == "load"]
        levels = {x: (tiling.level(x), tiling.level(replace(x, held=None))) for x in self._operands}
        repeats = {x: [a for a in range(*levels[x]) if not tiling.varies(x, a)] for x in loaded}
        each = {
            x: total
            * math.prod(counts[a] for a in repeats.get(x, ()))
            / math.prod(counts[: levels[x][1]])
            for x, (_, total) in self._moves.items()
        }
        free = {x: [0.0] * tiling.slots(x) for x in self._operands}
        dma = array = vector = store = 0.0
        ready, done = dict.fromkeys(loaded, 0.0), 0
        for index in itertools.product(*map(range, counts)):
            depth = max((axis + 1 for axis, counter in enumerate(index) if counter), default=0)
            for x, (claimed, moved) in levels.items():
                if claimed >= depth:
                    free[x].append(free[x].pop(0))
                if x in ready and moved >= depth and not any(index[a] for a in repeats[x]):
                    dma = max(dma, free[x][-1] if claimed >= depth else 0) + each[x]
                    ready[x] = dma + latency
            start = max(array, *(ready[x] for x in loaded[:2]), 0 if index[-1] else free[sums][-1])
            array = start + self._array / self._steps
            summed = array + timing.array_latency(self._machine)
            free[loaded[0]][-1] = free[loaded[1]][-1] = summed
            if index[-1] == counts[-1] - 1:
                vector = (
                    max(vector, summed, free[result][-1], *ready.values()) + self._vector / tiles
                )
                store = max(store, vector) + each[result]
                for x in (sums, *loaded[2:]):
                    free[x][-1] = vector
                free[result][-1], done = store + latency, done + 1
                if done * counts[-1] > _REPLAYED_STEPS:
                    break
        return array * tiles / done + store - array


def best_schedule(product: ArrayProduct) -> Schedule:
    """The one estimated to be fastest, among those that the launch's `wish` leaves open."""
    launch, costs = product.launch, list[_Cost]()
    known = {
        key: product.operands(*key) for key in itertools.product(CHOICES["order"], CHOICES["hold"])
    }

    def consider(choice: Schedule) -> None:
        operands, tiling = known[choice.order, choice.hold], product.tiling(choice)
        if tiling.fits(operands, launch.machine):
            costs.append(_Cost(product, choice, operands, tiling))

    for choice in _candidates(product):
        consider(choice)
    if not costs:
        raise launch.too_large("this product")
    costs = sorted(costs, key=lambda cost: cost.bound)[:_FINALISTS]
    for cost in list(costs) if launch.wish.buffers is None else ():
        consider(replace(cost.choice, buffers=3))
    # Of those within a thousandth of the best, the first has the fewest buffers and steps.
    times = [cost.replayed() for cost in costs]
    return next(
        cost.choice for cost, time in zip(costs, times, strict=True) if time <= 1.001 * min(times)
    )


def replayed_cycles(product: ArrayProduct, choice: Schedule) -> float | None:
    """A schedule's estimated cycles, or None if it does not fit or only repeats a simpler one."""
    assert choice.order
    operands, tiling = product.operands(choice.order, choice.hold or 0), product.tiling(choice)
    outputs, rows, columns, inner = (
        tile < size
        for tile, size in zip(product.tile(choice)[-4:], product.space[-4:], strict=True)
    )
    several = math.prod(tiling.counts[:-1]) > 1
    idle = (
        (choice.hold and not (inner and (outputs or rows or columns)))
        or (choice.order != "mnk" and not choice.hold and not (outputs and (rows or columns)))
        or (choice.sum_buffers == 1 and not several)
    )
    if idle or not tiling.fits(operands, product.launch.machine):
        return None
    return _Cost(product, choice, operands, tiling).replayed()
