"""A scalar program as machine code."""

import ctypes
from collections.abc import Sequence

import numpy as np
from xdsl.dialects.func import FuncOp

from ...dialects.arrays import Tensor
from ...dialects.ports.scalars import FAULTS
from ...support.diagnostics import NmcError
from .jit import Library
from .standalone import Standalone


class NativeScalars:
    def __init__(self, function: FuncOp, opt_level: int) -> None:
        code, self._function = Standalone(function, 1), function
        self._dtypes = [dtype for _, dtype in code.interface.ports][len(code.interface.inputs) :]
        self._library = Library(f"{code.text}\n{code.forwarding('entry', 'step')}", opt_level)
        ports = [ctypes.c_void_p] * len(code.interface.ports)
        signature = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int64, *ports)
        self._entry = signature(self._library.address("entry"))

    def __call__(self, inputs: Sequence[Tensor], threads: int) -> list[Tensor]:
        count = len(inputs[0]) if inputs else 1
        given = [np.require(x, None, ["C", "A"]) for x in inputs]
        results = [np.zeros(count, dtype) for dtype in self._dtypes]
        if status := self._entry(None, count, *(x.ctypes.data for x in (*given, *results))):
            raise NmcError(f"the program stopped at {FAULTS[status]}", self._function, code="FAULT")
        return results
