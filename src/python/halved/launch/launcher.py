"""What started this process, and so which MPI it needs and where it meets the other ranks."""

import importlib
import os
import re
import sys
from typing import Any, NamedTuple

from ..errors import StateError
from .meeting import Place

OWN, OPEN_MPI, MPICH, ANY_SITE = "own", "openmpi", "mpich", "site"


class Launcher(NamedTuple):
    name: str  # for messages
    size: int
    mpi: str


def _stated(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def _default_group() -> Any:
    dist = sys.modules.get("torch.distributed")
    return dist.group.WORLD if dist and dist.is_available() and dist.is_initialized() else None


def _mpi_launcher() -> Launcher | None:
    if size := _stated("OMPI_COMM_WORLD_SIZE"):
        return Launcher("Open MPI's launcher", size, OPEN_MPI)
    in_srun = _stated("SLURM_STEP_NUM_TASKS") and not _stated("MPI_LOCALNRANKS")
    if (size := _stated("PMI_SIZE")) and not in_srun:
        return Launcher("MPICH's launcher", size, MPICH)
    # Many clusters offer PMI to every step, whether or not it has an MPI that suits it.
    wants_mpi = "torch" not in sys.modules or "mpi4py.MPI" in sys.modules
    if in_srun and (size or "PMIX_RANK" in os.environ) and wants_mpi:
        return Launcher("srun", _stated("SLURM_STEP_NUM_TASKS"), ANY_SITE)
    return None


def find(place: Place | None = None) -> Launcher:
    """One launcher may run inside another, and then PyTorch knows which of them counts."""
    group = _default_group()
    size = place.size if place else group.size() if group else _stated("WORLD_SIZE")
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return Launcher("torchrun", size or 1, OWN)
    if (outer := _mpi_launcher()) and size in (0, outer.size):
        return outer
    if size:
        return Launcher("PyTorch's launcher", size, OWN)
    if size := _stated("SLURM_STEP_NUM_TASKS"):
        return Launcher("srun", size, OWN)
    return Launcher("the shell", 1, ANY_SITE if "mpi4py.MPI" in sys.modules else OWN)


def may_restart() -> bool:
    return _stated("TORCHELASTIC_MAX_RESTARTS") > 0


# ---- With a site's MPI --------------------------------------------------------------------------


def _refuse(launcher: Launcher) -> StateError:
    return StateError(
        f"{launcher.name} started {launcher.size} processes, which only the package's own MPI can "
        "join, but Halved has loaded another. Unset HALVED_LIBRARY and HALVED_MPI, or start the "
        f"script with that MPI's launcher: mpirun -np {launcher.size} python ..."
    )


def check_can_use_site_mpi(launcher: Launcher) -> None:
    """Comes before MPI starts, since an MPI may hang or abort under a launcher not its own."""
    outer = _mpi_launcher()
    if launcher.name == "torchrun" and launcher.size != (outer.size if outer else 1):
        raise _refuse(launcher)


def check_size(size: int, launcher: Launcher) -> None:
    if size > 1 or launcher.size == 1:
        return
    if launcher.mpi == OWN:
        raise _refuse(launcher)
    raise StateError(
        f"{launcher.name} started {launcher.size} processes, but MPI sees this one alone: the "
        "launcher must belong to the MPI that Halved has loaded"
    )


# ---- With the package's own ---------------------------------------------------------------------


def first_host(nodes: str) -> str:
    """Of a list in Slurm's form: "gpu[08-11,13],fat1" begins with gpu08."""
    return re.sub(r"\[(\d+)[^\]]*\]", r"\1", nodes).split(",")[0]


def adopt_srun() -> None:
    """Under srun, sets those of torchrun's variables that are unset. mpirun may itself use srun,
    and a step of one task may be a shell, whose scripts start ranks of their own."""
    if _stated("SLURM_STEP_NUM_TASKS") < 2 or find().mpi in (OPEN_MPI, MPICH):
        return
    step = 16 * _stated("SLURM_JOB_ID") + _stated("SLURM_STEP_ID")
    for name, value in {
        "RANK": _stated("SLURM_PROCID"),
        "WORLD_SIZE": _stated("SLURM_STEP_NUM_TASKS"),
        "LOCAL_RANK": _stated("SLURM_LOCALID"),
        "MASTER_ADDR": first_host(os.environ.get("SLURM_STEP_NODELIST", "")),
        "MASTER_PORT": 20000 + step % 10000,  # below the ports that Linux hands out
    }.items():
        os.environ.setdefault(name, str(value))


def open_store(launcher: Launcher) -> Place:
    """That of the default group, or else one where init_process_group would have it."""
    try:
        c10d = importlib.import_module("torch.distributed.distributed_c10d")
    except ImportError:
        raise StateError(
            f"{launcher.name} started {launcher.size} processes, which need PyTorch to find one "
            "another. Install it, or start the script with mpirun."
        ) from None
    if group := _default_group():
        return Place(c10d._get_default_store(), group.rank(), group.size())
    adopt_srun()
    rendezvous = importlib.import_module("torch.distributed.rendezvous")
    try:
        store, rank, size = next(rendezvous._env_rendezvous_handler("env://"))
    except ValueError as error:
        raise StateError(
            f"{launcher.name} started {launcher.size} processes, but they cannot meet: {error}"
        ) from None
    return Place(store, rank, size, is_temporary=True)
