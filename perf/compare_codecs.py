#!/usr/bin/env python3
"""Measure every codec's bytes, error and speed on a file of gradients, and tabulate and plot them.

Bits are the mean over all nodes of a direct allreduce. Where an encoder cannot be timed alone, the
whole call's speed stands in for it; that is wall time, so it needs two idle cores. The status is 1 if
a codec's bytes are more than 10% from its formula, or if it is slower than --least-speed.

BUILD names the build folder, and MPIRUN the launcher. --write needs matplotlib.
"""

import argparse
from pathlib import Path

from compare.entries import Measured, entries_for
from compare.measure import Bench, cpu, exit_with
from compare.page import Slot, add_write_flag

BYTES_TOLERANCE = 0.1


def cell(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def table(rows: list[Measured]) -> str:
    lines = [
        "| codec | bits a value | by its formula | NMSE | encoder, GB/s | whole call, GB/s |",
        "|---|---|---|---|---|---|",
    ]
    lines += [
        f"| `{row.entry.codec}` | {row.bits:.3g} | {cell(row.entry.bits, '.3g')} | {row.nmse:.2g} "
        f"| {cell(row.encoder_speed, '.1f')} | {row.call_speed:.1f} |"
        for row in rows
    ]
    return "\n".join(lines) + f"\n\nSpeeds are for one core of: {cpu()}.\n"


def misses(row: Measured, least_speed: float) -> list[str]:
    found = []
    if row.entry.bits and abs(row.bits / row.entry.bits - 1) > BYTES_TOLERANCE:
        found.append(f"sent {row.bits:.3g} bits a value, and its formula has {row.entry.bits:.3g}")
    # A whole call encodes as many values as its input has, so its speed is a lower bound.
    speed = row.encoder_speed or row.call_speed
    if speed < least_speed:
        found.append(f"runs at {speed:.2f} GB/s, under {least_speed:g}")
    return [f"MISSED: {row.entry.codec} {words}" for words in found]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("gradients", type=Path, help="raw float32 of 4 ranks, one after another")
    add_write_flag(parser, "put the table into codecs.md there, and the plot into codecs.svg")
    parser.add_argument("--mib", type=int, default=64, help="size of the timed calls (64)")
    parser.add_argument("--iters", type=int, default=7, help="timed calls of each codec (7)")
    parser.add_argument("--least-speed", type=float, default=1, help="the target, in GB/s (1)")
    return parser.parse_args()


def compare(given: argparse.Namespace) -> int:
    if given.write:  # what can go wrong here should do so before the measuring
        from compare.plot import plot

        slot = Slot(given.write / "codecs.md", "perf/compare_codecs.py")
    bench = Bench(given.gradients, given.mib << 20, given.iters)
    rows = bench.measure(entries_for)
    text = table(rows)
    print(text, end="")
    if given.write:
        slot.fill(text)
        plot(rows, given.write / "codecs.svg")
    missed = [words for row in rows for words in misses(row, given.least_speed)]
    print("\n".join(missed) or "Every codec meets its targets.")
    return 1 if missed else 0


if __name__ == "__main__":
    exit_with(lambda: compare(parse_arguments()))
