"""Compressed allreduce for MPI programs, on NumPy arrays. For PyTorch, see halved.torch.

import halved

halved.init()
mean = halved.allreduce(gradient, "average", codec="q4")
"""

from . import state
from .arrays import arrays as _arrays
from .errors import (
    ArgumentError,
    DeviceError,
    Error,
    FileError,
    FinalError,
    MismatchError,
    OutOfMemoryError,
    StateError,
    TimedOutError,
    TransportError,
)
from .handle import Handle, group
from .job import (
    Mesh,
    add_process_set,
    barrier,
    cross_rank,
    cross_size,
    in_process_set,
    init,
    is_initialized,
    join,
    local_rank,
    local_size,
    mesh,
    nearest_gpu,
    rank,
    remove_process_set,
    shutdown,
    size,
)
from .library import Op
from .reports import Statistics, start_timeline, stats, stats_of, stop_timeline

allreduce = _arrays.allreduce
allreduce_async = _arrays.allreduce_async
broadcast = _arrays.broadcast
broadcast_async = _arrays.broadcast_async
reducescatter = _arrays.reducescatter
reducescatter_async = _arrays.reducescatter_async
allgather = _arrays.allgather
allgather_async = _arrays.allgather_async
alltoall = _arrays.alltoall
alltoall_async = _arrays.alltoall_async

__all__ = [
    "ArgumentError",
    "DeviceError",
    "Error",
    "FileError",
    "FinalError",
    "Handle",
    "Mesh",
    "MismatchError",
    "Op",
    "OutOfMemoryError",
    "StateError",
    "Statistics",
    "TimedOutError",
    "TransportError",
    "add_process_set",
    "allgather",
    "allgather_async",
    "allreduce",
    "allreduce_async",
    "alltoall",
    "alltoall_async",
    "barrier",
    "broadcast",
    "broadcast_async",
    "cross_rank",
    "cross_size",
    "group",
    "in_process_set",
    "init",
    "is_initialized",
    "join",
    "local_rank",
    "local_size",
    "mesh",
    "nearest_gpu",
    "rank",
    "reducescatter",
    "reducescatter_async",
    "remove_process_set",
    "shutdown",
    "size",
    "start_timeline",
    "state",
    "stats",
    "stats_of",
    "stop_timeline",
]
