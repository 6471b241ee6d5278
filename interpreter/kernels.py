"""What each op on tensors computes, in numpy alone, so that an artifact's script can carry it.

A kernel takes the op's operands, then by keyword its properties and the `shape` of its result.
Functions and sums are computed in double precision and rounded once, so that their results do not
depend on the order of a sum or on the processor. A scan rounds each product to float32.
"""

import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Tensor = NDArray[Any]
Kernel = Callable[..., Any]


def _each(function: Kernel) -> Kernel:
    def apply(*operands: Tensor, **_: object) -> Tensor:
        return function(*operands)

    return apply


def _wide(function: Kernel) -> Kernel:
    def apply(*operands: Tensor, **_: object) -> Tensor:
        return function(*(x.astype(np.float64) for x in operands))

    return apply


def dot(x: Tensor, y: Tensor, axis: int | tuple[int, ...] = -1) -> Tensor:
    return np.asarray(np.multiply(x, y, dtype=np.float64).sum(axis), np.float32)


def _rounded(function: Kernel, x: Tensor) -> Tensor:
    return np.asarray(function(x.astype(np.float64)), np.float32)


def _to_int8(x: Tensor) -> Tensor:
    return np.clip(np.rint(x), -128, 127)


def _erf(x: Tensor) -> Tensor:
    from scipy.special import erf

    return erf(x)


def _sigmoid(x: Tensor) -> Tensor:
    return 1 / (1 + np.exp(-x))


def _silu(x: Tensor) -> Tensor:
    return x * _sigmoid(x)


def _gelu(x: Tensor) -> Tensor:
    return x / 2 * (1 + _erf(x * math.sqrt(0.5)))


def _relu(x: Tensor) -> Tensor:
    return np.maximum(x, 0)


def _softplus(x: Tensor) -> Tensor:
    return np.logaddexp(x, 0)


def _linear(x: Tensor, weight: Tensor) -> Tensor:
    return x @ weight.T


def _reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    return x.reshape(shape)


def _transpose(x: Tensor, order: Sequence[int], **_: object) -> Tensor:
    return x.transpose(order)


def _slice(x: Tensor, axis: int, start: int, count: int, step: int, **_: object) -> Tensor:
    return x.take(start + step * np.arange(count), axis)


def _concat(*parts: Tensor, axis: int, **_: object) -> Tensor:
    return np.concatenate(parts, axis)


def _gather(x: Tensor, indices: Tensor, axis: int, **_: object) -> Tensor:
    size = x.shape[axis]
    valid = (indices >= -size) & (indices < size) & (indices == np.floor(indices))
    found = x.take(np.where(valid, indices, 0).astype(np.int64), axis)
    return np.where(valid.reshape(valid.shape + (1,) * (x.ndim - 1 - axis % x.ndim)), found, np.nan)


def _reduce_sum(x: Tensor, axis: int, **_: object) -> Tensor:
    return x.sum(axis, np.float64)


def _reduce_max(x: Tensor, axis: int, **_: object) -> Tensor:
    return x.max(axis)


def _softmax(x: Tensor, axis: int, **_: object) -> Tensor:
    powers = _rounded(np.exp, x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, np.float64, keepdims=True).astype(np.float32)


class Taps(Protocol):
    """A sliding window. Its padding is top, left, bottom, right."""

    @property
    def size(self) -> Sequence[int]: ...
    @property
    def stride(self) -> Sequence[int]: ...
    @property
    def padding(self) -> Sequence[int]: ...
    @property
    def dilation(self) -> Sequence[int]: ...


def taps_of(**geometry: Sequence[int]) -> Any:
    return SimpleNamespace(**{"dilation": (1, 1), **geometry})


def windows(images: Tensor, window: Taps, fill: float = 0) -> Tensor:
    """[n, channels, rows, columns] as [n, rows out, columns out, tap row, tap column, channels]."""
    count, channels, rows, columns = images.shape
    top, left, bottom, right = window.padding
    shape = count, top + rows + bottom, left + columns + right, channels
    padded = np.full(shape, fill, images.dtype)
    padded[:, top : top + rows, left : left + columns] = images.transpose(0, 2, 3, 1)
    (down, across), (tap_down, tap_across) = window.stride, window.dilation
    extent = ((taps - 1) * gap + 1 for taps, gap in zip(window.size, window.dilation, strict=True))
    views = sliding_window_view(padded, (1, *extent, 1))[..., 0, :, :, 0]
    return np.moveaxis(views[:, ::down, ::across, :, ::tap_down, ::tap_across], 3, -1)


def convolve(x: Tensor, kernel: Tensor, window: Taps, groups: int) -> Tensor:
    """Cross-correlate [..., channels, rows, columns] with a PyTorch-style kernel, in `x`'s type."""
    views = windows(x.reshape(-1, *x.shape[-3:]), window)
    filters = kernel.transpose(0, 2, 3, 1).reshape(groups, kernel.shape[0] // groups, -1)
    y = np.empty((len(views), kernel.shape[0], *views.shape[1:3]), x.dtype)
    # A few images at a time, so that their unrolled windows stay in the cache.
    chunk = max(1, 2**17 // views[0].size)
    for first in range(0, len(views), chunk):
        part = views[first : first + chunk]
        grouped = np.moveaxis(part.reshape(*part.shape[:5], groups, -1), 5, 1)
        patches = grouped.reshape(len(part), groups, -1, filters.shape[2])
        y[first : first + chunk] = (filters @ patches.swapaxes(2, 3)).reshape(-1, *y.shape[1:])
    return y.reshape(*x.shape[:-3], *y.shape[1:])


def max_pool(x: Tensor, window: Taps) -> Tensor:
    """The greatest value in each window of the last two axes."""
    images = x.astype(np.float32, copy=False).reshape(-1, 1, *x.shape[-2:])
    peaks = windows(images, window, -np.inf).max(axis=(3, 4, 5))
    return peaks.reshape(*x.shape[:-2], *peaks.shape[1:])


def sum_pool(x: Tensor, window: Taps) -> Tensor:
    """Sum each window of the last two axes, in `x`'s type."""
    views = windows(x.reshape(-1, 1, *x.shape[-2:]), window)[..., 0]
    total = np.zeros(views.shape[:3], x.dtype)
    for row, column in np.ndindex(*window.size):
        total += views[..., row, column]
    return total.reshape(*x.shape[:-2], *total.shape[1:])


def _conv2d(x: Tensor, kernel: Tensor, groups: int, shape: Sequence[int], **steps: Any) -> Tensor:
    window = taps_of(size=kernel.shape[2:], **steps)
    return convolve(x.astype(np.float64), kernel.astype(np.float64), window, groups)


def _sum_pool2d(x: Tensor, shape: Sequence[int], **window: Any) -> Tensor:
    return sum_pool(x.astype(np.float64), taps_of(**window))


def _avg_pool2d(x: Tensor, shape: Sequence[int], **window: Any) -> Tensor:
    total = _sum_pool2d(x, shape, **window).astype(np.float32)
    return total * np.float32(1 / math.prod(window["size"]))


def _max_pool2d(x: Tensor, shape: Sequence[int], **window: Any) -> Tensor:
    return max_pool(x, taps_of(**window))


def _causal_conv(x: Tensor, kernel: Tensor, state: Tensor, **_: object) -> tuple[Tensor, Tensor]:
    line, steps = np.concatenate([state, x], -2), x.shape[-2]
    taps = [line[..., k : k + steps, :] * kernel[:, k] for k in range(kernel.shape[1])]
    return np.sum(taps, axis=0), line[..., steps:, :]


def _complex(pairs: Tensor) -> Tensor:
    return pairs[..., 0] + 1j * pairs[..., 1]


def _pairs(x: Tensor) -> Tensor:
    return np.stack([np.real(x), np.imag(x)], -1)


def _scan(
    u: Tensor, a: Tensor, b: Tensor, c: Tensor, h: Tensor, transition: str, shape: Sequence[int]
) -> tuple[Tensor, Tensor]:
    y, batch = np.empty(shape, np.float32), u.shape[:-2]
    if transition == "complex":
        b, c = b.swapaxes(2, 3).reshape(len(b), -1, b.shape[2]), c * np.array([1, -1], np.float32)
    for t in range(u.shape[-2]):
        drive = dot(b, u[..., t, :].reshape(*batch, len(b), 1, -1)).reshape(h.shape)
        if transition == "complex":
            h = _turned(h, a[..., 0], a[..., 1]) + drive
        else:
            h = (dot(a, h[..., None, :]) if transition == "dense" else a * h) + drive
        flat = h.reshape(*batch, len(b), 1, -1)
        y[..., t, :] = dot(c.reshape(*c.shape[:2], -1), flat).reshape(*batch, -1)
    return y, h


def _turned(pairs: Tensor, real: Tensor, imaginary: Tensor) -> Tensor:
    """Pairs of real and imaginary parts, times a complex number."""
    x, y = pairs[..., 0], pairs[..., 1]
    return np.stack([real * x - imaginary * y, real * y + imaginary * x], -1)


def _discretise(
    *system: Tensor, method: str, transition: str, **_: object
) -> tuple[Tensor, Tensor]:
    a, b, step = (x.astype(np.float64) for x in system)
    step = step.reshape(len(step), -1, 1)
    if transition == "dense":
        return _discretise_dense(a * step, b * step, method)
    if transition == "complex":
        a, b = _complex(a), _complex(b)
    a, b = a[..., None] * step, b * step
    if method == "zoh":
        a, b = np.exp(a), b * np.where(a == 0, 1, np.expm1(a) / a)
    else:
        a, b = (1 + a / 2) / (1 - a / 2), b / (1 - a / 2)
    return (_pairs(a[..., 0]), _pairs(b)) if transition == "complex" else (a[..., 0], b)


def _discretise_dense(a: Tensor, b: Tensor, method: str) -> tuple[Tensor, Tensor]:
    from scipy.linalg import expm

    states, inputs = b.shape[1:]
    if method == "bilinear":
        back = np.linalg.inv(np.eye(states) - a / 2)
        return back @ (np.eye(states) + a / 2), back @ b
    # The exponential of [[A, B], [0, 0]] holds both, even where A has no inverse.
    both: Tensor = expm(np.pad(np.concatenate([a, b], 2), ((0, 0), (0, inputs), (0, 0))))
    return both[:, :states, :states], both[:, :states, states:]


def _selective_scan(
    *operands: Tensor, operandSegmentSizes: Sequence[int], **_: object
) -> tuple[Tensor, Tensor]:
    x, dt, a, b, c, skip, state, *rest = operands
    blend, angle = (rest.pop(0) if present else None for present in operandSegmentSizes[-2:])
    channels, heads, groups = map(int, (x.shape[-1], dt.shape[-1], b.shape[-2]))
    head: Tensor = np.repeat(np.arange(heads), channels // heads)
    group: Tensor = np.repeat(np.arange(groups), channels // groups)
    h, last = (state, state) if blend is None else (state[..., 0, :, :], state[..., 1, :, :])
    y = np.empty(x.shape, np.float32)
    for t in range(x.shape[-3]):
        step, given = dt[..., t, head, None], x[..., t, :, :, None]
        into, out_of = (value[..., t, :, :, :].take(group, -2) for value in (b, c))
        if blend is None:
            added = dot(step[..., None, :, :] * given, into, -3)
        else:
            now = blend[..., t, head, None] * step
            h, last = h + (step - now) * last, dot(given, into, -3)
            added = now * last
        if angle is not None:
            cos, sin = (_rounded(f, step * angle[..., t, head, :]) for f in (np.cos, np.sin))
            h = _turned(h.reshape(*h.shape[:-1], -1, 2), cos, -sin).reshape(h.shape)
        h = _rounded(np.exp, step * (a[head] if a.ndim == 2 else a[..., t, head, :])) * h + added
        y[..., t, :, :] = dot(h[..., None, :, :], out_of) + skip * given[..., 0]
    return y, h if blend is None else np.stack([h, last], -3)


_ELEMENTWISE: dict[str, Kernel] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "fmod": np.fmod,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "greater": np.greater,
    "equal": np.equal,
    "select": np.where,
    "abs": np.abs,
    "floor": np.floor,
    "round": np.rint,
    "to_int8": _to_int8,
    "relu": _relu,
}
_FUNCTIONS: dict[str, Kernel] = {
    "pow": np.power,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "erf": _erf,
    "sigmoid": _sigmoid,
    "silu": _silu,
    "gelu": _gelu,
    "softplus": _softplus,
}
KERNELS: dict[str, Kernel] = {
    **{f"nn.{name}": _each(function) for name, function in _ELEMENTWISE.items()},
    **{f"nn.{name}": _wide(function) for name, function in _FUNCTIONS.items()},
    "nn.linear": _wide(_linear),
    "nn.matmul": _wide(np.matmul),
    "nn.conv2d": _conv2d,
    "nn.sum_pool2d": _sum_pool2d,
    "nn.avg_pool2d": _avg_pool2d,
    "nn.max_pool2d": _max_pool2d,
    "nn.reduce_sum": _reduce_sum,
    "nn.reduce_max": _reduce_max,
    "nn.softmax": _softmax,
    "nn.reshape": _reshape,
    "nn.broadcast": np.broadcast_to,
    "nn.transpose": _transpose,
    "nn.slice": _slice,
    "nn.concat": _concat,
    "nn.gather": _gather,
    "ssm.causal_conv": _causal_conv,
    "ssm.scan": _scan,
    "ssm.discretise": _discretise,
    "ssm.selective_scan": _selective_scan,
}


def evaluate(name: str, operands: Sequence[Tensor], keywords: dict[str, Any]) -> list[Tensor]:
    """The results of the op called `name`, in float32."""
    with np.errstate(all="ignore"):
        results: Any = KERNELS[name](*operands, **keywords)
        several: Sequence[Tensor] = results if name.startswith("ssm.") else [results]
        return [np.asarray(result, np.float32) for result in several]
