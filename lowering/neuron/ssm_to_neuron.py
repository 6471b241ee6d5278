"""From one step of tensor ops to populations and projections."""

import math
from dataclasses import dataclass, replace

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import nn, ssm
from ...dialects.arrays import Array, Shape, Tensor
from ...dialects.levels import NETWORK, TENSOR
from ...dialects.neuron import (
    InputOp,
    MaxPoolOp,
    NetworkOp,
    OutputOp,
    PopulationOp,
    ProbeOp,
    ProjectionOp,
    Signal,
    SoftmaxOp,
    Sparse,
    Sum,
    Weights,
)
from ...dialects.neuron.transforms import before_pooling
from ...interpreter.evaluation import known_value
from ...support.diagnostics import NmcError
from ..rewriting import Pass, apply_patterns, require_lowered
from ..tensor.fusion import unfuse
from . import algebra
from .linear_ops import broadcasting, linear_map, operand_maps, why_not_linear


@dataclass(frozen=True)
class _Term:
    source: str
    delay: int = 0
    weights: Weights | None = None
    made_by: Operation | None = None


@dataclass(frozen=True)
class _Affine:
    """A tensor as a sum of weighted, delayed sources plus a constant."""

    terms: tuple[_Term, ...]
    bias: Tensor | None = None

    @property
    def is_unweighted(self) -> bool:
        return self.bias is None and all(term.weights is None for term in self.terms)

    @property
    def alias(self) -> str | None:
        """The source that this tensor simply is."""
        plain = self.is_unweighted and len(self.terms) == 1 and not self.terms[0].delay
        return self.terms[0].source if plain else None


class _Converter:
    def __init__(self, function: FuncOp) -> None:
        self.function = function
        self.recur, self.inputs, self.outputs = ssm.unpack_model(function)
        self.sources: list[Operation] = []
        self.projections: list[Operation] = []
        self.forms: dict[SSAValue, _Affine] = {}
        self.varying = set[SSAValue](self.recur.body.block.args)
        self.layers = [op for op in self.recur.body.ops if isinstance(op, ssm.NeuronsOp)]
        self.names = [*self.inputs, *(op.layer.data for op in self.layers)]

    def network(self) -> NetworkOp:
        for op in self.layers:
            if self.names.count(op.layer.data) > 1:
                raise NmcError(f"a second layer or input is called '{op.layer.data}'", op)
        for name, arg in self.inputs.items():
            self.sources.append(InputOp(name, Signal.of(nn.shape_of(arg))))
            self.forms[arg] = _Affine((_Term(name),))
        feedback = self._name_fed_back_states()
        for op in self.recur.body.ops:
            self._convert(op)
            if not self.varying.isdisjoint(op.operands):
                self.varying.update(op.results)
        for name, value in feedback.items():
            self._add_sum(name, value, self.recur)
        results = [self._result(port, value) for port, value in self.outputs.items()]
        ops = [*self.sources, *self.projections, *results]
        network = NetworkOp(self.function.sym_name.data, self.recur.dt.value.data, ops)
        if pools := network.all(MaxPoolOp):
            sources = network.sources
            for pool in pools:
                pool.signal = Signal.of(
                    pool.signal.shape, before_pooling(pool, sources).signal.range
                )
        return network

    def _result(self, port: str, value: SSAValue) -> OutputOp | ProbeOp:
        for op in self.layers:
            for variable, state in zip(op.model.states(op.params), op.next_states, strict=True):
                if state is value:
                    return ProbeOp(port, op.layer.data, variable)
        return OutputOp(port, self._as_source(value, self.recur, port), nn.shape_of(value) or (1,))

    def _name_fed_back_states(self) -> dict[str, SSAValue]:
        """Read each plain state as a source one step ago. Gives the sums still to be made."""
        owned: set[SSAValue] = set()
        following = dict(zip(self.recur.states, self.recur.next_states, strict=True))
        for op in self.recur.body.ops:
            if isinstance(op, ssm.NeuronsOp | ssm.DelayOp):
                for state, result in zip(op.operands[1:], op.results[1:], strict=True):
                    if not any(state is old and result is new for old, new in following.items()):
                        raise NmcError(
                            f"expected each state of {op.name} to be an argument of ssm.recur "
                            "whose next value is the matching result",
                            op,
                        )
                    owned.add(state)
        sums: dict[str, SSAValue] = {}
        for state, value in following.items():
            if state in owned:
                continue
            if isinstance(maker := value.owner, ssm.NeuronsOp) and value is maker.output:
                name = maker.layer.data
            else:
                sums[name := self._fresh("feedback")] = value
            self.forms[state] = _Affine((_Term(name, delay=1),))
        return sums

    def _form(self, value: SSAValue, user: Operation) -> _Affine:
        if value not in self.forms and (constant := known_value(value)) is not None:
            return _Affine((), constant.ravel())
        if value not in self.forms:
            raise NmcError(
                f"{user.name} reads the inner state of a neuron or delay, which no synapse carries",
                user,
                hint="record it with a probe",
            )
        return self.forms[value]

    def _convert(self, op: Operation) -> None:
        match op:
            case nn.ConstantOp() | ssm.YieldOp():
                pass
            case nn.TensorOp() if not any(value in self.varying for value in op.operands):
                pass
            case nn.ReshapeOp():
                self.forms[op.result] = self._form(op.input, op)
            case nn.AddOp():
                self.forms[op.result] = self._sum(op)
            case nn.SubOp() | nn.ConcatOp():
                self.forms[op.result] = self._combined(op)
            case ssm.DelayOp():
                self.forms[op.output] = self._delayed(op)
            case ssm.NeuronsOp():
                population = PopulationOp(op.layer.data, nn.shape_of(op.input), op.model, op.params)
                self._connect(population, self._form(op.input, op), op)
                self.forms[op.output] = _Affine((_Term(population.symbol),))
            case nn.SoftmaxOp():
                source, shape = self._as_source(op.input, op, "logits"), nn.shape_of(op.input)
                self._add(SoftmaxOp(self._fresh("softmax"), source, shape, op.axis.value.data), op)
            case nn.MaxPool2dOp():
                self._max_pool(op)
            case _ if mapped := linear_map(op):
                self.forms[op.results[0]] = self._weighted(*mapped, op)
            case _:
                raise NmcError(f"{op.name} has no counterpart among neurons and synapses", op)

    def _add(self, new: SoftmaxOp | MaxPoolOp, op: nn.TensorOp, delay: int = 0) -> None:
        new.location = op.location
        self.sources.append(new)
        self.forms[op.result] = _Affine((_Term(new.symbol, delay),))

    def _max_pool(self, op: nn.MaxPool2dOp) -> None:
        form = self._form(op.input, op)
        # Pooling before a delay gives the same, and keeps the range of spikes.
        lone = form.is_unweighted and len(form.terms) == 1
        term = form.terms[0] if lone else _Term(self._as_source(op.input, op))
        pool = MaxPoolOp(self._fresh("max_pool"), term.source, nn.shape_of(op.input), op.window)
        self._add(pool, op, term.delay)

    def _sum(self, op: nn.AddOp) -> _Affine:
        shape, terms = nn.shape_of(op.result), list[_Term]()
        bias: Tensor | None = None
        for value in op.operands:
            form, own = self._form(value, op), nn.shape_of(value)
            if form.terms and math.prod(own) != math.prod(shape):
                form = self._weighted(value, broadcasting(value, shape), op)
            terms += form.terms
            if form.bias is not None:
                spread = np.broadcast_to(form.bias.reshape(own), shape).ravel()
                bias = spread if bias is None else bias + spread
        return _Affine(tuple(terms), bias)

    def _combined(self, op: nn.SubOp | nn.ConcatOp) -> _Affine:
        terms, bias = list[_Term](), np.zeros(math.prod(nn.shape_of(op.result)), np.float32)
        for value, matrix in zip(op.operands, operand_maps(op), strict=True):
            if value not in self.varying:
                bias += matrix @ self._form(value, op).bias
            else:
                terms += self._weighted(value, Sparse.of(matrix), op).terms
        return _Affine(tuple(terms), bias if bias.any() else None)

    def _weighted(self, value: SSAValue, weights: Weights, op: Operation) -> _Affine:
        form = self._form(value, op)
        terms = form.terms if form.is_unweighted else (_Term(self._as_source(value, op)),)
        return _Affine(tuple(replace(term, weights=weights, made_by=op) for term in terms))

    def _delayed(self, op: ssm.DelayOp) -> _Affine:
        steps, form = op.steps.values, self._form(op.input, op)
        if steps.ndim == 0 and form.bias is None:
            return _Affine(tuple(replace(t, delay=t.delay + int(steps)) for t in form.terms))
        source, size = self._as_source(op.input, op), math.prod(nn.shape_of(op.input))
        return _Affine(
            tuple(
                _Term(source, int(delay), algebra.diagonal(steps == delay, size), op)
                for delay in np.unique(steps)
            )
        )

    def _as_source(self, value: SSAValue, user: Operation, wish: str = "sum") -> str:
        if (name := self._form(value, user).alias) is None:
            self._add_sum(name := self._fresh(wish), value, user)
            self.forms[value] = _Affine((_Term(name),))
        return name

    def _add_sum(self, name: str, value: SSAValue, user: Operation) -> None:
        shape: Shape = nn.shape_of(value) or (1,)
        maker = value.owner if isinstance(value.owner, Operation) else user
        self._connect(PopulationOp(name, shape, Sum()), self._form(value, user), maker)

    def _connect(self, population: PopulationOp, form: _Affine, origin: Operation) -> None:
        population.location = origin.location
        if form.bias is not None and form.bias.any():
            own = population.param("bias")
            params = population.params | {"bias": Array.per_neuron(own + form.bias)}
            population.set_params(**{key: array.values for key, array in params.items()})
        self.sources.append(population)
        for term in form.terms:
            weights = term.weights or algebra.diagonal(1, population.size)
            projection = ProjectionOp(term.source, population.symbol, weights, term.delay)
            projection.location = (term.made_by or origin).location
            self.projections.append(projection)

    def _fresh(self, wish: str) -> str:
        taken = set(self.names)
        name = next(n for i in range(len(taken) + 1) if (n := f"{wish}{i or ''}") not in taken)
        self.names.append(name)
        return name


def network_of(function: FuncOp) -> NetworkOp:
    network = _Converter(function).network()
    network.location = function.location
    return network


def why_no_network(function: FuncOp) -> NmcError | None:
    """The refusal, if a model over time does more than neurons and synapses can."""
    if any(isinstance(op, ssm.SelectiveScanOp) for op in function.walk()):
        return NmcError(
            "a selective scan's decay and input weights change with the input at every step, "
            "while those of neurons and synapses are fixed",
            function,
        )
    constant: set[SSAValue] = set()
    for op in ssm.unpack_model(function)[0].body.ops:
        fixed = [value in constant or bool(nn.constant_value(value)) for value in op.operands]
        if isinstance(op, nn.TensorOp) and all(fixed):
            constant.add(op.result)
        elif why := why_not_linear(op, fixed):
            return NmcError(why, op)
    return None


@dataclass
class _ModelToNetwork(RewritePattern):
    partial: bool

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: FuncOp, rewriter: PatternRewriter, /) -> None:
        if ssm.has_recur(op) and not (self.partial and why_no_network(op)):
            unfuse(op)
            rewriter.replace(op, _Converter(op).network())


@dataclass(frozen=True)
class ConvertSsmToNeuron(Pass):
    """Turn each model function into a network. Linear ops become projections.

    With `partial`, tensor models and steps that do more than neurons can are left as they are.
    """

    name = "convert-ssm-to-neuron"
    needs, leaves = (TENSOR,), (NETWORK,)
    partial: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, _ModelToNetwork(self.partial))
        if not self.partial:
            require_lowered(op, self.name, "nn", "ssm")
