#!/usr/bin/env python3
"""Fine-tune distilgpt2 under netlab, with Halved's DDP hook and with PyTorch's own, and compare.

The model has 82 million parameters, and learns from The Devil's Dictionary. Each rank's batch is 4
passages of 64 tokens, and 32 passages from the last tenth of the text validate it. The loss is
cross-entropy, in nats. AdamW's learning rate rises over the first 5% of the steps, to 0.00005. It was
not tuned for any contender. A seed fixes the batches. torchrun starts one rank on each host, which
computes on one thread. Its allocator keeps freed memory, as a GPU's does, or page faults would take a
fifth of the time. A run fails unless its replicas end with the same bits.

All contenders are DDP on Gloo. PowerSGD has error feedback, a warm start and a single bucket, and
starts after 10% of the steps, as PyTorch advises. Halved's hook uses q4 from the first step.

The target is the highest final loss of the uncompressed runs. The time to reach it is interpolated
between 12 validations, during which the clock stops. A run that falls short goes on for up to half as
many steps again; if it still does, its time is a lower bound. Bytes sent are the kernel's count for
one host. Steps with Halved are also timed in turns with steps under a hook that does nothing.

--model also offers two small networks that learn from scratch, whose rates follow a cosine down to a
tenth. The transformer predicts bytes of the same text, with 2 layers of width 128, from a rate of
0.003. The convnet sorts Fashion-MNIST, from a rate of 0.002.

--hook-mib times one large gradient from its computing to the end of the backward pass, less that time
under a hook that does nothing. It is compared with all_reduce_perf, from the folder BUILD and under
the launcher MPIRUN.

It needs a Python with halved, torch, transformers and matplotlib.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

from compare.measure import BIN, exit_with, run
from compare.page import Slot, add_write_flag
from training.job import add_flags, lab, measure_in_torch, plan_from, positive, start
from training.method import CODEC, CONTENDERS, HALVED, HOSTS, CallCost, HookCost, Plan, StepCost
from training.results import Machine, Results
from training.tables import hook_overhead, race, step_verdict, summary


def measure_in_c(plan: Plan) -> CallCost:
    size = f"{plan.hook_mib}M"
    flags = ["-b", size, "-e", size, "-o", "avg", "-n", plan.iterations, "--codec", CODEC]
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "results.json"
        run(
            *lab(plan.rates[HALVED]),
            BIN / "all_reduce_perf",
            "--compare",
            "-J",
            output,
            *flags,
            settings={},
        )
        standing = json.loads(output.read_text())["comparisons"][-1]
    return CallCost(standing["time"] / 1e6, standing["plan"])


def overview(results: Results) -> str:
    """What the manual shows."""
    plan, machine = results.load(Plan), results.load(Machine)
    tables = [summary(results.runs(model), results.load(StepCost, model)) for model in plan.steps]
    return "\n".join(tables) + (
        "\n"
        f"{HOSTS} emulated hosts on {plan.rates[HALVED]} links, with PyTorch {machine.torch}.\n"
        f"They share {machine.cores} cores of: {machine.cpu}.\n"
    )


def details(results: Results) -> str:
    plan = results.load(Plan)
    sections = {
        model: race(results.runs(model)) + step_verdict(results.load(StepCost, model))
        for model in plan.steps
    }
    if plan.hook_mib:
        sections[f"{plan.hook_mib} MiB through the hook"] = hook_overhead(
            results.load(HookCost), results.load(CallCost)
        )
    return "".join(f"\n### {title}\n\n{text}" for title, text in sections.items())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_write_flag(
        parser, "put more plots among the results, and the summary into training.md there"
    )
    plan = add_flags(parser, "training", "distilgpt2", seeds=1)
    plan.add_argument("--rate", default="1gbit", help="of each host's link (1gbit)")
    plan.add_argument("--hook-mib", type=positive, help="also time one gradient of this size")
    plan.add_argument("--iters", type=positive, default=20, help="of the timings in turns (20)")
    return parser.parse_args()


def compare(given: argparse.Namespace) -> None:
    if given.write:  # what can go wrong here should do so before the measuring
        from training.plots import by_phase, by_steps, by_time, plot

        slot = Slot(given.write / "training.md", "perf/compare_training.py")
    plan = plan_from(given, dict.fromkeys(CONTENDERS, given.rate), ["distilgpt2"])
    results = start(
        given, replace(plan, is_race=True, hook_mib=given.hook_mib, iterations=given.iters)
    )
    plan = results.load(Plan)
    if results.missing(plan.rates[HALVED]) or (plan.hook_mib and not results.has(HookCost)):
        measure_in_torch(results, plan.rates[HALVED])
    if plan.hook_mib and not results.has(CallCost):
        results.save(measure_in_c(plan))
    text = overview(results)
    print(text + details(results), end="")
    if given.write:
        models = {model: results.runs(model) for model in plan.steps}
        slot.fill(f"![Held-out loss against wall time](training-time.svg)\n\n{text}")
        plot(by_time, models, given.write / "training-time.svg")
        plot(by_steps, models, results.folder / "training-steps.svg")
        plot(by_phase, models, results.folder / "training-phases.svg")


if __name__ == "__main__":
    exit_with(lambda: compare(parse_arguments()))
