"""Timers and counters, in a file and through the OpenTelemetry SDK."""

import json
import os
import re
import shutil
import sys
import threading
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

import nmc
from support import ROOT, command
from support.small_models import echo, invoke, layered

DIGITS = [ROOT / "examples/digits/digits.nir", "--dt", "1e-3", "--reset", "zero"]
LABELS = {"graph": "digits", "backend": "loihi", "target": "loihi2"}


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OTEL_", "NMC_OTEL", "NMC_PROFILE")):
            monkeypatch.delenv(name)
    yield
    nmc.export_telemetry(None)


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_profile_of_compile(tmp_path):
    target = shutil.copy(ROOT / "targets/loihi2.toml", tmp_path / "secret.toml")
    words, path = ["compile", *DIGITS, "-t", target, "--probe", "hidden:v"], tmp_path / "p.jsonl"
    assert invoke(*words, "-o", tmp_path / "a", "--profile-jsonl", path).exit_code == 0
    found = records(path)
    assert invoke(*words, "-o", tmp_path / "b").exit_code == 0
    assert records(path) == found and "secret" not in path.read_text()
    for entry in found:
        assert set(entry) == {"timestamp", "kind", "metric", "value", "labels"}
        assert datetime.fromisoformat(entry["timestamp"]).tzinfo
        assert {key: label for key, label in entry["labels"].items() if key != "pass"} == LABELS
    counters = {entry["metric"]: entry["value"] for entry in found if entry["kind"] == "counter"}
    assert counters == {"graph.populations": 2, "graph.connections": 2, "graph.probes": 1}
    *passes, whole = (entry for entry in found if entry["kind"] == "timer")
    assert {"canonicalize", "quantise", "route"} <= {entry["labels"]["pass"] for entry in passes}
    assert whole["metric"] == "backend.compile_ms"
    assert 0 < sum(entry["value"] for entry in passes) <= whole["value"]
    with_it, without = (
        {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*.*") if p.stem != "README"}
        for folder in (tmp_path / "a", tmp_path / "b")
    )
    assert with_it == without


def test_python_and_nmc_opt_append_to_one_file(tmp_path, monkeypatch):
    path = tmp_path / "p.jsonl"
    done = command("nmc-opt", *DIGITS, "--lower-to-cpu", "--elide-weights", "--profile-jsonl", path)
    assert done.returncode == 0, done.stderr
    monkeypatch.setenv("NMC_PROFILE_JSONL", str(path))
    nmc.compile(layered("lif"), "loihi1")
    wholes = [entry for entry in records(path) if entry["metric"] == "backend.compile_ms"]
    assert [entry["labels"]["target"] for entry in wholes] == ["cpu", "loihi1"]


def test_an_unwritable_file_is_reported_once_and_early(tmp_path, monkeypatch, caplog):
    path = tmp_path / "missing" / "p.jsonl"
    done = invoke("compile", "absent.nir", "-t", "cpu", "-o", tmp_path, "--profile-jsonl", path)
    assert done.exit_code == 1
    assert done.stderr == f"{path}: error: cannot write the profile: No such file or directory\n"
    monkeypatch.setenv("NMC_PROFILE_JSONL", str(path))
    for _ in range(2):
        nmc.compile(layered("lif"))
    assert caplog.text.count("cannot write the profile") == 1


def test_the_sdk_receives_what_the_file_does(tmp_path, monkeypatch):
    monkeypatch.setenv("NMC_PROFILE_JSONL", str(path := tmp_path / "p.jsonl"))
    reader, model = InMemoryMetricReader(), layered("lif", "lif", "lif")
    nmc.export_telemetry(MeterProvider(metric_readers=[reader]))
    nmc.compile(model, "loihi2")
    written = {entry["metric"]: entry for entry in records(path)}
    nmc.export_telemetry(None)
    nmc.compile(model, "cpu")
    (scope,) = reader.get_metrics_data().resource_metrics[0].scope_metrics
    points = {metric.name: metric.data.data_points for metric in scope.metrics}
    assert set(points) == set(written)
    (whole,), (populations,) = points["backend.compile_ms"], points["graph.populations"]
    assert (whole.count, whole.sum) == (1, written["backend.compile_ms"]["value"])
    assert (populations.value, populations.attributes) == (3, written["graph.probes"]["labels"])


@pytest.mark.slow
def test_export_to_a_collector(tmp_path):
    received = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        settings = os.environ | {
            "OTEL_METRICS_EXPORTER": "otlp",
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "no_proxy": "127.0.0.1",
        }
        for switch, requests in (("0", 0), ("1", 1)):
            env = settings | {"NMC_OTEL": switch}
            done = command("nmc-opt", echo(tmp_path, (2,)), "--lower-to-cpu", env=env)
            assert (done.returncode, len(received)) == (0, requests), done.stderr
        server.shutdown()
    assert received[0][0] == "/v1/metrics" and b"backend.compile_ms" in received[0][1]


def test_no_destination_is_assumed(monkeypatch):
    # With the exporter out of reach, a broken guard fails here and sends nothing.
    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.http.metric_exporter", None)
    monkeypatch.setenv("NMC_OTEL", "1")
    with pytest.raises(nmc.NmcError, match="OTEL_METRICS_EXPORTER to be console or otlp"):
        nmc.compile(layered("lif"))
    monkeypatch.setenv("OTEL_METRICS_EXPORTER", "otlp")
    with pytest.raises(nmc.NmcError, match="needs OTEL_EXPORTER_OTLP_ENDPOINT"):
        nmc.compile(layered("lif"))


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.metrics", None)
    monkeypatch.setenv("NMC_OTEL", "1")
    with pytest.raises(nmc.NmcError, match=re.escape("pip install 'nmc[otel]'")):
        nmc.compile(layered("lif"))


def test_the_manuals_example(monkeypatch):
    monkeypatch.chdir(ROOT / "examples/digits")
    text = (ROOT / "docs/reference/telemetry.md").read_text("utf-8")
    (example,) = re.findall(r"(?s)```python\n(.*?)```", text)
    exec(example, {})
