"""The library's neurons from their published equations, in Brian2: python THIS X.npy OUT.npz"""

import sys

import brian2 as b2
import numpy as np
from brian2 import ms

b2.prefs.codegen.target = "numpy"
b2.defaultclock.dt = 0.5 * ms
x = np.load(sys.argv[1])
drive = b2.TimedArray(x, dt=b2.defaultclock.dt)
# The equations, the spike, the reset, what the input kicks, and other arguments.
NEURONS = {
    "izhikevich": (
        """dv/dt = (0.04*v**2 + 5*v + 140 - u + 12*drive(t, i)) / ms : 1
           du/dt = 0.02*(0.2*v - u) / ms : 1""",
        *("v >= 30", "v = -65; u += 8", None, {}, {"v": -65, "u": -13}),
    ),
    "adex": (
        """dv/dt = (-70 - v + 2*exp((v + 50)/2) - w + 40*drive(t, i)) / (10*ms) : 1
           dw/dt = (0.1*(v + 70) - w) / (100*ms) : 1""",
        *("v > -40", "v = -70; w += 2", None, {}, {"v": -70}),
    ),
    "refractory_lif": (
        "dv/dt = -v / (10*ms) : 1 (unless refractory)",
        *("v > 1", "v = 0", "v += 0.5*drive(t, i)", {"refractory": 3 * ms}, {}),
    ),
    "adaptive_lif": (
        "dv/dt = -v / (10*ms) : 1\ndh/dt = -h / (50*ms) : 1",
        *("v > 1 + h", "v = 0; h += 0.3", "v += 0.3*drive(t, i)", {}, {}),
    ),
    "adaptive_current_lif": (
        "dv/dt = -(v + w) / (10*ms) : 1\ndw/dt = (0.5*v - w) / (50*ms) : 1",
        *("v > 1", "v = 0; w += 0.4", "v += 0.3*drive(t, i)", {}, {}),
    ),
    "resonate_and_fire": (
        """dc/dt = -c / (20*ms) - 2*pi*40*v / second : 1
           dv/dt = -v / (20*ms) + 2*pi*40*c / second : 1""",
        *("v > 1", "c = 0; v = 1", "c += 0.8*(drive(t, i) - 1)", {"method": "rk4"}, {}),
    ),
    "conductance_lif": (
        """dv/dt = (-60 - v - ge*v + gi*(-80 - v) + 5) / (10*ms) : 1 (unless refractory)
           dge/dt = -ge / (3*ms) : 1
           dgi/dt = -gi / (8*ms) : 1""",
        *("v > -50", "v = -60", "ge += 0.1*drive(t, i); gi += 0.02*(2 - drive(t, i))"),
        *({"refractory": 2 * ms}, {"v": -60}),
    ),
}

spikes = {}
for name, (equations, threshold, reset, kick, settings, first) in NEURONS.items():
    settings = {"method": "euler", **settings}
    group = b2.NeuronGroup(x.shape[1], equations, threshold=threshold, reset=reset, **settings)
    group.set_states(first)
    if kick:
        group.run_regularly(kick, when="before_groups" if "ge" in kick else "before_thresholds")
    monitor = b2.SpikeMonitor(group)
    b2.Network(group, monitor).run(len(x) * b2.defaultclock.dt)
    spikes[name] = np.zeros(x.shape)
    spikes[name][np.rint(monitor.t / b2.defaultclock.dt).astype(int), monitor.i] = 1
np.savez(sys.argv[2], **spikes)
