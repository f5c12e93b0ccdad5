"""hvd.h, as ctypes sees it. The library loads at its first use, and every call releases the GIL."""

import ctypes
import enum
import functools
import os
from ctypes import POINTER, c_char_p, c_double, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

from .errors import BY_STATUS, Error, StateError
from .launch import loader, supervisor


class Op(enum.IntEnum):
    """How values are combined. Calls also take the name, as in "average"."""

    SUM = 0
    AVERAGE = 1
    MIN = 2
    MAX = 3
    PRODUCT = 4
    ADASUM = 5


# In the order of their C values. NumPy and PyTorch both spell the types so.
TYPES = (
    *("float32", "float64", "float16", "bfloat16"),
    *("int8", "int16", "int32", "int64"),
    *("uint8", "uint16", "uint32", "uint64", "bool"),
)
ALGORITHMS = ("default", "auto", "ring", "tree", "direct", "two-level")
MESH_AXES = ("rows", "columns")

# A callback that Ctrl-C cuts short returns garbage, so these give their results through pointers.
Allocator = ctypes.CFUNCTYPE(None, POINTER(c_void_p))
Lend = ctypes.CFUNCTYPE(None, c_int, c_size_t, c_void_p, POINTER(c_void_p))
TakeBack = ctypes.CFUNCTYPE(None, c_void_p, POINTER(c_int))


class COptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("codec", c_char_p),
        ("name", c_char_p),
        ("prescale", c_double),
        ("postscale", c_double),
        ("shape", POINTER(c_size_t)),
        ("dimensions", c_size_t),
        ("algorithm", c_int),
        ("stream", c_void_p),
        ("priority", c_int),
        ("process_set", c_int),
        ("scales_stated", c_int),
    )


class CRoom(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("capacity", c_size_t),
        ("allocate", c_void_p),  # hvd_internal_allocate, which calls the next
        ("argument", Allocator),
        ("rows", POINTER(c_size_t)),
    )


class CMeshPlace(ctypes.Structure):
    _fields_ = tuple(
        (name, c_int) for name in ("rows", "columns", "row", "column", "row_set", "column_set")
    )


class CStatistics(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("calls", c_uint64),
        ("raw_bytes", c_uint64),
        ("wire_bytes", c_uint64),
        ("scratch_bytes", c_uint64),
        ("device_bytes", c_uint64),
        ("codec_seconds", c_double),
        ("wait_seconds", c_double),
        ("codec", ctypes.c_char * 96),
        ("bypassed", c_char_p),
        ("algorithm", c_char_p),
        ("node_link", c_char_p),
        ("route", c_char_p),
        ("fragment_bytes", c_uint64),
        ("depth", c_int),
        ("encodings", c_int),
        ("state_bytes", c_uint64),
        ("residual_norm", c_double),
        ("estimated_nmse", c_double),
        ("predicted_seconds", c_double),
        ("refined", c_char_p),
    )


class CNetwork(ctypes.Structure):
    _fields_ = (
        ("nodes", c_int),
        ("share", c_double),
        ("bandwidth", c_double),
        ("origin", c_char_p),
    )


_OPTIONS = POINTER(COptions)
_START = (_OPTIONS, POINTER(c_uint64))
_BETWEEN = (c_void_p, c_void_p, c_size_t, c_int, c_int, *_START)

# The functions that return an hvd_status. Collectives are here in their asynchronous form alone,
# since only a wait in slices lets Python run its signal handlers.
_CALLS: dict[str, tuple[Any, ...]] = {
    "init": (),
    "internal_init_comm": (c_void_p,),
    "shutdown": (),
    "allreduce_async": _BETWEEN,
    "broadcast_async": _BETWEEN,
    "reducescatter_async": _BETWEEN,
    "allgather_async": (c_void_p, c_size_t, c_int, POINTER(CRoom), *_START),
    "alltoall_async": (c_void_p, c_size_t, c_int, POINTER(c_size_t), POINTER(CRoom), *_START),
    "barrier": (_OPTIONS,),
    "join": (_OPTIONS, POINTER(c_int)),
    "wait": (c_uint64,),
    "poll": (c_uint64, POINTER(c_int)),
    "poll_for": (c_uint64, c_double, POINTER(c_int)),
    "group_start": (),
    "group_end": (),
    "add_process_set": (POINTER(c_int), c_int, POINTER(c_int)),
    "internal_add_private_set": (POINTER(c_int), c_int, POINTER(c_int)),
    "remove_process_set": (c_int,),
    "mesh": (c_int, c_int, c_int, POINTER(CMeshPlace)),
    "mesh_free": (POINTER(CMeshPlace),),
    "state_save": (c_char_p,),
    "state_load": (c_char_p,),
    "state_load_any_layout": (c_char_p,),
    "state_export": (c_void_p, c_size_t, POINTER(c_size_t), _OPTIONS),
    "state_import": (c_void_p, c_size_t, _OPTIONS),
    "state_import_any_layout": (c_void_p, c_size_t, _OPTIONS),
    "state_rescale": (c_double, _OPTIONS),
    "state_mark": (_OPTIONS,),
    "state_rollback": (_OPTIONS,),
    "state_drop": (_OPTIONS,),
    "start_timeline": (c_char_p,),
    "stop_timeline": (),
    "stats": (POINTER(CStatistics),),
    "stats_of": (_OPTIONS, POINTER(CStatistics)),
    "internal_network_of": (_OPTIONS, POINTER(CNetwork)),
    "internal_profile_export": (c_char_p, c_size_t, _OPTIONS),
    "internal_profile_resume": (c_char_p, _OPTIONS),
    "internal_memory_stream": (c_int, POINTER(c_void_p)),
    "codec_describe": (c_char_p, c_size_t, c_void_p),
    "internal_codec_transfers": (c_char_p, POINTER(c_int)),
}

# These neither call MPI nor wait for a thread that does. Python calls `wait` only on a finished call.
_NEVER_STUCK = {
    *(name for name in _CALLS if name.endswith("_async") or "codec" in name),
    *("poll", "wait", "group_start", "group_end", "internal_memory_stream"),
}

_forked = False


@functools.cache
def lib() -> ctypes.CDLL:
    loaded = loader.load().halved
    loaded.hvd_last_error.restype = c_char_p
    loaded.hvd_internal_lend_gpu_memory.argtypes = Lend, TakeBack
    for name, arguments in _CALLS.items():
        getattr(loaded, f"hvd_{name}").argtypes = arguments
    return loaded


def is_initialized() -> bool:
    return loader.is_loaded() and bool(lib().hvd_size() > 0)


def _note_fork() -> None:
    global _forked
    _forked = is_initialized()


os.register_at_fork(after_in_child=_note_fork)


def is_forked() -> bool:
    """Whether this process has only a copy of a running library, without its threads."""
    return _forked


def check_not_forked() -> None:
    if _forked:
        raise StateError(
            "this process is a fork of a rank, such as a DataLoader worker, and can only ask for "
            "its parent's rank and size"
        )


def _call(name: str, arguments: tuple[Any, ...]) -> None:
    if status := getattr(lib(), f"hvd_{name}")(*arguments):
        raise BY_STATUS.get(status, Error)(lib().hvd_last_error().decode(errors="replace"))


def process_set_in(arguments: tuple[Any, ...]) -> int:
    return next((each.process_set for each in arguments if isinstance(each, COptions)), 0)


def call(name: str, *arguments: Any) -> None:
    """Calls hvd_NAME, and raises what it reports."""
    check_not_forked()
    if supervisor.is_on() and name not in _NEVER_STUCK:
        supervisor.run(lambda: _call(name, arguments), process_set_in(arguments))
    else:
        _call(name, arguments)
