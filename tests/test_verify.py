"""`nmc verify` passes what is right, and names the pass, layer and step of what is planted."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import nir
import numpy as np
import pytest
from xdsl.passes import ModulePass

import nmc
from nmc.backends.loihi import LoihiBackend
from nmc.dialects.meta import add_note
from nmc.dialects.neuron import Population, Projection
from nmc.lowering.rewriting import Pass
from support import BIN, ROOT, command, data, models, page_at
from support.commands import call

DT = models.DT
DIGITS = ROOT / "examples" / "digits"
FLAGS = ("--dt", DT, "--reset", "zero", "--target", "loihi2", "--input", "x.npy")


def chain(*weights, readout=False, tau_syn=None):
    """Layers `n0`, `n1`, ... that add their input to a voltage, and fire above 1."""
    nodes = {"input": nir.Input(np.array([weights[0].shape[1]]))}
    for index, weight in enumerate(weights):
        one = np.ones(len(weight))
        leak = {"r": 4 * one, "v_leak": 0 * one}
        nodes[f"w{index}"] = nir.Linear(weight.astype(np.float32))
        if readout and index == len(weights) - 1:
            neurons = nir.LI(tau=4 * DT * one, **leak)
        elif tau_syn and index == 0:
            taus = {"tau_syn": tau_syn * DT * one, "tau_mem": 4 * DT * one}
            neurons = nir.CubaLIF(**taus, w_in=tau_syn * one, v_threshold=one, **leak)
        else:
            neurons = nir.LIF(tau=4 * DT * one, v_threshold=one, **leak)
        nodes[f"n{index}"] = neurons
    nodes["output"] = nir.Output(np.array([len(weights[-1])]))
    return nir.NIRGraph(nodes, list(pairwise(nodes)))


def weights(*sizes):
    rng = np.random.default_rng(1)
    return [rng.normal(1.6, 3, (b, a)) / a for a, b in pairwise(sizes)]


def spikes(width=12):
    return (np.random.default_rng(0).random((6, 40, width)) < 0.3).astype(np.uint8)


def load(graph):
    return nmc.load(graph, exporter="nir", dt=DT, reset="zero")


@pytest.fixture(scope="module")
def small():
    return load(chain(*weights(12, 16, 10, 4)))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(graph, x, *args):
        nir.write("net.nir", graph)
        np.save("x.npy", x)
        return call(capsys, "nmc", "verify", "net.nir", "--from=nir", *FLAGS, *args)

    return run


def stage(result, name):
    return next(entry for entry in result.stages if entry.name == name)


def first_difference(a, b):
    """Found without the code under test, as (step, sample, neuron)."""
    return tuple(np.argwhere((a != b).swapaxes(0, 1) & ~np.isnan(b).swapaxes(0, 1))[0])


def spikes_of(program, x, layer):
    return program.run(x, probes=[layer], engine="reference")[layer]


def place(found):
    return found.step, found.sample, found.neuron


@dataclass(frozen=True)
class Nudge(Pass):
    name = "nudge"
    layer: str = "n1"
    factor: float = 1.3

    def apply(self, ctx, op):
        for layer in op.walk():
            if isinstance(layer, Population) and layer.symbol == self.layer:
                layer.set_params(threshold=layer.param("threshold") * self.factor)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["cpu", "loihi1", "loihi2"])
def test_a_clean_model_passes(target):
    graph, x = models.random_graph(3, conv=target == "loihi2")
    model = load(graph)
    result = nmc.verify(model, target, x, tolerance=0.5)
    assert result.ok, str(result)
    assert stage(result, "artifact").status == "exact"
    assert stage(result, "canonicalize").status in ("exact", "unchanged")
    names = [layer.name for layer in result.layers]
    floats = model.run(x, probes=names)
    lowered = nmc.compile(model, target, probes=names).run(x)
    for layer in result.layers:
        assert layer.float_spikes == floats[layer.name].sum() > 0
        assert layer.spikes == lowered[layer.name].sum()
    assert max(map(len, str(result).splitlines())) <= 100


@pytest.mark.slow
def test_a_hybrid_passes_and_its_readout_is_checked():
    model = load(chain(*weights(12, 16, 4), readout=True))
    assert nmc.verify(model, "loihi2", spikes()).ok
    result = nmc.verify(model, "loihi1", spikes())
    assert result.ok, str(result)
    assert stage(result, "split-stages").status == "exact"
    assert result.layers[1].spikes is None and result.layers[1].error < 0.1

    @dataclass(frozen=True)
    class Louder(Pass):
        name = "louder"

        def apply(self, ctx, op):
            layer = next(o for o in op.walk() if isinstance(o, Population) and o.symbol == "n1")
            layer.set_params(gain=layer.param("gain") * 1.001)

    wrong = nmc.verify(model, "loihi1", spikes(), add_passes=[Louder()], after="split-stages")
    assert not wrong.ok and (wrong.culprit.stage, wrong.culprit.layer) == ("louder", "n1")


def test_a_wrong_pass_is_named_with_the_source_models_neuron(monkeypatch):
    monkeypatch.setattr("nmc.tools.verify.measuring._BATCH_VALUES", 3000)
    matrices, x = weights(12, 16, 10, 4), spikes()
    matrices[1][:3] = 0
    x[:4, :9] = 0
    model = load(chain(*matrices))
    result = nmc.verify(model, "cpu", x, backend_passes=[Nudge()], tolerance=1)
    nudged = nmc.compile(model, backend_passes=[Nudge()])
    expected = first_difference(spikes_of(model, x, "n1"), spikes_of(nudged, x, "n1"))
    culprit = result.culprit
    assert (culprit.stage, culprit.layer, place(culprit.first)) == ("nudge", "n1", expected)
    assert result.layers[1].removed == 3 and expected[1] >= 4
    assert not result.ok and [s.name for s in result.stages if not s.ok] == ["nudge"]


PLUGIN = """
from dataclasses import dataclass
from xdsl.passes import ModulePass
from xdsl.universe import Universe
from nmc.dialects.neuron import Projection
from nmc.dialects.syntax import integer

@dataclass(frozen=True)
class Late(ModulePass):
    name = "late"
    layer: str

    def apply(self, ctx, op):
        for edge in op.walk():
            if isinstance(edge, Projection) and edge.post == self.layer:
                edge.delay_steps = integer(edge.delay + 1)

UNIVERSE = Universe(all_passes={"late": lambda: Late})
"""


def test_the_command_tests_a_plug_ins_pass(tmp_path, small):
    (tmp_path / "late.py").write_text(PLUGIN)
    (info := tmp_path / "late-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: late\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[xdsl.universe]\nlate = late:UNIVERSE\n")
    (tmp_path / "net.mlir").write_text(str(small))
    np.save(tmp_path / "x.npy", spikes())
    line = ["verify", "net.mlir", "-t", "cpu", "-i", "x.npy", "--add-pass", 'late{layer="n1"}']
    done = command("nmc", *line, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    step = spikes_of(small, spikes(), "n1").any(axis=(0, 2)).argmax()
    assert done.returncode == 1, done.stderr
    assert re.search(
        rf"late must be exact, but changes 'n1' at sample \d, step {step},", done.stdout
    )
    assert re.search(r"late +undeclared +WRONG", done.stdout) and "exact: ClassVar" in done.stdout


@pytest.mark.slow
def test_what_a_pass_declares(small):
    @dataclass(frozen=True)
    class Declared(ModulePass):
        name = "declared"
        exact: ClassVar[bool] = False

        def apply(self, ctx, op):
            Nudge().apply(ctx, op)

    @dataclass(frozen=True)
    class Permitted(Nudge):
        approximate: bool = True
        tells: bool = False

        def is_exact(self):
            return not self.approximate

        def apply(self, ctx, op):
            super().apply(ctx, op)
            if self.tells:
                add_note(op, "model", "n1", "its threshold is raised")

    def passes(step, tolerance=1):
        return nmc.verify(small, "cpu", spikes(), backend_passes=[step], tolerance=tolerance).ok

    assert passes(Declared()) and not passes(Declared(), tolerance=0.01)
    assert passes(Permitted(tells=True)) and not passes(Permitted())


@pytest.mark.parametrize(("factor", "status"), [(1 + 2e-7, "rounding"), (1.01, "differs")])
def test_a_tie_is_told_from_a_fault(factor, status):
    """The voltage lands on the threshold, so the side that does not fire looks tied in both."""

    @dataclass(frozen=True)
    class Scale(Pass):
        name = "scale"

        def apply(self, ctx, op):
            edge = next(edge for edge in op.walk() if isinstance(edge, Projection))
            edge.weights = edge.weights.with_values(edge.weights.values * np.float32(factor))

    model, x = load(chain(np.eye(2))), np.zeros((2, 5, 2))
    x[:, 2] = 1
    result = nmc.verify(model, "cpu", x, backend_passes=[Scale()], tolerance=1)
    scaled = stage(result, "scale")
    assert (scaled.status, scaled.samples_changed, result.ok) == (status, 2, status == "rounding")
    assert any("float model's output is silent" in text for text in result.warnings)


def test_whole_numbers_have_no_ties():
    model, x = load(chain(np.eye(2))), np.ones((1, 1, 2))
    result = nmc.verify(
        model,
        "cpu",
        x,
        backend_passes="quantise",
        add_passes=[Nudge("n0", 1 - 2e-7)],
        after="quantise",
        tolerance=1,
    )
    assert stage(result, "quantise").status == "exact"
    assert not result.ok and stage(result, "nudge").status == "differs"


@pytest.mark.slow
def test_an_overflow_is_named(run):
    x = np.zeros((2, 30, 12), np.uint8)
    x[1, 7:, :] = 10
    graph = chain(np.full((3, 12), 0.05), np.eye(3) * 1.5, tau_syn=8)
    done = run(graph, x, "--json")
    found = json.loads(done.out)
    assert done.code == 1 and not found["ok"]
    culprit, fault = found["culprit"], found["layers"][0]["faults"][0]
    assert (culprit["stage"], culprit["layer"]) == ("convert-neuron-to-loihi", "n0")
    current = nmc.compile(load(graph), "loihi2", probes=["n0:current"]).run(x)["n0:current"][1]
    wraps = np.argwhere(np.diff(current, axis=0, prepend=0) < -current.max())
    first = {"step": wraps[0, 0], "sample": 1, "neuron": 0}
    assert (fault["kind"], fault["first"], fault["count"]) == ("overflow", first, len(wraps))
    assert culprit["first"]["step"] == first["step"] > 7
    assert "overflow" in culprit["cause"] and "--calibrate" in culprit["suggestions"][0]


@pytest.mark.slow
def test_an_outlier_weight_that_silences_a_layer_is_named(run):
    matrices, x = weights(12, 16, 10, 4), spikes()
    matrices[0][0], matrices[1][:, 0], x[..., 0] = np.eye(12)[0] * 2, 200_000, 0
    done = run(chain(*matrices), x)
    step = spikes_of(load(chain(*matrices)), x, "n1").any(axis=(0, 2)).argmax()
    assert done.code == 1
    assert re.search(rf"costs the most: quantise, in 'n1', from sample \d, step {step},", done.out)
    assert re.search(r"n1 +[\d,]+ +SILENT", done.out) and "try: --calibrate" in done.out
    assert "layer 'n1' gone silent" in done.out


def test_a_corrupting_emitter_is_caught(small, monkeypatch):
    emit = LoihiBackend.emit

    def corrupt(self, module, folder, config):
        module = module.clone()
        edge = next(op for op in module.walk() if isinstance(op, Projection) and op.post == "n2")
        edge.weights = edge.weights.with_values(edge.weights.values[::-1].copy())
        return emit(self, module, folder, config)

    monkeypatch.setattr(LoihiBackend, "emit", corrupt)
    result = nmc.verify(small, "loihi2", spikes(), tolerance=1)
    assert not result.ok and (result.culprit.stage, result.culprit.layer) == ("artifact", "n2")


def test_a_single_output_has_a_loss_but_no_class():
    @dataclass(frozen=True)
    class Rough(Nudge):
        exact: ClassVar[bool] = False

    model = load(chain(np.full((1, 12), 0.2)))
    result = nmc.verify(model, "cpu", spikes(), backend_passes=[Rough("n0", 2)])
    assert not result.ok and result.loss_measure == "error of the output"
    with pytest.raises(nmc.NmcError, match="no class"):
        nmc.verify(model, "cpu", spikes(), labels=[0] * 6)


@pytest.mark.slow
def test_labels_and_wrong_usage(run, small, tmp_path):
    graph, x = chain(*weights(12, 16, 10, 4)), spikes()
    labels = small.run(x).sum(axis=1).argmax(axis=1)
    labels[:2] = (labels[:2] + 1) % 4
    np.savetxt("labels.txt", labels)
    np.savez("labels.npz", labels=labels, other=x)
    for name in ("labels.txt", "labels.npz"):
        found = json.loads(run(graph, x, "-t", "cpu", "--labels", name, "--json").out)
        assert {entry["accuracy"] for entry in found["stages"]} == {4 / 6}
    for text, message in [("1\nx\n", "txt:2"), ("1\n", "expected 6 labels"), ("4\n" * 6, "0 to 3")]:
        (tmp_path / "labels.txt").write_text(text)
        done = run(graph, x, "--labels", "labels.txt")
        assert done.code == 1 and message in done.err
    assert run(graph, x, "--tolerance", "5").code == 2
    assert run(graph, x, "--add-pass", "cse", "--after", "quantize").code == 2
    assert "input_max" in run(graph, x * 2, "-t", "loihi1").err


@pytest.mark.slow
def test_braille():
    x = models.braille_copies(100, 0)
    path = data("braille/braille_noDelay_bias_zero.nir")
    assert nmc.verify(nmc.load(path, reset="zero-nodelay"), "loihi2", x).ok

    model = nmc.load(
        data("braille/braille_noDelay_noBias_subtract.nir"), exporter="nir", dt=DT, reset="subtract"
    )
    with pytest.raises(nmc.NmcError, match="resets by subtraction"):
        nmc.verify(model, "loihi1", x)
    assert nmc.verify(model, "loihi2", x).ok
    result = nmc.verify(model, "loihi1", x, approximate=True)
    assert result.culprit.stage == "legalise-neurons" and 0.2 < result.loss < 0.5
    assert "reset to zero" in result.culprit.suggestions[0]
    assert all(entry.ok for entry in result.stages) and not result.ok


@pytest.mark.slow
def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DIGITS, tmp_path / "digits"))
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)
    page = page_at("verify.md").read_text("utf-8")
    script, code = (re.search(rf"(?s)```{kind}\n(.*?)```", page)[1] for kind in ("sh", "python"))
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
    assert done.returncode == 0 and "passed" in done.stdout, done.stderr
    exec(code, {"__name__": __name__})


@pytest.mark.parametrize("target", ["stablehlo", "wasm"])
def test_probes_of_an_export_are_no_wrong_ports(target):
    probed = nmc.compile(load(chain(*weights(12, 8, 4))), probes=["n0:voltage"])
    assert nmc.verify(probed, target, spikes()[:2, :10]).ok


def test_a_digital_chip_has_no_draws():
    with pytest.raises(nmc.NmcError, match="do not vary"):
        nmc.verify(load(chain(*weights(12, 4))), "loihi2", spikes(), draws=3)
