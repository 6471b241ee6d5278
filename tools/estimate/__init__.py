"""Whether a model fits a target, and what an inference costs there."""
