"""One training run."""

import math
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from time import perf_counter

import torch
import torch.distributed as dist
from torch import Tensor, nn

from training.contenders import Contender
from training.data import Examples
from training.method import OVERTIME, PHASES, Run
from training.models import TASKS
from training.stopwatch import BackwardStopwatch


def loss_of(network: nn.Module, examples: Examples) -> Tensor:
    logits = network(examples.inputs)
    return nn.functional.cross_entropy(logits.flatten(end_dim=-2), examples.answers.flatten())


def learning_rate_factor(step: int, planned: int, last: float) -> float:
    """Up over a twentieth of the planned steps, then down a cosine to `last`, where it stays."""
    decay = (1 + math.cos(math.pi * min(1, step / planned))) / 2
    return min(1, 20 * (step + 1) / planned) * (last + (1 - last) * decay)


def sent_bytes() -> int:
    """What this host has put on its links, by the kernel's count."""
    devices = (line.split(":") for line in Path("/proc/net/dev").read_text().splitlines()[2:])
    return sum(int(counts.split()[8]) for name, counts in devices if name.strip() != "lo")


class Trainer:
    """The seed alone decides the first weights and the batches, whatever the contender."""

    def __init__(
        self, key: tuple[str, str, int], data: tuple[Examples, Examples], planned: int
    ) -> None:
        self.key = model, contender, seed = key
        self.task = TASKS[model]
        self.training, self.validation = data
        self.planned = planned
        torch.manual_seed(seed)
        self.network = self.task.network()
        self.order = torch.randperm(len(self.training))
        self.contender = Contender(contender, self.network, planned)
        self.stopwatch = BackwardStopwatch(self.network)
        self.optimizer = torch.optim.AdamW(self.network.parameters(), fused=True)

    def batch(self, step: int) -> Examples:
        first = (step * dist.get_world_size() + dist.get_rank()) * self.task.batch
        places = torch.arange(first, first + self.task.batch) % len(self.order)
        return self.training[self.order[places]]

    def step(self, step: int) -> list[float]:
        """The seconds of each phase."""
        start = perf_counter()
        loss = loss_of(self.contender.model, self.batch(step))
        moments = [start, perf_counter(), *self.stopwatch.backward(loss)]
        factor = learning_rate_factor(step, self.planned, self.task.last_rate)
        for group in self.optimizer.param_groups:
            group["lr"] = self.task.learning_rate * factor
        self.optimizer.step()
        self.optimizer.zero_grad()
        return [end - begin for begin, end in pairwise([*moments, perf_counter()])]

    @torch.no_grad()
    def validate(self) -> float:
        mine = self.validation[dist.get_rank() :: dist.get_world_size()]
        total = torch.zeros(())
        for first in range(0, len(mine), self.task.batch):
            part = mine[first : first + self.task.batch]
            total += loss_of(self.network, part) * len(part)
        dist.all_reduce(total)
        return total.item() / len(self.validation)

    def check_replicas(self) -> None:
        mine = nn.utils.parameters_to_vector(self.network.parameters()).detach().view(torch.int32)
        first = mine.clone()
        dist.broadcast(first, 0)
        if not torch.equal(mine, first):
            raise RuntimeError(f"{self.key}: rank {dist.get_rank()}'s weights are not rank 0's")

    def train(self, target: float, validations: int, progress: Callable[[int, float], None]) -> Run:
        """Runs the planned steps, and then overtime until the loss has been down to `target`."""
        marks = range(1, int(OVERTIME * validations) + 1)
        stops = sorted({math.ceil(mark * self.planned / validations) for mark in marks})
        first_loss = self.validate()
        phases: list[list[float]] = []
        seconds: list[float] = []
        losses: list[float] = []
        codecs: Counter[str] = Counter()
        dist.barrier()
        sent = -sent_bytes()
        for stop in stops:
            phases += [self.step(step) for step in range(len(phases), stop)]
            codecs.update(self.contender.codecs())
            seconds.append(sum(map(sum, phases)))
            losses.append(self.validate())
            progress(stop, losses[-1])
            if stop == self.planned:
                sent += sent_bytes()
            if stop >= self.planned and any(loss <= target for loss in losses):
                break
        self.check_replicas()
        return Run(
            *self.key,
            parameters=sum(parameter.numel() for parameter in self.network.parameters()),
            planned_steps=self.planned,
            first_loss=first_loss,
            steps=stops[: len(losses)],
            seconds=seconds,
            losses=losses,
            phase_seconds=[
                sum(step[phase] for step in phases[: self.planned]) / self.planned
                for phase in range(len(PHASES))
            ],
            sent_bytes=sent / self.planned,
            codecs=dict(codecs),
        )
