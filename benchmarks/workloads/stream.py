"""A closed loop, which feeds one step at a time, against one run over the same steps."""

import harness
import numpy as np

import nmc

from . import recurrent

TITLE = "Recurrent LIF, a step at a time"


def measure(rounds):
    x = recurrent.inputs(1)[0]
    for target, dtype in (("cpu", np.uint8), ("cpu", np.float32), ("loihi2", np.uint8)):
        program, whole = nmc.compile(recurrent.model(), target), np.tile(x, (10, 1)).astype(dtype)
        steps, stream = [step[None] for step in whole], program.stream()

        def ours(stream=stream, steps=steps):
            stream.reset()
            return [*map(stream.feed, steps), stream.flush()]

        def peer(program=program, whole=whole):
            return program.run(whole)

        check = harness.compare(np.concatenate(ours()), peer(), tolerance=0)
        times = harness.best_of(rounds, harness.timed(peer), harness.timed(ours))
        yield harness.row(f"{TITLE}, `{target}`, {dtype.__name__}", "One run", *times, 1, check)
