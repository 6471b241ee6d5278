"""Tables of numbers in text, as scripts and spreadsheets write them."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..dialects.arrays import Tensor
from ..support.diagnostics import NmcError
from ..support.limits import MAX_TABLE_BYTES
from ..support.reading import decode, read_whole

_DIGITS = r"[+-]?(?:\d++[.,]?+\d*+|[.,]\d++)(?:e[+-]?\d++)?"
_NUMBER = re.compile(rf"{_DIGITS}|[+-]?(?:nan|inf)|true|false", re.IGNORECASE)
_ONLY_NUMBERS = re.compile(r'(?:[\d\s.,;|"e+-]|nan|inf|true|false)++', re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_PRINTED_FLOAT = re.compile(r"[.,](0$|\d{7})")
# Not a spreadsheet's #N/A, #DIV/0! or ####, which would silently lose a step.
_COMMENT = re.compile(r'[ "]*+#(?!N/A|[A-Z/0]+[!?]|#+($|[,;\t"]))')
_SPOILT = re.compile(r"#.*|n/?a|null|none|[-+\d][^a-z]*|[?]*", re.IGNORECASE)
_WORDS = {"true": "1", "false": "0"}
_SURELY_NUMBERED = 8
"""A first row that counts up through this many columns is taken for a header."""
_PIECE, _SAMPLE_ROWS, _SAMPLE_WIDTH = 2**16, 50, 1000


class _Row(NamedTuple):
    line: int
    start: int
    cells: list[str]
    is_comment: bool

    @property
    def has_number(self) -> bool:
        return not self.is_comment and any(map(_NUMBER.fullmatch, self.cells))

    @property
    def may_be_title(self) -> bool:
        return self.cells[0][:1].isalpha() and not _NUMBER.fullmatch(self.cells[0])


@dataclass
class Table:
    """A table of numbers. It holds only the text, which `read` converts piece by piece."""

    path: Path
    text: str
    separator: str
    header: list[str]
    units: list[str]
    """The row of words below the header, if there is one."""
    width: int
    line: int
    start: int
    """Where the rows of numbers begin, as a line number and as an index of `text`."""

    def numbers(self, columns: Sequence[int]) -> Tensor:
        return self.read([columns])[0]

    def read(self, groups: Sequence[Sequence[int]], *, skip_empty: bool = True) -> list[Tensor]:
        """Each group of columns as [rows, columns]. Integers stay exact, as timestamps must."""
        pieces: list[list[Tensor]] = [[] for _ in groups]
        # For each mark, its first use that may group thousands, or None once it is surely decimal.
        doubts: dict[str, NmcError | None] = {}
        for lines, cells in self._pieces(skip_empty):
            for done, columns in zip(pieces, groups, strict=True):
                done.append(self._converted(cells[:, columns], lines, columns, doubts))
        # A point is decimal, but for the files of those who write decimal commas.
        for mark in ",." if self.separator == ";" or "," in doubts else ",":
            if doubt := doubts.get(mark):
                raise doubt
        return [np.concatenate(pieces.pop(0)) for _ in groups]

    def place(self, row: int) -> str:
        """The file and line of a row that `read` gave."""
        lines = (line for piece, _ in self._pieces(skip_empty=True) for line in piece)
        return f"{self.path}:{next(islice(lines, row, None))}"

    def _pieces(self, skip_empty: bool) -> Iterator[tuple[list[int], Any]]:
        """Some rows' line numbers, and their cells as a matrix of strings."""
        line, start, width, empty = self.line, self.start, self.width, 0
        while start < len(self.text):
            stop = self.text.find("\n", start + _PIECE) + 1 or len(self.text)
            piece = self.text[start : stop - 1]
            texts = piece.split("\n")
            if "#" in piece:
                texts = ["#" if _COMMENT.match(text) else text for text in texts]
            lines: list[int] = []
            cells: list[str] = []
            for number, row in enumerate(_split(texts, self.separator, self.path, line), line):
                if len(row) != width or not any(row) or row[0] == "#" or empty:
                    if row == ["#"]:
                        continue
                    if not (filled := _filled(row)):
                        # A blank line is an empty cell only where there is no separator to show.
                        if not skip_empty and (len(row) > 1 or width == 1):
                            empty = empty or number
                        continue
                    if empty:
                        raise NmcError(
                            "this row is empty: it may be a step of zeros, or no step",
                            f"{self.path}:{empty}",
                            hint="fill it in or delete it, or add a column called 'step'",
                        )
                    if len(row) < width or filled > width:
                        place = f"{self.path}:{number}"
                        raise NmcError(f"expected {width} columns, found {filled}", place)
                    del row[width:]
                lines.append(number)
                cells += row
            yield lines, np.array(cells, object).reshape(-1, width)
            line, start = line + len(texts), stop

    def _converted(
        self,
        block: Any,
        lines: list[int],
        columns: Sequence[int],
        doubts: dict[str, NmcError | None],
    ) -> Tensor:
        with suppress(ValueError, OverflowError):
            return block.astype(np.int64)
        cells: list[str] = [cell.strip() for cell in block.flat]
        for mark in ",.":
            if doubts.get(mark, True) and (marked := [cell for cell in cells if mark in cell]):
                doubt = NmcError(
                    f"'{marked[0]}' may be a fraction, or have its thousands marked",
                    f"{self.path}:{lines[cells.index(marked[0]) // len(columns)]}",
                    hint="separate columns with commas, write fractions with a point, and leave "
                    "thousands unmarked",
                )
                is_open = all(map(_GROUPED.fullmatch, marked))
                doubts[mark] = doubts.get(mark, doubt) if is_open else None
        values = np.empty(len(cells))
        for index, cell in enumerate(cells):
            try:
                values[index] = float(_WORDS.get(cell.lower()) or cell.replace(",", "."))
            except ValueError:
                row, column = divmod(index, len(columns))
                raise NmcError(
                    f"expected a number in column {columns[column] + 1}, "
                    f"found {repr(cell[:40]) if cell else 'nothing'}",
                    f"{self.path}:{lines[row]}",
                ) from None
        return values.reshape(len(lines), len(columns))


def read_table(path: Path, is_known: Callable[[list[str]], bool], *, lone: bool = False) -> Table:
    """The header is the last row of words above the numbers, unless an earlier one `is_known`.

    `lone` says that one column is expected, which may have decimal commas.
    """
    text = _text_of(path)
    separator = _separator(text, lone)
    above, body = _head_and_body(_rows(text, separator, path))
    if not body:
        raise NmcError("expected rows of numbers, found none", str(path))
    width = _filled(body[0].cells)
    # Spaces cut a title into more cells than there are columns, and so may a comment's commas.
    named = [
        row
        for row in above
        if _filled(row.cells) == width
        or (_filled(row.cells) > width and separator != " " and not row.is_comment)
    ]
    if not named and _is_numbered_header(body, is_known, path):
        above = named = [body.pop(0)]
    elif named and _may_be_spoilt(named[-1]):
        raise NmcError(
            f"'{', '.join(named[-1].cells)[:40]}' may be a header, or a first step with no numbers",
            f"{path}:{named[-1].line}",
        )
    names = [row.cells for row in named] or [list[str]()]
    header = next(filter(is_known, reversed(names)), names[-1])
    width = max(width, _filled(header))
    units = [] if names[-1] is header else names[-1][:width]
    line, start = body[0].line, body[0].start
    if named and not above[-1].is_comment:
        # An empty row just below the header may be the first step.
        line, start = above[-1].line + 1, text.index("\n", above[-1].start) + 1
    return Table(path, text, separator, header[:width], units, width, line, start)


def _text_of(path: Path) -> str:
    text = decode(read_whole(path, MAX_TABLE_BYTES), path, errors="replace")
    if "\0" in text:
        raise NmcError("expected a .npy, .npz or CSV file, found other binary data", str(path))
    return text.replace("\N{MINUS SIGN}", "-").rstrip("\x1a") + "\n"


def _lines(text: str) -> Iterator[tuple[int, int, str]]:
    for number, found in enumerate(re.finditer(".*\n", text), 1):
        if not found[0].isspace():
            yield number, found.start(), found[0][:-1]


def _separator(text: str, lone: bool) -> str:
    """The column separator, sniffed from the longest row of numbers near the top."""
    lines = (line[:_SAMPLE_WIDTH].strip() for *_, line in _lines(text) if not _COMMENT.match(line))
    sample = list(islice(lines, _SAMPLE_ROWS)) or [""]
    rows = [line for line in sample if _ONLY_NUMBERS.fullmatch(line) and re.search(r"\w", line)]
    row = max(rows, key=len, default=sample[-1])
    sniffer = csv.Sniffer()
    sniffer.preferred = list("\t;| " if _has_decimal_commas(sample, rows, lone) else "\t;|, ")
    # Quotes would outvote that order, and the last space gives a lone column a separator.
    unquoted = re.sub(r'"[^"]*"|["\']', "0", row)
    return sniffer.sniff(f"{unquoted} ", "".join(sniffer.preferred)).delimiter


def _has_decimal_commas(sample: list[str], rows: list[str], lone: bool) -> bool:
    """Whether the commas lie within numbers that spaces separate, or within a lone column."""
    words = [row.split() for row in rows]
    if not all(_NUMBER.fullmatch(word) and word[-1] != "," for row in words for word in row):
        return False
    if rows and all(len(row) > 1 and "," not in (word[0] for word in row) for row in words):
        return True
    titles = set(sample) - set(rows)
    return lone and any("," not in row for row in rows) and not any("," in x for x in titles)


def _split(texts: list[str], separator: str, path: Path, line: int) -> list[list[str]]:
    """One row for each text, of which the first is on `line`."""
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True)
    try:
        rows = list(reader)
    except csv.Error as error:
        place = f"{path}:{line + reader.line_num - 1}"
        raise NmcError(f"expected a row of numbers: {error}", place) from None
    if len(rows) < len(texts):
        alone = (_split([text], separator, path, line)[0] for text in texts)
        row = next((k for k, cells in enumerate(rows) if cells != next(alone)), len(rows) - 1)
        raise NmcError("a quote on this line is not closed", f"{path}:{line + row}")
    return rows


def _rows(text: str, separator: str, path: Path) -> Iterator[_Row]:
    for line, start, written in _lines(text):
        is_comment = bool(_COMMENT.match(written))
        bare = re.sub(r"#+ *", "", written, count=1) if is_comment else written
        cells = [cell.strip() for cell in _split([bare], separator, path, line)[0]]
        if any(cells):
            yield _Row(line, start, cells, is_comment)


def _head_and_body(rows: Iterator[_Row]) -> tuple[list[_Row], list[_Row]]:
    """The titles and headers, and the first few rows of numbers."""
    above = list[_Row]()
    for row in rows:
        # One number is enough, so that a first row with a slip is never taken for the header.
        if row.has_number:
            top = [row, *islice(rows, _SAMPLE_ROWS)]
            break
        above.append(row)
    else:
        return above, []
    # But 'Trial 4' and 'rate;1000' are titles, if a header stands between them and the numbers.
    start = next((k for k, row in enumerate(top) if row.has_number and not row.may_be_title), 0)
    words = (k for k in range(start) if not (top[k].has_number or top[k].is_comment))
    start = max(words, default=-1) + 1
    return above + top[:start], [row for row in top[start:] if not row.is_comment]


def _may_be_spoilt(row: _Row) -> bool:
    """Whether it holds only what stands for lost numbers. Dashes are a row of units."""
    is_unitless = len(row.cells) > 1 and set(row.cells) <= {"-", ""}
    return not (row.is_comment or is_unitless) and all(map(_SPOILT.fullmatch, row.cells))


def _is_numbered_header(
    body: list[_Row], is_known: Callable[[list[str]], bool], path: Path
) -> bool:
    """Whether the first row is a header such as 0, 1, 2, perhaps after an index column."""
    (line, _, cells, _), *rest = body
    cells = cells[: _filled(cells)]
    has_index = not cells[0] or is_known(cells[:1])
    names = cells[has_index:]
    if not (rest and names and names[0] in ("0", "1") and _counts_up(names)):
        return False
    if has_index:
        return True
    below = [cell for row in rest for cell in row.cells[: len(cells)]]
    # np.arange(6).reshape(2, 3) is data.
    if len(names) > 1 and names[-1] != "1" and _counts_up(below[: len(cells)], after=1):
        return False
    if len(names) >= _SURELY_NUMBERED:
        return True
    are_floats = all("." in x or "," in x for x in below) and any(map(_PRINTED_FLOAT.search, below))
    if int(names[-1]) > 1 or are_floats:
        raise NmcError(
            f"'{', '.join(cells)}' may be a header, or the first step",
            f"{path}:{line}",
            hint="start the file with a header of names, in its place or above it",
        )
    return False


def _counts_up(cells: list[str], after: int = -1) -> bool:
    first = int(cells[0]) if re.fullmatch("[0-9]{1,9}", cells[0]) else after
    return first > after and cells == [str(first + k) for k in range(len(cells))]


def _filled(cells: list[str]) -> int:
    return next((k for k in range(len(cells), 0, -1) if cells[k - 1].strip()), 0)
