"""Compiling a loop-level function, and calling it for each sample of a batch."""

import ctypes
import itertools
import os
import struct
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from ...dialects.arrays import CACHE_LINE, Array, Tensor, aligned_zeros, raw_bytes
from ...dialects.loops import BarrierOp, TableOp, TeamOp
from ...lowering.loops.bounds import check_bounds
from ...lowering.loops.code import round_up
from ...support.diagnostics import NmcError
from .dispatch import AS_WRITTEN, MOST_ARGUMENTS, DispatchWriter, passed_on
from .jit import Library
from .llvm_text import Translation, llvm_type
from .repeats import repeated
from .teams import BARRIER, TEAM, largest_team, team_text

_MOST_THREADS = 1024

# A team's entry takes its size in the place of the counter `taken`.
ENTRY_TYPE = ctypes.CFUNCTYPE(None, ctypes.c_char_p, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 2)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """The thread pool of a process. A forked one inherits no threads, so it gets its own."""
    return ThreadPoolExecutor(_MOST_THREADS, "nmc")


class Compiled:
    """Machine code whose last arguments are buffers of `sizes` bytes, the first `zeroed` cleared.

    Code that was read from a file may have been edited, so it is `checked` for bad accesses.
    Other code that has a team's ops is compiled when first called, for a team or for one thread.
    """

    def __init__(
        self,
        function: FuncOp,
        sizes: Sequence[int],
        zeroed: int,
        opt_level: int,
        kernels: Sequence[FuncOp] = (),
        shared: dict[Array, Tensor] | None = None,
        checked: bool = False,
    ) -> None:
        self._faults = None
        if checked:
            function, kernels = function.clone(), [kernel.clone() for kernel in kernels]
            self._faults = check_bounds(function, kernels)
        self._function, self._kernels, self._opt_level = function, kernels, opt_level
        ops = [op for part in (function, *kernels) for b in part.body.blocks for op in b.ops]
        self._has_team = not checked and any(isinstance(op, TeamOp | BarrierOp) for op in ops)
        self._tables = [_placed(op.value, shared) for op in ops if isinstance(op, TableOp)]
        self._table_list = np.array([table.ctypes.data for table in self._tables], np.uintp)
        self._table_list_address = self._table_list.ctypes.data

        offsets = [0, *itertools.accumulate(round_up(size, CACHE_LINE) for size in sizes)]
        self._offsets, self._sizes = offsets, sizes
        self._arena_size = max(offsets[-1], CACHE_LINE)
        self._idle_arenas: list[tuple[Tensor, int]] = []
        leading = [llvm_type(arg.type) for arg in function.args[: len(function.args) - len(sizes)]]
        cleared = offsets[: zeroed + 1][-1]
        tables = None if passed_on(function) else len(self._tables)
        self._entry_text = partial(entry_text, leading, offsets[:-1], cleared, tables)
        self._entries: dict[bool, tuple[Any, Library]] = {}
        if not self._has_team:
            self._entry(team=False)

    def _entry(self, team: bool) -> Any:
        if team not in self._entries:
            text = Translation(self._function, self._kernels, "i64", DispatchWriter, team).text
            library = Library(text + self._entry_text(team), self._opt_level)
            self._entries.setdefault(team, (ENTRY_TYPE(library.address("entry")), library))
        return self._entries[team][0]

    def new_memory(self, batch: int) -> Tensor:
        return aligned_zeros(batch * self._arena_size, np.uint8)

    def buffer(self, memory: Tensor, index: int) -> Tensor:
        """The bytes of one buffer, with a row for each sample."""
        start = self._offsets[index]
        return memory.reshape(-1, self._arena_size)[:, start : start + self._sizes[index]]

    def call(self, words: bytes, batch: int, threads: int, memory: Tensor | None = None) -> None:
        """Run a batch on `words` (see `entry_text`). With `memory`, samples keep their buffers."""
        if self._faults is None:
            return self._on_threads(words, batch, threads, memory)
        status = np.zeros(batch, np.int32)
        first = struct.pack("2q", status.ctypes.data, status.itemsize)
        self._on_threads(first + words, batch, threads, memory)
        if status.any():
            op, problem = self._faults[int(status.max()) - 1]
            raise NmcError(problem, op)

    def bound(
        self, words: Sequence[int], batch: int, threads: int, memory: Tensor, *held: Tensor
    ) -> Callable[[Any], bool] | None:
        """`call` as `repeated` makes it, with the buffer and guard `held`, if on one thread."""
        if self._faults is not None or (threads > 1 and (batch > 1 or self._has_team)):
            return None
        others = self._table_list_address, address_of(memory), self._arena_size, batch
        return repeated(self._entry(team=False), words, others, *held)

    def _on_threads(self, words: bytes, batch: int, threads: int, memory: Tensor | None) -> None:
        if self._has_team and batch < threads and batch < (members := min(threads, largest_team())):
            return self._run(self._entry(team=True), words, memory, members, batch)
        entry = self._entry(team=False)
        if threads == 1 or batch == 1:
            return self._run(entry, words, memory, None, batch)
        taken, helpers = ctypes.byref(ctypes.c_int64()), min(threads, batch) - 1
        pool = _pool(os.getpid())
        pending = [
            pool.submit(self._run, entry, words, memory, taken, batch) for _ in range(helpers)
        ]
        try:
            self._run(entry, words, memory, taken, batch)
        finally:
            # Even after Ctrl-C, no thread may outlive the arrays that it writes to.
            wait([job for job in pending if not job.cancel()])
        for job in pending:
            if not job.cancelled():
                job.result()

    def _run(
        self, entry: Any, words: bytes, memory: Tensor | None, taken: object, batch: int
    ) -> None:
        tables = self._table_list_address
        if memory is not None:
            entry(words, tables, address_of(memory), taken, self._arena_size, batch)
            return
        try:
            arena, address = self._idle_arenas.pop()
        except IndexError:
            address = (arena := self.new_memory(1)).ctypes.data
        entry(words, tables, address, taken, 0, batch)
        self._idle_arenas.append((arena, address))


def _placed(array: Array, shared: dict[Array, Tensor] | None) -> Tensor:
    if shared is None:
        return aligned(array.values)
    if array not in shared:
        placed = aligned(array.values).view(array.values.dtype)
        shared[Array.of(placed)] = placed
    return shared[array]


def entry_text(
    leading: Sequence[str],
    offsets: Sequence[int],
    zeroed: int,
    tables: int | None,
    team: bool = False,
) -> str:
    """Define `@entry(words, tables, arena, taken, stride, batch)`, which runs a batch.

    Threads that share the counter `taken` each take the next sample when they are free.
    `words` holds a value and a step per sample for each of the kernel's `leading` arguments, given
    here by type. A sample's buffers lie at `offsets` from `arena + sample * stride`. With a stride
    of 0, samples reuse one arena, whose first `zeroed` bytes are cleared for each.
    The kernel takes that many `tables`, or with None their list.
    A `team` takes the samples in turn, and its members share each.
    """
    lines: list[str] = []
    arguments: list[str] = []
    for k, type in enumerate(leading):
        lines += [
            f"%pair{k} = getelementptr i64, ptr %words, i64 {2 * k}",
            f"%second{k} = getelementptr i64, ptr %pair{k}, i64 1",
            f"%base{k} = load i64, ptr %pair{k}, align 1",
            f"%step{k} = load i64, ptr %second{k}, align 1",
            f"%skip{k} = mul i64 %step{k}, %sample",
            f"%word{k} = add i64 %base{k}, %skip{k}",
            f"%given{k} = {'inttoptr' if type == 'ptr' else 'bitcast'} i64 %word{k} to {type}",
        ]
        arguments.append(f"{type} %given{k}")
    for k, offset in enumerate(offsets):
        lines.append(f"%buffer{k} = getelementptr i8, ptr %own, i64 {offset}")
        arguments.append(f"ptr %buffer{k}")
    arguments += ["ptr %tables"] * (tables is None)
    for k in range(tables or 0):
        lines.append(f"%slot{k} = getelementptr ptr, ptr %tables, i64 {k}")
        lines.append(f"%table{k} = load ptr, ptr %slot{k}")
        arguments.append(f"ptr %table{k}")
    own = "ptr %words, ptr %tables, ptr %arena, ptr %taken, i64 %stride, i64 %batch"
    head, after = f"void @entry({own})", ""
    clear = "call void @llvm.memset.p0.i64(ptr %own, i8 0, i64 %stale, i1 false)"
    if team:
        head, after = f"internal void @samples({own}, {TEAM})", BARRIER
        arguments.append(TEAM)
        clear = f"""%leads = icmp eq i64 %member, 0
  %part = select i1 %leads, i64 %stale, i64 0
  {clear.replace("%stale", "%part")}
  {BARRIER if zeroed else ""}"""
    body = "\n".join(lines)
    return f"""{team_text() if team else ""}
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
define {head} {AS_WRITTEN * (len(arguments) > MOST_ARGUMENTS)} #0 {{
start:
  %shared = icmp eq i64 %stride, 0
  %stale = select i1 %shared, i64 {zeroed}, i64 0
  %alone = icmp eq ptr %taken, null
  br label %turn
turn:
  %mine = phi i64 [0, %start], [%next, %each]
  br i1 %alone, label %test, label %take
take:
  %free = atomicrmw add ptr %taken, i64 1 monotonic
  br label %test
test:
  %sample = phi i64 [%mine, %turn], [%free, %take]
  %more = icmp slt i64 %sample, %batch
  br i1 %more, label %each, label %done
each:
  %skip = mul i64 %sample, %stride
  %own = getelementptr i8, ptr %arena, i64 %skip
  {clear}
  {body}
  call void @kernel({", ".join(arguments)})
  {after}
  %next = add i64 %sample, 1
  br label %turn
done:
  ret void
}}
"""


def address_of(x: Any) -> int:
    """Where a contiguous array starts. `x.ctypes` is so slow that it shows in a short run."""
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(x))
    except (TypeError, ValueError):  # It is read-only, or empty.
        return x.ctypes.data


def aligned(values: Tensor) -> Tensor:
    if values.ctypes.data % CACHE_LINE == 0:
        return values
    copy = aligned_zeros(values.nbytes, np.uint8)
    copy[:] = raw_bytes(values)
    return copy
