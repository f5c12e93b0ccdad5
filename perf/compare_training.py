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
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from compare.measure import BIN, TOP, Failure, exit_with, run
from compare.page import Slot, add_write_flag
from training.method import (
    CODEC,
    DATA_FILES,
    HOSTS,
    PRETRAINED,
    STEPS,
    CallCost,
    HookCost,
    Plan,
    StepCost,
)
from training.results import Machine, Results
from training.tables import hook_overhead, race, step_verdict, summary


def lab(rate: str, *flags: str) -> list[str]:
    return [str(TOP / "perf/netlab"), "--hosts", str(HOSTS), "--rate", rate, *flags, "--"]


def check_ready(plan: Plan) -> None:
    for module in "torch", "halved", *["transformers"] * ("distilgpt2" in plan.steps):
        if not find_spec(module):
            raise Failure(f"{sys.executable} lacks the package {module}")
    if plan.hook_mib and not (BIN / "all_reduce_perf").exists():
        raise Failure(f"{BIN} lacks all_reduce_perf: run make")
    for package in (DATA_FILES[model] for model in plan.steps):
        for path in (Path(plan.data, path) for path in package.paths):
            if not path.exists():
                raise Failure(f"{path} is missing: install Debian's package {package.name}")


def measure_in_torch(results: Results, plan: Plan) -> None:
    if "distilgpt2" in plan.steps:  # the hosts have no route out
        from huggingface_hub import snapshot_download

        snapshot_download(PRETRAINED, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    search = filter(None, [str(TOP / "perf"), os.environ.get("PYTHONPATH")])
    settings = {
        "PYTHONPATH": os.pathsep.join(search),
        "OMP_NUM_THREADS": "1",  # hooks compute on Gloo's threads too
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
        "HF_HUB_OFFLINE": "1",
        "TORCH_CPP_LOG_LEVEL": "ERROR",
    }
    torchrun = ["sh", "-c", 'PET_NODE_RANK=$NODE_RANK exec "$@"', "-", sys.executable]
    torchrun += ["-m", "torch.distributed.run", f"--nnodes={HOSTS}", "--master-addr=host0"]
    rank = ["-m", "training", str(results.folder), *["--terminal"] * sys.stderr.isatty()]
    if subprocess.call([*lab(plan.rate, "--no-mpi"), *torchrun, *rank], env=os.environ | settings):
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
    steps = {model: given.steps or STEPS[model] for model in given.model or ["distilgpt2"]}
    data = str(given.data.resolve())
    plan = Plan(given.rate, steps, given.seeds, data, given.hook_mib, given.iters)
    check_ready(plan)
    results.folder.mkdir(parents=True, exist_ok=True)
    results.save(plan)
    return results


def overview(results: Results) -> str:
    """What the manual shows."""
    plan, machine = results.load(Plan), results.load(Machine)
    tables = [summary(results.runs(model), results.load(StepCost, model)) for model in plan.steps]
    return "\n".join(tables) + (
        "\n"
        f"{HOSTS} emulated hosts on {plan.rate} links, with PyTorch {machine.torch}.\n"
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
    plan.add_argument(
        "--model", action="append", choices=STEPS, help="may be repeated (distilgpt2)"
    )
    plan.add_argument("--steps", type=positive, help=f"({', '.join(map(str, STEPS.values()))})")
    plan.add_argument("--seeds", type=positive, default=1, help="how many, from 1 up (1)")
    plan.add_argument("--data", type=Path, default="/usr/share", help="(/usr/share)")
    plan.add_argument("--hook-mib", type=positive, help="also time one gradient of this size")
    plan.add_argument("--iters", type=positive, default=20, help="of the timings in turns (20)")
    return parser.parse_args()


def compare(given: argparse.Namespace) -> None:
    if given.write:  # what can go wrong here should do so before the measuring
        from training.plots import by_phase, by_steps, by_time, plot

        slot = Slot(given.write / "training.md", "perf/compare_training.py")
    results = start(given)
    plan = results.load(Plan)
    if results.missing() or (plan.hook_mib and not results.has(HookCost)):
        measure_in_torch(results, plan)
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
