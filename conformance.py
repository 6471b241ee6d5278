"""The conformance suite for backends, which docs/conformance.md describes."""

from .tools.conformance.samples import KINDS, Sample
from .tools.conformance.suite import Case, ConformanceError, Outcome, cases, check

__all__ = ["KINDS", "Case", "ConformanceError", "Outcome", "Sample", "cases", "check"]
