"""The loops that read one tick of an input, and write one of a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.dialects.builtin import f32, i32

from ...dialects.ports.loops import AS_EVENTS, EVENT_WORDS, INDEX
from ...dialects.scalar import Scalar
from .code import Code, Memory
from .events import Events, EventWriter


@dataclass(frozen=True)
class Recording:
    """A variable that goes to a result, whose row for this tick begins at `start`."""

    variable: str
    result: Memory
    start: Scalar


def send(
    code: Code,
    given: Memory,
    base: Scalar,
    size: int,
    outlet: EventWriter | None,
    recordings: Sequence[Recording],
) -> None:
    """Pass on the `size` values that start at `base`."""
    if outlet:
        outlet.write(given, given, base, size)
    for recording in recordings:
        with code.loop(0, size) as wire:
            recording.result[recording.start + wire] = given[base + wire].to(f32, signed=False)


def read_input(
    code: Code,
    arguments: Mapping[str, Scalar],
    size: int,
    step: Scalar,
    steps: Scalar,
    outlet: EventWriter | None,
    recordings: Sequence[Recording],
) -> None:
    form, given = (
        arguments["in_bytes"],
        {key: Memory(code, x.value) for key, x in arguments.items()},
    )

    def read(given: Memory) -> None:
        send(code, given, step * size, size, outlet, recordings)

    def read_frame() -> None:
        code.branch(form.differs(0), partial(read, given["bytes"]), partial(read, given["floats"]))

    def be_silent() -> None:
        if outlet:
            outlet.close(outlet.start)
        for recording in recordings:
            with code.loop(0, size) as wire:
                recording.result[recording.start + wire] = 0

    def read_events() -> None:
        be_silent()
        start, stop = (given["starts"][step + k].to(INDEX) for k in (0, 1))
        events = Events(start, stop, given["wires"], given["floats"])
        if outlet:
            outlet.copy(events)
        for recording in recordings:
            with code.loop(start, stop) as event:
                recording.result[recording.start + events.position(event)] = given["floats"][event]

    def read_any() -> None:
        code.branch(form.equals(AS_EVENTS), read_events, read_frame)

    code.branch(step < steps, read_any if "starts" in given else read_frame, be_silent)


def list_events(result: Memory, events: Events, step: Scalar, neurons: Memory | None) -> None:
    """Append a tick's events to a result. `neurons` has the neuron at each position."""
    code, count = result.code, result[0].to(INDEX)
    with code.loop(events.start, events.stop) as event:
        at, position = (count + event - events.start) * EVENT_WORDS + 1, events.position(event)
        result[at], result[at + 1] = step, neurons[position] if neurons else position
        result[at + 2] = events.value(event, i32) or 1
    result[0] = count + events.stop - events.start
