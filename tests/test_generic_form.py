"""LLVM's `mlir-opt` parses the generic form of every stage of every pipeline."""

import subprocess

import pytest

import nmc
from nmc.backends.registry import get_backend
from nmc.dialects.text import to_text
from nmc.driver import changes, pipelines
from nmc.targets import load_target
from support import ROOT, tool
from support.artifacts import CASES, Case

pytestmark = pytest.mark.oracle
TENSORS = {f"{x}-tensor": Case(x, "tensor") for x in ("casm", "linalg", "memxbar", "stablehlo")}


@pytest.fixture
def stages(monkeypatch):
    """The text after each pass that runs."""
    texts, verify = [], changes.Verifier.verify

    def record(verifier):
        verify(verifier)
        texts.append(to_text(verifier.module, generic=True, locations=True))

    monkeypatch.setattr(changes.Verifier, "verify", record)
    return texts


def assert_parsed(texts):
    command = [tool("mlir-opt-22"), "--allow-unregistered-dialect", "--split-input-file"]
    text = "// -----\n".join(dict.fromkeys(texts))
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr[:2000]


@pytest.mark.parametrize("name", CASES | TENSORS)
def test_models(name, stages):
    program, _ = (case := (CASES | TENSORS)[name]).compile()
    family = load_target(case.target.partition("+")[0]).family
    pipelines.run_passes(program.module, get_backend(family).load_time_passes())
    assert len(stages) > 5
    assert_parsed(stages)


@pytest.mark.parametrize("target", ["casm", "cpu", "wasm"])
def test_a_scalar_program(target, stages):
    nmc.compile(ROOT / "examples" / "scalar" / "binomial.mlir", target)
    # For the others it is at its last level already, so only the two passes around
    # every pipeline, canonicalize and cse take it.
    assert len(stages) > 5 if target == "casm" else len(stages) == 4
    assert_parsed(stages)
