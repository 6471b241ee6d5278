"""What a verification found. The fields are the keys of its JSON."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

Declared: TypeAlias = Literal["reference", "exact", "inexact", "undeclared"]
Status: TypeAlias = Literal["reference", "unchanged", "exact", "rounding", "differs", "not run"]


@dataclass(frozen=True, order=True)
class Place:
    """`neuron` indexes the source model's flattened layer. Earlier steps sort first."""

    step: int
    sample: int
    neuron: int

    def __str__(self) -> str:
        return f"sample {self.sample}, step {self.step}, neuron {self.neuron}"


@dataclass(frozen=True)
class Change:
    """How a layer or an output differs from an earlier stage's. Real numbers have no counts."""

    layer: str
    spikes_before: int | None
    spikes: int | None
    error: float
    first: Place | None
    silenced: bool


@dataclass(frozen=True)
class Fault:
    """Steps at which a population exceeded a number format. It is, or serves, the `layer`."""

    layer: str
    population: str
    kind: str
    count: int
    first: Place


@dataclass(frozen=True)
class Note:
    kind: str
    subject: str
    text: str


@dataclass
class StageResult:
    """A pass, the imported model or the artifact.

    `status`, `first` and `layers` compare it with the stage before, and the scores with the
    imported model.
    """

    name: str
    declared: Declared
    held_exact: bool
    status: Status = "not run"
    ok: bool = True
    reason: str | None = None
    layer: str | None = None
    first: Place | None = None
    samples_changed: int = 0
    ties: int = 0
    accuracy: float | None = None
    agreement: float | None = None
    output_error: float | None = None
    loss: float | None = None
    layers: list[Change] = field(default_factory=list[Change])
    faults: list[Fault] = field(default_factory=list[Fault])
    notes: list[Note] = field(default_factory=list[Note])


@dataclass(frozen=True)
class LayerResult:
    """A layer in the last stage against the imported model. `by_pass` is each pass's own error."""

    name: str
    neurons: int
    removed: int
    float_spikes: int | None
    spikes: int | None
    error: float | None
    first: Place | None
    silenced: bool
    by_pass: dict[str, float]
    faults: list[Fault]


@dataclass(frozen=True)
class Culprit:
    """The pass and the layer that cost the most."""

    stage: str
    layer: str
    first: Place
    cause: str
    suggestions: list[str]


@dataclass(frozen=True)
class Draws:
    """The loss on each of several analogue chips, with its mean and standard deviation."""

    seeds: list[int]
    losses: list[float]
    accuracies: list[float] | None
    mean: float
    spread: float


@dataclass(frozen=True)
class ImportCheck:
    """The imported model against the framework's own output. `first` is a fault, and no tie."""

    samples: int
    samples_changed: int
    ties: int
    silent: bool
    output: str | None = None
    first: Place | None = None
    matches: list[str] | None = None
    """For a NIR file that fails: the flags under which it gives the reference."""


@dataclass(frozen=True)
class Verification:
    """The result of `nmc.verify`. `str` gives the tables that the command prints."""

    model: str
    target: str
    samples: int
    steps: int
    loss: float
    loss_measure: str
    tolerance: float
    stages: list[StageResult]
    layers: list[LayerResult]
    culprit: Culprit | None
    failures: list[str]
    warnings: list[str]
    draws: Draws | None = None
    """With these, `loss` is their mean. The stages are those of the first."""
    reference: ImportCheck | None = None
    """Without it, the import itself was not checked."""

    @property
    def ok(self) -> bool:
        return not self.failures

    def as_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}

    def to_json(self) -> str:
        return json.dumps(self.as_dict(), indent=2)

    def __str__(self) -> str:
        from .text import describe

        return describe(self)
