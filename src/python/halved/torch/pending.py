"""Results that are on their way, and the integer handles that Horovod gives for them."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from ..errors import Error
from ..handle import Handle, group

T = TypeVar("T")
U = TypeVar("U")


@dataclasses.dataclass
class Pending(Generic[T]):
    """Some calls, and how to make one result of them."""

    calls: Sequence[Handle[Any]]
    finish: Callable[[], T]

    def then(self, step: Callable[[T], U]) -> "Pending[U]":
        return Pending(self.calls, lambda: step(self.finish()))

    def done(self, within: float = 0) -> bool:
        return all(call.done(within) for call in self.calls)

    def wait(self) -> T:
        """An error is raised only once all calls have ended, so that it leaves no name taken."""
        self.done(math.inf)
        return self.finish()


def of(call: Handle[T]) -> Pending[T]:
    return Pending([call], call.wait)


def together(starts: Iterable[Callable[[], Pending[T]]]) -> Pending[list[T]]:
    """Starts the calls as one group. If one is refused the rest still run, as on the other ranks."""
    parts: list[Pending[T]] = []
    errors: list[Exception] = []
    with group():
        for start in starts:
            try:
                parts.append(start())
            except Exception as error:  # noqa: BLE001 - raised below
                errors.append(error)
    if errors:
        for part in parts:
            with contextlib.suppress(Error):
                part.wait()
        raise errors[0]
    calls = [call for part in parts for call in part.calls]
    return Pending(calls, lambda: [part.finish() for part in parts])


_numbers = itertools.count(1)
_issued: dict[int, Pending[Any]] = {}


def issue(pending: Pending[Any]) -> int:
    handle = next(_numbers)
    _issued[handle] = pending
    return handle


def poll(handle: int) -> bool:
    """Whether `synchronize` would return at once."""
    pending = _issued.get(handle)
    return pending is None or pending.done()


def synchronize(handle: int) -> Any:
    """Waits for the call and gives its result. A handle that is used up gives None."""
    if handle not in _issued:
        return None
    _issued[handle].done(math.inf)  # after Ctrl-C the handle is still good
    return _issued.pop(handle).finish()
