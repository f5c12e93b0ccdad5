"""A small run whose hook's state release 1.0.0 saved in 1.0.0/, when this was run on it:

HVD_SELECTIVE=0 mpirun -np 2 python tests/python/stored.py
"""

from pathlib import Path

import halved
import torch
from halved.torch import register
from replicas import replicated, started
from torch import nn

FOLDER = Path(__file__).with_name("1.0.0")
STEPS = 3
MOMENTUM = 0.5
CODECS = {"kernel": "topk:0.25", "vector": f"onebit,momentum={MOMENTUM}", "matrix": "powersgd:1"}


class Weights(nn.Module):
    """Each parameter's gradient is what `forward` is given for it."""

    def __init__(self):
        super().__init__()
        self.kernel = nn.Parameter(torch.zeros(4, 8, 3, 2).to(memory_format=torch.channels_last))
        self.vector = nn.Parameter(torch.zeros(300))
        self.matrix = nn.Parameter(torch.zeros(12, 20))

    def forward(self, gradients):
        return sum((each * gradients[name]).sum() for name, each in self.named_parameters())


def gradients_of(rank, step):
    return {
        name: (torch.arange(each.numel()).square() * (rank + 2 * step + 1) % 17 - 8.0).view(
            each.shape
        )
        for name, each in Weights().named_parameters()
    }


def averaged(model, gradients):
    model.zero_grad()
    model(gradients).backward()
    return {name: each.grad.clone() for name, each in model.module.named_parameters()}


def hooked():
    model = replicated(Weights())
    return model, register(model, CODECS, name="stored")


@started()
def save():
    model, hook = hooked()
    rank = halved.rank()
    results = [averaged(model, gradients_of(rank, step)) for step in range(STEPS)]
    facts = {
        "delivered": {name: sum(each[name] for each in results) for name in CODECS},
        "norms": {name: halved.stats_of(f"stored/{name}").residual_norm for name in CODECS},
    }
    torch.save({"hook": hook.state_dict(), **facts}, FOLDER / f"rank{rank}.pt")
    halved.state.save(FOLDER / "all.state")
    everyones = hook.state_dict(all_ranks=True)
    if rank == 0:
        torch.save(everyones, FOLDER / "all_ranks.pt")


if __name__ == "__main__":
    save()
