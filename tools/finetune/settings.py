"""What fine-tuning is asked for, and what it finds at each check. Neither needs torch."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ...support.diagnostics import UsageError

FINETUNING = "finetuning"
"""Its entry in an artifact's manifest."""


@dataclass(frozen=True)
class Settings:
    epochs: int | None
    learning_rate: float | None
    batch_size: int | None
    hold_back: float | None
    spikes: float | None
    synops: float | None
    cores: int | None
    seed: int

    def __post_init__(self) -> None:
        for key in ("epochs", "batch_size", "cores"):
            if (value := getattr(self, key)) is not None and value < 1:
                raise UsageError(f"expected {key} of at least 1, found {value}")
        for key in ("hold_back", "spikes", "synops"):
            if (value := getattr(self, key)) is not None and not 0 < value < 1:
                hint = "it is a share, so 0.5 is half"
                raise UsageError(f"expected {key} between 0 and 1, found {value}", hint=hint)
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise UsageError(f"expected a learning_rate above 0, found {self.learning_rate}")
        if not 0 <= self.seed < 2**32:
            raise UsageError(f"expected a seed from 0 to {2**32 - 1}, found {self.seed}")

    @property
    def has_budget(self) -> bool:
        return bool(self.spikes or self.synops or self.cores)


class Check(NamedTuple):
    """A program on the samples held back, after `step` of `steps`. Step 0 is calibration alone."""

    step: int
    steps: int
    loss: float
    accuracy: float
    """Without labels, the share of the float model's classes that it keeps."""
    distance: float
    """What the loss is without labels: how far its results lie from the float model's."""
    spikes: float
    synops: float
    cores: int
    training_loss: float | None = None
    is_best: bool = True
    """Whether it is better than every check before it."""
