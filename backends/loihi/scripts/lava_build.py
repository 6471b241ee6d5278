"""Lava processes for network.json, or for network.net through lava-dl's netx."""

import math
import sys
import types
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lava_learning
import numpy as np
from lava.proc.conv.process import Conv
from lava.proc.dense.process import DelayDense, Dense
from lava.proc.graded.process import GradedVec
from lava.proc.io import sink, source
from lava.proc.lif.process import LIF
from lava.proc.s4d.process import S4d
from lava.proc.sparse.process import DelaySparse, Sparse
from lava_arrays import ArrayLIF
from lava_ports import Entry, load_array, sizes
from scipy.sparse import block_diag, csr_matrix, kron

Watch = tuple[str, str]
"""The name of an input or of neurons, and one of their variables."""
STATES = {"current": "u", "voltage": "v"}


@dataclass
class Circuit:
    """Connected processes, which Lava runs as one."""

    sinks: dict[Watch, Any] = field(default_factory=dict)
    probes: dict[Watch, Any] = field(default_factory=dict)
    """Variables to read after every tick."""
    memory: list[Any] = field(default_factory=list)
    """Variables to clear between samples."""
    learners: list[tuple[Entry, Any, np.ndarray]] = field(default_factory=list)
    """Each connection that learns, with the variable that holds its weights, and its first."""
    root: Any = None
    adapters: Any = None
    """On hardware, the module whose processes carry spikes between the host and the chip."""

    def play(self, data: np.ndarray) -> Any:
        """A port that gives [*shape, ticks], one tick after another."""
        return self._crossed(source.RingBuffer(data=data).s_out, "PyToNxAdapter")

    def record(self, watch: Watch, port: Any, ticks: int) -> None:
        self.sinks[watch] = sink.RingBuffer(shape=port.shape, buffer=ticks)
        self._crossed(port, "NxToPyAdapter").connect(self.sinks[watch].a_in)

    def _crossed(self, port: Any, adapter: str) -> Any:
        if self.adapters is None:
            return port
        process = getattr(self.adapters, adapter)(shape=port.shape)
        port.connect(process.inp)
        return process.out


def build(
    folder: Path,
    network: Entry,
    wires: Mapping[str, np.ndarray],
    watched: set[Watch],
    adapters: Any,
) -> list[Circuit]:
    """Circuits that play [ticks, wires] inputs. Lava finds only connected processes."""
    weights = [(_with_delays(folder, e), _weights(folder, e)) for e in network["connections"]]
    # Lava fails on a sparse matrix with no entries, and such a connection does nothing.
    live = [
        (entry, values) for entry, values in weights if "learning" in entry or abs(values).max()
    ]
    group = {name: {name} for name in sizes(network)}
    for entry, _ in live:
        joined = group[entry["source"]] | group[entry["target"]]
        group.update(dict.fromkeys(joined, joined))
    ticks, circuits = len(next(iter(wires.values()))), []
    wanted = [name for name, _ in watched] + [e["target"] for e, _ in live if "learning" in e]
    for members in {frozenset(group[name]) for name in wanted}:
        circuit, processes = Circuit(adapters=adapters), {}
        ports = {name: circuit.play(wires[name].T) for name in members & set(wires)}
        for entry in network["neurons"]:
            if entry["name"] in members:
                processes[entry["name"]] = _neurons(folder, entry, circuit)
                ports[entry["name"]] = processes[entry["name"]].s_out
        own = [pair for pair in live if pair[0]["source"] in members]
        if adapters:
            own = [(e | {"num_message_bits": 0} if e["source"] in wires else e, w) for e, w in own]
        _connect(own, ports, processes, circuit)
        for name, variable in sorted(watched):
            if name in members and variable in STATES:
                circuit.probes[name, variable] = getattr(processes[name], STATES[variable])
            elif name in members:
                circuit.record((name, variable), ports[name], ticks)
        circuit.root = ports[min(members)].process
        circuits.append(circuit)
    return circuits


def _connect(
    connections: list, spikes: Mapping[str, Any], processes: Mapping[str, Any], circuit: Circuit
) -> None:
    rewarded: dict[str, list] = {}
    for entry, values in connections:
        if "learning" in entry:
            ends = spikes[entry["source"]], processes[entry["target"]]
            dense, reward, memory = lava_learning.connect(entry, values, *ends)
            circuit.learners.append((entry, dense.weights, values.copy()))
            circuit.memory += memory
            rewarded.setdefault(entry["target"], []).extend(filter(None, [reward]))
    for entry, values in connections:
        if "learning" not in entry:
            target, sender = entry["target"], spikes[entry["source"]]
            ports = rewarded.get(target, []) if entry.get("reward") else [processes[target].a_in]
            connect = _convolve if entry["process"] == "Conv" else _multiply
            circuit.memory += [connect(entry, values, sender, port) for port in ports]


def _neurons(folder: Path, entry: Entry, circuit: Circuit) -> Any:
    shape = (math.prod(entry["shape"]),)
    if entry["process"] == "GradedVec":
        return GradedVec(shape=shape, vth=0)
    parameters = {key: load_array(folder, value) for key, value in entry["parameters"].items()}
    if entry["process"] == "S4d":
        ones = np.ones(shape, complex)
        a, c = (parameters[f"{k}_real"] + 1j * ones * parameters[f"{k}_imaginary"] for k in "ac")
        modes = S4d(shape=shape, a=a, b=ones, c=c, s4_state=0 * ones)
        circuit.memory.append(modes.s4_state)
        return modes
    # Lava computes in the type it is given, and a narrow one would overflow.
    kind = ArrayLIF if entry["process"] == "ArrayLIF" else LIF
    lif = kind(shape=shape, **{key: np.int32(value) for key, value in parameters.items()})
    circuit.memory += [lif.u, lif.v]
    return lif


def _weights(folder: Path, entry: Entry) -> Any:
    values = load_array(folder, entry["weights"]).astype(np.int32)
    if "image" in entry and entry["process"] != "Conv":
        return _unrolled(entry, values)
    if "indices" not in entry:
        return values
    parts = (load_array(folder, entry[key]) for key in ("indices", "indptr"))
    matrix = csr_matrix((values, *parts), shape=tuple(entry["shape"]))
    matrix.eliminate_zeros()
    return matrix


def _with_delays(folder: Path, entry: Entry) -> Entry:
    """The entry, with a matrix as its `delay` if each synapse has its own."""
    if "delays" not in entry:
        return entry
    steps = load_array(folder, entry["delays"]).astype(int) + entry["delay"]
    if "indices" in entry:
        parts = (load_array(folder, entry[key]) for key in ("indices", "indptr"))
        steps = csr_matrix((steps, *parts), shape=tuple(entry["shape"]))
    return entry | {"delay": steps}


def _unrolled(entry: Entry, kernel: np.ndarray) -> Any:
    """The matrix of a convolution that Lava's Conv cannot compute exactly."""

    def picking(axis: int, tap: int) -> Any:
        size, before, after = entry["image"][1 + axis], *entry["padding"][axis::2]
        reach = (kernel.shape[2 + axis] - 1) * entry["dilation"][axis]
        outputs = size + before + after - reach
        under = (
            np.arange(0, outputs, entry["stride"][axis]) + tap * entry["dilation"][axis] - before
        )
        return csr_matrix(under[:, None] == np.arange(size), dtype=np.int32)

    matrix = 0
    for row, column in np.ndindex(*kernel.shape[2:]):
        mixing = block_diag(
            [csr_matrix(g) for g in np.split(kernel[..., row, column], entry["groups"])]
        )
        matrix = matrix + kron(mixing, kron(picking(0, row), picking(1, column)), "csr")
    matrix = csr_matrix(matrix, dtype=np.int32)
    matrix.eliminate_zeros()
    return matrix


def _multiply(entry: Entry, weights: Any, spikes: Any, dendrites: Any) -> Any:
    options = {key: entry[key] for key in ("weight_exp", "num_weight_bits", "num_message_bits")}
    if entry["process"] == "DelayDense":
        options["delays"] = entry["delay"]
    elif entry["process"] == "DelaySparse":
        options["delays"] = csr_matrix((weights != 0).astype(int).multiply(entry["delay"]))
    kind = {cls.__name__: cls for cls in (Dense, DelayDense, Sparse, DelaySparse)}
    process = kind[entry["process"]](weights=weights, **options)
    spikes.connect(process.s_in)
    process.a_out.connect(dendrites)
    return process.a_buff


def _convolve(entry: Entry, kernel: np.ndarray, spikes: Any, dendrites: Any) -> Any:
    # Lava's images are (x, y, channel), and it flips the kernel.
    process = Conv(
        weight=kernel[:, :, ::-1, ::-1].transpose(0, 3, 2, 1),
        input_shape=tuple(entry["image"][::-1]),
        groups=entry["groups"],
        num_weight_bits=entry["num_weight_bits"],
        num_message_bits=entry["num_message_bits"],
        **{key: tuple(entry[key][1::-1]) for key in ("stride", "padding", "dilation")},
    )
    spikes.reshape(tuple(entry["image"])).transpose([2, 1, 0]).connect(process.s_in)
    process.a_out.transpose([2, 1, 0]).flatten().connect(dendrites)
    return process.a_buf


def _import_netx() -> Any:
    """netx imports torch for neuron types that we never write; stand-ins spare installing it."""
    if "lava.lib.dl.netx" not in sys.modules:
        for name in ("slayer", "slayer.neuron", "slayer.neuron.rf", "netx.sequential_modules"):
            module = types.ModuleType(f"lava.lib.dl.{name}")
            module.__file__, module.neuron_params = __file__, None
            sys.modules.setdefault(module.__name__, module)
    from lava.lib.dl import netx

    # Lava searches neighbouring modules for process models, and trips over the stand-in.
    vars(netx).pop("modules", None)
    warnings.filterwarnings("ignore", "Cannot import module .*sequential_modules")
    return netx


def build_netx(
    folder: Path, network: Entry, samples: np.ndarray, watch: Watch, adapters: Any
) -> Circuit:
    """A circuit that plays [batch, ticks, wires], one sample after another."""
    about, (batch, ticks, _) = network["netx"], samples.shape
    net = _import_netx().hdf5.Network(
        net_config=str(folder / "network.net"),
        input_message_bits=0 if adapters else about["input_message_bits"],
    )
    shape, starts = about["input_shape"], np.array(about["clock_inputs"], int)
    clocks = (np.arange(ticks)[:, None] >= starts).repeat(math.prod(shape[1:]), axis=1)
    data = np.concatenate([samples, np.broadcast_to(clocks, (batch, *clocks.shape))], axis=2)
    circuit = Circuit(root=net, adapters=adapters)
    circuit.play(data.reshape(batch * ticks, *shape).T).connect(net.inp)
    circuit.record(watch, net.out, batch * ticks)
    for layer in net.layers:
        circuit.memory += [layer.neuron.u, layer.neuron.v]
        for synapse in filter(None, (layer.synapse, getattr(layer, "synapse_rec", None))):
            circuit.memory.append(synapse.a_buf if isinstance(synapse, Conv) else synapse.a_buff)
    return circuit
