"""One call that is made again and again, as a built-in function of Python.

ctypes takes longer over its arguments, and numpy over checking an input, than a step of a small
network takes. So this reads its array through numpy's C interface, and holds the GIL.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from ...dialects.arrays import Tensor
from .jit import Library

# A record holds these, and then the words of the call.
_HEAD = {
    **dict.fromkeys(("entry", "tables", "arena"), "ptr"),
    **dict.fromkeys(("stride", "batch", "count", "bytes"), "i64"),
    **dict.fromkeys(("guard", "buffer", "to_bool"), "ptr"),
}
# Each field of an array, in words from the end of the head that all objects have.
_FIELDS = {"type": -1, "data": 0, "axes": 1, "shape": 2, "dtype": 5, "flags": 6}
_ONE_ARGUMENT, _CONTIGUOUS = 8, 1


def _field(array: str, key: str) -> str:
    offset, type = (
        object.__basicsize__ + 8 * _FIELDS[key],
        "i32" if key in ("axes", "flags") else "ptr",
    )
    place = f"%{array}.{key}.at = getelementptr i8, ptr %{array}, i64 {offset}"
    return f"{place}\n  %{array}.{key} = load {type}, ptr %{array}.{key}.at"


def _load(name: str, type: str, base: str, index: object) -> str:
    unit = "float" if type == "float" else "i64"
    place = f"%{name}.at = getelementptr {unit}, ptr %{base}, i64 {index}"
    return f"{place}\n  %{name} = load {type}, ptr %{name}.at"


def _text() -> str:
    head = [_load(name, type, "self.data", k) for k, (name, type) in enumerate(_HEAD.items())]
    head += [_field("buffer", key) for key in _FIELDS]
    rows = [
        f"%{row}.row = mul i64 %count, {k}\n  %{row}.index = add i64 %{row}.row, %k\n  "
        + _load(row, "float", "guard", f"%{row}.index")
        for k, row in enumerate(("value", "low", "high", "big"))
    ]
    newline = "\n  "
    return f"""
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
define ptr @repeat(ptr %self, ptr %x) #0 {{
start:
  {_field("self", "data")}
  {newline.join(head)}
  {_field("x", "type")}
  %is_array = icmp eq ptr %x.type, %buffer.type
  br i1 %is_array, label %array, label %end
array:
  {newline.join(_field("x", key) for key in _FIELDS if key != "type")}
  %same_dtype = icmp eq ptr %x.dtype, %buffer.dtype
  %same_axes = icmp eq i32 %x.axes, %buffer.axes
  %flag = and i32 %x.flags, {_CONTIGUOUS}
  %contiguous = icmp ne i32 %flag, 0
  %both = and i1 %same_dtype, %same_axes
  %alike = and i1 %both, %contiguous
  %axes = zext i32 %x.axes to i64
  br i1 %alike, label %shape, label %end
shape:
  %axis = phi i64 [0, %array], [%next_axis, %same]
  {_load("found", "i64", "x.shape", "%axis")}
  {_load("wanted", "i64", "buffer.shape", "%axis")}
  %fits = icmp eq i64 %found, %wanted
  br i1 %fits, label %same, label %end
same:
  %next_axis = add i64 %axis, 1
  %more_axes = icmp ult i64 %next_axis, %axes
  br i1 %more_axes, label %shape, label %copy
copy:
  call void @llvm.memmove.p0.p0.i64(ptr %buffer.data, ptr %x.data, i64 %bytes, i1 false)
  %none = icmp eq i64 %count, 0
  br i1 %none, label %run, label %check
check:
  %k = phi i64 [0, %copy], [%next, %check]
  %so_far = phi i1 [true, %copy], [%all, %check]
  {newline.join(rows)}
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
  br i1 %all, label %run, label %end
run:
  %words = getelementptr i64, ptr %self.data, i64 {len(_HEAD)}
  call void %entry(ptr %words, ptr %tables, ptr %arena, ptr null, i64 %stride, i64 %batch)
  {_load("first", "i64", "words", 0)}
  {_load("ticks", "i64", "words", 2)}
  %following = add i64 %first, %ticks
  store i64 %following, ptr %words
  br label %end
end:
  %ran = phi i64 [0, %start], [0, %array], [0, %shape], [0, %judge], [1, %run]
  %answer = call ptr %to_bool(i64 %ran)
  ret ptr %answer
}}
"""


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@cache
def _definition() -> tuple[Any, ...]:
    """A PyMethodDef, with what it points to."""
    library, name = Library(_text(), 2), ctypes.create_string_buffer(b"repeat")
    fields = ctypes.addressof(name), library.address("repeat"), _ONE_ARGUMENT, 0
    return (ctypes.c_int64 * 4)(*fields), library, name


def repeated(
    entry: Any, words: Sequence[int], others: Sequence[int], buffer: Tensor, guard: Tensor
) -> Callable[[Any], bool]:
    """A function that calls `entry` on one thread, as `Bound.advance` says.

    `others` are the tables, the arena, its stride and the batch. Each call begins at the tick where
    the last one ended. The caller must hold the arrays.
    """
    sizes, to_bool = (guard.shape[1], buffer.nbytes), _address(ctypes.pythonapi.PyBool_FromLong)
    record = _address(entry), *others, *sizes, guard.ctypes.data, id(buffer), to_bool, *words
    prototype = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    )
    new_function = prototype(_address(ctypes.pythonapi.PyCFunction_NewEx))
    return new_function(_definition()[0], np.array(record, np.int64), None)
