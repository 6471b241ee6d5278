"""Shared code knows no backend by name, and reaches each through the hooks of `Backend`."""

import ast
import re

import pytest

from nmc.backends import registry
from nmc.targets import Target, built_in_targets
from support import ROOT, command
from support.plugins import seeing, write_package
from support.small_models import layered

SHARED = "artifact cli driver frontend interpreter lowering runtime support tools"
FOLDERS = {path.parent.name for path in ROOT.glob("backends/*/registry.toml")}
NAMES = {*FOLDERS, *registry.backend_names(), *built_in_targets(), "xbar", "crossbar"}
SECTIONS = NAMES & set(Target.model_fields)


def names_a_backend(node):
    """A string such as "loihi2" or "xbar.synapses", or a flag such as `wasm`."""
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        return any(map(names_a_backend, node.elts))
    word = node.id if isinstance(node, ast.Name) else getattr(node, "value", None)
    return isinstance(word, str) and word.split(".")[0] in NAMES


def is_particular(node):
    match node:
        case ast.ImportFrom(module=module, level=level) if level:
            paths = (f"{module}.{alias.name}".split(".") for alias in node.names)
            owners = NAMES | {"families"}
            return any(
                p[0] in ("backends", "dialects", "targets") and p[1] in owners for p in paths
            )
        case ast.Compare():
            return any(map(names_a_backend, [node.left, *node.comparators]))
        case ast.If(test=test) | ast.IfExp(test=test) | ast.MatchValue(value=test):
            return names_a_backend(test)
        case ast.Call(func=ast.Attribute(attr="startswith" | "endswith")):
            return any(map(names_a_backend, node.args))
        case ast.Attribute(attr=section, value=owner):
            return section in SECTIONS and "target" in ast.unparse(owner)
    return False


def particulars(text):
    return [node.lineno for node in ast.walk(ast.parse(text)) if is_particular(node)]


@pytest.mark.parametrize(
    "line",
    [
        "from ...dialects import nn, xbar",
        "from ..backends.npu.costs import usage",
        "a = target.family == 'loihi'",
        "a = op.name in ('npu.program', 'other')",
        "a = op.name.startswith('casm.')",
        "a = 1 if wasm else 2",
        "a = config.target.npu",
    ],
)
def test_the_search_finds_each_way_to_name_a_backend(line):
    assert particulars(line) == [1]


def test_shared_code_names_no_backend():
    paths = [path for folder in SHARED.split() for path in (ROOT / folder).rglob("*.py")]
    assert len(paths) > 200
    assert [f"{p}:{line}" for p in paths for line in particulars(p.read_text("utf-8"))] == []


PLUGIN = """
import nmc
from nmc import plugin

class Shelved(plugin.Backend):
    info = plugin.BackendInfo("shelved", "1", "shelved")

    def passes(self, config):
        return []

    def emit(self, module, folder, config):
        (folder / "model.mlir").write_text(str(nmc.Model(module)), "utf-8")
        return {"shelves": [["<top>", 0.25]]}

    def load(self, folder):
        return nmc.load(folder / "model.mlir").module

    def usage(self, manifest):
        space = f"{manifest['resources']['neurons']} shelves"
        return plugin.Usage("shelves", f"it takes {space}", space, details="none is full")

    def report_sections(self, manifest):
        head, rows = ["shelf", "used"], manifest["shelves"]
        return [plugin.ReportSection("Its shelves", "A note.", [("1", "shelf")], head, rows)]
"""


def test_a_plug_in_has_its_own_summary_estimate_and_report(tmp_path):
    targets = {"shelved": 'family = "shelved"'}
    write_package(tmp_path, "shelving", PLUGIN, backends={"shelved": "Shelved"}, targets=targets)
    (tmp_path / "m.mlir").write_text(str(layered("lif")))

    def run(line):
        done = command(*line.split(), cwd=tmp_path, env=seeing(tmp_path))
        assert done.returncode == 0, done.stderr
        return done.stdout

    compiled = run("nmc compile m.mlir -t shelved -o out")
    assert (space := re.search(r" in (\d+ shelves)", compiled))
    estimated = run("nmc estimate m.mlir -t shelved")
    assert estimated.splitlines() == [
        f"fits shelved (by compiling); it takes {space[1]}",
        "none is full",
    ]
    run("nmc report out -o page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert '<a href="#its-shelves">Its shelves</a>' in page
    assert "<td>&lt;top&gt;</td><td>25%" in page
