"""`arith` and `math` ops on numpy values. Integers wrap, and `i1` is numpy's bool."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, IntegerAttr, i1
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.hints import isa

from ..dialects.arrays import Array, Tensor
from ..dialects.loops import dtype_of
from ..dialects.neuron import NeuronModel
from ..dialects.neuron.models import Step
from ..dialects.scalar import predicate_of
from ..support.diagnostics import NmcError

Function: TypeAlias = Callable[..., Any]


def _unsigned(x: Tensor) -> Tensor:
    return x if x.dtype == np.bool_ else x.view(f"u{x.itemsize}")


def _on_unsigned(function: Function) -> Function:
    def apply(a: Tensor, b: Tensor) -> Tensor:
        return function(_unsigned(a), _unsigned(b)).view(a.dtype)

    return apply


def _divide_toward_zero(a: Tensor, b: Tensor) -> Tensor:
    return (a - np.fmod(a, b)) // b


def _divide_upward(a: Tensor, b: Tensor) -> Tensor:
    return a // b + (a % b != 0)


def _multiply_add(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return (a.astype(np.float64) * b + c).astype(a.dtype)


def softmax(x: Tensor, axis: int) -> Tensor:
    x = x.astype(np.float32, copy=False)
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def _erf(x: Tensor) -> Tensor:
    return np.vectorize(math.erf, [x.dtype])(x)


def _set_bits(x: Tensor) -> Tensor:
    return np.bitwise_count(_unsigned(x)).astype(x.dtype)


def _trailing_zeros(x: Tensor) -> Tensor:
    return _set_bits(~x & (x - 1))


_FUNCTIONS: dict[str, Function] = {
    "arith.addi": np.add,
    "arith.addf": np.add,
    "arith.subi": np.subtract,
    "arith.subf": np.subtract,
    "arith.muli": np.multiply,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.negf": np.negative,
    "arith.divsi": _divide_toward_zero,
    "arith.floordivsi": np.floor_divide,
    "arith.ceildivsi": _divide_upward,
    "arith.ceildivui": _on_unsigned(_divide_upward),
    "arith.minui": _on_unsigned(np.minimum),
    "arith.maxui": _on_unsigned(np.maximum),
    "arith.minnumf": np.fmin,
    "arith.maxnumf": np.fmax,
    "math.log": np.log,
    "math.ceil": np.ceil,
    "arith.remsi": np.fmod,
    "arith.divui": _on_unsigned(np.floor_divide),
    "arith.remui": _on_unsigned(np.remainder),
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.shli": np.left_shift,
    "arith.shrsi": np.right_shift,
    "arith.shrui": _on_unsigned(np.right_shift),
    "arith.minsi": np.minimum,
    "arith.maxsi": np.maximum,
    "arith.minimumf": np.minimum,
    "arith.maximumf": np.maximum,
    "arith.select": np.where,
    "math.absf": np.abs,
    "math.exp": np.exp,
    "math.erf": _erf,
    "math.tanh": np.tanh,
    "math.sin": np.sin,
    "math.cos": np.cos,
    "math.powf": np.power,
    "math.roundeven": np.rint,
    "math.fma": _multiply_add,
    "vector.fma": _multiply_add,
    "math.floor": np.floor,
    "math.sqrt": np.sqrt,
    "math.cttz": _trailing_zeros,
    "math.ctpop": _set_bits,
}
_ON_TRUTHS: dict[str, Function] = {
    "arith.addi": np.bitwise_xor,
    "arith.subi": np.bitwise_xor,
    "arith.minsi": np.maximum,
    "arith.maxsi": np.minimum,
}
_SIGNED_CASTS = {"extsi", "trunci", "sitofp", "fptosi", "extf", "truncf", "index_cast"}
_RELATIONS: dict[str, Function] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def _compare_integers(predicate: str) -> Function:
    relation = _RELATIONS[predicate[-2:]]

    def unsigned(a: Tensor, b: Tensor) -> Tensor:
        return relation(_unsigned(a), _unsigned(b))

    def signed(a: Tensor, b: Tensor) -> Tensor:
        # A true i1 is -1.
        return relation(b, a) if a.dtype == np.bool_ else relation(a, b)

    return unsigned if predicate[0] == "u" else signed


def _compare_floats(op: arith.CmpfOp) -> Function:
    predicate = predicate_of(op)
    if predicate in ("oeq", "une", "olt", "ole", "ogt", "oge"):
        return _RELATIONS[predicate[1:]]

    def compare(a: Tensor, b: Tensor) -> Tensor:
        always = np.array(predicate in ("ord", "true"))
        holds = _RELATIONS[predicate[1:]](a, b) if predicate[1:] in _RELATIONS else always
        return np.where(np.isnan(a) | np.isnan(b), predicate[0] in "ut", holds)

    return compare


def _constant(op: arith.ConstantOp) -> Any:
    dtype, attr = dtype_of(op.result.type), op.value
    if isa(attr, IntegerAttr | FloatAttr):
        return np.array(attr.value.data).astype(dtype)[()]
    assert isa(attr, DenseIntOrFPElementsAttr)
    return np.array(attr.get_values()).astype(dtype)


def function_of(op: Operation) -> Function:
    """What an op with one result computes from its operands."""
    kind = op.name.removeprefix("arith.")
    if op.name in _ON_TRUTHS and op.results[0].type == i1:
        return _ON_TRUTHS[op.name]
    if op.name in _FUNCTIONS:
        return _FUNCTIONS[op.name]
    if isinstance(op, arith.ConstantOp):
        value = _constant(op)
        return lambda: value
    if isinstance(op, arith.CmpiOp):
        return _compare_integers(predicate_of(op))
    if isinstance(op, arith.CmpfOp):
        return _compare_floats(op)
    if kind not in (*_SIGNED_CASTS, "extui", "uitofp", "fptoui", "bitcast"):
        raise NmcError(f"the reference engine cannot run {op.name}", op)
    dtype = dtype_of(op.results[0].type)

    def cast(x: Tensor) -> Tensor:
        if kind == "bitcast":
            return x.view(dtype)
        if dtype == np.bool_:
            return x & 1 != 0
        if kind == "fptoui":
            return x.astype(f"u{dtype.itemsize}").view(dtype)
        if x.dtype == np.bool_ and kind in _SIGNED_CASTS:
            return -x.astype(dtype)
        return (x if kind in _SIGNED_CASTS else _unsigned(x)).astype(dtype)

    return cast


class Formula:
    """A block of ops with one result each, as a function from its arguments to all its values."""

    def __init__(self, block: Block) -> None:
        self._args, ops = block.args, [(op.results[0], function_of(op), op) for op in block.ops]
        self._constants = {result: function() for result, function, op in ops if not op.operands}
        self._ops = [(result, f, tuple(op.operands)) for result, f, op in ops if op.operands]

    def __call__(self, *operands: Tensor) -> dict[SSAValue, Tensor]:
        values = dict[SSAValue, Tensor](self._constants.items())
        values.update(zip(self._args, operands, strict=True))
        for result, function, given in self._ops:
            values[result] = function(*map(values.__getitem__, given))
        return values


@lru_cache(maxsize=64)
def _step_of(model: NeuronModel, params: tuple[str, ...]) -> tuple[Step, Formula]:
    """Building the ops takes longer than running them, and most layers share a model."""
    step = model.step(params, hazards=bool(model.FAULTS))
    return step, Formula(step.block)


class Update:
    """One step of a layer of neurons, over [batch, neurons] arrays."""

    def __init__(self, model: NeuronModel, params: Mapping[str, Array]) -> None:
        self._step, self._formula = _step_of(model, tuple(params))
        self.inputs, self.states = self._step.inputs, self._step.states
        self.dtype = dtype_of(model.NUMBER)
        self._params = [params[key].values.astype(self.dtype) for key in self._step.params]

    def __call__(self, x: Tensor, others: Sequence[Tensor]) -> dict[str, Tensor]:
        """`others` are any further inputs, and then the states."""
        values = self._formula(x, *others, *self._params)
        results = self._step.results.items()
        return {key: np.broadcast_to(values[result], x.shape) for key, result in results}
