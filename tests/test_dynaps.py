"""DYNAP-SE2: tags reach just their targets, and the CAM's limit is met or refused."""

import shutil
import subprocess
from collections import Counter, defaultdict

import numpy as np
import pytest
import scipy.signal
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import nmc
from nmc.dialects.neuron import Signal
from nmc.support.diagnostics import NmcError
from support import ROOT, oracle
from support.analogue import (
    digits,
    edit,
    emitted_tables,
    network,
    notes,
    spikes,
    synapses,
)
from support.manifests import built_in
from support.spikes import active_count_error

WEIGHTS = [0.25, 0.5, 0.75, -0.25, -0.5]
NOMINAL = {"mismatch": 0}


def deliver(tables, wires):
    """Follow each event through the files, as docs/targets/dynaps.md describes them."""
    cores = tables["cores"]
    index = {(row["core"], row["slot"]): wires + k for k, row in enumerate(tables["neurons"])}
    listening = defaultdict(list)
    for row in tables["cam"]:
        core = cores[row["core"]]
        current = sum(core[f"strength{bit}"] for bit in range(4) if row["mask"] >> bit & 1)
        entry = index[row["core"], row["slot"]], -current if row["inhibits"] else current
        listening[core["x"], core["y"], core["index"], row["tag"]].append(entry)
    events = [(row["wire"], row["x"], row["y"], row) for row in tables["inputs"]]
    for row in tables["sram"]:
        x, y = (cores[row["core"]][axis] + row[f"d{axis}"] for axis in "xy")
        events.append((index[row["core"], row["slot"]], x, y, row))
    arrived = Counter()
    for source, x, y, row in events:
        for core in (bit for bit in range(4) if row["cores"] >> bit & 1):
            assert listening[x, y, core, row["tag"]], "an event that nobody hears"
            for target, weight in listening[x, y, core, row["tag"]]:
                arrived[source, target] += weight
    return dict(arrived)


@st.composite
def networks(draw):
    """On up to 4 chips, with loops, skips and sources whose weights are equal."""
    sizes = {name: draw(st.integers(1, 16)) for name in "xabc"}
    rng, weights = np.random.default_rng(draw(st.integers(0, 2**32))), {}
    pairs = draw(st.sets(st.tuples(st.sampled_from("xabc"), st.sampled_from("abc")), min_size=2))
    for pre, post in sorted(pairs):
        shape = sizes[post], draw(st.integers(1, sizes[pre]))
        patterns = rng.choice(WEIGHTS, shape) * (rng.random(shape) < draw(st.floats(0.1, 1)))
        weights[pre, post] = patterns[:, rng.integers(shape[1], size=sizes[pre])]
    return sizes, weights


@pytest.mark.slow
@settings(max_examples=15, deadline=None, derandomize=True, phases=[Phase.generate])
@given(networks())
def test_every_tag_reaches_exactly_its_targets(case):
    tables = emitted_tables("dynaps", *case, core_size=4)
    assert deliver(tables, case[0]["x"]) == synapses(*case)


@settings(max_examples=10, deadline=None, derandomize=True, phases=[Phase.generate])
@given(st.integers(0, 2**32), st.integers(3, 6))
def test_shared_tags_reach_exactly_their_targets(seed, tags):
    """Each layer pools 24 sources in its own way, so only tags shared within a core fit."""
    rng, sizes = np.random.default_rng(seed), {"x": 1, "a": 24, "b": 4, "c": 4, "d": 4}
    weights = {("x", "a"): np.full((24, 1), 0.5)} | {
        ("a", post): rng.choice(WEIGHTS, (4, tags))[:, rng.permutation(24) % tags] for post in "bcd"
    }
    tables = emitted_tables("dynaps", sizes, weights, tags=tags, cam_entries=tags)
    assert max(row["tag"] for row in tables["cam"]) < tags
    assert deliver(tables, 1) == synapses(sizes, weights)


@pytest.mark.slow
def test_a_network_that_overflows_without_reuse():
    """Each core has 4,096 sources for 2,048 tags, and each neuron 128 for 64 entries."""
    rng, sizes = np.random.default_rng(0), {"x": 8192, "a": 32, "b": 32}
    pooled = np.repeat(np.repeat(np.eye(32), 32, axis=1) * rng.choice(WEIGHTS, 1024), 4, axis=1)
    weights = {
        ("x", "a"): np.hstack([pooled, 0 * pooled]),
        ("x", "b"): np.hstack([0 * pooled, pooled]),
    }
    tables = emitted_tables("dynaps", sizes, weights)
    assert len(tables["cores"]) == 2
    assert len({row["tag"] for row in tables["inputs"]}) < 2048 < len(tables["inputs"]) / 2
    assert deliver(tables, 8192) == synapses(sizes, weights)


def test_a_core_that_would_run_out_of_tags_is_split():
    rng, sizes = np.random.default_rng(0), {"x": 32, "a": 16}
    weights = {("x", "a"): np.repeat(np.eye(16), 2, axis=1) * np.tile([0.25, 0.5], 16)}
    weights["x", "a"] = weights["x", "a"][:, rng.permutation(32)]
    tables = emitted_tables("dynaps", sizes, weights, tags=8)
    assert len(tables["cores"]) == 4
    assert deliver(tables, 32) == synapses(sizes, weights)


def test_a_fifth_chip_is_beyond_a_neuron():
    weights = {("x", "a"): np.ones((1, 1)), ("a", "b"): np.ones((20, 1))}
    with pytest.raises(NmcError, match=r"neuron 0 of 'a' needs \d destinations"):
        emitted_tables("dynaps", {"x": 1, "a": 1, "b": 20}, weights, core_size=1)


@pytest.mark.slow
def test_a_bias_reaches_any_number_of_chips(tmp_path):
    manifest = tmp_path / "small.toml"
    manifest.write_text(built_in("dynaps").read_text().replace("core = 256", "core = 4"))
    weights = {("x", "a"): np.full((96, 1), 0.25)}
    model = nmc.Model(network({"x": 1, "a": 96}, weights, bias=np.tile([0.125, 0.5], 48)))
    program, x = nmc.compile(model, target=manifest, options=NOMINAL), spikes(2, 30, 1)
    assert program.manifest["resources"]["chips"] > 6
    assert (
        active_count_error(program.run(x, engine="reference"), model.run(x, engine="reference"))
        == 0
    )


def test_copies_of_a_count_share_their_entries():
    rng = np.random.default_rng(0)
    module = network({"x": 60, "a": 8}, {("x", "a"): rng.choice(WEIGHTS, (8, 60)) / 8})
    model = nmc.Model(module)
    for op in model.module.walk():
        if op.name == "neuron.input":
            op.signal = Signal.of((60,), (0, 3))
    x = rng.integers(4, size=(2, 20, 60)) * spikes(2, 20, 60)
    program = nmc.compile(model, target="dynaps", options=NOMINAL)
    assert (
        active_count_error(program.run(x, engine="reference"), model.run(x, engine="reference"))
        == 0
    )


def test_too_many_synapses_need_approximate():
    with pytest.raises(NmcError, match="'classes' needs 96 CAM entries") as caught:
        nmc.compile(digits()[0], target="dynaps")
    assert caught.value.code == "MAX_FAN_IN_EXCEEDED"


@pytest.mark.slow
@pytest.mark.parametrize(("remedy", "told"), [("auto", "are dropped"), ("relay", "relays stand")])
def test_pruning_and_relays_are_listed_and_keep_the_classes(remedy, told):
    model, x, labels = digits()
    program = nmc.compile(model, target="dynaps", approximate=True, options={"fan_in": remedy})
    assert any(told in text for text in notes(program, "model"))
    assert np.mean(program.run(x, engine="reference").sum(axis=1).argmax(axis=1) == labels) >= 0.95


def test_relays_stand_in_where_pruning_would_lose_too_much():
    weights = {("x", "a"): np.random.default_rng(0).uniform(0.005, 0.015, (4, 200))}
    model, x = nmc.Model(network({"x": 200, "a": 4}, weights)), spikes(2, 100, 200, rate=0.1)
    program = nmc.compile(model, target="dynaps", approximate=True, options=NOMINAL)
    assert any("relays stand" in text for text in notes(program, "model"))
    assert (
        active_count_error(program.run(x, engine="reference"), model.run(x, engine="reference"))
        < 0.15
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dynaps") / "out"
    nmc.compile(digits()[0], target="dynaps", approximate=True).save(folder)
    return folder


@pytest.mark.parametrize(
    ("table", "column", "change"),
    [
        ("cam", "mask", lambda mask: 15),
        ("cam", "inhibits", lambda inhibits: 1 - inhibits),
        ("cam", "tag", lambda tag: tag + 1),
        ("sram", "tag", lambda tag: tag + 1),
        ("inputs", "tag", lambda tag: tag + 1),
        ("cores", "strength3", lambda current: current // 2),
        ("cores", "decay", lambda decay: decay // 2),
    ],
)
def test_an_edit_changes_the_run(saved, tmp_path, table, column, change):
    x, copy = digits()[1][:10], shutil.copytree(saved, tmp_path / "copy")
    edit(copy / f"{table}.csv", column, change, slice(40))
    before, after = (
        nmc.load(folder, allow_edits=True).run(x, engine="reference") for folder in (saved, copy)
    )
    assert not np.array_equal(before, after)


@pytest.mark.parametrize(
    ("table", "column", "value", "message"),
    [
        ("sram", "dx", 8, r"'dx' of 'sram' in -7\.\.7"),
        ("sram", "dx", 1, "a core that is not in use"),
        ("cam", "slot", 255, "a neuron that is not in use"),
        ("cam", "entry", 1, "two rows of 'cam'"),
        ("inputs", "wire", 64, r"'wire' of 'inputs' in 0\.\.63"),
        ("cam", "mask", "x", "not a valid table"),
        ("cam", "mask", 2**40, "not a valid table"),
    ],
)
def test_a_wrong_entry_is_refused(saved, tmp_path, table, column, value, message):
    copy = shutil.copytree(saved, tmp_path / "copy")
    edit(copy / f"{table}.csv", column, lambda _: value, slice(1))
    with pytest.raises(NmcError, match=message):
        nmc.load(copy, allow_edits=True)


@pytest.mark.oracle
@pytest.mark.slow
def test_the_neuron_against_rockpools_circuit(tmp_path):
    size, weight, decays = 32, 0.04, {"decay": 0.95, "syn_decay": 0.8}
    (path := tmp_path / "net.mlir").write_text(
        f"""neuron.network @net dt 0.001 {{
          neuron.input @x : spikes<{size}>
          neuron.population @a : spikes<{size}> = #neuron.lif<reset zero>
            with(threshold = 1.0, decay = {decays["decay"]}, syn_decay = {decays["syn_decay"]})
          neuron.projection @x -> @a dense<{size}x{size}xf32: {(weight * np.eye(size)).tolist()}>
          neuron.output "y" = @a : <{size}>
        }}"""
    )
    x = np.random.default_rng(0).random((2000, size)) < np.linspace(0.3, 0.8, size)
    program = nmc.compile(nmc.load(path), "dynaps", options={"mismatch": 0})
    ours = program.run(x).sum(axis=0)
    # A threshold near the dark current, and Rockpool's default.
    np.savez(tmp_path / "in.npz", x=x * weight, thresholds=[5e-12, 1e-7], **decays)
    script = ROOT / "tests" / "support" / "dynapsim.py"
    subprocess.run([oracle("spyx"), script, tmp_path / "in.npz", tmp_path / "out.npz"], check=True)
    theirs = np.load(tmp_path / "out.npz")
    current = scipy.signal.lfilter([weight], [1, -decays["syn_decay"]], x, axis=0)
    low, usual = (theirs[key].sum(axis=0) for key in ("5e-12", "1e-07"))
    assert abs(theirs["current 5e-12"] - current).max() < 0.0025 < 0.1 < current.max()
    assert ours.min() > 50 and abs(low - ours).sum() / ours.sum() < 0.1
    # There the circuit's positive feedback, which nmc leaves out, about doubles the rates.
    assert 2 < usual.sum() / ours.sum() < 2.5


def test_a_network_whose_every_layer_is_pruned():
    rng = np.random.default_rng(0)
    weights, x = rng.normal(0.03, 0.1, (4, 80)), rng.random((2, 20, 80)) < 0.3
    model = nmc.load(
        f"model net(x: f32[time, 80], dt = 1e-3) {{ return if(linear(x, {weights.tolist()})) }}"
    )
    program = nmc.compile(model, "dynaps", approximate=True, options={"fan_in": "prune"})
    assert program.manifest["resources"]["synapses"] <= 4 * 64 and program.run(x).any()
