"""The function that an importer is writing, and its values with the types of the source model."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike
from scipy import special
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import VerifyException

from ...dialects import nn
from ...dialects.arrays import Shape, Tensor
from ...dialects.functions import function_from, name_ports
from ...dialects.tensors import Tensors
from ...interpreter.evaluation import known_value
from ...lowering.finding import Labels
from ...support.diagnostics import NmcError, file_location, node_location
from ...support.limits import MAX_ELEMENTS
from ..notes import Notes

LARGEST = float(np.finfo(np.float32).max)
# Files are not trusted to be well formed, and this is how a wrong operand or attribute shows.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, MemoryError)

Operand: TypeAlias = "Term | Tensor | float"
_Op = TypeVar("_Op", bound=Operation)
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


class Trace(Tensors):
    """The function that is being written, with notes on what f32 cannot represent in it."""

    def __init__(
        self, file: str, rows: int = 1, length: int = 0, time_axis: int | None = None
    ) -> None:
        self.length, self.time_axis = length, time_axis
        """For a model to be rolled up: the size of an open axis of time, and which it is."""
        self.labels, self.scope = Labels(), ""
        self.round: Sequence[int] = ()
        self.rounds: dict[SSAValue, Sequence[int]] = {}
        """The round of the source's loop in which each value may have been made."""
        self.firsts: dict[SSAValue, Tensor] = {}
        """For a value that a loop carries into its next round, what the loop began with."""
        self.file, self.rows, self.block = file, rows, Block()
        super().__init__(InsertPoint.at_end(self.block), file_location(file))
        self.inputs: dict[str, np.dtype[Any]] = {}
        self.open: list[str] = []
        """The inputs whose first axis nothing has settled. It has the size `rows`."""
        self.notes = Notes()
        self.integers: set[SSAValue] = set()
        """Values whose own type holds more integers than f32 does."""
        self._infinite: list[SSAValue] = []

    def insert(self, op: _Op) -> _Op:
        if self.length:
            self.labels.scopes |= dict.fromkeys(op.results, self.scope)
            self.rounds |= dict.fromkeys(op.results if self.round else (), self.round)
        return super().insert(op)

    @contextmanager
    def node(self, name: str, op: str) -> Generator[None]:
        """Ops written inside get the node's location, and so do errors."""
        self.location = node_location(self.file, name)
        try:
            with np.errstate(all="ignore"):
                yield
        except NmcError as error:
            error.locate(self.location)
            raise
        except (VerifyException, *MALFORMED) as error:
            reason = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
            raise NmcError(f"{op}: {reason}", self.location) from None

    def argument(self, name: str, shape: Shape, dtype: DTypeLike) -> SSAValue:
        if name in self.inputs:
            raise ValueError("two inputs have this name")
        self.inputs[name] = np.dtype(dtype)
        value = self.block.insert_arg(nn.tensor(shape), len(self.block.args))
        nn.check_static([value])
        return value

    def constant(self, array: Tensor) -> SSAValue:
        if not array.size:
            raise ValueError(f"expected a tensor with elements, found shape {list(array.shape)}")
        if array.dtype.kind not in "biuf":
            raise ValueError(f"expected real numbers, found {array.dtype}")
        distinct = np.asarray(array[tuple(slice(None if step else 1) for step in array.strides)])
        values = distinct.astype(np.float32, copy=False)
        if (
            array.dtype.kind in "iu"
            and (wrong := distinct[values.astype(array.dtype) != distinct]).size
        ):
            raise ValueError(f"the integer {wrong[0]} has no exact value in f32")
        if np.isfinite(values).all():
            return self.broadcast(values, array.shape)
        if np.isnan(values).any():
            raise ValueError("a constant holds NaN")
        values, finite = np.clip(values, -LARGEST, LARGEST), np.isfinite(distinct)
        if (abs(distinct[finite]) > LARGEST).any():
            self.notes.add("huge constants", "became the largest f32 of their sign", "rounding")
        if finite.all():
            return self.broadcast(values, array.shape)
        # The IR's constants are finite.
        quotient = self.div(np.where(finite, values, np.sign(values)), finite)
        self._infinite.append(self.broadcast(quotient, array.shape))
        return self._infinite[-1]

    def finish(self, name: str, outputs: Mapping[str, SSAValue]) -> ModuleOp:
        if not outputs:
            raise NmcError("expected the model to give at least one tensor", self.file)
        function = function_from(name, self.block, list(outputs.values()))
        name_ports(function, list(self.inputs), list(outputs))
        *ops, last = self.block.ops
        function.location = last.location = file_location(self.file)
        for op in reversed(ops):
            if not any(result.uses for result in op.results):
                self.block.erase_op(op)
        for value in self._infinite:
            _refuse_as_weight(value)
        if not all(map(_only_indexes, self.integers)):
            self.notes.add("integers", f"within ±{2**24}, where f32 holds them exactly")
        module = ModuleOp([function])
        self.notes.record_in(module)
        return module


def _refuse_as_weight(infinite: SSAValue) -> None:
    """Refuse an infinite constant as the weight of a product. A mask or a bound may be one."""
    for use in infinite.uses:
        if isinstance(op := use.operation, nn.LinearOp | nn.MatmulOp | nn.Conv2dOp):
            raise NmcError("expected finite weights, found infinity", op)
        if isinstance(op, nn.ReshapeOp | nn.TransposeOp | nn.BroadcastOp):
            _refuse_as_weight(op.result)


def _only_indexes(value: SSAValue) -> bool:
    """Whether nothing but gathers reads `value`. They check their indices."""
    return all(
        _only_indexes(op.result)
        if isinstance(op := use.operation, nn.ReshapeOp)
        else isinstance(op, nn.GatherOp) and use.index == 1
        for use in value.uses
    )


def refuse_unsupported(
    counts: Mapping[str, int], file: str, hint: str, homes: Mapping[str, str] | None = None
) -> None:
    """`homes` has the first module that uses each op."""
    if counts:
        where = {op: f", in '{path}'" for op, path in (homes or {}).items() if path}
        listed = ", ".join(f"{op} ({n}{where.get(op, '')})" for op, n in sorted(counts.items()))
        raise NmcError(f"the model uses ops that nmc does not import: {listed}", file, hint=hint)


class Term:
    """A tensor of the source model: a `known` array in its own type, or an f32 value of the IR.

    Shapes, masks and indices are known, so the arithmetic on them is exact and leaves no ops.
    """

    __array_ufunc__ = None
    _word = ""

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
        value = self._traced if self.known is None else self.trace.constant(self.known)
        self.trace.labels.names |= {value: self._word} if self._word else {}
        return value

    def call(self, word: str) -> None:
        """Record the source's name for it. A later name replaces an earlier one."""
        self._word = word
        if self.known is None or "ssa" in vars(self):
            self.trace.labels.names[self.ssa] = word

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
        """An operand as a term. A Python float takes this tensor's precision."""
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
        """The value in the IR. An integer constant is rounded to a float `dtype` first."""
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
