"""Turning diagonal scans into neurons that hold their states and send graded spikes."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import nn, ssm
from ...dialects.arrays import Array, Tensor
from ...dialects.device import LaunchOp, is_step, reason_of
from ...dialects.levels import FIXED_POINT, STATIC
from ...dialects.meta import add_note
from ...dialects.neuron import (
    InputOp,
    NetworkOp,
    OutputOp,
    PopulationOp,
    ProjectionOp,
    Signal,
    Sparse,
    Sum,
)
from ...dialects.ssm import mode
from ...dialects.tensors import Tensors
from ...interpreter.evaluation import known_value
from ...targets import target_of
from ..partition.placement import Placement, TensorDevice, tensor_models
from ..quantise.calibration import observe, require_calibration
from .modes import FixedModes, Modes

# A scan's steps have no length. Estimates of cost need one.
_DT = 1e-3
_GRADED_BITS = 24


def _system(op: ssm.ScanOp) -> Modes | str:
    """The scan as modes, or why the chip cannot hold it."""
    target = target_of(op)
    able, known = target.capabilities, [known_value(value) for value in op.operands[1:]]
    if "s4d" not in able.neuron_models or able.graded_spike_bits < _GRADED_BITS:
        return f"is a scan, which needs s4d neurons and graded spikes of {_GRADED_BITS} bits"
    if op.transition.data == "dense":
        return "is a dense scan, while each of the chip's neurons keeps its state to itself"
    if len(arrays := [x.astype(np.float64) for x in known if x is not None]) < len(known):
        return "is a scan whose system or first state is an input, while a chip's are fixed"
    a, b, c, state = (x[..., 0] + 1j * x[..., 1] if op.systems.pair else x + 0j for x in arrays)
    if state.any() or op.final.uses:
        return "is a scan whose state is given or read, while the chip's starts at zero and stays"
    if np.abs(a).max() > 1 + 2**-mode.STATE_SHIFT:
        return f"is a scan whose state grows by up to {np.abs(a).max():.5g} times a step"
    return Modes.of(a, b, c)


def _network(name: str, fixed: FixedModes) -> NetworkOp:
    given, states, total = f"{name}_input", f"{name}_states", f"{name}_sum"
    parts = [part(z) for z in (fixed.a, fixed.c) for part in (np.real, np.imag)]
    params = {
        k: Array.per_neuron(x, np.int32) for k, x in zip(ssm.Mode.REQUIRED, parts, strict=True)
    }
    limits = -mode.LARGEST_MESSAGE, mode.LARGEST_MESSAGE
    wires = [*((given, states, w) for w in fixed.into.slices()), (states, total, fixed.out_of)]
    ops = [
        InputOp(given, Signal.of(fixed.input_unit.shape, limits)),
        PopulationOp(states, fixed.a.shape, ssm.Mode(), params),
        PopulationOp(total, fixed.output_unit.shape, Sum()),
        *(
            ProjectionOp(pre, post, Sparse.of(w.matrix), 0, w.exponent, w.bits)
            for pre, post, w in wires
        ),
        OutputOp(name, total, fixed.output_unit.shape),
    ]
    return NetworkOp(name, _DT, ops)


def _replace(op: ssm.ScanOp, name: str, modes: Modes, u: Tensor, bits: int) -> None:
    fixed = FixedModes.of(modes, u, bits)
    new, most = Tensors(InsertPoint.before(op), op.location), mode.LARGEST_MESSAGE
    counts = new.clip(new.apply("round", new.mul(op.input, 1 / fixed.input_unit)), -most, most)
    run = new.insert(LaunchOp.of(_network(name, fixed), [counts]))
    for inner in run.walk():
        inner.location = op.location
    error = np.abs(fixed.a / 2**mode.STATE_SHIFT - modes.a).max()
    add_note(
        op,
        "rounding",
        name,
        f"A rounded to 16 bits, off by at most {error:.2g}; inputs clip at 8 times what the "
        "calibration data reaches, and states and spikes saturate at 4 times",
    )
    Rewriter.replace_op(op, [], [new.mul(run.outputs[0], fixed.output_unit), None])


@dataclass(frozen=True)
class ConvertScanToNeuron(Placement):
    """Turn each diagonal or complex `ssm.scan` into `#ssm.mode` neurons, in a `device.launch`.

    It needs a target and calibration data. Synapses have `bits`, by default the target's widest. A
    scan that the target cannot hold stays with the host, and is given a `reason`.
    """

    name = "convert-scan-to-neuron"
    needs, leaves = (STATIC,), (FIXED_POINT,)
    exact: ClassVar[bool] = False
    required: ClassVar[bool] = False
    bits: int | None = None

    def devices(self, module: ModuleOp) -> list[TensorDevice]:
        self.check_ranges(bits=(2, 16))
        return [_Chip(model, self.bits) for model in tensor_models(module) if not is_step(model)]


class _Chip(TensorDevice):
    def __init__(self, model: FuncOp, bits: int | None) -> None:
        super().__init__(model)
        scans = (op for op in model.body.ops if isinstance(op, ssm.ScanOp) and not reason_of(op))
        self.bits, self.systems = bits, {op: _system(op) for op in scans}

    def takes(self, op: Operation) -> bool:
        return isinstance(op, ssm.ScanOp) and isinstance(self.systems.get(op), Modes)

    def why_not(self, op: Operation) -> str | None:
        found = self.systems.get(op) if isinstance(op, ssm.ScanOp) else None
        return found if isinstance(found, str) else None

    def left_behind(self) -> list[tuple[str, str]]:
        return []  # The ReLU layers have yet to be placed.

    def launch(self) -> None:
        function = self.model
        systems = {op: modes for op, modes in self.systems.items() if isinstance(modes, Modes)}
        if not systems:
            return
        hint = "give a hundred typical ones with --calibrate"
        require_calibration(next(iter(systems)), "a scan's fixed-point scales come from", hint)
        seen = observe(function, list(dict.fromkeys(op.input for op in systems)))
        inputs = [seen[op.input].reshape(-1, *nn.shape_of(op.input)[-2:]) for op in systems]
        bits = self.bits or max(2, *target_of(function).capabilities.weight_precisions)
        for number, ((op, modes), u) in enumerate(zip(systems.items(), inputs, strict=True), 1):
            _replace(op, f"scan{number}", modes, u, bits)
