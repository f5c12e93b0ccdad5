"""What the scripts of these tests share. It knows nothing of Halved, as an unedited script would not."""

import hashlib
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn


def say(text):
    """In one write, since the ranks share their output."""
    os.write(1, f"{text}\n".encode())


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(64, 4096), nn.Tanh(), nn.Linear(4096, 64))


def inputs(count, seed):
    return torch.randn(count, 64, generator=torch.Generator().manual_seed(seed))


def loss_on(model, x):
    return (model(x) - x.flip(1)).square().mean()


def sent_bytes():
    """By the kernel's count."""
    lines = Path("/proc/net/dev").read_text().splitlines()
    return next((int(line.split()[9]) for line in lines if "eth0:" in line), 0)


def report_weights(model, group=None):
    """Checks that the replicas are equal."""
    whole = [p.full_tensor() if hasattr(p, "full_tensor") else p for p in model.parameters()]
    digest = hashlib.sha256(b"".join(p.detach().numpy().tobytes() for p in whole)).hexdigest()
    dist.all_gather_object(digests := [None] * dist.get_world_size(group), digest, group)
    assert set(digests) == {digest}
    dist.barrier(group)  # a thread of Gloo's needs the GIL to free that call's tensors
    if dist.get_rank(group) == 0:
        say(f"{len(digests)} equal replicas: {digest}")


def train(model, steps=20, group=None):
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    losses = []
    for step in range(steps):
        optimizer.zero_grad()
        losses.append(loss_on(model, inputs(64, 100 * step + dist.get_rank())))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 2
    report_weights(model, group)
