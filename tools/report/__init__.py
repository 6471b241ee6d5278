"""Pictures of a model: an HTML page for an artifact, and DOT for any IR."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp


def to_dot(module: "ModuleOp") -> str:
    """The module, at any level, as a Graphviz graph."""
    from .dot import module_to_dot

    return module_to_dot(module)
