"""A network's sources as units that no stage boundary may cut."""

from collections.abc import Iterable

from ...dialects.neuron import InputOp, NetworkOp
from ..analysis.components import components
from ..analysis.rest import is_clock


def units(network: NetworkOp, tied: Iterable[tuple[str, str]] = ()) -> list[list[str]]:
    """Each loop, and each source on none, after all that feed it. `tied` pairs stay together.

    Inputs and clocks are in no unit, since every stage can have its own.
    """
    names = [
        n for n, op in network.sources.items() if not (isinstance(op, InputOp) or is_clock(op))
    ]
    return components(network, names, tied)
