"""The lowering that analogue chips share, and their artifact: a CSV file for each table."""

import math
from abc import ABC
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ..artifact.networks import Document, StoredPopulation, load_chip, require_converted, save_chip
from ..artifact.store import loading, read_text
from ..dialects.analogue import LAST, MOST_MISMATCH, Board, Numbering, Table, board_of, parameters
from ..dialects.models import networks_in
from ..dialects.neuron import InputOp
from ..dialects.syntax import value_of
from ..lowering.analogue.conversion import DrawMismatch
from ..lowering.analogue.sharing import ShareParameters
from ..lowering.mapping.passes import MeasureActivity, Partition, Place
from ..lowering.quantise.formats import NumberFormat
from ..lowering.quantise.passes import Quantise
from ..support.diagnostics import NmcError
from .chips import CHIP_OPTIONS, ChipBackend
from .interface import Config, Option, integer_in


def _spread(text: str) -> float:
    if not 0 <= (value := float(text)) <= MOST_MISMATCH:
        raise ValueError(f"expected 0..{MOST_MISMATCH}")
    return value


ANALOGUE_OPTIONS = {
    "seed": Option(integer_in(0, LAST // 2), 0, "which board the mismatch is drawn for"),
    "mismatch": Option(_spread, None, "the relative spread of devices, in place of the manifest's"),
    **{key: CHIP_OPTIONS[key] for key in ("input_max", "steps")},
}


class AnalogueBackend(ChipBackend, ABC):
    """A chip whose cores share their settings, and whose artifact is the tables of its `board`."""

    board: ClassVar[type[Board]]
    cores_per_chip: ClassVar[int]
    core_size: ClassVar[int]
    numbers: ClassVar = NumberFormat(
        widest_weight=12, full_scale_bits=12, sum_bits=24, state_bits=24, longest_delay=1
    )

    def validate(self, module: ModuleOp, config: Config) -> None:
        super().validate(module, config)
        target = config.target
        able, mesh = target.capabilities, target.mesh
        if (
            target.cores
            or not mesh.cores == mesh.cores_per_tile <= self.cores_per_chip
            or not 0 < (able.max_neurons_per_core or 0) <= self.core_size
            or able.graded_spike_bits
            or able.on_chip_learning
        ):
            raise NmcError(
                f"expected a mesh of 1 by 1 with at most {self.cores_per_chip} cores of one kind, "
                f"max_neurons_per_core within {self.core_size}, no graded spikes and no learning",
                code="BAD_MANIFEST",
            )

    def number_passes(self, config: Config) -> list[ModulePass]:
        """Round to integers that are much finer than the synapse strengths fitted afterwards."""
        numbers = self.number_format(config)
        sizes = numbers.sum_bits, numbers.state_bits
        return [Quantise(numbers.widest_weight, 0, True, *sizes, False, strict=config.strict)]

    def core_passes(
        self, config: Config, most_sources: int | None = None, on_tiles: Sequence[ModulePass] = ()
    ) -> list[ModulePass]:
        """Map neurons to cores. Mismatch depends on a neuron's place, so every -O maps alike."""
        share = ShareParameters(config.approximate, most_sources, config.options.get("max_chips"))
        return [MeasureActivity(), Partition(), *on_tiles, share, Place()]

    def mismatch(self, config: Config, usual: float) -> ModulePass:
        given = config.options["mismatch"]
        return DrawMismatch(config.options["seed"], usual if given is None else given)

    def emit(self, module: ModuleOp, folder: Path, config: Config) -> Mapping[str, Any]:
        return write_tables(module, folder, self.board)

    def load(self, folder: Path) -> ModuleOp:
        return read_tables(folder, self.board)


def _index(folder: Path, kind: type[Board]) -> Path:
    return folder / f"{kind.dialect_name()}.json"


def write_tables(module: ModuleOp, folder: Path, kind: type[Board]) -> Document:
    (network,) = networks_in(module)
    require_converted(network)
    if not (board := board_of(network, kind)).is_routed:
        raise NmcError("expected routing tables", board, hint="run its --lower-to-* first")
    for name, array in board.arrays.items():
        lines = [
            ",".join(kind.COLUMNS[name]),
            *(",".join(map(str, r)) for r in array.values.tolist()),
        ]
        (folder / f"{name}.csv").write_bytes("".join(f"{line}\n" for line in lines).encode())
    summary = {
        "seed": value_of(board.seed),
        "mismatch": 0.0 if board.spread is None else board.spread.value.data,
        "rows": {name: len(board.arrays[name].values) for name in kind.COLUMNS},
    }
    inputs = [[op.symbol, op.size] for op in network.all(InputOp)]
    save_chip(module, _index(folder, kind), lambda _: summary | {"inputs": inputs})
    return {kind.dialect_name(): summary}


def _read_table(path: Path, columns: Sequence[str], count: int) -> Table:
    with loading(path, "a valid table"):
        lines = [line for line in read_text(path).splitlines() if line.strip()]
        if [name.strip(' "') for name in "".join(lines[:1]).split(",")] != list(columns):
            raise ValueError(f"expected the heading {','.join(columns)}")
        if len(lines) != count + 1:
            raise ValueError(f"expected {count} rows, found {len(lines) - 1}")
        rows = np.loadtxt(lines[1:], np.int32, delimiter=",") if count else np.zeros(0, np.int32)
        return dict(zip(columns, rows.reshape(count, len(columns)).T, strict=True))


def read_tables(folder: Path, kind: type[Board]) -> ModuleOp:
    """Read an artifact back, with projections rebuilt from the tables under the seed's mismatch."""

    def build(document: Document, stored: Sequence[StoredPopulation]) -> Iterator[Operation]:
        board = kind(
            {
                name: _read_table(folder / f"{name}.csv", list(columns), document["rows"][name])
                for name, columns in kind.COLUMNS.items()
            }
        )
        board.draw(document["seed"], document["mismatch"])
        board.verify_()
        sizes = {each.name: math.prod(each.shape) for each in stored}
        numbering, somas = Numbering(dict(document["inputs"]), sizes), board.somas()
        for each in stored:
            params = parameters(somas, numbering.rows(each.name))
            yield kind.NEURONS(each.name, each.shape, kind.MODEL(), params, each.tier, each.origin)
        for block in numbering.blocks(board.delivered(numbering)):
            yield kind.SYNAPSES(*block, delay=1)
        yield board

    return load_chip(_index(folder, kind), build)
