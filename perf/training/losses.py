"""Final losses as Markdown. Each run is set against float32's with the same seed."""

from collections import Counter
from statistics import mean

from compare.page import table

from training.method import PLAIN, Run, codec_of
from training.tables import tally

ALLOWANCES = {"q4": 0.005, "q2": 0.005, "q1": 0.02}  # as shares of float32's loss
FINE_TUNED = "distilgpt2"  # is allowed twice those shares, of what float32 gained


def runs_of(contender: str, runs: list[Run]) -> list[Run]:
    return [run for run in runs if run.contender == contender]


def yardstick(runs: list[Run]) -> float:
    """What an excess is a share of."""
    plain = runs_of(PLAIN, runs)
    if plain[0].model == FINE_TUNED:
        return mean(run.first_loss - run.final_loss for run in plain)
    return mean(run.final_loss for run in plain)


def excesses(contender: str, runs: list[Run]) -> list[float]:
    plain = {run.seed: run.final_loss for run in runs_of(PLAIN, runs)}
    return [
        (run.final_loss - plain[run.seed]) / yardstick(runs) for run in runs_of(contender, runs)
    ]


def cell(contender: str, runs: list[Run]) -> str:
    if contender == PLAIN:
        losses = [run.final_loss for run in runs_of(PLAIN, runs)]
        return f"{mean(losses):.4f} ({min(losses):.4f} to {max(losses):.4f})"
    shares = excesses(contender, runs)
    return f"{mean(shares):+.1%} ({min(shares):+.1%} to {max(shares):+.1%})"


def loss_table(models: dict[str, list[Run]]) -> str:
    contenders = dict.fromkeys(run.contender for runs in models.values() for run in runs)
    rows = [[name, *(cell(name, runs) for runs in models.values())] for name in contenders]
    return table(["", *models], rows)


def verdicts(model: str, runs: list[Run]) -> str:
    plain = [run.final_loss for run in runs_of(PLAIN, runs)]
    spread = (max(plain) - min(plain)) / yardstick(runs)
    lines = [f"### {model}, where float32's seeds span {spread:.1%}\n"]
    for name in dict.fromkeys(run.contender for run in runs):
        if not (codec := codec_of(name)):
            continue
        allowed = ALLOWANCES[codec] * (2 if model == FINE_TUNED else 1)
        excess = mean(excesses(name, runs))
        verdict = "meets" if excess <= allowed else "is within the seeds' span, but over"
        verdict = verdict if excess <= max(allowed, spread) else "**misses**"
        ran = sum((Counter(run.codecs) for run in runs_of(name, runs)), Counter[str]())
        lines.append(
            f"- {name}: {excess:+.2%} {verdict} the target of {allowed:.1%}. It ran {tally(ran)}."
        )
    return "\n".join(lines) + "\n"
