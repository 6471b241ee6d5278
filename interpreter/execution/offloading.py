"""Finding what reaches the networks inside a tensor model."""

from collections.abc import Iterator, Sequence

import numpy as np
from xdsl.dialects.func import FuncOp

from ...dialects import nn
from ...dialects.arrays import Tensor
from ...dialects.device import LaunchOp
from ...dialects.functions import giving, returned
from ...dialects.ports.tensors import tensor_ports
from .engines import tensor_function

_CHUNK_VALUES = 1 << 24


def by_name(op: LaunchOp, operands: Sequence[Tensor]) -> dict[str, Tensor]:
    """[samples, ...] operands as the network takes them, with each row a sample of its own."""
    steps = op.leading[-1]
    return {
        port.symbol: x.reshape(-1, steps, *port.given.shape)
        for port, x in zip(op.input_ports, operands, strict=True)
    }


def in_chunks(
    function: FuncOp, samples: Sequence[Tensor], engine: str, threads: int = 1
) -> Iterator[list[Tensor]]:
    """The results of a tensor model, a few samples at a time."""
    run = tensor_function(function, engine)
    trains = [v for op in function.body.ops if isinstance(op, LaunchOp) for v in op.results]
    trains += [v for op in function.body.ops if isinstance(op, LaunchOp) for v in op.operands]
    width = sum(int(np.prod(nn.shape_of(value))) for value in (*trains, *returned(function)))
    count, ports = max(1, _CHUNK_VALUES // width), tensor_ports(function)[0]
    for first in range(0, len(samples[0]), count):
        parts = (np.asarray(x[first : first + count], np.float32) for x in samples)
        yield run([x.reshape(-1, *p.shape) for p, x in zip(ports, parts, strict=True)], threads)


def arrivals(op: LaunchOp, samples: Sequence[Tensor], engine: str) -> Iterator[dict[str, Tensor]]:
    """What the network receives when the model around it is given `samples`."""
    function = op.parent_op()
    assert isinstance(function, FuncOp)
    for operands in in_chunks(giving(function, op.inputs), samples, engine):
        yield by_name(op, operands)
