"""The `ssm` dialect: state carried over time."""

from xdsl.ir import Dialect

from .delays import DelayedLinearOp, DelayOp, HistoryOp
from .mode import Mode
from .recur import (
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
    [
        RecurOp,
        YieldOp,
        NeuronsOp,
        DelayOp,
        DelayedLinearOp,
        ScanOp,
        DiscretiseOp,
        SelectiveScanOp,
        CausalConvOp,
    ],
    [Mode],
)

__all__ = [
    "DIALECT",
    "CausalConvOp",
    "DelayOp",
    "DelayedLinearOp",
    "DiscretiseOp",
    "HistoryOp",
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
