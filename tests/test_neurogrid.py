"""Neurogrid: routes, arbors and the table reach just their targets."""

import itertools
import shutil
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import nmc
from nmc.backends.neurogrid.conversion import route
from nmc.dialects.neurogrid import follow
from nmc.dialects.neuron import Conv
from nmc.dialects.window import Window
from nmc.support.diagnostics import NmcError
from support.analogue import (
    edit,
    emitted_tables,
    network,
    read_tables,
    spikes,
    synapses,
)
from support.spikes import active_count_error

WEIGHTS = [0.25, 0.5, -0.25, -0.5]
NODES = st.integers(0, 15)


def subtree(node):
    return [node, *subtree(2 * node + 1), *subtree(2 * node + 2)] if node < 16 else []


def walk(node, word):
    """Move a packet a bit at a time, as docs/targets/neurogrid.md describes its route."""
    bits = [int(bit) for bit in f"{word:b}"[1:]]
    while bits.pop(0):
        assert node > 0
        node = (node - 1) // 2
    while len(bits) > 1:
        node = 2 * node + 1 + bits.pop(0)
    assert node < 16
    return subtree(node) if bits[0] else [node]


def deliver(tables):
    cores = {row["node"]: row | {"core": k} for k, row in enumerate(tables["cores"])}
    places = [(row["source"], row["slot"]) for row in tables["wires"]]
    places += [(tables["cores"][row["core"]]["node"], row["slot"]) for row in tables["neurons"]]
    index, arrived = {place: k for k, place in enumerate(places)}, Counter()
    arbors = defaultdict(lambda: dict.fromkeys(("top", "bottom", "left", "right"), 0))
    arbors.update({(row["core"], row["type"]): row for row in tables["arbors"]})

    def event(sender, node, kind, slot):
        arbor, (y, x) = arbors[cores[node]["core"], kind], divmod(slot, 256)
        for row in range(max(0, y - arbor["bottom"]), min(255, y - arbor["top"]) + 1):
            for column in range(max(0, x - arbor["right"]), min(255, x - arbor["left"]) + 1):
                if (target := index.get((node, row * 256 + column))) is not None:
                    arrived[sender, target] += cores[node][f"strength{kind}"]

    routes = {row["source"]: row["route"] for row in tables["routes"]}
    accepts = {(row["core"], row["source"]): row["type"] for row in tables["accepts"]}
    for (source, slot), sender in index.items():
        for node in walk(source if source < 16 else 0, routes[source]) if source in routes else ():
            if node in cores and (kind := accepts.get((cores[node]["core"], source))) is not None:
                event(sender, node, kind, slot)
    for row in tables["table"]:
        for node in walk(0, row["route"]) * row["repeats"]:
            event(index[row["source"], row["slot"]], node, row["type"], row["target"])
    return dict(arrived)


def pooling(image, size, stride, padding=0, weight=0.25):
    kernel = np.full((image[0], 1, size, size), weight, np.float32)
    return Conv.of(kernel, image, Window((size,) * 2, (stride,) * 2, (padding,) * 4), image[0])


@given(NODES, st.sets(NODES, min_size=1))
def test_a_route_floods_the_least_subtree_that_holds_its_targets(start, targets):
    reached = walk(start, word := route(start, targets))
    holding = [subtree(node) for node in range(16) if targets <= set(subtree(node))]
    assert sorted(reached) == sorted(targets if len(targets) == 1 else min(holding, key=len))
    assert sorted(follow(start, word)) == sorted(reached)


@st.composite
def networks(draw):
    """Up to 16 layers of images, joined by windows, one to one, and at random."""
    rng, weights = np.random.default_rng(draw(st.integers(0, 2**32))), {}
    images = {"x": (draw(st.integers(1, 3)), draw(st.integers(3, 9)), draw(st.integers(3, 9)))}
    for layer in range(draw(st.integers(2, 16))):
        pre, post = draw(st.sampled_from(list(images))), f"n{layer}"
        size = draw(st.integers(1, min(3, *images[pre][1:])))
        steps = draw(st.integers(1, 2)), draw(st.integers(0, size // 2))
        weights[pre, post] = pooling(images[pre], size, *steps, rng.choice(WEIGHTS))
        images[post] = weights[pre, post].result
        other = draw(st.sampled_from(list(images)))
        if other != pre and images[other] == images[post] and draw(st.booleans()):
            weights[other, post] = pooling(images[post], 3, 1, 1, -0.25)
        elif other != pre:
            shape = np.prod(images[post]), np.prod(images[other])
            weights[other, post] = rng.choice([0.25, -0.5], shape) * (rng.random(shape) < 0.05)
    return {name: int(np.prod(image)) for name, image in images.items()}, weights


@pytest.mark.slow
@settings(max_examples=12, deadline=None, derandomize=True, phases=[Phase.generate])
@given(networks())
def test_every_route_reaches_exactly_its_targets(case):
    tables = emitted_tables("neurogrid", *case)
    assert deliver(tables) == synapses(*case)


def test_a_flooded_core_that_is_no_target_stays_deaf():
    sizes = dict.fromkeys("xabcdefg", 4)
    weights = {("x", "a"): np.eye(4) / 2} | {("a", post): np.eye(4) / 4 for post in "bcdefg"}
    tables = emitted_tables("neurogrid", sizes, weights)
    (source,) = (row for row in tables["routes"] if row["source"] < 16)
    assert source["source"] in walk(source["source"], source["route"])
    assert not tables["table"]
    assert deliver(tables) == synapses(sizes, weights)


def test_a_network_that_overflows_the_table_without_arbors():
    sizes = {"x": 4 * 16 * 16, "a": 4 * 16 * 16, "b": 4 * 8 * 8, "c": 4 * 4 * 4}
    weights = {
        ("x", "a"): pooling((4, 16, 16), 3, 1, 1),
        ("a", "b"): pooling((4, 16, 16), 2, 2),
        ("b", "c"): pooling((4, 8, 8), 2, 2),
    }
    assert deliver(emitted_tables("neurogrid", sizes, weights, table_entries=0)) == synapses(
        sizes, weights
    )
    uneven = weights["b", "c"].values * np.float32([1, 2])
    weights["b", "c"] = weights["b", "c"].with_values(uneven)
    with pytest.raises(NmcError, match="need 256 entries in the daughterboard's table"):
        emitted_tables("neurogrid", sizes, weights, table_entries=255)


def test_a_seventeenth_layer_is_refused():
    names = ["x", *(f"n{k}" for k in range(17))]
    weights = {pair: np.ones((1, 1)) * 2 for pair in itertools.pairwise(names)}
    with pytest.raises(NmcError, match="needs 17 cores, but the chips have 16"):
        nmc.compile(nmc.Model(network(dict.fromkeys(names, 1), weights)), target="neurogrid")


def pooled_model():
    dense = np.random.default_rng(0).normal(0.1, 0.2, (5, 32))
    weights = {("x", "a"): pooling((2, 8, 8), 2, 2), ("a", "b"): dense}
    return nmc.Model(network({"x": 128, "a": 32, "b": 5}, weights)), spikes(4, 40, 128)


def test_more_repeats_make_finer_weights(tmp_path):
    model, x = pooled_model()
    errors, entries = [], []
    for repeats in (1, 8):
        program = nmc.compile(
            model, target="neurogrid", options={"repeats": repeats, "mismatch": 0}
        )
        errors.append(
            active_count_error(program.run(x, engine="reference"), model.run(x, engine="reference"))
        )
        program.save(tmp_path / str(repeats))
        entries.append(len(read_tables(tmp_path / str(repeats))["table"]))
    assert errors[1] < min(errors[0], 0.05)
    assert entries[0] <= 5 * 32 < entries[1]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("neurogrid") / "out"
    nmc.compile(pooled_model()[0], target="neurogrid").save(folder)
    return folder


@pytest.mark.parametrize(
    ("table", "column", "change"),
    [
        ("routes", "route", lambda word: route(0, [9])),
        ("accepts", "type", lambda kind: kind + 1),
        ("arbors", "right", lambda edge: edge + 1),
        ("wires", "slot", lambda slot: slot + 256),
        ("table", "repeats", lambda repeats: 8),
        ("table", "target", lambda slot: 0),
        ("cores", "threshold", lambda level: 2 * level),
    ],
)
def test_an_edit_changes_the_run(saved, tmp_path, table, column, change):
    x, copy = pooled_model()[1], shutil.copytree(saved, tmp_path / "copy")
    edit(copy / f"{table}.csv", column, change)
    before, after = (
        nmc.load(folder, allow_edits=True).run(x, engine="reference") for folder in (saved, copy)
    )
    assert not np.array_equal(before, after)


@pytest.mark.parametrize(
    ("table", "column", "value", "message"),
    [
        ("routes", "route", 0b1100, "leaves the tree"),
        ("routes", "route", 0b111, "expected a route"),
        ("table", "route", 0b101, "to end at one node"),
        ("table", "route", 0b10110, "a node that is not in use"),
        ("table", "slot", 65535, "a source that is not in use"),
    ],
)
def test_a_wrong_entry_is_refused(saved, tmp_path, table, column, value, message):
    copy = shutil.copytree(saved, tmp_path / "copy")
    edit(copy / f"{table}.csv", column, lambda _: value, slice(1))
    with pytest.raises(NmcError, match=message):
        nmc.load(copy, allow_edits=True)
