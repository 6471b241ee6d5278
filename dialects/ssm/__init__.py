"""The `ssm` dialect: state carried over time."""

from xdsl.ir import Dialect

from .mode import Mode
from .recur import (
    DelayOp,
    NeuronsOp,
    RecurOp,
    YieldOp,
    has_recur,
    model_function,
    over_time,
    unpack_model,
    with_outputs,
)
from .scans import CausalConvOp, DiscretiseOp, ScanOp, SelectiveScanOp, SequenceOp

DIALECT = Dialect(
    "ssm",
    [RecurOp, YieldOp, NeuronsOp, DelayOp, ScanOp, DiscretiseOp, SelectiveScanOp, CausalConvOp],
    [Mode],
)

__all__ = [
    "DIALECT",
    "CausalConvOp",
    "DelayOp",
    "DiscretiseOp",
    "Mode",
    "NeuronsOp",
    "RecurOp",
    "ScanOp",
    "SelectiveScanOp",
    "SequenceOp",
    "YieldOp",
    "has_recur",
    "model_function",
    "over_time",
    "unpack_model",
    "with_outputs",
]
