#!/usr/bin/env python3
"""Run model_perf under netlab, and tabulate and plot its share of linear scaling by host count.

It calibrates the compute time on the most hosts, and keeps that time for the others.
BUILD names the build folder, and MPIRUN the launcher.
"""

import argparse
import os
import re
import sys
from dataclasses import dataclass

from compare.measure import BIN, TOP, Failure, cpu, exit_with, run
from compare.page import Slot, add_write_flag, table

NAMES = {("MPI", "none"): "MPI's allreduce", ("ring", "none"): "ring, uncompressed"}


@dataclass(frozen=True)
class Replay:
    model: str
    compute_ms: int
    shares: dict[str, float]


def replay(given: argparse.Namespace, hosts: int, compute_ms: int | None) -> Replay:
    lab = [TOP / "perf/netlab", "--hosts", hosts, "--rate", given.rate, "--"]
    flags = ["--model", given.model, "--scale", given.scale, "--codec", given.codec]
    flags += ["--step-ms", compute_ms] if compute_ms else ["--share", given.share]
    flags += ["--wait-all"] if given.wait_all else []
    output = (
        run(*lab, BIN / "model_perf", "--compare", "-n", given.iters, *flags, settings={}) or ""
    )
    print(output, file=sys.stderr)
    model = re.search(r"^# (\S+): \d+ tensors", output, re.MULTILINE)
    compute = re.search(r"^# Compute: (\S+) ms", output, re.MULTILINE)
    if not model or not compute:
        raise Failure("the output above lacks the model or its compute time")
    rows = [line.split() for line in output.splitlines() if line.startswith("  ")]
    shares = {NAMES.get((row[0], row[1]), row[1]): float(row[4]) for row in rows}
    return Replay(model[1], max(1, round(float(compute[1]))), shares)


def tabulate(hosts: list[int], shares: dict[str, list[float]]) -> str:
    rows = [[name, *(f"{share:.1f}" for share in line)] for name, line in shares.items()]
    return table(["% of linear", *(f"{count} hosts" for count in hosts)], rows)


def host_counts(text: str) -> list[int]:
    counts = sorted({int(word) for word in text.split(",")})
    if counts[0] < 2:
        raise ValueError(text)
    return counts


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_write_flag(parser, "put the table into performance.md there, and the plot into scaling.svg")
    parser.add_argument("--hosts", type=host_counts, default="2,4,8", help="each 2 or more (2,4,8)")
    parser.add_argument("--rate", default="200mbit", help="of each host's link (200mbit)")
    model = parser.add_argument_group("as in model_perf")
    model.add_argument("--model", default="vgg19", help="(vgg19)")
    model.add_argument("--scale", type=int, default=8, help="(8)")
    model.add_argument("--codec", default="q4,onebit", help="(q4,onebit)")
    model.add_argument("--iters", type=int, default=3, help="(3)")
    model.add_argument("--wait-all", action="store_true")
    compute = model.add_mutually_exclusive_group()
    compute.add_argument("--share", type=int, default=55, help="on the most hosts (55)")
    compute.add_argument("--step-ms", type=int, help="(calibrated)")
    return parser.parse_args()


def compare(given: argparse.Namespace) -> None:
    if given.write:  # what can go wrong here should do so before the measuring
        from compare.plot_scaling import plot

        slot = Slot(given.write / "performance.md", "perf/compare_scaling.py")
    most = replay(given, given.hosts[-1], given.step_ms)
    replays = [replay(given, hosts, most.compute_ms) for hosts in given.hosts[:-1]] + [most]
    shares = {name: [each.shares[name] for each in replays] for name in most.shares}
    scaled = f" at 1/{given.scale} size" if given.scale > 1 else ""
    title = f"Emulated {most.model}{scaled}, {given.rate} links"
    text = (
        f"{tabulate(given.hosts, shares)}\n{title}, {most.compute_ms} ms of compute a step. "
        f"The forward pass waits for {'all gradients' if given.wait_all else 'each layer'}.\n"
        f"All hosts share {len(os.sched_getaffinity(0))} cores of: {cpu()}.\n"
    )
    print(text, end="")
    if given.write:
        slot.fill(f"![The share of linear scaling against the host count](scaling.svg)\n\n{text}")
        plot(given.hosts, shares, title, given.write / "scaling.svg")


if __name__ == "__main__":
    exit_with(lambda: compare(parse_arguments()))
