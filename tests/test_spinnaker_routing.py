"""Every key reaches exactly its targets: along its tree, and through the compressed tables."""

import json

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.dialects.builtin import ModuleOp

import nmc
from nmc.backends.spinnaker.mapping import Sender, allocate, compress, distance, tree
from nmc.dialects import neuron
from nmc.dialects.arrays import Array
from support.manifests import built_in

STEPS = [(1, 0), (1, 1), (0, 1), (-1, 0), (-1, -1), (0, -1)]
chips = st.tuples(st.integers(0, 5), st.integers(0, 5))
cores = st.sets(st.tuples(chips, st.integers(1, 3)), max_size=5)


def arrivals(key, chip, tables, link=None, hops=0):
    """The router, written again so that the loader's does not judge itself."""
    assert hops < 64 and min(chip) >= 0
    for base, mask, route in tables.get(chip, ()):
        if key & mask == base:
            bits = [k for k, digit in enumerate(f"{route:b}"[::-1]) if digit == "1"]
            break
    else:
        bits = [] if link is None else [link]
    found = [(chip, bit - 6) for bit in bits if bit >= 6]
    for bit in (bit for bit in bits if bit < 6):
        neighbour = chip[0] + STEPS[bit][0], chip[1] + STEPS[bit][1]
        found += arrivals(key, neighbour, tables, bit, hops + 1)
    return sorted(found)


@given(chips, st.sets(chips, max_size=12))
@settings(deadline=None, max_examples=60)
def test_a_tree_takes_shortest_paths_and_has_no_dead_ends(root, targets):
    grown, depths, frontier = tree(root, targets), {root: 0}, [root]
    for chip in frontier:
        links = [k for k in range(6) if grown[chip][1] >> k & 1]
        assert links or chip in targets or chip == root
        for link in links:
            child = chip[0] + STEPS[link][0], chip[1] + STEPS[link][1]
            assert child not in depths and grown[child][0] == link
            depths[child] = depths[chip] + 1
            frontier.append(child)
    assert depths == {chip: distance(root, chip) for chip in {*grown, *targets}}


@given(st.lists(cores, min_size=1, max_size=6), st.data())
@settings(deadline=None, max_examples=100)
def test_every_key_reaches_exactly_its_targets(pool, data):
    sender = st.tuples(st.sampled_from("abc"), chips, st.sampled_from(pool))
    wanted = {}
    for source, chip, targets in data.draw(st.lists(sender, min_size=1, max_size=40)):
        routes = {at: sum(64 << core for c, core in targets if c == at) for at, _ in targets}
        wanted[Sender(source, np.arange(256), chip, 1, routes)] = sorted(targets)
    keys, crossings = allocate(list(wanted)), {}
    assert len(set(keys.values())) == len(wanted)
    for own in sorted(keys, key=keys.get):
        for chip, (heading, links) in tree(own.chip, own.targets).items():
            route = links | own.targets.get(chip, 0)
            crossings.setdefault(chip, []).append((keys[own], heading, route))
    plain = {at: [(key, 0xFFFFFF00, route) for key, _, route in crossings[at]] for at in crossings}
    small = {at: compress(rows) for at, rows in crossings.items()}
    assert all(len(small[at]) <= len(plain[at]) for at in plain)
    for tables in (plain, small):
        for own, targets in wanted.items():
            for index in (0, 255):
                assert arrivals(keys[own] + index, own.chip, tables) == targets


def test_compression_uses_default_routes_and_covering():
    assert compress([(0, 0, 1), (256, 2, 4), (512, 6, 0)]) == []
    one_differs = [(256 * k, 6, 256 if k == 5 else 128) for k in range(64)]
    assert compress(one_differs) == [(1280, 0xFFFFFF00, 256), (0, 0xFFFFC000, 128)]


def model_of(sizes, matrices):
    """An input and populations that repeat whatever reaches them, named by their numbers."""
    gate = {"decay": Array.of(0, np.float32), "threshold": Array.of(0.5, np.float32)}
    ops = [neuron.InputOp("0", neuron.Signal.of((sizes[0],), (0, 1)))]
    for k, size in list(enumerate(sizes))[1:]:
        ops.append(neuron.PopulationOp(str(k), (size,), neuron.Lif.of(), gate))
    for (pre, post), matrix in matrices.items():
        weights = neuron.Sparse.of(matrix.astype(np.float32))
        ops.append(neuron.ProjectionOp(str(pre), str(post), weights, 1))
    ops += [neuron.OutputOp(f"y{k}", str(k), (sizes[k],)) for k in range(1, len(sizes))]
    return nmc.Model(ModuleOp([neuron.NetworkOp("net", 1e-3, ops)]))


def manifest(folder, **changes):
    text = built_in("spinnaker").read_text().split("[sources]")[0]
    lines = text.splitlines()
    for key, value in changes.items():
        lines = [f"{key} = {value}" if line.startswith(f"{key} =") else line for line in lines]
    (path := folder / "small.toml").write_text("\n".join(lines))
    return path


def check_artifact(folder, matrices):
    """Follows each sender's keys through the written tables. Gives the largest uncompressed one."""
    machine = json.loads((folder / "spinnaker.json").read_text())
    tables = {
        tuple(router["chip"]): [[int(word, 16) for word in e.split()] for e in router["entries"]]
        for router in machine["routers"]
    }
    delivered, senders = {}, machine["inputs"] + machine["cores"]
    heard = {
        (tuple(core["chip"]), core["core"]): {
            (str(pre), int(source))
            for (pre, post), matrix in matrices.items()
            if str(post) == core["source"]
            for source in matrix.tocsr()[slice(*core["neurons"][0])].indices
        }
        for core in machine["cores"]
    }
    for sender in senders:
        ((start, stop),) = sender["neurons"]
        own = {(sender["source"], k) for k in range(start, stop)}
        targets = sorted(core for core, sources in heard.items() if own & sources)
        for key in (sender["key"], sender["key"] + stop - start - 1):
            assert arrivals(key, tuple(sender["chip"]), tables) == targets
        for chip in {chip for chip, _ in targets}:
            delivered[chip] = delivered.get(chip, 0) + 1
    assert max(map(len, tables.values())) <= machine["router_entries"]
    return max(delivered.values())


@given(seed=st.integers(0, 2**32 - 1), neurons=st.integers(1, 5), per_chip=st.integers(1, 4))
@settings(deadline=None, max_examples=5)
def test_the_written_tables_of_any_network(tmp_path_factory, seed, neurons, per_chip):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("net")
    sizes = rng.integers(6, 20, 4).tolist()
    pairs = [(0, 1), (1, 2), (2, 3), (3, rng.integers(1, 4)), (0, rng.integers(2, 4))]
    matrices = {
        (pre, post): scipy.sparse.random_array((sizes[post], sizes[pre]), density=0.1, rng=rng) > 0
        for pre, post in pairs
    }
    for pre in range(3):
        # Each neuron hears something, so none is removed and all keep their numbers.
        rows = np.arange(size := sizes[pre + 1])
        chosen = np.ones(size, bool), (rows, rng.integers(0, sizes[pre], size))
        matrices[pre, pre + 1] += scipy.sparse.coo_array(chosen, shape=(size, sizes[pre]))
    model = model_of(sizes, matrices)
    target = manifest(folder, max_neurons_per_core=neurons, cores_per_tile=per_chip)
    nmc.compile(model, target).save(folder / "out")
    check_artifact(folder / "out", matrices)
    x = rng.random((1, 12, sizes[0])) < 0.3
    expected, found = (m.run(x, engine="reference") for m in (model, nmc.load(folder / "out")))
    assert expected["y3"].any() and all(np.array_equal(found[k], expected[k]) for k in expected)


@given(seed=st.integers(0, 2**32 - 1))
@settings(deadline=None, max_examples=2)
def test_a_network_whose_uncompressed_tables_overflow(tmp_path_factory, seed):
    """1,100 senders each reach two of the cores of the first chip, on the built-in target."""
    rng, folder, senders = np.random.default_rng(seed), tmp_path_factory.mktemp("wide"), 1100
    wires = 256 * np.arange(senders).repeat(2) + rng.integers(0, 256, 2 * senders)
    targets = rng.permutation(np.arange(2 * senders) % 2048)
    matrix = scipy.sparse.coo_array((np.ones(wires.size), (targets, wires)), (2048, 256 * senders))
    model = model_of([256 * senders, 2048], {(0, 1): matrix})
    nmc.compile(model, "spinnaker").save(folder / "out")
    assert check_artifact(folder / "out", {(0, 1): matrix}) == senders > 1023
    x = rng.random((1, 3, 256 * senders)) < 0.3
    assert (expected := model.run(x)).sum() > 1000
    assert np.array_equal(nmc.load(folder / "out").run(x), expected)


def test_tables_that_still_overflow_are_refused(tmp_path):
    model = model_of([4, 4, 4], dict.fromkeys([(0, 1), (1, 2)], scipy.sparse.eye_array(4)))
    with pytest.raises(nmc.NmcError, match="routing entries after compression, but the limit is 2"):
        nmc.compile(model, manifest(tmp_path, max_neurons_per_core=1, router_entries=2))
