"""schedule.json: the best candidate of a run, for `nmc compile` and for later searches."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..artifact.printed_ir import write_text
from ..backends.search_space import Knob, Options, SearchSpace
from ..support.diagnostics import NmcError
from ..support.limits import MAX_WRITTEN_BYTES
from ..support.reading import TOO_DEEP, read_whole
from ..support.versions import FORMAT_VERSION, require_version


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
        """Each op takes the choices of the stored one of its kind that is nearest in shape."""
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
