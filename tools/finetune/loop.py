"""The loop of `nmc finetune`: train, compile, check on the samples held back, and keep the best."""

import hashlib
import itertools
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...dialects.arrays import Tensor
from ...dialects.text import to_text
from ...driver.api import Model, Program
from ...support.diagnostics import NmcError, UsageError, log, quietly
from . import defaults
from .anchors import Anchor
from .budgets import Budget
from .checkpoints import Checkpoint
from .compiling import Compiled, Job
from .dataflow import torch
from .module import Trainable, anchor_of, as_arrays
from .objective import Activity, Objective
from .samples import Samples
from .settings import FINETUNING, Check, Settings
from .steps import Surrogate
from .writing_back import write_back

_CHECKS = 16
# For this share of a run, rounding comes in by degrees and the target's scales follow the weights.
_TIGHTENING = 0.25
_CALIBRATION, _DRAWS = 256, 3


class Finetuned(Program):
    """The best program that fine-tuning found."""

    def __init__(self, compiled: Compiled, curve: list[Check], entry: dict[str, Any]) -> None:
        program, job = compiled.program, compiled.job
        super().__init__(program.module, program.manifest | {FINETUNING: entry}, job.config)
        self.source, self.curve, self._compiled = dict(job.source.source), curve, compiled
        self.model: Model = job.model(compiled.arrays)
        """The float model that was compiled."""
        shapes, axes = {port.name: port.shape for port in job.runner.inputs}, 1 + job.is_over_time
        self.calibration = {
            name: array.values.reshape(*array.values.shape[:axes], *shapes[name])
            for name, array in job.calibration.items()
        } or None
        """The samples that it was compiled with, if any."""

    def write_back(self, module: Any) -> None:
        """Put the trained values into the torch module that the model was loaded from."""
        write_back(self._compiled.job, self._compiled.arrays, module)


class Finetuning:
    """One run. Making it checks the request, and measures calibration alone."""

    def __init__(self, job: Job, x: Any, labels: Any, settings: Settings, device: str) -> None:
        self.settings, self.device = settings, _usable(device)
        self.samples = samples = Samples(job, x, labels, settings.hold_back, settings.seed)
        self.size = settings.batch_size or defaults.batch_size(job, samples.steps)
        sample = samples.batch(samples.training[: self.size], device)[0]
        self.objective = Objective(job, sample, samples.rows)
        if self.objective.is_silent and labels is None:
            message = "the float model is silent on these inputs, so there is nothing to match"
            raise NmcError(message, hint="check the inputs and --dt, or give labels")
        calibrated = replace(job, calibration=job.calibration or samples.calibration(_CALIBRATION))
        self.best = calibrated.compile(job.first)
        first = self._check(anchor := anchor_of(self.best, job.first, 1.0))
        # Rounding to suit the data would undo some of the training, and spikes need no range.
        self.job = job if job.is_over_time and samples.is_binary and anchor.grids else calibrated
        self.distance = defaults.way_to_go(job, first.distance, settings.has_budget)
        batches = -(-len(samples.training) // self.size)
        self.steps = batches * (settings.epochs or 0) or defaults.steps(batches, self.distance)
        self.curve = [first._replace(steps=self.steps)]
        self.budget = Budget(self.job, settings, first)
        self.budget.refuse_if_hopeless()

    def run(
        self, surrogate: Surrogate | None, path: Path | None, progress: Callable[[Check], object]
    ) -> Finetuned:
        checkpoint = path and Checkpoint(path, self._identity())
        state, seed = checkpoint and checkpoint.read(), self.settings.seed
        with quietly():
            module = Trainable(self.job, surrogate or 1.0).to(self.device)
        module.refits, optimiser = False, self._optimiser(module)
        batches = self.samples.shuffled(self.size, seed)
        if not surrogate and self.job.is_over_time:
            torch.default_generator.manual_seed(seed)
            trials = self.samples.shuffled(self.size, seed)
            some = [self.samples.batch(next(trials), self.device) for _ in range(4)]
            module.anchor.use_surrogate(defaults.surrogate_height(module, self.objective, some))
        if state:
            self._resume(state, module, optimiser)
        else:
            _attempt(module.refit)
        progress(self.curve[-1])
        done = self.curve[-1].step
        batches = itertools.islice(batches, done, None)
        ends = {math.ceil(self.steps * k / _CHECKS) for k in range(_CHECKS + 1)}
        for end in sorted(end for end in ends if end > done):
            # Seeded anew, so that a run which went on from a checkpoint draws the same chips.
            torch.default_generator.manual_seed(seed * (self.steps + 1) + end)
            activity = Activity(module.anchor) if self.settings.has_budget else None
            losses: list[float] = []
            for step in range(done, end):
                losses.append(self._step(module, optimiser, next(batches), step, activity))
                if not math.isfinite(losses[-1]):
                    return self._result(f"the loss was not finite at step {step + 1}")
            done = end
            if self._conclude(module, optimiser, end, float(np.mean(losses))):
                if checkpoint:
                    checkpoint.write(self._state(module, optimiser))
                progress(self.curve[-1])
        return self._result(None)

    def _optimiser(self, module: Trainable) -> Any:
        rate = self.settings.learning_rate or defaults.learning_rate(self.distance)
        pairs = zip(module.own_parameters(), defaults.sizes(self.job), strict=True)
        return torch.optim.Adam(
            [{"params": [x], "peak": rate * size} for x, size in pairs], eps=1e-12
        )

    def _step(
        self,
        module: Trainable,
        optimiser: Any,
        chosen: Tensor,
        step: int,
        activity: Activity | None,
    ) -> float:
        batch, labels = self.samples.varied(chosen, self.device)
        progress, objective = step / self.steps, self.objective
        module.hardness = min(1, progress / _TIGHTENING)
        found, taught = module.run(batch, layers=True), objective.teach(batch)
        loss = objective.loss(found, taught, batch, labels)
        if activity:
            loss = loss + self.budget.penalty(activity.of(found, batch), progress)
        elif labels is None or progress < _TIGHTENING:
            loss = loss + objective.layer_loss(found, taught, batch)
        optimiser.zero_grad()
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(module.parameters(), 1.0)
        share = min(20 * progress + 0.05, (1 + math.cos(math.pi * progress)) / 2)
        for group in optimiser.param_groups:
            group["lr"] = share * group["peak"]
        optimiser.step()
        return loss.item() if torch.isfinite(norm) else math.nan

    def _conclude(self, module: Trainable, optimiser: Any, step: int, loss: float) -> bool:
        """Prune, compile and check. Gives whether the target took the network."""
        progress = step / self.steps
        module.prune(self.budget.masks(self.curve[-1], as_arrays(module.values()), progress))
        # Adam's mean square of each gradient says which weights the loss is sensitive to.
        states: list[Any] = [optimiser.state.get(each) for each in module.own_parameters()]
        pairs = zip(self.job.places, states, strict=True)
        refit = partial(module.refit, {name: own["exp_avg_sq"] for name, own in pairs if own})
        is_tightening = progress < _TIGHTENING + 0.5 / _CHECKS
        if (anchor := _attempt(refit if is_tightening else module.settle)) is None:
            return False
        check = self._check(anchor)._replace(step=step, steps=self.steps, training_loss=loss)
        is_best = self._rank(check) < self._rank(self._best_check)
        self.curve.append(check._replace(is_best=is_best))
        self.best = anchor.compiled if is_best else self.best
        return True

    @property
    def _best_check(self) -> Check:
        return next(check for check in reversed(self.curve) if check.is_best)

    def _rank(self, check: Check) -> tuple[Any, ...]:
        """Less is better. Among programs that keep calibration's accuracy, the loss decides."""
        loss = check.loss if math.isfinite(check.loss) else math.inf
        return self.budget.excess(check), max(0, self.curve[0].accuracy - check.accuracy), loss

    def _check(self, anchor: Anchor) -> Check:
        held, objective, totals = self.samples.held, self.objective, np.zeros(5)
        activity, draws = Activity(anchor), _DRAWS if anchor.job.config.varies else 1
        values = {name: anchor.held(name, self.device) for name in anchor.job.places}
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            # Every check meets the same chips.
            torch.default_generator.manual_seed(2**40 + self.settings.seed)
            for chosen in np.array_split(held, -(-len(held) // (8 * self.size))):
                batch, labels = self.samples.batch(chosen, self.device)
                taught = objective.teach(batch)
                classes = objective.scores(taught, batch).argmax(1) if labels is None else labels
                for _ in range(draws):
                    found = anchor.forward(values, batch, True)
                    right = (objective.scores(found, batch).argmax(1) == classes).float().mean()
                    loss, distance = (
                        objective.loss(found, taught, batch, x) for x in (labels, None)
                    )
                    figures = loss, right, distance, *activity.of(found, batch)
                    totals += len(chosen) * np.array(list(map(float, figures)))
        loss, accuracy, distance, spikes, synops = (totals.clip(0) / (len(held) * draws)).tolist()
        return Check(
            0, 0, loss, round(accuracy, 6), distance, spikes, synops, anchor.compiled.cores
        )

    def _identity(self) -> str:
        job, data = self.job, [array.values.tobytes() for array in self.job.calibration.values()]
        target = job.config.target.model_dump_json()
        request = target, job.config.opt_level, job.config.approximate, job.config.options
        parts = to_text(job.module), job.places, request, self.settings, self.samples.digest(), data
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def _state(self, module: Trainable, optimiser: Any) -> dict[str, Any]:
        best = {name: torch.from_numpy(x.copy()) for name, x in self.best.arrays.items()}
        return {
            "module": module.state_dict(),
            "optimiser": optimiser.state_dict(),
            "curve": [tuple(check) for check in self.curve],
            "best": best if self._best_check.step else None,
            "kept": self.budget.kept,
        }

    def _resume(self, state: dict[str, Any], module: Trainable, optimiser: Any) -> None:
        module.load_state_dict(state["module"])
        optimiser.load_state_dict(state["optimiser"])
        self.curve, self.budget.kept = [Check(*row) for row in state["curve"]], state["kept"]
        if state["best"]:
            with quietly():
                self.best = self.job.compile(as_arrays(state["best"]))

    def _result(self, stop: str | None) -> Finetuned:
        if stop:
            log.warning("warning: %s, so training stopped; the best result so far is kept", stop)
        self.budget.judge(best := self._best_check)
        entry = {
            "settings": {key: x for key, x in asdict(self.settings).items() if x is not None},
            "labelled": self.samples.labels is not None,
            "samples": len(self.samples.training),
            "held_back": len(self.samples.held),
            "best_step": best.step,
            "stopped": stop,
            "curve": [check._asdict() for check in self.curve if math.isfinite(check.loss)],
        }
        return Finetuned(self.best, self.curve, entry)


def _usable(device: str) -> str:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(f"torch cannot use the device '{device}': {cause}") from None
    return device


def _attempt(compile: Callable[[], Anchor]) -> Anchor | None:
    """The target may refuse what training passes through, and take what it comes to."""
    try:
        return compile()
    except NmcError as error:
        log.warning("warning: a check is left out, since %s", error.message)
        return None
