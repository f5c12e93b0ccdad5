"""The measurement of the cluster that a checkpoint carries.

Whether a codec pays for a small gradient can depend on it, so a resumed run that went by a
measurement of its own would not give the same bits.
"""

import contextlib
import ctypes

import numpy as np

from .arrays import arrays
from .blocking import call_aside
from .errors import StateError
from .library import call
from .options import pack


def export(process_set: int) -> str:
    """A profile, or nothing if the link was not measured."""
    text = ctypes.create_string_buffer(1 << 14)
    call("internal_profile_export", text, len(text), pack(process_set=process_set))
    return text.value.decode()


def resume(profile: str, process_set: int) -> None:
    """Collective, and goes by the first rank that has a profile."""
    mine = np.frombuffer(profile.encode(), np.uint8)
    everyones = arrays.allgather_async(mine, name="profile", process_set=process_set)
    if length := next(filter(None, everyones.rows), 0):
        with contextlib.suppress(StateError):  # with a call in flight, this job's own must do
            first = everyones.wait()[:length].tobytes()
            call_aside("internal_profile_resume", first, pack(process_set=process_set))
