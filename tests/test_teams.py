"""Threads that share a sample."""

import os
import signal
import struct
import threading

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import MemRefType, ModuleOp, i64
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Region
from xdsl.transforms.convert_scf_to_cf import ConvertScfToCf

from nmc.dialects.ports.loops import INDEX
from nmc.interpreter.loops import Machine
from nmc.lowering.loops.code import Code, Memory
from nmc.runtime.native import calls

CELLS = 12
ROW = MemRefType(i64, [CELLS])


def finished(name, code):
    code.builder.insert(ReturnOp())
    return FuncOp(name, (code.block.arg_types, []), Region(code.block))


def mixing():
    """In each round, a cell takes from a neighbour that another member may have written."""
    kernel = Code([("old", ROW), ("new", ROW)], 4)
    old, new = (Memory(kernel, x.value) for x in kernel.arguments)
    member, members = kernel.team()
    with kernel.loop(*(divmod(m * CELLS, members)[0] for m in (member, member + 1))) as k:
        new[k] = (old[(k + 5) % CELLS] * 3 + old[0] + k.to(i64)) & 0xFFFF
    kernel.barrier()

    code = Code([("rounds", INDEX), ("result", ROW), ("sizes", ROW)], 4)
    rounds, result, sizes = code.arguments
    cells = code.buffer("cells", i64, CELLS, zeroed=True)
    member, members = code.team()
    Memory(code, sizes.value)[member] = members
    with code.loop(0, rounds):
        code.builder.insert(CallOp("mix", [cells.value, result.value], []))
        code.builder.insert(CallOp("mix", [result.value, cells.value], []))
    return finished("main", code), finished("mix", kernel)


def expected(rounds):
    cells = np.zeros(CELLS, np.int64)
    for _ in range(2 * rounds - 1):
        cells = (np.roll(cells, -5) * 3 + cells[0] + np.arange(CELLS)) & 0xFFFF
    return cells


@pytest.fixture(scope="module")
def compiled():
    main, kernel = mixing()
    ConvertScfToCf().apply(Context(), ModuleOp([main, kernel]))
    return calls.Compiled(main, [8 * CELLS], 1, 2, [kernel])


def run(compiled, rounds, batch, threads):
    result, sizes = np.zeros((2, batch, CELLS), np.int64)
    words = [rounds, 0, result.ctypes.data, 8 * CELLS, sizes.ctypes.data, 8 * CELLS]
    compiled.call(struct.pack("6q", *words), batch, threads)
    return result, sizes


@pytest.mark.parametrize(
    ("batch", "threads", "members"), [(1, 1, 1), (1, 2, 2), (2, 3, 3), (1, 9, 5), (3, 3, 1)]
)
def test_the_result_is_the_same_for_any_team(compiled, monkeypatch, batch, threads, members):
    monkeypatch.setattr(calls, "largest_team", lambda: 5)
    result, sizes = run(compiled, 20, batch, threads)
    assert (result == expected(20)).all()
    assert (sizes == [members] * members + [0] * (CELLS - members)).all()


def test_the_interpreter_is_a_team_of_one():
    functions = mixing()
    result, sizes, cells = np.zeros((3, CELLS), np.int64)
    Machine(functions).run(functions[0].body.block, [np.int64(3), result, sizes, cells], {})
    assert (result == expected(3)).all() and sizes.tolist() == [1] + [0] * (CELLS - 1)


def test_a_team_runs_again_after_ctrl_c(compiled):
    run(compiled, 1, 1, 2)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.02, os.kill, [os.getpid(), signal.SIGINT]).start()
        for _ in range(10**5):
            run(compiled, 20, 1, 2)
    assert (run(compiled, 20, 1, 2)[0] == expected(20)).all()
