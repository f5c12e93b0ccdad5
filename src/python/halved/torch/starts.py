"""Each collective started on one tensor, with Horovod's reading of names, roots and scales."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor

from ..errors import ArgumentError
from ..handle import Handle
from ..library import Op
from ..refusals import shared_refusal
from .compression import Compression, Compressor, split
from .pending import Pending, of, together
from .process_sets import ProcessSet, global_process_set
from .sparse import SparseSum
from .tensors import tensors

T = TypeVar("T")


def choose_op(average: bool | None, op: Op | None) -> Op:
    if op is None:
        return Op.AVERAGE if average is None or average else Op.SUM
    if average is not None:
        raise ArgumentError("give op or average, not both")
    return Op(op)


def listed(group: Iterable[Tensor]) -> list[Tensor]:
    if isinstance(group, Tensor):  # whose rows would pass for the group
        raise TypeError("expected a list of tensors, not one tensor")
    return list(group)


def each(
    start: Callable[[Tensor, str | None], Pending[T]], group: Iterable[Tensor], name: str | None
) -> Pending[list[T]]:
    """The grouped form of a collective."""
    members = enumerate(listed(group))
    return together(partial(start, tensor, name and f"{name}[{at}]") for at, tensor in members)


def _own(kind: str, name: str | None) -> str | None:
    """Horovod lets calls of different kinds share a name."""
    return name and f"{kind}.{name}"


def _library_scales(tensor: Tensor, factor: float) -> bool:
    return factor == 1 or tensor.is_floating_point() or tensor.is_complex()


def _scale(tensor: Tensor, factor: float) -> Tensor:
    """Scales integers, which the library refuses to."""
    return (
        tensor if _library_scales(tensor, factor) else (tensor.double() * factor).to(tensor.dtype)
    )


@dataclasses.dataclass(frozen=True)
class Reduction:
    """How tensors are combined."""

    op: Op
    prescale: float = 1.0
    postscale: float = 1.0
    process_set: ProcessSet = global_process_set
    compression: Compressor | str = Compression.exact

    def allreduce(self, tensor: Tensor, name: str | None) -> Pending[Tensor]:
        return self._start(tensors.allreduce_async, tensor, name, None)

    def allreduce_(self, tensor: Tensor, name: str | None) -> Pending[Tensor]:
        return self._start(tensors.allreduce_async, tensor, name, tensor)

    def reducescatter(self, tensor: Tensor, name: str | None) -> Pending[Tensor]:
        return self._start(tensors.reducescatter_async, tensor, _own("reducescatter", name), None)

    def sparse_allreduce(self, tensor: Tensor, name: str | None) -> Pending[Tensor]:
        """Always exact, and unscaled."""
        if not tensor.is_sparse or self.op not in (Op.SUM, Op.AVERAGE):
            raise ArgumentError("a sparse allreduce sums or averages a tensor in COO layout")
        total = SparseSum(tensor, self.op == Op.AVERAGE, name, self.process_set.number())
        return Pending(total.handles, total.wait)

    def _start(
        self,
        call: Callable[..., Handle[Tensor]],
        tensor: Tensor,
        name: str | None,
        out: Tensor | None,
    ) -> Pending[Tensor]:
        number = self.process_set.number()
        with shared_refusal(name, number), torch.no_grad():
            compressor, codec = split(self.compression)
            sent, context = compressor.compress(tensor)
            sent = _scale(sent, self.prescale)
            prescale = float(self.prescale) if _library_scales(sent, self.prescale) else 1.0
            postscale = float(self.postscale) if _library_scales(sent, self.postscale) else 1.0
        handle = call(
            sent,
            self.op,
            out=out if sent is tensor else None,
            name=name,
            codec=codec,
            prescale=prescale,
            postscale=postscale,
            process_set=number,
        )

        def restore(received: Tensor) -> Tensor:
            with torch.no_grad():
                result = compressor.decompress(_scale(received, self.postscale), context)
            if out is None or result is out:
                return result
            out.data.copy_(result.detach())
            return out

        return of(handle).then(restore)


def allgather(
    tensor: Tensor, name: str | None, process_set: ProcessSet
) -> Pending[tuple[Tensor, list[int]]]:
    """The result comes with each rank's number of rows."""
    call = tensors.allgather_async(
        tensor, name=_own("allgather", name), process_set=process_set.number()
    )
    return of(call).then(lambda result: (result, call.rows))


def allgather_made(
    make: Callable[[], Tensor], name: str | None, process_set: ProcessSet
) -> tuple[Tensor, list[int]]:
    """Waits for the allgather of what `make` gives. If that raises, so do all ranks."""
    with shared_refusal(_own("allgather", name), process_set.number()):
        tensor = make()
    return allgather(tensor, name, process_set).wait()


def broadcast(
    tensor: Tensor, root_rank: int, name: str | None, process_set: ProcessSet, out: Tensor | None
) -> Pending[Tensor]:
    """The root is a rank of the whole job."""
    name, number = _own("broadcast", name), process_set.number()
    with shared_refusal(name, number):
        root = process_set.place_of(root_rank)
    return of(tensors.broadcast_async(tensor, root, out=out, name=name, process_set=number))


def alltoall(
    tensor: Tensor, splits: Tensor | Sequence[int] | None, name: str | None, process_set: ProcessSet
) -> Pending[tuple[Tensor, Tensor]]:
    """The result comes with the number of rows from each rank."""
    name, number, device = _own("alltoall", name), process_set.number(), torch.device("cpu")
    with shared_refusal(name, number):
        if isinstance(splits, Tensor):
            if splits.dim() != 1 or splits.is_floating_point():
                raise ArgumentError(f"splits must be a vector of integers, not {splits}")
            device, splits = splits.device, splits.tolist()
    call = tensors.alltoall_async(tensor, splits, name=name, process_set=number)
    return of(call).then(
        lambda result: (result, torch.tensor(call.rows, dtype=torch.int32, device=device))
    )
