"""The geometry of a sliding window, which convolution and pooling share at every level."""

from dataclasses import dataclass

from xdsl.utils.exceptions import VerifyException

from .arrays import Shape
from .syntax import shape_text


@dataclass(frozen=True)
class Window:
    """A sliding window. Sizes are (rows, columns), and padding (top, left, bottom, right)."""

    size: Shape
    stride: Shape = (1, 1)
    padding: Shape = (0, 0, 0, 0)
    dilation: Shape = (1, 1)

    def __post_init__(self) -> None:
        for label, values, count, least in (
            ("window", self.size, 2, 1),
            ("stride", self.stride, 2, 1),
            ("padding", self.padding, 4, 0),
            ("dilation", self.dilation, 2, 1),
        ):
            if len(values) != count or min(values) < least:
                raise VerifyException(
                    f"expected {label} to be {count} numbers of at least {least}, "
                    f"found {list(values)}"
                )

    @property
    def extent(self) -> Shape:
        """The rows and columns from the first tap to the last."""
        return tuple((k - 1) * d + 1 for k, d in zip(self.size, self.dilation, strict=True))

    def same_padding(self, image: Shape) -> Shape:
        """The padding that gives ceil(size / stride) outputs. An odd one goes at the end."""
        axes = zip(image, self.stride, self.extent, strict=True)
        totals = [max(0, extent - 1 - (size - 1) % stride) for size, stride, extent in axes]
        return (*(n // 2 for n in totals), *(n - n // 2 for n in totals))

    def output(self, image: Shape) -> Shape:
        """The rows and columns that come out, for an image of the given ones."""
        padded = [image[a] + self.padding[a] + self.padding[a + 2] for a in (0, 1)]
        if any(padded[a] < self.extent[a] for a in (0, 1)):
            raise VerifyException(
                f"a {shape_text(self.extent)} window does not fit "
                f"the padded {shape_text(padded)} input"
            )
        return tuple((padded[a] - self.extent[a]) // self.stride[a] + 1 for a in (0, 1))


def convolved_shape(image: Shape, kernel: Shape, window: Window, groups: int) -> Shape:
    """The result of convolving [..., channels, rows, columns] with a PyTorch-style kernel."""
    if len(image) < 3:
        raise VerifyException(f"expected channels x rows x columns, found {shape_text(image)}")
    if groups < 1 or kernel[0] % groups:
        raise VerifyException(f"{kernel[0]} output channels do not divide into {groups} groups")
    if image[-3] != kernel[1] * groups:
        raise VerifyException(
            f"expected {kernel[1] * groups} input channels, "
            f"found {image[-3]} in shape {shape_text(image)}"
        )
    return (*image[:-3], kernel[0], *window.output(image[-2:]))
