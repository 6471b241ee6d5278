"""From ONNX's protocol buffers to arrays, plain values, and the nodes that converters take."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError
from ...support.limits import MAX_INLINED_NODES, MAX_MODEL_BYTES, MAX_NESTING
from ...support.plugins import require
from ...support.reading import TOO_DEEP, file_within, read_whole
from ..tracing.ports import Input
from ..tracing.terms import Term, Trace

STANDARD = ("", "ai.onnx")
_OLDEST_OPSET = 1
_TYPES = {
    1: "f4",
    2: "u1",
    3: "i1",
    4: "u2",
    5: "i2",
    6: "i4",
    7: "i8",
    9: "?",
    10: "f2",
    11: "f8",
    12: "u4",
    13: "u8",
}


def library(part: str = "") -> Any:
    return require(f"onnx.{part}" if part else "onnx", "onnx")


def read_model(source: Any, file: str) -> Any:
    """The model, with its own functions inlined, and its external data not yet read."""
    onnx = library()
    data = read_whole(source, MAX_MODEL_BYTES) if isinstance(source, Path) else None
    try:
        model: Any = source if data is None else onnx.load_model_from_string(data)
        if not model.graph.output or not model.opset_import:
            raise ValueError("it has no outputs or no opset")
        if model.functions:
            _check_inlined_size(model)
            model = library("inliner").inline_local_functions(model)
    except MemoryError:
        raise
    except Exception as error:  # protobuf and onnx's C++ each raise their own types
        raise NmcError(f"cannot read it as an ONNX model: {error}", file) from None
    newest = onnx.defs.onnx_opset_version()
    if not _OLDEST_OPSET <= (opset := opset_of(model)) <= newest:
        raise NmcError(
            f"expected an opset in {_OLDEST_OPSET}..{newest}, found {opset}",
            file,
            hint="onnx.version_converter changes a model's opset",
        )
    return model


def _check_inlined_size(model: Any) -> None:
    """Refuse functions that would grow too large once inlined, as when each calls two more."""
    bodies = {(f.domain, f.name, f.overload): f.node for f in model.functions}
    sizes: dict[tuple[str, str, str], int] = {}

    def size(nodes: Any, depth: int) -> int:
        if depth > MAX_NESTING:
            raise ValueError(TOO_DEEP)
        total = 0
        for node in nodes:
            if (key := (node.domain, node.op_type, node.overload)) in bodies and key not in sizes:
                sizes[key] = size(bodies[key], depth + 1)
            branches = (a.g.node for a in node.attribute if a.HasField("g"))
            total += 1 + sizes.get(key, 0) + sum(size(inner, depth + 1) for inner in branches)
        return total

    if (found := size(model.graph.node, 0)) > MAX_INLINED_NODES:
        raise ValueError(
            f"its functions expand to {found:,} nodes, of {MAX_INLINED_NODES:,} allowed"
        )


def opset_of(model: Any) -> int:
    versions = (o.version for o in model.opset_import if o.domain in STANDARD)
    return next(versions, library().defs.onnx_opset_version())


def module_of(node: Any) -> str:
    """The path of the module that PyTorch exported a node from, by either of its exporters."""
    for entry in node.metadata_props:
        if entry.key == "pkg.torch.onnx.name_scopes":
            return str(["", *re.findall(r"'([^']*)'", entry.value)[:-1]][-1])
    path = ""
    for part in str(node.name).split("/")[1:-1]:
        # A child of a list repeats the list's name.
        path = f"{path}.{part.rpartition('.')[2] if path and '.' in part else part}".lstrip(".")
    return path


def dtype_of(code: int) -> np.dtype[Any]:
    if code not in _TYPES:
        name = library().TensorProto.DataType.Name(code).lower()
        raise ValueError(f"nmc computes in float32, and cannot stand in for {name}")
    return np.dtype(_TYPES[code])


def inputs_of(graph: Any, trace: Trace) -> list[Input]:
    """The inputs of a graph, without the weights that old files list among them."""
    weights = {tensor.name for tensor in graph.initializer}
    inputs: list[Input] = []
    for port in (port for port in graph.input if port.name not in weights):
        with trace.node(port.name, "input"):
            if not port.type.HasField("tensor_type"):
                raise ValueError(f"expected a tensor, found {port.type.WhichOneof('value')}")
            tensor = port.type.tensor_type
            sizes = [
                d.dim_value
                if d.HasField("dim_value") and d.dim_value >= 0
                else d.dim_param.strip("?")
                for d in tensor.shape.dim
            ]
            shape = sizes if tensor.HasField("shape") else None
            inputs.append(Input(port.name, shape, dtype_of(tensor.elem_type)))
    return inputs


def array_of(tensor: Any, folder: Path | None) -> Tensor:
    if tensor.data_location == tensor.EXTERNAL:
        data = _external_bytes({e.key: e.value for e in tensor.external_data}, folder)
        tensor = library().TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data)
    dtype = dtype_of(tensor.data_type)
    return library("numpy_helper").to_array(tensor).astype(dtype, copy=False)


def _external_bytes(entry: dict[str, str], folder: Path | None) -> bytes:
    location = entry["location"]
    if folder is None:
        raise ValueError(f"its data is in '{location}', so load the model from its path")
    if not (path := file_within(folder, location)).is_file():
        raise ValueError(f"its data, '{location}', is not beside the model")
    offset, length = int(entry.get("offset", 0)), int(entry.get("length", -1))
    try:
        if offset + length > path.stat().st_size:
            raise ValueError(f"its data, '{location}', is cut short")
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)
    except OSError as error:
        raise ValueError(f"cannot read '{location}': {error.strerror}") from None


@dataclass(frozen=True)
class Node:
    trace: Trace
    opset: int
    inputs: list[Any]
    """Terms, lists of them for sequences, and None for those left out."""
    attributes: dict[str, Any]
    outputs: int

    def __getitem__(self, index: int) -> Term:
        if not isinstance(term := self.optional(index), Term):
            raise ValueError(f"expected a tensor as input {index}")
        return term

    def optional(self, index: int) -> Term | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def get(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)

    def setting(self, index: int, name: str = "", default: Any = None) -> Any:
        """A constant input as numbers, or the attribute that older opsets have in its place."""
        term = self.optional(index)
        return self.get(name, default) if term is None else term.array.tolist()

    def number(self, index: int, name: str = "", default: Any = None) -> Any:
        term = self.optional(index)
        return self.get(name, default) if term is None else term.array.item()

    def is_training(self, flag: Any) -> bool:
        return not self.get("is_test") if self.opset < 7 else bool(flag)

    def constant(self, value: Any) -> Term:
        return Term(self.trace, value)


Converter: TypeAlias = Callable[[Node], Any]
"""Gives a Term or a sequence, or a tuple of them if the op has several outputs."""
