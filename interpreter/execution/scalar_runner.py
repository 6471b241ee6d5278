"""Running a scalar program on arrays of arguments."""

from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from ...dialects.arrays import Tensor
from ...dialects.ports.networks import Port
from ...dialects.ports.scalars import scalar_dtypes, scalar_ports
from ...support.diagnostics import NmcError
from .engines import scalar_function
from .inputs import as_numbers, in_order


class ScalarRunner:
    """Makes a call for each element. Several arguments come by name, or along the last axis."""

    latency = 0

    def __init__(self, function: FuncOp, engine: str = "native", opt_level: int = 2) -> None:
        self.inputs, self.outputs = scalar_ports(function)
        self._dtypes = scalar_dtypes(function)[0]
        self.function = scalar_function(function, engine, opt_level)

    def run(self, x: Any, threads: int = 1) -> Any:
        arguments = self.arguments(x)
        shape = arguments[0].shape if arguments else ()
        answers = self.function([argument.reshape(-1) for argument in arguments], threads)
        results = {
            port.name: y.reshape(shape) for port, y in zip(self.outputs, answers, strict=True)
        }
        return results[self.outputs[0].name] if len(results) == 1 else results

    def arguments(self, x: Any) -> list[Tensor]:
        """Arrays of one shape, each in its argument's type."""
        if len(self.inputs) > 1 and not hasattr(x, "keys"):
            table = as_numbers(self.inputs[0], x)
            if table.shape[-1:] != (len(self.inputs),):
                raise NmcError(
                    f"expected {len(self.inputs)} arguments along the last axis, "
                    f"found shape {list(table.shape)}"
                )
            x = {port.name: table[..., k] for k, port in enumerate(self.inputs)}
        given = map(_converted, self.inputs, in_order(self.inputs, x), self._dtypes)
        try:
            return [*np.broadcast_arrays(*given)]
        except ValueError:
            raise NmcError("expected arguments whose shapes broadcast") from None


@np.errstate(all="ignore")
def _converted(port: Port, given: Any, dtype: np.dtype[Any]) -> Tensor:
    values = (x := as_numbers(port, given)).astype(dtype)
    if dtype.kind != "f" and (wrong := x[values != x]).size:
        raise NmcError(
            f"expected whole numbers that fit {dtype} in '{port.name}', found {wrong[0]}"
        )
    return values
