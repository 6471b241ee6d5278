"""`nmc.trainable`: its results against the compiled program, and its gradients against torch."""

import copy
import math
import subprocess
import sys

import numpy as np
import pytest

import nmc
from support import ROOT, peer, relu_networks
from support.artifacts import CASES, by_name, source
from support.models import random_graph

pytestmark = pytest.mark.oracle
DIGITS = ROOT / "examples/digits"
ANALOGUE = "dynaps", "neurogrid", "memxbar"


@pytest.fixture(autouse=True)
def torch():
    torch = peer("torch")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    return torch


def digits(count=32):
    model = nmc.load(DIGITS / "digits.nir", dt=1e-3, reset="zero")
    return model, np.load(DIGITS / "inputs.npy")[:count], np.load(DIGITS / "labels.npy")[:count]


def arrays(y):
    return {name: each.detach().numpy() for name, each in by_name(y).items()}


def train(torch, module, x, steps=3, rate=0.01):
    """Towards more of the first output and less of the others, which any model can learn."""
    optimiser = torch.optim.Adam(module.train().parameters(), rate)
    for _ in range(steps):
        optimiser.zero_grad()
        sum(y[..., 1:].mean() - y[..., 0].mean() for y in by_name(module(x)).values()).backward()
        optimiser.step()


def recurrent(torch, fire=lambda excess: (excess > 0).float()):
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.fc1, self.rec = torch.nn.Linear(12, 20), torch.nn.Linear(20, 20)
            self.fc2 = torch.nn.Linear(20, 4)
            for layer in (self.fc1, self.fc2):
                torch.nn.init.normal_(layer.weight, 0.08, 0.3)

        def forward(self, x):
            z, v, u, outputs = *x.new_zeros(2, len(x), 20), x.new_zeros(len(x), 4), []
            for step in x.unbind(1):
                v = 0.9 * v + self.fc1(step) + self.rec(z)
                z = fire(v - 1)
                v = torch.where(z > 0, 0, v)
                u = 0.8 * u + self.fc2(z)
                outputs.append(fire(u - 1))
                u = torch.where(outputs[-1] > 0, 0, u)
            return torch.stack(outputs, 1)

    torch.manual_seed(0)
    return Net().eval(), (torch.rand(8, 20, 12) < 0.3).float()


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.kind != "learning"])
def test_it_is_the_artifact_before_and_after_training(torch, name, tmp_path):
    case = CASES[name]
    program, x = case.compile()
    calibrate = x if case.kind in ("tensor", "split") else None
    request = {"approximate": True, "calibrate": calibrate, "options": case.options}
    module = nmc.trainable(source(case.kind), case.target, **request)
    before = by_name(program.run(x))
    assert all(y.any() for y in before.values())
    np.testing.assert_equal(arrays(module.eval()(x)), before)
    if name not in ANALOGUE:
        for key, y in arrays(module.train()(x)).items():
            np.testing.assert_allclose(y, before[key], 1e-5, 1e-6)
    train(torch, module, x, rate=0.1)
    nmc.compile(module.to_model(), case.target, **request).save(tmp_path)
    after = by_name(nmc.load(tmp_path).run(x))
    np.testing.assert_equal(arrays(module.eval()(x)), after)
    assert any((after[key] != y).any() for key, y in before.items())


@pytest.mark.parametrize(("target", "seed"), [("loihi2", 0), ("loihi2", 1), ("spinnaker", 2)])
def test_training_follows_the_chip_without_compiling(torch, target, seed):
    graph, x = random_graph(seed, conv=seed % 2)
    module = nmc.trainable(nmc.load(graph, dt=1e-4, exporter="nir"), target)
    module.refits, before = False, module.to_program().run(x)
    np.testing.assert_equal(module(x).detach().numpy(), before)
    train(torch, module, x, 4, 0.02)
    followed, after = module(x).detach().numpy().sum(1), module.to_program().run(x).sum(1)
    moved = abs(after - before.sum(1)).sum()
    assert moved > 10 and abs(followed - after).sum() < 0.25 * moved


@pytest.mark.parametrize("target", ["loihi1", "loihi2"])
def test_two_bits_compile_to_the_spikes_of_training(torch, target):
    model, x, _ = digits()
    module = nmc.trainable(model, target, options={"weight_bits": 2})
    module.refit()
    train(torch, module, x, 3, 0.005)
    weights = [
        op.value.values for op in module.to_model().module.walk() if op.name == "nn.constant"
    ]
    assert all(len(np.unique(row.round(4))) <= 3 for each in weights for row in each)
    assert (y := module(x)).sum() > 100
    assert (y - module.eval()(x)).abs().sum() <= 0.01 * y.sum()


@pytest.mark.parametrize("target", ANALOGUE)
def test_each_batch_meets_another_chip(torch, target):
    model, x, _ = digits(16)
    module = nmc.trainable(model, target, approximate=True)
    first, second, exact = module(x), module(x), torch.from_numpy(model.run(x))
    torch.manual_seed(0)
    assert not first.equal(second) and module(x).equal(first)
    assert (first.sum(1).argmax(1) == exact.sum(1).argmax(1)).float().mean() > 0.8


def arctangent(x):
    return (math.pi * x).atan() / math.pi


@pytest.mark.parametrize("chosen", [None, lambda x: x / (1 + 5 * x.abs())])
def test_gradients_are_those_of_torch(torch, chosen):
    def fire(excess):
        smooth = (chosen or arctangent)(excess)
        return (excess > 0).float() + (smooth - smooth.detach())

    plain, x = recurrent(torch)
    module = nmc.trainable(nmc.load(plain, example=x[:, :6], time_axis=1), "cpu", surrogate=chosen)
    by_hand, weights = recurrent(torch, fire)[0], torch.randn(20, 4)
    for net in (module, by_hand):
        (weights * (y := net(x))).sum().backward()
        assert y.equal(plain(x)) and 0.05 < y.mean() < 0.9
    theirs, ours = ({k: p.grad for k, p in net.named_parameters()} for net in (by_hand, module))
    (summed,) = ours.keys() - theirs.keys()
    assert ours.keys() - {summed} == {"fc1.weight", "rec.weight", "fc2.weight", "fc2.bias"}
    for name, gradient in ours.items():
        assert gradient.abs().max() > 0.1
        torch.testing.assert_close(
            gradient, theirs.get(name, theirs["rec.bias"]), rtol=1e-3, atol=1e-3
        )


@pytest.mark.parametrize("body", ["branching", "pooled", "mobile", "shuffled", "interrupted"])
def test_tensor_models_compute_what_the_engine_does(torch, body):
    body = getattr(relu_networks, body)
    model, x = relu_networks.build(body), relu_networks.inputs(body, 5)
    module = nmc.trainable(model, "cpu")
    for name, y in by_name(model.run(x)).items():
        np.testing.assert_allclose(arrays(module(x))[name], y, 1e-4, 1e-5)
    train(torch, module, x, 1)
    assert all(parameter.grad.any() for parameter in module.parameters())


@pytest.mark.parametrize("kind", ["GatedQuadratic", "TwoCompartments"])
def test_any_neuron(torch, kind):
    from support import own_neurons

    net, x = own_neurons.Network(getattr(own_neurons, kind)), (torch.rand(8, 60, 24) < 0.2).float()
    module = nmc.trainable(nmc.load(net, example=x[:, :6], time_axis=1), "loihi2", calibrate=x)
    before = module(x)
    assert before.any() and before.equal(module.eval()(x))
    train(torch, module, x, 4)
    assert all(parameter.grad.any() for parameter in module.parameters())
    after = module.eval()(x)
    assert (
        after[..., 0].sum() > before[..., 0].sum() and after[..., 1:].sum() < before[..., 1:].sum()
    )


def test_a_delay_for_each_synapse(torch):
    rng = np.random.default_rng(0)
    weights, delays = rng.normal(0.2, 0.3, (5, 8)), rng.integers(1, 9, (5, 8))
    graph = {
        "dt_ms": 1,
        "populations": [
            {"name": "in", "size": 8, "model": "input"},
            {"name": "out", "size": 5, "model": "if"},
        ],
        "connections": [
            {"pre": "in", "post": "out", "weight": weights.tolist(), "delay_ms": delays.tolist()}
        ],
    }
    x = rng.random((4, 30, 8)) < 0.3
    for target in ("cpu", "loihi2"):
        module = nmc.trainable(nmc.load(graph), target)
        train(torch, module, x, 2, 0.02)
        followed, after = module(x), module.eval()(x)
        assert after.sum() > 50 and (followed - after).sum(1).abs().sum() <= 0.03 * after.sum()


def snntorch_net(torch):
    snn = peer("snntorch")
    layers = [torch.nn.Linear(12, 16), snn.RLeaky(0.9, linear_features=16, init_hidden=True)]
    net = torch.nn.Sequential(*layers, torch.nn.Linear(16, 4), snn.Leaky(0.8, init_hidden=True))
    for layer in (net[0], net[2]):
        torch.nn.init.normal_(layer.weight, 0.1, 0.3)
    return net.eval(), (torch.rand(8, 30, 12) < 0.3).float()


@pytest.mark.parametrize("also", [(), ("decays", "thresholds")])
def test_writing_back(torch, also):
    net, x = snntorch_net(torch)
    module = nmc.trainable(nmc.load(net, example=x[:, 0]), "loihi2", also=also)
    names = {name for name, _ in module.named_parameters()}
    assert {"0.weight", "1.recurrent.weight", "2.weight", "2.bias"} <= names
    assert ({"1.decay", "3.threshold"} <= names) == bool(also)
    before = module.to_model().run(x)
    train(torch, module, x, 3)
    module.write_back(net)
    peer("snntorch.utils").reset(net)
    y, trained = torch.stack([net(step) for step in x.unbind(1)], 1), module.to_model().run(x)
    assert abs(y.detach().numpy() - trained).sum() <= 2 < abs(trained - before).sum()
    assert (float(net[3].threshold) != 1) == bool(also)
    state = copy.deepcopy(net.state_dict())
    with pytest.raises(nmc.NmcError, match="no tensor of the module holds"):
        module.write_back(net)
    assert all(value.equal(state[key]) for key, value in net.state_dict().items())


def test_a_state_and_a_copy_give_the_same_program(torch, tmp_path):
    model, x, _ = digits()
    module, fresh = (nmc.trainable(model, "loihi2", options={"weight_bits": 3}) for _ in "ab")
    first = module.anchor
    train(torch, module, x, 8, 0.02)
    assert module.anchor is not first
    torch.save(module.state_dict(), tmp_path / "state")
    fresh.load_state_dict(torch.load(tmp_path / "state"))
    assert (
        str(fresh.to_program())
        == str(copy.deepcopy(module).to_program())
        == str(module.to_program())
    )


def test_weights_that_were_zero_stay_so(torch):
    net, x = recurrent(torch)
    net.fc1.weight.data[:, ::2] = 0
    module = nmc.trainable(nmc.load(net, example=x[:, :6], time_axis=1), "loihi2")
    train(torch, module, x)
    module.write_back(net)
    assert not net.fc1.weight[:, ::2].any() and net.fc1.weight[:, 1::2].any()


def test_weights_that_are_pruned_later_are_zero_on_the_chip(torch):
    module = nmc.trainable(digits()[0], "loihi2", options={"weight_bits": 2})
    kept = np.random.default_rng(0).random((96, 64)) < 0.5
    module.prune({"fc1.weight": kept})
    synapses = next(op for op in module.to_program().module.walk() if op.name == "loihi.synapses")
    weights = synapses.weights.matrix().toarray()
    rows = synapses.parent_op().sources["hidden"].source_indices
    assert weights.any() and not weights[~kept[rows]].any()


def test_other_devices_and_torch_compile(torch):
    model, x, _ = digits(8)
    module, x = nmc.trainable(model, "loihi2"), torch.from_numpy(x)
    found = []
    for call in (module, torch.compile(module)):
        module.zero_grad()
        # The graphs are traced as for any backend, but building their C++ takes a minute.
        with torch.compiler.set_stance(force_backend="aot_eager"):
            (y := call(x)).square().sum().backward()
        found.append((y, module.fc1.weight.grad))
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)
    # No tensor on this device has values, so nothing can have gone through the CPU.
    module.to("meta")(x.to("meta")).sum().backward()
    assert module.fc1.weight.grad.is_meta


_WORKER = """
import sys, numpy as np, torch, nmc
folder, digits, rank = sys.argv[1], sys.argv[2], int(sys.argv[3])
torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
module = nmc.trainable(nmc.load(f"{digits}/digits.nir", dt=1e-3, reset="zero"), "loihi2")
shared = torch.nn.parallel.DistributedDataParallel(module)
optimiser = torch.optim.SGD(module.parameters(), 0.1)
for _ in range(2):
    optimiser.zero_grad()
    shared(torch.from_numpy(np.load(f"{digits}/inputs.npy")[rank:16:2])).square().mean().backward()
    optimiser.step()
torch.save(module.fc1.weight, f"{folder}/{rank}")
"""


def test_distributed_training_is_that_of_one_batch(torch, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    workers = [
        subprocess.Popen([sys.executable, "-c", _WORKER, tmp_path, DIGITS, rank]) for rank in "01"
    ]
    model, x, _ = digits(16)
    module = nmc.trainable(model, "loihi2")
    optimiser, first = torch.optim.SGD(module.parameters(), 0.1), module.fc1.weight.clone()
    for _ in range(2):
        optimiser.zero_grad()
        module(x).square().mean().backward()
        optimiser.step()
    assert [worker.wait() for worker in workers] == [0, 0]
    for rank in "01":
        torch.testing.assert_close(torch.load(tmp_path / rank), module.fc1.weight)
    assert (module.fc1.weight - first).abs().max() > 1e-3


def test_refusals(torch):
    model, x, _ = digits(4)
    with pytest.raises(nmc.NmcError, match="has been lowered"):
        nmc.trainable(nmc.compile(model, "loihi2"), "loihi2")
    with pytest.raises(nmc.NmcError, match="learn by a rule of their own"):
        nmc.trainable(source("learning"), "loihi2")
    with pytest.raises(nmc.NmcError, match="did you mean 'decays'"):
        nmc.trainable(model, "cpu", also=["decay"])
    module = nmc.trainable(model, "loihi1")
    with pytest.raises(nmc.NmcError, match=r"of shape \[batch, time, 64\]"):
        module(x[..., :5])
    with pytest.raises(nmc.NmcError, match="whole numbers from 0 to 1"):
        module(0.5 * x)
    module.fc1.weight.data[0, 0] = math.nan
    with pytest.raises(nmc.NmcError, match=r"'fc1\.weight' with values that are not finite"):
        module.to_program()
