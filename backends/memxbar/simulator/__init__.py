"""The physics of resistive arrays, turned into ordinary populations that both engines run."""
