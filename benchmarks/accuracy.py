"""Prints what each target and option keeps of the float networks' results."""

import logging
import sys
from pathlib import Path

import numpy as np

import nmc

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support import DATA
from support.models import braille_copies, nmnist

SETTINGS = [
    ("cpu", "", {}),
    *(
        (target, flags, options)
        for target in ("loihi2", "loihi1")
        for flags, options in (
            ("", {}),
            ("--calibrate", {"calibrate": True}),
            ("-O3 --calibrate", {"calibrate": True, "opt_level": 3}),
            ("4 bits", {"weight_bits": 4}),
            ("4 bits, --calibrate", {"calibrate": True, "weight_bits": 4}),
        )
    ),
    ("loihi2", "one_threshold=false", {"one_threshold": False}),
    (
        "loihi2",
        "-O3 --calibrate, one_threshold=true",
        {"calibrate": True, "opt_level": 3, "one_threshold": True},
    ),
]


def score(
    model, x, labels, sample, target, *, calibrate=False, opt_level=2, approximate=False, **options
):
    """The share of classes that are right, and the error of the output spike counts."""
    if target == "loihi1":
        options["input_max"] = int(max(x.max(), sample.max()))
    program = nmc.compile(
        model,
        target,
        opt_level=opt_level,
        calibrate=sample if calibrate else None,
        approximate=approximate,
        options=options,
    )
    counts, exact = program.run(x).sum(axis=1), model.run(x).sum(axis=1)
    expected = exact.argmax(axis=1) if labels is None else labels
    return (
        f"{100 * np.mean(counts.argmax(axis=1) == expected):.1f} "
        f"({abs(counts - exact).sum() / exact.sum():.1%})"
    )


def main():
    if not DATA.exists():
        sys.exit("this needs the NIR paper's models and N-MNIST: set NMC_DATA to their folder")
    logging.getLogger("nmc").setLevel(logging.ERROR)
    cnn = (
        nmc.load(DATA / "cnn/cnn_sinabs.nir", exporter="nir", dt=1),
        *nmnist("test100"),
        nmnist("train200")[0],
    )
    copies = braille_copies(2000, seed=1), None, braille_copies(200, seed=0)
    zero = nmc.load(DATA / "braille/braille_noDelay_bias_zero.nir", exporter="nir", dt=1e-4)
    subtract = nmc.load(
        DATA / "braille/braille_noDelay_noBias_subtract.nir",
        exporter="nir",
        dt=1e-4,
        reset="subtract",
    )
    print(
        "| Target | Options | CNN | Braille, zero reset | Braille, subtract "
        "|\n|---|---|--:|--:|--:|"
    )
    for target, flags, options in SETTINGS:
        cells = (
            score(*cnn, target, **options),
            score(zero, *copies, target, **options),
            score(subtract, *copies, target, approximate=target == "loihi1", **options),
        )
        print(f"| `{target}` | {flags} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
