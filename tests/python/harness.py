"""Runs the test_ functions of some files on every rank, in order, and reports them in TAP.

    mpirun -np 2 python tests/python/harness.py FILE... [-k WORD]

A test that fails on one rank may leave the others waiting, so the first failure ends the job.
"""

import argparse
import contextlib
import importlib
import os
import re
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

import halved
import numpy as np


@contextlib.contextmanager
def raises(kind, pattern=""):
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error)), f"{error!r} does not match {pattern!r}"
    else:
        raise AssertionError(f"no {kind} was raised")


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


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("-k", default="", help="only the tests with this in their name")
    arguments = parser.parse_args()
    sys.path[:0] = {str(file.parent) for file in arguments.files}
    tests = [
        (f"{file.stem}.{name}", test)
        for file in arguments.files
        for name, test in vars(importlib.import_module(file.stem)).items()
        if name.startswith("test_") and arguments.k in name
    ]
    halved.init()
    for number, (name, test) in enumerate(tests, 1):
        began = time.monotonic()
        try:
            test()
            halved.barrier(name=name)
        except BaseException:  # noqa: BLE001 - any of them must end the job
            print(f"not ok {number} - {name}, rank {halved.rank()}", flush=True)
            traceback.print_exc()
            sys.stderr.flush()
            os._exit(1)
        if halved.rank() == 0:
            print(f"ok {number} - {name} # {time.monotonic() - began:.1f} s", flush=True)


if __name__ == "__main__":
    main()
