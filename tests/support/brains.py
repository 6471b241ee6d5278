"""Small versions of the networks in examples/brains."""

import re

import numpy as np

import nmc

from . import ROOT

BRAINS = ROOT / "examples" / "brains"


def shrunk(name, folder, by, *changes):
    """Its file, with sizes and in-degrees divided `by`, and then each (old, new) of `changes`."""
    text = (BRAINS / f"{name}.yaml").read_text()
    text = re.sub(r"(size|indegree): (\d+)", lambda m: f"{m[1]}: {int(m[2]) // by}", text)
    text = re.sub(r"total: (\d+)", lambda m: f"total: {int(m[1]) // by**2}", text)
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (path := folder / f"{name}.yaml").write_text(text)
    return path


def counts(model, steps):
    """The spikes of all its outputs, for each neuron."""
    model = model if isinstance(model, nmc.Model) else nmc.load(model)
    return np.concatenate([*model.run(steps=steps, result="counts").values()])
