"""The share of linear scaling against the host count."""

from itertools import cycle
from pathlib import Path

from matplotlib.figure import Figure

from compare.chart import COLOURS, HOLLOW, MARKERS, save


def plot(hosts: list[int], shares: dict[str, list[float]], title: str, path: Path) -> None:
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.add_subplot(xscale="log")
    for (name, line), colour, marker in zip(shares.items(), cycle(COLOURS), cycle(MARKERS)):
        axes.plot(hosts, line, marker=marker, c=colour, lw=1.2, label=name, **HOLLOW)
    axes.set(xlabel="hosts", ylabel="% of linear scaling", ylim=(0, 105), title=title)
    axes.set_xticks(hosts, [str(count) for count in hosts])
    axes.minorticks_off()
    save(figure, path)
