"""Five neurons in plain torch, unlike any in the library, each in a network of two layers."""

from itertools import pairwise

import torch
from torch import nn


def fire(above):
    return (above > 0).float()


class Cell(nn.Module):
    """Takes its inputs and its states, and gives its output and its next states."""

    INPUTS, STATES = 1, 2

    def __init__(self, size):
        super().__init__()
        self.decay = nn.Parameter(torch.empty(size).uniform_(0.8, 0.97))


class GatedQuadratic(Cell):
    def forward(self, x, v, gate):
        gate = 0.9 * gate + 0.1 * torch.sigmoid(4 * (v - 0.3))
        v = v + 0.1 * (v * (v - 0.4) - gate) * self.decay + x
        z = fire(v - 1.5)
        return z, v * (1 - z) - 0.3 * z, gate


class TwoCompartments(Cell):
    INPUTS, STATES = 2, 3

    def forward(self, near, far, soma, dendrite, z):
        dendrite = self.decay * dendrite + far - 0.5 * z
        soma = 0.8 * soma * (1 - z) + near * (1 + torch.tanh(dendrite)) + 0.1 * dendrite.relu()
        z = fire(soma - 1)
        return z, soma, dendrite, z


class Resonator(Cell):
    STATES = 3

    def __init__(self, size):
        super().__init__(size)
        self.omega = nn.Parameter(torch.empty(size).uniform_(0.1, 0.6))

    def forward(self, x, real, imaginary, excess):
        cos, sin = self.decay * torch.cos(self.omega), self.decay * torch.sin(self.omega)
        real, imaginary = cos * real - sin * imaginary + x, sin * real + cos * imaginary
        size = torch.sqrt(real**2 + imaginary**2 + 1e-6)
        z = fire(size - 0.8 - excess) * fire(imaginary)
        return z, real, imaginary, 0.999 * excess + 0.02 * z


class Saturating(Cell):
    def forward(self, x, v, rest):
        v = torch.where(rest > 0, torch.zeros_like(v), 1.2 * torch.tanh(self.decay * v + x))
        z = fire(v - 0.8)
        return z, v, torch.where(z > 0, torch.full_like(v, 3), (rest - 1).clamp(min=0))


class Bursting(Cell):
    STATES = 3

    def forward(self, x, v, calcium, slow):
        v = self.decay * v + x + 0.5 * calcium * torch.exp(-slow) - 0.1 * slow
        z = fire(v - 1)
        slow = 0.98 * slow + 0.2 * z / (1 + slow)
        return z, torch.where(z > 0, 0.4, v), 0.7 * calcium + z, slow


CELLS = GatedQuadratic, TwoCompartments, Resonator, Saturating, Bursting


class Network(nn.Module):
    """Takes and gives [batch, time, neurons]."""

    def __init__(self, kind, sizes=(24, 16, 6), seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.cells = nn.ModuleList(kind(size) for size in sizes[1:])
        self.synapses = nn.ModuleList(
            nn.ModuleList(nn.Linear(*shape) for _ in range(kind.INPUTS))
            for shape in pairwise(sizes)
        )
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, 0.25, 1)
                layer.weight.data /= layer.in_features**0.5
                nn.init.normal_(layer.bias, 0, 0.02)

    def forward(self, x):
        states = [[x.new_zeros(len(x), len(cell.decay))] * cell.STATES for cell in self.cells]
        outputs = []
        for z in x.unbind(1):
            for k, (cell, synapses) in enumerate(zip(self.cells, self.synapses, strict=True)):
                z, *states[k] = cell(*(linear(z) for linear in synapses), *states[k])
            outputs.append(z)
        return torch.stack(outputs, 1)
