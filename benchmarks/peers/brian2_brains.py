"""CUBA or Brunel's network in Brian2's C++ standalone mode, in float64, for the steps given.

Only the simulation itself is timed. It gives the spikes of each neuron.
"""

import sys

import brian2 as b2
import numpy as np
from brian2 import Hz, ms, mV
from serving import serve


def cuba():
    equations = """dv/dt = (ge + gi - (v + 49*mV)) / (20*ms) : volt (unless refractory)
                   dge/dt = -ge / (5*ms) : volt
                   dgi/dt = -gi / (10*ms) : volt"""
    cells = b2.NeuronGroup(
        4000, equations, "exact", threshold="v > -50*mV", reset="v = -60*mV", refractory=5 * ms
    )
    cells.v = "-60*mV + 10*mV * rand()"
    excite = b2.Synapses(cells[:3200], cells, on_pre="ge += 1.62*mV")
    inhibit = b2.Synapses(cells[3200:], cells, on_pre="gi -= 9*mV")
    for synapses in (excite, inhibit):
        synapses.connect(p=0.02)
    return cells, excite, inhibit


def brunel():
    equations = "dv/dt = -v / (20*ms) : volt (unless refractory)"
    cells = b2.NeuronGroup(
        12500, equations, "exact", threshold="v > 20*mV", reset="v = 10*mV", refractory=2 * ms
    )
    excite = b2.Synapses(cells[:10000], cells, on_pre="v += 0.1*mV", delay=1.5 * ms)
    inhibit = b2.Synapses(cells[10000:], cells, on_pre="v -= 0.5*mV", delay=1.5 * ms)
    excite.connect(i="k for k in sample(N_pre, size=1000)")
    inhibit.connect(i="k for k in sample(N_pre, size=250)")
    return cells, excite, inhibit, b2.PoissonInput(cells, "v", 1000, 20 * Hz, 0.1 * mV)


b2.set_device("cpp_standalone", directory="brian2", build_on_run=False)
b2.defaultclock.dt = 0.1 * ms
b2.seed(1)
parts = {"cuba": cuba, "brunel": brunel}[sys.argv[1]]()
monitor = b2.SpikeMonitor(parts[0], record=False)
b2.Network(*parts, monitor).run(int(sys.argv[2]) * b2.defaultclock.dt)
b2.device.build(directory="brian2", run=False)


def run():
    b2.device.run(with_output=False)
    return np.array(monitor.count)[None, None], b2.device._last_run_time


serve({"Brian2 standalone": run})
