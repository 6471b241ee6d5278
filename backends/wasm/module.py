"""A model as a WebAssembly module: the layout of its memory, and the functions that it exports."""

import json
import re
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
from .linking import PAGE, link

LANES = 4
_FEATURES = "+simd128,+bulk-memory,+bulk-memory-opt,+sign-ext,+nontrapping-fptoint,+mutable-globals"
_PROCESSOR = Processor("wasm32-unknown-unknown", "mvp", _FEATURES, relocation="static")
# The stack comes first, so that overflowing it traps. The count that init made room for follows.
_STACK_TOP = _CAPACITY = 1 << 18
_LINE = 64
_TOO_MANY = 4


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
    """Each port's array follows the one before, with room for the count that `init` was given."""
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
    code, data, end = (
        Standalone(model, LANES, 32, _WasmWriter),
        list[tuple[int, bytes]](),
        _CAPACITY + _LINE,
    )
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
