"""What every engine provides: functions, executables over time, and overflow warnings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, Token
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import NetworkOp, Population
from ...dialects.ports.networks import Port
from ...support.diagnostics import NmcError, UsageError, log
from .inputs import as_counts, on_copies, require_same_steps
from .sparse import Listed, Signal, frames

Function: TypeAlias = Callable[[Sequence[Tensor], int], list[Tensor]]
"""Maps a float32 [samples, *shape] array per input, and a number of threads, to one per output."""

LAST_TICK = 2**24
"""An overflow is coded as this less its tick, so the earliest is greatest and 0 is none."""
_listener = ContextVar["Alarms | None"]("alarms", default=None)
_first_sample = ContextVar("first_sample", default=0)


@dataclass(eq=False)
class State:
    """All that a batch of samples remembers after `tick` ticks. `memory` is the engine's own."""

    owner: "Executable"
    batch: int
    memory: Any
    tick: int = 0


class Bound(NamedTuple):
    """Advances one state over whatever some arrays hold. The caller counts the state's ticks."""

    advance: Callable[[Any], bool]
    """Copies its argument into the buffer first. It gives False, and does not advance, unless that
    is a contiguous array like the buffer, and all values of the guard are then in order."""
    results: list[Tensor] | None
    """The arrays that it fills, if it gives frames."""
    answers: Callable[[], list[Tensor]]
    """Or call this, once after each advance, for arrays of its own."""


class Executable(ABC):
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    learned: tuple[Port, ...] = ()
    """The weights of each projection that learns."""
    work: int = 0
    """At most about so many products make a tick, if it runs them where Ctrl-C is not heard."""
    reads_lists: bool = False
    """It takes a list of events as it is, and not as frames."""
    lists: bool = False
    """It runs best on lists of events, whatever is asked of it."""
    resumes: bool = True
    """It can keep a state."""

    @abstractmethod
    def _new_memory(self, batch: int) -> Any: ...

    @abstractmethod
    def _advance(
        self, inputs: Sequence[Tensor], ticks: int, state: State | None, threads: int
    ) -> list[Tensor]:
        """Map contiguous uint8 or float32 [batch, steps, wires] to [batch, ticks, wires]."""

    def _advance_listed(
        self, inputs: Sequence[Signal], ticks: int, state: State | None, threads: int
    ) -> Sequence[Signal]:
        """The same, for an engine that can take and give signals as lists."""
        return self._advance([*map(frames, inputs)], ticks, state, threads)

    def synapses(self, state: State, name: str) -> Tensor:
        """The [batch, wires] weights of one of `learned`, as they are stored after some ticks."""
        raise KeyError(name)

    def weights(self, state: State, port: Port) -> Tensor:
        """One of `learned` as [batch, target, source], in the source model's units."""
        assert port.origin is not None
        whole, unit = np.zeros((state.batch, port.size), np.float32), port.origin.unit
        whole[:, port.origin.indices] = self.synapses(state, port.name)[:, : port.wires] * unit
        return whole.reshape(state.batch, *port.shape)

    def new_state(self, batch: int) -> State:
        """The state before tick 0."""
        return State(self, batch, self._new_memory(batch))

    def new_run(self, batch: int, listed: bool) -> State:
        """The same for a few samples that advance far at a time, and may take more memory."""
        return self.new_state(batch)

    def bind(
        self,
        inputs: Sequence[Tensor],
        buffer: Tensor,
        guard: Tensor,
        state: State,
        threads: int,
        alarms: "Alarms",
    ) -> Bound | None:
        """A quick way to call `_advance` on the same arrays again and again, if there is one.

        `buffer` is the first of them, in the user's shape. `guard` has four rows of f32: values,
        the least and the most that each may be, and a number whose addition must not round it.
        """
        return None

    def advance(
        self,
        inputs: Sequence[Tensor],
        *,
        extra_steps: int = 0,
        state: State | None = None,
        threads: int = 1,
    ) -> list[Tensor]:
        """Run over one [batch, steps, ...] array per input, then `extra_steps` of silence.

        Gives a float32 [batch, ticks, size] array per result, with no lag trimmed. A given state is
        continued, and updated in place. Values are taken to lie in their port's range.
        """
        answers = self.advance_signals(inputs, extra_steps, state, threads, listed=False)
        return cast(list[Tensor], answers)

    def advance_signals(
        self,
        inputs: Sequence[Signal],
        extra_steps: int,
        state: State | None,
        threads: int,
        *,
        listed: bool,
    ) -> list[Signal]:
        """As `advance`. With `listed`, any input may be a list, and so may any result."""
        if threads < 1:
            raise UsageError(f"expected at least 1 thread, found {threads}")
        if extra_steps < 0:
            raise UsageError(f"expected extra_steps of at least 0, found {extra_steps}")
        if len(inputs) != len(self.inputs):
            raise NmcError(f"expected {len(self.inputs)} inputs, found {len(inputs)}")
        wires: list[Any] = list(map(_to_wires, self.inputs, inputs))
        batch, steps = wires[0].shape[:2]
        if len(wires) > 1:
            require_same_steps(self.inputs, wires)
        if state is not None and state.owner is not self:
            raise NmcError("this state belongs to another program")
        if state is not None and state.batch != batch:
            raise NmcError(f"the state holds {state.batch} samples, found a batch of {batch}")
        ticks = steps + extra_steps
        if not (batch and ticks):
            return [np.zeros((batch, ticks, port.size), np.float32) for port in self.outputs]
        results = (self._advance_listed if listed else self._advance)(wires, ticks, state, threads)
        if state is not None:
            state.tick += ticks
        return list(map(from_wires, self.outputs, results))


class Interpreter(Executable, ABC):
    """An executable in numpy, which always has a state, and writes into the arrays it is given."""

    @abstractmethod
    def _run(
        self, inputs: Sequence[Tensor], ticks: int, state: State, results: list[Tensor]
    ) -> None:
        """Fill a [batch, ticks, wires] array per result. The inputs may end before the ticks do."""

    @np.errstate(all="ignore")
    def _advance(
        self, inputs: Sequence[Tensor], ticks: int, state: State | None, threads: int
    ) -> list[Tensor]:
        batch = len(inputs[0])
        results = [np.empty((batch, ticks, port.wires), np.float32) for port in self.outputs]
        self._run(inputs, ticks, state or self.new_state(batch), results)
        return results


def _to_wires(port: Port, x: Signal) -> Signal:
    if isinstance(x, Listed):
        return _to_wires(port, frames(x)) if port.copies or port.unit else x
    shape = x.shape
    if len(shape) < 2 or x.size != shape[0] * shape[1] * port.size:
        raise NmcError(f"expected '{port.name}' as [batch, time, {port.size}], found {list(shape)}")
    x = as_counts(port, x)
    if port.copies:
        x = on_copies(x, port.copies, as_bits=bool(port.unit))
    if (kind := x.dtype.char) == "?":
        x = x.view(np.uint8)
    x = np.ascontiguousarray(x) if kind in "?B" else np.require(x, np.float32, ("C", "ALIGNED"))
    return x if x.shape[2:] == (port.wires,) else x.reshape(shape[0], shape[1], port.wires)


def from_wires(port: Port, values: Any) -> Any:
    """A result as frames or as a list, in the source model's units and neurons."""
    if port.origin is None:
        return values
    if isinstance(values, Listed):
        rows, wires = np.divmod(values.cells, port.wires)
        cells = rows * port.size + port.origin.indices[wires]
        return replace(values, shape=(*values.shape[:2], port.size), cells=cells)
    whole = np.full((*values.shape[:2], port.size), np.nan, np.float32)
    whole[..., port.origin.indices] = values * port.origin.unit + port.origin.offset
    return whole


class Alarms:
    """Collects the overflows of the runs in its `with` blocks, and warns once for each layer.

    The compiler's own runs, as for calibration, have none and so are quiet.
    """

    def __init__(self) -> None:
        self._warned: set[str] = set()
        self.raised: dict[str, tuple[int, int]] = {}
        self._token: Token[Alarms | None] | None = None

    def __enter__(self) -> None:
        self._token = _listener.set(self)

    def __exit__(self, *error: object) -> None:
        assert self._token is not None
        _listener.reset(self._token)
        while self.raised:
            subject = min(self.raised, key=self.raised.__getitem__)
            step, sample = self.raised.pop(subject)
            if subject not in self._warned:
                self._warned.add(subject)
                log.warning(
                    "warning: %s left its range at step %d of sample %d, so the results may "
                    "differ from the model's; `nmc verify` shows by how much",
                    *(subject, step, sample),
                )


def watched_in(network: NetworkOp) -> list[Population]:
    return [op for op in network.all(Population) if op.model.FAULTS]


def report(op: Population, codes: Tensor, steps: int) -> None:
    """Raise an alarm for the earliest overflow in `codes`, if it lies within the input's steps."""
    sample = int(codes.argmax())
    if codes[sample] and (step := max(0, LAST_TICK - int(codes[sample]) - op.lag)) < steps:
        raise_alarm(f"{op.model.HOLDS} '{op.symbol}'", step, sample)


@contextmanager
def counting_samples_from(first: int) -> Generator[None]:
    """For the alarms of a part of a batch."""
    token = _first_sample.set(first)
    try:
        yield
    finally:
        _first_sample.reset(token)


def raise_alarm(subject: str, step: int, sample: int) -> None:
    if alarms := _listener.get():
        sample += _first_sample.get()
        alarms.raised[subject] = min(alarms.raised.get(subject, (step, sample)), (step, sample))
