"""The neuron that holds one state of a diagonal system, in fixed point."""

from collections.abc import Collection, Mapping
from typing import ClassVar

from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Attribute
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.exceptions import VerifyException

from ..arrays import Array, Shape
from ..neuron.models import OUTPUT, NeuronModel, Range, Values
from ..scalar import Scalar

LARGEST_COEFFICIENT = LARGEST_MESSAGE = 2**15 - 1
LARGEST_STATE = 2**23 - 1
STATE_SHIFT, OUTPUT_SHIFT = 15, 23


def _shifted(value: Scalar, bits: int) -> Scalar:
    return (value + (1 << (bits - 1))) >> bits


@irdl_attr_definition
class Mode(NeuronModel):
    """`h = a h / 2^15 + x`, then a graded spike of `Re(c h) / 2^23`, with a, c and h complex.

    Quotients round to the nearest. Each part of h saturates at 24 bits, and the spike at 16.
    """

    name = "ssm.mode"
    NUMBER: ClassVar[Attribute] = i32
    REQUIRED: ClassVar = ("a_real", "a_imaginary", "c_real", "c_imaginary")
    FAULTS: ClassVar = ("saturation",)

    @property
    def output_range(self) -> Range:
        return -LARGEST_MESSAGE, LARGEST_MESSAGE

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return "real", "imaginary"

    def check(self, params: Mapping[str, Array], shape: Shape) -> None:
        super().check(params, shape)
        for key, array in params.items():
            if abs(worst := max(array.bounds, key=abs)) > LARGEST_COEFFICIENT:
                raise VerifyException(
                    f"expected '{key}' within ±{LARGEST_COEFFICIENT}, found {worst}"
                )

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        a, b, c, d = (params[key].to(i64) for key in self.REQUIRED)
        real, imaginary = state["real"].to(i64), state["imaginary"].to(i64)
        exact = [
            _shifted(a * real - b * imaginary, STATE_SHIFT) + x.to(i64),
            _shifted(a * imaginary + b * real, STATE_SHIFT),
        ]
        real, imaginary = (v.at_least(-LARGEST_STATE).at_most(LARGEST_STATE) for v in exact)
        read = _shifted(c * real - d * imaginary, OUTPUT_SHIFT)
        spike = read.at_least(-LARGEST_MESSAGE).at_most(LARGEST_MESSAGE)
        return {
            OUTPUT: spike.to(i32),
            "real": real.to(i32),
            "imaginary": imaginary.to(i32),
            "saturation": real.differs(exact[0])
            | imaginary.differs(exact[1])
            | spike.differs(read),
        }
