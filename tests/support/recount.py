"""Recounts a Loihi artifact against a manifest. It imports nothing from nmc, on purpose."""

import itertools
import json
import math
import tomllib
from collections import Counter, defaultdict

import numpy as np
import scipy.sparse

CORE_KEYS = {
    "neurons": "max_neurons_per_core",
    "synapses": "max_synapses_per_core",
    "memory_bits": "core_memory_kib",
    "input_axons": "max_input_axons_per_core",
    "output_axons": "max_output_axons_per_core",
}


def _array(folder, entry):
    return np.load(folder / entry["file"]) if isinstance(entry, dict) else np.asarray(entry)


def _unrolled(kernel, entry):
    """A convolution as a [post, pre] matrix, one tap at a time."""
    channels, height, width = entry["image"]
    top, left, bottom, right = entry["padding"]
    pixels = np.arange(height * width).reshape(height, width)
    pixels = np.pad(pixels, ((top, bottom), (left, right)), constant_values=-1)
    span = [(k - 1) * d + 1 for k, d in zip(kernel.shape[2:], entry["dilation"], strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(pixels, span)
    (sy, sx), (dy, dx) = entry["stride"], entry["dilation"]
    windows = windows[::sy, ::sx, ::dy, ::dx]
    total = 0
    for i, j in np.ndindex(*kernel.shape[2:]):
        under = windows[:, :, i, j].ravel()
        inside = np.flatnonzero(under >= 0)
        shift = scipy.sparse.csr_array(
            (np.ones(inside.size), (inside, under[inside])), (under.size, height * width)
        )
        mixing = scipy.sparse.block_diag(
            [scipy.sparse.csr_array(b) for b in np.split(kernel[:, :, i, j], entry["groups"])]
        )
        total = total + scipy.sparse.kron(mixing, shift, format="csr")
    assert total.shape[1] == channels * height * width
    return scipy.sparse.csr_array(total)


class Connection:
    def __init__(self, folder, entry):
        self.entry, self.kernel = entry, None
        # Each synapse has room for the connection's longest delay.
        self.delay = entry["delay"] + int(_array(folder, entry.get("delays", 0)).max())
        weights = _array(folder, entry["weights"])
        if "image" in entry:
            self.kernel = weights
            # A shared kernel has an axon for each tap of each channel that it uses at all.
            groups = np.split(weights != 0, entry["groups"])
            live = np.concatenate(
                [np.broadcast_to(g.any(axis=(0, 2, 3))[:, None, None], g.shape) for g in groups]
            )
            self.length = max(1, live.reshape(len(live), -1).sum(axis=1).max())
            self.wired, matrix = (
                _unrolled(live * 1.0, entry),
                _unrolled((weights != 0) * 1.0, entry),
            )
        elif "indptr" in entry:
            parts = (
                (weights != 0) * 1.0,
                _array(folder, entry["indices"]),
                _array(folder, entry["indptr"]),
            )
            matrix = self.wired = scipy.sparse.csr_array(parts, entry["shape"])
        else:
            matrix = self.wired = scipy.sparse.csr_array((weights != 0) * 1.0)
        self.wired.eliminate_zeros()
        self.fan_in, self.fan_out = matrix.sum(axis=1), matrix.sum(axis=0)


class Recount:
    """`usage` has a dictionary for each core. Making one asserts that every limit holds."""

    def __init__(self, folder, manifest, stage=0, files=None):
        self.target = tomllib.loads(manifest.read_text())
        self.able = self.target["capabilities"]
        files = files or folder
        network = json.loads((files / "network.json").read_text())
        mapping = json.loads((folder / "mapping.json").read_text())
        self.cores = [core for core in mapping["cores"] if core["stage"] == stage]
        self.layers = {layer["name"]: layer for layer in network["neurons"]}
        self.connections = [Connection(files, entry) for entry in network["connections"]]
        self._find_neurons(files)
        self.usage = [Counter() for _ in self.cores]
        self.packets = Counter()
        for index in range(len(self.cores)):
            self._count_core(files, index)
        self._check_cores()
        self._check_sites()
        self._check_neurons()

    def _find_neurons(self, folder):
        self.home, self.held = {}, [defaultdict(list) for _ in self.cores]
        places = {}
        for name, layer in self.layers.items():
            size = math.prod(layer["shape"])
            kept = layer["origin"].get("indices")
            places[name] = np.arange(size) if kept is None else _array(folder, kept)
            self.home[name] = np.full(size, -1)
        for index, core in enumerate(self.cores):
            for name, start, stop in core["neurons"]:
                own = np.arange(*np.searchsorted(places[name], [start, stop]))
                assert own.size == stop - start > 0, f"{name}[{start}:{stop}] does not exist"
                assert (self.home[name][own] == -1).all(), f"{name}[{start}:{stop}] is mapped twice"
                self.home[name][own] = index
                self.held[index][name].extend(own)
        assert all((cores >= 0).all() for cores in self.home.values()), "a neuron is in no core"

    def _list_bits(self, entries, bits):
        size, word = (
            self.able.get("synapse_group_size", entries),
            self.able.get("synapse_word_bits", 1),
        )
        groups = [size] * (entries // size) + [entries % size] * bool(entries % size)
        return sum(
            math.ceil((n * bits + self.able.get("synapse_header_bits", 0)) / word) * word
            for n in groups
        )

    def _store(self, usage, lists, length, connection):
        widest = max(self.able.get("weight_precisions", [8]))
        full, bits = (
            self.able.get("syn_mem_kib_per", widest / 8192) * 8192,
            connection.entry["num_weight_bits"],
        )
        bits = bits + full - widest if full >= widest else full * bits / widest
        bits += connection.delay.bit_length()
        sparse = self.able.get("supports_sparse", True)
        for filled, count in Counter(int(n) for n in lists if n).items():
            cost = self._list_bits(int(length), bits)
            if sparse:
                cost = min(
                    cost, self._list_bits(filled, bits + max(1, math.ceil(math.log2(length))))
                )
            usage["memory_bits"] += count * cost
            usage["synapses"] += count * (filled if sparse else length)

    def _count_core(self, folder, index):
        usage, heard = self.usage[index], defaultdict(set)
        for name, own in self.held[index].items():
            values = [_array(folder, value) for value in self.layers[name]["parameters"].values()]
            varying = sum(1 for v in values if v.ndim and len(set(v[own].tolist())) > 1)
            usage["neurons"] += len(own)
            usage["memory_bits"] += len(own) * self.able.get("neuron_mem_kib_per", 0) * 8192
            usage["memory_bits"] += (
                8 * self.able.get("parameter_bytes", 0) * (3 - varying + varying * len(own))
            )
        for connection in self.connections:
            entry = connection.entry
            if not (own := self.held[index].get(entry["target"])):
                continue
            sources, filled = np.unique(connection.wired[own].indices, return_counts=True)
            heard[entry["source"]].update(sources.tolist())
            if (kernel := connection.kernel) is None:
                self._store(usage, filled, len(own), connection)
            else:
                channels = np.unique(np.array(own) // (entry["shape"][0] // len(kernel)))
                filled = [np.count_nonzero(kernel[c]) for c in channels]
                self._store(usage, filled, connection.length, connection)
        for name, sources in heard.items():
            usage["input_axons"] += len(sources)
            for sender, count in Counter(
                self.home[name][list(sources)].tolist() if name in self.home else ()
            ).items():
                self.usage[sender]["output_axons"] += count
                self.packets[sender, index] += count * (sender != index)

    def _check_cores(self):
        kinds = {kind["name"]: kind for kind in self.target.get("cores", [])}
        for core, usage in zip(self.cores, self.usage, strict=True):
            limits = self.able | kinds.get(core["kind"], {})
            for name, key in CORE_KEYS.items():
                limit = limits.get(key, math.inf) * (8192 if name == "memory_bits" else 1)
                assert usage[name] <= limit, f"{name}: {usage[name]} exceeds {limit}"
                slack = len(core["neurons"]) if name == "memory_bits" else 0
                assert abs(usage[name] - core["usage"][name]) <= slack, (
                    f"{name}: {usage[name]} is not {core['usage']}"
                )

    def _check_sites(self):
        mesh = {"width": 8, "height": 4, "cores_per_tile": 4} | self.target.get("mesh", {})
        for keys in (("chip", "position"), ("chip", "router", "slot")):
            assert len({str([core[key] for key in keys]) for core in self.cores}) == len(
                self.cores
            ), "two cores share a site"
        listed = [[kind["name"]] * kind["count"] for kind in self.target.get("cores", [])]
        slots = list(itertools.chain(*listed))
        for core in self.cores:
            x, y = core["router"]
            assert 0 <= x < mesh["width"] and 0 <= y < mesh["height"]
            assert 0 <= core["slot"] < mesh["cores_per_tile"]
            assert 0 <= core["chip"] < mesh.get("max_chips", math.inf)
            slot = (y * mesh["width"] + x) * mesh["cores_per_tile"] + core["slot"]
            assert core["kind"] == (slots[slot] if slot < len(slots) else "standard")

    def _check_neurons(self):
        fan_in, fan_out = defaultdict(int), defaultdict(int)
        for connection in self.connections:
            entry = connection.entry
            fan_in[entry["target"]] += connection.fan_in
            fan_out[entry["source"]] += connection.fan_out
            assert entry["delay"] + 1 <= self.able.get("max_delay_ticks", 63)
            assert entry["num_weight_bits"] in self.able.get("weight_precisions", [8])
        for name in self.layers:
            assert np.max(fan_in[name]) <= self.able.get("max_fan_in", math.inf), (
                f"fan-in of {name}"
            )
            assert np.max(fan_out[name]) <= self.able.get("max_fan_out", math.inf), (
                f"fan-out of {name}"
            )

    def hops(self):
        """Router hops if every neuron fired once."""
        mesh = {"width": 8, "height": 4} | self.target.get("mesh", {})
        across = math.ceil(math.sqrt(max(core["chip"] for core in self.cores) + 1))
        at = [
            np.array(
                [core["chip"] % across * mesh["width"], core["chip"] // across * mesh["height"]]
            )
            + core["router"]
            for core in self.cores
        ]
        return sum(count * int(abs(at[a] - at[b]).sum()) for (a, b), count in self.packets.items())
