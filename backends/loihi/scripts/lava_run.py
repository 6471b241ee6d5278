"""Running an artifact under Lava: `run(folder, inputs)` maps arrays by name to arrays by name."""

import contextlib
import importlib
import multiprocessing
import signal
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from lava_ports import Entry, RunError, from_wires, load_network, sizes, to_wires

# Samples share one start of Lava until its input and output buffers would exceed this many numbers.
LARGEST_BUFFER = 1 << 26
_VARIABLES = {
    **dict.fromkeys(("LIF", "ArrayLIF", "ATRLIF", "ArrayATRLIF"), ("current", "voltage")),
    **dict.fromkeys(("RF", "RF_IZ"), ("real", "imag")),
    "SigmaDelta": ("sigma", "act", "residue"),
}


@dataclass
class Timing:
    startup_s: float = 0.0
    """Importing Lava, building, compiling and starting its processes."""
    run_s: float = 0.0
    """The ticks alone, without clearing state or reading results."""

    @contextlib.contextmanager
    def count(self, key: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        setattr(self, key, getattr(self, key) + time.perf_counter() - start)


def results_of(network: Entry, netx: bool) -> list[Entry]:
    """Lava's own processes show no overflow, and the netx file has the output alone."""
    kept = {
        entry["name"]: entry.get("variables", _VARIABLES.get(entry["process"], ()))
        for entry in network["neurons"]
    }
    return [
        entry
        for entry in network["results"]
        if "probe" not in entry
        or (not netx and entry["probe"] in ("output", *kept.get(entry["source"], ())))
    ]


def learners_of(network: Entry) -> list[Entry]:
    return [entry for entry in network["connections"] if "learning" in entry]


def run(
    folder: Path,
    inputs: Mapping[str, Any],
    *,
    netx: bool = False,
    hardware: bool = False,
    timing: Timing | None = None,
    weights: dict[str, np.ndarray] | None = None,
) -> dict[str, np.ndarray]:
    """Map [batch, time, *shape] or [time, *shape] to float32 results laid out alike.

    `weights` is filled with the learned ones, as [batch, target, source] or [target, source].
    `hardware` runs on a Loihi 2, which has never been tried.
    """
    folder, timing = Path(folder), timing or Timing()
    network = load_network(folder)
    if netx and not network["netx"]["file"]:
        raise RunError(f"this artifact has no netx file: {network['netx']['reason']}")
    results = results_of(network, netx)
    for entry in network["results"]:
        if entry not in results:
            print(f"warning: Lava cannot record the probe '{entry['name']}'", file=sys.stderr)
    if not results:
        raise RunError("this network has no result that Lava can record")
    wires, leading = to_wires(network, inputs)
    adapters = _adapters(network, wires) if hardware else None
    batch, steps = next(iter(wires.values())).shape[:2]
    learners = learners_of(network)
    ticks = steps + max(entry["lag"] for entry in results + [e["learning"] for e in learners])
    learned = {e["learning"]["name"]: np.zeros((batch, *e["shape"]), np.int32) for e in learners}
    size = sizes(network)
    watches = [(entry["source"], entry.get("probe", "output")) for entry in results]
    records = {watch: np.zeros((batch, ticks, size[watch[0]]), np.int32) for watch in watches}

    width = sum(size[name] for name in wires) + sum(size[name] for name, _ in records)
    at_once = max(1, LARGEST_BUFFER // max(1, ticks * width))
    for first in range(0, batch if steps else 0, at_once):
        part = slice(first, first + at_once)
        padding = ((0, 0), (0, ticks - steps), (0, 0))
        played = {name: np.pad(x[part], padding) for name, x in wires.items()}
        with timing.count("startup_s"):
            circuits = _circuits(folder, network, played, watches, netx, adapters)
        for circuit in circuits:
            with _supervised():
                parts = ({key: y[part] for key, y in kept.items()} for kept in (records, learned))
                _play(circuit, *parts, steps, timing)
    for entry in learners if weights is not None else ():
        name, settings = entry["learning"]["name"], entry["learning"]["settings"]
        unit = np.float32(settings.get("unit", 1) * 2.0 ** entry["weight_exp"])
        weights[name] = (
            (learned[name] * unit).astype(np.float32).reshape(*leading[:-1], *entry["shape"])
        )
    return {
        entry["name"]: from_wires(folder, network, entry, records[watch], leading)
        for entry, watch in zip(results, watches, strict=True)
    }


def _adapters(network: Entry, wires: Mapping[str, np.ndarray]) -> Any:
    """Intel's adapters between the host and a chip, once it is clear that a chip could run this."""
    neurons = network["neurons"]
    if varied := [entry["name"] for entry in neurons if entry["process"].startswith("Array")]:
        raise RunError(
            f"the neurons of '{varied[0]}' differ in their decays or thresholds, but Lava's LIF "
            "has one of each on a chip; give them one time constant, and compile with "
            "--feature=-per_neuron_thresholds"
        )
    if own := [entry["name"] for entry in neurons if "model" in entry]:
        raise RunError(
            f"the neurons of '{own[0]}' need microcode, and Intel's assembler is not public; "
            "lava_neurons.py has their step"
        )
    if any(entry["learning"]["rule"] != "stdp" for entry in learners_of(network)):
        raise RunError("the neurons' part in a reward rule has a model for the simulator alone")
    graded = {e["name"] for e in neurons if e["process"] in ("GradedVec", "S4d", "SigmaDelta")}
    if any(x.min(initial=0) < 0 or x.max(initial=0) > 1 for x in wires.values()) or any(
        entry["source"] in graded for entry in network["results"]
    ):
        raise RunError("the adapters carry spikes, so inputs and results must be 0 or 1")
    try:
        adapters = importlib.import_module("lava.proc.embedded_io.spike")
    except ModuleNotFoundError:
        raise RunError(
            "--hardware needs Intel's Lava extension for Loihi, which is not public"
        ) from None
    print(
        "warning: --hardware is untried; compare its results with the simulator's", file=sys.stderr
    )
    return adapters


def _circuits(
    folder: Path,
    network: Entry,
    played: Mapping[str, np.ndarray],
    watches: list[Any],
    netx: bool,
    adapters: Any,
) -> list[Any]:
    import lava_build

    if netx:
        return [lava_build.build_netx(folder, network, *played.values(), *watches, adapters)]
    joined = {name: x.reshape(-1, x.shape[2]) for name, x in played.items()}
    return lava_build.build(folder, network, joined, set(watches), adapters)


def _play(
    circuit: Any,
    records: Mapping[Any, np.ndarray],
    learned: Mapping[str, np.ndarray],
    steps: int,
    timing: Timing,
) -> None:
    """Fill the circuit's [batch, ticks, size] records, and its learned weights."""
    from lava.magma.core.run_conditions import RunSteps
    from lava.magma.core.run_configs import Loihi2HwCfg, Loihi2SimCfg
    from lava_arrays import ArrayATRLIF, ArrayLIF, FixedArrayATRLIF, FixedArrayLIF
    from lava_learning import FixedThirdFactor, ThirdFactor
    from lava_s4d import FixedS4d, S4d

    batch, ticks, _ = next(iter(records.values())).shape
    with timing.count("startup_s"):
        models = {ArrayLIF: FixedArrayLIF, S4d: FixedS4d, ThirdFactor: FixedThirdFactor}
        models |= {ArrayATRLIF: FixedArrayATRLIF, **circuit.models}
        config = Loihi2SimCfg(select_tag="fixed_pt", exception_proc_model_map=models)
        if circuit.adapters:
            config = Loihi2HwCfg(select_tag="fixed_pt")
        circuit.root.create_runtime(run_cfg=config)
    # Lava learns from a spike a tick before it arrives, and so has finished a tick earlier.
    ends = [steps + entry["learning"]["lag"] - 1 for entry, _, _ in circuit.learners]
    stops = range(1, ticks + 1) if circuit.probes else sorted({*ends, ticks})
    for sample in range(batch):
        for variable in circuit.memory if sample else ():
            variable.set(np.zeros(variable.shape) + np.real(variable.init))
        for _, variable, first in circuit.learners if sample else ():
            variable.set(first)
        for start, stop in zip([0, *stops], stops, strict=False):
            with timing.count("run_s"):
                circuit.root.run(RunSteps(num_steps=stop - start))
            for watch, read in circuit.probes.items():
                records[watch][sample, start] = read()
            for (entry, variable, _), end in zip(circuit.learners, ends, strict=True):
                if end == stop:
                    learned[entry["learning"]["name"]][sample] = variable.get()
    for watch, sink in circuit.sinks.items():
        records[watch][:] = sink.data.get().T.reshape(records[watch].shape)
    circuit.root.stop()


@contextlib.contextmanager
def _supervised() -> Iterator[None]:
    """Lava waits for ever on a process that has died, and leaves the others behind."""
    others, started = set(multiprocessing.active_children()), set()

    def check(*_: Any) -> None:
        for child in started:
            with contextlib.suppress(ValueError):  # Lava has closed it
                if child.exitcode:
                    raise RunError(f"one of Lava's processes ended with code {child.exitcode}")

    def track(*_: Any) -> None:
        started.update(set(multiprocessing.active_children()) - others)
        check()

    _allow_many_files()
    timed = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    if timed:
        previous = signal.signal(signal.SIGALRM, track)
        signal.setitimer(signal.ITIMER_REAL, 1, 1)
    try:
        yield
    finally:
        if timed:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)
        for child in set(multiprocessing.active_children()) - others:
            child.kill()


def _allow_many_files() -> None:
    """Each of Lava's channels holds several open."""
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
