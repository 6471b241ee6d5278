"""Imports NIR graphs as `nn` and `ssm` ops. docs/importing.md gives their meaning."""

import os
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ..notes import Notes
from ..options import ImportOptions
from .exporters import choose_exporter
from .function import build_function, flatten, without_example_axes
from .graph import Graph
from .reading import read_file, read_object
from .step import Step

__all__ = ["ImportOptions", "import_nir", "read_graph"]


def read_graph(source: Path | Any, notes: Notes) -> Graph:
    is_path = isinstance(source, str | Path)
    return flatten(read_file(os.fspath(source)) if is_path else read_object(source), notes)


def import_nir(source: Path | Any, options: ImportOptions) -> ModuleOp:
    """One function over time, from a `.nir` file or a `nir.NIRGraph`."""
    name = Path(source).stem if isinstance(source, str | Path) else "model"
    graph = read_graph(source, notes := Notes())
    exporter = choose_exporter(graph, options, notes)
    if exporter.name != "nir":
        graph = without_example_axes(exporter.repaired(graph))
    clock = exporter.clock(graph, options.dt and float(options.dt), notes)
    module = ModuleOp([build_function(name, lambda: Step(graph, exporter, clock, options, notes))])
    notes.record_in(module)
    return module
