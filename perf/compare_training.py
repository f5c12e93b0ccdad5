#!/usr/bin/env python3
"""Train two networks under netlab, with Halved's DDP hook and with PyTorch's own, and compare.

The transformer predicts bytes, with 2 layers of width 128, 4 heads and 64 bytes of context. Each
rank's batch is 8 passages, and 256 passages from the last tenth of the text validate it. The convnet
has 3 x 3 convolutions of 32 and 64 filters, each with pooling, and then 128 hidden units. Each rank's
batch is 32 images, and the first 2,000 test images validate it.

The loss is cross-entropy, in nats. AdamW's learning rate rises over the first 5% of the steps, to
0.003 for the transformer and 0.002 for the convnet, and then follows a cosine down to a tenth. It was
not tuned for any contender. A seed fixes the first weights and the batches. Each rank computes on
one thread, and a run fails unless its replicas end with the same bits.

All contenders are DDP on Gloo. PowerSGD has error feedback, a warm start and a single bucket, and
starts after 10% of the steps, as PyTorch advises. Halved's hook uses q4 from the first step.

The target is the highest final loss of the uncompressed runs. The time to reach it is interpolated
between 12 validations, during which the clock stops. A run that falls short goes on for up to half as
many steps again; if it still does, its time is a lower bound. Bytes sent are the kernel's count for
one host. Estimated times take the same runs' steps at the pace measured on the other link.

The hook's cost is the time from one large gradient being computed to the end of the backward pass,
less that time under a hook that does nothing. It is compared with all_reduce_perf.

It needs a Python with halved, torch and matplotlib. BUILD names the build folder, and MPIRUN the
launcher.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from compare.measure import BIN, TOP, Failure, exit_with, run
from compare.page import Slot, add_write_flag
from training.method import CODEC, DATA_FILES, HOSTS, STEPS, CallCost, HookCost, Pace, Plan
from training.results import Machine, Results
from training.tables import estimated_race, hook_overhead, race, summary


def lab(rate: str) -> list[str]:
    return [str(TOP / "perf/netlab"), "--hosts", str(HOSTS), "--rate", rate, "--"]


def check_ready(plan: Plan) -> None:
    for module in "torch", "halved":
        if not find_spec(module):
            raise Failure(f"{sys.executable} lacks the package {module}")
    if not (BIN / "all_reduce_perf").exists():
        raise Failure(f"{BIN} lacks all_reduce_perf: run make")
    for package in (DATA_FILES[model] for model in plan.steps):
        for path in (Path(plan.data, path) for path in package.paths):
            if not path.exists():
                raise Failure(f"{path} is missing: install Debian's package {package.name}")


def measure_in_torch(results: Results, rate: str, *flags: str) -> None:
    search = filter(None, [str(TOP / "perf"), os.environ.get("PYTHONPATH")])
    # Hooks compute on Gloo's threads too, which torch.set_num_threads need not reach.
    settings = {"PYTHONPATH": os.pathsep.join(search), "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        rank = [sys.executable, "-m", "training", str(results.folder), f"file://{folder}/gloo"]
        rank += ["--terminal"] if sys.stderr.isatty() else []
        job = subprocess.run([*lab(rate), *rank, *flags], env=os.environ | settings, check=False)
    if job.returncode:
        raise Failure("the job failed; --resume goes on from the runs that it finished")


def measure_in_c(plan: Plan) -> CallCost:
    size = f"{plan.hook_mib}M"
    flags = ["-b", size, "-e", size, "-o", "avg", "-n", plan.iterations, "--codec", CODEC]
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "results.json"
        run(
            *lab(plan.rate), BIN / "all_reduce_perf", "--compare", "-J", output, *flags, settings={}
        )
        standing = json.loads(output.read_text())["comparisons"][-1]
    return CallCost(standing["time"] / 1e6, standing["plan"])


def start(given: argparse.Namespace) -> Results:
    results = Results(given.results.resolve())
    if given.resume:
        if not results.has(Plan):
            raise Failure(f"{results.folder} holds no results to resume")
        return results
    if results.has(Plan):
        raise Failure(f"{results.folder} holds results: remove it, or use --resume or --results")
    steps = {model: given.steps or STEPS[model] for model in given.model or STEPS}
    data = str(given.data.resolve())
    plan = Plan(given.rate, given.other_rate, steps, given.seeds, data, given.hook_mib, given.iters)
    check_ready(plan)
    results.folder.mkdir(parents=True, exist_ok=True)
    results.save(plan)
    return results


def overview(results: Results) -> str:
    """What the manual shows."""
    plan, machine = results.load(Plan), results.load(Machine)
    return (
        f"{summary({model: results.runs(model) for model in plan.steps})}\n"
        f"{HOSTS} emulated hosts on {plan.rate} links, with PyTorch {machine.torch}.\n"
        f"They share {machine.cores} cores of: {machine.cpu}.\n"
    )


def details(results: Results) -> str:
    plan = results.load(Plan)
    sections = {f"The {model}": race(results.runs(model)) for model in plan.steps}
    for model in plan.steps:
        sections[f"The {model} at {plan.other_rate}, estimated"] = estimated_race(
            results.runs(model), results.load(Pace, model)
        )
    sections[f"{plan.hook_mib} MiB through the hook"] = hook_overhead(
        results.load(HookCost), results.load(CallCost)
    )
    return "".join(f"\n### {title}\n\n{text}" for title, text in sections.items())


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_write_flag(
        parser, "put more plots among the results, and the summary into training.md there"
    )
    parser.add_argument(
        "--results",
        type=Path,
        default=BIN.parent / "training",
        metavar="FOLDER",
        help="where each run is saved as it ends (build/training)",
    )
    parser.add_argument(
        "--resume",
        action="store_true",
        help="measure only what the results lack, if anything, and report them all",
    )
    plan = parser.add_argument_group("the plan, which --resume takes from the results instead")
    plan.add_argument("--rate", default="1gbit", help="of each host's link (1gbit)")
    plan.add_argument("--other-rate", default="200mbit", help="for the estimates (200mbit)")
    plan.add_argument("--model", action="append", choices=STEPS, help="may be repeated (both)")
    plan.add_argument("--steps", type=positive, help=f"({', '.join(map(str, STEPS.values()))})")
    plan.add_argument("--seeds", type=positive, default=3, help="how many, from 1 up (3)")
    plan.add_argument("--data", type=Path, default="/usr/share", help="(/usr/share)")
    plan.add_argument("--hook-mib", type=positive, default=64, help="the large gradient (64)")
    plan.add_argument("--iters", type=positive, default=20, help="of the short timings (20)")
    return parser.parse_args()


def compare(given: argparse.Namespace) -> None:
    if given.write:  # what can go wrong here should do so before the measuring
        from training.plots import by_phase, by_steps, by_time, plot

        slot = Slot(given.write / "training.md", "perf/compare_training.py")
    results = start(given)
    plan = results.load(Plan)
    if results.missing() or not results.has(HookCost):
        measure_in_torch(results, plan.rate)
    if not results.has(CallCost):
        results.save(measure_in_c(plan))
    if not all(results.has(Pace, model) for model in plan.steps):
        measure_in_torch(results, plan.other_rate, "--paces")
    text = overview(results)
    print(text + details(results), end="")
    if given.write:
        models = {model: results.runs(model) for model in plan.steps}
        slot.fill(f"![Validation loss against wall time](training-time.svg)\n\n{text}")
        plot(by_time, models, given.write / "training-time.svg")
        plot(by_steps, models, results.folder / "training-steps.svg")
        plot(by_phase, models, results.folder / "training-phases.svg")


if __name__ == "__main__":
    exit_with(lambda: compare(parse_arguments()))
