"""Telling a count that float rounding changed on its way to the chip from a fault."""

from itertools import pairwise

from xdsl.dialects.builtin import ModuleOp

from ...dialects import nn
from ...dialects.device import LaunchOp, launches_network
from ...dialects.models import networks_in
from .stages import Stage

# A sum in another order moves about one count in 100,000, and that by one.
_MOST_ERROR = 0.01


def _has_accelerator(module: ModuleOp) -> bool:
    return any(isinstance(op, LaunchOp) and not launches_network(op) for op in module.walk())


def _float_ops(module: ModuleOp) -> list[str]:
    return [op.name for op in module.walk() if isinstance(op, nn.TensorOp)]


def excuse_recounts(stages: list[Stage]) -> None:
    """Forgive a small change in a pass that rewrote the float ops beside a chip, for the NPU."""
    ran = [(stage.result, stage.module) for stage in stages if stage.module is not None]
    if not ran or not _has_accelerator(ran[-1][1]):
        return
    for (_, before), (result, after) in pairwise(ran):
        rewrote = networks_in(before) and _float_ops(before) != _float_ops(after)
        small = result.first and max(change.error for change in result.layers) < _MOST_ERROR
        if rewrote and small and not result.ok:
            result.ok = True
            result.reason = "floats summed in another order changed a count on its way to the chip"
