"""Four published networks as their frameworks' modules, with their trained weights."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from support import data, peer


class Published(NamedTuple):
    net: nn.Module
    shape: tuple
    """Of one step of one sample."""
    time_axis: int | None = None

    def arguments(self):
        """What `nmc.load` needs beside the module."""
        example = torch.zeros(2, *[5] * (self.time_axis is not None), *self.shape)
        return {"example": example, "time_axis": self.time_axis}

    @torch.no_grad()
    def answer(self, x):
        """The framework's own output for [batch, time, ...], from rest."""
        x = torch.as_tensor(x, dtype=torch.float32)
        if self.time_axis is None:
            for part in self.net.modules():
                getattr(part, "reset_mem", lambda: None)()
            return torch.stack([self.net(step) for step in x.unbind(1)], 1).numpy()
        return torch.cat([self._from_rest(sample[None]) for sample in x]).numpy()

    def _from_rest(self, x):
        for part in self.net.modules():
            getattr(part, "reset_states", lambda: None)()
        return self.net(x)


def _trained(net, path):
    weights = {key: torch.as_tensor(array) for key, array in np.load(data(path)).items()}
    net.load_state_dict(weights, strict=False)
    assert weights.keys() <= net.state_dict().keys()
    return net.eval()


def keywords():
    """NeuroBench's keyword spotter, on 20 channels of signed spikes."""
    snn, sizes = peer("snntorch"), (20, 256, 256, 256, 35)
    pairs = pairwise(sizes)
    layers = [x for pair in pairs for x in (nn.Linear(*pair), snn.Leaky(0.9, init_hidden=True))]
    net = nn.Sequential(nn.Flatten(), *layers)
    return Published(_trained(net, "weights/neurobench_gsc.npz"), (20,))


class _Gestures(nn.Module):
    def __init__(self):
        super().__init__()
        snn = peer("snntorch")
        for k, (before, after) in enumerate([(2, 16), (16, 32), (32, 64)], 1):
            self.add_module(f"conv{k}", nn.Conv2d(before, after, 5, padding="same"))
        self.linear1, self.dropout = nn.Linear(1024, 11), nn.Dropout(0.5)
        for k in range(1, 5):
            self.add_module(f"lif{k}", snn.Leaky(0.9, init_hidden=True))

    def forward(self, x):
        for conv, lif in (
            (self.conv1, self.lif1),
            (self.conv2, self.lif2),
            (self.conv3, self.lif3),
        ):
            x = lif(nn.functional.max_pool2d(conv(x), 2))
        return self.lif4(self.dropout(self.linear1(x.flatten(1))))


def gestures():
    """NeuroBench's gesture network, which pools currents by their maximum."""
    return Published(_trained(_Gestures(), "weights/neurobench_dvs_gesture.npz"), (2, 32, 32))


class _Primate(nn.Module):
    def __init__(self):
        super().__init__()
        snn = peer("snntorch")
        self.fc1, self.fc_out = nn.Linear(96, 50, bias=False), nn.Linear(50, 2, bias=False)
        self.lif1 = snn.Leaky(0.96, reset_mechanism="zero", init_hidden=True)
        self.lif_out = snn.Leaky(0.96, reset_mechanism="none", init_hidden=True, output=True)

    def forward(self, x):
        return self.lif_out(self.fc_out(self.lif1(self.fc1(x))))[1]


def primate():
    """NeuroBench's decoder of a hand's velocity, which is the voltage of its last layer."""
    return Published(_trained(_Primate(), "../cases/wild/neurobench_primate_snn2.npz"), (96,))


class _Frames(nn.Sequential):
    def forward(self, x):
        for layer in self:
            keeps_time = hasattr(layer, "reset_states")
            x = layer(x) if keeps_time else layer(x.flatten(0, 1)).unflatten(0, x.shape[:2])
        return x


def speck_gestures():
    """The gesture demo of Sinabs, whose neurons fire several times a step and have a floor."""

    def iaf():
        return peer("sinabs.layers").IAF(min_v_mem=-1.0)

    layers = [nn.Conv2d(2, 16, 2, 2, bias=False), iaf()]
    for pair in ((16, 16), (16, 32), (32, 32), (32, 64), (64, 64)):
        layers += [nn.Conv2d(*pair, 3, padding=1, bias=False), iaf(), nn.AvgPool2d(2)]
    layers += [nn.Dropout2d(), nn.Conv2d(64, 256, 2, bias=False), iaf(), nn.Flatten(), nn.Dropout()]
    layers += [nn.Linear(256, 128, bias=False), iaf(), nn.Linear(128, 11, bias=False), iaf()]
    return Published(
        _trained(_Frames(*layers), "../cases/wild/sinabs_dvs_gesture.npz"), (2, 128, 128), 1
    )
