"""Checks the layers that the table in docs/architecture.md draws.

A folder may include only from itself and from the rows below its own, so there can be no cycle.
Only a folder's own files include its internal.h, and only the folders marked "calls MPI" do that.

    .ci/layers.py [ROOT]
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

TOP_FOLDERS = ("collectives", "compress", "include", "perf", "src")
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)
TEXT = re.compile(r'"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\'|/\*.*?\*/|//[^\n]*', re.DOTALL)
MPI_CALL = re.compile(r"\bP?MPIX?_[A-Z][a-z]\w*(?=\s*\()")


@dataclass(frozen=True)
class Folder:
    path: str
    row: int
    calls_mpi: bool


def read_table(page: Path) -> list[Folder]:
    """A line whose first cell is empty belongs to the row above it."""
    folders = []
    row = 0
    section = page.read_text().split("## Layers")[1].split("\n## ")[0]
    for layer, path, job in re.findall(r"^\|([^|]*)\| `(\S+)/` \|(.*)\|$", section, re.MULTILINE):
        row += bool(layer.strip())
        folders.append(Folder(path, row, "calls MPI" in job))
    return folders


def folder_of(path: Path, folders: list[Folder]) -> Folder | None:
    return next((each for each in folders if path.is_relative_to(each.path)), None)


def faults_in(root: Path, source: Path, folders: list[Folder]) -> Iterator[str]:
    own = folder_of(source, folders)
    if own is None:
        yield "is in no folder of the table"
        return
    code = (root / source).read_text()
    for name in INCLUDE.findall(code):
        beside = root / source.parent / name
        header = (beside if beside.exists() else root / name).resolve().relative_to(root)
        other = folder_of(header, folders)
        if other == own:
            continue
        if other is None or other.row <= own.row:
            yield f"includes {name}, which is not in a row below {own.path}"
        elif header.name == "internal.h":
            yield f"includes {name}, which is private to its folder"
    if not own.calls_mpi:
        for call in MPI_CALL.findall(TEXT.sub(" ", code)):
            yield f"calls {call}, which is for src/net to do"


def main() -> int:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else ".").resolve()
    folders = read_table(root / "docs/architecture.md")
    sources = [
        path.relative_to(root) for top in TOP_FOLDERS for path in (root / top).rglob("*.[ch]")
    ]
    faults = [f"{s}: {fault}" for s in sorted(sources) for fault in faults_in(root, s, folders)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
