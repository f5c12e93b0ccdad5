"""One rank of the job that compare_training.py starts. It measures what the results lack."""

import argparse
import math
import os
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from statistics import mean

import halved
import torch
import torch.distributed as dist
from compare.measure import cpu

from training.hook_cost import hook_cost
from training.loop import Trainer
from training.method import CONTENDERS, PLAIN, HookCost, Pace, Plan, target
from training.models import TASKS
from training.results import Machine, Results

WARM_UP = 5  # steps, which load the kernels, rebuild DDP's buckets and get PowerSGD started


class Job:
    def __init__(self, results: Results, terminal: bool) -> None:
        self.results = results
        self.plan = results.load(Plan)
        self.terminal = terminal
        self.first = dist.get_rank() == 0

    def say(self, line: str, *, final: bool) -> None:
        """On a terminal, a line that is not final is overwritten; elsewhere it is left out."""
        if self.first and (final or self.terminal):
            clear = "\r\033[K" if self.terminal else ""
            print(clear + line, end="\n" if final else "", file=sys.stderr, flush=True)

    def progress(self, title: str, planned: int, step: int, loss: float) -> None:
        self.say(f"{title}: step {step}/{planned}, loss {loss:.4f}", final=False)

    def train(self, model: str) -> None:
        missing = [key for key in self.results.missing() if key[0] == model]
        if not missing:
            return
        data, steps = TASKS[model].data(Path(self.plan.data)), self.plan.steps[model]
        warming = Trainer((model, PLAIN, 0), data, steps)
        for step in range(WARM_UP):
            warming.step(step)
        runs, planned = self.results.runs(model), self.results.planned()
        for key in missing:
            _, contender, seed = key
            title = f"[{planned.index(key) + 1}/{len(planned)}] {model}, {contender}, seed {seed}"
            goal = math.inf if contender == PLAIN else target(runs)
            run = Trainer(key, data, steps).train(goal, partial(self.progress, title, steps))
            runs.append(run)
            if self.first:
                self.results.save(run, *key)
            ending = f"loss {run.losses[-1]:.4f} after {run.steps[-1]} steps"
            self.say(f"{title}: {ending}, {run.seconds[-1]:.1f} s", final=True)

    def pace(self, model: str) -> None:
        self.say(f"{model}, steps at {self.plan.other_rate}", final=True)
        data = TASKS[model].data(Path(self.plan.data))
        seconds = {}
        codecs: Counter[str] = Counter()
        for contender in CONTENDERS:
            trainer = Trainer((model, contender, 0), data, WARM_UP)
            times = [sum(trainer.step(step)) for step in range(WARM_UP + self.plan.iterations)]
            seconds[contender] = mean(times[WARM_UP:])
            codecs += trainer.contender.codecs()
        if self.first:
            self.results.save(Pace(seconds, dict(codecs)), model)

    def run_paces(self) -> None:
        for model in self.plan.steps:
            self.pace(model)

    def run(self) -> None:
        if self.first:
            self.results.save(Machine(cpu(), len(os.sched_getaffinity(0)), str(torch.__version__)))
        for model in self.plan.steps:
            self.train(model)
        if not self.results.has(HookCost):
            self.say(f"{self.plan.hook_mib} MiB through the hook", final=True)
            cost = hook_cost(self.plan.hook_mib, self.plan.iterations)
            if self.first:
                self.results.save(cost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("meeting", help="the URL of a new file, for Gloo's ranks to meet in")
    parser.add_argument("--terminal", action="store_true")
    parser.add_argument("--paces", action="store_true", help="only time a few steps")
    given = parser.parse_args()
    torch.set_num_threads(1)
    halved.init()
    dist.init_process_group("gloo", given.meeting, rank=halved.rank(), world_size=halved.size())
    job = Job(Results(given.results), given.terminal)
    if given.paces:
        job.run_paces()
    else:
        job.run()
    dist.destroy_process_group()
    halved.shutdown()


if __name__ == "__main__":
    main()
