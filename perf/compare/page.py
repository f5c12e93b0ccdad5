"""The part of a page that a script writes."""

import argparse
from pathlib import Path

from compare.measure import TOP, Failure

DOCS = TOP / "docs"
END = "<!-- to here -->\n"


def add_write_flag(parser: argparse.ArgumentParser, does: str) -> None:
    parser.add_argument(
        "--write", nargs="?", const=DOCS, type=Path, metavar="FOLDER", help=f"{does} (docs)"
    )


def table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


class Slot:
    def __init__(self, page: Path, script: str) -> None:
        self.page = page
        self.begin = f"<!-- {script} writes from here -->\n"
        self.surroundings()  # fails before any measuring

    def surroundings(self) -> tuple[str, str]:
        before, _, rest = self.page.read_text().partition(self.begin)
        _, found, after = rest.partition(END)
        if not found:
            raise Failure(f"{self.page} lacks the lines {self.begin.strip()} and {END.strip()}")
        return before + self.begin + "\n", "\n" + END + after

    def fill(self, text: str) -> None:
        self.page.write_text(text.join(self.surroundings()))
