"""Running a module a chunk of time after another."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..dialects.arrays import Tensor
from ..interpreter.execution.executable import Alarms, State
from ..interpreter.execution.pieces import BRIEF, Pace
from ..interpreter.execution.runner import Runner
from ..support.diagnostics import NmcError, UsageError
from .repeating import form_of, repeater


class Stream:
    """A run that keeps its state. All that it gives, joined in time, equals one long run."""

    def __init__(self, runner: Runner, threads: int = 1) -> None:
        if threads < 1:
            raise UsageError(f"expected at least 1 thread, found {threads}")
        self._runner, self._threads = runner, threads
        self.reset()

    @property
    def latency_steps(self) -> int:
        """How many steps the results stay behind the inputs until `flush`."""
        return self._runner.latency

    def reset(self) -> None:
        """Go back to before the first step. The next chunk may have any batch size."""
        self._state: State | None = None
        self._batched = self._flushed = False
        self._held: list[Tensor] = []
        self._alarms = Alarms()
        self._learned: dict[str, Tensor] = {}
        self._form: object = None
        self._slow: object = None
        """The last form of chunk for which there proved to be no quick way."""
        self._again: Callable[[Any], Any] | None = None

    def feed(self, chunk: Any) -> Any:
        """Take the next steps, laid out as for `run`, and give the steps that are ready."""
        if self._again and (answer := self._again(chunk)) is not None:
            return answer
        if self._flushed:
            raise NmcError("this stream has been flushed", hint="call reset() to start again")
        arrays, batched = self._runner.checked(chunk)
        batch = len(arrays[0])
        if self._state and (batched, batch) != (self._batched, self._state.batch):
            raise NmcError(
                f"this stream began with {_batch_text(self._batched, self._state.batch)}, "
                f"found a chunk with {_batch_text(batched, batch)}",
                hint="every chunk needs a time axis; call reset() to start on other samples",
            )
        state = self._state or self._runner.executable.new_state(batch)
        steps, work = arrays[0].shape[1], batch * self._runner.executable.work
        if steps * work <= BRIEF:
            answers = self._advance(arrays, state, 0)
        else:
            spans = Pace(BRIEF // work, steps).spans()
            answers = _joined(
                self._advance([x[:, span] for x in arrays], state, 0) for span in spans
            )
        self._state, self._batched = state, batched
        self._expect_more_like(chunk, state)
        return self._runner.named(answers, batched)

    def _expect_more_like(self, chunk: Any, state: State) -> None:
        """A closed loop feeds small chunks of one form, whose layout need be checked only once."""
        self._again, before, self._form = None, self._form, form_of(chunk)
        is_repeated = self._form == before and self._form not in (None, self._slow)
        if is_repeated and state.tick >= self.latency_steps:
            in_step = partial(self._in_step, start=state.tick)
            self._again = repeater(self._runner, chunk, state, self._threads, self._alarms, in_step)
            self._slow = self._slow if self._again else self._form

    def flush(self) -> Any:
        """End the input, and give the remaining steps."""
        state, self._again = self._state or self._runner.executable.new_state(1), None
        nothing = [np.zeros((state.batch, 0, port.size), np.uint8) for port in self._runner.inputs]
        pending = self._state is not None and not self._flushed
        answers = self._drain(nothing, state) if pending else self._advance(nothing, state, 0)
        self._flushed = True
        return self._runner.named(answers, self._batched)

    def through(self, chunks: Iterable[Any]) -> Iterator[Any]:
        """Feed each chunk in turn and then flush, and give the results as they come."""
        yield from map(self.feed, chunks)
        yield self.flush()

    def finish(self, x: Any) -> tuple[Any, dict[str, Tensor]]:
        """Feed the last chunk and flush. Gives the results of both, joined, and the weights."""
        early, late = self.feed(x), self.flush()
        axis, weights = int(self._batched), self.weights()
        if len(self._runner.outputs) == 1:
            return np.concatenate([early, late], axis), weights
        return {name: np.concatenate([early[name], late[name]], axis) for name in early}, weights

    def weights(self) -> dict[str, Tensor]:
        """What each plastic projection has learned, as [batch, target, source] by name.

        Without a batch axis in the input, there is none here. On a chip they lag as results do,
        until `flush`.
        """
        executable = self._runner.executable
        if not executable.learned:
            raise NmcError("no projection of this model learns", hint="give one a 'plasticity'")
        found = self._learned
        if not found:
            state = self._state
            if state is None or not state.tick:
                raise NmcError("nothing has been learned yet: expected at least one step of input")
            found = {port.name: executable.weights(state, port) for port in executable.learned}
        return {
            port.name: found[port.name] if self._batched else found[port.name][0]
            for port in executable.learned
        }

    def _drain(self, nothing: list[Tensor], state: State) -> list[Tensor]:
        """Run the final ticks of silence, and read weights when their target has finished."""
        executable, end = self._runner.executable, state.tick
        learned, parts = executable.learned if end else (), list[list[Tensor]]()
        for lag in sorted({self.latency_steps, *(port.lag for port in learned)}):
            answers = self._advance(nothing, state, end + lag - state.tick)
            parts += [answers] if lag <= self.latency_steps else []
            for port in (port for port in learned if port.lag == lag):
                self._learned[port.name] = executable.weights(state, port)
        return _joined(parts)

    def _advance(self, arrays: list[Tensor], state: State, silence: int) -> list[Tensor]:
        start = state.tick
        with self._alarms:
            ticks = self._runner.executable.advance(
                arrays, extra_steps=silence, state=state, threads=self._threads
            )
        return self._in_step(ticks, start)

    def _in_step(self, ticks: list[Tensor], start: int) -> list[Tensor]:
        """The results from tick `start` on. Those that lag less than the slowest are held back."""
        answers = [
            y[:, max(0, port.lag - start) :]
            for port, y in zip(self._runner.outputs, ticks, strict=True)
        ]
        for index, held in enumerate(self._held):
            if held.shape[1]:
                answers[index] = np.concatenate([held, answers[index]], axis=1)
        ready = min((y.shape[1] for y in answers), default=0)
        self._held = [y[:, ready:].copy() for y in answers]
        return [y[:, :ready] for y in answers]


def _joined(parts: Iterable[list[Tensor]]) -> list[Tensor]:
    return [np.concatenate(pieces, axis=1) for pieces in zip(*parts, strict=True)]


def _batch_text(batched: bool, batch: int) -> str:
    return f"a batch of {batch}" if batched else "no batch axis"
