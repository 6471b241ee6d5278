"""Warning that a layer left the range of its numbers, in a way that can change a result."""

from contextvars import ContextVar, Token

from ...dialects.arrays import Tensor
from ...dialects.neuron import NetworkOp, Population
from ...support.diagnostics import log

LAST_TICK = 2**24
"""A tick's code is this less the tick, so that the first is the greatest, and 0 means none."""
_listener = ContextVar["Alarms | None"]("alarms", default=None)


class Alarms:
    """Warns once for each layer, of the runs within its `with` blocks.

    The compiler's own runs, as for calibration, have none and so are quiet.
    """

    def __init__(self) -> None:
        self._warned: set[str] = set()
        self.raised: dict[str, tuple[int, int]] = {}
        self._token: Token[Alarms | None] | None = None

    def __enter__(self) -> None:
        self._token = _listener.set(self)

    def __exit__(self, *error: object) -> None:
        assert self._token is not None
        _listener.reset(self._token)
        while self.raised:
            subject = min(self.raised, key=self.raised.__getitem__)
            step, sample = self.raised.pop(subject)
            if subject not in self._warned:
                self._warned.add(subject)
                log.warning(
                    "warning: %s left its range at step %d of sample %d, so the results may "
                    "differ from the model's; `nmc verify` shows by how much",
                    *(subject, step, sample),
                )


def watched_in(network: NetworkOp) -> list[Population]:
    return [op for op in network.all(Population) if op.model.FAULTS]


def report(op: Population, codes: Tensor, steps: int) -> None:
    """`codes` give the first fault of each sample. Ticks that answer no input do not count."""
    sample = int(codes.argmax())
    if codes[sample] and (step := max(0, LAST_TICK - int(codes[sample]) - op.lag)) < steps:
        raise_alarm(f"{op.model.HOLDS} '{op.symbol}'", step, sample)


def raise_alarm(subject: str, step: int, sample: int) -> None:
    if alarms := _listener.get():
        alarms.raised[subject] = min(alarms.raised.get(subject, (step, sample)), (step, sample))
