"""Programs in stages, against numpy, the float model, the unsplit program and Lava."""

import json
import subprocess

import nir
import numpy as np
import pytest

import nmc
from nmc.interpreter.execution.runner import Runner
from nmc.support.diagnostics import NmcError
from support import ROOT, command, oracle
from support.artifacts import ROLES, source

ENGINES = ("native", "reference")
DT = 1e-4


def spikes(*shape, seed=0):
    return (np.random.default_rng(seed).random((3, 40, *shape)) < 0.25).astype(np.uint8)


def chain(*kinds, width=16):
    """A NIR model of dense layers `n0`, `n1`, ... of the given kinds."""
    rng, full = np.random.default_rng(1), lambda value: np.full(width, float(value))
    nodes = {"input": nir.Input(np.array([width]))}
    for index, kind in enumerate(kinds):
        weight = rng.normal(1.6, 4, (width, width)) / width
        nodes[f"w{index}"] = nir.Affine(weight, rng.normal(0.03, 0.02, width))
        leak = {"r": full(5), "v_leak": full(0)}
        if kind == "li":
            nodes[f"n{index}"] = nir.LI(tau=full(5 * DT), **leak)
        elif kind == "lif":
            nodes[f"n{index}"] = nir.LIF(tau=full(5 * DT), v_threshold=full(1), **leak)
        else:
            taus = {"tau_syn": full(2 * DT), "tau_mem": full(5 * DT)}
            nodes[f"n{index}"] = nir.CubaLIF(**taus, v_threshold=full(1), **leak)
    nodes["output"] = nir.Output(np.array([width]))
    edges = list(zip(nodes, list(nodes)[1:], strict=False))
    return nmc.load(nir.NIRGraph(nodes, edges), dt=DT, reset="zero")


def parsed(tmp_path, text):
    (tmp_path / "model.mlir").write_text(text)
    return nmc.load(tmp_path / "model.mlir")


def manifest(tmp_path, **changes):
    """Loihi 2, with some keys changed."""
    text = (ROOT / "targets" / "loihi2.toml").read_text().partition("[sources]")[0]
    rows = [(line.partition(" = ")[0], line) for line in text.splitlines()]
    lines = (f"{key} = {json.dumps(changes[key])}" if key in changes else s for key, s in rows)
    (tmp_path / "chip.toml").write_text("\n".join(lines))
    return tmp_path / "chip.toml"


def small_chip(tmp_path):
    return manifest(tmp_path, width=1, height=1, cores_per_tile=2, max_neurons_per_core=20)


def places(program):
    return [stage["place"] for stage in program.manifest["stages"]]


def assert_active(found, expected):
    assert 0.02 < expected.mean() < 0.9
    assert found.mean() == pytest.approx(expected.mean(), rel=0.1)


def array(values):
    shape = "x".join(map(str, values.shape))
    return f"array<{shape}xf32: {values.tolist()}>"


# Eighths need no rounding on the chip, and never tie with the threshold.
KERNEL, HIDDEN, READOUT = (
    np.random.default_rng(2).integers(low, 4, shape) / 8
    for low, shape in ((-2, (2, 1, 3, 3)), (-3, (10, 18)), (-3, (4, 10)))
)
NEURONS = "#neuron.lif<reset zero> with(threshold = 0.6875, decay = 0.0)"
CNN = f"""
func.func @cnn(%xs: tensor<?x?x1x7x7xf32>) -> tensor<?x?x4xf32> {{
  %ys = ssm.recur %xs dt 0.001 -> tensor<?x?x4xf32> {{
  ^step(%x: tensor<1x7x7xf32>, %u: tensor<2x5x5xf32>, %v: tensor<10xf32>):
    %kernel = nn.constant {array(KERNEL)}
    %hidden = nn.constant {array(HIDDEN)}
    %readout = nn.constant {array(READOUT)}
    %a = nn.conv2d %x, %kernel : tensor<2x5x5xf32>
    %b, %u1 = ssm.neurons "first" %a, %u = {NEURONS}
    %c = nn.max_pool2d %b size [2, 2] padding [1, 0, 0, 1] : tensor<2x3x3xf32>
    %d = nn.reshape %c : tensor<18xf32>
    %e = nn.linear %d, %hidden : tensor<10xf32>
    %f, %v1 = ssm.neurons "second" %e, %v = {NEURONS}
    %g = nn.linear %f, %readout : tensor<4xf32>
    %y = nn.softmax %g : tensor<4xf32>
    ssm.yield %y, %u1, %v1
  }}
  func.return %ys : tensor<?x?x4xf32>
}}"""


def cnn_in_numpy(x):
    patches = np.lib.stride_tricks.sliding_window_view(x[:, :, 0], (3, 3), axis=(2, 3))
    first = np.einsum("btyxij,oij->btoyx", patches, KERNEL[:, 0]) > 0.6875
    padded = np.pad(first, [(0, 0)] * 3 + [(1, 0), (0, 1)])
    pooled = padded.reshape(*x.shape[:2], 2, 3, 2, 3, 2).max(axis=(4, 6))
    second = pooled.reshape(*x.shape[:2], 18) @ HIDDEN.T > 0.6875
    powers = np.exp(second @ READOUT.T)
    return first, second, powers / powers.sum(-1, keepdims=True)


# `b` and its pool form a loop. `c` reads an input and both other stages, and `x` goes straight out.
LOOP = f"""
neuron.network @loop dt 0.001 {{
  neuron.input @x : real<4>
  neuron.population @a : spikes<4> = #neuron.lif<reset zero> with(threshold = 1.0, bias = 0.125)
  neuron.population @b : counts<2x2, 0 to 2> = #neuron.lif<reset subtract, max_spikes 2> with(
    threshold = 1.0, decay = 0.5, syn_decay = 0.25)
  neuron.max_pool @peak : counts<1x1, 0 to 2> = @b over <2x2> size [2, 2]
  neuron.population @c : spikes<4> = #neuron.lif<reset zero> with(threshold = 1.0, bias = 0.125)
  neuron.projection @x -> @a dense{array(np.eye(4))[5:]}
  neuron.projection @a -> @b conv<{array(np.full((1, 1, 2, 2), 0.75))}
    over 1x2x2 padding [1, 0, 0, 1]>
  neuron.projection @peak -> @b delay 1 dense<4x1xf32: [-0.5, -0.25, -0.5, 0]>
  neuron.projection @b -> @c delay 2 dense{array(np.eye(4) / 2)[5:]}
  neuron.projection @a -> @c dense{array(np.eye(4)[::-1] / 4)[5:]}
  neuron.projection @x -> @c dense{array(np.eye(4) / -4)[5:]}
  neuron.output "c" = @c : <4>
  neuron.output "x" = @x : <4>
  neuron.output "b" = @b : <4>
}}"""


@pytest.mark.slow
@pytest.mark.parametrize("target", ["loihi1", "loihi2"])
def test_a_leaky_readout_runs_on_the_host(target, tmp_path, caplog):
    model, x, probes = chain("cuba", "lif", "li"), spikes(16), ["n1", "n2:voltage"]
    options = {"keep_on_host": target == "loihi2"}
    program = nmc.compile(model, target, calibrate=x, options=options)
    assert "on the host: n2: gives real numbers" in caplog.text
    assert places(program) == ["chip", "host"]
    used = program.manifest["resources"]
    assert (used["neurons"], program.manifest["latency_steps"]) == (33, 2)
    assert (used["values_from_chip_per_step"], used["bytes_from_chip_per_step"]) == (16, 2)
    assert used["bytes_to_chip_per_step"] == {"loihi1": 2, "loihi2": 16}[target]
    program.save(tmp_path / "out")
    exact, early = (
        model.run(x, probes=probes),
        nmc.compile(model, target, calibrate=x, probes=probes, options=options).run(x),
    )
    for engine in ENGINES:
        found = nmc.load(tmp_path / "out").run(x, engine=engine, probes=probes)
        assert_active(found["n1"], exact["n1"])
        assert np.corrcoef(found["output"].ravel(), exact["output"].ravel())[0, 1] > 0.9
        for name, values in early.items():
            np.testing.assert_allclose(found[name], values, atol=1e-5)
        # The bias must not have charged the readout while the chip's answer was on its way.
        np.testing.assert_allclose(found["output"][:, 0], exact["output"][:, 0], atol=1e-5)
    with pytest.raises(NmcError, match="whole numbers from 0 to"):
        program.run(x * 0.5)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_pooling_and_softmax_match_numpy(engine, tmp_path):
    model, x = parsed(tmp_path, CNN), spikes(1, 7, 7)
    first, second, expected = cnn_in_numpy(x)
    program = nmc.compile(model, "loihi1")
    assert places(program) == ["chip", "host", "chip", "host"]
    for runnable in (model, nmc.compile(model, "cpu"), program):
        np.testing.assert_allclose(runnable.run(x, engine=engine), expected, atol=1e-6)
    found = program.run(x, engine=engine, probes=["first", "second", "max_pool"])
    for name, values in (("first", first), ("second", second)):
        np.testing.assert_array_equal(found[name], values)
        assert_active(found[name], values)


@pytest.mark.parametrize("engine", ENGINES)
def test_shared_passes_keep_what_a_softmax_or_pool_reads(engine, tmp_path):
    text = """
    func.func @f(%xs: tensor<?x?x2x3xf32>) -> tensor<?x?x1xf32> {
      %ys = ssm.recur %xs dt 1.0 -> tensor<?x?x1xf32> {
      ^step(%x: tensor<2x3xf32>):
        %low = nn.constant -200.0
        %a = nn.add %x, %low : tensor<2x3xf32>
        %b = nn.max_pool2d %a size [1, 2] stride [1, 1] padding [0, 1, 0, 0] : tensor<2x3xf32>
        %c = nn.softmax %b axis 0 : tensor<2x3xf32>
        %d = nn.reshape %c : tensor<6xf32>
        %w = nn.constant array<1x6xf32: [1, 0, 2, 0, 0, 0]>
        %y = nn.linear %d, %w : tensor<1xf32>
        ssm.yield %y
      }
      func.return %ys : tensor<?x?x1xf32>
    }"""
    model, x = parsed(tmp_path, text), np.random.default_rng(0).normal(size=(2, 5, 2, 3))
    powers = np.exp(np.maximum(x, x[..., [0, 0, 1]]))
    expected = (powers / powers.sum(2, keepdims=True))[:, :, 0] @ [[1], [0], [2]]
    for runnable in (model, nmc.compile(model, "cpu")):
        np.testing.assert_allclose(runnable.run(x, engine=engine), expected, atol=1e-4)
    with pytest.raises(NmcError, match=r"UNSUPPORTED_NEURON_MODEL.*is a softmax"):
        nmc.compile(model, "loihi2")


@pytest.mark.parametrize("target", ["loihi1", "loihi2"])
def test_a_loop_through_the_host_leaves_the_chip_whole(target, tmp_path):
    model, x = parsed(tmp_path, LOOP), spikes(4)
    program, exact = nmc.compile(model, target), model.run(x, engine="reference")
    assert places(program) == ["chip", "host", "chip"]
    assert "'b' lies on a loop with 'peak'" in program.manifest["stages"][1]["reason"]
    for engine in ENGINES:
        found = program.run(x, engine=engine)
        assert list(found) == ["c", "x", "b"] and found["b"].max() == 2
        np.testing.assert_array_equal(found["x"], x)
        for name in "bc":
            assert_active(found[name], exact[name])
            assert (found[name] == exact[name]).mean() > 0.95


def test_a_pooled_input_keeps_the_range_of_the_chip(tmp_path):
    text = """
    neuron.network @net dt 0.001 {
      neuron.input @x : real<2x2>
      neuron.max_pool @pool : real<2x1> = @x over <2x2> size [1, 2]
      neuron.population @n : spikes<1> = #neuron.lif<reset zero> with(threshold = 2.5, decay = 0.0)
      neuron.projection @pool -> @n dense<1x2xf32: [1, 1]>
      neuron.output "y" = @n : <1>
    }"""
    model, x = parsed(tmp_path, text), spikes(2, 2) * 3
    program = nmc.compile(model, "loihi1", options={"input_max": 3})
    assert places(program) == ["host", "chip"]
    np.testing.assert_array_equal(program.run(x), model.run(x))
    assert_active(program.run(x), model.run(x))
    with pytest.raises(NmcError, match="from 0 to 3 in input 'x'"):
        program.run(x * 2)
    clipping = nmc.compile(model, "loihi1", approximate=True)
    np.testing.assert_array_equal(clipping.run(x), model.run(x > 0))


def test_neurons_that_the_manifest_lacks_run_on_the_host(tmp_path):
    model, x = chain("cuba", "lif", "cuba"), spikes(16)
    program = nmc.compile(model, manifest(tmp_path, neuron_models=["lif"]))
    assert places(program) == ["host", "chip", "host"]
    assert "needs cuba_lif neurons" in program.manifest["stages"][0]["reason"]
    assert_active(program.run(x * 1.5), model.run(x * 1.5))
    assert "stages" not in nmc.compile(model, manifest(tmp_path, neuron_models=["cuba"])).manifest
    with pytest.raises(NmcError, match=r"UNSUPPORTED_NEURON_MODEL.*'n1' needs lif"):
        nmc.compile(model, manifest(tmp_path, neuron_models=["if"]))


@pytest.mark.slow
@pytest.mark.parametrize(("last", "opt_level"), [("lif", 0), ("li", 2)])
def test_segments_give_the_spikes_of_the_whole(last, opt_level, tmp_path):
    model, x = chain("lif", "cuba", "lif", "lif", "cuba", last), spikes(16)
    common = {"target": small_chip(tmp_path), "calibrate": x, "opt_level": opt_level}
    whole = nmc.compile(model, **common)
    program = nmc.compile(model, options={"max_chips": 1, "segments": True}, **common)
    assert whole.manifest["resources"]["chips"] == 3 and program.manifest["resources"]["chips"] == 1
    assert places(program) == ["chip"] * 3
    for engine in ENGINES:
        found, expected = (p.run(x, engine=engine, probes=["n4"]) for p in (program, whole))
        np.testing.assert_equal(found, expected)
    assert_active(found["n4"], model.run(x, probes=["n4"])["n4"])


def test_too_few_chips_are_refused(tmp_path):
    model, target = chain("lif", "lif", width=48), small_chip(tmp_path)
    with pytest.raises(NmcError, match=r"MAX_CHIPS_EXCEEDED(.|\n)*segments=true"):
        nmc.compile(model, target, options={"max_chips": 1})
    with pytest.raises(NmcError, match=r"MAX_CHIPS_EXCEEDED.*'n0' needs 2 chips.*limit is 1"):
        nmc.compile(model, target, options={"max_chips": 1, "segments": "true"})


@pytest.mark.parametrize("engine", ENGINES)
def test_advancing_in_chunks_equals_one_run(engine, tmp_path):
    x = spikes(4)
    program = nmc.compile(parsed(tmp_path, LOOP), "loihi2", probes=["c:voltage"])
    executable = Runner(program.module, engine).executable
    whole, state = executable.advance([x], extra_steps=3), executable.new_state(len(x))
    chunks = [executable.advance([part], state=state) for part in np.split(x, [1, 1, 2, 9], 1)]
    chunks.append(executable.advance([x[:, :0]], extra_steps=3, state=state))
    for index, expected in enumerate(whole):
        assert expected.any()
        np.testing.assert_array_equal(np.concatenate([c[index] for c in chunks], 1), expected)


def test_printed_stages_continue_to_the_same_artifact(tmp_path):
    program = nmc.compile(parsed(tmp_path, CNN), "loihi2", options={"keep_on_host": True})
    again = nmc.compile(parsed(tmp_path, str(program)), "loihi2", options={"keep_on_host": True})
    assert str(again) == str(program)
    contents = []
    for folder, each in ((tmp_path / "a", program), (tmp_path / "b", again)):
        each.save(folder)
        files = (path for path in folder.rglob("*") if path.is_file())
        contents.append({str(path.relative_to(folder)): path.read_bytes() for path in files})
    assert contents[0] == contents[1]
    assert {core["stage"] for core in json.loads(contents[0]["mapping.json"])["cores"]} == {0, 2}
    host = tmp_path / "a" / "stage1" / "host.json"
    host.write_text(host.read_text().replace("max_pool", "min_pool"))
    with pytest.raises(NmcError, match="has changed"):
        nmc.load(tmp_path / "a")


@pytest.mark.slow
@pytest.mark.parametrize("case", ["cnn", "loop", "segments"])
def test_run_py_agrees_in_lava(case, tmp_path):
    if case == "segments":
        model, x, probe = chain("lif", "cuba", "lif", "li"), spikes(16), "n2"
        settings = {"target": small_chip(tmp_path), "options": {"max_chips": 1, "segments": True}}
    else:
        text, x, probe = (
            (CNN, spikes(1, 7, 7), "second") if case == "cnn" else (LOOP, spikes(4)[0], "a")
        )
        model, settings = parsed(tmp_path, text), {"target": "loihi1"}
    nmc.compile(model, probes=[probe], **settings).save(out := tmp_path / "out")
    np.save(source := tmp_path / "x.npy", x)
    script = [oracle("lava"), out / "run.py", source, tmp_path / "lava.npz"]
    for done in (
        subprocess.run(script, capture_output=True, text=True, timeout=300),
        command("nmc", "run", out, "--input", source, "--output", tmp_path / "ours.npz"),
    ):
        assert done.returncode == 0, done.stderr
    lava, ours = (dict(np.load(tmp_path / f"{name}.npz")) for name in ("lava", "ours"))
    assert list(lava) == list(ours)
    for name, values in ours.items():
        np.testing.assert_allclose(lava[name], values, atol=1e-5, strict=True)
    assert_active(lava[probe], model.run(x, probes=[probe])[probe])


def test_a_result_may_have_the_name_that_passes_a_layer_on():
    x = spikes(3)
    plain, clashing = (
        nmc.compile(source("hybrid", (*ROLES[:5], result, "unused")), "loihi2").run(x)
        for result in ("y", "@layer_two")
    )
    assert plain.std() > 0
    np.testing.assert_array_equal(clashing, plain)


def test_stages_may_give_only_probes_and_leave_an_input_unread(tmp_path):
    text = """
    neuron.network @net dt 0.001 {
      neuron.input @unread : spikes<1>
      neuron.input @x : spikes<2>
      neuron.population @n : spikes<1> = #neuron.lif<reset zero> with(threshold = 1.5, decay = 0.0)
      neuron.population @sum : real<1> = #neuron.integrator
      neuron.projection @x -> @n dense<1x2xf32: [1, 1]>
      neuron.projection @n -> @sum dense<1x1xf32: [1]>
      neuron.probe "total" = @sum voltage
    }"""
    model, x = parsed(tmp_path, text), {"unread": spikes(1), "x": spikes(2)}
    nmc.compile(model, "loihi2").save(tmp_path / "out")
    program, expected = nmc.load(tmp_path / "out"), model.run(x, engine="reference")
    assert places(program) == ["chip", "host"] and expected.any()
    np.testing.assert_array_equal(program.run(x, engine="reference"), expected)
