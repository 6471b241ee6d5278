"""Making a whole WebAssembly module of the one object file that LLVM gives.

The object refers to no data and to no other function, so no relocation changes. Its imported memory
and stack pointer become definitions, and the exports and the weights are added.
"""

from collections.abc import Iterator, Sequence

from ...support.diagnostics import NmcError

PAGE = 1 << 16
_CUSTOM, _IMPORT, _MEMORY, _GLOBAL, _EXPORT, _DATA, _DATA_COUNT = 0, 2, 5, 6, 7, 11, 12
_FUNCTION_KIND, _TABLE_KIND, _MEMORY_KIND, _GLOBAL_KIND = range(4)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def number(self) -> int:
        value = shift = 0
        while True:
            byte, self.at = self.data[self.at], self.at + 1
            value, shift = value | (byte & 127) << shift, shift + 7
            if byte < 128:
                return value

    def sized(self) -> bytes:
        size = self.number()
        self.at += size
        return self.data[self.at - size : self.at]


def _number(value: int) -> bytes:
    """LEB128, in the form that reads the same signed and unsigned."""
    return bytes([value]) if value < 64 else bytes([value & 127 | 128]) + _number(value >> 7)


def _sized(data: bytes) -> bytes:
    return _number(len(data)) + data


def _list(items: Sequence[bytes]) -> bytes:
    return _number(len(items)) + b"".join(items)


def _constant(value: int) -> bytes:
    return b"\x41" + _number(value) + b"\x0b"


def _sections(module: bytes) -> Iterator[tuple[int, bytes]]:
    reader = _Reader(module[8:])
    while reader.at < len(reader.data):
        yield reader.number(), reader.sized()


def _needed(imports: bytes) -> Iterator[str]:
    """The imports other than the memory and the stack pointer."""
    reader = _Reader(imports)
    for _ in range(reader.number()):
        _, name, kind = reader.sized(), reader.sized(), reader.number()
        for _ in range({_FUNCTION_KIND: 1, _TABLE_KIND: 3}.get(kind, 2)):
            reader.number()
        if name not in (b"__linear_memory", b"__stack_pointer", b"__indirect_function_table"):
            yield name.decode()


def link(
    code: bytes, stack_top: int, size: int, data: Sequence[tuple[int, bytes]], interface: bytes
) -> bytes:
    """`size` bytes of memory, with `data` at its addresses and `interface` in a section "nmc"."""
    sections = {kind: body for kind, body in _sections(code) if kind != _CUSTOM}
    if needed := [*_needed(sections.pop(_IMPORT, b"\0")), *["static data"] * (_DATA in sections)]:
        raise NmcError(f"WebAssembly has no {', '.join(needed)}", code="UNSUPPORTED_OP")
    exports = _Reader(sections[_EXPORT])
    count, memory = exports.number(), _sized(b"memory") + bytes([_MEMORY_KIND, 0])
    sections[_EXPORT] = _number(count + 1) + exports.data[exports.at :] + memory
    sections[_MEMORY] = _list([b"\0" + _number(-(-size // PAGE))])
    sections[_GLOBAL] = _list([b"\x7f\x01" + _constant(stack_top)])
    sections[_DATA] = _list([b"\0" + _constant(at) + _sized(values) for at, values in data])
    sections.pop(_DATA_COUNT, None)
    ordered = [(_CUSTOM, _sized(b"nmc") + interface), *sorted(sections.items())]
    return code[:8] + b"".join(bytes([kind]) + _sized(body) for kind, body in ordered)
