"""A runner's inputs and results as dicts, however many it has of each."""

from typing import Any

from ..dialects.arrays import Tensor
from ..interpreter.execution.runner import Runner
from ..interpreter.execution.scalar_runner import ScalarRunner
from ..interpreter.execution.tensor_runner import TensorRunner


def named_inputs(runner: Runner, x: Any) -> dict[str, Tensor]:
    """Checked, and each as [batch, time, *shape]."""
    pairs = zip(runner.inputs, runner.checked(x)[0], strict=True)
    return {port.name: array.reshape(*array.shape[:2], *port.shape) for port, array in pairs}


def named_results(runner: Runner | TensorRunner | ScalarRunner, y: Any) -> dict[str, Tensor]:
    """`y` is what its `run` gave."""
    return {runner.outputs[0].name: y} if len(runner.outputs) == 1 else y
