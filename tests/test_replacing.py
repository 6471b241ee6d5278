"""A full disk, a kill or a wrong -o loses nothing."""

import errno
import itertools
import json
import os
import resource
import runpy
import shutil
import signal
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import nmc
from nmc.artifact import folder as artifact
from nmc.artifact.printed_ir import write_text
from nmc.artifact.store import SCRIPTS, ArrayStore, copy_scripts
from nmc.dialects.arrays import Array, SideFile
from nmc.tools.tune.search import Candidate, Outcome, Proposal, Trial, append_to_log, read_log
from support.artifacts import contents, source, stored, unpack
from support.commands import call

OLD = stored("1")["cpu"] | {"results/mine.txt": b"mine"}


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    weights = np.random.default_rng(0).random((40, 3)).tolist()
    Path("m.nmc").write_text(
        f"model m(x: f32[time, 3], dt = 1e-3) {{ return if(linear(x, {weights})) }}"
    )
    np.save("x.npy", np.ones((2, 10, 3)))
    return lambda line: call(capsys, *line.split())


@contextmanager
def room_for(size):
    """No file can grow beyond this, as on a disk that is full."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def stopped_at(change, stop, save):
    """Saves in a child, which is sent `stop` just before its change to the disk of that number."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    changes, code = itertools.count(), 1

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        changing = writes or event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
        if changing and next(changes) == change:
            os.kill(os.getpid(), stop)

    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(watch)
        save()
        code = 0
    except KeyboardInterrupt:
        code = signal.SIGINT
    finally:
        os._exit(code)


@pytest.mark.parametrize(
    "line",
    [
        "nmc compile m.nmc -t cpu -o out",
        "nmc run m.nmc -i x.npy -o y.npy --engine reference",
        "nmc run m.nmc -i x.npy -o y.npz --engine reference",
        "nmc-opt m.nmc -o m.mlir",
        "nmc export m.nmc -o m.nir",
        "nmc report out",
        pytest.param("nmc compile m.nmc -t loihi2 -o out", marks=pytest.mark.slow),
    ],
)
def test_a_full_disk_leaves_what_was_there(line, shell, tmp_path):
    unpack(OLD, Path("out"))
    assert shell(line).code == 0
    before = contents(tmp_path)
    for size in (0, 200):
        with room_for(size):
            done = shell(line)
        assert done.code == 1 and "cannot write it: File too large" in done.err
        assert contents(tmp_path) == before


def test_an_array_that_was_cut_short_is_noticed(tmp_path):
    array = Array.of(np.arange(100, dtype=np.int32))
    with room_for(200), pytest.raises(OSError, match="File too large"):
        ArrayStore(tmp_path).save(array)


def test_a_search_keeps_its_log(tmp_path):
    trial = Trial(0, "baseline", Proposal(Candidate()), Outcome(True, {"latency": 1.0}), 1.0)
    append_to_log(path := tmp_path / "tuning.jsonl", trial)
    with room_for(path.stat().st_size + 9), pytest.raises(nmc.NmcError, match="cannot write it"):
        append_to_log(path, trial)
    assert read_log(path) == [trial]


def test_run_py_keeps_its_earlier_result(tmp_path, tmp_path_factory, monkeypatch):
    copy_scripts(scripts := tmp_path_factory.mktemp("scripts"), SCRIPTS / "stage_files.py")
    monkeypatch.syspath_prepend(scripts)
    stage_files = runpy.run_path(str(scripts / "stage_files.py"))
    (path := tmp_path / "y.npy").write_bytes(b"earlier")
    with room_for(200), pytest.raises(OSError, match="File too large"):
        stage_files["save"](path, {"y": np.arange(100)})
    assert contents(tmp_path) == {"y.npy": b"earlier"}


@pytest.fixture
def swap(request, tmp_path):
    """Gives a way to lay out old files afresh, and what the folder holds before and after."""
    old, new = (stored("1")[case] if case else {} for case in request.param)
    old = old and old | {"results/mine.txt": b"mine", "arrays/mine.txt": b"mine too"}
    unpack(new, tmp_path / "new")

    def fresh():
        shutil.rmtree(out := tmp_path / "out", ignore_errors=True)
        return unpack(old, out), partial(artifact.copy, tmp_path / "new", out)

    out, save = fresh()
    before = contents(out)
    save()
    mine = {name: data for name, data in old.items() if "mine" in name}
    assert contents(out) == contents(unpack(new | mine, tmp_path / "expected"))
    return fresh, before, contents(out)


def identities(folder):
    return {path: (path.stat().st_ino, path.stat().st_ctime_ns) for path in folder.rglob("mine.*")}


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    ("swap", "stop"),
    [
        (("cpu", "cpu-tensor"), signal.SIGKILL),
        ((None, "cpu"), signal.SIGKILL),
        pytest.param(("loihi2", "truenorth"), signal.SIGKILL, marks=pytest.mark.slow),
        pytest.param(("loihi2-hybrid", "cpu"), signal.SIGTERM, marks=pytest.mark.slow),
        pytest.param(("cpu", "loihi2"), signal.SIGINT, marks=pytest.mark.slow),
    ],
    indirect=["swap"],
)
def test_a_kill_at_any_moment_leaves_the_old_or_the_new(swap, stop):
    (fresh, old, new), seen = swap, []
    for change in itertools.count():
        out, save = fresh()
        mine = identities(out)
        if not (code := stopped_at(change, stop, save)):
            break
        assert abs(code) == stop and identities(out) == mine
        # Even before nmc looks again, no file of one artifact stands beside one of the other.
        visible = {k: v for k, v in contents(out).items() if v and k[0] != "."}
        visible.pop("manifest.json", None)
        assert visible.items() <= old.items() or visible.items() <= new.items()
        if old or (out / ".nmc-next").exists():
            nmc.load(out)
        left = {k: v for k, v in contents(out).items() if not k.startswith(".nmc-draft-")}
        seen.append([old, new].index(left))
        save()
        assert contents(out) == new and identities(out) == mine
    assert seen == sorted(seen) and min(seen.count(0), seen.count(1)) >= 3


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_leaves_a_whole_file_and_its_draft_goes_later(tmp_path):
    def save():
        write_text(tmp_path / "y.txt", "new", None)

    (tmp_path / "y.txt").write_text("old")
    assert stopped_at(2, signal.SIGKILL, save) == -signal.SIGKILL
    assert sorted(contents(tmp_path).values()) == [b"new", b"old"]
    assert (tmp_path / "y.txt").read_text() == "old"
    save()
    assert contents(tmp_path) == {"y.txt": b"new"}


def test_printed_ir_waits_for_its_side_file(tmp_path):
    before = contents(unpack({"m.mlir": b"old", "m.mlir.bin": b"old"}, tmp_path))
    (side_file := SideFile("m.mlir.bin")).add(Array.of(np.arange(99, dtype=np.int32)))
    with room_for(200), pytest.raises(nmc.NmcError, match="File too large"):
        write_text(tmp_path / "m.mlir", "new", side_file)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("swap", [("cpu", "cpu-tensor")], indirect=True)
def test_a_rename_that_fails_loses_nothing(swap, monkeypatch):
    (fresh, old, new), replace = swap, os.replace
    for failing in range(3):
        (out, save), calls = fresh(), itertools.count()

        def flaky(source, target, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            replace(source, target)

        monkeypatch.setattr(os, "replace", flaky)
        with pytest.raises(nmc.NmcError, match="No space left"):
            save()
        nmc.load(out)
        assert contents(out) == (new if failing else old)


@pytest.mark.parametrize("added", ["network.json", "arrays", "network.json/notes"])
def test_an_added_file_is_never_overwritten(added, tmp_path):
    before = contents(out := unpack(OLD | {added: b"mine"}, tmp_path / "out"))
    with pytest.raises(nmc.NmcError, match="was added to this artifact"):
        artifact.copy(unpack(stored("1")["loihi2"], tmp_path / "new"), out)
    assert contents(out) == before


def test_a_manifest_cannot_claim_files_outside_its_folder(tmp_path):
    kept = unpack({"a": b"keep"}, tmp_path / "kept")
    claims = {"files": ["../kept/a", "link/a", str(kept / "a"), "..", ".", "", "results"]}
    manifest = json.dumps(json.loads(OLD["manifest.json"]) | claims).encode()
    out = unpack({"manifest.json": manifest, "results/a": b"keep"}, tmp_path / "out")
    (out / "link").symlink_to(kept)
    artifact.copy(unpack(stored("1")["cpu"], tmp_path / "new"), out)
    assert (kept / "a").read_bytes() == (out / "results/a").read_bytes() == b"keep"


_OTHERS = {"format_version": 1, "backend": "theirs", "target": "web", "files": ["notes.txt"]}


@pytest.mark.parametrize(
    "place", ["theirs", "link", "loop", ".", "..", "m.nmc", "theirs/notes.txt"]
)
@pytest.mark.parametrize("manifest", [None, "[]", json.dumps(_OTHERS)])
def test_only_an_artifact_is_replaced(place, manifest, shell, tmp_path):
    unpack({"notes.txt": b"keep"}, Path("theirs"))
    if manifest:
        Path("theirs/manifest.json").write_text(manifest)
    Path("link").symlink_to("theirs")
    Path("loop").symlink_to("loop")
    before = contents(tmp_path)
    done = shell(f"nmc compile m.nmc -t cpu -o {place}")
    assert done.code == 1 and f"{place}: error: it exists and is not an artifact" in done.err
    assert contents(tmp_path) == before


def test_a_search_does_not_take_another_folder(shell, tmp_path):
    done = shell("nmc tune m.nmc -t cpu -i x.npy -o .")
    assert done.code == 1 and "not an artifact" in done.err
    assert set(contents(tmp_path)) == {"m.nmc", "x.npy"}


@pytest.mark.parametrize("model", ["out", "out/model.mlir"])
def test_the_model_is_not_replaced_by_its_own_artifact(model, shell):
    before = contents(unpack(OLD, Path("out")))
    done = shell(f"nmc compile {model} -t wasm -o out")
    assert done.code == 1 and "the model is read from this artifact" in done.err
    assert contents(Path("out")) == before


@pytest.mark.parametrize(
    "line", ["nmc run m.nmc -i x.npy --engine reference", "nmc-opt m.nmc", "nmc export m.nmc"]
)
def test_a_file_does_not_replace_a_folder(line, shell):
    (folder := Path("empty.nir" if "export" in line else "empty")).mkdir()
    done = shell(f"{line} -o {folder}")
    assert done.code and "folder" in done.err and folder.is_dir()


@pytest.mark.parametrize("line", ["nmc-opt m.nmc -o y.npy", "nmc report out -o y.pdf"])
def test_text_is_not_written_under_another_formats_name(line, shell):
    unpack(OLD, Path("out"))
    done = shell(line)
    assert done.code == 2 and "cannot be written as" in done.err and not list(Path().glob("y.*"))


def test_what_surrounds_an_artifact_stays(tmp_path):
    out = unpack(OLD | {"model.mlir": b"damaged"}, tmp_path / "out")
    (out / ".git" / "refs").mkdir(parents=True)
    (out / "data").symlink_to(tmp_path)
    (link := tmp_path / "link").symlink_to(out)
    out.chmod(0o750)
    nmc.compile(source("tensor"), "cpu").save(link)
    assert link.is_symlink() and (out / "data").is_symlink() and (out / ".git" / "refs").is_dir()
    assert out.stat().st_mode & 0o777 == 0o750 and nmc.load(out).manifest["dt"] is None


def test_the_working_folder_stays_where_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind in ("chain", "tensor"):
        nmc.compile(source(kind), "cpu").save(".")
        assert sorted(os.listdir()) == nmc.load(".").manifest["files"]
    before = contents(tmp_path)
    nmc.load(".").save(".")
    assert contents(tmp_path) == before
