"""Starts training jobs under netlab, and has the flags that the two comparisons share."""

import argparse
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from compare.measure import BIN, TOP, Failure

from training.method import DATA_FILES, HOSTS, PRETRAINED, STEPS, Plan
from training.results import Results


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


def measure_in_torch(results: Results, rate: str) -> None:
    if "distilgpt2" in results.load(Plan).steps:  # the hosts have no route out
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
    rank = ["-m", "training", str(results.folder), rate, *["--terminal"] * sys.stderr.isatty()]
    if subprocess.call([*lab(rate, "--no-mpi"), *torchrun, *rank], env=os.environ | settings):
        raise Failure("the job failed; --resume goes on from the runs that it finished")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def add_flags(
    parser: argparse.ArgumentParser, folder: str, models: str, seeds: int
) -> argparse._ArgumentGroup:
    """Returns the group of the flags that make the plan."""
    parser.add_argument(
        "--results",
        type=Path,
        default=BIN.parent / folder,
        metavar="FOLDER",
        help=f"where each run is saved as it ends (build/{folder})",
    )
    parser.add_argument(
        "--resume",
        action="store_true",
        help="measure only what the results lack, if anything, and report them all",
    )
    plan = parser.add_argument_group("the plan, which --resume takes from the results instead")
    plan.add_argument("--model", action="append", choices=STEPS, help=f"may be repeated ({models})")
    plan.add_argument("--steps", type=positive, help=f"({', '.join(map(str, STEPS.values()))})")
    plan.add_argument(
        "--seeds", type=positive, default=seeds, help=f"how many, from 1 up ({seeds})"
    )
    plan.add_argument("--data", type=Path, default="/usr/share", help="(/usr/share)")
    return plan


def plan_from(given: argparse.Namespace, rates: dict[str, str], models: list[str]) -> Plan:
    steps = {model: given.steps or STEPS[model] for model in given.model or models}
    return Plan(rates, steps, given.seeds, str(given.data.resolve()))


def start(given: argparse.Namespace, plan: Plan) -> Results:
    results = Results(given.results.resolve())
    if given.resume:
        if not results.has(Plan):
            raise Failure(f"{results.folder} holds no results to resume")
        return results
    if results.has(Plan):
        raise Failure(f"{results.folder} holds results: remove it, or use --resume or --results")
    check_ready(plan)
    results.folder.mkdir(parents=True, exist_ok=True)
    results.save(plan)
    return results
