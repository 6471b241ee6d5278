"""A model as a WebAssembly module: the layout of its memory, its exports, and linking it.

The one object file that LLVM gives refers to no data and to no other function, so no relocation
changes. Its imported memory and stack pointer become definitions; the exports and the weights
are added.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from ...dialects.arrays import raw_bytes
from ...dialects.ports.interface import FAULTS
from ...lowering.loops.code import round_up
from ...runtime.native.codegen import Processor, object_file
from ...runtime.native.jit import attributes
from ...runtime.native.llvm_text import FunctionWriter
from ...runtime.native.standalone import Standalone
from ...support.diagnostics import NmcError

LANES = 4
_FEATURES = "+simd128,+bulk-memory,+bulk-memory-opt,+sign-ext,+nontrapping-fptoint,+mutable-globals"
_PROCESSOR = Processor("wasm32-unknown-unknown", "mvp", _FEATURES, relocation="static")
# The stack comes first, so that overflowing it traps. The count that init made room for follows.
_STACK_TOP = _CAPACITY = 1 << 18
_LINE = 64
_TOO_MANY = 4

PAGE = 1 << 16
_CUSTOM, _IMPORT, _MEMORY, _GLOBAL, _EXPORT, _DATA, _DATA_COUNT = 0, 2, 5, 6, 7, 11, 12
_FUNCTION_KIND, _TABLE_KIND, _MEMORY_KIND, _GLOBAL_KIND = range(4)


class _WasmWriter(FunctionWriter):
    has_libm = False

    def _index_parts(self, index: SSAValue) -> list[SSAValue]:
        """No index is negative. Saying so lets WebAssembly fold a constant into the access."""
        if isinstance(maker := index.owner, arith.AddiOp) and self._name(maker.rhs).isdigit():
            return [maker.lhs, maker.rhs]
        return [index]

    def _bit_mask(self, flags: str, lanes: int) -> str:
        """WebAssembly has an instruction for 16 flags, which LLVM does not find among more."""
        callee, whole, bits = "i32 @llvm.wasm.bitmask.v16i8", f"<{lanes} x i1>", "0"
        self.declarations[f"declare {callee}(<16 x i8>)"] = None
        for first in range(0, lanes, 16):
            order = ", ".join(f"i32 {min(first + k, lanes)}" for k in range(16))
            part = self._temporary(
                f"shufflevector {whole} {flags}, {whole} zeroinitializer, <16 x i32> <{order}>"
            )
            part = self._temporary(f"sext <16 x i1> {part} to <16 x i8>")
            part = self._temporary(f"call {callee}(<16 x i8> {part})")
            part = self._temporary(f"zext i32 {part} to i64")
            part = self._temporary(f"shl i64 {part}, {first}")
            bits = self._temporary(f"or i64 {bits}, {part}")
        return f"bitcast i64 {bits} to i64"


def _pointer(address: int) -> str:
    return f"inttoptr (i32 {address} to ptr)"


def _exported(name: str, parameters: str, body: str, result: str = "i32") -> str:
    export = f'#0 "wasm-export-name"="{name}"'
    return f"define {result} @export_{name}({parameters}) {export} {{\n{body}\n}}"


def _exports(code: Standalone, state: int, heap: int) -> list[str]:
    """The exports in LLVM IR. The ports' arrays lie in a row, with room for `init`'s count."""
    widths = [round_up(port.size * dtype.itemsize, 16) for port, dtype in code.interface.ports]
    most, held = (2**31 - heap) // max(sum(widths), 1), f"ptr {_pointer(state)}"
    places = [f"%room = load i32, ptr {_pointer(_CAPACITY)}"]
    for k in range(len(widths)):
        places += [
            f"%skip{k} = mul i32 %room, {sum(widths[:k])}",
            f"%at{k} = add i32 %skip{k}, {heap}",
        ]
        places += [f"%port{k} = inttoptr i32 %at{k} to ptr"]
    choice = [
        f"%is{k} = icmp eq i32 %index, {k}\n"
        f"%best{k + 1} = select i1 %is{k}, i32 %at{k}, i32 %best{k}"
        for k in range(len(widths))
    ]
    ports = "".join(f", ptr %port{k}" for k in range(len(widths)))
    start = "\n".join(places)
    init = f"""%sane = icmp ule i32 %count, {most}
  br i1 %sane, label %grow, label %refuse
grow:
  %bytes = mul i32 %count, {sum(widths)}
  %end = add i32 %bytes, {heap + PAGE - 1}
  %pages = udiv i32 %end, {PAGE}
  %have = call i32 @llvm.wasm.memory.size.i32(i32 0)
  %more = call i32 @llvm.usub.sat.i32(i32 %pages, i32 %have)
  %old = call i32 @llvm.wasm.memory.grow.i32(i32 0, i32 %more)
  %grown = icmp sge i32 %old, 0
  br i1 %grown, label %ready, label %refuse
ready:
  store i32 %count, ptr {_pointer(_CAPACITY)}
  call void @reset({held})
  ret i32 0
refuse:
  ret i32 {_TOO_MANY}"""
    parts = [
        "declare i32 @llvm.wasm.memory.size.i32(i32)",
        "declare i32 @llvm.wasm.memory.grow.i32(i32, i32)",
        "declare i32 @llvm.usub.sat.i32(i32, i32)",
        _exported("init", "i32 %count", init),
        _exported("reset", "", f"call void @reset({held})\nret void", "void"),
        _exported(
            "port",
            "i32 %index",
            "\n".join([start, "%best0 = add i32 0, 0", *choice, f"ret i32 %best{len(widths)}"]),
        ),
    ]
    for name in ("step", *["step_bytes"] * code.takes_bytes):
        body = f"""{start}
  %fits = icmp ule i32 %count, %room
  br i1 %fits, label %run, label %refuse
run:
  %status = call i32 @{name}({held}, i32 %count{ports})
  ret i32 %status
refuse:
  ret i32 {_TOO_MANY}"""
        parts.append(_exported(name, "i32 %count", body))
    return parts


def build(model: Operation, opt_level: int) -> tuple[bytes, dict[str, Any]]:
    """The module, and the description that its section "nmc" holds."""
    code = Standalone(model, LANES, 32, _WasmWriter)
    data = list[tuple[int, bytes]]()
    end = _CAPACITY + _LINE
    for table in code.tables:
        data.append((end, bytes(raw_bytes(table))))
        end += round_up(table.nbytes, _LINE)
    text = re.sub(r"@table(\d+)", lambda match: _pointer(data[int(match[1])][0]), code.text)
    heap = end + code.state_bytes
    # A table of jumps would be static data.
    text = "\n".join([text, *_exports(code, end, heap)]) + attributes(
        LANES, '"no-jump-tables"="true"'
    )
    faults = FAULTS | {_TOO_MANY: "more steps or samples than init has made room for"}
    about = code.interface.to_data() | {"state": [end, code.state_bytes], "faults": faults}
    try:
        compiled = object_file(text, _PROCESSOR, opt_level)
    except ValueError as error:
        raise NmcError(f"cannot compile for WebAssembly: {error}", model) from None
    return link(compiled, _STACK_TOP, heap, data, json.dumps(about).encode()), about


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
