"""One model on one target: compiling it, and what the checks share of the result."""

import json
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...artifact.readme import README
from ...backends.interface import Config
from ...dialects.arrays import Tensor
from ...driver import api
from ...support.diagnostics import NmcError, UsageError
from ...targets import Target
from .samples import Sample

Files: TypeAlias = dict[str, bytes]
Results: TypeAlias = dict[str, Tensor]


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
