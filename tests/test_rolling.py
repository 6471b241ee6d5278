"""Modules and files that run over time, held to PyTorch and onnxruntime at other sizes."""

import numpy as np
import onnx
import onnxruntime
import pytest

import nmc
from nmc.dialects.models import networks_in
from nmc.dialects.neuron import Population, Projection
from nmc.driver.api import built_passes
from nmc.driver.pipelines import run_passes
from support import peer
from support.commands import call

pytestmark = [pytest.mark.oracle, pytest.mark.filterwarnings("ignore")]


@pytest.fixture
def torch():
    (torch := peer("torch")).manual_seed(0)
    return torch


@pytest.fixture
def loops(torch):
    from support import loops

    return loops


def drawn(torch, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(1)) + 0.4


def assert_gives(model, x, expected, last=False):
    expected = np.asarray(expected.detach() if hasattr(expected, "detach") else expected)
    assert len(np.unique(expected)) > 1 and (expected != 0).mean() > 0.03
    for engine in ("native", "reference"):
        y = model.run(np.asarray(x), engine=engine)
        np.testing.assert_allclose(y[:, -1] if last else y, expected, 1e-4, 1e-5)


def network_of(model, passes="fold-projections"):
    module = model.module.clone()
    run_passes(module, built_passes(f"convert-ssm-to-neuron,{passes}"))
    return networks_in(module)[0]


def layers_of(model):
    return [op.layer.data for op in model.module.walk() if op.name == "ssm.neurons"]


def test_a_loop_is_free_in_batch_and_length_and_keeps_its_names(torch, loops):
    net, x = loops.Layers(), drawn(torch, 5, 90, 5)
    model = nmc.load(net, example=torch.zeros(3, 4, 5), time_axis=1)
    assert net.training and layers_of(model) == ["hidden", "last"]
    assert_gives(model, x, net.eval()(x))
    assert str(nmc.load(str(model))) == str(model)
    hidden = net.hidden(net.norm(net.fc1(x).transpose(1, 2)).transpose(1, 2)).detach().numpy()
    found = model.run(x.numpy(), probes=["hidden", "hidden:b"])
    np.testing.assert_array_equal(found["hidden"], hidden)
    np.testing.assert_allclose(found["hidden:b"][:, 0], 0.0095)
    rise = found["hidden:b"][:, 1:] - 0.95 * found["hidden:b"][:, :-1]
    np.testing.assert_allclose(rise, 0.05 * hidden[:, :-1], atol=1e-6)


READOUTS = {
    "sum": lambda net, y: y.sum(1),
    "mean": lambda net, y: net.head(y).mean(1).softmax(-1),
    "maximum": lambda net, y: net.head(y).amax(1),
    "last": lambda net, y: net.head(y[:, -1]),
    "python's sum": lambda net, y: sum(net.head(step) for step in y.unbind(1)) / y.shape[1],
    "in the loop": lambda net, y: sum(step / y.shape[1] for step in y.unbind(1)),
    "running": lambda net, y: y.cumsum(1)[:, -1],
}


@pytest.mark.parametrize("kind", READOUTS)
def test_a_readout_answers_the_steps_so_far(torch, loops, kind):
    net, x = loops.Layers(READOUTS[kind]).eval(), drawn(torch, 4, 31, 5)
    model = nmc.load(net, example=x[:1, :9], time_axis=1)
    assert_gives(model, x, net(x), last=True)
    np.testing.assert_allclose(model.run(x.numpy())[:, 11], net(x[:, :12]).detach(), 1e-4, 1e-5)


@pytest.mark.parametrize("join", ["add", "and", "and not"])
def test_a_residual_block_that_keeps_its_state_becomes_a_network(torch, loops, join):
    joins = {"add": torch.add, "and": torch.mul, "and not": lambda a, b: (1 - a) * b}
    net, x = loops.Residual(joins[join]).eval(), drawn(torch, 3, 20, 2, 4, 4) * 2
    expected = loops.stepped(net, x)
    kept = net.stem[2].v.clone()
    model = nmc.load(net, example=x[:, 0])
    assert torch.equal(net.stem[2].v, kept) and kept.any()
    assert layers_of(model)[:2] == ["stem.2", "block.1"]
    assert_gives(model, x, expected)
    layers = network_of(model, "recognise-neurons").sources
    assert [str(layers[name].model) for name in ("stem.2", "block.1")] == 2 * [
        "#neuron.lif<reset zero>"
    ]


def test_a_convolution_with_one_tap_is_a_delay_for_each_synapse(torch, loops):
    net, x = loops.Delayed(), drawn(torch, 3, 50, 5)
    model = nmc.load(net, example=x[:, :4], time_axis=1)
    assert_gives(model, x, net(x))
    assert str(model).count("ssm.delayed_linear") == 1
    (projection,) = network_of(model).all(Projection)
    np.testing.assert_array_equal(projection.weights.values, net.weight.detach())


def test_a_filter_over_time_has_a_projection_for_each_step_back(torch, loops):
    def forward(net, x):
        return net.neurons(net.conv(torch.nn.functional.pad(x.mT, (6, 0))).mT)

    conv = torch.nn.Conv1d(5, 6, 4, dilation=2)
    net, x = loops.Of(forward, conv=conv, neurons=loops.Adaptive(6)), drawn(torch, 2, 30, 5) * 3
    assert_gives(model := nmc.load(net, example=x, time_axis=1), x, net(x))
    assert sorted(op.delay for op in network_of(model).all(Projection)) == [0, 2, 4, 6]


def test_a_delay_line_that_each_synapse_taps_keeps_its_layer_whole(torch, loops):
    weight, delay = torch.randn(6, 5), torch.randint(10, (6, 5))

    def forward(net, x):
        net.line = torch.cat(
            [x[:, None], getattr(net, "line", x.new_zeros(len(x), 10, 5))[:, :-1]], 1
        )
        return net.neurons((net.line[:, delay, torch.arange(5)] * weight).sum(-1))

    net, x = loops.Of(forward, neurons=loops.Leaky()), drawn(torch, 3, 40, 5)
    model = nmc.load(net, example=x[:, 0])
    assert layers_of(model) == ["neurons"]
    assert_gives(model, x, loops.stepped(net, x))


def test_padding_after_the_last_step_must_be_cut_off_again(torch, loops):
    def net(steps):
        def forward(net, x):
            return net.neurons(net.conv(x.mT)[..., : x.shape[1] + steps].mT * 3).sum(1)

        return loops.Of(
            forward, conv=torch.nn.Conv1d(5, 6, 4, padding=3), neurons=loops.Adaptive(6)
        )

    x = drawn(torch, 2, 30, 5)
    assert_gives(nmc.load(cut := net(0), example=x, time_axis=1), x, cut(x), last=True)
    with pytest.raises(nmc.NmcError, match="runs on for some steps after its input has ended"):
        nmc.load(net(2), example=x, time_axis=1)


def spellings(torch):
    """Steps of one LIF, from the voltage and the input to the spikes and the next voltage."""

    def through(surrogate):
        def step(v, x):
            z = surrogate(((v := 0.9 * v + x) > 1).float(), v - 1)
            return z, v * (1 - z)

        return step

    def masked(v, x):
        z = (v := 0.9 * v + x) > 1
        v[z] *= 0
        return z.float(), v

    def rotating(v, x):
        z = ((v := complex(0.9, 0) * v + x).real > 1).float()
        return z, v * (1 - z)

    return {
        "added": through(lambda hard, u: hard + (u.sigmoid() - u.sigmoid().detach())),
        "detached": through(lambda hard, u: (hard - u.atan()).detach() + u.atan()),
        "clamped": through(lambda hard, u: hard - u.clamp(-1, 1).detach() + u.clamp(-1, 1)),
        "masked": masked,
        "complex": rotating,
    }


@pytest.mark.parametrize("kind", ["added", "detached", "clamped", "masked", "complex"])
def test_a_lif_is_found_however_it_is_written(torch, loops, kind):
    def forward(_, x):
        v, steps = 0, []
        for each in x.unbind(1):
            z, v = spellings(torch)[kind](v, each)
            steps.append(z)
        return torch.stack(steps, 1)

    net, x = loops.Of(forward), drawn(torch, 2, 40, 5)
    assert_gives(model := nmc.load(net, example=x, time_axis=1), x, net(x))
    (layer,) = network_of(model, "recognise-neurons").all(Population)
    assert layer.signal.text == "spikes<5>" and (layer.model.firing or kind == "complex")


def test_time_may_be_any_axis_and_there_may_be_no_batch(torch, loops):
    inner, x = loops.Layers().eval(), drawn(torch, 3, 25, 5)
    last = loops.Of(lambda net, x: net.inner(x.mT).mT, inner=inner)
    assert_gives(nmc.load(last, example=x.mT, time_axis=-1), x, inner(x))
    lone = loops.Of(lambda net, x: net.inner(x[None])[0], inner=inner)
    assert_gives(nmc.load(lone, example=x[0], time_axis=0), x, inner(x))


def test_a_module_that_knows_only_one_length_runs_for_any(torch, loops):
    inner, x = loops.Layers().eval(), drawn(torch, 3, 25, 5)
    net = loops.Of(lambda net, x: net.inner(x[:, :4].reshape(3, 4, 5)), inner=inner)
    assert_gives(nmc.load(net, example=x[:, :4], time_axis=1), x, inner(x))


@pytest.mark.parametrize("kind", ["LSTMCell", "GRUCell", "RNNCell", "given", "required"])
def test_a_state_that_is_passed_in_and_out(torch, kind):
    class Own(torch.nn.Module):
        def forward(self, x, v, i):
            v = 0.9 * v + (i := 0.5 * i + x)
            return (v > 2).float(), v * (v <= 2), i

    x, steps = drawn(torch, 3, 20, 5), []
    state = (torch.full((3, 5), -1.0 * (kind == "given")), torch.zeros(3, 5))
    cell = getattr(torch.nn, kind)(5, 4) if "Cell" in kind else Own()
    model = nmc.load(cell, example=(x[:, 0], *state) if kind == "given" else x[:, 0], step=True)
    state = state if isinstance(cell, Own) else None
    for step in x.unbind(1):
        if isinstance(cell, Own):
            y, *state = cell(step, *state)
        else:
            y = (
                (state := cell(step, state))[0]
                if kind == "LSTMCell"
                else (state := cell(step, state))
            )
        steps.append(y)
    assert_gives(model, x, torch.stack(steps, 1))


def refused(torch, loops):
    def late(net, x):
        return torch.stack([step * (1 + (t > 40)) for t, step in enumerate(x.unbind(1))], 1)

    def of(function):
        return loops.Of(lambda net, x: net.neurons(function(x)), neurons=loops.Adaptive(5))

    block = torch.nn.Sequential(loops.Of(lambda _, x: x.sort(-1)[0]))
    return {
        "ahead": (of(lambda x: x.roll(-1, 1)), "needs the input of step|another way"),
        "batch": (of(lambda x: x - x.mean(0)), "mixes the samples of a batch"),
        "random": (of(lambda x: x + torch.randn_like(x)), "randn_like.*draws random numbers"),
        "branch": (
            of(lambda x: x if x.max() > 1 else -x),
            "reads a value that depends on the input",
        ),
        "position": (of(lambda x: x + torch.arange(x.shape[1])[:, None]), "number of the step"),
        "stride": (of(lambda x: x[:, ::2]), "has 4 steps for an input of 7"),
        "late": (loops.Of(late), "number of the step|another way"),
        "op": (loops.Of(lambda net, x: net.block(x), block=block), r"sort \(1, in 'block.0'\)"),
        "backward": (
            loops.Of(
                lambda m, x: m.rnn(x)[0],
                rnn=torch.nn.GRU(5, 2, bidirectional=True, batch_first=True),
            ),
            "needs the input of step|weighs step",
        ),
    }


@pytest.mark.parametrize(
    "kind", ["ahead", "batch", "random", "branch", "position", "stride", "late", "op", "backward"]
)
def test_what_is_no_step_is_refused_with_its_cause(torch, loops, kind):
    net, cause = refused(torch, loops)[kind]
    with pytest.raises(nmc.NmcError, match=cause):
        nmc.load(net, example=drawn(torch, 2, 6, 5), time_axis=1)


def test_a_loop_within_a_call_is_not_taken_for_one_step(torch, loops):
    net = loops.Of(lambda net, x: torch.stack([*map(net.lif, x.unbind(1))], 1), lif=loops.Leaky())
    with pytest.raises(nmc.NmcError, match=r"loops over axis 1\n.*time_axis=1"):
        nmc.load(net, example=torch.zeros(2, 9, 5))


def test_a_reset_that_draws_new_weights_does_not_lose_the_trained_ones(torch, loops):
    class Net(torch.nn.Sequential):
        def reset(self):
            self[0].reset_parameters()

    net, x = Net(torch.nn.Linear(5, 4), loops.Leaky()), drawn(torch, 2, 20, 5) * 2
    model = nmc.load(net, example=x[:, 0])
    assert_gives(model, x, loops.stepped(torch.nn.Sequential(*net), x))


def test_verify_runs_the_module_itself(torch, loops):
    net, x = loops.Layers(READOUTS["sum"]).eval(), drawn(torch, 5, 30, 5)
    model = nmc.load(net, example=x[:2], time_axis=1)
    assert nmc.verify(model, "cpu", x.numpy(), reference=net).ok
    assert nmc.verify(nmc.load(str(model)), "cpu", x.numpy(), reference=net).ok
    net.fc2.weight.data *= 1.3
    assert not nmc.verify(model, "cpu", x.numpy(), reference=net).ok


def export(torch, net, x, path, way):
    """With an open length, where the way of exporting can leave it so."""
    if way == "pt2":
        torch.export.save(torch.export.export(net, (x,)), path := path.with_suffix(".pt2"))
    elif way == "dynamo":
        torch.onnx.export(net, (x,), path, dynamo=True, verbose=False)
    else:
        axes = {"x": {0: "batch", 1: "time"}} if way == "open" else None
        torch.onnx.export(net, (x,), path, dynamo=False, input_names=["x"], dynamic_axes=axes)
    return path


@pytest.mark.parametrize("way", ["pt2", "dynamo", "traced"])
def test_an_unrolled_file_is_rolled_up_again(torch, loops, way, tmp_path, capsys):
    snn = peer("snntorch")

    def forward(net, x):
        first, second, steps = torch.zeros(len(x), 8), torch.zeros(len(x), 4), []
        for step in x.unbind(1):
            spikes, first = net.lif1(net.fc1(step), first)
            spikes, second = net.lif2(net.fc2(spikes), second)
            steps.append(spikes)
        return torch.stack(steps, 1)

    layers = {"lif1": snn.Leaky(0.9, 0.5), "lif2": snn.Leaky(0.8, 0.3, reset_mechanism="zero")}
    net = loops.Of(forward, fc1=torch.nn.Linear(5, 8), fc2=torch.nn.Linear(8, 4), **layers).eval()
    x = drawn(torch, 3, 40, 5)
    expected, path = net(x), export(torch, net, x[:2, :5], tmp_path / "net.onnx", way)
    assert_gives(model := nmc.load(path, time_axis=1), x, expected)
    layers = network_of(model, "recognise-neurons").all(Population)
    assert [(op.symbol, bool(op.model.firing)) for op in layers] == [("lif1", True), ("lif2", True)]
    np.save(tmp_path / "x.npy", x.numpy())
    call(
        capsys,
        "nmc",
        "run",
        path,
        "--time-axis",
        1,
        "--input",
        tmp_path / "x.npy",
        "-o",
        tmp_path / "y.npy",
    )
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), expected.detach())


@pytest.mark.parametrize(
    ("kind", "way", "last"),
    [
        *(
            (kind, way, False)
            for kind in ("LSTM", "GRU", "RNN")
            for way in ("module", "pt2", "open")
        ),
        *(("LSTM", way, True) for way in ("module", "open")),
    ],
)
def test_a_recurrent_layer_is_a_recurrence(torch, loops, kind, way, last, tmp_path):
    net = loops.Recurrent(getattr(torch.nn, kind), last, num_layers=2).eval()
    x = drawn(torch, 3, 33, 5)
    if way == "module":
        model = nmc.load(net, example=x[:1, :4], time_axis=1)
    else:
        path = export(torch, net, x[:1, :4], tmp_path / "net.onnx", way)
        model = nmc.load(path, time_axis=1)
        whole = nmc.load(path, example=x[:1, :4]).run(x[:1, :4].numpy())
        np.testing.assert_allclose(whole, net(x[:1, :4]).detach(), 1e-4, 1e-5)
    assert_gives(model, x, net(x), last)


LOOPING = """
    <ir_version: 9, opset_import: ["" : 17]>
    net (float[T, B, 3] x) => (float[T, B, 3] y) {{
      first = Constant <value_floats = [0.5, 0.0, -1.0]> ()
      zero = Constant <value_int = 0> ()
      shape = Shape(x)
      one = Gather(x, zero)
      sizes = Shape(one)
      start = Expand(first, sizes)
      steps = Gather(shape, zero)
      {}
    }}"""
STEP = """decay = Constant <value_float = 0.75> ()
    level = Constant <value_float = 1.0> ()
    kept = Mul(v, decay)
    charged = Add(kept, now)
    fired = Greater(charged, level)
    z = Cast <to = 1> (fired)
    next = Sub(charged, z)"""
LOOPS = {
    "Scan": f"""last, y = Scan(start, x) <num_scan_inputs = 1,
        body = step (float[B, 3] v, float[B, 3] now) => (float[B, 3] next, float[B, 3] z)
        {{ {STEP} }}>""",
    "Loop": f"""last, y = Loop(steps, , start) <body = step (int64 t, bool go, float[B, 3] v)
        => (bool on, float[B, 3] next, float[B, 3] z)
        {{ on = Identity(go) now = Gather(x, t) {STEP} }}>""",
}


@pytest.mark.parametrize("op", LOOPS)
def test_an_onnx_loop_gives_what_onnxruntime_does(torch, op):
    proto, x = onnx.parser.parse_model(LOOPING.format(LOOPS[op])), drawn(torch, 50, 4, 3).numpy()
    (y,) = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"x": x})
    assert_gives(nmc.load(proto, time_axis=0), x.swapaxes(0, 1), y.swapaxes(0, 1))
    np.testing.assert_array_equal(nmc.load(proto, example=x).run(x), y)


def test_the_scan_of_pytorch_is_a_loop_too(torch, loops, tmp_path):
    def step(v, x):
        z = ((v := 0.75 * v + x) > 1).float()
        return v - z, z

    scan = peer("torch._higher_order_ops.scan").scan
    net, x = loops.Of(lambda _, x: scan(step, torch.zeros_like(x[0]), x)[1]), drawn(torch, 30, 2, 3)
    model = nmc.load(export(torch, net, x[:5], tmp_path / "net", "pt2"), time_axis=0)
    v, steps = 0, []
    for each in x:
        v, z = step(v, each)
        steps.append(z)
    assert_gives(model, x.transpose(0, 1), torch.stack(steps, 1))


def test_a_file_of_too_few_steps_is_refused(torch, loops, tmp_path):
    path = export(torch, loops.Layers().eval(), torch.zeros(1, 2, 5), tmp_path / "net", "pt2")
    with pytest.raises(nmc.NmcError, match=r"has 2 steps.*\n.*export it with more steps"):
        nmc.load(path, time_axis=1)


def test_a_mean_over_space_is_not_taken_for_one_over_as_many_steps(torch, loops, tmp_path):
    def forward(net, x):
        y = net.neurons(x)
        return torch.cat([y.sum(1).mean(1, True), y.mean((1, 2))[:, None]], 1)

    net, x = loops.Of(forward, neurons=loops.Adaptive(5)).eval(), drawn(torch, 3, 30, 5)
    model = nmc.load(export(torch, net, x[:, :5], tmp_path / "net", "pt2"), time_axis=1)
    assert_gives(model, x, net(x), last=True)


def test_a_step_is_not_taken_for_a_sequence_nor_a_run_for_a_step(torch, loops):
    with pytest.raises(
        nmc.NmcError, match=r"takes the example for one step.*\n.*without time_axis"
    ):
        nmc.load(loops.Leaky(), example=torch.zeros(2, 9, 5), time_axis=1)
    net = loops.Of(lambda net, x: sum(net.lif(x) for _ in range(4)), lif=loops.Leaky())
    with pytest.raises(nmc.NmcError, match="each steps 'lif' several times"):
        nmc.load(net, example=torch.zeros(2, 5))


def test_the_check_is_as_long_as_the_example_and_has_two_samples(torch, loops):
    window = loops.Of(lambda net, x: net.neurons(x)[:, -140:].sum(1), neurons=loops.Adaptive(2))
    with pytest.raises(nmc.NmcError, match="depend on their number"):
        nmc.load(window, example=torch.zeros(2, 200, 2), time_axis=1)
    mixing = loops.Of(lambda net, x: net.neurons(x - x.mean(0)), neurons=loops.Adaptive(2))
    with pytest.raises(nmc.NmcError, match="mixes the samples"):
        nmc.load(mixing, example=torch.zeros(1, 9, 2), time_axis=1)


def test_a_state_goes_back_to_the_parameter_of_its_name(torch):
    class Cell(torch.nn.Module):
        def forward(self, exc, inh, v=None, mask=None):
            v_new = exc - inh + (0 if v is None else 0.9 * v * (v <= 1))
            return v_new, (v_new > 1).float() * (1 if mask is None else mask)

    class Unnamed(torch.nn.Module):
        def forward(self, x, v):
            return v + x, (v + x > 1).float()

    exc, inh = drawn(torch, 3, 20, 5), torch.rand(3, 20, 5) * 0.3
    model, v, steps = nmc.load(Cell(), example=(exc[:, 0], inh[:, 0]), step=True), None, []
    for pair in zip(exc.unbind(1), inh.unbind(1), strict=True):
        v, z = Cell()(*pair, v)
        steps.append(z)
    assert any(z.any() for z in steps)
    np.testing.assert_array_equal(model.run({"exc": exc, "inh": inh}), torch.stack(steps, 1))
    with pytest.raises(nmc.NmcError, match="nothing says which are its next v"):
        nmc.load(Unnamed(), example=exc[:, 0], step=True)


def test_a_module_may_log_a_number_and_go_on_training(torch, loops):
    net, rates, x = loops.Layers().eval(), [], drawn(torch, 2, 20, 5)
    net.hidden.register_forward_hook(lambda _, x, y: rates.append(100 * y.mean().item()))
    loss = net.fc2(net.fc1(x)).sum()
    assert_gives(nmc.load(net, example=x, time_axis=1), x, net(x))
    loss.backward()
    scaled = loops.Of(lambda net, x: net.inner(x / x.max().item()), inner=net)
    with pytest.raises(nmc.NmcError, match="as a plain number"):
        nmc.load(scaled, example=x, time_axis=1)
