"""Imports PyTorch models as `nn` ops. docs/guides/onnx-and-pytorch.md lists what is covered."""

import warnings
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.arrays import Tensor
from ...support.diagnostics import NmcError, UsageError
from ...support.plugins import require
from ..options import ImportOptions
from ..tracing.ports import Input, positional
from .archive import read_archive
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
from .state import has_content, preserved, refuse_single_steps, refuse_state
from .walk import SUPPORTED, build, is_supported

__all__ = ["SUPPORTED", "import_torch"]


def import_torch(source: Path | Any, options: ImportOptions) -> ModuleOp:
    """One tensor model, from a `.pt2` file, a `torch.nn.Module` or an `ExportedProgram`."""
    if isinstance(source, str | Path):
        return build(read_archive(Path(source)), options.example)
    return build(*export(source, options.example))


def export(source: Any, example: Any) -> tuple[Program, Any]:
    """A module or an `ExportedProgram` as plain data, and the example if shapes are still open."""
    torch = require("torch", "torch")
    name = "model" if isinstance(source, torch.export.ExportedProgram) else type(source).__name__
    training, is_module = False, isinstance(source, torch.nn.Module)
    with warnings.catch_warnings(action="ignore"):
        if is_module:
            training = any(part.training for part in source.modules())
            source, example = _export(torch, source, example), None
        elif not isinstance(source, torch.export.ExportedProgram):
            raise UsageError(f"expected a torch.nn.Module or an ExportedProgram, found {name}")
        try:
            program = _program(torch, _decomposed(torch, source), name, is_module)
        except ValueError as error:
            raise NmcError(str(error), f"<{name}>") from None
    if not is_module:
        refuse_single_steps(program)
    if training:
        program.assumed.append("inference, as after eval(), though the module is in training mode")
    return program, example


def _export(torch: Any, module: Any, example: Any) -> Any:
    if example is None:
        raise UsageError(
            "a PyTorch module does not say what shapes it takes",
            hint="give an input, as in nmc.load(module, example=x)",
        )
    if hasattr(example, "keys"):
        args, kwargs = (), {key: _input(torch, example[key]) for key in example}
    else:
        given = positional(example)
        args, kwargs = tuple(_input(torch, x) for x in given), {}
    name = f"<{type(module).__name__}>"
    if any(map(torch.nn.parameter.is_lazy, (*module.parameters(), *module.buffers()))):
        raise NmcError("it has lazy layers with no weights yet", name, hint="run it once first")
    with _inferring(torch, module):
        refuse_state(torch, module, args, kwargs)
    try:
        with _inferring(torch, module):
            return torch.export.export(module, args, kwargs, strict=False)
    except Exception as error:  # this runs the user's own code
        reason = str(error).strip().partition("\n")[0]
        raise NmcError(
            f"torch.export cannot trace it: {type(error).__name__}: {reason}",
            name,
            hint="check that it never branches on a tensor's values",
        ) from error


@contextmanager
def _inferring(torch: Any, module: Any) -> Generator[None]:
    with preserved(torch, module):
        # Not eval(), which a module may override to change its weights.
        for part in module.modules():
            part.training = False
        yield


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
