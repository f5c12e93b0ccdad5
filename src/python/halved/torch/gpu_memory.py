"""Has the library take GPU memory from PyTorch's allocator, whose cache may fill the whole card.

It is all taken for a stream of the library's. PyTorch gives that stream no block that the program's
kernels still use, so nothing has to wait for them.
"""

import atexit
import contextlib
import ctypes
import functools
from typing import Any

import torch

from ..library import Lend, TakeBack, call, is_forked, lib

_lent: set[int] = set()


def _lend(ordinal: int, size: int, stream: int, address: Any) -> None:
    with contextlib.suppress(RuntimeError):  # the library reports it, on all ranks
        made = torch.cuda.caching_allocator_alloc(size, ordinal, stream)
        _lent.add(made)
        address[0] = made


def _take_back(address: int, is_foreign: Any) -> None:
    is_foreign[0] = address not in _lent
    if not is_foreign[0]:
        _lent.remove(address)
        torch.cuda.caching_allocator_delete(address)  # type: ignore[no-untyped-call]


_CALLBACKS = Lend(_lend), TakeBack(_take_back)


def _stop_lending() -> None:
    """The library may shut down after the interpreter has."""
    if not is_forked():
        lib().hvd_internal_lend_gpu_memory(Lend(), TakeBack())


@functools.cache
def start_lending() -> None:
    lib().hvd_internal_lend_gpu_memory(*_CALLBACKS)
    atexit.register(_stop_lending)


@functools.cache
def stream_on(device: torch.device) -> Any:
    """The library waits for this stream before it writes to a result that it has asked for."""
    handle = ctypes.c_void_p()
    call("internal_memory_stream", device.index, handle)
    return torch.cuda.ExternalStream(handle.value, device)  # type: ignore[no-untyped-call]
