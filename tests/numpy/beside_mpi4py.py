"""A program whose MPI is mpi4py's, on three ranks: beside_mpi4py.py THREAD_LEVEL"""

import importlib
import sys

import halved
import mpi4py
import numpy as np
from pytest import raises

mpi4py.rc.thread_level = sys.argv[1]
MPI = importlib.import_module("mpi4py.MPI")
world = MPI.COMM_WORLD
mine = np.arange(100_000) * (world.rank + 1)

halved.init()
assert (halved.rank(), halved.size()) == (world.rank, world.size)
handle = halved.allreduce_async(mine, name="meanwhile")
assert np.array_equal(world.allreduce(mine), handle.wait())
halved.barrier()
halved.shutdown()
assert not MPI.Is_finalized()
with raises(halved.StateError, match="not initialised"):
    halved.rank()

with raises(TypeError, match="mpi4py communicator"):
    halved.init(0)
with raises(halved.ArgumentError, match="MPI_COMM_NULL"):
    halved.init(MPI.COMM_NULL)
part = world.Split(world.rank % 2)
halved.init(part)
assert (halved.rank(), halved.size()) == (part.rank, part.size)
assert np.array_equal(halved.allreduce(mine), part.allreduce(mine))
assert "torch" not in sys.modules
