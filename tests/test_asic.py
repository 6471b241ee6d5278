"""The custom ASIC: its Verilog against both engines, its synthesis, and its files."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import nmc
from nmc import conformance
from support import ROOT, data, models, tool
from support.artifacts import reseal
from support.commands import call
from support.spikes import assert_spikes_near

DIGITS = ROOT / "examples" / "digits"
TINY = ROOT / "examples" / "asic" / "tiny.toml"
CHIPS = ["custom_asic", pytest.param(TINY, id="tiny")]
slow = pytest.mark.slow


def digits():
    return nmc.load(DIGITS / "digits.nir", dt=1e-3, reset="zero"), np.load(DIGITS / "inputs.npy")


def manifest(folder, text):
    (path := folder / "own.toml").write_text(f'name = "own"\nfamily = "CUSTOM_ASIC"\n{text}\n')
    return path


def compiled(folder, model, target, **settings):
    program = nmc.compile(model, target=target, **settings)
    program.save(folder / "out")
    return program, folder / "out"


def script(out, x, *flags, **options):
    given = out.parent / ("x.npz" if isinstance(x, dict) else "x.npy")
    np.savez(given, **x) if isinstance(x, dict) else np.save(given, x)
    command = [sys.executable, out / "run.py", given, out.parent / "y.npz", *flags]
    return subprocess.run(command, capture_output=True, text=True, **options)


def simulated(out, x, simulator="icarus"):
    tool("iverilog" if simulator == "icarus" else simulator)
    done = script(out, x, *["--simulator", simulator] * (simulator != "icarus"))
    assert done.returncode == 0, done.stderr
    return dict(np.load(out.parent / "y.npz"))


def arrays(results):
    return list(results.values()) if isinstance(results, dict) else [results]


def agreed(program, out, x, simulator="icarus"):
    """What the Verilog gives, once it equals the lowered IR and the loaded images."""
    found = simulated(out, x, simulator)
    for expected in (program.run(x, engine="reference"), nmc.load(out).run(x)):
        for ours, theirs in zip(arrays(expected), found.values(), strict=True):
            np.testing.assert_array_equal(theirs, ours)
    return found


def assert_near_float(found, model, x, tolerance, **settings):
    exact = arrays(nmc.compile(model, target="cpu", **settings).run(x))
    for spikes, wanted in zip(found.values(), exact, strict=True):
        assert wanted.sum() > 10
        assert_spikes_near(spikes, wanted, tolerance)


def check_classifier(folder, target, samples, simulator):
    (model, x), probes = digits(), ["hidden"]
    # The small chip cannot reset to zero.
    program, out = compiled(folder, model, target, probes=probes, approximate=target == TINY)
    assert program.manifest["resources"]["cores"] == (7 if target == TINY else 1)
    found = agreed(program, out, x[:samples], simulator)
    assert_near_float(found, model, x[:samples], 0.4 if target == TINY else 0.05, probes=probes)


@pytest.mark.slow
@pytest.mark.parametrize("target", CHIPS)
def test_the_classifier_in_icarus(tmp_path, target):
    check_classifier(tmp_path, target, 2, "icarus")


@slow
def test_every_sample_of_the_classifier_in_verilator(tmp_path):
    check_classifier(tmp_path, TINY, 100, "verilator")


def test_the_classifier_loses_at_most_a_point():
    (model, x), labels = digits(), np.load(DIGITS / "labels.npy")
    exact, chip = (
        (nmc.compile(model, target=target).run(x).sum(axis=1).argmax(axis=1) == labels).sum()
        for target in ("cpu", "custom_asic")
    )
    assert len(labels) == 100 and exact > 90 and chip >= exact - 1


@slow
@pytest.mark.parametrize("target", CHIPS)
@pytest.mark.parametrize(
    ("name", "reset"), [("bias_zero", "zero"), ("noBias_subtract", "subtract")]
)
def test_braille(tmp_path, target, name, reset):
    model = nmc.load(
        data(f"braille/braille_noDelay_{name}.nir"), exporter="nir", dt=1e-4, reset=reset
    )
    x, probes, changed = (
        models.braille_copies(2, 0),
        ["lif1.lif"],
        (target, reset) == (TINY, "zero"),
    )
    program, out = compiled(tmp_path, model, target, probes=probes, approximate=changed)
    assert_near_float(agreed(program, out, x), model, x, 0.5 if changed else 0.1, probes=probes)


@slow
@pytest.mark.parametrize(
    ("seed", "text"),
    [
        (0, "[capabilities]\nweight_precisions = [4, 16]\nmax_delay_ticks = 2"),
        (1, "[capabilities]\nmax_neurons_per_core = 50\nneuron_models = ['LIF']"),
        (2, "[asic]\nlanes = 1\nreset = 'zero'\nsum_bits = 30\nstate_bits = 30\ndecay_bits = 15"),
        (3, "[capabilities]\nmax_fan_in = 36\nmax_neurons_per_core = 33\ngraded_spike_bits = 16"),
    ],
)
def test_random_graphs_on_plain_manifests(tmp_path, seed, text):
    graph, x = models.random_graph(seed, conv=seed == 1)
    model = nmc.load(graph, dt=1e-4, reset="zero")
    program, out = compiled(tmp_path, model, manifest(tmp_path, text))
    assert_near_float(agreed(program, out, x), model, x, 0.15)


@pytest.mark.oracle
def test_every_state_agrees_where_sums_wrap_and_states_saturate(tmp_path):
    text = "[capabilities]\nmax_neurons_per_core = 7\ngraded_spike_bits = 9\n"
    target = manifest(tmp_path, text + "[asic]\nsum_bits = 14\nstate_bits = 14\nlanes = 2")
    graph, x = models.random_graph(0)
    x = (x * np.random.default_rng(0).integers(-255, 256, x.shape))[:, :20]
    model = nmc.load(graph, dt=1e-4, reset="zero")
    probes = [f"{layer}:{name}" for layer in ("n0", "n1") for name in ("voltage", "current")]
    # The sums have room for the counts of the sample, which these far exceed.
    how = {"calibrate": np.sign(x), "options": {"weight_bits": 8}}
    program, out = compiled(tmp_path, model, target, probes=probes, **how)
    assert all(np.nanstd(values) > 0 for values in agreed(program, out, x).values())
    faults = ["n0:overflow", "n0:saturation"]
    counted = program.run(x, engine="reference", probes=faults)
    assert all(np.nansum(counted[name]) > 5 for name in faults)


@slow
def test_run_py_conforms():
    tool("iverilog")
    cases = conformance.cases("custom_asic", python=sys.executable)
    (case,) = (case for case in cases if str(case) == "script-two_outputs")
    assert case.run().status == "passed"


@slow
@pytest.mark.parametrize("target", CHIPS)
def test_yosys_synthesises_it_without_latches(tmp_path, target):
    _, out = compiled(tmp_path, digits()[0], target, approximate=target == TINY)
    # This is `synth` down to gates, except that memories stay memories, as for an SRAM compiler.
    steps = [
        "read_verilog -Irtl rtl/*.v",
        "synth -top asic_top -noshare -run :fine",
        "techmap",
        "opt -fast",
        "check -assert",
        "select -assert-none t:*latch* t:*LATCH* t:$sr t:$_SR_*",
        "select -assert-min 1000 t:$_AND_",
        "select -assert-min 8 t:$mem_v2",
    ]
    command = [tool("yosys"), "-q", "-p", "; ".join(steps)]
    done = subprocess.run(command, cwd=out, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("asic"), digits()[0], "custom_asic")[1]


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original, tmp_path / "out")


def edit(out, unit, table, field, change, rows=slice(None)):
    """Rewrite a field by what the register map says alone, and bring the checksums up to date."""
    registers = json.loads((out / "registers.json").read_text())
    tables = registers["input_tables" if unit == "input" else "core_tables"]
    (place,) = (f for t in tables if t["name"] == table for f in t["fields"] if f["name"] == field)
    first, mask, name = place["lsb"], 2 ** place["bits"] - 1, f"memories/{unit}.{table}.hex"
    words = (out / name).read_text().split()
    for row in range(len(words))[rows]:
        word = int(words[row], 16)
        word = word & ~(mask << first) | change(word >> first & mask) << first
        words[row] = f"{word:0{len(words[row])}x}"
    (out / name).write_text("\r\n".join(words))
    reseal(out)


@pytest.mark.oracle
@pytest.mark.parametrize(
    "change",
    [
        ("core0", "crossbar", "weights", lambda _: 127),
        ("core0", "neurons", "threshold", lambda old: old // 2),
        ("input", "routes", "axon", lambda old: old ^ 1),
    ],
    ids=lambda change: change[2],
)
def test_the_images_are_what_runs(original, out, change):
    x = digits()[1][:1]
    edit(out, *change)
    before, after = (
        nmc.load(folder, allow_edits=True).run(x, engine="reference") for folder in (original, out)
    )
    assert (before != after).any()
    np.testing.assert_array_equal(*simulated(out, x).values(), after)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("input", "routes", "core", lambda _: 1), "an axon that core 1 does not have"),
        (("core0", "crossbar", "last", lambda _: 0), "runs past the end"),
        (("core0", "crossbar", "block", lambda _: 15), "feeds no neuron"),
        (("core0", "crossbar", "delay", lambda _: 0), r"a delay in 1\.\.15"),
        (("core0", "neurons", "kind", lambda _: 1, slice(1)), "of one known kind"),
        (("core0", "control", "count", lambda _: 3), "expected 106 neurons in core 0"),
    ],
)
def test_images_that_make_no_network_are_refused(out, change, cause):
    edit(out, *change)
    with pytest.raises(nmc.NmcError, match=cause):
        nmc.load(out, allow_edits=True)


def test_damaged_files_are_refused(out):
    image = out / "memories" / "core0.crossbar.hex"
    image.write_bytes(b"\xff" + image.read_bytes()[:-50])
    with pytest.raises(nmc.NmcError, match=r"crossbar\.hex.*has changed"):
        nmc.load(out)
    assert "crossbar.hex has changed" in script(out, digits()[1][:1]).stderr
    image.unlink()
    with pytest.raises(nmc.NmcError, match=r"crossbar\.hex.*cannot read"):
        nmc.load(out, allow_edits=True)


@pytest.mark.oracle
def test_run_py_runs_the_verilog(out):
    x, soma = digits()[1][:1], out / "rtl" / "asic_soma.v"
    soma.write_text(re.sub("> (in_threshold)", r"< \1", soma.read_text()))
    assert (
        arrays(simulated(out, x))[0] != nmc.load(out, allow_edits=True).run(x, engine="reference")
    ).any()
    done = script(out, x, env=os.environ | {"PATH": str(out)})
    assert done.returncode == 1 and "cannot find iverilog or verilator" in done.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[asic]\nreset = 'subtract'", "can only subtract"),
        ("[asic]\ncrossbar_words = 100", r"the limit is 100 \(asic.crossbar_words\)"),
        ("[asic]\nstate_bits = 32", "state_bits"),
        ("[capabilities]\nweight_precisions = [1, 32]", r"one of 2\.\.16"),
        ("[capabilities]\nneuron_models = ['if']", "needs lif neurons"),
    ],
)
def test_what_a_chip_lacks_is_named(tmp_path, text, cause):
    with pytest.raises(nmc.NmcError, match=cause):
        nmc.compile(digits()[0], target=manifest(tmp_path, text))


@slow
def test_the_report(capsys, out):
    done = call(capsys, "nmc", "report", out)
    assert done.code == 0, done.err
    page = (out / "report.html").read_text("utf-8")
    assert "custom_asic" in page and "hidden" in page and "<svg" in page
