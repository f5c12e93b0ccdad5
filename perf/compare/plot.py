"""Error against bits, and against speed."""

from itertools import cycle, groupby
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from compare.chart import COLOURS, HOLLOW, MARKERS, save
from compare.entries import Measured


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
                axes.plot(x, row.nmse, marker, c=colour, label=row.entry.codec, **HOLLOW)

    by_bits.set(xlabel="bits a value on the wire", ylabel="NMSE of one allreduce on 4 nodes")
    by_bits.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    by_bits.xaxis.set_minor_formatter(NullFormatter())
    by_speed.set(xlabel="GB/s of input a core, whole call")
    by_speed.set_xlim(left=0)
    by_speed.tick_params(labelleft=False)
    save(figure, path)
