"""ATen's recurrent layers and cells, as a `.pt2` file holds them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..tracing import recurrent
from ..tracing.indexing import concat, stack, take
from ..tracing.recurrent import Cell, Weights
from ..tracing.terms import Term
from .arithmetic import Converter


def _cell_of(kind: str, weights: Weights, projection: Term | None = None) -> Cell:
    if kind == "lstm":
        return recurrent.lstm(weights, "ifco", projection=projection)
    if kind == "gru":
        return recurrent.gru(weights, "rzn")
    return recurrent.plain(weights, lambda x: x.apply(kind.removeprefix("rnn_")))


def _cell(kind: str, x: Term, state: Any, *weights: Any) -> Any:
    states = _cell_of(kind, Weights(*weights))(x, state if kind == "lstm" else [state])
    return states if kind == "lstm" else states[0]


def _layers(
    kind: str, x: Term, state: Any, params: Sequence[Term], has_biases: bool, layers: int,
    dropout: float, train: bool, bidirectional: bool, batch_first: bool,
) -> list[Term]:  # fmt: skip
    if train and dropout:
        raise ValueError("it is in training mode; export the model after calling eval()")
    firsts, ways = state if kind == "lstm" else [state], 1 + bidirectional
    count, lasts = len(params) // (layers * ways), list[Sequence[Term]]()
    x = x.swap(0, 1) if batch_first else x
    for layer in range(layers):
        outputs: list[Term] = []
        for k in range(layer * ways, (layer + 1) * ways):
            own, plain = params[k * count :][:count], 4 if has_biases else 2
            cell = _cell_of(kind, Weights(*own[:plain]), *own[plain:])
            states = [take(first, np.array(k), 0) for first in firsts]
            y, last = recurrent.unrolled(cell, x, states, bool(k % ways))
            outputs.append(y)
            lasts.append(last)
        x = concat(outputs, -1)
    finals = (stack(last, 0) for last in zip(*lasts, strict=True))
    return [x.swap(0, 1) if batch_first else x, *finals]


_KINDS = "gru", "lstm", "rnn_relu", "rnn_tanh"
CONVERTERS: dict[str, Converter] = {
    **{kind: partial(_layers, kind) for kind in _KINDS},
    **{f"{kind}_cell": partial(_cell, kind) for kind in _KINDS},
}
