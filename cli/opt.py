"""The `nmc-opt` command. It avoids typer, whose import would add a quarter to its start-up."""

import argparse
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import ArgSpec

from .. import __version__
from ..artifact.printed_ir import side_file_for, write_text
from ..dialects.arrays import SideFile
from ..dialects.text import to_text
from ..driver.pass_flags import build_pass, describe_passes, flag_spec, pipeline_specs
from ..driver.pipelines import Observer, run_passes
from ..driver.telemetry import profiling
from ..frontend.files import (
    binary_format,
    import_file,
    import_text,
    is_checkpoint,
    model_text,
    read_bytes,
)
from ..frontend.options import EXPORTERS, RESETS, ImportOptions, example_of, resets_of
from ..support.diagnostics import NmcError, UsageError, suggest
from ..support.limits import MAX_MODEL_BYTES
from ..support.plugins import installed
from ..support.reading import read_stream, reading
from .terminal import reporting, subject

SPLIT = "// -----"

_EXPECTED = re.compile(r"//\s*expected-error\s*(?:@([+-]\d+|above|below))?\s*\{\{(.*?)\}\}")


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
    add("--time-axis", type=int, metavar="K", help="the axis that an ONNX or .pt2 file loops over")
    add("-t", "--target", metavar="T", help="a built-in target or a manifest")
    add("-O", "--opt-level", type=int, choices=range(4), help="for the --lower-to pipelines")
    add("--calibrate", type=Path, metavar="X", help="sample inputs")
    add("--bin-width", type=float, metavar="W", help="for events: a step, in the units of t")
    add("--steps", type=int, metavar="N", help="for events: cut or pad them to N steps")
    add("--start", type=float, metavar="T", help="for events: the t at which step 0 begins")
    add("--crop", metavar="X,Y,W,H", help="for events: keep this part of the picture")
    add("--downscale", type=int, default=1, metavar="N", help="for events: merge N by N pixels")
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


class _Job:
    def __init__(self, args: argparse.Namespace, specs: Sequence[ArgSpec]) -> None:
        self.args = args
        defaults = {key: getattr(args, key) for key in ("opt_level", "approximate")}
        given = {key: value for key, value in defaults.items() if value is not None}
        self.passes = [build_pass(spec, given) for spec in specs]
        keys = "exporter", "dt", "max_spikes", "v_floor", "time_axis"
        plain = {key: getattr(args, key) for key in keys}
        self.options = ImportOptions.of(
            resets_of(args.reset), args.voltage, example=example_of(args.shape), **plain
        )
        self.name = "<stdin>" if args.file == "-" else args.file
        subject.set(self.name)
        self.output = None if args.output == "-" else Path(args.output)
        self.timings: list[tuple[str, float]] = []
        self.strict = False
        self.show: Callable[..., str] = partial(
            to_text,
            elide=args.elide_weights,
            generic=args.print_op_generic,
            locations=args.print_debuginfo,
        )

    def parts(self) -> Iterator[tuple[Callable[[], ModuleOp], str, int]]:
        """How to read each part of the input, with its text and first line."""
        piped = self.args.file == "-"
        if not piped and is_checkpoint(Path(self.name)):
            yield partial(import_file, Path(self.name), self.options), "", 1
            return
        with reading(self.name):
            data = read_stream(sys.stdin.buffer, MAX_MODEL_BYTES) if piped else _start(self.name)
        if kind := binary_format(data, self.name):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"model.{kind}") if piped else Path(self.name)
                if piped:
                    path.write_bytes(data)
                del data
                yield partial(import_file, path, self.options), "", 1
            return
        text, line = model_text(data, self.name), 1
        self.strict = _EXPECTED.search(text) is not None
        for chunk in (
            re.split(rf"(?m)^{SPLIT}-*[ \t]*$", text) if self.args.split_input_file else [text]
        ):
            yield partial(import_text, chunk, self.name, self.options, line), chunk, line
            line += chunk.count("\n")

    def observe(self, step: ModulePass, module: ModuleOp, seconds: float) -> None:
        self.timings.append((step.name, seconds))
        if self.args.print_ir_after_all:
            print(
                f"// -----// IR Dump After {step.name} //----- //\n{self.show(module)}",
                file=sys.stderr,
            )

    def transform(self, module: ModuleOp) -> None:
        if self.args.target is not None:
            from ..lowering.set_target import SetTarget

            run_passes(module, [SetTarget(self.args.target)])
        if self.args.calibrate is not None:
            from ..driver.api import attach_calibration
            from ..driver.data_files import read_inputs
            from ..driver.events import crop_of

            keys, crop = ("bin_width", "steps", "start", "downscale"), crop_of(self.args.crop)
            binning = {key: getattr(self.args, key) for key in keys}
            samples = read_inputs(self.args.calibrate, module, crop=crop, **binning)
            attach_calibration(module, samples)
        observers: list[Observer] = [self.observe]
        run_passes(module, self.passes, observers, required=self.passes)

    def emit(self, module: ModuleOp, side_file: SideFile | None) -> str:
        if self.args.emit == "mlir":
            return self.show(module, side_file=side_file)
        from ..tools.report.graph import to_dot

        return to_dot(module)

    def export(self) -> None:
        from ..frontend.nir.export import export_nir
        from ..support.writing import write_whole

        if self.args.split_input_file or self.args.verify_diagnostics:
            raise UsageError("--emit nir writes one file, so it cannot split or verify its input")
        if self.output is None and sys.stdout.isatty():
            raise UsageError("a NIR file is binary", hint="give -o FILE, or pipe it")
        for read, _, _ in self.parts():
            self.transform(module := read())
            if self.output is None:
                sys.stdout.buffer.write(export_nir(module))
            else:
                write_whole(self.output, export_nir(module))
        self.report_timing()

    def run(self) -> None:
        regular = self.output is not None and (self.output.is_file() or not self.output.exists())
        side_file = (
            side_file_for(self.output)
            if self.output and regular and self.args.emit == "mlir"
            else None
        )
        results: list[str] = []
        failures: list[NmcError] = []
        for read, chunk, line in self.parts():
            error, result = None, ""
            try:
                self.transform(module := read())
                result = self.emit(module, side_file)
            except UsageError:
                raise
            except NmcError as caught:
                error = caught
            try:
                if self.args.verify_diagnostics and self.strict:
                    _check_expectations(chunk, self.name, line, error)
                elif error and self.args.verify_diagnostics:
                    result = f"{error}\n"
                elif error:
                    raise error
            except NmcError as failure:
                failures.append(failure)
            results.append(result)
        self.finish(f"{SPLIT}\n".join(results), side_file, failures)

    def finish(self, text: str, side_file: SideFile | None, failures: list[NmcError]) -> None:
        if self.output is None:
            sys.stdout.buffer.write(text.encode())
            sys.stdout.flush()
        elif not failures:
            write_text(self.output, text, side_file)
        self.report_timing()
        for failure in failures[:-1]:
            print(failure, file=sys.stderr)
        if failures:
            raise failures[-1]

    def report_timing(self) -> None:
        if self.args.timing:
            total = sum(seconds for _, seconds in self.timings)
            print("Pass execution timing report", file=sys.stderr)
            for name, seconds in (*self.timings, ("Total", total)):
                print(f"{seconds:10.4f} s {seconds / (total or 1):7.1%}  {name}", file=sys.stderr)


def _start(name: str) -> bytes:
    """All of a text file, and enough of any other to tell its format."""
    head = read_bytes(path, 512) if (path := Path(name)).is_file() else b""
    return head if binary_format(head, name) else read_bytes(path)


def main() -> None:
    with reporting():
        args, specs = parse_arguments(sys.argv[1:])
        if args.help:
            print(build_parser().format_help(), describe_passes(), sep="\n")
        else:
            job = _Job(args, specs)
            beside = job.output and job.output.parent / side_file_for(job.output).name
            with profiling(args.profile_jsonl, [job.output, beside]):
                job.export() if args.emit == "nir" else job.run()


def _check_expectations(chunk: str, name: str, first_line: int, error: NmcError | None) -> None:
    """Fail unless the chunk's error, or its lack of one, is what `// expected-error` says."""
    unmet: list[NmcError] = []
    for number, line in enumerate(chunk.split("\n"), first_line):
        if (match := _EXPECTED.search(line)) is None:
            continue
        place = f"{name}:{number + int({'above': -1, 'below': 1}.get(match[1], match[1] or 0))}"
        if error and (error.place or "").startswith(f"{place}:") and match[2] in str(error):
            error = None
        else:
            unmet.append(NmcError(f"the expected error '{match[2]}' was not produced", place))
    if error or unmet:
        raise error or unmet[0]
