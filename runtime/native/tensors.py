"""A tensor model as machine code."""

import struct
from collections.abc import Sequence

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.transforms.convert_scf_to_cf import ConvertScfToCf

from ...dialects.arrays import Array, Tensor
from ...dialects.functions import callees, is_tensor_model
from ...dialects.ports.tensors import arena_size, tensor_ports
from ...lowering.kernels import ConvertNnToLoops
from ...lowering.tensor.affine import FoldBatchNorm
from ...lowering.tensor.constants import FoldConstants
from .calls import Checked, Compiled
from .jit import host_lanes
from .memory import aligned_floats


class NativeFunction:
    """Functions that share `tables` keep one copy of the weights that they have in common."""

    def __init__(
        self, op: FuncOp, opt_level: int, tables: dict[Array, Tensor] | None = None
    ) -> None:
        module = ModuleOp([function.clone() for function in (op, *callees(op))])
        for step in (FoldConstants(), FoldBatchNorm(), ConvertNnToLoops(host_lanes())):
            step.apply(Context(), module)
        ConvertScfToCf().apply(Context(), module)
        function, *kernels = (op for op in module.ops if isinstance(op, FuncOp))
        self._outputs = tensor_ports(function)[1]
        make = Compiled if is_tensor_model(op) else Checked
        self._code = make(function, [arena_size(function)], 0, opt_level, kernels, tables)

    def __call__(self, inputs: Sequence[Tensor], threads: int) -> list[Tensor]:
        samples = len(inputs[0]) if inputs else 1
        given = [np.require(x, np.float32, ["C", "A"]) for x in inputs]
        results = [
            aligned_floats(samples * port.size).reshape(samples, *port.shape)
            for port in self._outputs
        ]
        words = [word for x in (*given, *results) for word in (x.ctypes.data, x.nbytes // samples)]
        self._code.call(struct.pack(f"{len(words)}q", *words), samples, threads)
        return results
