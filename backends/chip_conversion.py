"""What every conversion from a quantised network to a chip's dialect does alike."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter

from ..dialects.neuron import (
    InputOp,
    NetworkOp,
    Population,
    PopulationOp,
    Projection,
    ProjectionOp,
    Transform,
)
from ..dialects.neuron.library import NEUTRAL
from ..lowering.rewriting import ChipPass, require_lowered
from ..support.diagnostics import NmcError

QUANTISE_FIRST = "run --quantise first"
LEGALISE_FIRST = "run --legalise-neurons first"
BALANCE_FIRST = "run --balance-delays first"
SPLIT_FIRST = "run --split-stages first"


def unsupported_parameter(op: Population, *supported: str) -> str | None:
    """The first other parameter that has an effect."""
    for key, array in op.params.items():
        if key not in supported and not (key in NEUTRAL and array.is_all(NEUTRAL[key])):
            return key
    return None


def hint_to_remove(parameter: str) -> str:
    return LEGALISE_FIRST if parameter == "floor" else QUANTISE_FIRST


def take_place(rewriter: PatternRewriter, op: Operation, new: Operation) -> None:
    """Replace `op` by `new`, which gets its location and the attributes that it lacks."""
    new.location, new.attributes = op.location, {**op.attributes, **new.attributes}
    rewriter.replace(op, new)


@dataclass(frozen=True)
class ChipConversion(ChipPass, ABC):
    """Replaces each population and projection on the chip, and keeps locations and attributes."""

    exact: ClassVar[bool] = False

    @abstractmethod
    def population(self, op: Population, network: NetworkOp) -> Population: ...

    @abstractmethod
    def projection(self, op: Projection, network: NetworkOp) -> Projection: ...

    def check_input(self, op: InputOp) -> None:
        """Refuse an input that the chip cannot take."""

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        for op in list(network.body.block.ops):
            if isinstance(op, InputOp):
                self.check_input(op)
            elif isinstance(op, Transform):
                raise NmcError(f"@{op.symbol}: the chip has no {op.name}", op, hint=SPLIT_FIRST)
            elif isinstance(op, PopulationOp):
                take_place(rewriter, op, self.population(op, network))
            elif isinstance(op, ProjectionOp):
                take_place(rewriter, op, self.projection(op, network))

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        super().apply(ctx, op)
        require_lowered(op, self.name, "nn", "ssm")
