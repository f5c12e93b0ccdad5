"""The job: its life cycle, this rank's place in it, and its process sets."""

import atexit
import contextlib
import ctypes
import importlib
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .blocking import call_aside, call_here, is_abandoned
from .errors import ArgumentError, Error, StateError
from .handle import in_flight
from .launch import launcher, loader, own_mpi, supervisor
from .launch.meeting import Place
from .library import MESH_AXES, CMeshPlace, call, check_not_forked, is_forked, lib
from .library import is_initialized as is_initialized  # noqa: PLC0414 - for those who import it
from .options import choice, integer, pack

# In seconds: how long a rank that has finished waits for the others, where no MPI launcher runs.
LINGER = 10.0

at_shutdown: list[Callable[[], None]] = []

# ---- Life cycle ---------------------------------------------------------------------------------


def init(comm: Any = None) -> None:
    """Collective over all ranks, or those of an mpi4py communicator. Starts MPI unless it runs.

    Without a communicator, a second call does nothing.
    """
    if comm is None:
        init_among(None)
        return
    mpi = sys.modules.get("mpi4py.MPI")
    if not mpi or not isinstance(comm, mpi.Comm):
        raise TypeError(f"expected an mpi4py communicator, not {type(comm).__name__}")
    loader.load().check_same_as_mpi4py()
    call_here("internal_init_comm", mpi._addressof(comm))


def init_among(place: Place | None) -> None:
    """`init`, for the ranks that share a store of PyTorch's. By default it looks for one."""
    if is_initialized():
        return
    check_not_forked()
    starter = launcher.find(place)
    loaded = loader.load(starter.mpi)
    if not loaded.is_own:
        loaded.check_same_as_mpi4py()
        launcher.check_can_use_site_mpi(starter)
    elif starter.mpi == launcher.OWN and starter.size > 1 and not supervisor.is_on():
        own_mpi.start_among(loaded.mpi, place := place or launcher.open_store(starter))
    with own_mpi.settings_for(starter) if loaded.is_own else contextlib.nullcontext():
        call_here("init")
    try:
        launcher.check_size(size(), starter)
    except StateError:
        shutdown()
        raise
    if place and place.is_temporary:
        del place  # all ranks have finished with it, and PyTorch may want its port next
        barrier()


def shutdown() -> None:
    """Collective, and done at exit if left out. Finalizes MPI only if `init` started it."""
    if is_initialized():
        call_here("shutdown")
        supervisor.members.clear()
        for forget in at_shutdown:
            forget()


def _is_dying() -> bool:
    """Whether an exception has escaped the whole program."""
    trace = getattr(sys, "last_traceback", None)
    return trace is not None and trace.tb_frame.f_back is None and not hasattr(sys, "ps1")


def _leave_own_mpi() -> None:
    """Python does not tell whether this is `sys.exit(1)`, so the wait for the others has a limit."""
    if not is_initialized() and not supervisor.has_failed():
        return
    if _is_dying() and (loss := supervisor.unreported_loss()):
        print(f"halved: {loss}", file=sys.stderr)
    with contextlib.suppress(Error):
        if not (_is_dying() or is_abandoned() or supervisor.has_failed()):
            call("stop_timeline")
            supervisor.set_deadline(LINGER, "other ranks are still at work")
            shutdown()
            return
    own_mpi.skip_exit_handlers()


@atexit.register
def _at_exit() -> None:
    """A rank that has finished waits for the others. One that has failed must not."""
    if is_forked() or not loader.is_loaded():
        return
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(in_flight))  # they outlive the interpreter
    if supervisor.is_on():
        _leave_own_mpi()
    elif _is_dying() or is_abandoned():
        if "mpi4py.MPI" in sys.modules:  # it would wait in MPI_Finalize
            importlib.import_module("mpi4py.run").set_abort_status(1)
    elif any(handle.calls_python for handle in in_flight):
        shutdown()
    else:
        lib().hvd_internal_shutdown_at_exit()


# ---- Ranks --------------------------------------------------------------------------------------


def _ask(question: str, *arguments: int) -> int:
    if not is_initialized():
        raise StateError("Halved is not initialised: call init first")
    return int(getattr(lib(), f"hvd_{question}")(*arguments))


def _of_set(question: str, process_set: int, otherwise: str) -> int:
    if process_set:
        check_not_forked()  # looking one up takes a lock
    answer = _ask(question, integer(process_set, "process set"))
    if answer < 0:
        raise ArgumentError(f"{otherwise} process set {process_set}")
    return answer


def rank(process_set: int = 0) -> int:
    """This process's rank: among all, or in a process set of which it is a member."""
    return _of_set("process_set_rank", process_set, "this rank is not in")


def size(process_set: int = 0) -> int:
    return _of_set("process_set_size", process_set, "there is no")


def local_rank() -> int:
    """The rank among those of this node."""
    return _ask("local_rank")


def local_size() -> int:
    return _ask("local_size")


def cross_rank() -> int:
    """The rank among those that have this local rank, one on each node."""
    return _ask("cross_rank")


def cross_size() -> int:
    return _ask("cross_size")


def nearest_gpu() -> int | None:
    """The CUDA device to give this rank, if there is one. Starts CUDA."""
    check_not_forked()
    ordinal = _ask("nearest_gpu")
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


def _add_set(function: str, ranks: Iterable[int]) -> int:
    members = [integer(each, "rank") for each in ranks]
    made = ctypes.c_int()
    call_aside(function, (ctypes.c_int * len(members))(*members), len(members), made)
    supervisor.members[made.value] = frozenset(members)
    return made.value


def add_process_set(ranks: Iterable[int]) -> int:
    """Collective over all ranks, members or not. Gives the set's number, for `process_set=`."""
    return _add_set("add_process_set", ranks)


def add_private_set(ranks: Iterable[int]) -> int:
    """The same for the members alone, who also remove it alone. Its number may differ among them."""
    return _add_set("internal_add_private_set", ranks)


def remove_process_set(process_set: int) -> None:
    """Collective over all ranks."""
    call_aside("remove_process_set", integer(process_set, "process set"))


def members_of(process_set: int) -> list[int]:
    """Its ranks, if it is the set of all or this module has added it by a list of them."""
    return sorted(supervisor.members.get(process_set, range(size())))


def in_process_set(process_set: int) -> bool:
    check_not_forked()
    return _ask("process_set_rank", integer(process_set, "process set")) >= 0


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
