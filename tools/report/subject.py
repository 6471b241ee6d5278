"""The artifact that a report is about."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from xdsl.dialects.builtin import ModuleOp

from ...artifact import folder as artifact
from ...artifact import mapping
from ...backends.registry import get_backend
from ...lowering.mapping.layout import Layout


@dataclass(frozen=True)
class Subject:
    """`module` is read from the target's own files, with the mapping put back."""

    folder: Path
    manifest: dict[str, Any]
    module: ModuleOp
    layouts: dict[int, Layout]

    @classmethod
    def read(cls, folder: Path, allow_edits: bool = False) -> Self:
        module, manifest = artifact.read(folder, get_backend, allow_edits)
        return cls(folder, manifest, module, mapping.restore(module, folder))

    @property
    def files(self) -> list[str]:
        return self.manifest.get("files", [])

    @property
    def place(self) -> str:
        return "chip" if self.layouts else "artifact"
