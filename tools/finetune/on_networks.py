"""The anchor for a program that is made of networks."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp

from ...dialects import nn
from ...dialects.arrays import Tensor
from ...dialects.device import is_step, launches_network, step_inputs, step_outputs
from ...dialects.meta import notes
from ...dialects.models import networks_in, only_model
from ...dialects.neuron import Lif, NetworkOp, Population
from ...dialects.neuron.models import BINARY, OUTPUT
from ...dialects.ports.tensors import tensor_ports
from ...interpreter.execution.runner import expanded
from ...lowering.analysis.linearity import linear_form
from .anchors import Anchor, Batch, Senders, Values, fresh_seed, senders_in
from .chip import Chip
from .collapse import collapse
from .compiling import Job
from .dataflow import Value, torch
from .grids import Grid
from .links import Link, Linker, trace
from .measuring import LayerMeter
from .parameters import Layer, layer_name
from .steps import follow
from .twin import RESULT, Likeness


def is_all_networks(module: ModuleOp) -> bool:
    if isinstance(model := only_model(module)[1], NetworkOp):
        return True
    return is_step(model) and all(
        launches_network(op) or isinstance(op, nn.ReshapeOp | ReturnOp) for op in model.body.ops
    )


class _Wired(NamedTuple):
    module: ModuleOp
    links: list[tuple[Link, Tensor]]
    grids: dict[str, Grid]
    followed: set[str]
    watched: dict[tuple[str, str], str]


class OnNetworks(Anchor):
    """The compiled networks run in torch, with the parameters' changes added to their weights."""

    @property
    def grids(self) -> Mapping[str, Grid]:
        return self._wired.grids

    def follows(self, name: str) -> bool:
        return name in self._wired.followed

    @cached_property
    def _wired(self) -> _Wired:
        job, compiled = self.job, self.compiled
        assert compiled.networks is not None
        model, uses = trace(job.module, job.places, self.latent)
        module = compiled.networks.clone()
        for network in networks_in(module):
            collapse(network, model.sources)
        linker, by_input = Linker(model, networks_in(module)), dict[tuple[str, int], list[Link]]()
        followed = {use.name for use in uses}
        for use in uses:
            for link in (found := linker.links(use)) or ():
                by_input.setdefault((link.post, link.receptor), []).append(link)
            followed -= set() if found else {use.name}
        links, grids = list[tuple[Link, Tensor]](), dict[str, Grid]()
        for (name, _), own in by_input.items():
            meter = LayerMeter(linker.homes[name], linker.layers[name], compiled.unscaled.get(name))
            gain, measured = meter.measure(own, compiled.arrays, self.latent, linker.layers)
            if gain is None:
                followed -= {link.use.name for link in own}
            else:
                links += [(link, gain) for link in own]
            grids = measured | grids
        return _Wired(module, links, grids, followed, _watched(job, linker.layers))

    def senders(self) -> Senders:
        return senders_in(self._wired.module)

    def _stages(self, module: ModuleOp) -> list[Chip]:
        wired = self._wired
        return [
            Chip(expanded(network), [x for x in wired.links if x[0].post in names], wired.watched)
            for network in networks_in(module)
            for names in [{op.symbol for op in network.all(Population)}]
        ]

    @cached_property
    def _chips(self) -> list[Chip]:
        return self._stages(self._wired.module)

    def _likeness(self) -> Likeness:
        changed = {op.subject.data for op in notes(self._wired.module) if op.kind.data == "model"}
        # Bursts never saturate, so a loop of them is as unstable backward as it is forward.
        neurons = {
            name: op
            for name, op in self.compiled.unscaled.items()
            if name in changed and (name, OUTPUT) in self._wired.watched
            if isinstance(op.model, Lif) and op.signal.range == BINARY
        }
        return Likeness(self._wired.watched, neurons)

    @torch.no_grad()
    def observe(self, values: Values, batch: Batch) -> dict[Any, Value]:
        varies = self.job.config.varies
        module = self.compiled.drawn(fresh_seed()) if varies else self._wired.module
        changes = {name: value - self.held(name, value.device) for name, value in values.items()}
        return _run_stages(module, self._stages(module) if varies else self._chips, changes, batch)

    def follow(
        self, seen: Mapping[Any, Value], values: Values, batch: Batch, layers: bool
    ) -> dict[Any, Value]:
        return {
            key: follow(y, seen[key].reshape(y.shape)) if key[0] == RESULT else y
            for key, y in self.twin(seen, values, batch, layers).items()
        }


def _watched(job: Job, on_chip: Mapping[str, Population]) -> dict[tuple[str, str], str]:
    """The variables that the float model takes from the chip, with the chip's name for each."""
    found: dict[tuple[str, str], str] = {}
    for op in job.module.walk():
        if isinstance(op, Layer) and (theirs := on_chip.get(name := layer_name(op))):
            found[name, OUTPUT] = OUTPUT
            states = op.model.states(op.params)
            names = {key: key for key in states if key in theirs.model.states(theirs.params)}
            # An approximation may give a current another meaning, but not a voltage.
            form = linear_form(op.model, op.params)
            if op.model.LINEAR or (form and not names):
                variables = form.variables if form else {"voltage": "voltage"}
                names = {
                    key: own for key, own in variables.items() if own == "voltage" and key in states
                }
            known = theirs.model.step(theirs.params).results
            found |= {
                (name, key): own for key, own in names.items() if own in known and key[0] != "_"
            }
    return found


def _run_stages(
    module: ModuleOp, chips: Sequence[Chip], changes: Values, batch: Batch
) -> dict[Any, Value]:
    if isinstance(model := only_model(module)[1], NetworkOp):
        return chips[0].run(batch.inputs, changes, *batch[1:])
    assert isinstance(model, FuncOp)
    (takes, gives), stages, found = tensor_ports(model), iter(chips), dict[Any, Value]()
    signals = {
        value: batch.inputs[port.name]
        for value, port in zip(step_inputs(model), takes, strict=False)
    }
    for op in model.body.ops:
        if launches_network(op):
            fed = {
                port.symbol: signals[value]
                for port, value in zip(op.input_ports, op.inputs, strict=True)
            }
            found |= next(stages).run(fed, changes, *batch[1:])
            signals |= {
                value: found[RESULT, port.port]
                for port, value in zip(op.output_ports, op.outputs, strict=True)
            }
        elif isinstance(op, nn.ReshapeOp):
            signals[op.result] = signals[op.input]
    return found | {
        (RESULT, port.name): signals[value]
        for port, value in zip(gives, step_outputs(model), strict=False)
    }
