"""Timers and counters, for a file of JSON lines or for OpenTelemetry. Off unless asked for."""

import json
import os
import sys
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from .. import __version__
from ..support.diagnostics import NmcError, UsageError, log
from ..support.writing import OutputIsRead, protecting_inputs

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from ..backends.interface import Config

Kind: TypeAlias = Literal["timer", "counter"]
Sink: TypeAlias = Callable[[Kind, str, float, Mapping[str, str]], None]

_file: ContextVar[Sink | None] = ContextVar("file", default=None)
_labels: ContextVar[Mapping[str, str] | None] = ContextVar("labels", default=None)
_exporters: list[Sink] = []

_ENDPOINTS = "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"
_PROTOCOLS = "OTEL_EXPORTER_OTLP_METRICS_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"


class _JsonLines:
    """Appends each record in one write, so that processes may share the file."""

    def __init__(self, path: Path, *, required: bool, held: bool = False) -> None:
        self._path, self._broken = path.absolute(), False
        self._held: list[str] | None = [] if held else None
        self._append("", required)

    def __call__(self, kind: Kind, metric: str, value: float, labels: Mapping[str, str]) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        entry = {"timestamp": now, "kind": kind, "metric": metric, "value": value, "labels": labels}
        if self._held is not None:
            self._held.append(json.dumps(entry) + "\n")
        elif not self._broken:
            self._append(json.dumps(entry) + "\n", False)

    def flush(self) -> None:
        if self._held and not self._broken:
            self._append("".join(self._held), False)

    def _append(self, text: str, required: bool) -> None:
        try:
            with self._path.open("ab", buffering=0) as file:
                file.write(text.encode())
        except OSError as error:
            problem = f"cannot write the profile: {error.strerror or error}"
            if required:
                raise NmcError(problem, str(self._path)) from None
            self._broken = True
            log.warning("%s: warning: %s; going on without it", self._path, problem)


@cache
def _named_by_environment(path: Path) -> Sink:
    return _JsonLines(path, required=False)


def _sinks() -> list[Sink]:
    sinks = list(_exporters)
    if not sinks and os.environ.get("NMC_OTEL", "").lower() not in ("", "0", "false"):
        sinks.append(configured_sink())
    if file := _file.get():
        sinks.append(file)
    elif name := os.environ.get("NMC_PROFILE_JSONL"):
        sinks.append(_named_by_environment(Path(name).absolute()))
    return sinks


def export_telemetry(meter_provider: object | None) -> None:
    """Record timers and counters into an OpenTelemetry MeterProvider. None stops that."""
    _exporters[:] = [] if meter_provider is None else [sink_for(meter_provider)]


@contextmanager
def profiling(path: Path | None, outputs: Sequence[Path | None] = ()) -> Generator[None]:
    """Run a command that writes `outputs`, and serve its --profile-jsonl.

    Whatever is set up wrongly shows before any work. Records are held to the end, when it is known
    that the command does not read their file.
    """
    file = path or (Path(name) if (name := os.environ.get("NMC_PROFILE_JSONL")) else None)
    with protecting_inputs(file, *outputs):
        sink = file and _JsonLines(file, required=path is not None, held=True)
        token = _file.set(sink)
        try:
            _sinks()
            yield
        except OutputIsRead:
            sink = None
            raise
        finally:
            _file.reset(token)
            if sink:
                sink.flush()


def record(
    kind: Kind, metric: str, value: float, module: "ModuleOp", step: str | None = None
) -> None:
    if not (sinks := _sinks()):
        return
    from ..dialects.models import models_in

    graphs = list(models_in(module))
    labels = {"graph": graphs[0]} if len(graphs) == 1 else {}
    labels |= {**(_labels.get() or {}), **({"pass": step} if step else {})}
    for sink in sinks:
        sink(kind, metric, round(value, 3), labels)


@contextmanager
def timed(metric: str, module: "ModuleOp") -> Generator[None]:
    """Record the milliseconds that a block takes, if it succeeds."""
    _sinks()
    start = time.perf_counter()
    yield
    record("timer", metric, 1000 * (time.perf_counter() - start), module)


@contextmanager
def compiling(module: "ModuleOp", config: "Config") -> Generator[None]:
    """Time a whole lowering, and label what is recorded meanwhile with its backend and target."""
    token = _labels.set({"backend": config.target.family.lower(), "target": config.target.name})
    try:
        with timed("backend.compile_ms", module):
            yield
    finally:
        _labels.reset(token)


def count_graph(module: "ModuleOp") -> None:
    if not _sinks():
        return
    from ..dialects.models import networks_in
    from ..dialects.neuron import Population, ProbeOp, Projection

    networks = networks_in(module)
    for name, kind in ("populations", Population), ("connections", Projection), ("probes", ProbeOp):
        record("counter", f"graph.{name}", sum(len(net.all(kind)) for net in networks), module)


def sink_for(provider: Any) -> Sink:
    _imported("sdk.metrics")
    if not hasattr(provider, "get_meter"):
        raise UsageError(f"expected a MeterProvider, found {type(provider).__name__}")
    meter = provider.get_meter("nmc", __version__)

    @cache
    def instrument(kind: Kind, metric: str) -> Any:
        if kind == "timer":
            return meter.create_histogram(metric, unit="ms").record
        return meter.create_counter(metric).add

    def sink(kind: Kind, metric: str, value: float, labels: Mapping[str, str]) -> None:
        instrument(kind, metric)(value, dict(labels))

    return sink


@cache
def configured_sink() -> Sink:
    """The program's global provider, or else one made from the standard variables."""
    sdk = _imported("sdk.metrics")
    provider = _imported("metrics").get_meter_provider()
    if not isinstance(provider, sdk.MeterProvider):
        reader = _imported("sdk.metrics.export").PeriodicExportingMetricReader(_named_exporter())
        provider = sdk.MeterProvider(metric_readers=[reader])
    return sink_for(provider)


def _named_exporter() -> Any:
    name = os.environ.get("OTEL_METRICS_EXPORTER", "").strip().lower()
    if name == "console":
        return _imported("sdk.metrics.export").ConsoleMetricExporter(out=sys.stderr)
    if name != "otlp":
        raise UsageError(
            "NMC_OTEL needs OTEL_METRICS_EXPORTER to be console or otlp, "
            f"found {repr(name) if name else 'nothing'}"
        )
    if not _first_set(_ENDPOINTS):
        raise UsageError(f"the otlp exporter needs {_ENDPOINTS[1]}, since nmc assumes no address")
    if (protocol := _first_set(_PROTOCOLS)) not in ("", "http/protobuf"):
        raise UsageError(f"expected the OTLP protocol http/protobuf, found '{protocol}'")
    return _imported("exporter.otlp.proto.http.metric_exporter").OTLPMetricExporter()


def _first_set(variables: tuple[str, ...]) -> str:
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), "")


def _imported(module: str) -> Any:
    from ..support.plugins import require

    return require(f"opentelemetry.{module}", "otel")
