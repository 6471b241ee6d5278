"""Choices for the loops of a model, which travel with it until those loops are written."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import DictionaryAttr, ModuleOp
from xdsl.ir import Operation

from ...dialects.levels import ANY_NETWORK, TENSOR
from ...dialects.meta import from_attribute, to_attribute
from ...dialects.models import models_in
from ...support.diagnostics import NmcError
from ..rewriting import Pass

_ATTRIBUTE = "nmc.loops"
LARGEST = 256


def loop_choices(model: Operation) -> Mapping[str, int]:
    given = model.attributes.get(_ATTRIBUTE, DictionaryAttr({}))
    choices: dict[str, Any] = from_attribute(given) if isinstance(given, DictionaryAttr) else {}
    for key, value in choices.items():
        if not isinstance(value, int) or not 1 <= value <= LARGEST:
            raise NmcError(f"expected {key} in 1..{LARGEST}, found {value!r}", model)
    return choices


@dataclass(frozen=True)
class TuneLoops(Pass):
    """Record how a model's loops are to be written.

    `tile` is how many registers of sums lie side by side, or for Cairo how many sums. `unroll` is
    the most rows, taps or states that are written out.
    """

    name = "tune-loops"
    needs, leaves = (TENSOR, *ANY_NETWORK), ()
    tile: int | None = None
    unroll: int | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        given = {key: value for key, value in asdict(self).items() if value is not None}
        for model in models_in(op).values() if given else ():
            model.attributes[_ATTRIBUTE] = to_attribute({**loop_choices(model), **given})
            loop_choices(model)
