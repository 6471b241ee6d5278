"""Running a tensor model on arrays as users hold them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from ...dialects.arrays import Shape, Tensor
from ...dialects.ports.networks import Port
from ...dialects.ports.tensors import is_batched, tensor_ports
from ...support.diagnostics import NmcError, UsageError
from .engines import tensor_function
from .inputs import as_numbers, checked_values, in_order

_LARGEST_EXACT = 2**24


class TensorRunner:
    """Takes the shapes that the model declares, or several samples of them.

    Samples lie along one more leading axis. Where the first axis of every input and output is a
    batch, they may lie along that instead, in any number.
    """

    latency = 0

    def __init__(self, function: FuncOp, engine: str = "native", opt_level: int = 2) -> None:
        self.inputs, self.outputs = tensor_ports(function)
        self.batched = is_batched(function)
        self.function = tensor_function(function, engine, opt_level)

    def run(self, x: Any, threads: int = 1) -> Any:
        if threads < 1:
            raise UsageError(f"expected at least 1 thread, found {threads}")
        given = self._given(x)
        answers = self.function(self._samples(given), threads)
        if (given and given[0].shape == self.inputs[0].shape) or not given:
            answers = [y[0] for y in answers]
        elif given[0].ndim == len(self.inputs[0].shape):
            answers = [y.reshape(-1, *y.shape[2:])[: len(given[0])] for y in answers]
        elif given[0].ndim < len(self.inputs[0].shape):
            answers = [y[0, 0] for y in answers]
        results = {
            port.name: y if y.flags.writeable else y.copy()
            for port, y in zip(self.outputs, answers, strict=True)
        }
        return results[self.outputs[0].name] if len(results) == 1 else results

    def samples(self, x: Any) -> list[Tensor]:
        """Each input as float32 [samples, *shape]. A last, partial batch repeats earlier rows."""
        return self._samples(self._given(x))

    def _given(self, x: Any) -> list[Tensor]:
        given = list(map(as_numbers, self.inputs, in_order(self.inputs, x)))
        extents = [self._extent(port, a.shape) for port, a in zip(self.inputs, given, strict=True)]
        if len(set(extents)) > 1:
            found = ", ".join(
                f"{list(a.shape)} in '{port.name}'"
                for port, a in zip(self.inputs, given, strict=True)
            )
            raise NmcError(f"expected the same samples in all inputs, found {found}")
        return given

    def _extent(self, port: Port, found: Shape) -> tuple[int, Shape]:
        """How many axes `found` has beyond those declared, and its leading sizes."""
        shape = port.shape
        if 0 in found:
            raise NmcError(f"expected at least one sample in '{port.name}', found {list(found)}")
        if found == shape:
            return 0, ()
        if found[1:] == shape:
            return 1, found[:1]
        if self.batched and len(found) == len(shape) and found[1:] == shape[1:]:
            return 0, found[:1]
        if self.batched and found == shape[1:]:
            return -1, ()
        expected = ["batch", *shape[1:]] if self.batched else shape
        same_numbers = sorted(found[self.batched :]) == sorted(shape[self.batched :])
        raise NmcError(
            f"expected input '{port.name}' of shape [{', '.join(map(str, expected))}], "
            f"found {list(found)}",
            hint="its axes may be in another order" if same_numbers else None,
        )

    def _samples(self, given: Sequence[Tensor]) -> list[Tensor]:
        arrays: list[Tensor] = []
        for port, x in zip(self.inputs, given, strict=True):
            if x.dtype.kind in "iu" and max(-int(x.min()), int(x.max())) > _LARGEST_EXACT:
                raise NmcError(
                    f"input '{port.name}' holds integers beyond ±2^24, which f32 rounds",
                    hint="convert it to floats if that is acceptable",
                )
            with np.errstate(over="ignore"):
                x = np.asarray(checked_values(port, x) if port.range else x, np.float32)
            if x.size % port.size:
                x = np.resize(x, -(-x.size // port.size) * port.size)
            arrays.append(x.reshape(-1, *port.shape))
        return arrays
