#!/usr/bin/env python3
"""Race Halved against MPI and Gloo under netlab, and tabulate and plot the times and errors.

On each cluster one job holds all contenders: MPI through mpi4py, Gloo through torch.distributed, and
Halved through its own package. They take turns at summing the same data in place, after two untimed
turns. Gloo's float16 time includes casting both ways, as in DDP's hook. The error is against a float64
sum. A speed-up is taken within each job, so it need not equal the ratio of two cells. A wire limit is
the time that a host's bytes take at the link's rate, with their TCP framing. An MPI that --mpi
adds cannot share that job, and has one of its own right before it, which perf/peers/loop.c times.

It needs a Python with torch, mpi4py and matplotlib, which `make headline` provides. BUILD names the
build folder, and MPIRUN the launcher. The status is 1 if a target is missed.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from compare.measure import BIN, TOP, cpu, exit_with, run
from compare.page import Slot, add_write_flag
from peers.method import CLUSTERS, Cluster, Race, Standing, positive
from peers.mpis import BACK_TO_BACK, Mpi, add_mpi_flag, other_mpi
from peers.tables import times, verdicts

SETTINGS = {
    "PYTHONPATH": f"{TOP}/perf{os.pathsep}{TOP}/src/python",
    "HALVED_LIBRARY": str(BIN.parent / "lib/libhvd.so"),
    "OMP_NUM_THREADS": "1",
}


def race(cluster: Cluster, size: int, calls: int, others: list[Mpi]) -> Race:
    print(f"racing on {cluster.title}", file=sys.stderr)
    standings = {}
    for mpi in others:
        took = mpi.time("MPI", cluster, BACK_TO_BACK, [size])[size]
        ms, cpu_ms = took.microseconds / 1000, took.cpu_microseconds / 1000
        standings[mpi.name] = Standing(ms, cpu_ms, sent=0, nmse=0, bypassed=False)
    with tempfile.TemporaryDirectory() as folder:
        run(*cluster.netlab, sys.executable, "-m", "peers", folder, size, calls, settings=SETTINGS)
        results = json.loads(Path(folder, "race.json").read_text())
    return standings | {name: Standing(**figures) for name, figures in results.items()}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_write_flag(parser, "put the times into performance.md there, and the plot into peers.svg")
    add_mpi_flag(parser)
    parser.add_argument("--clusters", nargs="+", choices=CLUSTERS, default=CLUSTERS, help="(all)")
    parser.add_argument("--mib", type=positive, default=64, help="size of a call (64)")
    parser.add_argument("--iters", type=positive, default=7, help="timed calls in a job (7)")
    parser.add_argument("--jobs", type=positive, default=3, help="on each cluster (3)")
    return parser.parse_args()


def compare(given: argparse.Namespace) -> int:
    if given.write:  # what can go wrong here should do so before the measuring
        from peers.plot import plot

        slot = Slot(given.write / "performance.md", "perf/compare_peers.py")
    size = given.mib << 20
    with tempfile.TemporaryDirectory() as folder:
        others = [other_mpi(prefix, Path(folder)) for prefix in given.mpi]
        races = {
            name: [race(CLUSTERS[name], size, given.iters, others) for _ in range(given.jobs)]
            for name in given.clusters
        }
    judged, missed = verdicts(races, size)
    title = f"Summing {given.mib} MiB of float32"
    text = (
        f"{times(races)}\n{title}: the middle of {given.jobs} jobs of {given.iters} calls. "
        f"All hosts share {len(os.sched_getaffinity(0))} cores of: {cpu()}.\n"
    )
    print(f"{text}\n{judged}", end="")
    if given.write:
        slot.fill(f"![Each contender's time and error on each cluster](peers.svg)\n\n{text}")
        plot(races, f"{title}: time, and relative squared error", given.write / "peers.svg")
    return 1 if missed else 0


if __name__ == "__main__":
    exit_with(lambda: compare(parse_arguments()))
