"""Imports graph descriptions in JSON or YAML as networks. docs/graphs.md gives their meaning."""

from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ...dialects.verifier import verify
from ...support.diagnostics import NmcError
from ...support.reading import check_nesting
from ..beside import Folder
from ..mlir import check_options
from ..notes import Notes
from ..options import ImportOptions
from .entries import Document, Entry
from .network import KEYS, build_network
from .parsing import parse


def import_graph(text: str, name: str, options: ImportOptions, first_line: int = 1) -> ModuleOp:
    return import_description(parse(text, name, first_line), options, name)


def import_description(data: Any, options: ImportOptions, name: str = "<graph>") -> ModuleOp:
    check_nesting(data)
    if hasattr(data, "items") and "model_type" in data:
        hint = f"give its folder, {Path(name).parent}"
        raise NmcError("this is a checkpoint's configuration, not a graph", name, hint=hint)
    document = Document(name, Folder(name), Notes())
    module = ModuleOp([build_network(Entry(document, "", data, KEYS), options)])
    verify(module)
    check_options(module, options)
    document.notes.record_in(module)
    return module
