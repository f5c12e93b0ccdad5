#!/usr/bin/env python3
"""Train three networks with q4, q2 and q1, and compare their held-out losses with float32's.

The networks, their data and their settings are those of compare_training.py, whose --help describes
them. All contenders take the same steps, and a seed gives them the same first weights and batches.
Halved has its default settings, so a slower link makes it encode with more care. The others' links
are not shaped.

q2 is allowed to end 0.5% above float32's mean loss, and q1 2%. In the fine-tune, where the loss moves
little, that is 1% and 4% of what float32 gained. The range of float32's seeds is allowed instead,
where that is more.

It needs a Python with halved, torch and transformers.
"""

import argparse

from compare.measure import exit_with
from compare.page import Slot, add_write_flag
from training.job import add_flags, measure_in_torch, plan_from, start
from training.losses import ALLOWANCES, loss_table, verdicts
from training.method import PLAIN, POWERSGD, STEPS, Plan


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_write_flag(parser, "put the table into training.md there")
    plan = add_flags(parser, "losses", "all", seeds=3)
    plan.add_argument("--rate", default="1gbit", help="of each host's link, for Halved (1gbit)")
    return parser.parse_args()


def compare(given: argparse.Namespace) -> None:
    slot = given.write and Slot(given.write / "training.md", "perf/compare_losses.py")
    rates = dict.fromkeys([PLAIN, next(iter(POWERSGD))], "none")
    rates |= {f"Halved, {codec}, {given.rate}": given.rate for codec in ALLOWANCES}
    results = start(given, plan_from(given, rates, list(STEPS)))
    plan = results.load(Plan)
    for rate in dict.fromkeys(plan.rates.values()):
        if results.missing(rate):
            measure_in_torch(results, rate)
    models = {model: results.runs(model) for model in plan.steps}
    text = loss_table(models)
    print(text, *(verdicts(model, runs) for model, runs in models.items()), sep="\n")
    if slot:
        slot.fill(text)


if __name__ == "__main__":
    exit_with(lambda: compare(parse_arguments()))
