"""Beam search: agents propose changes to the best trials so far, a round at a time.

A round depends only on the seed and the rounds before it. So the result is the same however many
workers there are, and after a run has been resumed.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...backends.search_space import SearchSpace
from .trials import OBJECTIVES, Candidate, Outcome, Proposal, Trial

ROUND, BEAM = 4, 4


@dataclass(frozen=True)
class Situation:
    """What an agent knows at the start of a round."""

    space: SearchSpace
    objective: str
    trials: Sequence[Trial]
    seed: int

    @property
    def beam(self) -> list[Trial]:
        return best_first(self.trials)[:BEAM] or [self.trials[0]]

    def candidate_of(self, trial: Trial) -> Candidate:
        """With the choices that the default made written out."""
        candidate = trial.proposal.candidate or Candidate()
        return candidate if trial.number else Candidate(self.space.usual)

    def generator(self, slot: int = ROUND) -> np.random.Generator:
        return np.random.default_rng([self.seed, len(self.trials), slot])


class Agent(ABC):
    name: str

    @abstractmethod
    def propose(self, situation: Situation, slots: Sequence[int]) -> Sequence[Proposal]:
        """One proposal for each of these places in the round, or fewer once all has been tried."""


@dataclass(frozen=True)
class Goal:
    objective: str = "latency"
    min_accuracy: float | None = None

    def judge(self, outcome: Outcome) -> tuple[Outcome, float | None]:
        if not outcome.correct:
            return outcome, None
        accuracy = outcome.metrics.get("accuracy", 1.0)
        if self.min_accuracy is not None and accuracy < self.min_accuracy:
            error = f"its accuracy of {accuracy:.1%} is below the floor of {self.min_accuracy:.1%}"
            return replace(outcome, error=error), None
        return outcome, math.prod(outcome.metrics[key] for key in OBJECTIVES[self.objective])


def best_first(trials: Sequence[Trial]) -> list[Trial]:
    """Among equals the earlier wins, so the default gives way only to something better."""
    scored = [(trial.score, trial.number, trial) for trial in trials if trial.score is not None]
    return [trial for *_, trial in sorted(scored, key=lambda entry: entry[:2])]


def search(
    situation: Situation,
    goal: Goal,
    agents: Sequence[Agent],
    evaluate: Callable[[Sequence[Candidate]], Iterator[Outcome]],
    budget: int,
) -> Iterator[Trial]:
    """Go on from `situation`, which holds at least the default, until `budget` more are tried."""
    trials = list(situation.trials)
    known = {situation.candidate_of(t).key: t.outcome for t in trials if t.proposal.candidate}
    while len(trials) <= budget:
        done = (len(trials) - 1) % ROUND
        start = replace(situation, trials=trials[: len(trials) - done])
        slots = range(done, min(ROUND, done + budget + 1 - len(trials)))
        proposed: dict[int, tuple[str, Proposal]] = {}
        for index, agent in enumerate(agents):
            own = [s for s in slots if (len(start.trials) - 1 + s) % len(agents) == index]
            answers = agent.propose(start, own) if own else ()
            proposed |= {slot: (agent.name, x) for slot, x in zip(own, answers, strict=False)}
        if not proposed:
            return
        ordered = [proposed[slot] for slot in sorted(proposed)]
        wanted = {x.candidate.key: x.candidate for _, x in ordered if x.candidate}
        fresh = evaluate([candidate for key, candidate in wanted.items() if key not in known])
        for name, proposal in ordered:
            outcome = Outcome(error=proposal.error)
            if proposal.candidate:
                if (key := proposal.candidate.key) not in known:
                    known[key] = next(fresh)
                outcome = known[key]
            trials.append(Trial(len(trials), name, proposal, *goal.judge(outcome)))
            yield trials[-1]
