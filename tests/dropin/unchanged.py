"""A program that knows nothing of Halved."""

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
pattern = np.arange(2**18 + 3) * 7 % 251 - 125
weight = world.size * (world.size + 1) // 2

for dtype in np.float32, np.float64, np.complex64, np.complex128, np.int64:
    base = (pattern * (1 - 2j) if np.dtype(dtype).kind == "c" else pattern).astype(dtype)
    mine = base * (world.rank + 1)
    total = np.empty_like(mine)
    world.Allreduce(mine, total)
    np.testing.assert_array_equal(total, base * weight)
    world.Iallreduce(MPI.IN_PLACE, mine).Wait()
    np.testing.assert_array_equal(mine, base * weight)
