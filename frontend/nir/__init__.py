"""Imports NIR graphs as `nn` and `ssm` ops. docs/guides/importing.md gives their meaning."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ...dialects import nn
from ...dialects.arrays import Shape
from ...dialects.syntax import shape_text
from ...support.diagnostics import file_location, fill_locations
from ..notes import Notes
from ..options import ImportOptions
from .exporters import choose_exporter
from .graph import PORT, Graph, Node, Schedule, Tap, flatten
from .nodes import Step, build_node, own_shape
from .reading import read_file, read_object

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


def without_example_axes(graph: Graph) -> Graph:
    """Drop the batch or time axis that an exporter copied from its example into an Input.

    Such an axis is recognised by the first layer of neurons not having it.
    """
    nodes = dict(graph.nodes)
    for name in graph.named("Input"):
        shape, first = nodes[name].declared_shape("shape") or (), graph.targets(name)
        if not first or any(node.kind not in ("Linear", "Affine") for node in first):
            continue
        after = [n for node in first for n in graph.targets(node.name) if "r" in n.fields]
        is_flat = bool(after) and all(np.squeeze(n.fields["r"]).ndim <= 1 for n in after)
        fits = all(node.numbers("weight").shape[-1:] == shape[-1:] for node in first)
        if is_flat and fits and math.prod(shape[:-1]) > 1:
            nodes[name] = replace(nodes[name], fields={"shape": np.array(shape[-1:])})
            nodes |= {port: replace(nodes[port], fields={}) for port in graph.named("Output")}
    return replace(graph, nodes=nodes)


def build_function(name: str, new_step: Callable[[], Step]) -> FuncOp:
    """Wire the nodes of a graph into one function over time."""
    step = new_step()
    graph = step.graph
    late = [node.name for node in graph.firing] if step.exporter.spikes_a_step_later else []
    schedule = Schedule(graph, late)
    # State that closes a loop is read before its node is built, so a trial build finds the shapes.
    takes, gives = _infer_shapes(graph, schedule, new_step())
    inputs, outputs = graph.named("Input"), graph.named("Output")
    values: dict[Tap, SSAValue] = {Tap(port): step.argument(gives[port]) for port in inputs}
    taps = [tap for tap in schedule.taps() if tap not in values]
    for tap in taps:
        node = graph.nodes[tap.node]
        if schedule.is_held(tap):
            values[tap] = step.argument(gives[tap.node])
        else:
            terms = [(source.node, values[source]) for source in schedule.feeding(tap)]
            if _only_reaches_outputs(graph, node):
                terms = [(source, step.voltages.get(source, value)) for source, value in terms]
            values[tap] = build_node(step, node, _sum(step, node, terms, takes[tap.node]))
    for tap in filter(schedule.is_held, taps):
        step.next_states[values[tap]] = values[Tap(tap.node, tap.lag - 1)]
    results = {port: values[Tap(port)] for port in outputs}
    function = step.finish(name, inputs, results, step.clock.dt)
    fill_locations(function, file_location(graph.file))
    return function


def _only_reaches_outputs(graph: Graph, node: Node) -> bool:
    ends = graph.targets(node.name) if node.kind == PORT else [node]
    return all(end.kind == "Output" for end in ends)


def _infer_shapes(
    graph: Graph, schedule: Schedule, scratch: Step
) -> tuple[dict[str, Shape], dict[str, Shape]]:
    """The shape that each node takes, and the shape that it gives."""
    takes: dict[str, Shape] = {}
    values: dict[str, SSAValue] = {}
    for name in schedule.order:
        node = graph.nodes[name]
        feeds = [tap.node for tap in schedule.feeding(Tap(name))]
        sources = [values[source] for source in feeds if (source, name) not in schedule.back]
        x = sources[0] if sources else scratch.argument(own_shape(node))
        takes[name] = nn.shape_of(x)
        if len(sources) > 1:
            x = scratch.argument(takes[name])
        values[name] = x if node.kind == "Input" else build_node(scratch, node, x)
    return takes, {name: nn.shape_of(value) for name, value in values.items()}


def _sum(step: Step, node: Node, terms: list[tuple[str, SSAValue]], shape: Shape) -> SSAValue:
    step.location = node.location
    total: SSAValue | None = None
    for source, term in terms:
        if math.prod(found := nn.shape_of(term)) != math.prod(shape):
            raise node.error(
                f"edges that meet are summed, so expected shape {shape_text(shape)} "
                f"from '{source}' too, found {shape_text(found)}"
            )
        term = step.reinterpret(node, term, shape)
        total = term if total is None else step.add(total, term)
    return step.value(np.zeros(shape, np.float32)) if total is None else total
