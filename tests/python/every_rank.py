"""A pytest plugin for tests that every rank runs in step. It reports them in TAP, for tests/run.

    PYTHONPATH=src/python:tests/python mpirun -np 2 python -m pytest -p every_rank FILE... [-k WORD]

pyproject.toml has pytest's other options.
"""

import itertools
import os

import halved
import pytest

numbers = itertools.count(1)


def pytest_collection_finish():
    halved.init()


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item):
    """Runs after the test, so that it counts as passed only once it has on all ranks."""
    halved.barrier(name=item.nodeid)


def pytest_runtest_logreport(report):
    """A rank that fails may leave the others waiting, so the first failure ends the job."""
    if not report.passed:
        print(f"not ok {next(numbers)} - {report.nodeid}, rank {halved.rank()}")
        print(report.longrepr, flush=True)
        os._exit(1)
    if report.when == "call":
        number = next(numbers)
        if halved.rank() == 0:
            print(f"ok {number} - {report.nodeid} # {report.duration:.1f} s", flush=True)


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus():
    """pytest's own dots would break the lines of TAP."""
    return "", "", ""
