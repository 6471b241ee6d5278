"""The file from which an interrupted run goes on."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...support.diagnostics import NmcError
from ...support.reading import reading
from ...support.writing import write_whole
from .dataflow import torch


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    job: str
    """A digest of the model, the samples and the settings."""

    def write(self, state: dict[str, Any]) -> None:
        torch.save({**state, "job": self.job}, buffer := io.BytesIO())
        write_whole(self.path, buffer.getvalue())

    def read(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        with reading(self.path):
            data = io.BytesIO(self.path.read_bytes())
        try:
            # Only tensors and plain data are read, so the file can run no code.
            job = (state := torch.load(data, "cpu", weights_only=True))["job"]
        except Exception:
            raise self._refusal("this is not a checkpoint of nmc's, or it is damaged") from None
        if job != self.job:
            raise self._refusal("this checkpoint is of another model, other data or other options")
        return state

    def _refusal(self, why: str) -> NmcError:
        return NmcError(why, str(self.path), hint="move or delete it to start again")
