"""Gradients through Horovod's collectives, and SyncBatchNorm, which is made of them."""

import halved.torch as hvd
import torch
from horovod_support import everyones, mine, of_rank, outer_ranks, same
from pytest import raises
from torch import nn
from torch.testing import assert_close


def leaf(*shape):
    return mine(*shape, salt=1).requires_grad_()


def test_allreduce():
    for keywords, wanted in [
        ({}, everyones(4).mean(0)),
        ({"op": hvd.Sum, "prescale_factor": 2, "postscale_factor": 3}, 6 * everyones(4).sum(0)),
        ({"compression": hvd.Compression.fp16}, everyones(4).mean(0)),
    ]:
        given = leaf(4)
        hvd.allreduce(given, name="forward", **keywords).backward(mine(4))
        assert_close(given.grad, wanted)
    with torch.no_grad():
        assert not hvd.allreduce(given).requires_grad


def test_a_group_with_unused_and_integer_members():
    used, unused = leaf(4), leaf(2)
    results = hvd.grouped_allreduce([used, unused, mine(3, dtype=torch.int64)], op=hvd.Sum)
    results[0].mul_(2).backward(mine(4))
    same([used.grad, unused.grad], [2 * everyones(4).sum(0), torch.zeros(2)])


def test_second_derivatives():
    given = leaf(3)
    total = hvd.allreduce(given, op=hvd.Sum)
    (first,) = torch.autograd.grad((total**2).sum(), given, create_graph=True)
    same(first.detach(), 2 * hvd.size() * everyones(3, salt=1).sum(0))
    first.sum().backward()
    same(given.grad, torch.full((3,), 2.0 * hvd.size() ** 2))


def test_allgather():
    rank, rows = hvd.rank(), [each + 1 for each in range(hvd.size())]
    wanted = everyones(sum(rows), 2).mean(0).split(rows)[rank]
    for call in hvd.allgather, lambda given: hvd.grouped_allgather([leaf(1), given])[1]:
        given = leaf(rows[rank], 2)
        call(given).backward(mine(sum(rows), 2))
        assert_close(given.grad, wanted)


def test_broadcast():
    given = leaf(4)
    hvd.broadcast(given, 1).backward(mine(4))
    assert_close(given.grad, everyones(4).mean(0) * (hvd.rank() == 1))


def test_alltoall():
    """Each row is weighted by the rank that it reaches."""
    rank, size = hvd.rank(), hvd.size()
    splits = torch.arange(size) + rank
    given = leaf(int(splits.sum()))
    (hvd.alltoall(given, splits)[0] * rank).sum().backward()
    same(given.grad, torch.arange(size).float().repeat_interleave(splits))
    given = leaf(size)
    (hvd.alltoall(given) * rank).sum().backward()
    same(given.grad, torch.arange(size).float())


def test_reducescatter():
    rows = [len(share) for share in torch.empty(5).tensor_split(hvd.size())]
    whole = torch.cat([of_rank(rank, count, 2) for rank, count in enumerate(rows)])
    given = leaf(5, 2)
    hvd.reducescatter(given).backward(mine(rows[hvd.rank()], 2))
    same(given.grad, whole)
    given = leaf(5, 2)
    (result,) = hvd.grouped_reducescatter([given], op=hvd.Sum, postscale_factor=0.5)
    result.backward(mine(rows[hvd.rank()], 2))
    same(given.grad, whole * hvd.size() / 2)


def test_in_a_process_set():
    with outer_ranks() as outer:
        if outer.included():
            given, root = leaf(4), outer.ranks[-1]
            hvd.broadcast(given, root, process_set=outer).backward(mine(4))
            same(given.grad, everyones(4)[outer.ranks].mean(0) * (hvd.rank() == root))


# ---- SyncBatchNorm ------------------------------------------------------------------------------


def compare_with_one_batch(counts, offset=0, tolerance=1e-5, **keywords):
    """Plain batch normalisation of all ranks' batches, in float64, is the reference."""
    torch.manual_seed(1)
    ours, plain = hvd.SyncBatchNorm(3, **keywords), nn.BatchNorm2d(3, **keywords)
    for parameter in plain.parameters():
        nn.init.normal_(parameter)
    ours.load_state_dict(plain.state_dict())
    plain.double()

    def check(actual, wanted):
        assert_close(actual, wanted, rtol=tolerance, atol=tolerance, check_dtype=False)

    def my_part(tensor):
        return tensor.detach().split(counts)[hvd.rank()].float()

    for training in True, True, False:
        batch = (torch.randn(sum(counts), 3, 2, 2) + offset).double().requires_grad_()
        weights = torch.randn(batch.shape)
        own = my_part(batch).requires_grad_()
        result, wanted = ours.train(training)(own), plain.train(training)(batch)
        result.backward(my_part(weights))
        wanted.backward(weights.double())
        check(result, my_part(wanted))
        check(own.grad, my_part(batch.grad))
        check(ours.state_dict(), plain.state_dict())
        if training:
            for parameter, reference in zip(ours.parameters(), plain.parameters(), strict=True):
                check(hvd.allreduce(parameter.grad, op=hvd.Sum), reference.grad)


def test_sync_batch_norm_equals_one_large_batch():
    counts = [2 + rank for rank in range(hvd.size())]
    for keywords in {}, {"momentum": None}, {"affine": False}, {"track_running_stats": False}:
        compare_with_one_batch(counts, **keywords)


def test_sync_batch_norm_with_an_empty_batch():
    compare_with_one_batch([3 * rank for rank in range(hvd.size())])


def test_sync_batch_norm_keeps_a_small_variance_of_a_large_mean():
    compare_with_one_batch([4] * hvd.size(), offset=1000, tolerance=2e-3)


def test_sync_batch_norm_keeps_the_type_and_refuses_bad_batches():
    norm = hvd.SyncBatchNorm(3)
    assert norm(mine(4, 3, dtype=torch.bfloat16)).dtype == torch.bfloat16
    with raises(ValueError, match="shape"):
        norm(mine(3))
    with raises(ValueError, match="more than one value"):
        norm(mine(int(hvd.rank() == 0), 3))
