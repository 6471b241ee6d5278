"""The conformance suite for backends, which docs/internals/conformance.md describes."""

from .tools.conformance import Case, ConformanceError, Outcome, cases, check
from .tools.conformance.trial import KINDS, Sample

__all__ = ["KINDS", "Case", "ConformanceError", "Outcome", "Sample", "cases", "check"]
