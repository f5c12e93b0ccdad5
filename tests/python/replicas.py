"""What the tests of the backend and the hook share."""

import contextlib
import copy
import os
import sys

import halved
import torch
import torch.distributed as dist
from halved.torch.tensors import tensors
from interrupts import go, interrupted
from torch import nn
from torch.nn.parallel import DistributedDataParallel


@contextlib.contextmanager
def started(backend="halved", **options):
    before, excepthook = dict(os.environ), sys.excepthook
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group(backend, **options)
    yield
    dist.barrier()
    dist.destroy_process_group()
    sys.excepthook = excepthook
    os.environ.clear()
    os.environ.update(before)


class Net(nn.Module):
    """Its layers run in another order than they were made, so DDP's new buckets differ."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.middle = nn.Linear(128, 128)
        self.last = nn.Linear(128, 8)
        self.side = nn.Linear(128, 128)
        self.first = nn.Linear(64, 128)

    def forward(self, x, side=True):
        x = self.middle(self.first(x).tanh()).tanh()
        return self.last(self.side(x) if side else x)


def replicated(module=None, **options):
    options.setdefault("bucket_cap_mb", 0.02)
    return DistributedDataParallel(copy.deepcopy(module) if module else Net(), **options)


def loss(model, step, rank=None, **more):
    seed = 1000 * step + (halved.rank() if rank is None else rank)
    x = torch.randn(16, 64, generator=torch.Generator().manual_seed(seed))
    x = x.to(next(model.parameters()).dtype)
    return (model(x, **more) - x[:, :8]).square().mean()


def flat(values):
    return torch.cat([each.detach().reshape(-1) for each in values])


def gradients(model):
    return flat(torch.zeros_like(p) if p.grad is None else p.grad for p in model.parameters())


def backward(model, step, **more):
    model.zero_grad()
    loss(model, step, **more).backward()
    return gradients(model)


def interrupt_backward(model):
    """Ctrl-C must end it on rank 0, before the other ranks have started theirs."""
    pending = loss(model, 0)
    if halved.rank() == 0:
        with interrupted():
            pending.backward()
    go()
    if halved.rank() > 0:
        pending.backward()


def train(model, steps):
    """Plain gradient descent. Gives the weights."""
    for step in steps:
        backward(model, step)
        with torch.no_grad():
            for parameter in model.parameters():
                parameter -= 0.2 * parameter.grad
    return flat(model.parameters())


def mean_gradient(step, ranks):
    """Worked out on this rank alone."""
    return torch.stack([backward(Net(), step, rank=rank) for rank in ranks]).mean(0)


def assert_rounding_apart(ours, theirs):
    assert theirs.abs().max() > 0
    assert (ours - theirs).abs().max() <= 4 * torch.finfo(theirs.dtype).eps * theirs.abs().max()


def assert_identical_everywhere(tensor):
    everyones = tensors.allgather(tensor.view(torch.uint8).unsqueeze(0))
    assert (everyones == everyones[0]).all()
