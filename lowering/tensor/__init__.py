"""Passes on tensor models that keep them at that level."""
