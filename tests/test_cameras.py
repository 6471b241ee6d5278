"""Recordings of cameras and data sets as inputs. faery and the `nir` package write the files."""

import os
import random

import faery
import h5py
import nir
import numpy as np
import pytest

import nmc
from nmc.driver import events as binning
from support import data
from support.commands import call
from support.damage import damaged

SHAPE, WIDTH = (2, 12, 16), 1000
CAMERAS = ["a.aedat4", "a.raw", "evt2.raw", "a.dat", "a.es"]
SEEDS = int(os.environ.get("NMC_SEEDS", "1"))


def taking(*shape):
    return nmc.load(f"model m(x: f32[time, {str(list(shape))[1:]}, dt = 1e-3) {{ return x }}")


def some_events(count=600):
    rng, events = np.random.default_rng(0), np.zeros(count, faery.EVENTS_DTYPE)
    events["t"] = np.sort(rng.integers(5_000, 25_000, count))
    for key, size in zip("pyx", SHAPE, strict=True):
        events[key] = rng.integers(0, size, count)
    return events


def counted(events, start=None):
    steps = (events["t"].astype(int) - (start or int(events["t"].min()))) // WIDTH
    frames, events = np.zeros((steps.max() + 1, *SHAPE), np.uint8), events[steps >= 0]
    np.add.at(frames, (steps[steps >= 0], events["p"].astype(int), events["y"], events["x"]), 1)
    return frames


def written(folder, name):
    path, events = folder / name, some_events()
    if name.endswith(".bin"):
        t = events["t"].astype(int)
        columns = events["x"], events["y"], events["p"] << 7 | t >> 16, t >> 8 & 255, t & 255
        path.write_bytes(np.stack(columns, axis=1).astype(np.uint8).tobytes())
    elif name == "shd.h5":
        with h5py.File(path, "w") as file:
            parts = {"times": (events["t"] / 1e6).astype(np.float32), "units": events["x"]}
            for key, values in parts.items():
                lists = file.create_dataset(f"spikes/{key}", (2,), h5py.vlen_dtype(values.dtype))
                lists[0], lists[1] = values, values[:100]
            file["labels"] = [3, 1]
    elif name == "nir.h5":
        observed = nir.TimeGriddedData(raster(), 1e-3).to_event(200, time_shift=5e-4)
        nir.write_data(path, nir.NIRGraphData({"x": nir.NIRNodeData({"spikes": observed})}))
    else:
        version = {"version": "evt2"} if name == "evt2.raw" else {}
        faery.events_stream_from_array(events, SHAPE[:0:-1]).to_file(path, zero_t0=False, **version)
    return path


def raster():
    return np.random.default_rng(1).random((3, 20, 16)) < 0.2


@pytest.mark.parametrize("name", [*CAMERAS, "a.bin"])
def test_each_format_gives_the_events_that_were_written(tmp_path, name):
    frames = nmc.read_inputs(written(tmp_path, name), taking(*SHAPE), WIDTH)
    np.testing.assert_array_equal(frames, counted(some_events()), strict=True)


def test_the_sensor_fixes_a_flat_input_and_polarities_merge(tmp_path):
    path, frames = written(tmp_path, "a.raw"), counted(some_events())
    for shape in ((384,), (12, 16), (1, 12, 16), (192,)):
        expected = frames if shape == (384,) else frames.sum(axis=1)
        found = nmc.read_inputs(path, taking(*shape), WIDTH)
        np.testing.assert_array_equal(found, expected.reshape(-1, *shape))
    digit = nmc.read_inputs(written(tmp_path, "a.bin"), taking(2312), WIDTH)
    np.testing.assert_array_equal(digit.reshape(-1, 2, 34, 34)[..., :12, :16], frames)


def test_start_crop_and_downscale(tmp_path):
    view, model = {"start": 9_500, "crop": (4, 2, 8, 6), "downscale": 2}, taking(2, 3, 4)
    part = counted(some_events(), 9_500)[:, :, 2:8, 4:12]
    expected = part.reshape(-1, 2, 3, 2, 4, 2).sum(axis=(3, 5))
    assert 0 < expected.sum() < 200
    found = nmc.read_inputs(written(tmp_path, "a.es"), model, WIDTH, **view)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(nmc.bin_events(some_events(), model, WIDTH, **view), expected)


@pytest.mark.parametrize("steps", [None, 7, 31])
def test_chunks_join_to_the_whole_even_out_of_order(monkeypatch, steps):
    monkeypatch.setattr(binning, "_CHUNK_BYTES", 3 * 384)
    events = np.concatenate([some_events(), some_events()[300:301].repeat(300)])
    events = events[np.argsort(events["t"] + np.random.default_rng(0).integers(0, 4000, 900))]
    packets = [{key: part[key] for key in "pyxt"} for part in np.split(events, 9)]
    chunks = [*binning.Frames(packets.__iter__, {}, SHAPE, binning.Binning(WIDTH, steps))]
    assert max(map(len, chunks)) == 3
    expected = nmc.bin_events(events, SHAPE, WIDTH, steps)
    assert expected.max() > 255 or steps == 7
    np.testing.assert_array_equal(np.concatenate(chunks), expected)


@pytest.mark.parametrize("output", ["y.npy", "y.npz", "y.csv"])
def test_run_streams_a_recording(tmp_path, capsys, monkeypatch, output):
    monkeypatch.setattr(binning, "_CHUNK_BYTES", 100)
    (model := tmp_path / "m.nmc").write_text(
        "model m(x: f32[time, 48], dt = 1e-3) { return lif(delay(x, 3), decay=0.5) }"
    )
    flags = "--bin-width", WIDTH, "--crop", "0,0,12,8", "--downscale", 2, "--start", 6000
    path, y = written(tmp_path, "a.aedat4"), tmp_path / output
    outcome = call(
        capsys, "nmc", "run", model, "-i", path, "-o", y, "--engine", "reference", *flags
    )
    assert outcome.code == 0, outcome.err
    x = counted(some_events(), 6000)[..., :8, :12].reshape(-1, 2, 4, 2, 6, 2).sum(axis=(3, 5))
    expected = nmc.load(model).run(x.reshape(-1, 48), engine="reference")
    found = np.loadtxt(y, delimiter=",") if output == "y.csv" else np.load(y)
    assert expected.any()
    np.testing.assert_array_equal(found["output"] if output == "y.npz" else found, expected)


def test_shd_serves_as_input_calibration_and_labels(tmp_path, capsys):
    path, events = written(tmp_path, "shd.h5"), some_events()
    frames = nmc.read_inputs(path, taking(8), 1e-3, start=0, downscale=2)
    assert frames.shape == (2, 25, 8)
    for sample, count in zip(frames, (600, 100), strict=True):
        assert sample.sum(axis=0).tolist() == np.bincount(events["x"][:count] // 2).tolist()
    (model := tmp_path / "m.nmc").write_text(
        "model m(x: f32[time, 8], dt = 1e-3) { return lif(x * 0.4, decay=0.5) }"
    )
    flags = "--bin-width", 1e-3, "--downscale", 2, "--labels", path, "--calibrate", path
    outcome = call(capsys, "nmc", "verify", model, "-t", "cpu", "-i", path, *flags)
    assert outcome.code == 0 and "ccuracy" in outcome.out, outcome


def test_nir_data(tmp_path):
    model, path = taking(4, 4), written(tmp_path, "nir.h5")
    np.testing.assert_array_equal(nmc.read_inputs(path, model).reshape(3, 20, 16), raster())

    def save(observed, name="anything"):
        nir.write_data(path, nir.NIRGraphData({name: nir.NIRNodeData({"v": observed})}))
        return path

    idx, time = np.array([[2, 5, -1]]), np.array([[0.0015, 0.0032, np.inf]])
    valued = nir.ValuedEventData(idx, time, 16, 0.005, np.array([[0.5, -2, 0]]))
    expected = valued.to_time_gridded(1e-3).data
    np.testing.assert_array_equal(nmc.read_inputs(save(valued), taking(16)), expected)
    found = nmc.read_inputs(save(nir.TimeGriddedData(raster(), 1e-3)), model)
    np.testing.assert_array_equal(found, raster())
    with pytest.raises(nmc.NmcError, match=r"steps last 0\.002 s, but expected 0\.001 s"):
        nmc.read_inputs(save(nir.TimeGriddedData(raster(), 2e-3)), model)


@pytest.mark.parametrize(
    ("name", "edit", "options", "cause"),
    [
        *[(n, lambda d: d[:-3], {}, "cut short") for n in ("a.raw", "evt2.raw", "a.dat", "a.bin")],
        *[(n, lambda d: d[:1500], {}, "cut short") for n in ("a.aedat4", "shd.h5", "nir.h5")],
        ("a.es", lambda d: b"", {}, "empty file"),
        ("a.es", lambda d: b"GIF89a" + d, {}, "expected Event Stream, found a file that starts"),
        ("a.aedat4", lambda d: d.replace(b"DAT4.0", b"DAT3.1"), {}, "found AEDAT 3.1"),
        ("a.raw", lambda d: d[d.index(b"% geometry") :], {}, "whether it holds EVT 2, 2.1 or 3"),
        ("a.raw", bytes, {"bin_width": None}, "needs --bin-width"),
        ("a.raw", bytes, {"bin_width": 1e-3}, "microseconds"),
        ("a.raw", bytes, {"start": 1e6}, "all events lie before the start"),
        ("a.raw", bytes, {"start": -1e12}, "too many"),
        ("a.raw", bytes, {"crop": (0, 0, 0, 4)}, "expected a crop"),
        ("a.raw", bytes, {"downscale": 1.5}, "whole downscale"),
    ],
)
def test_the_cause_is_named(tmp_path, name, edit, options, cause):
    path = written(tmp_path, name)
    path.write_bytes(edit(path.read_bytes()))
    with pytest.raises(nmc.NmcError, match=cause):
        nmc.read_inputs(path, taking(*SHAPE), **{"bin_width": WIDTH} | options)


def test_a_picture_that_is_too_large_says_how_to_fit_it(tmp_path):
    with pytest.raises(nmc.NmcError, match=r"(?s)expected y from 0 to 5.*--crop and --downscale"):
        nmc.read_inputs(written(tmp_path, "a.dat"), taking(2, 6, 8), WIDTH)


@pytest.mark.parametrize("name", [*CAMERAS, "a.bin", "shd.h5", "nir.h5"])
def test_any_damage_is_read_or_refused_by_the_files_name(tmp_path, name):
    whole, refused = (path := written(tmp_path, name)).read_bytes(), 0
    model, width = (taking(16), 1e-3) if name.endswith("h5") else (taking(*SHAPE), WIDTH)
    for seed in range(15 * SEEDS):
        # Most of what can go wrong is in a header.
        cut = random.Random(seed).choice((80, 900, len(whole)))
        path.write_bytes((damaged(name, whole[:cut], seed) or b"") + whole[cut:])
        try:
            nmc.read_inputs(path, model, width, steps=30)
        except nmc.NmcError as refusal:
            assert str(path) in str(refusal)
            refused += 1
    assert refused


@pytest.mark.oracle
def test_a_real_camera_whose_header_gives_no_size():
    path, model = data("../cases/wild/camera_evt2.raw"), taking(2, 480, 640)
    assert sum(int(chunk.sum()) for chunk in nmc.stream_inputs(path, model, 50)) == 49_813
    assert nmc.read_inputs(path, taking(2, 120, 160), WIDTH, downscale=4).sum() == 49_813


def test_a_dat_file_of_the_older_event_type(tmp_path):
    path = tmp_path / "a.dat"
    faery.events_stream_from_array(events := some_events(), SHAPE[:0:-1]).to_file(path)
    path.write_bytes(older := path.read_bytes().replace(b"\n\x0c\x08", b"\n\x00\x08", 1))
    assert b"\n\x00\x08" in older
    frames = nmc.read_inputs(path, taking(*SHAPE), bin_width=WIDTH)
    np.testing.assert_array_equal(frames, counted(events))
