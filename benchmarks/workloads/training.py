"""A step of training through Loihi 2, against the same network in snnTorch."""

import harness
import numpy as np

import nmc

TITLE = "A training step on `loihi2`"
BATCH = 64


def contest(torch, snn, inputs, hidden, outputs, steps, rounds):
    torch.manual_seed(0)
    settings = {"init_hidden": True, "reset_mechanism": "zero", "reset_delay": False}
    first, second = torch.nn.Linear(inputs, hidden), torch.nn.Linear(hidden, outputs)
    first.weight.data *= 3
    second.weight.data = 3 * second.weight.data + 0.5 / hidden
    layers = first, snn.RLeaky(0.9, linear_features=hidden, **settings), second
    net = torch.nn.Sequential(*layers, snn.Leaky(0.9, **settings)).eval()
    x, labels = (torch.rand(BATCH, steps, inputs) < 0.15).float(), torch.arange(BATCH) % outputs
    chip = nmc.trainable(nmc.load(net, example=x[:, 0]), "loihi2")

    def theirs(x):
        harness.package("snntorch.utils").reset(net)
        return torch.stack([net(step) for step in x.unbind(1)], 1)

    def stepper(forward, module):
        optimiser = torch.optim.Adam(module.parameters(), 1e-5)

        def step():
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(forward(x).sum(1), labels).backward()
            optimiser.step()

        return harness.timed(step, at_least=1)

    # The chip rounds, and the network is recurrent, so only the counts are near.
    counts = [np.asarray(forward(x).detach().sum((0, 1))) for forward in (chip, theirs)]
    check = harness.compare(*counts, tolerance=0.05)
    times = harness.best_of(rounds, stepper(theirs, net), stepper(chip, chip))
    title = f"{TITLE}, {inputs}-{hidden}-{outputs}, {steps} steps"
    return harness.row(title, "snnTorch", *times, BATCH, check)


def measure(rounds):
    torch, snn = harness.package("torch"), harness.package("snntorch")
    torch.set_num_threads(1)
    for sizes in ((28, 128, 10, 28), (700, 512, 20, 100)):
        yield contest(torch, snn, *sizes, rounds)
