"""The configuration and the weights in a checkpoint's folder."""

import json
import math
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError
from ...support.limits import MAX_ELEMENTS, MAX_WRITTEN_BYTES
from ...support.reading import file_within, read_whole
from ..weights import PICKLES, read_weights

_RESAVE = "load it with transformers, and save it again with save_pretrained"
_Size = Annotated[int, Field(gt=0, le=MAX_ELEMENTS)]


class Config(BaseModel):
    """What decides the results. The defaults are those of `transformers`."""

    model_type: str
    vocab_size: _Size = 50280
    hidden_size: _Size = 768
    state_size: _Size = 16
    num_hidden_layers: _Size = 32
    layer_norm_epsilon: Annotated[float, Field(ge=0, le=1e30)] = 1e-5
    expand: Annotated[float, Field(gt=0, le=MAX_ELEMENTS)] = 2
    intermediate_size: _Size | None = None
    conv_kernel: _Size = 4
    use_bias: bool = False
    use_conv_bias: bool = True
    hidden_act: str = "silu"
    time_step_rank: _Size | Literal["auto"] = "auto"
    tie_word_embeddings: bool = True

    @property
    def channels(self) -> int:
        return self.intermediate_size or int(self.expand * self.hidden_size)

    @property
    def rank(self) -> int:
        return (
            math.ceil(self.hidden_size / 16)
            if self.time_step_rank == "auto"
            else self.time_step_rank
        )


class Config2(Config):
    vocab_size: _Size = 32768
    hidden_size: _Size = 4096
    state_size: _Size = 128
    num_hidden_layers: _Size = 64
    num_heads: _Size = 128
    n_groups: _Size = 8
    time_step_limit: tuple[float, float] = (0.0, math.inf)
    tie_word_embeddings: bool = False

    @property
    def channels(self) -> int:
        return int(self.expand * self.hidden_size)


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = _read_config(file_within(folder, "config.json"))
        stored = {k: v for file in _weight_files(folder) for k, v in read_weights(file).items()}
        self._weights = {
            name.removeprefix("backbone.").replace("embedding.", "embeddings."): array
            for name, array in stored.items()
        }
        self._unread = set(self._weights)

    def check_all_read(self) -> None:
        """A weight that is left over belongs to some other architecture."""
        if self._unread:
            name = min(self._unread)
            raise NmcError(f"config.json has no use for the weight '{name}'", str(self.folder))

    def __contains__(self, name: str) -> bool:
        return name in self._weights

    def weight(self, name: str, *shape: int) -> Tensor:
        if name not in self._weights:
            raise NmcError(
                f"config.json calls for the weight '{name}', which is missing", str(self.folder)
            )
        if (array := self._weights[name]).shape != shape:
            raise NmcError(
                f"config.json gives '{name}' the shape {list(shape)}, found {list(array.shape)}",
                str(self.folder),
            )
        if array.dtype.kind != "f" or not np.isfinite(array).all():
            raise NmcError(f"expected finite floats throughout '{name}'", str(self.folder))
        self._unread.discard(name)
        return array


def _read_json(path: Path) -> dict[str, Any]:
    def number(entry: dict[str, Any]) -> Any:
        # How `transformers` writes infinity, which JSON lacks.
        return float(entry["__float__"]) if list(entry) == ["__float__"] else entry

    try:
        return {**json.loads(read_whole(path, MAX_WRITTEN_BYTES), object_hook=number)}
    except (ValueError, TypeError, RecursionError) as error:
        raise NmcError(f"cannot read it as a JSON object: {error}", str(path)) from None


def _read_config(path: Path) -> Config:
    data = _read_json(path)
    if (kind := data.get("model_type")) not in ("mamba", "mamba2"):
        raise NmcError(
            f"expected a model_type of 'mamba' or 'mamba2', found {repr(kind) if kind else 'none'}",
            str(path),
            hint="this is the layout of the mamba_ssm package; use the checkpoint's -hf version"
            if "d_model" in data and not kind
            else "load any other model in Python, and pass it to nmc.load(module, example=x)",
        )
    if "quantization_config" in data:
        raise NmcError("expected float weights, found a quantised checkpoint", str(path))
    try:
        return (Config if kind == "mamba" else Config2).model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise NmcError(
            f"{first['loc'][0]}: {first['msg'].lower()}, found {first['input']!r}", str(path)
        ) from None


def _weight_files(folder: Path) -> list[Path]:
    if (single := file_within(folder, "model.safetensors")).exists():
        return [single]
    if not (index := file_within(folder, "model.safetensors.index.json")).exists():
        pickled = any(file.suffix in PICKLES for file in folder.iterdir())
        raise NmcError(
            f"expected {single.name} or {index.name}"
            + ", and found only a pickle, which can run code when it is read" * pickled,
            str(folder),
            hint=_RESAVE if pickled else None,
        )
    shards: Any = _read_json(index).get("weight_map")
    names = sorted(set(map(str, shards.values()))) if hasattr(shards, "values") else []
    if not names or any(Path(name).name != name for name in names):
        raise NmcError("expected a weight_map that names files of the same folder", str(index))
    return [file_within(folder, name) for name in names]
