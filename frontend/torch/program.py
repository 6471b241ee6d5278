"""An exported program as plain data, whether it came from a file or from memory."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...dialects.arrays import Tensor
from ..tracing.ports import Input

IN_TRAINING = "inference, as after eval(), though the module is in training mode"


@dataclass(frozen=True)
class Ref:
    """Stands for the value of that name, among a call's arguments."""

    name: str


class TensorInfo(NamedTuple):
    """What PyTorch recorded of a tensor."""

    dtype: np.dtype[Any]
    sizes: list[int | str]
    contiguous: bool


class Call(NamedTuple):
    name: str
    op: str
    """An ATen op without its overload, such as `add_`. Any other has its namespace."""
    args: list[Any]
    kwargs: dict[str, Any]
    results: list[str]
    """One name for the whole result, or one for each of its parts."""
    unpack: bool = False
    within: Sequence[Sequence[str]] = ()
    """The path and the class of each module that was running, outermost first."""
    rounds: Sequence[int] = ()
    """The round of a loop over time in which it was made, by each way of counting them."""
    names: Mapping[str, str] = {}
    """What the source calls its operands."""
    firsts: Mapping[str, Tensor] = {}
    """For an operand from the round before, what the first round had in its place."""


@dataclass
class Graph:
    inputs: list[str]
    calls: list[Call]
    outputs: list[Any]
    facts: dict[str, TensorInfo]

    def walk(self) -> Iterator[Call]:
        for call in self.calls:
            yield call
            for arg in call.args:
                if isinstance(arg, Graph):
                    yield from arg.walk()


@dataclass
class Program:
    name: str
    file: str
    graph: Graph
    weights: Mapping[str, Tensor]
    inputs: list[Input]
    outputs: dict[str, Ref]
    assumed: list[str] = field(default_factory=list[str])
    stateless: bool = False
    """It is known that what it writes to its buffers never reaches a later result."""


def op_name(target: str) -> str:
    """`aten.add.Tensor` gives `add`, and `_operator.add` gives `operator.add`."""
    space, _, rest = target.removeprefix("torch.ops.").partition(".")
    name = rest.partition(".")[0]
    return name if space == "aten" else f"{space.lstrip('_')}.{name}"


def dtype_named(name: str) -> np.dtype[Any]:
    if name == "bfloat16" or not hasattr(np, name):
        raise ValueError(f"nmc computes in float32, and cannot stand in for {name}; call .float()")
    return np.dtype(name)


def is_contiguous(sizes: Sequence[int], strides: Sequence[int]) -> bool:
    step = 1
    for size, stride in zip(sizes[::-1], strides[::-1], strict=True):
        if size > 1 and stride != step:
            return False
        step *= size
    return True


def name_outputs(values: Sequence[Any], tree: str) -> dict[str, Ref]:
    """The tensors that a model returns, named by their keys in `tree`, a serialised pytree."""
    paths = zip(_paths(json.loads(tree)[1]), values, strict=True)
    found = [(path, value) for path, value in paths if isinstance(value, Ref)]
    return {
        ".".join(path)
        if path and not path[0].isdigit()
        else f"output{k if len(found) > 1 else ''}": value
        for k, (path, value) in enumerate(found)
    }


def _paths(spec: Mapping[str, Any]) -> list[tuple[str, ...]]:
    if spec["type"] is None:
        return [()]
    children, context = spec["children_spec"], str(spec["context"])
    keys = json.loads(context) if context.startswith('["') else range(len(children))
    keys = keys if len(keys) == len(children) else range(len(children))
    return [
        (str(key), *rest)
        for key, child in zip(keys, children, strict=True)
        for rest in _paths(child)
    ]
