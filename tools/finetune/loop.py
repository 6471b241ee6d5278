"""The loop of `nmc finetune`: train, compile, check on the samples held back, and keep the best."""

import hashlib
import io
import itertools
import math
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...dialects import nn
from ...dialects.arrays import Tensor
from ...dialects.neuron import Source
from ...dialects.text import to_text
from ...driver.api import Model, PathLike, Program
from ...support.diagnostics import NmcError, UsageError, log, quietly
from ...support.reading import reading
from ...support.writing import write_whole
from .anchors import Anchor, anchor_of
from .compiling import Compiled, Job
from .dataflow import torch
from .module import Trainable
from .objective import Activity, Objective
from .parameters import Arrays
from .samples import Samples
from .steps import Surrogate
from .twin import RESULT
from .writing_back import write_back

KEY = "finetuning"
"""In an artifact's manifest."""
_CHECKS = 16
# As shares of the run: until rounding is whole, until scales stay, and until pruning ends.
_HARDENING, _REFITTING, _PRUNING = 0.3, 0.4, 0.6
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 30, 400, 2000
_BATCH, _BATCH_VALUES = 64, 1 << 24
_CALIBRATION, _DRAWS = 256, 3
_PENALTY, _MARGIN = 4.0, 0.95
_LEAST_KEPT, _SHARPEST_CUT = 0.02, 0.65
X = os.environ


@dataclass(frozen=True)
class Settings:
    epochs: int | None
    learning_rate: float | None
    batch_size: int | None
    hold_back: float
    spikes: float | None
    synops: float | None
    cores: int | None
    seed: int
    device: str

    def __post_init__(self) -> None:
        for key in ("epochs", "batch_size", "cores"):
            if (value := getattr(self, key)) is not None and value < 1:
                raise UsageError(f"expected {key} of at least 1, found {value}")
        for key in ("hold_back", "spikes", "synops"):
            if (value := getattr(self, key)) is not None and not 0 < value < 1:
                raise UsageError(
                    f"expected {key} between 0 and 1, found {value}",
                    hint="it is a share: 0.5 is half",
                )
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise UsageError(f"expected a learning_rate above 0, found {self.learning_rate}")
        if not 0 <= self.seed < 2**32:
            raise UsageError(f"expected a seed from 0 to {2**32 - 1}, found {self.seed}")
        try:
            torch.zeros(1, device=self.device).cpu()
        except (RuntimeError, AssertionError, NotImplementedError, ImportError) as error:
            raise UsageError(
                f"torch cannot use the device '{self.device}': {str(error).splitlines()[0]}"
            ) from None


class Check(NamedTuple):
    """A program on the samples held back, after `step` of `steps`. Step 0 is calibration alone.

    Without labels, `accuracy` is the share of the float model's classes that it keeps.
    """

    step: int
    steps: int
    loss: float
    accuracy: float
    error: float
    """The squared difference of its results from the float model's, as a share of those."""
    spikes: float
    synops: float
    cores: int
    training_loss: float | None = None
    is_best: bool = True


class Finetuned(Program):
    """The best program that fine-tuning found."""

    def __init__(self, compiled: Compiled, curve: list[Check], entry: dict[str, Any]) -> None:
        program = compiled.program
        super().__init__(program.module, program.manifest | {KEY: entry}, compiled.job.config)
        self.curve, self._compiled = curve, compiled
        self.model: Model = compiled.job.model(compiled.arrays)
        """The float model that was compiled."""

    def write_back(self, module: Any) -> None:
        """Put the trained values into the torch module that the model was loaded from."""
        write_back(self._compiled.job, self._compiled.arrays, module)


class Finetuning:
    def __init__(
        self, job: Job, x: Any, labels: Any, settings: Settings, surrogate: Surrogate | None
    ) -> None:
        self.settings, self.surrogate = settings, surrogate
        self.samples = samples = Samples(job, x, labels, settings.hold_back, settings.seed)
        self.size = settings.batch_size or _batch_size(job, samples.steps)
        batches = -(-len(samples.training) // self.size)
        usual = min(max(_EPOCHS * batches, _FEWEST_STEPS), _MOST_STEPS)
        self.steps = settings.epochs * batches if settings.epochs else usual
        self.objective = Objective(
            job, samples.batch(samples.training[: self.size], settings.device)[0], samples.rows
        )
        if self.objective.is_silent and labels is None:
            raise NmcError(
                "the float model is silent on these inputs, so there is nothing to match",
                hint="check the inputs and --dt, or give labels",
            )
        self.calibrated = replace(
            job, calibration=job.calibration or samples.calibration(_CALIBRATION)
        )
        self.job = (
            self.calibrated
            if job.calibration or not job.is_over_time or not samples.is_binary or X.get("CAL")
            else job
        )
        self.curve: list[Check] = []
        self.kept = 1.0
        """The share of the weights that pruning has left."""

    def run(
        self, checkpoint: PathLike | None, progress: Callable[[Check], object] | None
    ) -> Finetuned:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            return self._run(checkpoint and Path(checkpoint), progress or (lambda check: None))  # pyright: ignore

    def _run(self, checkpoint: Path | None, progress: Callable[[Check], object]) -> Finetuned:
        settings, job = self.settings, self.job
        with quietly():
            best = self.calibrated.compile(job.first)
            module = Trainable(job, self.surrogate).to(settings.device)
        module.refits = False
        self.curve = [first := self._check(anchor_of(best, job.first, None), 0)]
        self._refuse_budgets(first)
        optimiser, stop = self._optimiser(module, first), None
        if checkpoint and checkpoint.exists():
            best = self._resume(checkpoint, module, optimiser) or best
        else:
            progress(first)
            self._compile(module.refit)
        done = self.curve[-1].step
        batches = itertools.islice(self.samples.shuffled(self.size, settings.seed), done, None)
        for end in sorted({math.ceil(self.steps * k / _CHECKS) for k in range(_CHECKS + 1)}):
            if end <= done:
                continue
            torch.manual_seed(settings.seed * (self.steps + 1) + end)
            activity = Activity(module.export()) if settings.spikes or settings.synops else None
            losses = [
                self._step(module, optimiser, next(batches), step, activity)
                for step in range(done, end)
            ]
            if not np.isfinite(losses).all():
                stop = f"the loss was not finite by step {end}"
                log.warning(
                    "warning: %s, so training stopped; the best result so far is kept", stop
                )
                break
            self._prune(module, end / self.steps)
            done, anchor = (
                end,
                self._compile(module.refit if end <= _REFITTING * self.steps else module.settle),
            )
            if anchor is None:
                continue
            check = self._check(anchor, end)._replace(training_loss=float(np.mean(losses)))
            self.curve.append(
                check := check._replace(is_best=self._rank(check) < self._rank(self._best))
            )
            best = anchor.compiled if check.is_best else best
            if checkpoint:
                self._store(checkpoint, module, optimiser, best)
            progress(check)
        return self._result(best, stop)

    @property
    def _best(self) -> Check:
        return next(check for check in reversed(self.curve) if check.is_best)

    def _compile(self, how: Callable[[], Anchor]) -> Anchor | None:
        """The target may refuse what training passes through, and take what it comes to."""
        try:
            return how()
        except NmcError as error:
            log.info("not compiled: %s", error.message)
            return None

    def _optimiser(self, module: Trainable, first: Check) -> Any:
        """Adam, with a rate for each parameter in proportion to its size."""
        job, given = self.job, self.settings.learning_rate
        sizes = {
            name: float(np.sqrt(np.mean(np.square(x[x != 0])))) if x.any() else 0
            for name, x in job.first.items()
        }
        weights = [
            size for name, size in sizes.items() if job.places[name].kind == "weight" and size
        ]
        usual = float(np.median(weights or [1]))
        for name, place in job.places.items():
            if place.kind == "decay":
                sizes[name] = max(1 - float(job.first[name].mean()), 0.01) / 2
            elif place.kind != "weight":
                sizes[name] = max(sizes[name], usual) / 4
        # The further the target is from the float model, the further the weights must go.
        is_changed = self.settings.spikes or self.settings.synops or self.settings.cores
        rate = given or float(
            np.clip(0.06 * math.sqrt(first.error), 0.015 if is_changed else 0.002, 0.03)
        )
        groups = zip(sizes.values(), module.own_parameters(), strict=True)
        return torch.optim.Adam(
            [{"params": [p], "peak": rate * (size or usual)} for size, p in groups], eps=1e-12
        )

    def _step(
        self,
        module: Trainable,
        optimiser: Any,
        chosen: Tensor,
        step: int,
        activity: Activity | None,
    ) -> float:
        batch, labels = self.samples.batch(chosen, self.settings.device)
        share, objective = step / self.steps, self.objective
        module.hardness = min(1, share / _HARDENING)
        found, taught = module.run(batch, layers=True), objective.teach(batch)
        loss = objective.loss(found, taught, batch, labels)
        if labels is None and activity is None:
            loss = loss + objective.layer_loss(found, taught, batch)
        if activity:
            counts, first = activity.of(found, batch), self.curve[0]
            for count, own, limit in zip(
                counts, (first.spikes, first.synops), self._limits(share), strict=True
            ):
                loss = loss + (_PENALTY * (count / own - _MARGIN * limit).relu() if limit else 0)
        optimiser.zero_grad()
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(module.parameters(), 1.0)
        if not torch.isfinite(loss + norm):
            return math.nan
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * min(
                20 * share + 0.05, (1 + math.cos(math.pi * share)) / 2
            )
        optimiser.step()
        return loss.item()

    def _limits(self, share: float) -> list[float | None]:
        """The shares of spikes and of operations to stay within by now."""
        reached = min(1, share / (0.75 * _PRUNING))
        return [limit and limit**reached for limit in (self.settings.spikes, self.settings.synops)]

    def _check(self, anchor: Anchor, step: int) -> Check:
        held, objective, totals = self.samples.held, self.objective, np.zeros(5)
        activity, draws = Activity(anchor), _DRAWS if anchor.job.config.varies else 1
        like = torch.zeros(0, device=self.settings.device)
        values = {name: anchor.held(name, like) for name in anchor.job.places}
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            # Every check meets the same chips.
            torch.manual_seed(2**40 + self.settings.seed)
            for chosen in np.array_split(held, -(-len(held) // (4 * self.size))):
                batch, labels = self.samples.batch(chosen, self.settings.device)
                taught = objective.teach(batch)
                classes = objective.scores(taught, batch).argmax(1) if labels is None else labels
                for _ in range(draws):
                    found = anchor.forward(values, batch, True)
                    right = (objective.scores(found, batch).argmax(1) == classes).float().mean()
                    figures = (
                        objective.loss(found, taught, batch, labels),
                        right,
                        objective.distance(found, taught, batch, RESULT),
                    )
                    totals += len(chosen) * np.array(
                        [*map(float, figures), *activity.of(found, batch).tolist()]
                    )
        loss, accuracy, *rest = (totals / (len(held) * draws)).tolist()
        return Check(
            step,
            self.steps,
            loss,
            round(accuracy, 6),
            *rest,
            anchor.compiled.program.manifest["resources"]["cores"],
        )

    def _excess(self, check: Check) -> tuple[int, float]:
        """By how far a program misses the cores, and then the activity, that were asked for."""
        first, asked = self.curve[0], self.settings
        pairs = (
            (asked.spikes, check.spikes, first.spikes),
            (asked.synops, check.synops, first.synops),
        )
        over = sum(max(0, now / before - limit) for limit, now, before in pairs if limit)
        return max(0, check.cores - (asked.cores or check.cores)), over

    def _rank(self, check: Check) -> tuple[Any, ...]:
        """Less is better. Among programs that keep calibration's accuracy, the loss decides."""
        loss = check.loss if math.isfinite(check.loss) else math.inf
        return self._excess(check), max(0, self.curve[0].accuracy - check.accuracy), loss

    def _refuse_budgets(self, first: Check) -> None:
        asked, job = self.settings, self.job
        for limit, count, what in (
            (asked.spikes, first.spikes, "spikes"),
            (asked.synops, first.synops, "synaptic operations"),
        ):
            if limit and not count:
                raise NmcError(
                    f"the model makes no {what} on {job.config.target.name}, so there are none to save"
                )
        if asked.cores and not first.cores:
            raise UsageError(f"{job.config.target.name} has no cores to prune for")
        if asked.cores and first.cores > asked.cores:
            masks = _largest(job, job.first, _LEAST_KEPT)
            with quietly():
                least = job.compile({k: v * masks.get(k, True) for k, v in job.first.items()})
            if (need := least.program.manifest["resources"]["cores"]) > asked.cores:
                raise NmcError(
                    f"with {1 - _LEAST_KEPT:.0%} of its weights pruned, the model still needs {need} cores, not {asked.cores}",
                    code="MAX_CORES_EXCEEDED",
                    hint="its neurons fill them; `nmc estimate` shows which layers'",
                )

    def _prune(self, module: Trainable, share: float) -> None:
        """Drop more of the smallest weights, if the last check took too many cores or operations."""
        last, first, asked, cut = self.curve[-1], self.curve[0], self.settings, 1.0
        if asked.cores and last.cores > asked.cores:
            cut = min(0.9, asked.cores / last.cores)
        if (limit := self._limits(share)[1]) and (share <= _PRUNING or self._excess(last)[1]):
            cut = min(cut, _MARGIN * limit * first.synops / last.synops)
        if cut < 1:
            self.kept = max(self.kept * max(cut, _SHARPEST_CUT), _LEAST_KEPT)
            values = {name: value.detach().cpu().numpy() for name, value in module.values().items()}
            module.prune(_largest(self.job, values, self.kept))

    def _identity(self) -> str:
        job, settings = self.job, replace(self.settings, device="cpu")
        parts = (
            to_text(job.module),
            job.places,
            job.config,
            settings,
            self.samples.digest(),
            [a.values.tobytes() for a in job.calibration.values()],
        )
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def _store(self, path: Path, module: Trainable, optimiser: Any, best: Compiled) -> None:
        trained = {name: torch.from_numpy(x.copy()) for name, x in best.arrays.items()}
        state = {
            "job": self._identity(),
            "module": module.state_dict(),
            "optimiser": optimiser.state_dict(),
            "curve": [tuple(check) for check in self.curve],
            "best": trained if self._best.step else None,
            "kept": self.kept,
        }
        torch.save(state, buffer := io.BytesIO())
        write_whole(path, buffer.getvalue())

    def _resume(self, path: Path, module: Trainable, optimiser: Any) -> Compiled | None:
        hint = "delete it to start again"
        with reading(path):
            data = io.BytesIO(path.read_bytes())
        try:
            is_own = (state := torch.load(data, "cpu", weights_only=True))[
                "job"
            ] == self._identity()
        except Exception:
            raise NmcError(
                "this is no checkpoint of nmc's, or it is damaged", str(path), hint=hint
            ) from None
        if not is_own:
            raise NmcError(
                "this checkpoint is of another model, other data or other options",
                str(path),
                hint=hint,
            )
        module.load_state_dict(state["module"])
        optimiser.load_state_dict(state["optimiser"])
        self.curve, self.kept = [Check(*row) for row in state["curve"]], state["kept"]
        with quietly():
            return state["best"] and self.job.compile(
                {k: v.numpy() for k, v in state["best"].items()}
            )

    def _result(self, best: Compiled, stop: str | None) -> Finetuned:
        check, first, asked = self._best, self.curve[0], self.settings
        if self._excess(check)[0]:
            raise NmcError(
                f"pruning brought the model to {check.cores} cores, not {asked.cores}",
                code="MAX_CORES_EXCEEDED",
                hint="give it more epochs",
            )
        if self._excess(check)[1]:
            log.warning(
                "warning: the best result makes %.0f%% of the spikes and %.0f%% of the synaptic operations, which is more than was asked for",
                100 * check.spikes / (first.spikes or 1),
                100 * check.synops / (first.synops or 1),
            )
        entry = {
            "settings": {k: v for k, v in asdict(asked).items() if v is not None and k != "device"},
            "labelled": self.samples.labels is not None,
            "samples": len(self.samples.training),
            "held_back": len(self.samples.held),
            "best_step": check.step,
            "stopped": stop,
            "curve": [each._asdict() for each in self.curve if math.isfinite(each.loss)],
        }
        return Finetuned(best, self.curve, entry)


def _batch_size(job: Job, steps: int) -> int:
    """As many samples as keep what is held for the backward pass within bounds."""
    ops = list(job.module.walk())
    held = sum(op.size for op in ops if isinstance(op, Source))
    held += sum(
        math.prod(nn.shape_of(op.results[0])) for op in ops if op.name in ("ssm.neurons", "nn.relu")
    )
    return min(max(_BATCH_VALUES // (steps * max(held, 1)), 4), _BATCH)


def _largest(job: Job, arrays: Arrays, share: float) -> Arrays:
    """Masks that keep this share of the model's weights. Large layers lose more than small ones."""
    names = [name for name, place in job.places.items() if place.kind == "weight"]
    sizes = {name: abs(arrays[name]) / (np.linalg.norm(arrays[name]) or 1) for name in names}
    count = max(1, round(share * sum(np.count_nonzero(job.first[name]) for name in names)))
    least = np.sort(np.concatenate([size.ravel() for size in sizes.values()]))[-count]
    return {name: (size >= least) & (size > 0) for name, size in sizes.items()}
