"""Writing a module, and its side file with it."""

from pathlib import Path

from xdsl.ir import Operation

from ..dialects.arrays import SideFile
from ..dialects.text import to_text
from ..support.drafts import check_suffix, replacing_all


def side_file_for(path: Path) -> SideFile:
    return SideFile(f"{path.name}.bin")


def write_text(path: Path, text: str, side_file: SideFile | None) -> None:
    check_suffix(path, ".mlir", ".json", ".html")
    beside = [path.with_name(side_file.name)] if side_file and side_file.offsets else []
    with replacing_all(path, *beside) as drafts:
        drafts[0].write_text(text, encoding="utf-8", newline="\n")
        if side_file and beside:
            side_file.write(drafts[1])


def write_module(module: Operation, path: Path, *, locations: bool = False) -> None:
    side_file = side_file_for(path)
    write_text(path, to_text(module, side_file=side_file, locations=locations), side_file)
