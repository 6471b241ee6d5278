"""The cycles for which a command holds its unit. The simulator and the scheduler share this."""

import math
from collections.abc import Sequence

from ...dialects import npu
from ...dialects.arrays import Shape
from ...targets import Npu

_ONE_CYCLE = {
    *("add", "sub", "mul", "maximum", "minimum", "greater", "equal", "select"),
    *("abs", "floor", "round", "to_int8", "relu"),
}
VECTOR_LATENCY = 4


def transfer_cycles(machine: Npu, shape: Shape, strides: Shape, itemsize: int) -> int:
    """Each run of bytes in DRAM takes whole cycles of the bus. It spans gaps narrower than that."""
    width, count, span = machine.dma_bytes_per_cycle, 1, 1
    axes = sorted((abs(s), n) for s, n in zip(strides, shape, strict=True) if n > 1 and s)
    for stride, size in axes:
        if stride < span or ((stride - span + 1) * itemsize >= width and stride > span):
            break
        count, span = count * size, span + (size - 1) * stride
    return math.prod(shape) // count * -(-span * itemsize // width)


def fill_cycles(machine: Npu, elements: int) -> int:
    return -(-elements // machine.array_columns)


def array_cycles(machine: Npu, dataflow: str, rows: int, inner: int, columns: int) -> int:
    """A block stays in the array while the third axis streams past, and the next is moved in."""
    held, streamed = (inner, rows) if dataflow == npu.DATAFLOWS[0] else (rows, inner)
    blocks = -(-held // machine.array_rows) * -(-columns // machine.array_columns)
    return blocks * max(streamed, machine.array_rows)


def array_latency(machine: Npu) -> int:
    return 2 * machine.array_rows + machine.array_columns


def formula_cost(machine: Npu, names: Sequence[str]) -> int:
    """The cycles that a lane spends on an element."""
    return max(1, sum(1 if name in _ONE_CYCLE else machine.function_cycles for name in names))


def vector_cycles(machine: Npu, elements: int, cost: int = 1) -> int:
    return -(-elements // machine.vector_lanes) * cost
