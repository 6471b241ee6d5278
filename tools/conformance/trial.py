"""Small seeded models of each kind, and the trial of one of them on one target."""

import json
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...artifact.store import README
from ...backends.interface import Config
from ...dialects.arrays import Tensor
from ...driver import api
from ...driver.api import Inputs
from ...support.diagnostics import NmcError, UsageError
from ...targets import Target

# These fit the smallest chips: at most 16 inputs and 8 outputs, and decays that are bit shifts.
_LAYERS = {
    "feedforward": """
        hidden = if(linear(x, {first}))
        out = if(linear(hidden, {second}))
        return out""",
    "recurrent": """
        feedback hidden: f32[16]
        hidden = lif(linear(x, {first}) + linear(hidden, {loop}), decay=0.875)
        out = lif(linear(hidden, {second}), decay=0.875)
        return out""",
    "synaptic": """
        hidden = cuba_lif(linear(x, 0.5 * {first}), decay=0.875, syn_decay=0.5)
        out = cuba_lif(linear(hidden, 0.5 * {second}), decay=0.875, syn_decay=0.5)
        return out""",
    "convolution": """
        hidden = if(conv2d(x, {kernel}))
        out = if(linear(flatten(hidden), {second}))
        return out""",
    "delays": """
        hidden = if(linear(delay(x, 1), {first}))
        out = if(linear(delay(hidden, 3), {second}) + linear(hidden, {side}))
        return out""",
    "two_outputs": """
        hidden = if(linear(x, {first}))
        out = if(linear(hidden, {second}))
        early = if(linear(x, {short}))
        return out, early""",
}
_WEIGHTS = {
    "first": ((16, 12), 0.08, 0.12),
    "second": ((4, 16), 0.07, 0.12),
    "loop": ((16, 16), -0.01, 0.12),
    "kernel": ((4, 1, 3, 3), 0.1, 0.12),
    "side": ((4, 16), 0.0, 0.06),
    "short": ((3, 12), 0.08, 0.12),
}
KINDS = (*_LAYERS, "tensor")
_SAMPLES, _STEPS = 4, 48

Files: TypeAlias = dict[str, bytes]
Results: TypeAlias = dict[str, Tensor]


@dataclass(frozen=True)
class Sample:
    """A `Model`, or anything that `nmc.load` reads, and inputs for it."""

    model: Any
    x: Inputs


def _normal(rng: np.random.Generator) -> Callable[[tuple[int, ...], float, float], Any]:
    return lambda shape, mean, spread: rng.normal(mean, spread, shape).round(5).tolist()


def _spikes(rng: np.random.Generator, shape: tuple[int, ...]) -> Tensor:
    """Input spikes in bursts, so that an output that comes a step late does not look right."""
    rates = rng.uniform(0.2, 0.9, (_SAMPLES, 1, *shape))
    bursts = rng.random((_SAMPLES, _STEPS, *(1,) * len(shape))) < 0.6
    return (rng.random((_SAMPLES, _STEPS, *shape)) < rates * bursts).astype(np.float32)


@cache
def sample_of(kind: str) -> Sample:
    rng = np.random.default_rng(7)
    draw = _normal(rng)
    if kind == "tensor":
        text = f"""model tensor(x: f32[8, 12]) {{
            hidden = relu(linear(x, {draw((16, 12), 0.05, 0.3)}, {draw((16,), 0, 0.1)}))
            return out = linear(hidden, {draw((4, 16), 0.05, 0.3)}, {draw((4,), 0, 0.1)})
        }}"""
        return Sample(text, rng.random((8, 12), np.float32))
    shape = (1, 4, 4) if kind == "convolution" else (12,)
    body = _LAYERS[kind].format(**{name: draw(*spec) for name, spec in _WEIGHTS.items()})
    sizes = ", ".join(map(str, shape))
    return Sample(
        f"model {kind}(x: f32[time, {sizes}], dt = 1e-3) {{{body}\n}}", _spikes(rng, shape)
    )


def wide_network(neurons: int) -> Sample:
    """A network of more than this many neurons, none of which can be left out."""
    rng = np.random.default_rng(7)
    draw = _normal(rng)
    text = f"""model wide(x: f32[time, 2], dt = 1e-3) {{
        hidden = if(linear(x, {draw((neurons, 2), 0.5, 0.05)}))
        out = if(linear(hidden, {draw((1, neurons), 1 / neurons, 0.1 / neurons)}))
        return out
    }}"""
    return Sample(text, _spikes(rng, (2,)))


def wide_tensors(values: int) -> Sample:
    """A tensor model whose input alone holds more than this many values."""
    rng, rows = np.random.default_rng(7), values // 12 + 1
    weights = _normal(rng)((4, 12), 0, 0.3)
    text = f"model wide(x: f32[{rows}, 12]) {{ return linear(x, {weights}) }}"
    return Sample(text, rng.random((rows, 12), np.float32))


class Violation(Exception):
    """A backend has broken a rule."""


class Refused(Exception):
    """A backend has turned a model down, as it may."""


class Inapplicable(Exception):
    """A check has nothing to try on this target."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Violation(otherwise)


@dataclass(frozen=True)
class Settings:
    approximate: bool = False
    calibrate: bool = False
    options: Mapping[str, Any] = field(default_factory=dict[str, Any])
    opt_level: int = 2
    reset: Literal["zero", "subtract"] | None = None
    tolerance: float = 0.1
    python: api.PathLike | None = None


@dataclass(frozen=True)
class Trial:
    """One model on one target, compiled once for all the checks."""

    target: str
    sample: Sample
    settings: Settings
    other_target: Target | None = None
    """Takes the place of the manifest that `target` names."""

    @cached_property
    def config(self) -> Config:
        given = self.settings
        config = api.configure(self.target, given.opt_level, given.approximate, (), given.options)
        return replace(config, target=self.other_target or config.target)

    @cached_property
    def model(self) -> api.Model:
        model = self.sample.model
        return model if isinstance(model, api.Model) else api.load(model, reset=self.settings.reset)

    def source(self) -> ModuleOp:
        return api.working_copy(
            self.model, None, self.sample.x if self.settings.calibrate else None
        )

    def compile(self) -> tuple[ModuleOp, Files]:
        """The lowered module and its artifact. Raises Refused for an NmcError."""
        module, config = self.source(), self.config
        try:
            api.lower(module, config)
            return module, self.emit(module)
        except UsageError:
            raise
        except NmcError as error:
            require(error.message.strip(), "the refusal gives no reason")
            raise Refused(": ".join(filter(None, (error.code, error.message)))) from error

    def emit(self, module: ModuleOp) -> Files:
        with TemporaryDirectory(prefix="nmc-conformance-") as temporary:
            folder = Path(temporary, "artifact")
            try:
                (program := api.Program.of(module, self.config)).save(folder)
            except NmcError:
                require(not folder.exists(), "a refusal leaves the artifact's folder behind")
                raise
            # A backend writes into a draft within `folder`, so what it puts beside that lies here.
            own = {name.partition("/")[0] for name in program.manifest["files"]}
            left = sorted({path.name for path in folder.iterdir()} - own)
            require(not left, f"writing the artifact leaves {', '.join(left)} beside it")
            paths = sorted(path for path in folder.rglob("*") if path.is_file())
            return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}

    @cached_property
    def _attempt(self) -> tuple[ModuleOp, Files] | Refused:
        try:
            return self.compile()
        except Refused as refusal:
            return refusal

    def require_accepted(self) -> tuple[ModuleOp, Files]:
        """As `compile`, but only once."""
        if isinstance(self._attempt, Refused):
            raise self._attempt
        return self._attempt

    @property
    def lowered(self) -> ModuleOp:
        return self.require_accepted()[0]

    @property
    def files(self) -> Files:
        return self.require_accepted()[1]

    @property
    def manifest(self) -> dict[str, Any]:
        return json.loads(self.files["manifest.json"])

    @cached_property
    def loaded(self) -> api.Model:
        """The artifact, read from another place than it was written to."""
        with unpacked(self.files) as folder:
            return api.load(folder)

    def run(self, model: api.Model, engine: api.Engine) -> Results:
        return by_name(model.run(self.sample.x, engine=engine))


def by_name(y: Any) -> Results:
    named: Any = y if hasattr(y, "keys") else {"output": y}
    return {name: np.asarray(named[name], np.float64) for name in named}


@contextmanager
def unpacked(files: Files) -> Generator[Path]:
    with TemporaryDirectory(prefix="nmc-conformance-") as temporary:
        for name, data in files.items():
            (path := Path(temporary, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        yield Path(temporary)


def differing(first: Files, second: Files) -> str:
    """The names of the files that two artifacts do not share."""
    names = sorted(name for name in {*first, *second} if first.get(name) != second.get(name))
    own = [name for name in names if name not in (README, "manifest.json")]
    # The manifest has every file's checksum, so it is worth naming only when it is alone.
    return ", ".join(own or [name for name in names if name != README])
