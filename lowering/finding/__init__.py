"""Finding the neurons in a step whose states and spikes are written as ops on tensors."""

from __future__ import annotations

import graphlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from itertools import count, takewhile
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...dialects import nn, ssm
from ...dialects.levels import TENSOR
from ...dialects.neuron import Defined, ModelOp
from ...dialects.neuron.symbols import Definitions
from ...dialects.tensors import Tensors
from ..analysis.graphs import strongly_connected
from ..rewriting import Pass
from .elements import CONSTANT, SIGNAL, STATE, Elements, Formula, upstream
from .steps import Layer, StepWriter, Weighted


@dataclass
class Labels:
    """What the source called the values of a step."""

    names: dict[SSAValue, str] = field(default_factory=dict[SSAValue, str])
    """The variable or the parameter."""
    scopes: dict[SSAValue, str] = field(default_factory=dict[SSAValue, str])
    """The dotted path of the module that computed it."""
    kinds: dict[str, str] = field(default_factory=dict[str, str])
    """The class of the module at each path."""


def find_neurons(
    function: FuncOp, labels: Labels, known: Definitions, *, stateless: bool = False
) -> list[ssm.NeuronsOp]:
    """Replace element-wise state by layers of neurons, whose models are added to `known`.

    With `stateless`, the other element-wise functions of a spiking model become layers too.
    """
    recur, inputs, _ = ssm.unpack_model(function)
    layers = _Layers(recur, labels)
    if not (found := layers.chosen(stateless)):
        return []
    taken = {*inputs, *(op.layer.data for op in recur.body.ops if isinstance(op, ssm.NeuronsOp))}
    made: list[ssm.NeuronsOp] = []
    for each in found:
        name = next(n for k in count(1) if (n := each.name + f"_{k}" * (k > 1)) not in taken)
        taken.add(name)
        made.append(_insert(recur, name, each, known.define(each.layer.definition)))
    for each, op in zip(found, made, strict=True):
        _redirect(recur, layers.elements, each, op)
    _tidy(recur)
    return made


class _Found(NamedTuple):
    name: str
    root: Formula
    layer: Layer


class _Layers:
    """Cuts the formulas into layers.

    A layer gives one value that something else needs, and holds all that this is computed from, as
    far back as synapses, inputs and the spikes of other layers.
    """

    def __init__(self, recur: ssm.RecurOp, labels: Labels) -> None:
        self._recur, self._labels, self.elements = recur, labels, Elements(recur)
        formulas = self.elements.all
        groups = strongly_connected({x: x.reads for x in formulas})
        self._loop = {x: group for group in groups if len(group) > 1 for x in group}
        self._readers = defaultdict[Formula, list[Formula]](list)
        for formula in formulas:
            for arg in formula.reads:
                self._readers[arg].append(formula)
        self._needed, self._results = self._roots()
        self._spikes = {
            x for x in formulas if self._fires(x) and (x in self._needed or self._leaves_layer(x))
        }
        """The spikes that go from one layer to another."""

    def _roots(self) -> tuple[dict[Formula, None], dict[Formula, None]]:
        """What synapses and other ops read, and what the model gives, but for linear ops."""
        of, recur = self.elements.of, self._recur
        given = [of[value] for value in recur.yielded[: len(recur.outputs)] if value in of]
        layers = (op.output for op in recur.body.ops if isinstance(op, ssm.NeuronsOp))
        pending, live, read = (
            [*given, *(of[x] for x in layers if x in of)],
            set[Formula](),
            list[Formula](),
        )
        while pending:
            if (x := pending.pop()) not in live:
                live.add(x)
                read += (operands := self._operands(x))
                pending += [*x.reads, *operands]
        needed = dict.fromkeys(self._sources(read))
        results = dict.fromkeys(self._sources(given))
        return needed | {x: None for x in results if self._fires(x)}, results

    def _operands(self, x: Formula) -> list[Formula]:
        """What the op that makes a signal reads."""
        maker = x.values[0].owner if x.op == SIGNAL and x.values else None
        operands = maker.operands if isinstance(maker, Operation) else ()
        return [self.elements.of[value] for value in operands if value in self.elements.of]

    def _sources(self, formulas: Iterable[Formula]) -> list[Formula]:
        pending, seen, found = list(formulas)[::-1], set[Formula](), list[Formula]()
        while pending:
            if (x := pending.pop()) in seen or x.op in (SIGNAL, CONSTANT):
                continue
            seen.add(x)
            if x.op == STATE or self._is_synaptic(x):
                pending += x.reads[::-1]
            else:
                found.append(x)
        return found

    def _is_synaptic(self, x: Formula) -> bool:
        """Whether it is linear, and neither part of a loop nor a sum of two parts of one."""
        if not x.is_affine or x in self._loop:
            return False
        first, second = (self._loop_behind(arg) for arg in x.args)
        return first is None or first is not second

    def _loop_behind(self, x: Formula) -> list[Formula] | None:
        while x not in self._loop and len(varying := [y for y in x.args if y.op != CONSTANT]) == 1:
            x = varying[0]
        return self._loop.get(x)

    def _fires(self, x: Formula) -> bool:
        limits = self.elements.whole.get(x)
        return bool(x.args and x.values and limits and limits.low >= 0 and not x.is_affine)

    def _scope(self, formulas: Iterable[Formula]) -> str:
        """The innermost module in which all of these were computed."""
        scopes = self._labels.scopes
        own = (next((scopes[v] for v in x.values if v in scopes), None) for x in formulas if x.args)
        levels = zip(*(path.split(".") for path in own if path is not None), strict=False)
        return ".".join(level[0] for level in takewhile(lambda x: len(set(x)) == 1, levels))

    def _leaves_layer(self, spike: Formula) -> bool:
        """Whether another layer reads it: one outside its loop, and outside its module if known."""
        loop = next((self._loop[x] for x in upstream([spike]) if x in self._loop), None)
        home, readers = self._scope(loop or ()), self._readers[spike]
        later = (x for state in readers if state.op == STATE for x in self._readers[state])
        others = [x for x in (*readers, *later) if x.args and x not in self._loop.get(spike, ())]
        inside = (home and f"{self._scope([x])}.".startswith(f"{home}.") for x in others)
        return loop is not None and not all(inside)

    def _inner(self, root: Formula) -> set[Formula]:
        stops = self._spikes - {root}
        while True:
            inner = set(upstream([root], stops))
            if not (own := {x for x in stops if not inner.isdisjoint(self._loop.get(x, ()))}):
                break
            stops -= own
        inner = {x for x in inner if x.args or x.op == STATE}
        # A signal's last step is a signal too, which a synapse with a delay carries.
        late = [x for x in inner if x.op == STATE and self._is_carried(x, inner)]
        return inner & set(upstream([root], [*late, *stops]))

    def _is_carried(self, state: Formula, inner: set[Formula]) -> bool:
        if state in self._loop or state.reads[0].op == CONSTANT or state.initial:
            return False
        before = (x for x in upstream([state], self._spikes - inner) if x in inner)
        return all((x.is_affine or x.op == STATE) and x not in self._loop for x in before)

    def _found(self, root: Formula) -> _Found:
        inner, labels = self._inner(root), self._labels
        # A spike function may be a module of its own, within that of the neurons.
        held = [x for x in inner if x in self._loop]
        scope = (
            self._scope(held) if held else self._scope([root, *root.args]) or self._scope([root])
        )
        variable = next((labels.names[v] for v in root.values[::-1] if v in labels.names), None)
        name = scope or variable or "neurons"
        kind = re.sub(r"\W", "_", (scope and labels.kinds.get(scope)) or f"{name}_model")
        return _Found(name, root, StepWriter(self.elements, root, inner, labels.names).layer(kind))

    def chosen(self, stateless: bool) -> list[_Found]:
        found: dict[Formula, _Found] = {}
        pending, states = [*self._needed, *self._results], set[Formula]()
        while pending:
            root = pending.pop(0)
            if root in found or not root.values:
                continue
            if root in states and root not in self._needed and self._is_given_whole(root):
                continue
            found[root] = self._found(root)
            states.update(x.reads[0] for x in found[root].layer.states)
            sources = self._sources(x for each in found[root].layer.inputs for x, _ in each)
            self._needed |= dict.fromkeys(sources)
            pending[:0] = sources
        spiking = any(isinstance(op, ssm.NeuronsOp) for op in self._recur.body.ops) or any(
            self._fires(x) and (stateless or each.layer.states) for x, each in found.items()
        )

        def is_wanted(each: _Found) -> bool:
            # Gated cells such as an LSTM's stay dense arithmetic, which suits them better.
            if each.layer.states:
                return spiking or len(each.layer.inputs) == 1
            return spiking and (stateless or self._fires(each.root))

        order = {x: index for index, x in enumerate(self.elements.all)}
        wanted = sorted(filter(is_wanted, found.values()), key=lambda x: not self._fires(x.root))
        kept = self._without_cycles(wanted)
        return sorted(kept, key=lambda x: (not self._fires(x.root), order[x.root]))

    def _is_given_whole(self, root: Formula) -> bool:
        """Whether results read it only as it is, so that a probe of the state can stand for it."""
        results = self._recur.yielded[: len(self._recur.outputs)]
        others = (self.elements.of[v] for v in results if self.elements.of.get(v, root) is not root)
        shapes = {nn.shape_of(v) for v in results if self.elements.of.get(v) is root}
        return root not in self._sources(others) and len(shapes) == 1

    def _without_cycles(self, wanted: list[_Found]) -> list[_Found]:
        """A layer steps all at once, so none of its inputs may wait for its output."""
        waits = {x: [*x.args, *self._operands(x)] for x in self.elements.all}
        inputs = {each.root: [x for part in each.layer.inputs for x, _ in part] for each in wanted}
        if not _has_cycle(waits | inputs):
            return wanted
        kept: list[_Found] = []
        for each in wanted:
            if not _has_cycle(trial := waits | {each.root: inputs[each.root]}):
                waits = trial
                kept.append(each)
        return kept


def _has_cycle(waits: dict[Formula, list[Formula]]) -> bool:
    try:
        graphlib.TopologicalSorter(waits).prepare()
    except graphlib.CycleError:
        return True
    return False


def _insert(recur: ssm.RecurOp, name: str, found: _Found, model: Defined) -> ssm.NeuronsOp:
    block, root = recur.body.block, found.root.values[0]
    assert block.last_op is not None and isinstance(root.owner, Operation)
    new, shape = Tensors(InsertPoint.before(block.last_op), root.owner.location), nn.shape_of(root)

    def total(part: Weighted) -> SSAValue:
        terms: list[SSAValue] = []
        for signal, factor in part:
            x, by = new.reshape(signal.values[0], shape), factor.values
            terms.append(
                x if factor.is_all(1) else new.mul(x, by.reshape(shape) if by.ndim else by)
            )
        return reduce(new.add, terms)

    x, *others = [total(part) for part in found.layer.inputs] or [new.zeros(shape)]
    params = found.layer.params
    states = [block.insert_arg(root.type, len(block.args)) for _ in model.states(params)]
    op = new.insert(ssm.NeuronsOp(name, x, [*others, *states], model, params))
    block.last_op.operands = [*block.last_op.operands, *op.next_states]
    return op


def _redirect(recur: ssm.RecurOp, elements: Elements, found: _Found, op: ssm.NeuronsOp) -> None:
    """Let all that read the layer's output, and results that are its states, read the new op."""
    last = recur.body.block.last_op
    assert last is not None
    new = Tensors(InsertPoint.before(last), op.location)
    for value in found.root.values:
        value.replace_all_uses_with(new.reshape(op.output, nn.shape_of(value)))
    held = {x.reads[0]: value for x, value in zip(found.layer.states, op.next_states, strict=False)}
    for index, value in enumerate(last.operands[: len(recur.outputs)]):
        state = held.get(elements.of[value]) if value in elements.of else None
        if state is not None and state.type == value.type:
            last.operands[index] = state


def _tidy(recur: ssm.RecurOp) -> None:
    """Drop the ops and states that the layers have replaced, and put the rest in order."""
    block, last, results = recur.body.block, recur.body.block.last_op, len(recur.outputs)
    assert last is not None
    following = dict[SSAValue, SSAValue](zip(recur.states, recur.next_states, strict=True))
    kept = (op.results[0] for op in block.ops if op.results and op.dialect_name() != "nn")
    pending, live = [*last.operands[:results], *kept], set[SSAValue]()
    while pending:
        if (value := pending.pop()) not in live:
            live.add(value)
            pending += value.owner.operands if isinstance(value.owner, Operation) else []
            pending += [following[value]] if value in following else []
    last.operands = [*last.operands[:results], *(following[x] for x in following if x in live)]
    ops = [block.detach_op(op) for op in list(block.ops)]
    dead = {op for op in ops if op.results and live.isdisjoint(op.results)}
    for op in dead:
        op.drop_all_references()
    for state in [state for state in recur.states if state not in live]:
        block.erase_arg(state)
    block.add_ops(_in_order(dict.fromkeys(op for op in ops if op not in dead)))


def _in_order(waiting: dict[Operation, None]) -> Iterable[Operation]:
    """As they stand, but each after those that it reads."""
    for op in list(waiting):
        stack = [op]
        while stack:
            makers = (value.owner for value in stack[-1].operands)
            first = next((x for x in makers if isinstance(x, Operation) and x in waiting), None)
            if first is not None:
                stack.append(first)
            elif (top := stack.pop()) in waiting:
                del waiting[top]
                yield top


@dataclass(frozen=True)
class FindNeurons(Pass):
    """Turn the element-wise states of a step, and the spikes made of them, into `ssm.neurons`.

    With `stateless`, a spiking model's other element-wise functions become neurons too.
    """

    name = "find-neurons"
    needs, leaves = (TENSOR,), ()
    stateless: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        known = Definitions({x.sym_name.data: x for x in op.ops if isinstance(x, ModelOp)})
        known.taken = {each.sym_name.data for each in op.ops if isinstance(each, FuncOp)}
        for function in [each for each in op.ops if isinstance(each, FuncOp)]:
            if not ssm.has_recur(function):
                continue
            find_neurons(function, Labels(_hints(function)), known, stateless=self.stateless)
            fresh = [each for each in known.values() if each.parent is None]
            op.body.block.insert_ops_before(fresh, function)


def _hints(function: FuncOp) -> dict[SSAValue, str]:
    recur = ssm.unpack_model(function)[0]
    values = [*recur.states, *(value for op in function.walk() for value in op.results)]
    return {value: value.name_hint for value in values if value.name_hint}
