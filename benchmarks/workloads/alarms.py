"""What it costs a Loihi 2 program to watch for states that leave their range."""

from functools import partial
from unittest.mock import patch

import harness

import nmc
from nmc.dialects.loihi.neurons import Cuba
from nmc.support.diagnostics import quietly

from . import cnn, recurrent

TITLE = "Watching ranges on Loihi 2"


def measure(rounds):
    for name, model, x in (
        ("recurrent", recurrent.model, lambda: recurrent.inputs(1)),
        ("CNN", cnn.model, lambda: cnn.inputs()[:4]),
    ):
        module, given = nmc.compile(model(), "loihi2").module, x()
        watched, unwatched = (partial(nmc.Model(module).run, given) for _ in range(2))
        with quietly():
            with patch.object(Cuba, "FAULTS", ()):
                plain = unwatched()
            check = harness.compare(watched(), plain, tolerance=0)
            times = harness.best_of(rounds, harness.timed(unwatched), harness.timed(watched))
        yield harness.row(f"{TITLE}, {name}", "not watching", *times, len(given), check)
