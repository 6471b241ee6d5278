"""Reading sdram.bin: the neurons of each core, and their synaptic rows."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from stage_files import read_unchanged

FOLDER = Path(__file__).resolve().parent


def read():
    return np.frombuffer(read_unchanged(FOLDER / "sdram.bin"), "<u4")


def neurons_of(sender):
    return np.concatenate([np.arange(*span) for span in sender["neurons"]])


def cells(machine, memory, name):
    """A population's parameters as real numbers. `scale` is what a weight of 1 adds."""
    cores = [core for core in machine["cores"] if core["source"] == name]
    fixed = machine["models"][name]["name"] != "spinnaker.float"
    words, size = memory.view("<i4" if fixed else "<f4"), sum(neurons_of(c).size for c in cores)
    found = {key: np.zeros(size) for key in ("refractory", *cores[0]["parameters"])}
    for core in cores:
        neurons = neurons_of(core)
        for key, address in core["parameters"].items():
            found[key][neurons] = words[address : address + neurons.size]
    if not fixed:
        return found
    return {
        "scale": 2 ** (found["shift"] - 15),
        **{key: found[key] for key in ("refractory", "_wait") if key in found},
        **{key: found[key] / 2**15 for key in ("threshold", "drift", "v_init") if key in found},
        **{key: found[key] / 2**30 for key in ("decay", "syn_decay", "inh_decay") if key in found},
    }


def always_fires(parameters):
    """Whether they are those of the neuron that brings biases."""
    is_plain = "drift" not in parameters and not parameters["decay"].any()
    return is_plain and parameters["threshold"].max() < 0


def syn_decays(parameters):
    """The decay of each receptor's current, or none if spikes move the voltage directly."""
    if "inh_decay" not in parameters and not parameters["syn_decay"].any():
        return {}
    exciting = parameters["syn_decay"]
    return {"excitatory": exciting, "inhibitory": parameters.get("inh_decay", exciting)}


def projections(machine, memory):
    """Rows of [source, target, weight, delay], by projection, source, target and sign."""
    senders = {sender["key"] >> 8: sender for sender in machine["inputs"] + machine["cores"]}
    found = defaultdict(list)
    for core in machine["cores"]:
        for block in core["blocks"]:
            start, rows = block["address"], block["rows"]
            keys, lengths = memory[start : start + 2 * rows].reshape(2, rows)
            words, keys = memory[start + 2 * rows :][: lengths.sum()], np.repeat(keys, lengths)
            sources = np.zeros(keys.size)
            for prefix in np.unique(keys >> 8):
                own = keys >> 8 == prefix
                sources[own] = neurons_of(senders[prefix])[keys[own] & 255]
            columns = sources, neurons_of(core)[words & 255], words >> 16, (words >> 9 & 127) + 1
            sign = "inhibitory" if words[0] >> 8 & 1 else "excitatory"
            pre = senders[keys[0] >> 8]["source"]
            found[block["projection"], pre, core["source"], sign].append(np.stack(columns, 1))
    return {key: np.concatenate(parts) for key, parts in sorted(found.items())}
