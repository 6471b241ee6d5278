"""Matrix products and convolutions on the array."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...dialects import npu
from ...dialects.arrays import Shape
from ...dialects.window import Window
from ...lowering.loops.views import View
from . import timing as timing
from .launch import Launch
from .schedule import Schedule
from .tiling import Operand, Reach, Tiling

_R, _C = -3, -2


@dataclass(frozen=True)
class Product:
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
        """All that its schedule depends on."""
        views = self.x, self.weights, self.result, *self.others
        layouts = (view and (view.shape, view.strides, self.launch.element(view)) for view in views)
        return *layouts, self.window, self.formula_cost, self.launch.wish

    def tile(self, choice: Schedule) -> Shape:
        """Pixels fill whole rows of the image first."""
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
