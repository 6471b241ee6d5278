"""Models on the Cairo backend: against the quantised reference, the float model and StarkWare."""

import json
import subprocess

import numpy as np
import pytest

import nmc
from nmc.support.diagnostics import NmcError
from support import ROOT, oracle
from support.casm import (
    classifier,
    lowered_until,
    mlp,
    on_ours,
    on_starkware,
    scan,
    spikes,
    spiking,
)
from support.commands import call
from support.op_cases import CASES, UNARY
from support.portable import portable
from support.spikes import assert_spikes_near
from support.tensors import assert_close, normal, results_of, tensor_model

KINDS = ["classifier", "recurrent", "mlp", "scan"]


def case(kind):
    """A model, its options, one run's input, and what the quantised reference gives for it."""
    if kind in ("mlp", "scan"):
        model, x = mlp() if kind == "mlp" else scan()
        options = {"calibrate": x} if kind == "mlp" else {}
        reference = lowered_until("convert-to-write-once", model, **options).run(x := x[:3])
        assert_close([reference], [model.run(x)], 0.02 if options else 1e-4)
        return model, options, x, reference
    if kind == "classifier":
        model, x = classifier()
        x = x[0, :6]
    else:
        model, x = spiking(10, 6, recurrent=True), spikes(14, 10, rate=0.6)
    reference = lowered_until("casm-round-neurons", model).run(x, engine="reference")
    assert reference.sum() >= 3
    assert_spikes_near(model.run(x), reference, 0.1)
    return model, {}, x, reference


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_our_vm_equals_the_quantised_reference(kind, tmp_path):
    model, options, x, reference = case(kind)
    for level in (0, 2):
        nmc.compile(model, "casm", opt_level=level, **options).save(tmp_path / "out")
        np.testing.assert_array_equal(nmc.load(tmp_path / "out").run(x), reference)


@pytest.mark.slow
def test_starkware_gives_the_same_in_as_many_steps(tmp_path):
    jobs, expected = [], []
    for kind in KINDS:
        model, options, x, reference = case(kind)
        nmc.compile(model, "casm", debug_info=kind == "mlp", **options).save(tmp_path / kind)
        jobs.append((tmp_path / kind, [x]))
        expected.append(([reference.tolist()], on_ours(nmc.load(tmp_path / kind), [x])[1]))
    assert on_starkware(jobs) == expected


@pytest.mark.slow
def test_the_script_runs_and_the_listing_assembles_to_the_same_words(tmp_path):
    model, x, folder = spiking(5, 4, recurrent=True), spikes(2, 8, 5, rate=0.6), tmp_path / "out"
    (program := nmc.compile(model, "casm", debug_info=True)).save(folder)
    np.save(tmp_path / "x.npy", x)
    files = [folder / "run.py", tmp_path / "x.npy", tmp_path / "y.npy"]
    subprocess.run([oracle("cairo"), *files], check=True)
    assert np.load(files[-1]).any()
    np.testing.assert_array_equal(np.load(files[-1]), program.run(x))
    assembler = [oracle("cairo"), "-m", "starkware.cairo.lang.compiler.cairo_compile"]
    text = subprocess.check_output([*assembler, folder / "program.casm", "--no_debug_info"])
    ours = json.loads((folder / "program.json").read_text())
    assert json.loads(text)["data"] == ours["data"]
    assert ours["hints"] == {}


@pytest.mark.slow
def test_optimisation_halves_the_steps():
    model, x = classifier()
    (plain, before), (fast, after) = (
        on_ours(nmc.compile(model, "casm", opt_level=level), [x[1]]) for level in (0, 2)
    )
    assert np.any(fast) and fast == plain
    assert after <= before / 2


@pytest.mark.slow
def test_steps_grow_with_spikes_and_not_with_synapses():
    size, ticks = 64, 4

    def steps(inputs, active):
        x = np.broadcast_to(np.arange(inputs) < active, (ticks, inputs))
        return on_ours(programs[inputs], [x])[1] / ticks

    programs = {inputs: nmc.compile(spiking(inputs, size), "casm") for inputs in (32, 256)}
    for inputs in programs:
        assert 2 < (steps(inputs, 24) - steps(inputs, 4)) / (20 * size) < 3
    # An input that stays silent is looked at once, whatever its number of synapses.
    assert (steps(256, 4) - steps(32, 4)) / (256 - 32) < 20


@pytest.mark.parametrize("options", [{"reset": "zero", "v_floor": -0.1}, {"max_spikes": 3}])
@pytest.mark.slow
def test_counts_and_other_neurons(options):
    model, x = spiking(6, 5, recurrent=True, **options), spikes(2, 20, 6) * np.arange(-2, 4)
    settings = {"options": {"input_min": -2, "input_max": 3}, "probes": ["n:voltage"]}
    expected = lowered_until("casm-round-neurons", model, **settings).run(x, engine="reference")
    found = nmc.compile(model, "casm", **settings).run(x)
    assert found["output"].max() == options.get("max_spikes", 1)
    np.testing.assert_equal(found, expected)


@pytest.mark.slow
def test_convolutions_delays_and_streams():
    model, x = portable("branches")
    (x,), program = x.values(), nmc.compile(model, "casm")
    expected = lowered_until("casm-round-neurons", model).run(x, engine="reference")
    stream = program.stream()
    assert expected.sum() > 20
    np.testing.assert_array_equal(
        np.concatenate([stream.feed(x[:7]), stream.feed(x[7:])]), expected
    )


@pytest.mark.slow
def test_real_signals_go_through_fixed_point():
    model, x = spiking(6, 5, readout=True), spikes(2, 15, 6, rate=0.6)
    assert_close([nmc.compile(model, "casm").run(x)], [model.run(x)], 1e-3)
    model, x = spiking(6, 5), x * 0.75
    assert_close([nmc.compile(model, "casm", calibrate=x).run(x)], [model.run(x)], 0)
    model, x = portable("stepped")
    assert_close([nmc.compile(model, "casm").run(x)], [model.run(x)], 1e-3)


@pytest.mark.slow
def test_functions_of_one_element():
    def write(ops, x):
        size = ops.add(ops.apply("abs", x), 0.125)
        return [ops.apply(name, size if name in ("log", "sqrt") else x) for name in UNARY]

    model, x = tensor_model(write, (81,)), np.arange(-60, 21) * 0.375
    for found, expected in zip(
        results_of(nmc.compile(model, "casm"), [x]), results_of(model, [x]), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(CASES.keys() - {"unary", "binary"}))
def test_ops_follow_the_float_model(name):
    drawn = (CASES[name](np.random.default_rng(seed)) for seed in range(1000))
    write, (x, *constants), _ = next(c for c in drawn if 20 < sum(map(np.size, c[1])) < 500)
    model = tensor_model(lambda ops, x: write(ops, x, *map(ops.value, constants)), x.shape)
    assert_close(results_of(nmc.compile(model, "casm"), [x]), results_of(model, [x]), 2e-3)


def test_a_value_beyond_its_range_stops_the_run():
    model = tensor_model(lambda ops, x: ops.mul(x, x), (2,))
    for program in (nmc.compile(model, "casm"), lowered_until("convert-to-write-once", model)):
        assert program.run([-181.0, 0.5]).tolist() == [181**2, 0.25]
        with pytest.raises(NmcError, match="beyond the range of its fixed point"):
            program.run([182.0, 0])
        with pytest.raises(NmcError, match=r"from -32768 to 32768 in 'x0', found nan"):
            program.run([np.nan, 0])
    assert nmc.compile(model, "casm", options={"fraction_bits": 8}).run([182.0, 0])[0] == 182**2


def test_what_has_no_code_is_refused():
    with pytest.raises(NmcError, match=r"no fixed-point form of nn\.pow"):
        nmc.compile(tensor_model(lambda ops, x: ops.apply("pow", x, x), (2,)), "casm")
    with pytest.raises(NmcError, match="the constant 1e\\+30"):
        nmc.compile(tensor_model(lambda ops, x: ops.add(x, 1e30), (2,)), "casm")
    with pytest.raises(NmcError, match="exceeds 32 bits"):
        nmc.compile(spiking(50, 2), "casm", options={"input_max": 2**22})


def test_the_artifact_is_what_runs(tmp_path):
    model, x = mlp()
    nmc.compile(model, "casm").save(tmp_path / "out")
    program = json.loads((path := tmp_path / "out" / "program.json").read_text())
    assert program["debug_info"] is None
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert_close([nmc.load(tmp_path / "out").run(x[:2])], [model.run(x[:2])], 1e-4)
    path.write_text(json.dumps(program | {"data": program["data"][:-1]}))
    with pytest.raises(NmcError, match="has changed since it was written"):
        nmc.load(tmp_path / "out")


def test_debug_info_names_the_source(tmp_path):
    source = ROOT / "examples" / "scalar" / "gcd.mlir"
    nmc.compile(source, "casm", debug_info=True).save(tmp_path / "out")
    info = json.loads((tmp_path / "out" / "program.json").read_text())["debug_info"]
    places = [entry["inst"] for entry in info["instruction_locations"].values()]
    rows = {x["start_line"] for x in places if x["input_file"]["filename"].endswith("gcd.mlir")}
    assert any("arith.rem" in source.read_text().splitlines()[row - 1] for row in rows)


def test_ssa_form_is_not_saved(tmp_path):
    with pytest.raises(NmcError, match="still in SSA form"):
        lowered_until("convert-to-casm", ROOT / "examples/scalar/gcd.mlir").save(tmp_path / "out")


@pytest.mark.slow
def test_verify_runs_every_stage(tmp_path, capsys):
    checks = [
        nmc.verify(spiking(10, 8, recurrent=True), "casm", spikes(2, 20, 10)),
        nmc.verify(mlp()[0], "casm", normal(np.random.default_rng(0), 4, 8), calibrate=mlp()[1]),
    ]
    for check in checks:
        assert check.ok
        last = [stage.name for stage in check.stages].index("convert-to-write-once")
        assert {stage.status for stage in check.stages[last + 1 :]} == {"exact"}
    done = call(capsys, "nmc-opt", ROOT / "examples/scalar/gcd.mlir", "--lower-to-casm")
    (tmp_path / "gcd.mlir").write_text(done.out)
    assert nmc.load(tmp_path / "gcd.mlir").run([[12, -18]]).tolist() == [6]


def test_a_linear_recurrence_stays_on_tensors():
    model = nmc.load(
        "model m(x: f32[time, 2]) {\n feedback p: f32[2]\n d = x - p\n p = x\n return d }"
    )
    x = np.random.default_rng(0).normal(size=(1, 9, 2))
    np.testing.assert_allclose(nmc.compile(model, "casm").run(x), model.run(x), atol=1e-3)
