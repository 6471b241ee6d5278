"""Modules as text: parsing with locations, verifying with errors that name the op, and printing."""

import bisect
import io
import math
import re
import struct
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import FileLineColLoc, IntegerAttr, ModuleOp, UnknownLoc
from xdsl.ir import Attribute, Block, BlockArgument, Operation, OpResult, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.traits import NoTerminator
from xdsl.utils.exceptions import ParseError, VerifyException
from xdsl.utils.hints import isa

from ..support.diagnostics import NmcError, file_location
from ..support.excerpts import TextName
from ..support.limits import MAX_ALIAS_COPIES, MAX_NESTING, MAX_PRINTED_OPS, MAX_SPLAT_ELEMENTS
from ..support.plugins import installed
from ..support.reading import TOO_DEEP, too_many_ops
from ..support.registry import registered
from ..support.wrapping import wrapped
from .arrays import ArrayPrinter, SideFile
from .dense import dense_text
from .lenient import LenientParser
from .migrations import migrations_for
from .spelling import check_attribute_names, misspelling_in, redefinition_in

DIALECTS, SUBSETS = registered("dialects"), registered("subsets")

# xDSL's lexer takes exponential time over a string that is never closed.
_STRING_OR_COMMENT = re.compile(
    r'//[^\n]*+|"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+(?P<close>"?)'
)
# xDSL stores every element of a tensor that is written as one number.
_SPLAT = re.compile(r'dense<[^\["<>]++>\s*+:\s*+\w++<((?:\d{1,20}+x){1,64}+)')
# An op's name, at the start of a line or after its results.
_OP = re.compile(r'[\n=][ \t]*+"?+[a-z_]\w*+\.[a-z_][\w.]*+(?!"?\s*=)')
# xDSL reads a chain of affine operators in a loop, but prints and compares it by recursion.
_AFFINE = re.compile(r"affine_(?:map|set)\s*+<(?:->|>=|[^>])*+")
_AFFINE_OPERATOR = re.compile(r"[+*]|-(?!>)|\b(?:floordiv|ceildiv|mod)\b")

_Item = TypeVar("_Item")


def new_context() -> Context:
    context = Context()
    for name, factory in (installed().all_dialects | SUBSETS).items():
        context.register_dialect(name, factory)
    return context


class _LocatingParser(LenientParser):
    def __init__(self, context: Context, text: str, name: str, first_line: int) -> None:
        self._name, self._ops = TextName.of(name, text, first_line), 0
        if next(islice(_OP.finditer(text), MAX_PRINTED_OPS, None), None):
            raise NmcError(too_many_ops(MAX_PRINTED_OPS), name)
        self._depth, self._copies, self._alias_sizes = 0, 0, dict[str, int]()
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        for match in _STRING_OR_COMMENT.finditer(text):
            if match["close"] == "":
                raise NmcError(
                    "this string is not closed, or has a bad escape", self.place(match.start())
                )
        for match in _AFFINE.finditer(text):
            if max(len(_AFFINE_OPERATOR.findall(x)) for x in match[0].split(",")) > MAX_NESTING:
                raise NmcError(TOO_DEEP, self.place(match.start()))
        elements = 0
        for match in _SPLAT.finditer(text):
            elements += math.prod(map(int, match[1].split("x")[:-1]))
            if elements > MAX_SPLAT_ELEMENTS:
                message = f"expected dense<number> to fill at most {MAX_SPLAT_ELEMENTS} elements"
                raise NmcError(message, self.place(match.start()))
        self.migrations = migrations_for(text)
        self._old_ops = {op.name: op for old in self.migrations for op in old.OPS}
        try:
            super().__init__(context, text, name)
        except ParseError as error:
            raise NmcError(error.msg, self.place(error.span.start)) from None

    def place(self, position: int) -> FileLineColLoc:
        line = bisect.bisect_right(self._line_starts, position) - 1
        column = position - self._line_starts[line] + 1
        return file_location(self._name, line + self._name.first_line, column)

    def _get_op_by_name(self, name: str) -> type[Operation]:
        return self._old_ops.get(name) or super()._get_op_by_name(name)

    def parse_optional_str_literal(self) -> str | None:
        if (first := self._parse_string_part()) is None:
            return None
        parts = [first]
        while self.parse_optional_punctuation("+"):
            parts.append(self.expect(self._parse_string_part, "expected a string after '+'"))
        return "".join(parts)

    def _parse_string_part(self) -> str | None:
        # xDSL takes a string with both an escape and another alphabet for bytes.
        if (text := super().parse_optional_str_literal()) is not None:
            return text
        data = self.parse_optional_bytes_literal()
        return None if data is None else data.decode(errors="replace")

    def parse_comma_separated_list(
        self, delimiter: Parser.Delimiter, parse: Callable[[], _Item], context_msg: str = ""
    ) -> list[_Item]:
        # MLIR takes `scf.if %c -> i32`, where xDSL wants `-> (i32)`.
        token = self._current_token
        if delimiter is self.Delimiter.PAREN and token.text != "(":
            before = token.span.input.content[max(0, token.span.start - 80) : token.span.start]
            if before.rstrip().endswith("->"):
                return [parse()]
        return super().parse_comma_separated_list(delimiter, parse, context_msg)

    def _parse_alias_def(self) -> None:
        first, copies = self._current_token, self._copies
        super()._parse_alias_def()
        own = 1 + self.lexer.input.content.count(",", first.span.start, self.pos)
        self._alias_sizes[first.text] = own + self._copies - copies

    def _parse_extended_type_or_attribute(
        self, attr_or_dialect_name: str, is_type: bool = True
    ) -> Any:
        self._copies += self._alias_sizes.get("#!"[is_type] + attr_or_dialect_name, 0)
        if self._copies > self.lexer.input.len + MAX_ALIAS_COPIES:
            message = f"its aliases copy more than {MAX_ALIAS_COPIES} values"
            raise NmcError(message, self.place(self.pos))
        return super()._parse_extended_type_or_attribute(attr_or_dialect_name, is_type)

    @contextmanager
    def _nested(self) -> Generator[None]:
        self._depth += 1
        try:
            if self._depth > MAX_NESTING:
                raise NmcError(TOO_DEEP, self.place(self.pos))
            yield
        finally:
            self._depth -= 1

    def parse_optional_attribute(self) -> Attribute | None:
        with self._nested():
            return super().parse_optional_attribute()

    def parse_operation(self) -> Operation:
        here, self._ops = self.place(self._current_token.span.start), self._ops + 1
        # Several ops on one line escape the count that is made beforehand.
        if self._ops > MAX_PRINTED_OPS:
            raise NmcError(too_many_ops(MAX_PRINTED_OPS), here)
        try:
            with self._nested():
                op = super().parse_operation()
        except (VerifyException, ValueError, OverflowError) as error:
            # xDSL's builtin attributes refuse a bad literal with Python's own exceptions.
            raise NmcError(str(error), here) from None
        except struct.error:
            raise NmcError("a number in this op does not fit 64 bits", here) from None
        except (IndexError, AssertionError):
            # Its linalg ops are built from their operands before anything has counted those.
            raise NmcError("this op's operands are too few, or of the wrong kind", here) from None
        if isinstance(op.location, UnknownLoc):
            op.location = here
        return op


def parse_attribute(text: str) -> Attribute:
    """An attribute that a file holds by itself, as it is printed."""
    try:
        return _LocatingParser(new_context(), text, "attribute", 1).parse_attribute()
    except ParseError as error:
        raise ValueError(error.msg) from None


def parse(context: Context, text: str, name: str, first_line: int = 1) -> ModuleOp:
    """Parse and verify a module. Side files are looked for beside the file `name`."""
    parser = _LocatingParser(context, text, name, first_line)
    try:
        module = parser.parse_module()
    except ParseError as error:
        message, position, hint = parser.explain(error)
        raise NmcError(message, parser.place(position), hint=hint) from None
    except (VerifyException, ValueError, OverflowError) as error:
        raise NmcError(str(error), parser.place(parser.pos)) from None
    except RecursionError:
        raise NmcError(TOO_DEEP, parser.place(parser.pos)) from None
    if isinstance(module.location, UnknownLoc):
        module.location = file_location(name)
    for migration in parser.migrations:
        migration.upgrade(module)
    check_as_written(module)
    verify(module)
    # Generic syntax gives each layer a copy of its model, which may have been edited since.
    if "#neuron.defined" in text:
        from .neuron.definitions import link_models

        link_models(module)
        verify(module)
    return module


def verify_as_written(module: ModuleOp) -> None:
    """Refuse in a user's file what verifies, but can only be a slip.

    An op says what that is in a method of this name. Passes and artifacts are not held to it.
    """
    for op in module.walk():
        check_attribute_names(op)
        if (check := getattr(op, "verify_as_written", None)) is not None:
            check()


@dataclass(eq=False, repr=False)
class _Printer(ArrayPrinter):
    def print_attribute(self, attribute: Attribute) -> None:
        text = dense_text(attribute, self.elide, self.stable)
        super().print_attribute(attribute) if text is None else self.print_string(text)

    def print_string_literal(self, string: str) -> None:
        # xDSL escapes other alphabets in a form that its own lexer refuses.
        escaped = re.sub(r'[\x00-\x1f"\\]', lambda match: f"\\{ord(match[0]):02X}", string)
        self.print_string(f'"{escaped}"')


def to_text(
    op: Operation,
    *,
    elide: bool = False,
    generic: bool = False,
    locations: bool = False,
    side_file: SideFile | None = None,
    stable: bool = False,
    numbers: int = ArrayPrinter.numbers,
) -> str:
    """`stable` is the form for diffs: short lines, and arrays as numbers or else as digests."""
    stream = io.StringIO()
    _Printer(
        stream=stream,
        print_generic_format=generic,
        print_debuginfo=locations,
        elide=elide,
        side_file=side_file,
        stable=stable,
        numbers=numbers,
    ).print_op(op)
    return (wrapped(stream.getvalue()) if stable else stream.getvalue()) + "\n"


def check_as_written(module: ModuleOp) -> None:
    """Check what xDSL's verifiers assume but hand-written IR can break, such as scoping."""
    ops = [*module.walk()]
    for op in ops:
        if not all(_is_in_scope(value, op) for value in op.operands):
            raise NmcError(f"{op.name} uses a value that no region around it defines", op)
        if op.name == "scf.for" and len(op.operands) > 2 and _is_at_most_zero(op.operands[2]):
            raise NmcError("scf.for: expected a step above 0", op)
    # An op that names a symbol looks into it, perhaps before that has been verified.
    for op in ops:
        if isinstance(op, IRDLOperation) and "sym_name" in op.properties:
            try:
                op.get_irdl_definition().verify(op)
            except VerifyException as error:
                raise _blame(op, error) from None


def _is_at_most_zero(value: SSAValue) -> bool:
    if not isinstance(value, OpResult) or value.op.name != "arith.constant":
        return False
    return isa(number := value.op.properties.get("value"), IntegerAttr) and number.value.data <= 0


def _is_in_scope(value: SSAValue, user: Operation) -> bool:
    """Whether a region around `user` defines `value`. xDSL's parser does not check this."""
    if not isinstance(value, OpResult | BlockArgument):
        return False
    home = value.owner.parent_region()
    return home is not None and home.is_ancestor(user)


def verify(module: Operation) -> None:
    """Verify each op, innermost first, and blame the one that fails."""
    for op in module.walk(region_first=True):
        verify_alone(op)


def verify_alone(op: Operation) -> None:
    """Verify one op, given that those within it are sound."""
    try:
        op.verify(verify_nested_ops=False)
        for region in op.regions:
            if len(region.blocks) == 1:
                _check_block(op, region.block)
    except VerifyException as error:
        raise _blame(op, error) from None
    except (IndexError, ValueError, AssertionError):
        # Some of xDSL's ops take the number and the ranks of their operands for granted.
        if not type(op).__module__.startswith("xdsl."):
            raise
        raise NmcError(f"{op.name}: its operands and attributes do not fit", op) from None


def _blame(op: Operation, error: VerifyException) -> NmcError:
    if str(error).startswith("Redefinition of symbol") and (second := redefinition_in(op)):
        return NmcError(str(error), second)
    return NmcError(f"{op.name}: {str(error).strip()}", op, hint=misspelling_in(op))


def _check_block(owner: Operation, block: Block) -> None:
    if block.last_op is None and not owner.has_trait(NoTerminator):
        raise VerifyException("expected a terminator, found an empty region")
    if isinstance(owner, ModuleOp):
        return
    pending: set[SSAValue] = {result for op in block.ops for result in op.results}
    for op in block.ops:
        for user in op.walk() if op.regions else (op,):
            if not pending.isdisjoint(user.operands):
                raise NmcError(f"{user.name} uses a value before its definition", user)
        pending.difference_update(op.results)
