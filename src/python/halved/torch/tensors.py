"""The collectives on tensors, outside autograd. CUDA tensors pass their current stream."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..collectives import Collectives, Memory


def current_stream(tensor: Tensor) -> int | None:
    """The cudaStream_t whose work a call on this tensor comes after."""
    return torch.cuda.current_stream(tensor.device).cuda_stream if tensor.is_cuda else None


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
            stream=current_stream(array),
        )

    def _empty(self, like: Tensor, shape: tuple[int, ...]) -> Tensor:
        return torch.empty(shape, dtype=like.dtype, device=like.device)

    def _copy(self, target: Tensor, source: Tensor) -> None:
        # Through .data, as the library itself writes: unseen by autograd and by inference mode.
        target.data.copy_(source.detach())
        if source.is_cuda:  # whoever waits may be on another stream than the call was
            source.record_stream(torch.cuda.current_stream(source.device))

    def _allocator(self, like: Tensor) -> Callable[[tuple[int, ...]], Tensor]:
        if not like.is_cuda:
            return lambda shape: self._empty(like, shape)
        stream = torch.cuda.current_stream(like.device)

        def allocate(shape: tuple[int, ...]) -> Tensor:
            with torch.cuda.stream(stream):
                made = self._empty(like, shape)
            # The caching allocator hands out blocks that queued kernels may still be using.
            stream.synchronize()
            return made

        return allocate


tensors = Tensors()
