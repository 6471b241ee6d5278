"""Finding the models and networks of a module."""

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation

from ..support.diagnostics import NmcError
from .functions import entry_points
from .meta import module_of
from .neuron import NetworkOp


def models_in(module: ModuleOp) -> dict[str, Operation]:
    """The functions and networks of a module, by name."""
    names = ((op.properties.get("sym_name"), op) for op in entry_points(module))
    return {name.data: op for name, op in names if isinstance(name, StringAttr)}


def only_model(module: ModuleOp) -> tuple[str, Operation]:
    models = models_in(module)
    if len(models) != 1:
        raise NmcError(
            f"expected one function or network, found {', '.join(models) or 'none'}",
            module,
            hint="choose one with --function" if models else None,
        )
    return next(iter(models.items()))


def networks_in(op: Operation) -> list[NetworkOp]:
    return [inner for inner in op.walk() if isinstance(inner, NetworkOp)]


def stage_of(network: NetworkOp) -> int:
    """Its place among the networks of its module."""
    return networks_in(module_of(network)).index(network)
