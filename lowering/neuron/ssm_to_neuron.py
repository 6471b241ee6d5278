"""Converting a step of tensor ops to populations, and its linear ops to projections."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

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
    Conv,
    Drawn,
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
from ...dialects.neuron.projections import Synapses, stored_rule
from ...dialects.neuron.recorders import before_pooling
from ...dialects.neuron.weights import sparse_module
from ...interpreter.evaluation import keywords_of, known_value
from ...interpreter.kernels import KERNELS
from ...support.diagnostics import NmcError
from ..rewriting import Pass, apply_patterns, require_lowered
from ..tensor.fusion import unfuse
from . import algebra

_WIRING = (
    nn.AddOp | nn.SubOp | nn.ReshapeOp | nn.TransposeOp | nn.SliceOp | nn.BroadcastOp | nn.ConcatOp
)
_STEP_OPS = nn.ConstantOp | ssm.NeuronsOp | ssm.HistoryOp | ssm.YieldOp


def linear_map(op: Operation) -> tuple[SSAValue, Weights] | None:
    """The operand that varies and the weights applied to it, or None if the op is not linear."""
    match op:
        case nn.LinearOp():
            return op.input, _on_each_row(op.input, _constant(op, op.weight))
        case nn.MatmulOp() if len(nn.shape_of(op.rhs)) == 2:
            return op.lhs, _on_each_row(op.lhs, _constant(op, op.rhs).T.copy())
        case nn.Conv2dOp():
            return op.input, convolution(op, nn.shape_of(op.input), _constant(op, op.kernel))
        case nn.SumPool2dOp() | nn.AvgPool2dOp():
            return op.input, pooling(op, nn.shape_of(op.input))
        case nn.MulOp():
            varying, factor = (
                (op.rhs, op.lhs) if known_value(op.lhs) is not None else (op.lhs, op.rhs)
            )
            return varying, broadcasting(varying, nn.shape_of(op.result), _constant(op, factor))
        case nn.DivOp():
            return op.lhs, broadcasting(op.lhs, nn.shape_of(op.result), 1 / _constant(op, op.rhs))
        case nn.TransposeOp() | nn.SliceOp() | nn.BroadcastOp() | nn.GatherOp():
            others = [_constant(op, value) for value in op.operands[1:]]
            size = math.prod(shape := nn.shape_of(op.input))
            sources = KERNELS[op.name](np.arange(size).reshape(shape), *others, **keywords_of(op))
            return op.input, algebra.selection(
                sources.astype(np.int64).ravel(), size, np.ones(sources.size)
            )
        case nn.ReduceSumOp():
            shape = nn.shape_of(op.input)
            targets = np.arange(math.prod(nn.shape_of(op.result))).reshape(nn.shape_of(op.result))
            rows = np.broadcast_to(np.expand_dims(targets, op.dimension), shape)
            return op.input, Sparse.of(_matrix(rows, np.arange(rows.size), targets.size, rows.size))
        case _:
            return None


def operand_maps(op: nn.SubOp | nn.ConcatOp) -> list[Any]:
    """For each operand, the sparse matrix that gives its share of the result."""
    size = math.prod(shape := nn.shape_of(op.result))
    places = np.arange(size).reshape(shape)
    owns = [np.arange(math.prod(own)).reshape(own) for own in map(nn.shape_of, op.operands)]
    if isinstance(op, nn.SubOp):
        return [
            sign * _matrix(places, np.broadcast_to(own, shape), size, own.size)
            for sign, own in zip((1, -1), owns, strict=True)
        ]
    ends = np.cumsum([own.shape[op.dimension] for own in owns])
    parts = np.split(places, ends[:-1], op.dimension)
    return [_matrix(part, own, size, own.size) for part, own in zip(parts, owns, strict=True)]


def _matrix(rows: Tensor, columns: Tensor, *shape: int) -> Any:
    ones = np.ones(rows.size, np.float32)
    return sparse_module().csr_array((ones, (rows.ravel(), columns.ravel())), shape)


def why_not_linear(op: Operation, fixed: Sequence[bool]) -> str | None:
    """Why an op of a step is no part of a network. `fixed` says which operands are constants."""
    if isinstance(op, nn.LinearOp | nn.Conv2dOp | nn.DivOp | nn.GatherOp | nn.MulOp | nn.MatmulOp):
        weights = fixed[1] or (isinstance(op, nn.MulOp) and fixed[0])
        if not weights or (isinstance(op, nn.MatmulOp) and len(nn.shape_of(op.rhs)) > 2):
            return f"synapses have fixed weights; expected {op.name} to take an nn.constant"
        return None
    known = isinstance(op, _WIRING | _STEP_OPS | nn.PoolOp | nn.SoftmaxOp | nn.ReduceSumOp)
    return None if known else f"{op.name} has no counterpart among neurons and synapses"


def broadcasting(value: SSAValue, shape: Shape, factors: Tensor | float = 1) -> Weights:
    own = nn.shape_of(value)
    sources = np.broadcast_to(np.arange(math.prod(own)).reshape(own), shape).ravel()
    return algebra.selection(sources, math.prod(own), np.broadcast_to(factors, shape).ravel())


def _on_each_row(value: SSAValue, matrix: Tensor) -> Weights:
    if (rows := math.prod(nn.shape_of(value)[:-1])) == 1:
        return algebra.dense(matrix)
    sparse = sparse_module()
    return Sparse.of(sparse.kron(sparse.eye_array(rows, dtype=np.float32), matrix))


def as_image(shape: Shape) -> Shape:
    """The shape as channels, rows and columns, with all leading axes as channels."""
    return math.prod(shape[:-2]), *shape[-2:]


def convolution(op: nn.Conv2dOp, shape: Shape, kernel: Tensor) -> Conv:
    """A convolution as weights, in which each image in `shape` has groups of its own."""
    images = math.prod(shape[:-3])
    kernels = np.tile(kernel, (images, 1, 1, 1))
    return Conv.of(kernels, as_image(shape), op.window, images * op.groups.value.data)


def pooling(op: nn.PoolOp, shape: Shape) -> Conv:
    """A sum or average pooling as the weights of a convolution."""
    taps, image = op.window.size, as_image(shape)
    weight = 1 / math.prod(taps) if isinstance(op, nn.AvgPool2dOp) else 1
    return Conv.of(np.full((image[0], 1, *taps), weight, np.float32), image, op.window, image[0])


def _constant(op: Operation, value: SSAValue) -> Tensor:
    if (constant := known_value(value)) is None:
        raise NmcError(
            f"synapses have fixed weights; expected {op.name} to take an nn.constant", op
        )
    return constant


@dataclass(frozen=True)
class _Term:
    source: str
    delay: int = 0
    weights: Weights | None = None
    made_by: Operation | None = None
    delays: Weights | None = None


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
        self.names = Counter([*self.inputs, *(op.layer.data for op in self.layers)])
        self.numbers: dict[str, Iterator[int]] = {}

    def network(self) -> NetworkOp:
        for op in self.layers:
            if self.names[op.layer.data] > 1:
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
        if isinstance(op := value.owner, ssm.NeuronsOp):
            for variable, state in zip(op.model.states(op.params), op.next_states, strict=True):
                if state is value:
                    return ProbeOp(port, op.layer.data, variable)
        return OutputOp(port, self._as_source(value, self.recur, port), nn.shape_of(value) or (1,))

    def _name_fed_back_states(self) -> dict[str, SSAValue]:
        """Read each plain state as a source one step ago. Gives the sums still to be made."""
        owned: set[SSAValue] = set()
        following = dict[SSAValue, SSAValue](
            zip(self.recur.states, self.recur.next_states, strict=True)
        )
        for op in self.recur.body.ops:
            if isinstance(op, ssm.NeuronsOp | ssm.HistoryOp):
                for state, result in zip(op.states, op.results[1:], strict=True):
                    if following.get(state) is not result:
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
            case ssm.DelayedLinearOp() if isinstance(op.weights, Drawn):
                self.forms[op.output] = self._synapses(op, stored_rule(op.weights, op.delays))
            case ssm.DelayedLinearOp():
                self.forms[op.output] = self._synapses(
                    op, Synapses.of(op.weights, op.delays).stored(op.weights.shape)
                )
            case ssm.NeuronsOp():
                population = PopulationOp(op.layer.data, nn.shape_of(op.input), op.model, op.params)
                self._connect(population, [self._form(value, op) for value in op.inputs], op)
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
        each = np.arange(math.prod(nn.shape_of(op.input)))
        ones, steps = np.ones(each.size, np.float32), np.broadcast_to(steps, each.size)
        return self._synapses(op, Synapses(each, each, ones, steps).stored([each.size] * 2))

    def _synapses(self, op: ssm.HistoryOp, own: Mapping[str, Any]) -> _Affine:
        terms = self._weighted(op.input, own["weights"], op).terms
        return _Affine(
            tuple(replace(t, delay=t.delay + own["delay"], delays=own["delays"]) for t in terms)
        )

    def _as_source(self, value: SSAValue, user: Operation, wish: str = "sum") -> str:
        if (name := self._form(value, user).alias) is None:
            self._add_sum(name := self._fresh(wish), value, user)
            self.forms[value] = _Affine((_Term(name),))
        return name

    def _add_sum(self, name: str, value: SSAValue, user: Operation) -> None:
        shape: Shape = nn.shape_of(value) or (1,)
        maker = value.owner if isinstance(value.owner, Operation) else user
        self._connect(PopulationOp(name, shape, Sum()), [self._form(value, user)], maker)

    def _connect(
        self, population: PopulationOp, inputs: Sequence[_Affine], origin: Operation
    ) -> None:
        population.location = origin.location
        for receptor, form in enumerate(inputs):
            for term in (*form.terms, *self._biased(population, form.bias, origin)):
                weights = term.weights or algebra.diagonal(1, population.size)
                projection = ProjectionOp(
                    term.source, population.symbol, weights, term.delay, receptor=receptor
                )
                projection.location = (term.made_by or origin).location
                projection.delays = term.delays
                self.projections.append(projection)
        self.sources.append(population)

    def _biased(self, op: PopulationOp, bias: Tensor | None, origin: Operation) -> list[_Term]:
        """Add a bias to the neurons' own. If they have none, give a source that brings it."""
        if bias is None or not bias.any():
            return []
        if "bias" in op.model.OPTIONAL:
            params = op.params | {"bias": Array.per_neuron(op.param("bias") + bias)}
            op.set_params(**{key: array.values for key, array in params.items()})
            return []
        source = PopulationOp(self._fresh("bias"), op.signal.shape, Sum())
        self._connect(source, [_Affine((), bias)], origin)
        return [_Term(source.symbol)]

    def _fresh(self, wish: str) -> str:
        numbers = self.numbers.setdefault(wish, itertools.count())
        name = next(n for i in numbers if (n := f"{wish}{i or ''}") not in self.names)
        self.names[name] = 1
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
