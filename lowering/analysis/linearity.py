"""Whether a neuron's step is linear until it fires, and with which coefficients.

The step is run on affine forms of its input and states, once for each way in which its comparisons
can come out. One such piece suggests the coefficients of a library model, and that model is taken
only if all its pieces agree with the step's.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations, product
from typing import NamedTuple, TypeAlias

import numpy as np
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import f32
from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from ...dialects.arrays import Array, Tensor
from ...dialects.loops import dtype_of
from ...dialects.neuron import AlwaysOn, Integrator, Lif, NeuronModel, Sum
from ...dialects.neuron.library import PROMPT_RESETS, RESETS, without_neutral
from ...dialects.neuron.models import OUTPUT, STARTED, Step
from ...dialects.scalar import predicate_of
from ...interpreter.arithmetic import Update, function_of

Form: TypeAlias = Tensor
"""An affine function, as rows: a constant, and the factors of the input and of the two states.
There is a column for each neuron, or one for all."""
_ONE, _INPUT, _CURRENT, _VOLTAGE = range(4)
_ROWS = {"current": _CURRENT, "voltage": _VOLTAGE}
_MOST_COMPARISONS, _COUNTS = 8, 3
# Coefficients pass through f32 on their way into a model's parameters.
_TOLERANCE = 1e-6


class _NotLinearError(Exception):
    pass


class _Piece(NamedTuple):
    bounds: tuple[Form, ...]
    """The piece holds where all of these are above 0."""
    results: dict[str, Form]


class LinearForm(NamedTuple):
    """A library model that steps as another does."""

    model: NeuronModel
    params: dict[str, Array]
    variables: dict[str, str]
    """The library's name for each state of the other."""

    def starting_at(self, first: Mapping[str, Array]) -> "LinearForm | None":
        """With these first values for states of the other, if only its voltage has one."""
        if any(self.variables.get(key) != "voltage" or "v_init" in self.params for key in first):
            return None
        return (
            self._replace(params=self.params | {"v_init": next(iter(first.values()))})
            if first
            else self
        )


def linear_form(model: NeuronModel, params: Mapping[str, Array]) -> LinearForm | None:
    states = [key for key in model.states(params) if key != STARTED]
    if f32 != model.NUMBER or len(model.inputs) > 1 or len(states) > len(_ROWS):
        return None
    for order in permutations(states):
        names = dict(zip(order, reversed(_ROWS), strict=False))
        first = {names[key]: value for key, value in model.initial.items()}
        if not (pieces := _pieces(model, params, names)) or "current" in first:
            continue
        for candidate, values in _candidates(pieces, model.output_range):
            values |= {"v_init": np.array(first["voltage"])} if first else {}
            if (found := _parameters(candidate, values)) is None:
                continue
            steady = {key: array for key, array in found.items() if key != "v_init"}
            own = {key: key for key in names.values()}
            if _agree(pieces, _pieces(candidate, steady, own)):
                form = LinearForm(candidate, _firing_on_ties(found, model.step(params)), names)
                return form if _counts_alike(model, params, form) else None
    return None


def _counts_alike(model: NeuronModel, params: Mapping[str, Array], form: LinearForm) -> bool:
    """The pieces hold only the first few counts of spikes, so higher ones are tried."""
    if not (firing := form.model.firing) or firing.max_spikes < _COUNTS:
        return True
    given = [form.params[key].values for key in ("gain", "syn_gain") if key in form.params]
    unit = form.params["threshold"].values / np.prod(np.broadcast_arrays(1, *given), axis=0)
    size = max(array.values.size for array in (*params.values(), *form.params.values()))
    x = (np.geomspace(2.6, 4000.4, 24)[:, None] * unit * np.ones(size)).astype(np.float32)
    updates = Update(model, params), Update(form.model, form.params)
    ours, theirs = (update(x, [x * 0] * len(update.states)) for update in updates)
    pairs = (form.variables | {OUTPUT: OUTPUT}).items()
    near = [np.isclose(ours[a], theirs[b], 1e-2, 1e-2 * np.abs(unit)) for a, b in pairs]
    return bool(np.mean(near, axis=(1, 2)).min() > 0.98)


def _term(row: int, factor: Tensor | float = 1.0) -> Form:
    form = np.zeros((4, np.size(factor)))
    form[row] = factor
    return form


def _is_constant(form: Form) -> bool:
    return not form[_INPUT:].any()


def _same(a: Form, b: Form) -> bool:
    """Whether two forms agree within rounding, which for the constant is of the largest term."""
    size = np.maximum(np.abs(a), np.abs(b))
    size[_ONE] = np.maximum(size[_ONE], size.max(axis=0) * _TOLERANCE)
    return bool(np.all(np.abs(a - b) <= _TOLERANCE * size))


def _same_side(a: Form, b: Form) -> bool:
    return _same(*(x / np.abs(x[_INPUT:]).max(axis=0) for x in (a, b)))


def _exclude(a: Form, b: Form) -> bool:
    """Whether two bounds face away from each other, so that they never both hold."""
    a, b = (x / np.abs(x[_INPUT:]).max(axis=0) for x in (a, b))
    gap, size = a[_ONE] + b[_ONE], np.maximum(np.abs(a[_ONE]), _TOLERANCE)
    slopes = np.arange(4)[:, None] != _ONE
    return _same(a * slopes, -b * slopes) and bool(np.all(gap <= _TOLERANCE * size))


def _pieces(
    model: NeuronModel, params: Mapping[str, Array], names: Mapping[str, str]
) -> list[_Piece]:
    """The affine pieces of a step, or none if one is not affine. Unnamed states count as 1."""
    step = model.step(params, expand=False)
    states = (_term(_ROWS[names[key]] if key in names else _ONE) for key in step.states)
    given = [_term(_INPUT), *states, *(_term(_ONE, params[key].values) for key in step.params)]
    arguments = dict[SSAValue, Form](zip(step.block.args, given, strict=True))
    results = {OUTPUT: step.results[OUTPUT]} | {
        new: step.results[old] for old, new in names.items() if old in step.states
    }
    try:
        with np.errstate(all="ignore"):
            return [
                _Piece(bounds, {key: values[value] for key, value in results.items()})
                for bounds, values in _run(list(step.block.ops), arguments, ())
            ]
    except _NotLinearError:
        return []


def _run(
    ops: Sequence[Operation], values: dict[SSAValue, Form], bounds: tuple[Form, ...]
) -> Iterator[tuple[tuple[Form, ...], dict[SSAValue, Form]]]:
    for index, op in enumerate(ops):
        operands = [values[value] for value in op.operands]
        if not (cases := _cases(op, operands)):
            values[op.results[0]] = _result(op, operands)
            continue
        for sides, outcome in cases:
            if any(_exclude(side, known) for side in sides for known in bounds):
                continue
            fresh = (side for side in sides if not any(_same_side(side, b) for b in bounds))
            within = (*bounds, *fresh)
            if len(within) > _MOST_COMPARISONS:
                raise _NotLinearError
            yield from _run(ops[index + 1 :], values | {op.results[0]: outcome}, within)
        return
    yield bounds, values


def _relation(op: arith.CmpfOp) -> str:
    return predicate_of(op)[1:]


def _cases(op: Operation, operands: Sequence[Form]) -> list[tuple[list[Form], Form]]:
    """For an op that is not affine: each of its results, with the bounds within which it holds."""
    if choice := _choice(op, operands):
        return [([choice[0]], choice[1]), ([-choice[0]], choice[2])]
    if not isinstance(op, math.FloorOp | arith.FPToSIOp) or _is_constant(operands[0]):
        return []
    above = [operands[0] - _term(_ONE, k) for k in range(1, _COUNTS + 1)]
    return [([*above[:k], -above[k]], _term(_ONE, k)) for k in range(_COUNTS)]


def _choice(op: Operation, operands: Sequence[Form]) -> tuple[Form, Form, Form] | None:
    """For an op that compares: what it tests, and its result if that holds and if not."""
    if all(map(_is_constant, operands)):
        return None
    a, b = operands[0], operands[-1]
    match op:
        case arith.CmpfOp():
            if (relation := _relation(op)) not in ("gt", "ge", "lt", "le"):
                raise _NotLinearError
            bound = a - b if relation[0] == "g" else b - a
            return bound, _term(_ONE), _term(_ONE, 0)
        case arith.MaximumfOp():
            return b - a, b, a
        case arith.MinimumfOp():
            return a - b, b, a
        case math.AbsFOp():
            return -a, -a, a
        case _:
            return None


def _result(op: Operation, operands: Sequence[Form]) -> Form:
    if all(map(_is_constant, operands)):
        pairs = zip(operands, op.operands, strict=True)
        numbers = (form[_ONE].astype(dtype_of(value.type)) for form, value in pairs)
        return _term(_ONE, function_of(op)(*numbers))
    a, b = operands[0], operands[-1]
    match op:
        case arith.AddfOp():
            return a + b
        case arith.SubfOp():
            return a - b
        case arith.NegfOp():
            return -a
        case arith.MulfOp() if _is_constant(a):
            return a[_ONE] * b
        case arith.MulfOp() if _is_constant(b):
            return a * b[_ONE]
        case arith.DivfOp() if _is_constant(b):
            return a / b[_ONE]
        case arith.SelectOp():
            return np.where(a[_ONE] != 0, operands[1], b)
        case _:
            raise _NotLinearError


def _candidates(
    pieces: Sequence[_Piece], gives: tuple[int, int] | None
) -> Iterator[tuple[NeuronModel, dict[str, Tensor]]]:
    """Library models that would have one of these pieces for a step without a spike."""
    if gives is None:
        results = pieces[0].results
        yield Sum(), {"bias": results[OUTPUT][_ONE]}
        yield Integrator(), _coefficients({"voltage": results[OUTPUT]} | results)
        return
    if gives[0]:
        return
    yield AlwaysOn(), {}
    firing = [piece.results for piece in pieces if piece.results[OUTPUT].any()]
    kinds = RESETS if gives[1] == 1 else PROMPT_RESETS
    kinds = kinds if "voltage" in pieces[0].results else ("zero",)
    resets = [results["voltage"][_ONE] for results in firing if "voltage" in results]
    for bounds, results in pieces:
        if results[OUTPUT].any() or not bounds:
            continue
        # With no state, what it compares stands for the voltage.
        compared: Form = -bounds[0] * (np.arange(4) != _ONE)[:, None]
        voltage = results.get("voltage", compared)
        values = _coefficients(results | {"voltage": voltage})
        levels = [_level(voltage, bound) for bound in bounds]
        for threshold, floor in product(levels, [None, *levels]):
            fixed = values | {"threshold": threshold} | ({} if floor is None else {"floor": floor})
            yield from ((Lif.of(reset, gives[1]), dict(fixed)) for reset in kinds)
            yield from ((Lif.of("zero", gives[1]), fixed | {"v_reset": level}) for level in resets)


@np.errstate(all="ignore")
def _coefficients(results: Mapping[str, Form]) -> dict[str, Tensor]:
    voltage = results["voltage"]
    values = {"decay": voltage[_VOLTAGE], "gain": voltage[_INPUT], "drift": voltage[_ONE]}
    if (current := results.get("current")) is None:
        return values
    gain = voltage[_INPUT] / current[_INPUT]
    return values | {
        "syn_decay": current[_CURRENT],
        "syn_gain": current[_INPUT],
        "bias": current[_ONE] / current[_INPUT],
        "gain": gain,
        "drift": voltage[_ONE] - gain * current[_ONE],
    }


@np.errstate(all="ignore")
def _level(voltage: Form, bound: Form) -> Tensor:
    """The voltage at which the bound is met, if it is one on the voltage."""
    return voltage[_ONE] - bound[_ONE] * voltage[_INPUT] / bound[_INPUT]


def _parameters(model: NeuronModel, values: Mapping[str, Tensor]) -> dict[str, Array] | None:
    if not all(np.abs(array).max() < np.finfo(np.float32).max for array in values.values()):
        return None
    params = without_neutral({key: Array.per_neuron(array) for key, array in values.items()})
    try:
        model.check(params, (max((array.values.size for array in params.values()), default=1),))
    except VerifyException:
        return None
    return params


@np.errstate(all="ignore")
def _agree(first: Sequence[_Piece], second: Sequence[_Piece]) -> bool:
    """Whether any two pieces that may overlap give the same."""
    return bool(second) and all(
        any(_exclude(p, q) for p, q in product(a.bounds, b.bounds))
        or all(key in b.results and _same(form, b.results[key]) for key, form in a.results.items())
        for a, b in product(first, second)
    )


def _firing_on_ties(params: dict[str, Array], step: Step) -> dict[str, Array]:
    """If the step fires on reaching its threshold, lower that to the next f32 below."""
    test = step.results[OUTPUT].owner
    if "threshold" not in params or not isinstance(test, arith.CmpfOp) or _relation(test)[1] == "t":
        return params
    below = np.nextafter(params["threshold"].values, np.float32(-np.inf))
    return params | {"threshold": Array.of(below)}
