"""The look that all plots share."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

COLOURS = ["#000000", "#999999", "#0072b2", "#d55e00", "#009e73", "#cc79a7"]
MARKERS = "osD^vP"
HOLLOW: dict[str, Any] = {"mfc": "none", "mew": 1.4}  # since some points coincide


def save(figure: Figure, path: Path) -> None:
    """Adds grids, and the legend of the last axes on their right."""
    for axes in figure.axes:
        axes.grid(color="#e4e4e4")
        axes.set_axisbelow(True)
    figure.axes[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=9)
    write(figure, path)


def write(figure: Figure, path: Path) -> None:
    # The same figures then give the same file.
    with matplotlib.rc_context({"svg.hashsalt": path.stem, "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
