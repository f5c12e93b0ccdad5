"""An ordinary DDP script, whose gradients `-m halved` compresses.

torchrun --nproc-per-node 2 -m halved --codec q4 examples/ddp.py
"""

import argparse

import torch
import torch.distributed as dist
from torch import nn

argparse.ArgumentParser(description=__doc__).parse_args()
dist.init_process_group("gloo")
layers = nn.Sequential(nn.Linear(64, 2048), nn.ReLU(), nn.Linear(2048, 64))
model = nn.parallel.DistributedDataParallel(layers)
optimizer = torch.optim.Adam(model.parameters(), 2e-3)

torch.manual_seed(dist.get_rank())
for step in range(101):
    x = torch.randn(64, 64)
    loss = (model(x) - x.flip(1)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 25 == 0 and dist.get_rank() == 0:
        print(f"step {step}: loss {loss.item():.4f}")

dist.destroy_process_group()
