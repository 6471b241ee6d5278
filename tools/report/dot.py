"""A module in Graphviz's language."""

from xdsl.dialects.builtin import ModuleOp

from ...support.formatting import printable
from .graph import Node, graph_of

_LONGEST_LINE = 200
_STYLES = {
    "port": 'shape=ellipse, fillcolor="#ffffff"',
    "layer": 'fillcolor="#dbeafe"',
    "host": 'fillcolor="#fef3c7"',
    "core": 'fillcolor="#eeeeee"',
}


def module_to_dot(module: ModuleOp) -> str:
    graph = graph_of(module, cores=True)
    members: dict[int | None, list[str]] = {}
    for index, node in enumerate(graph.nodes):
        members.setdefault(node.group, []).append(_node(index, node))
    lines = [
        'node [shape=box, style="rounded,filled", fontname="sans-serif", fontsize=11];',
        'edge [fontname="sans-serif", fontsize=9];',
        'graph [fontname="sans-serif", color="#999999", labeljust=l];',
        *members.get(None, ()),
    ]
    for index, label in enumerate(graph.groups):
        inner = [f"label={_label(label)};", *members.get(index, ())]
        lines += [f"subgraph cluster{index} {{", *(f"  {line}" for line in inner), "}"]
    for edge in graph.edges:
        style = ", style=dashed" if edge.dashed else ""
        lines.append(f"n{edge.start} -> n{edge.end} [label={_label(edge.label)}{style}];")
    return "\n".join(["digraph nmc {", *(f"  {line}" for line in lines), "}\n"])


def _node(index: int, node: Node) -> str:
    return f"n{index} [label={_label(node.name, *node.details)}, {_STYLES[node.kind]}];"


def _label(*lines: str) -> str:
    """Graphviz expands both backslash escapes and HTML entities in a quoted string."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    text = "\\n".join(printable(line, _LONGEST_LINE).translate(escapes) for line in lines)
    return f'"{text}"'
