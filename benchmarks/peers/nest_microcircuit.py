"""The microcircuit in NEST, in float64, from the sizes and totals in circuit.npz.

Arguments: threads, steps to drop, steps to time. It gives each neuron's spikes in the timed steps,
and writes its time to build and its peak memory to nest.json.
"""

import json
import os
import resource
import sys
import time

import numpy as np
from serving import serve

os.environ["PYNEST_QUIET"] = "1"
import nest

threads, dropped, steps = map(int, sys.argv[1:])
circuit, start = np.load("circuit.npz"), time.perf_counter()
nest.verbosity = nest.VerbosityLevel.ERROR
nest.set(resolution=0.1, local_num_threads=threads, rng_seed=1)
cell = {"C_m": 250.0, "tau_m": 10.0, "tau_syn_ex": 0.5, "tau_syn_in": 0.5, "t_ref": 2.0}
cell |= {"E_L": -65.0, "V_reset": -65.0, "V_th": -50.0, "V_m": nest.random.normal(-58, 10)}
layers = [nest.Create("iaf_psc_exp", size, cell) for size in circuit["sizes"].tolist()]
recorder, PICOAMPS = nest.Create("spike_recorder"), 25
for layer, rate in zip(layers, circuit["rates"].tolist(), strict=True):
    source = nest.Create("poisson_generator", params={"rate": rate})
    nest.Connect(source, layer, syn_spec={"weight": 3.512 * PICOAMPS})
    nest.Connect(layer, recorder)
# A thread holds at most 2^27 synapses of one model.
nest.CopyModel("static_synapse", "inhibitory")
for pre, post, total, weight, delay in circuit["connections"].tolist():
    weight, bounds = weight * PICOAMPS, (0, np.inf) if weight > 0 else (-np.inf, 0)
    synapse = {
        "synapse_model": "static_synapse" if weight > 0 else "inhibitory",
        "weight": nest.math.redraw(nest.random.normal(weight, abs(weight) / 10), *bounds),
        "delay": nest.math.redraw(nest.random.normal(delay, delay / 2), 0.05, np.inf),
    }
    rule = {"rule": "fixed_total_number", "N": int(total)}
    nest.Connect(layers[int(pre)], layers[int(post)], rule, synapse)
nest.Prepare()
built = time.perf_counter() - start
nest.Run(dropped / 10)


def run():
    began, start = nest.biological_time, time.perf_counter()
    nest.Run(steps / 10)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with open("nest.json", "w") as file:
        json.dump({"built": built, "bytes": 1024 * peak}, file)
    events = recorder.events
    senders = np.asarray(events["senders"])[np.asarray(events["times"]) > began]
    counts = np.bincount(senders - 1, minlength=circuit["sizes"].sum())
    return counts[None, None], seconds


serve({"NEST": run})
