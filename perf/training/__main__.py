"""One rank of the job that job.py starts. It measures what the results lack
for its link."""

import argparse
import gc
import logging
import math
import os
import sys
from functools import partial
from itertools import product
from pathlib import Path

import halved
import torch
import torch.distributed as dist
from compare.measure import cpu

from training.contenders import IDLE
from training.hook_cost import hook_cost
from training.loop import Trainer
from training.method import HALVED, PLAIN, VALIDATIONS, HookCost, Plan, StepCost, target
from training.models import TASKS
from training.results import Machine, Results

WARM_UP = 3  # steps, which load the kernels and rebuild DDP's buckets


class Job:
    def __init__(self, results: Results, rate: str, terminal: bool) -> None:
        self.rate = rate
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
        missing = [key for key in self.results.missing(self.rate) if key[0] == model]
        if not missing:
            return
        data, steps = TASKS[model].data(Path(self.plan.data)), self.plan.steps[model]
        runs, planned = self.results.runs(model), self.results.planned()
        for key in missing:
            _, contender, seed = key
            title = f"[{planned.index(key) + 1}/{len(planned)}] {model}, {contender}, seed {seed}"
            gc.collect()  # the last run's model
            goal = math.inf if contender == PLAIN else target(runs)
            progress = partial(self.progress, title, steps)
            validations = VALIDATIONS if self.plan.is_race else 1
            run = Trainer(key, data, steps).train(goal, validations, progress)
            runs.append(run)
            if self.first:
                self.results.save(run, *key)
            ending = f"loss {run.losses[-1]:.4f} after {run.steps[-1]} steps"
            self.say(f"{title}: {ending}, {run.seconds[-1]:.1f} s", final=True)

    def time_steps(self, model: str) -> None:
        self.say(f"{model}, steps in turns", final=True)
        data = TASKS[model].data(Path(self.plan.data))
        trainers = [Trainer((model, name, 0), data, WARM_UP) for name in (HALVED, IDLE)]
        seconds = torch.zeros(WARM_UP + self.plan.iterations, len(trainers))
        for step, (turn, trainer) in product(range(len(seconds)), enumerate(trainers)):
            dist.barrier()
            seconds[step, turn] = sum(trainer.step(step))
        dist.all_reduce(seconds, dist.ReduceOp.MAX)
        if self.first:
            self.results.save(StepCost(*seconds[WARM_UP:].T.tolist()), model)

    def run(self) -> None:
        if self.first:
            self.results.save(Machine(cpu(), len(os.sched_getaffinity(0)), str(torch.__version__)))
        for model in self.plan.steps:
            if self.plan.is_race and not self.results.has(StepCost, model):
                self.time_steps(model)
            self.train(model)
        if self.plan.hook_mib and not self.results.has(HookCost):
            self.say(f"{self.plan.hook_mib} MiB through the hook", final=True)
            cost = hook_cost(self.plan.hook_mib, self.plan.iterations)
            if self.first:
                self.results.save(cost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("rate")
    parser.add_argument("--terminal", action="store_true")
    given = parser.parse_args()
    torch.set_num_threads(1)
    logging.getLogger("halved").setLevel(logging.WARNING)
    dist.init_process_group("gloo")
    halved.init()
    Job(Results(given.results), given.rate, given.terminal).run()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
