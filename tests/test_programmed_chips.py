"""Neurons of any model as Verilog in Icarus, as C and in Lava, bit for bit against the engines."""

import subprocess
import sys

import numpy as np
import pytest

import nmc
from support import oracle, peer, tool
from support.generated_neurons import LIBRARY, random_neuron, spikes, two_layers

TOOLS = {"custom_asic": "iverilog", "spinnaker2": "cc"}


def assert_script_agrees(folder, program, target, x):
    """Gives the results, once the script, the lowered IR and the loaded artifact agree on all."""
    python = tool(TOOLS[target]) and sys.executable if target in TOOLS else oracle("lava")
    program.save(folder / "out")
    np.save(folder / "x.npy", x)
    command = [python, folder / "out" / "run.py", folder / "x.npy", folder / "y.npz"]
    subprocess.run(command, check=True)
    found = dict(np.load(folder / "y.npz"))
    for results in (program.run(x, engine="reference"), nmc.load(folder / "out").run(x)):
        assert results.keys() == found.keys()
        for name, values in results.items():
            np.testing.assert_array_equal(found[name], values, name)
    assert all(np.nanstd(values) > 0 for values in found.values())
    return found


@pytest.mark.slow
@pytest.mark.parametrize("target", TOOLS)
@pytest.mark.parametrize(
    ("name", "states"), [("adex", ["voltage", "adaptation"]), (1, ["held", "i", "u"])]
)
def test_every_state_agrees(tmp_path, target, name, states):
    model = two_layers(*LIBRARY[name]) if name in LIBRARY else random_neuron(name)
    probes = [f"{layer}:{state}" for layer in "ab" for state in states]
    program = nmc.compile(model, target, probes=probes, calibrate=spikes(1, 2, 60))
    assert_script_agrees(tmp_path, program, target, spikes(0, 2, 80))


@pytest.mark.slow
@pytest.mark.parametrize("kind", range(5))
def test_a_neuron_in_plain_torch_runs_wholly_on_every_programmable_chip(kind):
    torch = peer("torch")
    from support.own_neurons import CELLS, Network

    network, x = Network(CELLS[kind]).eval(), spikes(0, 4, 200)
    wanted = network(torch.from_numpy(x)).detach().numpy()
    model = nmc.load(network, example=torch.from_numpy(x[:2, :6]), time_axis=1)
    np.testing.assert_array_equal(model.run(x), wanted)
    assert wanted.sum() > 200
    for index, target in enumerate(("loihi2", *TOOLS)):
        calibrate = spikes(1, 4, 100) if (kind + index) % 2 else None
        program = nmc.compile(model, target, calibrate=calibrate)
        assert "device.launch" not in str(program)
        moved = abs(program.run(x).sum(axis=1) - wanted.sum(axis=1))
        assert moved.sum() < 0.1 * wanted.sum()


MIXED = """
neuron.model @"shunted */" inputs(exc, "inh */") states("v v") {
^bb0(%exc: f32, %inh: f32, %v: f32):
  %one = arith.constant 1.0 : f32
  %keep = arith.constant 0.8 : f32
  %open = arith.addf %one, %inh : f32
  %kept = arith.mulf %v, %keep : f32
  %sum = arith.addf %kept, %exc : f32
  %next = arith.divf %sum, %open : f32
  neuron.yield %next, %next : f32, f32
}
neuron.model @burst states(v) max_spikes 3 {
^bb0(%x: f32, %v: f32):
  %square = arith.mulf %x, %x : f32
  %sum = arith.addf %v, %square : f32
  %n = arith.fptosi %sum : f32 to i32
  %spent = arith.sitofp %n : i32 to f32
  %next = arith.subf %sum, %spent : f32
  neuron.yield %n, %next : i32, f32
}
neuron.network @net dt 0.001 {
  neuron.input @x : spikes<24>
  neuron.population @first : spikes<3> = #neuron.lif<reset zero> with(decay = 0.9, threshold = 1.0)
  neuron.population @a : real<3> = @"shunted */"
  neuron.population @b : counts<2, 0 to 3> = @burst
  neuron.population @last : spikes<1> = #neuron.lif<reset zero> with(decay = 0.7, threshold = 1.1)
  neuron.projection @x -> @first dense<3x24xf32: WEIGHTS>
  neuron.projection @first -> @a dense<3x3xf32: [0.9, 0.3, 0, 0.2, 0.7, 0.1, 0, -0.4, 1.1]>
  neuron.projection @x -> @a receptor 1 delay 2 dense<3x24xf32: WEIGHTS>
  neuron.projection @a -> @b delay 40 dense<2x3xf32: [1.3, 0.4, -0.2, 0.3, 0.9, 1.2]>
  neuron.projection @b -> @last dense<1x2xf32: [0.45, 0.35]>
  neuron.output "y" = @last : <1>
  neuron.output "real" = @a : <3>
  neuron.output "counts" = @b : <2>
}""".replace("WEIGHTS", str(np.random.default_rng(0).uniform(0, 0.25, 72).round(3).tolist()))


@pytest.mark.slow
@pytest.mark.parametrize("target", [*TOOLS, "loihi2"])
def test_two_inputs_real_numbers_and_counts_beside_the_chips_own_neurons(tmp_path, target):
    model, x = nmc.load(MIXED), spikes(0, 2, 150)
    program = nmc.compile(model, target, probes=["a:v v"])
    assert "device.launch" not in str(program)
    found = assert_script_agrees(tmp_path, program, target, x)
    for name, wanted in model.run(x).items():
        assert found[name].sum() == pytest.approx(wanted.sum(), rel=0.05) and wanted.sum() > 30


@pytest.mark.slow
def test_partial_sums_reach_a_neuron_in_fixed_point(tmp_path):
    text = 'name = "own"\nfamily = "custom_asic"\n[capabilities]\nprogrammable = true\n'
    (tmp_path / "own.toml").write_text(text + "graded_spike_bits = 20\nmax_fan_in = 16\n")
    model, x = two_layers(*LIBRARY["adaptive"]), spikes(0, 1, 150)
    program = nmc.compile(model, tmp_path / "own.toml", probes=["a"])
    assert "a.partial" in str(program)
    found = assert_script_agrees(tmp_path, program, "custom_asic", x)
    assert found["b"].sum() == pytest.approx(model.run(x).sum(), rel=0.1)


@pytest.fixture(scope="module")
def izhikevich():
    return two_layers(*LIBRARY["izhikevich"])


@pytest.mark.slow
def test_the_c_is_clean_for_a_cortex_m4_and_is_what_runs(tmp_path, izhikevich):
    program, x = nmc.compile(izhikevich, "spinnaker2", probes=["a"]), spikes(0, 1, 100)
    before = assert_script_agrees(tmp_path, program, "spinnaker2", x)["a"]
    source, flags = tmp_path / "out" / "neurons.c", "-std=c99 -O2 -Wall -Wextra -Werror -pedantic"
    arm = [tool("arm-none-eabi-gcc"), "-mcpu=cortex-m4", "-ffreestanding", *flags.split()]
    subprocess.run([*arm, "-c", source, "-o", tmp_path / "neurons.o"], check=True)
    source.write_text(source.read_text().replace("output[n] = ", "output[n] = 0 * "))
    command = [sys.executable, source.with_name("run.py"), tmp_path / "x.npy", tmp_path / "y.npz"]
    subprocess.run(command, check=True, capture_output=True)
    assert before.any() and not np.load(tmp_path / "y.npz")["a"].any()


@pytest.mark.slow
def test_no_stage_of_a_datapath_is_deep(tmp_path, izhikevich):
    nmc.compile(izhikevich, "custom_asic").save(tmp_path / "out")
    steps = [
        "read_verilog -Irtl rtl/asic_soma.v",
        "hierarchy -top asic_program3",
        "proc; opt; wreduce; check -assert",
        "select -assert-min 4 t:$mul",
        "select -assert-none t:$mul r:A_WIDTH>18 %i",
        "select -assert-none t:$mul r:B_WIDTH>18 %i",
        "tee -o depth.txt ltp -noff",
    ]
    subprocess.run([tool("yosys"), "-q", "-p", "; ".join(steps)], cwd=tmp_path / "out", check=True)
    cells = (tmp_path / "out" / "depth.txt").read_text().split("length=")[1].split(")")[0]
    assert int(cells) <= 5
