"""Complex values that depend on the input, as in S4D, written as pairs of real ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..tracing.functions import einsum, matmul
from ..tracing.indexing import pad, stack, take
from ..tracing.terms import Term
from .arithmetic import Converter

_PARTWISE = {
    *("clone", "contiguous", "expand", "flatten", "mean", "neg", "permute", "reshape", "select"),
    *("slice", "squeeze", "sum", "transpose", "unsqueeze", "view"),
    *("alias", "detach"),
}
_LONGEST_TRANSFORM = 2**13


@dataclass(frozen=True)
class Pair:
    real: Term
    imag: Term


def is_involved(op: str, args: Sequence[Any]) -> bool:
    """Whether a call needs pairs of real values. Complex constants alone do not."""
    flat: list[Any] = [x for arg in args for x in (arg if arg.__class__ is list else [arg])]
    terms = [x for x in flat if isinstance(x, Term)]
    mixed = any(x.known is None for x in terms) and any(map(_is_complex, flat))
    return op in CONVERTERS or mixed or any(isinstance(x, Pair) for x in flat)


def convert(op: str, real: Converter, args: Sequence[Any], kwargs: dict[str, Any]) -> Term | Pair:
    """`real` is the op's converter for real operands."""
    if op in CONVERTERS:
        return real(*args, **kwargs)
    if op in _PARTWISE and "dtype" not in kwargs:
        return _join(*(real(part, *args[1:], **kwargs) for part in _parts(args[0])))
    if op in ("cat", "stack"):
        sides = zip(*map(_parts, args[0]), strict=True)
        return _join(*(real(parts, *args[1:], **kwargs) for parts in sides))
    if op in ("add", "sub"):
        sides = zip(_parts(args[0]), _parts(args[1], args[0]), strict=True)
        return _join(*(real(x, y, **kwargs) for x, y in sides))
    if op == "abs":
        x, y = _parts(args[0])
        return (x * x + y * y).apply("sqrt")
    if op == "where":
        sides = zip(_parts(args[1], args[0]), _parts(args[2], args[0]), strict=True)
        return _join(*(args[0].where(x, y) for x, y in sides))
    if op == "div" and not _is_complex(args[1]):
        return _join(*(real(part, args[1], **kwargs) for part in _parts(args[0])))
    if op in ("mul", "matmul"):
        return _product(real, args[0], args[1])
    if op == "einsum" and len(args[1]) == 2:

        def contract(*operands: Term) -> Term:
            return einsum(args[0], operands)

        return _product(contract, *args[1])
    raise ValueError("it is not imported for complex values that depend on the input")


def _is_complex(x: Any) -> bool:
    return isinstance(x, Pair | complex) or (isinstance(x, Term) and x.dtype.kind == "c")


def _parts(x: Any, beside: Any = None) -> tuple[Term, Term]:
    if isinstance(x, Pair):
        return x.real, x.imag
    term = x if isinstance(x, Term) else _parts(beside)[0].lift(x)
    if term.dtype.kind == "c":
        return term.like(np.real(term.array)), term.like(np.imag(term.array))
    return term, term.lift(0.0).broadcast(term.shape)


def _join(real: Term, imag: Term) -> Term | Pair:
    if real.known is not None and imag.known is not None:
        return real.like(real.known + 1j * imag.known)
    shape = np.broadcast_shapes(real.shape, imag.shape)
    return Pair(real.broadcast(shape), imag.broadcast(shape))


def _product(times: Converter, x: Any, y: Any) -> Term | Pair:
    (a, b), (c, d) = _parts(x), _parts(y, x)
    if not _is_complex(x):
        return _join(times(a, c), times(a, d))
    if not _is_complex(y):
        return _join(times(a, c), times(b, c))
    return _join(times(a, c) - times(b, d), times(a, d) + times(b, c))


def _checked(n: int) -> int:
    if n > _LONGEST_TRANSFORM:
        raise ValueError(f"it becomes a matrix, of at most {_LONGEST_TRANSFORM} points; found {n}")
    return n


def _rfft(x: Term, n: int | None = None, dim: int = -1, norm: Any = None) -> Term | Pair:
    if x.known is not None:
        return x.like(np.fft.rfft(x.known, n, dim, norm))
    n = _checked(n or x.shape[dim])
    x = x.swap(dim, -1).slice(-1, 0, n)
    matrix = x.lift(np.fft.rfft(np.eye(x.shape[-1]), n, norm=norm).astype(np.complex64))
    return _join(*(matmul(x, part).swap(dim, -1) for part in _parts(matrix)))


def _irfft(x: Any, n: int | None = None, dim: int = -1, norm: Any = None) -> Term:
    real, imag = (part.swap(dim, -1) for part in _parts(x))
    n = _checked(n or 2 * (real.shape[-1] - 1))
    y, z = (
        matmul(
            pad(part, [(0, n // 2 + 1 - part.shape[-1])]),
            part.lift(np.fft.irfft(np.eye(n // 2 + 1) * unit, n, norm=norm).astype(np.float32)),
        )
        for part, unit in ((real, 1), (imag, 1j))
    )
    return (y + z).swap(dim, -1)


def _real(x: Any) -> Term:
    return _parts(x)[0]


def _imag(x: Any) -> Term:
    return _parts(x)[1]


def _conjugate(x: Any) -> Term | Pair:
    return _join(_real(x), -_imag(x)) if _is_complex(x) else x


def _to_last_axis(x: Any) -> Term:
    return stack(_parts(x), -1)


def _from_last_axis(x: Term) -> Term | Pair:
    return _join(take(x, np.array(0), -1), take(x, np.array(1), -1))


CONVERTERS: dict[str, Converter] = {
    "complex": _join,
    "conj": _conjugate,
    "fft_irfft": _irfft,
    "fft_rfft": _rfft,
    "imag": _imag,
    "real": _real,
    "view_as_complex": _from_last_axis,
    "view_as_real": _to_last_axis,
}
