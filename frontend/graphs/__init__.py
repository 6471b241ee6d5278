"""Imports graph descriptions in JSON or YAML as networks, as docs/reference/graphs.md says."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Operation

from ...dialects.neuron import (
    Drawn,
    InputOp,
    NetworkOp,
    OutputOp,
    Poisson,
    Population,
    ProbeOp,
    Projection,
    ProjectionOp,
    Signal,
    Source,
)
from ...dialects.neuron.models import OUTPUT
from ...dialects.neuron.sources import OPTIONAL
from ...dialects.neuron.symbols import Definitions
from ...dialects.syntax import integer
from ...dialects.text import verify
from ...lowering.analysis.graphs import depth_first, reachable, strongly_connected
from ...lowering.analysis.rest import may_fire_unfed
from ...lowering.neuron import algebra
from ...support.diagnostics import NmcError, suggest
from ...support.reading import check_nesting, check_op_count
from ..dynamics import DEFAULT_DT, checked_seed
from ..notes import Notes
from ..options import ImportOptions, check_options
from ..weights import Folder
from . import connections, populations
from .entries import Document, Entry, parse, spellings, unit_of

_Op = TypeVar("_Op", bound=Operation)

KEYS = spellings(
    {
        "name": "",
        "populations": "",
        "connections": "projections",
        "probes": "monitors",
        "outputs": "",
        "dt": "dt_ms",
        "time_unit": "time_units",
        "weight_rows": "",
        "seed": "",
        "integration": "method",
        **dict.fromkeys(("description", "metadata", "attributes", "version"), ""),
    }
)
_PROBE_KEYS = spellings({"target": "population", "kind": "type variable", "name": "label"})
_ROWS = spellings({"targets": "target post", "sources": "source pre"})
_KINDS = spellings(
    {
        "spikes": "spike spk s",
        "voltage": "voltages v v_mem mem membrane membrane_potential membrane_voltage potential",
        "current": "currents i i_syn syn",
        OUTPUT: "out",
    }
)


def import_graph(text: str, name: str, options: ImportOptions, first_line: int = 1) -> ModuleOp:
    return import_description(parse(text, name, first_line), options, name)


def import_description(data: Any, options: ImportOptions, name: str = "<graph>") -> ModuleOp:
    check_nesting(data)
    if hasattr(data, "items") and "model_type" in data:
        hint = f"give its folder, {Path(name).parent}"
        raise NmcError("this is a checkpoint's configuration, not a graph", name, hint=hint)
    document = Document(name, Folder(name), Notes())
    network = build_network(Entry(document, "", data, KEYS), options, models := Definitions())
    module = ModuleOp([*models.values(), network])
    verify(module)
    check_options(module, options)
    document.notes.record_in(module)
    return module


def build_network(top: Entry, options: ImportOptions, models: Definitions) -> NetworkOp:
    stem = Path(top.document.name).stem
    name = top.text("name") if "name" in top else "model" if stem.startswith("<") else stem
    parts = [top.values.get(key) for key in ("populations", "connections", "probes")]
    with top.blaming():
        check_op_count(sum(len(part) for part in parts if isinstance(part, list | tuple | dict)))  # pyright: ignore[reportUnknownArgumentType]
    groups = [*_entries(top, "populations", populations.KEYS)]
    links = [*_entries(top, "connections", connections.KEYS)]
    times = [time for entry in groups for time in populations.times(entry)]
    times += [time for entry in links for time in connections.times(entry)]
    top.document.time_unit = unit_of(top, times, options.dt or DEFAULT_DT, options.dt is not None)
    top.document.weight_rows = top.choice("weight_rows", _ROWS, "")
    top.document.integration = top.choice("integration", populations.METHODS, "euler")
    with top.blaming():
        top.document.seed = checked_seed(top.number("seed")) if "seed" in top else None
    network = NetworkOp(name, dt := _step(top, options))
    network.location, models.taken = top.location, {name}
    sources: dict[str, Source] = {}
    for entry in groups:
        if (name := entry.text("name")) in sources:
            raise entry.error(f"a second population is called '{name}'")
        entry.path = name
        sources[name] = _add(network, populations.population(entry, dt, options, models), entry)
    if not network.all(Population):
        raise top.error("expected 'populations' to list at least one population of neurons")
    rewarded: list[tuple[Entry, Projection]] = []
    for entry in links:
        op = _add(network, connections.connection(entry, sources, dt), entry)
        if (rule := connections.set_rule(entry, op)) is not None:
            rewarded.append((rule, op))
    if not network.all(InputOp) and not _runs_by_itself(network):
        _add_inputs(network, top)
    connections.add_rewards(network, rewarded)
    _delay_loops(network, top)
    _add_outputs(network, top, sources)
    _add_probes(network, top, sources)
    return network


def _step(top: Entry, options: ImportOptions) -> float:
    if "dt" in top:
        if (seconds := top.seconds("dt")).size > 1 or seconds.min() <= 0:
            raise top.refuse("dt", "one number above 0")
        return float(f"{seconds.item():.12g}")
    if options.dt is None:
        top.document.notes.add("dt", f"{DEFAULT_DT:g} s; set it with --dt or 'dt_ms'")
    return float(options.dt or DEFAULT_DT)


def _entries(top: Entry, key: str, known: Mapping[str, str]) -> Iterator[Entry]:
    given: Any = top.values.get(key)
    if key == "populations" and hasattr(given, "items"):
        items = [{"name": name, **v} if hasattr(v, "items") else v for name, v in given.items()]
    else:
        items = top.items(key)
    for index, item in enumerate(items):
        yield Entry(top.document, f"{key}[{index}]", item, known)


def _add(network: NetworkOp, op: _Op, entry: Entry) -> _Op:
    op.location = entry.location
    network.body.block.add_op(op)
    return op


def _targets(network: NetworkOp) -> dict[str, list[str]]:
    return {name: [op.post for op in ops] for name, ops in network.outgoing().items()}


def _runs_by_itself(network: NetworkOp) -> bool:
    """Whether it has Poisson sources, or random connections among neurons that need no input."""
    layers = network.all(Population)
    return any(isinstance(op.model, Poisson) for op in layers) or (
        bool(network.rules) and any(may_fire_unfed(op).any() for op in layers)
    )


def _add_inputs(network: NetworkOp, top: Entry) -> None:
    """Drive each population that no other feeds, and the first of each loop that none reaches."""
    incoming, targets = network.incoming(), _targets(network)
    driven = [name for name, ops in incoming.items() if all(op.pre == name for op in ops)]
    reached = reachable(driven, targets)
    for name in targets:
        if name not in reached and name in reachable(targets[name], targets):
            driven.append(name)
            reached |= reachable([name], targets)
    taken = set(sources := network.sources)
    for name in driven:
        port, layer = "input" if len(driven) == 1 else f"{name}_input", sources[name]
        if port in taken:
            port = network.fresh_name(port)
        taken.add(port)
        added = _add(network, InputOp(port, Signal.of(layer.signal.shape)), top)
        added.attributes[OPTIONAL] = UnitAttr()
        _add(network, ProjectionOp(port, name, algebra.diagonal(1, layer.size)), top)
        text = f"the input '{port}' drives it one to one, as no population has the model 'input'"
        top.document.notes.add(name, text)


def _delay_loops(network: NetworkOp, top: Entry) -> None:
    targets, outgoing = _targets(network), network.outgoing()
    instant = {name: [op.post for op in ops if not op.delay] for name, ops in outgoing.items()}
    order, _ = depth_first([*(op.symbol for op in network.all(InputOp)), *targets], targets)
    _, closing = depth_first(order, instant)
    loops = {name: k for k, loop in enumerate(strongly_connected(instant)) for name in loop}
    # Populations that rules join are peers, so none of them should hear the others first.
    closing |= {(op.pre, op.post) for op in network.rules if loops[op.pre] == loops[op.post]}
    for op in network.all(Projection):
        if not op.delay and (op.pre, op.post) in closing:
            op.delay_steps = integer(1)
            text = "a delay of one step, as it closes a loop that has none"
            if isinstance(op.delays, Drawn):
                op.delays = op.delays.delays(op.delays.distribution.scaled(1, -1))
            elif op.delays:
                synapses = op.synapses()
                later = op.holding(synapses._replace(delays=np.maximum(synapses.delays - 1, 1)))
                op.weights, op.delays = later.weights, later.delays
            if op.delays:
                text = "one step for its delays of 0, as it closes a loop that has none"
            top.document.notes.add(f"{op.pre} -> {op.post}", text)


def _add_outputs(network: NetworkOp, top: Entry, sources: Mapping[str, Source]) -> None:
    if not (names := [*map(str, top.items("outputs"))]):
        targets, layers = _targets(network), [op.symbol for op in network.all(Population)]
        names = [name for name in layers if set(targets[name]) <= {name}]
        reason = "feed no other" if len(names) > 1 else "feeds no other" if names else "comes last"
        names = names or layers[-1:]
        top.document.notes.add("outputs", f"{', '.join(names)}, which {reason}")
    for name in dict.fromkeys(names):
        if name not in sources:
            raise top.error(f"'outputs' names no population '{name}'", suggest(name, sources))
        _add(network, OutputOp(name, name, sources[name].signal.shape), top)


def _add_probes(network: NetworkOp, top: Entry, sources: Mapping[str, Source]) -> None:
    given = {op.port: (op.watched, op.variable) for op in network.all(OutputOp)}
    for entry in _entries(top, "probes", _PROBE_KEYS):
        name = entry.name_among("target", sources)
        layer = sources[name]
        states = layer.model.states(layer.params) if isinstance(layer, Population) else ()
        kind = entry.choice("kind", _KINDS | {key: key for key in states if key[0] != "_"}, OUTPUT)
        if kind == "spikes" and isinstance(layer, Population) and layer.signal.range is None:
            raise entry.error(f"'{name}' never fires, so it has no spikes", "probe its voltage")
        variable = OUTPUT if kind == "spikes" else kind
        label = entry.text("name") if "name" in entry else f"{name}:{kind}"
        if (name, variable) != given.get(label if "name" in entry or label in given else name):
            _add(network, ProbeOp(label, name, variable), entry)
            given[label] = name, variable
