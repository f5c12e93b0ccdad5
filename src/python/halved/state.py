"""What codecs keep under each name: residuals, momentum and counters.

Only `save` and `load` communicate, but all ranks must change the state alike. Without a name,
`rescale`, `mark`, `rollback` and `drop` act on all names of the process set.
"""

import ctypes
import os

import numpy as np
from numpy.typing import NDArray

from .blocking import call_aside
from .library import call
from .options import pack, text

loads = 0  # how often all state has been replaced


def save(path: str | os.PathLike[str]) -> None:
    """Collective. Rank 0 writes all ranks' state to one file."""
    call_aside("state_save", text(os.fspath(path), "path"))


def load(path: str | os.PathLike[str], *, any_layout: bool = False) -> None:
    """Collective. Replaces all state; with `any_layout`, from a job of other ranks or nodes too."""
    global loads
    call_aside(
        "state_load_any_layout" if any_layout else "state_load", text(os.fspath(path), "path")
    )
    loads += 1


def export(name: str | None = None, *, process_set: int = 0) -> NDArray[np.uint8]:
    """This rank's own state as bytes: that of one name, or that of all names in all sets."""
    size = ctypes.c_size_t()
    options = pack(name=name, process_set=process_set)
    call("state_export", None, 0, size, options)
    data = np.empty(size.value, np.uint8)
    call("state_export", data.ctypes, data.size, size, options)
    return data


def restore(
    data: NDArray[np.uint8] | bytes,
    name: str | None = None,
    *,
    process_set: int = 0,
    any_layout: bool = False,
) -> None:
    """Replaces that state with what this rank exported, in a job of the same layout.

    With `any_layout`, the data is all ranks' exports, joined in their order, from any job.
    """
    global loads
    array = np.frombuffer(data, np.uint8)
    function = "state_import_any_layout" if any_layout else "state_import"
    call(function, array.ctypes, array.size, pack(name=name, process_set=process_set))
    loads += name is None


def rescale(factor: float, name: str | None = None, *, process_set: int = 0) -> None:
    """Multiplies residual and momentum, for when the scale of the inputs changes."""
    call("state_rescale", factor, pack(name=name, process_set=process_set))


def mark(name: str | None = None, *, process_set: int = 0) -> None:
    """Keeps a copy, to which `rollback` returns."""
    call("state_mark", pack(name=name, process_set=process_set))


def rollback(name: str | None = None, *, process_set: int = 0) -> None:
    call("state_rollback", pack(name=name, process_set=process_set))


def drop(name: str | None = None, *, process_set: int = 0) -> None:
    """Forgets the name, with whatever it has not yet sent."""
    call("state_drop", pack(name=name, process_set=process_set))
