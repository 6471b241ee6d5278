"""Networks written directly in the loihi dialect, to reach corners that the compiler avoids."""

import numpy as np
from scipy import sparse
from xdsl.dialects.builtin import ModuleOp

from nmc.dialects.arrays import Array
from nmc.dialects.loihi import CompartmentsOp, SynapsesOp
from nmc.dialects.loihi.neurons import Cuba, Graded
from nmc.dialects.neuron import Conv, Dense, InputOp, NetworkOp, OutputOp, ProbeOp, Signal, Sparse
from nmc.dialects.text import verify
from nmc.dialects.window import Window


def module(*ops):
    result = ModuleOp([NetworkOp("net", 1e-3, ops)])
    verify(result)
    return result


def spikes(*shape, name="x"):
    return InputOp(name, Signal.of(shape, (0, 1)))


def cuba(name, *shape, tier=None, **fields):
    fields = {"du": 2000, "dv": 500, "vth": 300} | fields
    params = {key: Array.per_neuron(value, np.int32) for key, value in fields.items()}
    return CompartmentsOp(name, shape, Cuba(), params, tier)


def clock():
    return cuba("clock", 1, vth=0, bias_mant=1)


def dense(pre, post, values, delay=1, exponent=0, bits=8):
    return SynapsesOp(pre, post, Dense(Array.of(values, np.int16)), delay, exponent, bits)


def scattered(pre, post, values, delay=1, exponent=0, bits=8):
    weights = Sparse.of(sparse.csr_array(np.asarray(values, np.int16)))
    return SynapsesOp(pre, post, weights, delay, exponent, bits)


def conv(pre, post, kernel, image, delay=1, exponent=0, groups=1, **window):
    weights = Conv.of(kernel.astype(np.int16), image, Window(kernel.shape[2:], **window), groups)
    return SynapsesOp(pre, post, weights, delay, exponent, 8)


def mantissas(rng, *shape, low=-90, high=128):
    return 2 * rng.integers(low, high, shape)


def extremes():
    """Currents that wrap both ways, and voltages that clip. Gives the module and its input."""
    rng = np.random.default_rng(0)
    weights = mantissas(rng, 12, 10, low=-128)
    weights[0], weights[1] = -256, 254
    fields = {
        "du": rng.integers(0, 300, 12),
        "dv": rng.integers(0, 100, 12),
        "vth": rng.integers(100_000, 131_072, 12),
        "bias_mant": rng.integers(-4096, 4096, 12),
        "bias_exp": rng.integers(0, 8, 12),
    }
    # Alone, the first input lands the current on +2^23 and on -2^23, which Lava treats unalike.
    edge = np.zeros((2, 10), int)
    edge[:, 0] = 256 // 2, -256 // 2
    results = ("current", "voltage", "overflow", "saturation")
    network = module(
        spikes(10),
        cuba("n", 12, **fields),
        dense("x", "n", weights, exponent=7),
        CompartmentsOp("relay", (2,), Graded()),
        dense("x", "relay", edge, exponent=7),
        cuba("edge", 2, du=4095),
        dense("relay", "edge", 8 * np.eye(2)),
        OutputOp("y", "n", (12,)),
        ProbeOp("edge", "edge", "current"),
        *(ProbeOp(name, "n", name) for name in results),
    )
    return network, rng.random((50, 10)) < 0.5


def formats():
    """Negative exponents, sign modes, few bits, long delays, and a relay of signed counts."""
    rng = np.random.default_rng(1)
    thin = rng.random((9, 7)) < 0.5
    network = module(
        InputOp("x", Signal.of((7,), (-3, 3))),
        CompartmentsOp("relay", (6,), Graded(), tier=1),
        cuba("n", 9, tier=2),
        dense("x", "relay", mantissas(rng, 6, 7), exponent=-3),
        scattered("relay", "n", mantissas(rng, 9, 6), exponent=-8),
        scattered("x", "n", thin * -rng.integers(0, 256, (9, 7)), delay=3, exponent=-2),
        dense("x", "n", 32 * rng.integers(-8, 8, (9, 7)), delay=63, exponent=-1, bits=4),
        dense("n", "n", rng.integers(0, 256, (9, 9)), delay=2, exponent=-4),
        OutputOp("sums", "relay", (2, 3)),
        OutputOp("y", "n", (9,)),
    )
    return network, rng.integers(-3, 4, (2, 80, 7))


def convolutions():
    """One kernel that Lava's Conv takes, with nothing square about it, and three that it cannot."""
    rng = np.random.default_rng(2)
    odd = {"stride": (2, 1), "padding": (1, 2, 1, 2), "dilation": (1, 2), "groups": 2}
    image = (6, 3, 7)
    network = module(
        spikes(4, 5, 7),
        cuba("a", *image, tier=1),
        cuba("b", 2, 2, 6, tier=2),
        conv("x", "a", mantissas(rng, 6, 2, 2, 3), (4, 5, 7), **odd),
        conv("a", "b", mantissas(rng, 2, 6, 3, 2, low=-120), image, padding=(1, 0, 0, 0)),
        conv("a", "b", mantissas(rng, 2, 6, 2, 2, low=-120), image, delay=2),
        conv("a", "b", mantissas(rng, 2, 6, 2, 2), image, exponent=-2),
        OutputOp("a", "a", image),
        OutputOp("b", "b", (24,)),
    )
    return network, rng.random((2, 20, 4, 5, 7)) < 0.2


def odd_ports():
    """Copies, clipping, an unused input, an input given straight back, and separate circuits."""
    rng = np.random.default_rng(3)
    network = module(
        InputOp("a b/é", Signal.of((2, 5), (0, 1)), copies=2, clipped=True),
        spikes(3, name="through"),
        spikes(1, name="unused"),
        cuba("../n", 4, tier=1),
        cuba("alone", 2, bias_mant=[3000, 4000], bias_exp=1),
        dense("a b/é", "../n", mantissas(rng, 4, 10, low=-20, high=40)),
        scattered("through", "../n", np.zeros((4, 3))),
        OutputOp("file", "../n", (4,)),
        OutputOp("echo", "through", (3,)),
        OutputOp("alone", "alone", (2,)),
    )
    return network, {
        "a b/é": rng.uniform(-1, 4, (20, 5)),
        "through": rng.random((20, 3)) < 0.5,
        "unused": np.zeros(20),
    }


def delayed_chain():
    """Per-synapse delays in the first and last layers, and a bias too large for one synapse."""
    rng = np.random.default_rng(4)
    ops = [spikes(8), clock(), cuba("a", 10, tier=1, vth=350)]
    ops.append(cuba("b", 6, tier=2, du=2500, vth=900))
    for pre, post, shape, tier in (("x", "a", (10, 8), 1), ("a", "b", (6, 10), 2)):
        weights, delays = mantissas(rng, *shape), rng.integers(1, 4, shape)
        ops += [scattered(pre, post, weights * (delays == d), delay=d) for d in (1, 2, 3)]
        bias = mantissas(rng, shape[0], 1, low=-20, high=20)
        ops += [dense("clock", post, bias, tier, 3), dense("clock", post, -bias, tier + 2, 2)]
    return module(*ops, OutputOp("y", "b", (6,))), rng.random((2, 25, 8)) < 0.3


def conv_chain():
    """Two convolutions and a recurrent layer, each with a bias."""
    rng = np.random.default_rng(5)

    def bias(post, channels, pixels, tier):
        values = mantissas(rng, channels, 1, low=-10, high=20)
        return dense("clock", post, values.repeat(pixels, axis=0), tier)

    network = module(
        spikes(2, 6, 5),
        clock(),
        cuba("a", 4, 3, 5, tier=1, vth=600),
        cuba("b", 2, 2, 3, tier=2, vth=1500),
        cuba("c", 5, tier=3, vth=900),
        conv("x", "a", mantissas(rng, 4, 2, 3, 3), (2, 6, 5), stride=(2, 1), padding=(1,) * 4),
        conv("a", "b", mantissas(rng, 2, 2, 2, 3), (4, 3, 5), groups=2),
        dense("b", "c", mantissas(rng, 5, 12)),
        dense("c", "c", mantissas(rng, 5, 5, low=-127)),
        bias("a", 4, 15, 1),
        bias("b", 2, 6, 2),
        bias("c", 5, 1, 3),
        OutputOp("y", "c", (5,)),
    )
    return network, rng.random((2, 30, 2, 6, 5)) < 0.25
