"""The devices and wires of the crossbar simulation, against ngspice and aihwkit's figures."""

import re
import subprocess

import numpy as np
import pytest

import nmc
from nmc.backends.memxbar.layers import layers_in
from nmc.backends.memxbar.simulator import draw_cells, effective
from nmc.dialects import noise, xbar
from nmc.dialects.arrays import Array
from nmc.interpreter.arithmetic import Update
from support import tool

PCM = xbar.Devices(time=86400, programming_noise=1, read_noise=1, drift=1)


def product(weights, rows):
    shape = f"{rows}, {weights.shape[1]}"
    return nmc.load(f"model m(x: f32[{shape}]) {{ return linear(x, {weights.tolist()}) }}")


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("rows", "columns", "ohms"),
    [(32, 16, 20), (8, 8, 0), pytest.param(64, 32, 5, marks=pytest.mark.slow)],
)
def test_column_currents_match_ngspice(tmp_path, rows, columns, ohms):
    rng, ngspice = np.random.default_rng(0), tool("ngspice")
    (target := tmp_path / "small.toml").write_text(
        f'name = "small"\nfamily = "memxbar"\n[crossbar]\nrows = {rows}\ncolumns = {columns}\n'
        "adc_bits = 20\n"
    )
    options = {"ideal": True, "wire_ohms": ohms, "stuck": 0.02, "dac_range": 127}
    model = product(rng.normal(0, 1, (columns // 4, rows)), 1)
    nmc.compile(model, target, options=options).save(folder := tmp_path / "out")
    program = nmc.load(folder)
    arrays, x = layers_in(program.module)[0].arrays, rng.integers(1, 128, rows)
    volts = x[arrays.rows[0]] * 0.2 / 127

    path = folder / "stage1/spice/array0.cir"
    text = re.sub(
        r"(?m)^(Vi(\d+) \S+ 0) .*", lambda m: f"{m[1]} {volts[int(m[2])]}", path.read_text()
    )
    path.write_text(text)
    done = subprocess.run([ngspice, "-b", path], capture_output=True, text=True, check=True)
    microamps = 1e6 * np.array(re.findall(r"i\(vo\d+\) = (\S+)", done.stdout), float)

    cells = arrays.with_faults(0, arrays.cells[0], 7) * 25 / 7
    np.testing.assert_allclose(volts @ effective(cells, ohms), microamps, rtol=1e-9)
    assert not ohms or abs(microamps / (volts @ cells) - 1).max() > 0.03

    sums = (microamps[::2] - microamps[1::2]) * (127 / 0.2) / (25 / 7)
    expected = np.bincount(arrays.pairs[0] // 2, sums * arrays.scales[0])
    found = program.run(x[None], engine="reference")[0]
    np.testing.assert_allclose(found, expected, atol=1e-3 * abs(expected).max())


def test_cells_match_aihwkit():
    cells = draw_cells(np.full((400, 500), 12.5), PCM, 0)
    assert cells.programmed.std() == pytest.approx(0.9527, rel=0.01)
    assert cells.drifted.mean() == pytest.approx(8.315, abs=0.01)
    spread = np.sqrt(cells.drifted.var() + np.mean(cells.read_spread**2))
    assert spread == pytest.approx(1.026, abs=0.01)


def test_a_run_has_the_statistics_of_its_cells(tmp_path):
    """Each output is one cell at 12.5 uS, less a partner that no fault lets conduct."""
    (target := tmp_path / "one.toml").write_text(
        'name = "one"\nfamily = "memxbar"\n[crossbar]\nrows = 2\ncolumns = 1024\nlevels = 3\n'
        "slices = 1\nadc_bits = 16\n"
    )
    partners = (
        f"{k},{row},{j},off\n" for k in range(16) for row in (0, 1) for j in range(1, 1024, 2)
    )
    (faults := tmp_path / "faults.csv").write_text("".join(partners))
    options = {"time": 86400, "wire_ohms": 0, "compensate": False, "dac_range": 127}
    model = product(np.tile([12.5, 25.0], (8192, 1)), 8)
    program = nmc.compile(model, target, options=options | {"fault_map": faults})
    counts = np.arange(100, 108)[:, None]
    reads = program.run(counts * [1, 0], engine="reference") / counts
    assert reads.mean() == pytest.approx(8.315, abs=0.03)
    assert reads.std() == pytest.approx(1.026, abs=0.02)
    assert np.sqrt(reads.var(axis=0, ddof=1).mean()) == pytest.approx(0.587, abs=0.02)


def test_the_generator_is_white():
    params = {"gain": Array.of(1000, np.int32), "key": Array.of(noise.keys(500, 1))}
    ticks = np.arange(400, dtype=np.int32)[:, None].repeat(500, axis=1)
    with np.errstate(all="ignore"):
        draws = Update(xbar.ReadNoise(), params)(np.ones_like(ticks), [ticks])["output"] / 1000
    assert abs(draws.mean()) < 0.01
    assert draws.std() == pytest.approx(1, abs=0.01)
    assert abs(np.mean(draws[1:] * draws[:-1])) < 0.01
    assert abs(np.mean(draws[:, 1:] * draws[:, :-1])) < 0.01
