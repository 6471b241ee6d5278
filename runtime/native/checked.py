"""Loop-level code that was read, and so may have been edited, with its accesses checked."""

import struct
from collections.abc import Sequence

import numpy as np
from xdsl.dialects.func import FuncOp

from ...dialects.arrays import Array, Tensor
from ...lowering.loops.bounds import check_bounds
from ...support.diagnostics import NmcError
from .calls import Compiled


class Checked(Compiled):
    def __init__(
        self,
        function: FuncOp,
        sizes: Sequence[int],
        zeroed: int,
        opt_level: int,
        kernels: Sequence[FuncOp] = (),
        shared: dict[Array, Tensor] | None = None,
    ) -> None:
        function, kernels = function.clone(), [kernel.clone() for kernel in kernels]
        self._faults = check_bounds(function, kernels)
        super().__init__(function, sizes, zeroed, opt_level, kernels, shared)

    def call(self, words: bytes, batch: int, threads: int, memory: Tensor | None = None) -> None:
        status = np.zeros(batch, np.int32)
        first = struct.pack("2q", status.ctypes.data, status.itemsize)
        super().call(first + words, batch, threads, memory)
        if status.any():
            op, problem = self._faults[int(status.max()) - 1]
            raise NmcError(problem, op)
