"""Ctrl-C in the calls that have no asynchronous form. Python handles no signal while in C."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from .errors import StateError
from .launch import loader
from .library import call, check_not_forked, is_initialized

_latest: Future[None] | None = None


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def any_thread_may_call() -> bool:
    return is_initialized() and loader.load().is_thread_safe()


def is_abandoned() -> bool:
    """Whether a call that was interrupted is still waiting for the other ranks."""
    return _latest is not None and not _latest.done()


def _check_free() -> None:
    check_not_forked()
    if is_abandoned():
        raise StateError("a call that was interrupted is still waiting for the other ranks")


@contextlib.contextmanager
def _ctrl_c_kills() -> Iterator[None]:
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def call_here(name: str, *arguments: Any) -> None:
    """Makes the call on this thread. Ctrl-C ends the process, without an exception."""
    if not _on_main_thread():
        return call(name, *arguments)
    _check_free()
    with _ctrl_c_kills():
        call(name, *arguments)


def call_aside(name: str, *arguments: Any) -> None:
    """Makes the call on another thread where MPI allows, so that Ctrl-C raises as usual."""
    global _latest
    if not _on_main_thread() or not any_thread_may_call():
        return call_here(name, *arguments)
    _check_free()
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            call(name, *arguments)
        except Exception as error:  # noqa: BLE001 - the caller's thread raises it
            outcome.set_exception(error)
        else:
            outcome.set_result(None)

    _latest = outcome
    threading.Thread(target=run, name=f"hvd_{name}", daemon=True).start()
    outcome.result()
