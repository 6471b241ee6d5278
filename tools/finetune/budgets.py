"""Keeping to a share of the spikes and synaptic operations, and to a number of cores."""

from dataclasses import dataclass

import numpy as np

from ...support.diagnostics import NmcError, UsageError, log, quietly
from .compiling import Job
from .dataflow import Value
from .parameters import Arrays
from .settings import Check, Settings

# As a share of the run: when the limits are whole.
_REACHED = 0.45
# Training aims a little below a limit, since other samples are not quite like its own.
_PENALTY, _MARGIN = 2.0, 0.95
_LEAST_KEPT, _SHARPEST_CUT = 0.02, 0.65
# Small weights are missed less than spikes, so pruning brings this power of a saving.
_BY_PRUNING = 0.85
_CODE = "MAX_CORES_EXCEEDED"


@dataclass
class Budget:
    """Shares are of what the `first` check counted."""

    job: Job
    asked: Settings
    first: Check
    kept: float = 1.0
    """The share of the weights that pruning has left."""

    def refuse_if_hopeless(self) -> None:
        asked, first, target = self.asked, self.first, self.job.config.target.name
        if (asked.spikes and not first.spikes) or (asked.synops and not first.synops):
            raise NmcError(f"the model makes no spikes on {target}, so there are none to save")
        if asked.cores and not first.cores:
            raise UsageError(f"{target} has no cores to prune for")
        if asked.cores and first.cores > asked.cores:
            masks = self._largest(self.job.first, _LEAST_KEPT)
            with quietly():
                least = self.job.compile(
                    {k: v * masks.get(k, 1) for k, v in self.job.first.items()}
                )
            if least.cores > asked.cores:
                raise NmcError(
                    f"with {1 - _LEAST_KEPT:.0%} of its weights pruned, the model still needs "
                    f"{least.cores} cores, not {asked.cores}",
                    code=_CODE,
                    hint="its neurons fill them; `nmc estimate` shows of which layers",
                )

    def _limits(self, progress: float) -> list[float | None]:
        """The spikes and the operations to stay within by now."""
        pairs = (self.asked.spikes, self.first.spikes), (self.asked.synops, self.first.synops)
        reached = min(1, progress / _REACHED)
        return [share and count * (_MARGIN * share) ** reached for share, count in pairs]

    def penalty(self, counts: Value, progress: float) -> Value:
        pairs = zip(counts, self._limits(progress), strict=True)
        return _PENALTY * sum((count / limit - 1).relu() for count, limit in pairs if limit)

    def masks(self, last: Check, arrays: Arrays, progress: float) -> Arrays:
        """The weights to keep, if the `last` check took more cores or operations than it should."""
        cut, cores, limit = 1.0, self.asked.cores, self._limits(progress)[1]
        if cores and last.cores > cores:
            cut = min(0.9, cores / last.cores)
        # The penalty cannot lessen the operations that inputs cause.
        if limit and _MARGIN * last.synops > limit:
            cut = min(cut, limit / last.synops)
        if limit:
            cut = min(cut, (limit / self.first.synops) ** _BY_PRUNING / self.kept)
        if cut >= 1:
            return {}
        self.kept = max(self.kept * max(cut, _SHARPEST_CUT), _LEAST_KEPT)
        return self._largest(arrays, self.kept)

    def _largest(self, arrays: Arrays, share: float) -> Arrays:
        """Masks that keep this share of the weights. Large layers lose more than small ones."""
        names = [name for name, place in self.job.places.items() if place.kind == "weight"]
        sizes = {name: abs(arrays[name]) / (np.linalg.norm(arrays[name]) or 1) for name in names}
        count = max(1, round(share * sum(np.count_nonzero(self.job.first[name]) for name in names)))
        least = np.sort(np.concatenate([size.ravel() for size in sizes.values()]))[-count]
        return {name: (size >= least) & (size > 0) for name, size in sizes.items()}

    def excess(self, check: Check) -> tuple[int, float]:
        """By how far a program misses the cores, and then the shares, that were asked for."""
        first, asked = self.first, self.asked
        pairs = (
            (asked.spikes, check.spikes, first.spikes),
            (asked.synops, check.synops, first.synops),
        )
        over = sum(max(0, now / before - share) for share, now, before in pairs if share)
        return max(0, check.cores - (asked.cores or check.cores)), over

    def judge(self, best: Check) -> None:
        cores, activity = self.excess(best)
        if cores:
            message = f"pruning brought the model to {best.cores} cores, not {self.asked.cores}"
            raise NmcError(message, code=_CODE, hint="give it more epochs")
        if activity:
            log.warning(
                "warning: the best result makes %.0f%% of the spikes and %.0f%% of the synaptic "
                "operations, which is more than was asked for; give it more epochs",
                100 * best.spikes / (self.first.spikes or 1),
                100 * best.synops / (self.first.synops or 1),
            )
