"""The TrueNorth backend against the float model, and its artifact against SANA-FE."""

import json
import subprocess
from collections import Counter

import numpy as np
import pytest

import nmc
from nmc.artifact.store import load_document, save_document
from nmc.backends.truenorth import layers
from nmc.support.diagnostics import NmcError
from support import ROOT, oracle
from support.artifacts import reseal
from support.commands import call
from support.spikes import active_count_error

DIGITS = ROOT / "examples" / "digits"


def spikes(shape, rate=0.3):
    return (np.random.default_rng(1).random(shape) < rate).astype(np.uint8)


def array(values):
    kind = "x".join(map(str, np.shape(values)))
    return f"<{kind}xf32: {np.asarray(values, float).ravel().tolist()}>"


def network(reset="zero", *, whole=False, size=20, delay=20, extra="", loop=1):
    """IF layers with biases, a loop, a skip with a long delay, and a hidden layer that is shown.

    With `whole`, each neuron has four different weights, which the chip holds exactly.
    """
    rng = np.random.default_rng(0)

    def draw(rows, columns, mean):
        if whole:
            return array(rng.choice([-3, -1, 0, 2, 4], (rows, columns)) / 16)
        return array(rng.normal(mean / columns, 0.6 / np.sqrt(columns), (rows, columns)).round(4))

    def layer(name, count):
        bias = array(rng.integers(-3, 4, count) / 64)
        return (
            f"neuron.population @{name} : spikes<{count}> = #neuron.lif<reset {reset}> "
            f"with(threshold = 1.0, bias = array{bias}{extra})"
        )

    return f"""neuron.network @net dt 0.001 {{
      neuron.input @x : spikes<12>
      {layer("hidden", size)}
      {layer("out", 6)}
      neuron.projection @x -> @hidden dense{draw(size, 12, 0.8)}
      neuron.projection @hidden -> @hidden delay {loop} dense{draw(size, size, -0.1)}
      neuron.projection @hidden -> @out dense{draw(6, size, 0.8)}
      neuron.projection @x -> @out delay {delay} dense{draw(6, 12, 0.3)}
      neuron.output "early" = @hidden : <{size}>
      neuron.output "late" = @out : <6>
    }}"""


@pytest.fixture
def build(tmp_path):
    def compiled(text, **arguments):
        (tmp_path / "net.mlir").write_text(text)
        model = nmc.load(tmp_path / "net.mlir")
        nmc.compile(model, target="truenorth", **arguments).save(tmp_path / "out")
        return nmc.compile(model, target="cpu"), tmp_path / "out"

    return compiled


def read(folder, name):
    return json.loads((folder / name).read_text())


def run(folder, x):
    return nmc.load(folder, allow_edits=True).run(x, engine="reference")


EXACT = {
    "zero": {},
    "subtract": {"reset": "subtract"},
    "reset_level": {"extra": ", v_reset = -0.25"},
    "floor": {"extra": ", floor = -0.5"},
    "floor_at_rest": {"extra": ", floor = 0.0"},
    "no_memory": {"extra": ", decay = 0.0", "size": 60},
    "slow_loop": {"loop": 3},
}


@pytest.mark.parametrize("case", EXACT)
def test_weights_that_fit_keep_every_spike(build, case):
    model, folder = build(network(whole=True, **EXACT[case]))
    x = spikes((3, 60, 12), 0.6)
    expected, found = model.run(x), run(folder, x)
    for name in expected:
        assert expected[name].sum() > 20
        np.testing.assert_array_equal(found[name], expected[name])


@pytest.mark.parametrize(
    ("reset", "size"),
    [("zero", 20), ("subtract", 40), pytest.param("zero", 80, marks=pytest.mark.slow)],
)
def test_real_weights_are_only_rounded(build, reset, size):
    model, folder = build(network(reset, size=size))
    x = spikes((4, 80, 12))
    expected, found = model.run(x), run(folder, x)
    assert max(active_count_error(found[name], expected[name]) for name in expected) < 0.15
    assert {note["kind"] for note in read(folder, "manifest.json")["approximations"]} == {
        "rounding"
    }


def test_resources_are_those_of_the_chips_file(build):
    _, folder = build(network())
    used, cores = read(folder, "manifest.json")["resources"], read(folder, "ranc.json")["cores"]
    assert used["cores"] == len(cores)
    assert used["input_axons"] == sum(len(core["axons"]) for core in cores)
    assert used["synapses"] == sum(np.sum(core["connections"]) for core in cores)
    assert used["neurons"] == sum(len(core["neurons"]) for core in cores)
    assert min(used["splitter_neurons"], used["duplicate_neurons"]) > 100
    targets = Counter(
        (
            *np.add(core["coordinates"], neuron["destination_core_offset"]),
            neuron["destination_axon"],
        )
        for core in cores
        for neuron in core["neurons"]
    )
    bus = read(folder, "ranc.json")["output_bus"]
    del targets[(*bus["coordinates"], bus["num_outputs"] - 1)]
    assert set(targets.values()) == {1}


@pytest.mark.parametrize(
    ("extra", "cause"), [(", decay = 0.9", "leak is linear"), (", syn_decay = 0.3", "current")]
)
def test_decay_needs_approximate(build, extra, cause):
    with pytest.raises(NmcError, match=cause):
        build(network(extra=extra))
    model, folder = build(network(extra=extra), approximate=True)
    x = spikes((4, 80, 12))
    assert active_count_error(run(folder, x)["early"], model.run(x)["early"]) < 0.25
    assert cause in json.dumps(read(folder, "manifest.json")["approximations"])


@pytest.mark.slow
def test_calibration_fits_the_leak(build):
    text, x = network(extra=", decay = 0.7, syn_decay = 0.6", delay=2), spikes((16, 80, 12))
    errors = []
    for data in (None, x[8:]):
        model, folder = build(text, approximate=True, calibrate=data)
        errors.append(active_count_error(run(folder, x[:8])["early"], model.run(x[:8])["early"]))
    assert errors[1] < 0.8 * errors[0]


def test_counts_take_copies_of_the_wires(build):
    model, folder = build(
        network(whole=True).replace("spikes<12>", "real<12>"), options={"input_max": 3}
    )
    x = spikes((2, 40, 12)) * np.arange(12) % 4
    expected = model.run(x)["late"]
    assert expected.sum() > 20
    np.testing.assert_array_equal(run(folder, x)["late"], expected)


def wide(sources):
    values = np.random.default_rng(0).normal(1.5 / sources, 0.5 / np.sqrt(sources), (8, sources))
    return f"""neuron.network @net dt 0.001 {{
      neuron.input @x : spikes<{sources}>
      neuron.population @h : spikes<8> = #neuron.lif<reset zero> with(threshold = 1.0)
      neuron.projection @x -> @h dense{array(values.round(4))}
      neuron.output "y" = @h : <8>
    }}"""


def test_a_full_core_of_sources_is_only_rounded(build):
    model, folder = build(wide(256))
    x = spikes((4, 100, 256), 0.1)
    assert active_count_error(run(folder, x), model.run(x)) < 0.2


@pytest.mark.slow
def test_more_sources_need_partial_sums(build):
    with pytest.raises(NmcError, match="inputs to one neuron, but a core's limit is 256"):
        build(wide(784))
    x = spikes((4, 100, 784), 0.1)
    model, folder = build(wide(784), approximate=True)
    assert active_count_error(run(folder, x), model.run(x)) < 0.2


@pytest.mark.parametrize(
    ("sources", "axons", "error"), [(20, 12, 0.01), (32, 8, 0.025), (64, 8, 0.1), (256, 8, 0.3)]
)
def test_precision_follows_the_axons(sources, axons, error):
    wanted = np.random.default_rng(0).normal(0, 70, (10, sources)).clip(-255, 255).round()
    four, counts = layers.fit(wanted, 256, axons, 255)
    assert counts.sum(axis=(1, 2)).max() <= 256
    assert np.abs(four).max() <= 255
    built = np.einsum("nst,nt->ns", counts, four)
    assert np.linalg.norm(built - wanted) < error * np.linalg.norm(wanted)


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    model = nmc.load(DIGITS / "digits_if.nir", dt=1e-3, reset="zero")
    nmc.compile(model, target="truenorth").save(folder := tmp_path_factory.mktemp("digits") / "out")
    return nmc.compile(model, target="cpu"), folder


def test_the_if_classifier_loses_at_most_three_points(digits):
    x, labels = np.load(DIGITS / "inputs.npy"), np.load(DIGITS / "labels.npy")
    before, after = (
        np.mean(y.sum(axis=1).argmax(axis=1) == labels)
        for y in (digits[0].run(x), run(digits[1], x))
    )
    assert before > 0.9
    assert after >= before - 0.03


def test_the_report_shows_the_cores(capsys, digits):
    done = call(capsys, "nmc", "report", digits[1])
    assert done.code == 0, done.err
    assert "hidden.splitter" in (digits[1] / "report.html").read_text("utf-8")


def in_sanafe(folder, x):
    np.save(folder / "x.npy", x)
    command = [oracle("sanafe"), folder / "run.py", folder / "x.npy", folder / "y.npz"]
    subprocess.run(command, check=True, capture_output=True)
    return dict(np.load(folder / "y.npz"))


def show_every_population(folder):
    document = load_document(folder / "network.json")
    document["results"] = [
        {"name": op["name"], "source": op["name"], "lag": op["tier"], "probe": "output"}
        for op in document["neurons"]
    ]
    save_document(folder / "network.json", document)
    reseal(folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    "case",
    [{"size": 40}, {"reset": "subtract"}, {"extra": ", decay = 0.8"}, {"extra": ", floor = -0.3"}],
    ids=["zero", "subtract", "leak", "floor"],
)
def test_sanafe_agrees_on_every_spike(build, case):
    _, folder = build(network(**case), approximate=True)
    assert len(read(folder, "ranc.json")["cores"]) > 2
    show_every_population(folder)
    x = spikes((2, 150, 12))
    expected, found = run(folder, x), in_sanafe(folder, x)
    assert {"hidden.duplicate", "x.splitter", "x.relay"} < expected.keys()
    for name, y in expected.items():
        assert y.mean() > 0.02, name
        np.testing.assert_array_equal(found[name], y, name)


@pytest.mark.oracle
def test_sanafe_agrees_on_the_classifier(digits):
    x = np.load(DIGITS / "inputs.npy")[:5]
    expected = run(digits[1], x)
    assert expected.sum() > 30
    np.testing.assert_array_equal(in_sanafe(digits[1], x)["spikes"], expected)


def edited(folder, edit):
    ranc = read(folder, "ranc.json")
    edit(ranc, max(ranc["cores"], key=lambda core: np.sum(core["connections"])))
    (folder / "ranc.json").write_text(json.dumps(ranc))


def for_all(**changes):
    return lambda ranc, core: [neuron.update(changes) for neuron in core["neurons"]]


def first(**changes):
    return lambda ranc, core: core["neurons"][0].update(changes)


@pytest.mark.oracle
def test_the_run_follows_the_chips_file(build):
    _, folder = build(network(whole=True))
    x = spikes((1, 60, 12))
    before = run(folder, x)["early"]
    edited(folder, for_all(weights=[9, 40, 20, 30]))
    after = run(folder, x)["early"]
    assert (before != after).any()
    np.testing.assert_array_equal(in_sanafe(folder, x)["early"], after)


def test_an_illegal_file_is_refused(build):
    _, folder = build(network(whole=True))
    original = (folder / "ranc.json").read_text()
    for edit, cause in [
        (first(weights=[256, 0, 0, 0]), "'weights' in -256..255"),
        (first(leak=0.5), "whole numbers"),
        (first(destination_tick=15), "'destination_tick' in 0..14"),
        (first(destination_core_offset=[256, 0]), "offset' in -255..255"),
        (first(destination_core_offset=[99, 0]), "no core"),
        (first(destination_axon=5), "output bus"),
        (lambda ranc, core: core["axons"].__setitem__(0, 4), "axon types in 0..3"),
        (lambda ranc, core: core["connections"][0].__setitem__(0, 2), "'connections' in 0..1"),
        (lambda ranc, core: core["axons"].extend([0] * 256), "number of axons"),
        (lambda ranc, core: core["neurons"].pop(), "shape"),
        (lambda ranc, core: ranc["cores"].append(core), "each once"),
        (lambda ranc, core: ranc.pop("output_bus"), "output_bus"),
    ]:
        (folder / "ranc.json").write_text(original)
        edited(folder, edit)
        with pytest.raises(NmcError, match=cause):
            nmc.load(folder, allow_edits=True)
    (folder / "ranc.json").write_text(original[:100])
    with pytest.raises(NmcError, match="expected JSON"):
        nmc.load(folder, allow_edits=True)
