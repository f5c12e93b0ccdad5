"""Rank 1 fails, while rank 0 waits for it in a backward pass."""

import torch.distributed as dist
from replicas import backward, replicated

dist.init_process_group("halved")
dist.new_group([0, 1])
model = replicated()
try:
    for step in range(3):
        assert (dist.get_rank(), step) != (1, 2), "on purpose"
        backward(model, step)
finally:
    dist.destroy_process_group()
