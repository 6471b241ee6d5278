"""How the forward pass follows the parameters from one compilation to the next.

A compilation takes far longer than a step of training. So it is an anchor: the forward pass is
exactly the compiled program while the parameters stay, and follows them as they move.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.dialects.func import FuncOp, ReturnOp

from ...dialects import nn
from ...dialects.arrays import Tensor
from ...dialects.device import is_step, launch_around, launches_network, step_inputs, step_outputs
from ...dialects.meta import notes
from ...dialects.models import networks_in, only_model
from ...dialects.neuron import InputOp, Lif, NetworkOp, Population, Projection, Source
from ...dialects.neuron.models import BINARY, OUTPUT
from ...dialects.ports.tensors import tensor_ports
from ...driver.api import Model
from ...interpreter.execution.runner import expanded, named_results
from ...lowering.analysis.linearity import linear_form
from ...lowering.neuron.ssm_to_neuron import why_no_network
from ...lowering.spiking.neurons import RATE
from .chip import Chip
from .collapse import collapse
from .compiling import Compiled, Job
from .dataflow import Constant, Dataflow, Value, torch
from .grids import Grid, Lattice, best_steps, is_coarse
from .links import Link, Linker, trace
from .measuring import LayerMeter
from .parameters import Arrays, Layer, layer_name
from .steps import Choice, follow
from .twin import INPUT, LAYER, PARAMETER, RESULT, Levels, Likeness, twin_of

Values: TypeAlias = Mapping[str, Value]
_SEEDS = 2**20, 2**30
"""Training draws its chips from these, so those that a user numbers from 0 are new to it."""


class Batch(NamedTuple):
    """Each input as [steps * samples, size]. A tensor model has one step."""

    inputs: Values
    steps: int
    samples: int
    fused: bool = False


class Anchor:
    """`latent` are the parameters from which the compiled ones were rounded."""

    PATIENCE: ClassVar[float] = 0.25

    def __init__(self, compiled: Compiled, latent: Arrays, surrogate: Choice) -> None:
        self.compiled, self.job, self.latent, self.surrogate = (
            compiled,
            compiled.job,
            latent,
            surrogate,
        )
        self._starts = {name: Constant(values) for name, values in latent.items()}
        self._twins: dict[bool, Dataflow] = {}

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def use_surrogate(self, surrogate: Choice) -> None:
        self.surrogate, self._twins = surrogate, {}

    @property
    def grids(self) -> Mapping[str, Grid]:
        return {}

    @property
    def patience(self) -> float:
        """The share by which the parameters that it `follows` may move before another is due."""
        is_raw = self.compiled.arrays is self.latent and any(map(is_coarse, self.grids.values()))
        return 0.01 if is_raw else self.PATIENCE

    def follows(self, name: str) -> bool:
        """Whether a change of this parameter shows in the forward pass at once."""
        return True

    def start(self, name: str, device: object) -> Value:
        return self._starts[name].on(device)

    def held(self, name: str, device: object) -> Value:
        """A parameter as the compiled program has it."""
        return self._held[name].on(device)

    @cached_property
    def _held(self) -> dict[str, Constant]:
        arrays = self.compiled.arrays | {name: grid.held for name, grid in self.grids.items()}
        return {name: Constant(values.astype(np.float32)) for name, values in arrays.items()}

    def rounded(self, name: str, values: Value) -> Value:
        """A parameter as the target would hold it now."""
        grid = self.grids.get(name)
        return grid.round(values, self.start(name, values.device)) if grid else values

    def senders(self) -> dict[tuple[str, str], tuple[Source, Tensor | float]]:
        """Each input and spiking layer of the compiled networks, with the spikes in a value of 1."""
        return _senders(self.compiled.networks)

    def _likeness(self) -> Likeness:
        return Likeness()

    def twin(
        self, given: Mapping[Any, Value], values: Values, batch: Batch, layers: bool
    ) -> dict[Any, Value]:
        if layers not in self._twins:
            job, like = self.job, self._likeness()
            self._twins[layers] = twin_of(job.module, job.places, self.surrogate, like, layers)
        return run_twin(self._twins[layers], given, values, batch)

    def observe(self, values: Values, batch: Batch) -> dict[Any, Value]:
        """What the target does with a batch. An analogue one is another chip each time."""
        return {}

    def follow(
        self, seen: Mapping[Any, Value], values: Values, batch: Batch, layers: bool
    ) -> dict[Any, Value]:
        """The results that were `seen`, with gradients; and with `layers`, each layer's output."""
        return self.twin({}, values, batch, layers)

    def forward(self, values: Values, batch: Batch, layers: bool) -> dict[Any, Value]:
        return self.follow(self.observe(values, batch), values, batch, layers)


def run_twin(
    flow: Dataflow, given: Mapping[Any, Value], values: Values, batch: Batch
) -> dict[Any, Value]:
    given = {**given, **{(INPUT, name): x for name, x in batch.inputs.items()}}
    given |= {(PARAMETER, name): value for name, value in values.items()}
    found = flow.run(given, batch.steps, batch.samples, fused=batch.fused)
    return {key: y.expand(batch.steps * batch.samples, *y.shape[1:]) for key, y in found.items()}


def anchor_of(compiled: Compiled, latent: Arrays, surrogate: Choice) -> Anchor:
    job, module = compiled.job, compiled.program.module
    layers = [op for network in networks_in(module) for op in network.all(Population)]
    is_changed = any(op.kind.data != "assumed" for op in notes(module))
    if not (is_changed or job.config.varies or any(f32 != op.model.NUMBER for op in layers)):
        return InFloats(compiled, latent, surrogate)
    model = only_model(job.module)[1]
    is_network = job.is_over_time and not (isinstance(model, FuncOp) and why_no_network(model))
    if is_network and compiled.networks and _is_all_networks(compiled.networks):
        return OnNetworks(compiled, latent, surrogate)
    return OnProgram(compiled, latent, surrogate)


def _is_all_networks(module: ModuleOp) -> bool:
    if isinstance(model := only_model(module)[1], NetworkOp):
        return True
    return is_step(model) and all(
        launches_network(op) or isinstance(op, nn.ReshapeOp | ReturnOp) for op in model.body.ops
    )


def _senders(module: ModuleOp | None) -> dict[tuple[str, str], tuple[Source, Tensor | float]]:
    sources = (
        (op for network in networks_in(module) for op in network.all(Source)) if module else ()
    )
    return {
        (INPUT if isinstance(op, InputOp) else LAYER, op.symbol): (op, 1.0)
        for op in sources
        if isinstance(op, InputOp) or (op.signal.range and op.signal.range[0] == 0)
    }


def _seed() -> int:
    return int(torch.randint(*_SEEDS, ()))


class InFloats(Anchor):
    """The target computes the float model."""

    PATIENCE = np.inf


class _Wired(NamedTuple):
    module: ModuleOp
    links: list[tuple[Link, Tensor]]
    grids: dict[str, Grid]
    followed: set[str]
    watched: dict[tuple[str, str], str]


class OnNetworks(Anchor):
    """The compiled networks run in torch, and the parameters' changes are added to their weights."""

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

    def senders(self) -> dict[tuple[str, str], tuple[Source, Tensor | float]]:
        return _senders(self._wired.module)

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
        module = self.compiled.drawn(_seed()) if varies else self._wired.module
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


class OnProgram(Anchor):
    """For any other program. It runs on nmc's engine, and the float model says how that changes.

    There, each ReLU and each narrow weight is rounded to the levels that the program has for it.
    """

    PATIENCE = 0.1

    @cached_property
    def _made_from(self) -> dict[int, int]:
        """From the identity of a location to the index of the op that has it."""
        return {id(op.location): index for index, op in enumerate(self.job.module.walk())}

    @cached_property
    def _rates(self) -> dict[int, tuple[Population, Levels]]:
        """The neurons that stand for each ReLU, by its index."""
        ops, found = list(self.job.module.walk()), dict[int, tuple[Population, Levels]]()
        for op in self.compiled.program.module.walk():
            if not (isinstance(op, Population) and f"{RATE}_unit" in op.origin and op.signal.range):
                continue
            launch, index = launch_around(op), self._made_from.get(id(op.location))
            source = None if index is None else ops[index]
            while source and not isinstance(source, nn.ReluOp):
                source = source.results[0].get_user_of_unique_use() if source.results else None
            unit, steps = op.units(RATE)[0], launch.leading[-1] if launch and launch.leading else 1
            if source and not np.prod(nn.shape_of(source.result)) % unit.size:
                found[ops.index(source)] = op, Levels(unit / steps, steps * op.signal.range[1])
        return found

    def senders(self) -> dict[tuple[str, str], tuple[Source, Tensor | float]]:
        return {(LAYER, f"relu@{k}"): (op, 1 / own.step) for k, (op, own) in self._rates.items()}

    @cached_property
    def _widths(self) -> dict[str, int]:
        """The levels either way of each weight that the program has in few bits."""
        ops, found = list(self.job.module.walk()), dict[str, int]()
        names = {
            place.index: name for name, place in self.job.places.items() if place.kind == "weight"
        }
        for op in self.compiled.program.module.walk():
            if (
                isinstance(op, Projection)
                and op.bits in range(2, 6)
                and id(op.location) in self._made_from
            ):
                source = ops[self._made_from[id(op.location)]]
                if (
                    isinstance(source, nn.LinearOp | nn.Conv2dOp)
                    and (holder := source.operands[1].owner) in ops
                ):
                    if name := names.get(ops.index(holder)):
                        found[name] = max(found.get(name, 0), 2 ** ((op.bits or 0) - 1) - 1)
        return found

    def _lattice(self, name: str, values: Tensor, most: int) -> Lattice:
        outputs = np.broadcast_to(
            np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1)), values.shape
        )
        scale = 1 / best_steps(values.ravel(), outputs.ravel(), most).reshape(values.shape)
        return Lattice(
            scale, np.rint(values * scale).clip(-most, most) / scale, outputs, 1, most, name, True
        )

    @cached_property
    def _lattices(self) -> dict[str, Grid]:
        return {
            name: self._lattice(name, self.compiled.arrays[name], most)
            for name, most in self._widths.items()
        }

    @property
    def grids(self) -> Mapping[str, Grid]:
        return self._lattices

    def _likeness(self) -> Likeness:
        return Likeness(levels={index: own for index, (_, own) in self._rates.items()})

    def observe(self, values: Values, batch: Batch) -> dict[Any, Value]:
        if self.job.config.varies:
            return run_program(self.job, Model(self.compiled.drawn(_seed())), batch, "reference")
        return run_program(self.job, self.compiled.program, batch)

    def follow(
        self, seen: Mapping[Any, Value], values: Values, batch: Batch, layers: bool
    ) -> dict[Any, Value]:
        found = self.twin({}, values, batch, layers)
        with torch.no_grad():
            held = {name: self.held(name, value.device) for name, value in values.items()}
            before = self.twin({}, held, batch, False)
        return found | {key: seen[key].view_as(y) + (found[key] - y) for key, y in before.items()}


def run_program(job: Job, program: Model, batch: Batch, engine: Any = "native") -> dict[Any, Value]:
    """What `nmc run` gives, as signals."""
    inputs, device = dict[str, Tensor](), next(iter(batch.inputs.values())).device
    for port in job.runner.inputs:
        x = (
            batch.inputs[port.name]
            .detach()
            .cpu()
            .numpy()
            .reshape(batch.steps, batch.samples, *port.shape)
        )
        inputs[port.name] = x.swapaxes(0, 1) if job.is_over_time else x[0]
    results, found = (
        named_results(job.runner, program.run(inputs, engine=engine)),
        dict[Any, Value](),
    )
    for name, y in results.items():
        y = np.ascontiguousarray(y.swapaxes(0, 1) if job.is_over_time else y)
        found[RESULT, name] = (
            torch.from_numpy(y).reshape(batch.steps * batch.samples, -1).to(device)
        )
    return found
