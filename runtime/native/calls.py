"""Compiling a loop-level function, and calling it for each sample of a batch."""

import ctypes
import itertools
import os
import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

import numpy as np
from xdsl.dialects.func import FuncOp

from ...dialects.arrays import Array, Tensor
from ...lowering.loops.bounds import check_bounds
from ...lowering.loops.code import round_up
from ...support.diagnostics import NmcError
from .entry import ENTRY_TYPE, entry_text
from .jit import Library
from .llvm_text import Translation, llvm_type
from .memory import CACHE_LINE, aligned, aligned_zeros

_MOST_THREADS = 1024


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Its threads start when needed, and stay. A forked process has none, so it gets its own."""
    return ThreadPoolExecutor(_MOST_THREADS, "nmc")


class Compiled:
    """The function's last arguments are buffers of `sizes` bytes, the first `zeroed` cleared."""

    def __init__(
        self,
        function: FuncOp,
        sizes: Sequence[int],
        zeroed: int,
        opt_level: int,
        kernels: Sequence[FuncOp] = (),
        shared: dict[Array, Tensor] | None = None,
    ) -> None:
        translation = Translation(function, kernels)
        self._tables = [_placed(table.value, shared) for table in translation.tables]
        self._table_list = np.array([table.ctypes.data for table in self._tables], np.uintp)
        self._table_list_address = self._table_list.ctypes.data

        offsets = [0, *itertools.accumulate(round_up(size, CACHE_LINE) for size in sizes)]
        self._offsets, self._sizes = offsets, sizes
        self._arena_size = max(offsets[-1], CACHE_LINE)
        self._idle_arenas: list[tuple[Tensor, int]] = []
        leading = [llvm_type(arg.type) for arg in function.args[: len(function.args) - len(sizes)]]
        entry = entry_text(leading, offsets[:-1], offsets[: zeroed + 1][-1], len(self._tables))
        self._library = Library(translation.text + entry, opt_level)
        self._entry = ENTRY_TYPE(self._library.address("entry"))

    def new_memory(self, batch: int) -> Tensor:
        return aligned_zeros(batch * self._arena_size)

    def buffer(self, memory: Tensor, index: int) -> Tensor:
        """The bytes of one buffer, with a row for each sample."""
        start = self._offsets[index]
        return memory.reshape(-1, self._arena_size)[:, start : start + self._sizes[index]]

    def call(self, words: bytes, batch: int, threads: int, memory: Tensor | None = None) -> None:
        """`words` is as `entry_text` says. With `memory`, each sample keeps its own buffers."""
        if threads == 1 or batch == 1:
            self._run(words, memory, None, batch)
            return
        taken, helpers = ctypes.byref(ctypes.c_int64()), min(threads, batch) - 1
        pool = _pool(os.getpid())
        pending = [pool.submit(self._run, words, memory, taken, batch) for _ in range(helpers)]
        try:
            self._run(words, memory, taken, batch)
        finally:
            # Even after Ctrl-C, no thread may outlive the arrays that it writes to.
            wait([job for job in pending if not job.cancel()])
        for job in pending:
            if not job.cancelled():
                job.result()

    def _run(self, words: bytes, memory: Tensor | None, taken: object, batch: int) -> None:
        tables = self._table_list_address
        if memory is not None:
            self._entry(words, tables, memory.ctypes.data, taken, self._arena_size, batch)
            return
        try:
            arena, address = self._idle_arenas.pop()
        except IndexError:
            address = (arena := self.new_memory(1)).ctypes.data
        self._entry(words, tables, address, taken, 0, batch)
        self._idle_arenas.append((arena, address))


def _placed(array: Array, shared: dict[Array, Tensor] | None) -> Tensor:
    if shared is None:
        return aligned(array.values)
    if array not in shared:
        placed = aligned(array.values).view(array.values.dtype)
        shared[Array.of(placed)] = placed
    return shared[array]


class Checked(Compiled):
    """Loop-level code that was read, and so may have been edited, with its accesses checked."""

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
