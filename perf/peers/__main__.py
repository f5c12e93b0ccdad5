"""One rank of the job that compare_peers.py starts. The contenders take turns, in place."""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import halved
import numpy as np
import torch
import torch.distributed as dist
from mpi4py import MPI
from numpy.typing import NDArray

from peers import method

Values = NDArray[np.float32]
WORLD = MPI.COMM_WORLD
BLOCK, LAYER = 128, 64 * 128
WARM_UP = 2  # calls, in which Halved measures the network and TCP's windows open


def gradient(count: int) -> Values:
    """Gaussian, with a size that varies by layer and by block in the same way on all ranks."""
    shared, own = np.random.default_rng(0), np.random.default_rng(1 + WORLD.rank)
    exponents = shared.normal(-7, 1, (count // LAYER, 1, 1))
    sizes = np.exp2(shared.normal(exponents, 0.8, (count // LAYER, LAYER // BLOCK, 1)))
    values = own.standard_normal((count // LAYER, LAYER // BLOCK, BLOCK), np.float32)
    return (values * sizes.astype(np.float32)).ravel()


def contenders(values: Values) -> dict[str, Callable[[], object]]:
    tensor = torch.from_numpy(values)
    narrow = tensor.half()

    def gloo_16() -> None:
        dist.all_reduce(narrow.copy_(tensor))
        tensor.copy_(narrow)

    ours = partial(halved.allreduce, values, "sum", out=values)
    return {
        method.MPI: partial(WORLD.Allreduce, MPI.IN_PLACE, values),
        method.GLOO: partial(dist.all_reduce, tensor),
        method.GLOO_16: gloo_16,
        **{codec: partial(ours, codec=codec) for codec in method.CODECS},
    }


def take_turn(call: Callable[[], object]) -> NDArray[np.float64]:
    def read() -> NDArray[np.float64]:
        return np.array([time.monotonic() * 1e3, time.process_time() * 1e3, 0])

    sent = halved.stats().wire_bytes
    WORLD.Barrier()
    before = read()
    call()
    figures = read() - before
    figures[-1] = halved.stats().wire_bytes - sent
    WORLD.Allreduce(MPI.IN_PLACE, figures, MPI.MAX)
    return figures


def race(count: int, calls: int) -> method.Race:
    given = gradient(count)
    exact = given.astype(np.float64)
    WORLD.Allreduce(MPI.IN_PLACE, exact)
    values = given.copy()
    entered = contenders(values)
    turns: dict[str, list[NDArray[np.float64]]] = {name: [] for name in entered}
    standings = {}
    for turn in range(-WARM_UP, calls):
        for name, call in entered.items():
            values[:] = given
            turns[name].append(take_turn(call))
            if turn < calls - 1:
                continue
            error = float(np.square(values - exact).sum() / np.square(exact).sum())
            if not error < (method.PEERS | method.CODECS)[name]:
                raise SystemExit(f"{name} errs too much: its NMSE is {error:g}")
            ms, cpu_ms, sent = np.median(turns[name][WARM_UP:], axis=0)
            bypassed = name in method.CODECS and bool(halved.stats().bypassed)
            standings[name] = method.Standing(ms, cpu_ms, sent, error, bypassed)
    return standings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for Gloo's ranks to meet in, and the results")
    parser.add_argument("size", type=int, help="bytes")
    parser.add_argument("calls", type=int)
    given = parser.parse_args()
    halved.init()
    meeting = f"file://{given.folder}/gloo"
    dist.init_process_group("gloo", meeting, rank=WORLD.rank, world_size=WORLD.size)
    standings = race(given.size // 4, given.calls)
    if WORLD.rank == 0:
        results = {name: asdict(standing) for name, standing in standings.items()}
        (given.folder / "race.json").write_text(json.dumps(results))
    dist.destroy_process_group()
    halved.shutdown()


if __name__ == "__main__":
    main()
