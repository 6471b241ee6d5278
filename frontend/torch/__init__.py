"""Imports PyTorch models as `nn` ops. docs/guides/onnx-and-pytorch.md lists what is covered."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError, UsageError, quietly
from ...support.plugins import require
from ..options import ImportOptions
from ..tracing.ports import Input, positional, traced
from .archive import read_archive
from .program import (
    IN_TRAINING,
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
from .state import has_content, inferring, kept_state, refuse_single_steps
from .walk import SUPPORTED, is_supported, refuse_unknown, write

__all__ = ["SUPPORTED", "answer_of", "import_torch"]


def import_torch(source: Path | Any, options: ImportOptions) -> ModuleOp:
    """One model, from a `.pt2` file, a `torch.nn.Module` or an `ExportedProgram`."""
    if isinstance(source, str | Path):
        program = read_archive(Path(source))
    elif isinstance(source, (torch := require("torch", "torch")).nn.Module):
        return _import_module(torch, source, options)
    elif isinstance(source, torch.export.ExportedProgram):
        refuse_single_steps(program := _as_program(torch, source, "model", is_module=False))
    else:
        found = type(source).__name__
        raise UsageError(f"expected a torch.nn.Module or an ExportedProgram, found {found}")
    return _build(program, options)


def _build(program: Program, options: ImportOptions) -> ModuleOp:
    refuse_unknown(program)
    return traced(program.file, program.name, partial(write, program, options.example), options)


def _import_module(torch: Any, module: Any, options: ImportOptions) -> ModuleOp:
    name = type(module).__name__
    args, kwargs = _arguments(torch, module, options.example)
    kept = _kept(torch, module, args, kwargs, options)
    if kept is None:
        program = _as_program(torch, _export(torch, module, args, kwargs), name, is_module=True)
        if any(part.training for part in module.modules()):
            program.assumed.append(IN_TRAINING)
        return _build(program, replace(options, example=None))
    from .over_time import import_over_time

    try:
        return import_over_time(torch, module, args, kwargs, options).module
    except NmcError as error:
        if kept and not error.hint:
            places = ", ".join(kept[:4]) + " and more" * (len(kept) > 4)
            error.hint = f"it was read as a model over time, since it keeps state in {places}"
        raise


def _kept(
    torch: Any, module: Any, args: Any, kwargs: Any, options: ImportOptions
) -> list[str] | None:
    """Where a module keeps state between calls. None if it is no model over time at all."""
    if options.time_axis is not None or options.step:
        return []
    with warnings.catch_warnings(action="ignore"), inferring(torch, module):
        return kept_state(torch, module, args, kwargs)


def answer_of(module: Any, x: Any, options: ImportOptions | None) -> dict[str, Tensor]:
    """A module's outputs, from rest. With `options`, `x` lists inputs of [batch, time, ...].

    Where those hold no example, each way of calling it over time is tried.
    """
    torch = require("torch", "torch")
    if not isinstance(module, torch.nn.Module):
        raise UsageError(f"expected an array or a torch.nn.Module, found {type(module).__name__}")
    from .calling import answer_once
    from .over_time import import_over_time

    if options is None:
        return answer_once(torch, module, *_arguments(torch, module, x))
    few, errors = [each[:2, :8] for each in x], list[NmcError]()
    step, swapped = tuple(each[:, 0] for each in few), tuple(each.swapaxes(0, 1) for each in few)
    ways = [
        ImportOptions(example=tuple(few), time_axis=1),
        ImportOptions(example=swapped, time_axis=0),
        ImportOptions(example=step, step=True),
    ]
    for way in [options] if options.example is not None else [ImportOptions(example=step), *ways]:
        args, kwargs = _arguments(torch, module, way.example)
        try:
            with quietly():
                if _kept(torch, module, args, kwargs, way) is not None:
                    return import_over_time(torch, module, args, kwargs, way).answer(x)
        except NmcError as error:
            errors.append(error)
    raise UsageError(
        f"the reference cannot be run over time: {errors[0].message}",
        hint="pass its output instead",
    )


def _as_program(torch: Any, exported: Any, name: str, *, is_module: bool) -> Program:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _program(torch, _decomposed(torch, exported), name, is_module)
    except ValueError as error:
        raise NmcError(str(error), f"<{name}>") from None


def _arguments(torch: Any, module: Any, example: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if example is None:
        raise UsageError(
            "a PyTorch module does not say what shapes it takes",
            hint="give an input, as in nmc.load(module, example=x)",
        )
    if any(map(torch.nn.parameter.is_lazy, (*module.parameters(), *module.buffers()))):
        name = f"<{type(module).__name__}>"
        raise NmcError("it has lazy layers with no weights yet", name, hint="run it once first")
    if hasattr(example, "keys"):
        return (), {key: _input(torch, example[key]) for key in example}
    return tuple(_input(torch, x) for x in positional(example)), {}


def _export(torch: Any, module: Any, args: Any, kwargs: Any) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"), inferring(torch, module):
            return torch.export.export(module, args, kwargs, strict=False)
    except Exception as error:  # this runs the user's own code
        reason = str(error).strip().partition("\n")[0]
        raise NmcError(
            f"torch.export cannot trace it: {type(error).__name__}: {reason}",
            f"<{type(module).__name__}>",
            hint="check that it never branches on a tensor's values. If it loops over time, give "
            "time_axis=; if it takes and returns its state, step=True",
        ) from error


def _input(torch: Any, x: Any) -> Any:
    """An example as a tensor. It is a copy, since export merges a tensor that is given twice."""
    if isinstance(x, torch.Tensor):
        return x.detach().clone()
    if not hasattr(x, "__array__"):
        return x
    array = np.array(x, order="C")
    return torch.from_numpy(array.astype(np.float32) if array.dtype.kind == "f" else array)


def _decomposed(torch: Any, exported: Any) -> Any:
    """The program with each op that has no converter decomposed, where PyTorch knows how."""
    graphs = [part.graph for part in exported.graph_module.modules() if hasattr(part, "graph")]
    calls = [node for graph in graphs for node in graph.nodes if node.op == "call_function"]
    if all(is_supported(_op_of(node.target)) for node in calls):
        return exported
    try:
        table = torch.export.default_decompositions().materialize()
        return exported.run_decompositions(
            {op: rule for op, rule in table.items() if not is_supported(_op_of(op))}
        )
    except Exception:  # the ops are then reported as they stand
        return exported


def _op_of(target: Any) -> str:
    if hasattr(target, "_schema"):
        return op_name(str(target))
    return op_name(f"{getattr(target, 'namespace', target.__module__)}.{target.__name__}")


def _program(torch: Any, exported: Any, name: str, stateless: bool) -> Program:
    graph, signature = _graph(torch, exported.graph_module), exported.graph_signature
    stored: Mapping[str, Any] = {**exported.constants, **exported.state_dict}
    weights: dict[str, Tensor] = {}
    inputs: list[Input] = []
    for spec in signature.input_specs:
        if (facts := graph.facts.get(port := spec.arg.name)) and spec.target is None:
            inputs.append(Input(port, facts.sizes, facts.dtype))
        elif facts and has_content(torch, stored[spec.target]):
            # A copy, so that more training leaves the imported model as it is.
            weights[port] = stored[spec.target].numpy(force=True).copy()
    kinds = [spec.kind.name for spec in signature.output_specs]
    if "BUFFER_MUTATION" in kinds and not stateless:
        raise ValueError("it changes its own buffers as it runs; export it after calling eval()")
    given = [
        value for kind, value in zip(kinds, graph.outputs, strict=True) if kind == "USER_OUTPUT"
    ]
    try:
        outputs = name_outputs(
            given, torch.utils._pytree.treespec_dumps(exported.call_spec.out_spec)
        )
    except NotImplementedError:
        outputs = {f"output{k}": ref for k, ref in enumerate(given) if isinstance(ref, Ref)}
    return Program(name, f"<{name}>", graph, weights, inputs, outputs, stateless=stateless)


def _graph(torch: Any, module: Any) -> Graph:
    def plain(x: Any) -> Any:
        if isinstance(x, torch.fx.Node):
            return _graph(torch, getattr(module, x.target)) if x.op == "get_attr" else Ref(x.name)
        if isinstance(x, torch.dtype):
            return dtype_named(str(x).removeprefix("torch."))
        if isinstance(x, (torch.device, torch.layout, torch.memory_format)):
            return None
        return [*map(plain, x)] if issubclass(x.__class__, list | tuple) else x

    graph = Graph([], [], [], {})
    for node in module.graph.nodes:
        if isinstance(value := node.meta.get("val"), torch.Tensor):
            sizes = [n if isinstance(n, int) else str(n) for n in value.shape]
            traced = (
                [n if isinstance(n, int) else n.node.hint or 2 for n in part]
                for part in (value.shape, value.stride())
            )
            graph.facts[node.name] = TensorInfo(plain(value.dtype), sizes, is_contiguous(*traced))
        if node.op == "placeholder":
            graph.inputs.append(node.name)
        elif node.op == "output":
            graph.outputs = plain(node.args[0])
        elif node.op == "call_function":
            kwargs = {key: plain(arg) for key, arg in node.kwargs.items()}
            call = Call(node.name, _op_of(node.target), plain(node.args), kwargs, [node.name])
            within = node.meta.get("nn_module_stack", {}).values()
            graph.calls.append(call._replace(within=[(p, str(kind)) for p, kind in within]))
    return graph
