"""Telemetry through OpenTelemetry. Nothing here chooses a destination for the user."""

import os
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

from .. import __version__
from ..support.diagnostics import UsageError
from ..support.extras import require
from .telemetry import Kind, Sink

_ENDPOINTS = "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"
_PROTOCOLS = "OTEL_EXPORTER_OTLP_METRICS_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"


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
    return require(f"opentelemetry.{module}", "otel")
