"""The entry of every program, and the function without a body that stands for it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr, UnitAttr, UnknownLoc, i1, i64
from xdsl.ir import Operation, Region
from xdsl.transforms.dead_code_elimination import region_dce

from ....dialects.casm.ops import MAIN
from ....dialects.functions import KERNEL, callees, entry_points
from ....dialects.meta import calibration_of, module_of, to_attribute
from ....dialects.neuron import NetworkOp, Population, Projection
from ....dialects.nn import ConstantOp
from ....dialects.ports.interface import SUMMARY, Interface, check_program, is_scalar_program
from ....dialects.ports.loops import INDEX
from ....dialects.scalar import Scalar
from ....lowering.loops.code import Code
from ..arithmetic import range_of
from ..simulator import stand_in
from .step import CELLS, SEGMENTS, Step, View

_STEP = "nmc.step"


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
    """Each step is one call. The program's own name goes to the function that stands for it."""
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
