"""The schedules that `nmc tune` may try for each product and scan."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from xdsl.dialects.builtin import ModuleOp

from ...dialects import nn, ssm
from ...lowering.tensor.fusion import product_under
from ..interface import Knob, Options, SearchSpace
from .launch import CHOICES, Schedule
from .passes import scheduled_ops
from .products import ArrayProduct, replayed_cycles

_MENU = (
    "Make a tile's sides multiples of the array's, so that no row or column of the array idles.",
    "Cut a dimension into equal tiles, so that the last one is not nearly empty.",
    "Use smaller tiles, so that computing starts sooner and the last store is shorter.",
    "Use larger tiles, so that each factor is loaded fewer times.",
    "Swap the order of the outer loops, so that the larger factor is loaded only once.",
    "Hold the outer loop's factor on the chip through the inner loops.",
    "Take the output-stationary dataflow where the inner dimension is long and rows are few.",
    "Add a third buffer, so that loads run further ahead.",
    "Use one accumulator slot, which allows tiles twice as large.",
    "Fuse the elementwise ops after a product into it, or give them a kernel of their own.",
    "Move fewer steps of a scan at once, or keep fewer channels on the chip.",
)
_PARTS = 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256


def _sizes(size: int, unit: int, usual: int) -> tuple[int, ...]:
    """Nearly equal parts, rounded up to whole `unit`s."""
    found = {min(size, -(-size // (parts * unit)) * unit) for parts in _PARTS}
    return tuple(sorted({min(usual, size), *found}))


def _product_knobs(product: ArrayProduct, usual: Schedule, has_epilogue: bool) -> Iterator[Knob]:
    machine, (outputs, rows, columns, inner) = product.launch.machine, product.space[-4:]
    depth = machine.array_rows // math.gcd(machine.array_rows, math.prod(product.window.size))
    for key, size, unit in (
        ("tile_m", rows * columns, columns if rows > 1 else machine.array_rows),
        ("tile_n", outputs, machine.array_columns),
        ("tile_k", inner, min(depth, 4) if rows > 1 else depth),
    ):
        yield Knob(key, _sizes(size, unit, taken := min(size, getattr(usual, key))), taken)
    for key in ("order", "dataflow", "hold", "sum_buffers"):
        yield Knob(key, CHOICES[key], getattr(usual, key))
    yield Knob("buffers", tuple(sorted({2, 3, usual.buffers or 2})), usual.buffers)
    if has_epilogue:
        yield Knob("fuse", CHOICES["fuse"], 1 if usual.fuse is None else usual.fuse)


def _scan_knobs(steps: int, channels: int, usual: Schedule) -> Iterator[Knob]:
    for key, size in (("tile_m", steps), ("tile_n", channels)):
        yield Knob(key, _sizes(size, 1, getattr(usual, key)), getattr(usual, key))
    for key in ("hold", "buffers"):
        yield Knob(key, CHOICES[key], getattr(usual, key))


def search_space(module: ModuleOp) -> SearchSpace:
    """The tiles, orders and buffers worth tuning, for a module after `schedule-npu`."""
    knobs, shapes, products = list[Knob](), dict[str, list[int]](), dict[str, ArrayProduct]()
    for name, (op, product) in scheduled_ops(module).items():
        usual = Schedule.of(op)
        if product:
            fused = any(product_under(use.operation) is op for use in op.results[0].uses)
            own, products[name] = _product_knobs(product, usual, fused), product
            shapes[name] = list(product.space[-4:])
        else:
            shapes[name] = list(nn.shape_of(op.results[0]))
            assert isinstance(op, ssm.SequenceOp)
            channels = op.systems[0] if isinstance(op, ssm.ScanOp) else shapes[name][-1]
            own = _scan_knobs(shapes[name][op.time_axis], channels, usual)
        knobs += [replace(knob, option=f"{name}.{knob.option}") for knob in own]

    @cache
    def cycles(name: str, choice: Schedule) -> float | None:
        return replayed_cycles(products[name], choice)

    def estimate(options: Options) -> float | None:
        total = 0.0
        for name in products:
            own = {k.partition(".")[2]: v for k, v in options.items() if k.startswith(f"{name}.")}
            if (part := cycles(name, Schedule(**own))) is None:
                return None
            total += part
        return total or 1.0

    return SearchSpace(knobs, _MENU, "cycles", shapes, estimate)
