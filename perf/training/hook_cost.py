"""What Halved's hook adds to a backward pass that has one large gradient."""

from collections import Counter

import torch
import torch.distributed as dist
from torch import Tensor, nn

from training.contenders import IDLE, Contender
from training.method import HALVED, HookCost
from training.stopwatch import BackwardStopwatch

WARM_UP = 3  # past the rebuilding of DDP's buckets


class OneGradient(nn.Module):
    def __init__(self, count: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(count))

    def forward(self, gradient: Tensor) -> Tensor:
        return self.weight.dot(gradient)


class Exchange:
    def __init__(self, contender: str, gradient: Tensor) -> None:
        self.gradient = gradient
        network = OneGradient(len(gradient))
        # Waiting here keeps one rank's slower computing out of the other's time.
        network.weight.register_hook(self.meet)  # type: ignore[no-untyped-call]
        self.stopwatch = BackwardStopwatch(network)
        self.contender = Contender(contender, network, steps=0)

    @staticmethod
    def meet(_: Tensor) -> None:
        dist.barrier()

    def seconds(self) -> float:
        self.contender.model.zero_grad()
        computed, averaged = self.stopwatch.backward(self.contender.model(self.gradient))
        longest = torch.tensor(averaged - computed)
        dist.all_reduce(longest, dist.ReduceOp.MAX)
        return longest.item()


def hook_cost(mib: int, iterations: int) -> HookCost:
    torch.manual_seed(dist.get_rank())
    gradient = torch.randn((mib << 20) // 4)
    halved, idle = Exchange(HALVED, gradient), Exchange(IDLE, gradient)
    for _ in range(WARM_UP):
        halved.seconds()
        idle.seconds()
    with_halved, with_idle = [], []
    codecs: Counter[str] = Counter()
    for _ in range(iterations):
        with_halved.append(halved.seconds())
        codecs.update(halved.contender.codecs())
        with_idle.append(idle.seconds())
    return HookCost(with_halved, with_idle, dict(codecs))
