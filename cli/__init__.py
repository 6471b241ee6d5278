"""The commands `nmc` and `nmc-opt`: their arguments, and what they print."""
