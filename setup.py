"""Has make build the libraries into the Python package. Variables act as for `make install`."""

import importlib.metadata
import os
import re
import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

COMPILER = os.environ.get("CC", "cc")
HEADERS = {"hwloc.h": "libhwloc-dev", "uthash.h": "uthash-dev"}


def succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def check_tools() -> None:
    missing = {"make": "make"} if not shutil.which("make") else {}
    if not shutil.which(COMPILER.split()[0]):
        missing[f"the C compiler {COMPILER}"] = "gcc"
    else:
        preprocess = [*COMPILER.split(), *os.environ.get("CPPFLAGS", "").split(), "-E", "-xc"]
        for header, package in HEADERS.items():
            if not succeeds(*preprocess, "-include", header, os.devnull):
                missing[header] = package
    if missing:
        raise CompileError(
            f"building Halved needs {', '.join(missing)}; on Debian or Ubuntu: "
            f"apt-get install {' '.join(missing.values())}"
        )


def check_cuda() -> None:
    """pip hides what make says, so nobody would hear that the GPU's kernels were left out."""
    homes = os.environ.get("CUDA_HOME", ""), "/usr/local/cuda"
    names = (
        [os.environ["NVCC"]]
        if "NVCC" in os.environ
        else ["nvcc", *(f"{it}/bin/nvcc" for it in homes)]
    )
    is_wanted = os.environ.get("CUDA", "1" if shutil.which("nvidia-smi") else "0") == "1"
    if is_wanted and not any(shutil.which(name) for name in names):
        raise CompileError(
            "building Halved for GPUs needs nvcc, on PATH or under CUDA_HOME; "
            "to build it for the CPU alone, set CUDA=0"
        )


def pypi_mpich() -> tuple[Path, list[Path]]:
    """Its prefix, and its licences."""
    try:
        files = [Path(str(each.locate())) for each in importlib.metadata.files("mpich") or ()]
    except importlib.metadata.PackageNotFoundError:
        raise CompileError("building Halved needs PyPI's mpich and patchelf") from None
    header = next(each for each in files if each.name == "mpi.h")
    return header.resolve().parents[1], [each for each in files if each.name.startswith("LICENSE")]


def open_mpicc() -> str:
    """Open MPI's compiler wrapper, if there is one. PyPI's MPICH comes before it on PATH."""
    if (named := os.environ.get("MPICC")) and not shutil.which(named):
        raise CompileError(f"MPICC names an MPI, but there is no {named}")
    found = (
        shutil.which(name, path=folder)
        for name in (named or "mpicc", "mpicc.openmpi")
        for folder in os.get_exec_path()
    )
    return next((each for each in found if each and succeeds(each, "--showme:version")), "")


class MakeLibraries(build_ext):
    def run(self) -> None:
        check_tools()
        check_cuda()
        prefix, licences = pypi_mpich()
        folder = os.path.relpath(self.build_temp)
        jobs = os.environ.get("JOBS") or len(os.sched_getaffinity(0))
        settings = [
            f"BUILD={folder}",
            f"MPICC={COMPILER}",  # what is not compiled for each MPI needs none
            f"PYPI_MPICH={prefix}",
            f"OPEN_MPICC={open_mpicc()}",
            f"CFLAGS={os.environ.get('CFLAGS', '-O3')}",
            f"CUDA_ARCHS={os.environ.get('CUDA_ARCHS', 'all')}",
        ]
        made = Path(folder, "python/lib")
        shutil.rmtree(made, ignore_errors=True)  # an earlier build may have had other MPIs
        if subprocess.call(["make", "--silent", f"-j{jobs}", *settings, "python-libraries"]):
            raise CompileError("make could not build Halved's libraries")
        target = Path(self.get_ext_fullpath("halved.lib.libhvd")).parent
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(made, target)
        for licence in licences:
            shutil.copy(licence, target / licence.name.replace("LICENSE", "LICENSE.mpich"))


class AnyPythonWheel(bdist_wheel):
    """The libraries are loaded by ctypes, so they depend on the platform alone."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    version=re.findall(r'HVD_VERSION "(.*)"', Path("include/hvd.h").read_text("utf-8"))[0],
    ext_modules=[Extension("halved.lib.libhvd", sources=[])],
    cmdclass={"build_ext": MakeLibraries, "bdist_wheel": AnyPythonWheel},
    options={"build": {"build_base": "build/pip"}},
)
