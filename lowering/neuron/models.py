"""Converting between the library's neuron models and those that the IR defines."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation, Region
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import region_dce

from ...dialects import syntax
from ...dialects.levels import FIXED_POINT, MAPPED, NETWORK, TENSOR
from ...dialects.meta import module_of
from ...dialects.neuron import (
    InFloats,
    ModelOp,
    NetworkOp,
    NeuronModel,
    Population,
    ProbeOp,
    YieldOp,
)
from ...dialects.neuron.models import OUTPUT
from ...dialects.ssm import NeuronsOp
from ..analysis.linearity import linear_form
from ..analysis.refractory import refractory_form
from ..rewriting import NetworkPass, PatternPass


@dataclass
class UseLibraryModel(RewritePattern):
    """Replace a model that is linear until it fires by the library's, and rename its probes."""

    probes: Sequence[ProbeOp]
    refractory: bool

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        finders = () if op.model.LINEAR else (linear_form, *[refractory_form] * self.refractory)
        if not (form := next(filter(None, (find(op.model, op.params) for find in finders)), None)):
            return
        names = form.variables | {OUTPUT: OUTPUT}
        probes = [probe for probe in self.probes if probe.watched == op.symbol]
        if form.model == op.model or any(probe.variable not in names for probe in probes):
            return
        op.model, op.parameters = form.model, syntax.dictionary(form.params)
        rewriter.notify_op_modified(op)
        for probe in probes:
            probe.recorded = StringAttr(names[probe.variable])
            rewriter.notify_op_modified(probe)


@dataclass(frozen=True)
class RecogniseNeurons(NetworkPass):
    """Give each population whose step is that of a library model that model, for chips to match.

    Constant factors are multiplied out, so floats may round differently. With `refractory`, a LIF
    that counts out a refractory period becomes a `#neuron.refractory_lif`.
    """

    name = "recognise-neurons"
    needs, leaves = (NETWORK,), ()
    refractory: bool = False

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        return [UseLibraryModel(network.all(ProbeOp), self.refractory)]


def outlined(op: Population | NeuronsOp, name: str) -> ModelOp:
    """A definition of the layer's float model that is its own, and in no module yet."""
    if isinstance(op.model, InFloats):
        (definition := op.model.definition.clone()).sym_name = StringAttr(name)
        return definition
    step = op.model.step(op.params)
    step.block.add_op(YieldOp([step.results[key] for key in (OUTPUT, *step.states)]))
    inputs = "x", *step.inputs[1:]
    for arg, hint in zip(step.block.args, (*inputs, *step.states, *step.params), strict=True):
        arg.name_hint = hint
    region_dce(body := Region(step.block))
    counts = op.model.firing.max_spikes if op.model.firing else 1
    states, named = [(key, 0.0) for key in step.states], inputs if inputs[1:] else ()
    return ModelOp(name, states, step.params, body, counts if counts > 1 else None, inputs=named)


def define(definition: ModelOp, user: Operation, rewriter: PatternRewriter) -> NeuronModel:
    """Put a definition into the module of `user`, under a name that is free, and give its model."""
    ops = list(module_of(user).ops)
    while any(op.properties.get("sym_name") == definition.sym_name for op in ops):
        definition.sym_name = StringAttr(f"{definition.sym_name.data}_")
    first = next(op for op in ops if "sym_name" in op.properties and not isinstance(op, ModelOp))
    rewriter.insert(definition, InsertPoint.before(first))
    return definition.model


class OutlineModel(RewritePattern):
    """Write a layer's library model out as a `neuron.model`, named after the layer."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if isinstance(op, Population | NeuronsOp) and op.model.LINEAR:
            name = f"{op.symbol if isinstance(op, Population) else op.layer.data}_model"
            op.model = define(outlined(op, name), op, rewriter)
            rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class OutlineNeuronModels(PatternPass):
    """Write each layer's library model out as a `neuron.model`, to read or to build on."""

    name = "outline-neuron-models"
    needs, leaves = (NETWORK, FIXED_POINT, MAPPED, TENSOR), ()

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        return [OutlineModel()]
