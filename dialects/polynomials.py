"""Transcendental functions of f32 as plain arithmetic, which vectorises where a library cannot.

The coefficients are minimax fits, lowest power first. Results are within a few units in the last
place, and keep NaN and infinities.
"""

import math as real
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from xdsl.builder import Builder
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import f32, f64, i32
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from .scalar import Scalar, call

# Adding this rounds to an integer, and leaves that in the low bits.
_ROUNDER = 1.5 * 2**23
_BIAS, _MANTISSA = 127, 23
MODEST = _BIAS - 2
_LN2_HIGH = 0.693359375
_LN2_LOW = real.log(2) - _LN2_HIGH
_EXP2 = (1, 0.693146978, 0.240222421, 0.0555073375, 0.00967151287, 0.00132647239)
_EXP = (1, 1, 0.499999934, 0.166665206, 0.0416683879, 0.00836871541, 0.00138145999)
_SINE = (1, -0.166666666, 0.00833333133, -1.98408945e-4, 2.75266392e-6, -2.39095953e-8)
_TANH = (1, -0.333332839, 0.133314912, -0.0537434953, 0.020650579, -0.00571703656)
_ERF = (
    1.12837917,
    -0.376126271,
    0.112836002,
    -0.0268544446,
    0.00518953534,
    -8.02084128e-4,
    7.88911954e-5,
)
_LOG_ERFC = (
    4.50884122e-5,
    -1.12893791,
    -0.634421182,
    -0.107197988,
    0.0244837383,
    -0.00395369206,
    3.94479876e-4,
    -1.80488667e-5,
)


def multiply_add(x: Scalar, y: Scalar | float, z: Scalar | float) -> Scalar:
    return call(math.FmaOp, x, x.like(y), x.like(z))


def _polynomial(x: Scalar, coefficients: Sequence[float]) -> Scalar:
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = multiply_add(total, x, coefficient)
    return total


def _recast(x: Scalar) -> Scalar:
    return x.emit(arith.BitcastOp(x.value, i32 if x.is_float else f32))


def exp2(x: Scalar) -> Scalar:
    """`2^x`, cheaply. It is 0 below 2^-126.5, and infinite above 2^127.5."""
    x = x.at_least(-_BIAS).at_most(_BIAS + 1)
    rounded = x + (_ROUNDER + _BIAS)
    fraction = x - (rounded - (_ROUNDER + _BIAS))
    return _polynomial(fraction, _EXP2) * _recast(_recast(rounded) << _MANTISSA)


def modest_exp2(x: Scalar) -> Scalar:
    """The same as `exp2`, in fewer instructions, for an `x` of at most `MODEST` in size."""
    rounded = x + _ROUNDER
    near_one = _polynomial(x - (rounded - _ROUNDER), _EXP2)
    return _recast(_recast(near_one) + (_recast(rounded) << _MANTISSA))


def _exp(x: Scalar) -> Scalar:
    x = x.at_least(-104).at_most(89)
    rounded = multiply_add(x, 1 / real.log(2), _ROUNDER)
    whole = rounded - _ROUNDER
    rest = multiply_add(whole, -_LN2_LOW, multiply_add(whole, -_LN2_HIGH, x))
    # Two factors reach the subnormal results and the largest ones, as one could not.
    power = _recast(rounded) - _recast(x.like(_ROUNDER))
    first, second = (_recast((p + _BIAS) << _MANTISSA) for p in (power >> 1, power - (power >> 1)))
    return _polynomial(rest, _EXP) * first * second


def _log(x: Scalar) -> Scalar:
    tiny = x < 2.0**-126
    bits = _recast(tiny.select(x * 2.0**_MANTISSA, x))
    power = (bits - _recast(x.like(real.sqrt(0.5)))) >> _MANTISSA
    near_one = _recast(bits - (power << _MANTISSA))
    ratio = (near_one - 1) / (near_one + 1)
    whole = tiny.select(power - _MANTISSA, power).to(f32)
    series = _polynomial(ratio * ratio, [2 / k for k in (1, 3, 5, 7, 9)]) * ratio
    result = multiply_add(whole, _LN2_HIGH, multiply_add(whole, _LN2_LOW, series))
    outside = x.equals(0).select(-real.inf, (x < 0).select(real.nan, x))
    return ((x > 0) & (x < real.inf)).select(result, outside)


def _log1p(x: Scalar) -> Scalar:
    rounded = x + 1
    return rounded.equals(1).select(x, _log(rounded) * (x / (rounded - 1)))


def _odd(x: Scalar, near: Sequence[float], limit: float, far: Callable[[Scalar], Scalar]) -> Scalar:
    size = call(math.AbsFOp, x)
    large = far(size)
    return (size < limit).select(_polynomial(x * x, near) * x, (x < 0).select(0 - large, large))


def _tanh(x: Scalar) -> Scalar:
    return _odd(x, _TANH, 0.625, lambda size: 1 - x.like(2) / (_exp(size * 2) + 1))


def _erf(x: Scalar) -> Scalar:
    return _odd(x, _ERF, 1, lambda size: 1 - _exp(_polynomial(size.at_most(4), _LOG_ERFC)))


def _sine(x: Scalar, quarters: int) -> Scalar:
    """The sine of `x + quarters * pi / 2`. Range reduction is in f64, and holds up to 2^30."""
    wide = x.emit(arith.ExtFOp(x.value, f64))
    turns = call(math.RoundEvenOp, wide * (1 / real.pi) + quarters / 2)
    rest = x.emit(arith.TruncFOp((wide - (turns - quarters / 2) * real.pi).value, f32))
    value = _polynomial(rest * rest, _SINE) * rest
    value = (turns.to(i32) & 1).equals(0).select(value, 0 - value)
    return (call(math.AbsFOp, x) < 2.0**30).select(value, x.like(real.nan))


def _power(x: Scalar, y: Scalar) -> Scalar:
    """`x^y`. Its relative error grows with the size of `y log x`, to about 1e-5."""
    size = call(math.AbsFOp, x)
    value = size.equals(1).select(1, _exp(y * _log(size)))
    whole, half = call(math.FloorOp, y).equals(y), y * 0.5
    signed = call(math.FloorOp, half).equals(half).select(value, 0 - value)
    return y.equals(0).select(1, (x < 0).select(whole.select(signed, x.like(real.nan)), value))


_VECTORISED: dict[type[Operation], Callable[..., Scalar]] = {
    math.ExpOp: _exp,
    math.LogOp: _log,
    math.Log1pOp: _log1p,
    math.TanhOp: _tanh,
    math.ErfOp: _erf,
}
# A library does these better, where there is one.
_OTHERS: dict[type[Operation], Callable[..., Scalar]] = {
    math.SinOp: partial(_sine, quarters=0),
    math.CosOp: partial(_sine, quarters=1),
    math.PowFOp: _power,
}


def expand_math(
    block: Block, *, everything: bool = False, fused: bool = True
) -> dict[SSAValue, SSAValue]:
    """Replace `math` ops by arithmetic, and map old values to new. `fused` allows FMA."""
    replaced = _expand(block, _VECTORISED | (_OTHERS if everything else {}))
    if fused:
        return replaced
    split = _expand(block, {math.FmaOp: _multiply_then_add})
    return split | {old: split.get(new, new) for old, new in replaced.items()}


def _multiply_then_add(x: Scalar, y: Scalar, z: Scalar) -> Scalar:
    return x * y + z


def _expand(
    block: Block, known: Mapping[type[Operation], Callable[..., Scalar]]
) -> dict[SSAValue, SSAValue]:
    replaced: dict[SSAValue, SSAValue] = {}
    for op in [op for op in block.walk() if type(op) in known and op.result_types == (f32,)]:
        builder = Builder(InsertPoint.before(op))
        result = known[type(op)](*(Scalar(builder, value) for value in op.operands))
        replaced[op.results[0]] = result.value
        Rewriter.replace_op(op, [], [result.value])
    return replaced
