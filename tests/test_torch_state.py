"""A module whose result depends on its earlier calls becomes a model over time."""

import functools
import importlib
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

import nmc
from support import peer

pytestmark = pytest.mark.filterwarnings("ignore")
GLOBAL = {}


@pytest.fixture
def torch():
    return peer("torch")


def module_of(torch, step, **attributes):
    class Net(torch.nn.Module):
        def forward(self, x):
            return step(self, x)

    net = Net()
    for name, value in attributes.items():
        if name.startswith("buffer"):
            net.register_buffer(name, value)
        else:
            setattr(net, name, value)
    return net


def assign(owner, name, value):
    setattr(owner, name, value)
    return value


class Slotted:
    __slots__ = ("v",)

    def __init__(self):
        self.v = 0.0


def stateful(torch):
    """Each fires above 5, which the example never brings about. With the place to blame."""
    make, zeros, level = functools.partial(module_of, torch), lambda: torch.zeros(2, 3), 0.0

    def closure(self, x):
        nonlocal level
        level = level + x
        return level > 5

    def in_a_list(self, x):
        self.states[0] = self.states[0] + x
        return self.states[0] > 5

    def in_a_global(self, x):
        GLOBAL["v"] = GLOBAL.get("v", 0) + x
        return GLOBAL["v"] > 5

    def delay(self, x):
        self.line.append(x)
        return self.line.popleft() > 5

    def history(self, x):
        self.seen.append(x)
        return self.seen[-30 if len(self.seen) >= 30 else -1] > 5

    def through_data(self, x):
        self.buffer.data = self.buffer + x
        return self.buffer > 5

    def ring(self, x):
        self.buffer[assign(self, "t", self.t + 1) % 3] = x
        return self.buffer[(self.t + 1) % 3] > 5

    def attribute(self, x):
        return assign(self, "v", x if self.v is None else self.v + x) > 5

    def held(self, x):
        return assign(self.held, "v", self.held.v + x) > 5

    def buffer(self, x):
        return assign(self, "buffer", self.buffer + x) > 5

    def on_the_class(self, x):
        return assign(type(self), "v", getattr(self, "v", 0) + x) > 5

    return {
        "attribute": (make(attribute, v=None), "self.v"),
        "buffer": (make(buffer, buffer=zeros()), "self.buffer"),
        "child": (torch.nn.Sequential(make(buffer, buffer=zeros())), "self.0.buffer"),
        "in place": (make(lambda m, x: m.v.add_(x) > 5, v=zeros()), "self.v"),
        "data": (make(through_data, buffer=zeros()), "self.buffer"),
        "list": (make(in_a_list, states=[zeros()]), r"self.states\[0\]"),
        "object": (make(held, held=SimpleNamespace(v=0.0)), "self.held.v"),
        "slots": (make(held, held=Slotted()), "self.held.v"),
        "class": (make(on_the_class), "Net.v"),
        "closure": (make(closure), "level"),
        "global": (make(in_a_global), r"GLOBAL\['v'\]"),
        "delay": (make(delay, line=deque(zeros() for _ in range(20))), "self.line"),
        "long": (make(delay, line=deque([torch.full((2, 3), 6.0)] * 900)), "self.line"),
        "history": (make(history, seen=[]), "self.seen"),
        "ring": (make(ring, buffer=torch.zeros(3, 2, 3), t=0), "self.buffer"),
        "clock": (make(lambda m, x: x * assign(m, "t", m.t + 1) > 5, t=0), "self.t"),
        "tensor clock": (make(lambda m, x: x * m.t.add_(1) > 5, t=torch.zeros(())), "self.t"),
        "late": (make(lambda m, x: x * (assign(m, "t", m.t + 1) > 5000), t=0), "self.t"),
    }


KINDS = "attribute,buffer,child,in place,data,list,object,slots,class,closure,global,delay"


UNSTEADY = {
    "history": "not all alike|another way",
    "long": "no result depends on its input",
    "clock": "changes with the number of the step|another way",
    "tensor clock": "changes with the number of the step",
    "late": "not all alike",
}


@pytest.mark.oracle
@pytest.mark.parametrize("kind", [*KINDS.split(","), "ring", *UNSTEADY])
def test_state_is_found_though_silent_and_is_left_as_it_was(torch, kind):
    GLOBAL.clear()
    (module, place), model = stateful(torch)[kind], None
    if kind in UNSTEADY:
        where = "" if kind == "long" else f".*\n.*keeps state in {place}"
        with pytest.raises(nmc.NmcError, match=f"({UNSTEADY[kind]}){where}"):
            nmc.load(module, example=torch.full((2, 3), 0.1))
    else:
        model = nmc.load(module, example=torch.full((2, 3), 0.1))
    assert not GLOBAL and module.training and "v" not in vars(type(module))
    inputs, runs = torch.rand(40, 2, 3, generator=torch.Generator().manual_seed(0)) * 6, []
    for each in (module, stateful(torch)[kind][0]):
        GLOBAL.clear()
        runs.append(torch.stack([each(x) for x in inputs]))
    assert torch.equal(*runs) and (runs[0].any() or kind == "late")
    if model:
        expected = runs[0].transpose(0, 1)
        np.testing.assert_array_equal(model.run(inputs.transpose(0, 1).numpy()), expected)


def stateless(torch):
    make = functools.partial(module_of, torch)

    def cache(self, x):
        if self.table is None:
            self.table = torch.arange(3.0).sin()
        return x * self.table

    def log(self, x):
        self.calls += 1
        self.seen.append(x)
        self.total = self.total + x.sum()
        return assign(self, "last", x.tanh()) + self.last

    def loop(reset):
        def forward(self, x):
            self.v, y = reset(self.v), torch.empty_like(x)
            for t in range(len(x)):
                y[t] = assign(self, "v", self.v * 0.5 + x[t])
            return y

        return make(forward, v=torch.ones(3))

    def scratch(self, x):
        self.buffer_calls += 1
        return self.buffer.zero_().add_(x) * 2

    norm = torch.nn.utils
    return {
        "cache": make(cache, table=None),
        "log": make(log, calls=0, seen=[], total=0),
        "scratch": make(scratch, buffer=torch.ones(2, 3), buffer_calls=torch.zeros(())),
        "reset": loop(torch.zeros_like),
        "reset by a product": loop(lambda v: v * 0),
        "hooks": torch.nn.Sequential(
            norm.weight_norm(torch.nn.Linear(3, 3)),
            torch.nn.BatchNorm1d(3),
            torch.nn.ReLU(inplace=True),
            norm.spectral_norm(torch.nn.Linear(3, 3)),
        ).eval(),
    }


@pytest.mark.oracle
@pytest.mark.parametrize(
    "kind", ["cache", "log", "scratch", "reset", "reset by a product", "hooks"]
)
def test_what_does_not_reach_the_result_is_no_state(torch, kind):
    module, x = stateless(torch)[kind], torch.randn(2, 3)
    before, random = dict(vars(module)), torch.get_rng_state()
    model = nmc.load(module, example=torch.zeros(2, 3))
    assert vars(module).keys() == before.keys() and torch.equal(random, torch.get_rng_state())
    assert all(vars(module)[key] is value for key, value in before.items())
    assert not getattr(module, "seen", None)
    np.testing.assert_allclose(model.run(x.numpy()), module(x).detach(), 1e-5, 1e-6)


@pytest.mark.oracle
def test_a_lazy_layer_is_not_given_weights(torch):
    with pytest.raises(nmc.NmcError, match="lazy"):
        nmc.load(layer := torch.nn.LazyLinear(2), example=torch.ones(2, 3))
    assert layer.has_uninitialized_params()


def neurons(name):
    """A layer that takes one step of [2, 4]."""
    package, _, kind = name.partition(".")
    library = peer(package)
    if package == "snntorch":
        settings = {"Synaptic": {"alpha": 0.5}, "RLeaky": {"linear_features": 4}}.get(kind, {})
        return getattr(library, kind)(beta=0.9, init_hidden=True, **settings)
    if package == "sinabs":
        layers = importlib.import_module("sinabs.layers")
        settings = {"tau_mem": 3.0} if kind == "LIFSqueeze" else {}
        return getattr(layers, kind)(batch_size=2, **settings)
    return getattr(importlib.import_module(f"{package}.activation_based.neuron"), kind)()


@pytest.mark.oracle
@pytest.mark.parametrize(
    "name",
    [
        *(f"snntorch.{kind}" for kind in ("Leaky", "Synaptic", "RLeaky")),
        *(f"spikingjelly.{kind}" for kind in ("IFNode", "LIFNode", "ParametricLIFNode")),
        *(f"sinabs.{kind}" for kind in ("IAFSqueeze", "LIFSqueeze")),
    ],
)
def test_the_frameworks_neurons_load_from_rest_and_keep_their_voltage(torch, name):
    runs, models = [], []
    for loads in (True, False):
        torch.manual_seed(0)
        net = torch.nn.Sequential(torch.nn.Linear(3, 4), neurons(name))
        inputs = torch.rand(12, 2, 3) * 8
        models += [nmc.load(net, example=torch.zeros(2, 3))] if loads else []
        first = net(inputs[0])
        models += [nmc.load(net, example=torch.zeros(2, 3))] if loads else []
        runs.append(torch.stack([first, *(net(x) for x in inputs[1:])], 1).detach())
    assert torch.equal(*runs) and runs[0].any()
    for model in models:
        np.testing.assert_array_equal(model.run(inputs.transpose(0, 1).numpy()), runs[0])


def sources(torch, module, args, folder):
    program = torch.export.export(module.eval(), args)
    torch.export.save(program, folder / "net.pt2")
    return program, folder / "net.pt2"


@pytest.mark.oracle
@pytest.mark.parametrize("name", ["snntorch.Leaky", "sinabs.IAFSqueeze"])
def test_an_exported_step_is_refused(torch, name, tmp_path):
    net = torch.nn.Sequential(torch.nn.Linear(3, 4), neurons(name))
    for source in sources(torch, net, (torch.zeros(2, 3),), tmp_path):
        with pytest.raises(nmc.NmcError, match=r"one step of '1', a \w+, whose result depends"):
            nmc.load(source)


@pytest.mark.slow
def test_a_module_that_keeps_nothing_is_a_tensor_model_unless_told(torch, tmp_path):
    snn, utils = peer("snntorch"), importlib.import_module("snntorch.utils")

    def over_time(self, x):
        utils.reset(self.net)
        return torch.stack([self.net(step) for step in x])

    class Step(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.lif = snn.Leaky(0.9)

        def forward(self, x, mem):
            return self.lif(x, mem)[0]

    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(3, 4), snn.Leaky(0.9, init_hidden=True))
    x = torch.rand(6, 2, 3) * 3
    for module, args in ((module_of(torch, over_time, net=net), (x,)), (Step(), (x[0], x[1]))):
        models = [nmc.load(module, example=args)]
        expected = module(*args).detach().numpy()
        models += map(nmc.load, sources(torch, module, args, tmp_path))
        assert 0 < expected.mean() < 1
        for model in models:
            given = dict(zip(("x", "mem"), (arg.numpy() for arg in args), strict=False))
            np.testing.assert_array_equal(model.run(given), expected)
