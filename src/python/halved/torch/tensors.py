"""The collectives on tensors, outside autograd. CUDA tensors pass their current stream."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..collectives import Collectives, Memory
from ..handle import Order
from . import gpu_memory
from .streams import on_stream, order_for


def _stream_for(tensor: Tensor) -> int | None:
    """The cudaStream_t whose work a call on this tensor comes after."""
    if not tensor.is_cuda:
        return None
    gpu_memory.start_lending()
    return torch.cuda.current_stream(tensor.device).cuda_stream


class Tensors(Collectives[Tensor]):
    def _describe(self, array: Tensor) -> Memory:
        if not isinstance(array, Tensor):
            raise TypeError(f"expected a tensor, not {type(array).__name__}")
        if array.layout != torch.strided or not (array.is_cpu or array.is_cuda):
            raise TypeError(
                f"expected a strided tensor on the CPU or CUDA, not {array.layout} on {array.device}"
            )
        return Memory(
            array.data_ptr(),
            tuple(array.shape),
            str(array.dtype).removeprefix("torch."),
            # A conjugate or negative view has other values than its memory.
            dense=array.is_contiguous() and not array.is_conj() and not array.is_neg(),
            stream=_stream_for(array),
        )

    def _empty(self, like: Tensor, shape: tuple[int, ...]) -> Tensor:
        return torch.empty(shape, dtype=like.dtype, device=like.device)

    def _copy(self, target: Tensor, source: Tensor) -> None:
        # Through .data, as the library itself writes: unseen by autograd and by inference mode.
        target.data.copy_(source.detach())

    def _allocator(self, like: Tensor) -> Callable[[tuple[int, ...]], Tensor]:
        if not like.is_cuda:
            return lambda shape: self._empty(like, shape)
        callers, ours = torch.cuda.current_stream(like.device), gpu_memory.stream_on(like.device)

        def allocate(shape: tuple[int, ...]) -> Tensor:
            with on_stream(ours, like.device):
                made = self._empty(like, shape)
            made.record_stream(callers)
            return made

        return allocate

    def _order(self, array: Tensor) -> Order:
        return order_for([array])


tensors = Tensors()
