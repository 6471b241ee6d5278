"""Finding the elementwise op that a product's kernel can apply before it stores a tile."""

from xdsl.ir import Operation

from ...dialects import nn

Product = nn.Conv2dOp | nn.LinearOp | nn.MatmulOp
MOST_DEPTHWISE_TAPS = 49


def is_depthwise(op: Operation) -> bool:
    """Whether `op` gives each channel one small filter, which is work for vectors, not matrices."""
    if not isinstance(op, nn.Conv2dOp):
        return False
    outputs, channels, rows, columns = nn.shape_of(op.kernel)
    return (
        channels == 1 and outputs == op.groups.value.data and rows * columns <= MOST_DEPTHWISE_TAPS
    )


def product_under(op: Operation) -> Product | None:
    """A product that only this elementwise op reads, so that one kernel can compute both."""
    for value in op.operands if isinstance(op, nn.ElementwiseOp) else ():
        if (
            isinstance(maker := value.owner, Product)
            and not is_depthwise(maker)
            and value.type == op.results[0].type
            and all(use.operation is op for use in value.uses)
        ):
            return maker
    return None
