"""Putting a user's sample inputs into the IR, and taking them out again."""

from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects.arrays import Array
from ..dialects.meta import CalibrationOp, prepend
from ..dialects.syntax import dictionary
from ..interpreter.execution.runner import Runner, ScalarRunner, runner_of
from ..support.diagnostics import NmcError


def attach_calibration(module: ModuleOp, x: Any) -> None:
    runner = runner_of(module, "reference")
    if isinstance(runner, Runner):
        arrays = runner.checked(x)[0]
    elif isinstance(runner, ScalarRunner):
        arrays = [values.reshape(-1, 1) for values in runner.arguments(x)]
    else:
        arrays = [values[:, None] for values in runner.samples(x)]
    samples: dict[str, Array] = {}
    for port, values in zip(runner.inputs, arrays, strict=True):
        if not values.size:
            raise NmcError(f"the calibration data for '{port.name}' is empty")
        values = values.reshape(*values.shape[:2], -1)
        narrow = np.clip(np.nan_to_num(values), 0, 255).astype(np.uint8)
        samples[port.name] = Array.of(
            narrow if np.array_equal(narrow, values) else values.astype(np.float32)
        )
    drop_calibration(module)
    prepend(module, CalibrationOp.create(properties={"samples": dictionary(samples)}))


def drop_calibration(module: ModuleOp) -> None:
    for op in list(module.ops):
        if isinstance(op, CalibrationOp):
            module.body.block.erase_op(op)
