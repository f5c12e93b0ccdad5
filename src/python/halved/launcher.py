"""Tells when a job was started by something other than the MPI that Halved was built with."""

import os
import re

from .errors import StateError
from .library import mpi_version

# Slurm comes last because mpirun may itself run inside one of its steps.
MPI_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


def _stated(*names: str) -> int:
    values = (os.environ.get(name, "") for name in names)
    return next((int(value) for value in values if value.isdecimal()), 1)


def _refuse(launcher: str, processes: int) -> StateError:
    return StateError(
        f"{launcher} started {processes} processes, but Halved runs on MPI, where each would be a "
        f"job of one rank. Start the script with MPI's launcher: mpirun -np {processes} python ..."
    )


def _title(version: str) -> str:
    return " ".join(re.split("[,\n\0]", version)[0].split())


def check_same_mpi(mpi4pys: str) -> None:
    """Another MPI's communicator would crash this one."""
    if (theirs := _title(mpi4pys)) != (ours := _title(mpi_version())):
        raise StateError(
            f"mpi4py runs on {theirs}, but Halved on {ours}: build both with the same mpicc"
        )


def check_before_mpi() -> None:
    processes = _stated("WORLD_SIZE")
    if "TORCHELASTIC_RUN_ID" in os.environ and processes != _stated(*MPI_SIZES):
        raise _refuse("torchrun", processes)


def check_size(size: int) -> None:
    if size > 1:
        return
    if (processes := _stated(*MPI_SIZES)) > 1:
        raise StateError(
            f"the launcher started {processes} processes, but MPI sees this one alone: the "
            "launcher must belong to the MPI that Halved was built with"
        )
    if (processes := _stated("WORLD_SIZE")) > 1:
        raise _refuse("WORLD_SIZE says that something", processes)
