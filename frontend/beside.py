"""The files of weights that a model's text names."""

from collections.abc import Mapping
from pathlib import Path

from ..dialects.arrays import Tensor
from ..support.diagnostics import NmcError, suggest
from ..support.reading import file_within


class Folder:
    """The folder of the file `model`, or the current one for text that has no file."""

    def __init__(self, model: str) -> None:
        self.path = Path(model).parent.resolve()
        self._read: dict[Path, Mapping[str, Tensor]] = {}

    def arrays(self, file: str) -> Mapping[str, Tensor]:
        from .weights import read_weights

        if not (path := file_within(self.path, file)).is_file():
            kinds = (".npy", ".npz", ".safetensors")
            there = [other.name for other in self.path.glob("*") if other.suffix.lower() in kinds]
            raise NmcError(f"there is no file '{file}'", hint=suggest(file, there))
        if path not in self._read:
            try:
                self._read[path] = read_weights(path)
            except NmcError as error:
                raise NmcError(f"{file}: {error.message}", hint=error.hint) from None
        return self._read[path]


def pick(arrays: Mapping[str, Tensor], key: str | None) -> Tensor:
    """The array called `key`, or the only one."""
    if key is None and len(arrays) == 1:
        (key,) = arrays
    if key is None or key not in arrays:
        problem = "expected the name of an array" if key is None else f"there is no array '{key}'"
        raise NmcError(problem, hint=suggest(key or "", filter(None, arrays)))
    return arrays[key]
