#!/usr/bin/env python3
"""Plot what `hvd plan` predicts up to 4,096 nodes, and set it beside HiPress's VGG19 figures.

It writes planning.svg, and the table in planning.md. BUILD names the build folder.
"""

import argparse
import json
import os
from pathlib import Path
from typing import Any

from compare.chart import COLOURS, HOLLOW, MARKERS, save
from compare.measure import TOP, exit_with, run
from compare.page import DOCS, Slot
from matplotlib.figure import Figure

NODES = [2**power for power in range(1, 13)]
GPUS, GIGABITS, MEBIBYTES = 8, 100, 256

# HiPress's VGG19 point, in images a second. The batch is for one GPU, and is an assumption.
HIPRESS_NODES, BATCH, LINEAR = 16, 32, 26438
PUBLISHED = [
    ("ring", 14655, "none", "ring"),
    ("CaSync-Ring, onebit", 23097, "onebit", "ring"),
    ("CaSync-PS, onebit", 23507, "onebit", "direct"),
]

Costs = dict[tuple[str, str], dict[str, Any]]  # by codec, and algorithm or "best"


def plan(nodes: int, *flags: str) -> Costs:
    hvd = Path(os.environ.get("BUILD", TOP / "build")) / "bin/hvd"
    cluster = [f"--nodes={nodes}", f"--gpus={GPUS}", f"--link={GIGABITS}gbit"]
    answer = run(hvd, "plan", "--json", *cluster, *flags) or ""
    costs: Costs = {}
    for codec in json.loads(answer)["codecs"]:
        costs[codec["codec"], "best"] = codec["best"]
        costs |= {(codec["codec"], each["algorithm"]): each for each in codec["choices"]}
    return costs


def plot(path: Path) -> None:
    plans = [plan(nodes, f"--size={MEBIBYTES}M", "--codec=q4") for nodes in NODES]
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    figure.suptitle(
        f"A model, not a measurement: {MEBIBYTES} MiB of float32, {GPUS} GPUs a node, "
        f"{GIGABITS} Gbit/s"
    )
    errors, times = (figure.add_subplot(1, 2, i, xscale="log", yscale="log") for i in (1, 2))
    exact = [1e3 * costs["none", "best"]["seconds"] for costs in plans]
    times.plot(NODES, exact, "--", c=COLOURS[0], label="exact, best algorithm")
    coded = [key for key in plans[0] if key[0] == "q4" and key[1] != "best"]
    for key, colour, marker in zip(coded, COLOURS[2:], MARKERS):
        style: dict[str, Any] = {"c": colour, "marker": marker, **HOLLOW}
        times.plot(NODES, [1e3 * c[key]["seconds"] for c in plans], label=", ".join(key), **style)
        errors.plot(NODES, [c[key]["nmse"] for c in plans], **style)

    times.set(ylabel="predicted time, ms")
    errors.set(ylabel="predicted NMSE")
    for axes in times, errors:
        axes.set_xlabel("nodes")
        axes.set_xticks(NODES[1::2], [f"{nodes:,}" for nodes in NODES[1::2]])
        axes.set_xticks([], minor=True)
    save(figure, path)


def hipress_table() -> str:
    costs = plan(HIPRESS_NODES, "--model=vgg19", "--codec=onebit")
    images = HIPRESS_NODES * GPUS * BATCH
    lines = [
        "| HiPress | published, images/s | modelled as | allreduces, ms | predicted | off by |",
        "|---|---|---|---|---|---|",
        f"| linear scaling | {LINEAR:,} | computing alone | 0 | fitted | |",
    ]
    for name, published, codec, algorithm in PUBLISHED:
        seconds = costs[codec, algorithm]["seconds"]
        modelled = images / (images / LINEAR + seconds)
        lines.append(
            f"| {name} | {published:,} | `{codec}`, `{algorithm}` | {1e3 * seconds:.0f} "
            f"| {round(modelled, -2):,.0f} | {modelled / published - 1:+.0%} |"
        )
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default=DOCS, type=Path, help="where they are (docs)")
    folder = parser.parse_args().folder
    Slot(folder / "planning.md", "perf/plot_plan.py").fill(hipress_table())
    plot(folder / "planning.svg")


if __name__ == "__main__":
    exit_with(main)
