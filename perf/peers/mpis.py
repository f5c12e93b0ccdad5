"""Builds loop.c for Halved and for any MPI, and runs it under netlab."""

import argparse
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from compare.measure import BIN, TOP, Failure, run

from peers.method import Cluster

SOURCES = [TOP / "perf/peers/loop.c", TOP / "perf/common/timing.c"]
BACK_TO_BACK, AFTER_WORK = "back-to-back", "after-work"


@dataclass(frozen=True)
class Timing:
    microseconds: float
    cpu_microseconds: float


@dataclass(frozen=True)
class Mpi:
    name: str
    program: Path
    settings: dict[str, str]

    def time(self, who: str, cluster: Cluster, way: str, sizes: list[int]) -> dict[int, Timing]:
        """`who` is "MPI", or a codec where the program was built with Halved."""
        rows = run(*cluster.netlab, self.program, who, way, *sizes, settings=self.settings) or ""
        found = re.findall(r"^(\d+) (\S+) (\S+)$", rows, re.MULTILINE)
        return {int(size): Timing(float(clock), float(cpu)) for size, clock, cpu in found}


def add_mpi_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--mpi",
        nargs="+",
        type=Path,
        default=[],
        metavar="FOLDER",
        help="further MPIs, each with a bin/mpicc and a bin/mpirun there",
    )


def _build(mpicc: str | Path, flags: list[str], settings: dict[str, str], folder: Path) -> Mpi:
    version = run(settings["MPIRUN"], "--version", settings=settings) or ""
    known = {"Open MPI": r"(\d+\.\d+)", "Intel": r"Version (\d+\.\d+)", "HYDRA": r"(\d+\.\d+)"}
    for word, pattern in known.items():
        if word in version and (number := re.search(pattern, version)):
            maker = {"Intel": "Intel MPI", "HYDRA": "MPICH"}.get(word, word)
            name = f"{maker} {number[1]}"
            program = Path(tempfile.mkdtemp(dir=folder)) / "loop"
            compiling = [mpicc, "-O2", "-D_GNU_SOURCE", *SOURCES, *flags, "-lm", "-o", program]
            run(*compiling, settings=settings)
            return Mpi(name, program, settings)
    raise Failure(f"{settings['MPIRUN']} is not the launcher of Open MPI, MPICH or Intel MPI")


def halveds_mpi(folder: Path) -> Mpi:
    libraries = BIN.parent / "lib"
    flags = [f"-I{TOP}/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lhvd"]
    settings = {"MPIRUN": os.environ.get("MPIRUN", "mpirun")}
    return _build(os.environ.get("MPICC", "mpicc"), flags, settings, folder)


def other_mpi(prefix: Path, folder: Path) -> Mpi:
    prefix = prefix.resolve()
    settings = {
        "MPIRUN": f"{prefix}/bin/mpirun",
        "PATH": f"{prefix}/bin{os.pathsep}{os.environ['PATH']}",
    }
    if (prefix / "bin/impi_info").exists():  # as pip installs it, it cannot find its own parts
        libraries = f"{prefix}/lib"
        settings |= {
            "I_MPI_ROOT": str(prefix),
            "FI_PROVIDER_PATH": libraries,
            "LD_LIBRARY_PATH": libraries,
        }
    return _build(prefix / "bin/mpicc", ["-DMPI_ONLY"], settings, folder)
