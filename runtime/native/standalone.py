"""A model as LLVM IR that needs neither nmc nor an allocator.

`@reset(state)` goes back to the start. `@step(state, count, inputs…, outputs…)` takes `count` steps
or samples, and gives 0 or a scalar program's fault. A network also has `@step_bytes`, whose inputs
are unsigned bytes. The caller supplies `state_bytes` of memory, and defines each `@tableN`.
"""

import ctypes
import itertools
import math
from collections.abc import Sequence

import numpy as np
from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.utils.hints import isa

from ...dialects import nn, ssm
from ...dialects.arrays import CACHE_LINE, Tensor
from ...dialects.functions import callees
from ...dialects.loops import dtype_of
from ...dialects.polynomials import expand_math
from ...dialects.ports.interface import FAULTS, SCALARS, TIME, Interface, check_program
from ...dialects.ports.loops import Signature, is_loop_level
from ...dialects.ports.tensors import arena_size
from ...lowering.kernels import ConvertNnToLoops
from ...lowering.loops.code import round_up
from ...lowering.loops.conversion import ConvertNeuronToLoops
from ...lowering.scalars.control import FlattenControlFlow
from ...lowering.scalars.faults import guard
from ...lowering.tensor.steps import one_step
from ...support.diagnostics import NmcError
from .jit import Library
from .llvm_text import FunctionWriter, Translation, llvm_type


class Standalone:
    """A model's LLVM IR as `text`, with its `tables`. `word` is the bits of a size."""

    def __init__(
        self,
        model: Operation,
        lanes: int,
        word: int = 64,
        writer: type[FunctionWriter] = FunctionWriter,
    ) -> None:
        self.interface = interface = Interface.of(model)
        if odd := [
            port.name
            for port, _ in interface.ports
            if port.lag or port.copies or port.origin or port.clipped or port.unit
        ]:
            raise NmcError(
                f"'{odd[0]}' has been lowered for a chip", model, hint="start from the model"
            )
        self._size, self.takes_bytes = f"i{word}", False
        others = callees(model) if isinstance(model, FuncOp) else []
        self._states: list[int] = []
        if interface.kind == TIME and isinstance(model, FuncOp) and not is_loop_level(model):
            self._states = [
                4 * math.prod(nn.shape_of(x)) for x in ssm.unpack_model(model)[0].states
            ]
            model = one_step(model)
        module = ModuleOp([op.clone() for op in (model, *others)])
        for step in (ConvertNeuronToLoops(lanes), ConvertNnToLoops(lanes)):
            step.apply(Context(), module)
        functions = [op for op in module.ops if isinstance(op, FuncOp)]
        if interface.kind == SCALARS:
            check_program(functions[0])
        if not writer.has_libm:
            expand_math(module.body.block, everything=True)
        FlattenControlFlow().apply(Context(), module)
        if interface.kind == SCALARS:
            guard(functions)
        index = "i64" if interface.kind == SCALARS else self._size
        translation = Translation(functions[0], functions[1:], index, writer)
        self.tables: list[Tensor] = [table.value.values for table in translation.tables]
        self._tables = [f"ptr @table{k}" for k in range(len(self.tables))]
        self.state_bytes = CACHE_LINE
        if is_loop_level(functions[0]):
            wrappers = self._network(*functions)
        else:
            wrappers = (
                self._scalars(functions[0])
                if interface.kind == SCALARS
                else self._tensors(functions[0])
            )
        if word == 32 and self.state_bytes + sum(table.nbytes for table in self.tables) >= 2**31:
            raise NmcError("this model needs more than the 2 GiB that a 32-bit target has", model)
        self.text = "\n".join([translation.text, wrappers])

    def _claim(self, sizes: Sequence[int]) -> list[int]:
        ends = itertools.accumulate(
            (round_up(size, CACHE_LINE) for size in sizes), initial=self.state_bytes
        )
        *starts, self.state_bytes = ends
        return starts

    def _head(self, name: str) -> str:
        ports = "".join(f", ptr %port{k}" for k in range(len(self.interface.ports)))
        return f"define internal i32 @{name}(ptr %state, {self._size} %count{ports}) #0 {{\nstart:"

    def _reset(self) -> str:
        """The function `@reset`, which clears all the state that has been allocated so far."""
        size = self._size
        return f"""
declare void @llvm.memset.p0.{size}(ptr, i8, {size}, i1)
define internal void @reset(ptr %state) #0 {{
  call void @llvm.memset.p0.{size}(ptr %state, i8 0, {size} {self.state_bytes}, i1 false)
  ret void
}}"""

    def _places(self, offsets: Sequence[int]) -> str:
        return "\n".join(
            f"%at{k} = getelementptr i8, ptr %state, {self._size} {k}" for k in offsets
        )

    def _network(self, function: FuncOp, *kernels: FuncOp) -> str:
        signature, size, self.takes_bytes = Signature.of(function), self._size, True
        sizes = [type.element_count() * dtype_of(type).itemsize for type in signature.buffers]
        offsets = self._claim(sizes[: signature.zeroed])
        parts = [self._reset()]
        offsets += self._claim(sizes[signature.zeroed :])
        # The tick only picks slots of rings. Counted modulo all of them, it never wraps.
        ops = (op for each in (function, *kernels) for op in each.walk())
        divisors = (op.rhs.owner for op in ops if isinstance(op, arith.RemUIOp))
        rings = (op.value for op in divisors if isinstance(op, arith.ConstantOp))
        period = math.lcm(*(ring.value.data for ring in rings if isa(ring, IntegerAttr)))
        period = min(period, 2 ** (int(size[1:]) - 2))
        takes = len(signature.inputs)
        for name, flag in (("step", 0), ("step_bytes", 1)):
            ports = [f"ptr %port{k}, ptr %port{k}, {size} {flag}" for k in range(takes)]
            ports += [f"ptr %port{takes + k}" for k in range(len(signature.outputs))]
            arguments = ", ".join([*ports, *(f"ptr %at{k}" for k in offsets), *self._tables])
            parts.append(f"""{self._head(name)}
  {self._places(offsets)}
  %tick = load {size}, ptr %state
  call void @kernel({size} %tick, {size} %count, {size} %count, {arguments})
  %later = add {size} %tick, %count
  %next = urem {size} %later, {period}
  store {size} %next, ptr %state
  ret i32 0
}}""")
        return "\n".join(parts)

    def _each(self, before: str, body: str, status: str = "0") -> str:
        """The function `@step`, a loop whose `body` sees one step of each port as `%nowN`."""
        size, moves = self._size, list[str]()
        for k, (port, dtype) in enumerate(self.interface.ports):
            moves += [f"%skip{k} = mul {size} %k, {port.size * dtype.itemsize}"]
            moves += [f"%now{k} = getelementptr i8, ptr %port{k}, {size} %skip{k}"]
        newline = "\n"
        return f"""{self._head("step")}
  {before}
  br label %test
test:
  %k = phi {size} [0, %start], [%next, %each]
  %more = icmp ult {size} %k, %count
  br i1 %more, label %each, label %done
each:
  {newline.join(moves)}
  {body}
  %next = add {size} %k, 1
  %fine = icmp eq i32 {status}, 0
  br i1 %fine, label %test, label %failed
failed:
  ret i32 {status}
done:
  ret i32 0
}}"""

    def _tensors(self, function: FuncOp) -> str:
        size, takes = self._size, len(self.interface.inputs)
        old, reset = self._claim(self._states), self._reset()
        *new, arena = self._claim([*self._states, arena_size(function)])
        ports = [f"ptr %now{k}" for k in range(len(self.interface.ports))]
        arguments = [*ports[:takes], *(f"ptr %at{k}" for k in old), *ports[takes:]]
        arguments += [*(f"ptr %at{k}" for k in (*new, arena)), *self._tables]
        body = f"call void @kernel({', '.join(arguments)})"
        if old:
            copied = f"ptr %at{old[0]}, ptr %at{new[0]}, {size} {new[0] - old[0]}"
            body += f"\ncall void @llvm.memcpy.p0.p0.{size}({copied}, i1 false)"
        declared = f"declare void @llvm.memcpy.p0.p0.{size}(ptr, ptr, {size}, i1)"
        return "\n".join([declared, reset, self._each(self._places([*old, *new, arena]), body)])

    def _scalars(self, function: FuncOp) -> str:
        takes, gives = (
            [*map(llvm_type, types)]
            for types in (function.function_type.inputs, function.function_type.outputs)
        )
        lines = [f"%x{k} = load {type}, ptr %now{k}" for k, type in enumerate(takes[:-1])]
        arguments = ", ".join([*(f"{type} %x{k}" for k, type in enumerate(takes[:-1])), "i32 0"])
        results = f"{{{', '.join(gives)}}}"
        lines.append(f"%all = call {results} @kernel({arguments})")
        for k, type in enumerate(gives):
            lines.append(f"%y{k} = extractvalue {results} %all, {k}")
            if k < len(gives) - 1:
                stored = "i8" if type == "i1" else type
                lines.append(
                    f"%z{k} = {'zext' if type == 'i1' else 'bitcast'} {type} %y{k} to {stored}"
                )
                lines.append(f"store {stored} %z{k}, ptr %now{len(takes) - 1 + k}")
        return "\n".join([self._reset(), self._each("", "\n".join(lines), f"%y{len(gives) - 1}")])

    def forwarding(self, name: str, inner: str) -> str:
        """A public function that does what one of the steps does."""
        head = self._head(name).replace("internal ", "")
        arguments = head[head.index("(") : head.index(")") + 1]
        return f"{head}\n%status = call i32 @{inner}{arguments}\nret i32 %status\n}}"


class NativeScalars:
    def __init__(self, function: FuncOp, opt_level: int) -> None:
        code, self._function = Standalone(function, 1), function
        self._dtypes = [dtype for _, dtype in code.interface.ports][len(code.interface.inputs) :]
        self._library = Library(f"{code.text}\n{code.forwarding('entry', 'step')}", opt_level)
        ports = [ctypes.c_void_p] * len(code.interface.ports)
        signature = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int64, *ports)
        self._entry = signature(self._library.address("entry"))

    def __call__(self, inputs: Sequence[Tensor], threads: int) -> list[Tensor]:
        count = len(inputs[0]) if inputs else 1
        given = [np.require(x, None, ["C", "A"]) for x in inputs]
        results = [np.zeros(count, dtype) for dtype in self._dtypes]
        if status := self._entry(None, count, *(x.ctypes.data for x in (*given, *results))):
            raise NmcError(f"the program stopped at {FAULTS[status]}", self._function, code="FAULT")
        return results
