"""The compiled folder: writing it, checking it, loading it, and opening older formats."""
