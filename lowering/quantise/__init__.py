"""The parts of the `quantise` pass: statistics, scales, rounding, and where precision goes."""
