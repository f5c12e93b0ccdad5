#!/usr/bin/env python3
"""Time sums of every size under netlab, in Halved and in each MPI, and tabulate them.

Each contender has jobs of its own, and they take turns. A time is the middle of those jobs', and
"the best MPI" is chosen anew for each size. perf/peers/loop.c says how a job times its calls.

BUILD names the build folder, and MPICC and MPIRUN the MPI that it was built with. The status is 1 if
a target is missed.
"""

import argparse
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from compare.measure import cpu, exit_with
from compare.page import Slot, add_write_flag, table
from peers.method import CLUSTERS, positive
from peers.mpis import AFTER_WORK, BACK_TO_BACK, Mpi, add_mpi_flag, halveds_mpi, other_mpi

KIB, MIB = 1 << 10, 1 << 20
SIZES = [8, 512, 4 * KIB, 32 * KIB, 64 * KIB, 256 * KIB, 700_000, 2 * MIB, 16 * MIB]


@dataclass(frozen=True)
class Case:
    cluster: str
    way: str
    codecs: tuple[str, ...]

    @property
    def title(self) -> str:
        return CLUSTERS[self.cluster].title + (", after work" if self.way == AFTER_WORK else "")

    def target(self, size: int) -> float:
        """The most for Halved's time over the best MPI's."""
        if CLUSTERS[self.cluster].hosts > 1:
            return 1.05
        return 1.2 if size <= 4 * KIB else 1 if size < 16 * MIB else 1 / 1.5


CASES = {
    "node": Case("node", BACK_TO_BACK, ("none",)),
    "work": Case("node", AFTER_WORK, ("none",)),
    "10gbit": Case("10gbit", BACK_TO_BACK, ("none", "q4")),
    "1gbit": Case("1gbit", BACK_TO_BACK, ("none", "q4")),
}
Times = dict[str, dict[int, float]]


def measure(case: Case, mpis: list[Mpi], sizes: list[int], jobs: int) -> Times:
    print(f"timing {case.title}", file=sys.stderr)
    entered = {mpi.name: (mpi, "MPI") for mpi in mpis} | {c: (mpis[0], c) for c in case.codecs}
    cluster = CLUSTERS[case.cluster]
    turns = [
        {name: mpi.time(who, cluster, case.way, sizes) for name, (mpi, who) in entered.items()}
        for _ in range(jobs)
    ]
    return {
        name: {size: median(turn[name][size].microseconds for turn in turns) for size in sizes}
        for name in entered
    }


def size_text(size: int) -> str:
    units = {"MiB": MIB, "KiB": KIB, "kB": 1000, "B": 1}
    return next(f"{size // each} {unit}" for unit, each in units.items() if size % each == 0)


def time_text(microseconds: float) -> str:
    return f"{float(f'{microseconds:.3g}'):,g}"


def rows_of(case: Case, times: Times, sizes: list[int]) -> tuple[list[list[str]], int]:
    """And how many targets are missed."""
    mpis = [each for name, each in times.items() if name not in case.codecs]
    best = {size: min(each[size] for each in mpis) for size in sizes}
    rows = [[f"{case.title}: the best MPI, µs", *(time_text(best[size]) for size in sizes)]]
    missed = 0
    for codec in case.codecs:
        ratios = {size: times[codec][size] / best[size] for size in sizes}
        misses = {size for size in sizes if ratios[size] > case.target(size)}
        cells = [f"**{r:.2f}**" if size in misses else f"{r:.2f}" for size, r in ratios.items()]
        rows.append([f"Halved's time over that, `{codec}`", *cells])
        missed += len(misses)
    return rows, missed


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_write_flag(parser, "put the table into performance.md there")
    add_mpi_flag(parser)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES, help="(all)")
    parser.add_argument("--floats", nargs="+", type=positive, help="in a call (2 to 4,194,304)")
    parser.add_argument("--jobs", type=positive, default=3, help="of each contender (3)")
    return parser.parse_args()


def compare(given: argparse.Namespace) -> int:
    slot = given.write and Slot(given.write / "performance.md", "perf/compare_sizes.py")
    sizes = [4 * count for count in given.floats] if given.floats else SIZES
    header = ["", *map(size_text, sizes)]
    rows, missed = [], 0
    with tempfile.TemporaryDirectory() as folder:
        mpis = [halveds_mpi(Path(folder)), *(other_mpi(each, Path(folder)) for each in given.mpi)]
        for case in (CASES[name] for name in given.cases):
            times = measure(case, mpis, sizes, given.jobs)
            each_one = [[name, *map(time_text, each.values())] for name, each in times.items()]
            print(table([f"{case.title}, µs", *header[1:]], each_one))
            more_rows, more_missed = rows_of(case, times, sizes)
            rows += more_rows
            missed += more_missed
    text = (
        f"{table(header, rows)}\nThe middle of {given.jobs} jobs. Bold figures miss their targets. "
        f"The MPIs are {', '.join(mpi.name for mpi in mpis)}; Halved runs on the first.\n"
        f"All hosts share {len(os.sched_getaffinity(0))} cores of: {cpu()}.\n"
    )
    print(text, end="")
    if slot:
        slot.fill(text)
    return 1 if missed else 0


if __name__ == "__main__":
    exit_with(lambda: compare(parse_arguments()))
