"""The `npu` dialect: the commands of an accelerator, inside `scf.for` loops over tiles.

Addresses count bytes. A view's offset and strides count elements of its buffer.
"""

from __future__ import annotations

import re
from abc import ABC
from functools import lru_cache
from typing import NamedTuple

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IndexType, StringAttr
from xdsl.ir import Dialect, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import IsolatedFromAbove, NoTerminator, Pure
from xdsl.utils.exceptions import VerifyException

from .arrays import Array
from .device import LaunchOp
from .syntax import Int, Ints
from .tensors import ELEMENTWISE

DEVICE = "npu"
DRAM, SCRATCHPAD, ACCUMULATOR = MEMORIES = "dram", "scratchpad", "accumulator"
ELEMENT_BYTES = {"f32": 4, "i32": 4, "i8": 1}
DATAFLOWS = "weight_stationary", "output_stationary"
REDUCTIONS = {"sum": 1, "max": 1, "dot": 2}
"""How many operands each takes."""


class Step(NamedTuple):
    """An op of a formula. An operand is a number, or the index of an input or an earlier step."""

    name: str
    operands: tuple[int | float, ...]


@lru_cache(maxsize=4096)
def parse_formula(text: str, inputs: int) -> tuple[Step, ...]:
    """`mul $0 $1; add $2 0.5` takes two inputs, and numbers its steps after them. "" copies."""
    steps: list[Step] = []
    for name, *words in filter(None, map(str.split, text.split(";"))):
        if name not in ELEMENTWISE or len(words) != len(
            ELEMENTWISE[name].get_irdl_definition().operands
        ):
            raise VerifyException(f"expected an elementwise op and its operands, found '{name}'")
        for word in words:
            known = re.fullmatch(r"\$\d{1,9}", word) and int(word[1:]) < inputs + len(steps)
            if not (known or re.fullmatch(r"-?\d+(\.\d*)?(e[-+]?\d+)?", word)):
                raise VerifyException(f"expected a number or an earlier value, found '{word}'")
        steps.append(Step(name, tuple(int(w[1:]) if w[0] == "$" else float(w) for w in words)))
    if not steps and inputs != 1:
        raise VerifyException(f"an empty formula copies one input, found {inputs}")
    return tuple(steps)


@irdl_attr_definition
class BufferType(ParametrizedAttribute, TypeAttribute):
    """A range of one of the memories, from its `npu.alloc` to its `npu.free`."""

    name = "npu.buffer"


@irdl_attr_definition
class ViewType(ParametrizedAttribute, TypeAttribute):
    """Elements of a buffer, as an address generator walks them."""

    name = "npu.view"


def _expect(what: str, found: str, allowed: tuple[str, ...]) -> None:
    if found not in allowed:
        raise VerifyException(f"expected {what} to be {' or '.join(allowed)}, found {found}")


def allocation(value: SSAValue) -> AllocOp:
    op = value.owner.buffer.owner if isinstance(value.owner, ViewOp) else value.owner
    if not isinstance(op, AllocOp):
        raise VerifyException("expected a buffer that comes straight from npu.alloc")
    return op


def _expect_in(what: str, value: SSAValue, *memories: str) -> None:
    _expect(f"the memory of {what}", allocation(value).memory.data, memories)


class Program(IRDLOperation, ABC):
    """What a `device.launch` runs on the NPU. `machine` is the manifest's `[npu]`."""

    machine = prop_def(DictionaryAttr)

    @property
    def launch(self) -> LaunchOp:
        if not isinstance(launch := self.parent_op(), LaunchOp):
            raise VerifyException("expected to stand in a device.launch")
        return launch

    def verify_(self) -> None:
        _expect("a device", self.launch.device.data, (DEVICE,))


@irdl_op_definition
class ProgramOp(Program):
    """The commands in its region, for the NPU that `machine` describes."""

    name = "npu.program"
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove(), NoTerminator())
    assembly_format = "`on` $machine attr-dict-with-keyword $body"


@irdl_op_definition
class CommandsOp(Program):
    """A program as an artifact holds it: the text of its unrolled `commands`, and its constants."""

    name = "npu.commands"
    commands = prop_def(Array)
    constants = prop_def(ArrayAttr[Array])
    assembly_format = "`on` $machine `,` $commands `,` $constants attr-dict-with-keyword"


@irdl_op_definition
class KernelOp(IRDLOperation):
    """The commands of one op of the model, with the schedule that they follow."""

    name = "npu.kernel"
    label = prop_def(StringAttr)
    schedule = prop_def(DictionaryAttr)
    body = region_def("single_block")
    traits = traits_def(NoTerminator())
    assembly_format = "$label $schedule attr-dict-with-keyword $body"


@irdl_op_definition
class AllocOp(IRDLOperation):
    """Claims `size` elements of f32, i32 or i8 at an address. They hold nothing until written."""

    name = "npu.alloc"
    address = operand_def(IndexType)
    memory = prop_def(StringAttr)
    element = prop_def(StringAttr)
    size = prop_def(Int)
    result = result_def(BufferType())
    assembly_format = "$memory $size `x` $element `at` $address attr-dict"

    def verify_(self) -> None:
        _expect("a memory", self.memory.data, MEMORIES)
        _expect("an element", self.element.data, tuple(ELEMENT_BYTES))
        if self.size.value.data < 1:
            raise VerifyException(f"expected at least one element, found {self.size.value.data}")


@irdl_op_definition
class FreeOp(IRDLOperation):
    """Gives a buffer's addresses back."""

    name = "npu.free"
    buffer = operand_def(BufferType())
    assembly_format = "$buffer attr-dict"


@irdl_op_definition
class ViewOp(IRDLOperation):
    """Part of a buffer. A command on a view without elements does nothing."""

    name = "npu.view"
    buffer = operand_def(BufferType())
    offset = operand_def(IndexType)
    sizes = var_operand_def(IndexType)
    strides = prop_def(Ints)
    result = result_def(ViewType())
    traits = traits_def(Pure())
    assembly_format = "$buffer `at` $offset ` ` `[` $sizes `]` `strides` $strides attr-dict"

    def verify_(self) -> None:
        if len(self.sizes) != len(self.strides):
            raise VerifyException(f"expected {len(self.sizes)} strides, found {len(self.strides)}")


class Port(IRDLOperation, ABC):
    view = operand_def(ViewType())
    index = prop_def(Int)

    def verify_(self) -> None:
        _expect_in("a port", self.view, DRAM)


@irdl_op_definition
class InputOp(Port):
    """The host writes an operand of the launch to DRAM."""

    name = "npu.input"
    assembly_format = "$index `to` $view attr-dict"


@irdl_op_definition
class OutputOp(Port):
    """The host reads a result of the launch from DRAM."""

    name = "npu.output"
    assembly_format = "$index `from` $view attr-dict"


@irdl_op_definition
class ConstantOp(IRDLOperation):
    """Weights that are in DRAM before the launch starts."""

    name = "npu.constant"
    view = operand_def(ViewType())
    value = prop_def(Array)
    assembly_format = "$value `in` $view attr-dict"

    def verify_(self) -> None:
        _expect_in("a constant", self.view, DRAM)


class Transfer(IRDLOperation, ABC):
    source = operand_def(ViewType())
    destination = operand_def(ViewType())


@irdl_op_definition
class LoadOp(Transfer):
    """DMA from DRAM to the scratchpad."""

    name = "npu.load"
    assembly_format = "$source `to` $destination attr-dict"

    def verify_(self) -> None:
        _expect_in("a load's source", self.source, DRAM)
        _expect_in("a load's destination", self.destination, SCRATCHPAD)


@irdl_op_definition
class StoreOp(Transfer):
    """DMA from the scratchpad or the accumulator to DRAM."""

    name = "npu.store"
    assembly_format = "$source `to` $destination attr-dict"

    def verify_(self) -> None:
        _expect_in("a store's source", self.source, SCRATCHPAD, ACCUMULATOR)
        _expect_in("a store's destination", self.destination, DRAM)


@irdl_op_definition
class FillOp(IRDLOperation):
    """The DMA engine writes `zero`, or the `lowest` number, to the scratchpad."""

    name = "npu.fill"
    destination = operand_def(ViewType())
    value = prop_def(StringAttr)
    assembly_format = "$value `to` $destination attr-dict"

    def verify_(self) -> None:
        _expect("a fill", self.value.data, ("zero", "lowest"))
        _expect_in("a fill", self.destination, SCRATCHPAD)


@irdl_op_definition
class MatmulOp(IRDLOperation):
    """The array multiplies [*rows, *inner] by [*inner, columns], into the accumulator.

    Unless `accumulate` is 0, it adds to what is there. It takes f32 to f32, or i8 to i32.
    """

    name = "npu.matmul"
    lhs = operand_def(ViewType())
    rhs = operand_def(ViewType())
    destination = operand_def(ViewType())
    accumulate = operand_def(IndexType)
    dataflow = prop_def(StringAttr)
    assembly_format = "$dataflow $lhs `,` $rhs `to` $destination `accumulate` $accumulate attr-dict"

    def verify_(self) -> None:
        _expect("a dataflow", self.dataflow.data, DATAFLOWS)
        for value in (self.lhs, self.rhs):
            _expect_in("a factor", value, SCRATCHPAD)
        _expect_in("a product", self.destination, ACCUMULATOR)
        types = " ".join(allocation(value).element.data for value in self.operands[:3])
        _expect("the elements", types, ("f32 f32 f32", "i8 i8 i32"))


class VectorCommand(IRDLOperation, ABC):
    sources = var_operand_def(ViewType())
    destination = operand_def(ViewType())

    def verify_(self) -> None:
        for value in self.operands:
            _expect_in("a vector", value, SCRATCHPAD, ACCUMULATOR)


@irdl_op_definition
class VectorOp(VectorCommand):
    """The vector unit applies a formula of `nn`'s elementwise ops, in f32, to broadcast sources.

    In `mul $0 $1; add $2 0.5`, the sources are `$0` and `$1`, and `$2` is the first step.
    """

    name = "npu.vector"
    formula = prop_def(StringAttr)
    assembly_format = "$formula `(` $sources `)` `to` $destination attr-dict"

    def verify_(self) -> None:
        super().verify_()
        parse_formula(self.formula.data, len(self.sources))


@irdl_op_definition
class ReduceOp(VectorCommand):
    """The vector unit takes the `sum`, `max` or `dot` over the axes beyond the destination's."""

    name = "npu.reduce"
    kind = prop_def(StringAttr)
    assembly_format = "$kind `(` $sources `)` `to` $destination attr-dict"

    def verify_(self) -> None:
        super().verify_()
        _expect("a reduction", self.kind.data, tuple(REDUCTIONS))
        if len(self.sources) != (count := REDUCTIONS[self.kind.data]):
            raise VerifyException(f"expected {count} sources, found {len(self.sources)}")


DIALECT = Dialect(
    "npu",
    [
        ProgramOp,
        CommandsOp,
        KernelOp,
        AllocOp,
        FreeOp,
        ViewOp,
        InputOp,
        OutputOp,
        ConstantOp,
        LoadOp,
        StoreOp,
        FillOp,
        MatmulOp,
        VectorOp,
        ReduceOp,
    ],
    [BufferType, ViewType],
)
