"""`nmc finetune` and `nmc.finetune`."""

import json
import sys

import numpy as np
import pytest
from scipy.special import log_softmax

import nmc
from support import ROOT, page_at, peer
from support.commands import call

DIGITS = ROOT / "examples/digits"
X, LABELS = (np.load(DIGITS / f"{name}.npy") for name in ("inputs", "labels"))
READING = DIGITS / "digits.nir", "--dt", "1e-3", "--reset", "zero"
NARROW = {"weight_bits": 2}


@pytest.fixture
def model():
    peer("torch").set_num_threads(1)
    return nmc.load(DIGITS / "digits.nir", dt=1e-3, reset="zero")


def pixels(count, seed):
    """The digits with other spikes, for more samples than the example has."""
    rng = np.random.default_rng(seed)
    chosen = rng.integers(len(X), size=count)
    return rng.random((count, *X.shape[1:])) < X[chosen].mean(1, keepdims=True), LABELS[chosen]


def weights_of(model):
    return [op.value.values for op in model.module.walk() if op.name == "nn.constant"]


def surprise(scores, labels):
    return -log_softmax(scores, 1)[range(len(labels)), labels].mean()


def best(program):
    return [check for check in program.curve if check.is_best][-1]


@pytest.mark.oracle
def test_labels_beat_calibration_on_fresh_samples(model):
    (x, labels), (fresh, answers) = pixels(600, 0), pixels(400, 1)
    tuned = nmc.finetune(model, "loihi1", x, labels=labels, options=NARROW, epochs=10)
    calibrated = nmc.compile(model, "loihi1", calibrate=x, options=NARROW)
    before, after = (surprise(each.run(fresh).sum(1), answers) for each in (calibrated, tuned))
    assert after < 0.7 * before
    again = nmc.compile(tuned.model, "loihi1", calibrate=tuned.calibration, options=NARROW)
    assert str(again) == str(tuned)


@pytest.mark.oracle
def test_without_labels_it_makes_up_for_another_neuron(model):
    x, fresh = pixels(600, 0)[0], pixels(400, 1)[0]
    tuned = nmc.finetune(model, "truenorth", x, approximate=True, epochs=10)
    calibrated = nmc.compile(model, "truenorth", calibrate=x, approximate=True)
    errors = [(each.run(fresh) - model.run(fresh)).sum(1).var() for each in (calibrated, tuned)]
    assert errors[1] < 0.9 * errors[0]


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("target", "options"), [("loihi2", {"steps": 2}), ("akida", {"act_bits": 1})]
)
def test_relu_networks(model, target, options):
    torch, (x, labels), (fresh, answers) = peer("torch"), pixels(600, 0), pixels(400, 1)
    x, fresh = x.mean(1), fresh.mean(1)
    net = torch.nn.Sequential(torch.nn.Linear(64, 96), torch.nn.ReLU(), torch.nn.Linear(96, 10))
    for layer, weights in zip(net[::2], weights_of(model), strict=True):
        layer.weight.data, layer.bias.data = torch.tensor(weights), 0 * layer.bias.data
    model, request = nmc.load(net.eval(), example=x[:1]), {"options": options, "approximate": True}
    tuned = nmc.finetune(model, target, x, labels=labels, epochs=16, **request)
    calibrated = nmc.compile(model, target, calibrate=x[:256], **request)
    assert surprise(tuned.run(fresh), answers) < 0.8 * surprise(calibrated.run(fresh), answers)


@pytest.mark.oracle
def test_training_that_harms_gives_the_calibrated_program(model):
    tuned = nmc.finetune(model, "loihi2", X, labels=LABELS, learning_rate=30, epochs=2)
    assert best(tuned).step == 0 and tuned.curve[-1].loss > 2 * tuned.curve[0].loss
    assert str(tuned) == str(nmc.compile(model, "loihi2", calibrate=tuned.calibration))


@pytest.mark.oracle
def test_a_loss_that_is_not_finite_stops_it(model, caplog):
    checks = []

    def surrogate(x):
        return x / (1 + x.abs()) * (np.nan if len(checks) > 3 else 1)

    request = {"options": NARROW, "epochs": 16, "surrogate": surrogate, "progress": checks.append}
    tuned = nmc.finetune(model, "loihi1", pixels(200, 0)[0], **request)
    assert "the loss was not finite at step 10" in caplog.text
    assert tuned.curve == checks and len(checks) == 4 and tuned.run(X).any()


@pytest.mark.oracle
def test_it_goes_on_from_a_checkpoint_as_if_it_had_not_stopped(model, tmp_path):
    def stop(check):
        if check.step >= 3:
            raise KeyboardInterrupt

    torch, seen = peer("torch"), []
    request = {"labels": LABELS, "approximate": True, "epochs": 3}
    state, whole = torch.get_rng_state(), nmc.finetune(model, "neurogrid", X, **request)
    assert torch.get_rng_state().equal(state)
    request["checkpoint"] = tmp_path / "run"
    with pytest.raises(KeyboardInterrupt):
        nmc.finetune(model, "neurogrid", X, progress=stop, **request)
    with pytest.raises(nmc.NmcError, match="another model, other data or other options"):
        nmc.finetune(model, "neurogrid", X, seed=1, **request)
    resumed = nmc.finetune(model, "neurogrid", X, progress=seen.append, **request)
    assert seen[0].step == 3 and resumed.curve == whole.curve and str(resumed) == str(whole)
    (tmp_path / "run").write_bytes(b"notes")
    with pytest.raises(nmc.NmcError, match="not a checkpoint"):
        nmc.finetune(model, "neurogrid", X, **request)


@pytest.mark.oracle
def test_half_the_operations(model):
    (x, labels), (fresh, answers) = pixels(600, 0), pixels(400, 1)
    tuned = nmc.finetune(model, "loihi2", x, labels=labels, synops=0.5, epochs=16)

    def operations(model):
        first, second = (weights != 0 for weights in weights_of(model))
        hidden = model.run(fresh, probes=["hidden:spikes"])["hidden:spikes"]
        return (fresh @ first.sum(0)).sum() + (np.nan_to_num(hidden) @ second.sum(0)).sum()

    assert operations(tuned.model) < 0.51 * operations(model)
    before, after = (np.mean(p.run(fresh).sum(1).argmax(1) == answers) for p in (model, tuned))
    assert after > before - 0.01


@pytest.mark.oracle
def test_half_the_spikes_with_thresholds_too(model):
    (x, labels), (fresh, answers) = pixels(600, 0), pixels(400, 1)
    request = {"labels": labels, "spikes": 0.5, "also": ["thresholds"], "epochs": 16}
    tuned = nmc.finetune(model, "loihi2", x, **request)

    def spikes(model):
        return sum(np.nansum(y) for y in model.run(fresh, probes=["hidden:spikes"]).values())

    assert spikes(tuned.model) < 0.51 * spikes(model)
    assert np.mean(tuned.run(fresh).sum(1).argmax(1) == answers) > 0.95


@pytest.mark.oracle
def test_pruning_to_a_number_of_cores(model):
    request = {"labels": LABELS, "options": {"core_synapses": 1200}, "epochs": 8}
    tuned = nmc.finetune(model, "loihi2", X, cores=3, **request)
    assert tuned.manifest["resources"]["cores"] <= 3 < tuned.curve[0].cores
    assert np.mean(tuned.run(X).sum(1).argmax(1) == LABELS) > 0.9
    with pytest.raises(nmc.NmcError, match=r"pruned, the model still needs \d+ cores"):
        nmc.finetune(model, "loihi2", X, cores=1, options={"core_neurons": 4})


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": LABELS[:50]}, "expected 100 labels"),
        ({"labels": LABELS + 1}, "whole labels from 0 to 9, found 10"),
        ({"x": X[:9]}, "at least 10 samples, so that some can be held back, found 9"),
        ({"x": X[0]}, "held back, found 1"),
        ({"x": 0 * X}, "the float model is silent"),
        ({"synops": 50}, "between 0 and 1"),
        ({"device": "abacus"}, "cannot use the device 'abacus'"),
        ({"target": "cpu", "cores": 1}, "no cores to prune for"),
    ],
)
def test_refused_before_training(model, changes, message):
    with pytest.raises(nmc.NmcError, match=message):
        nmc.finetune(model, **{"target": "loihi2", "x": X, "progress": pytest.fail} | changes)


@pytest.mark.oracle
def test_the_command_and_its_report(model, capsys, tmp_path):
    data = "--input", DIGITS / "inputs.npy", "--labels", DIGITS / "labels.npy"
    words = *READING, "-t", "loihi1", "--option", "weight_bits=2", "--epochs", 2, *data
    done = call(capsys, "nmc", "finetune", *words, "-o", out := tmp_path / "out")
    assert done.code == 0 and "[4/4] loss" in done.err and "fine-tuned" in done.out
    assert list(tmp_path.iterdir()) == [out]
    entry = json.loads((out / "manifest.json").read_text())["finetuning"]
    assert (entry["held_back"], len(entry["curve"])) == (25, 5) and nmc.load(out).run(X).any()
    assert call(capsys, "nmc", "report", out, *data[:2], "-o", tmp_path / "r.html").code == 0
    page = (tmp_path / "r.html").read_text("utf-8")
    assert page.count("<polyline") >= 2 and "step 4: loss" in page and "was fine-tuned" in page


@pytest.mark.oracle
def test_the_guide(model, tmp_path, monkeypatch):
    snn, torch = peer("snntorch"), peer("torch")
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(64, 10), snn.Leaky(0.9, init_hidden=True))
    x, labels = torch.from_numpy(X).float(), torch.from_numpy(LABELS).long()
    names = {
        "nmc": nmc,
        "torch": torch,
        "net": net,
        "x": x,
        "labels": labels,
        "loader": [(x, labels)] * 40,
    }
    (loop,) = page_at("finetuning.md").read_text("utf-8").split("```python\n")[2:]
    exec(loop.partition("```")[0], names)
    assert np.mean(nmc.load("out").run(X).sum(1).argmax(1) == LABELS) > 0.7


def test_without_torch_it_says_how_to_install_it(capsys, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    words = *READING, "-t", "loihi2", "--input", DIGITS / "inputs.npy", "-o", tmp_path / "out"
    done = call(capsys, "nmc", "finetune", *words)
    assert done.code == 1 and "pip install 'nmc[torch]'" in done.err


def test_verify_suggests_it_only_for_a_loss_beyond_the_tolerance():
    model = nmc.load(DIGITS / "digits.nir", dt=1e-3, reset="zero")
    for tolerance in (0, 1):
        found = nmc.verify(model, "loihi1", X[:8], options=NARROW, tolerance=tolerance)
        assert ("nmc finetune" in str(found)) == (not tolerance)
