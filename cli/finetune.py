"""The `nmc finetune` command."""

import json
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from . import options as flags

if TYPE_CHECKING:
    from ..tools.finetune.settings import Check

_TRAINING: dict[str, Any] = {"rich_help_panel": "Training"}
_BUDGETS: dict[str, Any] = {"rich_help_panel": "Budgets"}


def finetune(
    model: flags.ModelPath,
    target: flags.TargetName,
    input: flags.InputPath,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The artifact.")],
    labels: Annotated[
        Path | None, Option(metavar="L", help="Each sample's class. Without, match the model.")
    ] = None,
    epochs: Annotated[
        int | None, Option(metavar="N", help="By default, as the loss needs.", **_TRAINING)
    ] = None,
    learning_rate: Annotated[
        float | None, Option(metavar="F", help="As a share of a weight's size.", **_TRAINING)
    ] = None,
    batch_size: Annotated[
        int | None, Option(metavar="N", help="By default, up to 64.", **_TRAINING)
    ] = None,
    hold_back: Annotated[
        float | None, Option(metavar="F", help="The share of samples to choose by.", **_TRAINING)
    ] = None,
    also: Annotated[
        list[str] | None, Option(metavar="WHAT", help="decays or thresholds.", **_TRAINING)
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Of the training.", **_TRAINING)] = 0,
    device: Annotated[str, Option(metavar="NAME", help="As torch names it.", **_TRAINING)] = "cpu",
    spikes: Annotated[
        float | None, Option(metavar="F", help="The share of spikes to keep.", **_BUDGETS)
    ] = None,
    synops: Annotated[
        float | None, Option(metavar="F", help="The same of synaptic operations.", **_BUDGETS)
    ] = None,
    cores: Annotated[int | None, Option(metavar="N", help="Prune to fit.", **_BUDGETS)] = None,
    as_json: flags.Json = False,
    *,
    lowering: flags.Compiling,
    imports: flags.Imports,
) -> None:
    """Train a model through its target, and write the artifact that does best."""
    from ..artifact.folder import check_replaceable
    from ..support.plugins import require
    from ..tools import finetune as training
    from ..tools.finetune.settings import FINETUNING
    from . import summaries

    require("torch", "torch")
    check_replaceable(output, model)
    loaded, checkpoint = imports.load(model, input), Path(f"{output.resolve()}.checkpoint")
    try:
        program = training.finetune(
            loaded,
            target,
            lowering.read(input, loaded),
            labels=labels,
            epochs=epochs,
            learning_rate=learning_rate,
            batch_size=batch_size,
            hold_back=hold_back,
            also=also or (),
            spikes=spikes,
            synops=synops,
            cores=cores,
            seed=seed,
            device=device,
            checkpoint=checkpoint,
            progress=partial(_show_progress, labels is not None),
            **lowering.arguments(loaded),
        )
    except KeyboardInterrupt:
        if checkpoint.exists():
            print(f"the same command goes on from {checkpoint}", file=sys.stderr)
        raise
    program.save(output)
    checkpoint.unlink(missing_ok=True)
    entry = program.manifest[FINETUNING]
    text = f"{summaries.compiled(program.manifest)}\n{_summary(entry)}"
    print(json.dumps(entry, indent=2) if as_json else text)


def _measure(labelled: bool) -> str:
    return "accuracy" if labelled else "same class"


def _show_progress(labelled: bool, check: "Check") -> None:
    said = f"loss {check.loss:.4g}, {_measure(labelled)} {check.accuracy:.1%}"
    said += ", calibrated alone" if not check.step else ", the best so far" * check.is_best
    print(f"[{check.step}/{check.steps}] {said}", file=sys.stderr)


def _summary(entry: Mapping[str, Any]) -> str:
    from ..support.formatting import table

    best = next(check for check in entry["curve"] if check["step"] == entry["best_step"])
    rows = [
        [
            name,
            f"{x['loss']:.4g}",
            f"{x['accuracy']:.1%}",
            *(f"{x[k]:,.0f}" for k in ("spikes", "synops", "cores")),
        ]
        for name, x in (("calibrated", entry["curve"][0]), ("fine-tuned", best))
    ]
    head = [
        f"{entry['held_back']} held back",
        "loss",
        _measure(entry["labelled"]),
        "spikes",
        "synops",
        "cores",
    ]
    unchanged = "\nno training did better than calibration, so the artifact is the calibrated one"
    return table([head, *rows]) + unchanged * (not entry["best_step"])
