"""This artifact as a PyNN network. `python pynn_network.py` maps it on sPyNNaker's virtual board.

`build` takes `pyNN.nest` or `pyNN.spiNNaker`, for which a tick lasts a millisecond.
"""

import atexit
import json
import logging
import os
import shutil
import sys
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import board_cells
import chip_ports
import memory_image
import numpy as np

FOLDER = Path(__file__).resolve().parent
START = 4
"""The time of tick 0. NEST cannot send a spike at time 0."""
SUBSTEPS = 50
RECEPTORS = "excitatory", "inhibitory"
VIRTUAL_BOARD = """\
[Machine]
virtual_board = True
version = 5
width = 8
height = 8
[Mapping]
compressor = PairCompressor
router_table_compress_as_far_as_possible = True
"""


def _spike_source(sim, name, spikes):
    times = [(np.flatnonzero(column) + float(START)).tolist() for column in spikes.T]
    # sPyNNaker fails on a list of empty lists.
    source = sim.SpikeSourceArray(spike_times=times * any(times))
    return sim.Population(len(times), source, label=name)


def _population(sim, name, values, **settings):
    size = values["tau_m"].size
    values = {key: each if np.ptp(each) else float(each[0]) for key, each in values.items()}
    kind = sim.IF_curr_exp if "tau_syn_E" in values else sim.IF_curr_delta
    cell = kind(v_rest=0.0, v_reset=0.0, **values)
    return sim.Population(size, cell, initial_values={"v": 0.0}, label=name, **settings)


def _for_nest(sim, name, cells, ticks):
    """The cells, and by receptor the PyNN weight that a stored weight of 1 stands for in each."""
    filtered = memory_image.syn_decays(cells)
    # A time constant is neither zero nor infinite.
    least, most = 1e-3 if filtered else 1e-9, np.exp(-1e-12)
    tau_m = -1 / np.log(decay := np.clip(cells["decay"], least, most))
    tau_syn = {key: -1 / np.log(np.clip(x, least, most)) for key, x in filtered.items()}
    cm, units = -tau_m * np.expm1(-1 / tau_m), dict.fromkeys(RECEPTORS, cells["scale"])
    # PyNN's cells fire at the threshold, and ours only above it.
    values = {"tau_m": tau_m, "cm": cm, "v_thresh": cells["threshold"] + 2.0**-16}
    values |= {f"tau_syn_{key[0].upper()}": tau for key, tau in tau_syn.items()}
    population = _population(sim, name, values | {"tau_refrac": cells["refractory"]})
    for key, tau in tau_syn.items():
        gap = 1 / tau - 1 / tau_m + 1e-15
        units[key] = units[key] * cm * gap / (-decay * np.expm1(-gap))
    if filtered:
        _fire_on_ticks(sim, population, decay, ticks)
    else:
        # PyNN does not translate this variable's name for IF_curr_delta.
        population.initialize(V_m=0.0)
    return population, units


def _for_a_board(sim, name, cells, load):
    filtered = memory_image.syn_decays(cells)
    values, units, ring, first = board_cells.parameters(name, cells, filtered, load)
    values["tau_refrac"] = cells["refractory"]
    # Left to itself, sPyNNaker sizes the ring buffers for 30 Hz, and they saturate above that.
    rings = [ring * float(np.max(units[key] / units["excitatory"])) for key in RECEPTORS]
    sized = {"additional_parameters": {"max_expected_summed_weight": rings}}
    population = _population(sim, name, values, **sized if "spi" in sim.__name__ else {})
    if "drift" in cells:
        # They rest until their tier starts.
        population.initialize(v=first, refract_timer=START + _tier(cells))
    return population, {key: np.full(cells["scale"].size, x) for key, x in units.items()}


def _tier(cells):
    return int(np.max(cells.get("_wait", 0)))


def _start_in_nest(sim, populations, cells):
    """Run until each population of two currents starts, and give it its constants then."""
    waiting = [name for name, own in cells.items() if "drift" in own]
    for name in sorted(waiting, key=lambda name: _tier(cells[name])):
        # PyNN keeps NEST a step ahead of the time that it tells.
        sim.run_until(START - 1 + _tier(cells[name]) - 1 / SUBSTEPS)
        populations[name].set(i_offset=cells[name]["drift"])
        populations[name].initialize(v=cells[name]["v_init"])


def _load(machine, projections, name, size):
    """The most that one receptor of a neuron can get in a tick."""
    if machine["models"][name]["name"] != "spinnaker.float":
        return board_cells.MOST_WEIGHT
    totals = defaultdict(lambda: np.zeros(size))
    for (index, _, post, receptor), rows in projections.items():
        if post == name:
            bound = machine["learning"].get(str(index), {}).get("settings", {}).get("w_max", 0)
            np.add.at(totals[receptor], rows[:, 1].astype(int), np.maximum(rows[:, 2], bound))
    return max((total.max() for total in totals.values()), default=0)


def _fire_on_ticks(sim, population, decay, ticks):
    """A square wave that holds the voltage far down within a tick, and cancels at its end."""
    times = START - 1 + np.arange(2 * ticks + 2) / 2
    for value in np.unique(decay):
        amplitudes = np.tile([-1e7, 1e7 * np.sqrt(value)], ticks + 1)
        wave = sim.StepCurrentSource(times=times, amplitudes=amplitudes)
        wave.inject_into(population[np.flatnonzero(decay == value)])


def _synapse(sim, learning, unit, dt, nest):
    if learning is None:
        return sim.StaticSynapse()
    rule, timing = dict(learning["settings"]), {}
    for side in ("plus", "minus"):
        if "exponent" in rule:
            rule[f"a_{side}"] *= 2.0 ** (rule["exponent"] - 15)
            rule[f"tau_{side}"] = -dt / np.log(np.clip(rule[f"decay_{side}"], 1, 2**30 - 1) / 2**30)
        # NEST takes an amplitude as a share of the greatest weight.
        timing[f"A_{side}"] = rule[f"a_{side}"] * (1 / rule["w_max"] if nest else unit)
        timing[f"tau_{side}"] = rule[f"tau_{side}"] / dt
    bounds = sim.AdditiveWeightDependence(w_min=0.0, w_max=rule["w_max"] * unit)
    return sim.STDPMechanism(sim.SpikePairRule(**timing), bounds)


def build(sim, machine, inputs):
    """Set `sim` up and build the network for [ticks, wires] inputs. Gives the populations by name.

    A spike moves the voltage of NEST's IF_curr_exp only in the step after it arrives, and that of
    SpiNNaker's at once. So NEST takes many steps a tick, and the spike arrives early.
    """
    memory, ticks = memory_image.read(), len(next(iter(inputs.values())))
    cells = {name: memory_image.cells(machine, memory, name) for name in machine["models"]}
    projections, nest = memory_image.projections(machine, memory), sim.__name__ == "pyNN.nest"
    early = {name for name, own in cells.items() if nest and memory_image.syn_decays(own)}
    step = 1 / SUBSTEPS if early else 1.0
    sim.setup(timestep=step, min_delay=step, **({"spike_precision": "on_grid"} if nest else {}))
    populations, units = {name: _spike_source(sim, name, x) for name, x in inputs.items()}, {}
    for name, own in cells.items():
        if memory_image.always_fires(own):
            populations[name] = _spike_source(sim, name, np.ones((ticks, own["decay"].size)))
        elif nest:
            populations[name], units[name] = _for_nest(sim, name, own, ticks)
        else:
            load = _load(machine, projections, name, own["decay"].size)
            populations[name], units[name] = _for_a_board(sim, name, own, load)
        populations[name].record("spikes")
    for (index, pre, post, receptor), rows in projections.items():
        rows[:, 2] *= units[post][receptor][rows[:, 1].astype(int)]
        rows[:, 2] *= -1 if nest and receptor == "inhibitory" else 1
        rows[:, 3] -= 1 - step if post in early else 0
        connector = sim.FromListConnector(rows, column_names=["weight", "delay"])
        learning = machine["learning"].get(str(index))
        # For NEST's IF_curr_delta, PyNN takes weights in millivolts but their bound in volts.
        unit = float(units[post][receptor][0]) / (1000 if nest and post not in early else 1)
        synapse = _synapse(sim, learning, unit, machine["dt"], nest)
        sim.Projection(
            populations[pre], populations[post], connector, synapse, receptor_type=receptor
        )
    if nest:
        _start_in_nest(sim, populations, cells)
    return populations


def in_nest(machine, inputs):
    """The spikes of each population, as [ticks, neurons]."""
    os.environ.setdefault("PYNEST_QUIET", "1")
    # PyNN warns of its own deprecated calls, and of start values that are zero anyway.
    warnings.showwarning = lambda *_: None
    logging.getLogger("PyNN").setLevel(logging.ERROR)
    import pyNN.nest as sim

    populations, ticks = build(sim, machine, inputs), len(next(iter(inputs.values())))
    sim.run_until(max(START + ticks, sim.get_current_time()))
    seen = {}
    for name in machine["models"]:
        spikes = np.zeros((START + ticks + 2, populations[name].size), np.uint8)
        for train in populations[name].get_data("spikes").segments[0].spiketrains:
            spikes[np.rint(train.magnitude).astype(int), train.annotations["source_index"]] = 1
        seen[name] = {"output": spikes[START : START + ticks]}
    sim.end()
    return seen


def virtual_board():
    """sPyNNaker as a PyNN simulator that executes nothing and contacts no machine."""
    home = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, home)
    # sPyNNaker reads its configuration from both places, and a user's may name a machine.
    os.environ["HOME"] = home
    os.chdir(home)
    Path(".spynnaker.cfg").write_text(VIRTUAL_BOARD)
    import pyNN.spiNNaker as sim

    return sim


def build_with_sample_input(sim, ticks=10):
    network = chip_ports.load_network(FOLDER)
    sizes = chip_ports.sizes(network)
    inputs = {port["name"]: np.eye(ticks, sizes[port["name"]]) for port in network["inputs"]}
    build(sim, chip_ports.load_network(FOLDER, "spinnaker.json"), inputs)
    return START + ticks


def main():
    sim = virtual_board()
    from spynnaker.pyNN.data import SpynnakerDataView as view

    sim.run(build_with_sample_input(sim))
    placed = defaultdict(int)
    for vertex in (placement.vertex for placement in view.iterate_placemements()):
        if vertex.app_vertex is not None:
            placed[vertex.app_vertex.label] += vertex.vertex_slice.n_atoms
    entries = sum(table.number_of_entries for table in view.get_uncompressed().routing_tables)
    sim.end()
    print(json.dumps({"placed": placed, "entries_before_compression": entries}))


if __name__ == "__main__":
    try:
        main()
    except ModuleNotFoundError as error:
        sys.exit(f"error: {error}; run: pip install 'sPyNNaker==1!7.4.1'")
    except (chip_ports.RunError, OSError) as error:
        sys.exit(f"error: {error}")
