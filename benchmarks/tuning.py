"""`nmc tune` against the default, random search and every schedule: python benchmarks/tuning.py

All figures are simulated, so no machine changes them. Name `npu` or `loihi` for one table.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np

import nmc
from nmc.driver import api
from nmc.tools.tune.evaluation import Evaluator
from nmc.tools.tune.mutation import MutationAgent, RandomAgent
from nmc.tools.tune.run import problem_for, space_of
from nmc.tools.tune.search import (
    Candidate,
    Goal,
    Outcome,
    Proposal,
    SearchState,
    Trial,
    best_first,
    search,
)

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
from support import DATA, models  # noqa: E402
from support.tuning_problems import convolution, matmul, selective_scan  # noqa: E402

SEEDS = range(5)
PROBLEMS = [
    (matmul, (49, 257, 33)),
    (matmul, (49, 324, 33)),
    (matmul, (49, 388, 33)),
    (matmul, (130, 33, 200)),
    (convolution, (3, 33, 20, 3)),
    (selective_scan, (16, 48, 4)),
]


def every_schedule(problem, space):
    """Their cycles alone: only the winners' results are checked."""
    evaluator, names = Evaluator(problem), [knob.option for knob in space.knobs]
    every = itertools.product(*(knob.choices for knob in space.knobs))
    options = (dict(zip(names, values, strict=True)) for values in every)
    outcomes = {}
    for candidate in [Candidate(), *map(Candidate, filter(space.estimate, options))]:
        try:
            metrics = problem.backend.measure(evaluator.lowered(candidate), problem.x)
            outcomes[candidate.key] = Outcome(True, metrics)
        except nmc.NmcError as error:
            outcomes[candidate.key] = Outcome(error=error.message)
    return outcomes


def searched(agent, space, outcomes, budget, seed):
    trials = [Trial(0, "default", Proposal(Candidate()), *Goal().judge(outcomes[Candidate().key]))]
    start = SearchState(space, "latency", list(trials), seed)
    trials += search(start, Goal(), [agent], lambda xs: (outcomes[x.key] for x in xs), budget)
    return best_first(trials)[0]


def npu():
    print(
        "| Problem | Schedules | Tried | Default | Optimum | Tuned | Random | Gain | Of the bound |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    for build, sizes in PROBLEMS:
        model, x = build(*sizes)
        problem = problem_for(api.working_copy(model, None, None), "npu", x)
        outcomes = every_schedule(problem, space := space_of(problem))
        default, budget = outcomes[Candidate().key].metrics, (len(outcomes) - 1) // 10
        optimum = min(each.metrics["latency"] for each in outcomes.values() if each.correct)
        tuned, random = (
            [searched(agent, space, outcomes, budget, seed) for seed in SEEDS]
            for agent in (MutationAgent(), RandomAgent())
        )
        assert all(Evaluator(problem)(trial.proposal.candidate).correct for trial in tuned)
        excess = [np.array([t.score for t in found]) / optimum - 1 for found in (tuned, random)]
        worst = max(trial.score for trial in tuned)
        cells = [
            f"{build.__name__.replace('_', ' ')} {', '.join(map(str, sizes))}",
            *(f"{n:,}" for n in (len(outcomes) - 1, budget, default["latency"], optimum)),
            *(f"+{each.mean():.1%}, +{each.max():.1%}" for each in excess),
            f"{1 - worst / default['latency']:.1%}",
            f"{worst / default['bound']:.2f}x",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def loihi():
    digits = ROOT / "examples" / "digits"
    networks = {
        "Digits": (digits / "digits.nir", 1e-3, lambda: np.load(digits / "inputs.npy")[:16])
    }
    if DATA.exists():
        braille = DATA / "braille" / "braille_noDelay_bias_zero.nir"
        networks["Braille"] = braille, 1e-4, lambda: models.braille_copies(4, 0)
        networks["N-MNIST CNN"] = (
            DATA / "cnn/cnn_sinabs.nir",
            1,
            lambda: models.nmnist("test100")[0][:2],
        )
    print("| Network | Cores | Energy | Latency | Their product | Latency of the bound |")
    print("|---|---|--:|--:|--:|--:|")
    for name, (path, dt, inputs) in networks.items():
        with tempfile.TemporaryDirectory() as folder:
            model = nmc.load(path, exporter="nir", dt=dt, reset="zero")
            found = nmc.tune(model, "loihi2", inputs(), folder, budget=16, objective="edp")
        before, after = found.baseline, found.best
        changes = (f"{after[key] / before[key] - 1:+.0%}" for key in ("energy", "latency", "score"))
        cores, ratio = (
            f"{before['cores']} to {after['cores']}",
            after["latency"] / found.bound["latency"],
        )
        print(f"| {name} | {cores} | {' | '.join(changes)} | {ratio:.2f}x |", flush=True)


if __name__ == "__main__":
    for table in (npu, loihi):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            table()
