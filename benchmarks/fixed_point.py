"""Prints the count error of five torch neurons on each programmable chip, against torch."""

import logging
import sys
from pathlib import Path

import torch

import nmc

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.generated_neurons import spikes
from support.own_neurons import CELLS, Network

TARGETS = "loihi2", "custom_asic", "spinnaker2"


def main():
    logging.getLogger("nmc").setLevel(logging.ERROR)
    x, sample = spikes(0, 8, 200), spikes(1, 4, 100)
    print(f"| Neuron | Spikes | {' | '.join(f'`{target}`' for target in TARGETS)} |")
    for kind in CELLS:
        network = Network(kind).eval()
        wanted = network(torch.from_numpy(x)).detach().numpy().sum(axis=1)
        model = nmc.load(network, example=torch.from_numpy(x[:2, :6]), time_axis=1)
        cells = []
        for target in TARGETS:
            runs = (nmc.compile(model, target, calibrate=data).run(x) for data in (None, sample))
            errors = (abs(y.sum(axis=1) - wanted).sum() / wanted.sum() for y in runs)
            cells.append(", ".join(f"{error:.1%}" for error in errors))
        print(f"| `{kind.__name__}` | {wanted.sum():,.0f} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
