"""A model while it is being built, and the table of the functions that add to it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, TypeVar

from xdsl.ir import Block, BlockArgument, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects import nn, ssm
from ...dialects.arrays import Shape
from ...dialects.scans import Scans
from ...support.diagnostics import NmcError
from ..beside import Folder
from ..notes import Notes
from ..options import ImportOptions

_Function = TypeVar("_Function", bound=Callable[..., Any])

FUNCTIONS: dict[str, Callable[..., Any]] = {}
"""Each takes the builder first. `values.CHECKS` reads the other parameters' annotations."""


def function(*names: str) -> Callable[[_Function], _Function]:
    def register(body: _Function) -> _Function:
        FUNCTIONS.update(dict.fromkeys(names, body))
        return body

    return register


class ModelBuilder(Scans):
    """Fills the body of a tensor model, or the step of a model over time, which has a `dt`."""

    def __init__(self, folder: Folder, options: ImportOptions, notes: Notes) -> None:
        self.block = Block()
        super().__init__(InsertPoint.at_end(self.block))
        self.folder, self.options, self.notes = folder, options, notes
        self.dt: float | None = None
        self.next_states: dict[SSAValue, SSAValue] = {}
        self.layers: dict[str, SSAValue] = {}
        """The inputs and the layers of neurons, by name."""
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))
        self.wish: str | None = None
        """The name that the result of the present call is assigned to."""
        self.plastic: list[Any] = []
        """The weights that learn, as `learning.Plastic`."""

    def argument(self, shape: Shape) -> BlockArgument:
        return self.block.insert_arg(nn.tensor(shape), len(self.block.args))

    def layer_name(self, wish: str) -> str:
        name = wish
        while name in self.layers:
            name = f"{wish}_{next(self._numbers[wish])}"
        return name

    def step_length(self) -> float:
        if self.dt is None:
            raise NmcError(
                "this needs a model over time",
                hint="declare the inputs with a first axis of time, as in x: f32[time, 64]",
            )
        return self.dt

    def carry(self, final: SSAValue) -> None:
        """Feed a scan's final state back in as its initial one, at the next step."""
        scan = final.owner
        assert isinstance(scan, ssm.SequenceOp)
        state = self.argument(nn.shape_of(final))
        scan.operands[list(scan.operands).index(scan.initial)] = state
        self.next_states[state] = final
