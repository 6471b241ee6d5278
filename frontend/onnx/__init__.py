"""Imports ONNX models as `nn` ops. docs/guides/onnx-and-pytorch.md lists what is covered."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...support.limits import MAX_INLINED_NODES
from ..options import ImportOptions
from ..tracing.ports import declare_inputs, traced
from ..tracing.terms import Term, Trace, refuse_unsupported
from . import arithmetic, layers, layout, loops
from .reading import STANDARD, Node, array_of, inputs_of, library, module_of, opset_of, read_model

__all__ = ["SUPPORTED", "import_onnx"]

_CONVERTERS = arithmetic.CONVERTERS | layers.CONVERTERS | layout.CONVERTERS | loops.CONVERTERS
# ONNX defines these by a graph of other ops, which is imported in their place.
_EXPANDED = ("Attention", "MeanVarianceNormalization", "RotaryEmbedding")
SUPPORTED = frozenset({*_CONVERTERS, *_EXPANDED, *loops.LOOPS, "If"})


def import_onnx(source: Path | Any, options: ImportOptions) -> ModuleOp:
    """One model, from a `.onnx` file or a `ModelProto`."""
    path = Path(source) if isinstance(source, str | Path) else None
    model = read_model(path or source, file := str(path or "<onnx>"))
    hint = "docs/guides/onnx-and-pytorch.md lists those that it does"
    refuse_unsupported(unsupported(model.graph), file, hint)

    def write(trace: Trace) -> dict[str, SSAValue]:
        terms = declare_inputs(trace, inputs_of(model.graph, trace), options.example)
        values = dict(zip(trace.inputs, terms, strict=True))
        scope = Scope(trace, opset_of(model), path and path.parent, values)
        outputs: dict[str, SSAValue] = {}
        for port, term in zip(model.graph.output, scope.run(model.graph), strict=True):
            with trace.node(port.name, "output"):
                if not isinstance(term, Term):
                    raise ValueError("expected a tensor, found a sequence")
                outputs[port.name] = term.ssa
        return outputs

    return traced(file, path.stem if path else "model", write, options)


def unsupported(graph: Any) -> Counter[str]:
    counts = Counter[str]()
    for node in graph.node:
        if node.domain not in STANDARD:
            counts[f"{node.domain}.{node.op_type}"] += 1
        elif node.op_type not in SUPPORTED:
            counts[str(node.op_type)] += 1
        for attribute in node.attribute:
            if attribute.HasField("g"):
                counts += unsupported(attribute.g)
    return counts


def _align(op: str, inputs: list[Any], attributes: Mapping[str, Any]) -> None:
    """Reshape a second operand that begins at a given axis of the first, as before opset 7."""
    if op == "PRelu" or (attributes.get("broadcast") and "axis" in attributes):
        x, y = inputs
        inputs[1] = y.reshape(y.shape + (1,) * (x.ndim - attributes.get("axis", 1) - y.ndim))


@dataclass(frozen=True)
class Scope:
    """Converts the nodes of one graph or function body, and holds its values by name."""

    trace: Trace
    opset: int
    folder: Path | None
    values: MutableMapping[str, Any]
    caller: str | None = None
    """Inside an op's definition, the node that it stands for."""
    arguments: Mapping[str, Any] = field(default_factory=dict[str, Any])
    turns: Iterator[int] = field(default_factory=count)
    """Counts those of all loops, which may lie within each other."""

    def run(self, graph: Any) -> list[Any]:
        for tensor in graph.initializer:
            with self.trace.node(tensor.name, "initializer"):
                self.values[tensor.name] = Term(self.trace, array_of(tensor, self.folder))
        self._run_nodes(graph.node)
        with self.trace.node(graph.name, "output"):
            return [self._read(port.name) for port in graph.output]

    def _run_nodes(self, protos: Any) -> None:
        for proto in protos:
            name = self.caller or str(proto.name or next(iter(proto.output), proto.op_type))
            self.trace.scope = self.trace.scope if self.caller else module_of(proto)
            with self.trace.node(name, proto.op_type):
                self.values.update(zip(proto.output, self._convert(proto, name), strict=False))

    def _read(self, name: str) -> Any:
        if name and name not in self.values:
            raise ValueError(
                f"nothing gives '{name}', or it is an output that nmc does not compute"
            )
        return self.values[name] if name else None

    def _convert(self, proto: Any, name: str) -> Any:
        inputs = [self._read(source) for source in proto.input]
        attributes = {a.name: v for a in proto.attribute if (v := self._attribute(a)) is not None}
        if self.opset < 7:
            _align(proto.op_type, inputs, attributes)
        node = Node(self.trace, self.opset, inputs, attributes, len(proto.output))
        if proto.op_type == "If":
            branch = attributes["then_branch" if node.number(0) else "else_branch"]
            return replace(self, values=ChainMap({}, self.values)).run(branch)
        if proto.op_type in loops.LOOPS:
            return loops.LOOPS[proto.op_type](node, partial(self._turn, attributes["body"]))
        if proto.op_type in _EXPANDED:
            return self._expand(proto, node, name)
        results = _CONVERTERS[proto.op_type](node)
        return results if results.__class__ is tuple else (results,)

    def _turn(self, body: Any, inputs: Sequence[Any]) -> list[Any]:
        if (turns := next(self.turns)) * max(1, len(body.node)) > MAX_INLINED_NODES:
            raise ValueError(
                f"its loops unroll to over {MAX_INLINED_NODES:,} nodes, in {turns} turns"
            )
        given = dict(zip((port.name for port in body.input), inputs, strict=True))
        return replace(self, values=ChainMap(given, self.values)).run(body)

    def _attribute(self, attribute: Any) -> Any:
        if attribute.ref_attr_name:
            return self.arguments.get(attribute.ref_attr_name)
        if attribute.HasField("t"):
            return array_of(attribute.t, self.folder)
        value = library("helper").get_attribute_value(attribute)
        return value.decode() if isinstance(value, bytes) else value

    def _expand(self, proto: Any, node: Node, name: str) -> list[Any]:
        onnx, helper = library(), library("helper")
        if not onnx.defs.has(proto.op_type, self.opset):
            raise ValueError(f"opset {self.opset} does not have this op")
        schema = onnx.defs.get_schema(proto.op_type, self.opset)
        if schema.has_context_dependent_function:
            types = [
                onnx.TypeProto()
                if x is None
                else helper.make_tensor_type_proto(
                    helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
                )
                for x in node.inputs
            ]
            body = onnx.FunctionProto.FromString(
                schema.get_context_dependent_function(
                    proto.SerializeToString(), [type.SerializeToString() for type in types]
                )
            )
        else:
            body = schema.function_body
        if not body.node:
            raise ValueError("ONNX does not define it for these operands")
        defaults = {
            key: self._attribute(spec.default_value)
            for key, spec in schema.attributes.items()
            if spec.default_value.type
        }
        values = dict.fromkeys(body.input) | dict(zip(body.input, node.inputs, strict=False))
        opset = max(o.version for o in body.opset_import)
        Scope(self.trace, opset, None, values, name, defaults | node.attributes)._run_nodes(
            body.node
        )
        return [values.get(port) for port in body.output]
