"""The recurrent network with an adaptive threshold, written with `feedback` and as a torch loop."""

import tempfile
from functools import partial
from pathlib import Path

import harness
import numpy as np

import nmc

from . import recurrent

TITLE = "Adaptive neuron"
# It rises so little that the hidden layer keeps most of the LIF's spikes, and so its work.
SINK, RISE = 0.95, 0.02
TEXT = f"""
w = load("weights.npz")

model adaptive(x: f32[time, 700], dt = 1e-3) {{
  feedback v: f32[512]
  feedback b: f32[512]
  feedback hidden: f32[512]
  v = 0.9 * v + linear(x, w["feed"]) + linear(hidden, w["back"])
  hidden = greater(v, 1 + b)
  v = v * (1 - hidden)
  b = {SINK} * b + {RISE} * hidden

  feedback u: f32[20]
  feedback c: f32[20]
  u = 0.9 * u + linear(hidden, w["read"])
  classes = greater(u, 1 + c)
  u = u * (1 - classes)
  c = {SINK} * c + {RISE} * classes
  return classes
}}"""


def with_feedback():
    with tempfile.TemporaryDirectory() as folder:
        named = zip(("feed", "back", "read"), recurrent.weights(), strict=True)
        np.savez(f"{folder}/weights.npz", **{name: weight.T for name, weight in named})
        (path := Path(folder, "adaptive.nmc")).write_text(TEXT)
        return nmc.load(path)


def as_module():
    torch = harness.package("torch")
    feed, back, read = map(torch.from_numpy, recurrent.weights())

    def neurons(v, b, current):
        v = 0.9 * v + current
        spikes = (v > 1 + b).float()
        return v * (1 - spikes), SINK * b + RISE * spikes, spikes

    class Net(torch.nn.Module):
        def forward(self, x):
            v = b = hidden = x.new_zeros(len(x), recurrent.HIDDEN)
            u, c, steps = 0.0, 0.0, []
            for current in (x @ feed).unbind(1):
                v, b, hidden = neurons(v, b, current + hidden @ back)
                u, c, classes = neurons(u, c, hidden @ read)
                steps.append(classes)
            return torch.stack(steps, 1)

    return nmc.load(Net().eval(), example=torch.zeros(2, 5, recurrent.INPUTS), time_axis=1, dt=1e-3)


def built(model, target):
    """From its files, since only then does a `wasm` program run in wasmtime."""
    with tempfile.TemporaryDirectory() as folder:
        nmc.compile(model, target).save(folder)
        return nmc.load(folder)


def measure(rounds):
    harness.package("wasmtime")
    models = {"with `feedback`": with_feedback(), "as a torch loop": as_module()}
    for target, batch in (("cpu", 1), ("cpu", 64), ("wasm", 64)):
        x = recurrent.inputs(batch)
        lif = partial(built(recurrent.model(), target).run, x)
        for way, model in models.items():
            ours = partial(built(model, target).run, x)
            spikes, usual = (int(run().sum()) for run in (ours, lif))
            if not 0.8 * usual < spikes < usual:
                raise harness.Disagreement(f"{spikes:,} spikes, where the LIF has {usual:,}")
            times = harness.best_of(rounds, harness.timed(lif), harness.timed(ours))
            title = f"{TITLE} {way}, `{target}`, batch {batch}"
            yield harness.row(
                title, "nmc's LIF", *times, batch, f"{spikes:,} spikes, and {usual:,}"
            )
    settings = [str(SINK), str(RISE)]
    peers = [harness.Peers("frameworks", "recurrent_torch.py", ["torch.compile"], settings)]
    arrays = {"weights": dict(zip("abc", recurrent.weights(), strict=True))}
    for way, model in models.items():
        ours = partial(nmc.compile(model, "cpu").run, x)
        yield from harness.against_peers(f"{TITLE} {way}, batch 64", rounds, ours, x, peers, arrays)
