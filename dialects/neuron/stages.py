"""Programs of several networks, some on a chip and some on the host."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Self, TypeVar

from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import Block, Operation, Region
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, region_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoTerminator, SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from ...support.diagnostics import NmcError, suggest
from .. import syntax
from .network import NetworkOp
from .recorders import OutputOp, Result
from .signal import Range, Signal
from .sources import InputOp, Source
from .transforms import before_pooling

_HOST, _REASON = "host", "reason"
_Op = TypeVar("_Op")


def runs_on_host(network: NetworkOp) -> bool:
    return _HOST in network.attributes


def move_to_host(network: NetworkOp) -> None:
    network.attributes[_HOST] = UnitAttr()


def reason_of(network: NetworkOp) -> str | None:
    """Why the network is a stage of its own."""
    reason = network.attributes.get(_REASON)
    return reason.data if isinstance(reason, StringAttr) else None


def give_reason(network: NetworkOp, reason: str) -> None:
    network.attributes[_REASON] = StringAttr(reason)


def buffer_port(name: str) -> str:
    """The name of the output by which a stage fills the buffer `name`."""
    return f"@{name}"


@irdl_op_definition
class BufferOp(Source):
    """Holds a signal between stages.

    One stage fills @name with an output called "@name", and later ones read it as an input @name.
    """

    name = "neuron.buffer"

    def __init__(self, name: str, signal: Signal) -> None:
        super().__init__(properties={"sym_name": StringAttr(name), "signal": signal})

    def verify_(self) -> None:
        if not isinstance(self.parent_op(), StagesOp):
            raise VerifyException("expected to stand in a neuron.stages")

    def print(self, printer: Printer) -> None:
        self.print_head(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls(*cls.parse_head(parser))


@irdl_op_definition
class ResultOp(IRDLOperation):
    """Gives a stage's output or probe its place among the results. Unlisted ones come last."""

    name = "neuron.result"
    label = prop_def(StringAttr)
    assembly_format = "$label attr-dict"

    @classmethod
    def of(cls, label: str) -> Self:
        return cls.create(properties={"label": StringAttr(label)})


@irdl_op_definition
class StagesOp(IRDLOperation):
    """A model as networks that run one after another, with its inputs, buffers and results."""

    name = "neuron.stages"
    sym_name = prop_def(StringAttr)
    body = region_def("single_block")
    traits = traits_def(SymbolOpInterface(), NoTerminator())

    def __init__(self, name: str, ops: Iterable[Operation] = ()) -> None:
        super().__init__(properties={"sym_name": StringAttr(name)}, regions=[Region(Block(ops))])

    def all(self, kind: type[_Op]) -> list[_Op]:
        return [op for op in self.body.block.ops if isinstance(op, kind)]

    @property
    def networks(self) -> list[NetworkOp]:
        return self.all(NetworkOp)

    @property
    def result_names(self) -> list[str]:
        inner = {buffer_port(op.symbol) for op in self.all(BufferOp)}
        given = [op.port for net in self.networks for op in net.all(Result) if op.port not in inner]
        return list(dict.fromkeys([*(op.label.data for op in self.all(ResultOp)), *given]))

    def timing(self) -> tuple[list[int], dict[str, int]]:
        """The tick of each stage's step 0, and the tick at which each of their results gives it."""
        starts: list[int] = []
        lags: dict[str, int] = {}
        buffers = {op.symbol for op in self.all(BufferOp)}
        for network in self.networks:
            sources = network.sources
            read = (op.symbol for op in network.all(InputOp) if op.symbol in buffers)
            starts.append(max((lags[buffer_port(name)] for name in read), default=0))
            lags |= {op.port: starts[-1] + sources[op.watched].lag for op in network.all(Result)}
        return starts, lags

    @property
    def latency(self) -> int:
        """The ticks from an input step to the last output that answers it."""
        lags, names = self.timing()[1], self.result_names
        outputs = (op.port for network in self.networks for op in network.all(OutputOp))
        return max((lags[port] for port in outputs if port in names), default=0)

    def input_ranges(self) -> dict[str, Range | None]:
        """What each input may carry, so that every stage that reads it, even pooled, can."""
        ranges = {op.symbol: op.signal.range for op in self.all(InputOp)}
        roots = {name: name for name in ranges}
        for network in self.networks:
            sources = network.sources
            for op in network.all(InputOp):
                if op.symbol in roots and op.clipped is None and (own := op.given.range):
                    low, high = ranges[roots[op.symbol]] or own
                    ranges[roots[op.symbol]] = max(low, own[0]), min(high, own[1])
            for name, source in sources.items():
                if (first := before_pooling(source, sources).symbol) in roots:
                    roots[name] = roots[first]
        return ranges

    def verify_(self) -> None:
        for op in self.body.block.ops:
            if not isinstance(op, InputOp | BufferOp | NetworkOp | ResultOp):
                raise NmcError(
                    f"expected inputs, buffers, networks and results, found {op.name}", op
                )
        if not self.networks or not self.all(InputOp):
            raise VerifyException("expected at least one neuron.input and one neuron.network")
        if len(steps := {network.dt.value.data for network in self.networks}) > 1:
            raise VerifyException(f"expected one dt in all stages, found {sorted(steps)}")
        names: set[str] = set()
        for op in self.all(Source):
            if op.symbol in names:
                raise NmcError(f"a second input or buffer is called @{op.symbol}", op)
            names.add(op.symbol)
        ports = self._check_flow()
        for op in self.all(BufferOp):
            if buffer_port(op.symbol) not in ports:
                raise NmcError(f"no stage fills the buffer @{op.symbol}", op)
        for op in self.all(ResultOp):
            if (label := op.label.data) not in ports:
                raise NmcError(f"no stage gives '{label}'", op, hint=suggest(label, ports))

    def _check_flow(self) -> set[str]:
        """Check what each stage reads and fills. Gives the names of all their results."""
        ready = {op.symbol: op.signal for op in self.all(InputOp)}
        buffers = {buffer_port(op.symbol): op for op in self.all(BufferOp)}
        ports: set[str] = set()
        for network in self.networks:
            for op in network.all(InputOp):
                if (held := ready.get(op.symbol)) is None:
                    raise NmcError(
                        f"expected @{op.symbol} to be an input, or a buffer that an earlier "
                        "stage fills",
                        op,
                    )
                # A chip's input narrows a real signal, and a run then enforces that range.
                narrows = op.clipped is not None or held.range is None
                if held.size != op.given.size or not (narrows or op.given.holds(held)):
                    raise NmcError(f"@{op.symbol} carries {held.text}, found {op.given.text}", op)
            for op in network.all(Result):
                if op.port in ports:
                    raise NmcError(f"a second result is called '{op.port}'", op)
                ports.add(op.port)
                if buffer := buffers.get(op.port):
                    found = network.sources[op.watched].signal
                    size = math.prod(op.shape) if isinstance(op, OutputOp) else None
                    if size != buffer.size or not buffer.signal.holds(found):
                        raise NmcError(
                            f"expected an output of {buffer.signal.text} for the buffer "
                            f"@{buffer.symbol}, found {op.name} of {found.text}",
                            op,
                        )
                    ready[buffer.symbol] = buffer.signal
        return ports

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name.data)
        syntax.print_extra(printer, self)
        printer.print_string(" ")
        printer.print_region(self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = cls(parser.parse_symbol_name().data)
        op.attributes = syntax.parse_extra(parser)
        syntax.parse_body(parser, op.body)
        return op
