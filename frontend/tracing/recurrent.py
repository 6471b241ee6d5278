"""Recurrent layers, unrolled over [time, batch, features]. `--time-axis` rolls them up again."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from ...support.limits import MAX_UNROLLED_STEPS
from .functions import linear
from .indexing import split, stack
from .terms import Term

Activation: TypeAlias = Callable[[Term], Term]
Cell: TypeAlias = Callable[[Term, Sequence[Term]], list[Term]]
"""From a step's input and the states, the next states. The first is the output."""


class Weights(NamedTuple):
    input: Term
    hidden: Term
    input_bias: Term | None = None
    hidden_bias: Term | None = None

    def drive(self, x: Term, h: Term) -> Term:
        return linear(x, self.input, self.input_bias) + linear(h, self.hidden, self.hidden_bias)


def sigmoid(x: Term) -> Term:
    return x.apply("sigmoid")


def tanh(x: Term) -> Term:
    return x.apply("tanh")


def plain(weights: Weights, squash: Activation) -> Cell:
    return lambda x, states: [squash(weights.drive(x, states[0]))]


def lstm(
    weights: Weights,
    order: str,
    functions: Sequence[Activation] = (sigmoid, tanh, tanh),
    peepholes: Term | None = None,
    projection: Term | None = None,
) -> Cell:
    """`order` lists the input, forget, cell and output gates as `ifco`. Peepholes are `iof`."""
    gate, squash, read = functions

    def cell(x: Term, states: Sequence[Term]) -> list[Term]:
        h, c = states
        drive = dict(zip(order, split(weights.drive(x, h), c.shape[-1], -1), strict=True))
        sees = dict(zip("iof", split(peepholes, c.shape[-1], -1), strict=True)) if peepholes else {}

        def opened(key: str, c: Term) -> Term:
            return gate(drive[key] + sees[key] * c if sees else drive[key])

        c = opened("f", c) * c + opened("i", c) * squash(drive["c"])
        h = opened("o", c) * read(c)
        return [h if projection is None else linear(h, projection), c]

    return cell


def gru(
    weights: Weights,
    order: str,
    functions: Sequence[Activation] = (sigmoid, tanh),
    resets_first: bool = False,
) -> Cell:
    """`order` lists the reset, update and new gates as `rzn`."""
    gate, squash = functions

    def cell(x: Term, states: Sequence[Term]) -> list[Term]:
        (h,), size = states, states[0].shape[-1]

        def gates(y: Term) -> dict[str, Term]:
            return dict(zip(order, split(y, size, -1), strict=True))

        given = gates(linear(x, weights.input, weights.input_bias))
        own = gates(linear(h, weights.hidden, weights.hidden_bias))
        reset, update = (gate(given[key] + own[key]) for key in "rz")
        if resets_first:
            kept = gates(linear(reset * h, weights.hidden, weights.hidden_bias))["n"]
        else:
            kept = reset * own["n"]
        new = squash(given["n"] + kept)
        return [(h - new) * update + new]

    return cell


def check_steps(steps: int) -> None:
    if steps > MAX_UNROLLED_STEPS:
        raise ValueError(
            f"expected at most {MAX_UNROLLED_STEPS} steps to unroll, found {steps}; export it "
            "with an open or a shorter axis of time, and give --time-axis"
        )


def unrolled(
    cell: Cell, x: Term, states: Sequence[Term], backward: bool = False
) -> tuple[Term, Sequence[Term]]:
    """The output at each step, and the last states."""
    check_steps(x.shape[0])
    direction, outputs = -1 if backward else 1, list[Term]()
    for step in split(x, 1, 0)[::direction]:
        states = cell(step.reshape(x.shape[1:]), states)
        outputs.append(states[0])
    return stack(outputs[::direction], 0), states
