"""Real models against what other simulators recorded, on both engines."""

import numpy as np
import pytest

import nmc
from nmc.dialects import nn, ssm
from nmc.frontend.nir.exporters import AmbiguousFile
from support import DATA, data
from support.models import braille_input, nmnist

both_engines = pytest.mark.parametrize("engine", ["reference", "native"])
MODELS = sorted(str(path.relative_to(DATA)) for path in DATA.rglob("*.nir")) or ["absent.nir"]


def compiled(file, probes=(), exporter="nir", **options):
    return nmc.compile(nmc.load(data(file), exporter=exporter, **options), probes=probes)


@pytest.mark.oracle
@both_engines
def test_single_lif_matches_norse(engine):
    x, voltage, spikes = np.loadtxt(data("lif/lif_norse.csv"), delimiter=",").T
    y = compiled("lif/lif_norse.nir", ["1:voltage"], dt=1e-4).run(x[:, None], engine=engine)
    assert np.abs(y["1:voltage"][:, 0] - voltage).max() < 1e-6
    assert np.flatnonzero(y["output"]).tolist() == [460, 510, 710, 760]
    np.testing.assert_array_equal(y["output"][:, 0], spikes)


@pytest.mark.oracle
@both_engines
def test_braille_matches_snntorch(engine):
    program = compiled("braille/braille_noDelay_bias_zero.nir", ["lif1.lif:spikes"], dt=1e-4)
    y = program.run(braille_input(), engine=engine)
    recorded = np.load(data("braille/snntorch_activity_noDelay_bias_zero.npy"))
    np.testing.assert_array_equal(y["lif1.lif:spikes"], recorded)
    assert y["output"].sum(0).tolist() == [10, 160, 112, 113, 103, 68, 121]


@pytest.mark.oracle
@both_engines
def test_braille_with_subtraction_matches_spyx(engine):
    file = "braille/braille_noDelay_noBias_subtract.nir"
    program = compiled(file, ["lif1.lif:spikes"], dt=1e-4, reset="subtract")
    y = program.run(braille_input(), engine=engine)
    one_step_late = np.load(data("braille/spyx_activity_noDelay_noBias_subtract.npy"))
    np.testing.assert_array_equal(y["lif1.lif:spikes"][:-1], one_step_late[1:])
    assert y["output"].sum(0).tolist() == [0, 64, 23, 19, 4, 24, 22]


RECIPES = {
    "zero": {"reset": "zero"},
    "sub": {"reset": "subtract"},
    "sinabs": {"reset": "subtract", "max_spikes": 255, "v_floor": -1},
}


@pytest.mark.slow
@both_engines
@pytest.mark.parametrize("recipe", RECIPES)
def test_cnn(recipe, engine):
    samples = 8 if engine == "reference" and recipe != "zero" else 100
    x, labels = (array[:samples] for array in nmnist("test100"))
    counts = compiled("cnn/cnn_sinabs.nir", dt=1, **RECIPES[recipe]).run(x, engine=engine).sum(1)
    expected = np.load(data("cnn/derived_test100_output_counts.npz"))[recipe][:samples]
    # The order of summation moves a few spikes.
    assert np.abs(counts.astype(int) - expected).sum() < 0.01 * expected.sum()
    np.testing.assert_array_equal(counts.argmax(1) == labels, expected.argmax(1) == labels)
    if recipe == "zero":
        assert np.sum(counts.argmax(1) == labels) == 100


@pytest.mark.oracle
def test_cnn_first_layer_is_close_to_the_speck_chip():
    x = nmnist("test100")[0][[3, 2, 1, 18, 4, 8, 11, 0, 61, 7]]
    y = compiled("cnn/cnn_sinabs.nir", ["1:spikes"], "sinabs", v_floor=-1).run(x)
    ours = y["1:spikes"].sum(1, dtype=float).ravel()
    chip = np.load(data("cnn/speck_activity.npy")).astype(float).ravel()
    assert ours @ chip / np.linalg.norm(ours) / np.linalg.norm(chip) > 0.997


@pytest.mark.oracle
@pytest.mark.parametrize("file", MODELS)
def test_every_file_compiles_and_runs(file):
    try:
        model = nmc.load(data(file))
    except AmbiguousFile as error:
        model = nmc.load(data(file), **error.readings[0].options)
    (recur,) = (op for op in model.module.walk() if isinstance(op, ssm.RecurOp))
    shape = nn.shape_of(recur.body.block.args[0])
    x = np.random.default_rng(0).random((2, 40, *shape)) < 0.3
    expected = model.run(x, engine="reference")
    program = nmc.compile(model, target="cpu")
    for engine in ("reference", "native"):
        found = program.run(x, engine=engine)
        assert found.shape == expected.shape
        assert np.sum(found != expected) <= 0.05 * expected.sum()


@pytest.mark.oracle
@pytest.mark.parametrize("name", ["bias_zero", "noBias_subtract"])
def test_nested_braille_equals_the_flat_one(name):
    flat = compiled(f"braille/braille_noDelay_{name}.nir").run(braille_input())
    nested = compiled(f"awkward/braille_noDelay_{name}_subgraph.nir").run(braille_input())
    assert flat.sum() > 50
    np.testing.assert_array_equal(nested, flat)
