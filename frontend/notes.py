"""What an importer has assumed or rounded."""

from xdsl.dialects.builtin import ModuleOp

from ..dialects.meta import NoteKind, add_notes


class Notes:
    """Collects notes until the import has succeeded, since recording a note also logs it."""

    def __init__(self) -> None:
        self._notes: dict[tuple[NoteKind, str, str], None] = {}

    def add(self, subject: str, text: str, kind: NoteKind = "assumed") -> None:
        self._notes[kind, subject, text] = None

    def record_in(self, module: ModuleOp) -> None:
        add_notes(module, self._notes)
