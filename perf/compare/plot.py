"""Error against bits, and against speed."""

from itertools import cycle, groupby
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from compare.entries import Measured

COLOURS = ["#000000", "#999999", "#0072b2", "#d55e00", "#009e73", "#cc79a7"]
MARKERS = "osD^vP"


def plot(rows: list[Measured], path: Path) -> None:
    """A log scale has no place for an exact codec, so that is left out."""
    rows = [row for row in rows if row.entry.codec != "lossless"]
    figure = Figure(figsize=(11, 5.6), layout="constrained")
    by_bits = figure.add_subplot(1, 2, 1, xscale="log", yscale="log")
    by_speed = figure.add_subplot(1, 2, 2, sharey=by_bits)
    families = groupby(rows, key=lambda row: row.entry.family)
    for (family, grouped), colour in zip(families, cycle(COLOURS)):
        members = list(grouped)
        if family == "q":
            by_bits.plot([m.bits for m in members], [m.nmse for m in members], c=colour, lw=0.8)
        for row, marker in zip(members, cycle(MARKERS)):
            for axes, x in (by_bits, row.bits), (by_speed, row.call_speed):
                # Hollow, since some codecs coincide.
                axes.plot(x, row.nmse, marker, c=colour, mfc="none", mew=1.4, label=row.entry.codec)

    by_bits.set(xlabel="bits a value on the wire", ylabel="NMSE of one allreduce on 4 nodes")
    by_bits.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    by_bits.xaxis.set_minor_formatter(NullFormatter())
    by_speed.set(xlabel="GB/s of input a core, whole call")
    by_speed.set_xlim(left=0)
    by_speed.tick_params(labelleft=False)
    for axes in by_bits, by_speed:
        axes.grid(color="#e4e4e4")
        axes.set_axisbelow(True)
    by_speed.legend(
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        fontsize=9,
    )
    # The same figures then give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "codecs", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
