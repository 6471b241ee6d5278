"""A host stage as data: host.json and its arrays, which `nmc run` and run.py both execute."""

from pathlib import Path
from typing import Any

from xdsl.dialects import arith
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser

from ..dialects.meta import from_attribute
from ..dialects.neuron import (
    Conv,
    Dense,
    InputOp,
    MaxPoolOp,
    NetworkOp,
    NeuronModel,
    OutputOp,
    Population,
    PopulationOp,
    Projection,
    ProjectionOp,
    Result,
    Signal,
    SoftmaxOp,
    Source,
    Sparse,
)
from ..dialects.scalar import predicate_of
from ..dialects.text import new_context
from ..support.diagnostics import file_location
from .networks import build_result, describe_pattern, read_sparse, read_window
from .store import ArrayStore, load_document, loading, save_document

HOST = "host.json"


def write(network: NetworkOp, folder: Path) -> None:
    store = ArrayStore(folder)
    document = {
        "name": network.sym_name.data,
        "dt": network.dt.value.data,
        "sources": [
            _describe_signal(op) | _describe_source(op, store) for op in network.all(Source)
        ],
        "order": [op.symbol for op in network.step_order()],
        "connections": [_describe_connection(op, store) for op in network.all(Projection)],
        "results": [
            {"name": op.port, "source": op.watched}
            | ({"shape": op.shape} if isinstance(op, OutputOp) else {"probe": op.variable})
            for op in network.all(Result)
        ],
    }
    save_document(folder / HOST, document)


def read(folder: Path) -> NetworkOp:
    document, store = load_document(folder / HOST), ArrayStore(folder)
    with loading(folder / HOST, "a valid host stage"):
        ops: list[Operation] = [
            *(_build_source(entry, store) for entry in document["sources"]),
            *(_build_connection(entry, store) for entry in document["connections"]),
            *map(build_result, document["results"]),
        ]
        network = NetworkOp(document["name"], document["dt"], ops)
    network.location = file_location(str(folder / HOST))
    return network


def _describe_signal(op: Source) -> dict[str, Any]:
    return {"name": op.symbol, "shape": op.signal.shape, "range": op.signal.range}


def _build_signal(entry: Any) -> Signal:
    limits = entry["range"]
    return Signal.of(tuple(entry["shape"]), (limits[0], limits[1]) if limits else None)


def _describe_source(op: Source, store: ArrayStore) -> dict[str, Any]:
    match op:
        case SoftmaxOp():
            return {"kind": "softmax", "source": op.watched, "axis": op.axis}
        case MaxPoolOp():
            geometry = {"image": op.operand_shape, "window": vars(op.window)}
            return {"kind": "max_pool", "source": op.watched, **geometry}
        case Population():
            return {
                "kind": "neurons",
                # Not `str`, which gives only the name of a model that the IR defines.
                "model": Attribute.__str__(op.model),
                "parameters": store.save_all(op.params),
                "origin": store.save_all(op.origin),
                "update": _describe_update(op),
            }
        case _:
            return {"kind": "input"}


def _describe_update(population: Population) -> dict[str, Any]:
    """The model's own ops, so that run.py need not know any model.

    Values are numbered: the summed input, the states, the parameters, then each op's result.
    """
    step = population.model.step(population.params)
    numbers: dict[SSAValue, int] = {arg: arg.index for arg in step.block.args}
    ops: list[dict[str, Any]] = []
    for op in step.block.ops:
        name, operands = op.name.partition(".")[2], [numbers[value] for value in op.operands]
        ops.append({"op": name, "operands": operands, "type": str(op.results[0].type)})
        if isinstance(op, arith.ConstantOp):
            ops[-1]["value"] = from_attribute(op.value)
        elif isinstance(op, arith.CmpfOp | arith.CmpiOp):
            ops[-1]["op"] = predicate_of(op)
        numbers[op.results[0]] = len(numbers)
    results = {key: numbers[value] for key, value in step.results.items()}
    return {"states": step.states, "parameters": step.params, "ops": ops, "results": results}


def _build_source(entry: Any, store: ArrayStore) -> Source:
    name, signal = entry["name"], _build_signal(entry)
    match entry["kind"]:
        case "input":
            return InputOp(name, signal)
        case "softmax":
            return SoftmaxOp(name, entry["source"], signal.shape, entry["axis"])
        case "max_pool":
            pool = MaxPoolOp(name, entry["source"], tuple(entry["image"]), read_window(entry))
            pool.signal = signal
            return pool
        case "neurons":
            model = Parser(new_context(), entry["model"]).parse_attribute()
            if not isinstance(model, NeuronModel):
                raise ValueError(f"expected a neuron model, found {model}")
            params, origin = store.load_all(entry["parameters"]), store.load_all(entry["origin"])
            return PopulationOp(name, signal.shape, model, params, origin=origin)
        case other:
            raise KeyError(other)


def _describe_connection(op: Projection, store: ArrayStore) -> dict[str, Any]:
    weights = op.weights
    entry = {
        "kind": weights.name.partition(".")[2],
        "source": op.pre,
        "target": op.post,
        "shape": weights.shape,
        "delay": op.delay,
        "exponent": op.exponent,
        "weights": store.save(weights.array),
    }
    if isinstance(weights, Sparse):
        return entry | describe_pattern(weights, store)
    if isinstance(weights, Conv):
        return entry | {
            "image": weights.image,
            "window": vars(weights.window),
            "groups": weights.groups,
        }
    return entry


def _build_connection(entry: Any, store: ArrayStore) -> ProjectionOp:
    values = store.load(entry["weights"])
    match entry["kind"]:
        case "dense":
            weights = Dense(values)
        case "sparse":
            weights = read_sparse(entry, values, store)
        case "conv":
            weights = Conv.of(
                values.values, tuple(entry["image"]), read_window(entry), entry["groups"]
            )
        case other:
            raise KeyError(other)
    return ProjectionOp(
        entry["source"], entry["target"], weights, entry["delay"], entry["exponent"]
    )
