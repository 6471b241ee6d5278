"""Writing one step of a model, and the entry function that calls it in a loop.

A tensor is a view: the place in memory of each element.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    UnknownLoc,
    i1,
    i64,
)
from xdsl.ir import Block, Operation, OpResult, Region, SSAValue
from xdsl.transforms.dead_code_elimination import region_dce

from ....dialects.arrays import Shape, Tensor
from ....dialects.casm.ops import MAIN
from ....dialects.functions import KERNEL, callees, entry_points
from ....dialects.meta import calibration_of, from_attribute, module_of, to_attribute
from ....dialects.neuron import NetworkOp, Population, Projection
from ....dialects.neuron.models import Range
from ....dialects.nn import ConstantOp
from ....dialects.ports.interface import SUMMARY, Interface, check_program, is_scalar_program
from ....dialects.ports.loops import INDEX
from ....dialects.scalar import Scalar
from ....lowering.loops.code import Code, Index, Memory
from ....support.diagnostics import NmcError
from ..arithmetic import range_of
from ..simulator import stand_in

CELLS = MemRefType(i64, [DYNAMIC_INDEX])
SEGMENTS: tuple[str, ...] = ("inputs", "state", "scratch", "outputs")
MOST_CELLS = 2**23
_RANGE = "casm.range"
_Arm: TypeAlias = Callable[[], Sequence[Scalar]]

_STEP = "nmc.step"


def bounded(value: Scalar, limits: Range) -> Scalar:
    """Record what has been proved of all results of the op that gives `value`."""
    op = value.value.owner
    assert isinstance(op, Operation)
    op.attributes[_RANGE] = to_attribute(limits)
    return value


def known_range(value: SSAValue) -> Range | None:
    if not isinstance(value, OpResult) or _RANGE not in value.op.attributes:
        return None
    low, high = from_attribute(value.op.attributes[_RANGE])
    return low, high


def check_size(cells: int) -> None:
    if cells > MOST_CELLS:
        raise NmcError(
            f"this needs {cells} cells at once, but casm allows {MOST_CELLS}", code="TOO_LARGE"
        )


@dataclass(frozen=True, eq=False)
class Area:
    memory: Memory
    base: Scalar


@dataclass(frozen=True, eq=False)
class View:
    """Integers within `limits`, each of which stands for itself times 2^-fraction."""

    area: Area
    places: Tensor
    limits: Range
    fraction: int = 0

    def moved(self, places: Tensor) -> View:
        return replace(self, places=places)

    def broadcast(self, shape: Shape) -> View:
        return self.moved(np.broadcast_to(self.places, shape))

    def _address(self, at: Index) -> Scalar:
        code, flat = self.area.memory.code, self.places.reshape(-1)
        if len(strides := np.unique(np.diff(flat))) > 1:
            return self.area.base + code.table("places", flat)[at].to(INDEX)
        return self.area.base + (code.index(at) * int(strides.sum()) + int(flat[0]))

    def __getitem__(self, at: Index) -> Scalar:
        return bounded(self.area.memory[self._address(at)], self.limits).to(i64)

    def __setitem__(self, at: Index, value: Scalar) -> None:
        self.area.memory[self._address(at)] = value

    @property
    def strides(self) -> Tensor:
        """The distances from an element to the same one of the next row."""
        return np.unique(np.diff(self.places, axis=0))

    def row(self, at: Scalar) -> View:
        """One entry of the first axis, for a view whose rows are evenly spaced."""
        area = Area(self.area.memory, self.area.base + at * int(self.strides.sum()))
        return replace(self, area=area, places=self.places[0])


class Step(Code):
    """Step t has the tth part of each segment. The state begins with `history` earlier parts."""

    def __init__(self, history: int = 1) -> None:
        super().__init__([("step", INDEX), *((name, CELLS) for name in SEGMENTS)], 1)
        step, *segments = self.arguments
        self.history, self.used = history, dict.fromkeys(SEGMENTS, 0)
        self.clipped: list[list[str | int]] = []
        """Each state that may saturate: its layer, its first and past-last cell, and its limit."""
        self._sizes = {name: self.index(0) for name in SEGMENTS}
        self.areas = {
            name: Area(
                Memory(self, segment.value),
                (step + history if name == "state" else step) * self._sizes[name],
            )
            for name, segment in zip(SEGMENTS, segments, strict=True)
        }
        self._past = [
            Area(self.areas["state"].memory, (step + (history - delay)) * self._sizes["state"])
            for delay in range(1, history + 1)
        ]

    def finish(self) -> None:
        for name, size in self._sizes.items():
            _settle(size, self.used[name])

    def new(self, shape: Shape, limits: Range, fraction: int = 0, at: str = "scratch") -> View:
        size, first = int(np.prod(shape)), self.used[at]
        self.used[at] += size
        check_size(self.used[at])
        return View(self.areas[at], np.arange(first, first + size).reshape(shape), limits, fraction)

    def earlier(self, state: View, delay: int = 1) -> View:
        return replace(state, area=self._past[delay - 1])

    def stored(self, values: Tensor, fraction: int = 0) -> View:
        """Integers that are known at compile time."""
        limits, same = (int(values.min()), int(values.max())), values.min() == values.max()
        table = self.table("numbers", (values.flat[:1] if same else values).astype(np.int64))
        places = np.arange(values.size).reshape(values.shape) * (not same)
        return View(Area(table, self.index(0)), places, limits, fraction)

    def fill(self, view: View, element: Callable[[Scalar], Scalar]) -> View:
        with self.loop(0, view.places.size) as at:
            view[at] = element(at)
        return view

    def copy(self, view: View, at: str = "scratch") -> View:
        return self.fill(
            self.new(view.places.shape, view.limits, view.fraction, at), view.__getitem__
        )

    def in_rows(self, view: View) -> View:
        return self.copy(view) if len(view.strides) > 1 else view

    def repeat(self, count: int, body: Callable[[Scalar], View]) -> View:
        """A loop whose every iteration has scratch cells of its own. Stacks their results."""
        if count == 1:
            return (only := body(self.index(0))).moved(only.places[None])
        outer, first, size = self.areas["scratch"], self.used["scratch"], self.index(0)
        with self.loop(0, count) as iteration:
            inner = self.areas["scratch"] = Area(outer.memory, outer.base + iteration * size)
            given = body(iteration)
            given = given if given.area is inner else self.copy(given)
        _settle(size, each := self.used["scratch"] - first)
        self.areas["scratch"], self.used["scratch"] = outer, first + count * each
        check_size(self.used["scratch"])
        return replace(
            given, area=outer, places=np.add.outer(np.arange(count) * each, given.places)
        )

    def when(self, value: Scalar, then: _Arm, otherwise: _Arm) -> list[Scalar]:
        """What `then` gives if `value` is not zero."""
        test, regions, given = value.differs(0), list[Region](), list[SSAValue]()
        for write in (then, otherwise):
            with self._inside(block := Block()):
                self.builder.insert(scf.YieldOp(*(given := [x.value for x in write()])))
            regions.append(Region(block))
        op = scf.IfOp(test.value, [x.type for x in given], regions[0], regions[1])
        return [Scalar(self.builder, result) for result in self.builder.insert(op).results]


def _settle(size: Scalar, number: int) -> None:
    """Give a constant the size that was not known when it was first needed."""
    op = size.value.owner
    assert isinstance(op, arith.ConstantOp)
    op.value = IntegerAttr(number, INDEX)


def is_generated(function: func.FuncOp) -> bool:
    return function.sym_name.data in (MAIN, _STEP)


def coding(view: View) -> dict[str, Any]:
    """How the host turns a port's values into cells, or back."""
    return {"cells": view.places.size, "unit": 2.0**-view.fraction, "limits": [*view.limits]}


def located(step: Step, like: Operation, write: Callable[[], object]) -> None:
    """Give what `write` adds the location of the op that it comes from."""
    block = step.builder.insertion_point.block
    before = block.last_op
    write()
    for op in reversed(block.ops):
        if op is before:
            break
        for inner in op.walk():
            if isinstance(inner.location, UnknownLoc):
                inner.location = like.location


def _function(name: str, code: Code, *results: Scalar) -> func.FuncOp:
    code.builder.insert(func.ReturnOp(*(x.value for x in results)))
    types = code.block.arg_types, [x.type for x in results]
    function = func.FuncOp(name, types, Region(code.block))
    function.attributes[KERNEL] = UnitAttr()
    region_dce(function.body)
    return function


def _summary(model: Operation) -> dict[str, Any]:
    summary = {"calibrated": bool(calibration_of(module_of(model)))}
    if isinstance(model, NetworkOp):
        neurons = sum(op.size for op in model.all(Population))
        synapses = sum(int(op.weights.fan_in().sum()) for op in model.all(Projection))
        resources = {"neurons": neurons, "synapses": synapses}
        return {**summary, "dt": model.dt.value.data, "resources": resources}
    arrays = {op.value for op in model.walk() if isinstance(op, ConstantOp)}
    ops = sum(bool(op.results) and not isinstance(op, ConstantOp) for op in model.walk())
    return {**summary, "resources": {"ops": ops, "constants": sum(x.values.size for x in arrays)}}


def program_for(
    model: Operation,
    interface: Interface,
    step: Step,
    inputs: Sequence[Mapping[str, Any]],
    outputs: Sequence[Mapping[str, Any]],
) -> list[func.FuncOp]:
    """The functions that stand for `model`. Their entry gives the number of cells of output."""
    step.finish()
    main = Code([("count", INDEX), *((name, CELLS) for name in SEGMENTS)], 1)
    count, *segments = main.arguments
    with main.loop(0, count) as iteration:
        main.builder.insert(func.CallOp(_STEP, [x.value for x in (iteration, *segments)], []))
    cells = {"history": step.history, "state": step.used["state"], "scratch": step.used["scratch"]}
    clipped = {"clipped": step.clipped} if step.clipped else {}
    ops = [
        stand_in(interface, cells | {"inputs": inputs, "outputs": outputs} | clipped),
        _function(MAIN, main, count * step.used["outputs"]),
        _function(_STEP, step),
    ]
    ops[0].attributes[SUMMARY] = to_attribute(_summary(model))
    for op in ops:
        op.location = model.location
    return ops


def wrap_scalar_program(module: ModuleOp) -> None:
    """Give each scalar program an entry that calls it once a step. Its stand-in takes its name."""
    for program in filter(is_scalar_program, entry_points(module)):
        if not program.body.blocks:
            continue
        check_program(program)
        interface, step, parts = Interface.of(program), Step(), [program, *callees(program)]
        old, new = program.sym_name.data, f"{program.sym_name.data}.body"
        for op in (op for part in parts for op in part.walk()):
            if isinstance(op, func.FuncOp):
                op.attributes[KERNEL] = UnitAttr()
            elif isinstance(op, func.CallOp) and op.callee.string_value() == old:
                op.callee = SymbolRefAttr(new)
        program.sym_name = StringAttr(new)
        takes, gives = program.function_type.inputs.data, program.function_type.outputs.data
        inputs = [step.new((), range_of(type), at="inputs") for type in takes]
        outputs = [step.new((), range_of(type), at="outputs") for type in gives]
        arguments = [view[0].to(type).value for view, type in zip(inputs, takes, strict=True)]
        call = step.builder.insert(func.CallOp(new, arguments, gives))
        for view, result in zip(outputs, call.results, strict=True):
            view[0] = Scalar(step.builder, result).to(i64, signed=result.type != i1)
        ops = program_for(program, interface, step, [*map(coding, inputs)], [*map(coding, outputs)])
        module.body.block.insert_ops_before(ops, program)
