"""Statistics and the timeline."""

import ctypes
import dataclasses
import os

from .library import CStatistics, call
from .options import pack, text


@dataclasses.dataclass(frozen=True)
class Statistics:
    """This rank's totals, and the plan of its latest call; hvd.h explains each."""

    calls: int
    raw_bytes: int
    wire_bytes: int
    scratch_bytes: int
    device_bytes: int
    codec_seconds: float
    wait_seconds: float
    codec: str
    bypassed: str | None
    algorithm: str | None
    node_link: str | None
    route: str | None
    fragment_bytes: int
    depth: int
    encodings: int
    state_bytes: int
    residual_norm: float
    estimated_nmse: float
    predicted_seconds: float
    refined: str | None


def _read(function: str, *arguments: object) -> Statistics:
    raw = CStatistics(ctypes.sizeof(CStatistics))
    call(function, *arguments, raw)
    values = {field.name: getattr(raw, field.name) for field in dataclasses.fields(Statistics)}
    values.update({key: value.decode() for key, value in values.items() if type(value) is bytes})
    return Statistics(**values)


def stats() -> Statistics:
    """The totals since `init`. The residual's norm is left at 0."""
    return _read("stats")


def stats_of(name: str | None = None, *, process_set: int = 0) -> Statistics:
    """Those of one name, or of a whole process set. It reads the residual, to give its norm."""
    return _read("stats_of", pack(name=name, process_set=process_set))


def start_timeline(path: str | os.PathLike[str]) -> None:
    """Writes a trace that Perfetto opens: on rank 0, or with "%r" in the path on each rank."""
    call("start_timeline", text(os.fspath(path), "path"))


def stop_timeline() -> None:
    call("stop_timeline")
