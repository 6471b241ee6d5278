"""Imports Mamba and Mamba-2 checkpoints as models over time. docs/mamba.md describes them."""

from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ...dialects import ssm
from ...support.diagnostics import file_location, fill_locations
from ..options import ImportOptions
from .checkpoint import Checkpoint
from .step import Step


def import_mamba(folder: Path, options: ImportOptions) -> ModuleOp:
    """One function from token ids to logits, from a folder in the format of `transformers`."""
    checkpoint = Checkpoint(Path(folder))
    step = Step(checkpoint).build()
    checkpoint.check_all_read()
    dt = options.dt or 1.0
    function = ssm.model_function(checkpoint.config.model_type, ["input_ids"], ["logits"], dt, step)
    fill_locations(function, file_location(str(folder)))
    return ModuleOp([function])
