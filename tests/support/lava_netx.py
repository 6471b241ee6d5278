"""Runs a netx file under lava-dl's own reader: lava_netx.py FILE X.npy Y.npy [INPUT_BITS].

X and Y are [time, *shape]. It runs in Lava's environment, which has no torch.
"""

import sys
import types
import warnings

import numpy as np


def resonance(neurons):
    """Stands for the one function of SLAYER that netx calls."""
    turn = (neurons["cosDecay"] + 1j * neurons["sinDecay"]) / 4096
    # netx truncates what it works out from these, so they lie just beyond the whole numbers.
    turn += (np.sign(turn.real) + 1j * np.sign(turn.imag)) / 2**20
    return {"period": 2 * np.pi / np.angle(turn), "decay": 1 - abs(turn)}


def main(path, source, result, bits="0"):
    warnings.simplefilter("ignore")
    for name in ("slayer", "slayer.neuron", "slayer.neuron.rf", "netx.sequential_modules"):
        sys.modules[f"lava.lib.dl.{name}"] = module = types.ModuleType(f"lava.lib.dl.{name}")
        module.__file__, module.neuron_params = __file__, resonance
    from lava.lib.dl import netx
    from lava.magma.core.run_conditions import RunSteps
    from lava.magma.core.run_configs import Loihi2SimCfg
    from lava.proc import io

    vars(netx).pop("modules", None)
    x, net = np.load(source), netx.hdf5.Network(path, input_message_bits=int(bits))
    has_neurons = net.in_layer.block == "Input"
    player = io.source.RingBuffer(data=x.T.astype(np.int32))
    player.s_out.connect(net.in_layer.neuron.a_in if has_neurons else net.inp)
    net.out.connect((sink := io.sink.RingBuffer(shape=net.out.shape, buffer=len(x))).a_in)
    net.run(RunSteps(len(x)), Loihi2SimCfg(select_tag="fixed_pt"))
    y = sink.data.get()
    net.stop()
    np.save(result, y.T)


if __name__ == "__main__":
    main(*sys.argv[1:])
