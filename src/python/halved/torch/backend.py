"""The torch.distributed backend "halved". It is exact, whatever HVD_CODEC says."""

# PyTorch's stubs list overloads that torch.distributed never calls.
# mypy: disable-error-code="override"

import collections
import functools
import sys
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, NoReturn

import torch
import torch.distributed as dist
from torch import Tensor

from .. import job
from ..errors import ArgumentError, StateError
from ..handle import Handle, group
from ..library import Op
from ..options import Options
from . import rendezvous
from .sparse import SparseSum
from .tensors import tensors
from .work import Work, run_callbacks

NAME = "halved"

_OPS = {"SUM": Op.SUM, "AVG": Op.AVERAGE, "MIN": Op.MIN, "MAX": Op.MAX, "PRODUCT": Op.PRODUCT}
_BITWISE = {"BAND": torch.bitwise_and, "BOR": torch.bitwise_or, "BXOR": torch.bitwise_xor}


def _op_name(opts: Any) -> str:
    """Callers give options, a ReduceOp, its type, or nothing."""
    op = getattr(opts, "reduceOp", opts)
    return "SUM" if op is None else str(getattr(op, "op", op).name)


def _op(opts: Any) -> Op:
    if (name := _op_name(opts)) not in _OPS:
        raise ArgumentError(f"the {NAME} backend has no {name} for this collective")
    return _OPS[name]


def _listed(given: Tensor | list[Tensor]) -> list[Tensor]:
    return [given] if isinstance(given, Tensor) else given


def _flat(tensor: Tensor) -> Tensor:
    return tensor.detach().reshape(-1)


def _joined(parts: Sequence[Tensor]) -> Tensor:
    return torch.cat([_flat(part) for part in parts])


def _spread(handle: Handle[Tensor], outputs: Sequence[Tensor]) -> None:
    """Copies what came from each rank into that rank's output."""
    counts = [output.numel() for output in outputs]
    if counts != handle.rows:
        raise ArgumentError(f"the outputs hold {counts} elements, but {handle.rows} came")
    for output, part in zip(outputs, torch.split(handle.wait(), counts), strict=True):
        output.copy_(part.view(output.shape))


class ProcessGroup(dist.ProcessGroup):
    """A process set. Its calls have no names, so they match by order, as PyTorch expects."""

    def __init__(self, process_set: int, name: str, timeout: timedelta) -> None:
        super().__init__(job.rank(process_set), job.size(process_set))  # type: ignore[call-arg,arg-type]
        self.process_set = process_set
        self._name = name
        self._timeout = timeout
        self._unfinished: collections.deque[Work] = collections.deque()
        self._subsets: list[int] = []

    def _turn(self) -> Options:
        """Waits until the next call may be made, and gives its options."""
        run_callbacks()
        return {"codec": "none", "process_set": self.process_set}

    def _work(
        self,
        handles: Sequence[Handle[Any]],
        outputs: list[Tensor],
        finish: Callable[[], object] | None = None,
    ) -> Work:
        # A program may drop a Work without waiting for it.
        while self._unfinished and self._unfinished[0].is_completed():
            self._unfinished.popleft()
        work = Work(handles, outputs, finish, self._timeout)
        self._unfinished.append(work)
        return work

    def _into(
        self, start: Callable[..., Handle[Tensor]], outputs: list[Tensor], inputs: list[Tensor]
    ) -> Work:
        """Runs a collective from each input to its output, whose shapes do not matter."""
        flats = [_flat(output) for output in outputs]
        with group():
            handles = [
                start(_flat(given), out=flat, **self._turn())
                for given, flat in zip(inputs, flats, strict=True)
            ]

        def finish() -> None:
            for output, flat in zip(outputs, flats, strict=True):
                if flat.data_ptr() != output.data_ptr():
                    output.copy_(flat.view(output.shape))

        return self._work(handles, outputs, finish)

    # ---- Reductions -----------------------------------------------------------------------------

    def allreduce(self, given: Any, opts: Any = None) -> Work:
        outputs = _listed(given)
        if outputs[0].is_sparse:
            return self._allreduce_sparse(outputs, opts)
        if _op_name(opts) in _BITWISE:
            return self._allreduce_bits(outputs, _BITWISE[_op_name(opts)])
        with group():
            handles = [
                tensors.allreduce_async(t, _op(opts), out=t, **self._turn()) for t in outputs
            ]
        return self._work(handles, outputs)

    def allreduce_coalesced(self, given: list[Tensor], opts: Any = None) -> Work:
        return self.allreduce(given, opts)

    def _allreduce_sparse(self, outputs: list[Tensor], opts: Any) -> Work:
        (tensor,) = outputs
        if _op(opts) not in (Op.SUM, Op.AVERAGE):
            raise ArgumentError("sparse tensors have only sums and averages")
        run_callbacks()
        total = SparseSum(tensor, _op(opts) == Op.AVERAGE, process_set=self.process_set)
        return self._work(total.handles, outputs, lambda: tensor.copy_(total.wait()))

    def _allreduce_bits(self, outputs: list[Tensor], combine: Callable[..., Tensor]) -> Work:
        handles = [tensors.allgather_async(t.unsqueeze(0), **self._turn()) for t in outputs]

        def finish() -> None:
            for output, handle in zip(outputs, handles, strict=True):
                output.copy_(functools.reduce(combine, handle.wait().unbind()))

        return self._work(handles, outputs, finish)

    def reduce(self, given: list[Tensor], opts: Any) -> Work:
        is_root = opts.rootRank == self.rank()
        return self.allreduce(given if is_root else [t.clone() for t in given], opts)

    def reduce_scatter(
        self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any = None
    ) -> Work:
        (output,), (parts,) = outputs, inputs
        counts = [part.numel() for part in parts]
        whole = _joined(parts)
        if len(set(counts)) == 1:
            return self.reduce_scatter_single(output, whole, opts)
        handle = tensors.allreduce_async(whole, _op(opts), out=whole, **self._turn())
        share = torch.split(whole, counts)[self.rank()].view(output.shape)
        return self._work([handle], outputs, lambda: output.copy_(share))

    def reduce_scatter_single(self, output: Tensor, given: Tensor, opts: Any = None) -> Work:
        return self.reduce_scatter_single_coalesced([output], [given], opts)

    def reduce_scatter_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> Work:
        start = functools.partial(tensors.reducescatter_async, op=_op(opts))
        return self._into(start, outputs, inputs)

    # ---- Moving data ----------------------------------------------------------------------------

    def broadcast(self, given: Any, opts: Any = 0) -> Work:
        outputs, root = _listed(given), getattr(opts, "rootRank", opts)
        handles = [tensors.broadcast_async(t, root, out=t, **self._turn()) for t in outputs]
        return self._work(handles, outputs)

    def allgather(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None
    ) -> Work:
        (parts,), (given,) = outputs, inputs
        handle = tensors.allgather_async(_flat(given), **self._turn())
        return self._work([handle], parts, lambda: _spread(handle, parts))

    def all_gather_single(self, output: Tensor, given: Tensor, opts: Any = None) -> Work:
        return self.all_gather_single_coalesced([output], [given])

    def all_gather_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> Work:
        return self._into(tensors.allgather_async, outputs, inputs)

    def all_to_all_single(
        self,
        output: Tensor,
        given: Tensor,
        arriving: list[int],
        leaving: list[int],
        opts: Any = None,
    ) -> Work:
        row = given.shape[1:].numel()
        splits = [rows * row for rows in leaving] or None
        return self._into(
            functools.partial(tensors.alltoall_async, splits=splits), [output], [given]
        )

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        splits = [part.numel() for part in inputs]
        handle = tensors.alltoall_async(_joined(inputs), splits, **self._turn())
        return self._work([handle], outputs, lambda: _spread(handle, outputs))

    def _only_at(self, rank: int, tensor: Tensor) -> list[Tensor]:
        return [tensor if each == rank else tensor.new_empty(0) for each in range(self.size())]

    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any) -> Work:
        parts = outputs[0] if opts.rootRank == self.rank() else self._only_at(-1, inputs[0])
        return self.alltoall(parts, self._only_at(opts.rootRank, inputs[0]))

    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any) -> Work:
        parts = inputs[0] if opts.rootRank == self.rank() else self._only_at(-1, outputs[0])
        return self.alltoall(self._only_at(opts.rootRank, outputs[0]), parts)

    def barrier(self, opts: Any = None) -> Work:
        """An empty sum, which unlike hvd_barrier is asynchronous and in order with the others."""
        earlier = [work for work in self._unfinished if not work.has_ended()]
        handle = tensors.allreduce_async(torch.empty(0, device="cpu"), **self._turn())
        return self._work([handle], [], lambda: [work.wait() for work in earlier])

    def send(self, *arguments: Any) -> NoReturn:
        raise NotImplementedError(f"the {NAME} backend has collectives only, not send and recv")

    recv = recv_anysource = send  # type: ignore[assignment]

    # The names that these had before PyTorch 2.13.
    _allgather_base = all_gather_single  # type: ignore[assignment]
    _reduce_scatter_base = reduce_scatter_single  # type: ignore[assignment]
    allgather_into_tensor_coalesced = all_gather_single_coalesced  # type: ignore[assignment]
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced  # type: ignore[assignment]
    alltoall_base = all_to_all_single  # type: ignore[assignment]

    # ---- The group itself -----------------------------------------------------------------------

    def getBackendName(self) -> str:
        return NAME

    @property
    def group_name(self) -> Any:
        return self._name

    def new_group(
        self, ranks: list[int], *, timeout: timedelta, group_name: str, **_: Any
    ) -> "ProcessGroup | None":
        """dist.new_group calls this on all ranks, as adding a process set requires."""
        if ranks != sorted(ranks) or not group_name.isdecimal():
            raise ArgumentError(
                f"the {NAME} backend has neither unsorted ranks nor use_local_synchronization"
            )
        self._subsets.append(made := job.add_process_set(ranks))
        return ProcessGroup(made, group_name, timeout) if job.rank() in ranks else None

    def shutdown(self) -> None:
        """Halved itself runs on, since MPI cannot start twice."""
        if sys.exc_info()[0]:  # this rank may be failing alone, and must wait for no other
            return
        while self._subsets and job.is_initialized():
            job.remove_process_set(self._subsets.pop())


def _create(opts: Any, _: Any) -> ProcessGroup:
    job.init()
    if (opts.group_rank, opts.group_size) == (job.rank(), job.size()):
        return ProcessGroup(0, opts.group_id, opts.timeout)
    if opts.global_ranks_in_group:
        raise StateError(
            f'a subgroup needs init_process_group("{NAME}"), and PyTorch 2.13 or later'
        )
    raise StateError(
        f"PyTorch takes this process for rank {opts.group_rank} of {opts.group_size}, but MPI for "
        f"rank {job.rank()} of {job.size()}. Start the script with mpirun, and use MPI's ranks."
    )


def install() -> None:
    dist.Backend.register_backend(NAME, _create, extended_api=True, devices=["cpu", "cuda"])
    rendezvous.install()
