"""The torch.distributed backend "halved". It is exact, whatever HVD_CODEC says.

Halved makes the collectives. Each group also has a Gloo backend, which carries the rest.
"""

# PyTorch's stubs list overloads that torch.distributed never calls.
# mypy: disable-error-code="override"

import collections
import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from .. import job
from ..errors import ArgumentError, StateError
from ..handle import Handle, group
from ..launch.meeting import Meeting, Place
from ..library import Op
from ..options import Options
from . import gloo, rendezvous, subgroups
from .reduce_ops import BITWISE, op_name, op_of, premultiplier
from .sparse import SparseSum
from .tensors import tensors
from .work import Work, outside_dynamo, run_callbacks

NAME = "halved"
DEVICES = ["cpu", "cuda"]


def _premultiplied(tensor: Tensor, opts: Any) -> Tensor:
    """Not as a prescale, since each rank may have a factor of its own."""
    factor = premultiplier(opts)
    return tensor if factor == 1 else tensor.detach() * factor


def _with_short_forms(method: Callable[..., Work]) -> Callable[..., Work]:
    """A group also takes single tensors and keywords. PyTorch turns those into lists and options,
    and calls again."""
    stock = getattr(dist.ProcessGroup, method.__name__)

    @functools.wraps(method)
    def either(self: "ProcessGroup", *arguments: Any, **keywords: Any) -> Any:
        is_short = keywords or any(isinstance(each, Tensor) for each in arguments)
        return (stock if is_short else method)(self, *arguments, **keywords)

    return either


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


@outside_dynamo
class ProcessGroup(dist.ProcessGroup):
    """A process set. Its calls have no names, so they match by order, as PyTorch expects."""

    def __init__(self, process_set: int, opts: Any, rest: Any) -> None:
        super().__init__(opts.group_rank, opts.group_size)  # type: ignore[call-arg]
        self.process_set = process_set
        self._store = opts.store
        self._rest = rest  # which also has the timeout, where PyTorch can change it
        self._unfinished: collections.deque[Work] = collections.deque()
        for device in DEVICES:
            self._register_backend(torch.device(device), self.BackendType.GLOO, rest)
        self._set_default_backend(self.BackendType.GLOO)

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
        while self._unfinished and self._unfinished[0].poll():
            self._unfinished.popleft()
        work = Work(handles, outputs, finish, self._rest.options._timeout)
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

    @_with_short_forms
    def allreduce(self, outputs: list[Tensor], opts: Any = None) -> Work:
        if outputs[0].is_sparse:
            return self._allreduce_sparse(outputs, opts)
        if op_name(opts) in BITWISE:
            return self._allreduce_bits(outputs, BITWISE[op_name(opts)])
        with group():
            handles = [
                tensors.allreduce_async(_premultiplied(t, opts), op_of(opts), out=t, **self._turn())
                for t in outputs
            ]
        return self._work(handles, outputs)

    def allreduce_coalesced(self, given: list[Tensor], opts: Any = None) -> Work:
        return self.allreduce(given, opts)

    def _allreduce_sparse(self, outputs: list[Tensor], opts: Any) -> Work:
        (tensor,) = outputs
        if op_of(opts) not in (Op.SUM, Op.AVERAGE):
            raise ArgumentError("sparse tensors have only sums and averages")
        run_callbacks()
        total = SparseSum(
            _premultiplied(tensor, opts), op_of(opts) == Op.AVERAGE, process_set=self.process_set
        )
        return self._work(total.handles, outputs, lambda: tensor.copy_(total.wait()))

    def _allreduce_bits(self, outputs: list[Tensor], combine: Callable[..., Tensor]) -> Work:
        handles = [tensors.allgather_async(t.unsqueeze(0), **self._turn()) for t in outputs]

        def finish() -> None:
            for output, handle in zip(outputs, handles, strict=True):
                output.copy_(functools.reduce(combine, handle.wait().unbind()))

        return self._work(handles, outputs, finish)

    @_with_short_forms
    def reduce(self, given: list[Tensor], opts: Any) -> Work:
        is_root = opts.rootRank == self.rank()
        return self.allreduce(given if is_root else [t.clone() for t in given], opts)

    @_with_short_forms
    def reduce_scatter(
        self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any = None
    ) -> Work:
        (output,), (parts,) = outputs, inputs
        counts = [part.numel() for part in parts]
        whole = _joined(parts)
        if len(set(counts)) == 1 and op_name(opts) not in BITWISE:
            return self.reduce_scatter_single(output, whole, opts)
        return self._keep_shares(outputs, [whole], [counts], opts)

    def _keep_shares(
        self, outputs: list[Tensor], wholes: list[Tensor], counts: list[list[int]], opts: Any
    ) -> Work:
        """A reduce-scatter by way of an allreduce, which changes `wholes`."""
        work = self.allreduce(wholes, opts)

        def finish() -> None:
            for output, whole, each in zip(outputs, work.result(), counts, strict=True):
                output.copy_(torch.split(whole, each)[self.rank()].view(output.shape))

        return self._work(work.handles, outputs, finish)

    def reduce_scatter_single(self, output: Tensor, given: Tensor, opts: Any = None) -> Work:
        return self.reduce_scatter_single_coalesced([output], [given], opts)

    def reduce_scatter_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> Work:
        if op_name(opts) in BITWISE:
            counts = [[output.numel()] * self.size() for output in outputs]
            return self._keep_shares(outputs, [_flat(t).clone() for t in inputs], counts, opts)
        start = functools.partial(tensors.reducescatter_async, op=op_of(opts))
        return self._into(start, outputs, [_premultiplied(t, opts) for t in inputs])

    # ---- Moving data ----------------------------------------------------------------------------

    @_with_short_forms
    def broadcast(self, outputs: list[Tensor], opts: Any = None) -> Work:
        root = opts.rootRank if opts else 0
        handles = [tensors.broadcast_async(t, root, out=t, **self._turn()) for t in outputs]
        return self._work(handles, outputs)

    @_with_short_forms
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

    @_with_short_forms
    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any) -> Work:
        parts = outputs[0] if opts.rootRank == self.rank() else self._only_at(-1, inputs[0])
        return self.alltoall(parts, self._only_at(opts.rootRank, inputs[0]))

    @_with_short_forms
    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any) -> Work:
        parts = inputs[0] if opts.rootRank == self.rank() else self._only_at(-1, outputs[0])
        return self.alltoall(self._only_at(opts.rootRank, outputs[0]), parts)

    def barrier(self, opts: Any = None) -> Work:
        """An empty sum, which unlike hvd_barrier is asynchronous and in order with the others."""
        earlier = [work for work in self._unfinished if not work.has_ended()]
        handle = tensors.allreduce_async(torch.empty(0, device="cpu"), **self._turn())
        return self._work([handle], [], lambda: [work.wait() for work in earlier])

    # The names that these had before PyTorch 2.13.
    _allgather_base = all_gather_single  # type: ignore[assignment]
    _reduce_scatter_base = reduce_scatter_single  # type: ignore[assignment]
    allgather_into_tensor_coalesced = all_gather_single_coalesced  # type: ignore[assignment]
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced  # type: ignore[assignment]
    alltoall_base = all_to_all_single  # type: ignore[assignment]

    # ---- The group itself -----------------------------------------------------------------------

    def getBackendName(self) -> str:
        return NAME

    def get_group_store(self) -> Any:
        return self._store

    def shutdown(self) -> None:
        """Halved itself runs on, since MPI cannot start twice."""
        if self.process_set and all(work.has_ended() for work in self._unfinished):
            subgroups.release(self.process_set)


def _check_same_rank(rank: int, size: int) -> None:
    if (rank, size) != (job.rank(), job.size()):
        raise StateError(
            f"PyTorch takes this process for rank {rank} of {size}, but MPI for rank {job.rank()} "
            f"of {job.size()}. Under mpirun, use MPI's ranks; and keep the first group's."
        )


def _create(opts: Any, _: Any) -> Any:
    place = Place(opts.store, opts.group_rank, opts.group_size)
    ranks = list(opts.global_ranks_in_group)
    if not ranks:
        job.init_among(place)
        _check_same_rank(place.rank, place.size)
        return ProcessGroup(0, opts, gloo.open(Meeting(place), opts.timeout))
    if ranks != sorted(ranks):  # a process set has its members in the order of their ranks
        return gloo.open(Meeting(place), opts.timeout)
    job.init()
    _check_same_rank(dist.get_rank(), dist.get_world_size())
    process_set = subgroups.take(tuple(ranks), members := Meeting(place))
    return ProcessGroup(process_set, opts, gloo.open(members, opts.timeout))


def process_set_of(group: dist.ProcessGroup) -> int:
    """Of a group of any backend. Collective over its ranks, the first time."""
    if isinstance(group, ProcessGroup):
        return group.process_set
    return process_set_among(dist.get_process_group_ranks(group))


def process_set_among(ranks: Sequence[int]) -> int:
    if len(ranks) != job.size():  # else it does not matter who has which rank
        _check_same_rank(dist.get_rank(), dist.get_world_size())
    return subgroups.shared(tuple(sorted(ranks)))


def install() -> None:
    dist.Backend.register_backend(NAME, _create, extended_api=True, devices=DEVICES)
    gloo.lend_monitored_barrier(NAME)
    rendezvous.install()
