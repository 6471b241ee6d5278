"""Builds networks in the real frameworks, runs them, and exports them with their own exporters.

`python framework_exports.py FOLDER FRAMEWORK...` runs in an oracle's environment, and writes
NAME.nir and NAME.npz, with the input `x` and the framework's output `y`, both batch first.
"""

import sys
from pathlib import Path

import nir
import numpy as np

BATCH, STEPS, SIZES = 3, 60, (6, 10, 4)
RNG = np.random.default_rng(0)


def spikes(*shape):
    return (RNG.random((BATCH, STEPS, *shape)) < 0.35).astype(np.float32)


def uniform(low, high, size):
    import torch

    return torch.tensor(RNG.uniform(low, high, size), dtype=torch.float32)


def linear(layer, gain, bias=False, grid=None):
    """`grid` makes sums exact, so that voltages land on thresholds."""
    import torch

    module = torch.nn.Linear(*SIZES[layer : layer + 2], bias=bias)
    weight = uniform(-0.5 * gain, gain, module.weight.shape)
    module.weight.data = (weight / grid).round() * grid if grid else weight
    if bias:
        module.bias.data = uniform(-0.1, 0.1, module.bias.shape)
    return module


def stepped(step, x):
    import torch

    return torch.stack([step(frame) for frame in torch.tensor(x).unbind(1)], 1)


def snntorch():
    import snntorch as snn
    import torch
    from snntorch.export_nir import export_to_nir

    def neurons(kind, size, **options):
        # Training leaves some decays outside 0..1.
        options = {"beta": uniform(-0.1, 1.1, size), "threshold": uniform(0.6, 1.2, size)} | options
        options |= {"alpha": uniform(-0.1, 0.6, size)} if "Synaptic" in kind else {}
        options |= {"linear_features": size} if kind.startswith("R") else {}
        return getattr(snn, kind)(init_hidden=True, **options)

    def case(first, last, pick=lambda out: out):
        net = torch.nn.Sequential(linear(0, 0.9, bias=True), first, linear(1, 0.7), last)
        y = stepped(lambda frame: pick(net(frame)), x := spikes(SIZES[0]))
        return export_to_nir(net, torch.zeros(1, SIZES[0]), ignore_dims=[0]), x, y

    for kind in "Leaky", "Synaptic", "RLeaky", "RSynaptic":
        # RSynaptic of snnTorch 1.0 cannot run without reset_delay and with init_hidden.
        for reset in ("subtract", "zero", "none", "subtract-nodelay", "zero-nodelay")[
            : 3 if kind == "RSynaptic" else 5
        ]:
            mechanism, _, prompt = reset.partition("-")
            options = {"reset_mechanism": mechanism, "reset_delay": not prompt}
            pair = [neurons(kind, size, **options) for size in SIZES[1:]]
            yield f"snntorch_{kind}_{reset}", *case(*pair)
    for reset in "none", "zero", "subtract":
        first = neurons("Leaky", SIZES[1], reset_mechanism="zero")
        last = neurons("Leaky", SIZES[2], reset_mechanism=reset, output=True)
        yield f"snntorch_voltage_{reset}", *case(first, last, lambda out: out[1])
    beta = {size: {"beta": uniform(0.8, 0.95, size), "reset_mechanism": "zero"} for size in SIZES}
    yield "snntorch_for_loihi", *case(*(neurons("Leaky", n, **beta[n]) for n in SIZES[1:]))


def spikingjelly():
    import torch
    from spikingjelly.activation_based import neuron
    from spikingjelly.activation_based.nir_exchange import export_to_nir

    cases = {
        "if_ties": (neuron.IFNode, {}, 1, 0.25),
        "if_rest": (neuron.IFNode, {"v_reset": 0.25}, 1, 0.25),
        "lif_rest": (neuron.LIFNode, {"tau": 3.0, "v_reset": -0.4}, 4, None),
        "lif_whole_input": (neuron.LIFNode, {"tau": 4.0, "decay_input": False}, 1, None),
        "plif": (neuron.ParametricLIFNode, {"init_tau": 2.5}, 3, None),
        "cuba": (neuron.CUBALIFNode, {"v_reset": 0.1}, 0.3, None),
        "lif_millisecond": (neuron.LIFNode, {"tau": 3.0}, 4, None),
    }
    for name, (kind, options, gain, grid) in cases.items():
        layers = [(linear(k, gain, grid=grid), kind(**options)) for k in (0, 1)]
        net = torch.nn.Sequential(*layers[0], *layers[1])
        dt = 1e-3 if name == "lif_millisecond" else 1e-4
        graph, x = export_to_nir(net, torch.zeros(1, SIZES[0]), dt=dt), spikes(SIZES[0])
        yield f"spikingjelly_{name}", graph, x, stepped(net, x)


def sinabs():
    import sinabs.activation as act
    import sinabs.layers as sl
    import torch
    from sinabs.nir import to_nir

    single, zero = {"spike_fn": act.SingleSpike}, {"reset_fn": act.MembraneReset()}

    def lif(size):
        return sl.LIF(uniform(2, 6, size), spike_threshold=torch.ones(size))

    cases = {
        "iaf": (lambda size: sl.IAF(), 1.5, None),
        "iaf_floor": (lambda size: sl.IAF(min_v_mem=-1.0), 1.5, None),
        "iaf_zero": (lambda size: sl.IAF(**zero), 1.5, None),
        "iaf_single": (lambda size: sl.IAF(**single), 0.6, 0.25),
        "iaf_single_zero": (lambda size: sl.IAF(**single, **zero), 1, 0.25),
        "lif": (lif, 5, None),
        "exp_leak": (lambda size: sl.ExpLeak(uniform(2, 6, size)), 1, None),
    }
    for name, (neurons, gain, grid) in cases.items():
        layers = [(linear(k, gain, grid=grid), neurons(SIZES[k + 1])) for k in (0, 1)]
        net, x = torch.nn.Sequential(*layers[0], *layers[1]), spikes(SIZES[0])
        y = net(torch.tensor(x))
        yield f"sinabs_{name}", to_nir(net, torch.zeros(1, 1, SIZES[0])), x, y


def norse():
    import norse.torch as nt
    import torch
    from norse.torch.functional.reset import reset_subtract

    def fields(size, *keys):
        ranges = {"tau_mem_inv": (80, 300), "tau_syn_inv": (150, 400), "v_leak": (-0.3, 0.3)}
        return {key: uniform(*ranges.get(key, (0.8, 1.2)), size) for key in keys}

    def lif(size, dt):
        chosen = fields(size, "tau_mem_inv", "tau_syn_inv", "v_leak", "v_th")
        return nt.LIFCell(nt.LIFParameters(**chosen), dt=dt)

    def box(size, dt, **options):
        chosen = fields(size, "tau_mem_inv", "v_leak", "v_th")
        return nt.LIFBoxCell(nt.LIFBoxParameters(**chosen, **options))

    def readout(size, dt):
        return nt.LIBoxCell(nt.LIBoxParameters(**fields(size, "tau_mem_inv", "v_leak")))

    def iaf(size, dt):
        return nt.IAFCell(nt.IAFParameters(**fields(size, "v_th")))

    def subtracting(size, dt):
        return box(size, dt, reset_method=reset_subtract)

    cases = {
        "lif": (lif, lif, 2, 1e-3),
        "lif_slow": (lif, lif, 2, 2e-3),
        "box": (box, box, 6, 1e-3),
        "box_subtract": (subtracting, subtracting, 6, 1e-3),
        "readout": (lif, readout, 2, 1e-3),
        "iaf": (iaf, iaf, 1, 1e-3),
    }
    for name, (first, last, gain, dt) in cases.items():
        layers = linear(0, gain), first(SIZES[1], dt), linear(1, gain), last(SIZES[2], dt)
        net, x, state, y = nt.SequentialState(*layers), spikes(SIZES[0]), None, []
        for frame in torch.tensor(x).unbind(1):
            out, state = net(frame, state)
            y.append(out)
        yield f"norse_{name}", nt.to_nir(net, torch.zeros(1, SIZES[0]), dt=dt), x, torch.stack(y, 1)


def rockpool():
    import torch
    from rockpool.nn.combinators import Sequential
    from rockpool.nn.modules import LIFTorch, LinearTorch
    from rockpool.nn.modules.torch.exp_syn_torch import ExpSynTorch
    from rockpool.nn.modules.torch.lif_neuron_torch import LIFNeuronTorch
    from rockpool.nn.modules.torch.nir import to_nir
    from rockpool.parameters import Constant

    def lif(size, **options):
        return LIFTorch(size, tau_mem=uniform(5e-3, 2e-2, size), tau_syn=3e-3, **options)

    cases = {
        "lif": (lif, lif),
        "lif_single": [lambda size: lif(size, max_spikes_per_dt=1)] * 2,
        "lif_slow": [lambda size: lif(size, dt=2e-3)] * 2,
        "neuron": [lambda size: LIFNeuronTorch(size, tau_mem=uniform(5e-3, 2e-2, size))] * 2,
        "readout": (lif, lambda size: ExpSynTorch(size, tau=Constant(uniform(5e-3, 2e-2, size)))),
    }
    for name, (first, last) in cases.items():
        weights = [
            LinearTorch(SIZES[k : k + 2], weight=linear(k, 1.1).weight.data.T.clone())
            for k in (0, 1)
        ]
        net = Sequential(weights[0], first(SIZES[1]), weights[1], last(SIZES[2]))
        graph, x = to_nir(net), spikes(SIZES[0])
        net.reset_state()
        yield f"rockpool_{name}", graph, x, net(torch.tensor(x))[0]


def spyx():
    import jax.numpy as jnp
    import spyx.nn as snn
    from flax import nnx
    from spyx.nir import to_nir

    rngs = nnx.Rngs(0)

    def dense(inputs, outputs):
        layer = nnx.Linear(inputs, outputs, use_bias=False, rngs=rngs)
        layer.kernel[...] = jnp.asarray(RNG.uniform(-3, 5, (inputs, outputs)) / inputs, "float32")
        return layer

    def neurons(kind, *shape):
        layer = getattr(snn, kind)(shape, rngs=rngs)
        if hasattr(layer, "beta"):
            layer.beta[...] = jnp.asarray(RNG.uniform(-0.1, 1.1, shape), "float32")
        return layer

    def case(layers, x, shape):
        net = snn.Sequential(*layers)
        y = snn.run(net, jnp.asarray(np.moveaxis(x, 2, -1)), batch_major=True)[0]
        ports = {"input": np.array(shape)}, {"output": np.array(SIZES[2:])}
        return to_nir(net, *ports), x, y

    for kind in "IF", "LIF", "CuBaLIF", "RIF", "RLIF", "RCuBaLIF", "PSU_LIF":
        hidden = dense(*SIZES[:2]), neurons(kind, SIZES[1])
        last = neurons(kind.removeprefix("R").removeprefix("PSU_"), SIZES[2])
        yield f"spyx_{kind}", *case([*hidden, dense(*SIZES[1:]), last], spikes(SIZES[0]), SIZES[:1])
    conv = nnx.Conv(2, 3, (3, 3), padding="VALID", rngs=rngs)
    conv.kernel[...] = conv.kernel[...] + 0.1
    layers = conv, neurons("LIF", 4, 4, 3), snn.SumPool((2, 2), (2, 2), "VALID"), snn.Flatten()
    readout = dense(12, SIZES[2]), neurons("LIF", SIZES[2])
    yield "spyx_conv", *case([*layers, *readout], spikes(2, 6, 6), (2, 6, 6))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for framework in sys.argv[2:]:
        if framework != "spyx":
            import torch

            torch.manual_seed(0)
            torch.set_num_threads(1)
        for name, graph, x, y in globals()[framework]():
            nir.write(folder / f"{name}.nir", graph)
            np.savez(folder / f"{name}.npz", x=x, y=y.detach() if hasattr(y, "detach") else y)
