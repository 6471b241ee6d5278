"""What a backend supplies, what it is told, and the plain data that its hooks give back."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ..support.diagnostics import NmcError, UsageError, suggest
from ..targets import Target, recorded_target

if TYPE_CHECKING:
    from .chip_costs import InferenceCost

SANAFE_FILES = "network.yaml", "architecture.yaml"
SEED = "seed"

Options: TypeAlias = Mapping[str, Any]
Metrics: TypeAlias = dict[str, float]
"""`latency`, a `bound` below it, and whichever of `energy`, `cores` and `utilisation` apply."""


@dataclass(frozen=True)
class Option:
    """A key that `--option key=value` may set."""

    parse: Callable[[str], Any]
    default: Any
    help: str
    scoped: bool = False
    """Whether `OP.key` sets it for one op alone."""


@dataclass(frozen=True)
class BackendInfo:
    name: str
    version: str
    default_target: str
    required_features: frozenset[str] = frozenset()
    """Features that a target must have for this backend to serve it."""
    options: Mapping[str, Option] = field(default_factory=dict[str, Option])


@dataclass(frozen=True)
class Config:
    target: Target
    """The manifest, less any features that the user has switched off."""
    opt_level: int = 2
    debug_info: bool = False
    """Keep source locations in the artifact."""
    approximate: bool = False
    options: Mapping[str, Any] = field(default_factory=dict[str, Any])
    """Every option that the backend declares, parsed, with defaults filled in."""
    measuring: bool = False
    """The caller measures the loss, so a pass that expects a gross one need not refuse."""
    request: Mapping[str, Any] = field(default_factory=dict[str, Any], compare=False, repr=False)
    """What was asked for, as the options of `prepare-for-target`, so that a pipeline replays."""

    @property
    def strict(self) -> bool:
        """Whether a rounding that changes what a layer does is refused, and not just warned of."""
        return not (self.approximate or self.measuring)

    @property
    def varies(self) -> bool:
        """Whether each chip's devices differ, so that the option `seed` draws one."""
        return self.target.capabilities.analog and SEED in self.options

    def drawn(self, seed: int) -> "Config":
        """The same request for another chip."""
        return replace(self, options={**self.options, SEED: seed})


@dataclass(frozen=True)
class Usage:
    """What a program takes of a device that has no cores of neurons."""

    device: str
    fit: str
    """Why the program fits, as `nmc estimate` says it."""
    space: str = ""
    """The room that it takes, such as "4 arrays"."""
    work: str = ""
    """The time and the transfers that it takes, in a line."""
    cycles: int | None = None
    details: str = ""
    """Further lines for `nmc estimate` to print."""
    figures: dict[str, Any] | None = None
    """The same as data, for `nmc estimate --json`."""
    stages: Mapping[int, str] = field(default_factory=dict[int, str])
    """What each of its stages holds, by its index in the manifest."""


@dataclass(frozen=True)
class ReportSection:
    """A part of the HTML report: a note, headline figures and a table. All strings are text."""

    title: str
    note: str
    figures: Sequence[tuple[str, str]] = ()
    """Pairs of a value and its caption."""
    head: Sequence[str] = ()
    rows: Sequence[Sequence[str | int | float]] = ()
    """A float is a share of 1, and is drawn as a bar."""
    numeric: range = range(0)
    """The columns that are aligned right."""


class Sizing(NamedTuple):
    """What a network is expected to take of a chip. A share counts cores, for each resource."""

    cores: int
    shares: Sequence[float]
    layers: Mapping[str, tuple[int, Sequence[float] | None]]
    """The neurons and the shares of each layer. One that the host runs has no shares."""
    refusal: str | None
    """Why it is certain to need more chips than are allowed."""


@dataclass(frozen=True)
class Knob:
    """An option, with the values worth trying. Numbers among them rise."""

    option: str
    choices: tuple[Any, ...]
    usual: Any
    """The value that -O2 takes. None leaves the option out."""
    changes_results: bool = False


def _no_estimate(options: Options) -> float | None:
    return 1.0


@dataclass(frozen=True)
class SearchSpace:
    knobs: Sequence[Knob]
    menu: Sequence[str]
    """Optimisations in words, for a language model to choose from."""
    unit: str
    """The unit of the latency."""
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict[str, Sequence[int]])
    """The sizes of each op that has options of its own, which are named `OP.key`."""
    estimate: Callable[[Options], float | None] = _no_estimate
    """A quick guess at the latency, up to a factor. None rules a schedule out."""
    is_timed: bool = False
    """Whether latency is time on this machine, so that evaluations must not run side by side."""

    @property
    def usual(self) -> dict[str, Any]:
        return {knob.option: knob.usual for knob in self.knobs if knob.usual is not None}


class Backend(ABC):
    """A lowering, an emitter and a loader. Register one in the `nmc.backends` entry-point group."""

    info: ClassVar[BackendInfo]
    learning_rules: ClassVar[frozenset[str]] = frozenset()
    """The rules that it can program. A model with any other is refused before its passes run."""
    learns_in_software: ClassVar[bool] = False
    """Its targets need not list those rules under `on_chip_plasticity_rules`."""
    synaptic_delays: ClassVar[bool] = False
    """Its passes take a projection's `delays`. Otherwise they get a projection for each delay."""
    keeps_rules: ClassVar[bool] = False
    """It stores connection rules, and networks with no input. Otherwise it gets the synapses, and
    an input that feeds nothing."""
    integer_neurons: ClassVar[bool] = False
    """It takes a netx file's neurons as they are. Otherwise it gets their float equivalents."""
    editable_after: ClassVar[str | None] = None
    """The pass after which `nmc tune` may edit its launches' programs. They must be simulated."""

    def validate(self, module: ModuleOp, config: Config) -> None:
        """Refuse, with an NmcError, a module that this backend's passes cannot take."""
        if missing := self.info.required_features - config.target.features:
            raise NmcError(
                f"the {self.info.name} backend needs {sorted(missing)}, which "
                f"{config.target.name} lacks",
                code="MISSING_FEATURE",
            )

    @abstractmethod
    def passes(self, config: Config) -> Sequence[ModulePass]:
        """The passes that follow the shared ones."""

    def load_time_passes(self) -> Sequence[ModulePass]:
        """Passes left until the artifact is loaded, which `--lower-to-*` runs all the same."""
        return []

    @abstractmethod
    def emit(self, module: ModuleOp, folder: Path, config: Config) -> Mapping[str, Any]:
        """Write a lowered module in the target's own formats. Gives entries for the manifest."""

    @abstractmethod
    def load(self, folder: Path) -> ModuleOp:
        """Read those files back, as a module that the engines can run."""

    def describe_stage(self, program: Operation) -> Mapping[str, Any]:
        """Entries for the manifest's `stages`, about the program of one of its launches."""
        return {}

    def for_device(self, device: str) -> "Backend":
        """The backend that emits and loads the launches on a device of this name."""
        return self

    def stored_target(self, module: ModuleOp, name: str) -> Target | None:
        """The manifest that a loaded artifact was compiled for, if its files say."""
        return recorded_target(module)

    def resources(self, module: ModuleOp, config: Config) -> Mapping[str, Any]:
        """Its own entries for the manifest's `resources`, which `usage` can then put into words."""
        return {}

    def usage(self, manifest: Mapping[str, Any]) -> Usage | None:
        """What a program takes of a device without cores, for summaries and estimates."""
        return None

    def report_sections(self, manifest: Mapping[str, Any]) -> Sequence[ReportSection]:
        """Its own part of `nmc report`, from an artifact's manifest."""
        return []

    def size_from_shapes(self, module: ModuleOp, config: Config) -> Sizing | str:
        """The cores that a model needs, without lowering it; or why only compiling can tell."""
        return f"{config.target.name} is not mapped in the usual way"

    def inference_cost(self, module: ModuleOp, x: Any) -> "InferenceCost":
        """A lowered module's energy and time on `x`. By default, [costs] prices its spikes."""
        from .chip_costs import inference_cost

        return inference_cost(module, x)

    def write_sanafe(self, module: ModuleOp, x: Any, folder: Path) -> None:
        """Write a mapped module, with the first sample of `x`, for the SANA-FE simulator."""
        raise NmcError(
            f"the {self.info.name} backend has no export for SANA-FE's cost model",
            module,
            code="CANNOT_EXPORT",
            hint="use --target loihi1",
        )

    def search_space(self, module: ModuleOp, config: Config) -> SearchSpace:
        """What `nmc tune` may vary, for a module that the shared passes left. It may change it."""
        raise NmcError(f"{config.target.name} has no choices to tune")

    def measure(self, module: ModuleOp, x: Mapping[str, Any]) -> Metrics:
        """What a lowered module costs on inputs `x`. `nmc tune` checks its results."""
        raise NotImplementedError

    def profile(self, module: ModuleOp) -> str:
        """Where a lowered module's time goes, in words, for a language model."""
        return "The target does not say."

    def check_edit(self, edited: Operation, original: Operation) -> None:
        """Refuse an edited program that holds foreign ops, or would take too long to simulate."""
        raise NotImplementedError

    def prompt(self, name: str) -> str:
        """A file of the `prompts` folder beside the backend, or else of the usual ones."""
        own = Path(inspect.getfile(type(self))).parent / "prompts" / f"{name}.md"
        usual = Path(__file__).parent / "prompts" / own.name
        return (own if own.is_file() else usual).read_text("utf-8")

    def configure(
        self,
        target: Target,
        *,
        opt_level: int = 2,
        debug_info: bool = False,
        approximate: bool = False,
        features: Sequence[str] = (),
        options: Mapping[str, Any] | None = None,
    ) -> Config:
        """Check a request. Each of `features` is `+name` or `-name`."""
        if opt_level not in range(4):
            raise UsageError(f"expected an optimisation level in 0..3, found {opt_level}")
        enabled = set(target.features)
        for feature in features:
            name = feature.lstrip("+-")
            if name not in target.features:
                raise UsageError(
                    f"{target.name} has no feature '{name}'", hint=suggest(name, target.features)
                )
            (enabled.discard if feature.startswith("-") else enabled.add)(name)
        declared = self.info.options
        values = {key: option.default for key, option in declared.items()}
        for given, value in (options or {}).items():
            scope, dot, key = given.replace("-", "_").rpartition(".")
            if key not in declared or (dot and not declared[key].scoped):
                raise UsageError(
                    f"{target.name} has no option '{given}'", hint=suggest(key, declared)
                )
            try:
                values[scope + dot + key] = declared[key].parse(str(value))
            except ValueError as error:
                raise UsageError(
                    f"bad value '{value}' for {key}: {error}", hint=declared[key].help
                ) from None
        return Config(
            target.restricted_to(frozenset(enabled)), opt_level, debug_info, approximate, values
        )


def integer_in(low: int, high: int) -> Callable[[str], int]:
    """A parser for an option."""

    def parse(text: str) -> int:
        if not low <= (value := int(text)) <= high:
            raise ValueError(f"expected {low}..{high}")
        return value

    return parse


def one_of(*choices: Any) -> Callable[[str], Any]:
    """A parser for an option that takes any of two or more `choices`, as they print."""
    known = {str(choice): choice for choice in choices}

    def parse(text: str) -> Any:
        if text not in known:
            *others, last = known
            raise ValueError(f"expected {', '.join(others)} or {last}")
        return known[text]

    return parse


def truth(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise ValueError("expected true or false")
    return text.lower() in ("true", "1")
