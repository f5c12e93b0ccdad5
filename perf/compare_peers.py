#!/usr/bin/env python3
"""Race Halved against MPI and Gloo under netlab, and tabulate and plot the times and errors.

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
from peers.method import CLUSTERS, Cluster, Race, Standing
from peers.tables import times, verdicts

SETTINGS = {
    "PYTHONPATH": f"{TOP}/perf{os.pathsep}{TOP}/src/python",
    "HALVED_LIBRARY": str(BIN.parent / "lib/libhvd.so"),
    "OMP_NUM_THREADS": "1",
}


def race(cluster: Cluster, size: int, calls: int) -> Race:
    print(f"racing on {cluster.title}", file=sys.stderr)
    rate = f"{cluster.gbit}gbit" if cluster.gbit else "none"
    lab = [TOP / "perf/netlab", "--hosts", cluster.hosts, "--slots", cluster.slots, "--rate", rate]
    with tempfile.TemporaryDirectory() as folder:
        run(*lab, "--", sys.executable, "-m", "peers", folder, size, calls, settings=SETTINGS)
        results = json.loads(Path(folder, "race.json").read_text())
    return {name: Standing(**figures) for name, figures in results.items()}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_write_flag(parser, "put the tables into performance.md there, and the plot into peers.svg")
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
    races = {
        name: [race(CLUSTERS[name], size, given.iters) for _ in range(given.jobs)]
        for name in given.clusters
    }
    judged, missed = verdicts(races, size)
    title = f"Summing {given.mib} MiB of float32"
    text = (
        f"{times(races)}\n{judged}\n{title}: the middle of {given.jobs} jobs of {given.iters} calls. "
        f"All hosts share {len(os.sched_getaffinity(0))} cores of: {cpu()}.\n"
    )
    print(text, end="")
    if given.write:
        slot.fill(f"![Each contender's time and error on each cluster](peers.svg)\n\n{text}")
        plot(races, f"{title}: time, and relative squared error", given.write / "peers.svg")
    return 1 if missed else 0


if __name__ == "__main__":
    exit_with(lambda: compare(parse_arguments()))
