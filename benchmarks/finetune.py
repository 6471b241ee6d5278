"""What training through each target recovers: python benchmarks/finetune.py [ROW ...]"""

import logging
import sys
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

import nmc

ROOT = Path(__file__).resolve().parents[1]
sys.path += [str(ROOT / "tests"), str(ROOT / "examples/mnist")]
import cnn  # noqa: E402
import convert  # noqa: E402
import data  # noqa: E402

from support import DATA  # noqa: E402
from support.models import braille_copies  # noqa: E402

HIDDEN, EPOCHS, CHIPS = 128, 30, range(5)


class Rows(nn.Module):
    """A recurrent layer of LIF neurons and a readout. For Xylo they have currents, and subtract."""

    def __init__(self, inputs):
        super().__init__()
        self.for_xylo = inputs <= 16
        self.fc1, self.rec = (nn.Linear(size, HIDDEN, bias=False) for size in (inputs, HIDDEN))
        self.fc2 = nn.Linear(HIDDEN, 10, bias=False)
        nn.init.normal_(self.fc1.weight, 0, 0.12 if self.for_xylo else 0.25)
        if self.for_xylo:
            self.rec.weight.data *= 0.2
            self.fc2.weight.data *= 0.5

    def layer(self, x, current, voltage):
        current = 0.5 * current + x if self.for_xylo else x
        voltage = (0.9375 if self.for_xylo else 0.9) * voltage + current
        fired = spikes = (voltage > 1).float()
        if self.training:
            smooth = (voltage - 1) / (1 + 4 * (voltage - 1).abs()) / (1 + self.for_xylo)
            spikes = fired + smooth - smooth.detach()
        return spikes, current, voltage - fired if self.for_xylo else voltage * (1 - fired)

    def forward(self, x, state):
        hidden = self.layer(self.fc1(x) + self.rec(state[0]), *state[1:3])
        classes, *last = self.layer(self.fc2(hidden[0]), *state[3:])
        return classes, (*hidden, *last)

    def rest(self, batch):
        return tuple(torch.zeros(batch, size) for size in (HIDDEN, HIDDEN, HIDDEN, 10, 10))


@cache
def row_reader(inputs):
    """The float model, its training samples and labels, and its test samples and labels."""
    torch.manual_seed(0)
    images, labels, tests, answers = data.load()
    ink, net = torch.from_numpy(images > 0.4).float(), Rows(inputs)
    optimiser, batches = torch.optim.AdamW(net.parameters(), weight_decay=0.05), 63
    peak = 3e-3 if net.for_xylo else 8e-3
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, peak, EPOCHS * batches)
    for rows in (x for _ in range(EPOCHS) for x in torch.randperm(len(ink)).chunk(batches)):
        shifted = ink[rows].roll(torch.randint(-1, 2, (2,)).tolist(), (1, 2))
        state, counts = net.rest(len(rows)), 0
        for x in shifted.reshape(len(rows), -1, inputs).unbind(1):
            spikes, state = net(x, state)
            counts = counts + spikes
        optimiser.zero_grad()
        nn.functional.cross_entropy(0.6 * counts, torch.from_numpy(labels)[rows]).backward()
        nn.utils.clip_grad_norm_(net.parameters(), 1)
        optimiser.step()
        schedule.step()
    model = nmc.load(net.eval(), example=(torch.zeros(1, inputs), net.rest(1)), step=True)
    x, x_test = ((each > 0.4).reshape(len(each), -1, inputs) for each in (images, tests))
    return model, x, labels, x_test, answers


@cache
def relu_cnn():
    torch.manual_seed(0)
    x, labels, x_test, answers = data.load()
    x, x_test = ((each[:, None] - x.mean()) / x.std() for each in (x, x_test))
    return (
        nmc.load(convert.train(cnn.build(), x, labels, 5), example=x[:1]),
        x,
        labels,
        x_test,
        answers,
    )


def braille(name, **reading):
    model = nmc.load(
        DATA / f"braille/braille_noDelay_{name}.nir", exporter="nir", dt=1e-4, **reading
    )
    fresh = braille_copies(2000, seed=1)
    return model, braille_copies(4000, seed=0), None, fresh, model.run(fresh).sum(1).argmax(1)


def accuracy(program, x, labels):
    y = np.concatenate([program.run(part) for part in np.array_split(x, 4)])
    return 100 * np.mean((y.sum(1) if y.ndim == 3 else y).argmax(1) == labels)


def row(title, problem, target, synops=None, **options):
    model, x, labels, *test = problem()
    chips = (
        [{"seed": seed} for seed in CHIPS] if target in ("memxbar", "dynaps", "neurogrid") else [{}]
    )

    def compiled(model, calibrate=None):
        request = {"calibrate": calibrate, "approximate": True}
        programs = (nmc.compile(model, target, options=options | chip, **request) for chip in chips)
        return f"{np.mean([accuracy(program, *test) for program in programs]):.1f}"

    start = time.perf_counter()
    tuned = nmc.finetune(
        model, target, x, labels=labels, options=options, approximate=True, synops=synops
    )
    seconds, best = (
        time.perf_counter() - start,
        [check for check in tuned.curve if check.is_best][-1],
    )
    # An analogue network is compiled again for each chip, with the data that its artifact had.
    after = (
        compiled(tuned.model, tuned.calibration) if chips[1:] else f"{accuracy(tuned, *test):.1f}"
    )
    settings = [f"{key}={value}" for key, value in options.items()]
    settings += [f"{best.synops / tuned.curve[0].synops:.0%} of the operations"] * bool(synops)
    plain = "" if problem is relu_cnn else compiled(model)
    figures = f"{accuracy(model, *test):.1f}", plain, compiled(model, x[:256]), after
    cells = title, f"`{target}`", ", ".join(settings), *figures, f"{seconds:.0f}"
    print(f"| {' | '.join(cells)} |", flush=True)


lif = partial(row, "Recurrent LIF", partial(row_reader, 28))
relu = partial(row, "ReLU CNN", relu_cnn)
ROWS = {
    "loihi-4": partial(lif, "loihi2", weight_bits=4),
    "loihi-2": partial(lif, "loihi2", weight_bits=2),
    "synops": partial(lif, "loihi2", synops=0.5),
    **{target: partial(lif, target) for target in ("memxbar", "truenorth", "dynaps", "neurogrid")},
    "xylo": partial(row, "The same by half rows", partial(row_reader, 14), "xylo_audio3"),
    "braille-zero": partial(
        row, "Braille, zero reset", partial(braille, "bias_zero"), "loihi2", weight_bits=4
    ),
    "braille-subtract": partial(
        row,
        "Braille, subtract",
        partial(braille, "noBias_subtract", reset="subtract"),
        "loihi2",
        weight_bits=4,
    ),
    "steps-16": partial(relu, "loihi2", steps=16),
    "steps-4": partial(relu, "loihi2", steps=4),
    "akida-4": partial(relu, "akida", weight_bits=4, act_bits=4),
    "akida-2": partial(relu, "akida", weight_bits=2, act_bits=2),
    "akida-1": partial(relu, "akida", weight_bits=2, act_bits=1),
}


def main():
    if unknown := set(sys.argv[1:]) - set(ROWS):
        sys.exit(f"expected rows from {', '.join(ROWS)}, found {', '.join(unknown)}")
    logging.getLogger("nmc").setLevel(logging.ERROR)
    torch.set_num_threads(1)
    print("| Network | Target | Options | Float | Compiled | Calibrated | Fine-tuned | Seconds |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    for name in sys.argv[1:] or ROWS:
        if name.startswith("braille") and not DATA.exists():
            print(f"| {name} needs the NIR paper's models: set NMC_DATA to their folder |")
        else:
            ROWS[name]()


if __name__ == "__main__":
    main()
