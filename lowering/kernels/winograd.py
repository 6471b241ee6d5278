"""3 by 3 convolutions by Winograd's F(2x2, 3x3): 16 products for four pixels, in place of 36.

Its factors are 1 and 1/2, so it rounds no more than the plain sum does.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...dialects.arrays import Shape
from ...dialects.polynomials import multiply_add
from ...dialects.scalar import Scalar
from ...dialects.window import Window
from ..loops.code import round_up
from ..loops.views import View, pieces
from .products import Epilogue, contract
from .program import Access, Formula, Kernel, Program, copied, elementwise, map_into, nest, padded

_G = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]], np.float32)
# With fewer channels the transforms cost what is saved; with fewer blocks, the larger weights do.
_FEWEST_CHANNELS, _FEWEST_BLOCKS = 32, 16
_LINE = 16
# A band's planes should stay in the cache, but each band reads all the weights.
_BAND_FLOATS, _FEWEST_IN_BAND = 2**18, 256


def pays(program: Program, x: View, kernel: View, window: Window, groups: int) -> bool:
    """Small processors are spared the larger tables, and whole weights keep their exact sums."""
    plain = groups == 1 and window.size == (3, 3) and {*window.stride, *window.dilation} == {1}
    if not plain or program.lanes < 8 or min(kernel.shape[:2]) < _FEWEST_CHANNELS:
        return False
    rows, columns = _pixels(x, window)
    blocks = math.prod(x.shape[:-3]) * -(-rows // 2) * -(-columns // 2)
    if blocks < _FEWEST_BLOCKS or min(rows, columns) < 4 or (values := kernel.values) is None:
        return False
    return bool(np.isfinite(values).all() and (values != np.rint(values)).any())


def _pixels(x: View, window: Window) -> tuple[int, int]:
    top, left, bottom, right = window.padding
    return top + x.shape[-2] + bottom - 2, left + x.shape[-1] + right - 2


def _both_ways(line: Callable[..., list[Scalar]], square: Sequence[Scalar]) -> list[Scalar]:
    """Transform the columns of 4 by 4 values, and then the rows."""
    columns = [line(*square[k::4]) for k in range(4)]
    return [value for row in zip(*columns, strict=True) for value in line(*row)]


def _spread(*patch: Scalar) -> list[Scalar]:
    def line(a: Scalar, b: Scalar, c: Scalar, d: Scalar) -> list[Scalar]:
        return [a - c, b + c, c - b, b - d]

    return _both_ways(line, patch)


def _collected(*products: Scalar) -> list[Scalar]:
    def line(a: Scalar, b: Scalar, c: Scalar, d: Scalar) -> list[Scalar]:
        return [a + (b + c), (b - c) - d]

    return _both_ways(line, products)


def _planes(*shape: int) -> View:
    """Sixteen new tensors, an odd number of lines apart so that they share no set of the cache."""
    size = math.prod(shape)
    room = View.new((16, round_up(size, 2 * _LINE) + _LINE))
    return room.split(1, *shape)


def convolved(
    program: Program, x: View, kernel: View, window: Window, epilogue: Epilogue | None
) -> View:
    """Convolve `x`, which may have any layout. The result has its channels last in memory."""
    (outputs, channels, *_), axis = kernel.shape, len(x.shape) - 3
    (rows, columns), (top, left, bottom, right) = _pixels(x, window), window.padding
    last = [*range(axis), axis + 1, axis + 2, axis]
    x = padded(program, x, (top, left, bottom + rows % 2, right + columns % 2), 0, last)
    patches = x.windows(replace(window, size=(4, 4), stride=(2, 2))).move(axis, -1)
    taps = copied(program, kernel.transpose(2, 3, 1, 0))
    assert taps.values is not None
    weights = View.of((np.kron(_G, _G) @ taps.values.reshape(9, -1)).reshape(16, channels, outputs))
    result = View.new((*x.shape[:axis], outputs, rows, columns), last)
    ends = [v.transpose(*last) for v in (result, *(epilogue.views(result) if epilogue else ()))]

    blocks = patches.shape[:-3]
    cut, size = _band_of(blocks, channels + outputs)
    each = 2 if cut == axis else 1
    for start, count, length in pieces(ends[0].shape[cut], each * size):
        bands = [patches.split(cut, count, -(-length // each), start=start // each)]
        bands += [view.split(cut, count, length, start=start) for view in ends]
        with program.repeating((*blocks[:cut], count)):
            own, *parts = (view.in_turns(cut + 1) for view in bands)
            _band(program, own, weights, taps, parts, epilogue and epilogue.formula)
    return result


def _band_of(blocks: Shape, channels: int) -> tuple[int, int]:
    """The axis along which to cut the blocks into bands that stay in the cache, and their size."""
    most = max(_FEWEST_IN_BAND, _BAND_FLOATS // (16 * channels))
    cut = sum(math.prod(blocks[k + 1 :]) > most for k in range(len(blocks) - 2))
    size = min(blocks[cut], max(1, most // math.prod(blocks[cut + 1 :])))
    # A last band that is shorter needs kernels of its own.
    return cut, next((n for n in range(size, size // 2, -1) if not blocks[cut] % n), size)


def _band(
    program: Program,
    patches: View,
    weights: View,
    taps: View,
    ends: Sequence[View],
    formula: Formula | None,
) -> None:
    """From [..., rows, columns, 4, 4, channels] to `ends`, the result and `formula`'s operands."""
    count, axis = math.prod(blocks := patches.shape[:-3]), len(patches.shape) - 5
    spread, products = (_planes(count, channels) for channels in weights.shape[1:])
    map_into(
        program,
        Formula("spread", _spread),
        [spread.pick(0, k).split(0, *blocks) for k in range(16)],
        *(patches.pick(-3, r).pick(-2, c) for r, c in np.ndindex(4, 4)),
    )
    contract(program, spread.repeat(1, 1), weights, [products.repeat(1, 1)], None)
    products = products.split(1, *blocks).move(0, -2)
    for down, across in itertools.product(*(pieces(n, 2) for n in ends[0].shape[-3:-1])):
        views = [
            view.slice(axis, down[0] // 2, down[1]).slice(axis + 1, across[0] // 2, across[1])
            for view in (products, patches)
        ]
        views += [
            view.split(axis + 1, *across[1:], start=across[0])
            .split(axis, *down[1:], start=down[0])
            .move(axis + 2, axis + 1)
            for view in ends
        ]
        program.launch(_unfold, [*views, taps], axis + 2, formula)


def _unfold(code: Kernel, accesses: Sequence[Access], outer: int, formula: Formula | None) -> None:
    """Turn the products of each block into its pixels."""
    with nest(code, accesses[:-1], outer) as (products, patch, result, *operands):
        pixels = list(np.ndindex(result.view.shape[:2]))

        def wanted(*values: Scalar) -> list[Scalar]:
            block = _collected(*values)
            return [block[2 * r + c] for r, c in pixels]

        ends = [result[r][c] for r, c in pixels]
        starts = [products[k] for k in range(16)]
        elementwise(code, [*ends, *starts], Formula("collected", wanted), len(ends))
        # An infinite input reaches every channel, and differences may have made it NaN.
        total = sum((end.load() for end in ends[1:]), ends[0].load())
        with code.only_if((total - total).differs(0)):
            _sum(code, result, patch, accesses[-1])
        if formula is not None:
            elementwise(code, [result, *operands], formula)


def _sum(code: Kernel, result: Access, patch: Access, taps: Access) -> None:
    """The plain sums of one block."""
    rows, columns, outputs = result.view.shape
    with code.loop(0, rows) as r, code.loop(0, columns) as c:
        total = result[r][c]
        with code.loop(0, outputs) as k:
            total[k].store(total.load().like(0))
        with code.loop(0, 3) as i, code.loop(0, 3) as j, code.loop(0, taps.view.shape[2]) as n:
            value, row = patch[r + i][c + j][n].load(), taps[i][j][n]
            with code.loop(0, outputs) as k:
                total[k].store(multiply_add(value, row[k].load(), total[k].load()))
