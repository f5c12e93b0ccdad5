"""Has make build libhvd.so into the Python package. Variables act as for `make install`."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError


class MakeLibrary(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        return os.path.join(*fullname.split(".")) + ".so"

    def build_extension(self, extension: Extension) -> None:
        mpicc = os.environ.get("MPICC", "mpicc")
        if not (found := shutil.which(mpicc)):
            raise CompileError(f"Halved needs an MPI, but there is no {mpicc}: set PATH or MPICC")
        folder = os.path.relpath(self.build_temp)
        library = f"{folder}/lib/libhvd.so"
        jobs = os.environ.get("JOBS") or len(os.sched_getaffinity(0))
        # By its whole path, so that make builds anew when PATH has come to mean another MPI.
        settings = [
            f"BUILD={folder}",
            f"MPICC={found}",
            f"CFLAGS={os.environ.get('CFLAGS', '-O3')}",
            f"CUDA_ARCHS={os.environ.get('CUDA_ARCHS', 'all')}",
        ]
        try:
            subprocess.run(["make", "--silent", f"-j{jobs}", *settings, library], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            needs = "Halved needs make, a C compiler, hwloc 2 and uthash"
            raise CompileError(f"{needs}: {error}") from None
        target = Path(self.get_ext_fullpath(extension.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, target)


class AnyPythonWheel(bdist_wheel):
    """The library is loaded by ctypes, so it depends on the platform alone."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    version=re.findall(r'HVD_VERSION "(.*)"', Path("include/hvd.h").read_text("utf-8"))[0],
    ext_modules=[Extension("halved.libhvd", sources=[])],
    cmdclass={"build_ext": MakeLibrary, "bdist_wheel": AnyPythonWheel},
    options={"build": {"build_base": "build/pip"}},
)
