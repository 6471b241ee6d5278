"""A source's recent activity, as a list per tick of the positions that were not zero."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from xdsl.dialects import math
from xdsl.dialects.builtin import f32, i8, i32, i64
from xdsl.ir import Attribute

from ...dialects.loops import NonzeroOp, PrefetchOp
from ...dialects.neuron import InputOp, Source
from ...dialects.neuron.models import BINARY
from ...dialects.ports.loops import INDEX
from ...dialects.scalar import Scalar
from .code import Code, Index, Memory, round_up

MASK_BITS = 64
# Writing this many entries per mask, needed or not, costs less than a mispredicted branch.
_EAGER = 4
# Among this many masks most tend to be empty, and it pays to list the others first.
_MANY_MASKS = 16
_AHEAD = 2048
# A table gives the places of a byte's set bits at once, for sources that are worth its 2 KiB.
_BYTE, _WORTH_A_TABLE, _MANY_BITS = 8, 256, 12
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(_BYTE) & 1, kind="stable")


@dataclass(frozen=True)
class Events:
    """Entries `start` to `stop` of a ring. A binary source has no values."""

    start: Scalar
    stop: Scalar
    positions: Memory
    values: Memory | None
    ones: Scalar | None = None
    """Whether all the values are 1, as those of an input of spikes are."""

    def position(self, event: Scalar) -> Scalar:
        return self.positions[event].to(INDEX)

    def value(self, event: Scalar, type: Attribute) -> Scalar | None:
        return None if self.values is None else self.values[event].to(type)


class Ring:
    """The event lists of the latest `slots` ticks."""

    def __init__(self, code: Code, source: Source, slots: int) -> None:
        self.code, self.name = code, source.symbol
        self.by_bytes = code.lanes >= _BYTE and source.size >= _WORTH_A_TABLE
        self.size, self._slots = source.size, slots
        self._capacity = source.size + (_BYTE if self.by_bytes else _EAGER)
        entries, limits = slots * self._capacity, source.signal.range
        self.counts = code.buffer(f"{self.name}_counts", i32, slots, zeroed=True)
        self.positions = code.buffer(f"{self.name}_events", i32, entries, zeroed=False)
        self.values = self.others = None
        if limits != BINARY:
            type = i32 if limits else f32
            self.values = code.buffer(f"{self.name}_values", type, entries, zeroed=False)
            if isinstance(source, InputOp):
                self.others = code.buffer(f"{self.name}_not_ones", i32, slots, zeroed=True)

    @cached_property
    def marks(self) -> tuple[Memory, Memory | None]:
        """A flag for each position, and its value if events have one."""
        return self.new_marks(self.size, i8)

    @cached_property
    def set_bits(self) -> Memory:
        return self.code.table(f"{self.name}_set_bits", _SET_BITS.astype(np.int8))

    def new_marks(self, size: int, flag: Attribute) -> tuple[Memory, Memory | None]:
        code, name, type = self.code, self.name, self.values and self.values.element
        flags = code.buffer(f"{name}_active", flag, round_up(size, MASK_BITS), zeroed=True)
        return flags, code.buffer(f"{name}_output", type, size, zeroed=False) if type else None

    def _slot(self, tick: Scalar, delay: Index) -> Scalar:
        if self._slots == 1:
            return self.code.index(0)
        return (tick + (self._slots - delay)) % self._slots

    def read(self, tick: Scalar, delay: Index) -> Events:
        slot = self._slot(tick, delay)
        start = slot * self._capacity
        stop, ones = (
            start + self.counts[slot].to(INDEX),
            self.others and self.others[slot].equals(0),
        )
        return Events(start, stop, self.positions, self.values, ones)

    def outlet(self, tick: Scalar) -> "EventWriter":
        slot = self._slot(tick, 0)
        return EventWriter(self, slot, slot * self._capacity)


@dataclass(frozen=True)
class EventWriter:
    """Where one tick's events go: all by `write`, or by `extend` from `start` and then `close`."""

    ring: Ring
    slot: Scalar
    start: Scalar

    def close(self, stop: Scalar) -> None:
        self.ring.counts[self.slot] = stop - self.start

    def extend(
        self, flags: Memory, values: Memory | None, first: Scalar, size: int, end: Scalar
    ) -> Scalar:
        """Add the events of a few flags, for the positions from `first`. Gives the end."""
        bits, stop = self.ring.code.emit(NonzeroOp(flags.vector(0, size).value)), end
        if self.ring.by_bytes:
            for k in range(0, size, _BYTE):
                stop = self._append_byte(bits >> k, first + k, stop)
        else:
            stop = self._append(bits, first, end, _EAGER - 1)
        if values:
            self._copy(values, 0 - first, end, stop)
        return stop

    def write_marked(self) -> None:
        self.write(*self.ring.marks, self.ring.code.index(0), round_up(self.ring.size, MASK_BITS))

    def copy(self, events: Events) -> None:
        """Take a list that is made already."""
        ring, shift = self.ring, self.start - events.start
        with ring.code.loop(events.start, events.stop) as event:
            ring.positions[event + shift] = events.position(event)
        self.close(stop := events.stop + shift)
        if values := events.values:
            self._keep(lambda event: values[event - shift], self.start, stop)

    def write(self, flags: Memory, values: Memory | None, base: Scalar, size: int) -> None:
        """List where the `size` flags from `base` are not zero. Byte values count as unsigned."""
        code, stop = self.ring.code, self.start
        whole, rest = size - size % MASK_BITS, size % MASK_BITS

        def mask(at: Scalar, lanes: int = MASK_BITS) -> Scalar:
            return code.emit(NonzeroOp(flags.vector(base + at, lanes).value))

        def scan(at: Scalar, ends: Sequence[Scalar]) -> list[Scalar]:
            return [self._append(mask(at), at, ends[0])]

        if whole >= _MANY_MASKS * MASK_BITS:
            name = f"{self.ring.name}_masks"
            listed = code.buffer(name, i64, 2 * whole // MASK_BITS, zeroed=False)

            def keep(at: Scalar, counts: Sequence[Scalar]) -> list[Scalar]:
                if flags is values:
                    # An input streams in from main memory, faster than the processor foresees.
                    code.builder.insert(PrefetchOp(flags.value, (base + at + _AHEAD).value))
                listed[counts[0]], listed[counts[0] + 1] = (bits := mask(at)), at
                return [counts[0] + bits.differs(0).to(i32).to(INDEX) * 2]

            def expand(k: Scalar, ends: Sequence[Scalar]) -> list[Scalar]:
                return [self._append(listed[k], listed[k + 1].to(INDEX), ends[0])]

            (count,) = code.fold(0, whole, [code.index(0)], keep, MASK_BITS)
            (stop,) = code.fold(0, count, [stop], expand, 2)
        elif whole:
            (stop,) = code.fold(0, whole, [stop], scan, MASK_BITS)
        if rest:
            # A full load that overlaps the one before is cheaper than one of odd length.
            lanes = min(size, MASK_BITS)
            bits = mask(code.index(size - lanes), lanes)
            bits = (bits >> (lanes - rest)) & ((1 << rest) - 1)
            stop = self._append(bits, code.index(whole), stop)
        self.close(stop)
        if values:
            self._copy(values, base, self.start, stop)

    def _copy(self, values: Memory, base: Scalar, start: Scalar, stop: Scalar) -> None:
        self._keep(lambda event: values[base + self.ring.positions[event].to(INDEX)], start, stop)

    def _keep(self, value_of: Callable[[Scalar], Scalar], start: Scalar, stop: Scalar) -> None:
        ring = self.ring
        if (kept := ring.values) is None:
            return

        def copy(event: Scalar, others: Sequence[Scalar]) -> list[Scalar]:
            value = value_of(event)
            kept[event] = value.to(kept.element, signed=value.type != i8)
            return [seen | value.differs(1).to(i32) for seen in others]

        others = ring.code.fold(start, stop, [ring.code.constant(0, i32)] * bool(ring.others), copy)
        if ring.others:
            ring.others[self.slot] = others[0]

    def _append(self, bits: Scalar, first: Scalar, end: Scalar, eager: int = _EAGER) -> Scalar:
        """Add `first + k` for each set bit k at `end`, and give the new end."""
        code = self.ring.code
        new_end = end + code.emit(math.CtPopOp(bits.value)).to(INDEX)

        def take_lowest(entry: Scalar, left: Sequence[Scalar]) -> list[Scalar]:
            lowest = code.emit(math.CountTrailingZerosOp(left[0].value))
            self.ring.positions[entry] = first + lowest.to(INDEX)
            return [left[0] & (left[0] - 1)]

        left = [bits]
        for offset in range(eager):
            left = take_lowest(end + offset, left)

        def singly() -> None:
            code.fold(end + eager, new_end, left, take_lowest)

        def take_byte(k: Scalar, ends: Sequence[Scalar]) -> list[Scalar]:
            return [self._append_byte(bits >> k.to(i64), first + k, ends[0])]

        def by_bytes() -> None:
            code.fold(0, MASK_BITS, [end], take_byte, _BYTE)

        if self.ring.by_bytes:
            with code.only_if(new_end > end + eager):
                code.branch(new_end - end > _MANY_BITS, by_bytes, singly)
        else:
            singly()
        return new_end

    def _append_byte(self, bits: Scalar, first: Scalar, end: Scalar) -> Scalar:
        """The same for the lowest eight bits, with no branch to mispredict."""
        code, byte = self.ring.code, bits & 255
        places = code.convert(self.ring.set_bits.vector(byte.to(INDEX) * _BYTE, _BYTE), i32)
        self.ring.positions[end] = places + code.splat(first.to(i32), _BYTE)
        return end + code.emit(math.CtPopOp(byte.value)).to(INDEX)
