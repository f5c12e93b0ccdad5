"""A plain DDP script, or with a codec one that has Halved's one line: train.py BACKEND [CODEC]"""

import sys

import torch.distributed as dist
from job import network, sent_bytes, train
from torch.nn.parallel import DistributedDataParallel

backend, *codec = sys.argv[1:]
if codec:
    import halved.torch

dist.init_process_group(backend)
model = DistributedDataParallel(network())
if codec:
    halved.torch.register(model, *codec)
before = sent_bytes()
train(model, 20)
# Ranks on different hosts must not have found a way round the link, such as shared memory.
share = (sent_bytes() - before) / (20 * 4 * sum(p.numel() for p in model.parameters()))
assert 1 / 9 < share < 1 / 6, share
dist.destroy_process_group()
