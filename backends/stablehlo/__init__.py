"""StableHLO, which XLA and IREE compile."""

from pathlib import Path
from typing import ClassVar

from ..exported import OPTIONS, ExportBackend
from ..interface import BackendInfo
from .conversion import ConvertNnToStablehlo


class StablehloBackend(ExportBackend):
    info: ClassVar = BackendInfo("stablehlo", "1", default_target="stablehlo", options=OPTIONS)
    conversion: ClassVar = ConvertNnToStablehlo
    script: ClassVar = Path(__file__).parent / "scripts" / "run.py"
