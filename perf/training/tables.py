"""The results as Markdown, with the verdicts that follow from them."""

from collections import Counter
from dataclasses import dataclass
from statistics import mean, median

from compare.page import table

from training.method import (
    CODEC,
    CONTENDERS,
    HALVED,
    HOOK_ALLOWANCE,
    PHASES,
    PLAIN,
    STEP_ALLOWANCE,
    CallCost,
    HookCost,
    Run,
    StepCost,
    target,
)


def by_contender(runs: list[Run]) -> dict[str, list[Run]]:
    return {name: [run for run in runs if run.contender == name] for name in CONTENDERS}


def phase_ms(runs: list[Run]) -> list[float]:
    return [1000 * mean(run.phase_seconds[phase] for run in runs) for phase in range(len(PHASES))]


def sent_mb(runs: list[Run]) -> str:
    return f"{mean(run.sent_bytes for run in runs) / 1e6:.3g}"


@dataclass(frozen=True)
class Arrival:
    """The mean time to a loss. A run that never got there counts with all its time."""

    seconds: float
    missed: int

    @classmethod
    def of(cls, runs: list[Run], loss: float) -> "Arrival":
        times = [run.seconds_to(loss) for run in runs]
        spent = [time or run.seconds[-1] for time, run in zip(times, runs, strict=True)]
        return cls(mean(spent), times.count(None))

    def __str__(self) -> str:
        bound = f"> {self.seconds:.1f} ({self.missed} fell short)"
        return bound if self.missed else f"{self.seconds:.1f}"

    def over(self, other: "Arrival") -> str:
        if self.missed and other.missed:
            return "unknown"
        bound = "> " if self.missed else "< " if other.missed else ""
        return f"{bound}{self.seconds / other.seconds:.2f}"

    def beats(self, other: "Arrival") -> bool:
        return not self.missed and self.seconds < other.seconds


def arrivals_of(runs: list[Run]) -> dict[str, Arrival]:
    return {name: Arrival.of(group, target(runs)) for name, group in by_contender(runs).items()}


def arrival_cells(name: str, arrivals: dict[str, Arrival]) -> list[str]:
    return [str(arrivals[name]), "" if name == HALVED else arrivals[name].over(arrivals[HALVED])]


def spread_verdict(runs: list[Run]) -> str:
    plain, ours = ([run.final_loss for run in by_contender(runs)[c]] for c in (PLAIN, HALVED))
    low, high, middle = min(plain), max(plain), mean(ours)
    where = "below" if middle < low else "within" if middle <= high else "**above**"
    return (
        f"`{CODEC}`'s mean final loss, {middle:.4f}, is {where} the uncompressed runs' spread of "
        f"{low:.4f} to {high:.4f}. Runs that end above it: "
        f"{sum(not loss <= high for loss in ours)} of {len(ours)}."
    )


def race_verdict(arrivals: dict[str, Arrival]) -> str:
    ours = arrivals[HALVED]
    peers = {name: theirs for name, theirs in arrivals.items() if name != HALVED}
    lost = [name for name, theirs in peers.items() if theirs.beats(ours)]
    unsettled = [name for name in peers if name not in lost and not ours.beats(peers[name])]
    verdicts = [f"**Halved loses** to: {'; '.join(lost)}."] if lost else []
    verdicts += [f"**Undecided** against: {'; '.join(unsettled)}."] if unsettled else []
    return " ".join(verdicts) or "Halved reaches the target sooner than every peer."


def tally(codecs: dict[str, int]) -> str:
    shares = [
        (codec, count / sum(codecs.values())) for codec, count in Counter(codecs).most_common()
    ]
    return ", ".join(f"{share:.1%} {codec}" for codec, share in shares)


def what_ran(codecs: dict[str, int]) -> str:
    return f"Halved's codecs, by its statistics and as shares of the values: {tally(codecs)}."


def summary(runs: list[Run], cost: StepCost) -> str:
    """All runs of one model, with no verdict."""
    arrivals, rows = arrivals_of(runs), []
    for name, group in by_contender(runs).items():
        losses = sorted({f"{run.final_loss:.3f}" for run in group})
        spread = " to ".join(dict.fromkeys([losses[0], losses[-1]]))
        sooner = "" if name == PLAIN else arrivals[PLAIN].over(arrivals[name])
        step = f"{sum(phase_ms(group)) / 1000:.3g}"
        rows.append([name, step, sent_mb(group), spread, str(arrivals[name]), sooner])
    header = ["", "step, s", "sent a step, MB", "final loss", "to Gloo's loss, s", "times sooner"]
    return (
        f"{table(header, rows)}\nTaken in turns, a step with `{CODEC}` lasts "
        f"{median(cost.halved):.3g} s, and one with no communication {median(cost.idle):.3g} s. "
        f"The median ratio of {len(cost.idle)} pairs is {cost.ratio():.2f}.\n"
    )


def race(runs: list[Run]) -> str:
    """All runs of one model."""
    groups, arrivals = by_contender(runs), arrivals_of(runs)
    header = ["", "final loss, by seed", "time to target, s", "over Halved's", "step, ms"]
    rows = [
        [
            name,
            ", ".join(f"{run.final_loss:.4f}" for run in group),
            *arrival_cells(name, arrivals),
            f"{sum(phase_ms(group)):.1f}",
            sent_mb(group),
        ]
        for name, group in groups.items()
    ]
    codecs = sum((Counter(run.codecs) for run in groups[HALVED]), Counter[str]())
    return (
        f"{runs[0].parameters:,} parameters, {runs[0].planned_steps} steps, "
        f"and a target of {target(runs):.4f}.\n\n{table([*header, 'sent a step, MB'], rows)}\n"
        f"- {spread_verdict(runs)}\n- {race_verdict(arrivals)}\n"
        f"- {what_ran(codecs)}\n"
    )


def step_verdict(cost: StepCost) -> str:
    verdict = "meets" if cost.ratio() <= STEP_ALLOWANCE else "**misses**"
    return (
        f"- A step takes {cost.ratio():.3f} times one with no communication, which {verdict} the "
        f"target of {STEP_ALLOWANCE:.2f}.\n"
    )


def hook_overhead(hook: HookCost, call: CallCost) -> str:
    halved, idle = median(hook.halved), median(hook.idle)
    ratio = (halved - idle) / call.seconds
    rows = [
        ["DDP with Halved's hook", f"{1000 * halved:.1f}", tally(hook.codecs)],
        ["DDP with a hook that does nothing", f"{1000 * idle:.1f}", ""],
        ["the difference: the hook's cost", f"{1000 * (halved - idle):.1f}", ""],
        ["`hvd_allreduce` from C", f"{1000 * call.seconds:.1f}", call.plan],
    ]
    verdict = "meets" if ratio <= HOOK_ALLOWANCE else "**misses**"
    return (
        f"{table(['', 'median, ms', 'what ran'], rows)}\nThe hook takes {ratio:.2f} times the C "
        f"call's time, which {verdict} the target of {HOOK_ALLOWANCE:.2f}.\n"
    )
