"""Reads a `.pt2` archive without PyTorch.

`torch.export.load` unpickles some members and evaluates the shape expressions of others. This reads
the JSON and the raw tensors alone, and takes op names as keys of a table.
"""

import json
import re
import zipfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError
from ...support.numpy_files import DAMAGE, open_archive, read_member
from ...support.reading import reading
from ..tracing.ports import Input
from ..tracing.terms import MALFORMED
from ..weights import PICKLES, from_bytes
from .program import (
    Call,
    Graph,
    Program,
    Ref,
    TensorInfo,
    dtype_named,
    is_contiguous,
    name_outputs,
    op_name,
)
from .state import refuse_single_steps

_TYPES = {
    1: "uint8",
    2: "int8",
    3: "int16",
    4: "int32",
    5: "int64",
    6: "float16",
    7: "float32",
    8: "float64",
    10: "complex64",
    11: "complex128",
    12: "bool",
    13: "bfloat16",
}
_KEYWORD = 2
_SCHEMA = 8
_HOW_TO_SAVE = (
    "load it in Python and pass the module to nmc.load(module, example=x), or save it with "
    "torch.export.save(torch.export.export(module.eval(), (x,)), 'model.pt2')"
)


def read_archive(path: Path) -> Program:
    try:
        with reading(path), open_archive(path) as archive:
            return _read(archive, path)
    except (*MALFORMED, *DAMAGE) as error:
        if path.suffix.lower() in PICKLES:
            raise _pickle_refusal(path) from None
        reason = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise NmcError(f"cannot read it as a .pt2 archive: {reason}", str(path)) from None


def _pickle_refusal(path: Path) -> NmcError:
    message = "it is a pickle, which can run code when it is read, so nmc does not open it"
    return NmcError(message, str(path), hint=_HOW_TO_SAVE)


def _read(archive: zipfile.ZipFile, path: Path) -> Program:
    members = {name.partition("/")[2]: name for name in archive.namelist()}
    if "data.pkl" in members:
        raise _pickle_refusal(path)
    if "data/weights/model_weights_config.json" not in members:
        raise NmcError(
            "expected a program saved with its weights as raw tensors, and found none",
            str(path),
            hint="save it again with torch.export.save in a newer PyTorch; old ones pickle them",
        )

    @cache
    def member(name: str) -> bytes:
        return read_member(archive, members[name])

    def stored(kind: str, name: str) -> Tensor:
        entry = tables[kind][name]
        if entry["use_pickle"]:
            raise ValueError(f"'{name}' is stored as a pickle, which nmc does not open")
        return _tensor(member(f"data/{kind}/{entry['path_name']}"), entry["tensor_meta"])

    model = json.loads(member("models/model.json"))
    if (version := model["schema_version"]["major"]) != _SCHEMA or member("byteorder") != b"little":
        raise ValueError(
            f"expected schema {_SCHEMA} in little-endian order, found schema {version}"
        )
    tables = {
        kind: json.loads(member(f"data/{kind}/model_{kind}_config.json"))["config"]
        for kind in ("weights", "constants")
    }
    module = model["graph_module"]
    graph, weights, inputs = _graph(module["graph"]), dict[str, Tensor](), list[Input]()
    for kind, spec in map(_only, module["signature"]["input_specs"]):
        if kind in ("parameter", "buffer", "tensor_constant"):
            name = spec[f"{kind}_name"]
            weights[spec["arg"]["name"]] = stored(
                "weights" if name in tables["weights"] else "constants", name
            )
        elif kind == "user_input" and "as_tensor" in spec["arg"]:
            facts = graph.facts[name := spec["arg"]["as_tensor"]["name"]]
            inputs.append(Input(name, facts.sizes, facts.dtype))
        elif kind not in ("user_input", "constant_input"):
            raise ValueError(f"it takes a {kind.replace('_', ' ')}, which is not a tensor")
    outputs = [_only(spec) for spec in module["signature"]["output_specs"]]
    if any(kind == "buffer_mutation" for kind, _ in outputs):
        raise ValueError("it changes its own buffers as it runs; export it after calling eval()")
    given = [_argument(spec["arg"]) for kind, spec in outputs if kind == "user_output"]
    tree = module["module_call_graph"][0]["signature"]["out_spec"]
    program = Program(path.stem, str(path), graph, weights, inputs, name_outputs(given, tree))
    refuse_single_steps(program)
    return program


def _only(union: Mapping[str, Any]) -> tuple[str, Any]:
    (entry,) = union.items()
    return entry


def _tensor(data: bytes, meta: Mapping[str, Any]) -> Tensor:
    flat = from_bytes(data, _TYPES[meta["dtype"]])
    shape, strides = ([size["as_int"] for size in meta[key]] for key in ("sizes", "strides"))
    if 0 in shape:
        return np.zeros(shape, flat.dtype)
    # Unlike as_strided, the constructor checks that the view stays inside the buffer.
    offset, steps = meta["storage_offset"]["as_int"], [s * flat.itemsize for s in strides]
    return np.ndarray(shape, flat.dtype, flat, offset * flat.itemsize, steps)


def _graph(graph: Mapping[str, Any]) -> Graph:
    inputs = [_argument(arg) for arg in graph["inputs"]]
    return Graph(
        [arg.name if isinstance(arg, Ref) else "" for arg in inputs],
        [_call(node) for node in graph["nodes"]],
        [_argument(arg) for arg in graph["outputs"]],
        {name: _tensor_info(meta) for name, meta in graph["tensor_values"].items()},
    )


def _tensor_info(meta: Mapping[str, Any]) -> TensorInfo:
    def traced(size: Any) -> int:
        known = size if "as_int" in size else size["as_expr"]["hint"]
        return known["as_int"] if known else 2

    def declared(size: Any) -> int | str:
        if "as_int" in size:
            return int(size["as_int"])
        symbol = re.match(r"Symbol\('(\w+)'", size["as_expr"]["expr_str"])
        return symbol[1] if symbol else ""

    name = _TYPES[meta["dtype"]]
    dense = is_contiguous(*([*map(traced, meta[key])] for key in ("sizes", "strides")))
    return TensorInfo(dtype_named(name), [*map(declared, meta["sizes"])], dense)


def _call(node: Mapping[str, Any]) -> Call:
    inputs = [
        (arg["kind"] == _KEYWORD, arg["name"], _argument(arg["arg"])) for arg in node["inputs"]
    ]
    outputs = [_argument(arg) for arg in node["outputs"]]
    listed = len(outputs) == 1 and outputs[0].__class__ is list
    results = [
        ref.name if isinstance(ref, Ref) else "" for ref in (outputs[0] if listed else outputs)
    ]
    op, stack = op_name(node["target"]), node.get("metadata", {}).get("nn_module_stack", "")
    return Call(
        str(node.get("name") or next(iter(results), op)),
        op,
        [value for keyword, _, value in inputs if not keyword],
        {name: value for keyword, name, value in inputs if keyword},
        results,
        listed or len(results) > 1 or op.startswith("higher_order."),
        [parts[1:] for entry in stack.split(";") if len(parts := entry.split(",")) == 3],
    )


def _argument(union: Mapping[str, Any]) -> Any:
    kind, value = _only(union)
    match kind.removeprefix("as_"):
        case "none" | "device" | "layout" | "memory_format":
            return None
        case "tensor":
            return Ref(value["name"])
        case "tensors":
            return [Ref(tensor["name"]) for tensor in value]
        case "name":
            return Ref(value)
        case "sym_int" | "sym_bool" | "sym_float" | "optional_tensor":
            return _argument(value)
        case "sym_ints" | "sym_bools" | "sym_floats" | "optional_tensors":
            return [_argument(item) for item in value]
        case "float":
            return float(value)
        case "floats":
            return [float(item) for item in value]
        case "complex":
            return complex(float(value["real"]), float(value["imag"]))
        case "scalar_type":
            return dtype_named(_TYPES[value])
        case "graph":
            return _graph(value["graph"])
        case _:
            return value
