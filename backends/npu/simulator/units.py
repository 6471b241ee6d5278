"""What each unit does to the data."""

from collections.abc import Sequence

import numpy as np

from ....dialects import npu
from ....dialects.arrays import Tensor
from ....interpreter import kernels
from .memory import Fault


def write(destination: Tensor, values: Tensor) -> None:
    if destination.dtype.kind == "i" and values.dtype != destination.dtype:
        limits = np.iinfo(destination.dtype)
        fits = (values >= limits.min) & (values <= limits.max) & (values == np.rint(values))
        if not np.all(fits):
            raise Fault(f"overflow: {np.extract(~fits, values)[0]:g} does not fit {limits.dtype}")
    destination[...] = values


def copy(source: Tensor, destination: Tensor) -> None:
    destination[...] = source


def fill(value: str, destination: Tensor) -> None:
    lowest = np.iinfo(destination.dtype).min if destination.dtype.kind == "i" else -np.inf
    destination[...] = 0 if value == "zero" else lowest


def matmul(accumulate: bool, lhs: Tensor, rhs: Tensor, destination: Tensor) -> None:
    # Doubles hold any sum of int8 products exactly, and multiply far faster than integers.
    kind = np.float64 if destination.dtype.kind == "i" else np.float32
    right = rhs.astype(kind).reshape(-1, rhs.shape[-1])
    product = (lhs.astype(kind, "C").reshape(-1, len(right)) @ right).reshape(destination.shape)
    write(destination, product + destination if accumulate else product)


def vector(steps: Sequence[npu.Step], *views: Tensor) -> None:
    values = [source.astype(np.float32, copy=False) for source in views[:-1]]
    for name, operands in steps:
        given = [values[x] if isinstance(x, int) else np.array(x, np.float32) for x in operands]
        values.append(np.asarray(kernels.KERNELS[f"nn.{name}"](*given), np.float32))
    write(views[-1], values[-1])


def reduce(kind: str, *views: Tensor) -> None:
    *sources, destination = views
    axes = tuple(range(destination.ndim, sources[0].ndim))
    if kind == "max":
        write(destination, np.asarray(sources[0].max(axes)))
    else:
        write(
            destination, kernels.dot(sources[0], sources[1] if sources[1:] else np.ones(()), axes)
        )
