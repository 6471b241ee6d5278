"""Deciding which ops of a model run on which device, and cutting it into launches."""
