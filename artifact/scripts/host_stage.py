"""Running a host stage in numpy: `run(folder, inputs)` maps arrays by name to arrays by name."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import kernels
import numpy as np
from scipy import sparse
from stage_files import RunError, as_result, load_array, load_document

TYPES = {"f32": np.float32, "f64": np.float64, "i32": np.int32, "i1": np.bool_}
RELATIONS = {
    "gt": np.greater,
    "ge": np.greater_equal,
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}
OPS = {
    **dict.fromkeys(("addf", "addi"), np.add),
    **dict.fromkeys(("subf", "subi"), np.subtract),
    **dict.fromkeys(("fptosi", "sitofp", "uitofp", "extui", "extf", "truncf"), np.asarray),
    **dict.fromkeys(("mulf", "muli"), np.multiply),
    **dict.fromkeys(("maximumf", "maxsi"), np.maximum),
    **dict.fromkeys(("minimumf", "minsi"), np.minimum),
    "divf": np.divide,
    "negf": np.negative,
    "select": np.where,
    "absf": np.abs,
    "floor": np.floor,
    "roundeven": np.rint,
    "sqrt": np.sqrt,
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
    "shli": np.left_shift,
    "shrsi": np.right_shift,
    "shrui": lambda x, shift: x.view(np.uint32) >> shift.view(np.uint32),
    **{sign + name: test for name, test in RELATIONS.items() for sign in ("", "o", "s")},
    "une": np.not_equal,
    "bitcast": lambda x: x.view(np.int32 if x.dtype == np.float32 else np.float32),
}


def slide(operation: Callable, entry: dict, x: np.ndarray) -> np.ndarray:
    images = x.astype(np.float32, copy=False).reshape(len(x), *entry["image"])
    return operation(images, window=kernels.taps_of(**entry["window"])).reshape(len(x), -1)


def connection(folder: Path, entry: dict) -> Callable:
    weights = load_array(folder, entry["weights"]).astype(np.float32) * 2.0 ** entry["exponent"]
    if entry["kind"] == "conv":
        return partial(
            slide, partial(kernels.convolve, kernel=weights, groups=entry["groups"]), entry
        )
    if entry["kind"] == "sparse":
        indices = (load_array(folder, entry[key]) for key in ("indices", "indptr"))
        weights = sparse.csr_matrix((weights, *indices), shape=entry["shape"])
    if "delays" in entry:
        return Delayed(weights, load_array(folder, entry["delays"]))
    return lambda x: x @ weights.T


class Delayed:
    """Weights that each have a delay. Call it once at every step."""

    def __init__(self, weights: np.ndarray, delays: np.ndarray) -> None:
        synapses, (rows, columns) = sparse.coo_matrix(weights), weights.shape
        ages = delays[synapses.row, synapses.col] if delays.ndim == 2 else delays
        places = synapses.row, ages.astype(np.int64) * columns + synapses.col
        shape = rows, (int(ages.max(initial=0)) + 1) * columns
        self.matrix, self.past = sparse.csr_matrix((synapses.data, places), shape), None

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if self.past is None:
            self.past = np.zeros((len(x), self.matrix.shape[1]), np.float32)
        self.past = np.concatenate([x, self.past[:, : -x.shape[1]]], axis=1)
        return self.past @ self.matrix.T


def transform(entry: dict, x: np.ndarray) -> np.ndarray:
    if entry["kind"] == "max_pool":
        return slide(kernels.max_pool, entry, x)
    x, axis = x.reshape(len(x), *entry["shape"]), 1 + entry["axis"]
    powers = np.exp(x - x.max(axis, keepdims=True))
    return (powers / powers.sum(axis, keepdims=True)).reshape(len(x), -1)


class Neurons:
    """A population, whose update is a list of ops over numbered values."""

    def __init__(self, folder: Path, entry: dict, batch: int) -> None:
        self.update, self.shape = entry["update"], (batch, math.prod(entry["shape"]))
        self.inputs = len(self.update["inputs"])
        self.states = [np.zeros(self.shape, np.float32) for _ in self.update["states"]]
        self.params = [
            load_array(folder, entry["parameters"][k]) for k in self.update["parameters"]
        ]

    def step(self, totals: np.ndarray) -> dict:
        values = [*totals, *self.states, *self.params]
        for op in self.update["ops"]:
            if op["op"] == "constant":
                value = op["value"]
            elif op["op"] in OPS:
                value = OPS[op["op"]](*(values[number] for number in op["operands"]))
            else:
                raise RunError(f"this script cannot compute '{op['op']}'")
            values.append(np.asarray(value).astype(TYPES[op["type"]], copy=False))
        results = {
            key: np.broadcast_to(values[number], self.shape).astype(np.float32)
            for key, number in self.update["results"].items()
        }
        self.states = [results[key] for key in self.update["states"]]
        return results


def run(folder: Path, inputs: dict) -> dict:
    """Map [batch, time, *shape] to float32 results laid out alike."""
    stage = load_document(folder / "host.json")
    batch, steps = next(iter(inputs.values())).shape[:2]
    sources = {entry["name"]: entry for entry in stage["sources"]}
    neurons = {n: Neurons(folder, e, batch) for n, e in sources.items() if e["kind"] == "neurons"}
    incoming = {name: [] for name in sources}
    for entry in stage["connections"]:
        incoming[entry["target"]].append(
            (entry["source"], entry["delay"], entry.get("receptor", 0), connection(folder, entry))
        )
    depth = 1 + max((entry["delay"] for entry in stage["connections"]), default=0)
    records = [
        np.zeros((batch, steps, math.prod(sources[entry["source"]]["shape"])), np.float32)
        for entry in stage["results"]
    ]
    past = []
    for step in range(steps if batch else 0):
        past = [now := {}, *past[: depth - 1]]
        for name in stage["order"]:
            if name in neurons:
                totals = np.zeros((neurons[name].inputs, *neurons[name].shape), np.float32)
                for source, delay, receptor, weigh in incoming[name]:
                    if delay <= step:
                        totals[receptor] += weigh(past[delay][source]["output"])
                now[name] = neurons[name].step(totals)
            elif (entry := sources[name])["kind"] == "input":
                now[name] = {"output": inputs[name][:, step].reshape(batch, -1).astype(np.float32)}
            else:
                now[name] = {"output": transform(entry, now[entry["source"]]["output"])}
        for entry, record in zip(stage["results"], records, strict=True):
            record[:, step] = now[entry["source"]][entry.get("probe", "output")]
    return {
        entry["name"]: as_result(folder, entry, sources[entry["source"]], record)
        for entry, record in zip(stage["results"], records, strict=True)
    }
