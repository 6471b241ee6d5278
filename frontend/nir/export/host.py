"""What the tensor model around a converted network does, as two models of their own."""

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ....dialects import nn
from ....dialects.device import LaunchOp
from ....dialects.functions import function_from, name_ports, port_names, returned
from ....dialects.text import to_text
from .. import metadata


def host_work(run: LaunchOp) -> tuple[dict[str, str | int], list[str]]:
    """The metadata that holds the two, and remarks that sum them up."""
    model = run.parent_op()
    assert isinstance(model, FuncOp)
    inputs, outputs = port_names(model)
    given = dict(zip(model.args, inputs, strict=True))
    feeds = {port.symbol: x for port, x in zip(run.input_ports, run.inputs, strict=True)}
    spikes = {y: port.port for port, y in zip(run.output_ports, run.outputs, strict=True)}
    results = dict(zip(outputs, returned(model), strict=True))
    parts = {
        metadata.BEFORE: _part("before", model, {**given}, feeds),
        metadata.AFTER: _part("after", model, {**spikes, **given}, results),
    }
    remarks = [f"the network runs for {run.leading[-1]} steps from rest, for each sample"]
    for key, part in parts.items():
        names = [op.name.partition(".")[2] for op in part.body.ops if isinstance(op, nn.TensorOp)]
        work = ", ".join(dict.fromkeys(n for n in names if n not in ("constant", "reshape")))
        remarks.append(
            f"{part.sym_name.data} it, the host does {work or 'nothing'}: "
            f"nmc.load(graph.metadata['{key}']) runs that"
        )
    texts = {key: to_text(ModuleOp([part])) for key, part in parts.items()}
    return {metadata.STEPS: run.leading[-1], **texts}, remarks


def _part(
    name: str, model: FuncOp, known: Mapping[SSAValue, str], results: Mapping[str, SSAValue]
) -> FuncOp:
    """The ops that lead from the `known` values to the results."""
    needed, ops = set(results.values()), list[Operation]()
    for op in reversed(list(model.body.ops)):
        if any(value in needed and value not in known for value in op.results):
            ops.insert(0, op)
            needed.update(op.operands)
    takes: Sequence[SSAValue] = [value for value in known if value in needed]
    block = Block(arg_types=[value.type for value in takes])
    copies: dict[SSAValue, SSAValue] = dict(zip(takes, block.args, strict=True))
    block.add_ops([op.clone(copies) for op in ops])
    part = function_from(name, block, [copies[value] for value in results.values()])
    name_ports(part, [known[value] for value in takes], list(results))
    return part
