"""The calls that build.py makes, in numpy. It holds nmc's reading of the public API reference.

It shows that the script runs and that the stored arrays mean what docs/targets/akida.md says.
It says nothing about BrainChip's package.
"""

from enum import Enum
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Padding, PoolType = Enum("Padding", "Valid Same"), Enum("PoolType", "NoPooling Max")
AKD1000 = object


class InputData:
    def __init__(self, input_shape, input_bits):
        self.shape, self.bits = input_shape, input_bits

    def __call__(self, x):
        assert x.shape[1:] == self.shape and x.max() < 2**self.bits
        return x


class _Layer:
    def __init__(self, **given):
        self.given, self.variables = given, {}

    def __call__(self, x):
        y = self.potentials(x.astype(np.int64), self.variables["weights"].astype(np.int64))
        if self.given.get("pool_type") is PoolType.Max:
            y = sliding_window_view(y, self.given["pool_size"], (1, 2))[:, ::2, ::2].max((4, 5))
        if not self.given["activation"]:
            return y
        steps = (y - self.variables["threshold"]).astype(np.float32) / self.variables["act_step"]
        return np.ceil(steps).clip(0, 2 ** self.given["act_bits"] - 1)


class FullyConnected(_Layer):
    def potentials(self, x, weights):
        return x.reshape(len(x), 1, 1, -1) @ weights[0, 0]


class Convolutional(_Layer):
    def potentials(self, x, weights):
        (size, _), (stride, _) = self.given["kernel_size"], self.given["kernel_stride"]
        if self.given["padding"] is Padding.Same:
            totals = [max(size - (n % stride or stride), 0) for n in x.shape[1:3]]
            x = np.pad(x, [(0, 0), *((n // 2, n - n // 2) for n in totals), (0, 0)])
        windows = sliding_window_view(x, (size, size), (1, 2))[:, ::stride, ::stride]
        return np.einsum("nyxcij,ijcf->nyxf", windows, weights)


class InputConvolutional(Convolutional):
    pass


class Model:
    def __init__(self):
        self.layers = []

    def add(self, layer):
        self.layers.append(layer)

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x

    def map(self, device, hw_only):
        pass

    def save(self, path):
        Path(path).touch()
