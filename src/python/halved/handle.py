"""Calls in flight."""

import contextlib
import ctypes
import math
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from .errors import ArgumentError, FinalError
from .launch import supervisor
from .library import call, check_not_forked, process_set_in

T = TypeVar("T")

# The longest that Python goes without running its signal handlers, in seconds.
SLICE = 0.05

# The type of a call that stands for one whose arguments Python has refused.
NO_TYPE = -1

# The library may write to these calls' buffers, even if the program has dropped the handle.
in_flight: "set[Handle[Any]]" = set()


class Order:
    """Of the work that completes a call's results. On the host it is done once it has returned."""

    def finishing(self) -> contextlib.AbstractContextManager[None]:
        """Stands around that work, on whichever thread does it."""
        return contextlib.nullcontext()

    def join(self, results: Iterable[Any]) -> None:
        """Has what this thread does next come after it."""


class Handle(Generic[T]):
    """An asynchronous call. Its buffers and its name are taken until it is seen to be done.

    Any thread may use it, any number of times.
    """

    def __init__(
        self,
        function: str,
        *arguments: Any,
        keep: object,
        finish: Callable[[], T],
        order: Order | None = None,
        rows: Iterable[int] = (),
        calls_python: bool = False,
    ) -> None:
        """Starts hvd_FUNCTION. `finish` makes the result, once it has succeeded."""
        self.calls_python = calls_python
        self._keep = keep, arguments
        self._process_set = process_set_in(arguments)
        self._finish: Callable[[], T] | None = finish
        self._order = order
        self._rows = rows
        self._error: Exception | None = None
        self._freed = False  # in C; Ctrl-C may then still cut `finish` short
        self._lock = threading.Lock()
        self._number = ctypes.c_uint64()
        in_flight.add(self)
        try:
            call(function, *arguments, self._number)
        except Exception:
            in_flight.discard(self)
            raise

    @property
    def rows(self) -> list[int]:
        """How many rows came from each rank in an allgather or alltoall. Waits for the call."""
        self.wait()
        return list(self._rows)

    def done(self, within: float = 0) -> bool:
        """Whether `wait` would return or raise at once: now, or within some seconds."""
        check_not_forked()
        if not self._finish:
            return True
        deadline = time.monotonic() + within
        while not self._advance(min(max(within, 0), SLICE)):
            within = deadline - time.monotonic()
            if within <= 0:
                return False
        return True

    def wait(self) -> T:
        """Gives the call's result, or raises its error. After Ctrl-C it can be called again."""
        self.done(math.inf)
        if self._error:
            raise self._error
        if self._order:
            self._order.join([self._result])
        return self._result

    def _advance(self, seconds: float) -> bool:
        # C forbids polling a handle that another thread is freeing.
        if not self._lock.acquire(timeout=seconds):
            return False
        try:
            if self._finish and not self._error:
                if not self._freed and not self._poll(seconds):
                    return False
                if not self._error:
                    self._collect(self._finish)
            return True
        finally:
            self._lock.release()

    def _poll(self, seconds: float) -> bool:
        done = ctypes.c_int()
        if supervisor.is_on():
            return self._poll_supervised(seconds, done)
        call("poll_for", self._number, seconds, done)
        return bool(done.value)

    def _poll_supervised(self, seconds: float, done: ctypes.c_int) -> bool:
        """Also true if a rank is lost, which is then the call's error."""
        try:
            call("poll", self._number, done)  # which needs no other thread
            if not done.value:
                supervisor.check(self._process_set)
                if seconds > 0:
                    call("poll_for", self._number, seconds, done)
        except FinalError as error:
            self._error = error
            return True
        return bool(done.value)

    def _collect(self, finish: Callable[[], T]) -> None:
        try:
            if not self._freed:
                call("wait", self._number)
                self._freed = True
            self._result = finish()
        except Exception as error:  # noqa: BLE001 - wait raises it
            self._error = _explained(error)
            if isinstance(error, FinalError):
                return  # MPI may still hold the buffers
        self._finish = None
        del self._keep
        in_flight.discard(self)


def wait_for_all(handles: Sequence[Handle[Any]]) -> None:
    """Raises the first error, but only once no call is left in flight."""
    for handle in handles:
        handle.done(math.inf)
    for handle in handles:
        handle.wait()


def _explained(error: Exception) -> Exception:
    if refuser := re.match(rf"rank \d+(?=: type {NO_TYPE} )", str(error)):
        return ArgumentError(f"{refuser[0]} refused its arguments, and its own error says why")
    return supervisor.explained(error)


@contextlib.contextmanager
def group() -> Iterator[None]:
    """The asynchronous calls that this thread makes within start together, at the end."""
    call("group_start")
    try:
        yield
    finally:
        call("group_end")
