"""What is known of a float step before it is converted: its constants, curves and seen values."""

from collections.abc import Collection, Mapping

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith, math
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ....dialects.arrays import Array, Tensor
from ....dialects.neuron import Population
from ....dialects.neuron.models import OUTPUT
from ....dialects.scalar import Scalar, call
from ....interpreter.arithmetic import function_of
from .curves import find_curves, is_curved
from .numbers import Constant

# Each try at a ceiling is this much below the last, and the ceiling this much above the lowest.
_STRIDE, _MARGIN = 8, 16
_TIMER_VALUES, _TIMER_BITS = 512, 12


class FloatStep:
    """The step of a population. It keeps as states the results that are `probed`."""

    @np.errstate(all="ignore")
    def __init__(self, op: Population, probed: Collection[str]) -> None:
        self.step = step = op.model.step(op.params, expand=False)
        self.states = tuple(dict.fromkeys((*step.states, *(k for k in probed if k != OUTPUT))))
        self.output_range = op.model.output_range
        params = step.block.args[len(step.inputs) + len(step.states) :]
        self.constants: dict[SSAValue, Tensor] = {}
        """The values that depend on parameters alone, for all neurons or for each."""
        self.names: dict[SSAValue, str] = dict(zip(params, step.params, strict=True))
        """For each that differs between neurons, a parameter that it comes from."""
        for value, key in self.names.items():
            self.constants[value] = Array.per_neuron(op.params[key].values).values
        self.results = {key: step.results[key] for key in (OUTPUT, *self.states)}
        self._fold()
        self._simplify()
        self._fold()
        self.curves = find_curves(self.ops, self.constants)
        self.seen: dict[SSAValue, Tensor] = {}
        self.ceilings: dict[SSAValue, float] = {}
        """Values that were seen far beyond this size, where their size no longer mattered."""

    def _fold(self) -> None:
        self.ops: list[Operation] = []
        for op in self.step.block.ops:
            if not all(value in self.constants for value in op.operands):
                self.ops.append(op)
                continue
            values = np.asarray(function_of(op)(*(self.constants[v] for v in op.operands)))
            alike = np.all(values == values.flat[0])
            self.constants[op.results[0]] = np.asarray(values.flat[0]) if alike else values
            own = (self.names[value] for value in op.operands if self.constants[value].ndim)
            self.names[op.results[0]] = next(own, "constant")

    def _simplify(self) -> None:
        """Leave only curved ops that are functions of one value, and waves within one turn."""
        curves = find_curves(self.ops, self.constants)
        for op in (op for op in self.ops if is_curved(op, self.constants)):
            x, *others = (Scalar(Builder(InsertPoint.before(op)), v) for v in op.operands)
            if isinstance(op, math.SinOp | math.CosOp):
                turns = x * (0.5 / np.pi)
                new = call(type(op), (turns - call(math.FloorOp, turns)) * (2 * np.pi))
            elif op.results[0] in curves:
                continue
            elif isinstance(op, math.PowFOp):
                new = call(math.ExpOp, others[0] * call(math.LogOp, x))
            else:
                new = x * (x.like(1) / others[0])
            old = op.results[0]
            self.results = {key: new.value if v is old else v for key, v in self.results.items()}
            old.replace_all_uses_with(new.value)
            self.step.block.erase_op(op)

    def needed(self) -> list[Operation]:
        """The ops that the results need, where a curve needs only its start."""
        wanted, found = set(self.results.values()), list[Operation]()
        for op in reversed(self.ops):
            if (result := op.results[0]) in wanted:
                found.append(op)
                wanted.update([self.curves[result].start] if result in self.curves else op.operands)
        return found[::-1]

    def grows(self, op: Operation) -> bool:
        """Whether the result can be of another order than the operands."""
        varies = all(value not in self.constants for value in op.operands)
        return op.results[0] in self.curves or (isinstance(op, arith.MulfOp) and varies)

    @np.errstate(all="ignore")
    def watch(self, neurons: Tensor, arguments: Mapping[str, Tensor]) -> None:
        """Run single steps of some `neurons`, from the inputs and states that they were seen in."""
        step = self.step
        self.seen = {v: x[neurons] if x.ndim else x for v, x in self.constants.items()}
        names = (*step.inputs, *step.states)
        self.seen |= {arg: arguments[key] for arg, key in zip(step.block.args, names, strict=False)}
        self.seen = self._run({})
        for op in filter(self.grows, self.needed()):
            if (ceiling := self._ceiling(result := op.results[0])) is not None:
                self.ceilings[result] = ceiling
                self.seen = self._run(self.ceilings)

    def _run(self, ceilings: Mapping[SSAValue, float]) -> dict[SSAValue, Tensor]:
        values = dict(self.seen)
        for op in self.ops:
            result = function_of(op)(*(values[value] for value in op.operands))
            if (most := ceilings.get(op.results[0])) is not None:
                result = result.clip(-most, most)
            values[op.results[0]] = result
        return values

    def _ceiling(self, value: SSAValue) -> float | None:
        """An exponential that only sets off a spike may be clipped long before its peak."""
        sizes = np.nan_to_num(abs(self.seen[value]))
        least, lowest = float(np.median(sizes[sizes > 0])) if sizes.any() else np.inf, None
        trial = float(sizes.max()) / (2 * _MARGIN)
        while trial > least:
            after = self._run(self.ceilings | {value: trial})
            pairs = ((after[result], self.seen[result]) for result in self.results.values())
            if not all(np.allclose(a, b, 1e-5, 0, equal_nan=True) for a, b in pairs):
                break
            lowest, trial = trial, trial / _STRIDE
        return lowest and lowest * _MARGIN

    def peak(self, value: SSAValue) -> float:
        seen = np.asarray(self.seen[value], np.float64)
        return float(abs(seen).max(initial=0, where=np.isfinite(seen)))

    def timers(self) -> set[Operation]:
        """The sums that count time in steps such as 0.001, so that float rounding decides a tie."""
        found: set[Operation] = set()
        for op in self.needed():
            steps = [self.constants[v] for v in op.operands if v in self.constants]
            if (
                isinstance(op, arith.AddfOp | arith.SubfOp)
                and any(Constant.of(step).fraction > _TIMER_BITS for step in steps)
                and np.unique(self.seen[op.result]).size <= _TIMER_VALUES
            ):
                found.add(op)
        return found
