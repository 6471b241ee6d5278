"""A model while it is being built, and the table of the functions that add to it."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, TypeVar

from xdsl.ir import SSAValue

from ...dialects import nn, ssm
from ...dialects.arrays import Shape
from ...dialects.neuron.distributions import Distribution
from ...dialects.neuron.symbols import Definitions
from ...dialects.steps import StepBuilder
from ...support.diagnostics import NmcError
from ..dynamics import checked_seed, drawn_for_each, seed_of
from ..notes import Notes
from ..options import ImportOptions
from ..weights import Folder
from .values import number

_Function = TypeVar("_Function", bound=Callable[..., Any])

FUNCTIONS: dict[str, Callable[..., Any]] = {}
"""Each takes the builder first. `values.CHECKS` reads the other parameters' annotations."""


def function(
    name: str, keywords: Mapping[str, str] | None = None
) -> Callable[[_Function], _Function]:
    """Register a function of the language.

    `keywords` are the optional arguments that its `**` parameter takes, each with its annotation.
    """

    def register(body: _Function) -> _Function:
        FUNCTIONS[name] = with_keywords(body, keywords) if keywords else body
        return body

    return register


def with_keywords(
    body: _Function, keywords: Mapping[str, str], tensors: Sequence[str] = ()
) -> _Function:
    """Declare what its `**` parameter takes: `tensors`, which are needed, then `keywords`."""
    *fixed, _ = inspect.signature(body).parameters.values()
    in_order = inspect.Parameter.POSITIONAL_OR_KEYWORD
    fixed += [inspect.Parameter(key, in_order, annotation="Value") for key in tensors]
    kind = inspect.Parameter.KEYWORD_ONLY
    for key, annotation in keywords.items():
        fixed.append(inspect.Parameter(key, kind, default=None, annotation=annotation))
    vars(body)["__signature__"] = inspect.Signature(fixed)
    return body


class ModelBuilder(StepBuilder):
    """Fills the body of a tensor model, or the step of a model over time, which has a `dt`."""

    def __init__(self, folder: Folder, options: ImportOptions, notes: Notes) -> None:
        super().__init__()
        self.folder, self.options, self.notes = folder, options, notes
        self.dt: float | None = None
        self.layers: dict[str, SSAValue] = {}
        """The inputs and the layers of neurons, by name."""
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))
        self.wanted_name: str | None = None
        """The name that the result of the current call is assigned to, for naming a layer."""
        self.plastic: list[Any] = []
        """The weights that learn, as `state_ops.Plastic`."""
        self.seed: Any = 0
        self.rules = 0
        """How many connections by a rule it has so far."""
        self.own_neurons: Mapping[str, Callable[..., Any]] = {}
        self.definitions = Definitions()
        """The file's `neuron` blocks so far, and the models that its layers have made of any."""

    def new_layer(self, given: str | None, kind: str) -> str:
        """The name of a layer: as given, or after its variable, or after its kind."""
        if given in self.layers:
            raise NmcError(f"a second layer or input is called '{given}'")
        name = wanted_name = given or self.wanted_name or kind
        while name in self.layers:
            name = f"{wanted_name}_{next(self._numbers[wanted_name])}"
        return name

    def seed_of(self, label: str) -> int:
        return seed_of(checked_seed(number(self.seed)), label)

    def drawn(self, layer: str, shape: Shape, given: Mapping[str, Any]) -> dict[str, Any]:
        """A layer's parameters, with a draw for each neuron in the place of a distribution."""
        return {
            key: drawn_for_each(value, shape, self.seed_of(f"{layer} {key}"))
            if isinstance(value, Distribution)
            else value
            for key, value in given.items()
        }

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
