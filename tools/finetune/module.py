"""The `torch.nn.Module` whose forward pass is a target's."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

import numpy as np
from xdsl.dialects.builtin import f32
from xdsl.dialects.func import FuncOp

from ...dialects.meta import notes
from ...dialects.models import networks_in, only_model
from ...dialects.neuron import Population
from ...driver.api import Model, Program
from ...interpreter.execution.inputs import Layout, as_samples, in_order, over_time
from ...interpreter.execution.runner import Runner, input_ports
from ...lowering.neuron.ssm_to_neuron import why_no_network
from ...support.diagnostics import NmcError, quietly
from .anchors import Anchor, Batch, InFloats, Values
from .compiling import Compiled, Job
from .dataflow import Constant, Value, torch
from .grids import refitted
from .on_networks import OnNetworks, is_all_networks
from .on_program import OnProgram, run_program
from .parameters import Arrays
from .steps import Choice, follow
from .twin import RESULT
from .writing_back import write_back

_LEAST_THRESHOLD = 0.05


def anchor_of(compiled: Compiled, latent: Arrays, surrogate: Choice) -> Anchor:
    job, module = compiled.job, compiled.program.module
    layers = [op for network in networks_in(module) for op in network.all(Population)]
    is_changed = any(op.kind.data != "assumed" for op in notes(module))
    if not (is_changed or job.config.varies or any(f32 != op.model.NUMBER for op in layers)):
        return InFloats(compiled, latent, surrogate)
    model = only_model(job.module)[1]
    is_network = job.is_over_time and not (isinstance(model, FuncOp) and why_no_network(model))
    if is_network and compiled.networks and is_all_networks(compiled.networks):
        return OnNetworks(compiled, latent, surrogate)
    return OnProgram(compiled, latent, surrogate)


def as_arrays(values: Values) -> Arrays:
    return {name: value.detach().cpu().numpy().copy() for name, value in values.items()}


def _is_same(first: Arrays, second: Arrays) -> bool:
    return all(np.array_equal(first[name], second[name]) for name in first)


class Trainable(torch.nn.Module):
    """A model as its target runs it, with its float parameters to train. See `nmc.trainable`."""

    def __init__(self, job: Job, surrogate: Choice) -> None:
        torch.nn.Module.__init__(self)
        self.hardness = 1.0
        """How far training moves each weight to where the target rounds it: from 0 to 1."""
        self.refits = True
        """Whether it compiles again by itself, once the parameters have moved far."""
        self._job, self._paths = job, dict[str, str]()
        self.anchor = anchor_of(job.compile(job.first), job.first, surrogate)
        self._age, self._exported = 0, (job.first, self.anchor)
        self._masks: dict[str, Constant] = {}
        self._ports = input_ports(self.anchor.compiled.program.module)
        for name, values in job.first.items():
            self._paths[name] = self._register(name, values)
        self.prune(
            {
                name: values != 0
                for name, values in job.first.items()
                if job.places[name].kind == "weight" and values.any()
            }
        )

    def _register(self, name: str, values: Any) -> str:
        """Add a parameter under its dotted name, within modules that hold nothing else."""
        holder: Any = self
        *scopes, last = [part or "_" for part in name.split(".")]
        for index, scope in enumerate(scopes):
            while hasattr(holder, scope) and scope not in dict(holder.named_children()):
                scopes[index] = scope = f"{scope}_"
            if not hasattr(holder, scope):
                holder.add_module(scope, torch.nn.Module())
            holder = getattr(holder, scope)
        while hasattr(holder, last):
            last += "_"
        holder.register_parameter(last, torch.nn.Parameter(torch.from_numpy(values.copy())))
        return ".".join([*scopes, last])

    def prune(self, kept: Mapping[str, Any]) -> None:
        """Hold at zero the entries of each named weight where its mask is false."""
        for name, mask in kept.items():
            if not np.all(mask):
                self._masks[name] = Constant(np.asarray(mask, bool))

    def own_parameters(self) -> list[Value]:
        """In the model's order. `functional_call` may have put other tensors in their places."""
        return [attrgetter(path)(self) for path in self._paths.values()]

    def values(self) -> dict[str, Value]:
        """The parameters by name, with pruned weights at zero and decays within 0..1."""
        found: dict[str, Value] = {}
        for name, value in zip(self._paths, self.own_parameters(), strict=True):
            value, kind, first = value.float(), self._job.places[name].kind, self._job.first[name]
            if name in self._masks:
                value = value * self._masks[name].on(value.device)
            elif kind == "decay" and first.min() >= 0 and first.max() <= 1:
                value = follow(value, value.clamp(0, 1))
            elif kind == "threshold" and first.min() > 0:
                value = follow(value, value.clamp_min(_LEAST_THRESHOLD * float(first.min())))
            found[name] = value
        return found

    def forward(self, x: Any) -> Any:
        return self._forward(x, torch.compiler.is_compiling())

    @torch.compiler.disable
    def _forward(self, x: Any, fused: bool) -> Any:
        batch, layout = self.batch_of(x, fused)
        found = self.run(batch) if self.training or torch.is_grad_enabled() else {}
        if not self.training:
            true = run_program(self._job, self.to_program(), batch)
            found = {
                key: follow(found[key], y.view_as(found[key])) if found else y
                for key, y in true.items()
            }
        results: dict[str, Value] = {}
        for port in self._job.runner.outputs:
            y = found[RESULT, port.name].reshape(batch.steps, batch.samples, *port.shape)
            y = y.transpose(0, 1) if self._job.is_over_time else y[0]
            results[port.name] = layout.restore(y) if layout else y[0]
        return results if len(results) > 1 else results.popitem()[1]

    def batch_of(self, x: Any, fused: bool = False) -> tuple[Batch, Layout | None]:
        """Inputs as signals on the parameters' device, and how results are to be laid out."""
        runner, device = self._job.runner, next(self.parameters()).device
        given = [torch.as_tensor(each, device=device) for each in in_order(runner.inputs, x)]
        # Shapes are checked as for a run, on arrays that hold no memory.
        blank = {
            port.name: np.broadcast_to(False, y.shape)
            for port, y in zip(runner.inputs, given, strict=True)
        }
        if isinstance(runner, Runner):
            arrays, is_batch = over_time(runner.inputs, blank)
            (samples, steps), layout = arrays[0].shape[:2], Layout(1) if is_batch else None
            given = [y.reshape(samples, steps, -1).transpose(0, 1) for y in given]
        else:
            arrays, layout = as_samples(runner.inputs, runner.batched, blank)
            samples, steps = len(arrays[0]), 1
            given = [
                y.flatten().repeat(-(-a.size // y.numel()))[: a.size]
                for y, a in zip(given, arrays, strict=True)
            ]
        if not samples * steps:
            raise NmcError("expected at least one sample of at least one step, found none")
        inputs = {
            port.name: y.float().reshape(steps * samples, -1)
            for port, y in zip(runner.inputs, given, strict=True)
        }
        return Batch(inputs, steps, samples, fused), layout

    def rounded(self) -> dict[str, Value]:
        """The parameters as the target would hold them, with their gradients straight through."""
        values = self.values()
        with torch.no_grad():
            rounded = {name: self.anchor.rounded(name, value) for name, value in values.items()}
            if self.hardness < 1:
                rounded = {k: torch.lerp(values[k], v, self.hardness) for k, v in rounded.items()}
        return {name: follow(value, rounded[name]) for name, value in values.items()}

    def run(self, batch: Batch, layers: bool = False) -> dict[Any, Value]:
        """The forward pass of training, as signals."""
        self._check_range(batch)
        if self.refits and self.training and self._has_drifted(self.values()):
            self.refit()
        values = self.rounded()
        # A chip's sums are exact only in full precision.
        device = "cuda" if next(iter(values.values())).is_cuda else "cpu"
        with torch.autocast(device, enabled=False):
            return self.anchor.forward(values, batch, layers)

    def _check_range(self, batch: Batch) -> None:
        for port in self._ports:
            if not port.range or port.clipped or (x := batch.inputs[port.name]).is_meta:
                continue
            if not torch.equal(x, x.round().clamp(*port.range)):
                # A run says what is wrong with it.
                run_program(self._job, self.anchor.compiled.program, batch, "reference")

    def _has_drifted(self, values: Values) -> bool:
        self._age, anchor, due = self._age + 1, self.anchor, list[Value]()
        for name, value in values.items():
            kind, start = self._job.places[name].kind, anchor.start(name, value.device)
            if kind != "bias" or not anchor.follows(name):
                size = (1 - start if kind == "decay" else start).norm()
                due.append(anchor.is_due(name, torch.dist(value.detach(), start) / size, self._age))
        return bool(due) and not due[0].is_meta and bool(torch.stack(due).any())

    def _compiled(self, arrays: Arrays, latent: Arrays) -> Anchor:
        for name, values in latent.items():
            if not np.isfinite(values).all():
                raise NmcError(f"training has left '{name}' with values that are not finite")
        with quietly():
            return anchor_of(self._job.compile(arrays), latent, self.anchor.surrogate)

    def refit(self, importance: Values | None = None) -> Anchor:
        """Compile the parameters as they are, so that the target's scales suit them again."""
        latent, self._age = as_arrays(self.values()), 0
        self.anchor = self._compiled(
            refitted(self.anchor.grids, latent, as_arrays(importance or {})), latent
        )
        return self.anchor

    def export(self) -> Anchor:
        """A compilation of the parameters as training rounds them."""
        latent = as_arrays(values := self.values())
        if _is_same(latent, self.anchor.latent):
            return self.anchor
        if not _is_same(latent, self._exported[0]):
            rounded = {
                name: self.anchor.rounded(name, value.detach()) for name, value in values.items()
            }
            self._exported = latent, self._compiled(as_arrays(rounded), latent)
        return self._exported[1]

    def settle(self) -> Anchor:
        """Export, and go on training from that compilation."""
        self.anchor = self.export()
        return self.anchor

    def to_model(self) -> Model:
        """The float model with the trained values, rounded as the target holds them."""
        return self._job.model(self.export().compiled.arrays)

    def to_program(self) -> Program:
        """`to_model()`, compiled. It is what `eval()` runs."""
        return self.export().compiled.program

    def write_back(self, module: Any) -> None:
        """Put the values of `to_model()` into the torch module that the model was loaded from."""
        write_back(self._job, self.export().compiled.arrays, module)

    def get_extra_state(self) -> dict[str, dict[str, Value]]:
        """What the rounding depends on, so that a loaded state gives the same program."""
        parts = {
            "compiled": self.anchor.compiled.arrays,
            "latent": self.anchor.latent,
            "kept": {name: mask.on("cpu").numpy() for name, mask in self._masks.items()},
        }
        return {
            key: {k: torch.from_numpy(v.copy()) for k, v in own.items()}
            for key, own in parts.items()
        }

    def set_extra_state(self, state: Mapping[str, Values]) -> None:
        arrays, latent = as_arrays(state["compiled"]), as_arrays(state["latent"])
        self._masks = {name: Constant(mask) for name, mask in as_arrays(state["kept"]).items()}
        if not (
            _is_same(arrays, self.anchor.compiled.arrays) and _is_same(latent, self.anchor.latent)
        ):
            self.anchor = self._compiled(arrays, latent)
        self._exported = latent, self.anchor
