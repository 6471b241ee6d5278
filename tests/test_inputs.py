"""Arrays, CSV rasters and event lists, as users have them."""

import re

import numpy as np
import pytest

import nmc
from nmc.driver.data_files import read_inputs, write_arrays
from support import ROOT, command, data
from support.small_models import echo, invoke

RASTER = [[1, 0, 2], [0, 0, 0], [0, 3, 1]]
EVENTS = {"x": [0, 0, 2, 1], "y": [1, 1, 0, 1], "p": [1, 1, 0, 0], "t": [500, 1499, 1500, 3600]}
FRAMES = np.zeros((4, 2, 2, 3), int)
FRAMES[0, 1, 1, 0], FRAMES[1, 0, 0, 2], FRAMES[3, 0, 1, 1] = 2, 1, 1


def structured(columns):
    return np.rec.fromarrays(list(columns.values()), names=list(columns))


def from_text(tmp_path, text, shape=(3,), **options):
    (tmp_path / "X.CSV").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_inputs(tmp_path / "X.CSV", nmc.load(echo(tmp_path, shape)), **options)


@pytest.mark.parametrize(
    "text",
    [
        "1,0,2\n0,0,0\n0,3,1",
        "\ufeffa;b;c\r\n1;0;2\r\n\r\n0;0;0\r\n0;3,0;1\r\n;;\r\n",
        "a\tb\tc\n1\t0\t2\n0\t0\t0\n0\t3\t1\n".encode("utf-16"),
        "# a b c\n1.0e+00 0 2\n0 0 0\n0 3 1\n",
        'Trial 4\n\n"a","b","c",\n"1", 0, 2,\n0,0,0,\n0,3,1,\n',
        "x,y,z,time\nm,m,m,s\n1,0,2,5\n0,0,0,6\n0,3,1,7\n",
        ",0,1,2\n0,1,0,2\n1,0,0,0\n2,0,3,1\n",
        "time,a,b,c\n0.5,TRUE,0,2\n1.5,0,false,0\n2.5,0,3,1\n",
        "time (ms),a,b,c\n0,1,0,2\n1000,0,0,0\n2000,0,3,1\n",
        "t,a,b,c\n0,1,0,2\n1e6,0,0,0\n2e6,0,3,1\n",
        "t (µs);é;b;c\n0;1;0;2\n1000000;0;0;0\n2000000;0;3;1\n".encode("cp1252"),
        "step,1,2,3\n1,1,0,2\n,,,\n2,0,0,0\n3,0,3,1\n",
        "Trial 4\nrate 1000 Hz\n\nleft mid right\n  1,0   0  2\n  0   0,0  0\n0 3 1 \n",
        "a,b,c\n-,-,-\n1,0,2\n0,0,0\n0,3,1\n",
        "rate;1000\na;b;c\n1,0;0,0;2,0\n0,0;0,0;0,0\n0,0;3,0;1,0\n",
        '# a, "b, c, d\n1|0|2\r\r\n# "x\n0|0|0\r0|3|1\x1a',
        '"1,0","0","2"\n"0","0","0"\n"0","3","1"\n',
    ],
)
def test_rasters(text, tmp_path):
    assert from_text(tmp_path, text).tolist() == RASTER


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,0,2\n\n0,0\n", "CSV:3: error: expected 3 columns, found 2"),
        ("1,0,2\n0,0,0,1\n", "CSV:2: error: expected 3 columns, found 4"),
        ("1,O,2\n0,0,0\n", "CSV:1: error: expected a number in column 2, found 'O'"),
        ("1,0,2\n0,,0\n", "CSV:2: error: expected a number in column 2, found nothing"),
        ("1;0;2\n0;1,250;0\n", "CSV:2: error: '1,250' may be a fraction"),
        ("0,1,2\n0,0,0\n", "CSV:1: error: '0, 1, 2' may be a header"),
        ("step,a,b,c\n0,1,0,2\n1,0,0,0\n3,0,3,1\n", "CSV:4: error: expected a row for every step"),
        ("1,0,2\n#N/A,0,0\n", "CSV:2: error: expected a number in column 1, found '#N/A'"),
        ("time,a,b\n0,1,0\n1,0,0\n2,0,3\n", "column 1 seems to count the steps"),
        ("step,a,b,c\n0,1,0,2\n5,0,0,0\n10,0,3,1\n", "CSV:3: error: expected a row for every step"),
        (",a,b,c\n0,1,0,2\n2,0,0,0\n", "column 1 rises by 2"),
        ("step,a,b\n0,1,0\n5,0,0\n7,0,3\n", "column 1 seems to count the steps"),
        ("time,a,b\n0,1,0\n1,0,0\n", "column 1 seems to count the steps"),
        ("time,a,b,c\n0,1,0,2\n0.1,0,0,0\n", "rows are 0.1 apart, but the model's step is 1 s"),
        ("time_ms,a,b,c\n0,1,0,2\n1,0,0,0\n", "rows are 1 ms apart"),
        ("a,b,c,t\n-,-,-,ms\n1,0,2,0\n0,0,0,1\n", "rows are 1 ms apart"),
        ("a,b,c\n1,0,2\n,,\n0,3,1\n", "CSV:3: error: this row is empty"),
        ("step,a,b,c\n0,1,0,2\n,,,\n2,0,0,0\n", "CSV:4: error: expected a row for every step"),
        ("1,2,3\n0,0,0\n", "CSV:1: error: '1, 2, 3' may be a header"),
        ("time,neuron\n0,1\n1,2\n", "heads a list of spikes"),
        ("trial,neuron_id,spike_time\n0,1,4\n0,2,7\n", "heads a list of spikes"),
        ('1,0,2\n0,0,"0\n0,3,1\n', "CSV:2: error: a quote on this line is not closed"),
        ("1,0,2\n0,0,0\n0", "CSV:3: error: expected 3 columns, found 1"),
        ("1.250\t0\t2\n0\t0,5\t0\n", "CSV:1: error: '1.250' may be a fraction"),
        ("a,b,c\n", "expected rows of numbers"),
        (b"\x80\x04\x00", "other binary data"),
    ],
)
def test_doubtful_rasters_name_the_line(text, message, tmp_path):
    with pytest.raises(nmc.NmcError, match=re.escape(message)):
        from_text(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "size", "expected"),
    [
        ("1,2,3,4,5,6,7,8\n0,1,0,0,0,0,0,1\n", 8, [[0, 1, 0, 0, 0, 0, 0, 1]]),
        ("0,1,2,3,4,5,6,7\n0,1,0,0,0,0,0,1\n", 8, [[0, 1, 0, 0, 0, 0, 0, 1]]),
        ("1,2,3\n4,5,6\n", 3, [[1, 2, 3], [4, 5, 6]]),
        ("a,b,c\n1,2,3\n0,0,0\n", 3, [[1, 2, 3], [0, 0, 0]]),
        ("0,1\n1,0\n", 2, [[0, 1], [1, 0]]),
        ("0,1\n1.0,0.0\n", 2, "may be a header"),
        ("s,t\n1,1\n0,0\n", 2, [[1, 1], [0, 0]]),
        ("input current\n0,5\n1\n2,25\n\n", 1, [[0.5], [1], [2.25]]),
        ("time,a\n0,1\n1\n2,0\n", 1, "expected 2 columns, found 1"),
        ("1\n\n0\n", 1, "CSV:2: error: this row is empty"),
        ('1\n""\n0\n', 1, "CSV:2: error: this row is empty"),
        ("a\n\n0\n", 1, "CSV:2: error: this row is empty"),
        ("a,b\n,\n0,1\n", 2, "CSV:2: error: this row is empty"),
        ("a\n#DIV/0!\n0\n", 1, "CSV:2: error: .* a first step with no numbers"),
        ("NA,NA\n0,1\n", 2, "CSV:1: error: .* a first step with no numbers"),
        ("t,i\n0,0.5\n1,2\n", 1, [[0.5], [2]]),
        ("time,neuron\n0,0\n1,0\n2,0\n", 1, "list of spikes"),
        ("time,neuron\n0,0\n0,1\n3,1\n", 2, "list of spikes"),
        ("0.5,0\n0.5,1\n3,1\n4,0\n", 2, "list of spikes"),
    ],
)
def test_rasters_of_other_widths(text, size, expected, tmp_path):
    if isinstance(expected, str):
        with pytest.raises(nmc.NmcError, match=expected):
            from_text(tmp_path, text, (size,))
    else:
        assert from_text(tmp_path, text, (size,)).tolist() == expected


def test_a_long_table_keeps_its_lines_and_its_exact_times(tmp_path):
    start = 1_700_000_000_000_000_001
    rows = "".join(f"{start + k};{k % 3};{k % 2 == 0}\n" for k in range(9000))
    frames = from_text(tmp_path, f"t;x;p\n{rows}", (2, 3), bin_width=6)
    assert frames.shape == (1500, 2, 3) and (frames == 1).all()
    with pytest.raises(nmc.NmcError, match=r"CSV:9004: error: expected a number in column 2"):
        from_text(tmp_path, f"t;x;p\n\n# note\n{rows}5;?;1\n", (2, 3), bin_width=6)
    # The mark that settles it lies many pieces after the doubt.
    text = "1,250;0;0\n" + "0;0;0\n" * 20_000
    assert from_text(tmp_path, text + "0,5;0;0\n").sum() == 1.75


@pytest.mark.parametrize(("name", "separator"), [("y.csv", ","), ("Y.TSV", "\t"), ("y.txt", " ")])
def test_a_result_as_text_reads_back_exactly(name, separator, tmp_path):
    model = tmp_path / "m.nmc"
    model.write_text("model m(x: f32[time, 3], dt = 1e-3) { return x / 3 }")
    np.save(tmp_path / "x.npy", RASTER)
    words = "run", model, "-i", tmp_path / "x.npy", "--engine", "reference", "-o"
    assert invoke(*words, tmp_path / name).exit_code == 0
    expected = np.float32(RASTER) / 3
    assert (np.loadtxt(tmp_path / name, np.float32, delimiter=separator) == expected).all()
    assert (np.float32(read_inputs(tmp_path / name, nmc.load(model))) == expected).all()
    done = invoke(*words, tmp_path / "y.json")
    assert done.exit_code == 2 and ".csv" in done.stderr and not (tmp_path / "y.json").exists()


def test_a_batch_as_text_numbers_its_rows(tmp_path):
    write_arrays(path := tmp_path / "y.csv", {"y": np.arange(8).reshape(2, 2, 2)})
    assert path.read_text() == "axis0,axis1,y0,y1\n0,0,0,1\n0,1,2,3\n1,0,4,5\n1,1,6,7\n"
    write_arrays(path, {"y": np.array([[[True, False]]])})
    assert path.read_text() == "1,0\n"


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.csv"])
def test_nan_is_refused_with_its_file_and_port(name, tmp_path):
    x = [[1, 0, 2], [0, np.nan, 0]]
    np.save(tmp_path / "x.npy", x)
    np.savez(tmp_path / "x.npz", frames=x)
    np.savetxt(tmp_path / "x.csv", x, delimiter=",")
    with pytest.raises(nmc.NmcError, match=rf"{name}: .*input 'frames', found NaN"):
        read_inputs(tmp_path / name, nmc.load(echo(tmp_path, (3,))))
    tensor_model = nmc.load("model m(x: f32[2, 3]) { return relu(x) }")
    assert np.isnan(read_inputs(tmp_path / name, tensor_model)).sum() == 1


def test_arrays_by_name(tmp_path):
    model, path = nmc.load(echo(tmp_path, (3,))), tmp_path / "x.npz"
    np.savez(path, RASTER)
    assert model.run(read_inputs(path, model), engine="reference").tolist() == RASTER
    np.savez(path, frame=RASTER, other=RASTER)
    with pytest.raises(nmc.NmcError, match=r"no input 'frame'\n.*did you mean 'frames'"):
        model.run(read_inputs(path, model), engine="reference")


@pytest.mark.parametrize(
    ("shape", "found", "message"),
    [
        ((3,), (3, 9), r"\[time, 3\], found \[3, 9\]\n.*transpose, \[9, 3\]"),
        ((3,), (5, 3, 9), r"found \[5, 3, 9\]\n.*x.transpose\(0, 2, 1\)"),
        ((2, 4, 4), (9, 4, 4, 2), r"x.transpose\(0, 3, 1, 2\)"),
        ((3,), (3,), "add a time axis"),
        ((3,), (9, 4), r"found \[9, 4\]$"),
    ],
)
def test_a_wrong_layout_shows_both_shapes(shape, found, message, tmp_path):
    with pytest.raises(nmc.NmcError, match=message):
        nmc.load(echo(tmp_path, shape)).run(np.zeros(found), engine="reference")


def test_events_in_every_container(tmp_path):
    model = nmc.load(echo(tmp_path, (2, 2, 3)))
    np.save(tmp_path / "a.npy", structured(EVENTS | {"p": [True, True, False, False]}))
    np.savez(tmp_path / "b.npz", **EVENTS | {"p": [1, 1, -1, -1]}, label=7)
    np.savez(tmp_path / "c.npz", events=structured(EVENTS))
    (tmp_path / "d.csv").write_text(
        "t;X;Y;polarity\nus;px;px;-\n500;0;1;1\n3600;1;1;0\n1499;0;1;1\n1500;2;0;0\n"
    )
    (tmp_path / "a.npy").rename(tmp_path / "A.NPY")
    for name in ("A.NPY", "b.npz", "c.npz", "d.csv"):
        np.testing.assert_array_equal(read_inputs(tmp_path / name, model, 1000), FRAMES)
    np.testing.assert_array_equal(nmc.bin_events(EVENTS, model, 1000), FRAMES)


def test_samples_start_at_their_own_first_event(caplog):
    later = EVENTS | {"t": np.add(EVENTS["t"], 1_700_000_000_000_123)}
    columns = {key: [*EVENTS[key], *later[key]] for key in EVENTS}
    found = nmc.bin_events(columns | {"offsets": [0, 4, 4, 8]}, (2, 2, 3), 1000)
    np.testing.assert_array_equal(found, [FRAMES, 0 * FRAMES, FRAMES])
    found = nmc.bin_events([EVENTS, structured(later)], (2, 2, 3), 1000, steps=2)
    np.testing.assert_array_equal(found, [FRAMES[:2]] * 2)
    assert "dropped 2 of 8 events" in caplog.text


@pytest.mark.parametrize(
    ("changes", "shape", "expected"),
    [
        ({}, (12,), FRAMES.reshape(4, 12)),
        ({"p": None}, (1, 2, 3), FRAMES.sum(1, keepdims=True)),
        ({"y": None}, (2, 3), FRAMES.sum(2)),
        ({"y": None, "p": None}, (3,), FRAMES.sum((1, 2))),
        ({"y": [0] * 4, "p": [1] * 4}, (3,), FRAMES.sum((1, 2))),
        ({"y": None, "p": [1] * 4}, (1, 3), FRAMES.sum((1, 2))[:, None]),
    ],
)
def test_other_sensors(changes, shape, expected):
    events = {key: values for key, values in (EVENTS | changes).items() if values}
    np.testing.assert_array_equal(nmc.bin_events(events, shape, 1000), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_times_on_an_edge_and_large_counts(dtype):
    times = np.repeat(np.arange(200) / 1000, 300).astype(dtype)
    assert nmc.bin_events({"x": 0 * times, "t": times}, (1,), 1e-3).tolist() == [[300]] * 200


@pytest.mark.parametrize(
    ("changes", "shape", "width", "message"),
    [
        ({"x": [0, 0, 3, 1]}, (2, 2, 3), 1000, "x from 0 to 2 .* found 3 in event 2"),
        ({"y": [0, -1, 0, 1]}, (2, 2, 3), 1000, "y from 0 to 1 .* found -1"),
        ({}, (1, 2, 3), 1000, "leave out p"),
        ({}, (20,), 1000, r"shape \[20\], found \[p, y, x\] up to \[2, 2, 3\]"),
        ({"x": [0, 0.5, 1, 1]}, (2, 2, 3), 1000, "whole numbers .* found 0.5"),
        ({"t": [0, np.nan, 1, 1]}, (2, 2, 3), 1000, "finite numbers"),
        ({"x": [0]}, (2, 2, 3), 1000, "one value per event"),
        ({"offsets": [0, 3]}, (2, 2, 3), 1000, "from 0 to the 4 events"),
        ({}, (2, 2, 3), 1e-3, r"too many\n.*from 500 to 3600"),
        ({}, (2, 2, 3), 0, "positive bin width"),
    ],
)
def test_bad_events(changes, shape, width, message):
    with pytest.raises(nmc.NmcError, match=message):
        nmc.bin_events(EVENTS | changes, shape, width)


def test_events_calibrate_every_command(tmp_path):
    np.savez(events := tmp_path / "events.npz", **EVENTS)
    model, given = echo(tmp_path, (2, 2, 3)), ["--calibrate", events, "--bin-width", 1000]
    for words in (["compile", "-o", tmp_path / "out"], ["estimate"]):
        done = invoke(*words, model, "-t", "cpu", *given[:2])
        assert done.exit_code == 2 and "needs --bin-width" in done.stderr
        assert invoke(*words, model, "-t", "cpu", *given).exit_code == 0
    assert "1x6x12x" in command("nmc-opt", model, *given, "--steps", 6).stdout


@pytest.mark.oracle
def test_nmnist_events_equal_their_frames(tmp_path):
    recorded = dict(np.load(data("nmnist/nmnist_test100.npz")))
    offsets = recorded["offsets"][:5]
    events = {key: recorded[key][: offsets[-1]] for key in ("x", "y", "p", "t_us")}
    np.savez(tmp_path / "events.npz", **events, offsets=offsets, labels=recorded["labels"][:4])
    frames = np.zeros((4, 300, 2, 34, 34), np.uint8)
    for k in range(4):
        x, y, p, t = (column[offsets[k] : offsets[k + 1]] for column in events.values())
        for place in zip((t - t[0]) // 1000, p, y, x, strict=True):
            if place[0] < 300:
                frames[k][place] += 1
    model = data("cnn/cnn_sinabs.nir")
    done = invoke(
        *(
            "run",
            model,
            "--from",
            "nir",
            "--dt",
            1,
            "--reset",
            "zero",
            "--bin-width",
            1000,
            "--steps",
            300,
        ),
        *("-i", tmp_path / "events.npz", "-o", tmp_path / "y.npy"),
    )
    assert done.exit_code == 0, done.stderr
    found = np.load(tmp_path / "y.npy")
    np.testing.assert_array_equal(
        found, nmc.load(model, exporter="nir", dt=1, reset="zero").run(frames)
    )
    assert found.sum(1).argmax(1).tolist() == recorded["labels"][:4].tolist()


def test_the_manuals_example():
    (example,) = re.findall(
        r"(?s)```python\n(.*?)```", (ROOT / "docs/reference/inputs.md").read_text("utf-8")
    )
    exec(example, {})
