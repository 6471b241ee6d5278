import json
import tomllib

import nir
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, event, given, settings
from hypothesis import strategies as st

import nmc
from nmc.lowering.mapping import cutting
from nmc.targets import Capabilities
from support import architectures as nets
from support import command, data
from support.manifests import built_in, write_manifest
from support.models import random_graph
from support.recount import Recount
from support.spikes import assert_spikes_near


def load(graph):
    return nmc.load(graph, dt=nets.DT, reset="zero")


def mapped(model, manifest, folder, **options):
    program = nmc.compile(model, manifest, **options)
    program.save(folder / "out")
    return program, Recount(folder / "out", manifest)


def layer(weight, **neurons):
    return load(
        nets.chain(
            weight.shape[1:],
            {
                "fc": nir.Linear(weight.astype(np.float32)),
                "lif": nets.lif(weight.shape[:1], **neurons),
            },
        )
    )


def spikes(shape, rate=0.2, seed=0):
    return (np.random.default_rng(seed).random(shape) < rate).astype(np.uint8)


def maybe(low, high):
    return st.none() | st.integers(low, high)


LIMITS = st.fixed_dictionaries(
    {
        "max_neurons_per_core": st.integers(3, 60),
        "max_synapses_per_core": maybe(150, 2000),
        "core_memory_kib": maybe(1, 4),
        "max_input_axons_per_core": maybe(40, 200),
        "max_output_axons_per_core": maybe(150, 600),
        "max_fan_in": maybe(30, 100),
        "max_fan_out": maybe(30, 100),
        "max_delay_ticks": maybe(2, 8),
        "supports_sparse": st.booleans(),
        "synapse_group_size": maybe(4, 64),
        "synapse_header_bits": st.integers(0, 10),
        "synapse_word_bits": st.sampled_from([1, 16]),
        "parameter_bytes": st.integers(0, 2),
        "neuron_mem_kib_per": st.sampled_from([0, 1 / 256]),
        "mesh": st.fixed_dictionaries(
            {key: st.integers(1, 3) for key in ("width", "height", "cores_per_tile")}
        ),
        "cores": st.lists(
            st.fixed_dictionaries(
                {
                    "name": st.just("odd"),
                    "count": st.just(1),
                    "max_neurons_per_core": st.integers(2, 100),
                }
            ),
            max_size=1,
        ),
    }
)


# Each example takes a second, which is too slow to shrink.
@pytest.mark.slow
@settings(
    max_examples=40,
    deadline=None,
    derandomize=True,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(seed=st.integers(0, 30), conv=st.booleans(), level=st.sampled_from([0, 2]), limits=LIMITS)
def test_mapping_changes_no_spike(tmp_path_factory, seed, conv, level, limits):
    folder = tmp_path_factory.mktemp("mapping")
    graph, x = random_graph(seed, conv=conv)
    model = load(graph)
    # One core without limits needs no relay, no partial sum and no cut.
    whole = nmc.compile(model, write_manifest(folder, name="whole", graded_spike_bits=24))
    assert whole.manifest["resources"]["cores"] == 1
    expected = whole.run(x, engine="reference")
    assert expected.any()
    manifest = write_manifest(folder, graded_spike_bits=24, **limits)
    try:
        mapped(model, manifest, folder, opt_level=level)
    except nmc.NmcError as error:
        # A loop of one step has no tick to spare for a relay.
        event("refused")
        assert error.code in ("MAX_FAN_IN_EXCEEDED", "MAX_FAN_OUT_EXCEEDED")
        assert "loop" in str(error)
        return
    np.testing.assert_array_equal(nmc.load(folder / "out").run(x, engine="reference"), expected)


def test_the_recount_notices_a_broken_limit(tmp_path):
    model = layer(np.ones((20, 30)))
    mapped(model, write_manifest(tmp_path, max_neurons_per_core=8), tmp_path)
    for limits in (
        {"max_neurons_per_core": 7},
        {"max_input_axons_per_core": 29},
        {"max_synapses_per_core": 239},
        {"core_memory_kib": 0.2},
    ):
        with pytest.raises(AssertionError, match="exceeds"):
            Recount(tmp_path / "out", write_manifest(tmp_path, **limits))


REAL = {
    "cnn": lambda: nmc.load(data("cnn/cnn_sinabs.nir"), exporter="nir", dt=1, reset="zero"),
    "gsc": lambda: load(nets.neurobench_gsc()),
    "dvs": lambda: load(nets.neurobench_dvs()),
}


@pytest.mark.slow
@pytest.mark.parametrize("target", ["loihi1", "loihi2"])
@pytest.mark.parametrize("name", REAL)
def test_real_networks_are_near_the_bound_and_no_worse_than_in_order(name, target, tmp_path):
    model = REAL[name]()
    plain, plain_count = mapped(model, built_in(target), tmp_path, opt_level=0)
    best, count = mapped(model, built_in(target), tmp_path)
    used = best.manifest["resources"]
    assert used["cores_lower_bound"] <= used["cores"] <= 1.15 * used["cores_lower_bound"]
    assert used["hops_per_step"] <= plain.manifest["resources"]["hops_per_step"]
    assert count.hops() <= plain_count.hops()


@pytest.mark.slow
def test_mobilenet_beats_80_percent_utilisation():
    used = nmc.compile(load(nets.mobilenet()), "loihi1").manifest["resources"]
    assert used["neurons"] > 400_000
    assert used["cores"] <= 1.15 * used["cores_lower_bound"]
    assert used["neurons"] / (1024 * used["cores"]) > 0.8
    assert used["chips"] == -(-used["cores"] // 128)


@pytest.mark.slow
@pytest.mark.parametrize("partitioner", ["metis", "mtkahypar"])
def test_hidden_clusters_are_found(partitioner, tmp_path):
    model, manifest = (
        load(nets.clustered(1024, 8, between=0.0003)),
        write_manifest(tmp_path, max_neurons_per_core=150),
    )
    plain, plain_count = mapped(model, manifest, tmp_path, opt_level=0)
    best, count = mapped(model, manifest, tmp_path, options={"partitioner": partitioner})
    assert count.packets.total() <= 0.5 * plain_count.packets.total()
    assert count.hops() <= plain_count.hops()
    x = spikes((30, 64))
    y = best.run(x, engine="reference")
    assert y.any()
    np.testing.assert_array_equal(y, plain.run(x, engine="reference"))


def two_layers():
    rng = np.random.default_rng(1)
    first = nir.Affine(rng.normal(0.05, 0.3, (70, 40)), rng.normal(0, 0.03, 70))
    second = nir.Linear(rng.normal(0.05, 0.3, (30, 70)) * (rng.random((30, 70)) < 0.4))
    layers = {"a": first, "hidden": nets.lif((70,)), "b": second, "out": nets.lif((30,))}
    return load(nets.chain((40,), layers))


@pytest.mark.parametrize(
    "limits",
    [
        {"max_neurons_per_core": 16, "max_input_axons_per_core": 128},
        {"max_neurons_per_core": 128, "max_synapses_per_core": 4096, "supports_sparse": False},
        {"max_neurons_per_core": 32, "max_synapses_per_core": 700},
    ],
)
def test_small_networks_are_no_worse_than_in_order(limits, tmp_path):
    def measures(level):
        program, count = mapped(
            two_layers(), write_manifest(tmp_path, **limits), tmp_path, opt_level=level
        )
        at = [np.array(core["position"]) for core in count.cores]
        distance = sum(n * abs(at[a] - at[b]).sum() for (a, b), n in count.packets.items())
        return np.array([len(at), distance, program.manifest["resources"]["hops_per_step"]])

    assert np.all(measures(2) <= measures(0))


def test_a_loop_whose_axons_do_not_settle_is_cut_for_the_worst_case(tmp_path, monkeypatch):
    monkeypatch.setattr(cutting, "LOOP_ATTEMPTS", 1)
    manifest = write_manifest(tmp_path, max_neurons_per_core=50, max_output_axons_per_core=60)
    mapped(load(nets.clustered(200, 1, 0.03)), manifest, tmp_path, opt_level=0)


LEARNING = """neuron.network @net dt 0.001 {
  neuron.input @x : spikes<1>
  neuron.population @h : spikes<1> = #neuron.lif<reset zero> with(threshold = 1.0)
  neuron.projection @x -> @h dense<1x1xf32: [1]> attributes {plasticity = "stdp"}
  neuron.output "y" = @h : <1>
}"""
BASE = {
    "max_neurons_per_core": 40,
    "graded_spike_bits": 24,
    "max_fan_in": 30,
    "interconnect_bandwidth_mbps": 20,
    "on_chip_learning": True,
    "on_chip_plasticity_rules": ["STDP"],
}
CHANGES = {
    "max_neurons_per_core": 2e1,
    "max_synapses_per_core": 200,
    "core_memory_kib": 0.25,
    "max_input_axons_per_core": 25,
    "max_output_axons_per_core": 20,
    "max_fan_in": 20,
    "max_fan_out": 10,
    "max_delay_ticks": 1,
    "neuron_mem_kib_per": 0.01,
    "parameter_bytes": 2,
    "syn_mem_kib_per": 0.004,
    "synapse_group_size": 4,
    "synapse_header_bits": 20,
    "synapse_word_bits": 64,
    "weight_precisions": [1, 4, 16],
    "supports_sparse": False,
    "neuron_models": ["IF"],
    "graded_spike_bits": 0,
    "per_neuron_thresholds": False,
    "analog": True,
    "on_chip_learning": False,
    "on_chip_plasticity_rules": [],
    "interconnect_bandwidth_mbps": 1e-3,
    "bytes_per_event": 4000,
    "default_spike_rate_hz": 50,
    "time_resolution_ns": 30_000,
}
COUNTING = """model net(x: f32[time, 2], dt = 1) {
  a = lif(linear(x, [[1, 1], [1, 1]]), decay=0.5, reset="subtract", max_spikes=4)
  return lif(linear(a, [[1, 1], [1, 1]]), decay=0.5)
}"""
# Each of these matters only beside those before it.
PROGRAMS = {"programmable": True, "payload_bits": 8}


@pytest.mark.slow
def test_every_capability_changes_the_result(tmp_path):
    assert (CHANGES | PROGRAMS).keys() == Capabilities.model_fields.keys()
    model = two_layers()
    learning = tmp_path / "learning.mlir"
    learning.write_text(LEARNING)

    def outcome(source, **changes):
        limits = BASE | {"synapse_header_bits": 2, "mesh": {"cores_per_tile": 1}} | changes
        try:
            program = nmc.compile(source, write_manifest(tmp_path, **limits), opt_level=0)
        except nmc.NmcError as error:
            assert error.code != "BAD_MANIFEST"
            return str(error)
        program.save(tmp_path / "out")
        mapping = (tmp_path / "out/mapping.json").read_text()
        return mapping, program.manifest["resources"], program.manifest["approximations"]

    usual = {source: outcome(source) for source in (model, learning)}
    assert not isinstance(usual[model], str)
    for key, value in CHANGES.items():
        source = learning if key.startswith("on_chip") else model
        assert outcome(source, **{key: value}) != usual[source], key
    counting, changes = nmc.load(COUNTING), {"graded_spike_bits": 0}
    for key, value in PROGRAMS.items():
        before, changes[key] = outcome(counting, **changes), value
        assert outcome(counting, **changes) != before, key


def test_chips_are_cut_where_least_crosses(tmp_path):
    model = load(nets.clustered(1024, 4, between=0))
    manifest = write_manifest(
        tmp_path, max_neurons_per_core=70, mesh={"width": 2, "height": 2, "cores_per_tile": 1}
    )

    def crossing(level):
        _, count = mapped(model, manifest, tmp_path, opt_level=level)
        chips = [core["chip"] for core in count.cores]
        return sum(n for (a, b), n in count.packets.items() if chips[a] != chips[b])

    assert crossing(2) < 0.25 * crossing(0)


@pytest.mark.slow
def test_measured_rates_steer_the_mapping(tmp_path):
    model, manifest = (
        load(nets.clustered(512, 4)),
        write_manifest(tmp_path, max_neurons_per_core=150),
    )
    quiet, busy = (
        nmc.compile(model, manifest, calibrate=spikes((2, 40, 64), rate)).manifest["resources"][
            "packets_per_step"
        ]
        for rate in (0.02, 0.4)
    )
    assert busy > 5 * quiet > 0


def test_large_cores_are_used_before_another_chip(tmp_path):
    large = {"name": "large", "count": 1, "max_neurons_per_core": 100}
    manifest = write_manifest(
        tmp_path,
        max_neurons_per_core=10,
        cores=[large],
        mesh={"width": 2, "height": 2, "cores_per_tile": 1},
    )
    _, count = mapped(layer(np.ones((125, 4))), manifest, tmp_path)
    assert sorted((core["chip"], core["kind"]) for core in count.cores) == [
        (0, "large"),
        *[(0, "standard")] * 3,
    ]


def wide_kernel(threshold=1.0):
    kernel = np.random.default_rng(0).normal(0.002, 0.02, (4, 512, 3, 3)).astype(np.float32)
    return load(
        nets.chain(
            (512, 4, 4),
            {"conv": nets.conv(kernel, 4), "wide": nets.lif((4, 4, 4), threshold=threshold)},
        )
    )


def test_a_wide_kernel_is_summed_in_parts_exactly(tmp_path):
    manifest = write_manifest(tmp_path, max_input_axons_per_core=4096, graded_spike_bits=24)
    program, _ = mapped(wide_kernel(), manifest, tmp_path)
    x = spikes((20, 512, 4, 4), 0.1)
    expected = nmc.compile(
        wide_kernel(), write_manifest(tmp_path, name="whole", graded_spike_bits=24)
    ).run(x)
    assert 0.05 < expected.mean() < 0.95
    np.testing.assert_array_equal(program.run(x), expected)
    assert program.manifest["latency_steps"] == 2
    assert all(entry["kind"] == "rounding" for entry in program.manifest["approximations"])


@pytest.mark.slow
def test_without_graded_spikes_it_is_refused_or_approximated(tmp_path):
    with pytest.raises(
        nmc.NmcError, match=r"(?s)MAX_FAN_IN_EXCEEDED.*'wide' needs 4608.*4096.*--approximate"
    ):
        nmc.compile(wide_kernel(), "loihi1")
    program, _ = mapped(wide_kernel(), built_in("loihi1"), tmp_path, approximate=True)
    assert any(
        e["kind"] == "model" and e["subject"] == "wide" for e in program.manifest["approximations"]
    )
    x = spikes((200, 512, 4, 4), 0.1)
    assert_spikes_near(program.run(x), wide_kernel().run(x), 0.35, time_axis=0)


@pytest.mark.slow
def test_spiking_partial_sums_are_sized_by_calibration():
    model, busy = wide_kernel(threshold=10.0), spikes((200, 512, 4, 4), 0.5)
    expected = model.run(busy).sum()
    assumed, sized = (
        nmc.compile(model, "loihi1", approximate=True, calibrate=data).run(busy).sum()
        for data in (None, busy[:50])
    )
    assert assumed != pytest.approx(expected, rel=0.35)
    assert sized == pytest.approx(expected, rel=0.35)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"max_fan_in": 10}, "MAX_FAN_IN_EXCEEDED.*'lif' needs 30 .* 10"),
        (
            {"max_neurons_per_core": 2, "mesh": {"width": 1, "height": 1, "max_chips": 2}},
            "MAX_CHIPS_EXCEEDED.*10 cores on 3 chips.* 2 .*'lif'",
        ),
        ({"weight_precisions": [16]}, "BAD_MANIFEST.*weight_precisions"),
        ({"analog": True}, "MISSING_FEATURE.*digital"),
        ({"neuron_models": ["if"]}, "UNSUPPORTED_NEURON_MODEL"),
        ({"core_memory_kib": 0.001, "neuron_mem_kib_per": 1}, "EXCEEDED.*'lif'"),
    ],
)
def test_refusals_give_a_code_the_need_and_the_limit(limits, message, tmp_path):
    with pytest.raises(nmc.NmcError, match=message):
        nmc.compile(layer(np.ones((20, 30))), write_manifest(tmp_path, **limits))


def test_link_loads_are_checked_against_the_bandwidth(tmp_path):
    model = load(nets.clustered(256, 1))

    def compile(**options):
        limits = {
            "interconnect_bandwidth_mbps": 0.5,
            "bytes_per_event": 4,
            "default_spike_rate_hz": 10,
        }
        approximate = options.pop("approximate", False)
        manifest = write_manifest(
            tmp_path, max_neurons_per_core=64, mesh={"cores_per_tile": 1}, **(limits | options)
        )
        return nmc.compile(model, manifest, approximate=approximate)

    compile()
    for change in (
        {"interconnect_bandwidth_mbps": 0.005},
        {"bytes_per_event": 400},
        {"default_spike_rate_hz": 1000},
    ):
        with pytest.raises(nmc.NmcError, match=r"BANDWIDTH_EXCEEDED.*'hidden'.*Mbit/s"):
            compile(**change)
    notes = compile(bytes_per_event=400, approximate=True).manifest["approximations"]
    assert any("slower than real time" in note["text"] for note in notes)


def test_one_neuron_over_a_core_takes_two(tmp_path):
    for size, cores in ((1024, 1), (1025, 2)):
        _, count = mapped(layer(np.ones((size, 8))), built_in("loihi1"), tmp_path)
        assert len(count.cores) == cores


@pytest.mark.slow
@pytest.mark.parametrize("longest", [63, 7])
def test_delays_are_rounded_once_and_relayed(longest, tmp_path):
    delays = np.array([16, 16.1, 17, 150])
    graph = nets.chain(
        (4,),
        {
            "delay": nir.Delay(delays * nets.DT),
            "fc": nir.Linear(np.eye(4) * 2),
            "lif": nets.lif((4,)),
        },
    )
    program, count = mapped(
        load(graph), write_manifest(tmp_path, max_delay_ticks=longest), tmp_path
    )
    x = np.zeros((160, 4), np.uint8)
    x[0] = 1
    assert np.argwhere(program.run(x)).tolist() == [[16, 0], [16, 1], [17, 2], [150, 3]]
    into_layer = [c for c in count.connections if c.entry["target"] == "lif"]
    assert sum(c.fan_in.sum() for c in into_layer) == 4


def test_a_shared_time_constant_is_stored_once(tmp_path):
    def memory(decay):
        _, count = mapped(layer(np.ones((4096, 1)), decay=decay), built_in("loihi2"), tmp_path)
        assert len(count.cores) == 1
        return count.usage[0]["memory_bits"]

    assert memory(np.linspace(0.5, 0.9, 4096)) - memory(0.9) == 16 * (4096 - 1)


def test_pruned_weights_cost_no_memory(tmp_path):
    rng = np.random.default_rng(0)
    full = rng.uniform(0.5, 1, (512, 512))
    pruned = full * (rng.random(full.shape) < 0.05)
    _, count = mapped(layer(pruned), built_in("loihi1"), tmp_path)
    assert len(count.cores) == 1
    assert count.usage[0]["synapses"] == np.count_nonzero(pruned)
    # 8 bits of weight and 9 of index, and at most a header and padding for each axon.
    assert count.usage[0]["memory_bits"] <= 17 * np.count_nonzero(pruned) + 512 * 74
    assert len(mapped(layer(full), built_in("loihi1"), tmp_path)[1].cores) == 3


def test_a_kernel_is_stored_once_in_each_core(tmp_path):
    kernel = np.full((4, 2, 3, 3), 0.1, np.float32)
    model = load(
        nets.chain((2, 32, 32), {"conv": nets.conv(kernel, 32), "lif": nets.lif((4, 32, 32))})
    )
    _, count = mapped(model, built_in("loihi1"), tmp_path)
    assert len(count.cores) == 4
    assert all(0 < usage["synapses"] <= kernel.size for usage in count.usage)
    assert all(core["banks"][0]["pre"] == "input" for core in count.cores)


def test_removed_neurons_leave_the_others_their_indices(tmp_path):
    hidden, readout = np.ones((6, 3)), np.ones((2, 6))
    hidden[1], readout[:, 4] = 0, 0
    layers = {
        "a": nir.Linear(hidden),
        "hidden": nets.lif((6,)),
        "b": nir.Linear(readout),
        "out": nets.lif((2,)),
    }
    _, count = mapped(load(nets.chain((3,), layers)), built_in("loihi2"), tmp_path)
    spans = [span[1:] for span in count.cores[0]["neurons"] if span[0] == "hidden"]
    assert spans == [[0, 1], [2, 4], [5, 6]]


@pytest.mark.slow
def test_a_manifest_with_a_slip_is_refused_with_a_near_match(tmp_path):
    cases = {
        "[capabilities]\nmax_neuron_per_core = 4": "did you mean 'max_neurons_per_core'",
        "max_fan_in = 4": "it belongs under [capabilities]",
        "[capabilities]\nmax_fan_in = -4": "max_fan_in: Input should be greater than 0, found -4",
        "[[cores]]\nname = 'a'\ncount = 129": "lists 129 cores, but the mesh holds 128",
        "[capabilities": "expected a TOML manifest",
    }
    nir.write(model := tmp_path / "net.nir", nets.chain((3,), {"lif": nets.lif((3,))}))
    for text, message in cases.items():
        (path := tmp_path / "chip.toml").write_text(f'name = "chip"\nfamily = "loihi"\n{text}\n')
        done = command("nmc", "compile", model, "--from=nir", "-t", path, "-o", tmp_path / "out")
        assert (done.returncode, message in done.stderr, "chip.toml" in done.stderr) == (
            1,
            True,
            True,
        ), done.stderr


def test_every_built_in_figure_has_a_source():
    for target in json.loads(command("nmc", "targets", "--json").stdout):
        manifest = tomllib.loads(built_in(target["name"]).read_text("utf-8"))
        sources = set(manifest.pop("sources", ()))
        for name, section in manifest.items():
            if isinstance(section, dict) and name not in sources:
                assert set(section) <= {key.removeprefix(f"{name}.") for key in sources}, name
