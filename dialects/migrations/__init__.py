"""Opening IR that an earlier release printed in a syntax that has since changed.

A migration is a module with `OPS`, which stand in for today's ops of their names while such text is
parsed, and `upgrade(module)`, which then replaces them.
"""

import importlib
import re
from types import ModuleType

_MIGRATIONS = {
    ".launches": r"(?:neuron\.(?:stages|run)|npu\.(?:launch|stream))\b",
    ".casm": r"(?m)^[ \t]*(?:"
    # Operands in brackets, or in the generic form as properties.
    r'casm\.[a-z]+\(|"casm\.[a-z]+"\(\) <\{symbols = '
    # A label, or a function or call whose arguments are not SSA values.
    r"|casm\.label\b|casm\.(?:func|call) @[^\s(]+\([^%)])",
}
"""What shows that a text needs each."""


def migrations_for(text: str) -> list[ModuleType]:
    needed = (name for name, sign in _MIGRATIONS.items() if re.search(sign, text))
    return [importlib.import_module(name, __package__) for name in needed]
