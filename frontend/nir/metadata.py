"""The keys of NIR's `metadata` under which an export records what NIR cannot say."""

DT = "nmc_dt"
LATE_EDGES = "nmc_late_edges"
"""Pairs of node names: the edges that cost a step, where those are not the usual back edges."""
RESET = "nmc_reset"
MAX_SPIKES = "nmc_max_spikes"
V_FLOOR = "nmc_v_floor"
V_INIT = "nmc_v_init"
SHAPE = "nmc_shape"
"""The shape of an Output, where NIR has no node to reshape to it."""
STEPS = "nmc_steps"
BEFORE = "nmc_before"
AFTER = "nmc_after"
"""For a converted network: how long it runs, and the host's work around it as printed IR."""

OF_GRAPHS = (DT, LATE_EDGES)
OF_NODES = (RESET, MAX_SPIKES, V_FLOOR, V_INIT, SHAPE)
