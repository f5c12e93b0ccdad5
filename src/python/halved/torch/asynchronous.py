"""Horovod's calls that autograd does not see: those that give a handle, and those in place.

`poll` and `synchronize` take the handle. Calls match between ranks by name, or else by order.
"""

from collections.abc import Callable, Iterable, Sequence

from torch import Tensor

from ..library import Op
from . import starts
from .compression import Compression, Compressor
from .pending import issue
from .process_sets import ProcessSet, global_process_set
from .starts import Reduction, choose_op, each


def allreduce_async(
    tensor: Tensor,
    average: bool | None = None,
    name: str | None = None,
    op: Op | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
    *,
    compression: Compressor | str = Compression.none,
) -> int:
    """Starts an `allreduce`."""
    how = Reduction(
        choose_op(average, op), prescale_factor, postscale_factor, process_set, compression
    )
    return issue(how.allreduce(tensor, name))


def allreduce_async_(
    tensor: Tensor,
    average: bool | None = None,
    name: str | None = None,
    op: Op | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
    *,
    compression: Compressor | str = Compression.none,
) -> int:
    """Starts an `allreduce` whose result replaces the tensor."""
    how = Reduction(
        choose_op(average, op), prescale_factor, postscale_factor, process_set, compression
    )
    return issue(how.allreduce_(tensor, name))


def allreduce_(
    tensor: Tensor,
    average: bool | None = None,
    name: str | None = None,
    op: Op | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
    *,
    compression: Compressor | str = Compression.none,
) -> Tensor:
    """An `allreduce` whose result replaces the tensor."""
    how = Reduction(
        choose_op(average, op), prescale_factor, postscale_factor, process_set, compression
    )
    return how.allreduce_(tensor, name).wait()


def grouped_allreduce_async(
    tensors: Iterable[Tensor],
    average: bool | None = None,
    name: str | None = None,
    op: Op | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
    *,
    compression: Compressor | str = Compression.none,
) -> int:
    """Starts a `grouped_allreduce`."""
    how = Reduction(
        choose_op(average, op), prescale_factor, postscale_factor, process_set, compression
    )
    return issue(each(how.allreduce, tensors, name))


def grouped_allreduce_async_(
    tensors: Iterable[Tensor],
    average: bool | None = None,
    name: str | None = None,
    op: Op | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
    *,
    compression: Compressor | str = Compression.none,
) -> int:
    """Starts a `grouped_allreduce` whose results replace the tensors."""
    how = Reduction(
        choose_op(average, op), prescale_factor, postscale_factor, process_set, compression
    )
    return issue(each(how.allreduce_, tensors, name))


def grouped_allreduce_(
    tensors: Iterable[Tensor],
    average: bool | None = None,
    name: str | None = None,
    op: Op | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
    *,
    compression: Compressor | str = Compression.none,
) -> list[Tensor]:
    """A `grouped_allreduce` whose results replace the tensors."""
    how = Reduction(
        choose_op(average, op), prescale_factor, postscale_factor, process_set, compression
    )
    return each(how.allreduce_, tensors, name).wait()


def sparse_allreduce_async(
    tensor: Tensor, name: str | None, op: Op, process_set: ProcessSet = global_process_set
) -> Callable[[], Tensor]:
    """Starts to sum or average a COO tensor. Gives not a handle, but a function that waits."""
    return Reduction(op, process_set=process_set).sparse_allreduce(tensor, name).wait


def allgather_async(
    tensor: Tensor, name: str | None = None, process_set: ProcessSet = global_process_set
) -> int:
    """Starts an `allgather`."""
    return issue(starts.allgather(tensor, name, process_set).then(lambda gathered: gathered[0]))


def grouped_allgather_async(
    tensors: Iterable[Tensor], name: str | None = None, process_set: ProcessSet = global_process_set
) -> int:
    """Starts a `grouped_allgather`."""
    pending = each(lambda tensor, own: starts.allgather(tensor, own, process_set), tensors, name)
    return issue(pending.then(lambda gathered: [result for result, _ in gathered]))


def broadcast_async(
    tensor: Tensor,
    root_rank: int,
    name: str | None = None,
    process_set: ProcessSet = global_process_set,
) -> int:
    """Starts a `broadcast`."""
    return issue(starts.broadcast(tensor, root_rank, name, process_set, None))


def broadcast_async_(
    tensor: Tensor,
    root_rank: int,
    name: str | None = None,
    process_set: ProcessSet = global_process_set,
) -> int:
    """Starts a `broadcast` whose result replaces the tensor."""
    return issue(starts.broadcast(tensor, root_rank, name, process_set, tensor))


def broadcast_(
    tensor: Tensor,
    root_rank: int,
    name: str | None = None,
    process_set: ProcessSet = global_process_set,
) -> Tensor:
    """A `broadcast` whose result replaces the tensor."""
    return starts.broadcast(tensor, root_rank, name, process_set, tensor).wait()


def alltoall_async(
    tensor: Tensor,
    splits: Tensor | Sequence[int] | None = None,
    name: str | None = None,
    process_set: ProcessSet = global_process_set,
) -> int:
    """Starts an `alltoall`. Its result is the pair, even without `splits`."""
    return issue(starts.alltoall(tensor, splits, name, process_set))


def reducescatter_async(
    tensor: Tensor,
    name: str | None = None,
    op: Op = Op.AVERAGE,
    process_set: ProcessSet = global_process_set,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    *,
    compression: Compressor | str = Compression.none,
) -> int:
    """Starts a `reducescatter`."""
    how = Reduction(op, prescale_factor, postscale_factor, process_set, compression)
    return issue(how.reducescatter(tensor, name))


def grouped_reducescatter_async(
    tensors: Iterable[Tensor],
    name: str | None = None,
    op: Op = Op.AVERAGE,
    process_set: ProcessSet = global_process_set,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    *,
    compression: Compressor | str = Compression.none,
) -> int:
    """Starts a `grouped_reducescatter`."""
    how = Reduction(op, prescale_factor, postscale_factor, process_set, compression)
    return issue(each(how.reducescatter, tensors, name))
