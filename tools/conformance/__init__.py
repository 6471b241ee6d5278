"""The checks that every backend must pass. `nmc.conformance` is their public face."""
