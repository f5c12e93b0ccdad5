"""Turns a lost rank into an exception, where no mpirun is there to end the job.

MPI may never return from a send to a rank that is gone, and it holds its locks meanwhile. So the
program's threads stay out of it. They have helper threads make their calls, and wait for those.
"""

import math
import queue
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from ..errors import FinalError, TimedOutError, TransportError
from .meeting import listed

# In seconds. A rank may leave as soon as its last messages are sent, so they get time to arrive.
GRACE = 1.5
BETWEEN_CHECKS = 0.05


class Loss(NamedTuple):
    seen: float
    text: str


members: dict[int, frozenset[int]] = {}  # of process sets; any other is taken to hold all ranks
_losses: dict[int, Loss] = {}  # by rank, in the order in which they were seen
_some_loss = threading.Event()
_deadline, _overdue = math.inf, ""
_failure: FinalError | None = None
_is_on = False


def turn_on() -> None:
    global _is_on
    _is_on = True


def is_on() -> bool:
    return _is_on


def has_failed() -> bool:
    return _failure is not None


def report_loss(rank: int, text: str) -> None:
    _losses.setdefault(rank, Loss(time.monotonic(), text))
    _some_loss.set()


def fail(error: FinalError) -> FinalError:
    """Ends every wait, now and later."""
    global _failure
    _failure = _failure or error
    return _failure


def set_deadline(seconds: float, why: str = "") -> None:
    global _deadline, _overdue
    _deadline, _overdue = time.monotonic() + seconds, f"timed out: after {seconds:.0f} s, {why}"


def _lost() -> FinalError:
    """The first loss comes first, since other ranks will have ended because of it."""
    (_, first), *later = _losses.copy().items()
    since = f". Since then {listed(rank for rank, _ in later)} went too" if later else ""
    return fail(TransportError(first.text + since))


def unreported_loss() -> str | None:
    """For a process that is failing inside another library, which does not name the rank."""
    return str(_lost()) if _losses and not _failure else None


def check(process_set: int) -> None:
    """Raises if a call that is still waiting on this set will never finish."""
    now = time.monotonic()
    for rank, loss in _losses.copy().items():
        if now > loss.seen + GRACE and rank in members.get(process_set, (rank,)):
            _lost()
    if now > _deadline:
        fail(TimedOutError(_overdue))
    if _failure:
        raise type(_failure)(*_failure.args)


def explained(error: Exception) -> Exception:
    """MPI may notice a loss first, but does not say whose."""
    if not _is_on or not isinstance(error, FinalError):
        return error
    if isinstance(error, TransportError) and not _failure and _some_loss.wait(GRACE):
        _lost()
    return type(fail(error))(*fail(error).args)


class _Job:
    def __init__(self, function: Callable[[], object]) -> None:
        self.function = function
        self.error: Exception | None = None
        self.running = threading.Lock()
        self.running.acquire()


_jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
_idle_helpers = threading.Semaphore(0)


def _help() -> None:
    while True:
        job = _jobs.get()
        try:
            job.function()
        except Exception as error:  # noqa: BLE001 - the caller's thread raises it
            job.error = error
        _idle_helpers.release()
        job.running.release()
        del job


def run(function: Callable[[], object], process_set: int = 0) -> None:
    """After Ctrl-C the function runs on, so it must hold whatever it writes to."""
    if not _idle_helpers.acquire(blocking=False):
        # A daemon, unlike a pool's threads, does not keep the process alive while it is stuck.
        threading.Thread(target=_help, name="hvd helper", daemon=True).start()
    _jobs.put(job := _Job(function))
    patient_until = time.monotonic() + GRACE
    while not job.running.acquire(timeout=BETWEEN_CHECKS):
        if time.monotonic() > patient_until:
            check(process_set)
    if job.error:
        raise explained(job.error)
