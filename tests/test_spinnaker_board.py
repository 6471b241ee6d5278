"""The PyNN script after sPyNNaker's own conversion, stepped in a board's integer arithmetic.

Parameters and weights are the words that sPyNNaker would load. The exponential is its own ARM code,
run under QEMU. The rest of a tick follows its C source.
"""

import json
import runpy
import subprocess

import numpy as np
import pytest

import nmc
from nmc.artifact.store import SCRIPTS, copy_scripts
from support import ROOT, data, oracle, tool
from support.models import braille_copies

pytestmark = pytest.mark.slow
ONE, REACH = 2**15, 340696
# It writes expk and expulr of each exponent from 0 down, in steps of 2^-15.
DRIVER = """
    .section .board, "ax"
    .incbin "code.bin"
    .text
    .global _start
_start:
    ldr r4, =table; mov r5, #0; ldr r6, =-{reach}
1:  mov r0, r5; ldr r7, ={expk}; blx r7; str r0, [r4], #4
    mov r0, r5; ldr r7, ={expulr}; blx r7; str r0, [r4], #4
    sub r5, r5, #1; cmp r5, r6; bge 1b
    mov r0, #1; ldr r1, =table; sub r2, r4, r1; mov r7, #4; svc 0
    mov r0, #0; mov r7, #1; svc 0
    .lcomm table, 8 * {reach} + 8
"""


@pytest.fixture(scope="module")
def exponentials(tmp_path_factory):
    folder = tmp_path_factory.mktemp("board")
    (binary,) = oracle("spynnaker").parents[1].glob("lib/*/*/spynnaker/*/*/IF_curr_exp.aplx")
    (folder / "code.bin").write_bytes(code := binary.read_bytes()[64:])
    # Each function ends with the bound at which it saturates.
    ends = np.flatnonzero(np.frombuffer(code, "<u4") == 363408) * 4
    expk, expulr = ends - [60, 52]
    (folder / "driver.s").write_text(DRIVER.format(expk=expk, expulr=expulr, reach=REACH))
    flags = "-march=armv5te -nostdlib -Wl,--section-start=.board=0,-Ttext=0x10000 driver.s"
    subprocess.run([tool("arm-none-eabi-gcc"), *flags.split()], cwd=folder, check=True)
    with (folder / "table").open("wb") as table:
        subprocess.run([tool("qemu-arm"), "a.out"], cwd=folder, stdout=table, check=True)
    return np.fromfile(folder / "table", "<u4").astype(np.int64).reshape(-1, 2).T


def decay_of(table, tau):
    return table[np.minimum(2**30 // tau, REACH)]


def test_the_script_knows_what_the_board_makes_of_any_decay(exponentials, monkeypatch, tmp_path):
    copy_scripts(tmp_path, SCRIPTS / "chip_ports.py")
    monkeypatch.syspath_prepend(tmp_path)
    script = runpy.run_path(ROOT / "backends" / "spinnaker" / "scripts" / "board_cells.py")
    expk, expulr = exponentials
    assert expk[:3].tolist() == [ONE, ONE - 2, ONE - 3]

    wanted = np.arange(2, ONE + 1)
    tau, leak = script["_membranes"](wanted)
    found = ONE - decay_of(expk, np.rint(tau * ONE).astype(int))
    np.testing.assert_allclose(leak * ONE, found, 1e-3)
    assert abs(found - wanted).max() <= 2 and found[0] == 2

    wanted = np.r_[np.linspace(0, 1, 5000), 1 - np.geomspace(1e-6, 1e-2, 500)]
    tau, share = script["_synapses"](wanted)
    found = decay_of(expulr, np.rint(tau * ONE).astype(int)) / 2**32
    np.testing.assert_allclose(found, wanted, 0, 4e-5)
    np.testing.assert_allclose(share, tau * (1 - found), 1e-3)
    assert (tau * (1 - found)).max() < 1


def stepped(words, exponentials, sources, ticks):
    """The spikes of each population. Sources other than the inputs in `sources` always fire."""
    cells = {n: {k: np.array(v) for k, v in own.items()} for n, own in words["cells"].items()}
    spikes = {name: np.zeros((ticks, own["v"].size), bool) for name, own in cells.items()} | sources
    state = {name: (own["v"], np.zeros((2, own["v"].size), int)) for name, own in cells.items()}
    projections = [(*ends, np.array(rows).T) for *ends, rows in words["projections"]]
    for t in range(ticks):
        for name, own in cells.items():
            (v, current), ring = state[name], np.zeros((2, own["v"].size), int)
            for pre, post, receptor, (source, target, weight, delay) in projections:
                if post == name:
                    sent = (at := t - delay.astype(int)) >= 0
                    sent &= spikes[pre][at.clip(0), source.astype(int)] if pre in spikes else True
                    whole = np.rint(abs(weight) * 2.0 ** (15 - own["shifts"][receptor]))
                    np.add.at(ring[receptor], target[sent].astype(int), whole[sent].astype(int))
            arrived = np.minimum(ring, 2**16 - 1) << own["shifts"][:, None]
            if "tau_syn_E" in own:
                tau = np.stack([own["tau_syn_E"], own["tau_syn_I"]])
                decay = decay_of(exponentials[1], tau)
                share = (tau * (2**32 - 1 - decay) >> 15) % 2**32
                current = (current * decay >> 32) + (arrived * share >> 32)
            else:
                current = arrived
            resistance = (own["tau_m"] << 15) // own["cm"]
            goal = ((current[0] - current[1] + own["i_offset"]) * resistance >> 15) + own["v_rest"]
            assert max(current.max(), abs(goal - v).max()) < 2**31 and not own["tau_refrac"].any()
            v = goal - (decay_of(exponentials[0], own["tau_m"]) * (goal - v) >> 15)
            spikes[name][t] = v >= own["v_thresh"]
            state[name] = np.where(spikes[name][t], own["v_reset"], v), current
    return spikes


TWO_CURRENTS = """model currents(x: f32[time, 20], dt = 1e-3) {
  e = connect(delay(x, 1), 30, 1.5, indegree=8)
  i = connect(delay(x, 1), 30, -1, indegree=4)
  return current_lif(e, i, tau=0.02, tau_exc=0.003, tau_inh=0.01, v_leak=-49, threshold=-50,
                     v_reset=-60, v_init=uniform(-60, -50))
}"""


def case_of(name):
    rng, digits = np.random.default_rng(0), ROOT / "examples" / "digits"
    if name == "digits":
        model = nmc.load(digits / "digits_if.nir", dt=1e-3, reset="zero")
        return model, np.load(digits / "inputs.npy")[:5]
    if name == "braille":
        path = data("braille/braille_noDelay_bias_zero.nir")
        return nmc.load(path, reset="zero-nodelay"), braille_copies(3, 0)
    if name == "currents":
        return nmc.load(TWO_CURRENTS), rng.random((2, 400, 20)) < 0.05
    # Extreme decays, and inputs that fire all at once. The plain weights tie with the threshold.
    decays = [0, 0.5, 0.9, 0.999, 0.99999, 1]
    pairs = [(a, b) for a in decays for b in (decays if name == "filtered" else [0])]
    decay, syn_decay = np.array(pairs, float).T
    weights = np.tile([0.25, 0.5, 0.125, 0.25, -0.25, 0.125], (len(pairs), 1))
    weights += rng.normal(0, 0.01, weights.shape) * (name == "filtered")
    threshold = (
        np.where(syn_decay > 0.99, 40, 1 / (1 - syn_decay.clip(0, 0.9))) * (1 + 2 * decay) / 4
    )
    model = nmc.load(f"""neuron.network @net dt 0.001 {{
      neuron.input @x : spikes<6>
      neuron.population @a : spikes<{len(pairs)}> = #neuron.lif<reset zero> with(
        threshold = {vector(threshold)}, decay = {vector(decay)}, syn_decay = {vector(syn_decay)})
      neuron.projection @x -> @a dense<{len(pairs)}x6xf32: {weights.ravel().tolist()}>
      neuron.output "y" = @a : <{len(pairs)}>
    }}""")
    return model, rng.random((3, 200, 6)) < np.array([0.1, 0.5, 1])[:, None, None]


def vector(values):
    return f"array<{len(values)}xf32: {values.tolist()}>"


@pytest.mark.parametrize(
    ("case", "target"),
    [
        *((case, "spinnaker") for case in ("digits", "braille", "plain", "filtered", "currents")),
        ("digits", "spinnaker2"),
    ],
)
def test_a_board_would_give_the_artifact_s_spikes(case, target, exponentials, tmp_path):
    model, x = case_of(case)
    nmc.compile(model, target).save(folder := tmp_path / "out")
    script = ROOT / "tests" / "support" / "spynnaker_words.py"
    command = [oracle("spynnaker"), "-P", script, folder, tmp_path / "words.json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    words, network = (
        json.loads((tmp_path / "words.json").read_text()),
        json.loads((folder / "network.json").read_text()),
    )
    (source,), (output,) = network["inputs"], network["results"]
    found, lag = [], output["lag"]
    for sample in x:
        given = {source["name"]: np.pad(sample > 0, [(0, lag), (0, 0)])}
        found.append(stepped(words, exponentials, given, len(sample) + lag)[output["source"]][lag:])
    found, expected = np.sum(found, 1), nmc.load(folder).run(x).sum(1)
    assert expected.sum() > 40 and abs(found - expected).sum() < 0.005 * expected.sum()
    if case in ("plain", "filtered"):
        assert expected.sum(0).all()
        np.testing.assert_allclose(found, expected, 0.03, 1)
