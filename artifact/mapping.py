"""mapping.json and mapping.npz: where every neuron lives, and what each core uses."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects.arrays import Array, Tensor
from ..dialects.core import ActivityOp, CoreOp, RoutesOp, TileOp, from_spans, to_spans
from ..dialects.models import networks_in
from ..dialects.neuron import Conv, NetworkOp, Population
from ..dialects.syntax import integers
from ..lowering.mapping.layout import Core, Layout, lower_bounds, read_layout
from ..lowering.mapping.resources import AXONS_IN, AXONS_OUT, MEMORY, RESOURCES, SYNAPSES
from ..lowering.mapping.wiring import Wiring
from ..lowering.set_target import set_target
from ..support.diagnostics import NmcError
from ..support.numpy_files import read_arrays, write_npz
from ..targets import Target, target_of
from .store import read_json


def totals(networks: Sequence[NetworkOp]) -> dict[str, Any]:
    """The resources of all stages. They reuse the chips, so cores are the largest stage's."""
    layouts = list(_layouts(networks).values())
    if not layouts:
        return {"chips": 0, "cores": 0}
    usage = np.sum([layout.allocation.usage.sum(axis=0) for layout in layouts], axis=0)
    stages = [_stage_entry(layout, 0) for layout in layouts]
    return {
        "chips": max(layout.board.chips for layout in layouts),
        "cores": max(layout.sites.size for layout in layouts),
        "cores_lower_bound": max(max(stage["lower_bounds"].values()) for stage in stages),
        "stored_synapses": int(usage[SYNAPSES]),
        **{RESOURCES[k].name: int(usage[k]) for k in (MEMORY, AXONS_IN, AXONS_OUT)},
        **{
            key: sum(stage[key] for stage in stages)
            for key in ("packets_per_step", "hops_per_step")
        },
    }


def write(networks: Sequence[NetworkOp], folder: Path) -> None:
    """Write the files, if anything is mapped."""
    if not (layouts := _layouts(networks)):
        return
    target = target_of(networks[0]).model_dump(exclude={"notes", "sources"}, exclude_none=True)
    stages = [_stage_entry(layout, index) for index, layout in layouts.items()]
    head = json.dumps({"target": target, "stages": stages}, indent=2).removesuffix("\n}")
    cores = (core for index, layout in layouts.items() for core in _core_entries(layout, index))
    lines = ",\n".join(f"    {json.dumps(core)}" for core in cores)
    (folder / "mapping.json").write_text(
        f'{head},\n  "cores": [\n{lines}\n  ]\n}}\n', encoding="utf-8"
    )
    arrays = {
        f"stage{index}_{key}": value
        for index, layout in layouts.items()
        for key, value in _bulk(layout).items()
    }
    with (folder / "mapping.npz").open("wb") as file:
        write_npz(file, arrays)


def restore(module: ModuleOp, folder: Path) -> dict[int, Layout]:
    """Put the target and the mapping back into a loaded artifact. Gives the layouts by stage."""
    if not (path := folder / "mapping.json").exists():
        return {}
    networks = networks_in(module)
    arrays: Any = read_arrays(folder / "mapping.npz")
    try:
        document = read_json(path)
        set_target(module, Target.model_validate(document["target"]))
        for stage in document["stages"]:
            cores = [core for core in document["cores"] if core["stage"] == stage["stage"]]
            _restore_stage(networks[int(stage["stage"])], stage, cores, arrays)
        return _layouts(networks)
    except (OSError, ValueError, TypeError, LookupError, NmcError) as error:
        cause = error.message if isinstance(error, NmcError) else repr(error)
        raise NmcError(f"this is not the artifact's mapping: {cause}", str(path)) from None


def _restore_stage(network: NetworkOp, stage: Any, cores: list[Any], arrays: Any) -> None:
    block, prefix = network.body.block, f"stage{stage['stage']}_"
    if network.all(CoreOp):
        return
    indices = {op.symbol: op.source_indices for op in network.all(Population)}
    order = {name: np.argsort(values, kind="stable") for name, values in indices.items()}
    for core in cores:
        spans: dict[str, list[list[int]]] = {}
        for name, *span in core["neurons"]:
            spans.setdefault(name, []).append(span)
        tiles: list[TileOp] = []
        for name, rows in spans.items():
            bounds: Any = np.array(rows)
            found = np.searchsorted(
                indices[name], from_spans(bounds[:, 0], bounds[:, 1]), sorter=order[name]
            )
            tiles.append(TileOp(name, Array.of(to_spans(np.sort(order[name][found])))))
        block.add_op(op := CoreOp(core["kind"], tiles))
        op.site = integers((core["chip"], *core["router"], core["slot"]))
    if stage["routing"]:
        block.add_op(RoutesOp(stage["routing"], Array.of(arrays[f"{prefix}link_loads"])))
    if (rates := arrays.get(f"{prefix}rates")) is not None:
        for name, start, stop in stage["sources"]:
            block.add_op(ActivityOp(name, Array.per_neuron(rates[start:stop])))


def _layouts(networks: Sequence[NetworkOp]) -> dict[int, Layout]:
    return {index: read_layout(op) for index, op in enumerate(networks) if op.all(CoreOp)}


def _core_entries(layout: Layout, stage: int) -> list[dict[str, Any]]:
    allocation, board = layout.allocation, layout.board
    names = [resource.name for resource in RESOURCES]
    addresses, positions = (
        board.address(layout.sites).tolist(),
        board.positions(layout.sites).tolist(),
    )
    return [
        {
            "stage": stage,
            "chip": address[0],
            "position": position,
            "router": address[1:3],
            "slot": address[3],
            "kind": core.kind.name,
            "usage": dict(zip(names, map(int, usage), strict=True)),
            "binds": names[int(np.argmax(usage / core.kind.capacity))],
            "neurons": [
                [tile.population, *span]
                for tile in core.tiles
                for span in to_spans(
                    _source_indices(allocation.wiring, tile.population, tile.neurons)
                ).tolist()
            ],
            "banks": _banks(allocation.wiring, core),
        }
        for core, usage, address, position in zip(
            allocation.cores, allocation.usage, addresses, positions, strict=True
        )
    ]


def _source_indices(wiring: Wiring, name: str, neurons: Tensor) -> Tensor:
    indices = wiring.populations[name].origin.get("indices")
    return neurons if indices is None else indices.values[neurons]


def _banks(wiring: Wiring, core: Core) -> list[dict[str, Any]]:
    return [
        {
            "pre": op.pre,
            "post": op.post,
            "channels": to_spans(
                np.unique(tile.neurons * len(op.weights.values) // op.weights.shape[0])
            ).tolist(),
        }
        for tile in core.tiles
        for op in wiring.incoming[tile.population]
        if isinstance(op.weights, Conv)
    ]


def _stage_entry(layout: Layout, stage: int) -> dict[str, Any]:
    allocation, wiring = layout.allocation, layout.allocation.wiring
    routes = wiring.network.all(RoutesOp)
    loads = routes[0].loads.values if routes else np.zeros(1)
    return {
        "stage": stage,
        "chips": layout.board.chips,
        "chips_per_row": layout.board.columns,
        "lower_bounds": lower_bounds(allocation),
        "routing": routes[0].order.data if routes else None,
        "packets_per_step": _rounded(allocation.packets),
        "hops_per_step": _rounded(loads.sum(dtype=np.float64)),
        "busiest_link_packets_per_step": _rounded(loads.max()),
        "tiers": {name: op.lag for name, op in wiring.populations.items()},
        "sources": [[name, span.start, span.stop] for name, span in wiring.spans.items()],
    }


def _bulk(layout: Layout) -> dict[str, Tensor]:
    spans = [to_spans(axons) for axons in layout.allocation.axons]
    wiring = layout.allocation.wiring
    routes, measured = wiring.network.all(RoutesOp), wiring.network.all(ActivityOp)
    return {
        **({"rates": wiring.rates.astype(np.float32)} if measured else {}),
        "axon_spans": np.concatenate(spans),
        "axon_starts": np.cumsum([0, *map(len, spans)]),
        **({"link_loads": routes[0].loads.values} if routes else {}),
    }


def _rounded(value: Any) -> float:
    return float(f"{value:.6g}")
