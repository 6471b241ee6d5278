"""The artifact: crossbars.json, the digital side as IR, and a map and a netlist for each array.

In a SPICE netlist, row i meets column j at the nodes `r{i}_{j}` and `c{i}_{j}`.
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import InsertPoint, Rewriter

from ...artifact.networks import read_window
from ...artifact.store import ArrayStore, load_document, loading, read_text, save_document
from ...dialects import text, xbar
from ...dialects.arrays import Array, Tensor
from ...dialects.meta import TargetOp
from ...dialects.models import networks_in
from ...dialects.neuron import Conv, NetworkOp, Weights
from ...dialects.neuron.weights import sparse_module
from ...dialects.text import new_context, verify
from ...dialects.xbar import UNUSED, Arrays, Devices
from ...lowering.neuron import algebra
from ...support.diagnostics import NmcError, file_location
from .layers import layers_in, needs_arrays
from .simulator import differences

DOCUMENT, DIGITAL = "crossbars.json", "digital.mlir"


def _map_name(number: int) -> str:
    return f"maps/array{number}.csv"


def _map_text(cells: Tensor, devices: xbar.Devices) -> str:
    words = [f"{level * devices.level_us:.6g}" for level in range(devices.levels)]
    rows: list[list[int]] = cells.tolist()
    return "".join(",".join([words[level] for level in row]) + "\n" for row in rows)


def _describe(op: xbar.SynapsesOp, network: NetworkOp, store: ArrayStore) -> dict[str, Any]:
    weights, tables = op.weights, vars(op.arrays)
    conv = isinstance(weights, Conv) and {"image": weights.image, "window": asdict(weights.window)}
    return {
        "source": op.pre,
        "target": op.post,
        "delay": op.delay,
        "position": network.body.block.get_operation_index(op),
        "shape": xbar.matrix_shape(weights),
        "convolution": conv or None,
        "devices": asdict(op.devices),
        "tables": {key: store.save(Array.of(x)) for key, x in tables.items() if key != "cells"},
    }


def _summary(op: xbar.SynapsesOp) -> dict[str, Any]:
    arrays = op.arrays
    rows, pairs = ((x != xbar.UNUSED).sum(axis=1) for x in (arrays.rows, arrays.pairs))
    return {
        "source": op.pre,
        "target": op.post,
        "first_array": op.devices.first,
        "arrays": len(arrays),
        "cells": arrays.cells.size,
        "cells_used": int(2 * rows @ pairs),
        "stuck_cells": int(np.count_nonzero(arrays.faults)),
    }


def write(module: ModuleOp, folder: Path) -> dict[str, Any]:
    (network,), store = networks_in(module), ArrayStore(folder)
    if left := next(filter(needs_arrays, network.body.ops), None):
        raise NmcError("expected xbar.synapses", left, hint="run --lower-to-memxbar first")

    def save(name: str, content: str) -> None:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content.encode())

    digital = network.clone()
    for op in layers_in(digital):
        Rewriter.erase_op(op)
    header = [op.clone() for op in module.ops if isinstance(op, TargetOp)]
    save(DIGITAL, text.to_text(ModuleOp([*header, digital])))
    shared: dict[tuple[int, int, float], str] = {}
    for op in (layers := layers_in(network)):
        devices, arrays = op.devices, op.arrays
        if (grid := (len(arrays.cells[0]), arrays.cells.shape[2], devices.wire_ohms)) not in shared:
            shared[grid] = f"wires{len(shared) or ''}.inc"
            save(f"spice/{shared[grid]}", wires(*grid))
        for index, cells in enumerate(arrays.cells):
            if (folder / _map_name(number := devices.first + index)).exists():
                raise NmcError(f"two layers are in array {number}", op)
            save(_map_name(number), _map_text(cells, devices))
            save(f"spice/array{number}.cir", netlist(arrays, index, devices, shared[grid]))
    described = [_describe(op, network, store) for op in layers]
    save_document(folder / DOCUMENT, {"layers": described})
    return {"crossbars": list(map(_summary, layers))}


def _levels(content: str, devices: xbar.Devices) -> Tensor:
    levels = np.loadtxt(content.splitlines(), delimiter=",", ndmin=2) / devices.level_us
    if not np.all((abs(levels - np.rint(levels)) < 0.01) & (abs(levels) < devices.levels)):
        raise ValueError(f"expected conductances in steps of {devices.level_us:.6g} uS")
    return np.rint(levels)


def _weights(entry: Any, arrays: xbar.Arrays, devices: xbar.Devices) -> Weights:
    """The weights that the arrays would compute if their devices were ideal."""
    used = (arrays.rows != xbar.UNUSED)[:, :, None] & (arrays.pairs != xbar.UNUSED)[:, None]
    array, row, pair = np.nonzero(used)
    values = (differences(arrays.cells) * arrays.scales[:, None])[used].astype(np.float32)
    at = arrays.pairs[array, pair] // devices.slices, arrays.rows[array, row]
    matrix = sparse_module().csr_array((values, at), shape=tuple(entry["shape"]))
    if not (conv := entry["convolution"]):
        return algebra.from_matrix(matrix)
    window = read_window(conv)
    kernel = matrix.toarray().reshape(matrix.shape[0], -1, *window.size)
    return Conv.of(kernel, tuple(conv["image"]), window)


def _build(entry: Any, folder: Path) -> xbar.SynapsesOp:
    devices, store = xbar.Devices.of(entry["devices"]), ArrayStore(folder)
    tables = {key: store.load(stored).values for key, stored in entry["tables"].items()}
    numbers = range(devices.first, devices.first + len(tables["rows"]))
    cells = np.array(
        [_levels(read_text(folder / _map_name(number)), devices) for number in numbers]
    )
    arrays = xbar.Arrays(cells, **tables)
    weights = _weights(entry, arrays, devices)
    op = xbar.SynapsesOp(entry["source"], entry["target"], weights, entry["delay"])
    return op.program(devices, arrays)


def read(folder: Path) -> ModuleOp:
    path = folder / DOCUMENT
    document = load_document(path)
    with loading(path, "a valid list of arrays"):
        module = text.parse(new_context(), read_text(folder / DIGITAL), str(folder / DIGITAL))
        (network,) = networks_in(module)
        for entry in document["layers"]:
            later = list(network.body.ops)[entry["position"] :]
            at = InsertPoint.before(later[0]) if later else InsertPoint.at_end(network.body.block)
            Rewriter.insert_op(op := _build(entry, folder), at)
            op.location = file_location(str(path))
        verify(module)
    return module


def wires(rows: int, columns: int, ohms: float) -> str:
    """The SPICE netlist of the wires, which a layer's arrays have in common."""
    lines = [f"* Wires of {rows} rows and {columns} columns. Vo<j> measures column j."]
    for i, j in np.ndindex(rows, columns) if ohms else ():
        before = f"r{i}_{j - 1}" if j else f"in{i}"
        after = f"c{i + 1}_{j}" if i + 1 < rows else f"out{j}"
        lines.append(f"Rr{i}_{j} {before} r{i}_{j} {ohms!r}\nRc{i}_{j} c{i}_{j} {after} {ohms!r}")
    lines += [f"Vo{j} out{j} 0 0" for j in range(columns)]
    return "\n".join(lines) + "\n"


def netlist(arrays: Arrays, index: int, devices: Devices, wires_file: str) -> str:
    """An array at its target conductances, with its stuck cells, and used rows at full scale."""
    levels: Tensor = arrays.with_faults(index, arrays.cells[index], devices.levels - 1)
    ohms = {k: f"{1e6 / (k * devices.level_us):.12g}" for k in range(1, devices.levels)}
    lines = [f"* Array {devices.first + index}", f".include {wires_file}"]
    for i, source in enumerate(arrays.rows[index].tolist()):
        lines.append(f"Vi{i} in{i} 0 {0 if source == UNUSED else devices.read_volts}")
    for (i, j), level in zip(
        np.argwhere(levels).tolist(), levels[levels > 0].tolist(), strict=True
    ):
        nodes = f"r{i}_{j} c{i}_{j}" if devices.wire_ohms else f"in{i} out{j}"
        lines.append(f"Rx{i}_{j} {nodes} {ohms[level]}")
    prints = [f"print i(Vo{j})" for j in range(levels.shape[1])]
    control = [".control", "set numdgt=15", "op", *prints, "quit", ".endc", ".end"]
    return "\n".join([*lines, *control]) + "\n"
