"""torch.distributed on the backend "halved"."""

import os
import tempfile
import time
from datetime import timedelta

import halved
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from halved.torch.tensors import tensors
from interrupts import go, interrupted
from pytest import raises
from replicas import (
    Net,
    assert_identical_everywhere,
    assert_rounding_apart,
    backward,
    flat,
    interrupt_backward,
    loss,
    mean_gradient,
    replicated,
    started,
)
from torch.distributed import ReduceOp
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer


def of(rank, *shape):
    """Whole numbers, so that the order of adding does not matter."""
    return torch.randint(1, 9, shape, generator=torch.Generator().manual_seed(rank))


def every_collective():
    rank, size = dist.get_rank(), dist.get_world_size()
    root = size - 1
    results = {}

    def blanks(*shape):
        return [torch.zeros(shape, dtype=torch.long) for _ in range(size)]

    for op in ("SUM", "PRODUCT", "MIN", "MAX", "BAND", "BOR", "BXOR"):
        dist.all_reduce(results.setdefault(op, of(rank, 3, 5)), getattr(ReduceOp, op))
    dist.broadcast(results.setdefault("broadcast", of(rank, 7)), root)
    dist.reduce(reduced := of(rank, 7), root)
    dist.all_gather(results.setdefault("all_gather", blanks(2, 3)), of(rank, 2, 3))
    dist.all_gather_single(results.setdefault("gather single", of(0, size * 2, 3)), of(rank, 2, 3))
    dist.reduce_scatter_single(results.setdefault("scatter single", of(0, 2)), of(rank, size * 2))
    dist.reduce_scatter_single(
        results.setdefault("xor", of(0, 2)), of(rank, size * 2), ReduceOp.BXOR
    )
    dist.reduce_scatter(results.setdefault("reduce_scatter", of(0, 4)), list(of(rank, size, 4)))
    dist.gather(of(rank, 4), gathered := blanks(4) if rank == root else None, root)
    parts = list(of(9, size, 4)) if rank == root else None
    dist.scatter(results.setdefault("scatter", of(0, 4)), parts, root)
    dist.all_to_all_single(results.setdefault("even", of(0, size, 2)), of(rank, size, 2))
    leaving, arriving = [to + 1 for to in range(size)], [rank + 1] * size
    uneven = results.setdefault("uneven", of(0, sum(arriving), 2))
    dist.all_to_all_single(uneven, of(rank, sum(leaving), 2), arriving, leaving)
    after, before = (rank + 1) % size, (rank - 1) % size
    ring = [
        (dist.isend, of(rank, 3), after),
        (dist.irecv, results.setdefault("ring", of(0, 3)), before),
    ]
    for work in dist.batch_isend_irecv([dist.P2POp(*each) for each in ring]):
        work.wait()
    if rank == 0:
        dist.send(of(5, 4), root, tag=7)
    elif rank == root:
        assert dist.recv(results.setdefault("recv", of(0, 4)), tag=7) == 0
    dist.monitored_barrier(timeout=timedelta(seconds=60))
    dist.all_reduce(sparse := (of(rank, 6, 2) // 6).float().to_sparse(1))
    results["sparse"] = sparse.to_dense()
    if rank == root:
        results |= {"reduce": reduced, "gather": gathered}
    return results


def test_collectives_equal_gloos():
    with started("gloo"):
        theirs = every_collective()
    with started():
        assert dist.get_backend() == "halved"
        assert (dist.get_rank(), dist.get_world_size()) == (halved.rank(), halved.size())
        assert os.environ["LOCAL_RANK"] == str(halved.local_rank())
        torch.testing.assert_close(every_collective(), theirs, rtol=0, atol=0)


@started()
def test_what_gloo_lacks():
    rank, size = halved.rank(), halved.size()
    dist.all_reduce(mean := torch.tensor(2.0 * rank, dtype=torch.bfloat16), ReduceOp.AVG)
    assert mean == size - 1
    outputs = [torch.zeros(r + 1, dtype=torch.long) for r in range(size)]
    dist.all_gather(outputs, of(rank, rank + 1))
    assert torch.equal(flat(outputs), flat(of(r, r + 1) for r in range(size)))
    dist.all_to_all(outputs, [of(rank + 10 * to, rank + 1) for to in range(size)])
    assert torch.equal(flat(outputs), flat(of(r + 10 * rank, r + 1) for r in range(size)))
    dist.reduce_scatter(outputs[rank], [of(rank, to + 1) for to in range(size)])
    assert torch.equal(outputs[rank], sum(of(r, rank + 1) for r in range(size)))
    whole = torch.zeros(3, size, dtype=torch.long)
    dist.all_gather_single(whole.t(), of(rank, 1, 3))
    assert torch.equal(whole.t(), torch.cat([of(r, 1, 3) for r in range(size)]))


@started()
def test_premul_sum_takes_each_ranks_own_factor():
    rank, size = halved.rank(), halved.size()
    op, wanted = ReduceOp.PREMUL_SUM(rank + 0.5), sum(r + 0.5 for r in range(size))
    dist.all_reduce(total := torch.ones(3), op)
    dist.reduce_scatter_single(share := torch.zeros(2), given := torch.ones(2 * size), op)
    dist.reduce_scatter(part := torch.zeros(rank + 1), [torch.ones(r + 1) for r in range(size)], op)
    assert (flat([total, share, part]) == wanted).all() and (given == 1).all()


@started()
def test_a_monitored_barrier_names_who_is_missing():
    group = dist.new_group()
    if halved.rank() == 0:
        with raises(RuntimeError, match="Rank 1 failed to pass"):
            dist.monitored_barrier(group, timedelta(seconds=0.2))


@started()
def test_async_save():
    folder = [tempfile.mkdtemp() if halved.rank() == 0 else None]
    dist.broadcast_object_list(folder)
    for index, group in enumerate([None, dist.new_group(), dist.new_group(backend="gloo")]):
        saved, loaded, path = {"w": of(index, 8)}, {"w": of(9, 8)}, f"{folder[0]}/{index}"
        dcp.async_save(saved, checkpoint_id=path, process_group=group).result()
        dcp.load(loaded, checkpoint_id=path)
        torch.testing.assert_close(loaded, saved)


@started()
def test_objects():
    rank, size = halved.rank(), halved.size()
    dist.all_gather_object(gathered := [None] * size, "x" * rank)
    assert gathered == ["x" * r for r in range(size)]
    dist.broadcast_object_list(sent := [{"from": rank}], size - 1)
    assert sent == [{"from": size - 1}]
    dist.scatter_object_list(mine := [None], gathered, 0)
    assert mine == ["x" * rank]


@started()
def test_work_and_futures():
    values = [torch.full((5000,), float(i)) for i in range(8)]
    works = [dist.all_reduce(each, async_op=True) for each in values]
    doubled = works[0].get_future().then(lambda done: done.value()[0] + 2)
    dist.barrier()
    assert all(work.is_completed() for work in works)
    assert [each[-1] for each in values] == [i * halved.size() for i in range(8)]
    assert doubled.wait()[0] == 2


@started()
def test_waiting_outside_inference_mode():
    with torch.inference_mode():
        outputs = [torch.zeros(1) for _ in range(halved.size())]
        work = dist.all_gather(outputs, torch.ones(1) * halved.rank(), async_op=True)
    assert work.wait() and flat(outputs).tolist() == list(range(halved.size()))


@started()
def test_calls_in_callbacks_keep_their_order():
    def follow_up(_):
        time.sleep(0.05 * halved.rank())
        dist.all_reduce(torch.ones(2))

    first = dist.all_reduce(torch.ones(1), async_op=True).get_future().then(follow_up)
    time.sleep(0.02)
    dist.all_reduce(last := torch.ones(3))
    first.wait()
    assert (last == halved.size()).all()


@started()
def test_errors_leave_it_usable():
    with raises(halved.MismatchError, match="rank"):
        dist.all_reduce(torch.ones(5 + halved.rank()))
    dist.barrier()
    if halved.rank() > 0:
        go()
    work = dist.all_reduce(total := torch.ones(1), async_op=True)
    if halved.rank() == 0:
        with raises(dist.DistBackendError, match="still waiting"):
            work.wait(timedelta(seconds=0.1))
        with interrupted():
            work.wait()
        go()
    assert work.wait() and total == halved.size()


def test_ranks_other_than_mpis_are_refused():
    with raises(halved.StateError, match="rank 0 of 1, but MPI"):
        dist.init_process_group("halved", store=dist.HashStore(), rank=0, world_size=1)
    with started():
        assert dist.get_world_size() == halved.size()


@started()
def test_subgroups():
    ends = [0, halved.size() - 1]
    group = dist.new_group(ends)
    if halved.rank() in ends:
        dist.broadcast(value := torch.tensor(halved.rank()), ends[1], group)
        assert value == ends[1]
        assert_rounding_apart(backward(replicated(process_group=group), 0), mean_gradient(0, ends))


@started()
def test_a_subgroup_has_the_backend_and_the_order_that_it_asks_for():
    calls = halved.stats().calls
    dist.all_reduce(torch.ones(1), group=(gloo := dist.new_group(backend="gloo")))
    assert dist.get_backend(gloo) == "gloo" and not hasattr(gloo, "process_set")
    assert halved.stats().calls == calls
    backwards = list(range(halved.size()))[::-1]
    group = dist.new_group(backwards, sort_ranks=False)
    dist.all_gather_single(seen := of(0, halved.size()), torch.tensor([halved.rank()]), group)
    assert seen.tolist() == backwards


def test_only_its_members_need_make_a_subgroup():
    ends = [0, halved.size() - 1]
    for default in "halved", "gloo":
        with started(default):
            if halved.rank() in ends:
                group = dist.new_group(ends, backend="halved", use_local_synchronization=True)
                calls = halved.stats_of(process_set=group.process_set).calls
                dist.all_reduce(total := torch.tensor(halved.rank() + 1), group=group)
                assert total == 1 + halved.size()
                assert halved.stats_of(process_set=group.process_set).calls == calls + 1
    # Sets that all ranks add still have one number on all.
    number = halved.add_process_set([0])
    assert (tensors.allgather(torch.tensor([number])) == number).all()
    halved.remove_process_set(number)


@started()
def test_a_subgroups_set_serves_again_once_all_have_destroyed_it():
    first, second = dist.new_group(), dist.new_group()
    dist.destroy_process_group(first)
    if halved.rank() == 0:
        dist.destroy_process_group(second)
    third, fourth = dist.new_group(), dist.new_group()
    assert first.process_set == third.process_set
    assert len({each.process_set for each in (second, third, fourth)}) == 3
    for group in third, fourth:
        dist.all_reduce(total := torch.ones(1), group=group)
        assert total == halved.size()


@started()
def test_a_groups_own_methods_take_single_tensors():
    group, rank, size, calls = dist.group.WORLD, halved.rank(), halved.size(), halved.stats().calls
    most, total, sent = (torch.tensor([rank + 1]) for _ in range(3))
    group.allreduce(most, op=ReduceOp.MAX).wait()
    group.reduce(total, 0).wait()
    group.broadcast(sent, root=1).wait()
    group.allgather(parts := [of(0, 1) for _ in range(size)], torch.tensor([rank])).wait()
    assert (most, sent, flat(parts).tolist()) == (size, 2, list(range(size)))
    assert rank or total == size * (size + 1) // 2
    assert halved.stats().calls == calls + 3  # PyTorch hands this form of reduce to Gloo


@started()
def test_ddp_without_a_hook_is_exact():
    model = replicated()
    for step in range(3):
        assert_rounding_apart(backward(model, step), mean_gradient(step, range(halved.size())))


@started()
def test_pytorchs_own_hooks():
    exact = mean_gradient(0, range(halved.size()))
    low_rank = powerSGD_hook.PowerSGDState(None, 16, start_powerSGD_iter=2)
    for state, hook, most in [
        (None, default_hooks.fp16_compress_hook, 0.002),
        (None, dist.BuiltinCommHookType.FP16_COMPRESS, 0.002),
        (low_rank, powerSGD_hook.powerSGD_hook, 0.5),
    ]:
        model = replicated()
        if callable(hook):
            model.register_comm_hook(state, hook)
        else:
            model._register_builtin_comm_hook(hook)
        for _ in range(3):
            result = backward(model, 0)
        assert 1e-5 < (result - exact).norm() / exact.norm() < most
        assert_identical_everywhere(result)


@started()
def test_a_sharded_optimizer():
    weights = []
    for make in (
        lambda parameters: torch.optim.Adam(parameters),
        lambda parameters: ZeroRedundancyOptimizer(parameters, torch.optim.Adam),
    ):
        model = replicated()
        optimizer = make(list(model.parameters()))
        for step in range(3):
            optimizer.zero_grad()
            loss(model, step).backward()
            optimizer.step()
        weights.append(flat(model.parameters()))
    assert_rounding_apart(*weights)


@started()
def test_fsdp():
    model = fully_shard(Net(), mesh=init_device_mesh("cpu", (halved.size(),)))
    loss(model, 0).backward()
    whole = flat(parameter.grad.full_tensor() for parameter in model.parameters())
    assert_rounding_apart(whole, mean_gradient(0, range(halved.size())))


@started()
def test_ctrl_c_in_backward():
    interrupt_backward(replicated())
