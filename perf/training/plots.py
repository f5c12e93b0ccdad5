"""Loss against steps and against time, and the phases of a step. Each model gets a panel."""

from collections.abc import Callable, Sequence
from pathlib import Path

from compare.chart import COLOURS, save
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from training.method import CONTENDERS, PHASES, Run, target
from training.tables import by_contender, phase_ms

Panel = Callable[[Axes, list[Run]], None]


def curves(axes: Axes, runs: list[Run], along: Callable[[Run], Sequence[float]]) -> None:
    """A line for each seed."""
    black, grey, blue, orange, green, _ = COLOURS
    for (name, group), colour in zip(
        by_contender(runs).items(), [black, grey, blue, green, orange], strict=True
    ):
        lines = [axes.plot(along(run), run.losses, c=colour, lw=1)[0] for run in group]
        lines[0].set_label(name)
    axes.axhline(target(runs), c=black, ls=":", lw=1, label="target")
    axes.set_ylabel("held-out loss")
    axes.set_xlim(left=0)


def by_steps(axes: Axes, runs: list[Run]) -> None:
    curves(axes, runs, lambda run: run.steps)
    axes.set_xlabel("steps")


def by_time(axes: Axes, runs: list[Run]) -> None:
    curves(axes, runs, lambda run: run.seconds)
    axes.set_xlabel("wall time, s")


def by_phase(axes: Axes, runs: list[Run]) -> None:
    times = [phase_ms(group) for group in by_contender(runs).values()]
    for index, (phase, colour) in enumerate(zip(PHASES, COLOURS[1:], strict=False)):
        before = [sum(row[:index]) for row in times]
        axes.barh(CONTENDERS, [row[index] for row in times], left=before, color=colour, label=phase)
    axes.invert_yaxis()
    axes.set_xlabel("ms a step")
    axes.label_outer()


def plot(panel: Panel, models: dict[str, list[Run]], path: Path) -> None:
    figure = Figure(figsize=(2.5 + 4.25 * len(models), 4), layout="constrained")
    for place, (model, runs) in enumerate(models.items(), start=1):
        panel(figure.add_subplot(1, len(models), place, title=model), runs)
    save(figure, path)
