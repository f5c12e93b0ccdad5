"""Loads an MPI, the part of the library that was compiled for it, and then the rest.

packaging/python.mk makes those parts. A library that `make` has built is all in one.
"""

import ctypes
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from ..errors import StateError
from . import launcher
from .launcher import ANY_SITE, MPICH, OPEN_MPI, OWN

MPI_THREAD_MULTIPLE = 3
SONAMES = {OPEN_MPI: ["libmpi.so.40"], MPICH: ["libmpi.so.12", "libmpich.so.12"]}
SONAMES[ANY_SITE] = SONAMES[OPEN_MPI] + SONAMES[MPICH]
LAUNCHERS = re.compile(r"mpirun|mpiexec|orte|prte|hydra")


def _title(version: str) -> str:
    return " ".join(re.split("[,\n\0]", version)[0].split())


def _version(mpi: ctypes.CDLL) -> str:
    text = ctypes.create_string_buffer(1 << 16)  # MPICH's limit is the largest, at 8 KiB
    mpi.PMPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))
    return text.value.decode(errors="replace")


class Loaded(NamedTuple):
    halved: ctypes.CDLL
    mpi: ctypes.CDLL
    is_own: bool

    def version(self) -> str:
        return _version(self.mpi)

    def is_thread_safe(self) -> bool:
        level = ctypes.c_int()
        self.mpi.PMPI_Query_thread(ctypes.byref(level))
        return level.value == MPI_THREAD_MULTIPLE

    def check_same_as_mpi4py(self) -> None:
        """Another MPI's communicator would crash this one."""
        if not (mpi4py := sys.modules.get("mpi4py.MPI")):
            return
        theirs = _title(mpi4py.Get_library_version())
        ours = "its own MPICH" if self.is_own else _title(self.version())
        if theirs != ours:
            raise StateError(
                f"mpi4py runs on {theirs}, but Halved on {ours}: start the script with the "
                "launcher of mpi4py's MPI, and import mpi4py.MPI before any call of Halved's"
            )


_loaded: Loaded | None = None


def _beside_launcher() -> Iterator[Path]:
    """The folders where the launcher of this process would keep its libraries."""
    for parent in psutil.Process().parents():
        if LAUNCHERS.match((program := Path(parent.as_dict(["exe"])["exe"] or "")).name):
            yield from (program.parent.parent / folder for folder in ("lib", "lib64"))
            return


def _site_mpi(kind: str) -> ctypes.CDLL | None:
    if mpi4py := sys.modules.get("mpi4py.MPI"):
        return ctypes.CDLL(mpi4py.__file__, os.RTLD_GLOBAL)
    near = [str(folder / name) for folder in _beside_launcher() for name in SONAMES[kind]]
    for name in near + SONAMES[kind]:
        try:
            return ctypes.CDLL(name, os.RTLD_GLOBAL)
        except OSError:
            continue
    return None


def _load_parts(core: Path, wanted: str) -> Loaded:
    if named := os.environ.get("HALVED_MPI"):
        mpi: ctypes.CDLL | None = ctypes.CDLL(named, os.RTLD_GLOBAL)
    else:
        mpi = None if wanted == OWN else _site_mpi(wanted)
    if mpi:
        abi = OPEN_MPI if hasattr(mpi, "ompi_mpi_comm_world") else MPICH
        if not (net := core.with_name(f"libhvd_net.{abi}.so")).exists():
            raise OSError("it was built without Open MPI; install it again with that mpicc on PATH")
        if hasattr(ctypes.CDLL(None), "ompi_mpi_comm_world") != (abi == OPEN_MPI):
            raise OSError(f"this process has loaded another MPI than {_title(_version(mpi))}")
        ctypes.CDLL(str(net))
        return Loaded(ctypes.CDLL(str(core)), mpi, is_own=False)
    if wanted not in (OWN, MPICH):  # the package's MPICH also runs under MPICH's launcher
        raise OSError(f"there is no {' or '.join(SONAMES[wanted])}; name the MPI in HALVED_MPI")
    mpi = ctypes.CDLL(str(core.with_name("libhvd_mpich.so")))
    # Some builds of PyTorch load an MPI for all to see, and this part must not bind to that one.
    ctypes.CDLL(str(core.with_name("libhvd_net.so")), os.RTLD_DEEPBIND)
    return Loaded(ctypes.CDLL(str(core)), mpi, is_own=True)


def load(wanted: str | None = None) -> Loaded:
    """Only the first call chooses: by default, the MPI that the launcher needs."""
    global _loaded
    if _loaded:
        return _loaded
    core = Path(os.environ.get("HALVED_LIBRARY") or Path(__file__).parents[1] / "lib/libhvd.so")
    try:
        if core.with_name("libhvd_net.so").exists():
            _loaded = _load_parts(core, wanted or launcher.find().mpi)
        else:
            whole = ctypes.CDLL(os.environ.get("HALVED_LIBRARY") or str(core))
            _loaded = Loaded(whole, whole, is_own=False)
    except OSError as error:
        raise StateError(f"Halved's library does not load: {error}") from None
    return _loaded


def is_loaded() -> bool:
    return _loaded is not None
