"""One call that is made again and again. ctypes would take longer over its six arguments, and
numpy over checking its input, than a step of a small network takes."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from ...dialects.arrays import Tensor
from .jit import Library

_HEAD = (
    "ptr %entry",
    "ptr %tables",
    "ptr %arena",
    "i64 %stride",
    "i64 %batch",
    "ptr %guard",
    "i64 %count",
)
_ROWS = "value", "low", "high", "big"


def _text() -> str:
    lines: list[str] = []
    for k, (type, name) in enumerate(map(str.split, _HEAD)):
        lines += [f"{name}.at = getelementptr i64, ptr %record, i64 {k}"]
        lines += [f"{name} = load {type}, ptr {name}.at"]
    loads = (
        f"""%{row}.row = mul i64 %count, {k}
  %{row}.index = add i64 %{row}.row, %k
  %{row}.at = getelementptr float, ptr %guard, i64 %{row}.index
  %{row} = load float, ptr %{row}.at"""
        for k, row in enumerate(_ROWS)
    )
    newline = "\n  "
    return f"""
define i32 @repeat(ptr %record) #0 {{
start:
  {newline.join(lines)}
  %words = getelementptr i64, ptr %record, i64 {len(_HEAD)}
  %none = icmp eq i64 %count, 0
  br i1 %none, label %run, label %check
check:
  %k = phi i64 [0, %start], [%next, %check]
  %so_far = phi i1 [true, %start], [%all, %check]
  {newline.join(loads)}
  %above = fcmp oge float %value, %low
  %below = fcmp ole float %value, %high
  %raised = fadd float %value, %big
  %rounded = fsub float %raised, %big
  %whole = fcmp oeq float %rounded, %value
  %within = and i1 %above, %below
  %valid = and i1 %within, %whole
  %all = and i1 %so_far, %valid
  %next = add nuw i64 %k, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %check, label %judge
judge:
  br i1 %all, label %run, label %refuse
run:
  call void %entry(ptr %words, ptr %tables, ptr %arena, ptr null, i64 %stride, i64 %batch)
  %first = load i64, ptr %words
  %ticks.at = getelementptr i64, ptr %words, i64 2
  %ticks = load i64, ptr %ticks.at
  %following = add i64 %first, %ticks
  store i64 %following, ptr %words
  ret i32 1
refuse:
  ret i32 0
}}
"""


@cache
def _compiled() -> tuple[Any, Library]:
    library = Library(_text(), 2)
    return ctypes.CFUNCTYPE(ctypes.c_int)(library.address("repeat")), library


def repeated(
    entry: Any, words: Sequence[int], others: Sequence[int], guard: Tensor
) -> Callable[[], int]:
    """Calls `entry` on one thread if the values of `guard` are in order, and says whether it did.

    Each call begins at the tick where the last ended. `guard` is as `Executable.bind` describes.
    """
    address = ctypes.cast(entry, ctypes.c_void_p).value
    record = address, *others, guard.ctypes.data, guard.shape[1], *words
    return partial(_compiled()[0], ctypes.byref((ctypes.c_int64 * len(record))(*record)))
