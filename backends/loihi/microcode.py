"""Writing any neuron model of integers as a Lava process, whose model is its step in numpy."""

import re
from collections.abc import Iterator, Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, IntegerType, i1
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.hints import isa

from ...dialects.loihi.neurons import Stock
from ...dialects.neuron import Population
from ...dialects.neuron.models import OUTPUT
from ...dialects.scalar import predicate_of
from ...dialects.ssm import Mode
from ...support.diagnostics import NmcError

FILE = "lava_neurons.py"
CAVEAT = "silicon needs microcode for these neurons, and no outside software has checked them"

_HEADER = '''"""The neurons for which Lava has no process. Silicon needs microcode for each.

No outside software has checked them: each `run_spk` is the step that nmc compiled.
"""

import numpy as np
from lava.magma.core.decorator import implements, requires, tag
from lava.magma.core.model.py.model import PyLoihiProcessModel
from lava.magma.core.model.py.ports import PyInPort, PyOutPort
from lava.magma.core.model.py.type import LavaPyType
from lava.magma.core.process.ports.ports import InPort, OutPort
from lava.magma.core.process.process import AbstractProcess
from lava.magma.core.process.variable import Var
from lava.magma.core.resources import CPU
from lava.magma.core.sync.protocols.loihi_protocol import LoihiProtocol


def unsigned(x):
    return np.asarray(x).astype(f"u{x.itemsize}")


class Microcode(AbstractProcess):
    """`INPUTS` are its ports by receptor. The tables give the Var for each of the model's names."""

    def __init__(self, *, shape, parameters):
        super().__init__(shape=shape)
        self.s_out = OutPort(shape=shape)
        for port in self.INPUTS:
            setattr(self, port, InPort(shape=shape))
        for name in self.VARIABLES.values():
            setattr(self, name, Var(shape=shape, init=0))
        for key, name in self.PARAMETERS.items():
            setattr(self, name, Var(shape=shape, init=np.full(shape, parameters[key], np.int32)))
'''

_EXPRESSIONS = {
    "arith.addi": "{0} + {1}",
    "arith.subi": "{0} - {1}",
    "arith.muli": "{0} * {1}",
    "arith.andi": "{0} & {1}",
    "arith.ori": "{0} | {1}",
    "arith.xori": "{0} ^ {1}",
    "arith.shli": "{0} << {1}",
    "arith.shrsi": "{0} >> {1}",
    "arith.shrui": "(unsigned({0}) >> unsigned({1})).astype({type})",
    "arith.minsi": "np.minimum({0}, {1})",
    "arith.maxsi": "np.maximum({0}, {1})",
    "arith.divsi": "({0} - np.fmod({0}, {1})) // {1}",
    "arith.floordivsi": "{0} // {1}",
    "arith.remsi": "np.fmod({0}, {1})",
    "arith.divui": "(unsigned({0}) // unsigned({1})).astype({type})",
    "arith.remui": "(unsigned({0}) % unsigned({1})).astype({type})",
    "arith.select": "np.where({0}, {1}, {2})",
    "arith.extsi": "{0}.astype({type})",
    "arith.trunci": "{0}.astype({type})",
    "arith.extui": "unsigned({0}).astype({type})",
}
_ON_TRUTHS = {"arith.andi", "arith.ori", "arith.xori", "arith.select", "arith.extui"}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


def needs_microcode(op: Population) -> bool:
    return not isinstance(op.model, Stock | Mode)


def variables_of(op: Population) -> list[str]:
    """What its process keeps after each tick: the states, and all else that a probe may read."""
    step = op.model.step(op.params)
    return [key for key in step.results if key in step.states or (key != OUTPUT and key[0] != "_")]


def source_of(populations: Sequence[Population]) -> tuple[str, dict[Population, str]]:
    """The text of `FILE`, and the name of each population's process in it."""
    classes, names = dict[object, str](), dict[Population, str]()
    parts = [_HEADER]
    for op in populations:
        if (key := (op.model, tuple(op.params))) not in classes:
            classes[key] = f"Neuron{len(classes)}"
            parts.append("\n".join(_process(classes[key], op)) + "\n")
        names[op] = classes[key]
    models = ", ".join(f"{name}: Fixed{name}" for name in classes.values())
    return "\n\n".join([*parts, f"MODELS = {{{models}}}\n"]), names


def _identifiers(prefix: str, keys: Sequence[str]) -> dict[str, str]:
    """A model's names are the user's text, so only plain ones become part of an identifier."""
    return {
        key: f"{prefix}_{key if re.fullmatch('[A-Za-z_][A-Za-z0-9_]*', key) else index}"
        for index, key in enumerate(keys)
    }


def _process(name: str, op: Population) -> Iterator[str]:
    step = op.model.step(op.params)
    ports = [f"a_in{receptor or ''}" for receptor in range(len(step.inputs))]
    variables, params = _identifiers("v", variables_of(op)), _identifiers("p", step.params)
    yield f"class {name}(Microcode):"
    yield f"    INPUTS = {ports!a}\n    VARIABLES = {variables!a}\n    PARAMETERS = {params!a}\n\n"
    yield f'@implements(proc={name}, protocol=LoihiProtocol)\n@requires(CPU)\n@tag("fixed_pt")'
    yield f"class Fixed{name}(PyLoihiProcessModel):"
    yield "    s_out = LavaPyType(PyOutPort.VEC_DENSE, np.int32, precision=24)"
    for port in ports:
        yield f"    {port} = LavaPyType(PyInPort.VEC_DENSE, np.int32, precision=24)"
    for field in (*variables.values(), *params.values()):
        yield f"    {field}: np.ndarray = LavaPyType(np.ndarray, np.int32)"
    yield '\n    @np.errstate(all="ignore")\n    def run_spk(self):'
    given = [
        *(f"self.{port}.recv().astype(np.int32)" for port in ports),
        *(f"self.{variables[key]}.copy()" for key in step.states),
        *(f"self.{field}" for field in params.values()),
    ]
    values = dict[SSAValue, str]()
    for index, (arg, text) in enumerate(zip(step.block.args, given, strict=True)):
        values[arg] = f"x{index}"
        yield f"        x{index} = {text}"
    for inner in step.block.ops:
        text = _expression(inner, [values[operand] for operand in inner.operands], op)
        if not isinstance(inner, arith.ConstantOp):
            yield f"        t{len(values)} = {text}"
            text = f"t{len(values)}"
        values[inner.results[0]] = text
    for key, field in variables.items():
        yield f"        self.{field}[:] = {values[step.results[key]]}"
    sent = values[step.results[OUTPUT]]
    yield f"        self.s_out.send(np.full(self.s_out.shape, {sent}, np.int32))"


def _numpy_type(type: Attribute) -> str | None:
    if type == i1:
        return "np.bool_"
    is_whole = isa(type, IntegerType) and type.bitwidth in (8, 16, 32, 64)
    return f"np.int{type.bitwidth}" if is_whole and isa(type, IntegerType) else None


def _expression(inner: Operation, operands: Sequence[str], op: Population) -> str:
    kind = _numpy_type(inner.results[0].type)
    on_truths = any(value.type == i1 for value in inner.operands)
    if kind and isinstance(inner, arith.ConstantOp) and isa(inner.value, IntegerAttr):
        return f"{kind}({inner.value.value.data})"
    if isinstance(inner, arith.CmpiOp) and not (on_truths and predicate_of(inner)[0] == "s"):
        test = predicate_of(inner)
        a, b = (f"unsigned({x})" if test[0] == "u" else x for x in operands)
        return f"{a} {_RELATIONS[test[-2:]]} {b}"
    is_plain = inner.name in _ON_TRUTHS or not (on_truths or kind == "np.bool_")
    if kind and is_plain and inner.name in _EXPRESSIONS:
        return _EXPRESSIONS[inner.name].format(*operands, type=kind)
    raise NmcError(
        f"@{op.symbol}: a process of Lava cannot compute {inner.name} in {inner.results[0].type}",
        op,
    )
