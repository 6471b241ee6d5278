"""NIR files mean what their exporter meant, and those that can mean two things are refused."""

import json
import re
import shlex
import subprocess

import h5py
import nir
import numpy as np
import pytest

import nmc
from support import ROOT, data, oracle
from support.commands import call
from support.models import braille_input

RESETS = "subtract", "zero", "none", "subtract-nodelay", "zero-nodelay"
SINGLE = {"max_spikes": 1}
CASES = {
    **{f"snntorch_{k}_{r}": {"reset": r} for k in ("Leaky", "Synaptic", "RLeaky") for r in RESETS},
    **{f"snntorch_RSynaptic_{reset}": {"reset": reset} for reset in RESETS[:3]},
    **{
        f"snntorch_voltage_{reset}": {"reset": {"*": "zero", "3": reset}, "voltage": "3"}
        for reset in RESETS[:3]
    },
    **{f"spikingjelly_{k}": {} for k in ("if_ties", "if_rest", "lif_rest", "plif", "cuba")},
    "spikingjelly_lif_whole_input": {},
    "spikingjelly_lif_millisecond": {"dt": 1e-3},
    **{f"sinabs_{k}": {} for k in ("iaf", "lif", "exp_leak")},
    "sinabs_iaf_floor": {"v_floor": -1},
    "sinabs_iaf_zero": {"reset": "zero"},
    "sinabs_iaf_single": SINGLE,
    "sinabs_iaf_single_zero": {"reset": "zero", **SINGLE},
    **{f"norse_{k}": {} for k in ("lif", "box", "readout", "iaf")},
    "norse_lif_slow": {"dt": 2e-3},
    "norse_box_subtract": {"reset": "subtract"},
    **{f"rockpool_{k}": {} for k in ("lif", "lif_slow", "neuron", "readout")},
    "rockpool_lif_single": SINGLE,
    **{f"spyx_{k}": {} for k in ("IF", "LIF", "CuBaLIF", "RIF", "RLIF", "RCuBaLIF", "PSU_LIF")},
    "spyx_conv": {},
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A fresh export from the real framework, with its input and the framework's output."""
    folder = tmp_path_factory.mktemp("exports")

    def case(name):
        if not (path := folder / f"{name}.nir").exists():
            framework = name.partition("_")[0]
            python = oracle("spyx" if framework == "spyx" else "frameworks")
            script = ROOT / "tests/support/framework_exports.py"
            subprocess.run([python, "-I", script, folder, framework], check=True)
        arrays = np.load(path.with_suffix(".npz"))
        assert np.count_nonzero(arrays["y"]) > 10 and np.ptp(arrays["y"]) > 0
        return path, arrays["x"], arrays["y"]

    return case


def agrees(ours, theirs):
    return ours.size == theirs.size and np.allclose(ours.reshape(theirs.shape), theirs, atol=1e-4)


@pytest.mark.oracle
@pytest.mark.parametrize("name", CASES)
def test_an_export_gives_its_frameworks_output(exported, name):
    path, x, y = exported(name)
    model = nmc.load(path, exporter=name.partition("_")[0], **CASES[name])
    for engine in "reference", "native":
        np.testing.assert_allclose(model.run(x, engine=engine), y, atol=1e-4, strict=True)
    try:
        assert agrees(nmc.load(path).run(x, engine="reference"), y)
    except nmc.NmcError as error:
        assert error.code == "AMBIGUOUS_FILE" and f"--from {name.partition('_')[0]}" in str(error)


@pytest.mark.oracle
@pytest.mark.parametrize("name", [name for name in CASES if re.match(r"snntorch_[A-Z]", name)])
@pytest.mark.parametrize("reset", ["zero", "subtract"])
def test_a_bare_reset_is_refused_wherever_reset_delay_matters(exported, name, reset):
    path, x, y = exported(name)
    if "_Leaky" in name and reset == "zero":
        assert agrees(nmc.load(path, reset=reset).run(x, engine="reference"), y) == ("zero" in name)
    else:
        with pytest.raises(nmc.NmcError, match="has reset_delay"):
            nmc.load(path, reset=reset)


@pytest.mark.oracle
def test_leaky_neurons_that_reset_to_zero_run_in_lava(exported, tmp_path):
    path, x, y = exported("snntorch_for_loihi")
    nmc.compile(nmc.load(path, exporter="snntorch", reset="zero"), "loihi2").save(tmp_path / "out")
    np.save(tmp_path / "x.npy", x)
    words = oracle("lava"), tmp_path / "out/run.py", tmp_path / "x.npy", tmp_path / "y.npy"
    subprocess.run(words, check=True)
    assert np.abs(np.load(tmp_path / "y.npy").sum(1) - y.sum(1)).sum() <= 0.1 * y.sum()


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("name", "reset"), [("bias_zero", "zero-nodelay"), ("noBias_subtract", "subtract-nodelay")]
)
def test_braille_gives_snntorchs_recording(name, reset):
    model = nmc.load(data(f"braille/braille_noDelay_{name}.nir"), reset=reset)
    spikes = model.run(braille_input(), probes=["lif1.lif"])["lif1.lif"]
    recorded = np.load(data(f"braille/snntorch_activity_noDelay_{name}.npy"))
    assert recorded.sum() > 100 and np.array_equal(spikes, recorded)


RNG = np.random.default_rng(0)
WEIGHTS = [RNG.uniform(-0.4, 0.8, shape).astype(np.float32) for shape in ((10, 6), (4, 10))]
X = (RNG.random((4, 60, 6)) < 0.35).astype(np.float32)


def chain(neurons, weights=WEIGHTS, names="0123"):
    layers = [node for w in weights for node in (nir.Linear(w), neurons(len(w)))]
    ends = nir.Input(np.array(weights[0].shape[1:])), nir.Output(np.array(weights[-1].shape[:1]))
    nodes = dict(zip(["input", *names[: len(layers)], "output"], [ends[0], *layers, ends[1]]))  # noqa: B905
    return nir.NIRGraph(nodes, list(zip(nodes, list(nodes)[1:], strict=False)), type_check=False)


def leaky(beta=0.8, alpha=None, weights=WEIGHTS):
    """As snnTorch writes a chain of Leaky or Synaptic neurons."""

    def neurons(size):
        ones = np.ones(size, np.float32)
        r, rest = ones / (1 - beta), {"v_leak": 0 * ones, "v_threshold": ones}
        if alpha is None:
            return nir.LIF(tau=1e-4 * r, r=r, **rest)
        w_in = ones / (1 - alpha)
        return nir.CubaLIF(tau_syn=1e-4 * w_in, tau_mem=1e-4 * r, r=r, w_in=w_in, **rest)

    return chain(neurons, weights)


def by_default_leaky(x, beta=0.8):
    """snnTorch's default neuron, in numpy."""
    for weight in WEIGHTS:
        v, out = np.zeros((len(x), len(weight))), []
        for drive in (x @ weight.T).swapaxes(0, 1):
            v = beta * v + drive - (v > 1)
            out.append(v > 1)
        x = np.stack(out, 1).astype(np.float32)
    return x


@pytest.fixture
def files(tmp_path):
    nir.write(tmp_path / "net.nir", leaky())
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", by_default_leaky(X))
    return tmp_path / "net.nir", tmp_path / "x.npy", tmp_path / "y.npy"


def test_each_choice_of_a_refusal_works_and_gives_other_spikes(files, capsys):
    model, x, y = files
    run = "run", model, "-i", x, "-o", (out := model.with_name("out.npy"))
    refused = call(capsys, "nmc", *run)
    assert refused.code == 1 and 'reset_mechanism="subtract", the default' in refused.err
    results = []
    for flags in re.findall(r"  (--from .*)", refused.err):
        assert call(capsys, "nmc", *run, *shlex.split(flags)).code == 0
        results.append(np.load(out))
    assert np.array_equal(results[0], np.load(y)) and results[0].sum() > 100
    assert len(results) == 5 and len({result.tobytes() for result in results}) == 4


@pytest.mark.slow
def test_verify_names_the_reading_that_gives_the_reference(files, capsys):
    model, x, y = files
    verify = "verify", model, "-t", "cpu", "-i", x
    wrong = call(capsys, "nmc", *verify, "--from", "nir", "--reference", y, "--json")
    assert wrong.code == 1
    assert json.loads(wrong.out)["reference"]["matches"][0].startswith("--from snntorch (")
    unsaid = call(capsys, "nmc", *verify, "--reference", y)
    assert unsaid.code == 1 and "gives the reference with --from snntorch (" in unsaid.err
    right = call(capsys, "nmc", *verify, "--from", "snntorch", "--reference", y)
    assert right.code == 0 and "gives the reference's output" in right.out
    assert "import itself was not checked" in call(capsys, "nmc", *verify, "--from", "nir").out


def test_verify_finds_a_readout_of_voltage():
    reading = {"exporter": "snntorch", "reset": {"*": "zero", "3": "none"}, "voltage": "3"}
    y = nmc.load(leaky(), **reading).run(X)
    result = nmc.verify(nmc.load(leaky(), reset="zero"), "cpu", X, reference=y)
    assert not result.ok and "--reset zero --reset 3=none --voltage 3" in result.failures[0]


def test_a_reference_is_excused_only_by_a_tie_that_explains_it():
    # The first neuron's first voltage is within rounding of its threshold.
    weights = [np.array([[np.nextafter(np.float32(1), 2)], [0.3]]), np.array([[1.5, 0], [0, 0.7]])]
    graph, x = leaky(weights=[w.astype(np.float32) for w in weights]), np.zeros((1, 9, 1))
    x[0, 0] = 1
    model = nmc.load(graph, reset="zero")
    y = model.run(x)
    assert y.sum() == 1
    tie = nmc.verify(model, "cpu", x, reference=0 * y)
    assert tie.ok and tie.reference.ties == 1
    y[0, 3, 1] = 1
    assert not nmc.verify(model, "cpu", x, reference=y).ok


def test_exact_sums_have_no_ties():
    graph = chain(lambda n: nir.IF(np.ones(n), np.ones(n)), [np.full((1, 1), 0.25, np.float32)])
    x, at_least = np.ones((1, 4, 1)), np.array([[[0], [0], [0], [1]]])
    assert not nmc.verify(nmc.load(graph, dt=1, reset="zero"), "cpu", x, reference=at_least).ok


def test_a_reference_with_time_first_is_called_that():
    with pytest.raises(nmc.NmcError, match="time axis comes first"):
        nmc.verify(nmc.load(leaky(), reset="zero"), "cpu", X, reference=np.zeros((60, 4, 4)))


def test_a_tensor_model_takes_a_reference():
    model, x = nmc.load("model m(x: f32[2, 3]) {\n  y = relu(x)\n  return y\n}"), X[0, :2, :3] - 0.5
    assert nmc.verify(model, "cpu", x, reference=np.maximum(x, 0)).ok
    assert not nmc.verify(model, "cpu", x, reference=x).ok


READINGS = {
    "late_subtract": (leaky, {}),
    "filtered": (lambda: leaky(0.7, 0.4), {}),
    "guarded_subtract": (leaky, {"reset": "subtract-nodelay"}),
    "hold": (lambda: leaky(0.7, 0.4), {"reset": "zero"}),
    "none": (leaky, {"reset": {"1": "zero", "3": "none"}}),
    "late_zero": (leaky, {"reset": "zero", "voltage": "3"}),
}


def variant(name):
    make, options = READINGS[name]
    return nmc.load(make(), exporter="snntorch", **options)


@pytest.mark.parametrize("name", READINGS)
def test_a_variant_survives_printing_and_export(name, tmp_path):
    y = (model := variant(name)).run(X, engine="reference")
    assert y.any() and agrees(nmc.load(str(model)).run(X), y)
    assert nmc.verify(model, "cpu", X, reference=y).ok
    if name != "late_zero":
        model.to_nir(tmp_path / "again.nir")
        assert agrees(nmc.load(tmp_path / "again.nir").run(X, engine="reference"), y)


@pytest.mark.slow
@pytest.mark.parametrize("name", READINGS)
@pytest.mark.parametrize(
    "target",
    ["loihi1", "loihi2", "spinnaker2", "custom_asic", "dynaps", "casm", "wasm", "stablehlo"],
)
def test_a_target_runs_a_variant_or_refuses_it_by_name(name, target):
    y, reset = (model := variant(name)).run(X, engine="reference"), name
    if name in ("late_subtract", "filtered"):
        reset = "late_subtract" if target in ("loihi1", "dynaps") else None
    if reset and target in ("loihi1", "dynaps"):
        with pytest.raises(nmc.NmcError, match=f"UNSUPPORTED_RESET.*reset {reset}"):
            nmc.compile(model, target)
    else:
        ours = nmc.compile(model, target).run(X)
        assert np.abs(ours.sum(1) - y.sum(1)).sum() <= 0.03 * np.abs(y).sum()


@pytest.mark.slow
@pytest.mark.parametrize("target", ["loihi2", "spinnaker2", "custom_asic", "truenorth", "casm"])
@pytest.mark.parametrize("rest", [0, 0.25])
def test_a_chip_fires_at_the_threshold_and_starts_at_rest(target, rest):
    def neurons(size):
        return nir.IF(np.full(size, 1e4), np.ones(size), np.full(size, float(rest)))

    graph = chain(neurons, [np.round(4 * weight) / 4 for weight in WEIGHTS])
    y = (model := nmc.load(graph, exporter="spikingjelly")).run(X, engine="reference")
    assert not np.array_equal(y, nmc.load(graph, exporter="nir").run(X, engine="reference"))
    np.testing.assert_array_equal(nmc.compile(model, target).run(X), y)


def spyx(weights, names):
    def neurons(size):
        beta = np.linspace(0.5, 1.1, size, dtype=np.float32)
        return nir.LIF(1 / (1 - beta), beta, 0 * beta, np.ones(size, np.float32))

    graph = chain(neurons, weights, names)
    for node in graph.nodes.values():
        if isinstance(node, nir.Linear) and not names[0].startswith("layer"):
            node.weight = node.weight.T
    return graph


def test_earlier_spyx_wrote_its_weights_the_other_way_round():
    old, new = ["linear", "LIF", "linear_1", "LIF_1"], [f"layer_{k}" for k in range(4)]
    weights = [WEIGHTS[0], RNG.uniform(-0.4, 0.6, (10, 10)).astype(np.float32)]
    y = nmc.load(spyx(weights, new)).run(X, engine="reference")
    assert y.any() and np.array_equal(nmc.load(spyx(weights, old)).run(X, engine="reference"), y)
    with pytest.raises(nmc.NmcError, match="either fits these square ones"):
        nmc.load(spyx(weights[1:], old))


def test_an_examples_time_axis_is_not_part_of_the_input():
    graph = leaky()
    graph.nodes["input"] = nir.Input(np.array([60, 6]))
    assert np.array_equal(nmc.load(graph, exporter="snntorch").run(X), by_default_leaky(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exporter": "snnTorch"}, "did you mean 'snntorch'"),
        ({"exporter": "sinabs"}, r"(?s)not Sinabs's.*--from snntorch"),
        ({"exporter": "nir", "reset": "zero-nodelay"}, "is snnTorch's"),
        ({"reset": "zero", "dt": 1e-3}, "written for dt = 1e-4"),
        ({"reset": {"1": "zero"}}, "how '3' resets"),
        ({"reset": {"2": "zero"}}, "no layer of spiking neurons called '2'"),
        ({"reset": "zero", "voltage": "1"}, "feeds an Output"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(nmc.NmcError, match=message):
        nmc.load(leaky(), **options)


def test_other_formats_refuse_the_options_of_nir():
    with pytest.raises(nmc.NmcError, match="--voltage says how to read a NIR file"):
        nmc.load(str(variant("none")), voltage="3")


def test_a_named_framework_keeps_its_decays_at_any_step():
    model = nmc.load(leaky(), exporter="snntorch", dt=1e-3)
    assert np.array_equal(model.run(X), by_default_leaky(X))
    assert nmc.compile(model).manifest["dt"] == 1e-3


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (["version"], "cut short"),
        (["version", "node/nodes/input/type"], "cut short"),
        (["layer/0/type"], "netx builds no 'text' layer"),
        (["images"], "another HDF5 format, with the entries images"),
    ],
)
def test_other_hdf5_files_are_called_what_they_are(tmp_path, entries, message):
    with h5py.File(tmp_path / "net.nir", "w") as file:
        file.update(dict.fromkeys(entries, "text"))
    with pytest.raises(nmc.NmcError, match=message):
        nmc.load(tmp_path / "net.nir")
