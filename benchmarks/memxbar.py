"""Prints what crossbars keep of each classifier's accuracy: memxbar.py [digits] [cnn] [mnist]"""

import argparse
import logging
import sys
from pathlib import Path

import numpy as np

import nmc

ROOT = Path(__file__).resolve().parents[1]
sys.path += [str(ROOT / "tests"), str(ROOT / "examples/mnist")]

AGED = {"time": 30 * 86400, "stuck": 0.01}
SETTINGS = {
    "ideal": {"ideal": True},
    "default": {},
    "aged, not compensated": {**AGED, "compensate": False},
    "aged": AGED,
}


def digits():
    folder = ROOT / "examples/digits"
    x, labels = np.load(folder / "inputs.npy"), np.load(folder / "labels.npy")
    return nmc.load(folder / "digits.nir", dt=1e-3, reset="zero"), x, labels, x[::4]


def cnn():
    from support import DATA
    from support.models import nmnist

    if not DATA.exists():
        sys.exit("this needs the NIR paper's models and N-MNIST: set NMC_DATA to their folder")
    model = nmc.load(DATA / "cnn/cnn_sinabs.nir", exporter="nir", dt=1)
    return model, *nmnist("test100"), nmnist("train200")[0][::10]


def mnist():
    import torch
    from cnn import build
    from convert import train
    from data import load

    torch.manual_seed(0)
    torch.set_num_threads(1)
    x_train, y_train, x, labels = load()
    x_train, x = ((part[:, None] - x_train.mean()) / x_train.std() for part in (x_train, x))
    network = train(build(), x_train, y_train, 5)
    return nmc.load(network, example=x_train[:1]), x, labels, x_train[:500]


def scores(program, x):
    y = program.run(x)
    return y.sum(axis=1) if y.ndim == 3 else y


def accuracy(y, labels):
    return 100 * np.mean(y.argmax(axis=1) == labels)


def main():
    models = {load.__name__: load for load in (digits, cnn, mnist)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(models))
    parser.add_argument("--draws", type=int, default=3)
    args = parser.parse_args()
    logging.getLogger("nmc").setLevel(logging.ERROR)
    for name in args.models:
        model, x, labels, sample = models[name]()
        expected = scores(model, x)
        exact, means = accuracy(expected, labels), {}
        print(f"{name}, float: {exact:.1f}", flush=True)
        for label, options in SETTINGS.items():
            programs = (
                nmc.compile(model, "memxbar", calibrate=sample, options=options | {"seed": seed})
                for seed in range(1 if label == "ideal" else args.draws)
            )
            results = [scores(program, x) for program in programs]
            found = [accuracy(y, labels) for y in results]
            error = np.mean([abs(y - expected).sum() / abs(expected).sum() for y in results])
            means[label] = np.mean(found)
            span = f"{min(found):.1f} to {max(found):.1f}"
            print(f"{name}, {label}: {means[label]:.1f} ({span}), off by {error:.1%}", flush=True)
        if (lost := exact - means["aged, not compensated"]) > 0:
            print(f"{name}, recovered: {1 - (exact - means['aged']) / lost:.0%}", flush=True)


if __name__ == "__main__":
    main()
