"""The graph of a function: its values at the tensor level, or its loop nests below that."""

from collections import Counter

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsTerminator

from ...dialects.ssm import RecurOp
from .graph import Edge, Graph, Node

_LOOP_DIALECTS = {"scf", "memref", "loops"}
_COMMONEST = 4


def add_function(graph: Graph, function: Operation) -> None:
    group = graph.add_group(_name(function))
    is_low = any(op.dialect_name() in _LOOP_DIALECTS for op in function.walk())
    if is_low or not isinstance(function, FuncOp) or len(function.body.blocks) != 1:
        _add_nest(graph, function, group)
    else:
        _add_values(graph, function, group)


def _name(op: Operation) -> str:
    names = (value.data for value in op.properties.values() if isinstance(value, StringAttr))
    return next(names, op.name)


def _add_nest(graph: Graph, op: Operation, group: int) -> int:
    """A node for each op with regions, which counts the plain ops directly inside it."""
    inner = [child for region in op.regions for block in region.blocks for child in block.ops]
    plain = Counter(c.name for c in inner if not (c.regions or c.has_trait(IsTerminator)))
    common = plain.most_common(_COMMONEST)
    rest = plain.total() - sum(count for _, count in common)
    details = [f"{count} {name}" for name, count in common] + ([f"{rest} more"] if rest else [])
    node = graph.add(Node(_name(op), details, "layer", group))
    for order, child in enumerate(child for child in inner if child.regions):
        graph.edges.append(Edge(node, _add_nest(graph, child, group), str(order + 1)))
    return node


def _add_values(graph: Graph, function: FuncOp, group: int) -> None:
    block = function.body.block
    makers: dict[SSAValue, int] = {}
    aliases: dict[SSAValue, SSAValue] = {}
    carried: set[SSAValue] = set()
    uses: list[tuple[SSAValue, int]] = []

    def port(attrs: ArrayAttr[DictionaryAttr] | None, index: int, role: str) -> int:
        name = attrs.data[index].data.get("nmc.name") if attrs else None
        title = name.data if isinstance(name, StringAttr) else f"{role}{index}"
        return graph.add(Node(title, [role], "port"))

    for index, argument in enumerate(block.args):
        makers[argument] = port(function.arg_attrs, index, "input")
    for op in function.body.walk():
        if isinstance(op, RecurOp):
            aliases |= dict(zip(op.regions[0].block.args, op.operands, strict=False))
            aliases |= dict(zip(op.results, op.yielded, strict=False))
            aliases |= dict(zip(op.states, op.next_states, strict=True))
            carried.update(op.states)
        elif op is block.last_op:
            names = function.res_attrs
            uses += [(value, port(names, k, "output")) for k, value in enumerate(op.operands)]
        elif not op.has_trait(IsTerminator):
            details = [op.name] if _name(op) != op.name else []
            details += [str(result.type) for result in op.results[:1]]
            node = graph.add(Node(_name(op), details, "layer" if op.operands else "core", group))
            makers |= dict.fromkeys(op.results, node)
            uses += [(value, node) for value in op.operands]
    for value, user in uses:
        seen: set[SSAValue] = set()
        while value in aliases and value not in seen:
            seen.add(value)
            value = aliases[value]
        is_late = bool(seen & carried)
        # Every neuron hands its own state to itself, which would only be clutter.
        if value in makers and makers[value] != user:
            graph.edges.append(Edge(makers[value], user, "last step" if is_late else "", is_late))
