"""NumPy's files and zip archives, whose declared sizes are checked before memory is taken."""

import math
import os
import shutil
import warnings
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .diagnostics import NmcError
from .limits import MAX_ELEMENTS
from .reading import check_expansion, reading

Tensor: TypeAlias = NDArray[Any]

NUMPY_MAGIC = b"\x93NUMPY", b"PK"
DAMAGE = (
    *(ValueError, TypeError, EOFError, SyntaxError, TokenError, RuntimeError, OverflowError),
    *(zipfile.BadZipFile, zlib.error),
)
"""The exceptions that reading a damaged file may raise."""


def open_archive(path: Path) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise ValueError(f"it is cut short, or is no zip archive ({error})") from None
    try:
        members = archive.infolist()
        # Without its own end, an archive passes for the last one that it holds.
        if min((member.header_offset for member in members), default=0) > 0:
            raise ValueError("it is cut short")
        # The other methods expand without regard to the size that a member declares.
        if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
            raise ValueError("expected its members to be stored or deflated")
        check_expansion(sum(member.file_size for member in members), path.stat().st_size)
    except BaseException:
        archive.close()
        raise
    return archive


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)


def read_numpy(path: Path) -> Tensor | dict[str, Tensor]:
    """The array in a .npy file, or those in a .npz file by name. Nothing is unpickled."""
    with path.open("rb") as file:
        if not (head := file.read(6)).startswith(NUMPY_MAGIC):
            raise ValueError("it is neither an array nor an archive" if head else "it is empty")
        if not head.startswith(b"PK"):
            return _array(file, os.fstat(file.fileno()).st_size, "it")
    arrays: dict[str, Tensor] = {}
    with open_archive(path) as archive:
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            with archive.open(member) as file:
                arrays[name] = _array(file, member.file_size, repr(name))
    return arrays


def read_arrays(path: Path) -> Tensor | dict[str, Tensor]:
    """As `read_numpy`, with errors that name the file."""
    try:
        with reading(path):
            return read_numpy(path)
    except DAMAGE as error:
        raise NmcError(f"expected a .npy or .npz file of numbers: {error}", str(path)) from None


def _array(file: IO[bytes], size: int, subject: str) -> Tensor:
    npy: Any = np.lib.format
    file.seek(0)
    with warnings.catch_warnings(action="ignore"):
        is_first = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(
            file
        )
        if dtype.hasobject:
            raise ValueError(f"{subject} is not an array of numbers, and nmc unpickles nothing")
        needed, present = math.prod(shape) * dtype.itemsize, size - file.tell()
        is_hollow = not needed and math.prod(filter(None, shape)) > MAX_ELEMENTS
        if needed > present or is_hollow or min(shape, default=0) < 0:
            raise ValueError(
                f"{subject} is cut short, or its shape is wrong: found {present:,} bytes "
                f"for {dtype.name} of shape {list(shape)}"
            )
        file.seek(0)
        array: Tensor = npy.read_array(file, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


class Spool:
    """An array that grows along its first axis, in a file."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.shape, self.dtype = file, (0,), np.dtype(np.float32)

    def append(self, values: Tensor) -> None:
        self.shape, self.dtype = (self.shape[0] + len(values), *values.shape[1:]), values.dtype
        self.file.write(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)

    def mapped(self) -> Tensor:
        self.file.flush()
        return np.memmap(self.file, self.dtype, "r", shape=self.shape)


def write_npy(file: IO[bytes], values: Tensor | Spool) -> None:
    """As np.save, which writes through C's buffer and misses a full disk on closing it."""
    values = values if isinstance(values, Spool) else np.asarray(values, order="C")
    descr: Any = np.lib.format.dtype_to_descr(values.dtype)
    header = {"descr": descr, "fortran_order": False, "shape": values.shape}
    np.lib.format.write_array_header_1_0(file, header)
    if isinstance(values, Spool):
        values.file.seek(0)
        shutil.copyfileobj(values.file, file)
    else:
        file.write(values.reshape(-1).view(np.uint8).data)


def write_npz(file: BinaryIO, arrays: Mapping[str, Tensor | Spool]) -> None:
    """As np.savez, which takes names as keywords, and so refuses an array called "file"."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_npy(member, array)
