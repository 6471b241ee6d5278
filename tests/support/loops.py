"""Networks over time in plain torch, written as people write them."""

import torch
from torch import nn


class Spike(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return (x > 0).float()


class Adaptive(nn.Module):
    """Loops over [batch, time, size], from plain numbers, and fills a tensor as it goes."""

    def __init__(self, size, recurrent=False):
        super().__init__()
        self.tau = nn.Parameter(torch.rand(size) * 8 + 2)
        self.back = nn.Linear(size, size, bias=False) if recurrent else None

    def forward(self, x):
        v, b, z, out = 0.0, 0.01, torch.zeros_like(x[:, 0]), torch.zeros_like(x)
        for t in range(x.shape[1]):
            b = 0.95 * b + 0.05 * z
            v = torch.exp(-1 / self.tau) * v + x[:, t] - z
            v = v + self.back(z) if self.back else v
            out[:, t] = z = Spike.apply(v - (1 + 1.8 * b))
        return out


class Leaky(nn.Module):
    """Keeps its voltage, and changes it in place."""

    def __init__(self, start=0.0):
        super().__init__()
        self.start, self.v = start, None

    def reset(self):
        self.v = None

    def forward(self, x):
        if self.v is None:
            self.v = torch.full_like(x, self.start)
        self.v.mul_(0.8).add_(x)
        spikes = self.v >= 1
        self.v[spikes] = 0
        return spikes.float()


class Layers(nn.Module):
    """Whole-sequence layers between the loops, and any readout."""

    def __init__(self, readout=lambda self, y: y):
        super().__init__()
        self.fc1, self.norm, self.hidden = nn.Linear(5, 8), nn.BatchNorm1d(8), Adaptive(8, True)
        self.drop, self.fc2, self.last = nn.Dropout(0.3), nn.Linear(8, 4), Adaptive(4)
        self.norm.running_mean.normal_(0, 0.2), self.norm.running_var.uniform_(0.2, 0.6)
        self.fc2.weight.data.abs_()
        self.head, self.readout = nn.Linear(4, 3), readout

    def forward(self, x):
        x = self.hidden(self.norm(self.fc1(x).transpose(1, 2)).transpose(1, 2))
        return self.readout(self, self.last(self.fc2(self.drop(x))))


class Delayed(nn.Module):
    """A learnt delay on each synapse: a convolution over time whose kernels have one tap."""

    def __init__(self, longest=11):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(6, 5) * 0.6)
        self.position = nn.Parameter(torch.rand(6, 5) * longest)
        self.longest, self.neurons = longest, Adaptive(6)

    def forward(self, x):
        taps = nn.functional.one_hot(self.position.round().long(), self.longest + 1)
        padded = nn.functional.pad(x.permute(0, 2, 1), (self.longest, 0))
        current = nn.functional.conv1d(padded, taps * self.weight[..., None])
        return self.neurons(current.permute(0, 2, 1))


class Residual(nn.Module):
    """A block that joins its spikes with those that it was given, called once a step."""

    def __init__(self, join):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(2, 3, 3, padding=1), nn.BatchNorm2d(3), Leaky())
        self.block = nn.Sequential(nn.Conv2d(3, 3, 3, padding=1), Leaky(0.5))
        self.head = nn.Sequential(nn.MaxPool2d(2), nn.AvgPool2d(2), nn.Flatten(), nn.Linear(3, 2))
        self.block[0].weight.data.add_(0.05)
        self.join = join

    def forward(self, x):
        x = self.stem(x)
        return self.head(self.join(self.block(x), x))


class Recurrent(nn.Module):
    def __init__(self, kind, last=False, **settings):
        super().__init__()
        self.rnn, self.fc = kind(5, 6, batch_first=True, **settings), nn.Linear(6, 3)
        self.last = last

    def forward(self, x):
        y = self.rnn(x)[0]
        return self.fc(y[:, -1] if self.last else y)


class Of(nn.Module):
    """A function of the input and of any layers."""

    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, x):
        return self.function(self, x)


@torch.no_grad()
def stepped(net, x):
    """For a module that keeps its state: from rest, over [batch, time, ...]."""
    for part in net.modules():
        getattr(part, "reset", lambda: None)()
    return torch.stack([net(step) for step in x.unbind(1)], 1)
