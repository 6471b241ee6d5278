"""The function that an importer is writing, and what f32 cannot carry into it."""

from collections.abc import Generator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import VerifyException

from ...dialects import nn
from ...dialects.arrays import Shape, Tensor
from ...dialects.functions import function_from, name_ports
from ...dialects.tensors import Tensors
from ...support.diagnostics import NmcError, file_location, node_location
from ..notes import Notes

LARGEST = float(np.finfo(np.float32).max)
# Files are not trusted to be well formed, and this is how a wrong operand or attribute shows.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, MemoryError)


class Trace(Tensors):
    def __init__(self, file: str, rows: int = 1) -> None:
        self.file, self.rows, self.block = file, rows, Block()
        super().__init__(InsertPoint.at_end(self.block), file_location(file))
        self.inputs: dict[str, np.dtype[Any]] = {}
        self.open: list[str] = []
        """The inputs whose first axis nothing has settled. It has the size `rows`."""
        self.notes = Notes()
        self.integers: set[SSAValue] = set()
        """Values whose own type holds more whole numbers than f32 does."""
        self._infinite: list[SSAValue] = []

    @contextmanager
    def node(self, name: str, op: str) -> Generator[None]:
        """Ops written inside get the node's location, and so do errors."""
        self.location = node_location(self.file, name)
        try:
            with np.errstate(all="ignore"):
                yield
        except NmcError as error:
            error.locate(self.location)
            raise
        except (VerifyException, *MALFORMED) as error:
            reason = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
            raise NmcError(f"{op}: {reason}", self.location) from None

    def argument(self, name: str, shape: Shape, dtype: DTypeLike) -> SSAValue:
        if name in self.inputs:
            raise ValueError("two inputs have this name")
        self.inputs[name] = np.dtype(dtype)
        value = self.block.insert_arg(nn.tensor(shape), len(self.block.args))
        nn.check_static([value])
        return value

    def constant(self, array: Tensor) -> SSAValue:
        if not array.size:
            raise ValueError(f"expected a tensor with elements, found shape {list(array.shape)}")
        if array.dtype.kind not in "biuf":
            raise ValueError(f"expected real numbers, found {array.dtype}")
        distinct = np.asarray(array[tuple(slice(None if step else 1) for step in array.strides)])
        values = distinct.astype(np.float32, copy=False)
        if (
            array.dtype.kind in "iu"
            and (wrong := distinct[values.astype(array.dtype) != distinct]).size
        ):
            raise ValueError(f"the integer {wrong[0]} has no exact value in f32")
        if np.isfinite(values).all():
            return self.broadcast(values, array.shape)
        if np.isnan(values).any():
            raise ValueError("a constant holds NaN")
        values, finite = np.clip(values, -LARGEST, LARGEST), np.isfinite(distinct)
        if (abs(distinct[finite]) > LARGEST).any():
            self.notes.add("huge constants", "became the largest f32 of their sign", "rounding")
        if finite.all():
            return self.broadcast(values, array.shape)
        # The IR's constants are finite.
        quotient = self.div(np.where(finite, values, np.sign(values)), finite)
        self._infinite.append(self.broadcast(quotient, array.shape))
        return self._infinite[-1]

    def finish(self, name: str, outputs: Mapping[str, SSAValue]) -> ModuleOp:
        if not outputs:
            raise NmcError("expected the model to give at least one tensor", self.file)
        function = function_from(name, self.block, list(outputs.values()))
        name_ports(function, list(self.inputs), list(outputs))
        *ops, last = self.block.ops
        function.location = last.location = file_location(self.file)
        for op in reversed(ops):
            if not any(result.uses for result in op.results):
                self.block.erase_op(op)
        for value in self._infinite:
            _refuse_as_weight(value)
        if not all(map(_only_indexes, self.integers)):
            self.notes.add("integers", f"within ±{2**24}, where f32 holds them exactly")
        module = ModuleOp([function])
        self.notes.record_in(module)
        return module


def _refuse_as_weight(infinite: SSAValue) -> None:
    """A mask or a bound may be infinite, but a product with such a weight has no meaning."""
    for use in infinite.uses:
        if isinstance(op := use.operation, nn.LinearOp | nn.MatmulOp | nn.Conv2dOp):
            raise NmcError("expected finite weights, found infinity", op)
        if isinstance(op, nn.ReshapeOp | nn.TransposeOp | nn.BroadcastOp):
            _refuse_as_weight(op.result)


def _only_indexes(value: SSAValue) -> bool:
    """Whether nothing but gathers reads `value`. They check their indices."""
    return all(
        _only_indexes(op.result)
        if isinstance(op := use.operation, nn.ReshapeOp)
        else isinstance(op, nn.GatherOp) and use.index == 1
        for use in value.uses
    )


def refuse_unsupported(counts: Mapping[str, int], file: str, hint: str) -> None:
    if counts:
        listed = ", ".join(f"{op} ({count})" for op, count in sorted(counts.items()))
        raise NmcError(f"the model uses ops that nmc does not import: {listed}", file, hint=hint)
