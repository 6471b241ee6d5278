"""The options of an import, which supply what a model's file does not say."""

import math
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..support.diagnostics import UsageError, suggest
from ..support.limits import MAX_AXES, MAX_SPIKES

EXPORTERS = ("snntorch", "spikingjelly", "sinabs", "norse", "rockpool", "spyx", "nir")
RESETS = ("zero", "subtract", "none", "zero-nodelay", "subtract-nodelay")
EVERY_LAYER = "*"
_MOST_ELEMENTS = 2**40
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class ImportOptions:
    """The step in seconds, and how neurons fire and reset. `None` leaves it to the importer."""

    dt: float | None = None
    reset: str | None = None
    max_spikes: int | None = None
    v_floor: float | None = None
    example: Any = field(default=None, compare=False)
    """An input, a tuple of them or a dict by name, for a format that leaves shapes open."""
    exporter: str | None = None
    resets: Mapping[str, str] = field(default_factory=dict[str, str])
    """By layer, in place of `reset`."""
    voltage: tuple[str, ...] = ()
    """The layers whose voltage, not their spikes, is an output."""
    time_axis: int | None = None
    """The axis of the inputs that a module, an ONNX file or a `.pt2` file loops over."""
    step: bool = False
    """The module takes its state, and returns it."""

    @classmethod
    def of(cls, reset: Any = None, voltage: str | Sequence[str] = (), **others: Any) -> Self:
        """From the arguments of `nmc.load`, whose `reset` may be a dict by layer."""
        resets: dict[str, str] = dict(reset) if hasattr(reset, "keys") else {EVERY_LAYER: reset}
        names = (voltage,) if isinstance(voltage, str) else tuple(voltage or ())
        return cls(reset=resets.pop(EVERY_LAYER, None), resets=resets, voltage=names, **others)

    def arguments(self) -> dict[str, Any]:
        """Those that were given, as `nmc.load` takes them and JSON can hold them. No example."""
        numbers = {key: getattr(self, key) for key in ("dt", "max_spikes", "v_floor", "time_axis")}
        given = {key: np.asarray(x).item() for key, x in numbers.items() if x is not None}
        resets = {**({EVERY_LAYER: self.reset} if self.reset else {}), **self.resets}
        others = {"exporter": self.exporter, "reset": resets, "voltage": list(self.voltage)}
        return given | {key: value for key, value in others.items() if value}

    @property
    def framework(self) -> str | None:
        """The framework that the user named."""
        return None if self.exporter == "nir" else self.exporter

    def reset_of(self, layer: str) -> str | None:
        return self.resets.get(layer, self.reset)

    def refuse_nir_options(self) -> None:
        """Raise an error for options that only apply to NIR files."""
        given = {
            "--from": self.framework,
            "--reset LAYER=MODE": self.resets,
            "--voltage": self.voltage,
            f"--reset {self.reset}": (self.reset or "").endswith("-nodelay"),
        }
        for flag in (flag for flag, value in given.items() if value):
            raise UsageError(f"{flag} says how to read a NIR file, but this model is not one")

    def refuse_neuron_options(self) -> None:
        for key in (k for k in ("reset", "max_spikes", "v_floor") if getattr(self, k) is not None):
            flag = f"--{key.replace('_', '-')}"
            raise UsageError(f"this model says what its neurons do, so {flag} does not apply")

    def refuse_time_options(self) -> None:
        """Raise an error for options that only apply to models which are traced."""
        if self.step or self.time_axis is not None:
            flag = "step=True" if self.step else "--time-axis"
            raise UsageError(f"{flag} is for PyTorch and ONNX models, but this model is not one")

    def __post_init__(self) -> None:
        if self.time_axis is not None and (self.step or not _is_integer(self.time_axis)):
            raise UsageError(
                f"expected time_axis to be the number of an axis, and without step=True, "
                f"found {self.time_axis!r}"
            )
        if self.dt is not None and not (_is_number(self.dt) and self.dt > 0):
            raise UsageError(f"expected dt to be a number of seconds above 0, found {self.dt!r}")
        for reset in (self.reset, *self.resets.values()):
            if reset not in (None, *RESETS):
                raise UsageError(
                    f"expected reset to be one of {', '.join(RESETS)}, found {reset!r}"
                )
        if self.exporter not in (None, *EXPORTERS):
            hint = suggest(str(self.exporter).lower(), EXPORTERS)
            raise UsageError(f"there is no exporter {self.exporter!r}", hint=hint)
        if self.max_spikes is not None and not _is_count(self.max_spikes):
            raise UsageError(
                f"expected max_spikes to be a whole number in 1..{MAX_SPIKES}, "
                f"found {self.max_spikes!r}"
            )
        if self.v_floor is not None and not _is_number(self.v_floor):
            raise UsageError(f"expected v_floor to be a finite number, found {self.v_floor!r}")


def resets_of(texts: Sequence[str] | None) -> dict[str, str] | None:
    """The `reset` of `nmc.load`, from texts such as "zero" and "readout=none"."""
    resets: dict[str, str] = {}
    for layer, _, word in (text.rpartition("=") for text in texts or ()):
        if resets.setdefault(layer := layer or EVERY_LAYER, word) != word:
            raise UsageError(f"--reset says both {resets[layer]} and {word} for the same layers")
    return resets or None


def flags_of(arguments: Mapping[str, Any]) -> str:
    """Arguments of `nmc.load`, as they are typed on the command line."""
    words: list[str] = []
    for key, value in arguments.items():
        flag = "--from" if key == "exporter" else f"--{key.replace('_', '-')}"
        if hasattr(value, "items"):
            value = [word if at == EVERY_LAYER else f"{at}={word}" for at, word in value.items()]
        for each in value if hasattr(value, "append") else [value]:
            words += [flag, f"{each:g}" if isinstance(each, float) else str(each)]
    return shlex.join(words)


def example_of(shapes: Sequence[str] | None) -> Any:
    """Stand-in inputs that take no memory, from texts such as "1x3x224x224" or "image=1x784"."""
    given = [text.rpartition("=") for text in shapes or ()]
    names = [name for name, _, _ in given]
    if any(names) and ("" in names or len(set(names)) < len(names)):
        raise UsageError("expected each --shape to name an input of its own, or none to name one")
    arrays = [np.broadcast_to(np.float32(0), _shape(sizes)) for _, _, sizes in given]
    if any(names):
        return dict(zip(names, arrays, strict=True))
    return arrays[0] if len(arrays) == 1 else tuple(arrays) or None


def _shape(text: str) -> tuple[int, ...]:
    words = re.split(r"\s*[xX,]\s*", text.strip("[]() ,"))
    if len(words) <= MAX_AXES and all(re.fullmatch(r"[1-9][0-9]{0,11}", word) for word in words):
        shape = tuple(map(int, words))
        if math.prod(shape) <= _MOST_ELEMENTS:
            return shape
    raise UsageError(f"expected a shape such as 1x3x224x224 or image=1x784, found '{text}'")


def _is_number(value: object) -> bool:
    return not isinstance(value, bool) and isinstance(value, Real) and abs(float(value)) <= _LARGEST


def _is_integer(value: object) -> bool:
    return not isinstance(value, bool) and isinstance(value, Integral)


def _is_count(value: object) -> bool:
    return isinstance(value, Integral) and 1 <= int(value) <= MAX_SPIKES


def check_options(module: ModuleOp, options: ImportOptions) -> None:
    """Refuse options that contradict those which were built into the IR when it was imported."""
    if options == ImportOptions():
        return
    from ..dialects.neuron import NetworkOp, Population
    from ..dialects.ssm import NeuronsOp, RecurOp

    ops = list(module.walk())
    spiking = [
        (op, op.model.firing)
        for op in ops
        if isinstance(op, NeuronsOp | Population) and op.model.firing
    ]
    floors = [op.params["floor"].bounds[0] if "floor" in op.params else None for op, _ in spiking]
    stored: dict[str, set[object]] = {
        "dt": {op.dt.value.data for op in ops if isinstance(op, RecurOp | NetworkOp)},
        "reset": {firing.reset for _, firing in spiking},
        "max_spikes": {firing.max_spikes for _, firing in spiking},
        "v_floor": {None if floor is None else float(f"{floor:.7g}") for floor in floors},
    }
    for key, values in stored.items():
        if (wanted := getattr(options, key)) is not None and values and wanted not in values:
            found = ", ".join(sorted(map(str, values)))
            raise UsageError(
                f"this module was imported with {key} {found}, which cannot become {wanted} now",
                module,
                hint="import the original model again",
            )
