"""The artifact of a tensor model whose host takes turns with devices: program.json, and stages."""

from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import DenseArrayBase, ModuleOp, UnitAttr, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ..dialects import nn
from ..dialects.functions import function_from, name_ports, returned
from ..dialects.meta import module_of, to_attribute
from ..dialects.models import only_model
from ..dialects.ports.tensors import is_batched, tensor_ports
from ..dialects.registry import new_context
from ..dialects.stepping import is_step, mark_step, state_count
from ..dialects.syntax import integers
from ..dialects.turns import turns_of
from ..dialects.verifier import verify
from ..interpreter import kernels
from ..interpreter.evaluation import keywords_of
from ..lowering.spiking.reasons import listed, reasons_for
from ..lowering.tensor.fusion import unfuse
from ..support.diagnostics import NmcError, file_location
from .interface import Backend, Config
from .offloaded import DEVICES, Device
from .registry import get_backend
from .store import (
    KERNELS,
    ArrayStore,
    copy_scripts,
    load_document,
    reading,
    save_document,
    shared_scripts,
)

PROGRAM = "program.json"
FORMAT_VERSION = 1
_SEGMENTS = "operandSegmentSizes"


def _device(op: Operation) -> Device:
    if op.name not in DEVICES:
        raise NmcError(f"an artifact cannot hold {op.name}", op)
    return DEVICES[op.name]


def _unfused(function: FuncOp) -> FuncOp:
    copy = only_model(module_of(function).clone())[1]
    assert isinstance(copy, FuncOp)
    unfuse(copy)
    return copy


def describe(function: FuncOp) -> list[dict[str, Any]]:
    """The manifest's `stages`."""
    function = _unfused(function)
    reasons, entries = reasons_for(function.body.ops), list[dict[str, Any]]()
    for index, ops in enumerate(turns_of(function)):
        entry: dict[str, Any] = {"folder": None, "populations": [], "latency_steps": 0}
        if isinstance(op := ops[0], nn.Offloaded):
            entry |= {"folder": f"stage{index}", "reason": None, **_device(op).describe(op)}
            entries.append({"place": _device(op).place, **entry})
        else:
            reason = listed({op: reasons[op] for op in ops if op in reasons})
            entry["reason"] = reason or "scales, encodes or decodes what the device takes or gives"
            entry["ops"] = list(dict.fromkeys(op.name for op in ops))
            entries.append({"place": "host", **entry})
    return entries


def write(function: FuncOp, folder: Path, backend: Backend, config: Config) -> list[dict[str, Any]]:
    """Gives the manifest's `stages`, each with its backend's own entries."""
    entries, function, store = describe(function), _unfused(function), ArrayStore(folder)
    values = [*function.args, *(value for op in function.body.ops for value in op.results)]
    constants = [op for op in function.body.ops if isinstance(op, nn.ConstantOp)]
    # Constants come first, so that their place in the function does not change the file.
    ordered = dict.fromkeys([*function.args, *(op.result for op in constants), *values])
    number: dict[SSAValue, int] = {value: index for index, value in enumerate(ordered)}
    steps: list[dict[str, Any]] = []
    for ops, entry in zip(turns_of(function), entries, strict=True):
        for op in ops:
            step: dict[str, Any] = {
                "op": op.name,
                "operands": [number[value] for value in op.operands],
                "results": [[number[v], list(nn.shape_of(v))] for v in op.results],
            }
            if isinstance(op, nn.Offloaded):
                (own := folder / entry["folder"]).mkdir()
                entry.update(_device(op).write(op, own, backend, config))
                takes, gives = _device(op).ports(op)
                step |= {"folder": entry["folder"], "backend": backend.info.name}
                step |= {"takes": list(takes.items()), "gives": gives}
            elif op.name in kernels.KERNELS:
                step["keywords"] = keywords_of(op)
            else:
                raise NmcError(f"the host of an artifact cannot run {op.name}", op)
            steps.append(step)
    inputs, outputs = tensor_ports(function)
    document = {
        "format_version": FORMAT_VERSION,
        "name": function.sym_name.data,
        "batched": is_batched(function),
        "inputs": [{"name": p.name, "shape": p.shape, "accepts": p.range} for p in inputs],
        "constants": [store.save(op.value) for op in constants],
        "steps": steps,
        "outputs": [[p.name, number[v]] for p, v in zip(outputs, returned(function), strict=True)],
    }
    if is_step(function):
        document["states"] = state_count(function)
    save_document(folder / PROGRAM, document)
    if all((folder / e["folder"] / "run.py").exists() for e in entries if e["folder"]):
        driver = "run_steps.py" if is_step(function) else "run_program.py"
        copy_scripts(folder, shared_scripts("stage_files.py", run=driver) | KERNELS)
    return entries


def read(folder: Path) -> ModuleOp:
    """The program that `write` stored, verified."""
    path = folder / PROGRAM
    document, store = load_document(path, FORMAT_VERSION), ArrayStore(folder)
    with reading(path, "a valid program"):
        block = Block(arg_types=[nn.tensor(port["shape"]) for port in document["inputs"]])
        block.add_ops([nn.ConstantOp(store.load(entry)) for entry in document["constants"]])
        values: list[SSAValue] = [*block.args, *(op.results[0] for op in block.ops)]
        for step in document["steps"]:
            block.add_op(op := _build(step, [values[k] for k in step["operands"]], folder))
            values += op.results
        names, numbers = zip(*document["outputs"], strict=True)
        function = function_from(document["name"], block, [values[int(k)] for k in numbers])
        takes = [port["name"] for port in document["inputs"]]
        if not all(isinstance(name, str) for name in (document["name"], *takes, *names)):
            raise TypeError("expected names as strings")
        name_ports(function, takes, names)
        if document["batched"]:
            function.attributes["nmc.batched"] = UnitAttr()
        if "states" in document:
            mark_step(function, document["states"])
        module = ModuleOp([function])
        module.location = file_location(str(path))
        verify(module)
    return module


def _build(step: Any, operands: list[SSAValue], folder: Path) -> Operation:
    if "folder" in step:
        own = folder / f"stage{int(step['folder'].removeprefix('stage'))}"
        return DEVICES[step["op"]].read(own, operands, get_backend(step["backend"]))
    if step["op"] not in kernels.KERNELS:
        raise KeyError(step["op"])
    keywords: dict[str, Any] = step["keywords"]
    return (
        new_context()
        .get_op(step["op"])
        .create(
            operands=operands,
            result_types=[nn.tensor(shape) for _, shape in step["results"]],
            properties={k: _property(k, value) for k, value in keywords.items() if k != "shape"},
        )
    )


def _property(key: str, value: Any) -> Attribute:
    if key == _SEGMENTS:
        return DenseArrayBase.from_list(i32, value)
    return to_attribute(value) if isinstance(value, int | float | str) else integers(value)
