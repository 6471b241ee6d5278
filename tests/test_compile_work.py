"""The work of compiling, counted and not timed. It is spent on what changed, and once."""

import gc
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.passes import ModulePass

import nmc
from nmc.dialects import meta
from nmc.dialects.arrays import Array
from nmc.dialects.models import networks_in
from nmc.dialects.neuron import NetworkOp, Population, Projection, Signal
from nmc.driver import changes
from nmc.driver.pass_manager import PassManager
from nmc.support.garbage import rarely_collected
from support import deep_models


@dataclass(frozen=True)
class Edit(ModulePass):
    """Changes the network in place, and tells no rewriter."""

    name = "edit"
    change: object = None

    def apply(self, ctx, op):
        if self.change:
            self.change(networks_in(op)[0])


@pytest.fixture
def module(tmp_path):
    return nmc.load(deep_models.description(tmp_path, 6)).module


def raise_threshold(network):
    network.source("p2").set_params(threshold=2)


def test_only_what_changed_is_verified_again(module):
    with mock.patch.object(changes, "verify_alone", wraps=changes.verify_alone) as verified:
        PassManager([Edit(), Edit(), Edit(raise_threshold), Edit()]).run(module)
    ops = [call.args[0] for call in verified.call_args_list]
    everything, network = [*module.walk(region_first=True)], networks_in(module)[0]
    assert ops[: len(everything)] == everything
    again = [op for op in ops[len(everything) :] if op.dialect_name() == "neuron"]
    assert again == [network.source("p2"), network]


SLIPS = {
    "is not defined": lambda net: net.source("p2").detach(),
    "@p3 is not defined": lambda net: net.source("p3").properties.update(sym_name=StringAttr("q")),
    "Redefinition": lambda net: net.body.block.add_op(net.source("p1").clone()),
    "weights from": lambda net: setattr(net.source("x"), "signal", Signal.of((3,), (0, 1))),
    "'signal' expected": lambda net: net.source("p4").properties.pop("signal"),
}


@pytest.mark.parametrize("message", SLIPS)
def test_a_later_pass_that_breaks_an_op_or_its_neighbour_is_blamed(module, message):
    with pytest.raises(nmc.NmcError, match=rf"(?s){message}.*\(after edit"):
        PassManager([Edit(), Edit(SLIPS[message])]).run(module)


@pytest.mark.parametrize("target", ["cpu", "loihi2", "spinnaker"])
def test_the_network_is_not_walked_for_each_layer(tmp_path, target):
    def walks(count):
        path = deep_models.description(tmp_path, count)
        with mock.patch.object(NetworkOp, "all", autospec=True, side_effect=NetworkOp.all) as spy:
            nmc.compile(path, target)
        return spy.call_count

    assert walks(9) == walks(3)


def test_a_source_is_found_after_the_network_has_changed(module):
    network = networks_in(module)[0]
    old = network.source("p1")
    old.sym_name = StringAttr("moved")
    network.body.block.add_op(new := old.clone())
    new.sym_name = StringAttr("p1")
    assert (network.source("p1"), network.source("moved")) == (new, old)
    old.detach()
    with pytest.raises(KeyError):
        network.source("moved")
    assert [op.pre for op in network.into("p2")] == ["p1"]
    assert network.out_of("p1") == network.into("p2") == network.all(Projection)[2:3]
    assert new in network.all(Population)


def test_a_note_is_added_once_and_again_when_it_has_gone():
    module = ModuleOp([])
    for text in "abab":
        meta.add_note(module, "rounding", "layer", text)
    meta.notes(module)[0].detach()
    for text in "ab":
        meta.add_note(module, "rounding", "layer", text)
    assert [op.text.data for op in meta.notes(module)] == ["b", "a"]


def test_like_layers_weights_do_not_collide_as_keys():
    arrays = [Array.of(x) for x in np.random.default_rng(0).random((20, 64, 64))]
    assert len(set(map(hash, arrays))) == len(arrays)
    assert hash(Array.of(arrays[0].values.copy())) == hash(arrays[0])


def test_the_collector_is_left_as_it_was():
    before = gc.get_threshold()
    gc.set_threshold(700, 9, 8)
    try:
        with pytest.raises(KeyError), rarely_collected():
            raise KeyError(gc.get_threshold())
        assert gc.get_threshold() == (700, 9, 8)
    finally:
        gc.set_threshold(*before)
