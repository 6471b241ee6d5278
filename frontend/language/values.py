"""What an expression may give, and the checks that turn it into an op's argument."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from xdsl.ir import SSAValue

from ...dialects.arrays import Tensor
from ...dialects.neuron.distributions import Distribution
from ...dialects.tensors import Value
from ...support.diagnostics import NmcError
from ...support.limits import MAX_ALIAS_COPIES, MAX_NESTING
from ...support.reading import TOO_DEEP

System: TypeAlias = Value
"""A tensor that may be a complex constant."""
Constant: TypeAlias = Tensor
Parameter: TypeAlias = Tensor | Distribution
"""Of neurons or synapses."""
Ints: TypeAlias = tuple[int, ...]
Padding: TypeAlias = Ints | str
Values: TypeAlias = list[Value]

_LARGEST_INT = 2**40


@dataclass(frozen=True)
class Several:
    """The results of one call. With `optional`, the first may be taken alone."""

    values: tuple[Any, ...]
    optional: bool = False


@dataclass(frozen=True)
class Plasticity:
    """A learning rule as written. Its defaults are filled in once its weights are known."""

    rule: str
    settings: Mapping[str, float]
    reward: Value | None = None


class Listed(list[Any]):
    """A list in brackets. It tracks its size and depth, since names let lists nest cheaply."""

    def __init__(self, items: list[Any], written: int) -> None:
        super().__init__(items)
        inner = [item for item in items if isinstance(item, Listed)]
        self.entries: int = len(items) + sum(item.entries for item in inner)
        self.depth: int = 1 + max((item.depth for item in inner), default=0)
        if self.depth > MAX_NESTING:
            raise NmcError(TOO_DEEP)
        if self.entries > written + MAX_ALIAS_COPIES:
            raise NmcError(f"its names copy more than {MAX_ALIAS_COPIES} values")


def single(value: Any) -> Any:
    if not isinstance(value, Several):
        return value
    first, *others = value.values
    if others and not value.optional:
        raise NmcError(f"expected one result, found {len(value.values)}", hint="give each a name")
    return first


def is_constant(value: Any) -> bool:
    return not isinstance(value, SSAValue)


def _refuse(wanted: str, value: Any) -> NmcError:
    hint = None
    match value:
        case SSAValue():
            found = "a tensor that is computed at run time"
        case str():
            found = f"the string {value[:40]!r}"
        case Plasticity():
            found = "a learning rule"
        case Distribution():
            found, hint = "a distribution", "it may stand for a parameter of neurons or of connect"
        case bool() | None:
            found = str(value).lower()
        case int() | float() | complex():
            found = str(value)[:40]
        case _ if hasattr(value, "keys"):
            found, hint = "a file of arrays", 'pick one, as in weights["name"]'
        case _:
            found = (
                f"an array of shape {list(value.shape)}" if hasattr(value, "shape") else "a list"
            )
    return NmcError(f"expected {wanted}, found {found}", hint=hint)


def _numbers(value: Any, kinds: str, wanted: str) -> Tensor:
    try:
        array: Tensor = np.asarray(None if hasattr(value, "keys") else value)
    except ValueError:
        raise NmcError("expected rows of equal length") from None
    if array.dtype.kind == "c" and "c" not in kinds:
        raise NmcError("expected real numbers: only a scan takes complex ones")
    if not array.size or array.dtype.kind not in kinds:
        raise _refuse(wanted, value)
    return array


def tensor(value: Any) -> Value:
    return _numbers(value, "biuf", "a tensor") if is_constant(value) else value


def system(value: Any) -> Value:
    return _numbers(value, "biufc", "a tensor") if is_constant(value) else value


def constant(value: Any) -> Tensor:
    return _numbers(value, "biuf", "a constant")


def ints(value: Any) -> Ints:
    if isinstance(value, list) and not value:
        return ()
    array = _numbers(value, "iuf", "whole numbers")
    if array.ndim > 1 or not np.all(np.abs(array) <= _LARGEST_INT) or np.any(array % 1):
        raise _refuse("whole numbers" if array.ndim else "a whole number", array.tolist())
    return tuple(map(int, array.reshape(-1)))


def integer(value: Any) -> int:
    if _numbers(value, "iuf", "a whole number").ndim:
        raise _refuse("a whole number", value)
    return ints(value)[0]


def number(value: Any) -> float:
    if (array := _numbers(value, "iuf", "a number")).size != 1:
        raise _refuse("a number", value)
    return float(array.reshape(()))


def _exactly(kind: type, wanted: str) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if not isinstance(value, kind):
            raise _refuse(wanted, value)
        return value

    return check


def _tensors(value: Any) -> Values:
    return [tensor(item) for item in _exactly(list, "a list of tensors")(value)]


def _padding(value: Any) -> Padding:
    return value if isinstance(value, str) else ints(value)


def _plasticity(value: Any) -> Plasticity:
    if isinstance(value, str):
        return Plasticity(value, {})
    return _exactly(Plasticity, 'a rule, such as "stdp" or stdp(a_plus=0.01)')(value)


CHECKS: dict[str, Callable[[Any], Any]] = {
    "Value": tensor,
    "System": system,
    "Constant": constant,
    "Parameter": lambda value: value if isinstance(value, Distribution) else constant(value),
    "Values": _tensors,
    "Ints": ints,
    "Padding": _padding,
    "Plasticity": _plasticity,
    "int": integer,
    "float": number,
    "bool": _exactly(bool, "true or false"),
    "str": _exactly(str, "a string in quotes"),
}
"""By the annotation of an op's parameter."""
