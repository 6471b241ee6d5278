"""ONNX's products, windows and normalisations."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..tracing import functions, indexing, windows
from ..tracing.functions import power, reciprocal, scaled
from ..tracing.terms import Term
from ..tracing.windows import Resizing, Slide
from .reading import Converter, Node


def _gemm(n: Node) -> Term:
    x, weight = n[0].swap() if n.get("transA") else n[0], n[1] if n.get("transB") else n[1].swap()
    y = scaled(functions.linear(x, weight), n.get("alpha", 1.0))
    return y if n.optional(2) is None else y + scaled(n[2], n.get("beta", 1.0))


def _plain_slides(n: Node, sizes: Sequence[int]) -> list[Slide]:
    rank = len(sizes)
    pads = n.get("pads") or [0] * 2 * rank
    strides, dilations = (n.get(key) or [1] * rank for key in ("strides", "dilations"))
    columns = zip(sizes, strides, pads[:rank], pads[rank:], dilations, strict=True)
    return [Slide(*column) for column in columns]


def _shared(n: Node, slide: Slide, total: int) -> Slide:
    before = total // 2 if n.get("auto_pad") == "SAME_UPPER" else total - total // 2
    return replace(slide, before=before, after=total - before)


def _slides(n: Node, sizes: Sequence[int], crops: bool = False) -> list[Slide]:
    """The window's movement along each axis. If `SAME` leaves too much, a pool `crops` it."""
    slides = _plain_slides(n, sizes)
    if not n.get("auto_pad", "").startswith("SAME"):
        return slides
    for axis, (s, length) in enumerate(zip(slides, n[0].shape[2:], strict=True)):
        total = (length - 1) // s.stride * s.stride + s.extent - length
        cut = (-total - (n.get("auto_pad") == "SAME_LOWER")) // 2
        slides[axis] = _shared(n, s, total) if total >= 0 else replace(s, before=-cut * crops)
    return slides


def _pool_slides(n: Node) -> list[Slide]:
    return _slides(n, n.attributes["kernel_shape"], crops=True)


def _conv(n: Node) -> Term:
    return windows.convolve(
        n[0], n[1], n.optional(2), _slides(n, n[1].shape[2:]), n.get("group", 1)
    )


def _conv_transpose(n: Node) -> Term:
    slides, lengths = _plain_slides(n, n[1].shape[2:]), n[0].shape[2:]
    wanted, extras = n.get("output_shape"), n.get("output_padding") or [0] * len(slides)
    for axis, (s, length, extra) in enumerate(zip(slides, lengths, extras, strict=True)):
        if wanted or n.get("auto_pad", "").startswith("SAME"):
            size = wanted[axis - len(slides)] if wanted else length * s.stride
            total = (length - 1) * s.stride + s.extent + extra - size
            short = replace(s, before=0, after=total if wanted else 0)
            s = _shared(n, s, total) if total >= 0 else short
        slides[axis] = replace(s, after=s.after - extra)
    return windows.convolve_transposed(n[0], n[1], n.optional(2), slides, n.get("group", 1))


def _pool(kind: str, n: Node, x: Term | None = None) -> Term:
    slides = _pool_slides(n)
    ceil = bool(n.get("ceil_mode")) and not n.get("auto_pad", "").startswith("SAME")
    return windows.pool(kind, x or n[0], slides, ceil, bool(n.get("count_include_pad")))


def _max_pool(n: Node) -> tuple[Term, ...]:
    x, y = n[0], _pool("max", n)
    if n.outputs == 1:
        return (y,)
    image, slides = x.shape[2:], _pool_slides(n)
    taps = [
        s.taps(size, ceil=True)[:count]
        for s, size, count in zip(slides, image, y.shape[2:], strict=True)
    ]
    # A tap in the padding repeats one that is not.
    taps = [
        np.where((t >= 0) & (t < size), t, np.where(t < size, t, 0).max(1, keepdims=True))
        for t, size in zip(taps, image, strict=True)
    ]
    grid = np.ix_(*(t.reshape(-1) for t in taps))
    shape = [size for t in taps for size in t.shape]
    order = [*range(0, len(shape), 2), *range(1, len(shape), 2)]
    read, told = (
        np.ravel_multi_index(grid, image, order=layout)
        .reshape(shape)
        .transpose(order)
        .reshape(*y.shape[2:], -1)
        for layout in ("C", "F" if n.get("storage_order") else "C")
    )
    found = indexing.take(x.reshape((*x.shape[:2], -1)), read, 2).equals(y.reshape((*y.shape, 1)))
    starts = np.arange(0, x.size, math.prod(image)).reshape(*x.shape[:2], *[1] * len(image))
    return y, functions.reduce("min", found.where(told, math.prod(image)), -1) + starts


def _lp_pool(n: Node) -> Term:
    order = float(n.get("p", 2))
    return power(_pool("sum", n, power(n[0].apply("abs"), order)), 1 / order)


def _global_pool(kind: str, n: Node) -> Term:
    return functions.reduce(kind, n[0], range(2, n[0].ndim), keep=True)


def _batch_norm(n: Node) -> Term:
    if n.is_training(n.get("training_mode")) or n.outputs > 1:
        raise ValueError("it is in training mode; export the model after calling eval()")
    # Before opset 9, each position could have its own statistics.
    x = n[0] if n.get("spatial", 1) else n[0].reshape((n[0].shape[0], -1))
    weight, bias, mean, var = (n[k].reshape([-1]) for k in range(1, 5))
    y = functions.batch_norm(x, weight, bias, mean, var, n.get("epsilon", 1e-5))
    return y.reshape(n[0].shape)


def _layer_norm(centre: bool, n: Node) -> tuple[Term, ...]:
    x, eps = n[0], n.get("epsilon", 1e-5)
    axes = range(x.axis(n.get("axis", -1)), x.ndim)
    y = functions.affine(functions.normalise(x, axes, eps, centre), n[1], n.optional(2))
    if n.outputs == 1:
        return (y,)
    deviation = (functions.variance(x, axes, 0, True) + eps).apply("sqrt")
    return y, functions.reduce("mean", x, axes, True), reciprocal(deviation)


def _group_norm(n: Node) -> Term:
    channels = n[0].shape[1]
    # Before opset 21 the scale and the bias were per group.
    weight, bias = (
        indexing.take(t, np.arange(channels) * t.size // channels, 0) for t in (n[1], n[2])
    )
    return functions.group_norm(
        n[0], n.get("num_groups", channels), weight, bias, n.get("epsilon", 1e-5)
    )


def _lp_norm(n: Node) -> Term:
    norm = functions.vector_norm(n[0], n.get("p", 2), n.get("axis", -1), True)
    return n[0] / norm.equals(0).where(1.0, norm)


def _local_response(n: Node) -> Term:
    x, size = n[0], n.attributes["size"]
    offsets = np.arange(x.shape[1]) - np.arange(x.shape[1])[:, None]
    total = windows.mix(x * x, (offsets >= -((size - 1) // 2)) & (offsets <= size // 2), 1)
    return x / power(
        total * (n.get("alpha", 1e-4) / size) + n.get("bias", 1.0), n.get("beta", 0.75)
    )


def _resize(n: Node) -> Term:
    x, old = n[0], n.opset < 11
    how = Resizing(
        n.get("mode", "nearest"),
        n.get("coordinate_transformation_mode", "asymmetric" if old else "half_pixel"),
        n.get("nearest_mode", "simple" if old else "round_prefer_floor"),
        n.get("cubic_coeff_a", -0.75),
        bool(n.get("antialias")),
        bool(n.get("exclude_outside")),
    )
    axes: Sequence[int] = n.get("axes", range(x.ndim))
    lengths = [x.shape[axis] for axis in axes]
    if sizes := n.setting(3):
        scales = [
            float(np.float32(size / length)) for size, length in zip(sizes, lengths, strict=True)
        ]
        if (policy := n.get("keep_aspect_ratio_policy", "stretch")) != "stretch":
            scales = [(min if policy == "not_larger" else max)(scales)] * len(scales)
            sizes = [math.floor(np.float32(scales[0] * length) + 0.5) for length in lengths]
    else:
        scales = n.setting(1 if old else 2, "scales")
        sizes = [
            int(np.float32(scale) * length) for scale, length in zip(scales, lengths, strict=True)
        ]
    crops = n.setting(1) if how.coordinates == "tf_crop_and_resize" else None
    if sizes == lengths and not crops:
        return x
    for k, (axis, size, scale) in enumerate(zip(axes, sizes, scales, strict=True)):
        if crops:
            x = how.crop(x, axis, size, crops[k :: len(sizes)], n.get("extrapolation_value", 0.0))
        else:
            x = how.along(x, axis, size, scale)
    return x


CONVERTERS: dict[str, Converter] = {
    "AveragePool": partial(_pool, "avg"),
    "BatchNormalization": _batch_norm,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "Einsum": lambda n: functions.einsum(n.attributes["equation"], n.inputs),
    "Gemm": _gemm,
    "GlobalAveragePool": partial(_global_pool, "mean"),
    "GlobalMaxPool": partial(_global_pool, "max"),
    "GroupNormalization": _group_norm,
    "InstanceNormalization": _group_norm,
    "LRN": _local_response,
    "LayerNormalization": partial(_layer_norm, True),
    "LpNormalization": _lp_norm,
    "LpPool": _lp_pool,
    "MatMul": lambda n: functions.matmul(n[0], n[1]),
    "MaxPool": _max_pool,
    "RMSNormalization": partial(_layer_norm, False),
    "Resize": _resize,
    "Upsample": _resize,
}
