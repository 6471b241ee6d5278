"""schedule.json, the result of `nmc tune`, and the editable outline of the IR that it may hold."""

import hashlib
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ..artifact.printed_ir import write_text
from ..backends.interface import Knob, Options, SearchSpace
from ..dialects import text
from ..dialects.models import only_model
from ..dialects.text import new_context
from ..support.diagnostics import NmcError
from ..support.limits import MAX_WRITTEN_BYTES
from ..support.reading import FORMAT_VERSION, TOO_DEEP, read_whole, require_version

_VALUES = re.compile(r'(<(?:\d+x)+[a-z]+\d+: )("[A-Za-z0-9+/=]*"|\[[^>]*\])>')
_NAME = re.compile(r"\$w(\d{1,9})")
_SIDE_FILE = re.compile(r'\bin\s*(//.*\s*)*"')
_DECLARATIVE = "nn", "ssm", "neuron"


@dataclass(frozen=True)
class ScheduleFile:
    backend: str
    options: Mapping[str, Any]
    shapes: Mapping[str, Sequence[int]]
    ir: str | None = None
    outline: str | None = None
    """The digest of the outline that `ir` was made from."""

    def write(self, path: Path) -> None:
        document = {"format_version": FORMAT_VERSION, **asdict(self)}
        write_text(path, json.dumps(document, indent=2) + "\n", None)

    @staticmethod
    def read(path: Path, backend: str) -> "ScheduleFile":
        try:
            data = json.loads(read_whole(path, MAX_WRITTEN_BYTES))
            require_version(path, data["format_version"])
            if data["backend"] != backend:
                raise NmcError(f"this schedule is for {data['backend']}, not {backend}", str(path))
            shapes = {k: [max(1, int(n)) for n in v] for k, v in data.get("shapes", {}).items()}
            ir = None if data.get("ir") is None else str(data["ir"])
            return ScheduleFile(backend, dict(data["options"]), shapes, ir, data.get("outline"))
        except RecursionError:
            raise NmcError(TOO_DEEP, str(path)) from None
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
            raise NmcError(f"expected a schedule of nmc tune: {error!r}", str(path)) from None

    def seed_for(self, space: SearchSpace) -> Options:
        """Starting options for a search: each op copies the stored one that is nearest in shape."""
        seed = space.usual
        for knob in space.knobs:
            scope, dot, key = knob.option.rpartition(".")
            if (name := self._nearest(scope, space) + dot + key) in self.options:
                seed[knob.option] = _nearest_choice(knob, self.options[name])
        return {key: value for key, value in seed.items() if value is not None}

    def _nearest(self, scope: str, space: SearchSpace) -> str:
        def distance(name: str) -> tuple[float, bool]:
            pairs = zip(self.shapes[name], space.shapes[scope], strict=False)
            return sum(abs(math.log(a / b)) for a, b in pairs), name != scope

        kind = scope.rstrip("0123456789")
        alike = [name for name in self.shapes if kind and name.startswith(kind)]
        return min(alike, key=distance, default=scope)


def _nearest_choice(knob: Knob, value: Any) -> Any:
    sizes = [choice for choice in knob.choices if type(choice) is int and choice > 0]
    if value in knob.choices or not sizes or type(value) is not int or value < 1:
        return value if value in knob.choices else knob.usual
    return min(sizes, key=lambda size: abs(math.log(size / value)))


class Outline:
    def __init__(self, module: ModuleOp) -> None:
        self._arrays: list[str] = []
        self._ops = {op.name for op in module.walk()}
        self._attributes = {key for op in module.walk() for key in op.attributes}
        self.text = _VALUES.sub(self._named, text.to_text(module))

    def _named(self, match: re.Match[str]) -> str:
        self._arrays.append(match[2])
        return f"{match[1]}$w{len(self._arrays) - 1}>"

    @property
    def digest(self) -> str:
        """A hash of the outline, which is the same for models that differ only in their arrays."""
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]

    def filled(self, edited: str) -> ModuleOp:
        """An edited outline, with the arrays put back. It may describe a model and nothing else."""
        if _SIDE_FILE.search(edited):
            raise NmcError("a candidate may not read a file")
        module = text.parse(new_context(), _NAME.sub(self._values, edited), "candidate")
        for op in module.walk():
            if op.name not in self._ops and op.dialect_name() not in _DECLARATIVE:
                raise NmcError(f"a candidate may hold nn, ssm and neuron ops, found {op.name}", op)
            if new := {key for key in op.attributes if key.startswith("nmc.")} - self._attributes:
                raise NmcError(f"a candidate may not set {min(new)}", op)
        only_model(module)
        return module

    def _values(self, match: re.Match[str]) -> str:
        if int(match[1]) >= len(self._arrays):
            raise NmcError(f"there is no array {match[0]}")
        return self._arrays[int(match[1])]
