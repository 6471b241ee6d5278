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
from ...dialects.neuron import ModelOp, NetworkOp, Population, ProbeOp, YieldOp
from ...dialects.neuron.models import OUTPUT
from ...dialects.ssm import NeuronsOp
from ..analysis.linearity import linear_form
from ..rewriting import NetworkPass, PatternPass


@dataclass
class UseLibraryModel(RewritePattern):
    """Replace a model that is linear until it fires by the library's, and rename its probes."""

    probes: Sequence[ProbeOp]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Population, rewriter: PatternRewriter, /) -> None:
        if op.model.LINEAR or not (form := linear_form(op.model, op.params)):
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

    Constant factors are multiplied out, so floats may round differently.
    """

    name = "recognise-neurons"
    needs, leaves = (NETWORK,), ()

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        return [UseLibraryModel(network.all(ProbeOp))]


@dataclass
class OutlineModel(RewritePattern):
    """Write a layer's library model out as a `neuron.model`, named after the layer."""

    module: ModuleOp
    taken: set[str]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, Population | NeuronsOp) or not op.model.LINEAR:
            return
        name = f"{op.symbol if isinstance(op, Population) else op.layer.data}_model"
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        step = op.model.step(op.params)
        step.block.add_op(YieldOp([step.results[key] for key in (OUTPUT, *step.states)]))
        for arg, hint in zip(step.block.args, ("x", *step.states, *step.params), strict=True):
            arg.name_hint = hint
        region_dce(body := Region(step.block))
        counts = op.model.firing.max_spikes if op.model.firing else 1
        states = [(key, 0.0) for key in step.states]
        definition = ModelOp(name, states, step.params, body, counts if counts > 1 else None)
        first = next(other for other in self.module.ops if not isinstance(other, ModelOp))
        rewriter.insert(definition, InsertPoint.before(first))
        op.model = definition.model
        rewriter.notify_op_modified(op)


@dataclass(frozen=True)
class OutlineNeuronModels(PatternPass):
    """Write each layer's library model out as a `neuron.model`, to read or to build on."""

    name = "outline-neuron-models"
    needs, leaves = (NETWORK, FIXED_POINT, MAPPED, TENSOR), ()

    def patterns(self, module: ModuleOp) -> list[RewritePattern]:
        names = (op.properties.get("sym_name") for op in module.ops)
        return [OutlineModel(module, {name.data for name in names if isinstance(name, StringAttr)})]
