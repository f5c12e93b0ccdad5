"""The library borrows its memory from PyTorch's allocator, from its own threads and until the exit.

Both the GPU and the allocator are stand-ins, and the tensor only lends its shape to the GPU's memory.
"""

import ctypes
import os
import threading
from pathlib import Path
from types import SimpleNamespace

import halved
import numpy as np
import torch
from halved.torch.tensors import tensors
from pytest import raises

COUNT, ANY_DIRECTION = 1 << 16, 4
cuda = ctypes.CDLL(str(Path(os.environ["HALVED_LIBRARY"]).with_name("libcuda.so.1")))
lent, threads, failure = {}, set(), None


def allocate(size):
    address = ctypes.c_void_p()
    assert cuda.cudaMalloc(ctypes.byref(address), ctypes.c_size_t(size)) == 0
    return address.value


def copy(to, source):
    addresses = map(ctypes.c_void_p, (to, source))
    assert cuda.cudaMemcpy(*addresses, ctypes.c_size_t(4 * COUNT), ANY_DIRECTION) == 0


def caching_allocator_alloc(size, device, stream):
    assert device == 0 and stream
    if failure and halved.rank() == 0:
        raise failure()
    threads.add(threading.get_ident())
    lent[address := allocate(size)] = size
    return address


class OnGpu(torch.Tensor):
    is_cuda = True

    def data_ptr(self):
        return memory


torch.cuda.caching_allocator_alloc = caching_allocator_alloc
torch.cuda.caching_allocator_delete = lent.pop
torch.cuda.current_stream = lambda _: SimpleNamespace(cuda_stream=0)

halved.init()
values, memory = np.ones(COUNT, np.float32), allocate(4 * COUNT)
copy(memory, values.ctypes.data)
tensor = torch.empty(COUNT).as_subclass(OnGpu)
tensors.allreduce(tensor, out=tensor, name="first", codec="q2")
copy(values.ctypes.data, memory)
assert (values == halved.size()).all()
totals = halved.stats()
assert sum(lent.values()) == totals.device_bytes + totals.state_bytes > totals.device_bytes > 0
assert threads - {threading.get_ident()}

halved.state.drop("first")
assert sum(lent.values()) == totals.device_bytes
for failure in torch.OutOfMemoryError, KeyboardInterrupt:
    with raises(halved.DeviceError, match="rank 0: GPU 0 is out of memory"):
        tensors.allreduce(tensor, out=tensor, name="second", codec="q2")
failure = None
tensors.allreduce(tensor, out=tensor, name="second", codec="q2")  # whose state lasts to the exit
print("all lent")
