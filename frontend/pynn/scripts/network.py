"""A network in PyNN, written by nmc: python THIS.py --steps N -o COUNTS.npz

Times are in milliseconds. The simulator makes its own draws, so synapses that are given by a rule,
and Poisson spikes, are like nmc's but not the same. `build` takes any simulator that is set up.
"""

import argparse
import atexit
import functools
import importlib
import logging
import os
import shutil
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import numpy as np

DT, INPUTS, OUTPUTS = 1.0, {}, {}


def build(sim, inputs, seed):
    """nmc puts the network here."""


ARRAYS = Path(f"{Path(__file__).resolve()}.npz")
INSTALL = {"nest": "pynn==0.13.0 nest-simulator==3.10.0 scipy", "spiNNaker": "'sPyNNaker==1!7.4.1'"}
VIRTUAL_BOARD = "[Machine]\nvirtual_board = True\nversion = 5\nwidth = {0}\nheight = {0}\n"


@functools.cache
def array(name):
    with np.load(ARRAYS) as arrays:
        return arrays[name].astype(np.float64)


def generator(sim, seed):
    """sPyNNaker draws on the board, and takes no generator."""
    return None if sim.__name__ == "pyNN.spiNNaker" else sim.NumpyRNG(seed)


def cells(sim, name, size, kind, v):
    population = sim.Population(size, kind, initial_values={"v": v}, label=name)
    if sim.__name__ == "pyNN.nest" and isinstance(kind, sim.IF_curr_delta):
        # PyNN does not translate this variable's name for IF_curr_delta.
        population.initialize(V_m=v)
    return population


def spike_source(sim, name, size, inputs):
    """From [steps, size] counts. They come a step late, as NEST cannot send one any sooner."""
    counts = inputs.get(name, np.zeros((0, size), int))
    times = [(DT * (2 + np.repeat(np.arange(len(x)), x))).tolist() for x in counts.T]
    # sPyNNaker fails on a list of empty lists.
    return sim.Population(size, sim.SpikeSourceArray(spike_times=times * any(times)), label=name)


def total_connector(sim):
    class InNest(sim.FixedTotalNumberConnector):
        """PyNN's own draws one synapse at a time."""

        def connect(self, projection):
            pre, post = projection.pre.size, projection.post.size
            counts = self.rng.multinomial(self.n, np.full(post, 1 / post))
            sources = (self.rng.randint(0, pre, count) for count in counts)
            self._standard_connect(projection, lambda: sources)

    class OnSpinnaker(sim.FixedTotalNumberConnector):
        """That of sPyNNaker 7.4.1 fails on a virtual board, for targets on several cores."""

        def _get_n_connections(self, index):
            return self._MultapseConnector__synapses_per_edge[index]

    own = {"pyNN.nest": InNest, "pyNN.spiNNaker": OnSpinnaker}
    return own.get(sim.__name__, sim.FixedTotalNumberConnector)


def read_inputs(path):
    """Each input as whole [steps, size] counts."""
    loaded = np.load(path)
    given = dict.fromkeys(list(INPUTS)[:1], loaded) if hasattr(loaded, "shape") else dict(loaded)
    if given.keys() != INPUTS.keys() or not given:
        raise ValueError(f"expected the inputs {list(INPUTS)} in {path}")
    for name, x in given.items():
        if x.ndim < 2 or x[:1].size != INPUTS[name] or np.any((x < 0) | (x % 1.0 != 0)):
            raise ValueError(f"expected {name!r} as whole counts of [steps, {INPUTS[name]}]")
    return {name: x.reshape(len(x), -1).astype(int) for name, x in given.items()}


def use_virtual_board(chips):
    """From now on, sPyNNaker executes nothing and contacts no machine."""
    atexit.register(shutil.rmtree, home := tempfile.mkdtemp())
    # sPyNNaker reads its configuration from both places, and a user's may name a machine.
    os.environ["HOME"] = home
    os.chdir(home)
    Path(".spynnaker.cfg").write_text(VIRTUAL_BOARD.format(chips))


def simulate(args, inputs, steps):
    """The spike count of each output's neurons. A virtual board gives none."""
    os.environ.setdefault("PYNEST_QUIET", "1")
    # PyNN warns of its own deprecated calls.
    warnings.showwarning = lambda *_: None
    logging.getLogger("PyNN").setLevel(logging.ERROR)
    sim = importlib.import_module(f"pyNN.{args.simulator}")
    own = {"spike_precision": "on_grid", "threads": args.threads, "rng_seed": args.seed}
    sim.setup(timestep=DT, min_delay=DT, **own if args.simulator == "nest" else {})
    populations, counts = build(sim, inputs, args.seed), {}
    for name in OUTPUTS.values():
        populations[name].record("spikes")
    sim.run((steps + 2 * bool(inputs)) * DT)
    for port, name in () if args.virtual_board else OUTPUTS.items():
        found = populations[name].get_spike_counts()
        counts[port] = np.array([found[key] for key in sorted(found)], np.float32)
    sim.end()
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, help="by default, as many as the input has")
    parser.add_argument("--input", "-i", type=Path, help="[steps, size] as .npy, or .npz by name")
    parser.add_argument("--output", "-o", type=Path, help="a .npz file for each neuron's count")
    parser.add_argument("--simulator", choices=INSTALL, default="nest")
    parser.add_argument(
        "--virtual-board",
        type=int,
        nargs="?",
        const=8,
        metavar="N",
        help="only map it with sPyNNaker, on N by N chips: 8, or a multiple of 12",
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int, default=1, help="of NEST")
    args = parser.parse_args()
    args.simulator = "spiNNaker" if args.virtual_board else args.simulator
    if args.output and (args.output.suffix != ".npz" or not args.output.parent.is_dir()):
        parser.error("expected --output to be a .npz file in a folder that exists")
    if args.output and args.output.resolve() in {ARRAYS, args.input and args.input.resolve()}:
        parser.error("this script reads that file, so it will not write over it")
    if INPUTS and not (args.input or args.virtual_board):
        parser.error(f"give {', '.join(map(repr, INPUTS))} with --input")
    try:
        inputs = read_inputs(args.input) if args.input else {}
        steps = max(map(len, inputs.values()), default=0) if args.steps is None else args.steps
        if steps < 1:
            parser.error("give --steps of 1 or more")
        if args.virtual_board:
            use_virtual_board(args.virtual_board)
        counts = simulate(args, inputs, steps)
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}; run: pip install {INSTALL[args.simulator]}")
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    for port, each in counts.items():
        print(f"{port!r}: {1000 * each.mean() / (steps * DT):.3g} Hz")
    if args.virtual_board:
        print("mapped on a virtual board, which runs nothing")
    elif args.output:
        # np.savez would take an array called "file" for its own argument.
        with zipfile.ZipFile(args.output, "w") as archive:
            for port, each in counts.items():
                with archive.open(f"{port}.npy", "w") as member:
                    np.save(member, each)


if __name__ == "__main__":
    main()
