"""Passes on networks of float neurons."""
