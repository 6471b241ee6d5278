"""How an artifact holds each kind of op that a device runs for a tensor model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from xdsl.ir import SSAValue

from ..dialects import nn
from ..dialects.meta import module_of
from ..dialects.models import networks_in, only_model
from ..dialects.neuron import InputOp, RunOp, StagesOp
from . import staged
from .interface import Backend, Config


class Device(ABC):
    """Writes and reads the stage of one kind of `nn.Offloaded` op.

    The stage's folder may hold a run.py. It is given a .npz of the operands and gives one of the
    results, by the names in `ports`, each as [-1, *shape] for the shape that is listed there.
    """

    place: ClassVar[str]

    @abstractmethod
    def describe(self, op: nn.Offloaded) -> dict[str, Any]:
        """Entries for the stage in the manifest."""

    @abstractmethod
    def ports(self, op: nn.Offloaded) -> tuple[dict[str, list[int]], list[str]]:
        """The name and shape of each operand, and the name of each result."""

    @abstractmethod
    def write(
        self, op: nn.Offloaded, folder: Path, backend: Backend, config: Config
    ) -> Mapping[str, Any]: ...

    @abstractmethod
    def read(
        self, folder: Path, operands: Sequence[SSAValue], backend: Backend
    ) -> nn.Offloaded: ...


class _Chip(Device):
    place: ClassVar = "chip"

    def describe(self, op: nn.Offloaded) -> dict[str, Any]:
        assert isinstance(op, RunOp)
        own, everywhere = networks_in(op), networks_in(module_of(op))
        sources = (item for network in own for item in network.sources.items())
        return {
            "populations": [name for name, source in sources if not isinstance(source, InputOp)],
            "latency_steps": op.network.latency,
            "steps": op.leading[-1] if op.leading else None,
            "mapping_stages": list(map(everywhere.index, own)),
        }

    def ports(self, op: nn.Offloaded) -> tuple[dict[str, list[int]], list[str]]:
        assert isinstance(op, RunOp)
        takes = {port.symbol: [*op.leading[-1:], *port.given.shape] for port in op.input_ports}
        return takes, [port.port for port in op.output_ports]

    def write(
        self, op: nn.Offloaded, folder: Path, backend: Backend, config: Config
    ) -> Mapping[str, Any]:
        assert isinstance(op, RunOp)
        if isinstance(op.network, StagesOp):
            return {"segments": staged.write(op.network, folder, backend, config)}
        return backend.emit(staged.module_around(op.network), folder, config)

    def read(self, folder: Path, operands: Sequence[SSAValue], backend: Backend) -> nn.Offloaded:
        if (folder / staged.STAGES).exists():
            network = only_model(staged.read(folder, backend))[1]
            assert isinstance(network, StagesOp)
        else:
            network = networks_in(backend.load(folder))[0]
        network.detach()
        return RunOp.of(network, operands)


DEVICES: dict[str, Device] = {RunOp.name: _Chip()}
"""By the name of the op."""
