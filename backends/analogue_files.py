"""An analogue chip's artifact: a CSV file for each table of its board, and the seed."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ..artifact.networks import Document, StoredPopulation, load_chip, require_converted, save_chip
from ..artifact.store import loading, read_text
from ..dialects.analogue import Board, Numbering, Table, board_of, parameters
from ..dialects.models import networks_in
from ..dialects.neuron import InputOp
from ..dialects.syntax import value_of
from ..support.diagnostics import NmcError


def _index(folder: Path, kind: type[Board]) -> Path:
    return folder / f"{kind.dialect_name()}.json"


def save(module: ModuleOp, folder: Path, kind: type[Board]) -> Document:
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


def load(folder: Path, kind: type[Board]) -> ModuleOp:
    """The projections are what the tables deliver, on the board that the seed stands for."""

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
