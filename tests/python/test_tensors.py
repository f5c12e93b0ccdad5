import torch

import halved
from halved.torch.tensors import tensors


def test_gathers_uneven_rows():
    rank, size = halved.rank(), halved.size()
    wanted = torch.cat([torch.full((r, 2), r) for r in range(size)])
    assert torch.equal(tensors.allgather(torch.full((rank, 2), rank)), wanted)
