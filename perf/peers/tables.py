"""The comparison as text. Each cluster has several races."""

from collections.abc import Callable
from statistics import median, median_low

from compare.page import table

from peers.method import (
    CLUSTERS,
    CODECS,
    EXACT,
    GLOO_16,
    TARGETS,
    Race,
    Standing,
    Target,
    best_ms,
)

Races = dict[str, list[Race]]


def middle(races: list[Race]) -> Race:
    """Each contender's standing in the race where its time was the median."""

    def of(name: str) -> Standing:
        ms = median_low(race[name].ms for race in races)
        return next(race[name] for race in races if race[name].ms == ms)

    return {name: of(name) for name in races[0]}


def label(name: str, quote: str = "`") -> str:
    return f"Halved, {quote}{name}{quote}" if name in CODECS else name


def error(standing: Standing) -> str:
    return "exact" if standing.nmse < EXACT else f"{standing.nmse:.0e}".replace("e-0", "e-")


def lead(races: list[Race], rival_ms: Callable[[Race], float]) -> str:
    if any(race["q4"].bypassed for race in races):
        return "bypassed"
    return f"{median(rival_ms(race) / race['q4'].ms for race in races):.1f}×"


def times(races: Races) -> str:
    def cell(standing: Standing) -> str:
        return f"**{standing.ms:.3g}**" if standing.ms < 100 else f"**{standing.ms:.0f}**"

    columns = [middle(each) for each in races.values()]
    rows = [
        [
            label(name),
            *(
                f"{cell(race[name])} ({race[name].cpu_ms:.0f}), "
                + ("bypassed" if race[name].bypassed else error(race[name]))
                for race in columns
            ),
        ]
        for name in columns[0]
    ]
    best_rivals = {"float32": best_ms, "float16": lambda race: race[GLOO_16].ms}
    rows += [
        [
            f"`q4` over the best {kind} peer",
            *(lead(each, rivals) for each in races.values()),
        ]
        for kind, rivals in best_rivals.items()
    ]
    return table(["**ms** (CPU ms), NMSE", *(CLUSTERS[name].title for name in races)], rows)


def verdicts(races: Races, size: int) -> tuple[str, int]:
    """The table, and how many targets are missed."""

    def row(target: Target) -> list[str]:
        ratios = [target.ratio(race, size) for race in races[target.cluster]]
        figure = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        return [
            CLUSTERS[target.cluster].title,
            f"`{target.codec}`",
            target.rival,
            figure,
            f"{target.least:g}",
            "met" if median(ratios) >= target.least else "**missed**",
        ]

    rows = [row(target) for target in TARGETS if target.cluster in races]
    header = ["cluster", "codec", "against", "speed-up", "target", ""]
    return table(header, rows), sum(each[-1] != "met" for each in rows)
