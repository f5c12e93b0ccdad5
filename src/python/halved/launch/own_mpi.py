"""Starts the MPICH that this package carries, on TCP."""

import contextlib
import ctypes
import math
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil

from ..errors import Error, FinalError, TransportError
from . import lifelines, network, pmi, supervisor
from .launcher import MPICH, Launcher
from .loader import MPI_THREAD_MULTIPLE
from .meeting import Meeting, Place

# As MPICH's ABI fixes them.
MPI_COMM_WORLD, MPI_COMM_SELF, MPI_ERRORS_RETURN = 0x44000000, 0x44000001, 0x54000001


@contextlib.contextmanager
def _starting(values: Mapping[str, str]) -> Iterator[None]:
    """Sets variables that no other MPI and no child process must see. MPICH also takes SIGUSR1,
    by which Slurm warns a job of its end, and Python can only restore handlers of its own."""
    libc, action = ctypes.CDLL(None), ctypes.create_string_buffer(256)
    libc.sigaction(signal.SIGUSR1, None, action)
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        libc.sigaction(signal.SIGUSR1, action, None)
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def _init(mpi: ctypes.CDLL) -> None:
    mpi.PMPI_Init_thread(None, None, MPI_THREAD_MULTIPLE, ctypes.byref(ctypes.c_int()))
    for comm in MPI_COMM_WORLD, MPI_COMM_SELF:  # where errors outside any call of ours go
        mpi.PMPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN)


def _transport(interface: network.Interface | None) -> dict[str, str]:
    settings = {"MPIR_CVAR_CH4_NETMOD": "ofi", "MPIR_CVAR_PMI_VERSION": "1", "FI_PROVIDER": "tcp"}
    return settings | ({"FI_TCP_IFACE": interface.name} if interface else {})


@contextlib.contextmanager
def _using_store() -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except (OSError, RuntimeError) as error:
        raise TransportError(f"Halved could not start, since the store is lost: {error}") from None


def _answer(server: pmi.Server) -> None:
    try:
        with _using_store():
            server.serve()
    except FinalError as error:
        supervisor.fail(error)


def _unlink_shared_memory() -> None:
    """MPICH leaves that to MPI_Finalize, which may hang, and which a killed rank never calls."""
    for mapping in psutil.Process().memory_maps():
        if mapping.path.startswith("/dev/shm/mpich_"):
            Path(mapping.path).unlink(missing_ok=True)


@_using_store()
def start_among(mpi: ctypes.CDLL, place: Place) -> None:
    """Collective. MPI then runs for as long as the process does."""
    meeting = Meeting(place)
    members = network.survey(meeting)
    # All ranks are here now, so one that stays away any longer is lost.
    meeting.timeout = 20 + place.size / 20
    supervisor.turn_on()
    supervisor.set_deadline(meeting.timeout + 5, "MPI has not started: can all hosts connect?")

    server = pmi.Server(meeting.name, [member.node for member in members], meeting.allgather)
    answering = threading.Thread(target=_answer, args=[server], name="hvd pmi", daemon=True)
    answering.start()
    launch = {"PMI_FD": server.client.detach(), "PMI_RANK": place.rank, "PMI_SIZE": place.size}
    interface, others = members[place.rank].interface, lifelines.listeners()
    with _starting(_transport(interface) | {key: str(it) for key, it in launch.items()}):
        supervisor.run(lambda: _init(mpi))
    server.stop()
    answering.join()
    supervisor.set_deadline(math.inf)

    def report(rank: int, how: str) -> None:
        supervisor.report_loss(rank, f"rank {rank}, on {members[rank].host}, is lost: {how}")

    addresses = meeting.allgather(min(lifelines.listeners() - others))
    _unlink_shared_memory()
    lifelines.start(place.rank, [tuple(each) for each in addresses], report)


def settings_for(launcher: Launcher) -> contextlib.AbstractContextManager[None]:
    """Those under which hvd_init may start it: for a rank alone, or under MPICH's launcher."""
    return _starting(_transport(None if launcher.mpi == MPICH else network.LOOPBACK))


def skip_exit_handlers() -> None:
    """A thread may still be inside MPI, and would crash as its libraries clean up. Handlers run in
    the reverse of their order, so this one ends the process first, with the status that it has."""
    libc = ctypes.CDLL(None)
    libc.fflush(None)
    libc.on_exit(libc._exit, None)
