"""Horovod's process sets: objects around the library's numbers."""

import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex

import torch

from .. import job
from ..errors import ArgumentError
from .tensors import tensors


def check_running() -> None:
    """Horovod scripts expect a ValueError before `init`."""
    if not job.is_initialized():
        raise ArgumentError("Halved is not initialised: call hvd.init() first")


class ProcessSet:
    """Some ranks, or an mpi4py communicator of them. `init` or `add_process_set` makes it usable."""

    def __init__(self, ranks_or_comm: Iterable[int] | Any) -> None:
        self.process_set_id: int | None = None
        self.mpi_comm: Any = ranks_or_comm if hasattr(ranks_or_comm, "Get_group") else None
        self._ranks = _sorted_ranks(ranks_or_comm) if self.mpi_comm is None else None

    @property
    def ranks(self) -> list[int] | None:
        if self.process_set_id == 0 and job.is_initialized():
            return list(range(job.size()))
        return self._ranks

    def size(self) -> int | None:
        """None if the set has not been added."""
        return None if self.process_set_id is None else len(self._members())

    def rank(self) -> int | None:
        """This process's place among the members. None if the set has not been added."""
        return None if self.process_set_id is None else self.place_of(job.rank())

    def included(self) -> bool | None:
        """Whether this process is a member. None while the ranks are not known."""
        return None if self.ranks is None else job.rank() in self._members()

    def place_of(self, rank: int) -> int:
        """The place among the members of a rank of the whole job."""
        if rank not in self._members():
            raise ArgumentError(f"rank {rank} is not in {self}")
        return self._members().index(rank)

    def number(self) -> int:
        """The library's number for the set."""
        check_running()
        if self.process_set_id is None:
            raise ArgumentError(f"{self} has not been added, or has been removed")
        return self.process_set_id

    def _members(self) -> list[int]:
        check_running()
        return self.ranks or []

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A copy of a set that is in use is the set in use with the same ranks."""
        if self.process_set_id is None:
            return super().__reduce_ex__(protocol)
        return _in_use, (None if self.process_set_id == 0 else self.ranks,)

    def __repr__(self) -> str:
        return f"ProcessSet(process_set_id={self.process_set_id}, ranks={self.ranks})"


def _sorted_ranks(ranks: Iterable[int]) -> list[int]:
    try:
        return sorted(map(operator.index, ranks))
    except TypeError:
        raise ArgumentError(f"expected ranks or an mpi4py communicator, not {ranks!r}") from None


global_process_set = ProcessSet([])
global_process_set.process_set_id = 0

_added = [global_process_set]


def _with_ranks(ranks: list[int] | None) -> ProcessSet | None:
    return next((each for each in _added if each.ranks == ranks), None)


def _in_use(ranks: list[int] | None) -> ProcessSet:
    return global_process_set if ranks is None else _with_ranks(ranks) or ProcessSet(ranks)


def add_process_set(process_set: ProcessSet | Iterable[int]) -> ProcessSet:
    """Collective over all ranks, members or not. No two sets may have the same ranks."""
    check_running()
    added = process_set if isinstance(process_set, ProcessSet) else ProcessSet(process_set)
    if added.ranks is None:
        raise NotImplementedError("a set made from a communicator has to be given to hvd.init()")
    if twin := _with_ranks(added.ranks):
        raise ArgumentError(f"these ranks already form {twin}")
    added.process_set_id = job.add_process_set(added.ranks)
    _added.append(added)
    return added


def remove_process_set(process_set: ProcessSet) -> bool:
    """Collective over all ranks. False for the global set, and for one that is not in use."""
    number = process_set.process_set_id
    if not number:
        return False
    job.remove_process_set(number)
    _forget({number})
    return True


def _forget(numbers: set[int | None]) -> None:
    for each in [each for each in _added if each.process_set_id in numbers]:
        each.process_set_id = None
        _added.remove(each)


def forget_process_sets() -> None:
    _forget({each.process_set_id for each in _added} - {0})


def _add_siblings(process_set: ProcessSet) -> None:
    """After a split each rank holds only its own part, but all must add every part."""
    comm = process_set.mpi_comm
    process_set._ranks = sorted(comm.allgather(job.rank())) if comm else []
    handle = tensors.allgather_async(
        torch.tensor(process_set._ranks, dtype=torch.int64, device="cpu")
    )
    for part in torch.split(handle.wait(), handle.rows):
        if len(part) and not _with_ranks(part.tolist()):
            add_process_set(part.tolist())


def declare_process_sets(process_sets: Iterable[ProcessSet]) -> None:
    """Adds those given to `init`, where equal ones stand for one set."""
    for each in process_sets:
        if not isinstance(each, ProcessSet):
            raise ArgumentError(f"expected a ProcessSet, not {each!r}")
        if each.process_set_id is not None:
            continue
        if each.mpi_comm is not None:
            _add_siblings(each)
        if twin := _with_ranks(each.ranks):
            each.process_set_id = twin.process_set_id
            _added.append(each)
        elif each.mpi_comm is None:
            add_process_set(each)
