"""Object files, linked into a C program and run here or under QEMU, against `cpu`."""

import re
import subprocess

import numpy as np
import pytest

import nmc
from nmc.dialects.ports.interface import Interface
from nmc.dialects.tensors import ELEMENTWISE
from nmc.interpreter.execution.runner import runnable
from support import ROOT, tool
from support.portable import KINDS, assert_agrees, by_name, portable
from support.tensors import tensor_model

TOOLS = {
    "host": ("gcc", None),
    "aarch64": ("aarch64-linux-gnu-gcc", "qemu-aarch64"),
    "riscv64": ("riscv64-linux-gnu-gcc", "qemu-riscv64"),
}
# QEMU's board, and the flags that a user gives Arm's GCC.
BOARDS = {
    "cortex-m0": ("microbit -global nrf51-soc.sram-size=524288", "-mfloat-abi=soft"),
    "cortex-m4": ("mps2-an386", "-mfloat-abi=hard"),
    "cortex-m7": ("mps2-an500", "-mfloat-abi=hard"),
    "cortex-m55": ("mps3-an547", "-mfloat-abi=hard"),
}
BOOT = """
    void _start(void);
    static void reset(void) {
    #ifdef __ARM_FP
      *(volatile unsigned *)0xE000ED88 |= 0xF << 20; /* CPACR: turn the FPU on */
    #endif
      _start();
    }
    __attribute__((used, section(".vectors"))) static void *const vectors[] = {
      (void *)0x20004000, reset};
"""


def c_program(interface, x):
    """It takes one step, then the rest, and prints the results as raw bytes."""
    count, lines = len(next(iter(x.values()))), []
    for k, (port, dtype) in enumerate(interface.ports):
        values = ", ".join(map(str, x[port.name].ravel().tolist())) if k < len(x) else "0"
        type = "float" if dtype.kind == "f" else f"{dtype.name}_t"
        lines.append(f"static {type} p{k}[{count * port.size}] = {{{values}}};")
    first, rest = (
        ", ".join(f"p{k} + {at * port.size}" for k, (port, _) in enumerate(interface.ports))
        for at in (0, 1)
    )
    writes = (f"fwrite(p{k}, sizeof p{k}, 1, stdout);" for k in range(len(x), len(interface.ports)))
    return (
        count,
        f"""
        #include <stdio.h>
        #include <string.h>
        #include "out/model.h"
        static m_state state;
        {" ".join(lines)}
        int main(void) {{
          memset(&state, 0xff, sizeof state);
          m_reset(&state);
          if (m_step(&state, 1, {first}) || m_step(&state, {count - 1}, {rest})) return 1;
          {" ".join(writes)}
          return 0;
        }}""",
    )


def assert_runs(model, x, options, build, run, folder):
    x, program = by_name(model, x), nmc.compile(model, options={**options, "prefix": "m"})
    program.save(folder / "out")
    interface = Interface.of(runnable(program.module))
    count, source = c_program(interface, x)
    (folder / "main.c").write_text(source)
    flags = "-std=c11 -Wall -Werror -Wl,--fatal-warnings main.c out/model.o -lm"
    subprocess.run([*build, *flags.split()], cwd=folder, check=True)
    raw, found = subprocess.check_output([*run, folder / "a.out"], timeout=120), []
    for port, dtype in interface.ports[len(x) :]:
        found.append(np.frombuffer(raw, dtype, count * port.size))
        raw = raw[found[-1].nbytes :]
    assert_agrees(found, model, x)


def assert_runs_on_a_board(model, x, options, core, folder):
    board, abi = BOARDS[core]
    (folder / "boot.c").write_text(BOOT)
    layout = "-Wl,--section-start=.vectors=0,-Ttext-segment=0x1000,-Tdata=0x20000000"
    build = f"-mcpu={core} {abi} --specs=rdimon.specs -z noexecstack {layout} boot.c"
    run = f"-M {board} -display none -monitor none -serial none -nic none -semihosting -kernel"
    build, run = (
        [tool("arm-none-eabi-gcc"), *build.split()],
        [tool("qemu-system-arm"), *run.split()],
    )
    assert_runs(model, x, options, build, run, folder)


def every_function():
    """Each may become a call, which the board's C library must then have."""

    def write(ops, x, y):
        arities = {name: len(op.get_irdl_definition().operands) for name, op in ELEMENTWISE.items()}
        results = [ops.apply(name, *[x, y, x][:count]) for name, count in arities.items()]
        return [ops.concat(results, -1), ops.reduce("max", y)]

    x = np.random.default_rng(0).uniform(0.5, 2, (2, 3, 9)).astype(np.float32)
    return tensor_model(write, (1, 9), (1, 9)), {"x0": x[0], "x1": x[1]}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("triple", TOOLS)
def test_a_c_program_agrees(triple, kind, tmp_path):
    compiler, *emulator = (tool(name) for name in TOOLS[triple] if name)
    build = [compiler, *["-static"] * len(emulator)]
    assert_runs(*portable(kind), {"triple": triple}, build, emulator, tmp_path)


@pytest.mark.oracle
@pytest.mark.parametrize(
    "kind",
    ["spiking", *(pytest.param(k, marks=pytest.mark.slow) for k in [*KINDS[1:], "functions"])],
)
@pytest.mark.parametrize("core", BOARDS)
def test_a_cortex_m_preset_links_and_runs(core, kind, tmp_path):
    model, x = every_function() if kind == "functions" else portable(kind)
    assert_runs_on_a_board(model, x, {"triple": core}, core, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("triple", "core"), [("thumbv6m-none-eabi", "cortex-m0"), ("arm-none-eabihf", "cortex-m4")]
)
def test_a_triple_without_a_vendor_keeps_its_abi(triple, core, tmp_path):
    assert_runs_on_a_board(*portable("stepped"), {"triple": triple, "cpu": core}, core, tmp_path)


@pytest.mark.oracle
@pytest.mark.parametrize("triple", [*BOARDS, "riscv32"])
def test_a_microcontroller_s_object_needs_no_allocator_and_writes_no_globals(triple, tmp_path):
    readelf = tool("readelf")
    nmc.compile(portable("spiking")[0], options={"triple": triple}).save(tmp_path / "out")
    listing = subprocess.check_output([readelf, "-hSsW", tmp_path / "out/model.o"], text=True)
    assert "ELF32" in listing
    assert ("RISC-V" if "riscv" in triple else "ARM") in listing
    assert "digits_step" in listing
    assert not re.search(r"\.s?(bss|data)\b", listing)
    assert all(
        re.fullmatch(r"__\w+|mem(set|cpy)", name) for name in re.findall(r"UND (\S+)", listing)
    )


@pytest.mark.oracle
def test_the_example_program(tmp_path):
    compiler, (model, _) = tool("gcc"), portable("spiking")
    nmc.compile(model, options={"triple": "host"}).save(tmp_path / "out")
    source = ROOT / "examples" / "digits" / "classify.c"
    subprocess.run([compiler, source, "-Iout", "out/model.o", "-lm"], cwd=tmp_path, check=True)
    x = np.load(source.with_name("inputs.npy"))[0]
    printed = subprocess.check_output(tmp_path / "a.out", input=x.astype(np.uint8).tobytes())
    assert int(printed) == np.load(source.with_name("labels.npy"))[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"triple": "cortex-m5"}, "did you mean 'cortex-m5"),
        ({"triple": "pdp11-dec-unix"}, "cannot compile for pdp11"),
        ({"triple": "x86-64", "cpu": "pentium9"}, "'pentium9' is not a recognized processor"),
    ],
)
def test_an_unknown_processor_is_refused(options, message, tmp_path):
    with pytest.raises(nmc.NmcError, match=message):
        nmc.compile(portable("scalars")[0], options=options).save(tmp_path / "out")
    assert not (tmp_path / "out").exists()
