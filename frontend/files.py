"""Telling the input formats apart. Each importer is loaded only when its format turns up."""

import os
import re
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects.text import new_context, parse, verify_as_written
from ..support import hdf5
from ..support.diagnostics import NmcError
from ..support.garbage import rarely_collected
from ..support.limits import MAX_MODEL_BYTES, MAX_WRITTEN_BYTES
from ..support.reading import decode, plain_lines, read_whole, reading
from ..support.registry import registered
from .options import ImportOptions, check_options

Format: TypeAlias = Literal[
    "nir", "netx", "onnx", "pt2", "pickle", "weights", "mlir", "nmc", "json", "yaml"
]

_HEAD = 512
_BINARY: dict[str, Format] = {
    ".nir": "nir",
    ".net": "netx",
    ".onnx": "onnx",
    ".pt2": "pt2",
    **dict.fromkeys((".pt", ".pth", ".pkl", ".pickle", ".ckpt"), "pickle"),
    **dict.fromkeys((".npy", ".npz", ".safetensors"), "weights"),
}
_TEXT: dict[str, Format] = {
    ".mlir": "mlir",
    ".nmc": "nmc",
    ".json": "json",
    ".yaml": "yaml",
    ".yml": "yaml",
}
_FIRST_LINE = re.compile(r"^[ \t]*(?!#|//)(\S.*)", re.MULTILINE)


def format_of(path: Path) -> Format | None:
    """As `binary_format`, but it tells the formats of HDF5 apart by their content."""
    if not (head := read_bytes(path, _HEAD)).startswith(hdf5.MAGIC):
        return binary_format(head, path.name)
    with hdf5.open_hdf5(str(path), "a model") as file:
        return "netx" if "layer" in list(file.root) else "nir"


def binary_format(head: bytes, name: str) -> Format | None:
    """The format of a file that is not text, by its name or else its first bytes."""
    suffix = Path(name).suffix.lower()
    if head.startswith(hdf5.MAGIC):
        return "netx" if suffix == ".net" else "nir"
    if suffix in _BINARY or suffix in _TEXT:
        return _BINARY.get(suffix)
    if head.startswith(b"PK\x03\x04"):
        return "pickle" if b"/data.pkl" in head[:_HEAD] else "pt2"
    if head.startswith((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")):
        return "pickle"
    return "onnx" if head.startswith(b"\x08") else None


def text_format(text: str, name: str) -> Format:
    if known := _TEXT.get(Path(name).suffix.lower()):
        return known
    first = found[1] if (found := _FIRST_LINE.search(text)) else ""
    if re.match(r"model\s+[^\s:]|\w+\s*=|\w+ +\w+ *\(", first):
        return "nmc"
    return "yaml" if re.match(r"""\{(?!-#)|---|%YAML|["']?\w+["']?\s*:""", first) else "mlir"


def read_bytes(path: Path, limit: int = -1) -> bytes:
    """The first `limit` bytes, or all of a model that is no larger than its format may be."""
    if limit >= 0:
        with reading(path), path.open("rb") as file:
            return file.read(limit)
    is_written = _TEXT.get(path.suffix.lower()) in ("nmc", "yaml")
    return read_whole(path, MAX_WRITTEN_BYTES if is_written else MAX_MODEL_BYTES)


def model_text(data: bytes, name: str) -> str:
    try:
        return decode(data, name)
    except NmcError:
        raise NmcError(
            "expected NIR, ONNX, a .pt2 file or text, found other binary data", name
        ) from None


def path_of(source: Any) -> Path | None:
    """The path that `source` names, unless it is an object or a model's own text."""
    if isinstance(source, str):
        one_liner = "{" in source and source.rstrip().endswith(("}", "]"))
        is_text = ("\n" in source or "\0" in source or one_liner) and not os.path.exists(source)
        return None if is_text else Path(source)
    return Path(source) if hasattr(source, "__fspath__") else None


def is_checkpoint(folder: Path) -> bool:
    return (folder / "config.json").is_file() and not (folder / "manifest.json").exists()


def is_nir(source: Any) -> bool:
    """Whether a path names a NIR file, or an object is a NIR graph."""
    if isinstance(source, Path):
        return source.is_file() and format_of(source) == "nir"
    return hasattr(source, "nodes") and hasattr(source, "edges") and not callable(source)


def import_object(source: Any, options: ImportOptions) -> ModuleOp:
    if isinstance(source, str):
        text = plain_lines(source.removeprefix("\ufeff"))
        return import_text(text, "<text>", options)
    # By name, since importing torch or onnx only to ask would take seconds.
    kinds = {
        (base.__module__.partition(".")[0], base.__name__) for base in source.__class__.__mro__
    }
    if not any(name in ("Module", "ExportedProgram", "ModelProto") for _, name in kinds):
        options.refuse_time_options()
    if is_nir(source):
        from .nir import import_nir

        return import_nir(source, options)
    options.refuse_nir_options()
    if kinds & {("torch", "Module"), ("torch", "ExportedProgram")}:
        from .torch import import_torch

        return import_torch(source, options)
    if any(name == "ModelProto" for _, name in kinds):
        from .onnx import import_onnx

        return import_onnx(source, options)
    if ("builtins", "dict") in kinds:
        from .graphs import import_description

        with reading("<graph>"):
            return import_description(source, options)
    raise NmcError(
        "expected a path or a NIRGraph, an ONNX or PyTorch model, or a model's text, "
        f"found {type(source).__name__}"
    )


def import_text(text: str, name: str, options: ImportOptions, first_line: int = 1) -> ModuleOp:
    """Import a model's text. The files that it names lie beside `name`, which may be "<stdin>"."""
    with reading(name):
        options.refuse_nir_options()
        options.refuse_time_options()
        match text_format(text, name):
            case "nmc":
                from .language import import_language

                return import_language(text, name, options, first_line)
            case "json" | "yaml":
                from .graphs import import_graph

                return import_graph(text, name, options, first_line)
            case _:
                check_options(module := parse(new_context(), text, name, first_line), options)
                verify_as_written(module)
                if any(op.name == "nmc.target" for op in module.ops):
                    from ..targets.manifest import check_written_targets

                    check_written_targets(module)
                return module


@rarely_collected()
def import_file(path: Path, options: ImportOptions) -> ModuleOp:
    with reading(path):
        kind = None if is_checkpoint(path) else format_of(path)
        if kind != "nir":
            options.refuse_nir_options()
        if kind not in ("onnx", "pt2", "pickle"):
            options.refuse_time_options()
        if is_checkpoint(path):
            from .mamba import import_mamba

            return import_mamba(path, options)
        match kind:
            case "nir":
                from .nir import import_nir

                return import_nir(path, options)
            case "netx":
                from .dynamics import DEFAULT_DT

                options.refuse_neuron_options()
                shape = None if options.example is None else np.shape(options.example)
                return registered("importers")[kind]()(path, options.dt or DEFAULT_DT, shape)
            case "onnx":
                from .onnx import import_onnx

                return import_onnx(path, options)
            case "pt2":
                from .torch import import_torch

                return import_torch(path, options)
            case "pickle":
                raise NmcError(
                    "this is a pickle, which can run any code when it is read, so nmc never "
                    "reads one",
                    str(path),
                    hint="build the module in Python and call nmc.load(module, example=x), or "
                    "save it with "
                    "torch.export.save(torch.export.export(module, (x,)), 'model.pt2')",
                )
            case "weights":
                raise NmcError(
                    "expected a model, found a file of arrays",
                    str(path),
                    hint="name it in a .nmc model, or give the folder of a checkpoint",
                )
            case _:
                return import_text(model_text(read_bytes(path), str(path)), str(path), options)
