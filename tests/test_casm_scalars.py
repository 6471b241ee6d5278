"""Integer programs in the field, against Python's integers and the reference engine."""

import itertools
import os

import numpy as np
import pytest

import nmc
from nmc.backends.casm import simulator
from nmc.dialects.text import to_text
from nmc.driver.pipelines import run_passes
from nmc.plugin import find_pass
from nmc.support.diagnostics import NmcError
from support.artifacts import FIXTURES
from support.casm import lowered_until, on_ours, on_starkware
from support.scalar_programs import NAMES, example, random_program

SEEDS = range(int(os.environ.get("NMC_SEEDS", 4)))
OPS = "addi subi muli andi ori xori minsi maxsi minui maxui".split()  # noqa: SIM905
DIVISIONS = "divsi divui remsi remui floordivsi ceildivsi ceildivui".split()  # noqa: SIM905
RELATIONS = "eq ne slt sle sgt sge ult ule ugt uge".split()  # noqa: SIM905
FAULTY = """
func.func @f(%x: i32, %y: i32) -> i32 {
  %c7 = arith.constant 7 : i32
  %allowed = arith.cmpi ne, %y, %c7 : i32
  cf.assert %allowed, "seven"
  %q = arith.divsi %x, %y : i32
  func.return %q : i32
}"""


def table(results):
    return np.stack(list(results.values()), 1).tolist()


@pytest.mark.parametrize("name", NAMES)
def test_examples(name, tmp_path):
    path, arguments, expected = example(name)
    nmc.compile(path, "casm").save(tmp_path / "out")
    assert nmc.load(tmp_path / "out").run(arguments).tolist() == expected.tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_random_programs(seed):
    text, arguments, expected = random_program(seed)
    model = nmc.load(text)
    programs = [nmc.compile(model, "casm", function="main", opt_level=k) for k in (0, 2)]
    for program in (*programs, lowered_until("casm-destruct-ssa", model, function="main")):
        assert table(program.run(arguments)) == expected.tolist()


@pytest.mark.slow
def test_starkware_agrees(tmp_path):
    jobs, expected = [], []
    for seed in range(100, 112):
        text, arguments, results = random_program(seed, calls=4)
        program = nmc.compile(nmc.load(text), "casm", function="main", opt_level=seed % 3)
        program.save(folder := tmp_path / str(seed))
        jobs.append((folder, [*arguments.T]))
        expected.append((results.T.tolist(), on_ours(program, [*arguments.T])[1]))
    nmc.compile(nmc.load(FAULTY), "casm").save(tmp_path / "faulty")
    *found, (fault, _) = on_starkware([*jobs, (tmp_path / "faulty", [np.ones(1), np.zeros(1)])])
    assert found == expected
    assert "division by zero" in fault


@pytest.mark.parametrize("bits", [8, 64])
def test_every_op_at_the_ends_of_its_type(bits):
    type, top = f"i{bits}", 2 ** (bits - 1)
    lines = [f"arith.{name} %x, %y : {type}" for name in OPS + DIVISIONS]
    lines += [f"arith.{name} %x, %by : {type}" for name in ("shli", "shrsi", "shrui")]
    types = [type] * len(lines) + ["i1"] * len(RELATIONS)
    lines += [f"arith.cmpi {name}, %x, %y : {type}" for name in RELATIONS]
    body = "\n".join(f"%r{k} = {line}" for k, line in enumerate(lines))
    model = nmc.load(f"""
    func.func @f(%x: {type}, %y: {type}) -> ({", ".join(types)}) {{
      %mask = arith.constant {bits - 1} : {type}
      %by = arith.andi %y, %mask : {type}
      {body}
      func.return {", ".join(f"%r{k}" for k in range(len(lines)))} : {", ".join(types)}
    }}""")
    ends = [-top, -top + 1, -7, -1, 0, 1, 3, top - 1]
    pairs = [(x, y) for x, y in itertools.product(ends, ends) if y and (x, y) != (-top, -1)]
    found = nmc.compile(model, "casm").run(pairs)
    np.testing.assert_equal(found, model.run(pairs, engine="reference"))


@pytest.mark.parametrize("level", [0, 2])
def test_block_arguments_that_change_places(level):
    orders = [*itertools.product("abc", repeat=3)]
    loops = "\n".join(
        f"""%r{k}:3 = scf.for %i{k} = %zero to %two step %one
            iter_args(%a{k} = %x, %b{k} = %y, %c{k} = %z) -> (i32, i32, i32) {{
          scf.yield {", ".join(f"%{name}{k}" for name in order)} : i32, i32, i32
        }}"""
        for k, order in enumerate(orders)
    )
    results = [f"%r{k}#{j}" for k in range(len(orders)) for j in range(3)]
    types = ", ".join(["i32"] * len(results))
    model = nmc.load(f"""
    func.func @f(%x: i32, %y: i32, %z: i32) -> ({types}) {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %two = arith.constant 2 : index
      {loops}
      func.return {", ".join(results)} : {types}
    }}""")
    twice = ["abc".index(order["abc".index(name)]) for order in orders for name in order]
    assert table(nmc.compile(model, "casm", opt_level=level).run([[0, 1, 2]])) == [twice]


@pytest.mark.parametrize("stage", ["ssa", "copies", "cells-generic"])
def test_each_stage_of_format_1_opens_and_lowers(stage):
    _, arguments, expected = example("collatz")
    old = nmc.load(FIXTURES / "stages" / "casm-1" / f"{stage}.mlir")
    assert old.run(arguments).tolist() == expected.tolist()
    run_passes(old.module, [find_pass("casm-allocate-slots")])
    assert "casm.asm" in (text := to_text(old.module))
    assert nmc.load(text).run(arguments).tolist() == expected.tolist()


def test_faults_are_errors():
    program = nmc.compile(nmc.load(FAULTY), "casm")
    assert program.run([-9, 2]) == -4
    for arguments, cause in ([1, 0], "by zero"), ([-(2**31), -1], "overflows"), ([1, 7], "assert"):
        with pytest.raises(NmcError, match=cause):
            program.run(arguments)


def test_an_endless_program_is_stopped(monkeypatch):
    monkeypatch.setattr(simulator, "MOST_CELLS", 10_000)
    text = "func.func @f(%x: i32) -> i32 {\n%y = func.call @f(%x) : (i32) -> i32\nreturn %y : i32}"
    with pytest.raises(NmcError, match="may never end"):
        nmc.compile(nmc.load(text.replace("return", "func.return")), "casm").run([1])


def test_floats_are_refused():
    text = "func.func @f(%x: f32) -> f32 {\n%y = arith.addf %x, %x : f32\nfunc.return %y : f32\n}"
    with pytest.raises(NmcError, match=r"floats in .*arith\.addf"):
        nmc.compile(nmc.load(text), "casm")
