"""A model's names stay text, in every language that nmc writes."""

import ast
import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser
from itertools import product

import numpy as np
import pytest
import yaml

import nmc
from nmc.driver.data_files import write_arrays
from nmc.tools.report.graph import to_dot
from support import oracle, peer, tool
from support.artifacts import CASES, ROLES, by_name, contents, source
from support.commands import call

_MARKUP = '"""\' \\ */ </script><evil> [/bold] `x $y {0} %s #;,: é名\x1b[2J\r\n    nmc compile x\n'
NAMES = {
    "markup": tuple(f"../{k}{_MARKUP}" for k in range(len(ROLES))),
    "alike": ("é", "a-b", "A b", "a_b", "a.b", "a_b_3", "A_B"),
    "keywords": ("main", "length", "__proto__", "clock", "module", "file", "@clock"),
    "symbols": ("malloc", "0", "null", "in_one.0", "output", "state", "count"),
}
LONG = int(os.environ.get("NMC_SEEDS", "1")) > 1
# These keep a name as it is, in a quoted string. Nothing else may hold any trace of one.
_QUOTING = re.compile(r"\.(json|mlir|wasm|txt)$")


def saved(case, names, folder):
    program, x = CASES[case].compile(names)
    program.save(folder / "out")
    assert [path.name for path in folder.iterdir()] == ["out"]
    return folder / "out", x


def assert_same_results(out, x, case, names, plain):
    found = by_name(nmc.load(out).run(x, engine="reference"))
    assert list(found) in ([""], list(names[-2:]))
    for y, expected in zip(found.values(), plain.values(), strict=True):
        assert y.any()
        np.testing.assert_array_equal(y, expected)


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_tools_accept(out):
    for path in out.rglob("*"):
        if parse := {".py": ast.parse, ".json": json.loads, ".yaml": yaml.safe_load}.get(
            path.suffix
        ):
            parse(path.read_text("utf-8"))
        elif path.suffix == ".h":
            run(tool("gcc"), "-fsyntax-only", "-Werror", "-xc", path)
        elif path.name == "testbench.v":
            rtl = sorted(out.glob("rtl/*.v"))
            run(tool("iverilog"), "-g2012", "-tnull", "-Irtl", path, *rtl, cwd=out)
        elif path.name == "array0.cir":
            assert "i(vo0)" in run(tool("ngspice"), "-b", path.name, cwd=path.parent)


@pytest.mark.oracle
@pytest.mark.parametrize(
    "case", [pytest.param(c, marks=[pytest.mark.slow] * (c != "cpu-object")) for c in CASES]
)
def test_names_change_no_result_and_no_code(case, tmp_path):
    plain, x = saved(case, ROLES, tmp_path / "plain")
    expected, files = by_name(nmc.load(plain).run(x, engine="reference")), contents(plain)
    for kind in NAMES if LONG or case == "spinnaker" else ["markup"]:
        out, x = saved(case, names := NAMES[kind], tmp_path / kind)
        assert_same_results(out, x, case, names, expected)
        assert contents(out).keys() == files.keys()
        for name, data in contents(out).items():
            assert _QUOTING.search(name) or b"<evil>" not in (data or b""), name
        if kind == "markup" or case == "cpu-object":
            assert_tools_accept(out)


_ORACLES = {"casm": "cairo", "truenorth": "sanafe", "tosa": "tosa", "loihi2-hybrid": "lava"}
_SCRIPTS = [*_ORACLES, "wasm", "custom_asic", "linalg", "stablehlo"]
_USUAL = [("linalg", "symbols"), ("linalg", "markup"), ("truenorth", "markup")]


@pytest.mark.slow
@pytest.mark.parametrize(("case", "kind"), [*product(_SCRIPTS, NAMES)] if LONG else _USUAL)
def test_outside_software_runs_them(case, kind, tmp_path):
    python = oracle(_ORACLES[case]) if case in _ORACLES else sys.executable
    if case == "stablehlo":
        peer("jax")
    out, x = saved(case, NAMES[kind], tmp_path)
    write_arrays(tmp_path / "x.npz", x)
    run(python, out / "run.py", tmp_path / "x.npz", tmp_path / "y.npz")
    found, expected = np.load(tmp_path / "y.npz"), by_name(nmc.load(out).run(x, engine="reference"))
    for name, y in expected.items():
        np.testing.assert_allclose(found[name or found.files[0]], y, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["markup", "keywords"])
def test_javascript_takes_them(kind, tmp_path):
    out, x = saved("wasm", NAMES[kind], tmp_path)
    given = json.dumps([[name, values.ravel().tolist()] for name, values in x.items()])
    script = f"""import {{ load }} from "./model.mjs";
        const y = (await load()).step(Object.fromEntries({given}));
        console.log(JSON.stringify(Object.entries(y).map(([k, v]) => [k, Array.from(v)])));"""
    found = json.loads(run(tool("node"), "--input-type=module", input=script, cwd=out))
    assert dict(found) == {k: y.ravel().tolist() for k, y in nmc.load(out).run(x).items()}


@pytest.mark.oracle
def test_ports_that_are_alike_in_c_stay_apart(tmp_path):
    model = "model m(a_2: f32[1], a: f32[1], A: f32[1]) { return a_2 + a + A }"
    nmc.compile(model, "cpu", options={"triple": "host"}).save(tmp_path)
    assert_tools_accept(tmp_path)


@pytest.mark.oracle
def test_graphviz_shows_them():
    graph = to_dot(CASES["cpu"].compile(NAMES["markup"])[0].module)
    drawn = run(tool("dot"), "-Tsvg", input=graph)
    assert "&lt;evil&gt;" in drawn and "<evil>" not in drawn


class _Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
@pytest.mark.parametrize("case", ["cpu", *["loihi2-hybrid"] * LONG])
def test_the_commands_show_them(case, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, target = NAMES["markup"], ("-t", CASES[case].target)
    (tmp_path / "m.mlir").write_text(str(source(CASES[case].kind, names)), "utf-8")
    write_arrays(tmp_path / "x.npz", dict(zip(names[1:], CASES[case].inputs(), strict=False)))
    shown = ""
    for code, *words in (
        (0, "compile", "m.mlir", *target, "-o", "out"),
        (0, "estimate", "m.mlir", *target),
        (0, "verify", "m.mlir", *target, "-i", "x.npz"),
        (0, "report", "out", "-i", "x.npz"),
        (1, "run", "out", "-i", "x.npz", "-o", "y.npz", "--probe", "absent:voltage"),
    ):
        done = call(capsys, "nmc", *words)
        assert bool(done.code) == code, done.err
        shown += done.out + done.err
    assert "[/bold]" in shown and not set(shown) & {"\x1b", "\r"}
    assert nmc.load(tmp_path / "out").manifest["source"]["model"] == str(tmp_path / "m.mlir")
    page = _Page(tmp_path / "out" / "report.html")
    assert "evil" not in page.tags and "</script><evil>" in page.text
