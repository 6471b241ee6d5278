"""The Verilog that is written for `arith` ops, in Icarus against the reference interpreter."""

import itertools
import subprocess

import numpy as np
import pytest
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntAttr, IntegerAttr, IntegerType, StringAttr, f32, i32
from xdsl.ir import Block

from nmc import NmcError
from nmc.backends.asic.verilog import width_of, write_module
from nmc.dialects.asic import Gate, Neuron, Relay, signed_range
from nmc.dialects.loihi.neurons import Cuba
from nmc.interpreter.arithmetic import function_of
from support import tool

PLAIN = [arith.AddiOp, arith.SubiOp, arith.MuliOp, arith.AndIOp, arith.OrIOp, arith.XOrIOp]
PLAIN += [arith.MinSIOp, arith.MaxSIOp, arith.MinUIOp, arith.MaxUIOp]
DIVISIONS = [arith.DivSIOp, arith.DivUIOp, arith.RemSIOp, arith.RemUIOp]
SHIFTS = [arith.ShLIOp, arith.ShRSIOp, arith.ShRUIOp]


def operands(ranges, count=400):
    """Every mix of extremes for the first three, and random values of every magnitude."""
    rng = np.random.default_rng(0)
    edges = [
        sorted({v for v in (low, low + 1, -1, 0, 1, high - 1, high) if low <= v <= high})
        for low, high in ranges
    ]
    mixes = [
        [*first, *(rng.choice(rest) for rest in edges[3:])]
        for first in itertools.product(*edges[:3])
    ]
    drawn = [
        rng.integers(low, high, count, endpoint=True)
        >> rng.integers(0, max(1, high.bit_length()), count) * rng.integers(0, 2, count)
        for low, high in ranges
    ]
    return list(np.concatenate([np.array(mixes, np.int64).T, drawn], axis=1))


def assert_agrees(folder, block, results, columns):
    values = {
        arg: column.astype(f"i{width_of(arg) // 8}" if width_of(arg) > 1 else bool)
        for arg, column in zip(block.args, columns, strict=True)
    }
    with np.errstate(all="ignore"):
        for op in block.ops:
            values[op.results[0]] = function_of(op)(*(values[o] for o in op.operands))

    def bits(value, row):
        return int(np.broadcast_to(values[value], columns[0].shape)[row]) % 2 ** width_of(value)

    inputs = {f"a{k}": arg for k, arg in enumerate(block.args)}
    outputs = {f"y{k}": result for k, result in enumerate(results)}
    rows = range(len(columns[0]))
    lines = [write_module("unit", block, list(inputs), outputs), "module bench;"]
    lines += [f"reg [{width_of(v) - 1}:0] {name};" for name, v in inputs.items()]
    lines += [f"wire [{width_of(v) - 1}:0] {name};" for name, v in outputs.items()]
    lines += [f"unit u({', '.join([*inputs, *outputs])});", "initial begin"]
    for row in rows:
        lines += [f"{name} = 64'd{bits(v, row)};" for name, v in inputs.items()]
        lines.append(f'#1 $display("{"%0d " * len(outputs)}", {", ".join(outputs)});')
    (folder / "bench.v").write_text("\n".join([*lines, "end", "endmodule", ""]))
    subprocess.run([tool("iverilog"), "-o", "bench", "bench.v"], cwd=folder, check=True)
    shown = subprocess.check_output([tool("vvp"), "bench"], cwd=folder, text=True).splitlines()
    for row, line in zip(rows, shown, strict=True):
        assert line.split() == [str(bits(v, row)) for v in results], [c[row] for c in columns]
    return [values[result] for result in results]


def check_ops(folder, width, build, columns):
    block = Block(arg_types=[IntegerType(width)] * 2)
    block.add_ops(build(*block.args))
    assert_agrees(folder, block, [op.results[0] for op in block.ops], columns)


@pytest.mark.oracle
@pytest.mark.parametrize("width", [1, 8, 32, 64])
def test_every_op(tmp_path, width):
    low, high = signed_range(width)

    def total(a, b):
        less = arith.CmpiOp(a, b, "slt")
        return [
            *(kind(a, b) for kind in PLAIN),
            *(arith.CmpiOp(a, b, name) for name in arith.CMPI_COMPARISON_OPERATIONS),
            less,
            arith.SelectOp(less, b, a),
            *(arith.ConstantOp(IntegerAttr(v, width)) for v in (low, -1, high)),
            *(arith.TruncIOp(a, IntegerType(w)) for w in (1, 8, 16) if w < width),
            *(
                kind(a, IntegerType(w))
                for kind in (arith.ExtSIOp, arith.ExtUIOp)
                for w in (16, 64)
                if w > width
            ),
        ]

    a, b = operands([(low, high)] * 2)
    check_ops(tmp_path, width, total, [a, b])
    if width > 1:
        # `arith` leaves the other divisions and shifts undefined.
        legal = (b != 0) & ((a != low) | (b != -1))
        check_ops(tmp_path, width, lambda *x: [op(*x) for op in DIVISIONS], [a[legal], b[legal]])
        amounts = operands([(low, high), (0, width - 1)])
        check_ops(tmp_path, width, lambda *x: [op(*x) for op in SHIFTS], amounts)


def neuron(reset, *widths):
    return Neuron(StringAttr(reset), *map(IntAttr, widths))


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("model", "params"),
    [
        (neuron("both", 30, 30, 15), Neuron.REQUIRED + Neuron.OPTIONAL),
        (neuron("subtract", 14, 16, 8), ["threshold", "decay"]),
        (neuron("zero", 12, 8, 1), ["threshold"]),
        (Gate(IntAttr(14), IntAttr(16)), ["threshold"]),
        (Relay(IntAttr(22), IntAttr(8)), []),
        (Cuba(), Cuba.REQUIRED),
    ],
)
def test_a_neuron_model(tmp_path, model, params):
    step, ranges = model.step(params), model.RANGES or model.ranges()
    states = [ranges.get("threshold", signed_range(24))] * len(step.states)
    columns = operands([signed_range(32), *states, *(ranges[key] for key in params)])
    output, *_ = assert_agrees(tmp_path, step.block, list(step.results.values()), columns)
    assert 0.05 < (output > 0).mean() < 0.95


@pytest.mark.oracle
def test_decay_is_the_exact_product_rounded_toward_zero(tmp_path):
    step = neuron("zero", 30, 30, 15).step(["threshold", "decay"])
    voltage, keep = operands([signed_range(30), (0, 2**15)])
    columns = [0 * keep, voltage, 0 * keep + 2**29 - 1, keep]
    (found,) = assert_agrees(tmp_path, step.block, [step.results["voltage"]], columns)
    np.testing.assert_array_equal(found, np.sign(voltage) * (abs(voltage) * keep >> 15))


def test_what_has_no_datapath_is_refused():
    block = Block(arg_types=[f32])
    with pytest.raises(NmcError, match="only integers, found f32"):
        write_module("unit", block, ["a"], {"y": block.args[0]})
    block = Block(arg_types=[i32, i32])
    block.add_op(op := arith.CeilDivSIOp(*block.args))
    with pytest.raises(NmcError, match=r"cannot hold arith\.ceildivsi"):
        write_module("unit", block, ["a", "b"], {"y": op.result})
