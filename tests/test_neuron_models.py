"""Neuron models that the IR defines: their meaning, and matching them to the library's."""

import subprocess
import sys

import numpy as np
import pytest

import nmc
from nmc.dialects.models import networks_in
from nmc.dialects.neuron import Defined, Population
from nmc.dialects.neuron.definitions import STEP_OPS
from nmc.dialects.neuron.library import RESETS
from nmc.driver.api import built_passes
from nmc.driver.pipelines import run_passes
from support import ROOT
from support.commands import call

ADAPTIVE = ROOT / "examples" / "neurons" / "adaptive.mlir"
SPIKES = (np.random.default_rng(0).random((2, 80, 2)) < 0.5).astype(np.float32)
SIZE = 40


def adaptive_by_hand(x):
    first, second = np.array([[1.25, 0], [0.5, 0.75]]), [[0.75, 0.5], [0.5, 0.75], [1.25, 0.25]]
    hidden, v, excess, steps = np.zeros((len(x), 2)), np.zeros((len(x), 3)), 0, []
    for step in x.swapaxes(0, 1):
        hidden = 0.5 * hidden + step @ first.T
        v = 0.9 * v + (hidden > 1) @ np.transpose(second)
        steps.append(v > 1 + excess)
        hidden, v = np.where(hidden > 1, 0, hidden), np.where(steps[-1], 0, v)
        excess = excess * np.exp(-1 / np.array([5, 20, 80])) + 0.5 * steps[-1]
    return np.stack(steps, 1)


def after(model, passes):
    module = model.module.clone()
    run_passes(module, built_passes(passes))
    return nmc.Model(module)


def one_layer(model, signal="spikes", definition=""):
    weights = np.random.default_rng(1).normal(0.3, 0.6, (SIZE, 2)).round(3).tolist()
    return nmc.load(f"""{definition}
        neuron.network @net dt 0.001 {{
          neuron.input @x : spikes<2>
          neuron.population @a : {signal}<{SIZE}{", 0 to 3" * (signal == "counts")}> = {model}
          neuron.projection @x -> @a dense<{SIZE}x2xf32: {weights}>
          neuron.output "y" = @a : <{SIZE}>
        }}""")


def stepping(body, states="v", gives="%s, %next : i1, f32", signal="spikes", clause=""):
    args = "".join(f", %{state.split()[0]}: f32" for state in states.split(", ") if state)
    definition = f"""neuron.model @own {f"states({states})" * bool(states)} {clause} {{
        ^bb0(%x: f32{args}):
          %zero = arith.constant 0.0 : f32
          %half = arith.constant 0.5 : f32
          %one = arith.constant 1.0 : f32
          {body}
          neuron.yield {gives}
        }}"""
    return one_layer("@own", signal, definition)


def layer_of(model):
    return networks_in(model.module)[0].all(Population)[0]


def assert_active(y):
    assert 0.02 < (y != 0).mean() < 0.9


def test_a_model_that_the_library_lacks_runs_alike_on_both_engines():
    model, expected = nmc.load(ADAPTIVE), adaptive_by_hand(SPIKES)
    assert_active(expected)
    assert str(nmc.load(str(model))) == str(model)
    native, reference = (
        model.run(SPIKES, engine=engine, probes=["tiring:excess"])
        for engine in ("native", "reference")
    )
    np.testing.assert_array_equal(native["y"], expected)
    assert native["tiring:excess"].max() > 1
    for key in native:
        np.testing.assert_array_equal(native[key], reference[key])


@pytest.mark.parametrize("target", ["cpu", "wasm", "stablehlo", "linalg", "loihi2", "spinnaker2"])
def test_its_artifacts_give_its_spikes(target, tmp_path):
    nmc.compile(nmc.load(ADAPTIVE), target).save(tmp_path / "out")
    np.testing.assert_array_equal(nmc.load(tmp_path / "out").run(SPIKES), adaptive_by_hand(SPIKES))


def test_every_stage_of_it_can_be_verified():
    assert nmc.verify(nmc.load(ADAPTIVE), "loihi2", SPIKES).ok


EVERY_OP = """
    %a = arith.addf %v, %x : f32
    %b = arith.negf %a : f32
    %c = math.absf %b : f32
    %d = math.sqrt %c : f32
    %wave = math.sin %d : f32
    %other = math.cos %wave : f32
    %power = math.powf %d, %other : f32
    %bent = math.erf %power : f32
    %e = math.tanh %bent : f32
    %f = math.exp %e : f32
    %g = arith.addf %f, %one : f32
    %h = math.log %g : f32
    %i = arith.maximumf %h, %x : f32
    %j = arith.minimumf %i, %f : f32
    %k = arith.divf %j, %half : f32
    %l = math.floor %k : f32
    %n = arith.fptosi %l : f32 to i32
    %two = arith.constant 2 : i32
    %p = arith.cmpi sge, %n, %two : i32
    %q = arith.cmpf ole, %x, %zero : f32
    %r = arith.cmpf une, %x, %zero : f32
    %t = arith.andi %q, %r : i1
    %u = arith.ori %t, %p : i1
    %w = arith.xori %u, %q : i1
    %y = arith.uitofp %w : i1 to f32
    %z = arith.sitofp %n : i32 to f32
    %m = arith.mulf %y, %z : f32
    %o = arith.subf %k, %m : f32
    %next = arith.select %p, %o, %h : f32"""


def test_each_op_that_a_step_may_use_runs_everywhere():
    model = stepping(EVERY_OP, "v = -0.5", "%next, %next : f32, f32", "real")
    used = {op.name for op in model.module.walk()}
    assert used >= {f"{dialect}.{kind}" for dialect, kinds in STEP_OPS.items() for kind in kinds}
    y = model.run(SPIKES, engine="reference")
    assert len(np.unique(y)) > 100
    np.testing.assert_array_equal(model.run(SPIKES), y)
    np.testing.assert_array_equal(nmc.compile(model, "wasm").run(SPIKES), y)
    # These call their own `exp`, which rounds otherwise.
    for target in ("stablehlo", "linalg"):
        assert np.isclose(nmc.compile(model, target).run(SPIKES), y, atol=1e-4).mean() > 0.999


def test_a_state_starts_where_the_model_says():
    model = stepping(
        "%next = arith.mulf %v, %half : f32", "v = -64.0", "%v, %next : f32, f32", "real"
    )
    np.testing.assert_array_equal(model.run(SPIKES)[0, :3, 0], [-64, -32, -16])


def test_a_count_is_clipped_to_its_range():
    body = """%ten = arith.constant 10.0 : f32
        %much = arith.mulf %x, %ten : f32
        %n = arith.fptosi %much : f32 to i32"""
    y = stepping(body, "", "%n : i32", "counts", "max_spikes 3").run(SPIKES)
    assert set(np.unique(y)) == {0, 1, 2, 3}


def test_layers_follow_a_pass_that_changes_their_model():
    model = stepping(
        """%twice = arith.addf %x, %x : f32
           %again = arith.addf %x, %x : f32""",
        *("", "%again : f32", "real"),
    )
    assert layer_of(after(model, "cse")).model.text.data.count("arith.addf") == 1


DECAYS = f"array<{SIZE}xf32: {np.linspace(0.5, 0.95, SIZE).round(3).tolist()}>"
LEAKY = f"threshold = 1.1, decay = {DECAYS}, gain = 0.7, drift = 0.01"
FILTERED = f"{LEAKY}, syn_decay = 0.6, syn_gain = 1.3, bias = 0.02"
LIBRARY = [
    *(
        (f"#neuron.lif<reset {reset}> with({params})", "spikes")
        for reset in RESETS
        for params in (LEAKY, FILTERED)
    ),
    (f"#neuron.lif<reset zero> with({FILTERED}, v_reset = -0.2, floor = -0.5)", "spikes"),
    (f"#neuron.lif<reset subtract> with({LEAKY}, floor = 0.05)", "spikes"),
    ("#neuron.integrator with(decay = 0.9, syn_decay = 0.5, bias = 0.1)", "real"),
    ("#neuron.sum with(bias = 0.25)", "real"),
]


@pytest.mark.parametrize(("text", "signal"), LIBRARY, ids=range(len(LIBRARY)))
def test_a_library_model_is_outlined_and_recognised_again(text, signal):
    model = one_layer(text, signal)
    outlined = nmc.load(str(after(model, "outline-neuron-models")))
    assert isinstance(layer_of(outlined).model, Defined)
    y = model.run(SPIKES, engine="reference")
    assert y.std() > 0.1
    np.testing.assert_array_equal(outlined.run(SPIKES, engine="reference"), y)
    old, new = layer_of(model), layer_of(after(outlined, "recognise-neurons"))
    assert (new.model, new.params.keys()) == (old.model, old.params.keys())
    for key in old.params:
        np.testing.assert_allclose(new.param(key), old.param(key), rtol=1e-5)


EULER = """%gap = arith.subf %x, %v : f32
    %move = arith.mulf %gap, %half : f32
    %u = arith.addf %v, %move : f32
    %s = arith.cmpf oge, %u, %half : f32
    %fired = arith.uitofp %s : i1 to f32
    %stays = arith.subf %one, %fired : f32
    %next = arith.mulf %u, %stays : f32"""


def test_a_lif_in_other_words_reaches_the_chip():
    model = stepping(EULER, "v = 0.25")
    program = nmc.compile(model, "loihi2", probes=["a:v"])
    assert "#loihi.cuba" in str(program)
    y, on_chip = model.run(SPIKES), program.run(SPIKES)["y"]
    assert_active(y)
    assert (y != on_chip).sum() < 0.05 * y.sum()
    np.testing.assert_array_equal(after(model, "recognise-neurons").run(SPIKES), y)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("mulf %gap, %half", "mulf %gap, %v"),
        ("cmpf oge, %u, %half", "cmpf oge, %v, %half"),
        ("cmpf oge, %u, %half", "cmpf oge, %half, %u"),
        ("subf %one, %fired", "subf %half, %fired"),
        ("%next = arith.mulf %u, %stays", "%next = arith.select %s, %x, %u"),
    ],
)
def test_what_is_nearly_a_lif_is_not_taken_for_one(old, new):
    assert old in EULER
    model = after(stepping(EULER.replace(old, new)), "recognise-neurons")
    assert isinstance(layer_of(model).model, Defined)


@pytest.mark.parametrize(("drift", "kept"), [("%zero", False), ("%half", True)])
def test_an_unfed_neuron_is_removed_unless_its_step_moves_it(drift, kept):
    model = nmc.load(f"""
        neuron.model @own states(v) {{
        ^bb0(%x: f32, %v: f32):
          %zero = arith.constant 0.0 : f32
          %half = arith.constant 0.5 : f32
          %next = arith.addf %v, {drift} : f32
          neuron.yield %v, %next : f32, f32
        }}
        neuron.network @net dt 0.001 {{
          neuron.input @x : spikes<2>
          neuron.population @a : real<1> = @own
          neuron.population @b : real<1> = #neuron.sum
          neuron.projection @a -> @b dense<1x1xf32: [1]>
          neuron.output "y" = @b : <1>
        }}""")
    assert ("@own" in str(after(model, "remove-dead-neurons"))) == kept


def test_on_the_host_it_runs_without_nmc(tmp_path):
    text = str(stepping(EVERY_OP, "v = -0.5", "%next, %next : f32, f32", "real"))
    chip = """neuron.population @b : spikes<2> = #neuron.lif<reset zero> with(threshold = 0.5)
        neuron.projection @x -> @b dense<2x2xf32: [1, 0, 0, 1]>
        neuron.projection @b -> @a"""
    model = nmc.load(text.replace("neuron.projection @x -> @a", chip))
    program = nmc.compile(model, "loihi1")
    assert "is of the model @own" in str(program.manifest)
    program.save(tmp_path / "out")
    (stage,) = (path.parent for path in (tmp_path / "out").rglob("host.json"))
    np.save(tmp_path / "x.npy", SPIKES)
    script = f"""import host_stage, numpy, pathlib
y = host_stage.run(pathlib.Path({str(stage)!r}), {{"b": numpy.load("../x.npy")}})
numpy.save("../y.npy", y["y"])"""
    subprocess.run([sys.executable, "-Bc", script], cwd=tmp_path / "out", check=True)
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), model.run(SPIKES), atol=1e-5)


STEP = """neuron.model @own states(v = 0.5) {
^bb0(%x: f32, %v: f32):
  %half = arith.constant 0.5 : f32
  %one = arith.constant 1.0 : f32
  %kept = arith.mulf %v, %half : f32
  %sum = arith.addf %kept, %x : f32
  %s = arith.cmpf ogt, %sum, %one : f32
  %next = arith.select %s, %half, %sum : f32
  neuron.yield %s, %next : i1, f32
}
func.func @net(%xs: tensor<?x?x2xf32>) -> tensor<?x?x2xf32> {
  %ys = ssm.recur %xs dt 0.001 -> tensor<?x?x2xf32> {
  ^step(%x: tensor<2xf32>, %v: tensor<2xf32>, %set: tensor<2xf32>):
    %w = nn.constant array<2x2xf32: [[0.4375, 0.25], [0.125, 0.875]]>
    %sum = nn.linear %x, %w : tensor<2xf32>
    %z, %next, %now = ssm.neurons "a" %sum, %v, %set = @own
    %y = nn.mul %z, %x : tensor<2xf32>
    ssm.yield %y, %next, %now
  }
  func.return %ys : tensor<?x?x2xf32>
}"""


def test_a_lif_in_other_words_goes_to_the_chip_from_beside_tensor_ops():
    model = nmc.load(STEP)
    program, expected = nmc.compile(model, "loihi2"), model.run(SPIKES, engine="reference")
    assert [stage["place"] for stage in program.manifest["stages"]] == ["chip", "host"]
    assert expected.sum() > 20
    assert np.array_equal(program.run(SPIKES, engine="reference"), expected)


@pytest.mark.parametrize("target", ["cpu", "loihi2"])
def test_a_step_with_more_than_neurons_is_reported(target, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "step.mlir").write_text(STEP)
    np.save("x.npy", SPIKES)
    assert call(capsys, "nmc", "compile", "step.mlir", "--target", target, "-o", "out").code == 0
    assert call(capsys, "nmc", "report", "out", "--input", "x.npy").code == 0
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "Passed" in page
    assert ('id="rasters"' in page) == (target == "loihi2")


def test_slips_around_a_step_are_explained():
    with pytest.raises(nmc.NmcError, match="so it has no layers to probe"):
        nmc.load(STEP).run(SPIKES, probes=["a:v"])
    with pytest.raises(nmc.NmcError, match="marks that the first values are set"):
        nmc.load(
            STEP.replace(", %set: tensor<2xf32>", "").replace(", %set", "").replace(", %now", "")
        )
    with pytest.raises(nmc.NmcError, match="the name 'spikes' is taken"):
        nmc.load(STEP.replace("states(v", "states(spikes"))


@pytest.mark.parametrize("parameter", ["gain", "bias"])
def test_a_constant_in_a_step_reaches_a_model_that_has_no_bias_to_add(parameter):
    model = nmc.load(f"""
        neuron.model @scale parameters({parameter}) {{
        ^bb0(%x: f32, %k: f32):
          %y = arith.mulf %x, %k : f32
          neuron.yield %y : f32
        }}
        func.func @net(%xs: tensor<?x?x2xf32>) -> tensor<?x?x2xf32> {{
          %ys = ssm.recur %xs dt 0.001 -> tensor<?x?x2xf32> {{
          ^step(%x: tensor<2xf32>):
            %c = nn.constant array<2xf32: [1, -2]>
            %sum = nn.add %x, %c : tensor<2xf32>
            %y = ssm.neurons "a" %sum = @scale with({parameter} = 3.0)
            ssm.yield %y
          }}
          func.return %ys : tensor<?x?x2xf32>
        }}""")
    for runnable in (model, nmc.compile(model, "cpu")):
        for engine in ("native", "reference"):
            np.testing.assert_array_equal(
                runnable.run(SPIKES, engine=engine), 3 * np.add(SPIKES, [1, -2])
            )


TWO_INPUTS = """
    neuron.model @gated inputs(drive, gate) states(v) {
    ^bb0(%drive: f32, %gate: f32, %v: f32):
      %zero = arith.constant 0.0 : f32
      %one = arith.constant 1.0 : f32
      %passed = arith.mulf %drive, %gate : f32
      %charged = arith.addf %v, %passed : f32
      %spike = arith.cmpf ogt, %charged, %one : f32
      %next = arith.select %spike, %zero, %charged : f32
      neuron.yield %spike, %next : i1, f32
    }
    neuron.network @net dt 0.001 {
      neuron.input @x : spikes<2>
      neuron.population @offset : real<1> = #neuron.sum with(bias = 0.25)
      neuron.population @a : spikes<1> = @gated
      neuron.projection @x -> @a dense<1x2xf32: [0.75, 0.25]>
      neuron.projection @x -> @a receptor 1 dense<1x2xf32: [0.0, 0.5]>
      neuron.projection @x -> @offset delay 1 dense<1x2xf32: [0.5, 0.0]>
      neuron.projection @offset -> @a receptor 1 dense<1x1xf32: [1.0]>
      neuron.output "y" = @a : <1>
    }"""


@pytest.mark.parametrize("way", ["reference", "raised", "cpu", "wasm", "stablehlo"])
def test_each_projection_adds_to_the_input_that_it_names(way):
    expected, v = np.zeros((*SPIKES.shape[:2], 1)), 0
    for t, (first, second) in enumerate(SPIKES.transpose(1, 2, 0)):
        gate = 0.5 * second + 0.25 + 0.5 * SPIKES[:, t - 1, 0] * (t > 0)
        v = v + (0.75 * first + 0.25 * second) * gate
        expected[:, t, 0], v = v > 1, np.where(v > 1, 0, v)
    assert_active(expected)
    model = nmc.load(TWO_INPUTS)
    if way == "raised":
        model = nmc.load(str(after(model, "convert-neuron-to-ssm")))
        np.testing.assert_array_equal(model.run(SPIKES, engine="reference"), expected)
    elif way != "reference":
        model = nmc.compile(model, way)
    engine = "reference" if way == "reference" else "native"
    np.testing.assert_array_equal(model.run(SPIKES, engine=engine), expected)
