"""What the tests of the Horovod interface share. Each rank can compute every rank's data."""

import contextlib
import warnings

import halved.torch as hvd
import torch
from torch import nn


def of_rank(rank, *shape, dtype=torch.float32, salt=0):
    """Small whole numbers, whose sums are exact in every type."""
    generator = torch.Generator().manual_seed(1000 * salt + rank)
    return torch.randint(1, 5, shape, generator=generator).to(dtype)


def mine(*shape, **keywords):
    return of_rank(hvd.rank(), *shape, **keywords)


def everyones(*shape, **keywords):
    return torch.stack([of_rank(rank, *shape, **keywords) for rank in range(hvd.size())])


def same(actual, wanted):
    torch.testing.assert_close(actual, wanted, rtol=0, atol=0)


def assert_identical_on_all_ranks(tensors):
    flat = torch.cat([tensor.detach().flatten() for tensor in tensors]).view(torch.uint8)
    assert all(torch.equal(theirs, flat) for theirs in hvd.allgather(flat[None]))


@contextlib.contextmanager
def outer_ranks():
    """A process set that lacks rank 0 or rank 1, so that places in it differ from ranks."""
    added = hvd.add_process_set({0, hvd.size() - 1} if hvd.size() > 2 else [1])
    yield added
    assert hvd.remove_process_set(added)


@contextlib.contextmanager
def warnings_given():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        texts = []
        yield texts
    texts += [str(each.message) for each in caught]


# ---- A small training run ------------------------------------------------------------------------


def network(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 1))


def loss_of(model, rank, step):
    """No two columns are alike, since `topk` would break the tie by the call's name."""
    inputs = (of_rank(rank, 4, 16, salt=step) - 2.5) * torch.linspace(0.9, 1.1, 16)
    return (model(inputs) - inputs[:, :1]).square().mean()


def sgd(model):
    return torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)


def distributed(model, make=sgd, **keywords):
    return hvd.DistributedOptimizer(make(model), model.named_parameters(), **keywords)


def train(model, optimizer, losses, steps=3):
    """`losses` gives those of one step."""
    for step in range(steps):
        optimizer.zero_grad()
        for loss in losses(model, step):
            loss.backward()
        optimizer.step()
    return list(model.parameters())


def own_loss(model, step):
    yield loss_of(model, hvd.rank(), step)


def mean_loss(model, step):
    yield sum(loss_of(model, rank, step) for rank in range(hvd.size())) / hvd.size()
