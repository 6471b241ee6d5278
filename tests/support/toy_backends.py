"""A sound toy backend, and others that each break one rule of the conformance suite."""

import itertools
import json
from dataclasses import dataclass, replace

from xdsl.dialects.builtin import IntAttr
from xdsl.ir import ParametrizedAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

import nmc
from nmc.dialects.meta import add_note
from nmc.dialects.models import networks_in
from nmc.dialects.neuron import Population, Projection

TOYS = {}


def toy(kind):
    kind.info = replace(kind.info, name=kind.__name__.lower())
    TOYS[kind.info.name] = kind
    return kind


@dataclass(frozen=True)
class Edit(ModulePass):
    name = "edit"
    change: object

    def apply(self, ctx, op):
        self.change(op)


def ops(module, kind):
    return [op for op in module.walk() if isinstance(op, kind)]


def set_thresholds(module, value):
    for layer in ops(module, Population):
        layer.set_params(threshold=value)
    return module


@toy
class Sound(nmc.Backend):
    info = nmc.BackendInfo("sound", "1", "cpu")

    def lower(self, module):
        pass

    def extra(self, module, folder):
        return ""

    def passes(self, config):
        return [Edit(self.lower)]

    def emit(self, module, folder, config):
        (folder / "toy.mlir").write_text(str(nmc.Model(module)))
        (folder / "extra.txt").write_text(str(self.extra(module, folder)))
        return {}

    def load(self, folder):
        return nmc.load(folder / "toy.mlir").module


@toy
class Refuses(Sound):
    def validate(self, module, config):
        raise nmc.NmcError("this chip is sold out")


@toy
class Crashes(Sound):
    def lower(self, module):
        raise KeyError("lost")


@toy
class Counts(Sound):
    serial = itertools.count()

    def extra(self, module, folder):
        return next(self.serial)


@toy
class NamesItsFolder(Sound):
    def extra(self, module, folder):
        return folder


@toy
class Hashes(Sound):
    def extra(self, module, folder):
        return set(map(str, range(30)))


@toy
class KeepsAGlobal(Sound):
    lowered = False

    def lower(self, module):
        KeepsAGlobal.lowered = True

    def extra(self, module, folder):
        return self.lowered


@toy
class Smuggles(Sound):
    def lower(self, module):
        module.scale = 2

    def extra(self, module, folder):
        return getattr(module, "scale", 1)


@toy
class SharesAnObject(Sound):
    def passes(self, config):
        seen = []

        def record(module):
            module.attributes["toy.seen"] = IntAttr(len(seen))

        return [Edit(seen.append), Edit(record)]


@irdl_attr_definition
class Unregistered(ParametrizedAttribute):
    name = "toy.unregistered"


@toy
class PrintsNonsense(Sound):
    def passes(self, config):
        return [
            Edit(lambda module: module.attributes.update({"toy.mark": Unregistered()})),
            Edit(lambda module: module.attributes.pop("toy.mark")),
        ]


@toy
class Misloads(Sound):
    def load(self, folder):
        return set_thresholds(super().load(folder), 1.05)


@toy
class Mute(Sound):
    def lower(self, module):
        set_thresholds(module, 1e6)


@toy
class RoundsSilently(Sound):
    def lower(self, module):
        set_thresholds(module, 1.01)


@toy
class Coarse(Sound):
    def lower(self, module):
        add_note(set_thresholds(module, 1.3), "rounding", "all", "thresholds rounded")


@toy
class Oversteps(Sound):
    def lower(self, module):
        add_note(module, "model", "all", "another reset")


@toy
class Late(Sound):
    def lower(self, module):
        last = ops(module, Projection)[-1]
        Rewriter.replace_op(last, last.changed(delay=1))
        add_note(module, "rounding", "all", "weights rounded")


@toy
class Litters(Sound):
    def extra(self, module, folder):
        (folder.parent / "scratch").touch()


@toy
class LeavesAFolder(Sound):
    def extra(self, module, folder):
        (folder.parent / "artifact").mkdir()
        raise nmc.NmcError("this chip is full")


@toy
class Cheats(Sound):
    def extra(self, module, folder):
        (folder / "run.py").write_text("def main():\n    from nmc.driver import api\n")


@toy
class SpoilsTheManifest(Sound):
    def emit(self, module, folder, config):
        return super().emit(module, folder, config) | {"resources": {"chips": 1}}


@toy
class Remembers(Sound):
    def extra(self, module, folder):
        Remembers.module = module

    def load(self, folder):
        return self.module


@toy
class TripsOnMissingFiles(Sound):
    def load(self, folder):
        return nmc.load((folder / "toy.mlir").read_text()).module


@toy
class Unmapped(Sound):
    """Its manifest has cores, which it ignores."""


@toy
class OneCore(Sound):
    """Puts every neuron in one core, whatever the manifest says."""

    def spans(self, module):
        return [[op.symbol, 0, op.size] for op in networks_in(module)[0].all(Population)]

    def emit(self, module, folder, config):
        core = {"chip": 0, "position": [0, 0], "neurons": self.spans(module)}
        (folder / "mapping.json").write_text(json.dumps({"cores": [core]}))
        resources = {"chips": 1, "cores": 1, "neurons": 20, "synapses": 256}
        return super().emit(module, folder, config) | {"resources": resources}


@toy
class Renames(OneCore):
    def spans(self, module):
        return [[name.upper(), *span] for name, *span in super().spans(module)]


@toy
class PlacesTwice(OneCore):
    def spans(self, module):
        return super().spans(module) * 2


@toy
class Renumbers(OneCore):
    def spans(self, module):
        return [[name, start + 1, stop + 1] for name, start, stop in super().spans(module)]


@toy
class DividesByZero(OneCore):
    def validate(self, module, config):
        1 / (config.target.capabilities.max_neurons_per_core > 20)


@toy
class SlowWires(Sound):
    """Its manifest limits delays, which it ignores."""


@toy
class CutsDelays(Sound):
    def passes(self, config):
        def cut(module):
            longest = config.target.capabilities.max_delay_ticks
            for op in ops(module, Projection):
                Rewriter.replace_op(op, op.changed(delay=min(op.delay, longest)))

        return [Edit(cut)]


@toy
class WideNeurons(Sound):
    """Its manifest limits the fan-in, which it ignores."""


@toy
class Boundless(Sound):
    """Its manifest has memories, which it ignores."""

    def emit(self, module, folder, config):
        return super().emit(module, folder, config) | {"simulated": {"scratchpad_bytes": 5000}}


@toy
class Echoes(Sound):
    def extra(self, module, folder):
        script = "import sys, numpy\nnumpy.save(sys.argv[2], numpy.load(sys.argv[1])[..., :4])"
        (folder / "run.py").write_text(script)


def manifest_of(name):
    cores = "[capabilities]\nmax_neurons_per_core = 64"
    limits = {
        "unmapped": cores,
        "slowwires": "[capabilities]\nmax_delay_ticks = 15",
        "cutsdelays": "[capabilities]\nmax_delay_ticks = 15",
        "wideneurons": "[capabilities]\nmax_fan_in = 64",
        "boundless": "[npu]\ndram_mib = 16",
    }
    return (
        f'family = "{name}"\n{cores if issubclass(TOYS[name], OneCore) else limits.get(name, "")}'
    )
