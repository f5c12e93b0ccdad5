"""Runs the benchmark programs, and reads their figures."""

import array
import json
import math
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from compare.entries import NODES, Entry, Measured

TOP = Path(__file__).resolve().parent.parent.parent
BIN = Path(os.environ.get("BUILD", TOP / "build")).resolve() / "bin"
LEAST_COUNT = 1 << 16
AT_ONCE = 5  # codecs that are timed in one job; each holds its own state
# Every rank is a node of its own, on however few cores.
SETTINGS = {
    "HVD_NODE_MAP": "rank",
    "HVD_SELECTIVE": "0",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


class Failure(Exception):
    pass


def exit_with(main: Callable[[], int | None]) -> NoReturn:
    """Ends a script with what `main` gives, or with one line and the status 2 if it cannot run."""
    try:
        sys.exit(main())
    except (Failure, OSError, ModuleNotFoundError) as error:
        print(f"{Path(sys.argv[0]).stem}: {error}", file=sys.stderr)
        sys.exit(2)


def run(
    *words: object, unless: str | None = None, settings: dict[str, str] = SETTINGS
) -> str | None:
    """Gives the output, or None if the command fails with the message `unless`."""
    command = [str(word) for word in words]
    done = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, check=False
    )
    if done.returncode == 0:
        return done.stdout
    if unless and unless in done.stderr:
        return None
    raise Failure(f"this failed: {shlex.join(command)}\n{done.stdout}{done.stderr}")


def cpu() -> str:
    info = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", info, re.MULTILINE)
    sets = {"avx512vl": "AVX-512", "avx2": "AVX2", "asimd": "NEON", "": "plain C"}
    lanes = next(name for flag, name in sets.items() if flag in info)
    family = re.search(r"^cpu family\s*: (.*)", info, re.MULTILINE)
    name = f"{model[1].strip()} (family {family[1]})" if model and family else os.uname().machine
    return f"{name}, with {lanes}"


class Bench:
    def __init__(self, gradients: Path, timed_bytes: int, iterations: int) -> None:
        self.gradients = gradients
        self.timed_bytes = timed_bytes
        self.iterations = iterations

    def measure(self, entries_for: Callable[[int, float], list[Entry]]) -> list[Measured]:
        count, rms = self.survey()
        entries = entries_for(count, rms)
        self.check_complete(entries)
        codecs = ",".join(entry.codec for entry in entries)
        standings = self.race(NODES, "--codec", codecs, "-n", 1, "-w", 0)
        timed = [entry.codec for entry in entries_for(self.timed_bytes // 4, rms)]
        # Under "direct", a node sends the others' parts out, and its own part's sum to each of them.
        values_sent = 2 * count * (NODES - 1) / NODES
        return [
            Measured(
                entry,
                8 * standing["mean_wire_bytes"] / values_sent,
                standing["nmse"],
                self.encoder_speed(codec),
                call_speed,
            )
            for entry, standing, codec, call_speed in zip(
                entries, standings, timed, self.call_speeds(timed), strict=True
            )
        ]

    def survey(self) -> tuple[int, float]:
        """The file's values for each rank, and their root mean square."""
        raw = self.gradients.read_bytes()
        if len(raw) % (4 * NODES) or len(raw) < 4 * NODES * LEAST_COUNT:
            raise Failure(
                f"{self.gradients} must hold equal shares of float32 for {NODES} ranks, "
                f"of at least {LEAST_COUNT} values each"
            )
        values = array.array("f", raw)
        rms = math.sqrt(sum(value * value for value in values) / len(values))
        if not 0 < rms < math.inf:
            raise Failure(f"the values of {self.gradients} are all zero, or not all finite")
        return len(values) // NODES, rms

    def check_complete(self, entries: list[Entry]) -> None:
        listing = run(BIN / "hvd", "info", "--codecs") or ""
        # The gradients are float32, which fp32 leaves as it is.
        listed = set(re.findall(r"^[a-z]\S*", listing, re.MULTILINE)) - {"none", "fp32"}
        if missing := listed - {entry.name for entry in entries}:
            raise Failure(f"perf/compare/entries.py lacks {', '.join(sorted(missing))}")

    def race(self, ranks: int, *flags: object) -> list[dict[str, Any]]:
        """all_reduce_perf's comparisons, without MPI's."""
        launcher = shlex.split(os.environ.get("MPIRUN", "mpirun"))
        program = [BIN / "all_reduce_perf", "--compare", "--algorithm", "direct"]
        with tempfile.TemporaryDirectory() as folder:
            results = Path(folder) / "results.json"
            run(*launcher, "-np", ranks, *program, "--input", self.gradients, "-J", results, *flags)
            standings: list[dict[str, Any]] = json.loads(results.read_text())["comparisons"][1:]
        for standing in standings:
            if "bypassed" in standing["plan"]:
                raise Failure(f"{standing['contender']} did not run: {standing['plan']}")
        return standings

    def encoder_speed(self, codec: str) -> float | None:
        flags = ["--codec", codec, "--simd", "best", "-e", self.timed_bytes, "-n", self.iterations]
        rows = run(
            BIN / "codec_perf", "--input", self.gradients, *flags, unless="no encoding of its"
        )
        return float(rows.splitlines()[-1].split()[7]) if rows else None

    def call_speeds(self, codecs: list[str]) -> Iterator[float]:
        flags = ["-b", self.timed_bytes, "-e", self.timed_bytes, "-n", self.iterations, "-c", 0]
        for first in range(0, len(codecs), AT_ONCE):
            for standing in self.race(2, "--codec", ",".join(codecs[first:][:AT_ONCE]), *flags):
                yield self.timed_bytes / standing["codec_time"] / 1000
