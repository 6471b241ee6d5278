"""Imports the `.nmc` language, which docs/language.md describes."""

from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.verifier import verify
from ...support.diagnostics import NmcError
from ...support.limits import MAX_WRITTEN_BYTES
from ...support.reading import check_length
from ..beside import Folder
from ..mlir import check_options
from ..notes import Notes
from ..options import ImportOptions
from .builder import ModelBuilder
from .expressions import Scope, name_of
from .models import ModelReader, assign
from .syntax import Source, kind_of


def import_language(text: str, name: str, options: ImportOptions, first_line: int = 1) -> ModuleOp:
    check_length(len(text), MAX_WRITTEN_BYTES)
    source, folder = Source(text, name, first_line), Folder(name)
    constants: dict[str, Any] = {}
    models: dict[str, Operation] = {}
    notes = Notes()
    for item in source.parse():
        builder = ModelBuilder(folder, options, notes)
        if kind_of(item) == "assign":
            assign(Scope(source, builder, constants), item)
            if builder.block.first_op is not None:
                message = "outside a model, only files, arithmetic and layout can be used"
                raise source.error(item.children[-1], message, "move this line into the model")
        elif (title := name_of(item.children[0])) in models:
            raise source.error(item, f"a second model is called '{title}'")
        else:
            models[title] = ModelReader(Scope(source, builder, dict(constants))).read(item)

    if not models:
        hint = "write one as: model name(x: f32[1, 4]) { return relu(x) }"
        raise NmcError("expected a model, found none", name, hint=hint)
    module = ModuleOp(list(models.values()))
    verify(module)
    check_options(module, options)
    notes.record_in(module)
    return module
