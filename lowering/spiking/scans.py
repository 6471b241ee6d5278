"""Turning diagonal scans into neurons that hold their states and send graded spikes."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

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
from ...dialects.neuron.weights import sparse_module
from ...dialects.ssm import mode
from ...dialects.tensors import Tensors
from ...interpreter.evaluation import known_value
from ...targets import target_of
from ..partition.placement import Placement, TensorDevice, tensor_models
from ..quantise.calibration import observe, require_calibration
from ..quantise.formats import Integers

# What the calibration data reaches is this much below the limit: 8 times for an input, whose
# extremes vary most, and 4 times for a state, a spike and a sum.
_INPUT_LEVELS, _FEWEST_INPUT_LEVELS, _PEAK = 2**12, 2**7, 2**21
_FRACTION_BITS = 7

# A scan's steps have no length. Estimates of cost need one.
_DT = 1e-3
_GRADED_BITS = 24


@dataclass(frozen=True)
class Modes:
    """`h = a h + into u`, then `y = out_of Re(c h)`, in each group. Both matrices are real."""

    a: Tensor
    c: Tensor
    into: Tensor
    out_of: Tensor

    @staticmethod
    def of(a: Tensor, b: Tensor, c: Tensor) -> "Modes":
        """From complex A [groups, states], B [.., states, inputs] and C [.., outputs, states].

        A neuron takes and gives one real number. So with several inputs, or several outputs, the
        real and the imaginary weights each get a copy of the state.
        """

        def parts(matrix: Tensor) -> list[tuple[Tensor, Any]]:
            if matrix.shape[2] == 1:
                return [(np.ones(matrix.shape), matrix[..., 0])]
            both = [(np.real(matrix), 1), (np.imag(matrix), 1j)]
            return both if both[1][0].any() else both[:1]

        pairs = [(into, out_of) for into in parts(b) for out_of in parts(c.swapaxes(1, 2))]
        return Modes(
            np.tile(a, len(pairs)),
            np.hstack([np.broadcast_to(i[1] * o[1], a.shape) for i, o in pairs]),
            np.hstack([into for (into, _), _ in pairs]),
            np.hstack([out_of for _, (out_of, _) in pairs]).swapaxes(1, 2),
        )

    def peaks(self, u: Tensor) -> tuple[Tensor, Tensor]:
        """The largest state of each neuron and the largest outputs, for [rows, time, inputs]."""
        given = u.reshape(*u.shape[:2], len(self.a), -1).transpose(1, 2, 3, 0)
        a, c = (x.astype(np.complex64)[..., None] for x in (self.a, self.c))
        into, out_of = self.into.astype(np.float32), self.out_of.astype(np.float32)
        h = np.zeros((*self.a.shape, len(u)), np.complex64)
        states, outputs = np.zeros(self.a.shape), np.zeros(self.out_of.shape[:2])
        for step in given:
            h = a * h + into @ step
            states = np.maximum(states, np.abs(h).max(axis=2))
            outputs = np.maximum(outputs, np.abs(out_of @ np.real(c * h)).max(axis=2))
        return states, outputs


class IntegerMatrix(NamedTuple):
    """A matrix of `values * 2^exponent` for each group."""

    values: Tensor
    bits: int
    exponent: int = 0

    def slices(self) -> list["IntegerMatrix"]:
        """The whole part and the fraction, each at the width of a synapse.

        `slice-weights` would narrow a small fraction, which then needs an exponent that chips lack.
        """
        if not self.exponent:
            return [self]
        whole, bits = np.rint(self.values * 2.0**self.exponent), self.bits + self.exponent
        return [
            IntegerMatrix(whole, bits),
            IntegerMatrix(self.values - whole / 2.0**self.exponent, bits, self.exponent),
        ]

    @property
    def matrix(self) -> Any:
        sparse = sparse_module()
        return sparse.csr_array(
            sparse.block_diag([*map(sparse.csr_array, self.values.astype(np.int32))])
        )


@dataclass(frozen=True)
class FixedModes:
    """An input counts in `input_unit`, and an output in `output_unit`."""

    a: Tensor
    c: Tensor
    into: IntegerMatrix
    out_of: IntegerMatrix
    input_unit: Tensor
    output_unit: Tensor

    @staticmethod
    def of(modes: Modes, u: Tensor, bits: int) -> "FixedModes":
        """Scaled for the calibration data `u`, with synapses of `bits`."""
        states, outputs = modes.peaks(u)
        largest = _nonzero(np.abs(u).max(axis=(0, 1))).reshape(len(modes.a), -1)
        into, input_unit, state_unit = _drive(modes.into, largest, states, bits)
        # The least that a spike may stand for, with `c` at its largest.
        scale = 2**mode.OUTPUT_SHIFT * modes.c * state_unit
        spike_unit = _nonzero(np.abs(scale)) / mode.LARGEST_COEFFICIENT
        worth = modes.out_of * np.where(scale == 0, 0, spike_unit)[:, None]
        lone = worth.shape[1] == 1
        width = bits if lone else 2 * bits - 1
        output_unit = np.maximum(
            np.abs(worth).max(axis=2) / Integers.symmetric(width).high, outputs / _PEAK
        )
        weights = worth / (output_unit := _nonzero(output_unit))[..., None]
        if lone:
            # Rounding up leaves `c` a little smaller, which makes the weight exact.
            weights = np.ceil(weights - 1e-9)
            spike_unit = np.maximum(weights[:, 0], 1) * output_unit
        a, c = map(_coefficients, (modes.a * 2**mode.STATE_SHIFT, scale / spike_unit))
        out_of = IntegerMatrix(np.rint(weights), width)
        return FixedModes(a, c, into, out_of, input_unit.ravel(), output_unit.ravel())


def _drive(
    matrix: Tensor, largest: Tensor, states: Tensor, bits: int
) -> tuple[IntegerMatrix, Tensor, Tensor]:
    """The input weights, and what a count stands for in each input and in each state."""
    strongest = _nonzero(np.abs(matrix * largest[:, None]).max(axis=2))
    room = _PEAK / np.maximum(states / strongest, 1)
    # A state that sums many steps leaves less room for the digits of each.
    levels = np.clip(room.min(axis=1) / 4, _FEWEST_INPUT_LEVELS, _INPUT_LEVELS)[:, None]
    gain = np.clip(np.floor(room / levels), 1, Integers.symmetric(bits).high)
    input_unit, state_unit = largest / levels, strongest / levels / gain
    fraction = 0 if matrix.shape[2] == 1 else min(_FRACTION_BITS, bits - 1)
    weights = matrix * input_unit[:, None] / state_unit[..., None] * 2**fraction
    return IntegerMatrix(np.rint(weights), bits + fraction, -fraction), input_unit, state_unit


def _nonzero(sizes: Tensor) -> Tensor:
    """The sizes with each zero, which the data never moved, replaced by the largest."""
    return np.where(sizes > 0, sizes, sizes.max() or 1).astype(np.float64)


def _coefficients(z: Tensor) -> Tensor:
    held = Integers.within(mode.LARGEST_COEFFICIENT)
    return held.nearest(np.real(z)) + 1j * held.nearest(np.imag(z))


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
