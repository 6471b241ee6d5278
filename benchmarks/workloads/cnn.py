"""The NIR paper's N-MNIST CNN, against PyTorch, three frameworks on top of it, and Brian2."""

from functools import partial

import harness

import nmc
from nmc.dialects.neuron import NetworkOp, Population
from support.models import nmnist

TITLE = "N-MNIST CNN, batch 64"
BATCH = 64
FRAMEWORKS = ("snnTorch", "Norse", "Sinabs", "PyTorch", "torch.compile")
MODEL = "cnn/cnn_sinabs.nir"


def model():
    return nmc.load(harness.data(MODEL), exporter="nir", dt=1, reset="zero")


def program():
    return nmc.compile(model(), target="cpu")


def inputs():
    harness.data("nmnist/nmnist_test100.npz")
    return nmnist("test100")[0][:BATCH]


def synapses(module):
    """Each layer's synapses one by one, as Brian2 takes them."""
    (network,) = (op for op in module.ops if isinstance(op, NetworkOp))
    layers = [op for op in network.step_order() if isinstance(op, Population)]
    arrays = {"sizes": [layer.size for layer in layers]}
    for k, layer in enumerate(layers):
        (projection,) = network.incoming()[layer.symbol]
        matrix = projection.weights.matrix().T.tocsr().tocoo()
        arrays |= {f"pre{k}": matrix.row, f"post{k}": matrix.col, f"weights{k}": matrix.data}
    return arrays


def measure(rounds):
    compiled, x = program(), inputs()
    ours = partial(compiled.run, x, threads=1)
    peers = [
        harness.Peers("frameworks", "frameworks.py", FRAMEWORKS, [harness.data(MODEL)]),
        harness.Peers("brian2", "brian2_chain.py", ["Brian2 standalone"]),
    ]
    arrays = {"chain": synapses(compiled.module)}
    yield from harness.against_peers(TITLE, rounds, ours, x, peers, arrays)
