"""Reading a description: parsing its text, checked access to its mappings, and its unit of time.

JSON and YAML give plain data. Nothing in them is ever constructed as an object.
"""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import yaml
from xdsl.dialects.builtin import LocationAttr
from xdsl.utils.exceptions import VerifyException

from ...dialects.arrays import Shape, Tensor
from ...dialects.neuron.distributions import KINDS, Distribution
from ...support.diagnostics import NmcError, file_location, node_location, suggest
from ...support.excerpts import TextName
from ...support.limits import MAX_ALIAS_COPIES, MAX_WRITTEN_BYTES
from ...support.reading import TOO_DEEP, check_length, check_op_count
from .. import dynamics
from ..notes import Notes
from ..weights import Folder, pick

# YAML takes seconds for a megabyte, so ops are first counted by a key that each has once.
_OP = re.compile(r"\b(?:size|shape|n|count|pre|source|from|src)[\"']? *:", re.IGNORECASE)

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6}
_FILE = re.compile(r"(.*\.(?:npy|npz|safetensors))(?::(.*))?", re.IGNORECASE)

_SHORTEST_STEP, _LONGEST_STEP = 1e-5, 1.0
_PLAUSIBLE = {"tau": (1.0, 10.0), "delay": (0.1, 1.0)}
"""The fewest steps, and the seconds that it stays below."""
_SLACK = 1 - 1e-6


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text, so that a population may be called `on` or `007`."""


_Loader.yaml_implicit_resolvers = {
    letter: [entry for entry in entries if entry[0].endswith((":null", ":merge"))]
    for letter, entries in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def parse(text: str, name: str, first_line: int) -> Any:
    def refuse(message: str, line: int, column: int) -> NmcError:
        file = TextName.of(name, text, first_line)
        return NmcError(message, file_location(file, line + first_line - 1, column))

    try:
        try:
            return json.loads(text, object_pairs_hook=_mapping)
        except json.JSONDecodeError as error:
            if name.lower().endswith(".json"):
                raise refuse(f"expected JSON: {error.msg}", error.lineno, error.colno) from None
        check_length(len(text), MAX_WRITTEN_BYTES)
        check_op_count(len(_OP.findall(text)))
        loader: Any = _Loader(text)
        if (root := loader.get_single_node()) is None:
            return None
        if _expanded_size(root, {}) > len(text) + MAX_ALIAS_COPIES:
            raise NmcError(f"its aliases copy more than {MAX_ALIAS_COPIES} values")
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        message = ", ".join(filter(None, (error.context, error.problem)))
        raise refuse(f"expected JSON or YAML: {message}", mark.line + 1, mark.column + 1) from None
    except (yaml.YAMLError, ValueError, KeyError, AttributeError) as error:
        raise NmcError(f"expected JSON or YAML: {str(error).splitlines()[0]}", name) from None
    except RecursionError:
        raise NmcError(f"{TOO_DEEP}. Or an alias holds itself", name) from None


def _check_unique(keys: list[str]) -> None:
    for key, count in Counter(keys).items():
        if count > 1 and key != "<<":
            raise NmcError(f"the key '{key}' is given twice in one mapping")


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _check_unique([key for key, _ in pairs])
    return dict(pairs)


def _expanded_size(node: Any, known: dict[int, int]) -> int:
    """The number of values in a YAML node once its aliases are expanded."""
    if node.id == "scalar":
        return 1
    if id(node) not in known:
        children: list[Any] = node.value
        if node.id == "mapping":
            _check_unique([key.value for key, _ in children if key.id == "scalar"])
            children = [child for pair in children for child in pair]
        known[id(node)] = 1 + sum(_expanded_size(child, known) for child in children)
    return known[id(node)]


@dataclass
class Document:
    name: str
    folder: Folder
    notes: Notes
    time_unit: str = "s"
    weight_rows: str = ""
    """Empty unless the file states it."""
    integration: str = "euler"
    seed: int | None = None
    uses: Counter[str] = field(default_factory=Counter[str])

    def seed_of(self, label: str) -> int:
        if self.seed is None:
            self.notes.add("seed", "0; another 'seed' at the top gives other draws")
        return dynamics.seed_of(self.seed or 0, label)

    def unique(self, label: str) -> str:
        self.uses[label] += 1
        return f"{label} {self.uses[label]}"


@lru_cache(1024)
def plain(word: str) -> str:
    """A word in lower case, without hyphens, underscores and spaces."""
    return re.sub(r"[-_ ]", "", word).lower()


def spellings(table: Mapping[str, str]) -> dict[str, str]:
    """Turn a table of keys and their other spellings into one from every spelling to its key."""
    return {word: key for key, others in table.items() for word in (key, *others.split())}


_DISTRIBUTION_KEYS = spellings({"uniform": "", "normal": "gaussian", "min": "low", "max": "high"})


def meaning(word: str, known: Mapping[str, str], what: str) -> str:
    """The key that `word` spells. `what` names its kind in the error."""
    for spelling, key in known.items():
        if plain(spelling) == plain(word):
            return key
    hint = suggest(word.lower(), known)
    hint = hint if hint.startswith("did") else suggest("", set(known.values()))
    raise NmcError(f"there is no {what} '{word[:40]}'", hint=hint)


def _described(value: Any) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        return "a list"
    return "a mapping" if hasattr(value, "items") else repr(value)[:40]


def _with_unit(value: Any) -> tuple[Any, str | None]:
    found = isinstance(value, str) and re.fullmatch(r"(.*[\d.]) ?([muµ]?s)", value)
    return (found[1], found[2]) if found else (value, None)


class Entry:
    """One mapping of the file, whose keys must be among `known`. Null values are left out."""

    def __init__(
        self, document: Document, path: str, data: Any, known: Mapping[str, str], what: str = "key"
    ) -> None:
        self.document, self.path = document, path
        self.values: dict[str, Any] = {}
        self.spelt: dict[str, str] = {}
        self.draws: tuple[str, Shape] | None = None
        """If its numbers may be distributions: what it is called, and how many each stands for."""
        if not hasattr(data, "items"):
            keys = ", ".join(list(dict.fromkeys(known.values()))[:4])
            raise self.error(f"expected a mapping of {keys} and so on, found {_described(data)}")
        for word, value in data.items():
            with self.blaming():
                key = meaning(str(word), known, what)
            if key in self.values:
                raise self.error(f"'{self.spelt[key]}' and '{word}' mean the same")
            if value is not None:
                self.values[key], self.spelt[key] = value, str(word)

    def __contains__(self, key: str) -> bool:
        return key in self.values

    @property
    def location(self) -> LocationAttr:
        name = self.document.name
        return node_location(name, self.path) if self.path else file_location(name)

    def error(self, message: str, hint: str | None = None) -> NmcError:
        return NmcError(message, self.location, hint=hint)

    @contextmanager
    def blaming(self) -> Generator[None]:
        """Give this entry's location to errors that have none."""
        try:
            yield
        except NmcError as error:
            error.locate(self.location)
            raise
        except VerifyException as error:
            raise self.error(str(error)) from None

    def get(self, key: str) -> Any:
        if key not in self.values:
            raise self.error(f"expected the key '{key}'")
        return self.values[key]

    def refuse(self, key: str, wanted: str) -> NmcError:
        found = _described(self.values[key])
        return self.error(f"expected '{self.spelt[key]}' to be {wanted}, found {found}")

    def text(self, key: str) -> str:
        if (
            type(value := self.get(key)) not in (str, int)
            or not str(value).isprintable()
            or value == ""
        ):
            raise self.refuse(key, "a name")
        return str(value)

    def choice(self, key: str, known: Mapping[str, str], default: str) -> str:
        with self.blaming():
            return meaning(self.text(key), known, key) if key in self else default

    def name_among(self, key: str, names: Collection[str]) -> str:
        if (name := self.text(key)) not in names:
            raise self.error(f"there is no population '{name}'", suggest(name, names))
        return name

    def items(self, key: str) -> list[Any]:
        value: Any = self.values.get(key, [])
        if type(value) not in (list, tuple):
            raise self.refuse(key, "a list")
        return list(value)

    def numbers(self, key: str) -> Tensor:
        """A number, nested lists of them, "FILE" or "FILE:NAME", or what a distribution draws."""
        if (found := self.distribution(key)) is None:
            return self._numbers_in(key, self.get(key))
        return self.drawn(key, found)

    def drawn(self, key: str, values: Distribution) -> Tensor:
        assert self.draws
        label, shape = self.draws
        with self.blaming():
            return dynamics.drawn_for_each(values, shape, self.document.seed_of(f"{label} {key}"))

    def distribution(self, key: str) -> Distribution | None:
        if not self.draws or not hasattr(self.values.get(key), "items"):
            return None
        if (found := self._distribution(key))[1] is not None:
            raise self.refuse(key, "without a unit of time")
        return found[0]

    def _distribution(self, key: str) -> tuple[Distribution, str | None]:
        """A mapping such as {normal: [1, 0.1], min: 0}, and the unit of time that it names."""
        path = f"{self.path}.{self.spelt[key]}"
        entry = Entry(self.document, path, self.values[key], _DISTRIBUTION_KEYS)
        kinds = [kind for kind in KINDS if kind in entry]
        if len(kinds) != 1 or len(given := entry.items(kinds[0])) != 2:
            raise entry.error("expected either 'uniform: [low, high]' or 'normal: [mean, sd]'")
        limits = [end for end in ("min", "max") if end in entry]
        numbers, units = zip(*map(_with_unit, [*given, *map(entry.get, limits)]), strict=True)
        if len(set(units)) > 1:
            raise entry.error("expected one unit on all its numbers, or on none")
        if (parts := entry._numbers_in(kinds[0], numbers)).ndim > 1:
            raise entry.refuse(kinds[0], "two numbers")
        a, b, *ends = parts.tolist()
        stated = dict(zip(limits, ends, strict=True))
        with entry.blaming():
            low, high = stated.get("min", -math.inf), stated.get("max", math.inf)
            return Distribution(kinds[0], a, b, low, high), units[0]

    def _numbers_in(self, key: str, value: Any) -> Tensor:
        if isinstance(value, str) and (file := _FILE.fullmatch(value)):
            with self.blaming():
                value = pick(self.document.folder.arrays(file[1]), file[2])
        try:
            array: Tensor = np.asarray(value)
            if array.dtype.kind in "biuU":
                array = array.astype(np.float64)
        except (ValueError, TypeError):
            raise self.refuse(key, "a number, rows of equal length, or a file") from None
        if array.dtype.kind != "f" or not array.size or not np.isfinite(array).all():
            raise self.refuse(key, "finite numbers")
        return array

    def number(self, key: str) -> float:
        if (array := self.numbers(key)).size != 1:
            raise self.refuse(key, "one number")
        return float(array.reshape(()))

    def layout(self, targets: int, sources: int) -> Shape:
        """The shape of a matrix in this file."""
        return (sources, targets) if self.document.weight_rows == "sources" else (targets, sources)

    def matrix(self, key: str, values: Tensor, targets: int, sources: int) -> Tensor:
        """`values` in the file's layout, as [targets, sources]."""
        by_source = self.document.weight_rows == "sources"
        if values.shape == (shape := self.layout(targets, sources)):
            return values.T if by_source else values
        rows, columns = ("pre", "post") if by_source else ("post", "pre")
        other = "targets" if by_source else "sources"
        hint = f"if all matrices have a row for each {other[:-1]}, add the line "
        raise self.error(
            f"expected '{self.spelt[key]}' to have {shape[0]} rows ({rows}) and {shape[1]} "
            f"columns ({columns}), found shape {list(values.shape)}",
            f"{hint}'weight_rows: {other}' at the top" if values.shape == shape[::-1] else None,
        )

    def time(self, key: str) -> tuple[Tensor, str | None]:
        """The numbers of a time, or its mean, and the unit that its text or key names, if any."""
        if hasattr(self.values[key], "items"):
            values, unit = self._distribution(key)
            value = values.a if values.kind == "normal" else (values.a + values.b) / 2
        else:
            value, unit = _with_unit(self.values[key])
        unit = unit or ("ms" if plain(self.spelt[key]).endswith("ms") else None)
        return self._numbers_in(key, value).astype(np.float64), unit

    def times(self, key: str) -> Distribution | None:
        """A time that is given as a distribution, in seconds."""
        if not hasattr(self.values.get(key), "items"):
            return None
        if not self.draws:
            raise self.refuse(key, "one number")
        unit = self.time(key)[1] or self.document.time_unit
        return self._distribution(key)[0].scaled(SECONDS[unit])

    def seconds(self, key: str) -> Tensor:
        if (found := self.times(key)) is not None:
            return self.drawn(key, found)
        values, unit = self.time(key)
        return values * SECONDS[unit or self.document.time_unit]

    def duration(self, key: str) -> float:
        """One time, in seconds."""
        if (seconds := self.seconds(key)).size > 1:
            raise self.refuse(key, "one number")
        return seconds.item()


_UNITS = spellings({"s": "sec seconds", "ms": "msec milliseconds", "us": "µs microseconds"})


@dataclass(frozen=True)
class Time:
    """A time constant, or a delay or the like. It is in `unit`, or else in the file's."""

    kind: Literal["tau", "delay"]
    values: Tensor
    unit: str | None
    label: str = ""

    @staticmethod
    def at(entry: Entry, key: str, kind: Literal["tau", "delay"]) -> Time:
        values, unit = entry.time(key)
        return Time(kind, values[values > 0], unit, f"{entry.spelt[key]}: {values.max():g}")

    def seconds(self, unit: str) -> Tensor:
        return self.values * SECONDS[self.unit or unit]

    def is_too_short(self, unit: str, step: float) -> bool:
        return bool(self.seconds(unit).min() < _PLAUSIBLE[self.kind][0] * step * _SLACK)

    def is_too_long(self, unit: str) -> bool:
        return bool(self.seconds(unit).max() >= _PLAUSIBLE[self.kind][1] * _SLACK)


IMPLIED = Time("tau", np.array([20.0]), "ms")
"""Stands for what is in real time without saying so, such as a default time constant."""


def unit_of(top: Entry, times: Sequence[Time], usual_step: float, is_given: bool) -> str:
    """The unit of times that have none: as stated, or the only one plausible for all of them.

    `usual_step` is the step of a file that has none, and `is_given` whether the user chose it.
    """
    if "time_unit" in top:
        return top.choice("time_unit", _UNITS, "")
    dt = Time.at(top, "dt", "tau") if "dt" in top else Time("tau", np.array([usual_step]), "s")
    if dt.values.size != 1:
        raise top.refuse("dt", "one number above 0")
    times = [time for time in times if time.values.size]
    if not (bare := [time for time in (dt, *times) if time.unit is None]):
        return "s"
    steps = {unit: dt.seconds(unit).item() for unit in ("ms", "s")}
    if dt.unit is None and is_given:
        for unit, step in steps.items():
            if np.isclose(step, usual_step, atol=0):
                return unit
    fitting = [unit for unit, step in steps.items() if _is_plausible(dt, times, unit, step)]
    if len(fitting) != 1 and len(bare) > len(times) and dt.unit is None:
        # Only ratios count. But 'dt: 0.001' beside 'tau: 20', or the reverse, mixes two units.
        is_mixed = any(time.is_too_short("s", steps["s"]) for time in times)
        is_mixed |= steps["ms"] < _SHORTEST_STEP and any(time.is_too_long("s") for time in times)
        if fitting or not is_mixed:
            fitting = ["ms" if steps["s"] >= 0.05 else "s"]
    if len(fitting) != 1:
        found = ", ".join(list(dict.fromkeys(time.label for time in bare))[:4])
        doubt = "may be in ms or in seconds" if fitting else "fit no one unit"
        raise top.error(
            f"the times without a unit ({found}) {doubt}",
            "add the line 'time_unit: ms' or 'time_unit: s' at the top, or give each its unit, "
            "as in '20 ms'",
        )
    text = f"bare times are in {fitting[0]}; state it with 'time_unit: {fitting[0]}'"
    top.document.notes.add("time_unit", text)
    return fitting[0]


def _is_plausible(dt: Time, times: Sequence[Time], unit: str, step: float) -> bool:
    if dt.unit is None and not _SHORTEST_STEP * _SLACK <= step <= _LONGEST_STEP:
        return False
    # A time with a unit is evidence only about a step that has none.
    doubtful = [time for time in times if None in (time.unit, dt.unit)]
    return not any(
        time.is_too_short(unit, step) or (time.unit is None and time.is_too_long(unit))
        for time in doubtful
    )
