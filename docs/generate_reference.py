"""Print docs/reference/ir.md, from the docstrings of the registered dialects and passes."""

import dataclasses
import inspect

from nmc.dialects.text import DIALECTS, SUBSETS
from nmc.driver.universe import UNIVERSE

HEAD = """# Reference: ops, attributes and passes

Generated from docstrings by `make golden`. [architecture.md](../internals/architecture.md)
shows the syntax, and `filecheck/` holds an example of every dialect and pass."""


def entry(title: str, kind: type) -> str:
    return f"### `{title}`\n\n{inspect.getdoc(kind)}"


def option(field: dataclasses.Field) -> str:
    name, default = field.name.replace("_", "-"), field.default
    if default is dataclasses.MISSING or default is None:
        return f"`{name}`"
    values = default if isinstance(default, tuple) else (default,)
    return f"`{name}={','.join(str(value).lower() for value in values)}`"


def reference() -> str:
    parts = [HEAD]
    for name, load in (DIALECTS | SUBSETS).items():
        dialect = load()
        parts.append(f"## The `{name}` dialect")
        parts += [entry(op.name, op) for op in dialect.operations]
        parts += [entry(f"#{attribute.name}", attribute) for attribute in dialect.attributes]
    parts.append("## Passes\n\nOptions are shown with their defaults.")
    for name, load in UNIVERSE.all_passes.items():
        parts.append(entry(f"--{name}", kind := load()))
        fields = [field for field in dataclasses.fields(kind) if field.init]
        if fields and not name.startswith("lower-to-"):
            parts.append(f"Options: {', '.join(map(option, fields))}.")
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
