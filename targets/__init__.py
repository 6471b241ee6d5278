"""Target manifests: the built-in ones, a user's own, and the one recorded in a module."""

from .manifest import (
    built_in_targets,
    load_target,
    npu_of,
    record_target,
    recorded_target,
    target_of,
)
from .schema import Capabilities, CoreKind, Costs, Mesh, Npu, Target

__all__ = [
    "Capabilities",
    "CoreKind",
    "Costs",
    "Mesh",
    "Npu",
    "Target",
    "built_in_targets",
    "load_target",
    "npu_of",
    "record_target",
    "recorded_target",
    "target_of",
]
