"""hvd.init and hvd.shutdown on three ranks, in TAP. Only under mpi4py can they be repeated.

HVD_CODEC must be q4.
"""

import importlib
import importlib.util

import halved
import halved.torch as hvd
import torch
from pytest import raises

MPI = importlib.util.find_spec("mpi4py") and importlib.import_module("mpi4py.MPI")


def gathered(number, process_set=hvd.global_process_set):
    return hvd.allgather(torch.tensor([number]), process_set=process_set).tolist()


def check_not_running():
    assert not hvd.is_initialized() and hvd.mpi_built()
    for call in hvd.rank, hvd.local_size, hvd.join, lambda: hvd.allreduce(torch.ones(1)):
        with raises(ValueError, match="hvd.init"):
            call()


def check_codec_from_environment():
    for compression, codec in (hvd.Compression.none, "q4"), (hvd.Compression.exact, "none"):
        hvd.allreduce(torch.randn(4096), compression=compression)
        assert halved.stats().codec == codec
        plain = torch.optim.SGD([weight := torch.ones(4096, requires_grad=True)], 1)
        optimizer = hvd.DistributedOptimizer(plain, compression=compression)
        weight.sum().backward()
        optimizer.step()
        assert ("halved" in optimizer.state_dict()) == (codec != "none")
    hvd.SyncBatchNorm(512)(torch.randn(2, 512))
    assert halved.stats().codec == "none"


def sets_given_to_init():
    """Gives the rank."""
    check_not_running()
    with raises(ValueError, match="dynamic"):
        hvd.init(process_sets="static")
    evens, twin, odds = (hvd.ProcessSet(ranks) for ranks in ([0, 2], [2, 0], [1]))
    hvd.init(process_sets=[evens, twin, odds])
    hvd.init(process_sets="dynamic")
    rank = hvd.rank()
    assert gathered(rank, odds if rank == 1 else twin) == ([1] if rank == 1 else [0, 2])
    check_codec_from_environment()
    hvd.shutdown()
    check_not_running()
    assert evens.process_set_id is twin.process_set_id is None
    return rank


def communicators(rank):
    ranks = [1] if rank == 1 else [0, 2]
    part = MPI.COMM_WORLD.Split(rank % 2)
    for comm in part, ranks:
        hvd.init(comm)
        assert gathered(rank) == ranks and hvd.size() == len(ranks)
        hvd.shutdown()
    with raises(ValueError, match="distinct ranks"):
        hvd.init([rank, 3])
    own = hvd.ProcessSet(part)
    hvd.init(MPI.COMM_WORLD, [own])
    assert own.ranks == gathered(rank, own) == ranks
    hvd.shutdown()


rank = sets_given_to_init()
if MPI:
    communicators(rank)
if rank == 0:
    print("ok 1 - sets given to init")
    print("ok 2 - communicators" if MPI else "ok 2 # SKIP the interpreter lacks mpi4py")
