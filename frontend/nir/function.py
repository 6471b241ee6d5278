"""Wires the nodes of a flat graph into one function over time."""

import math
from collections.abc import Callable

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ...dialects import nn, ssm
from ...dialects.arrays import Shape
from ...dialects.syntax import shape_text
from ...support.diagnostics import file_location, fill_locations
from .graph import PORT, Graph, Node
from .loops import Schedule, Tap
from .nodes import build_node, own_shape
from .step import Step


def build_function(name: str, new_step: Callable[[], Step]) -> FuncOp:
    step = new_step()
    graph = step.graph
    late = [node.name for node in graph.firing] if step.exporter.spikes_a_step_later else []
    schedule = Schedule(graph, late)
    # State that closes a loop is read before its node is built, so a rehearsal finds the shapes.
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
    following = [step.next_states[state] for state in step.block.args[len(inputs) :]]
    step.block.add_op(ssm.YieldOp([*(values[Tap(port)] for port in outputs), *following]))
    function = ssm.model_function(name, inputs, outputs, step.clock.dt, step.block)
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
    total: SSAValue | None = None
    for source, term in terms:
        if math.prod(found := nn.shape_of(term)) != math.prod(shape):
            raise node.error(
                f"edges that meet are summed, so expected shape {shape_text(shape)} "
                f"from '{source}' too, found {shape_text(found)}"
            )
        term = step.reinterpret(node, term, shape)
        total = term if total is None else step.emit(node, nn.AddOp.of(total, term)).result
    return step.constant(node, "input", np.zeros(shape, np.float32)) if total is None else total
