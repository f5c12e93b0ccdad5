"""Horovod's life cycle, and its questions about the job and the build."""

import functools
import importlib
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .. import job, reports
from ..blocking import any_thread_may_call
from ..errors import ArgumentError, StateError
from ..library import lib
from .process_sets import (
    ProcessSet,
    check_running,
    declare_process_sets,
    forget_process_sets,
    global_process_set,
)


def _communicator(ranks: Sequence[int]) -> Any:
    world = importlib.import_module("mpi4py.MPI").COMM_WORLD
    if world.rank not in ranks or sorted(set(ranks) & set(range(world.size))) != sorted(ranks):
        raise ArgumentError(
            f"comm must list distinct ranks below {world.size}, this one ({world.rank}) among "
            f"them, not {list(ranks)}"
        )
    return world.Create_group(world.group.Incl(ranks))


def _check_launcher() -> None:
    """Without MPI, horovodrun gives each process its place in the environment alone."""
    stated = os.environ.get("HOROVOD_SIZE", "")
    if job.size() == 1 and stated.isdecimal() and int(stated) > 1:
        job.shutdown()
        raise StateError(
            f"HOROVOD_SIZE says that there are {stated} processes, but MPI sees this one alone. "
            f"Start the script with MPI's launcher: mpirun -np {stated} python ..."
        )


def init(comm: Any = None, process_sets: Iterable[ProcessSet] | str | None = None) -> None:
    """Collective. `comm`, an mpi4py communicator or a list of ranks, narrows the job to those.

    Process sets can be added here or later, so "dynamic" asks for nothing more.
    """
    if isinstance(process_sets, str):
        if process_sets.lower() != "dynamic":
            raise ArgumentError(f'process_sets must be a list or "dynamic", not {process_sets!r}')
        process_sets = None
    if not job.is_initialized():
        forget_process_sets()
        if isinstance(comm, Sequence):
            comm = _communicator(comm) if comm else None
        job.init(comm)
        if comm is None:
            _check_launcher()
    declare_process_sets(process_sets or ())


def shutdown() -> None:
    """Collective, and done at exit if left out."""
    job.shutdown()
    forget_process_sets()


def _query(question: Callable[[], int]) -> Callable[[], int]:
    @functools.wraps(question)
    def ask() -> int:
        check_running()
        return question()

    return ask


rank = _query(job.rank)
size = _query(job.size)
local_rank = _query(job.local_rank)
local_size = _query(job.local_size)
cross_rank = _query(job.cross_rank)
cross_size = _query(job.cross_size)


def barrier(process_set: ProcessSet = global_process_set) -> None:
    """Returns once every rank of the set has entered."""
    job.barrier(process_set=process_set.number())


def join(device: int = -1) -> int:
    """Adds zeros to the others' sums until all ranks have joined, and gives the last to do so.

    The zeros are made where the others' tensors are, so `device` is not needed.
    """
    return job.join(process_set=global_process_set.number())


def start_timeline(file_path: str | os.PathLike[str], mark_cycles: bool = False) -> None:
    """Rank 0 writes a trace that Perfetto opens. Halved has no cycles to mark."""
    check_running()
    reports.start_timeline(file_path)


def stop_timeline() -> None:
    check_running()
    reports.stop_timeline()


def mpi_threads_supported() -> bool:
    """Whether the program may call MPI itself while calls are in flight."""
    check_running()
    return any_thread_may_call()


def cuda_built() -> bool:
    return bool(lib().hvd_internal_cuda_built())


def nccl_built() -> int:
    """Always 0: scripts infer from it that Adasum averages inside a node, and raise their rate."""
    return 0


def _yes() -> bool:
    return True


def _no() -> bool:
    return False


mpi_built = mpi_enabled = _yes
gloo_built = gloo_enabled = ddl_built = ccl_built = rocm_built = _no
