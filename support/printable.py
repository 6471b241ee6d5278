"""Names as text for a person, whatever characters they hold."""

import re
from typing import Any, TextIO

_CONTROLS = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f]")


def printable(name: str, limit: int | None = None) -> str:
    """A name on one line, with what cannot be seen written as an escape."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)
    return text if limit is None or len(text) <= limit else f"{text[: limit - 1]}…"


class Escaping:
    """A text stream on which a name can neither steer the terminal nor fail to be encoded."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        shown = _CONTROLS.sub(lambda found: printable(found[0]), text)
        encoding = self._stream.encoding or "utf-8"
        self._stream.write(shown.encode(encoding, "backslashreplace").decode(encoding))
        return len(text)

    def flush(self) -> None:
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
