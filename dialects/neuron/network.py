"""The op that holds a network, the checks that its parts fit, and its projections that learn."""

from __future__ import annotations

import graphlib
import math
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from xdsl.dialects.builtin import FloatAttr, ModuleOp, StringAttr, SymbolRefAttr, f32, f64
from xdsl.ir import Block, Operation, Region
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, region_def, traits_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import NoTerminator, SymbolOpInterface, SymbolTable
from xdsl.utils.exceptions import VerifyException

from ...support.diagnostics import NmcError, is_slip, suggest
from .. import syntax
from ..arrays import Tensor, format_number, parse_real
from ..syntax import shape_text
from .drawn import Drawn
from .models import BINARY, OUTPUT, Signal
from .projections import LABEL, Projection
from .recorders import OutputOp, Recorder, Result, Transform
from .rules import FLOAT_RULES, Rule
from .sources import PACE, InputOp, Population, Source
from .weights import Conv, Sparse

_Op = TypeVar("_Op")

UNSUPPORTED = "UNSUPPORTED_PLASTICITY"


def check_step(dt: FloatAttr) -> None:
    if not 0 < dt.value.data < math.inf:
        raise VerifyException(f"expected dt above 0, found {dt.value.data}")


def print_step(printer: Printer, dt: FloatAttr) -> None:
    printer.print_string(f" dt {format_number(dt.value.data)}")


def parse_step(parser: AttrParser) -> float:
    parser.parse_keyword("dt")
    return parse_real(parser)


def fresh_name(wish: str, taken: Container[str]) -> str:
    name, count = wish, 1
    while name in taken:
        count += 1
        name = f"{wish}{count}"
    return name


@irdl_op_definition
class NetworkOp(IRDLOperation):
    """Inputs, populations, projections and outputs, stepped every `dt` seconds.

    Order does not matter: within a step, a population runs after those that feed it undelayed.
    """

    name = "neuron.network"
    sym_name = prop_def(StringAttr)
    dt = prop_def(FloatAttr)
    body = region_def("single_block")
    traits = traits_def(SymbolOpInterface(), SymbolTable(), NoTerminator())

    def __init__(self, name: str, dt: float, ops: Iterable[Operation] = ()) -> None:
        properties = {"sym_name": StringAttr(name), "dt": FloatAttr(dt, f64)}
        super().__init__(properties=properties, regions=[Region(Block(ops))])

    def all(self, kind: type[_Op]) -> list[_Op]:
        # Passes ask for every layer, so this avoids xDSL's iterator and `isinstance` on an ABC.
        ops, op = list[Any](), self.body.block.first_op
        while op is not None:
            ops.append(op)
            op = op._next_op  # pyright: ignore[reportPrivateUsage]
        classes = {each for each in set(map(type, ops)) if issubclass(each, kind)}
        return [op for op in ops if type(op) in classes] if classes else []

    @property
    def sources(self) -> dict[str, Source]:
        return {op.symbol: op for op in self.all(Source)}

    def source(self, name: str) -> Source:
        """`sources[name]`, without a walk of the network while that source stays in it."""
        op: Source | None = vars(self).get("_sources", {}).get(name)
        if op is None or op.parent_op() is not self or op.symbol != name:
            vars(self)["_sources"] = sources = self.sources
            return sources[name]
        return op

    @property
    def first_result(self) -> Result | None:
        op: Result | None = vars(self).get("_first_result")
        if op is None or op.parent_op() is not self or isinstance(op.prev_op, Result):
            op = vars(self)["_first_result"] = next(iter(self.all(Result)), None)
        return op

    @property
    def latency(self) -> int:
        """The ticks from an input step to the last output that answers it."""
        sources = self.sources
        return max((sources[op.watched].lag for op in self.all(OutputOp)), default=0)

    def incoming(self) -> dict[str, list[Projection]]:
        by_target: dict[str, list[Projection]] = {name: [] for name in self.sources}
        for op in self.all(Projection):
            by_target[op.post].append(op)
        return by_target

    def into(self, name: str) -> list[Projection]:
        """The projections into one source, as they are now. `incoming` is quicker for all."""
        return [op for op in self.all(Projection) if op.post == name]

    def out_of(self, name: str) -> list[Projection]:
        return [op for op in self.all(Projection) if op.pre == name]

    def outgoing(self) -> dict[str, list[Projection]]:
        by_source: dict[str, list[Projection]] = {name: [] for name in self.sources}
        for op in self.all(Projection):
            by_source[op.pre].append(op)
        return by_source

    @property
    def rules(self) -> list[Projection]:
        """The projections whose synapses have not been drawn."""
        return [op for op in self.all(Projection) if isinstance(op.weights, Drawn)]

    def draw_synapses(self) -> None:
        for op in self.rules:
            op.draw()

    def pace(self) -> None:
        """Give it the input `PACE` if it has no other."""
        if not self.all(InputOp):
            (port := InputOp(PACE, Signal.of((1,), BINARY))).location = self.location
            Rewriter.insert_op(port, InsertPoint.at_start(self.body.block))

    def fresh_name(self, wish: str) -> str:
        return fresh_name(wish, self.sources)

    def step_order(self) -> list[Source]:
        """The sources, each after those that feed it within a step."""
        sources = self.sources
        feeds = {
            post: [op.pre for op in ops if not op.delay] for post, ops in self.incoming().items()
        } | {op.symbol: [op.watched] for op in self.all(Transform)}
        try:
            return [sources[name] for name in graphlib.TopologicalSorter(feeds).static_order()]
        except graphlib.CycleError as error:
            loop: list[str] = error.args[1]
            raise NmcError(
                f"the loop {' -> '.join(loop)} has no delay; expected at least one step",
                sources[loop[0]],
            ) from None

    def verify_(self) -> None:
        check_step(self.dt)
        sources = self.sources

        def find(name: str, user: Operation) -> Source:
            if name not in sources:
                raise NmcError(f"@{name} is not defined", user, hint=suggest(name, sources))
            return sources[name]

        for op in self.all(Projection):
            _check_projection(op, find(op.pre, op), find(op.post, op))
        for op in self.all(Transform):
            _check_transform(op, find(op.watched, op))
        ports: set[str] = set()
        for op in self.all(Result):
            if op.port in ports:
                raise NmcError(f"a second result is called '{op.port}'", op)
            ports.add(op.port)
            _check_recorder(op, find(op.watched, op))
        if not sources:
            raise VerifyException("expected at least one neuron.input or population")
        self.step_order()
        for kind in {op.name: op for op in self.all(Population)}.values():
            kind.verify_network(self)

    def verify_as_written(self) -> None:
        sources = self.sources
        for op in self.body.walk():
            if op.dialect_name() in ("nn", "ssm", "arith", "math"):
                raise NmcError(f"{op.name} cannot stand in a network", op)
            named = op.properties.get("source") if op.dialect_name() == "core" else None
            if isinstance(named, SymbolRefAttr) and (name := named.string_value()) not in sources:
                raise NmcError(f"@{name} is not defined", op, hint=suggest(name, sources))
        for op in self.all(Projection):
            # Any other name is left for a target to refuse.
            kind = op.rule_name or ""
            if kind not in FLOAT_RULES and any(is_slip(kind, rule) for rule in FLOAT_RULES):
                raise _no_rule(op, kind)
        _check_tiers(self)
        shows = self.all(Result) or any(op.is_plastic for op in self.all(Projection))
        if not shows and isinstance(self.parent_op(), ModuleOp):
            last = self.step_order()[-1]
            output = f'neuron.output "output" = @{last.symbol} : <{shape_text(last.signal.shape)}>'
            message = f"@{self.sym_name.data} has no output"
            raise NmcError(message, self, hint=f"add one, such as: {output}")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name.data)
        print_step(printer, self.dt)
        syntax.print_extra(printer, self)
        printer.print_string(" ")
        printer.print_region(self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = cls(parser.parse_symbol_name().data, parse_step(parser))
        op.attributes = syntax.parse_extra(parser)
        syntax.parse_body(parser, op.body)
        return op


def _check_tiers(network: NetworkOp) -> None:
    populations, sources = network.all(Population), network.sources
    is_timed = any(op.tier is not None for op in populations)
    for op in populations:
        if op.tier is None and (is_timed or op.NEEDS_TIER):
            why = "other populations have one" if is_timed else f"{op.name} needs one"
            feeding = (sources[edge.pre] for edge in network.into(op.symbol))
            likely = max((source.lag + 1 for source in feeding if source is not op), default=0)
            hint = f"after its type, give the tick of its step 0, such as 'tier {likely}'"
            raise NmcError(f"@{op.symbol} has no tier, but {why}", op, hint=hint)


def _no_rule(op: Projection, kind: str) -> NmcError:
    message = f"there is no learning rule '{kind}'"
    return NmcError(message, op, code=UNSUPPORTED, hint=suggest(kind, FLOAT_RULES))


def _check_projection(op: Projection, pre: Source, post: Source) -> None:
    if not isinstance(post, Population):
        raise NmcError(
            "expected a population as the target, found "
            f"{'the input' if isinstance(post, InputOp) else post.name} @{op.post}",
            op,
        )
    if not 0 <= op.receptor < len(inputs := post.model.inputs):
        raise NmcError(
            f"expected a receptor in 0..{len(inputs) - 1}, since @{op.post} receives "
            f"{', '.join(inputs)}; found {op.receptor}",
            op,
        )
    if op.weights.shape != (post.size, pre.size):
        raise NmcError(
            f"expected {post.size}x{pre.size} weights from @{op.pre} to @{op.post}, "
            f"found {shape_text(op.weights.shape)}",
            op,
        )
    try:
        op.verify_delays()
    except VerifyException as error:
        raise NmcError(str(error), op) from None
    if f32 != post.model.NUMBER and not (op.weights.is_integer and pre.signal.range):
        raise NmcError(
            f"@{op.post} sums whole numbers; found {op.weights.values.dtype} weights "
            f"on {pre.signal.text}",
            op,
        )
    if post.model.ACCUMULATOR and op.exponent < 0:
        raise NmcError(
            f"@{op.post} adds its synapses one by one, so expected an exponent of 0 or more, "
            f"found {op.exponent}",
            op,
        )


def _check_transform(op: Transform, source: Source) -> None:
    if math.prod(op.operand_shape) != source.size:
        shape = shape_text(op.operand_shape)
        raise NmcError(f"@{op.watched} has {source.size} elements, found shape {shape}", op)
    if not op.signal.holds(source.signal):
        raise NmcError(f"@{op.watched} gives {source.signal.text}, found {op.signal.text}", op)


def _check_recorder(op: Recorder, source: Source) -> None:
    if isinstance(op, OutputOp) and math.prod(op.shape) != source.size:
        raise NmcError(
            f"@{op.watched} has {source.size} elements, found shape {shape_text(op.shape)}", op
        )
    if op.variable != OUTPUT:
        known = (
            list(source.model.step(source.params).results)
            if isinstance(source, Population)
            else [OUTPUT]
        )
        if op.variable not in known:
            raise NmcError(
                f"@{op.watched} has no variable '{op.variable}'",
                op,
                hint=suggest(op.variable, known),
            )


@dataclass(frozen=True, eq=False)
class Learner:
    """A projection with its rule, the `name` of its weights, and what rewards its target."""

    op: Projection
    rule: Rule
    name: str
    rewards: tuple[Projection, ...]

    def synapses(self) -> tuple[Tensor, Tensor, Tensor]:
        """The source, target and first weight of each, by rising source and then target.

        Every entry of a dense matrix is a synapse, and every stored entry of a sparse one.
        """
        weights = self.op.weights
        if not isinstance(weights, Sparse):
            sources, targets = np.indices(weights.shape[::-1], np.int32).reshape(2, -1)
            return sources, targets, weights.values.T.reshape(-1)
        rows = np.arange(weights.shape[0], dtype=np.int32).repeat(np.diff(weights.starts.values))
        order = np.argsort(weights.sources.values, kind="stable")
        return weights.sources.values[order], rows[order], weights.values[order]


def learners_of(network: NetworkOp) -> list[Learner]:
    """The projections that learn. This, and not the verifier, refuses a rule that cannot run."""
    plastic = [op for op in network.all(Projection) if op.is_plastic]
    sources, found = network.sources, dict[str, Learner]()
    for op in plastic:
        if (kind := op.rule_name) is None:
            continue
        if (rule := op.rule) is None:
            raise _no_rule(op, kind)
        target = sources[op.post]
        assert isinstance(target, Population)
        rewards = tuple(edge for edge in plastic if edge.is_reward and edge.post == op.post)
        _check(op, rule, target, bool(rewards))
        name = wish = getattr(op.attributes.get(LABEL), "data", f"{op.pre}->{op.post}")
        count = 1
        while name in found:
            name = f"{wish}#{(count := count + 1)}"
        found[name] = Learner(op, rule, name, rewards if rule.REWARDED else ())
    return list(found.values())


def _check(op: Projection, rule: Rule, target: Population, rewarded: bool) -> None:
    def refusal(but: str, hint: str | None = None) -> NmcError:
        message = f"'{op.post}' learns by {rule.KIND}, but {but}"
        return NmcError(message, op, code=UNSUPPORTED, hint=hint)

    if target.signal.range is None:
        raise refusal("never fires", "plastic weights must feed spiking neurons directly")
    if isinstance(op.weights, Conv):
        raise refusal("a convolution shares its weights")
    if rule.NUMBER != target.model.NUMBER:
        raise refusal(f"the rule counts in {rule.NUMBER} and the neurons in {target.model.NUMBER}")
    if rule.REWARDED and not rewarded:
        raise refusal("has no reward", "name its source as 'reward'")
    (low, high), (least, most) = op.weights.array.bounds, rule.bounds
    if op.weights.values.size and (low < least or high > most):
        raise refusal(f"its weights span {low:g}..{high:g}, beyond the bounds {least:g}..{most:g}")
