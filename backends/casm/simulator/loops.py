"""Running write-once loops natively. This is the arithmetic that the field must reproduce."""

import ctypes
from typing import Any

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ....dialects.functions import callees
from ....lowering.scalars.control import FlattenControlFlow
from ....lowering.scalars.faults import guard
from ....runtime.native.jit import Library
from ....runtime.native.llvm_text import Translation
from .host import Failed


class OverLoops:
    def __init__(self, main: FuncOp, cells: Any) -> None:
        (step,) = (op.clone() for op in callees(main))
        FlattenControlFlow().apply(Context(), ModuleOp([step]))
        guard([step])
        translation, self._cells = Translation(step), cells
        self._tables = [np.ascontiguousarray(op.value.values) for op in translation.tables]
        segments = ", ".join(f"ptr %segment{k}" for k in range(4))
        tables = "".join(f", ptr %table{k}" for k in range(len(self._tables)))
        entry = f"""
define i32 @entry(i64 %step, {segments}{tables}) #0 {{
  %results = call {{i32}} @kernel(i64 %step, {segments}, i32 0{tables})
  %status = extractvalue {{i32}} %results, 0
  ret i32 %status
}}"""
        self._library = Library(translation.text + entry, 1)
        pointers = [ctypes.c_void_p] * (4 + len(self._tables))
        signature = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64, *pointers)
        self._entry = signature(self._library.address("entry"))

    def __call__(
        self, count: int, inputs: list[int], state: list[int], gives: range, keeps: range
    ) -> list[list[int]]:
        sizes = len(inputs), keeps.stop, count * self._cells["scratch"], gives.stop
        segments = [np.zeros(size, np.int64) for size in sizes]
        segments[0][:], segments[1][: len(state)] = inputs, state
        addresses = [x.ctypes.data for x in (*segments, *self._tables)]
        for step in range(count):
            if status := self._entry(step, *addresses):
                raise Failed(status)
        return [segments[3].tolist(), segments[1][keeps.start :].tolist()]
