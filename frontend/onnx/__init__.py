"""Imports ONNX models as `nn` ops. docs/onnx-and-pytorch.md lists what is covered."""

from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ..options import ImportOptions
from ..tracing.batches import traced
from ..tracing.ports import declare_inputs
from ..tracing.terms import Term
from ..tracing.trace import Trace, refuse_unsupported
from .graph import SUPPORTED, Scope, unsupported
from .reading import inputs_of, opset_of, read_model

__all__ = ["SUPPORTED", "import_onnx"]


def import_onnx(source: Path | Any, options: ImportOptions) -> ModuleOp:
    """One tensor model, from a `.onnx` file or a `ModelProto`."""
    path = Path(source) if isinstance(source, str | Path) else None
    model = read_model(path or source, file := str(path or "<onnx>"))
    hint = "docs/onnx-and-pytorch.md lists those that it does"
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

    return traced(file, path.stem if path else "model", write)
