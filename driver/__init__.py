"""The Python API and the pipelines."""
