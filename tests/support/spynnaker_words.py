"""Run in sPyNNaker's environment: ARTIFACT OUT.json gets the words for a board."""

import json
import sys
from pathlib import Path

import numpy as np

folder, out = (Path(name).resolve() for name in sys.argv[1:])
sys.path.insert(0, str(folder))
script = __import__("pynn_network")
sim = script.virtual_board()

from pacman.model.graphs.common import Slice  # noqa: E402
from spynnaker.pyNN.data import SpynnakerDataView  # noqa: E402

sim.run(script.build_with_sample_input(sim))
cells, projections = {}, []
for population in SpynnakerDataView.iterate_populations():
    if hasattr(vertex := population._vertex, "neuron_impl"):
        values = {**vertex.parameters, **vertex.initial_state_variables}
        cells[population.label] = own = {"shifts": vertex.get_ring_buffer_shifts()}
        for struct in vertex.neuron_impl.structs:
            if struct.fields and struct.repeat_type.name == "PER_NEURON":
                words = struct.get_data(values, Slice(0, population.size - 1)).view(np.int32)
                for k, (_, name) in enumerate(struct.fields):
                    own[name] = words.reshape(population.size, -1)[:, k].tolist()
for each in SpynnakerDataView.iterate_projections():
    info = each._synapse_information
    rows = [[*map(float, row)] for row in each.get(["weight", "delay"], "list")]
    ends = info.pre_population.label, info.post_population.label
    projections.append([*ends, info.synapse_type, rows])
sim.end()
out.write_text(json.dumps({"cells": cells, "projections": projections}))
