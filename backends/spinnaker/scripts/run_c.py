"""Compiles neurons.c for this computer and runs the artifact on it: python run.py X.npy Y.npy

Each core's function gets its own block of sdram.bin. numpy stands for the rows and ring buffers.
The compiler is `cc`, or the one that CC names.
"""

import ctypes
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

sys.dont_write_bytecode = True

import chip_ports  # noqa: E402
import memory_image  # noqa: E402
import numpy as np  # noqa: E402
from chip_ports import RunError  # noqa: E402
from memory_image import FOLDER  # noqa: E402

FLAGS = "-std=c99", "-O2", "-ffp-contract=off", "-shared", "-fPIC"


@cache
def library():
    compiler = shlex.split(os.environ.get("CC") or "cc")
    if not shutil.which(compiler[0]):
        raise RunError(f"cannot find {compiler[0]}; run: apt install gcc")
    with tempfile.TemporaryDirectory() as place:
        command = [
            *compiler,
            *FLAGS,
            "-o",
            (built := Path(place) / "neurons.so"),
            FOLDER / "neurons.c",
        ]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise RunError(f"{compiler[0]} failed:\n{done.stderr[-2000:]}")
        return ctypes.CDLL(str(built))


def update(core, model, memory, sums, states):
    """One tick of a core. Gives its outputs, and how many neurons exceeded a number format."""
    output = np.zeros(states.shape[1], np.int32)
    inputs = np.ascontiguousarray(sums.astype(np.int32), states.dtype)
    parameters = memory[min(core["parameters"].values(), default=0) :]
    pointers = (ctypes.c_void_p(x.ctypes.data) for x in (inputs, states, parameters, output))
    return output, getattr(library(), model["function"])(output.size, *pointers)


def simulate(machine, inputs):
    memory, models, ticks = memory_image.read(), machine["models"], len(next(iter(inputs.values())))
    sizes = chip_ports.sizes(chip_ports.load_network(FOLDER))
    seen = {
        name: {key: np.zeros((ticks, sizes[name])) for key in ("output", *model["states"])}
        for name, model in models.items()
    }
    sent = inputs | {name: own["output"] for name, own in seen.items()}
    rows = {
        key: x.astype(np.int64).T for key, x in memory_image.projections(machine, memory).items()
    }
    cores, warned = [], set()
    for core in machine["cores"]:
        model, neurons = models[core["source"]], memory_image.neurons_of(core)
        dtype = np.float32 if model["name"] == "spinnaker.float" else np.int32
        cores.append((core, model, neurons, np.zeros((len(model["states"]), neurons.size), dtype)))
    for tick in range(ticks):
        sums = {n: np.zeros((len(x["inputs"]), sizes[n]), np.int64) for n, x in models.items()}
        for (index, pre, post, sign), (source, target, weight, delay) in rows.items():
            brought = weight * sent[pre][(tick - delay).clip(0), source].astype(np.int64)
            brought *= (delay <= tick) * (1 if sign == "excitatory" else -1)
            np.add.at(sums[post][machine["receptors"].get(str(index), 0)], target, brought)
        for core, model, neurons, states in cores:
            name = core["source"]
            output, faults = update(core, model, memory, sums[name][:, neurons], states)
            for key, values in zip(("output", *model["states"]), (output, *states), strict=True):
                seen[name][key][tick, neurons] = values
            if faults and name not in warned:
                warned.add(name)
                print(
                    f"warning: a state of '{name}' left its range at tick {tick}", file=sys.stderr
                )
    return seen


if __name__ == "__main__":
    chip_ports.main("spinnaker.json", simulate, "pip install numpy")
