"""Python values as C arguments. What C would silently take for something else is refused."""

import ctypes
import operator
from collections.abc import Sequence
from typing import TypedDict

from .errors import ArgumentError
from .library import ALGORITHMS, COptions, Op, call


class Options(TypedDict, total=False):
    """The keywords of every collective; hvd.h explains them."""

    codec: str | None
    name: str | None
    prescale: float
    postscale: float
    algorithm: str
    priority: int
    process_set: int


def text(value: str | None, what: str) -> bytes | None:
    if value is None:
        return None
    if not isinstance(value, str):
        raise TypeError(f"the {what} must be a string, not {type(value).__name__}")
    if "\0" in value:
        raise ArgumentError(f"the {what} {value!r} holds a NUL")
    return value.encode(errors="surrogateescape")


def integer(value: int, what: str) -> int:
    value = operator.index(value)
    if not -(2**31) <= value < 2**31:
        raise ArgumentError(f"the {what} {value} does not fit 32 bits")
    return value


def choice(value: str, words: Sequence[str], what: str) -> int:
    if value not in words:
        raise ArgumentError(f"the {what} {value!r} is not one of {', '.join(words)}")
    return words.index(value)


def op_code(op: Op | str) -> int:
    if isinstance(op, str):
        return choice(op.lower(), [each.name.lower() for each in Op], "op")
    return Op(op)


def check_codec(codec: str) -> None:
    """Raises now what a call with this codec would raise later."""
    if codec is None:
        raise TypeError('the codec must be a string; the exact one is "none"')
    call("codec_describe", text(codec, "codec"), 0, None)


def needs_allreduce(codec: str) -> bool:
    """Whether it keeps state or takes several rounds, as no other collective allows."""
    can = ctypes.c_int()
    call("internal_codec_transfers", text(codec, "codec"), can)
    return not can.value


def sizes(values: Sequence[int]) -> "ctypes.Array[ctypes.c_size_t]":
    return (ctypes.c_size_t * len(values))(*values)


def pack(
    shape: Sequence[int] = (),
    stream: int | None = None,
    /,
    *,
    codec: str | None = None,
    name: str | None = None,
    prescale: float = 1.0,
    postscale: float = 1.0,
    algorithm: str = "default",
    priority: int = 0,
    process_set: int = 0,
) -> COptions:
    return COptions(
        ctypes.sizeof(COptions),
        text(codec, "codec"),
        text(name, "name"),
        prescale,
        postscale,
        sizes(shape) if shape else None,
        len(shape),
        choice(algorithm, ALGORITHMS, "algorithm"),
        stream,
        integer(priority, "priority"),
        integer(process_set, "process set"),
        scales_stated=True,
    )
