"""Checks traces of the calls in tests/mpi/cases/timeline.c: check_timeline.py FILE..."""

import itertools
import json
import sys
from collections import defaultdict
from decimal import Decimal

# Bytes that are not UTF-8 come back as Latin-1.
NAMES = {
    "plain",
    '"quoted\\"',
    "tab\t\n\x01\x7f",
    "é€😀",
    "\xff\xc0\x80",
    "cut\xe2\x82",
    "\xed\xa0\x80",
    "\xf4\x90\x80\x80 %s",
    "",
}


def check(path):
    with open(path, encoding="utf-8") as file:
        events = json.load(file, parse_float=Decimal)
    titled = {(e["pid"], e["tid"]) for e in events if e["name"] == "thread_name"}
    stages, lines = defaultdict(set), defaultdict(list)
    for span in (e for e in events if e["ph"] == "X"):
        lines[span["pid"], span["tid"]].append((span["ts"], span["ts"] + span["dur"]))
        for name in span["args"]["calls"]:
            stages[name].add(span["name"])

    assert set(stages) == NAMES, set(stages) ^ NAMES
    for name, seen in stages.items():
        assert seen >= {"negotiation", "allreduce", "transfer"}, (name, seen)
    assert stages["plain"] >= {"encode", "decode"}, stages["plain"]
    assert set(lines) == titled
    # A viewer drops spans that overlap in part.
    for line, spans in lines.items():
        for first, second in itertools.pairwise(sorted(spans)):
            assert 0 <= first[0] <= first[1] <= second[0], (line, first, second)


for argument in sys.argv[1:]:
    check(argument)
