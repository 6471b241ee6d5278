"""A model's IR with names in place of its arrays: short enough to edit, and safe to read back."""

import hashlib
import re

from xdsl.dialects.builtin import ModuleOp

from ..dialects import text
from ..dialects.models import only_model
from ..dialects.registry import new_context
from ..support.diagnostics import NmcError

_VALUES = re.compile(r'(<(?:\d+x)+[a-z]+\d+: )("[A-Za-z0-9+/=]*"|\[[^>]*\])>')
_NAME = re.compile(r"\$w(\d{1,9})")
_SIDE_FILE = re.compile(r'\bin\s*(//.*\s*)*"')
_DECLARATIVE = "nn", "ssm", "neuron"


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
        """The same for models that differ only in their arrays."""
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
