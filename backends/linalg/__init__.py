"""Upstream MLIR: linalg on tensors, with scf loops."""

from pathlib import Path
from typing import ClassVar

from ..exported import OPTIONS, ExportBackend
from ..interface import BackendInfo
from .conversion import ConvertNnToLinalg


class LinalgBackend(ExportBackend):
    info: ClassVar = BackendInfo("linalg", "1", default_target="linalg", options=OPTIONS)
    conversion: ClassVar = ConvertNnToLinalg
    script: ClassVar = Path(__file__).parent / "scripts" / "run.py"
