"""Errors, limits, and reading and writing files whole. Nothing here knows nmc's dialects."""
