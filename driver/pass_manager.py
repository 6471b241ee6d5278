"""Running a list of passes: its cuts, the checks after each pass, and the instruments around it."""

import re
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects.levels import levels_of
from ..dialects.text import new_context
from ..lowering.firings import keeping_models
from ..support.diagnostics import NmcError, UsageError, log, suggest
from ..support.formatting import counted
from ..support.garbage import rarely_collected
from . import telemetry
from .blame import blame_invalid, blame_raised, is_outside
from .changes import Verifier
from .levels import applies, check_left

Instrument: TypeAlias = Callable[[ModulePass, ModuleOp], AbstractContextManager[object]]
"""Entered around each pass that runs, and its verification. It sees a failure as an exception."""


def after_each(observe: Callable[[ModulePass, ModuleOp], object]) -> Instrument:
    @contextmanager
    def instrument(step: ModulePass, module: ModuleOp) -> Generator[None]:
        yield
        observe(step, module)

    return instrument


@dataclass(frozen=True)
class PassManager:
    passes: Sequence[ModulePass]
    required: Sequence[ModulePass] = ()
    """Those that the user named. Any other is skipped where the IR is at another level."""
    earlier: Sequence[ModulePass] = ()
    """The passes of the same pipeline that have had their turn."""
    verifies: bool = True
    """Whether the IR is verified after each pass."""

    def index(self, name: str) -> int:
        """The position of the first pass of a name, or with `name#2` of the second."""
        named, _, number = name.lstrip("-").partition("#")
        found = [k for k, step in enumerate(self.passes) if step.name == named]
        if not found:
            names = {step.name for step in self.passes}
            raise UsageError(f"the pipeline has no pass '{named}'", hint=suggest(named, names))
        if not re.fullmatch(r"([1-9]\d{0,5})?", number) or int(number or 1) > len(found):
            times = counted(len(found), "time")
            raise UsageError(f"the pipeline has no '{name}': it lists {named} {times}")
        return found[int(number or 1) - 1]

    def adding(self, passes: Sequence[ModulePass], at: int) -> Self:
        whole = [*self.passes[:at], *passes, *self.passes[at:]]
        return replace(self, passes=whole, required=[*self.required, *passes])

    def between(self, start: int, stop: int | None = None) -> Self:
        earlier = [*self.earlier, *self.passes[:start]]
        return replace(self, passes=self.passes[start:stop], earlier=earlier)

    @rarely_collected()
    def run(self, module: ModuleOp, instruments: Sequence[Instrument] = ()) -> None:
        context, levels, seen = new_context(), levels_of(module), list(self.earlier)
        verifier = Verifier(module)
        for step in self.passes:
            seen.append(step)
            required = any(step is named for named in self.required)
            if not applies(step, module, levels, seen, required=required):
                continue
            log.info("%s", step.name)
            # Only a pass that someone may be working on is worth a copy to replay it from.
            before = module.clone() if required or is_outside(step) else None
            with ExitStack() as stack:
                for instrument in instruments:
                    stack.enter_context(instrument(step, module))
                start = time.perf_counter()
                _apply(step, context, module)
                if self.verifies:
                    _verify(step, verifier, before)
                check_left(step, module, levels, levels := levels_of(module))
                spent = 1000 * (time.perf_counter() - start)
                telemetry.record("timer", "pass.run_ms", spent, module, step.name)


def _apply(step: ModulePass, context: Context, module: ModuleOp) -> None:
    try:
        with keeping_models(module):
            step.apply(context, module)
    except Exception as error:
        if (blamed := blame_raised(error, step, module)) is error:
            raise
        raise blamed from None


def _verify(step: ModulePass, verifier: Verifier, before: ModuleOp | None) -> None:
    try:
        verifier.verify()
    except NmcError as error:
        blame_invalid(error, step, before)
        raise
    except Exception as error:
        # A verifier takes the kinds of an op's fields for granted, which a pass can break.
        blame_raised(error, step, verifier.module)
        raise
