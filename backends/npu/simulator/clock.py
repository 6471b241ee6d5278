"""When each command runs, and what each kernel costs beside its roofline."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ....dialects import npu
from ....dialects.arrays import Tensor
from ....targets import Npu
from .memory import Buffer, View

UNITS = LOAD, STORE, ARRAY, VECTOR = "load", "store", "array", "vector"


@dataclass
class _Kernel:
    name: str
    schedule: Any
    start: int
    end: int
    busy: Counter[str] = field(default_factory=Counter[str])
    work: Counter[str] = field(default_factory=Counter[str])
    """Bytes for a DMA queue, multiply-adds for the array, and lane-cycles for the vector unit."""
    distinct: Counter[str] = field(default_factory=Counter[str])


class Clock:
    """Each unit takes its commands in order, once the other units are done with their buffers."""

    def __init__(self, machine: Npu) -> None:
        self._machine = machine
        self._free: dict[str, int] = dict.fromkeys(UNITS, 0)
        self._kernels = [_Kernel("", {}, 0, 0)]
        self._moved: dict[tuple[str, Buffer], Tensor] = {}

    def begin(self, name: str, schedule: Any) -> None:
        now, self._moved = self._kernels[-1].end, {}
        self._kernels.append(_Kernel(name, schedule, now, now))

    def run(
        self, unit: str, reads: Sequence[View], write: View, cycles: int, latency: int, work: int
    ) -> None:
        """Also marks `write` as written. Elements that were not can have no reader to wait for."""
        kernel = self._kernels[-1]
        waits = [view.buffer.writes for view in reads]
        if not (flags := write.over(write.buffer.written)).any():
            waits.append({"": write.buffer.claimed})
        else:
            waits += [write.buffer.writes, write.buffer.reads]
        flags[...] = True
        ready = (cycle for times in waits for other, cycle in times.items() if other != unit)
        self._free[unit] = max(self._free[unit], kernel.start, *ready) + cycles
        write.buffer.writes[unit] = done = self._free[unit] + latency
        for view in reads:
            view.buffer.reads[unit] = done
        kernel.end = max(kernel.end, done)
        kernel.busy[unit] += cycles
        kernel.work[unit] += work
        for view in (*reads, write):
            if view.buffer.memory == npu.DRAM:
                if (unit, view.buffer) not in self._moved:
                    self._moved[unit, view.buffer] = np.zeros(view.buffer.size, np.bool_)
                flags = self._moved[unit, view.buffer]
                # A broadcast names its elements several times.
                own = view.over(flags)[tuple(slice(None if s else 1) for s in view.strides) or ...]
                kernel.distinct[unit] += (own.size - int(np.count_nonzero(own))) * view.itemsize
                own[...] = True

    def report(self) -> dict[str, Any]:
        kernels = [kernel for kernel in self._kernels if kernel.busy]
        total = _Kernel("", None, 0, self._kernels[-1].end)
        for kernel in kernels:
            for key in ("busy", "work", "distinct"):
                getattr(total, key).update(getattr(kernel, key))
        rows: list[dict[str, Any]] = [
            {"name": kernel.name, "schedule": kernel.schedule, **self._figures(kernel)}
            for kernel in kernels
        ]
        bound = sum(row["roofline_cycles"] for row in rows)
        figures = self._figures(total, bound)
        del figures["bound_by"]
        return figures | {"kernels": rows}

    def _figures(self, kernel: _Kernel, bound: int | None = None) -> dict[str, Any]:
        machine, cycles = self._machine, kernel.end - kernel.start
        peak = machine.array_rows * machine.array_columns
        bounds = {
            ARRAY: -(-kernel.work[ARRAY] // peak),
            VECTOR: -(-kernel.work[VECTOR] // machine.vector_lanes),
            **{u: -(-kernel.distinct[u] // machine.dma_bytes_per_cycle) for u in (LOAD, STORE)},
        }
        bound = max(bounds.values()) if bound is None else bound
        return {
            "cycles": cycles,
            "roofline_cycles": bound,
            "bound_by": max(bounds, key=bounds.__getitem__),
            "of_roofline": round(bound / (cycles or 1), 4),
            "array_utilisation": round(kernel.work[ARRAY] / peak / (cycles or 1), 4),
            "busy_cycles": {unit: kernel.busy[unit] for unit in UNITS},
            "multiply_adds": kernel.work[ARRAY],
            "bytes_loaded": kernel.work[LOAD],
            "bytes_stored": kernel.work[STORE],
            "distinct_bytes_loaded": kernel.distinct[LOAD],
        }
