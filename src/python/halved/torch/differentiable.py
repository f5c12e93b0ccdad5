"""Horovod's blocking calls, through which gradients flow.

Backward passes are collectives too: exact, matched by order, and scaled as Horovod scales them.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..library import Op
from . import starts
from .compression import Compression, Compressor
from .process_sets import ProcessSet, global_process_set
from .starts import Reduction, choose_op, each, listed

Backward = Callable[[Sequence[Tensor]], Sequence[Tensor]]


class _Link(torch.autograd.Function):
    """Enters into the graph the results of a call that has been made outside it."""

    @staticmethod
    def forward(ctx: Any, results: list[Tensor], backward: Backward, *_: Tensor) -> Any:
        ctx.to_inputs = backward
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        return None, None, *ctx.to_inputs(gradients)


def _link(inputs: Sequence[Tensor], results: list[Tensor], backward: Backward) -> list[Tensor]:
    if not any(tensor.requires_grad for tensor in inputs):
        return results
    return list(_Link.apply(results, backward, *inputs))  # type: ignore[no-untyped-call]


def _reduced(inputs: Sequence[Tensor], how: Reduction, results: list[Tensor]) -> list[Tensor]:
    exactly = dataclasses.replace(how, compression=Compression.exact)
    return _link(inputs, results, lambda gradients: _reduce(gradients, exactly, None))


def _reduce(inputs: Sequence[Tensor], how: Reduction, name: str | None) -> list[Tensor]:
    return _reduced(inputs, how, each(how.allreduce, inputs, name).wait())


def _average(gradients: Sequence[Tensor], process_set: ProcessSet) -> list[Tensor]:
    return _reduce(gradients, Reduction(Op.AVERAGE, process_set=process_set), None)


def allreduce(
    tensor: Tensor,
    average: bool | None = None,
    name: str | None = None,
    compression: Compressor | str = Compression.none,
    op: Op | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
) -> Tensor:
    """Gives postscale_factor * op(prescale_factor * tensor) over all ranks; by default, the mean.

    The gradient is the same reduction of the ranks' gradients.
    """
    how = Reduction(
        choose_op(average, op), prescale_factor, postscale_factor, process_set, compression
    )
    return _reduced([tensor], how, [how.allreduce(tensor, name).wait()])[0]


def grouped_allreduce(
    tensors: Sequence[Tensor],
    average: bool | None = None,
    name: str | None = None,
    compression: Compressor | str = Compression.none,
    op: Op | None = None,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
    process_set: ProcessSet = global_process_set,
) -> list[Tensor]:
    """An `allreduce` of each tensor. They start together, so small ones share messages."""
    how = Reduction(
        choose_op(average, op), prescale_factor, postscale_factor, process_set, compression
    )
    return _reduce(listed(tensors), how, name)


def _gathered(
    inputs: Sequence[Tensor], process_set: ProcessSet, gathered: list[tuple[Tensor, list[int]]]
) -> list[Tensor]:
    place = process_set.rank()
    layouts = [(rows, tensor.shape) for (_, rows), tensor in zip(gathered, inputs, strict=True)]

    def backward(gradients: Sequence[Tensor]) -> list[Tensor]:
        return [
            mean.narrow(0, sum(rows[:place]), shape[0] if shape else 1).reshape(shape)
            for mean, (rows, shape) in zip(_average(gradients, process_set), layouts, strict=True)
        ]

    return _link(inputs, [result for result, _ in gathered], backward)


def allgather(
    tensor: Tensor, name: str | None = None, process_set: ProcessSet = global_process_set
) -> Tensor:
    """Joins all ranks' tensors along the first dimension, in which alone they may differ.

    The gradient is this rank's rows of the mean of the ranks' gradients.
    """
    return _gathered([tensor], process_set, [starts.allgather(tensor, name, process_set).wait()])[0]


def grouped_allgather(
    tensors: Sequence[Tensor], name: str | None = None, process_set: ProcessSet = global_process_set
) -> list[Tensor]:
    """An `allgather` of each tensor."""
    inputs = listed(tensors)
    pending = each(lambda tensor, own: starts.allgather(tensor, own, process_set), inputs, name)
    return _gathered(inputs, process_set, pending.wait())


def broadcast(
    tensor: Tensor,
    root_rank: int,
    name: str | None = None,
    process_set: ProcessSet = global_process_set,
) -> Tensor:
    """Gives every rank the root's tensor. The root is a rank of the job, not a place in the set.

    The gradient is the mean of the ranks' gradients on the root, and zero elsewhere.
    """

    def backward(gradients: Sequence[Tensor]) -> list[Tensor]:
        is_root = process_set.rank() == process_set.place_of(root_rank)
        return [mean if is_root else mean * 0 for mean in _average(gradients, process_set)]

    result = starts.broadcast(tensor, root_rank, name, process_set, None).wait()
    return _link([tensor], [result], backward)[0]


def alltoall(
    tensor: Tensor,
    splits: Tensor | Sequence[int] | None = None,
    name: str | None = None,
    process_set: ProcessSet = global_process_set,
) -> Any:
    """Sends splits[r] rows to rank r, or equally many to each, and gives the rows that arrive.

    With `splits` it gives a pair: those, and how many came from each rank. Gradients go back the
    way that their rows came.
    """
    result, arrived = starts.alltoall(tensor, splits, name, process_set).wait()
    back = arrived.tolist()
    (result,) = _link(
        [tensor], [result], lambda gradients: alltoall(gradients[0], back, None, process_set)[:1]
    )
    return result if splits is None else (result, arrived)


def _scattered(inputs: Sequence[Tensor], how: Reduction, results: list[Tensor]) -> list[Tensor]:
    factor = how.prescale * how.postscale
    if how.op == Op.SUM:
        factor *= len(how.process_set.ranks or ())
    shapes = [tensor.shape for tensor in inputs]

    def backward(gradients: Sequence[Tensor]) -> list[Tensor]:
        if how.op not in (Op.SUM, Op.AVERAGE):
            raise NotImplementedError("only a reducescatter that sums or averages has a gradient")
        whole = grouped_allgather(gradients, process_set=how.process_set)
        return [rows.reshape(shape) * factor for rows, shape in zip(whole, shapes, strict=True)]

    return _link(inputs, results, backward)


def reducescatter(
    tensor: Tensor,
    name: str | None = None,
    compression: Compressor | str = Compression.none,
    op: Op = Op.AVERAGE,
    process_set: ProcessSet = global_process_set,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
) -> Tensor:
    """Gives each rank its share of the rows of an `allreduce`; the first ranks get any left over.

    The gradient is the ranks' gradients gathered and scaled, for a sum by the number of ranks too.
    """
    how = Reduction(op, prescale_factor, postscale_factor, process_set, compression)
    return _scattered([tensor], how, [how.reducescatter(tensor, name).wait()])[0]


def grouped_reducescatter(
    tensors: Sequence[Tensor],
    name: str | None = None,
    compression: Compressor | str = Compression.none,
    op: Op = Op.AVERAGE,
    process_set: ProcessSet = global_process_set,
    prescale_factor: float = 1.0,
    postscale_factor: float = 1.0,
) -> list[Tensor]:
    """A `reducescatter` of each tensor."""
    how = Reduction(op, prescale_factor, postscale_factor, process_set, compression)
    inputs = listed(tensors)
    return _scattered(inputs, how, each(how.reducescatter, inputs, name).wait())
