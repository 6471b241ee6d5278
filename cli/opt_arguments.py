"""The arguments of `nmc-opt`."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from xdsl.utils.arg_spec import ArgSpec

from .. import __version__
from ..driver.pass_flags import flag_spec, pipeline_specs
from ..frontend.options import EXPORTERS, RESETS
from ..support.diagnostics import UsageError, suggest
from ..support.plugins import installed

SPLIT = "// -----"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="nmc-opt",
        usage="nmc-opt [FILE] [--PASS[=k=v,...] ...] [-o OUT] [options]",
        description="Read a model or IR, run passes on it, and print the IR.",
        add_help=False,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("file", nargs="?", default="-", help="a model in any format, or - for stdin")
    add("-h", "--help", action="store_true", help="show this help, with the passes")
    add("--version", action="version", version=f"nmc {__version__}")
    add("-o", "--output", default="-", metavar="OUT", help="large arrays go to OUT.bin")
    add(
        "-p",
        "--passes",
        "--pass-pipeline",
        metavar="PIPELINE",
        help="such as 'canonicalize,quantise{bits=4}'",
    )
    add("--from", dest="exporter", choices=EXPORTERS, help="whose NIR file it is")
    add("--dt", type=float, metavar="SECONDS", help="the length of a step")
    add("--reset", action="append", metavar="[LAYER=]MODE", help=f"one of {', '.join(RESETS)}")
    add("--voltage", action="append", metavar="LAYER", help="its voltage is the output")
    add("--max-spikes", type=int, metavar="N", help="spikes that a neuron may fire in a step")
    add("--v-floor", type=float, metavar="V", help="the least voltage")
    add("--shape", action="append", metavar="[NAME=]1x3x8x8", help="an input that is left open")
    add("-t", "--target", metavar="T", help="a built-in target or a manifest")
    add("-O", "--opt-level", type=int, choices=range(4), help="for the --lower-to pipelines")
    add("--calibrate", type=Path, metavar="X", help="sample inputs")
    add("--bin-width", type=float, metavar="W", help="for events: a step, in the units of t")
    add("--steps", type=int, metavar="N", help="for events: cut or pad them to N steps")
    add("--approximate", action="store_true", default=None, help="allow changes to the model")
    add("--emit", choices=["mlir", "dot", "nir"], default="mlir", help="IR, Graphviz or a NIR file")
    add("--profile-jsonl", type=Path, metavar="FILE", help="append timers and counters")
    add("--elide-weights", action="store_true", help="print only the types of arrays")
    add(
        "--print-op-generic",
        "--mlir-print-op-generic",
        action="store_true",
        help="print no custom syntax",
    )
    add("--print-debuginfo", "--mlir-print-debuginfo", action="store_true", help="print locations")
    add(
        "--print-ir-after-all",
        "--mlir-print-ir-after-all",
        action="store_true",
        help="on stderr, after each pass",
    )
    add("--timing", "--mlir-timing", action="store_true", help="time each pass, on stderr")
    add(
        "--split-input-file",
        action="store_true",
        help=f"treat the parts between '{SPLIT}' lines apart",
    )
    add(
        "--verify-diagnostics",
        action="store_true",
        help="check '// expected-error {{text}}' comments; in a file without any, print "
        "errors to stdout and exit 0",
    )
    return parser


def parse_arguments(argv: Sequence[str]) -> tuple[argparse.Namespace, list[ArgSpec]]:
    """Pull the passes out in order, which argparse cannot do for flags that it does not know."""
    parser, passes = build_parser(), installed().all_passes
    specs: list[ArgSpec] = []
    rest: list[str] = []
    words = iter(argv)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag in ("-p", "--passes", "--pass-pipeline"):
            if not equals and (value := next(words, None)) is None:
                raise UsageError(f"{flag} needs a pipeline")
            specs += pipeline_specs(value or "")
        elif flag.startswith("-") and (name := flag.lstrip("-")) in passes:
            specs.append(flag_spec(name, value))
        else:
            rest.append(word)
    args, unknown = parser.parse_known_args(rest)
    if unknown:
        flag = unknown[0].partition("=")[0]
        flags = [*re.findall(r"--[\w-]+", parser.format_help()), *(f"--{name}" for name in passes)]
        hint = suggest(flag, flags) if flag.startswith("-") else "give one input file"
        raise UsageError(
            f"unknown argument '{flag}'",
            hint=hint if hint.startswith(("did", "give")) else "see --help",
        )
    return args, specs
