"""For tests that press Ctrl-C while a call is waiting."""

import contextlib
import os
import signal
import threading
import time

import halved
import numpy as np
from pytest import raises


def go():
    """Where all ranks meet, apart from the calls that a test has left waiting."""
    halved.allreduce(np.ones(1), name="go")


@contextlib.contextmanager
def interrupted(after=0.3):
    """Presses Ctrl-C in this process, and expects the body to end by it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may have had it ignored
    threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT)).start()
    began = time.monotonic()
    with raises(KeyboardInterrupt):
        yield
    assert time.monotonic() - began < after + 3
