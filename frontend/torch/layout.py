"""ATen's ops that make, move and pick elements."""

# The lambdas of the tables differ in their parameters, and a lambda cannot annotate them.
# pyright: reportUnknownLambdaType=false, reportUnknownArgumentType=false
# pyright: reportUnknownMemberType=false

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from ...dialects.arrays import Tensor
from ..tracing import indexing
from ..tracing.indexing import places, put, take
from ..tracing.terms import Operand, Term
from .arithmetic import Converter, also_on_scalars

PICKED = "nmc.picked"
"""No ATen op: the view of some flat places of a tensor."""
_PADDINGS = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _same(x: Term, *_: Any, **__: Any) -> Term:
    """The identity. It also serves for casts, as results take the type that PyTorch recorded."""
    return x


def _dropout(x: Term, p: float, train: bool) -> Term:
    if train and p:
        raise ValueError("it is in training mode; export the model after calling eval()")
    return x


def _slice(
    x: Term, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Term:
    return x.slice(dim, start, end, step)


def _view(x: Term, size: Any) -> Term:
    if isinstance(size, np.dtype):
        raise ValueError(f"nmc does not import a view of the bits of {x.dtype} as {size}")
    return x.reshape(size)


def _select(x: Term, dim: int, index: int) -> Term:
    return take(x, np.array(index), dim)


def _squeeze(x: Term, dim: Sequence[int] | int | None = None) -> Term:
    axes = range(x.ndim) if dim is None or not x.ndim else [dim] if isinstance(dim, int) else dim
    return indexing.squeeze(x, [axis for axis in axes if x.shape[axis] == 1])


def _expand(x: Term, size: Sequence[int], implicit: bool = False) -> Term:
    return indexing.expand(x, [1 if n == -1 else n for n in size])


def _flatten(x: Term, start_dim: int = 0, end_dim: int = -1) -> Term:
    first, last = (x.axis(start_dim), x.axis(end_dim)) if x.ndim else (0, 0)
    return x.reshape((*x.shape[:first], math.prod(x.shape[first : last + 1]), *x.shape[last + 1 :]))


def _move(x: Term, source: Any, destination: Any) -> Term:
    # Each axis has its own number as its size.
    return x.transpose(np.moveaxis(np.empty(range(x.ndim)), source, destination).shape)


def _unfold(x: Term, dimension: int, size: int, step: int) -> Term:
    taps = np.arange(0, x.shape[dimension] - size + 1, step)[:, None] + np.arange(size)
    return _move(take(x, taps, dimension), x.axis(dimension) + 1, -1)


def _split(x: Term, sizes: Any, dim: int = 0) -> list[Term]:
    return indexing.split(x, sizes, dim)


def _flip(x: Term, dims: Sequence[int]) -> Term:
    for axis in dims:
        x = x.slice(axis, None, None, -1)
    return x


def _roll(x: Term, shifts: Sequence[int], dims: Sequence[int] = ()) -> Term:
    if not dims:
        return _roll(x.reshape([-1]), shifts, [0]).reshape(x.shape)
    for shift, axis in zip(shifts, dims, strict=True):
        cut = -shift % x.shape[axis]
        x = indexing.concat([x.slice(axis, cut, None), x.slice(axis, 0, cut)], axis)
    return x


def _repeat_each(x: Term, repeats: Any, dim: int | None = None, output_size: Any = None) -> Term:
    x, dim = (x.reshape([-1]), 0) if dim is None else (x, dim)
    return take(x, np.repeat(np.arange(x.shape[dim]), x.lift(repeats).array), dim)


def _gather(x: Term, dim: int, index: Term, sparse_grad: bool = False) -> Term:
    x, picks = (t.reshape(t.shape or [1]) for t in (x, index))
    return indexing.take_along(x, picks, dim).reshape(index.shape)


def _index(x: Term, indices: Sequence[Term | None]) -> Term:
    spread: list[Term | None] = []
    for index in indices:
        is_mask = index is not None and index.dtype.name in ("bool", "uint8")
        spread += map(x.lift, np.nonzero(index.array)) if index and is_mask else [index]
    axes = [axis for axis, index in enumerate(spread) if index is not None]
    given = [index for index in spread if index is not None]
    if axes[-1] - axes[0] < len(axes):
        return indexing.pick(x, given, axes[0])
    return indexing.pick(_move(x, axes, range(len(axes))), given)


def _index_put(
    x: Term, indices: Sequence[Term | None], values: Term, accumulate: bool = False
) -> Term:
    if accumulate:
        return indexing.accumulate_at("add", x, _index(places(x), indices).array, values)
    if len(indices) == 1 and (mask := indices[0]) and mask.dtype.kind == "b" and not values.ndim:
        return mask.reshape(mask.shape + (1,) * (x.ndim - mask.ndim)).where(values, x)
    return put(x, _index(places(x), indices).array, values)


def _pad(x: Term, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Term:
    widths = list(zip(pad[::2], pad[1::2], strict=True))[::-1]
    lengths = x.shape[x.ndim - len(widths) :]
    if mode == "circular" and any(
        max(sides) > n + min(0, *sides) for sides, n in zip(widths, lengths, strict=True)
    ):
        raise ValueError("nmc does not import a wrap of more than is left, which is undefined")
    if mode in ("reflect", "replicate"):
        # These crop last, so what they cut off one side may still be mirrored on the other.
        x = indexing.pad(x, [(max(0, a), max(0, b)) for a, b in widths], _PADDINGS[mode])
        return indexing.pad(x, [(min(0, a), min(0, b)) for a, b in widths])
    return indexing.pad(x, widths, _PADDINGS[mode], value or 0)


def _fill(x: Term, value: Operand, non_blocking: bool = False) -> Term:
    return x.lift(value).astype(x.dtype).broadcast(x.shape)


def _full(size: Sequence[int], value: float = 0) -> Tensor:
    return np.broadcast_to(value, size)


def _linspace(start: float, end: float, steps: int, whole: bool) -> Tensor:
    if not whole:
        return np.linspace(start, end, steps)
    # Each half counts from its own end and rounds once, which decides how integers are cut.
    first, last, gaps = int(start), int(end), max(1, steps - 1)
    step = Fraction((last - first) / gaps)
    exact = [
        first + step * k if k < max(1, steps // 2) else last - step * (gaps - k)
        for k in range(steps)
    ]
    return np.array(exact, float)


def _arange(*numbers: float, whole: bool) -> Tensor:
    values = np.arange(*numbers)
    start, _, step = (0, *numbers, 1)[len(numbers) > 1 :][:3]
    return int(start) + int(step) * np.arange(len(values)) if whole else values


def make(op: str, args: Sequence[Any], dtype: np.dtype[Any] | None) -> Tensor:
    """The array that one of the `FACTORIES` creates."""
    whole = dtype is not None and dtype.kind in "iu"
    return FACTORIES[op](*args, **{"whole": whole} if op in ("arange", "linspace") else {})


def _shuffle(move: Any, x: Term, block: int) -> Term:
    y = move(x.reshape((-1, *x.shape[-3:])), block)
    return y.reshape(x.shape[:-3] + y.shape[1:])


VIEWS: dict[str, Converter] = {
    **dict.fromkeys(("alias", "detach", "lift_fresh"), _same),
    **dict.fromkeys(("alpha_dropout", "dropout", "feature_dropout"), _dropout),
    **dict.fromkeys(("_unsafe_view", "view"), _view),
    **dict.fromkeys(("split", "split_with_sizes", "unsafe_split"), _split),
    **dict.fromkeys(("swapaxes", "transpose"), also_on_scalars(Term.swap)),
    **dict.fromkeys(("numpy_T", "t"), lambda x: x.transpose(range(x.ndim)[::-1])),
    "chunk": lambda x, chunks, dim=0: _split(x, -(-x.shape[dim] // chunks), dim),
    "expand": _expand,
    "expand_as": lambda x, other: x.broadcast(other.shape),
    "mT": Term.swap,
    "movedim": also_on_scalars(_move),
    "narrow": lambda x, dim, start, length: x.slice(dim, start, None).slice(dim, 0, length),
    "permute": Term.transpose,
    "select": _select,
    "slice": _slice,
    "squeeze": _squeeze,
    "unbind": lambda x, dim=0: [_select(x, dim, k) for k in range(x.shape[dim])],
    "unflatten": lambda x, dim, sizes: x.reshape(x.resized(dim, *sizes)),
    "unfold": _unfold,
    "unsqueeze": lambda x, dim: indexing.unsqueeze(x, [dim]),
    "view_as": lambda x, other: x.reshape(other.shape),
    PICKED: lambda x, places: take(x.reshape([-1]), places, 0),
}
"""Their results share memory with their first operand."""
RESHAPES: dict[str, Converter] = {
    "flatten": _flatten,
    "reshape": Term.reshape,
    "reshape_as": VIEWS["view_as"],
}
"""Views, where the strides allow."""
SHARING = ("contiguous", "to", "type_as")
"""They give their operand itself, if it is already as asked."""

FACTORIES: dict[str, Converter] = {
    **dict.fromkeys(("empty", "full", "zeros"), _full),
    **dict.fromkeys(("new_empty", "new_full", "new_zeros"), lambda _, *args: _full(*args)),
    **dict.fromkeys(
        ("empty_like", "full_like", "zeros_like"), lambda x, value=0: _full(x.shape, value)
    ),
    "arange": _arange,
    "eye": np.eye,
    "linspace": _linspace,
    "new_ones": lambda _, size: _full(size, 1),
    "ones": lambda size: _full(size, 1),
    "ones_like": lambda x: _full(x.shape, 1),
    "scalar_tensor": np.asarray,
}
"""They give arrays. Their keywords say only the type and the device."""

CONVERTERS: dict[str, Converter] = {
    **VIEWS,
    **RESHAPES,
    **dict.fromkeys((*SHARING, "_to_copy", "clone", "lift_fresh_copy"), _same),
    **dict.fromkeys(("cat", "concat"), lambda tensors, dim=0: indexing.concat(tensors, dim)),
    **dict.fromkeys(("copy", "fill"), _fill),
    **dict.fromkeys(("repeat", "tile"), indexing.tile),
    **{f"reflection_pad{n}d": lambda x, pad: _pad(x, pad, "reflect") for n in (1, 2, 3)},
    **{f"replication_pad{n}d": lambda x, pad: _pad(x, pad, "replicate") for n in (1, 2, 3)},
    "constant_pad_nd": lambda x, pad, value=0: _pad(x, pad, value=value),
    "embedding": lambda weight, indices, *_: take(weight, indices, 0),
    "flip": _flip,
    "gather": _gather,
    "index": _index,
    "index_put": _index_put,
    "index_select": also_on_scalars(lambda x, dim, index: take(x, index.reshape([-1]), dim)),
    "pad": _pad,
    "pixel_shuffle": lambda x, block: _shuffle(indexing.depth_to_space, x, block),
    "pixel_unshuffle": lambda x, block: _shuffle(indexing.space_to_depth, x, block),
    "repeat_interleave": _repeat_each,
    "roll": _roll,
    "select_scatter": lambda x, src, *at: put(x, _select(places(x), *at).array, src),
    "slice_scatter": lambda x, src, *at: put(x, _slice(places(x), *at).array, src),
    "stack": lambda tensors, dim=0: indexing.stack(tensors, dim),
    "tril": lambda x, diagonal=0: indexing.triangle(x, diagonal, False),
    "triu": lambda x, diagonal=0: indexing.triangle(x, diagonal, True),
    "zero": lambda x: _fill(x, 0),
}
