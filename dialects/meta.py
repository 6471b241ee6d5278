"""The `nmc` dialect: what a module records about itself, at every level."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self, TypeAlias, get_args

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    f64,
    i1,
)
from xdsl.ir import Attribute, Dialect, Operation
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ..support.diagnostics import NmcError, log
from .arrays import Array
from .syntax import arrays_of, dictionary, integer, require_one_of

NoteKind: TypeAlias = Literal["assumed", "rounding", "model"]


@irdl_op_definition
class NoteOp(IRDLOperation):
    """Something the compiler `assumed`, a `rounding` it made, or a change to the `model`."""

    name = "nmc.note"
    kind = prop_def(StringAttr)
    subject = prop_def(StringAttr)
    text = prop_def(StringAttr)

    def __init__(self, kind: str, subject: str, text: str) -> None:
        fields = {"kind": kind, "subject": subject, "text": text}
        super().__init__(properties={key: StringAttr(value) for key, value in fields.items()})

    def verify_(self) -> None:
        require_one_of("one of", self.kind.data, get_args(NoteKind))

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.kind.data} ")
        printer.print_list((self.subject, self.text), printer.print_attribute, ": ")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kind, subject = parser.parse_identifier(), parser.parse_str_literal()
        parser.parse_punctuation(":")
        return cls(kind, subject, parser.parse_str_literal())


@irdl_op_definition
class TargetOp(IRDLOperation):
    """The manifest of the target that the module is being lowered to.

    `nmc.target {name = "loihi2"}` alone stands for that built-in manifest.
    """

    name = "nmc.target"
    manifest = prop_def(DictionaryAttr)
    assembly_format = "$manifest attr-dict"


@irdl_op_definition
class CalibrationOp(IRDLOperation):
    """Sample data for each input by name, as [batch, time, elements].

    For a tensor model it is [samples, 1, elements].
    """

    name = "nmc.calibration"
    samples = prop_def(DictionaryAttr)
    assembly_format = "$samples attr-dict"

    def verify_(self) -> None:
        shapes = {array.values.shape for array in arrays_of(self.samples).values()}
        if any(len(shape) != 3 for shape in shapes) or len({shape[:2] for shape in shapes}) != 1:
            raise VerifyException(f"expected one batch and time throughout, found {sorted(shapes)}")


def calibration_of(module: ModuleOp) -> dict[str, Array]:
    return arrays_of(next((op.samples for op in module.ops if isinstance(op, CalibrationOp)), None))


def set_calibration(module: ModuleOp, samples: Mapping[str, Array]) -> None:
    drop_calibration(module)
    prepend(module, CalibrationOp.create(properties={"samples": dictionary(samples)}))


def drop_calibration(module: ModuleOp) -> None:
    for op in [op for op in module.ops if isinstance(op, CalibrationOp)]:
        module.body.block.erase_op(op)


def module_of(op: Operation) -> ModuleOp:
    root = op.get_toplevel_object()
    assert isinstance(root, ModuleOp)
    return root


def notes(module: ModuleOp) -> list[NoteOp]:
    return [op for op in module.ops if isinstance(op, NoteOp)]


class _NoteIndex:
    """A module's notes by their words, since each of thousands of layers may add some."""

    def __init__(self, module: ModuleOp) -> None:
        self._module = module
        self._read()

    def _read(self) -> None:
        self._header = [op for op in self._module.ops if isinstance(op, NoteOp | TargetOp)]
        self._known = {(x.kind.data, x.subject.data, x.text.data): x for x in notes(self._module)}

    def add(self, entry: tuple[NoteKind, str, str]) -> bool:
        """Put a note behind the others, unless it is there already."""
        block, last = self._module.body.block, self._header[-1] if self._header else None
        if not last or last.parent is not block or isinstance(last.next_op, NoteOp | TargetOp):
            self._read()
        if entry in self._known and self._known[entry].parent is block:
            return False
        note = self._known[entry] = NoteOp(*entry)
        if self._header:
            block.insert_op_after(note, self._header[-1])
        else:
            prepend(self._module, note)
        self._header.append(note)
        return True


def add_note(at: Operation, kind: NoteKind, subject: str, text: str) -> None:
    add_notes(at, [(kind, subject, text)])


def add_notes(at: Operation, entries: Iterable[tuple[NoteKind, str, str]]) -> None:
    """Record each note once in the module around `at`. All but roundings are logged as well."""
    module = module_of(at)
    index: _NoteIndex = vars(module).get("note_index") or _NoteIndex(module)
    vars(module)["note_index"] = index
    for kind, subject, text in filter(index.add, entries):
        if kind != "rounding":
            word = "assumed" if kind == "assumed" else "approximated"
            log.warning("%s: %s: %s", word, subject, text)


def change_model(
    at: Operation, subject: str, *, allowed: bool, lacks: str, instead: str, code: str
) -> None:
    """Record that the model is about to change, or refuse if the user has not allowed that."""
    if not allowed:
        raise NmcError(f"'{subject}' {lacks}", at, code=code, hint=f"with --approximate, {instead}")
    add_note(at, "model", subject, f"{lacks}; {instead}")


def prepend(module: ModuleOp, op: Operation) -> None:
    block = module.body.block
    if block.first_op is None:
        block.add_op(op)
    else:
        block.insert_op_before(op, block.first_op)


def to_attribute(data: Any) -> Attribute:
    """JSON-like data as attributes."""
    match data:
        case bool():
            return IntegerAttr(data, i1)
        case int():
            return integer(data)
        case float():
            return FloatAttr(data, f64)
        case str():
            return StringAttr(data)
        case _ if hasattr(data, "items"):
            entries: Mapping[str, Any] = data
            return DictionaryAttr({key: to_attribute(value) for key, value in entries.items()})
        case _:
            return ArrayAttr([to_attribute(item) for item in data])


def from_attribute(attr: Attribute) -> Any:
    """The inverse of `to_attribute`."""
    if isa(attr, IntegerAttr):
        return bool(attr.value.data) if attr.type == i1 else attr.value.data
    if isa(attr, FloatAttr):
        return attr.value.data
    if isa(attr, ArrayAttr):
        return [from_attribute(item) for item in attr]
    if isinstance(attr, DictionaryAttr):
        return {key: from_attribute(value) for key, value in attr.data.items()}
    if isinstance(attr, StringAttr):
        return attr.data
    raise NmcError(f"expected a number, string, list or dictionary, found {attr}")


DIALECT = Dialect("nmc", [NoteOp, TargetOp, CalibrationOp], [Array])
