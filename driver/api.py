"""The Python interface: load a model, compile it, run it, save it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ..artifact import folder as artifact
from ..artifact.checksums import SOURCE
from ..backends.interface import Config
from ..backends.registry import get_backend
from ..dialects.arrays import Array
from ..dialects.composite import without_composites
from ..dialects.functions import is_tensor_model
from ..dialects.meta import drop_calibration, set_calibration
from ..dialects.models import networks_in, only_model
from ..dialects.neuron import ProbeOp
from ..dialects.ssm import has_recur
from ..dialects.text import to_text, verify
from ..frontend.files import import_file, import_object, is_checkpoint, is_nir, path_of
from ..frontend.options import ImportOptions, check_options
from ..interpreter.execution.executable import Alarms
from ..interpreter.execution.runner import Runner, ScalarRunner, TensorRunner, runner_of
from ..lowering.neuron.probes import AddProbes
from ..lowering.neuron.ssm_to_neuron import ConvertSsmToNeuron, why_no_network
from ..lowering.partition.step import SplitStep
from ..lowering.select_function import SelectFunction
from ..runtime.stream import Stream
from ..support.diagnostics import NmcError, UsageError
from ..support.garbage import rarely_collected
from ..support.writing import check_suffix, replacing_all, write_whole
from ..targets.manifest import is_split
from . import cluster, pipelines, telemetry
from .manifest import manifest_of
from .pass_flags import build_pass, pipeline_specs
from .pipelines import Pipeline, configure

Inputs: TypeAlias = ArrayLike | Mapping[str, ArrayLike]
Engine: TypeAlias = Literal["native", "reference"]
Result: TypeAlias = Literal["dense", "counts", "events"]
Passes: TypeAlias = Sequence[ModulePass] | str
PathLike: TypeAlias = str | os.PathLike[str]


class Model:
    """A module of IR at any level. `str` prints it."""

    def __init__(self, module: ModuleOp, nir_source: object = None) -> None:
        self.module = module
        self.nir_source = nir_source
        """The NIR file or graph that it was read from, which `verify` may read in other ways."""
        self.options = ImportOptions()
        """How it was read from an object, so that `verify` can call a module in the same way."""
        self.source: dict[str, Any] = {}
        """Its file and how that was read, which an artifact records for `nmc report`."""
        self._runners: dict[tuple[str, tuple[str, ...]], Runner | TensorRunner | ScalarRunner] = {}

    def __str__(self) -> str:
        return to_text(self.module)

    def run(
        self,
        x: Inputs | None = None,
        *,
        steps: int | None = None,
        result: Result = "dense",
        threads: int = 1,
        engine: Engine = "native",
        probes: Sequence[str] = (),
        scheduler: str | None = None,
    ) -> Any:
        """Run on [batch, time, *shape], or on the shapes that a tensor model declares.

        Gives an array, or a dict by name if there are several. A network with no input runs for
        `steps`. A `result` of "counts" is the sum over time, and one of "events" a structured array
        of `sample`, `step`, `neuron` and `value`. Such an array may also be an input.
        With the address of a Dask `scheduler`, its workers share the samples.
        """
        if scheduler:
            module = with_probes(self.module, (probes,) if isinstance(probes, str) else probes)
            return shared_run(scheduler, module, engine, x, threads, steps, result)
        return plain_run(self._runner(engine, probes), x, threads, steps, result)

    def learn(
        self,
        x: Inputs | None = None,
        *,
        steps: int | None = None,
        threads: int = 1,
        engine: Engine = "native",
        probes: Sequence[str] = (),
    ) -> tuple[Any, dict[str, Any]]:
        """Give what `run` gives, and the plastic weights after it, as [batch, target, source].

        Each sample learns on its own copy, and the model keeps its first weights.
        """
        return learning_run(self._runner(engine, probes), x, threads, steps)

    def stream(
        self, *, threads: int = 1, engine: Engine = "native", probes: Sequence[str] = ()
    ) -> Stream:
        """Start a run that takes its input a chunk of time after another."""
        if not isinstance(runner := self._runner(engine, probes), Runner):
            raise UsageError(
                "only a model over time can stream, and this is not one",
                hint="pass the final state of each scan back in as its initial state",
            )
        return Stream(runner, threads)

    def to_nir(
        self,
        path: PathLike,
        *,
        optimise: bool = False,
        function: str | None = None,
        target: PathLike = "loihi2",
        calibrate: Inputs | None = None,
        approximate: bool = False,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        """Write the network as NIR. The last four say how a ReLU network becomes a spiking one."""
        from ..frontend.nir.export import export_nir
        from ..lowering.neuron.lifting import LiftNeurons
        from ..lowering.spiking.ann import ConvertAnnToSnn

        config = configure(target, 2, approximate, (), options)
        module = working_copy(self, function, calibrate)
        check_suffix(Path(path), ".nir", ".h5")
        pipelines.run_passes(module, [LiftNeurons()])
        converting = is_tensor_model(only_model(module)[1]) and not networks_in(module)
        if optimise or converting:
            pipelines.run_passes(module, pipelines.shared_passes())
        if converting:
            passes = get_backend(config.target.family).passes(config)
            converters = [step for step in passes if isinstance(step, ConvertAnnToSnn)]
            Pipeline.compiling(config, [], converters).run(module)
        write_whole(Path(path), export_nir(module))

    def to_pynn(self, path: PathLike, *, function: str | None = None) -> None:
        """Write the network as a PyNN script. Any arrays go beside it, in its name plus `.npz`."""
        from ..frontend.pynn import export_pynn

        check_suffix(path := Path(path), ".py")
        script, arrays = export_pynn(working_copy(self, function, None))
        files = {path: script.encode()} | ({Path(f"{path}.npz"): arrays} if arrays else {})
        with replacing_all(*files) as drafts:
            for draft, content in zip(drafts, files.values(), strict=True):
                draft.write_bytes(content)

    def _runner(self, engine: str, probes: Sequence[str]) -> Runner | TensorRunner | ScalarRunner:
        key = engine, (probes,) if isinstance(probes, str) else tuple(probes)
        if key not in self._runners:
            self._runners[key] = runner_for(self.module, *key)
        return self._runners[key]


class Program(Model):
    """A model compiled for a target. It runs as the target would."""

    def __init__(self, module: ModuleOp, manifest: dict[str, Any], origin: Config | Path) -> None:
        super().__init__(module)
        self.manifest = manifest
        self._origin = origin

    def save(self, folder: PathLike) -> None:
        """Write the artifact, whole or not at all. Only an earlier artifact is replaced."""
        if isinstance(self._origin, Path):
            artifact.copy(self._origin, Path(folder))
        else:
            backend, config = get_backend(self._origin.target.family), self._origin
            manifest = self.manifest | ({SOURCE: self.source} if self.source else {})
            self.manifest = artifact.write(Path(folder), self.module, manifest, backend, config)

    @classmethod
    def of(cls, module: ModuleOp, config: Config, source: Mapping[str, Any] | None = None) -> Self:
        """Wrap a lowered module as a program, with its manifest."""
        program = cls(module, manifest_of(module, config), config)
        program.source = dict(source or {})
        return program


def load(
    source: PathLike | object,
    *,
    exporter: str | None = None,
    dt: float | None = None,
    reset: str | Mapping[str, str] | None = None,
    voltage: str | Sequence[str] = (),
    max_spikes: int | None = None,
    v_floor: float | None = None,
    example: Any = None,
    step: bool = False,
    time_axis: int | None = None,
    allow_edits: bool = False,
) -> Model:
    """Read a model from a file, a folder, text or an object. An artifact gives a Program.

    `exporter` names the framework that wrote a NIR file. Its `reset` may be a dict by layer, with
    "*" for the others, and `voltage` names the layers whose voltage is an output.
    `example` holds inputs whose shapes a PyTorch module needs, or an ONNX file leaves open.
    It is one step for a module that keeps its state, or with `step` takes and returns it. For a
    model that loops over time itself it is a sequence, and `time_axis` says along which axis.
    An artifact whose files have changed is refused, unless `allow_edits` makes that a warning.
    """
    given = {"dt": dt, "max_spikes": max_spikes, "v_floor": v_floor, "example": example}
    options = ImportOptions.of(
        reset, voltage, exporter=exporter, step=step, time_axis=time_axis, **given
    )
    if (path := path_of(source)) is None:
        model = Model(import_object(source, options), source if is_nir(source) else None)
        model.options = options
        return model
    if not path.is_dir() or is_checkpoint(path):
        model = Model(import_file(path, options), path.absolute() if is_nir(path) else None)
        model.source = {"model": os.path.abspath(path), "imports": options.arguments()}
        return model
    options.refuse_nir_options()
    options.refuse_time_options()
    module, manifest = artifact.read(path, get_backend, allow_edits)
    check_options(module, options)
    return Program(module, manifest, path.resolve())


@rarely_collected()
def compile(
    model: Model | ModuleOp | PathLike,
    target: PathLike | None = None,
    *,
    opt_level: int = 2,
    calibrate: Inputs | None = None,
    approximate: bool = False,
    options: Mapping[str, Any] | None = None,
    features: Sequence[str] = (),
    debug_info: bool = False,
    probes: Sequence[str] = (),
    function: str | None = None,
    shared_passes: Passes | None = None,
    backend_passes: Passes | None = None,
    add_passes: Passes | None = None,
    after: str | None = None,
    start_after: str | None = None,
    schedule: PathLike | None = None,
) -> Program:
    """Lower a model for a built-in target or a manifest. The model itself is left as it is.

    Without a `target` it is the one that the IR records, or else `cpu`.
    `shared_passes` and `backend_passes` replace those stages, with passes or a pipeline's text;
    an empty list skips the stage. `add_passes` go between the two, or behind the pass `after`.
    `schedule` is a file from `tune`, which `options` override.
    """
    job = Compilation.of(
        model,
        target,
        opt_level=opt_level,
        calibrate=calibrate,
        approximate=approximate,
        options=options,
        features=features,
        debug_info=debug_info,
        probes=probes,
        function=function,
        shared_passes=shared_passes,
        backend_passes=backend_passes,
        schedule=schedule,
    )
    job.pipeline_with(add_passes, after, start_after).run(job.module)
    return job.program()


@dataclass(frozen=True)
class Compilation:
    """A working copy of a model, and the passes that `compile` would run on it."""

    module: ModuleOp
    config: Config
    pipeline: Pipeline
    source: Mapping[str, Any]

    @classmethod
    def of(
        cls,
        model: Model | ModuleOp | PathLike,
        target: PathLike | None,
        *,
        opt_level: int,
        calibrate: Inputs | None,
        approximate: bool,
        options: Mapping[str, Any] | None,
        features: Sequence[str],
        debug_info: bool,
        probes: Sequence[str],
        function: str | None,
        schedule: PathLike | None,
        shared_passes: Passes | None = None,
        backend_passes: Passes | None = None,
    ) -> Self:
        source = (model := as_model(model)).source
        chosen = (pipelines.own_target(model.module) or "cpu") if target is None else target
        stored = None
        if schedule is not None:
            from .schedules import Replay

            stored = Replay.of(Path(schedule), chosen)
            model, options = (
                stored.model(working_copy(model, function, None)),
                stored.under(options),
            )
        config = configure(chosen, opt_level, approximate, features, options, debug_info)
        module = _copy(model, function, calibrate)
        pipeline = pipeline_for(module, config, probes, shared_passes, backend_passes)
        return cls(module, config, stored.pipeline(pipeline) if stored else pipeline, source)

    def pipeline_with(
        self,
        added: Passes | None,
        after: str | None,
        start_after: str | None,
        stop_after: str | None = None,
    ) -> Pipeline:
        whole = self.pipeline.with_added(built_passes(added or ()), after)
        rest = whole.cut(start_after, stop_after, self.module)
        # What was asked for must not vanish with the part that is skipped.
        asked = [step for step in rest.earlier if isinstance(step, AddProbes)]
        if asked and not any(isinstance(op, ProbeOp) for op in self.module.walk()):
            rest = rest.adding(asked, 0)
        return rest

    def program(self) -> Program:
        """The result, once the passes have run."""
        drop_calibration(self.module)
        return Program.of(self.module, self.config, self.source)


def as_model(model: Model | ModuleOp | PathLike) -> Model:
    if isinstance(model, ModuleOp):
        return Model(model)
    return model if isinstance(model, Model) else load(model)


def lower(module: ModuleOp, config: Config) -> None:
    Pipeline.compiling(config).run(module)
    drop_calibration(module)


def pipeline_for(
    module: ModuleOp,
    config: Config,
    probes: Sequence[str] = (),
    shared_passes: Passes | None = None,
    backend_passes: Passes | None = None,
) -> Pipeline:
    """The passes of a compilation. Those that are given as text may not be skipped."""
    if probes and shared_passes is not None:
        raise UsageError("probes are added by the shared passes", hint="put add-probes among yours")
    own = list(get_backend(config.target.family).passes(config))
    cut = next((k for k, step in enumerate(own) if isinstance(step, SplitStep)), None)
    if probes and cut is not None and backend_passes is None and _needs_cut(module, config):
        own.insert(cut + 1, AddProbes.of(probes))
        probes = ()
    usual = pipelines.shared_passes(probes, config.target), own
    first, second = (
        Pipeline.of(
            half if given is None else built_passes(given), module, named=type(given) is str
        )
        for half, given in zip(usual, (shared_passes, backend_passes), strict=True)
    )
    whole = Pipeline.compiling(config, first.passes, second.passes)
    return replace(whole, required=[*first.required, *second.required])


def _needs_cut(module: ModuleOp, config: Config | None = None) -> bool:
    """Whether the model has no layers to probe until its step has been split."""
    model = only_model(module)[1]
    if not isinstance(model, FuncOp) or not has_recur(model):
        return False
    return (config is not None and is_split(config.target)) or why_no_network(model) is not None


def working_copy(
    model: Model | ModuleOp | PathLike, function: str | None, calibrate: Inputs | None
) -> ModuleOp:
    """A verified copy of the model in shared ops, with its calibration data attached."""
    return without_composites(_copy(model, function, calibrate))


def _copy(
    model: Model | ModuleOp | PathLike, function: str | None, calibrate: Inputs | None
) -> ModuleOp:
    module = as_model(model).module.clone()
    verify(module)
    if function is not None:
        pipelines.run_passes(module, [SelectFunction(function)])
    only_model(module)
    if calibrate is not None:
        attach_calibration(module, calibrate)
    return module


@rarely_collected()
def runner_for(
    module: ModuleOp, engine: str, probes: Sequence[str] = ()
) -> Runner | TensorRunner | ScalarRunner:
    module = with_probes(module, probes)
    with telemetry.timed("engine.prepare_ms", module):
        return runner_of(module, engine)


def with_probes(module: ModuleOp, probes: Sequence[str]) -> ModuleOp:
    only_model(module)
    if probes:
        module = without_composites(module.clone())
        if _needs_cut(module):
            raise NmcError(
                "this step does more than neurons and synapses can, so it has no layers to probe",
                only_model(module)[1],
                hint="make the value an output, or probe the layers that a chip takes of it",
            )
        pipelines.run_passes(module, [ConvertSsmToNeuron(), AddProbes(tuple(probes))])
    return module


def given_or_silent(module: ModuleOp, x: Inputs | None, steps: int | None) -> Inputs:
    """`x`, or else what stands for the input of a network that runs for `steps` without one."""
    if x is not None and steps is not None:
        raise UsageError("steps are for a run with no input, but there is one")
    if x is not None:
        return x
    if not isinstance(runner := runner_of(module, "reference"), Runner):
        raise UsageError("this model needs an input", hint="give --input")
    return runner.as_frames(None, steps)


def plain_run(
    runner: Runner | TensorRunner | ScalarRunner,
    x: Any,
    threads: int,
    steps: int | None = None,
    result: str = "dense",
) -> Any:
    with Alarms():
        if isinstance(runner, Runner):
            return runner.run(x, threads, steps, result)
        if steps is not None or result != "dense":
            raise UsageError("only a model over time has steps, counts or events")
        if x is None and runner.inputs:
            raise UsageError(f"expected the input {runner.inputs[0].name}", hint="give --input")
        return runner.run({} if x is None else x, threads)


def shared_run(
    scheduler: str,
    module: ModuleOp,
    engine: str,
    x: Any,
    threads: int,
    steps: int | None,
    result: str,
) -> Any:
    """As `plain_run`, on a Dask cluster. Here the inputs are only checked."""
    runner = runner_of(module, "reference")
    with closing(cluster.Cluster(scheduler)) as workers:
        remote = cluster.on_cluster(workers, module, engine)
        if not isinstance(runner, Runner):
            runner.function = remote
            return plain_run(runner, x, threads, steps, result)
        with Alarms():
            return cluster.over_time(remote, runner, x, threads, steps, result)


def learning_run(
    runner: Runner | TensorRunner | ScalarRunner, x: Any, threads: int, steps: int | None = None
) -> tuple[Any, dict[str, Any]]:
    runner = learner(runner)
    return Stream(runner, threads).finish(runner.as_frames(x, steps))


def learner(runner: Runner | TensorRunner | ScalarRunner) -> Runner:
    if not isinstance(runner, Runner) or not runner.executable.learned:
        raise UsageError("no projection of this model learns", hint="give one a 'plasticity'")
    return runner


def built_passes(given: Passes) -> list[ModulePass]:
    if isinstance(given, str):
        return [build_pass(spec, {}) for spec in pipeline_specs(given)]
    return list(given)


def attach_calibration(module: ModuleOp, x: Any) -> None:
    runner = runner_of(module, "reference")
    if isinstance(runner, Runner):
        arrays = runner.checked(x)[0]
    elif isinstance(runner, ScalarRunner):
        arrays = [values.reshape(-1, 1) for values in runner.arguments(x)]
    else:
        arrays = [values[:, None] for values in runner.samples(x)]
    samples: dict[str, Array] = {}
    for port, values in zip(runner.inputs, arrays, strict=True):
        if not values.size:
            raise NmcError(f"the calibration data for '{port.name}' is empty")
        values = values.reshape(*values.shape[:2], -1)
        narrow = np.clip(np.nan_to_num(values), 0, 255).astype(np.uint8)
        samples[port.name] = Array.of(
            narrow if np.array_equal(narrow, values) else values.astype(np.float32)
        )
    set_calibration(module, samples)
