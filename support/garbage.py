"""Keeping Python's collector of cycles from taking a quarter of a compilation."""

import gc
from collections.abc import Generator
from contextlib import contextmanager

_ALLOCATIONS = 50_000


@contextmanager
def rarely_collected() -> Generator[None]:
    """Around work that makes many ops, each of which the collector would visit time after time."""
    usual, *older = gc.get_threshold()
    if not 0 < usual < _ALLOCATIONS:
        yield
        return
    gc.set_threshold(_ALLOCATIONS, *older)
    try:
        yield
    finally:
        gc.set_threshold(usual, *older)
