"""Running the stages of a hybrid program as one executable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.neuron import BufferOp, InputOp, NetworkOp, StagesOp
from ...dialects.neuron.stages import buffer_port
from ...dialects.ports.networks import Port
from .executable import Executable, State
from .inputs import checked_values


@dataclass(frozen=True)
class _Feed:
    """An input of a stage, whose values arrive `wait` ticks before the stage can use them."""

    port: Port
    buffer: str | None
    wait: int


@dataclass(frozen=True)
class _Stage:
    executable: Executable
    start: int
    feeds: list[_Feed]


@dataclass
class _Memory:
    state: State | None
    waiting: list[Tensor]


class StagedExecutable(Executable):
    """All stages share one count of ticks. Each sleeps until its inputs answer step 0."""

    def __init__(self, op: StagesOp, prepare: Callable[[NetworkOp], Executable]) -> None:
        (starts, lags), ranges = op.timing(), op.input_ranges()
        buffers = {buffer.symbol: buffer_port(buffer.symbol) for buffer in op.all(BufferOp)}
        self._stages: list[_Stage] = []
        for network, start in zip(op.networks, starts, strict=True):
            inner = prepare(network)
            feeds = [
                _Feed(port, buffers[port.name], start - lags[buffers[port.name]])
                if port.name in buffers
                else _Feed(port, None, start)
                for port in inner.inputs
            ]
            self._stages.append(_Stage(inner, start, feeds))
        ports = {port.name: port for stage in self._stages for port in stage.executable.outputs}
        self.inputs = tuple(
            Port(x.symbol, x.signal.shape, ranges[x.symbol]) for x in op.all(InputOp)
        )
        self.outputs = tuple(
            replace(ports[name], lag=lags[name], origin=None) for name in op.result_names
        )
        self.learned = tuple(
            replace(port, lag=stage.start + port.lag)
            for stage in self._stages
            for port in stage.executable.learned
        )

    def synapses(self, state: State, name: str) -> Tensor:
        for stage, memory in zip(self._stages, state.memory, strict=True):
            if any(port.name == name for port in stage.executable.learned):
                return stage.executable.synapses(memory.state, name)
        raise KeyError(name)

    def _new_memory(self, batch: int, *, lasting: bool = True) -> list[_Memory]:
        return [
            _Memory(
                stage.executable.new_state(batch) if lasting else None,
                [np.zeros((batch, feed.wait, feed.port.size), np.uint8) for feed in stage.feeds],
            )
            for stage in self._stages
        ]

    def _advance(
        self, inputs: Sequence[Tensor], ticks: int, state: State | None, threads: int
    ) -> list[Tensor]:
        memories = state.memory if state else self._new_memory(len(inputs[0]), lasting=False)
        given = {port.name: x for port, x in zip(self.inputs, inputs, strict=True)}
        results: dict[str, Tensor] = {}
        for stage, memory in zip(self._stages, memories, strict=True):
            arrays = [
                results[feed.buffer] if feed.buffer else given[feed.port.name]
                for feed in stage.feeds
            ]
            if any(feed.wait or feed.buffer for feed in stage.feeds):
                arrays = _aligned(arrays, memory, ticks)
            asleep = min(ticks, max(0, stage.start - (state.tick if state else 0)))
            answers = stage.executable.advance(
                [
                    checked_values(feed.port, x[:, asleep:]) if feed.port.clipped else x[:, asleep:]
                    for feed, x in zip(stage.feeds, arrays, strict=True)
                ],
                extra_steps=ticks - arrays[0].shape[1],
                state=memory.state,
                threads=threads,
            )
            for port, y in zip(stage.executable.outputs, answers, strict=True):
                results[port.name] = np.pad(y, ((0, 0), (asleep, 0), (0, 0))) if asleep else y
        return [results[port.name] for port in self.outputs]


def _aligned(arrays: Sequence[Tensor], memory: _Memory, ticks: int) -> list[Tensor]:
    """Pass each array, and the silence after it, through its queue."""
    aligned: list[Tensor] = []
    for index, x in enumerate(arrays):
        waiting = memory.waiting[index]
        if waiting.size or x.shape[1] < ticks:
            silence = np.zeros((len(x), ticks - x.shape[1], x.shape[2]), np.uint8)
            x = np.concatenate([waiting, x, silence], axis=1)
            memory.waiting[index] = x[:, ticks:].copy()
        aligned.append(x[:, :ticks])
    return aligned
