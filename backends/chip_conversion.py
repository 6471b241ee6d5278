"""What every conversion from a quantised network to a chip's dialect does alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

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
    """The first parameter that has an effect and is not among `supported`, if there is one."""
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


@dataclass
class CheckInput(RewritePattern):
    """Lets the chip refuse an input."""

    check: Callable[[InputOp], None]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: InputOp, rewriter: PatternRewriter, /) -> None:
        self.check(op)


class RefuseTransform(RewritePattern):
    """Refuses an op that only the host can run."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Transform, rewriter: PatternRewriter, /) -> None:
        raise NmcError(f"@{op.symbol}: the chip has no {op.name}", op, hint=SPLIT_FIRST)


@dataclass
class ConvertPopulation(RewritePattern):
    """Replaces a `neuron.population` by the chip's neurons."""

    convert: Callable[[Population], Population]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PopulationOp, rewriter: PatternRewriter, /) -> None:
        take_place(rewriter, op, self.convert(op))


@dataclass
class ConvertProjection(RewritePattern):
    """Replaces a `neuron.projection` by the chip's synapses."""

    convert: Callable[[Projection], Projection]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ProjectionOp, rewriter: PatternRewriter, /) -> None:
        take_place(rewriter, op, self.convert(op))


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

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        return [
            CheckInput(self.check_input),
            RefuseTransform(),
            ConvertPopulation(lambda op: self.population(op, network)),
            ConvertProjection(lambda op: self.projection(op, network)),
        ]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        super().apply(ctx, op)
        require_lowered(op, self.name, "nn", "ssm")
