"""Trained networks, from their frameworks' modules onto Loihi 2."""

import json

import nir
import numpy as np
import pytest

import nmc
from support import data, models, peer
from support.lava_runs import agreed
from support.spikes import count_error

pytestmark = pytest.mark.oracle


@pytest.mark.parametrize(
    ("name", "inputs", "samples"),
    [("keywords", 300, 64), ("gestures", 60, 8), ("speck_gestures", 40, 8)],
)
def test_a_classifier_keeps_its_classes(name, inputs, samples):
    peer("torch")
    from support import published, stimuli

    network = getattr(published, name)()
    model = nmc.load(network.net, **network.arguments())
    x, sample = (
        stimuli.varied(model, name, count, seed) for seed, count in enumerate((inputs, samples))
    )
    program = nmc.compile(model, "loihi2", opt_level=3, calibrate=sample)
    assert "stages" not in program.manifest
    assert {entry["kind"] for entry in program.manifest["approximations"]} == {"rounding"}
    expected, found = (each.run(x).sum(axis=1).argmax(axis=1) for each in (model, program))
    assert np.unique(expected).size >= 5 and np.bincount(expected).max() <= len(x) / 2
    assert np.mean(found == expected) >= 0.95


def test_the_primate_decoder_keeps_its_velocities():
    peer("torch")
    from support import published, stimuli

    network = published.primate()
    model, x = nmc.load(network.net, **network.arguments()), stimuli.cortex(20, seed=0)
    program = nmc.compile(model, "loihi2", opt_level=3, calibrate=stimuli.cortex(20, seed=1))
    assert "stages" not in program.manifest
    expected = network.answer(x)
    assert expected.std() > 0.05 and stimuli.r_squared(program.run(x), expected) >= 0.99


def test_snntorchs_default_neurons_run_as_lavas_own(tmp_path):
    torch, snn, nn = peer("torch"), peer("snntorch"), peer("torch.nn")
    torch.manual_seed(0)

    def layer(inputs, size, **options):
        linear = nn.Linear(inputs, size)
        linear.weight.data = linear.weight.data * 3 + 0.02
        # The exporter needs a value for each neuron.
        each = torch.ones(size)
        return linear, snn.Leaky(0.9 * each, threshold=each, init_hidden=True, **options)

    net = nn.Sequential(*layer(30, 40), *layer(40, 10, output=True))
    x = (np.random.default_rng(0).random((3, 80, 30)) < 0.2).astype(np.float32)
    with torch.no_grad():
        expected = torch.stack([net(step)[0] for step in torch.tensor(x).unbind(1)], 1).numpy()
    assert expected.mean() > 0.05
    peer("snntorch.utils").reset(net)
    module = nmc.load(net, example=torch.zeros(3, 30))
    graph = peer("snntorch.export_nir").export_to_nir(net, torch.zeros(30))
    nir.write(tmp_path / "net.nir", graph)
    for model in (module, nmc.load(tmp_path / "net.nir", exporter="snntorch")):
        nmc.compile(model, "loihi2").save(out := tmp_path / "out")
        neurons = json.loads((out / "network.json").read_text())["neurons"]
        assert sorted(entry["process"] for entry in neurons) == ["ATRLIF", "ATRLIF", "LIF"]
        assert count_error(next(iter(agreed(out, x).values())), expected) < 0.1


def test_braille_keeps_its_class_as_often_when_it_subtracts():
    x, kept = models.braille_copies(2000, seed=1), {}
    for name, reset in (("bias_zero", "zero"), ("noBias_subtract", "subtract")):
        path = data(f"braille/braille_noDelay_{name}.nir")
        model = nmc.load(path, exporter="nir", dt=1e-4, reset=reset)
        runs = (
            each.run(x).sum(axis=1).argmax(axis=1) for each in (model, nmc.compile(model, "loihi2"))
        )
        kept[reset] = np.mean(next(runs) == next(runs))
    assert kept["subtract"] >= kept["zero"] > 0.95
