"""Loihi artifacts under Lava and lava-dl's netx, against both engines and the float model."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import nir
import numpy as np
import pytest

import nmc
from nmc.backends.loihi import files
from nmc.interpreter.execution.runner import Runner
from support import architectures, data, loihi_networks, models, oracle
from support.lava_runs import ENGINES, agreed, run_script, written
from support.spikes import assert_spikes_near


def compiled(tmp_path, model, target, probes=(), **options):
    program = nmc.compile(model, target, probes=probes, **options)
    program.save(tmp_path / "out")
    return tmp_path / "out", program.manifest["netx"]


def assert_near_float(lava, model, x, probes=(), tolerance=0.15):
    exact = model.run(x, engine="reference", probes=probes)
    exact = exact if isinstance(exact, dict) else dict.fromkeys(lava, exact)
    for name, spikes in lava.items():
        assert exact[name].sum() > 0, name
        assert_spikes_near(spikes, exact[name], tolerance, spare=2)


def assert_busy(spikes):
    assert 0.03 < spikes.mean() < 0.9


def braille():
    return nmc.load(
        data("braille/braille_noDelay_bias_zero.nir"), exporter="nir", dt=1e-4, reset="zero"
    )


def cnn():
    return nmc.load(data("cnn/cnn_sinabs.nir"), exporter="nir", dt=1, reset="zero")


@pytest.mark.slow
@pytest.mark.parametrize("target", ["loihi2", "loihi1"])
def test_braille(tmp_path, target):
    model, x, probes = braille(), models.braille_input(), ["lif1.lif"]
    folder, _ = compiled(tmp_path, model, target, probes)
    lava = agreed(folder, x)
    assert len(lava) == 2
    assert_near_float(lava, model, x, probes)


@pytest.mark.oracle
def test_braille_through_netx_keeps_its_widths(tmp_path):
    model, x = braille(), models.braille_input()
    # Its few large weights would get synapses of their own, which netx cannot hold.
    assert "exponent" in compiled(tmp_path, model, "loihi2")[1]["reason"]
    options = {"weight_bits": 8, "fine_bias": False}
    folder, netx = compiled(tmp_path, model, "loihi1", options=options)
    assert (netx["input_shape"], netx["clock_inputs"]) == ([12], [])
    assert_near_float(agreed(folder, x, "--netx"), model, x)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--netx",)], ids=["lava", "netx"])
def test_cnn(tmp_path, flags):
    model, x = cnn(), models.nmnist("test100")[0][0, :70]
    folder, _ = compiled(tmp_path, model, "loihi2")
    assert_near_float(agreed(folder, x, *flags), model, x)


@pytest.mark.oracle
def test_cnn_keeps_its_accuracy(tmp_path):
    x, labels = models.nmnist("test100")
    folder, _ = compiled(tmp_path, cnn(), "loihi2")
    assert (nmc.load(folder).run(x).sum(axis=1).argmax(axis=1) == labels).sum() >= 99


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "conv", "target"), [(0, False, "loihi2"), (1, False, "loihi1"), (2, True, "loihi2")]
)
def test_random_graphs(tmp_path, seed, conv, target):
    graph, x = models.random_graph(seed, conv=conv)
    model, probes = nmc.load(graph, dt=models.DT, reset="zero"), ["n0", "n1"]
    folder, _ = compiled(tmp_path, model, target, probes)
    assert_near_float(agreed(folder, x), model, x, probes)


def leaky_layers(beta):
    """Two of snnTorch's Leaky layers behind nn.Linear, which draws weights and biases so."""
    rng, nodes = np.random.default_rng(0), {}
    for name, (size, width) in {"a": (48, 300), "b": (10, 48)}.items():
        weight, bias = (rng.uniform(-1, 1, s) / width**0.5 for s in ((size, width), size))
        tau = models.DT / (1 - np.broadcast_to(beta(size), size))
        nodes[f"to_{name}"] = nir.Affine(weight, bias)
        nodes[name] = nir.LIF(tau, tau / models.DT, np.zeros(size), np.ones(size))
    x = (rng.random((2, 80, 300)) < 0.3).astype(np.uint8)
    return nmc.load(architectures.chain((300,), nodes), dt=models.DT, reset="zero"), x


@pytest.mark.oracle
@pytest.mark.parametrize("flags", [(), pytest.param(("--netx",), marks=pytest.mark.slow)])
def test_ordinary_layers_keep_to_the_contract_of_lif(tmp_path, flags):
    model, x = leaky_layers(lambda size: 0.9)
    folder, _ = compiled(tmp_path, model, "loihi2")
    for entry in json.loads((folder / "network.json").read_text())["neurons"]:
        assert entry["process"] == "LIF"
        assert all(isinstance(entry["parameters"][key], int) for key in ("du", "dv", "vth"))
    with h5py.File(folder / "network.net") as file:
        assert all(file[f"layer/1/neuron/{key}"].shape == () for key in ("vDecay", "vThMant"))
    assert_near_float(agreed(folder, x, *flags), model, x, tolerance=0.1)


@pytest.mark.oracle
def test_learnt_decays_get_a_process_that_takes_arrays(tmp_path):
    model, x = leaky_layers(lambda size: np.linspace(0.8, 0.98, size))
    folder, netx = compiled(tmp_path, model, "loihi2")
    assert json.loads((folder / "manifest.json").read_text())["array_lif"] == ["a", "b"]
    assert "has one du, dv and vth" in netx["reason"]
    assert_near_float(agreed(folder, x), model, x, tolerance=0.1)
    assert "the neurons of 'a' differ" in run_script(folder, x, "--hardware").stderr


ADAPTERS = """
from lava.magma.core import run_configs
from lava.magma.core.decorator import implements, requires, tag
from lava.magma.core.model.py.model import PyLoihiProcessModel
from lava.magma.core.model.py.ports import PyInPort, PyOutPort
from lava.magma.core.model.py.type import LavaPyType
from lava.magma.core.process.ports.ports import InPort, OutPort
from lava.magma.core.process.process import AbstractProcess
from lava.magma.core.resources import CPU
from lava.magma.core.sync.protocols.loihi_protocol import LoihiProtocol

class Adapter(AbstractProcess):
    def __init__(self, shape):
        super().__init__(shape=shape)
        self.inp, self.out = InPort(shape=shape), OutPort(shape=shape)
        print("adapter", shape)

@implements(proc=Adapter, protocol=LoihiProtocol)
@requires(CPU)
@tag("fixed_pt")
class Wire(PyLoihiProcessModel):
    inp, out = LavaPyType(PyInPort.VEC_DENSE, int), LavaPyType(PyOutPort.VEC_DENSE, int)

    def run_spk(self):
        self.out.send(self.inp.recv())

PyToNxAdapter = NxToPyAdapter = Adapter
run_configs.Loihi2HwCfg = run_configs.Loihi2SimCfg
"""


@pytest.mark.slow
def test_hardware_is_wired_through_adapters(tmp_path, monkeypatch):
    """With stand-ins for Intel's adapters, and the simulator for the chip."""
    model, x = leaky_layers(lambda size: 0.9)
    folder, _ = compiled(tmp_path, model, "loihi2")
    assert "needs Intel's Lava extension" in run_script(folder, x, "--hardware").stderr
    assert "must be 0 or 1" in run_script(folder, 2 * x, "--hardware").stderr
    (package := tmp_path / "site/lava/proc/embedded_io").mkdir(parents=True)
    (package / "spike.py").write_text(ADAPTERS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    done = run_script(folder, x, "--hardware")
    assert all(text in done.stderr for text in ("untried", "adapter (300,)", "adapter (10,)"))
    assert_near_float(agreed(folder, x, "--hardware"), model, x, tolerance=0.1)


@pytest.mark.slow
def test_state_probes_keep_the_models_units(tmp_path):
    model, x = braille(), models.braille_input()[:40]
    probes = ["lif1.lif:current", "lif1.lif:voltage"]
    # At 8 bits a recurrent spike soon moves, and from there on the traces cannot be compared.
    lava = agreed(compiled(tmp_path, model, "loihi2", probes, opt_level=3)[0], x)
    exact = model.run(x, engine="reference", probes=probes)
    for probe in probes:
        assert np.nanmedian(abs(lava[probe] - exact[probe])) < 0.05 * abs(exact[probe]).mean()


@pytest.mark.slow
def test_wrapping_and_saturation(tmp_path):
    folder, x, _ = written(tmp_path, loihi_networks.extremes)
    lava = agreed(folder, x)
    assert_busy(lava["y"])
    # Each neuron's input has one sign, so a current of the other sign has wrapped.
    assert lava["current"][:, 0].max() > 0 > lava["current"][:, 1].min()
    assert lava["voltage"].min() == 1 - 2**23
    assert lava["edge"].max(axis=0).tolist() == [2**23, 2**23]
    for engine in ENGINES:
        faults = Runner(files.read(folder), engine).run(x)
        assert faults["overflow"].any() and not faults["overflow"].all()
        assert faults["saturation"][lava["voltage"] == 1 - 2**23].all()


@pytest.mark.slow
def test_exponents_delays_and_graded_relays(tmp_path):
    lava = agreed(*written(tmp_path, loihi_networks.formats)[:2])
    assert_busy(lava["y"])
    assert lava["sums"].min() < -100 and lava["sums"].max() > 100


@pytest.mark.oracle
def test_convolution_geometry(tmp_path):
    for spikes in agreed(*written(tmp_path, loihi_networks.convolutions)[:2]).values():
        assert_busy(spikes)


@pytest.mark.oracle
def test_odd_ports(tmp_path):
    lava = agreed(*written(tmp_path, loihi_networks.odd_ports)[:2])
    assert list(lava) == ["file", "echo", "alone"]
    for spikes in lava.values():
        assert_busy(spikes)


@pytest.mark.slow
@pytest.mark.parametrize("make", [loihi_networks.delayed_chain, loihi_networks.conv_chain])
def test_netx_chains_with_bias(tmp_path, make):
    folder, x, netx = written(tmp_path, make)
    assert netx["clock_inputs"] and "carry biases" in netx["note"]
    assert_busy(agreed(folder, x, "--netx")["y"])


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("x", "flags", "message"),
    [
        (np.full((5, 7), 4), (), "expected whole numbers from -3 to 3 in input 'x', found 4"),
        (np.full((5, 7), 0.5), (), "expected whole numbers from -3 to 3 in input 'x', found 0.5"),
        (np.zeros((5, 6)), (), "expected input 'x' of shape [batch, time, 7] or [time, 7]"),
        ({"z": np.zeros((5, 7))}, (), "the model has no input 'z'"),
        (np.zeros((5, 7)), ("--netx",), "no netx file: netx takes one input and one output"),
    ],
)
def test_the_script_refuses(tmp_path, x, flags, message):
    done = run_script(written(tmp_path, loihi_networks.formats)[0], x, *flags)
    assert done.returncode == 1
    assert message in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "y.npz").exists()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="finds the script's children in /proc")
@pytest.mark.parametrize("victim", ["script", "worker"])
def test_a_killed_process_leaves_nothing_hanging(tmp_path, victim):
    folder = written(tmp_path, loihi_networks.conv_chain)[0]
    np.save(tmp_path / "x.npy", np.zeros((100_000, 60), np.uint8))
    command = [oracle("lava"), folder / "run.py", tmp_path / "x.npy", tmp_path / "y.npy"]
    script = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        listing, children = Path(f"/proc/{script.pid}/task/{script.pid}/children"), []
        while len(children) < 10 and script.poll() is None:
            time.sleep(0.1)
            children = listing.read_text().split()
        time.sleep(1.5)
        os.kill(script.pid if victim == "script" else int(children[-1]), signal.SIGKILL)
        # Every child holds the pipe open, so this returns only once all have ended.
        errors = script.communicate(timeout=60)[1]
    finally:
        script.kill()
    assert script.returncode != 0
    assert victim == "script" or "one of Lava's processes ended with code -9" in errors
