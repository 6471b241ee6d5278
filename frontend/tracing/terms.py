"""A tensor of the source model, with the type that it has there."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from scipy import special
from xdsl.ir import SSAValue

from ...dialects import nn
from ...dialects.arrays import Shape, Tensor
from ...interpreter.evaluation import known_value
from ...support.limits import MAX_ELEMENTS
from .trace import Trace

Operand: TypeAlias = "Term | Tensor | float"
_RANK = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
_EXACT = {
    *("add", "sub", "mul", "pow", "fmod", "maximum", "minimum", "abs", "floor", "round", "relu"),
    *("select", "greater", "equal"),
}
_NUMPY: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("add", "pow", "maximum", "minimum", "abs", "exp")},
    **{name: getattr(np, name) for name in ("log", "sqrt", "sin", "cos", "tanh", "floor", "fmod")},
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "round": np.round,
    "greater": np.greater,
    "equal": np.equal,
    "select": np.where,
    "erf": special.erf,
    "sigmoid": special.expit,
}


class Term:
    """Either `known`, and then computed with numpy in its own type, or an f32 value of the IR.

    Shapes, masks and indices are known, so the arithmetic on them is exact and leaves no ops.
    """

    __array_ufunc__ = None

    def __init__(self, trace: Trace, data: Any, dtype: DTypeLike = np.float32) -> None:
        self.trace = trace
        self.known: Tensor | None = None
        if isinstance(data, SSAValue):
            self._traced: SSAValue = data  # pyright: ignore[reportUnknownMemberType]
            self.dtype: np.dtype[Any] = np.dtype(dtype)
            self.shape: Shape = nn.shape_of(self._traced)
        else:
            self.known = np.asarray(data)
            self.dtype, self.shape = self.known.dtype, self.known.shape
        if self.known is None and self.dtype == np.float64:
            trace.notes.add("float64", "values are rounded to float32", "rounding")
        elif self.dtype.kind not in _RANK or (
            self.known is None and _RANK[self.dtype.kind] > 1 and self.dtype != np.float32
        ):
            raise ValueError(f"nmc computes in float32, and cannot stand in for {self.dtype}")
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        if self.size > MAX_ELEMENTS:
            raise ValueError(f"expected at most {MAX_ELEMENTS} elements, found {list(self.shape)}")

    @staticmethod
    def input(trace: Trace, name: str, shape: Shape, dtype: DTypeLike) -> Term:
        return Term(trace, trace.argument(name, shape, dtype), dtype).unbounded()

    def unbounded(self) -> Term:
        """Record that this may hold integers too large for f32."""
        if self.known is None and self.dtype.kind in "iu" and self.dtype.itemsize > 2:
            self.trace.integers.add(self.ssa)
        return self

    @cached_property
    def ssa(self) -> SSAValue:
        return self._traced if self.known is None else self.trace.constant(self.known)

    @property
    def array(self) -> Tensor:
        """The value, for an operand that decides shapes."""
        if self.known is not None:
            return self.known
        if (value := known_value(self.ssa)) is None:
            raise ValueError("expected a constant operand, found one that depends on the input")
        return value.astype(self.dtype)

    def like(self, data: Any) -> Term:
        return Term(self.trace, data, self.dtype)

    def lift(self, x: Operand) -> Term:
        """A Python float takes this tensor's precision."""
        if isinstance(x, float):
            x = np.asarray(x, self.dtype if self.dtype.kind == "f" else np.float32)
        return x if isinstance(x, Term) else Term(self.trace, x)

    def axis(self, axis: int, extra: int = 0) -> int:
        nn.check_axis(axis, self.shape + (1,) * extra)
        return axis % (self.ndim + extra)

    def apply(self, name: str, *others: Operand) -> Term:
        """An elementwise `nn` op, on this and the other operands."""
        terms = [self, *map(self.lift, others)]
        dtype = common_type(terms[name == "select" :])
        if name not in _EXACT and _RANK[dtype.kind] < 2:
            dtype = np.dtype(np.float32)
        grows = name in ("add", "sub", "mul", "pow") and (dtype.kind != "b" or name != "mul")
        dtype = np.dtype(np.int64) if grows and dtype.kind == "b" else dtype
        if name in _NUMPY and all(term.known is not None for term in terms):
            return self.like(_NUMPY[name](*(t.array.astype(dtype, copy=False) for t in terms)))
        if grows and dtype.kind in "iu" and dtype.itemsize < 4:
            raise ValueError(f"arithmetic in {dtype} wraps round, which f32 does not")
        if dtype == np.float16:
            dtype = np.dtype(np.float32)
        value = self.trace.apply(name, *(t.ssa_as(dtype) for t in terms))
        result = Term(self.trace, value, bool if name in ("greater", "equal") else dtype)
        return result.unbounded() if grows else result

    def ssa_as(self, dtype: np.dtype[Any]) -> SSAValue:
        """An integer constant that meets floats may round, as it does in the source."""
        rounds = self.known is not None and self.dtype.kind in "iu" and dtype.kind == "f"
        return self.astype(dtype).ssa if rounds else self.ssa

    def astype(self, dtype: DTypeLike) -> Term:
        if (dtype := np.dtype(dtype)) == self.dtype:
            return self
        if self.known is not None:
            return self.like(self.known.astype(dtype))
        if dtype.kind == "b":
            return ~self.equals(0)
        wraps = dtype.kind == "u" or (dtype.kind == "i" and dtype.itemsize < 4)
        if wraps and not np.can_cast(self.dtype, dtype):
            raise ValueError(f"a cast from {self.dtype} to {dtype} wraps round, which f32 does not")
        whole = self.trunc() if dtype.kind == "i" and self.dtype.kind == "f" else self
        return Term(self.trace, whole.ssa, dtype)

    def trunc(self) -> Term:
        return (self < 0).where(-(-self).apply("floor"), self.apply("floor"))

    def equals(self, other: Operand) -> Term:
        return self.apply("equal", other)

    def where(self, if_true: Operand, if_false: Operand) -> Term:
        like = next((x for x in (if_true, if_false) if isinstance(x, Term)), self)
        return self.apply("select", like.lift(if_true), like.lift(if_false))

    def __add__(self, other: Operand) -> Term:
        return self.apply("add", other)

    def __sub__(self, other: Operand) -> Term:
        return self.apply("sub", other)

    def __mul__(self, other: Operand) -> Term:
        return self.apply("mul", other)

    def __truediv__(self, other: Operand) -> Term:
        return self.apply("div", other)

    def __neg__(self) -> Term:
        return self * -1

    def __gt__(self, other: Operand) -> Term:
        return self.apply("greater", other)

    def __lt__(self, other: Operand) -> Term:
        return self.lift(other).apply("greater", self)

    def __ge__(self, other: Operand) -> Term:
        return (self > other) | self.equals(other)

    def __le__(self, other: Operand) -> Term:
        return self.lift(other) >= self

    def __and__(self, other: Operand) -> Term:
        return self._truth().apply("minimum", self.lift(other)._truth())

    def __or__(self, other: Operand) -> Term:
        return self._truth().apply("maximum", self.lift(other)._truth())

    def __invert__(self) -> Term:
        return self._truth().equals(0)

    def _truth(self) -> Term:
        if self.dtype.kind != "b":
            raise ValueError(f"expected truth values, found {self.dtype}")
        return self

    def reshape(self, shape: Sequence[int]) -> Term:
        if self.known is None:
            return self.like(self.trace.reshape(self.ssa, shape))
        return self if tuple(shape) == self.shape else self.like(self.known.reshape(shape))

    def broadcast(self, shape: Sequence[int]) -> Term:
        if 0 in shape:
            return self.like(np.zeros(shape, self.dtype))
        if self.known is None:
            return self.like(self.trace.broadcast(self.ssa, shape))
        return self.like(np.broadcast_to(self.known, shape))

    def transpose(self, order: Sequence[int]) -> Term:
        if self.known is None:
            return self.like(self.trace.transpose(self.ssa, order))
        return self.like(self.known.transpose(order))

    def swap(self, first: int = -2, second: int = -1) -> Term:
        order, first, second = list(range(self.ndim)), self.axis(first), self.axis(second)
        order[first], order[second] = second, first
        return self.transpose(order)

    def slice(self, axis: int, start: int | None, stop: int | None, step: int = 1) -> Term:
        index = (*[slice(None)] * self.axis(axis), slice(start, stop, step))
        if self.known is not None:
            return self.like(self.known[index])
        if not (outline := np.broadcast_to(np.zeros((), self.dtype), self.shape)[index]).size:
            return self.like(outline)
        return self.like(self.trace.slice(self.ssa, axis, start, stop, step))

    def resized(self, axis: int, *sizes: int) -> Shape:
        """The shape, with `sizes` in place of one axis."""
        axis = self.axis(axis)
        return (*self.shape[:axis], *sizes, *self.shape[axis + 1 :])


def common_type(terms: Sequence[Term]) -> np.dtype[Any]:
    """Floats win over integers of any width, as in PyTorch. ONNX does not mix types."""
    top = max(_RANK[term.dtype.kind] for term in terms)
    return np.result_type(*(term.dtype for term in terms if _RANK[term.dtype.kind] == top))
