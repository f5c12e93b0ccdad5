"""Keeps the GPU's work around a call in order, whichever threads and streams see the call end.

The library itself waits for the stream that a call is made on, and its result is complete once the
call is done. What is left is the work that PyTorch does on that result.
"""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

from ..handle import Order


def gpus_of(tensors: Iterable[Tensor]) -> list[Any]:
    """For a future, so that its users' streams wait for the stream that completes it."""
    return list({tensor.device for tensor in tensors if tensor.device.type == "cuda"})


@contextlib.contextmanager
def on_stream(stream: Any, device: torch.device) -> Iterator[None]:
    """A new thread starts on GPU 0, and leaving `cuda.stream` alone would make a context there."""
    with torch.cuda.device(device), torch.cuda.stream(stream):
        yield


class StreamOrder(Order):
    """That work goes on the call's own stream, to which the call's temporaries belong."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stream = torch.cuda.current_stream(device)
        self._finished: Any = None  # an event

    @contextlib.contextmanager
    def finishing(self) -> Iterator[None]:
        with on_stream(self._stream, self._device):
            yield
        self._finished = self._stream.record_event()

    def join(self, results: Iterable[Any]) -> None:
        waiting = torch.cuda.current_stream(self._device)
        if waiting == self._stream:
            return
        if self._finished is not None:
            waiting.wait_event(self._finished)
        for result in results:
            if result.is_cuda and result.layout == torch.strided:
                result.record_stream(waiting)


def order_for(tensors: Iterable[Tensor]) -> Order:
    """For a call that is being made now."""
    return next((StreamOrder(tensor.device) for tensor in tensors if tensor.is_cuda), Order())
