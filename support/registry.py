"""nmc's own dialects and passes by name, found without importing any of them.

A folder lists what it holds in a `registry.toml`, as `name = ".module:attribute"` in these tables:

- `passes` and `dialects`, which stock `xdsl-opt` gets too.
- `subsets`: our parts of other people's dialects. xDSL refuses a name that comes twice, so only
  nmc's own context has these.
- `importers`: readers of a vendor's own format, which take a path, `dt` and an input's shape.
- `aliases`: `x = "backend"` makes `--lower-to-x` another name for that backend's pipeline.
"""

import importlib
import tomllib
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

_ROOT = Path(__file__).parents[1]


@cache
def _registries() -> dict[str, dict[str, dict[str, str]]]:
    """By package: the shared ones, then the backends'."""
    folders = _ROOT / "dialects", _ROOT / "lowering", *sorted((_ROOT / "backends").iterdir())
    return {
        ".".join(("nmc", *folder.relative_to(_ROOT).parts)): tomllib.loads(path.read_text("utf-8"))
        for folder in folders
        if (path := folder / "registry.toml").is_file()
    }


def entries(table: str) -> Iterator[tuple[str, str, str]]:
    """The package, name and value of each line in that table of any registry."""
    for package, tables in _registries().items():
        yield from ((package, name, value) for name, value in tables.get(table, {}).items())


def load(package: str, path: str) -> Any:
    module, attribute = path.split(":")
    return getattr(importlib.import_module(module, package), attribute)


def registered(table: str) -> dict[str, Callable[[], Any]]:
    """For each name in that table, a function that imports what it names."""
    return {name: partial(load, package, path) for package, name, path in entries(table)}
