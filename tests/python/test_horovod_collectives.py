"""Horovod's collectives, in all their forms."""

import json
import tempfile
import time
from pathlib import Path

import halved
import halved.torch as hvd
import torch
from horovod_support import (
    assert_identical_on_all_ranks,
    everyones,
    mine,
    of_rank,
    outer_ranks,
    same,
)
from interrupts import interrupted
from pytest import raises
from torch.testing import assert_close

FLOATS = torch.float16, torch.bfloat16, torch.float32, torch.float64
INTEGERS = torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64
SHAPES = [(3,), (4, 2), (5, 1, 2)]


def my_share(whole):
    return whole.tensor_split(hvd.size())[hvd.rank()]


def test_questions_about_the_job():
    assert hvd.is_initialized() and hvd.mpi_enabled() and hvd.mpi_built()
    assert hvd.mpi_threads_supported()
    assert not (hvd.gloo_enabled() or hvd.ddl_built() or hvd.ccl_built() or hvd.rocm_built())
    assert hvd.allgather_object(hvd.rank()) == list(range(hvd.size()))
    assert hvd.local_size() * hvd.cross_size() == hvd.size()
    assert hvd.cross_rank() * hvd.local_size() + hvd.local_rank() == hvd.rank()
    with raises(AttributeError, match="keeps its ranks"):
        _ = hvd.elastic


def test_allreduce_of_every_type_and_op():
    for dtype in FLOATS + INTEGERS:
        given, every = mine(5, 3, dtype=dtype), everyones(5, 3, dtype=torch.float64)
        wanted = {
            hvd.Sum: every.sum(0),
            hvd.Min: every.amin(0),
            hvd.Max: every.amax(0),
            hvd.Product: every.prod(0),
            hvd.Average: every.mean(0),
        }
        for op, result in wanted.items():
            assert_close(hvd.allreduce(given, op=op), result.to(dtype))
        same(given, mine(5, 3, dtype=dtype))


def test_the_default_is_an_average_and_the_old_flag_works():
    assert_close(hvd.allreduce(mine(4)), everyones(4).mean(0))
    assert_close(hvd.allreduce(mine(4), True, "positional"), everyones(4).mean(0))
    same(hvd.allreduce(mine(4), average=False), everyones(4).sum(0))
    with raises(ValueError, match="not both"):
        hvd.allreduce(mine(4), average=True, op=hvd.Sum)


def test_scalars_empty_tensors_and_views():
    same(hvd.allreduce(mine(), op=hvd.Sum), everyones().sum())
    assert hvd.allreduce(torch.empty(0, 3)).shape == (0, 3)
    whole, wanted = mine(4, 6), mine(4, 6)
    hvd.allreduce_(whole[:, ::2], op=hvd.Sum)
    wanted[:, ::2] = everyones(4, 6).sum(0)[:, ::2]
    same(whole, wanted)


def test_scale_factors():
    for dtype in torch.float32, torch.int32:
        for before, after in (0.5, 3), (0, 1), (1, 0):
            scaled = (everyones(9) * before).to(dtype)
            result = hvd.allreduce_(
                mine(9, dtype=dtype), op=hvd.Sum, prescale_factor=before, postscale_factor=after
            )
            same(result, (scaled.sum(0) * after).to(dtype))


def test_adasum_adds_what_is_orthogonal_and_averages_what_is_parallel():
    assert_close(
        hvd.allreduce(torch.eye(hvd.size())[hvd.rank()], op=hvd.Adasum), torch.ones(hvd.size())
    )
    assert_close(hvd.allreduce(of_rank(0, 7), op=hvd.Adasum), of_rank(0, 7))


def test_in_place_and_asynchronous_allreduce():
    total, given = everyones(6).sum(0), mine(6)
    same(hvd.synchronize(hvd.allreduce_async(given, op=hvd.Sum)), total)
    same(given, mine(6))
    assert hvd.synchronize(hvd.allreduce_async_(given, op=hvd.Sum)) is given
    same(given, total)
    parameter = torch.nn.Parameter(mine(6))
    assert hvd.allreduce_(parameter, op=hvd.Sum) is parameter
    same(parameter.data, total)


def test_named_calls_match_in_any_order():
    order = range(8) if hvd.rank() else reversed(range(8))
    handles = {n: hvd.allreduce_async(mine(n + 1), name=f"t{n}", op=hvd.Sum) for n in order}
    for n, handle in handles.items():
        same(hvd.synchronize(handle), everyones(n + 1).sum(0))


def test_poll_tells_whether_the_others_have_come():
    if hvd.rank() == 0:
        handle = hvd.allreduce_async(mine(2), name="late", op=hvd.Sum)
        assert not hvd.poll(handle)
    hvd.barrier()
    if hvd.rank() != 0:
        handle = hvd.allreduce_async(mine(2), name="late", op=hvd.Sum)
    while not hvd.poll(handle):
        time.sleep(0.001)
    same(hvd.synchronize(handle), everyones(2).sum(0))
    assert hvd.synchronize(handle) is None


def test_a_handle_outlasts_ctrl_c():
    if hvd.rank() == 0:
        handle = hvd.allreduce_async(mine(2), name="late", op=hvd.Sum)
        with interrupted():
            hvd.synchronize(handle)
    hvd.barrier()
    if hvd.rank() != 0:
        handle = hvd.allreduce_async(mine(2), name="late", op=hvd.Sum)
    same(hvd.synchronize(handle), everyones(2).sum(0))


def test_kinds_of_call_may_share_a_name():
    handles = [
        hvd.allreduce_async(mine(6), name="x", op=hvd.Sum),
        hvd.allgather_async(mine(6), name="x"),
        hvd.broadcast_async(mine(6), 1, name="x"),
        hvd.reducescatter_async(mine(6), name="x", op=hvd.Sum),
    ]
    every = everyones(6)
    wanted = [every.sum(0), every.flatten(), every[1], my_share(every.sum(0))]
    same([hvd.synchronize(handle) for handle in handles], wanted)


def test_grouped_allreduce():
    kinds = list(zip(SHAPES, [torch.float32, torch.int64, torch.float16], strict=True))
    wanted = [everyones(*shape).sum(0).to(dtype) for shape, dtype in kinds]
    for call, is_async, in_place in [
        (hvd.grouped_allreduce, False, False),
        (hvd.grouped_allreduce_, False, True),
        (hvd.grouped_allreduce_async, True, False),
        (hvd.grouped_allreduce_async_, True, True),
    ]:
        given = [mine(*shape, dtype=dtype) for shape, dtype in kinds]
        before = [tensor.clone() for tensor in given]
        results = call(given, name="group", op=hvd.Sum)
        same(hvd.synchronize(results) if is_async else results, wanted)
        same(given, wanted if in_place else before)


def test_a_refused_group_leaves_no_name_taken():
    with raises(TypeError, match="expected a tensor"):
        hvd.grouped_allreduce([mine(2), "text"], name="group")
    for call in hvd.grouped_allreduce, hvd.grouped_allgather, hvd.grouped_reducescatter:
        with raises(TypeError, match="not one tensor"):
            call(mine(2, 2))
    same(hvd.grouped_allreduce([mine(2)], name="group", op=hvd.Sum), [everyones(2).sum(0)])


def test_what_one_rank_refuses_fails_on_all():
    odd = hvd.rank() == 1
    for call in (
        lambda: hvd.allreduce(None if odd else mine(2), prescale_factor=2),
        lambda: hvd.grouped_allreduce([None if odd else mine(2), mine(2)]),
        lambda: hvd.grouped_allreduce([None if odd else mine(2), mine(2)], name="group"),
        lambda: hvd.broadcast(mine(2), 99 if odd else 0),
        lambda: hvd.alltoall(mine(hvd.size()), torch.ones(hvd.size()).to(float if odd else int)),
        lambda: hvd.broadcast_object((each for each in "no pickle takes this"), 1),
    ):
        with raises(Exception, match=None if odd else "rank 1 refused"):
            call()
        for name in None, "group":
            same(hvd.grouped_allreduce([mine(3)], False, name), [everyones(3).sum(0)])


def test_a_factor_of_zero_multiplies_by_zero():
    for dtype in torch.float32, torch.bfloat16, torch.complex64, torch.int32:
        given = mine(2 * hvd.size(), dtype=dtype)
        for factor in {"prescale_factor": 0}, {"postscale_factor": 0.0}:
            same(hvd.allreduce(given, op=hvd.Sum, **factor), torch.zeros_like(given))
            same(hvd.reducescatter(given, op=hvd.Sum, **factor), torch.zeros_like(given[:2]))


def test_allgather_of_uneven_rows():
    for dtype in torch.float32, torch.int8, torch.bool:
        given = mine(hvd.rank(), 2, dtype=dtype)
        wanted = torch.cat([of_rank(rank, rank, 2, dtype=dtype) for rank in range(hvd.size())])
        same(hvd.allgather(given), wanted)
        same(hvd.synchronize(hvd.allgather_async(given)), wanted)
        both = [wanted, everyones(3).flatten()]
        same(hvd.grouped_allgather([given, mine(3)], "pair"), both)
        same(hvd.synchronize(hvd.grouped_allgather_async([given, mine(3)])), both)


def test_broadcast_from_every_root():
    for root in range(hvd.size()):
        wanted, given = of_rank(root, 3, 2), mine(3, 2)
        same(hvd.broadcast(given, root), wanted)
        same(hvd.synchronize(hvd.broadcast_async(given, root)), wanted)
        same(given, mine(3, 2))
        assert hvd.broadcast_(given, root) is given
        other = mine(3, 2)
        assert hvd.synchronize(hvd.broadcast_async_(other, root)) is other
        same([given, other], [wanted, wanted])
    with raises(ValueError, match="not in"):
        hvd.broadcast(mine(1), hvd.size())


def test_alltoall():
    rank, size = hvd.rank(), hvd.size()
    same(hvd.alltoall(mine(2 * size)), everyones(2 * size)[:, 2 * rank : 2 * rank + 2].flatten())

    splits = [rank + to for to in range(size)]
    given = torch.cat([torch.full((rank + to, 2), 10 * rank + to) for to in range(size)])
    rows = torch.cat([torch.full((rank + by, 2), 10 * by + rank) for by in range(size)])
    wanted = rows, torch.tensor(splits, dtype=torch.int32)
    same(hvd.alltoall(given, splits), wanted)
    same(hvd.synchronize(hvd.alltoall_async(given, wanted[1])), wanted)
    for bad in [1] * (size + 1), [-1] * size, [99] * size, torch.ones(size):
        with raises(ValueError, match="splits"):
            hvd.alltoall(given, bad)


def test_reducescatter():
    given = [mine(*shape) for shape in SHAPES]
    sums = [my_share(everyones(*shape).sum(0)) for shape in SHAPES]
    means = [total / hvd.size() for total in sums]
    assert_close(hvd.reducescatter(given[2]), means[2])
    same(hvd.synchronize(hvd.reducescatter_async(given[1], op=hvd.Sum)), sums[1])
    assert_close(hvd.grouped_reducescatter(given), means)
    handle = hvd.grouped_reducescatter_async(
        given, op=hvd.Sum, prescale_factor=0.5, postscale_factor=6
    )
    same(hvd.synchronize(handle), [3 * total for total in sums])


def test_sparse_allreduce():
    def sparse(rank):
        """Rank 0 has no entries."""
        return (of_rank(rank, 6, 2) * (of_rank(rank, 6, 1) > 2) * rank).to_sparse(1)

    total = sum(sparse(rank).to_dense() for rank in range(hvd.size()))
    assert total.any()
    for op, wanted in (hvd.Sum, total), (hvd.Average, total / hvd.size()):
        result = hvd.sparse_allreduce_async(sparse(hvd.rank()), "sparse", op)()
        assert result.is_sparse
        assert_close(result.to_dense(), wanted)
    with raises(ValueError, match="COO"):
        hvd.sparse_allreduce_async(total, "dense", hvd.Sum)


def test_disagreement_raises_horovods_error_and_the_job_goes_on():
    odd = hvd.rank() == 1
    for call in (
        lambda: hvd.allreduce(mine(3 + odd)),
        lambda: hvd.allreduce(mine(2, 3).view((3, 2) if odd else (2, 3))),
        lambda: hvd.allreduce(mine(3, dtype=torch.int32 if odd else torch.float32)),
        lambda: hvd.grouped_allreduce([mine(3 + odd), mine(2)], name="group"),
        lambda: hvd.allgather(mine(2, 3 + odd)),
        lambda: hvd.broadcast(mine(2), int(odd)),
    ):
        with raises(hvd.HorovodInternalError):
            call()
        same(hvd.grouped_allreduce([mine(2)] * 2, False, "group"), [everyones(2).sum(0)] * 2)


def test_a_name_in_flight_is_a_value_error():
    handle = hvd.allreduce_async(mine(2), name="twice", op=hvd.Sum)
    with raises(ValueError, match="twice"):
        hvd.allreduce_async(mine(2), name="twice")
    same(hvd.synchronize(handle), everyones(2).sum(0))


def test_codecs():
    generator = torch.Generator().manual_seed(1)
    every = torch.randn(hvd.size(), 1 << 14, generator=generator)
    for compression, codec, least, most in [
        (hvd.Compression.none, "none", 0, 1e-6),
        (hvd.Compression.fp16, "fp16", 1e-5, 1e-3),
        (hvd.Compression.bf16, "bf16", 1e-3, 1e-2),
        (hvd.Compression.q4, "q4", 0.05, 0.2),
        ("q8", "q8", 1e-3, 0.02),
    ]:
        result = hvd.allreduce(every[hvd.rank()], name="coded", compression=compression)
        assert halved.stats_of("coded").codec == codec
        assert least <= (result - every.mean(0)).norm() / every.mean(0).norm() < most
        assert_identical_on_all_ranks([result])
    with raises(ValueError, match="q44"):
        hvd.allreduce(mine(2), compression="q44")
    with raises(TypeError, match="compressor"):
        hvd.allreduce(mine(2), compression=4)


def test_a_scripts_own_compressor():
    class Truncating:
        @staticmethod
        def compress(tensor):
            return tensor.int(), tensor.dtype

        @staticmethod
        def decompress(tensor, ctx):
            return tensor.to(ctx)

    given = mine(5) + 0.75
    same(hvd.allreduce(given, op=hvd.Sum, compression=Truncating), everyones(5).sum(0))
    hvd.allreduce_(given, op=hvd.Sum, compression=Truncating)
    same(given, everyones(5).sum(0))
    half, context = hvd.Compression.fp16.compress(given)
    assert half.dtype == torch.float16
    same(hvd.Compression.fp16.decompress(half, context), given)


def test_process_sets():
    assert hvd.global_process_set.ranks == list(range(hvd.size()))
    assert not hvd.remove_process_set(hvd.global_process_set)
    with outer_ranks() as outer:
        members, last = outer.ranks, hvd.size() - 1
        assert outer.size() == len(members) and outer.included() == (hvd.rank() in members)
        with raises(ValueError, match="already"):
            hvd.add_process_set(members)
        if outer.included():
            assert members[outer.rank()] == hvd.rank()
            every = everyones(2)[members]
            same(hvd.allreduce(mine(2), process_set=outer), every.mean(0))
            same(hvd.allgather(mine(2), process_set=outer), every.flatten())
            same(hvd.broadcast(mine(2), last, process_set=outer), every[-1])
            share = every.mean(0).tensor_split(len(members))[outer.rank()]
            same(hvd.reducescatter(mine(2), process_set=outer), share)
            columns = every.tensor_split(len(members), 1)[outer.rank()]
            same(hvd.alltoall(mine(2), process_set=outer), columns.flatten())
            assert hvd.broadcast_object(hvd.rank(), last, process_set=outer) == last
            hvd.barrier(outer)
        else:
            with raises(ValueError, match="process set"):
                hvd.allreduce(mine(2), process_set=outer)
    assert outer.process_set_id is outer.size() is outer.rank() is None
    assert not hvd.remove_process_set(outer)
    with raises(ValueError, match="removed"):
        hvd.allreduce(mine(2), process_set=outer)
    for bad in [0, hvd.size()], [0, 0], [0.5]:
        with raises(ValueError):
            hvd.add_process_set(bad)


def test_joined_ranks_add_zeros():
    for name in None, "uneven":
        for step in range(hvd.rank() + 1):
            wanted = everyones(3)[step:].sum(0) / hvd.size()
            assert_close(hvd.allreduce(mine(3), name=name), wanted)
        assert hvd.join() == hvd.size() - 1
        same(hvd.allgather(mine(3)), everyones(3).flatten())


def test_timeline():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        hvd.start_timeline(path, mark_cycles=True)
        hvd.allreduce(mine(2), name="traced")
        hvd.stop_timeline()
        assert path.exists() == (hvd.rank() == 0)
        if path.exists():
            assert "traced" in str(json.loads(path.read_text()))
