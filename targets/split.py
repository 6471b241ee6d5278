"""A chip and an NPU as one target, written `loihi2+npu`."""

from pathlib import Path

from ..support.diagnostics import UsageError
from .families import Npu
from .manifest import built_in_targets, load_target
from .schema import Target

JOINER = "+"
NPU = "npu"


def families_of(target: Target) -> list[str]:
    return target.family.lower().split(JOINER)


def is_split(target: Target) -> bool:
    return len(families_of(target)) > 1


def _exists(name: str) -> bool:
    return name in built_in_targets() or Path(name).is_file()


def resolve_target(name: str) -> Target:
    """A built-in name or a path, or two of them around a `+`. A file of the whole name wins."""
    if JOINER not in name or _exists(name):
        return load_target(name)
    pairs = [(name[:at], name[at + 1 :]) for at, letter in enumerate(name) if letter == JOINER]
    pair = max(pairs, key=lambda pair: sum(map(_exists, pair)))
    if not any(map(_exists, pair)):
        return load_target(name)
    chip, npu = sorted(map(load_target, pair), key=lambda part: families_of(part) == [NPU])
    if NPU in families_of(chip) or families_of(npu) != [NPU]:
        raise UsageError(
            f"expected one chip and one NPU to split a model over, found '{name}'",
            hint="such as loihi2+npu",
        )
    changes = {"name": f"{chip.name}{JOINER}{npu.name}", "family": f"{chip.family}{JOINER}{NPU}"}
    return chip.model_copy(update={**changes, "npu": npu.npu or Npu()})
