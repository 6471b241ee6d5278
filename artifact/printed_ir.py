"""Writing a module, and its side file with it."""

from pathlib import Path

from xdsl.ir import Operation

from ..dialects.arrays import SideFile, raw_bytes
from ..dialects.text import to_text
from ..support.writing import check_suffix, replacing_all


def side_file_for(path: Path) -> SideFile:
    return SideFile(f"{path.name}.bin")


def write_text(path: Path, text: str, side_file: SideFile | None) -> None:
    check_suffix(path, ".mlir", ".json", ".html")
    beside = [path.with_name(side_file.name)] if side_file and side_file.offsets else []
    with replacing_all(path, *beside) as temporaries:
        temporaries[0].write_text(text, encoding="utf-8", newline="\n")
        if side_file and beside:
            with temporaries[1].open("wb") as file:
                for array, offset in side_file.offsets.items():
                    file.write(bytes(offset - file.tell()))
                    file.write(raw_bytes(array.values))


def write_module(module: Operation, path: Path, *, locations: bool = False) -> None:
    side_file = side_file_for(path)
    write_text(path, to_text(module, side_file=side_file, locations=locations), side_file)
