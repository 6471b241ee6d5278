"""How the search of `nmc tune` went."""

import math
from pathlib import Path

from ..tune.folder import LOG, read_run
from ..tune.search import best_first
from ..tune.trials import read_log
from .markup import Markup, legend, note, section, svg, table, tag, tiles, tooltip

_WIDTH, _HEIGHT, _LEFT, _MARGIN = 720, 240, 70, 16
# Worse candidates are drawn at the top, so that they do not flatten the rest.
_WORST_SHOWN = 2


def tuning_sections(folder: Path) -> list[Markup]:
    trials = read_log(folder / LOG)
    if not (ranked := best_first(trials)):
        return []
    objective = str(read_run(folder).get("objective"))
    scores = {trial.number: trial.score for trial in trials if trial.score is not None}
    low, first = min(scores.values()), next(iter(scores.values()))
    high = min(max(scores.values()), _WORST_SHOWN * first)

    def x(number: int) -> float:
        return _LEFT + (_WIDTH - _LEFT - _MARGIN) * number / max(1, len(trials) - 1)

    def y(score: float) -> float:
        share = (min(score, high) - low) / ((high - low) or 1)
        return _HEIGHT - 2 * _MARGIN - (_HEIGHT - 4 * _MARGIN) * share

    path, best, marks = f"M{x(0):g} {y(first):g}", math.inf, list[Markup]()
    for trial in trials:
        score = scores.get(trial.number)
        if score is not None and score < best:
            path, best = f"{path}H{x(trial.number):g}V{y(score):g}", score
        said = trial.outcome.error or f"{objective} {score:.6g}"
        lines = filter(None, (f"{trial.number}, {trial.agent}: {said}", trial.proposal.plan))
        at = {"cx": x(trial.number), "cy": _MARGIN / 2 if score is None else y(score)}
        colour = "lost" if score is None else "extra"
        marks.append(tag("circle", tooltip(*lines), r=3, class_=f"head {colour}", **at))
    labels = [(f"{score:.4g}", _LEFT / 2, y(score) + 4) for score in (low, high)]
    labels += [(str(number), x(number), _HEIGHT - 8) for number in (0, len(trials) - 1)]
    plot = svg(
        _WIDTH,
        _HEIGHT,
        f"The {objective} of each candidate",
        tag("path", d=f"{path}H{x(len(trials) - 1):g}", class_="line edge"),
        *marks,
        *(tag("text", text, x=left, y=top, class_="small") for text, left, top in labels),
    )
    chosen = ranked[0].proposal.candidate or trials[0].proposal.candidate
    rows = [(key, str(value)) for key, value in chosen.options.items()] if chosen else []
    figures = tiles(
        (f"{1 - low / (first or 1):.1%}", f"lower {objective}"),
        (len(trials) - 1, "candidates"),
        (len(trials) - len(scores), "failed"),
    )
    return [
        section(
            "tuning",
            "Tuning",
            figures,
            plot,
            legend(("extra", "a candidate"), ("lost", "a failed one")),
            note("Candidate 0 is the default, and the line is the best so far."),
            table(("option", "best"), rows) if rows else "",
        )
    ]
