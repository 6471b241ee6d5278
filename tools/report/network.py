"""The network drawn in layers, from left to right."""

import graphlib
import itertools
from statistics import fmean

from xdsl.dialects.builtin import ModuleOp

from ...lowering.analysis.graphs import depth_first
from ...support.formatting import printable
from .graph import Edge, Graph, Node, graph_of
from .markup import Markup, legend, note, section, svg, table, tag, tooltip

_WIDTH, _HEIGHT, _COLUMN, _ROW, _TOP, _MARGIN = 136, 68, 236, 112, 48, 6
_NAME_LETTERS, _DETAIL_LETTERS = 15, 21
_MOST_LABELLED_LOOPS = 8
"""Between layers. With more, labels would cover each other, and only tooltips are left."""


def network_section(module: ModuleOp) -> Markup:
    graph = graph_of(module, models=False)
    back = _back_edges(graph)
    places, paths = _arrange(graph, back)
    columns, rows = (max(axis) + 1 for axis in zip(*places.values(), strict=True))
    width = (columns - 1) * _COLUMN + _WIDTH + 2 * _MARGIN
    height = (rows - 1) * _ROW + _HEIGHT + _TOP + _MARGIN
    points = {k: (_MARGIN + x * _COLUMN, _TOP + y * _ROW) for k, (x, y) in places.items()}
    parallel: dict[tuple[int, int], list[Edge]] = {}
    for edge in graph.edges:
        parallel.setdefault((edge.start, edge.end), []).append(edge)
    is_clear = sum(start != end for start, end in back) <= _MOST_LABELLED_LOOPS
    arrows = [
        _arrow([points[k] for k in paths.get(ends, ends)], edges, ends in back, is_clear)
        for ends, edges in parallel.items()
    ]
    boxes = [_box(node, *points[index]) for index, node in enumerate(graph.nodes)]
    style = f"width:100%;max-width:{width}px;min-width:{width * 0.8:.0f}px"
    drawing = svg(width, height, "The network", *arrows, *boxes, style=style)
    keys = [("port", "input or output"), ("layer", "layer")]
    keys += [("host", "on the host")] if any(n.kind == "host" for n in graph.nodes) else []
    keys += [("loop", "closes a loop")] if back else []
    listing = [(graph.nodes[e.start].name, graph.nodes[e.end].name, e.label) for e in graph.edges]
    return section(
        "network",
        "Network",
        note("As compiled, with the neurons and delays that lowering added."),
        tag("div", drawing, class_="scroll"),
        legend(*keys),
        tag("details", tag("summary", "Connections"), table(("from", "to", "weights"), listing)),
    )


def _back_edges(graph: Graph) -> set[tuple[int, int]]:
    """The edges that a depth-first search from the inputs finds to close a loop."""
    after: dict[int, list[int]] = {node: [] for node in range(len(graph.nodes))}
    for edge in reversed(graph.edges):
        after[edge.start].append(edge.end)
    return depth_first(sorted(after, key=lambda k: graph.nodes[k].kind != "port"), after)[1]


def _arrange(
    graph: Graph, back: set[tuple[int, int]]
) -> tuple[dict[int, tuple[int, int]], dict[tuple[int, int], list[int]]]:
    """Each node's column and row, and each forward edge's stops, which keep a lane free for it."""
    forward = sorted({(edge.start, edge.end) for edge in graph.edges} - back)
    before: dict[int, list[int]] = {node: [] for node in range(len(graph.nodes))}
    for start, end in forward:
        before[end].append(start)
    column: dict[int, int] = {}
    for node in graphlib.TopologicalSorter(before).static_order():
        column[node] = max((column[other] + 1 for other in before[node]), default=0)
    paths: dict[tuple[int, int], list[int]] = {}
    # The long edges of one source share a lane, as a clock has one to every layer.
    lanes: dict[tuple[int, int], int] = {}
    for start, end in forward:
        paths[start, end] = path = [start]
        for passed in range(column[start] + 1, column[end]):
            column[stop := lanes.setdefault((start, passed), len(column))] = passed
            before[stop] = [path[-1]]
            path.append(stop)
        before[end][before[end].index(start)] = path[-1]
        path.append(end)
    places: dict[int, tuple[int, int]] = {}
    for x, members in itertools.groupby(sorted(column, key=column.__getitem__), column.get):
        wishes = sorted((fmean([places[k][1] for k in before[n]] or [0]), n) for n in members)
        places |= {node: (x or 0, y) for y, (_, node) in enumerate(wishes)}
    return places, paths


def _box(node: Node, x: int, y: int) -> Markup:
    middle, top = x + _WIDTH // 2, y + _HEIGHT // 2 + 4 - 7 * len(node.details)
    details = (
        tag("text", printable(line, _DETAIL_LETTERS), x=middle, y=top + 14 * k, class_="small")
        for k, line in enumerate(node.details, 1)
    )
    corner = _HEIGHT // 2 if node.kind == "port" else 8
    return tag(
        "g",
        tooltip(node.name, *node.details),
        tag("rect", x=x, y=y, width=_WIDTH, height=_HEIGHT, rx=corner, class_=node.kind),
        tag("text", printable(node.name, _NAME_LETTERS), x=middle, y=top, class_="name"),
        *details,
        class_="node",
    )


def _arrow(
    stops: list[tuple[int, int]], edges: list[Edge], is_back: bool, labelled: bool
) -> Markup:
    (x, y), (end_x, end_y) = stops[0], stops[-1]
    parts = edges[0].label.split(", ") if len(edges) == 1 else [f"{len(edges)} projections"]
    if is_back:
        x, end_x, top = x + _WIDTH - 40, end_x + 40, min(y, end_y) - 34
        line = f"M{x} {y}C{x} {top} {end_x} {top} {end_x} {end_y - 6}"
        head = f"M{end_x} {end_y}l-4 -8h8z"
        # Above the arc is where the loops of single layers have their labels.
        labels = [(", ".join(parts), (x + end_x) // 2, top + (2 if len({*stops}) == 1 else 22))]
    else:
        line, half, gap = "", _HEIGHT // 2, _COLUMN - _WIDTH
        for (left, a), (right, b) in itertools.pairwise(stops):
            line += f"{'L' if line else 'M'}{left + _WIDTH} {a + half}"
            line += (
                f"C{right - gap // 2} {a + half} {right - gap // 2} {b + half} {right} {b + half}"
            )
        head = f"M{end_x} {end_y + half}l-8 -4v8z"
        middle, level = end_x - gap // 2, (stops[-2][1] + end_y) // 2 + half
        labels = [(parts[0], middle, level - 6), (", ".join(parts[1:]), middle, level + 14)]
    labels = labels if labelled else []
    return tag(
        "g",
        tooltip(*(edge.label for edge in edges)),
        tag("path", d=line, class_="line"),
        tag("path", d=head, class_="head"),
        *(tag("text", text, x=at, y=level, class_="small") for text, at, level in labels if text),
        class_="edge back" if is_back else "edge",
    )
