"""The report's curve of fine-tuning."""

from collections.abc import Mapping, Sequence
from typing import Any

from .markup import Markup, amount, legend, note, section, svg, tag, tiles, tooltip

_WIDTH, _HEIGHT, _LEFT, _MARGIN = 720, 240, 70, 16


def finetuning_section(entry: Mapping[str, Any]) -> Markup:
    curve: Sequence[Mapping[str, Any]] = entry["curve"]
    first, best = curve[0], next(check for check in curve if check["step"] == entry["best_step"])
    measure = "accuracy" if entry["labelled"] else "same class"
    losses = [x[key] for x in curve for key in ("loss", "training_loss") if x[key] is not None]
    low, high = min(losses), max(losses)

    def x(step: int) -> float:
        return _LEFT + (_WIDTH - _LEFT - _MARGIN) * step / max(1, first["steps"])

    def y(loss: float) -> float:
        return _HEIGHT - 2 * _MARGIN - (_HEIGHT - 3 * _MARGIN) * (loss - low) / ((high - low) or 1)

    def line(key: str, colour: str) -> Markup:
        points = (f"{x(c['step']):g},{y(c[key]):g}" for c in curve if c[key] is not None)
        return tag("polyline", points=" ".join(points), class_=f"line {colour}")

    marks = [
        tag(
            "circle",
            tooltip(
                f"step {check['step']}: loss {check['loss']:.4g}, {measure} {check['accuracy']:.1%}"
            ),
            cx=x(check["step"]),
            cy=y(check["loss"]),
            r=5 if check is best else 3,
            class_=f"head {'lost' if check is best else 'extra'}",
        )
        for check in curve
    ]
    labels = [(f"{loss:.3g}", _LEFT / 2, y(loss) + 4) for loss in (low, high)]
    labels += [(str(step), x(step), _HEIGHT - 8) for step in (0, first["steps"])]
    texts = (tag("text", text, x=left, y=top, class_="small") for text, left, top in labels)
    lines = line("training_loss", "same"), line("loss", "extra")
    stopped = f" Training stopped early, as {entry['stopped']}." * bool(entry["stopped"])
    return section(
        "finetuning",
        "Fine-tuning",
        tiles(
            (f"{first['accuracy']:.1%}", f"{measure}, calibrated"),
            (f"{best['accuracy']:.1%}", f"{measure}, fine-tuned"),
            (amount(first["synops"]), "synaptic operations, calibrated"),
            (amount(best["synops"]), "synaptic operations, fine-tuned"),
        ),
        svg(_WIDTH, _HEIGHT, "The loss at each check", *lines, *marks, *texts),
        legend(("same", "in training"), ("extra", "held back"), ("lost", "the artifact")),
        note(
            f"The loss after each part of the training on {entry['samples']:,} samples. The "
            f"figures are for the {entry['held_back']:,} held back, and step 0 is calibration "
            f"alone.{stopped}"
        ),
    )
