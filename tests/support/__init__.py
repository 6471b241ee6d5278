"""What tests share: where the outside data and oracles are, and how to ask for them."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("NMC_DATA", ROOT.parent / "shared" / "data"))
ORACLES = Path(os.environ.get("NMC_ORACLES", ROOT / ".oracles"))
BIN = Path(sys.executable).parent

quick = False
"""Whether the test that is running is part of `make test`, which needs only the clone."""


def _need(present, reason):
    assert not quick, f"mark this test `oracle`: it {reason}"
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def data(relative):
    """A file of the real models and recordings, which are not part of the project."""
    path = DATA / relative
    _need(path.exists(), "needs the real models and recordings: set NMC_DATA to their folder")
    return path


def oracle(name):
    """The Python of an outside environment."""
    _need((ORACLES / name / "ready").exists(), f"needs the {name} oracle: run `make oracles`")
    return ORACLES / name / "bin" / "python"


def command(name, *args, **options):
    """Run one of the installed commands."""
    return subprocess.run([BIN / name, *map(str, args)], capture_output=True, text=True, **options)


def peer(name):
    """A package of the `peers` extra."""
    _need(importlib.util.find_spec(name), f"needs {name}: run `make oracles`")
    return importlib.import_module(name)


def tool(name):
    """A program on the path."""
    _need(path := shutil.which(name), f"needs the program {name}")
    return path


def page_at(name):
    """A page of the manual, in whichever group."""
    (path,) = ROOT.glob(f"docs/*/{name}")
    return path
