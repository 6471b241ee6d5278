"""ATen's products, windows and normalisations."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..tracing import functions, windows
from ..tracing.functions import affine, matmul, normalise, scaled
from ..tracing.indexing import take, unsqueeze
from ..tracing.terms import Term
from ..tracing.windows import Resizing, Slide
from .arithmetic import Converter

Sizes: TypeAlias = Sequence[int] | int
Optional: TypeAlias = Term | None
_TRAINING = "it uses the statistics of the batch; export the model after calling eval()"


def _each(sizes: Sizes, rank: int) -> list[int]:
    return np.broadcast_to(sizes, rank).tolist()


def _slides(
    rank: int, size: Sizes, stride: Sizes, padding: Sizes | str, dilation: Sizes
) -> list[Slide]:
    pads = 0 if isinstance(padding, str) else padding
    columns = (_each(sizes, rank) for sizes in (size, stride or size, pads, pads, dilation))
    slides = [Slide(*column) for column in zip(*columns, strict=True)]
    if padding == "same":
        return [replace(s, before=(s.extent - 1) // 2, after=s.extent // 2) for s in slides]
    return slides


def _convolution(
    x: Term, weight: Term, bias: Optional, stride: Sizes, padding: Sizes | str, dilation: Sizes,
    transposed: bool, output_padding: Sizes, groups: int,
) -> Term:  # fmt: skip
    rank, batch = weight.ndim - 2, x if x.ndim == weight.ndim else unsqueeze(x, [0])
    slides = _slides(rank, weight.shape[2:], stride, padding, dilation)
    if transposed:
        extras = zip(slides, _each(output_padding, rank), strict=True)
        slides = [replace(s, after=s.after - extra) for s, extra in extras]
    convolve = windows.convolve_transposed if transposed else windows.convolve
    y = convolve(batch, weight, bias, slides, groups)
    return y.reshape(y.shape[-x.ndim :])


def _conv(
    x: Term, weight: Term, bias: Optional = None, stride: Sizes = 1, padding: Sizes | str = 0,
    dilation: Sizes = 1, groups: int = 1,
) -> Term:  # fmt: skip
    return _convolution(x, weight, bias, stride, padding, dilation, False, 0, groups)


def _conv_transpose(
    x: Term, weight: Term, bias: Optional = None, stride: Sizes = 1, padding: Sizes = 0,
    output_padding: Sizes = 0, groups: int = 1, dilation: Sizes = 1,
) -> Term:  # fmt: skip
    return _convolution(x, weight, bias, stride, padding, dilation, True, output_padding, groups)


def _max_pool(
    rank: int, x: Term, size: Sizes, stride: Sizes = (), padding: Sizes = 0, dilation: Sizes = 1,
    ceil_mode: bool = False,
) -> Term:  # fmt: skip
    return windows.pool("max", x, _slides(rank, size, stride, padding, dilation), ceil_mode)


def _avg_pool(
    rank: int, x: Term, size: Sizes, stride: Sizes = (), padding: Sizes = 0,
    ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: int | None = None,
) -> Term:  # fmt: skip
    slides = _slides(rank, size, stride, padding, 1)
    if divisor_override:
        return windows.pool("sum", x, slides, ceil_mode) / float(divisor_override)
    return windows.pool("avg", x, slides, ceil_mode, count_include_pad)


def _adaptive_pool(kind: str, rank: int, x: Term, size: Sizes) -> Term:
    return windows.adaptive_pool(kind, x, _each(size, rank))


def _first_of_several(convert: Converter, *args: Any) -> tuple[Term]:
    """Convert an op whose other results, indices or statistics, only serve training."""
    return (convert(*args),)


def _batch_norm(
    x: Term, weight: Optional, bias: Optional, mean: Term, var: Term, training: bool,
    momentum: float, eps: float, cudnn_enabled: bool = False,
) -> Term:  # fmt: skip
    if training:
        raise ValueError(f"{_TRAINING}, and keep track_running_stats on")
    return functions.batch_norm(x, weight, bias, mean, var, eps)


def _frozen_batch_norm(
    x: Term, weight: Optional, bias: Optional, mean: Term, var: Term, _: float, eps: float
) -> tuple[Term]:
    return (functions.batch_norm(x, weight, bias, mean, var, eps),)


def _untracked_batch_norm(x: Term, weight: Optional, bias: Optional, *rest: Any) -> tuple[Term]:
    """What an instance norm decomposes into: a batch of one, and no running statistics."""
    if len(rest) != 3 or x.shape[0] != 1:
        raise ValueError(_TRAINING)
    return (functions.group_norm(x, x.shape[1], weight, bias, rest[-1]),)


def _instance_norm(
    x: Term, weight: Optional, bias: Optional, mean: Any, var: Any, use_input_stats: bool,
    momentum: float, eps: float, cudnn_enabled: bool,
) -> Term:  # fmt: skip
    if use_input_stats:
        return functions.group_norm(x, x.shape[1], weight, bias, eps)
    return functions.batch_norm(x, weight, bias, mean, var, eps)


def _layer_norm(
    x: Term, shape: Sequence[int], weight: Optional = None, bias: Optional = None,
    eps: float = 1e-5, cudnn_enable: bool = True,
) -> Term:  # fmt: skip
    return affine(normalise(x, range(-len(shape), 0), eps), weight, bias)


def _rms_norm(x: Term, shape: Sequence[int], weight: Optional = None, eps: Any = None) -> Term:
    eps = float(np.finfo(x.dtype).eps) if eps is None else eps
    return affine(normalise(x, range(-len(shape), 0), eps, centre=False), weight, None)


def _group_norm(
    x: Term, groups: int, weight: Optional = None, bias: Optional = None, eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Term:  # fmt: skip
    return functions.group_norm(x, groups, weight, bias, eps)


def _native_group_norm(x: Term, weight: Optional, bias: Optional, *sizes: Any) -> tuple[Term]:
    *_, groups, eps = sizes
    return (functions.group_norm(x, groups, weight, bias, eps),)


def _add_product(bias: Term, x: Term, y: Term, beta: float = 1, alpha: float = 1) -> Term:
    product = scaled(matmul(x, y), alpha)
    return product + scaled(bias, beta) if beta else product


def _attention(
    q: Term, k: Term, v: Term, attn_mask: Optional = None, dropout_p: float = 0,
    is_causal: bool = False, scale: float | None = None, enable_gqa: bool = False,
) -> Term:  # fmt: skip
    if dropout_p:
        raise ValueError("it drops weights at random; export the model after calling eval()")
    if enable_gqa:
        heads = q.shape[-3]
        k, v = (take(x, np.arange(heads) * x.shape[-3] // heads, -3) for x in (k, v))
    mask = q.lift(np.tri(q.shape[-2], k.shape[-2], dtype=bool)) if is_causal else attn_mask
    return functions.attention(q, k, v, mask, scale)


def _resized_axes(x: Term, size: Sequence[int] | None, scales: Any) -> list[tuple[int, int, float]]:
    """Each axis with its new length and its scale. Scales come as a list, or one by one."""
    scales = scales[0] if scales and scales[0].__class__ is list else [*scales, None, None, None]
    counts = size or [int(n * scale) for n, scale in zip(x.shape[2:], scales, strict=True)]
    return [(k + 2, n, scales[k] or n / x.shape[k + 2]) for k, n in enumerate(counts)]


def _nearest(offset: float, x: Term, size: Sequence[int] | None, *scales: Any) -> Term:
    axes = _resized_axes(x, size, scales)
    # PyTorch's own rounding decides between neighbours, and so does its shortcut for small images.
    is_small = not offset and len(axes) == 2 and sum(count for _, count, _ in axes) <= 128
    for axis, count, scale in axes:
        length = x.shape[axis]
        step = length / count if is_small and count in (length, 2 * length) else 1 / scale
        at = (np.arange(count, dtype=np.float32) + offset) * np.float32(step)
        x = take(x, np.minimum(at.astype(np.int64), length - 1), axis)
    return x


def _interpolate(
    mode: str, x: Term, size: Sequence[int] | None, align_corners: bool, *scales: Any
) -> Term:
    how = Resizing(mode, "align_corners" if align_corners else "half_pixel")
    for axis, count, scale in _resized_axes(x, size, scales):
        x = x if mode == "linear" and count == x.shape[axis] else how.along(x, axis, count, scale)
    return x


def _einsum(equation: str, tensors: Sequence[Term], path: Any = None) -> Term:
    return functions.einsum(equation, tensors)


def _outer(x: Term, y: Term) -> Term:
    return unsqueeze(x, [1]) * y


def _by_rank(rank: int) -> dict[str, Converter]:
    average, greatest = (partial(_adaptive_pool, kind, rank) for kind in ("avg", "max"))
    return {
        f"_upsample_nearest_exact{rank}d": partial(_nearest, 0.5),
        f"adaptive_avg_pool{rank}d": average,
        f"adaptive_max_pool{rank}d": partial(_first_of_several, greatest),
        f"avg_pool{rank}d": partial(_avg_pool, rank),
        f"conv{rank}d": _conv,
        f"conv_transpose{rank}d": _conv_transpose,
        f"max_pool{rank}d": partial(_max_pool, rank),
        f"max_pool{rank}d_with_indices": partial(_first_of_several, partial(_max_pool, rank)),
        f"upsample_{('', 'bi', 'tri')[rank - 1]}linear{rank}d": partial(_interpolate, "linear"),
        f"upsample_nearest{rank}d": partial(_nearest, 0),
        **({f"_adaptive_avg_pool{rank}d": average} if rank > 1 else {}),
    }


CONVERTERS: dict[str, Converter] = {
    **_by_rank(1),
    **_by_rank(2),
    **_by_rank(3),
    **dict.fromkeys(("bmm", "dot", "matmul", "mm", "mv"), matmul),
    **dict.fromkeys(("addmm", "baddbmm"), _add_product),
    "_native_batch_norm_legit_no_training": _frozen_batch_norm,
    "_native_batch_norm_legit": _untracked_batch_norm,
    "batch_norm": _batch_norm,
    "convolution": _convolution,
    "einsum": _einsum,
    "group_norm": _group_norm,
    "instance_norm": _instance_norm,
    "layer_norm": _layer_norm,
    "linear": functions.linear,
    "native_batch_norm": partial(_first_of_several, _batch_norm),
    "native_group_norm": _native_group_norm,
    "native_layer_norm": partial(_first_of_several, _layer_norm),
    "outer": _outer,
    "rms_norm": _rms_norm,
    "scaled_dot_product_attention": _attention,
    "upsample_bicubic2d": partial(_interpolate, "cubic"),
}
