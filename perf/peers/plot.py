"""A panel of times for each cluster, with the error beside each."""

from pathlib import Path

from compare.chart import COLOURS, write
from matplotlib.figure import Figure

from peers.method import CLUSTERS, CODECS
from peers.tables import Races, error, label, middle


def plot(races: Races, title: str, path: Path) -> None:
    figure = Figure(figsize=(1.5 + 2.3 * len(races), 3.6), layout="constrained")
    figure.suptitle(title, fontsize=10)
    panels = figure.subplots(1, len(races), sharey=True, squeeze=False)[0]
    for axes, (cluster, each) in zip(panels, races.items(), strict=True):
        race = middle(each)
        bars = axes.barh(
            [label(name, quote="") for name in race],
            [standing.ms for standing in race.values()],
            color=[COLOURS[2 if name in CODECS else 1] for name in race],
        )
        notes = [f"{s.ms:.0f}, {'bypassed' if s.bypassed else error(s)}" for s in race.values()]
        axes.bar_label(bars, notes, padding=3, fontsize=8)
        axes.set_title(CLUSTERS[cluster].title, fontsize=10)
        axes.set(xlabel="ms", xlim=(0, 1.7 * max(s.ms for s in race.values())))
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    write(figure, path)
