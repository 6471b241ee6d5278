"""Lava processes for network.json, or for network.net through lava-dl's netx."""

import math
import sys
import types
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lava_learning
import numpy as np
from lava.proc.atrlif.process import ATRLIF
from lava.proc.conv.process import Conv
from lava.proc.dense.process import DelayDense, Dense
from lava.proc.graded.process import GradedVec
from lava.proc.io import sink, source
from lava.proc.lif.process import LIF
from lava.proc.rf.process import RF
from lava.proc.rf_iz.process import RF_IZ
from lava.proc.s4d.process import S4d
from lava.proc.sdn.process import ActivationMode, Delta, Sigma, SigmaDelta
from lava.proc.sparse.process import DelaySparse, Sparse
from lava_arrays import ArrayATRLIF, ArrayLIF
from lava_ports import Entry, load_array, sizes
from scipy.sparse import block_diag, csr_matrix, kron

Watch = tuple[str, str]
"""The name of an input or of neurons, and one of their variables."""
DECAY_UNIT = 4096


@dataclass
class Neurons:
    process: Any
    inputs: list[Any]
    """Its ports, by receptor."""
    memory: list[Any] = field(default_factory=list)
    readers: Mapping[str, Callable[[], np.ndarray]] = field(default_factory=dict)
    """What gives each variable that a probe may ask for."""

    @staticmethod
    def of(process: Any, inputs: list[str], variables: Mapping[str, str]) -> "Neurons":
        held = {key: getattr(process, name) for key, name in variables.items()}
        readers = {key: variable.get for key, variable in held.items()}
        return Neurons(process, [getattr(process, x) for x in inputs], [*held.values()], readers)


@dataclass
class Circuit:
    """Connected processes, which Lava runs as one."""

    sinks: dict[Watch, Any] = field(default_factory=dict)
    probes: dict[Watch, Any] = field(default_factory=dict)
    """What to call after every tick."""
    memory: list[Any] = field(default_factory=list)
    """Variables to clear between samples."""
    learners: list[tuple[Entry, Any, np.ndarray]] = field(default_factory=list)
    """Each connection that learns, with the variable that holds its weights, and its first."""
    models: dict[type, type] = field(default_factory=dict)
    """The model of each process that is not Lava's own."""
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
                processes[entry["name"]] = neurons = _neurons(folder, entry, circuit)
                ports[entry["name"]] = neurons.process.s_out
                circuit.memory += neurons.memory
        own = [pair for pair in live if pair[0]["source"] in members]
        if adapters:
            own = [(e | {"num_message_bits": 0} if e["source"] in wires else e, w) for e, w in own]
        _connect(own, ports, processes, circuit)
        for name, variable in sorted(watched):
            if name in members and variable != "output":
                circuit.probes[name, variable] = processes[name].readers[variable]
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
            target = processes[entry["target"]]
            ends = spikes[entry["source"]], target.inputs[entry.get("receptor", 0)], target.process
            dense, reward, memory = lava_learning.connect(entry, values, *ends)
            circuit.learners.append((entry, dense.weights, values.copy()))
            circuit.memory += memory
            rewarded.setdefault(entry["target"], []).extend(filter(None, [reward]))
    for entry, values in connections:
        if "learning" not in entry:
            target, sender = entry["target"], spikes[entry["source"]]
            dendrites = processes[target].inputs[entry.get("receptor", 0)]
            ports = rewarded.get(target, []) if entry.get("reward") else [dendrites]
            if entry["process"] == "Direct":
                sender.connect(dendrites)
                continue
            connect = _convolve if entry["process"] == "Conv" else _multiply
            circuit.memory += [connect(entry, values, sender, port) for port in ports]


def _neurons(folder: Path, entry: Entry, circuit: Circuit) -> Neurons:
    shape, kind = (math.prod(entry["shape"]),), entry["process"]
    # Lava computes in the type it is given, and a narrow one would overflow.
    given = {key: np.int32(load_array(folder, x)) for key, x in entry["parameters"].items()}
    if "model" in entry:
        import lava_neurons

        circuit.models.update(lava_neurons.MODELS)
        own = getattr(lava_neurons, kind)(shape=shape, parameters=given)
        return Neurons.of(own, own.INPUTS, own.VARIABLES)
    if kind == "GradedVec":
        return Neurons.of(GradedVec(shape=shape, vth=0), ["a_in"], {})
    if kind == "S4d":
        ones = np.ones(shape, complex)
        a, c = (given[f"{k}_real"] + 1j * ones * given[f"{k}_imaginary"] for k in "ac")
        modes = S4d(shape=shape, a=a, b=ones, c=c, s4_state=0 * ones)
        return Neurons(modes, [modes.a_in], [modes.s4_state])
    if kind in ("ATRLIF", "ArrayATRLIF"):
        return _subtracting(ATRLIF if kind == "ATRLIF" else ArrayATRLIF, shape, given)
    if kind == "Sigma":
        return Neurons.of(Sigma(shape=shape), ["a_in"], {"sigma": "sigma"})
    if kind == "Delta":
        coder = Delta(
            shape=shape, vth=0, spike_exp=given["spike_exp"], state_exp=given["state_exp"]
        )
        coder.vth.init = given["vth"]
        return Neurons.of(coder, ["a_in"], {key: key for key in ("act", "residue")})
    if kind == "SigmaDelta":
        mode = ActivationMode(int(given.get("relu", 0)))
        coder = SigmaDelta(shape=shape, vth=0, act_mode=mode, state_exp=given.get("state_exp", 0))
        # Its constructor would shift these up.
        coder.vth.init, coder.bias.init = given["vth"], given.get("bias", 0)
        return Neurons.of(coder, ["a_in"], {key: key for key in ("sigma", "act", "residue")})
    if kind in ("RF", "RF_IZ"):
        resonator = (RF if kind == "RF" else RF_IZ)(shape=shape, period=4, alpha=0, decay_bits=12)
        # Its constructor would work these out from the period, and truncate them.
        for key, value in given.items():
            getattr(resonator, key).init = value
        return Neurons.of(resonator, ["a_real_in", "a_imag_in"], {"real": "real", "imag": "imag"})
    lif = (ArrayLIF if kind == "ArrayLIF" else LIF)(shape=shape, **given)
    return Neurons.of(lif, ["a_in"], {"current": "u", "voltage": "v"})


def _subtracting(kind: type, shape: tuple[int], given: Mapping[str, Any]) -> Neurons:
    leak = given["dv"] / DECAY_UNIT
    lif = kind(
        shape=shape,
        v=given["v_init"],
        delta_i=given["du"] / DECAY_UNIT,
        delta_v=leak,
        delta_r=leak,
        delta_theta=0,
        theta_0=given["theta_0"],
        theta_step=0,
        **{key: given.get(key, 0) for key in ("bias_mant", "bias_exp")},
    )

    def voltage() -> np.ndarray:
        owed = given.get("late", 0) * lif.s.get() * 2 * lif.theta.get()
        return lif.v.get() - lif.r.get() - given["v_init"] + owed

    readers = {"current": lif.i.get, "voltage": voltage}
    return Neurons(lif, [lif.a_in], [lif.i, lif.v, lif.r], readers)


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
