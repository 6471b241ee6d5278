"""The recurrent workload in PyTorch, on x.npy with the weights in weights.npz.

Two arguments make the threshold adaptive: how much of it a step keeps, and what a spike adds.
"""

import sys
from functools import partial

import numpy as np
import torch
from serving import serve

torch.set_num_threads(1)
torch.set_grad_enabled(False)
feed, feedback, readout = map(torch.from_numpy, np.load("weights.npz").values())
x = torch.from_numpy(np.load("x.npy")).float().transpose(0, 1).contiguous()
sink, rise = map(float, sys.argv[1:] or (0, 0))


def lif(voltage, current):
    fired = (voltage := 0.9 * voltage + current) > 1
    return torch.where(fired, 0.0, voltage), fired.float()


def advance(current, hidden, spikes, classes):
    hidden, spikes = lif(hidden, torch.addmm(current, spikes, feedback))
    return hidden, spikes, *lif(classes, spikes @ readout)


def adaptive(voltage, excess, current):
    fired = (voltage := 0.9 * voltage + current) > 1 + excess
    return torch.where(fired, 0.0, voltage), sink * excess + rise * fired, fired.float()


def adapt(current, hidden, spikes, classes, first, second):
    hidden, first, spikes = adaptive(hidden, first, torch.addmm(current, spikes, feedback))
    classes, second, fired = adaptive(classes, second, spikes @ readout)
    return hidden, spikes, classes, first, second, fired


def run(step):
    """The input's product is taken for all steps at once."""
    layers = (feed, feed, readout, *(feed, readout) * bool(rise))
    state, outputs = [torch.zeros(x.shape[1], w.shape[1]) for w in layers], []
    for current in x @ feed:
        *state, fired = step(current, *state)
        outputs.append(fired)
    return torch.stack(outputs, 1)


step = adapt if rise else advance
serve({"PyTorch": partial(run, step), "torch.compile": partial(run, torch.compile(step))})
