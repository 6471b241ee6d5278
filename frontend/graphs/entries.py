"""Checked access to the mappings of a description."""

from __future__ import annotations

import re
from collections.abc import Collection, Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects.builtin import LocationAttr
from xdsl.utils.exceptions import VerifyException

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError, file_location, node_location, suggest
from ..beside import Folder, pick
from ..notes import Notes

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6}
_FILE = re.compile(r"(.*\.(?:npy|npz|safetensors))(?::(.*))?", re.IGNORECASE)


@dataclass
class Document:
    name: str
    folder: Folder
    notes: Notes
    time_unit: str = "s"
    weight_rows: str = ""
    """Empty unless the file states it."""


def plain(word: str) -> str:
    """A key or a kind, without regard to case or to what joins its words."""
    return re.sub(r"[-_ ]", "", word).lower()


def spellings(table: Mapping[str, str]) -> dict[str, str]:
    """From each meaning with its other spellings, to the meaning of every spelling."""
    return {word: key for key, others in table.items() for word in (key, *others.split())}


def meaning(word: str, known: Mapping[str, str], what: str) -> str:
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


class Entry:
    """One mapping, whose keys are held to `known`. A key whose value is null is left out."""

    def __init__(
        self, document: Document, path: str, data: Any, known: Mapping[str, str], what: str = "key"
    ) -> None:
        self.document, self.path = document, path
        self.values: dict[str, Any] = {}
        self.spelt: dict[str, str] = {}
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
        """A number, nested lists of them, or "FILE" or "FILE:NAME"."""
        return self._numbers_in(key, self.get(key))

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

    def matrix(self, key: str, values: Tensor, targets: int, sources: int) -> Tensor:
        """`values` in the file's layout, as [targets, sources]."""
        by_source = self.document.weight_rows == "sources"
        shape = (sources, targets) if by_source else (targets, sources)
        if values.shape == shape:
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
        """Its numbers, and the unit that its text or key names."""
        value, unit = self.values[key], "ms" if plain(self.spelt[key]).endswith("ms") else None
        if isinstance(value, str) and (found := re.fullmatch(r"(.*[\d.]) ?([muµ]?s)", value)):
            value, unit = found[1], found[2]
        return self._numbers_in(key, value).astype(np.float64), unit

    def seconds(self, key: str) -> Tensor:
        values, unit = self.time(key)
        return values * SECONDS[unit or self.document.time_unit]
