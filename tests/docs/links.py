"""Checks the links and anchors of all pages, and the pages that other files name.

links.py [TOP]
"""

import re
import sys
from pathlib import Path

SOURCES = [".ci", "collectives", "compress", "examples", "include", "perf", "src", "tests"]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(top):
    """Gives the file that has each link, the file that it leads to, and its anchor."""
    for page in [*top.glob("*.md"), *top.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
            yield page, (page.parent / path).resolve() if path else page, anchor
    sources = [path for folder in SOURCES for path in (top / folder).rglob("*")]
    for source in filter(Path.is_file, [top / "Makefile", *sources]):
        if "__pycache__" not in source.parts:
            text = source.read_text(errors="replace")
            for path, anchor in re.findall(r"(?<![\w/])(docs/[\w/-]+\.md)#?([\w-]*)", text):
                yield source, top / path, anchor


def faults(top):
    found = list(links(top))
    for source, target, anchor in found:
        if not target.exists():
            yield f"{source}: there is no {target}"
        elif anchor and anchor not in anchors(target):
            yield f"{source}: {target} has no heading #{anchor}"
    listed = {target for source, target, _ in found if source == top / "README.md"}
    for page in set(top.glob("docs/**/*.md")) - listed:
        yield f"README.md does not list {page}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(*sys.argv[1:]).resolve())) or 0)
