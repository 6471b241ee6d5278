"""Printed IR, at any level."""

from xdsl.dialects.builtin import ModuleOp

from ..dialects import text
from ..dialects.registry import new_context
from ..support.diagnostics import UsageError
from .options import ImportOptions


def import_mlir(source: str, name: str, options: ImportOptions, first_line: int = 1) -> ModuleOp:
    module = text.parse(new_context(), source, name, first_line)
    check_options(module, options)
    return module


def check_options(module: ModuleOp, options: ImportOptions) -> None:
    """Import options are built into the IR, so a later one can only agree or be refused."""
    if options == ImportOptions():
        return
    from ..dialects.neuron import NetworkOp, Population
    from ..dialects.ssm import NeuronsOp, RecurOp

    ops = list(module.walk())
    spiking = [
        (op, op.model.firing)
        for op in ops
        if isinstance(op, NeuronsOp | Population) and op.model.firing
    ]
    floors = [op.params["floor"].bounds[0] if "floor" in op.params else None for op, _ in spiking]
    stored: dict[str, set[object]] = {
        "dt": {op.dt.value.data for op in ops if isinstance(op, RecurOp | NetworkOp)},
        "reset": {firing.reset for _, firing in spiking},
        "max_spikes": {firing.max_spikes for _, firing in spiking},
        "v_floor": {None if floor is None else float(f"{floor:.7g}") for floor in floors},
    }
    for key, values in stored.items():
        if (wanted := getattr(options, key)) is not None and values and wanted not in values:
            found = ", ".join(sorted(map(str, values)))
            raise UsageError(
                f"this module was imported with {key} {found}, which cannot become {wanted} now",
                module,
                hint="import the original model again",
            )
