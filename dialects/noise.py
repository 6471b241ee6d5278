"""Random numbers as `arith` ops on i32. Each is a pure function of a key and a counter.

A model gives each neuron a key as a parameter, from `keys`, and counts its steps in a state. Its
noise is then the same on both engines, however a batch is split or a stream is cut.
"""

import math

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import f32

from .arrays import Tensor
from .scalar import Scalar

# The multipliers of MurmurHash3's finaliser, as signed numbers.
_FIRST, _SECOND = 0x85EBCA6B - 2**32, 0xC2B2AE35 - 2**32
_BYTE_MEAN, _BYTE_VARIANCE = 127.5, (256**2 - 1) / 12


def generator(*seed: int) -> np.random.RandomState:
    """A generator for what is drawn before a run, whose stream is the same in every numpy."""
    return np.random.RandomState([len(seed), *seed])


def keys(count: int, *seed: int) -> Tensor:
    return generator(*seed).randint(-(2**31), 2**31, count, np.int32)


def _xor(a: Scalar, b: Scalar) -> Scalar:
    return a.emit(arith.XOrIOp(a.value, b.value))


def _folded(x: Scalar, shift: int) -> Scalar:
    return _xor(x, x.emit(arith.ShRUIOp(x.value, x.like(shift).value)))


def _mixed(x: Scalar) -> Scalar:
    return _folded(_folded(_folded(x, 16) * _FIRST, 13) * _SECOND, 16)


def bits(key: Scalar, counter: Scalar) -> Scalar:
    """32 uniform bits. They may serve as the key for a second counter."""
    return _mixed(_xor(_mixed(counter), key))


def normal(word: Scalar) -> Scalar:
    """An f32 of mean 0 and variance 1: the sum of the four bytes, so its tails end at 3.45."""
    total = (word & 255) + ((word >> 8) & 255) + ((word >> 16) & 255) + ((word >> 24) & 255)
    return (total.to(f32) - 4 * _BYTE_MEAN) * (1 / math.sqrt(4 * _BYTE_VARIANCE))
