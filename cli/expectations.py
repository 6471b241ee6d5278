"""`// expected-error {{text}}` comments, as `--verify-diagnostics` reads them."""

import re

from ..support.diagnostics import NmcError

_EXPECTED = re.compile(r"//\s*expected-error\s*(?:@([+-]\d+|above|below))?\s*\{\{(.*?)\}\}")


def has_expectations(text: str) -> bool:
    return _EXPECTED.search(text) is not None


def check_expectations(chunk: str, name: str, first_line: int, error: NmcError | None) -> None:
    """Fail unless the chunk's error, or its lack of one, is what its comments say."""
    unmet: list[NmcError] = []
    for number, line in enumerate(chunk.split("\n"), first_line):
        if (match := _EXPECTED.search(line)) is None:
            continue
        place = f"{name}:{number + int({'above': -1, 'below': 1}.get(match[1], match[1] or 0))}"
        if error and (error.place or "").startswith(f"{place}:") and match[2] in str(error):
            error = None
        else:
            unmet.append(NmcError(f"the expected error '{match[2]}' was not produced", place))
    if error or unmet:
        raise error or unmet[0]
