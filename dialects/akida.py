"""The `akida` dialect: a sequence of Akida 1.0 layers, within the AKD1000's published limits."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import IntAttr, f32, i32
from xdsl.ir import Attribute, Dialect
from xdsl.irdl import irdl_attr_definition, irdl_op_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ..support.diagnostics import NmcError
from .arrays import Array, Shape
from .neuron import Conv, InputOp, NetworkOp, NeuronModel, OutputOp, Population, Projection, Source
from .neuron.models import OUTPUT, Range, Values, require_within
from .scalar import Scalar
from .window import Window

BITS = 1, 2, 4
IMAGE_BITS = 8
KERNELS = {1: (1,), 3: (1, 2), 5: (1,), 7: (1,)}
"""The strides of each size of kernel, after the first layer."""
IMAGE_STRIDES = 1, 2, 3
IMAGE_FILTERS = {1: {3: 512, 5: 192, 7: 96}, 3: {3: 192, 5: 64, 7: 32}}
"""The most filters on an 8-bit image, by its channels and the size of the kernel."""
IMAGE_WIDTHS: Range = (5, 256)
MOST_INPUTS = 57_334
POOL = Window((2, 2), (2, 2))
# The widest sums stay far below this, so f32 holds them exactly.
_POTENTIALS: Range = (-(2**24), 2**24)


def same_padding(image: Shape, size: int, stride: int) -> Shape:
    return Window((size, size), (stride, stride)).same_padding(image[-2:])


def weight_range(bits: int) -> Range:
    return (0, 1) if bits == 1 else (1 - 2 ** (bits - 1), 2 ** (bits - 1) - 1)


def bits_of(source: Source) -> int | None:
    widths = {(0, 2**bits - 1): bits for bits in (*BITS, IMAGE_BITS)}
    return widths.get(source.signal.range or (0, 0))


class _Narrow(NeuronModel):
    bits: IntAttr

    @property
    def output_range(self) -> Range:
        return 0, 2**self.bits.data - 1

    def verify(self) -> None:
        super().verify()
        if self.bits.data not in BITS:
            raise VerifyException(f"expected 1, 2 or 4 bits, found {self.bits.data}")

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{self.bits.data}>")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            return [IntAttr(parser.parse_integer())]


@irdl_attr_definition
class Activation(_Narrow):
    """`ceil((x - threshold) / act_step)`, clipped to 1, 2 or 4 bits. It keeps no state."""

    name = "akida.activation"
    REQUIRED: ClassVar = ("threshold", "act_step")
    RANGES: ClassVar = {"threshold": _POTENTIALS}
    bits: IntAttr

    def check(self, params: Mapping[str, Array], shape: Shape) -> None:
        super().check(params, shape)
        if np.any(params["threshold"].values % 1) or params["act_step"].bounds[0] <= 0:
            raise VerifyException("expected a whole 'threshold', and an 'act_step' above 0")
        for key, array in params.items():
            if array.values.ndim and np.ptp(array.values.reshape(shape[0], -1), axis=1).any():
                raise VerifyException(f"expected one '{key}' for each filter")

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        steps = (x - params["threshold"]) / params["act_step"]
        steps = steps.at_least(0).at_most(self.output_range[1])
        whole = steps.to(i32)
        return {OUTPUT: whole + (steps > whole.to(f32)).to(i32)}


@irdl_attr_definition
class Potential(NeuronModel):
    """A last layer without an activation, which gives its sums."""

    name = "akida.potential"

    @property
    def output_range(self) -> Range:
        return _POTENTIALS

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        return {OUTPUT: x.to(i32)}


@irdl_attr_definition
class Maximum(_Narrow):
    """The greatest activation that arrives: the max pool of the layer before."""

    name = "akida.maximum"
    NUMBER: ClassVar[Attribute] = i32
    ACCUMULATOR: ClassVar = "greatest"
    bits: IntAttr

    def states(self, params: Collection[str]) -> tuple[str, ...]:
        return ("greatest",)

    def accumulate(self, total: Scalar, amount: Scalar) -> Scalar:
        return total.at_least(amount)

    def update(self, x: Scalar, state: Values, params: Values) -> Values:
        return {OUTPUT: state["greatest"], "greatest": x}


def pool_weights(image: Shape) -> Conv:
    return Conv.of(np.ones((image[0], 1, *POOL.size), np.int8), image, POOL, image[0])


@irdl_op_definition
class WeightsOp(Projection):
    """A kernel or a full matrix, of 1, 2 or 4 `bits`; of 8 too on an 8-bit image."""

    name = "akida.weights"

    def verify_(self) -> None:
        super().verify_()
        if self.delay or self.exponent:
            raise VerifyException("Akida has neither delays nor exponents")
        if self.bits is None or self.bits not in (*BITS, IMAGE_BITS):
            raise VerifyException(f"expected weights of 1, 2, 4 or 8 bits, found {self.bits}")
        require_within(f"{self.bits}-bit weights", self.weights.values, weight_range(self.bits))


@irdl_op_definition
class LayerOp(Population):
    """The filters of a layer, as channels x rows x columns. A network is one chain of these."""

    name = "akida.layer"

    def verify_(self) -> None:
        if not isinstance(self.model, Activation | Potential | Maximum):
            raise VerifyException(f"expected one of Akida's activations, found {self.model}")
        if len(self.signal.shape) != 3:
            raise VerifyException(f"expected channels x rows x columns, found {self.signal.text}")
        super().verify_()

    @classmethod
    def verify_network(cls, network: NetworkOp) -> None:
        for source, weights, layer in sequence_of(network):
            if problem := _problem(source, weights, layer):
                raise NmcError(f"@{layer.symbol}: {problem}", weights)


def sequence_of(network: NetworkOp) -> list[tuple[Source, Projection, Population]]:
    """Each layer, from first to last, after its source and its weights."""
    outgoing, sources = network.outgoing(), network.sources
    source: Source = network.all(InputOp)[0]
    steps: list[tuple[Source, Projection, Population]] = []
    while len(edges := outgoing.pop(source.symbol, [])) == 1:
        layer = sources[edges[0].post]
        if not isinstance(edges[0], WeightsOp) or not isinstance(layer, LayerOp):
            break
        steps.append((source, edges[0], layer))
        source = layer
    if edges or outgoing or [op.watched for op in network.all(OutputOp)] != [source.symbol]:
        raise NmcError("expected one chain of Akida's layers, from an input to an output", network)
    if isinstance(steps[-1][2].model, Maximum):
        raise NmcError("expected a convolution after a max pool", source)
    return steps


def _problem(source: Source, op: Projection, layer: Population) -> str | None:
    weights, shape, bits = op.weights, source.signal.shape, bits_of(source)
    feeding = source.model if isinstance(source, Population) else None
    if bits is None or len(shape) != 3:
        return f"expected an image of 1, 2, 4 or 8 bits, found {source.signal.text}"
    if isinstance(layer.model, Maximum):
        even = not (shape[1] % 2 or shape[2] % 2)
        if not (isinstance(feeding, Activation) and even and weights == pool_weights(shape)):
            return "expected a max pool of 2x2 at stride 2, over activations of even size"
        return None if layer.model.bits.data == bits else "a max pool keeps its source's bits"
    if bits != IMAGE_BITS and op.bits == IMAGE_BITS:
        return "only the weights on an 8-bit image may have 8 bits"
    if not isinstance(weights, Conv):
        if bits == IMAGE_BITS or isinstance(feeding, Maximum):
            return "expected a convolution after an 8-bit image or a max pool"
        if source.size > MOST_INPUTS:
            return f"expected at most {MOST_INPUTS} inputs, found {source.size}"
        flat = layer.signal.shape[1:] == (1, 1) and weights.values.shape == weights.shape
        return None if flat else "expected a full matrix, into a layer of 1 x 1"
    window, (size, stride) = weights.window, (weights.window.size[0], weights.window.stride[0])
    if (weights.image, weights.result) != (shape, layer.signal.shape):
        return "expected the kernel to take its source's image, and to give the layer's"
    if window != Window((size, size), (stride, stride), window.padding) or weights.groups > 1:
        return "expected a square kernel and stride, without dilation or groups"
    if bits == IMAGE_BITS:
        return image_problem(shape, len(weights.values), size, stride, window.padding)
    if stride not in KERNELS.get(size, ()):
        return (
            f"expected a kernel of 1, 3, 5 or 7, and stride 2 only at 3; found {size} at {stride}"
        )
    return None if window.padding == same_padding(shape, size, stride) else "expected same padding"


def image_problem(image: Shape, filters: int, size: int, stride: int, padding: Shape) -> str | None:
    """Why a convolution cannot be the first layer on an 8-bit image."""
    (least, most), (channels, height, width) = IMAGE_WIDTHS, image
    if channels not in IMAGE_FILTERS or height < least or not least <= width <= most:
        return f"expected 1 or 3 channels, {least} rows or more, and {least}..{most} columns"
    if size not in IMAGE_FILTERS[channels] or stride not in IMAGE_STRIDES:
        return f"expected a kernel of 3, 5 or 7 at a stride of 1..3, found {size} at {stride}"
    if filters > (limit := IMAGE_FILTERS[channels][size]):
        return f"expected at most {limit} filters of this size, found {filters}"
    legal = not any(padding) or padding == same_padding(image, size, stride)
    return None if legal else "expected same or valid padding"


DIALECT = Dialect("akida", [LayerOp, WeightsOp], [Activation, Potential, Maximum])
