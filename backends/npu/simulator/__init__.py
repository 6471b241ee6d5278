"""The simulated NPU: it checks, times and executes a stream of commands."""

from .machine import Simulator, launch

__all__ = ["Simulator", "launch"]
