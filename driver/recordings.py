"""The files of event cameras and of spiking data sets."""

import importlib
import re
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..dialects.arrays import Tensor
from ..dialects.ports.networks import Port
from ..support.diagnostics import NmcError
from ..support.hdf5 import Hdf5, open_hdf5
from ..support.reading import reading
from .events import Binning, Columns, Events, frames_of

_HEAD_BYTES = 2**16
_SUFFIXES = {".aedat4": "aedat", ".aedat": "aedat", ".es": "es", ".raw": "evt", ".bin": "nmnist"}
_NAMES = {"aedat": "AEDAT 4", "es": "Event Stream", "evt": "Prophesee RAW", "dat": "Prophesee DAT"}
_MAGIC = {"aedat": b"#!AER-DAT", "es": b"Event Stream"}
_HEADER = re.compile(rb"(?:%(?! end\r?\n)[^\0-\x08\n]*\n)*(?:% end\r?\n)?")
_EVT = re.compile(rb"% (?:evt |format EVT)(2\.?1|2|3)")
_WORD_BYTES = {b"2": 4, b"2.1": 8, b"21": 8, b"3": 2}
# Larger than any sensor, so that it marks a header that gives no size.
_NO_SIZE = 2048, 2048

_NMNIST_BYTES, _NMNIST_SIDE = 5, 34
_OVERFLOW_ROW, _OVERFLOW_TIME = 240, 2**13
_PACKET_EVENTS = 2**18


class Recording(NamedTuple):
    """One sample, whose times are in microseconds. Each call of `packets` reads it anew."""

    packets: Callable[[], Iterator[Columns]]
    sensor: Mapping[str, int]


def recording_in(path: Path) -> Recording | None:
    """The recording, if the file is one by its first bytes or its suffix."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    header = found[0] if (found := _HEADER.match(head)) else b""
    kind = next((key for key, magic in _MAGIC.items() if head.startswith(magic)), None)
    if _EVT.search(header):
        kind = "evt"
    elif header and (
        (path.suffix.lower() == ".dat" and b"% Version" in header) or _is_dat(head, header)
    ):
        kind = "dat"
    if (kind := kind or _SUFFIXES.get(path.suffix.lower())) is None:
        return None
    if not head:
        raise NmcError("expected a recording, found an empty file")
    if kind == "nmnist":
        return _nmnist(path)
    _check_camera(kind, head, header, path.stat().st_size)
    return _camera(path, kind)


def _is_dat(head: bytes, header: bytes) -> bool:
    return head[len(header) : len(header) + 2] in (b"\x00\x08", b"\x0c\x08")


def _check_whole(size: int, start: int, word: int) -> None:
    if extra := (size - start) % word:
        raise NmcError(
            f"this recording was cut short: it ends {extra} bytes into an event of {word}",
            hint=f"copy it again, or keep what is whole with: truncate -s {size - extra} FILE",
        )


def _check_camera(kind: str, head: bytes, header: bytes, size: int) -> None:
    if not head.startswith(_MAGIC.get(kind, b"%")):
        raise NmcError(f"expected {_NAMES[kind]}, found a file that starts with {head[:12]!r}")
    if kind == "aedat" and not head.startswith(b"#!AER-DAT4"):
        version = head[9:12].decode(errors="replace")
        raise NmcError(f"expected AEDAT 4, found AEDAT {version}", hint="DV converts older files")
    if kind == "evt":
        if not (version := _EVT.search(header)):
            raise NmcError(
                "its header does not say whether it holds EVT 2, 2.1 or 3",
                hint="if it was not cut short, add a line such as '% evt 3.0' at its top",
            )
        _check_whole(size, len(header), _WORD_BYTES[version[1]])
    if kind == "dat":
        if not _is_dat(head, header):
            raise NmcError("expected a camera's change events after the header of this DAT file")
        _check_whole(size, len(header) + 2, 8)


@contextmanager
def _decoding(path: Path, kind: str) -> Generator[None]:
    with reading(path):
        try:
            yield
        except (KeyboardInterrupt, SystemExit, GeneratorExit, MemoryError):
            raise
        # A panic in the library is no Exception.
        except BaseException as error:
            if "failed to fill whole buffer" in str(error):
                size = path.stat().st_size
                raise NmcError(f"this recording was cut short, after {size} bytes") from None
            raise NmcError(f"expected {_NAMES[kind]}, found a damaged file: {error}") from None


def _camera(path: Path, kind: str) -> Recording:
    try:
        faery: Any = importlib.import_module("faery")
    except ImportError:
        hint = "pip install 'nmc[events]'"
        raise NmcError(f"reading {_NAMES[kind]} needs the package faery", hint=hint) from None
    if kind == "dat":
        return _dat(faery, path)
    with _decoding(path, kind):
        stream = faery.events_stream_from_file(path, dimensions_fallback=_NO_SIZE, file_type=kind)

    def packets() -> Iterator[Columns]:
        with _decoding(path, kind):
            yield from ({key: packet[key] for key in "pyxt"} for packet in stream if len(packet))

    return _of_size(packets, stream.dimensions())


def _of_size(packets: Callable[[], Iterator[Columns]], size: tuple[int, int]) -> Recording:
    return Recording(packets, {"p": 2} | ({} if size == _NO_SIZE else {"x": size[0], "y": size[1]}))


def _dat(faery: Any, path: Path) -> Recording:
    """faery's streams refuse the event type 0, which data sets have, but its decoder takes it."""
    opened = partial(faery.dat.Decoder, path, dimensions_fallback=_NO_SIZE, version_fallback="dat1")

    def packets() -> Iterator[Columns]:
        with _decoding(path, "dat"), opened() as decoder:
            for packet in (x for x in decoder if len(x)):
                yield {"p": packet["payload"].clip(0, 1)} | {key: packet[key] for key in "yxt"}

    with _decoding(path, "dat"), opened() as decoder:
        return _of_size(packets, decoder.dimensions)


def _nmnist_packets(path: Path) -> Iterator[Columns]:
    """Five bytes an event: x, y, then the polarity's bit and 23 bits of time."""
    wraps = 0
    with reading(path), path.open("rb") as file:
        while data := file.read(_NMNIST_BYTES * _PACKET_EVENTS):
            x, y, high, middle, low = np.frombuffer(data, np.uint8).reshape(-1, _NMNIST_BYTES).T
            passed = wraps + np.cumsum(real := y == _OVERFLOW_ROW)
            t = (high.astype(np.int64) & 127) << 16 | middle.astype(np.int64) << 8 | low
            columns = {"p": high >> 7, "y": y, "x": x, "t": t + passed * _OVERFLOW_TIME}
            wraps, real = int(passed[-1]), ~real
            if real.any():
                yield {key: values[real] for key, values in columns.items()}


def _nmnist(path: Path) -> Recording:
    _check_whole(path.stat().st_size, 0, _NMNIST_BYTES)
    packets = partial(_nmnist_packets, path)
    is_digit = all(max(each["x"].max(), each["y"].max()) < _NMNIST_SIDE for each in packets())
    return Recording(packets, {"p": 2} | dict.fromkeys("xy" * is_digit, _NMNIST_SIDE))


def read_data_set(
    path: Path, ports: Sequence[Port], binning: Binning, dt: float | None
) -> Tensor | dict[str, Tensor]:
    """The frames of an HDF5 file in the layout of SHD, or of NIR's data."""
    with open_hdf5(str(path), "a data set") as file:
        if "nodes" in (entries := list(file.root)):
            found = {x.name: _nir_input(file, x, len(ports) == 1, binning, dt) for x in ports}
            return found if len(ports) > 1 else found[ports[0].name]
        if "spikes" not in entries:
            hint = "give a model as MODEL" if {"node", "layer"} & {*entries} else None
            listed = ", ".join(entries[:12]) or "nothing"
            raise file.error("", f"expected SHD's 'spikes' or NIR's 'nodes', found {listed}", hint)
        events = _spike_lists(file)
    return frames_of(events, only_port(ports).shape, binning)


def read_data_set_labels(path: Path) -> Tensor:
    with open_hdf5(str(path), "a data set") as file:
        return np.asarray(file.array(file.root, "labels"))


def only_port(ports: Sequence[Port]) -> Port:
    if len(ports) != 1:
        raise NmcError(
            f"events feed a model with one input, found {len(ports)}",
            hint="bin them with nmc.bin_events, and save the frames by name in a .npz file",
        )
    return ports[0]


def _spike_lists(file: Hdf5) -> Events:
    group = file.group(file.root, "spikes")
    times, units = (file.array(group, key, ragged=True) for key in ("times", "units"))
    lengths = [[np.size(sample) for sample in np.atleast_1d(lists)] for lists in (times, units)]
    if lengths[0] != lengths[1] or not lengths[0] or np.ndim(times[0]) != 1:
        raise file.error("", "expected a list of times, and one of as many units, for each sample")
    columns = {"x": np.concatenate(units), "t": np.concatenate(times)}
    return Events.of(columns | {"offsets": np.cumsum([0, *lengths[0]])})


def _observable(file: Hdf5, port: Port, alone: bool) -> tuple[str, Any]:
    """What was recorded of the node that has the input's name, or else of the only node."""
    nodes = file.group(file.root, "nodes")
    if port.name not in (names := list(nodes)) and not (alone and len(names) == 1):
        listed = ", ".join(names[:12]) or "none"
        raise file.error("", f"expected data for the input '{port.name}', found the nodes {listed}")
    name = port.name if port.name in names else names[0]
    observed = file.group(file.group(nodes, name), "observables", name)
    if len(keys := list(observed)) != 1:
        raise file.error(name, f"expected one observable, found {', '.join(keys[:12]) or 'none'}")
    return name, file.group(observed, keys[0], name)


def _nir_input(file: Hdf5, port: Port, alone: bool, binning: Binning, dt: float | None) -> Tensor:
    name, group = _observable(file, port, alone)
    width = binning.bin_width or dt
    if "data" in group:
        if replace(binning, bin_width=None) != Binning():
            raise file.error(name, "it holds steps, so the options for events do not apply")
        if not np.isclose(step := float(group.attrs["dt"]), width or step, rtol=1e-3, atol=0):
            raise file.error(
                name,
                f"its steps last {step:g} s, but expected {width:g} s",
                f"resample it or change dt; to take each as one step, give --bin-width {step:g}",
            )
        return np.asarray(file.array(group, "data", name))
    if (
        size := int(group.attrs["n_neurons"])
    ) != port.size * binning.downscale and not binning.crop:
        raise file.error(name, f"expected data for {port.size} neurons, found {size}")
    parts = {"x": "idx", "t": "time"} | ({"value": "value"} if "value" in group else {})
    arrays = {key: np.asarray(file.array(group, part, name)) for key, part in parts.items()}
    if len({values.shape for values in arrays.values()}) > 1 or arrays["x"].ndim != 2:
        raise file.error(
            name, f"expected {' and '.join(parts.values())} of one shape, [samples, events]"
        )
    used = arrays["x"] != -1
    columns = {key: values[used] for key, values in arrays.items()}
    events = Events.of(columns | {"offsets": np.cumsum([0, *used.sum(axis=1)])})
    if "value" in columns:
        events.columns["value"] = columns["value"].astype(np.float32)
    binning = replace(binning, bin_width=width, start=binning.start or 0)
    span = (float(group.attrs["t_max"]) - (binning.start or 0)) / binning.width
    steps = binning.steps or max(1, int(np.ceil(span - 1e-6)))
    frames = frames_of(events, (port.size,), replace(binning, steps=steps))
    return frames.reshape(*frames.shape[:2], *port.shape)
