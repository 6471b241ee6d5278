"""ONNX's ops that make, move and pick elements."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..tracing import indexing
from ..tracing.functions import quotient
from ..tracing.terms import Term
from .reading import Converter, Node, dtype_of


def _constant(n: Node) -> Term:
    ((key, value),) = n.attributes.items()
    types = {
        "value": None,
        "value_float": "f4",
        "value_floats": "f4",
        "value_int": "i8",
        "value_ints": "i8",
    }
    return n.constant(np.asarray(value, types[key]))


def _filled(n: Node) -> Term:
    return n.constant(np.broadcast_to(n.get("value", np.float32(0)).reshape(()), n.setting(0)))


def _range(n: Node) -> Term:
    start, limit, step = (n.number(index) for index in range(3))
    return n.constant(
        (start + step * np.arange(math.ceil((limit - start) / step))).astype(n[0].dtype)
    )


def _eye(n: Node) -> Term:
    dtype = dtype_of(n.get("dtype")) if n.get("dtype") else n[0].dtype
    return n.constant(np.eye(n[0].shape[0], n[0].shape[1], n.get("k", 0), dtype))


def _reshape(n: Node) -> Term:
    sizes = enumerate(n.setting(1, "shape"))
    return n[0].reshape(
        [size if size or n.get("allowzero") else n[0].shape[k] for k, size in sizes]
    )


def _flatten(n: Node) -> Term:
    shape, axis = n[0].shape, n.get("axis", 1)
    return n[0].reshape((math.prod(shape[:axis]), math.prod(shape[axis:])))


def _slice(n: Node) -> Term:
    x, starts, ends = n[0], n.setting(1, "starts"), n.setting(2, "ends")
    axes, steps = n.setting(3, "axes", range(len(starts))), n.setting(4, "", [1] * len(starts))
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # To onnxruntime the greatest integer means the far end, in either direction.
        end = None if end in (2**31 - 1, 2**63 - 1) else end
        x = x.slice(axis, max(start, -x.shape[x.axis(axis)]), end, step)
    return x


def _split(n: Node) -> tuple[Term, ...]:
    axis = int(n.get("axis", 0))
    parts = indexing.split(n[0], n.setting(1, "split") or -(-n[0].shape[axis] // n.outputs), axis)
    return (*parts, *[n[0].slice(axis, 0, 0)] * (n.outputs - len(parts)))


def _split_to_sequence(n: Node) -> list[Term]:
    parts = indexing.split(n[0], n.setting(1, "", 1), axis := n.get("axis", 0))
    keep = n.optional(1) or n.get("keepdims", 1)
    return parts if keep else [indexing.squeeze(part, [axis]) for part in parts]


def _join_sequence(n: Node) -> Term:
    join = indexing.stack if n.get("new_axis") else indexing.concat
    return join(n.inputs[0], n.attributes["axis"])


def _pad(n: Node) -> Term:
    x, pads = n[0], n.setting(1, "pads")
    widths, half = [(0, 0)] * x.ndim, len(pads) // 2
    for axis, *sides in zip(n.setting(3, "", range(x.ndim)), pads[:half], pads[half:], strict=True):
        widths[axis] = sides[0], sides[1]
    return indexing.pad(x, widths, n.get("mode", "constant"), n.optional(2) or n.get("value", 0))


def _gather_nd(x: Term, indices: Term, batch_axes: int = 0) -> Term:
    grid = [x.lift(g) for g in np.indices(indices.shape[:-1], sparse=True)[:batch_axes]]
    columns = [indexing.take(indices, np.array(k), -1) for k in range(indices.shape[-1])]
    return indexing.pick(x, grid + columns)


def _scatter(find: Callable[[Term, Node], Term]) -> Converter:
    def convert(n: Node) -> Term:
        x, positions = n[0], find(indexing.places(n[0]), n).array
        if (how := n.get("reduction", "none")) == "none":
            return indexing.put(x, positions, n[2])
        op = {"add": "add", "mean": "add", "mul": "mul", "max": "maximum", "min": "minimum"}[how]
        y = indexing.accumulate_at(op, x, positions, n[2])
        if how != "mean":
            return y
        counts = 1 + np.bincount(positions.reshape(-1), minlength=x.size).reshape(x.shape)
        return y / counts if x.dtype.kind == "f" else quotient(y, counts, floor=True)

    return convert


def _one_hot(n: Node) -> Term:
    depth, axis = int(n.number(1)), n[0].axis(n.get("axis", -1), 1)
    indices = indexing.unsqueeze(n[0].astype(np.int64), [axis])
    classes = np.arange(depth).reshape(-1, *[1] * (n[0].ndim - axis))
    off, on = indexing.split(n[2], 1, 0)
    return (indices.equals(classes) | indices.equals(classes - depth)).where(on, off)


def _dropout(n: Node) -> tuple[Term, Term]:
    if n.is_training(n.number(2)) and n.number(1, "ratio", 0.5):
        raise ValueError("it is in training mode; export the model after calling eval()")
    return n[0], n.constant(np.broadcast_to(True, n[0].shape))


def _blocks(move: Callable[[Term, int, bool], Term]) -> Converter:
    return lambda n: move(n[0], n.attributes["blocksize"], n.get("mode") == "CRD")


def _integers(n: Node, values: Any) -> Term:
    return n.constant(np.array(values, np.int64))


CONVERTERS: dict[str, Converter] = {
    "Concat": lambda n: indexing.concat(n.inputs, n.attributes["axis"]),
    "ConcatFromSequence": _join_sequence,
    "Constant": _constant,
    "ConstantOfShape": _filled,
    "DepthToSpace": _blocks(indexing.depth_to_space),
    "Dropout": _dropout,
    "Expand": lambda n: indexing.expand(n[0], n.setting(1)),
    "EyeLike": _eye,
    "Flatten": _flatten,
    "Gather": lambda n: indexing.take(n[0], n[1], n.get("axis", 0)),
    "GatherElements": lambda n: indexing.take_along(n[0], n[1], n.get("axis", 0)),
    "GatherND": lambda n: _gather_nd(n[0], n[1], n.get("batch_dims", 0)),
    "Identity": lambda n: n.inputs[0],
    "NonZero": lambda n: _integers(n, np.nonzero(n[0].array)),
    "OneHot": _one_hot,
    "Pad": _pad,
    "Range": _range,
    "Reshape": _reshape,
    "ScatterElements": _scatter(lambda x, n: indexing.take_along(x, n[1], n.get("axis", 0))),
    "ScatterND": _scatter(lambda x, n: _gather_nd(x, n[1])),
    "SequenceAt": lambda n: n.inputs[0][n.number(1)],
    "SequenceConstruct": lambda n: list(n.inputs),
    "Shape": lambda n: _integers(n, n[0].shape[n.get("start") : n.get("end")]),
    "Size": lambda n: _integers(n, n[0].size),
    "Slice": _slice,
    "SpaceToDepth": _blocks(indexing.space_to_depth),
    "Split": _split,
    "SplitToSequence": _split_to_sequence,
    "Squeeze": lambda n: indexing.squeeze(n[0], n.setting(1, "axes")),
    "Tile": lambda n: indexing.tile(n[0], n.setting(1)),
    "Transpose": lambda n: n[0].transpose(n.get("perm", range(n[0].ndim)[::-1])),
    "Trilu": lambda n: indexing.triangle(n[0], n.number(1, "", 0), bool(n.get("upper", 1))),
    "Unsqueeze": lambda n: indexing.unsqueeze(n[0], np.ravel(n.setting(1, "axes")).tolist()),
}
