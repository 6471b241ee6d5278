"""Which numbers of a float model can be trained, what they are called, and putting them back."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, NameLoc
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...dialects import nn, ssm, syntax
from ...dialects.arrays import Array, Tensor
from ...dialects.neuron import Conv, Dense, NeuronModel, Population, Projection
from ...dialects.neuron.models import OUTPUT, POTENTIAL, THRESHOLD
from ...interpreter.arithmetic import Update
from ...lowering.analysis.linearity import linear_form

Arrays: TypeAlias = dict[str, Tensor]
Kind: TypeAlias = Literal["weight", "bias", "decay", "threshold"]
Layer: TypeAlias = Population | ssm.NeuronsOp
WEIGHTED = nn.LinearOp | nn.Conv2dOp | nn.MatmulOp
_LIBRARY: dict[str, Kind] = {"decay": "decay", "syn_decay": "decay", "threshold": "threshold"}


@dataclass(frozen=True)
class Place:
    """A parameter stands in the op at `index` of the module's walk, and a neuron's under `key`."""

    kind: Kind
    index: int
    key: str | None = None


def layer_name(op: Layer) -> str:
    return op.symbol if isinstance(op, Population) else op.layer.data


def _scope(op: Operation) -> str:
    if isinstance(op.location, NameLoc) and op.location.desc.data:
        return op.location.desc.data.partition("/")[0]
    return f"{op.pre}->{op.post}" if isinstance(op, Projection) else op.name.partition(".")[2]


def bias_gain(model: NeuronModel, params: Mapping[str, Array], key: str) -> Tensor | None:
    """For a parameter that acts just as input does, the input that one unit of it stands for."""
    update, size = Update(model, params), max(array.values.size for array in params.values())
    count = len(update.inputs) + len(update.states)
    spread = np.geomspace(0.01, 4, 16)[:, None] * np.random.default_rng(0).normal(
        size=(count, 16, 1)
    )
    x, *others = np.broadcast_to(spread, (count, 16, size)).astype(np.float32)
    moved = Update(model, {**params, key: Array.of(params[key].values + np.float32(0.25))})
    before, fed, after = update(x, others), update(x + 0.25, others), moved(x, others)
    keys = [k for k in (POTENTIAL, *update.states, OUTPUT) if k in before]

    def changes(results: Mapping[str, Tensor]) -> Tensor:
        return np.concatenate([results[k].astype(np.float64) - before[k] for k in keys])

    with np.errstate(all="ignore"):
        # The median over the results that input changed, since some trials cross a threshold.
        ratios = np.sort(np.where(changes(fed), changes(after) / changes(fed), np.inf), axis=0)
        middle = np.isfinite(ratios).sum(axis=0) // 2
        gain: Tensor = np.nan_to_num(
            ratios[middle.clip(max=len(ratios) - 1), range(size)], posinf=0
        )
        alike = update((x + 0.25 * gain).astype(np.float32), others)
        agree = np.isclose(changes(alike), changes(after), 1e-2, 1e-4)
    return gain if gain.any() and agree.mean() > 0.98 else None


def _role(op: Layer, key: str) -> Kind | None:
    if op.model.LINEAR and key in _LIBRARY:
        return _LIBRARY[key]
    if bias_gain(op.model, op.params, key) is not None:
        return "bias"
    if op.model.LINEAR:
        return None
    step = op.model.step(op.params, expand=False)
    own = step.block.args[len(step.inputs) + len(step.states) + step.params.index(key)]
    held = set[SSAValue](step.block.args[len(step.inputs) :][: len(step.states)])
    reached, scales = set[SSAValue]([own]), False
    for each in step.block.ops:
        scales |= (
            isinstance(each, arith.MulfOp)
            and own in each.operands
            and bool(held.intersection(each.operands))
        )
        for values in (held, reached):
            values.update(each.results if values.intersection(each.operands) else ())
    if scales:
        return "decay" if 0 < op.params[key].bounds[0] <= op.params[key].bounds[1] <= 1 else None
    return "threshold" if step.results.get(THRESHOLD) in reached else None


def _is_wiring(op: Projection) -> bool:
    """Whether it only copies or pools."""
    if isinstance(weights := op.weights, Dense) or np.ptp(weights.array.bounds):
        return False
    return weights.groups > 1 if isinstance(weights, Conv) else weights.array.is_all(1)


def _weighted(value: SSAValue) -> Operation | None:
    """The linear op that gives a value, but for reshaping."""
    while isinstance(op := value.owner, nn.ReshapeOp):
        value = op.input
    return op if isinstance(op, WEIGHTED | ssm.DelayedLinearOp) else None


def _candidates(op: Operation) -> Iterator[tuple[str, Kind, Operation, str | None]]:
    """The name, the kind, the op that holds it and its key there."""
    if isinstance(op, WEIGHTED | nn.AddOp):
        a, b = op.operands
        for own, other in ((b, a), (a, b)) if isinstance(op, nn.AddOp | nn.MatmulOp) else ((b, a),):
            if isinstance(holder := own.owner, nn.ConstantOp):
                if isinstance(op, WEIGHTED):
                    yield f"{_scope(op)}.weight", "weight", holder, None
                elif before := _weighted(other):
                    yield f"{_scope(before)}.bias", "bias", holder, None
    elif isinstance(op, ssm.DelayedLinearOp) or (isinstance(op, Projection) and not _is_wiring(op)):
        yield f"{_scope(op)}.weight", "weight", op, None
    elif isinstance(op, Layer):
        before = _weighted(op.input) if isinstance(op, ssm.NeuronsOp) else None
        for key in op.params:
            if (kind := _role(op, key)) == "bias":
                yield f"{_scope(before) if before else layer_name(op)}.bias", kind, op, key
            elif kind:
                yield f"{layer_name(op)}.{key}", kind, op, key


def find_parameters(module: ModuleOp, kinds: Collection[Kind]) -> dict[str, Place]:
    numbers, found = {op: index for index, op in enumerate(module.walk())}, dict[str, Place]()
    for op in numbers:
        for wish, kind, holder, key in _candidates(op):
            if kind in kinds and (place := Place(kind, numbers[holder], key)) not in found.values():
                names = (f"{wish}{count or ''}" for count in range(len(found) + 1))
                found[next(name for name in names if name not in found)] = place
    return found


def values_of(module: ModuleOp, places: Mapping[str, Place]) -> Arrays:
    ops, found = list(module.walk()), Arrays()
    for name, place in places.items():
        if isinstance(op := ops[place.index], nn.ConstantOp):
            found[name] = op.value.values
        elif isinstance(op, Layer):
            found[name] = op.params[place.key or ""].values
        elif isinstance(op, Projection | ssm.DelayedLinearOp):
            found[name] = op.weights.values
    return {name: np.array(values, np.float32) for name, values in found.items()}


def with_values(module: ModuleOp, places: Mapping[str, Place], arrays: Arrays) -> ModuleOp:
    """A copy of the model with these values for its parameters."""
    ops = list((copy := module.clone()).walk())
    for name, given in arrays.items():
        op, values = ops[places[name].index], np.array(given, np.float32)
        if isinstance(op, nn.ConstantOp):
            op.value = Array.of(values)
        elif isinstance(op, Layer):
            op.parameters = syntax.dictionary(
                op.params | {places[name].key or "": Array.of(values)}
            )
        elif isinstance(op, Projection | ssm.DelayedLinearOp):
            op.weights = op.weights.with_values(values)
    return copy


def use_library_models(module: ModuleOp) -> None:
    """Give layers the library's model where that is what they compute.

    An importer drops a product with a threshold of 1, after which a trained threshold would no
    longer be what a spike subtracts. The library's models keep the two together.
    """
    for op in list(module.walk()):
        if not isinstance(op, Layer) or op.model.LINEAR:
            continue
        if (form := linear_form(op.model, op.params)) is None:
            continue
        if isinstance(op, Population):
            op.model, op.parameters = form.model, syntax.dictionary(form.params)
            continue
        old = [form.variables.get(key) for key in op.model.states(op.params)]
        if set(old) == set(keys := form.model.states(form.params)):
            states = [op.states[old.index(key)] for key in keys]
            new = ssm.NeuronsOp(op.layer.data, op.input, states, form.model, form.params)
            new.location = op.location
            following = (new.next_states[keys.index(key or "")] for key in old)
            Rewriter.replace_op(op, new, [new.output, *following])
