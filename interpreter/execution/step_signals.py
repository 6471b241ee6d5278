"""What the values of a step come to on a module's calibration data."""

from collections.abc import Iterator, Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, SSAValue

from ...dialects import nn, ssm
from ...dialects.arrays import Tensor
from ...dialects.device import mark_step, next_states, step_inputs
from ...dialects.functions import function_from, name_ports, port_names
from ...dialects.meta import calibration_of, module_of
from ...support.diagnostics import NmcError
from .engines import executable

_CHUNK_VALUES = 1 << 23
_MOST_SAMPLES = 256


def _labels(values: Sequence[object], word: str) -> list[str]:
    return [f"@{word}{index}" for index in range(len(values))]


def _calibrated(watching: FuncOp, model: FuncOp, count: int) -> Iterator[list[Tensor]]:
    data, program = calibration_of(module_of(model)), executable(watching)
    if missing := [port.name for port in program.inputs if port.name not in data]:
        raise NmcError(f"expected calibration data for '{missing[0]}'", model)
    arrays = [data[port.name].values for port in program.inputs]
    (batch, steps), lag = arrays[0].shape[:2], max(port.lag for port in program.outputs)
    kept = range(0, batch, -(-batch // _MOST_SAMPLES))
    stride = max(1, _CHUNK_VALUES // (steps * sum(port.size for port in program.outputs)))
    for first in range(0, len(kept), stride):
        ticks = program.advance(
            [x[list(kept[first : first + stride])] for x in arrays], extra_steps=lag
        )
        pairs = zip(program.outputs[:count], ticks, strict=False)
        yield [y[:, port.lag : port.lag + steps] for port, y in pairs]


def recur_values(model: FuncOp, values: Sequence[SSAValue]) -> Iterator[list[Tensor]]:
    """Values inside a model's `ssm.recur`, as [samples, steps, elements], a chunk at a time."""
    recur, takes, _ = ssm.unpack_model(model)
    step = Block(arg_types=recur.body.block.arg_types)
    copies = dict[SSAValue, SSAValue](zip(recur.body.block.args, step.args, strict=True))
    outside = [op for op in model.body.ops if isinstance(op, nn.ConstantOp)]
    step.add_ops([op.clone(copies) for op in [*outside, *recur.body.ops][:-1]])
    step.add_op(ssm.YieldOp([copies[value] for value in (*values, *recur.next_states)]))
    names, dt = _labels(values, "value"), recur.dt.value.data
    return _calibrated(ssm.model_function("watch", [*takes], names, dt, step), model, len(values))


def step_values(function: FuncOp, values: Sequence[SSAValue]) -> Iterator[list[Tensor]]:
    """The like for a step in which devices take turns."""
    block, following = Block(arg_types=function.body.block.arg_types), next_states(function)
    copies = dict[SSAValue, SSAValue](zip(function.args, block.args, strict=True))
    block.add_ops([op.clone(copies) for op in list(function.body.ops)[:-1]])
    results = [copies[value] for value in (*values, *following.values())]
    watching = function_from("watch", block, results)
    name_ports(watching, port_names(function)[0], _labels(results, "value"))
    mark_step(watching, len(function.args) - len(step_inputs(function)))
    return _calibrated(watching, function, len(values))
