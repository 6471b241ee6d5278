"""How threads share one sample: who takes which neurons, and where they must wait for each other.

A member takes a run of each large population, with all the synapses into it, so every sum is made
in one order whatever the size of the team. The first member does all else.
"""

from collections.abc import Callable, Collection, Generator, Iterable
from contextlib import contextmanager

import numpy as np

from ...dialects.neuron import Conv, NetworkOp, Population, Source
from .code import Code
from .events import MASK_BITS
from .layout import Share
from .sharing import NetworkCode
from .synapses import synapses_of

PARTS = 16
"""A population is cut into so many, which is the most threads that can share it."""
# Neurons, or the synapses that cost as much, in the few microseconds that repay a wait.
_LEAST_WORK, _SYNAPSES_A_NEURON = 2**15, 64


def worth_sharing(network: NetworkOp, whole: Collection[str]) -> set[str]:
    """The populations that a team should share, if any. Those in `whole` cannot be cut."""
    incoming = network.incoming()
    layers = {
        op.symbol: op.size + sum(map(synapses_of, incoming[op.symbol])) // _SYNAPSES_A_NEURON
        for op in network.all(Population)
        if op.symbol not in whole
        and op.size >= 4 * MASK_BITS
        and not any(isinstance(edge.weights, Conv) for edge in incoming[op.symbol])
    }
    depths: dict[str, int] = {}
    for op in network.step_order():
        before = (depths[edge.pre] for edge in incoming[op.symbol] if not edge.delay)
        depths[op.symbol] = 1 + max(before, default=0)
    waits = max(1, max(depths.values()) - 1)
    return set(layers) if sum(layers.values()) >= _LEAST_WORK * waits else set()


class Team:
    """With no population to share it writes nothing, and the code is that of one thread.

    Parts begin at multiples of `unit`.
    """

    def __init__(self, code: NetworkCode, shared: Collection[str], unit: int) -> None:
        self._code, self.shared, self._unit = code, shared, unit
        self._pending: dict[str, Callable[[], None] | None] = {}
        """What has run since the last wait, with what is still to be done for each."""

    @contextmanager
    def part(self, name: str, target: Source) -> Generator[Share | None]:
        """Holds work for `target`. Gives this member's share, if it is shared."""
        code = self._code
        with code.part(name):
            if target.symbol in self.shared:
                share = self._share(code, target.size)
                with code.only_if(share.first < share.last):
                    yield share
            elif self.shared:
                with code.only_if(code.team()[0].equals(0)):
                    yield None
            else:
                yield None

    def _share(self, code: Code, size: int) -> Share:
        (member, members), units = code.team(), -(-size // self._unit)
        cuts = np.minimum(np.arange(PARTS + 1) * units // PARTS * self._unit, size)
        first, last = (divmod(k * PARTS, members)[0] for k in (member, member + 1))
        start, stop = (
            (divmod(part * units, PARTS)[0] * self._unit).at_most(size) for part in (first, last)
        )
        return Share(cuts, first, last, start, stop)

    def ran(self, name: str, then: Callable[[], None] | None = None) -> None:
        """`then` needs all members' shares of it, and is left to one of them."""
        if self.shared:
            self._pending[name] = then

    def await_sources(self, reader: str, sources: Iterable[str]) -> None:
        """Wait, unless all that `reader` needs of this tick is there for whoever runs it."""
        recent = [name for name in sources if name in self._pending]
        if recent and any(name in self.shared for name in (reader, *recent)):
            self.wait()

    def wait(self) -> None:
        code, jobs = self._code, {name: job for name, job in self._pending.items() if job}
        if self._pending:
            with code.part("wait"):
                code.barrier()
        self._pending = {}
        for turn, (name, job) in enumerate(jobs.items()):
            with code.part(f"{name}_events"):
                member, members = code.team()
                with code.only_if(divmod(member.like(turn), members)[1].equals(member)):
                    job()
        if jobs:
            with code.part("wait"):
                code.barrier()
