"""The job: its life cycle, this rank's place in it, and its process sets."""

import atexit
import ctypes
import importlib
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from . import launcher
from .blocking import call_aside, call_here, is_abandoned
from .errors import ArgumentError, StateError
from .handle import in_flight
from .library import MESH_AXES, CMeshPlace, check_not_forked, is_forked, lib
from .options import choice, integer, pack

# ---- Life cycle ---------------------------------------------------------------------------------


def init(comm: Any = None) -> None:
    """Collective over all ranks, or those of an mpi4py communicator. Starts MPI unless it runs.

    Without a communicator, a second call does nothing.
    """
    if mpi := sys.modules.get("mpi4py.MPI"):
        launcher.check_same_mpi(mpi.Get_library_version())
    if comm is not None:
        if not mpi or not isinstance(comm, mpi.Comm):
            raise TypeError(f"expected an mpi4py communicator, not {type(comm).__name__}")
        call_here("init_comm", mpi._handleof(comm))
    elif not is_initialized():
        launcher.check_before_mpi()
        call_here("init")
        try:
            launcher.check_size(size())
        except StateError:
            shutdown()
            raise


def is_initialized() -> bool:
    return bool(lib.hvd_size() > 0)


def shutdown() -> None:
    """Collective, and done at exit if left out. Finalizes MPI only if `init` started it."""
    if is_initialized():
        call_here("shutdown")


def _is_dying() -> bool:
    """Whether an exception has escaped the whole program."""
    trace = getattr(sys, "last_traceback", None)
    return trace is not None and trace.tb_frame.f_back is None and not hasattr(sys, "ps1")


@atexit.register
def _at_exit() -> None:
    """A rank that has finished waits for the others. One that has failed must not."""
    if is_forked():
        return
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(in_flight))  # they outlive the interpreter
    if _is_dying() or is_abandoned():
        if "mpi4py.MPI" in sys.modules:  # it would wait in MPI_Finalize
            importlib.import_module("mpi4py.run").set_abort_status(1)
    elif any(handle.calls_python for handle in in_flight):
        shutdown()
    else:
        lib.hvd_internal_shutdown_at_exit()


# ---- Ranks --------------------------------------------------------------------------------------


def _running(answer: int) -> int:
    if not is_initialized():
        raise StateError("Halved is not initialised: call init first")
    return answer


def _of_set(function: Any, process_set: int, otherwise: str) -> int:
    if process_set:
        check_not_forked()  # looking one up takes a lock
    answer = _running(function(integer(process_set, "process set")))
    if answer < 0:
        raise ArgumentError(f"{otherwise} process set {process_set}")
    return answer


def rank(process_set: int = 0) -> int:
    """This process's rank: among all, or in a process set of which it is a member."""
    return _of_set(lib.hvd_process_set_rank, process_set, "this rank is not in")


def size(process_set: int = 0) -> int:
    return _of_set(lib.hvd_process_set_size, process_set, "there is no")


def local_rank() -> int:
    """The rank among those of this node."""
    return _running(lib.hvd_local_rank())


def local_size() -> int:
    return _running(lib.hvd_local_size())


def cross_rank() -> int:
    """The rank among those that have this local rank, one on each node."""
    return _running(lib.hvd_cross_rank())


def cross_size() -> int:
    return _running(lib.hvd_cross_size())


def nearest_gpu() -> int | None:
    """The CUDA device to give this rank, if there is one. Starts CUDA."""
    check_not_forked()
    ordinal = _running(lib.hvd_nearest_gpu())
    return ordinal if ordinal >= 0 else None


# ---- Meeting ------------------------------------------------------------------------------------


def barrier(*, name: str | None = None, process_set: int = 0) -> None:
    """Returns once every rank has entered. It does not wait for asynchronous calls."""
    call_aside("barrier", pack(name=name, process_set=process_set))


def join(*, process_set: int = 0) -> int:
    """Adds zeros to the others' sums until all ranks have joined. Gives the last to do so."""
    last = ctypes.c_int()
    call_aside("join", pack(process_set=process_set), last)
    return last.value


# ---- Process sets -------------------------------------------------------------------------------


def add_process_set(ranks: Iterable[int]) -> int:
    """Collective over all ranks, members or not. Gives the set's number, for `process_set=`."""
    members = [integer(each, "rank") for each in ranks]
    made = ctypes.c_int()
    call_aside("add_process_set", (ctypes.c_int * len(members))(*members), len(members), made)
    return made.value


def remove_process_set(process_set: int) -> None:
    """Collective over all ranks."""
    call_aside("remove_process_set", integer(process_set, "process set"))


def in_process_set(process_set: int) -> bool:
    check_not_forked()
    return _running(lib.hvd_process_set_rank(integer(process_set, "process set"))) >= 0


class Mesh(NamedTuple):
    """This rank's place in a mesh, with the process sets of its row and its column."""

    rows: int
    columns: int
    row: int
    column: int
    row_set: int
    column_set: int

    def free(self) -> None:
        """Collective over all ranks."""
        call_aside("mesh_free", CMeshPlace(*self))


def mesh(rows: int, columns: int, busier: str = "rows") -> Mesh:
    """Collective over all ranks. The sets of the busier axis are kept within nodes if they fit."""
    place = CMeshPlace()
    axis = choice(busier, MESH_AXES, "axis")
    call_aside("mesh", integer(rows, "rows"), integer(columns, "columns"), axis, place)
    return Mesh(*(getattr(place, field) for field in Mesh._fields))
