"""Reading HDF5 files that may be damaged, or may claim more than they hold."""

import importlib
import mmap
import os
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .diagnostics import NmcError, node_location
from .reading import check_expansion

MAGIC = b"\x89HDF\r\n\x1a\n"
AGAIN = "the exporter or a copy stopped before its end: look for its error, and export again"
LIBRARY_ERRORS = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError)

_SIGNATURE = b"GCOL\x01\x00\x00\x00"
_HEADER_BYTES = 16
_ALWAYS_READ_BYTES = 2**24
# Deflate, which these files use, shrinks data by about 1,000 at best.
_BEST_COMPRESSION = 2000


def _check_string_heaps(file: str, length_bytes: int) -> None:
    """Raise ValueError unless each heap's entries lead from its start to its end."""
    with open(file, "rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:

        def length_at(header: int) -> int:
            return int.from_bytes(data[header + 8 : header + 8 + length_bytes], "little")

        end = 0
        while (start := data.find(_SIGNATURE, end)) >= 0:
            at, end = start + _HEADER_BYTES, min(start + length_at(start), len(data))
            while at + _HEADER_BYTES <= end:
                is_free_space, length = data[at : at + 2] == b"\0\0", length_at(at)
                step = length if is_free_space else _HEADER_BYTES + -(-length // 8) * 8
                if not _HEADER_BYTES <= step <= end - at:
                    raise ValueError(f"its table of strings breaks at byte {at}")
                at += step
            end = max(end, start + _HEADER_BYTES)


class Hdf5:
    """An open file. Errors point at the part of it called `name`."""

    def __init__(self, hdf5: Any, root: Any, file: str, size: int) -> None:
        self.hdf5, self.root, self.file, self.size = hdf5, root, file, size
        self.expanded = 0.0

    def error(self, name: str, message: str, hint: str | None = None) -> NmcError:
        return NmcError(message, node_location(self.file, name) if name else self.file, hint=hint)

    def member(self, group: Any, key: str, name: str = "") -> Any:
        link = group.get(key, getlink=True)
        if link is None:
            found = ", ".join(list(group)[:12]) or "nothing"
            message = f"this export was cut short: expected the entry '{key}', found {found}"
            raise self.error(name, message, AGAIN)
        if not isinstance(link, self.hdf5.HardLink):
            raise self.error(name, f"expected '{key}' to be stored in place, found a link")
        return group[key]

    def group(self, parent: Any, key: str, name: str = "") -> Any:
        group = self.member(parent, key, name)
        if not isinstance(group, self.hdf5.Group):
            raise self.error(name, f"expected '{key}' to be a group, found an array")
        return group

    def array(self, group: Any, key: str, name: str = "", ragged: bool = False) -> Any:
        """A dataset of numbers or text, or with `ragged` also of lists of numbers."""
        data = self.member(group, key, name)
        if not isinstance(data, self.hdf5.Dataset):
            raise self.error(name, f"expected '{key}' to be an array, found a group")
        if data.is_virtual or data.external:
            raise self.error(name, f"expected '{key}' to be stored in place, found a link")
        # The HDF5 library can crash on other variable-length types when they are damaged.
        listed = ragged and getattr(self.hdf5.check_vlen_dtype(data.dtype), "kind", "O") in "iuf"
        if data.dtype.hasobject and not (listed or self.hdf5.check_string_dtype(data.dtype)):
            raise self.error(name, f"expected numbers or text in '{key}', found another type")
        if data.shape is None:
            return np.zeros(0)
        claimed = np.prod(data.shape, dtype=np.float64) * data.dtype.itemsize
        if claimed > max(_ALWAYS_READ_BYTES, _BEST_COMPRESSION * self.size):
            raise self.error(
                name,
                f"expected '{key}' to fit a file of {self.size} bytes, found shape {data.shape}",
            )
        self.expanded += float(claimed)
        check_expansion(self.expanded, self.size)
        return data[()]


@contextmanager
def open_hdf5(file: str, wanted: str) -> Generator[Hdf5]:
    """`wanted` says what the file should be. Whatever the library raises becomes an NmcError."""
    hdf5: Any = importlib.import_module("h5py")
    try:
        with open(file, "rb") as stream:
            start, size = stream.read(8), os.fstat(stream.fileno()).st_size
    except OSError as error:
        raise NmcError(f"cannot read the file: {error.strerror}", file) from None
    if not hdf5.is_hdf5(file):
        found = f"one that starts with {start!r}" if start else "an empty one"
        raise NmcError(f"expected {wanted}, which is HDF5, found {found}", file)
    try:
        with hdf5.File(file, "r", locking=False) as root:
            _check_string_heaps(file, root.id.get_create_plist().get_sizes()[1])
            yield Hdf5(hdf5, root, file, size)
    except LIBRARY_ERRORS as error:
        if "truncated file" in str(error):
            message = f"this file was cut short, after {size} bytes"
            raise NmcError(message, file, hint=AGAIN) from None
        raise NmcError(
            f"expected a whole HDF5 file, found a damaged one of {size} bytes: {error}", file
        ) from None
