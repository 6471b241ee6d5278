"""The processor that an object file is for."""

import re

from ...runtime.native.codegen import Processor, llvm
from ...runtime.native.jit import host_features
from ...support.diagnostics import UsageError, suggest

NAMED = {
    "x86-64": Processor("x86_64-unknown-linux-gnu", "x86-64"),
    "aarch64": Processor("aarch64-unknown-linux-gnu", "generic", "+neon"),
    "cortex-m0": Processor("thumbv6m-unknown-none-eabi", "cortex-m0", relocation="static"),
    "cortex-m4": Processor("thumbv7em-unknown-none-eabihf", "cortex-m4", relocation="static"),
    "cortex-m7": Processor("thumbv7em-unknown-none-eabihf", "cortex-m7", relocation="static"),
    "cortex-m55": Processor(
        "thumbv8.1m.main-unknown-none-eabihf", "cortex-m55", "+mve.fp", relocation="static"
    ),
    "riscv32": Processor("riscv32-none-elf", "", "+m,+a,+f,+c", relocation="static"),
    "riscv64": Processor("riscv64-unknown-linux-gnu", "", "+m,+a,+f,+d,+c"),
}


def processor_for(triple: str, cpu: str | None, features: str | None) -> Processor:
    """`triple` is LLVM's, or `host`, or one of `NAMED`. `features` add to the usual ones."""
    if triple == "host":
        own = host_features().flatten()
        base = Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), "" if cpu else own)
    elif triple in NAMED:
        base = NAMED[triple]
    elif re.fullmatch(r"[\w.]+(-[\w.]+)+", triple) and not triple.startswith("cortex"):
        usual = NAMED[triple[:7]].features if triple[:7] in ("riscv32", "riscv64") else ""
        bare = "none" in triple.split("-") or triple.endswith("elf")
        base = Processor(
            _in_full(triple), "", "" if features else usual, relocation="static" if bare else "pic"
        )
    else:
        raise UsageError(
            f"expected a target triple, found '{triple}'", hint=suggest(triple, ["host", *NAMED])
        )
    chosen = [name for name in f"{base.features},{features or ''}".split(",") if name]
    listed = ",".join(name if name[0] in "+-" else f"+{name}" for name in chosen)
    base = base._replace(cpu=cpu or base.cpu, features=listed)
    if base.triple.startswith("riscv"):
        floats = next((name for name in "df" if _has(base, name)), "")
        base = base._replace(abi=("lp64" if word_bits(base) == 64 else "ilp32") + floats)
    return base


def _in_full(triple: str) -> str:
    """GNU's triples leave out the vendor. The code generator reads the parts by position, and
    would take the ABI of `arm-none-eabi` for its operating system."""
    (arch, *rest), parts = triple.split("-"), llvm.get_triple_parts(triple)
    if len(rest) > 2 or parts.Env == "unknown":
        return triple
    return "-".join([arch, parts.Vendor, parts.OS.replace("unknown", "none"), parts.Env])


def _has(processor: Processor, feature: str) -> bool:
    signs = [name[0] for name in processor.features.split(",") if name[1:] == feature]
    return signs[-1:] == ["+"]


def word_bits(processor: Processor) -> int:
    return 64 if re.search("64|s390x", processor.triple.partition("-")[0]) else 32


def lanes_for(processor: Processor) -> int:
    """How many floats a vector holds. It changes only the speed, and the order of long sums."""
    if processor.triple.startswith("x86"):
        if _has(processor, "avx512f") or processor.cpu == "x86-64-v4":
            return 16
        if _has(processor, "avx") or _has(processor, "avx2") or processor.cpu == "x86-64-v3":
            return 8
        return 4
    vectors = any(_has(processor, name) for name in ("neon", "mve.fp", "v"))
    return 4 if vectors or processor.triple.startswith(("aarch64", "arm64")) else 1
